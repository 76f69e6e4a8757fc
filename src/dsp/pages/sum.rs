//! The page transform followed by a sum of the powers of each frame's channels, as two stages.

use super::Pages;
use crate::array::{AnyOutput, Input, ROW_MAJOR_PAGES};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{ChannelPasses, Columns, FftChoice, FftEngine, channel_passes};

pub(super) struct SumAfterwards {
    second: Columns,
    channels: usize,
    frames_in_chunk: usize,
    transform: Box<dyn Stage>,
    passes: Box<dyn ChannelPasses>,
    maps: Memory,
}

impl SumAfterwards {
    pub fn new(
        Pages { first, second }: Pages,
        channels: usize,
        device: &Device,
        fft: FftChoice,
    ) -> Result<(Self, FftEngine)> {
        let complex = Columns { function: Unit::Complex.into(), ..second.clone() };
        let (transform, engine) = Pages::new(first, complex).stage(device, fft)?;
        let sizes = [second.bins, second.columns, channels];
        let frame_bytes =
            sizes.into_iter().fold(second.precision.complex().size(), usize::saturating_mul);
        // Each thread has a cache of its own, and needs several pages to fill.
        let threads = if device.is_gpu() { 1 } else { rayon::current_num_threads() };
        let sum = Self {
            channels,
            frames_in_chunk: device.pages_in_chunk(frame_bytes.div_ceil(threads)),
            transform,
            passes: channel_passes(device, second.precision)?,
            maps: Memory::empty(device),
            second,
        };
        Ok((sum, engine))
    }
}

impl Stage for SumAfterwards {
    fn run(&mut self, inputs: &[Input<'_>], mut sums: AnyOutput<'_>) -> Result<()> {
        let Columns { bins, columns, function, precision, .. } = self.second;
        for frames in chunks(sums.view().shape[2], self.frames_in_chunk) {
            let pages = frames.start * self.channels..frames.end * self.channels;
            let shape = [bins, columns, pages.len()];
            let mut maps = self.maps.output(precision.complex(), shape, ROW_MAJOR_PAGES)?;
            self.transform.run(&[inputs[0].slice(2, pages)], maps.reborrow())?;
            self.passes.sum_powers(maps.into_input(), 1, function, sums.slice(2, frames))?;
        }
        Ok(())
    }
}
