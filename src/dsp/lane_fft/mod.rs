//! An FFT of any length on a vector's worth of columns at once, one in each lane. It needs no
//! shuffles, and a twiddle factor serves all lanes.
//!
//! Each pass splits every block into `radix` shorter ones, in place. Its legs are first multiplied
//! by the powers of one root that belongs to the block. The bins are left in scrambled order.

mod butterflies;

use std::f64::consts::TAU;

use fearless_simd::Simd;
use num_complex::{Complex, Complex64};
use rustfft::FftDirection;

use super::vector_fft::{Pack, vectorized};
use crate::array::{Float, collected};
use crate::base::error::Result;
use crate::dsp::line_fft::plan_fft;

/// A block of this size goes through all its remaining passes while it is in the first-level cache.
const CACHED_BYTES: usize = 24 << 10;

/// exp(-2πj · part/whole).
fn root(part: usize, whole: usize) -> Complex64 {
    Complex64::cis(-TAU * (part % whole) as f64 / whole as f64)
}

/// Fours, and then the primes in rising order.
fn radices(mut len: usize) -> Vec<usize> {
    let mut radices = Vec::new();
    for radix in [4].into_iter().chain(2..) {
        while len.is_multiple_of(radix) {
            radices.push(radix);
            len /= radix;
        }
        if len == 1 {
            break;
        }
    }
    radices
}

/// The length of the convolution for a prime, if that is faster than the direct sum.
fn bluestein_len(prime: usize) -> Option<usize> {
    const MAX_SUMMED_PRIME: usize = 89;
    let least = 2 * prime - 1;
    let lens = [1, 3, 5, 9].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    lens.into_iter().min().filter(|_| prime > MAX_SUMMED_PRIME)
}

struct Pass<S: Simd, T: Float> {
    radix: usize,
    /// From one leg to the next, which is the length of the blocks that it leaves.
    span: usize,
    /// For each block, those of legs 1 and up.
    twiddles: Vec<Complex<T>>,
    butterfly: Butterfly<S, T>,
}

enum Butterfly<S: Simd, T: Float> {
    /// Of up to five points.
    Short,
    /// With the table that [`butterflies::odd`] reads.
    Summed(Vec<[Complex<T>; 2]>),
    Bluestein(Box<Bluestein<S, T>>),
}

/// The bins are chirp · ((chirp · points) convolved with conj(chirp)).
struct Bluestein<S: Simd, T: Float> {
    fft: LaneFft<S, T>,
    chirp: Vec<Complex<T>>,
    /// The spectrum of conj(chirp), over the length.
    response: Vec<Complex<T>>,
}

pub(crate) struct LaneFft<S: Simd, T: Float> {
    simd: S,
    passes: Vec<Pass<S, T>>,
    /// Where each bin is left.
    places: Vec<u32>,
}

/// The packs of scratch that a transform of this length needs.
pub(crate) fn scratch_len(len: usize) -> usize {
    let of_radix = |radix| bluestein_len(radix).map_or(radix, |padded| 2 * padded + 5);
    radices(len).into_iter().map(of_radix).max().unwrap_or(0)
}

impl<S: Simd, T: Float> LaneFft<S, T> {
    pub fn new(simd: S, len: usize) -> Result<Self> {
        let mut passes = Vec::new();
        // For each block, the least of the bins that it will become.
        let mut bins = vec![0];
        for radix in radices(len) {
            let blocks = bins.len();
            let twiddle = |index: usize| {
                let (block, leg) = (index / (radix - 1), index % (radix - 1) + 1);
                T::of_complex(root(bins[block] * leg, blocks * radix))
            };
            passes.push(Pass {
                radix,
                span: len / (blocks * radix),
                twiddles: collected((0..blocks * (radix - 1)).map(twiddle))?,
                butterfly: match bluestein_len(radix) {
                    Some(len) => Butterfly::Bluestein(Box::new(Bluestein::new(simd, radix, len)?)),
                    None if radix > 5 => Butterfly::Summed(butterflies::odd_roots(radix)),
                    None => Butterfly::Short,
                },
            });
            let split = |block: usize| bins[block / radix] + block % radix * blocks;
            bins = collected((0..blocks * radix).map(split))?;
        }
        let mut places = collected(std::iter::repeat_n(0, len))?;
        bins.iter().zip(0..).for_each(|(&bin, place)| places[bin] = place);
        Ok(Self { simd, passes, places })
    }

    /// Where [`Self::transform`] leaves each bin.
    pub fn places(&self) -> &[u32] {
        &self.places
    }

    /// `scratch` has [`scratch_len`] packs.
    pub fn transform(&self, packs: &mut [Pack<S, T>], scratch: &mut [Pack<S, T>]) {
        assert_eq!(packs.len(), self.places.len());
        self.finish_block(&self.passes, 0, packs, scratch);
    }

    /// Takes block number `block` of the first of `passes` through all of them.
    fn finish_block(
        &self,
        passes: &[Pass<S, T>],
        mut block: usize,
        packs: &mut [Pack<S, T>],
        scratch: &mut [Pack<S, T>],
    ) {
        for (index, pass) in passes.iter().enumerate() {
            pass.run(self.simd, block, packs, scratch);
            block *= pass.radix;
            if size_of_val(packs) > CACHED_BYTES && pass.span > 1 {
                for (block, packs) in (block..).zip(packs.chunks_exact_mut(pass.span)) {
                    self.finish_block(&passes[index + 1..], block, packs, scratch);
                }
                return;
            }
        }
    }
}

impl<S: Simd, T: Float> Pass<S, T> {
    /// Splits the blocks in `packs`, the first of which has this number.
    #[inline(never)]
    fn run(&self, simd: S, block: usize, packs: &mut [Pack<S, T>], scratch: &mut [Pack<S, T>]) {
        let Self { radix, span, .. } = *self;
        let twiddles = &self.twiddles[block * (radix - 1)..];
        let blocks = packs.chunks_exact_mut(radix * span).zip(twiddles.chunks_exact(radix - 1));
        vectorized!(
            simd,
            match (&self.butterfly, radix) {
                (Butterfly::Short, 2) => butterflies::short::<S, T, 2>(simd, blocks, span),
                (Butterfly::Short, 3) => butterflies::short::<S, T, 3>(simd, blocks, span),
                (Butterfly::Short, 4) => butterflies::short::<S, T, 4>(simd, blocks, span),
                (Butterfly::Short, _) => butterflies::short::<S, T, 5>(simd, blocks, span),
                (Butterfly::Summed(roots), _) => {
                    for (block, twiddles) in blocks {
                        for first in 0..span {
                            let legs = &mut block[first..];
                            butterflies::odd(simd, legs, span, twiddles, roots, scratch);
                        }
                    }
                }
                (Butterfly::Bluestein(bluestein), _) => {
                    for (block, twiddles) in blocks {
                        for first in 0..span {
                            bluestein.run(&mut block[first..], span, twiddles, scratch);
                        }
                    }
                }
            }
        );
    }
}

impl<S: Simd, T: Float> Bluestein<S, T> {
    fn new(simd: S, prime: usize, len: usize) -> Result<Self> {
        let chirp = |n: usize| root(n * n, 2 * prime);
        let mut response = collected(std::iter::repeat_n(Complex64::default(), len))?;
        for n in 0..prime {
            response[n] = chirp(n).conj() / len as f64;
            response[(len - n) % len] = response[n];
        }
        plan_fft(len, FftDirection::Forward)?.process(&mut response);
        Ok(Self {
            fft: LaneFft::new(simd, len)?,
            chirp: collected((0..prime).map(|n| T::of_complex(chirp(n))))?,
            response: collected(response.into_iter().map(T::of_complex))?,
        })
    }

    /// One butterfly, whose legs lie `span` apart.
    #[inline(always)]
    fn run(
        &self,
        legs: &mut [Pack<S, T>],
        span: usize,
        twiddles: &[Complex<T>],
        scratch: &mut [Pack<S, T>],
    ) {
        let Self { fft, chirp, response } = self;
        let simd = fft.simd;
        let (padded, scratch) = scratch.split_at_mut(response.len());
        let (spectrum, scratch) = scratch.split_at_mut(response.len());
        padded[0] = legs[0];
        for n in 1..chirp.len() {
            padded[n] = legs[n * span].times(Pack::splat(simd, twiddles[n - 1] * chirp[n]));
        }
        padded[chirp.len()..].fill(Pack::splat(simd, Complex::default()));
        fft.transform(padded, scratch);
        // Swapping the parts before and after a forward transform makes it the inverse one.
        for ((bin, &place), &factor) in spectrum.iter_mut().zip(&fft.places).zip(response) {
            *bin = padded[place as usize].times(Pack::splat(simd, factor)).swapped();
        }
        fft.transform(spectrum, scratch);
        for (k, (&factor, &place)) in chirp.iter().zip(&fft.places).enumerate() {
            legs[k * span] = spectrum[place as usize].swapped().times(Pack::splat(simd, factor));
        }
    }
}
