//! Vectors of complex numbers with split parts, and the butterflies on them.

use std::ops::{Add, Sub};

use fearless_simd::{Simd, SimdBase, SimdFloat, SimdFloatElement};
use num_complex::Complex;

use super::MAX_LANES;
use super::lanes::Shuffle;
use crate::array::Float;

pub(crate) type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

/// One vector's worth of complex numbers.
pub(crate) struct Pack<S: Simd, T: Float> {
    pub re: Vector<S, T>,
    pub im: Vector<S, T>,
}

impl<S: Simd, T: Float> Copy for Pack<S, T> {}

impl<S: Simd, T: Float> Clone for Pack<S, T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Simd, T: Float> Add for Pack<S, T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd, T: Float> Sub for Pack<S, T> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd, T: Float> Pack<S, T> {
    pub const LANES: usize = <Vector<S, T>>::LEN;

    #[inline(always)]
    pub fn splat(simd: S, value: Complex<T>) -> Self {
        Self { re: SimdBase::splat(simd, value.re), im: SimdBase::splat(simd, value.im) }
    }

    pub fn from_fn(simd: S, lane: impl Fn(usize) -> Complex<T>) -> Self {
        Self {
            re: SimdBase::from_fn(simd, |index| lane(index).re),
            im: SimdBase::from_fn(simd, |index| lane(index).im),
        }
    }

    /// A pack's worth of samples, in the lane order of [`Shuffle::Unzip`].
    #[inline(always)]
    pub fn load(simd: S, samples: &[Complex<T>]) -> Self {
        let (low, high) = bytemuck::cast_slice::<_, T>(samples).split_at(Self::LANES);
        let low = <Vector<S, T>>::from_slice(simd, low);
        let high = <Vector<S, T>>::from_slice(simd, high);
        // The compiler folds both steps into the one shuffle. Given that shuffle itself, it would
        // gather each lane from memory.
        let (re, im) = low.deinterleave(high);
        Self { re: Self::as_unzipped(re), im: Self::as_unzipped(im) }
    }

    #[inline(always)]
    fn as_unzipped(parts: Vector<S, T>) -> Vector<S, T> {
        let mut ordered = parts;
        for lane in 0..Self::LANES {
            ordered[lane] = parts[Shuffle::Unzip.source::<T>(Self::LANES, lane) / 2];
        }
        ordered
    }

    /// Undoes [`Self::load`].
    #[inline(always)]
    pub fn store(self, scale: T, samples: &mut [Complex<T>]) {
        let [low, high] = Shuffle::Zip.apply([self.re * scale, self.im * scale]);
        let (first, second) = bytemuck::cast_slice_mut::<_, T>(samples).split_at_mut(Self::LANES);
        low.store_slice(first);
        high.store_slice(second);
    }

    #[inline(always)]
    pub(super) fn shuffle(shuffle: Shuffle, [a, b]: [Self; 2]) -> [Self; 2] {
        let re = shuffle.apply([a.re, b.re]);
        let im = shuffle.apply([a.im, b.im]);
        [Self { re: re[0], im: im[0] }, Self { re: re[1], im: im[1] }]
    }

    /// `self + x · conj(y)`.
    #[inline(always)]
    pub fn plus_cross(self, x: Self, y: Self) -> Self {
        Self {
            re: x.re.mul_add(y.re, x.im.mul_add(y.im, self.re)),
            im: x.im.mul_add(y.re, (-x.re).mul_add(y.im, self.im)),
        }
    }

    /// Adds `|x|²`.
    #[inline(always)]
    pub fn add_power(&mut self, x: Self) {
        self.re = x.re.mul_add(x.re, x.im.mul_add(x.im, self.re));
    }

    #[inline(always)]
    pub fn scaled(self, factor: T) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// `self + x · factor`.
    #[inline(always)]
    pub fn plus_scaled(self, x: Self, factor: T) -> Self {
        Self { re: x.re.mul_add(factor, self.re), im: x.im.mul_add(factor, self.im) }
    }

    #[inline(always)]
    pub fn swapped(self) -> Self {
        Self { re: self.im, im: self.re }
    }

    #[inline(always)]
    pub fn times(self, w: Self) -> Self {
        Self {
            re: self.re.mul_sub(w.re, self.im * w.im),
            im: self.im.mul_add(w.re, self.re * w.im),
        }
    }

    #[inline(always)]
    pub fn times_conjugate(self, w: Self) -> Self {
        Self {
            re: self.re.mul_add(w.re, self.im * w.im),
            im: self.im.mul_sub(w.re, self.re * w.im),
        }
    }

    /// `self - j · other` and `self + j · other`.
    #[inline(always)]
    pub fn minus_plus_j(self, other: Self) -> [Self; 2] {
        [
            Self { re: self.re + other.im, im: self.im - other.re },
            Self { re: self.re - other.im, im: self.im + other.re },
        ]
    }

    /// One level: a block's halves become its two remainders, `low ± root · high`.
    #[inline(always)]
    pub fn split([low, high]: [Self; 2], root: Self) -> [Self; 2] {
        let plus = Self {
            re: high.re.mul_add(root.re, (-high.im).mul_add(root.im, low.re)),
            im: high.re.mul_add(root.im, high.im.mul_add(root.re, low.im)),
        };
        [plus, low.mirror(plus)]
    }

    /// As [`Self::split`], with `-j · root`.
    #[inline(always)]
    pub fn split_odd([low, high]: [Self; 2], root: Self) -> [Self; 2] {
        Self::split([low, Self { re: high.im, im: -high.re }], root)
    }

    /// `2 · self - other`.
    #[inline(always)]
    fn mirror(self, other: Self) -> Self {
        let two = T::of(2.0);
        Self { re: self.re.mul_sub(two, other.re), im: self.im.mul_sub(two, other.im) }
    }

    /// Undoes [`Self::split`], times 2.
    #[inline(always)]
    pub fn join([plus, minus]: [Self; 2], root: Self) -> [Self; 2] {
        [plus + minus, (plus - minus).times_conjugate(root)]
    }

    /// The first two levels, which have no twiddle factors.
    #[inline(always)]
    pub fn split4([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let [third, fourth] = (a - c).minus_plus_j(b - d);
        [(a + c) + (b + d), (a + c) - (b + d), third, fourth]
    }

    /// Undoes [`Self::split4`], times 4.
    #[inline(always)]
    pub fn join4([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let [fourth, second] = (a - b).minus_plus_j(c - d);
        [(a + b) + (c + d), second, (a + b) - (c + d), fourth]
    }
}

/// The square of as many vectors as each has lanes. Each round rotates the bits of an element's
/// index by one.
#[inline(always)]
pub(crate) fn transposed<S: Simd, T: Float>(
    mut square: [Vector<S, T>; MAX_LANES],
) -> [Vector<S, T>; MAX_LANES] {
    let lanes = Pack::<S, T>::LANES;
    // Spelt out, so that the square stays in registers.
    macro_rules! rounds {
        ($($least_lanes:literal)*) => {$(
            if lanes >= $least_lanes {
                let before = square;
                for index in 0..lanes / 2 {
                    (square[2 * index], square[2 * index + 1]) =
                        before[index].interleave(before[index + lanes / 2]);
                }
            }
        )*};
    }
    rounds!(2 4 8 16);
    square
}
