//! One stage's place in the chain: what it reads, what it writes, and how it is planned.

use std::sync::Arc;

use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::values::{CellFunction, Unit};
use crate::device::stage::Stage;
use crate::device::{Device, Memory};
use crate::dsp::FftEngine;

/// An array on its way down the chain. A step may replace one that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Reference,
    Surveillance,
    /// The surveillance signal after cancellation.
    Cancelled,
    /// A monostatic radar's samples × pulses.
    Echo,
    Snapshots,
    Map,
}

impl Slot {
    /// Whether its arrays are transposed where Doppler runs across.
    pub fn has_doppler_axis(self) -> bool {
        matches!(self, Self::Snapshots | Self::Map)
    }
}

/// The arrays of one chunk of pages, on the device. A signal's first rows may be its lead-in.
#[derive(Default)]
pub(super) struct Flow<'a> {
    filled: Vec<Filled<'a>>,
    /// The stage that wrote [`Slot::Cancelled`], which can be asked for its energies.
    pub canceller: Option<&'a mut dyn Stage>,
}

struct Filled<'a> {
    slot: Slot,
    array: Input<'a>,
    lead_in: usize,
}

impl<'a> Filled<'a> {
    fn without_lead_in(&self) -> Input<'a> {
        self.array.slice(0, self.lead_in..self.array.view().shape[0])
    }
}

impl<'a> Flow<'a> {
    fn versions(&self, slot: Slot) -> impl DoubleEndedIterator<Item = &Filled<'a>> {
        self.filled.iter().filter(move |filled| filled.slot == slot)
    }

    pub fn find(&self, slot: Slot) -> Option<Input<'a>> {
        self.versions(slot).next_back().map(Filled::without_lead_in)
    }

    pub fn get(&self, slot: Slot) -> Input<'a> {
        self.find(slot).expect(FILLED_FIRST)
    }

    /// What the slot held before any step replaced it.
    pub fn first(&self, slot: Slot) -> Input<'a> {
        self.versions(slot).next().expect(FILLED_FIRST).without_lead_in()
    }

    fn with_lead_in(&self, slot: Slot) -> Input<'a> {
        self.versions(slot).next_back().expect(FILLED_FIRST).array
    }

    pub fn set(&mut self, slot: Slot, array: Input<'a>, lead_in: usize) {
        self.filled.push(Filled { slot, array, lead_in });
    }
}

const FILLED_FIRST: &str = "a slot is filled before it is read";

/// A stage on its device, and the code that it transforms a map's columns with, if it does.
pub(super) type Planned = (Box<dyn Stage>, Option<FftEngine>);

type Planner = Arc<dyn Fn(&Device, CellFunction) -> Result<Planned> + Send + Sync>;

/// A step as plain data, before there is a device.
#[derive(Clone)]
pub(super) struct Step {
    pub reads: Vec<Slot>,
    pub writes: Slot,
    /// The rows and columns of a page that it writes. The cells are complex.
    pub shape: [usize; 2],
    /// The storage order that suits it and its reader, from the fastest axis to the slowest.
    pub storage: [usize; 3],
    /// About how many points the CPU transforms for one page.
    pub points: usize,
    /// What a thread of the host works in, where that may dwarf a page.
    pub scratch_bytes: usize,
    /// Whether it can be planned with another cell function than the complex value.
    pub applies_function: bool,
    /// Whether its stage works with Doppler down on arrays that have it across.
    pub is_turned: bool,
    /// Whether its stage is given the signals with their lead-in.
    pub reads_lead_in: bool,
    /// The rows of its `shape` that are a lead-in.
    pub lead_in: usize,
    pub plan: Planner,
}

impl Step {
    pub fn new(
        reads: &[Slot],
        writes: Slot,
        shape: [usize; 2],
        plan: impl Fn(&Device, CellFunction) -> Result<Planned> + Send + Sync + 'static,
    ) -> Self {
        Self {
            reads: reads.to_vec(),
            writes,
            shape,
            storage: COLUMN_MAJOR,
            points: 0,
            scratch_bytes: 0,
            applies_function: false,
            is_turned: false,
            reads_lead_in: false,
            lead_in: 0,
            plan: Arc::new(plan),
        }
    }

    /// The same stage in a flow whose Doppler may run across. Its memory stays as it was.
    pub fn oriented(self, is_across: bool) -> Self {
        if !is_across {
            return self;
        }
        let [rows, columns] = self.shape;
        let [fastest, next, pages] = self.storage;
        Self { shape: [columns, rows], storage: [next, fastest, pages], is_turned: true, ..self }
    }

    pub fn page_bytes(&self, precision: Precision) -> usize {
        self.shape[0] * self.shape[1] * precision.complex().size()
    }
}

/// A step on its device.
pub(super) struct PlannedStep {
    stage: Box<dyn Stage>,
    pub engine: Option<FftEngine>,
    pub function: CellFunction,
    /// Holds what it writes, unless that goes straight to the caller.
    memory: Memory,
}

impl PlannedStep {
    pub fn new(step: &Step, device: &Device, function: CellFunction) -> Result<Self> {
        let (stage, engine) = (step.plan)(device, function)?;
        Ok(Self { stage, engine, function, memory: Memory::empty(device) })
    }

    /// Writes into `output` if there is one, and else into its own memory.
    pub fn run<'a>(
        &'a mut self,
        step: &Step,
        flow: &mut Flow<'a>,
        precision: Precision,
        output: Option<AnyOutput<'a>>,
    ) -> Result<()> {
        let read = |&slot: &Slot| {
            let array = if step.reads_lead_in { flow.with_lead_in(slot) } else { flow.get(slot) };
            if step.is_turned && slot.has_doppler_axis() { array.swap_axes(0, 1) } else { array }
        };
        let inputs: Vec<_> = step.reads.iter().map(read).collect();
        let mut output = match output {
            Some(output) => output,
            None => {
                debug_assert_eq!(self.function, Unit::Complex.into());
                let shape = [step.shape[0], step.shape[1], inputs[0].view().shape[2]];
                self.memory.output(precision.complex(), shape, step.storage)?
            }
        };
        let written = output.reborrow();
        self.stage.run(&inputs, if step.is_turned { written.swap_axes(0, 1) } else { written })?;
        flow.set(step.writes, output.into_input(), step.lead_in);
        if step.writes == Slot::Cancelled {
            flow.canceller = Some(self.stage.as_mut());
        }
        Ok(())
    }
}
