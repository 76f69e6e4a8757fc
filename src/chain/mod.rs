//! The one executor. Typed plans, jobs and MATLAB's functions all describe their work as a
//! [`Graph`] of steps, and a [`Chain`] runs it on a device.
//!
//! Inside a chain Doppler always runs down, and a frame's channels are consecutive pages. A warm
//! run allocates nothing.

mod flow;
mod graph;
mod planned;
mod step;

use std::ops::Range;

pub(crate) use flow::Flow;
pub(crate) use graph::{Graph, Layout, Slot};
pub(crate) use step::{ListStage, Step};

use self::planned::PlannedSteps;
use crate::array::{AnyOutput, Input};
use crate::base::detection::Detection;
use crate::base::error::{Error, Result};
use crate::base::values::{CellFunction, Unit};
use crate::device::stage::{Chunk, Inputs};
use crate::device::{Device, Feeder};
use crate::dsp::{FftEngine, Passes, passes};

/// Sees the arrays of each chunk of frames, after its last step.
pub(crate) type Observer<'o> = &'o mut dyn FnMut(Range<usize>, &mut Flow<'_>) -> Result<()>;

/// A graph on its device. It keeps buffers between runs, and nothing else.
pub(crate) struct Chain {
    graph: Graph,
    device: Device,
    feeder: Feeder,
    steps: PlannedSteps,
    /// Copies a result that was held in the chain's memory to the caller.
    passes: Box<dyn Passes>,
    detections: Vec<Detection>,
}

/// Where the step that makes the result writes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// Into the caller's array where it can, with the cell function fused.
    Direct,
    /// Into the chain's memory as complex cells. The caller gets them after the observer has.
    Held,
}

impl Chain {
    /// Plans every step. A run with the other `delivery` plans the result's step again.
    pub fn new(graph: Graph, device: &Device, delivery: Delivery) -> Result<Self> {
        Ok(Self {
            steps: PlannedSteps::new(&graph, device, delivery)?,
            feeder: Feeder::new(device),
            passes: passes(device, graph.precision),
            detections: Vec::new(),
            device: device.clone(),
            graph,
        })
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The code that transforms the map's columns, if a step does.
    pub fn fft_engine(&self) -> Option<FftEngine> {
        self.steps.fft_engine
    }

    /// Fills every page of `output`. The caller has checked the shapes within a page.
    pub fn run_into(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        self.run(inputs, Some(output), Delivery::Direct, &mut |_, _| Ok(()))
    }

    /// Runs every frame of `inputs`, in chunks that suit the device. Arrays on the host are
    /// uploaded while the last chunk is computed.
    pub fn run(
        &mut self,
        inputs: &[Input<'_>],
        output: Option<AnyOutput<'_>>,
        delivery: Delivery,
        observe: Observer<'_>,
    ) -> Result<()> {
        let delivery = if output.is_some() { delivery } else { Delivery::Held };
        let frames = self.count_frames(inputs, output.as_ref())?;
        self.steps.plan(&self.graph, delivery)?;

        let Self { graph, device, feeder, steps, passes, detections } = self;
        let direct = graph.direct_slot(delivery);
        let whole = Chunk { frames: 0..frames, inputs: Inputs::new(inputs), output };
        feeder.feed(whole, graph.frames_in_chunk(device, direct), &mut |chunk| {
            let frames = chunk.frames.clone();
            steps.run(graph, delivery, chunk, detections, &mut |flow, unfilled| {
                observe(frames.clone(), flow)?;
                match (unfilled, graph.result()) {
                    (Some(output), Some(result)) => {
                        passes.map(flow.get(result), graph.function, output)
                    }
                    _ => Ok(()),
                }
            })
        })
    }

    fn count_frames(&self, inputs: &[Input<'_>], output: Option<&AnyOutput<'_>>) -> Result<usize> {
        let channels = self.graph.inputs().iter().map(|layout| layout.channels);
        let of_inputs = inputs.iter().map(Input::view).zip(channels);
        let of_result = self.graph.result().map(|slot| self.graph.layout(slot).channels);
        let frames = inputs[0].view().shape[2] / self.graph.inputs()[0].channels;
        for (view, channels) in of_inputs.chain(output.map(AnyOutput::view).zip(of_result)) {
            let [given, needed] = [view.shape[2], frames * channels];
            if given != needed {
                return Err(Error::invalid(format!(
                    "the first input has {frames} frame(s), so another array needs {needed} \
                     page(s), but it has {given}. Many frames need run_into, and an output with \
                     as many pages on its third axis"
                )));
            }
        }
        Ok(frames)
    }
}

impl Graph {
    /// The slot whose step writes straight into the caller's array, if there is one.
    fn direct_slot(&self, delivery: Delivery) -> Option<Slot> {
        let (slot, step) = self.steps().find(|(slot, _)| Some(*slot) == self.result())?;
        let is_read = self.steps().any(|(_, later)| later.reads.contains(&slot));
        let can_write =
            self.function == Unit::Complex.into() || (step.applies_function && !is_read);
        (delivery == Delivery::Direct && can_write).then_some(slot)
    }

    fn function_of(&self, slot: Slot, delivery: Delivery) -> CellFunction {
        if self.direct_slot(delivery) == Some(slot) { self.function } else { Unit::Complex.into() }
    }

    /// How many frames go through the steps together.
    fn frames_in_chunk(&self, device: &Device, direct: Option<Slot>) -> usize {
        if self.steps().any(|(_, step)| self.repeats_an_input(step)) {
            return 1;
        }
        let held = self.steps().filter(|(slot, _)| Some(*slot) != direct);
        let frames = held.map(|(_, step)| (step.frames_in_chunk)(device, self.bytes_for(step)));
        frames.min().unwrap_or(usize::MAX)
    }
}
