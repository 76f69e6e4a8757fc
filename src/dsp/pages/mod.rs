//! A batch of 2-D transforms, such as an FMCW radar's: over the samples of each chirp, and then
//! over the chirps.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod shared_memory;
mod steps;
mod sum;
#[cfg(feature = "cuda")]
mod two_passes;

use super::{ColumnSource, Columns, FftChoice, FftEngine, assert_holds};
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::Stage;
use crate::device::{Backend, Device};

/// For each page, the `second` transform of the transposed result of the `first`.
#[derive(Clone, Debug)]
pub(crate) struct Pages {
    first: Columns,
    second: Columns,
}

impl Pages {
    /// `first` takes a plain matrix and gives complex values. `second` has a column for each of its
    /// bins, in their order.
    pub fn new(first: Columns, second: Columns) -> Self {
        let ColumnSource::Matrix { first_column: 0, differences } = second.source else {
            panic!("the second transform reads a matrix from its first column on")
        };
        assert_eq!(first.source, ColumnSource::Matrix { first_column: 0, differences: 0 });
        assert!(first.function == Unit::Complex.into() && first.precision == second.precision);
        assert_eq!([second.rows + differences, second.columns], [first.columns, first.bins]);
        Self { first, second }
    }

    /// The order of the differences between the second transform's rows.
    #[cfg(feature = "cuda")]
    fn differences(&self) -> usize {
        self.first.columns - self.second.rows
    }

    /// Of one page, between the transforms.
    fn between_bytes(&self) -> usize {
        let Columns { bins, columns, precision, .. } = self.first;
        bins.saturating_mul(columns * precision.complex().size())
    }

    /// Panics unless the arrays hold every cell that a run touches.
    fn assert_shapes(&self, input: &Input<'_>, output: &AnyOutput<'_>, channels: usize) {
        let [bins, columns, frames] = output.view().shape;
        assert_eq!([bins, columns], [self.second.bins, self.second.columns]);
        assert_holds(input, [self.first.rows, self.first.columns, frames * channels]);
    }

    /// A stage on data that lies on `device`, and the engine of its second transform.
    pub fn stage(self, device: &Device, fft: FftChoice) -> Result<(Box<dyn Stage>, FftEngine)> {
        match (device.backend(), fft) {
            #[cfg(feature = "cuda")]
            (Backend::Gpu(gpu), FftChoice::Auto) if two_passes::fits(&gpu.properties, &self) => {
                Ok((Box::new(cuda::FusedPages::new(gpu, self)), FftEngine::Fused))
            }
            (Backend::Cpu, FftChoice::Auto) => cpu::stage(self, device),
            _ => {
                let (steps, engine) = steps::Steps::new(self, device, fft)?;
                Ok((Box::new(steps), engine))
            }
        }
    }

    /// The same for the root of the sum of the powers of every so many `channels`.
    pub fn summing_stage(
        self,
        channels: usize,
        device: &Device,
        fft: FftChoice,
    ) -> Result<(Box<dyn Stage>, FftEngine)> {
        let (apart, engine) = sum::SumAfterwards::new(self.clone(), channels, device, fft)?;
        match (device.backend(), fft) {
            #[cfg(feature = "cuda")]
            (Backend::Gpu(gpu), FftChoice::Auto) => {
                Ok((Box::new(cuda::FusedSum::new(gpu, self, channels, Box::new(apart))), engine))
            }
            _ => Ok((Box::new(apart), engine)),
        }
    }
}
