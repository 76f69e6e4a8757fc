//! What filtering and lagged sums share: a frame in batches, a delayed signal, and how both are cut
//! into transforms.

use std::ops::Range;

use num_complex::Complex;

use super::read_padded;
use crate::array::{Float, Input};

/// A frame of `samples` in `count` batches of `len`, of which the last also takes the rest.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Batches {
    pub samples: usize,
    pub len: usize,
    pub count: usize,
}

impl Batches {
    pub fn counted(samples: usize, count: usize) -> Self {
        Self { samples, len: samples / count, count }
    }

    pub fn of_len(samples: usize, len: usize) -> Self {
        Self { samples, len, count: samples / len }
    }

    pub fn range(&self, batch: usize) -> Range<usize> {
        let start = batch * self.len;
        start..if batch + 1 < self.count { start + self.len } else { self.samples }
    }

    pub fn longest(&self) -> usize {
        self.range(self.count - 1).len()
    }

    /// The batch that holds a sample.
    pub(super) fn holding(&self, sample: usize) -> usize {
        (sample / self.len).min(self.count - 1)
    }
}

/// Its sample `n` is `signal[n - delay]`, or 0 where there is none. The signal is samples × 1 ×
/// pages.
#[derive(Clone, Copy)]
pub(crate) struct Delayed<'a> {
    pub signal: Input<'a>,
    pub delay: i64,
}

impl<'a> From<Input<'a>> for Delayed<'a> {
    fn from(signal: Input<'a>) -> Self {
        Self { signal, delay: 0 }
    }
}

impl<'a> Delayed<'a> {
    /// The same signal from sample `first` on.
    pub fn skip(self, first: usize) -> Self {
        Self { delay: self.delay - first as i64, ..self }
    }

    /// As [`read_padded`].
    #[inline]
    pub(super) fn read<'b, T: Float>(
        &self,
        page: usize,
        start: usize,
        buffer: &'b mut [Complex<T>],
    ) -> &'b [Complex<T>]
    where
        'a: 'b,
    {
        read_padded(&self.signal, page, start as i64 - self.delay, buffer)
    }

    /// Only for prefetching.
    #[inline(always)]
    pub(super) fn address_of(&self, sample: usize, page: usize) -> *const u8 {
        self.signal.address_of(sample as i64 - self.delay, page)
    }
}

/// A transform holds a segment of up to `hop()` samples, and the `overhang` that its lags reach.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overlap {
    pub fft_len: usize,
    pub overhang: usize,
}

impl Overlap {
    /// Longer transforms leave the first-level cache, and a warp's registers.
    const USUAL_LEN: usize = 1024;
    const LEAST_LEN: usize = 128;

    /// Several times the `lags`, so that most of it is the segment. It is no longer than `len`
    /// samples need, nor than `longest`, which is at least twice the lags.
    pub fn new(lags: usize, len: usize, longest: usize) -> Self {
        // Segments then start on cache lines, and are whole vectors.
        let overhang = (lags - 1).next_multiple_of(16);
        let useful = (4 * overhang).max(Self::USUAL_LEN).min(longest).min(len + overhang);
        Self { fft_len: useful.next_power_of_two().max(Self::LEAST_LEN), overhang }
    }

    pub fn hop(&self) -> usize {
        self.fft_len - self.overhang
    }
}

/// The twins of these types in kernels/batches.cuh.
#[cfg(feature = "cuda")]
pub(super) mod on_gpu {
    use super::{Batches, Delayed};
    use crate::device::cuda::{Gpu, Reader, mirror};

    mirror!(Batches { samples, len, count });

    #[derive(Clone, Copy)]
    #[repr(C)]
    pub struct DelayedReader {
        signal: Reader,
        delay: i64,
    }
    mirror!(DelayedReader { signal, delay });

    impl DelayedReader {
        pub fn new(gpu: &Gpu, Delayed { signal, delay }: Delayed<'_>) -> Self {
            Self { signal: Reader::new(gpu, &signal), delay }
        }
    }
}
