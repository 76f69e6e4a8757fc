//! The batched transforms and correlations that the stages share.

mod batches;
mod channels;
mod column_filter;
mod columns;
mod constant;
mod correlation;
mod filter;
mod host_copy;
mod lag_sums;
mod lane_fft;
pub(crate) mod line_fft;
mod noise;
mod pages;
mod passes;
mod row_sums;
mod runs;
#[cfg(test)]
mod transform_tests;
pub(crate) mod vector_fft;
pub(crate) mod workers;

use num_complex::Complex;

pub(crate) use batches::{Batches, Delayed};
pub(crate) use channels::{ChannelPasses, channel_passes};
pub(crate) use column_filter::ColumnFilter;
#[cfg(feature = "cuda")]
pub(crate) use columns::operands::SourceArgument;
pub(crate) use columns::{ColumnSource, Columns};
pub use columns::{FftChoice, FftEngine};
pub(crate) use constant::Constant;
pub(crate) use correlation::Correlation;
pub use correlation::CorrelationKind;
pub(crate) use filter::{Filter, Filtered, Subtractor};
pub(crate) use host_copy::HostCopy;
pub(crate) use lag_sums::{Factors, LagSummer, LagSums, Table};
pub(crate) use noise::{NoisePowers, noise_power};
pub(crate) use pages::Pages;
pub(crate) use passes::{Correction, Moments, Passes, PeakAndEnergy, passes};
pub(crate) use row_sums::RowSums;
pub(crate) use runs::{Mixer, Products, Runs};

use crate::array::{Float, Input, Shape};

/// The longest transform.
pub(crate) const MAX_FFT_LEN: usize = 1 << 27;

/// Panics if `input` is shorter than `least` along any axis. A kernel would read past its end.
#[track_caller]
pub(crate) fn assert_holds(input: &Input<'_>, least: Shape) {
    let shape = input.view().shape;
    assert!((0..3).all(|axis| shape[axis] >= least[axis]), "{shape:?} does not hold {least:?}");
}

/// Up to `buffer.len()` samples of a signal from `start` on, with zeros for those before it.
///
/// The result is short where the signal ends. It is the signal's own memory if that needs no
/// conversion.
#[inline]
pub(crate) fn read_padded<'a, T: Float>(
    signal: &Input<'a>,
    page: usize,
    start: i64,
    buffer: &'a mut [Complex<T>],
) -> &'a [Complex<T>] {
    let available = signal.view().shape[0] as i64;
    let first = start.clamp(0, available);
    let end = (start + buffer.len() as i64).clamp(0, available);
    if first == end {
        return &[];
    }
    let leading = (first - start) as usize;
    let len = (end - first) as usize;
    let first = [first as usize, 0, page];
    if leading == 0
        && let Some(samples) = signal.borrow_run(first, len)
    {
        return samples;
    }
    buffer[..leading].fill(Complex::default());
    signal.read_run(first, &mut buffer[leading..][..len]);
    &buffer[..leading + len]
}
