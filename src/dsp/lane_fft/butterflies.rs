//! The butterflies, which are inlined into a caller that is `vectorized!`.

use fearless_simd::Simd;
use num_complex::Complex;

use super::root;
use crate::array::Float;
use crate::dsp::vector_fft::Pack;

/// Splits each block, whose `RADIX` legs lie `span` apart.
#[inline(always)]
pub(super) fn short<'a, S: Simd, T: Float, const RADIX: usize>(
    simd: S,
    blocks: impl Iterator<Item = (&'a mut [Pack<S, T>], &'a [Complex<T>])>,
    span: usize,
) {
    for (block, twiddles) in blocks {
        assert!(block.len() == RADIX * span && twiddles.len() == RADIX - 1);
        let mut factors = [block[0]; RADIX];
        for leg in 1..RADIX {
            factors[leg] = Pack::splat(simd, twiddles[leg - 1]);
        }
        for first in 0..span {
            let mut x = [block[first]; RADIX];
            for leg in 1..RADIX {
                // SAFETY: the block holds `RADIX` runs of `span`. A check would slow every pass.
                x[leg] = unsafe { block.get_unchecked(first + leg * span) }.times(factors[leg]);
            }
            dft(&mut x);
            for (leg, bin) in x.into_iter().enumerate() {
                // SAFETY: as above.
                *unsafe { block.get_unchecked_mut(first + leg * span) } = bin;
            }
        }
    }
}

#[inline(always)]
fn dft<S: Simd, T: Float>(x: &mut [Pack<S, T>]) {
    match x {
        [a, b] => [*a, *b] = [*a + *b, *a - *b],
        [a, b, c] => {
            const SINE: f64 = 0.866_025_403_784_438_6;
            let sum = *b + *c;
            let even = a.plus_scaled(sum, T::of(-0.5));
            [*b, *c] = even.minus_plus_j((*b - *c).scaled(T::of(SINE)));
            *a = *a + sum;
        }
        [a, b, c, d] => [*a, *c, *b, *d] = Pack::split4([*a, *b, *c, *d]),
        [a, b, c, d, e] => {
            const COSINES: [f64; 2] = [0.309_016_994_374_947_45, -0.809_016_994_374_947_5];
            const SINES: [f64; 2] = [0.951_056_516_295_153_5, 0.587_785_252_292_473_1];
            let [cos1, cos2] = [T::of(COSINES[0]), T::of(COSINES[1])];
            let [sin1, sin2] = [T::of(SINES[0]), T::of(SINES[1])];
            let [sum1, sum2, difference1, difference2] = [*b + *e, *c + *d, *b - *e, *c - *d];
            [*b, *e] = (a.plus_scaled(sum1, cos1).plus_scaled(sum2, cos2))
                .minus_plus_j(difference1.scaled(sin1).plus_scaled(difference2, sin2));
            [*c, *d] = (a.plus_scaled(sum1, cos2).plus_scaled(sum2, cos1))
                .minus_plus_j(difference1.scaled(sin2).plus_scaled(difference2, -sin1));
            *a = *a + sum1 + sum2;
        }
        _ => unreachable!("longer butterflies are summed"),
    }
}

/// For bins k = 1, 3, 5, … and points n = 1, 2, …, both up to half the radix: exp(+2πj · nk/radix)
/// for k and for k + 1.
pub(super) fn odd_roots<T: Float>(radix: usize) -> Vec<[Complex<T>; 2]> {
    let half = radix / 2;
    let of_bins =
        |k| (1..=half).map(move |n| [k, k + 1].map(|k| T::of_complex(root(n * k, radix).conj())));
    (1..=half).step_by(2).flat_map(of_bins).collect()
}

/// The direct sum for an odd radix, whose legs lie `span` apart.
///
/// Bins k and radix - k are `even` ∓ j·`odd`, where `even` sums (x[n] + x[radix - n])·cos and `odd`
/// sums (x[n] - x[radix - n])·sin. Two such pairs at a time keep the arithmetic units busy.
#[inline(always)]
pub(super) fn odd<S: Simd, T: Float>(
    simd: S,
    legs: &mut [Pack<S, T>],
    span: usize,
    twiddles: &[Complex<T>],
    roots: &[[Complex<T>; 2]],
    scratch: &mut [Pack<S, T>],
) {
    let radix = twiddles.len() + 1;
    let half = radix / 2;
    let folded = &mut scratch.as_chunks_mut::<2>().0[..half];
    let first = legs[0];
    let mut total = first;
    for (n, folded) in (1..).zip(&mut *folded) {
        let low = legs[n * span].times(Pack::splat(simd, twiddles[n - 1]));
        let high = legs[(radix - n) * span].times(Pack::splat(simd, twiddles[radix - n - 1]));
        *folded = [low + high, low - high];
        total = total + folded[0];
    }
    legs[0] = total;
    let mut rest = roots;
    for k in (1..half + 1).step_by(2) {
        let roots;
        (roots, rest) = rest.split_at(half);
        let mut even = [first; 2];
        let mut odd = [Pack::splat(simd, Complex::default()); 2];
        for (&[sum, difference], [this, next]) in folded.iter().zip(roots) {
            even[0] = even[0].plus_scaled(sum, this.re);
            even[1] = even[1].plus_scaled(sum, next.re);
            odd[0] = odd[0].plus_scaled(difference, this.im);
            odd[1] = odd[1].plus_scaled(difference, next.im);
        }
        // If k is the last, this writes its pair, which the next line writes again.
        [legs[(k + 1) * span], legs[(radix - k - 1) * span]] = even[1].minus_plus_j(odd[1]);
        [legs[k * span], legs[(radix - k) * span]] = even[0].minus_plus_j(odd[0]);
    }
}
