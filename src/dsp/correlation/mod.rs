//! Block-by-block correlation of two signals, by summed overlap-save.
//!
//! A block is cut into segments. Each segment of the reference, padded with zeros, is transformed
//! beside the stretch of the surveillance signal that its lags reach. The cross spectra of a
//! block's segments are summed, so one inverse transform gives the block's row.
//!
//! A short replica has many lags instead, so those are cut into pieces.

mod cpu;
#[cfg(feature = "cuda")]
mod cufft;
#[cfg(feature = "cuda")]
mod fused;

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::assert_holds;
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::device::{Backend, Device};

/// Rounding grows with the number of spectra that are summed. This many keep single precision's
/// tolerance.
const MAX_SEGMENTS: usize = 128;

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

#[cfg(feature = "cuda")]
impl CorrelationKind {
    /// Its name in kernels/reach.cuh.
    fn c_name(self) -> &'static str {
        match self {
            Self::Linear => "LINEAR",
            Self::Block => "BLOCK",
            Self::Circular => "CIRCULAR",
        }
    }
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

    /// A stage on data that lies on `device`.
    pub fn stage(self, device: &Device) -> Result<Box<dyn Stage>> {
        match device.backend() {
            Backend::Cpu => cpu::stage(self),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => match fused::FusedCorrelation::new(gpu, self)? {
                Some(fused) => Ok(Box::new(fused)),
                None => Ok(Box::new(cufft::CufftCorrelation::new(gpu, self)?)),
            },
        }
    }

    /// Panics unless the arrays hold every cell that a run touches.
    fn assert_shapes(&self, signals: &[Input<'_>], output: &AnyOutput<'_>) {
        let [rows, lags, pages] = output.view().shape;
        assert_eq!([rows, lags], [self.rows, self.lags]);
        assert_holds(&signals[0], [0, 1, pages]);
        let is_linear = self.kind == CorrelationKind::Linear;
        assert_holds(&signals[1], [if is_linear { 0 } else { rows * self.block_len }, 1, pages]);
    }

    /// The ways to cut a block that use a power-of-two transform with a length in `lens`.
    fn segmentations(&self, lens: RangeInclusive<usize>) -> impl Iterator<Item = Segments> {
        let correlation = *self;
        let lens = std::iter::successors(Some(*lens.start()), |len| len.checked_mul(2))
            .take_while(move |len| len <= lens.end());
        lens.flat_map(move |fft_len| {
            let cuts = [Self::by_segments, Self::by_pieces, Self::as_a_circle];
            cuts.into_iter().filter_map(move |cut| cut(&correlation, fft_len))
        })
    }

    fn by_segments(&self, fft_len: usize) -> Option<Segments> {
        let longest = fft_len.checked_sub(self.lags)? + 1;
        let (hop, count) = cut_evenly(self.reference_len(), longest);
        let segments = Segments { fft_len, hop, count, piece_lags: self.lags, pieces: 1 };
        (count <= MAX_SEGMENTS).then_some(segments)
    }

    fn by_pieces(&self, fft_len: usize) -> Option<Segments> {
        let hop = self.replica_len?;
        let (piece_lags, pieces) = cut_evenly(self.lags, fft_len.checked_sub(hop)? + 1);
        (pieces > 1).then_some(Segments { fft_len, hop, count: 1, piece_lags, pieces })
    }

    /// A transform as long as the block wraps around just as the lags do.
    fn as_a_circle(&self, fft_len: usize) -> Option<Segments> {
        let fits = self.kind == CorrelationKind::Circular
            && fft_len == self.block_len
            && self.lags <= fft_len;
        let hop = self.reference_len();
        fits.then_some(Segments { fft_len, hop, count: 1, piece_lags: self.lags, pieces: 1 })
    }

    /// About how many points the CPU transforms for one page.
    pub fn transformed_points(&self) -> usize {
        cpu::segments(self, 64).points().saturating_mul(self.rows)
    }
}

/// The length and the number of the fewest parts of `len` that are at most `longest`.
fn cut_evenly(len: usize, longest: usize) -> (usize, usize) {
    // Parts of equal length load the least. Whole cache lines keep the loads aligned.
    let part = len.div_ceil(len.div_ceil(longest)).next_multiple_of(32).min(longest);
    (part, len.div_ceil(part))
}

/// How a block is cut: its reference into `count` segments that start `hop` apart, or its lags
/// into `pieces`. But for a circle, `hop + piece_lags - 1 <= fft_len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Segments {
    fft_len: usize,
    hop: usize,
    count: usize,
    piece_lags: usize,
    pieces: usize,
}

impl Segments {
    /// The points transformed for one block.
    fn points(&self) -> usize {
        self.pieces * (2 * self.count + 1) * self.fft_len
    }
}
