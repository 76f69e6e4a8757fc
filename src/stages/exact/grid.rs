//! The transform over the blocks at any frequency, from the nearest bins of a padded one.
//!
//! The bins are smoothed by a Kaiser-Bessel kernel. That weights the blocks by the kernel's own
//! transform, so they are first weighted by its inverse.

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;

use crate::array::{Precision, collected};
use crate::base::error::Result;
use crate::base::window::bessel_i0;

/// A whole turn, in the units of a phase. Phases are integers, which wrap as turns do: so a
/// frequency times billions of samples is still exact.
const TURN: f64 = 2.0 * (1u128 << 127) as f64;

/// `turns` is within ±1.
fn phase(turns: f64) -> u128 {
    ((turns * (TURN / 4.0)) as i128).cast_unsigned().wrapping_mul(4)
}

pub(super) struct Grid {
    blocks: usize,
    block_len: usize,
    /// The padded length: a power of two, and at least twice the blocks.
    pub bins: usize,
    /// The bins that the kernel covers on each side.
    reach: usize,
    /// The kernel's transform ends here, in radians for each bin, where the blocks' alias begins.
    cutoff: f64,
}

impl Grid {
    pub fn new(blocks: usize, block_len: usize, precision: Precision) -> Self {
        let bins = (2 * blocks).next_power_of_two();
        // The error falls by 85 times for each bin of reach.
        let reach = match precision {
            Precision::Single => 4,
            Precision::Double => 8,
        };
        Self { blocks, block_len, bins, reach, cutoff: PI * (2.0 - blocks as f64 / bins as f64) }
    }

    /// The bins that make one frequency.
    pub fn taps(&self) -> usize {
        2 * self.reach
    }

    /// One for each block.
    pub fn weights(&self) -> Result<Vec<f64>> {
        let reach = self.reach as f64;
        let scale = (reach * self.cutoff).exp();
        collected((0..self.blocks).map(|block| {
            let angle = TAU * block.abs_diff(self.blocks / 2) as f64 / self.bins as f64;
            scale / bessel_i0(reach * (self.cutoff.powi(2) - angle.powi(2)).sqrt())
        }))
    }

    /// `sinh(cutoff·s) / (π·s)` with `s = √(reach² - distance²)`, over the weights' scale.
    fn kernel(&self, distance: f64) -> f64 {
        let reach = self.reach as f64;
        let root = ((reach - distance) * (reach + distance)).sqrt().max(f64::EPSILON);
        let decay = (-self.cutoff * distance.powi(2) / (root + reach)).exp();
        decay * -(-2.0 * self.cutoff * root).exp_m1() / (TAU * root)
    }

    /// The bins and their factors that give `Σ S[b]·exp(-j2π·(shift - node)·centre[b])`, where
    /// `centre[b]` is the sample `b·block_len + block_len/2`.
    pub fn terms(&self, shift: f64, node: f64) -> impl Iterator<Item = (usize, Complex64)> {
        let Self { blocks, block_len, bins, reach, .. } = *self;
        let bits = bins.ilog2();
        let each_sample = phase(shift).wrapping_sub(phase(node));
        let each_block = each_sample.wrapping_mul(block_len as u128);
        let bin_below = (each_block >> (128 - bits)) as usize;
        let fraction = (each_block << bits) as f64 / TURN;
        // The kernel counts time from the middle block, and the bins from the first.
        let middle = blocks / 2;
        let at_middle = each_sample.wrapping_mul((middle * block_len + block_len / 2) as u128);
        (1 - reach as isize..=reach as isize).map(move |offset| {
            let bin = bin_below.wrapping_add_signed(offset) % bins;
            let of_bin = (bin as u128 * middle as u128) << (128 - bits);
            let turns = of_bin.wrapping_sub(at_middle).cast_signed() as f64 / TURN;
            (bin, Complex64::from_polar(self.kernel(fraction - offset as f64), TAU * turns))
        })
    }
}
