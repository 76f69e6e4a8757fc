//! A power-of-two FFT for correlation, on vectors of split real and imaginary parts.
//!
//! It treats the samples as a polynomial and reduces it modulo ever smaller factors of zⁿ - 1.
//! Block `j` of a level splits into blocks `2j` and `2j + 1` as `low ± root(j) · high`, so a whole
//! block shares one twiddle factor. The spectrum is left in scrambled order: a product of spectra
//! does not care.
//!
//! Levels whose blocks span several vectors run two at a time, in place. The last levels lie within
//! a vector. They run on two vectors at once, in registers, and are fused with the product.

mod lanes;
mod pack;

use std::f64::consts::PI;
use std::ops::Range;

use fearless_simd::Simd;
use lanes::Shuffle;
use num_complex::Complex;
pub(crate) use pack::{Pack, Vector, transposed};

use crate::array::{Float, collected, prefetch, reserve};
use crate::base::error::Result;

/// Compiles `$body` for the instructions that `$simd` stands for. All that it calls on vectors has
/// to be inlined.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// In the widest vector: AVX-512, in single precision.
pub(crate) const MAX_LANES: usize = 16;

/// The twiddle factor of block `j` at any level, to the power `power`.
fn root<T: Float>(j: usize, power: u32) -> Complex<T> {
    let fraction = (j as u32).reverse_bits() as f64 / (1u64 << 32) as f64;
    T::of_complex(Complex::cis(-PI * fraction * f64::from(power)))
}

/// The `index`th pack of each quarter of `block`, for each `index`.
#[inline(always)]
fn quarters<P>(block: &mut [P]) -> impl Iterator<Item = [&mut P; 4]> {
    let quarter = block.len() / 4;
    let (low, high) = block.split_at_mut(2 * quarter);
    let (a, b) = low.split_at_mut(quarter);
    let (c, d) = high.split_at_mut(quarter);
    a.iter_mut().zip(b).zip(c).zip(d).map(|(((a, b), c), d)| [a, b, c, d])
}

/// The tables for one length. Its transforms are not inlined, since copies of them would take long
/// to compile. The parts that they are made of have to be.
pub(crate) struct VectorFft<S: Simd, T: Float> {
    simd: S,
    packs: usize,
    /// For block `j` of a double level: `root(2j)` to the powers 1, 2 and 3.
    block_roots: Vec<[Complex<T>; 3]>,
    /// For each pair of packs, its own level's root. Empty if the double levels have covered that
    /// level.
    pair_roots: Vec<Complex<T>>,
    /// For each pair of packs, the roots of each level within a vector, lane by lane.
    lane_roots: Vec<Pack<S, T>>,
}

impl<S: Simd, T: Float> VectorFft<S, T> {
    pub const MIN_LEN: usize = 4 * Pack::<S, T>::LANES;
    const LANE_LEVELS: usize = Pack::<S, T>::LANES.ilog2() as usize;

    pub fn new(simd: S, len: usize) -> Result<Self> {
        assert!(len.is_power_of_two() && len >= Self::MIN_LEN);
        let lanes = Pack::<S, T>::LANES;
        let packs = len / lanes;
        let pairs = packs / 2;
        // Shuffling the blocks' numbers as the data will be shuffled tells which block is in each
        // lane.
        let roots_of_pair = |pair: usize| {
            let mut blocks: Vec<usize> =
                (0..2 * lanes).map(|lane| 2 * pair + lane / lanes).collect();
            (0..Self::LANE_LEVELS).map(move |level| {
                let shuffle = Self::shuffle_of(level);
                let halved: Vec<_> =
                    (0..lanes).map(|lane| blocks[shuffle.source::<T>(lanes, lane)]).collect();
                blocks =
                    (0..2 * lanes).map(|lane| 2 * halved[lane % lanes] + lane / lanes).collect();
                Pack::from_fn(simd, |lane| root(halved[lane], 1))
            })
        };
        let block_roots = (0..packs / 4).map(|j| [1, 2, 3].map(|power| root(2 * j, power)));
        let uncovered_pairs = if packs.ilog2() % 2 == 1 { pairs } else { 0 };
        let mut lane_roots = Vec::new();
        reserve(&mut lane_roots, pairs * Self::LANE_LEVELS)?;
        lane_roots.extend((0..pairs).flat_map(roots_of_pair));
        Ok(Self {
            simd,
            packs,
            block_roots: collected(block_roots)?,
            pair_roots: collected((0..uncovered_pairs).map(|j| root(j, 1)))?,
            lane_roots,
        })
    }

    pub fn len(&self) -> usize {
        self.packs * Pack::<S, T>::LANES
    }

    pub fn zeros(&self) -> Result<Vec<Pack<S, T>>> {
        collected(std::iter::repeat_n(Pack::splat(self.simd, Complex::default()), self.packs))
    }

    /// Transforms `samples`, padded with zeros, down to the levels that
    /// [`Self::add_cross_spectrum`] finishes.
    #[inline(never)]
    pub fn begin(&self, samples: &[Complex<T>], packs: &mut [Pack<S, T>]) {
        vectorized!(self.simd, {
            let simd = self.simd;
            let lanes = Pack::<S, T>::LANES;
            let quarter = self.packs / 4;
            // Up to the pack where the samples end, one more quarter holds samples than after it.
            let filled = samples.len() / lanes / quarter;
            let ragged = samples.len() / lanes % quarter;
            for (range, filled) in [(0..ragged, filled + 1), (ragged..quarter, filled)] {
                match filled {
                    0 => self.first_levels::<0>(samples, packs, range),
                    1 => self.first_levels::<1>(samples, packs, range),
                    2 => self.first_levels::<2>(samples, packs, range),
                    3 => self.first_levels::<3>(samples, packs, range),
                    _ => self.first_levels::<4>(samples, packs, range),
                }
            }
            // The transform is linear, so the last few samples can be added afterwards.
            if let rest @ [_, ..] = samples.chunks_exact(lanes).remainder() {
                let mut padded = [Complex::default(); MAX_LANES];
                let mut lone = [Pack::splat(simd, Complex::default()); 4];
                padded[..rest.len()].copy_from_slice(rest);
                lone[filled] = Pack::load(simd, &padded[..lanes]);
                for (index, part) in Pack::split4(lone).into_iter().enumerate() {
                    packs[ragged + index * quarter] = packs[ragged + index * quarter] + part;
                }
            }

            for level in 1..self.packs.ilog2() / 2 {
                for (block, &[w1, w2, _]) in
                    packs.chunks_exact_mut(self.packs >> (2 * level)).zip(&self.block_roots)
                {
                    let w1 = Pack::splat(simd, w1);
                    let w2 = Pack::splat(simd, w2);
                    for [a, b, c, d] in quarters(block) {
                        let [first, third] = Pack::split([*a, *c], w2);
                        let [second, fourth] = Pack::split([*b, *d], w2);
                        [*a, *b] = Pack::split([first, second], w1);
                        [*c, *d] = Pack::split_odd([third, fourth], w1);
                    }
                }
            }
        });
    }

    /// The first two levels, which have no twiddle factors, where the first `FILLED` quarters hold
    /// samples.
    #[inline(always)]
    fn first_levels<const FILLED: usize>(
        &self,
        samples: &[Complex<T>],
        packs: &mut [Pack<S, T>],
        range: Range<usize>,
    ) {
        let simd = self.simd;
        let lanes = Pack::<S, T>::LANES;
        let quarter = self.packs / 4;
        if range.is_empty() {
            return;
        }
        assert!(packs.len() == self.packs && range.end <= quarter);
        assert!(FILLED == 0 || ((FILLED - 1) * quarter + range.end) * lanes <= samples.len());
        for index in range {
            let mut parts = [Pack::splat(simd, Complex::default()); 4];
            for (part, pack) in parts[..FILLED].iter_mut().enumerate() {
                let start = (index + part * quarter) * lanes;
                // SAFETY: the second assertion covers it. Checks here would cost as much as the
                // arithmetic.
                *pack = Pack::load(simd, unsafe { samples.get_unchecked(start..start + lanes) });
            }
            for (part, pack) in Pack::split4(parts).into_iter().enumerate() {
                // SAFETY: the first assertion covers it.
                *unsafe { packs.get_unchecked_mut(index + part * quarter) } = pack;
            }
        }
    }

    #[inline(always)]
    fn shuffle_of(level: usize) -> Shuffle {
        Shuffle::for_level::<T>(Pack::<S, T>::LANES, level)
    }

    /// Where to fetch two signals from, whose next samples lie at these addresses.
    #[inline(always)]
    pub fn apart(&self, [first, second]: [*const u8; 2]) -> [*const u8; 2] {
        let fetched_bytes = self.packs * size_of::<Pack<S, T>>();
        // Interleaved channels share their cache lines, and spread over twice as many.
        let alternate = first.addr().abs_diff(second.addr()) < fetched_bytes / 2;
        [first, if alternate { first.wrapping_add(fetched_bytes) } else { second }]
    }

    /// Each pair of packs in turn, with the roots of its levels within a vector.
    #[inline(always)]
    fn pairs(&self) -> impl Iterator<Item = (usize, &[Pack<S, T>])> {
        self.lane_roots.chunks_exact(Self::LANE_LEVELS).enumerate()
    }

    /// Fetches a pair's share of a transform's worth of the bytes that are `upcoming`, since the
    /// last levels keep the arithmetic units busy and memory idle.
    #[inline(always)]
    fn fetch<const FETCHED: usize>(index: usize, upcoming: [*const u8; FETCHED]) {
        let pair_bytes = size_of::<[Pack<S, T>; 2]>();
        for first in upcoming {
            prefetch(first.wrapping_add(index * pair_bytes), pair_bytes);
        }
    }

    /// It takes one pair, by value. In a loop over several, the compiler would keep them in memory
    /// and gather each shuffle's lanes from there.
    #[inline(always)]
    fn last_levels(
        &self,
        (index, roots): (usize, &[Pack<S, T>]),
        mut pair: [Pack<S, T>; 2],
    ) -> [Pack<S, T>; 2] {
        if let Some(&root) = self.pair_roots.get(index) {
            pair = Pack::split(pair, Pack::splat(self.simd, root));
        }
        // Spelt out, since the shuffles have to be constants.
        macro_rules! levels {
            ($($level:literal)*) => {$(
                if $level < Self::LANE_LEVELS {
                    let shuffled = Pack::shuffle(Self::shuffle_of($level), pair);
                    pair = Pack::split(shuffled, roots[$level]);
                }
            )*};
        }
        levels!(0 1 2 3);
        pair
    }

    #[inline(always)]
    fn undo_last_levels(
        &self,
        (index, roots): (usize, &[Pack<S, T>]),
        mut pair: [Pack<S, T>; 2],
    ) -> [Pack<S, T>; 2] {
        macro_rules! levels {
            ($($level:literal)*) => {$(
                if $level < Self::LANE_LEVELS {
                    let joined = Pack::join(pair, roots[$level]);
                    pair = Pack::shuffle(Self::shuffle_of($level).inverse(), joined);
                }
            )*};
        }
        levels!(3 2 1 0);
        match self.pair_roots.get(index) {
            Some(&root) => Pack::join(pair, Pack::splat(self.simd, root)),
            None => pair,
        }
    }

    /// Finishes a transform by itself.
    #[inline(never)]
    pub fn finish(&self, packs: &mut [Pack<S, T>]) {
        vectorized!(self.simd, {
            for (pair, x) in self.pairs().zip(packs.as_chunks_mut().0) {
                *x = self.last_levels(pair, *x);
            }
        });
    }

    /// Finishes two transforms, and adds `X · conj(Y)` to `sum`.
    #[inline(never)]
    pub fn add_cross_spectrum<const FETCHED: usize>(
        &self,
        x: &[Pack<S, T>],
        y: &[Pack<S, T>],
        sum: &mut [Pack<S, T>],
        upcoming: [*const u8; FETCHED],
    ) {
        vectorized!(self.simd, {
            let factors = x.as_chunks().0.iter().zip(y.as_chunks().0);
            for (pair, ((&x, &y), sum)) in self.pairs().zip(factors.zip(sum.as_chunks_mut::<2>().0))
            {
                Self::fetch(pair.0, upcoming);
                let x = self.last_levels(pair, x);
                let y = self.last_levels(pair, y);
                *sum = [sum[0].plus_cross(x[0], y[0]), sum[1].plus_cross(x[1], y[1])];
            }
        });
    }

    /// The same, and it adds `|X|²` to `power`.
    #[inline(never)]
    pub fn add_cross_and_power_spectra(
        &self,
        x: &[Pack<S, T>],
        y: &[Pack<S, T>],
        cross: &mut [Pack<S, T>],
        power: &mut [Pack<S, T>],
        upcoming: [*const u8; 2],
    ) {
        vectorized!(self.simd, {
            let factors = x.as_chunks().0.iter().zip(y.as_chunks().0);
            let sums = cross.as_chunks_mut::<2>().0.iter_mut().zip(power.as_chunks_mut::<2>().0);
            for (pair, ((&x, &y), (cross, power))) in self.pairs().zip(factors.zip(sums)) {
                Self::fetch(pair.0, upcoming);
                let x = self.last_levels(pair, x);
                let y = self.last_levels(pair, y);
                *cross = [cross[0].plus_cross(x[0], y[0]), cross[1].plus_cross(x[1], y[1])];
                power[0].add_power(x[0]);
                power[1].add_power(x[1]);
            }
        });
    }

    /// Finishes the transform `x`, and transforms `X · conj(Y)` back as [`Self::inverse`] does. `y`
    /// has been finished.
    #[inline(never)]
    pub fn correlate<const FETCHED: usize>(
        &self,
        x: &mut [Pack<S, T>],
        y: &[Pack<S, T>],
        samples: &mut [Complex<T>],
        upcoming: [*const u8; FETCHED],
    ) {
        vectorized!(self.simd, {
            let factors = x.as_chunks_mut().0.iter_mut().zip(y.as_chunks::<2>().0);
            for (pair, (stored, y)) in self.pairs().zip(factors) {
                Self::fetch(pair.0, upcoming);
                let x = self.last_levels(pair, *stored);
                *stored = [x[0].times_conjugate(y[0]), x[1].times_conjugate(y[1])];
            }
        });
        self.transform_back::<false>(x, samples);
    }

    /// Transforms a spectrum back, scaled by 1/len, into as many whole packs as `samples` holds.
    ///
    /// It leaves zeros in `packs`, ready for the next sum.
    pub fn inverse(&self, packs: &mut [Pack<S, T>], samples: &mut [Complex<T>]) {
        self.transform_back::<true>(packs, samples);
    }

    #[inline(never)]
    fn transform_back<const CLEARS: bool>(
        &self,
        packs: &mut [Pack<S, T>],
        samples: &mut [Complex<T>],
    ) {
        vectorized!(self.simd, {
            for (pair, stored) in self.pairs().zip(packs.as_chunks_mut().0) {
                *stored = self.undo_last_levels(pair, *stored);
            }
            for level in (1..self.packs.ilog2() / 2).rev() {
                for (block, &[w1, w2, w3]) in
                    packs.chunks_exact_mut(self.packs >> (2 * level)).zip(&self.block_roots)
                {
                    let w1 = Pack::splat(self.simd, w1);
                    let w2 = Pack::splat(self.simd, w2);
                    let w3 = Pack::splat(self.simd, w3);
                    for [a, b, c, d] in quarters(block) {
                        let [first, second, third, fourth] = Pack::join4([*a, *b, *c, *d]);
                        [*a, *b, *c, *d] = [
                            first,
                            second.times_conjugate(w1),
                            third.times_conjugate(w2),
                            fourth.times_conjugate(w3),
                        ];
                    }
                }
            }
            let scale = T::of(1.0 / self.len() as f64);
            let lanes = Pack::<S, T>::LANES;
            let quarter = self.packs / 4;
            for (index, parts) in quarters(packs).enumerate() {
                let joined = Pack::join4([*parts[0], *parts[1], *parts[2], *parts[3]]);
                for (part, pack) in joined.into_iter().enumerate() {
                    let start = (index + part * quarter) * lanes;
                    if let Some(samples) = samples.get_mut(start..start + lanes) {
                        pack.store(scale, samples);
                    }
                    if CLEARS {
                        *parts[part] = Pack::splat(self.simd, Complex::default());
                    }
                }
            }
        });
    }
}
