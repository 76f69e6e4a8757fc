//! The seam between the CPU and the GPU: a whole stage, with its types erased.

use std::ops::{Deref, DerefMut, Range};

use crate::array::{AnyOutput, Input, View};
use crate::base::error::Result;
use crate::base::findings::Findings;

/// A planned computation from pages of inputs to as many pages of output, on its device's memory.
///
/// Callers have checked the shapes and the output's type. A stage keeps its buffers between runs.
pub(crate) trait Stage: Send {
    /// Before a run in a chain, it is shown what the earlier steps have noticed in each frame.
    fn take_findings(&mut self, _frames: &mut dyn Iterator<Item = Findings>) {}

    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()>;

    /// For each page of the last run, the energy of its last input and of its output, if it has
    /// measured them on its way. They are finite and positive.
    fn energies(&mut self) -> Result<Option<Vec<[f64; 2]>>> {
        Ok(None)
    }

    /// What it has noticed about each page of the last run, if it looks for a receiver's faults.
    fn findings(&self) -> &[Findings] {
        &[]
    }
}

/// The most arrays that one run takes from a caller.
pub(crate) const MAX_FED_INPUTS: usize = 2;

/// One or two inputs. It is a slice that needs no allocation.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    inputs: [Input<'a>; MAX_FED_INPUTS],
    len: usize,
}

impl<'a> Inputs<'a> {
    pub fn new(inputs: &[Input<'a>]) -> Self {
        let len = inputs.len();
        assert!((1..=MAX_FED_INPUTS).contains(&len));
        Self { inputs: std::array::from_fn(|index| inputs[index.min(len - 1)]), len }
    }
}

impl<'a> Deref for Inputs<'a> {
    type Target = [Input<'a>];

    fn deref(&self) -> &Self::Target {
        &self.inputs[..self.len]
    }
}

impl DerefMut for Inputs<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inputs[..self.len]
    }
}

/// Some frames of a run's arrays. In each array, every frame has as many consecutive pages.
pub(crate) struct Chunk<'a> {
    /// Which of the run's frames these are.
    pub frames: Range<usize>,
    pub inputs: Inputs<'a>,
    pub output: Option<AnyOutput<'a>>,
}

/// What is done with each chunk of a run, once it is on the device.
pub(crate) type Work<'w> = &'w mut dyn FnMut(Chunk<'_>) -> Result<()>;

impl<'a> Chunk<'a> {
    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.inputs.iter().map(Input::view).chain(self.output.iter().map(AnyOutput::view))
    }

    /// The inputs of these frames of a whole run.
    pub fn inputs_of(&self, frames: &Range<usize>) -> Inputs<'a> {
        let part = |input: Input<'a>| input.slice(2, pages(input.view(), frames, &self.frames));
        Inputs { inputs: self.inputs.inputs.map(part), ..self.inputs }
    }

    /// These frames of a whole run.
    pub fn part(&mut self, frames: Range<usize>) -> Chunk<'_> {
        let inputs = self.inputs_of(&frames);
        let output = self.output.as_mut();
        let output = output.map(|all| all.slice(2, pages(all.view(), &frames, &self.frames)));
        Chunk { frames, inputs, output }
    }

    pub fn for_each_part(mut self, most_frames: usize, work: Work<'_>) -> Result<()> {
        chunks(self.frames.len(), most_frames).try_for_each(|frames| work(self.part(frames)))
    }
}

/// The pages of some `frames`, in an array that holds `all`.
fn pages(array: &View, frames: &Range<usize>, all: &Range<usize>) -> Range<usize> {
    let in_frame = array.shape[2] / all.len();
    frames.start * in_frame..frames.end * in_frame
}

/// `0..len` in ranges of at most `step`.
pub(crate) fn chunks(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start.saturating_add(step)))
}
