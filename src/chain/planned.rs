//! A graph's steps on their device, and their run on one chunk of frames.

use super::step::{MAX_READS, Work};
use super::{Delivery, Flow, Graph, Layout, Slot, Step};
use crate::array::AnyOutput;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::stage::Chunk;
use crate::device::{Device, Memory, Run};
use crate::dsp::FftEngine;

/// Sees a chunk after its last step, with the caller's array unless a step has filled it.
type Finish<'f> = &'f mut dyn FnMut(&mut Flow<'_>, Option<AnyOutput<'_>>) -> Result<()>;

pub(super) struct PlannedSteps {
    /// Only the steps use it, so that their dry runs affect nothing else.
    device: Device,
    steps: Vec<PlannedStep>,
    /// The code that transforms the map's columns, if a step does.
    pub fft_engine: Option<FftEngine>,
    /// Only the first chunk may become a dry run, because planning again frees the buffers.
    has_run: bool,
    /// Set until a first chunk proves real, so also after a panic.
    must_plan_again: bool,
}

impl PlannedSteps {
    pub fn new(graph: &Graph, device: &Device, delivery: Delivery) -> Result<Self> {
        let (device, steps) = (device.clone(), Vec::new());
        let mut new =
            Self { device, steps, fft_engine: None, has_run: false, must_plan_again: true };
        new.plan(graph, delivery)?;
        Ok(new)
    }

    /// Plans the steps that have no plan, or whose cell function changes with the `delivery`.
    pub fn plan(&mut self, graph: &Graph, delivery: Delivery) -> Result<()> {
        if std::mem::take(&mut self.must_plan_again) {
            self.steps.clear();
            self.device = self.device.with_own_dry_runs();
        }
        for (index, (slot, step)) in graph.steps().enumerate() {
            let function = graph.function_of(slot, delivery);
            let plan = || PlannedStep::new(step, &self.device, function);
            match self.steps.get_mut(index) {
                Some(planned) if planned.function == function => {}
                Some(planned) => *planned = plan()?,
                None => self.steps.push(plan()?),
            }
        }
        self.fft_engine = self.steps.iter().rev().find_map(|step| step.fft_engine);
        Ok(())
    }

    /// Runs every step on the `chunk`, which is on the device.
    pub fn run(
        &mut self,
        graph: &Graph,
        delivery: Delivery,
        Chunk { frames, inputs, mut output }: Chunk<'_>,
        detections: &mut Vec<Detection>,
        finish: Finish<'_>,
    ) -> Result<()> {
        let direct = graph.direct_slot(delivery);
        let mut direct_output = output.take_if(|_| direct.is_some());
        loop {
            let mut flow = Flow::new(graph, &inputs, detections);
            let mut into = direct_output.as_mut().map(AnyOutput::reborrow);
            let mut steps = self.steps.iter_mut().zip(graph.steps());
            let mut run = || {
                steps.try_for_each(|(planned, (slot, step))| {
                    let into = into.take_if(|_| direct == Some(slot));
                    planned.run(step, slot, frames.len(), &mut flow, into)
                })
            };
            self.must_plan_again = !self.has_run;
            match if self.has_run { Run::Real(run()) } else { self.device.run_or_compile(run) } {
                Run::Real(outcome) => {
                    (self.has_run, self.must_plan_again) = (true, false);
                    return outcome.and_then(|()| finish(&mut flow, output));
                }
                Run::Dry { compiled } => self.plan(graph, delivery).and(compiled)?,
            }
        }
    }
}

/// A step on its device.
struct PlannedStep {
    device: Device,
    work: Work,
    fft_engine: Option<FftEngine>,
    function: CellFunction,
    /// Holds what it writes, unless that goes straight to the caller.
    memory: Memory,
}

impl PlannedStep {
    fn new(step: &Step, device: &Device, function: CellFunction) -> Result<Self> {
        let (work, fft_engine) = (step.plan)(device, function)?;
        let memory = Memory::empty(device);
        Ok(Self { device: device.clone(), work, fft_engine, function, memory })
    }

    /// Fills `slot`, in the caller's `output` if there is one.
    fn run<'a>(
        &'a mut self,
        step: &Step,
        slot: Slot,
        frames: usize,
        flow: &mut Flow<'a>,
        output: Option<AnyOutput<'a>>,
    ) -> Result<()> {
        let pages = frames * flow.graph.channels(&step.reads);
        let read = |slot: Slot| {
            let array = if step.reads_lead_in { flow.with_lead_in(slot) } else { flow.get(slot) };
            if array.view().shape[2] == pages { array } else { array.repeat_page(pages) }
        };
        let mut inputs = [read(step.reads[0]); MAX_READS];
        inputs.iter_mut().zip(&step.reads).skip(1).for_each(|(input, &slot)| *input = read(slot));
        let inputs = &inputs[..step.reads.len()];

        // In a dry run a stage fails at its first download, but later steps have kernels to list.
        // Any other error comes again in the real run.
        let unless_dry = |error| if self.device.is_in_dry_run() { Ok(()) } else { Err(error) };
        let findings = &mut (0..frames).map(|frame| flow.findings(frame, frames));
        let stage = match &mut self.work {
            Work::Array(stage) => stage.as_mut(),
            Work::List(stage) => {
                stage.take_findings(findings);
                let list = match step.is_on_weak_list {
                    true => &mut flow.weak_detections,
                    false => &mut *flow.detections,
                };
                return stage.run(inputs, list).or_else(unless_dry);
            }
        };
        stage.take_findings(findings);
        let Layout { element, shape: [rows, columns], channels, storage } = flow.graph.layout(slot);
        let shape = [step.lead_in + rows, columns, frames * channels];
        let mut output = match output {
            Some(output) => output,
            None => self.memory.output(element, shape, storage)?,
        };
        stage.run(inputs, output.reborrow()).or_else(unless_dry)?;
        flow.set(slot, output.into_input(), stage);
        Ok(())
    }
}
