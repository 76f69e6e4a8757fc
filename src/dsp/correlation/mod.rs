//! Block-by-block correlation of two signals, by summed overlap-save.
//!
//! A block is cut into segments. Each segment of the reference, padded with zeros, is transformed
//! beside the stretch of the surveillance signal that its lags reach. The cross spectra of a
//! block's segments are summed, so one inverse transform gives the block's row.
//!
//! Where the lags outnumber the reference's samples, as with a replica, the lags are cut into
//! pieces instead.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod segments;
#[cfg(test)]
mod tests;

use num_complex::Complex64;
use segments::Segments;
use serde::{Deserialize, Serialize};

use super::assert_holds;
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::device::{Backend, Device};

/// What a lag meets where it reaches past the end of its block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CorrelationKind {
    /// The neighbouring blocks, and zeros outside the frame: `conv` of the whole signal.
    #[default]
    Linear,
    /// Zeros: `xcorr` of each block.
    Block,
    /// The block's other end: `ifft(fft(x) .* conj(fft(r)))`.
    Circular,
}

/// `S[b, j] = Σ surveillance[b·block_len + n + first_lag + j] · conj(reference[b·block_len + n])`,
/// over `n < block_len`.
///
/// The inputs are the reference and the surveillance signal, as samples × 1 × pages. Samples
/// outside them are 0. Unless the `kind` is linear, the surveillance signal holds every block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Correlation {
    pub rows: usize,
    pub block_len: usize,
    pub first_lag: i64,
    pub lags: usize,
    pub precision: Precision,
    pub kind: CorrelationKind,
    /// The length of a reference that every block shares, which is at most a block's.
    pub replica_len: Option<usize>,
}

impl Correlation {
    /// Of two long signals.
    pub fn linear(
        rows: usize,
        block_len: usize,
        first_lag: i64,
        lags: usize,
        precision: Precision,
    ) -> Self {
        let kind = CorrelationKind::Linear;
        Self { rows, block_len, first_lag, lags, precision, kind, replica_len: None }
    }

    /// The terms of one cell.
    pub fn reference_len(&self) -> usize {
        self.replica_len.unwrap_or(self.block_len)
    }

    /// From one block's reference to the next's.
    pub fn reference_step(&self) -> usize {
        if self.replica_len.is_some() { 0 } else { self.block_len }
    }

    /// How many inputs its stage takes.
    fn signals(&self) -> usize {
        if self.replica_len.is_some() { 1 } else { 2 }
    }

    /// A stage on both signals, which lie on `device`.
    pub fn stage(self, device: &Device) -> Result<Box<dyn Stage>> {
        self.plan(None, device)
    }

    /// A stage whose only input is the surveillance signal.
    pub fn matched_stage(self, replica: &[Complex64], device: &Device) -> Result<Box<dyn Stage>> {
        self.plan(Some(replica), device)
    }

    fn plan(self, replica: Option<&[Complex64]>, device: &Device) -> Result<Box<dyn Stage>> {
        assert_eq!(self.replica_len, replica.map(<[_]>::len));
        match device.backend() {
            Backend::Cpu => cpu::stage(self, replica),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => cuda::stage(self, replica, device, gpu),
        }
    }

    /// Panics unless the arrays hold every cell that a run touches.
    fn assert_shapes(&self, signals: &[Input<'_>], output: &AnyOutput<'_>) {
        let [rows, lags, pages] = output.view().shape;
        assert_eq!([rows, lags, signals.len()], [self.rows, self.lags, self.signals()]);
        assert_holds(&signals[0], [0, 1, pages]);
        let samples = if self.kind == CorrelationKind::Linear { 0 } else { rows * self.block_len };
        assert_holds(&signals[signals.len() - 1], [samples, 1, pages]);
    }

    /// About how many points the CPU transforms for one page.
    pub fn transformed_points(&self) -> usize {
        self.points(&cpu::segments(self, 64)).saturating_mul(self.rows)
    }
}
