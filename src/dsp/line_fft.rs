//! An FFT of one line of any length, for a task that keeps its line in the cache.
//!
//! The line is a matrix of `rows` × `columns`, row after row. Its columns are transformed a
//! vector's worth at a time, twiddled and transposed, and then its rows are. RustFFT takes a length
//! that has no two such factors.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::{Level, Simd, SimdBase, dispatch};
use num_complex::{Complex, Complex64};
use rustfft::{Fft, FftDirection, FftPlanner};

use super::lane_fft::{self, LaneFft};
use super::vector_fft::{MAX_LANES, Pack, Vector, transposed, vectorized};
use crate::array::{Float, collected, ensure_room, zeros};
use crate::base::error::Result;

/// Both buffers of a transform have this many cells to spare, since whole vectors are moved.
pub(crate) const SPARE_CELLS: usize = MAX_LANES;

/// Transforms its first buffer, which it may overwrite, into its second. It owns its scratch.
pub(crate) type LineWorker<T> = Box<dyn FnMut(&mut [Complex<T>], &mut [Complex<T>]) + Send>;

/// The tables for one length and direction. The inverse is not scaled.
pub(crate) trait LineFft<T>: Send + Sync {
    fn worker(self: Arc<Self>) -> Result<LineWorker<T>>;
}

pub(crate) fn plan<T: Float>(
    level: Level,
    len: usize,
    direction: FftDirection,
) -> Result<Arc<dyn LineFft<T>>> {
    if let Some(in_lanes) = dispatch!(level, simd => InLanes::plan(simd, len, direction))? {
        return Ok(in_lanes);
    }
    Ok(Arc::new(plan_fft(len, direction)?))
}

/// RustFFT aborts if it cannot allocate, so the most that it takes while it plans is tried first.
pub(super) fn plan_fft<T: Float>(len: usize, direction: FftDirection) -> Result<Arc<dyn Fft<T>>> {
    // For an awkward length it transforms up to four times as many points, with several tables.
    // Without AVX it sets aside four tables' room for one table, and then shrinks that.
    let tables = if len.is_power_of_two() { 5 } else { 22 };
    ensure_room(tables * len * size_of::<Complex<T>>())?;
    Ok(FftPlanner::new().plan_fft(len, direction))
}

impl<T: Float> LineFft<T> for Arc<dyn Fft<T>> {
    fn worker(self: Arc<Self>) -> Result<LineWorker<T>> {
        let mut scratch = zeros(self.get_outofplace_scratch_len())?;
        Ok(Box::new(move |points, bins| {
            let len = self.len();
            self.process_outofplace_with_scratch(
                &mut points[..len],
                &mut bins[..len],
                &mut scratch,
            );
        }))
    }
}

/// The rows and the columns that leave the fewest lanes empty, unless too many are.
fn matrix_shape(len: usize, lanes: usize) -> Option<[usize; 2]> {
    let padded = |rows: usize| rows.next_multiple_of(lanes) * (len / rows).next_multiple_of(lanes);
    // Of equals, the squarest has the shortest transforms.
    let factors = (2..=len.isqrt()).rev().filter(|&rows| len.is_multiple_of(rows));
    let rows = factors.take(8).min_by_key(|&rows| padded(rows))?;
    (padded(rows) <= 2 * len).then_some([rows, len / rows])
}

struct InLanes<S: Simd, T: Float> {
    simd: S,
    /// Down the columns, and along the rows.
    ffts: [LaneFft<S, T>; 2],
    /// Where each of those leaves its bins.
    places: [Vec<u32>; 2],
    /// For each vector's worth of columns, those of its bins.
    twiddles: Vec<Pack<S, T>>,
}

impl<S: Simd, T: Float> InLanes<S, T> {
    const LANES: usize = Pack::<S, T>::LANES;

    #[inline(never)]
    fn plan(simd: S, len: usize, direction: FftDirection) -> Result<Option<Arc<dyn LineFft<T>>>> {
        let Some([rows, columns]) = matrix_shape(len, Self::LANES) else { return Ok(None) };
        // The inverse transform has the forward one's bins in reverse.
        let bin = |k: usize, len: usize| {
            if direction == FftDirection::Inverse { (len - k) % len } else { k }
        };
        let places = |fft: &LaneFft<S, T>| {
            let places = fft.places();
            collected((0..places.len()).map(|k| places[bin(k, places.len())]))
        };
        let twiddle = |index: usize| {
            Pack::from_fn(simd, |lane| {
                let power = index % rows * (index / rows * Self::LANES + lane) % len;
                T::of_complex(Complex64::cis(-TAU * bin(power, len) as f64 / len as f64))
            })
        };
        let ffts = [LaneFft::new(simd, rows)?, LaneFft::new(simd, columns)?];
        Ok(Some(Arc::new(Self {
            simd,
            places: [places(&ffts[0])?, places(&ffts[1])?],
            ffts,
            twiddles: collected((0..columns.div_ceil(Self::LANES) * rows).map(twiddle))?,
        })))
    }

    /// Leaves each vector's worth of rows as one run of `matrix`, with a row in each lane.
    #[inline(always)]
    fn down_columns(
        &self,
        points: &[Complex<T>],
        matrix: &mut [Pack<S, T>],
        packs: &mut [Pack<S, T>],
        scratch: &mut [Pack<S, T>],
    ) {
        let [rows, columns] = self.places.each_ref().map(Vec::len);
        let (lanes, points) = (Self::LANES, bytemuck::cast_slice::<_, T>(points));
        for (first, twiddles) in (0..columns).step_by(lanes).zip(self.twiddles.chunks_exact(rows)) {
            for (row, pack) in packs.iter_mut().enumerate() {
                let (low, high) =
                    points[2 * (row * columns + first)..][..2 * lanes].split_at(lanes);
                let low = Vector::<S, T>::from_slice(self.simd, low);
                (pack.re, pack.im) = low.deinterleave(Vector::<S, T>::from_slice(self.simd, high));
            }
            self.ffts[0].transform(packs, scratch);
            let runs = matrix.chunks_exact_mut(columns.next_multiple_of(lanes));
            for ((places, twiddles), run) in
                self.places[0].chunks(lanes).zip(twiddles.chunks(lanes)).zip(runs)
            {
                let run = &mut run[first..][..lanes];
                for ((bin, &place), &twiddle) in run.iter_mut().zip(places).zip(twiddles) {
                    *bin = packs[place as usize].times(twiddle);
                }
                run[places.len()..].fill(Pack::splat(self.simd, Complex::default()));
                let mut square = [run[0].re; MAX_LANES];
                (0..lanes).for_each(|lane| square[lane] = run[lane].re);
                square = transposed::<S, T>(square);
                (0..lanes).for_each(|lane| run[lane].re = square[lane]);
                (0..lanes).for_each(|lane| square[lane] = run[lane].im);
                square = transposed::<S, T>(square);
                (0..lanes).for_each(|lane| run[lane].im = square[lane]);
            }
        }
    }

    #[inline(always)]
    fn along_rows(
        &self,
        matrix: &mut [Pack<S, T>],
        bins: &mut [Complex<T>],
        scratch: &mut [Pack<S, T>],
    ) {
        let [rows, columns] = self.places.each_ref().map(Vec::len);
        let (lanes, bins) = (Self::LANES, bytemuck::cast_slice_mut::<_, T>(bins));
        // The last run's spare lanes land on the bins of earlier runs, so it goes first.
        for (index, run) in
            matrix.chunks_exact_mut(columns.next_multiple_of(lanes)).enumerate().rev()
        {
            self.ffts[1].transform(&mut run[..columns], scratch);
            for (k, &place) in self.places[1].iter().enumerate() {
                let Pack { re, im } = run[place as usize];
                let (low, high) = re.interleave(im);
                let cells = &mut bins[2 * (k * rows + index * lanes)..][..2 * lanes];
                low.store_slice(&mut cells[..lanes]);
                high.store_slice(&mut cells[lanes..]);
            }
        }
    }
}

impl<S: Simd, T: Float> LineFft<T> for InLanes<S, T> {
    fn worker(self: Arc<Self>) -> Result<LineWorker<T>> {
        let [rows, columns] = self.places.each_ref().map(Vec::len);
        let zeros =
            |len| collected(std::iter::repeat_n(Pack::splat(self.simd, Complex::default()), len));
        let mut matrix = zeros(rows.div_ceil(Self::LANES) * columns.next_multiple_of(Self::LANES))?;
        let mut packs = zeros(rows)?;
        let mut scratch = zeros(lane_fft::scratch_len(rows).max(lane_fft::scratch_len(columns)))?;
        Ok(Box::new(move |points, bins| {
            vectorized!(self.simd, {
                self.down_columns(points, &mut matrix, &mut packs, &mut scratch);
                self.along_rows(&mut matrix, bins, &mut scratch);
            });
        }))
    }
}

#[test]
fn every_vector_width_gives_the_defining_sum_in_both_directions() {
    let levels = [Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    let levels = levels.into_iter().chain(Level::new().as_avx2().map(Level::Avx2));
    let mut random = fastrand::Rng::with_seed(9);
    for level in levels {
        for len in [1, 6, 97, 13 * 15, 256, 9 * 101, 2046] {
            for (direction, sign) in [(FftDirection::Forward, -1.0), (FftDirection::Inverse, 1.0)] {
                let line: Vec<_> = (0..len)
                    .map(|_| Complex::new(random.f32() - 0.5, random.f32() - 0.5))
                    .collect();
                let mut bins = vec![Complex::from(f32::NAN); len + SPARE_CELLS];
                let mut points = [&line, &bins[..SPARE_CELLS]].concat();
                plan(level, len, direction).unwrap().worker().unwrap()(&mut points, &mut bins);
                for k in (0..len).step_by(len / 40 + 1) {
                    let root =
                        |n: usize| Complex64::cis(sign * TAU * (n * k % len) as f64 / len as f64);
                    let want: Complex64 = (0..len).map(|n| f32::widen(line[n]) * root(n)).sum();
                    let error = (f32::widen(bins[k]) - want).norm() / (len as f64).sqrt();
                    assert!(error < 1e-6, "{error:e} in bin {k} of {len}");
                }
            }
        }
    }
}
