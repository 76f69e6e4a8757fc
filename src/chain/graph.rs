//! Work as plain data, before there is a device: inputs, and steps that read earlier arrays.

use super::Step;
use crate::array::{COLUMN_MAJOR, ElementType, Precision, checked_bytes};
use crate::base::error::Result;
use crate::base::values::{CellFunction, Unit};

/// The most inputs and steps in a graph. A fixed bound lets a run keep its arrays on the stack.
pub(super) const MAX_SLOTS: usize = 32;

/// Names one array of a graph: an input, or what a step writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub(super) usize);

/// One frame of an array.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub element: ElementType,
    /// The rows and columns of a page. A signal may have more rows before these: its lead-in.
    pub shape: [usize; 2],
    /// The pages of one frame.
    pub channels: usize,
    /// The storage order that suits its writer and its reader, from the fastest axis on.
    pub storage: [usize; 3],
}

impl Layout {
    /// Of one channel, in column-major order.
    pub fn new(element: ElementType, shape: [usize; 2]) -> Self {
        Self { element, shape, channels: 1, storage: COLUMN_MAJOR }
    }

    pub fn bytes(&self) -> usize {
        let sizes = [self.shape[0], self.shape[1], self.channels];
        sizes.into_iter().fold(self.element.size(), usize::saturating_mul)
    }
}

#[derive(Clone)]
pub(crate) struct Graph {
    pub precision: Precision,
    /// What the caller gets of each cell of the result.
    pub function: CellFunction,
    inputs: Vec<Layout>,
    steps: Vec<Step>,
    result: Option<Slot>,
}

impl Graph {
    /// A graph with no steps yet, and the slots of its inputs.
    pub fn new<const N: usize>(precision: Precision, inputs: [Layout; N]) -> (Self, [Slot; N]) {
        let function = Unit::Complex.into();
        let graph =
            Self { precision, function, inputs: inputs.into(), steps: Vec::new(), result: None };
        (graph, std::array::from_fn(Slot))
    }

    /// The same for complex inputs of one channel, which only differ in their shapes.
    pub fn of_shapes<const N: usize>(
        precision: Precision,
        shapes: [[usize; 2]; N],
    ) -> (Self, [Slot; N]) {
        Self::new(precision, shapes.map(|shape| Layout::new(precision.complex(), shape)))
    }

    /// A step's usual output: complex cells, with as many channels as the arrays that it `reads`.
    pub fn output(&self, reads: &[Slot], shape: [usize; 2]) -> Layout {
        Layout { channels: self.channels(reads), ..Layout::new(self.precision.complex(), shape) }
    }

    /// Appends a step, and returns the slot that it writes.
    pub fn add(&mut self, step: Step) -> Result<Slot> {
        if let Some(Layout { element, shape: [rows, columns], channels, .. }) = step.writes {
            checked_bytes(&[step.lead_in + rows, columns, channels], element.size())?;
        }
        let slot = Slot(self.inputs.len() + self.steps.len());
        assert!(slot.0 < MAX_SLOTS, "a graph has more steps than MAX_SLOTS");
        self.steps.push(step);
        Ok(slot)
    }

    /// The graph, with `function` of the cells in `slot` as its result.
    #[must_use]
    pub fn returning(self, slot: Slot, function: impl Into<CellFunction>) -> Self {
        Self { result: Some(slot), function: function.into(), ..self }
    }

    pub fn result(&self) -> Option<Slot> {
        self.result
    }

    pub fn inputs(&self) -> &[Layout] {
        &self.inputs
    }

    pub fn input_slots(&self) -> impl Iterator<Item = Slot> {
        (0..self.inputs.len()).map(Slot)
    }

    pub fn layout(&self, slot: Slot) -> Layout {
        match slot.0.checked_sub(self.inputs.len()) {
            Some(step) => self.steps[step].writes.expect("the step writes an array"),
            None => self.inputs[slot.0],
        }
    }

    /// About how many points the CPU transforms for one frame.
    pub fn points(&self) -> usize {
        let of_step = |step: &Step| step.points.saturating_mul(self.channels(&step.reads));
        self.steps.iter().map(of_step).fold(0, usize::saturating_add)
    }

    /// About what one frame takes: its arrays, and the working memory of the steps.
    pub fn bytes(&self) -> usize {
        let written = self.steps.iter().filter_map(|step| step.writes);
        let arrays = self.inputs.iter().copied().chain(written).map(|layout| layout.bytes());
        arrays
            .chain(self.steps.iter().map(|step| step.scratch_bytes))
            .fold(0, usize::saturating_add)
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = (Slot, &Step)> {
        (self.inputs.len()..).map(Slot).zip(&self.steps)
    }

    pub(super) fn channels(&self, reads: &[Slot]) -> usize {
        reads.iter().map(|&slot| self.layout(slot).channels).max().unwrap_or(1)
    }

    /// Whether one channel serves several, as a reference does. Strides can only repeat the page
    /// of a single frame.
    pub(super) fn repeats_an_input(&self, step: &Step) -> bool {
        step.reads.iter().any(|&slot| self.layout(slot).channels != self.channels(&step.reads))
    }

    /// The bytes of a frame that size a step's chunks: its output, or else its first input.
    pub(super) fn bytes_for(&self, step: &Step) -> usize {
        step.writes.unwrap_or_else(|| self.layout(step.reads[0])).bytes()
    }
}
