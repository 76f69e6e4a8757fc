//! The page transform as two column transforms, for cuFFT and for pages that nothing fuses.

use super::Pages;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input};
use crate::base::error::Result;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{FftChoice, FftEngine};

/// Pages go in groups of this size, so that the second transform finds them in a cache.
const GROUP_BYTES: usize = 16 << 20;

pub(super) struct Steps {
    pages: Pages,
    first: Box<dyn Stage>,
    second: Box<dyn Stage>,
    between: Memory,
}

impl Steps {
    pub fn new(pages: Pages, device: &Device, fft: FftChoice) -> Result<(Self, FftEngine)> {
        let (first, _) = pages.first.clone().stage(device, fft)?;
        let (second, engine) = pages.second.clone().stage(device, fft)?;
        Ok((Self { pages, first, second, between: Memory::empty(device) }, engine))
    }
}

impl Stage for Steps {
    fn run(&mut self, inputs: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        self.pages.assert_shapes(&inputs[0], &output, 1);
        let first = &self.pages.first;
        let element = first.precision.complex();
        let page_bytes = self.pages.between_bytes();
        for group in chunks(output.view().shape[2], (GROUP_BYTES / page_bytes).max(1)) {
            let shape = [first.bins, first.columns, group.len()];
            let mut between = self.between.output(element, shape, COLUMN_MAJOR)?;
            self.first.run(&[inputs[0].slice(2, group.clone())], between.reborrow())?;
            self.second.run(&[between.into_input().swap_axes(0, 1)], output.slice(2, group))?;
        }
        Ok(())
    }
}
