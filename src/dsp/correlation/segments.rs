//! The ways to cut a block so that it fits a transform.

use super::{Correlation, CorrelationKind};

/// Rounding grows with the number of spectra that are summed. This many keep single precision's
/// tolerance.
const MAX_SEGMENTS: usize = 128;

/// How a block is cut: its reference into `count` segments that start `hop` apart, and its lags
/// into `pieces`. Unless the transform is one circular block, `hop + piece_lags - 1 <= fft_len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Segments {
    pub fft_len: usize,
    pub hop: usize,
    pub count: usize,
    pub piece_lags: usize,
    pub pieces: usize,
}

impl Correlation {
    /// The cuts that use transforms of this length.
    pub(super) fn cuts(&self, fft_len: usize) -> impl Iterator<Item = Segments> + use<> {
        let by_segments = self.by_segments(fft_len).filter(|_| self.replica_len.is_none());
        [by_segments, self.by_pieces(fft_len), self.as_a_circle(fft_len)].into_iter().flatten()
    }

    fn by_segments(&self, fft_len: usize) -> Option<Segments> {
        let longest = fft_len.checked_sub(self.lags)? + 1;
        let (hop, count) = cut_evenly(self.reference_len(), longest);
        let segments = Segments { fft_len, hop, count, piece_lags: self.lags, pieces: 1 };
        (count <= MAX_SEGMENTS).then_some(segments)
    }

    fn by_pieces(&self, fft_len: usize) -> Option<Segments> {
        let hop = self.reference_len();
        let (piece_lags, pieces) = cut_evenly(self.lags, fft_len.checked_sub(hop)? + 1);
        Some(Segments { fft_len, hop, count: 1, piece_lags: piece_lags.min(self.lags), pieces })
    }

    /// Segments and pieces of half a transform each, if there are several pieces.
    #[cfg(feature = "cuda")]
    pub(super) fn partitioned(&self, fft_len: usize) -> Option<Segments> {
        let half = fft_len / 2;
        let (count, pieces) = (self.block_len.div_ceil(half), self.lags.div_ceil(half));
        let applies = self.replica_len.is_none() && pieces > 1 && count <= MAX_SEGMENTS;
        applies.then_some(Segments { fft_len, hop: half, count, piece_lags: half, pieces })
    }

    /// A transform as long as the block wraps around just as the lags do.
    pub(super) fn as_a_circle(&self, fft_len: usize) -> Option<Segments> {
        let fits = self.kind == CorrelationKind::Circular
            && fft_len == self.block_len
            && self.lags <= fft_len;
        let hop = self.reference_len();
        fits.then_some(Segments { fft_len, hop, count: 1, piece_lags: self.lags, pieces: 1 })
    }

    /// The points transformed for one block. A replica's spectrum is part of the plan.
    pub(super) fn points(&self, segments: &Segments) -> usize {
        segments.pieces * (self.signals() * segments.count + 1) * segments.fft_len
    }
}

/// The length and the number of the fewest parts of `len` that are at most `longest`.
fn cut_evenly(len: usize, longest: usize) -> (usize, usize) {
    // Parts of equal length load the least. Whole cache lines keep the loads aligned.
    let part = len.div_ceil(len.div_ceil(longest)).next_multiple_of(32).min(longest);
    (part, len.div_ceil(part))
}

/// The powers of two from `least` to `most`.
pub(super) fn powers_of_two(least: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    (least.ilog2()..=most.ilog2()).map(|bits| 1 << bits)
}
