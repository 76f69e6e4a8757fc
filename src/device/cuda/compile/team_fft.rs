//! The geometry and the twiddle factors of the register FFT in kernels/fft.cuh.

use std::f64::consts::PI;
use std::sync::Arc;

use num_complex::Complex;

use crate::array::Precision;
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu, c_type};

/// A transform of `len` points by a team of threads that each hold `points`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TeamFft {
    pub len: usize,
    pub points: usize,
    pub precision: Precision,
}

impl TeamFft {
    pub const WARP: usize = 32;
    /// No GPU has the shared memory for a longer one.
    pub const MAX_LEN: usize = 1 << 14;
    /// Warp-sized and smaller teams share a block of this many threads.
    const SHARED_BLOCK: usize = 128;

    /// Takes the fewest passes that 64 registers of data allow, and the fewest points a thread for
    /// those.
    pub fn new(len: usize, precision: Precision) -> Self {
        let most_points = 64 * 4 / precision.complex().size();
        let passes = len.ilog2().div_ceil(most_points.ilog2());
        // Short transforms are shared out too, so that neighbouring threads read neighbouring
        // memory.
        let points = 1 << len.ilog2().div_ceil(passes.max(2));
        Self { len, points, precision }
    }

    /// As [`new`](Self::new), but a short transform takes more passes, to fill a warp.
    pub fn in_whole_warps(len: usize, precision: Precision) -> Self {
        let fft = Self::new(len, precision);
        Self { points: fft.points.min(len / Self::WARP), ..fft }
    }

    pub fn threads(&self) -> usize {
        self.len / self.points
    }

    pub fn passes(&self) -> usize {
        self.len.ilog2().div_ceil(self.points.ilog2().max(1)) as usize
    }

    /// The registers that a thread wants, to hold `arrays` transforms and work on them.
    pub fn registers(&self, arrays: usize) -> usize {
        ((arrays + 1) * self.points * self.precision.complex().size() / 4).clamp(64, 255)
    }

    /// The elements in a team's buffer in shared memory.
    pub fn buffer_len(&self) -> usize {
        self.len + self.threads()
    }

    /// Teams that span several warps have a block to themselves, since a barrier stops the whole
    /// block.
    pub fn teams_in_block(&self) -> usize {
        if self.threads() <= Self::WARP { Self::SHARED_BLOCK / self.threads() } else { 1 }
    }

    /// The C++ type. `is_scattered` says that a team's threads are not neighbours.
    pub fn c_type(&self, is_scattered: bool) -> String {
        let in_warp = self.threads() <= Self::WARP && !is_scattered;
        format!(
            "Fft<{}, {}, {}, {in_warp}>",
            c_type(self.precision.scalar()),
            self.len,
            self.points
        )
    }

    /// The table that `twiddled_dft` reads: by pass, then level and even block, then bin.
    pub fn twiddles(&self, gpu: &Arc<Gpu>) -> Result<Buffer> {
        let mut table = Vec::new();
        let mut span = self.points;
        while span < self.len {
            let radix = self.points.min(self.len / span);
            for blocks in (0..radix.ilog2()).map(|level| 1usize << level) {
                for block in (0..blocks).step_by(2) {
                    let block_turn = (block as u32).reverse_bits() as f64 / (1u64 << 32) as f64;
                    table.extend((0..span).map(|bin| {
                        Complex::cis(-PI * (block_turn + bin as f64 / (span * blocks) as f64))
                    }));
                }
            }
            span *= radix;
        }
        Buffer::of_reals(gpu, bytemuck::cast_slice(&table), self.precision)
    }
}
