//! The ways to build a transform of one length from the passes of kernels/tile_fft.cuh.

use std::f64::consts::TAU;
use std::sync::Arc;

use num_complex::Complex64;
use rustfft::FftPlanner;

use crate::array::Precision;
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu};

/// A line up to this long may have too few butterflies for long runs in memory.
const SHORT_LINE: usize = 256;
const MAX_PASSES: usize = 8;

/// The passes of one transform. They alone decide its rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Factoring {
    pub len: usize,
    pub precision: Precision,
    radices: [u8; MAX_PASSES],
    passes: usize,
}

pub(super) fn largest_prime_factor(mut n: usize) -> usize {
    let mut factor = 2;
    while factor * factor <= n {
        if n.is_multiple_of(factor) { n /= factor } else { factor += 1 }
    }
    n
}

/// The fewest radices up to `most`, and of those the most even, from the largest down.
fn fewest_radices(len: usize, most: usize) -> Option<Vec<usize>> {
    if len <= most {
        return Some(vec![len]);
    }
    let starting_with =
        |radix: usize| Some([vec![radix], fewest_radices(len / radix, radix)?].concat());
    (2..=most)
        .filter(|&radix| len.is_multiple_of(radix))
        .filter_map(starting_with)
        .min_by_key(|radices| (radices.len(), radices.iter().sum::<usize>()))
}

/// The points of a butterfly take at most 64 registers.
fn max_radix(precision: Precision) -> usize {
    256 / precision.complex().size()
}

/// Above this, Bluestein's method is faster than the direct sum. A constant in double precision
/// does not fit in an instruction, so a long sum runs out of registers.
fn max_summed_prime(precision: Precision) -> usize {
    if precision == Precision::Single { 127 } else { 47 }
}

impl Factoring {
    /// All that are worth comparing.
    pub fn all(len: usize, precision: Precision) -> Vec<Self> {
        let largest = max_radix(precision);
        let prime = largest_prime_factor(len);
        let mut lists = Vec::new();
        for most in [largest, largest / 2] {
            if prime <= largest {
                lists.extend(fewest_radices(len, most));
            } else if prime <= max_summed_prime(precision) {
                let before = fewest_radices(len / prime, most);
                lists.extend(before.map(|before| [before, vec![prime]].concat()));
            }
        }
        if len <= SHORT_LINE {
            // Two passes give longer runs than one, and so do passes that only copy.
            lists.extend(fewest_radices(len, largest.min(len / 2)));
            for list in lists.clone() {
                lists.push([&[1], &list[..]].concat());
                if prime <= largest {
                    lists.extend([[&list[..], &[1]].concat(), [&[1], &list[..], &[1]].concat()]);
                }
            }
        }
        if prime > largest {
            for odd in [1, 3, 5, 9, 15, 25] {
                let padded = odd * (2 * len - 1).div_ceil(odd).next_power_of_two();
                lists.extend(
                    [largest, largest / 2]
                        .map(|most| fewest_radices(padded, most))
                        .into_iter()
                        .flatten(),
                );
            }
        }
        lists.sort();
        lists.dedup();
        lists.iter().filter_map(|list| Self::new(len, precision, list)).collect()
    }

    fn new(len: usize, precision: Precision, list: &[usize]) -> Option<Self> {
        let mut radices = [0; MAX_PASSES];
        for (radix, &value) in radices.get_mut(..list.len())?.iter_mut().zip(list) {
            *radix = value as u8;
        }
        Some(Self { len, precision, radices, passes: list.len() })
    }

    pub fn radices(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + '_ {
        self.radices[..self.passes].iter().map(|&radix| radix.into())
    }

    pub fn first_radix(&self) -> usize {
        self.radices[0].into()
    }

    pub fn last_radix(&self) -> usize {
        self.radices[self.passes - 1].into()
    }

    /// The points of a line in shared memory: more than `len` for Bluestein's method.
    pub fn points(&self) -> usize {
        self.radices().product()
    }

    /// The same with the gaps that give the first pass an odd stride.
    pub fn padded_points(&self) -> usize {
        self.first_radix() * ((self.points() / self.first_radix()) | 1)
    }

    /// `Radices` of kernels/tile_fft.cuh.
    pub fn c_type(&self) -> String {
        let radices: Vec<_> = self.radices().map(|radix| radix.to_string()).collect();
        format!("Radices<{}>", radices.join(", "))
    }

    /// Whether it has a pass that only copies.
    pub fn copies(&self) -> bool {
        self.passes > 1 && self.radices().any(|radix| radix == 1)
    }

    pub fn is_bluestein(&self) -> bool {
        self.points() != self.len
    }

    /// The threads that share a butterfly of this radix.
    pub fn shares(&self, radix: usize) -> usize {
        let most_pairs = max_radix(self.precision).div_ceil(4).max(6);
        if radix > max_radix(self.precision) { (radix / 2).div_ceil(most_pairs) } else { 1 }
    }

    /// The pairs of bins that a thread sums in the last pass, or 0 if that has a plain butterfly.
    pub fn pairs(&self) -> usize {
        let radix = self.last_radix();
        if radix > max_radix(self.precision) { (radix / 2).div_ceil(self.shares(radix)) } else { 0 }
    }

    /// The registers that a thread needs, if it is not to spill.
    pub fn registers(&self) -> usize {
        let held = self.radices().filter(|&radix| radix <= max_radix(self.precision));
        let points = held.fold(2 * self.pairs(), usize::max);
        match points * self.precision.complex().size() / 4 {
            ..=32 => 64,
            33..=44 => 80,
            45..=54 => 96,
            _ => 128,
        }
    }

    pub fn tables_on(&self, gpu: &Arc<Gpu>) -> Result<Buffer> {
        Buffer::of_reals(gpu, bytemuck::cast_slice(&self.tables()), self.precision)
    }

    /// Each pass's twiddle factors, and for Bluestein's method the chirp and its response.
    fn tables(&self) -> Vec<Complex64> {
        let root = |part: usize, whole: usize| Complex64::cis(-TAU * part as f64 / whole as f64);
        let mut tables = Vec::new();
        let mut span = self.points();
        for radix in self.radices() {
            span /= radix;
            let step = if radix > 16 { 6 } else { 4 };
            for power in (1..radix).filter(|power| span > 1 && (*power < step || power % step == 0))
            {
                tables.extend((0..span).map(|point| root(power * point, span * radix)));
            }
        }
        if self.is_bluestein() {
            let (len, points) = (self.len, self.points());
            let chirp = |n: usize| root(n * n % (2 * len), 2 * len);
            let mut response = vec![Complex64::default(); points];
            for n in 0..len {
                response[n] = chirp(n).conj() / points as f64;
                response[(points - n) % points] = response[n];
            }
            FftPlanner::new().plan_fft_forward(points).process(&mut response);
            tables.extend((0..len).map(chirp).chain(response));
        }
        tables
    }
}

#[test]
fn every_length_has_passes_that_the_kernel_takes() {
    for precision in [Precision::Single, Precision::Double] {
        for len in (1..600).chain([4093, 9700, 16383]) {
            let all = Factoring::all(len, precision);
            assert!(!all.is_empty(), "{len}");
            for factoring in all {
                let is_summed = |radix: &usize| *radix > max_radix(precision);
                assert!(!factoring.radices().rev().skip(1).any(|radix| is_summed(&radix)));
                if factoring.is_bluestein() {
                    assert!(factoring.points() >= 2 * len - 1 && factoring.passes > 1);
                }
                if factoring.pairs() > 0 {
                    assert_eq!(factoring.last_radix(), largest_prime_factor(len), "{factoring:?}");
                    assert!(factoring.passes > 1 && !factoring.is_bluestein());
                }
            }
        }
    }
}
