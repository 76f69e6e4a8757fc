//! A batch of 1-D transforms down the columns: pad, weight, transform, rotate, and apply a cell
//! function.

#[cfg(feature = "cuda")]
mod convolution;
pub(super) mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cuda")]
mod cufft;
#[cfg(feature = "cuda")]
mod fused;
#[cfg(feature = "cuda")]
pub(super) mod operands;
#[cfg(feature = "cuda")]
pub(super) mod two_passes;

use std::fmt;

use fearless_simd::Level;
use serde::{Deserialize, Serialize};

use super::assert_holds;
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::values::{CellFunction, Unit};
use crate::device::stage::Stage;
use crate::device::{Backend, Device};

/// Which code may transform the columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum FftChoice {
    /// The fastest for the size and the device
    #[default]
    Auto,
    /// The batched cuFFT call, even where a fused kernel is faster. It needs a GPU
    Cufft,
}

/// The code that a plan transforms its columns with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FftEngine {
    /// RustFFT, on the CPU, for columns that are very few or very long.
    Rustfft,
    /// The batched cuFFT call.
    Cufft,
    /// One kernel that pads, weights, transforms, shifts and converts, on a GPU or on the CPU.
    Fused,
}

impl fmt::Display for FftEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rustfft => "RustFFT",
            Self::Cufft => "cuFFT",
            Self::Fused => "the fused kernel",
        })
    }
}

/// That of a three-pulse canceller.
const MAX_DIFFERENCES: usize = 2;

/// What the columns are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnSource {
    /// One input, whose column `first_column` comes first and whose last column is followed by its
    /// first. A row is the difference of this order between it and the rows after it.
    Matrix { first_column: usize, differences: usize },
    /// Two signals x and y. Row `n` of column `j` is `y[n + first_lag + j] · conj(x[n])`.
    LagProducts { first_lag: i64 },
}

/// Row `i` of the output is `function` of bin `(first_bin + i) mod nfft` of the weighted, padded
/// column.
#[derive(Clone, Debug)]
pub(crate) struct Columns {
    pub source: ColumnSource,
    pub rows: usize,
    pub columns: usize,
    /// One for each row.
    pub weights: Option<Vec<f64>>,
    pub nfft: usize,
    /// The kernel e^(+j2πkn/N), unscaled.
    pub inverse: bool,
    pub first_bin: usize,
    pub bins: usize,
    pub function: CellFunction,
    pub precision: Precision,
}

impl Columns {
    /// `fft(matrix, nfft, 1)`.
    pub fn plain(rows: usize, columns: usize, nfft: usize, precision: Precision) -> Self {
        Self {
            source: ColumnSource::Matrix { first_column: 0, differences: 0 },
            rows,
            columns,
            weights: None,
            nfft,
            inverse: false,
            first_bin: 0,
            bins: nfft,
            function: Unit::Complex.into(),
            precision,
        }
    }

    /// A copy for code that keeps the weights in its own precision.
    fn without_weights(&self) -> Self {
        Self { weights: None, ..*self }
    }

    /// Panics unless the arrays hold every cell that a run touches.
    fn assert_shapes(&self, inputs: &[Input<'_>], output: &AnyOutput<'_>) {
        let [bins, columns, pages] = output.view().shape;
        assert_eq!([bins, columns], [self.bins, self.columns]);
        match self.source {
            ColumnSource::Matrix { differences, .. } => {
                assert!(differences <= MAX_DIFFERENCES);
                assert_holds(&inputs[0], [self.rows + differences, columns, pages]);
            }
            ColumnSource::LagProducts { .. } => {
                assert_holds(&inputs[0], [self.rows, 1, pages]);
                assert_holds(&inputs[1], [0, 1, pages]);
            }
        }
    }

    /// A stage on data that lies on `device`.
    pub fn stage(self, device: &Device, fft: FftChoice) -> Result<(Box<dyn Stage>, FftEngine)> {
        match (device.backend(), fft) {
            (Backend::Cpu, FftChoice::Auto) => cpu::stage(Level::new(), self),
            (Backend::Cpu, FftChoice::Cufft) => Err(Error::new(
                ErrorKind::Unavailable,
                "cuFFT was asked for, but the device is the CPU: choose a GPU",
            )),
            #[cfg(feature = "cuda")]
            (Backend::Gpu(gpu), fft) => cuda::stage(gpu, self, fft),
        }
    }
}
