//! The seam between the CPU and the GPU: a whole stage, with its types erased.

use std::ops::{Deref, DerefMut, Range};

use crate::array::{AnyOutput, Input, View};
use crate::base::error::Result;

/// A planned computation from pages of inputs to as many pages of output, on its device's memory.
///
/// Callers have checked the shapes and the output's type. A stage keeps its buffers between runs.
pub(crate) trait Stage: Send {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()>;

    /// For each page of the last run, the energy of its last input and of its output, if it has
    /// measured them on its way. They are finite and positive.
    fn energies(&mut self) -> Result<Option<Vec<[f64; 2]>>> {
        Ok(None)
    }
}

/// The most arrays that one run takes from a caller.
pub(crate) const MAX_FED_INPUTS: usize = 2;

/// One or two inputs with as many pages each. It is a slice that needs no allocation.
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

    pub fn count_pages(&self) -> usize {
        self.inputs[0].view().shape[2]
    }

    /// These pages of each input.
    pub fn pages(self, pages: Range<usize>) -> Self {
        Self { inputs: self.inputs.map(|input| input.slice(2, pages.clone())), ..self }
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

/// Some pages of a run's arrays.
pub(crate) struct Chunk<'a> {
    /// Which of the run's pages these are.
    pub pages: Range<usize>,
    pub inputs: Inputs<'a>,
    pub output: Option<AnyOutput<'a>>,
}

/// What is done with each chunk of a run, once it is on the device.
pub(crate) type Work<'w> = &'w mut dyn FnMut(Chunk<'_>) -> Result<()>;

impl<'a> Chunk<'a> {
    /// All pages of a run.
    pub fn whole(inputs: Inputs<'a>, output: Option<AnyOutput<'a>>) -> Self {
        Self { pages: 0..inputs.count_pages(), inputs, output }
    }

    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.inputs.iter().map(Input::view).chain(self.output.iter().map(AnyOutput::view))
    }

    /// These pages of a whole run.
    pub fn part(&mut self, pages: Range<usize>) -> Chunk<'_> {
        Chunk {
            inputs: self.inputs.pages(pages.clone()),
            output: self.output.as_mut().map(|output| output.slice(2, pages.clone())),
            pages,
        }
    }

    pub fn for_each_part(mut self, most_pages: usize, work: Work<'_>) -> Result<()> {
        chunks(self.pages.len(), most_pages).try_for_each(|pages| work(self.part(pages)))
    }
}

/// `0..len` in ranges of at most `step`.
pub(crate) fn chunks(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start.saturating_add(step)))
}
