//! Runs on the CPU: one task for as many of them as fit the first-level cache.

use fearless_simd::{Level, dispatch};
use num_complex::{Complex, Complex64};

use super::{Kernels, Runs};
use crate::array::{AnyOutput, Float, Input, Precision, Tile, with_float, zeros};
use crate::base::error::Result;
use crate::dsp::read_padded;
use crate::dsp::workers::{Workers, Workload};

/// The samples of a task. It is a multiple of any run.
const TILE: usize = 1024;
/// The most runs that one task sums.
const MOST_RUNS: usize = 256;
/// The real and imaginary parts that are worked on as one vector, if a run has as many.
const LANES: usize = 8;

pub(super) fn plan(precision: Precision) -> Box<dyn Kernels> {
    with_float!(precision, T => {
        Box::new(CpuRuns::<T> { level: Level::new(), workers: Workers::new() })
    })
}

struct CpuRuns<T> {
    level: Level,
    /// A tile of each signal, and one of their sum.
    workers: Workers<[Vec<Complex<T>>; 3]>,
}

impl<T: Float> CpuRuns<T> {
    fn fill(
        &mut self,
        runs: Runs,
        output: AnyOutput<'_>,
        tile_size: [usize; 2],
        task: impl Fn(&mut [Vec<Complex<T>>; 3], Tile<'_>) + Sync,
    ) -> Result<()> {
        let scratch_bytes = 3 * TILE * size_of::<Complex<T>>();
        let load = Workload { points: runs.samples, data_bytes: 0, scratch_bytes };
        let new_scratch = || Ok([zeros(TILE)?, zeros(TILE)?, zeros(TILE)?]);
        self.workers.fill(output, tile_size, load, new_scratch, task)
    }
}

impl<T: Float> Kernels for CpuRuns<T> {
    fn measure(
        &mut self,
        runs: Runs,
        signals: [Input<'_>; 2],
        products: AnyOutput<'_>,
    ) -> Result<()> {
        let level = self.level;
        self.fill(
            runs,
            products,
            [2, (TILE / runs.len).min(MOST_RUNS)],
            |[x, y, _], Tile { first, mut cells }| {
                let (start, count) = ((first[1] * runs.len) as i64, cells.view().shape[1]);
                let x = read_padded(&signals[0], 0, start, &mut x[..count * runs.len]);
                let y = read_padded(&signals[1], 0, start, &mut y[..count * runs.len]);
                let mut sums = [[Complex::<T>::default(); 2]; MOST_RUNS];
                let pairs = x.chunks(runs.len).zip(y.chunks(runs.len));
                dispatch!(level, _ => {
                    for (sums, (x, y)) in sums.iter_mut().zip(pairs) {
                        *sums = match 2 * runs.len < LANES {
                            true => products_of_few(x, y),
                            false => products_of(x, y),
                        };
                    }
                });
                cells.write_tile([0; 3], [2, count], sums.as_flattened(), 2, T::widen);
            },
        )
    }

    fn mix(
        &mut self,
        runs: Runs,
        signals: [Input<'_>; 2],
        gains: Input<'_>,
        sum: AnyOutput<'_>,
    ) -> Result<()> {
        let level = self.level;
        let gains = gains.borrow_run::<f64>([0; 3], 2 * runs.count()).expect("the gains are dense");
        self.fill(runs, sum, [TILE, 1], |[x, y, sum], Tile { first: [start, ..], mut cells }| {
            let len = cells.view().shape[0];
            // Whole vectors are worked on, so a short last tile is padded.
            let [x, y] = [(x, &signals[0]), (y, &signals[1])].map(|(buffer, signal)| {
                signal.borrow_run([start, 0, 0], len).filter(|_| len == TILE).unwrap_or_else(|| {
                    signal.read_run([start, 0, 0], &mut buffer[..len]);
                    buffer
                })
            });
            let gains = gains.as_chunks().0;
            dispatch!(level, _ => match runs.len {
                1 => mix_samples(&gains[start..], [x, y], sum),
                2 => mix_tile::<T, 2>(runs, gains, start, [x, y], sum),
                4 => mix_tile::<T, 4>(runs, gains, start, [x, y], sum),
                _ => mix_tile::<T, LANES>(runs, gains, start, [x, y], sum),
            });
            cells.write_run([0; 3], &sum[..len], |sample| sample);
        })
    }
}

#[inline(always)]
fn vectors<T: Float, const N: usize>(samples: &[Complex<T>]) -> &[[T; N]] {
    bytemuck::cast_slice(samples).as_chunks().0
}

/// A run's `Products`, as two complex numbers.
#[inline(always)]
fn products_of<T: Float>(x: &[Complex<T>], y: &[Complex<T>]) -> [Complex<T>; 2] {
    let mut sums = [[T::zero(); LANES]; 4];
    for (x, y) in vectors::<T, LANES>(x).iter().zip(vectors::<T, LANES>(y)) {
        for lane in 0..LANES {
            sums[0][lane] += x[lane] * y[lane];
            sums[1][lane] += x[lane ^ 1] * y[lane];
            sums[2][lane] += x[lane] * x[lane];
            sums[3][lane] += y[lane] * y[lane];
        }
    }
    // If the compiler saw that the lanes are added up below, it would split the vectors above.
    let sums = std::hint::black_box(sums);
    let even = |of: usize| sums[of][0] + sums[of][2] + (sums[of][4] + sums[of][6]);
    let odd = |of: usize| sums[of][1] + sums[of][3] + (sums[of][5] + sums[of][7]);
    [
        Complex::new(even(0) + odd(0), even(1) - odd(1)),
        Complex::new(even(2) + odd(2), even(3) + odd(3)),
    ]
}

/// The same for a run that does not fill a vector.
#[inline(always)]
fn products_of_few<T: Float>(x: &[Complex<T>], y: &[Complex<T>]) -> [Complex<T>; 2] {
    x.iter().zip(y).fold([Complex::default(); 2], |[cross, energies], (x, y)| {
        [cross + x * y.conj(), energies + Complex::new(x.norm_sqr(), y.norm_sqr())]
    })
}

/// Mixes samples that each have their own `gains`.
#[inline(always)]
fn mix_samples<T: Float>(
    gains: &[[Complex64; 2]],
    [x, y]: [&[Complex<T>]; 2],
    sum: &mut [Complex<T>],
) {
    for ((sum, &[a, b]), (x, y)) in sum.iter_mut().zip(gains).zip(x.iter().zip(y)) {
        *sum = T::of_complex(a) * x + T::of_complex(b) * y;
    }
}

/// Fills the tile that begins at sample `start`, half a run at a time, in vectors of `N` parts.
#[inline(always)]
fn mix_tile<T: Float, const N: usize>(
    runs: Runs,
    gains: &[[Complex64; 2]],
    start: usize,
    [x, y]: [&[Complex<T>]; 2],
    sum: &mut [Complex<T>],
) {
    let half_len = runs.len / 2;
    let per_sample = T::of(1.0 / runs.len as f64);
    let within: [T; N] = std::array::from_fn(|lane| T::of((lane / 2) as f64 + 0.5));
    let signs: [T; N] = std::array::from_fn(|lane| T::of([-1.0, 1.0][lane % 2]));
    let halves = x.chunks(half_len).zip(y.chunks(half_len)).zip(sum.chunks_mut(half_len));
    for (half, ((x, y), sum)) in (start / half_len..).zip(halves) {
        // The runs whose middles lie before and after this half.
        let before = gains[(half.saturating_sub(1) / 2).min(gains.len() - 1)];
        let after = gains[half.div_ceil(2).min(gains.len() - 1)];
        let [a, b] = [T::of_complex(before[0]), T::of_complex(before[1])];
        let [a_step, b_step] =
            [T::of_complex(after[0] - before[0]), T::of_complex(after[1] - before[1])];
        let mut passed = T::of(if half % 2 == 0 { half_len as f64 } else { 0.0 });
        let sum = bytemuck::cast_slice_mut::<_, T>(sum).as_chunks_mut::<N>().0;
        for ((x, y), sum) in vectors::<T, N>(x).iter().zip(vectors::<T, N>(y)).zip(sum) {
            let (x, y, mut mixed) = (*x, *y, [T::zero(); N]);
            for lane in 0..N {
                let t = (passed + within[lane]) * per_sample;
                let by_re = (a.re + t * a_step.re) * x[lane] + (b.re + t * b_step.re) * y[lane];
                let by_im =
                    (a.im + t * a_step.im) * x[lane ^ 1] + (b.im + t * b_step.im) * y[lane ^ 1];
                mixed[lane] = by_re + signs[lane] * by_im;
            }
            *sum = mixed;
            passed += T::of((N / 2) as f64);
        }
    }
}
