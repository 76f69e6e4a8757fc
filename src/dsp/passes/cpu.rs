//! The passes on the CPU. Each works on runs of a column that fit the first-level cache.

use std::f64::consts::TAU;
use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use num_complex::Complex;
use rayon::prelude::*;

use super::{Correction, Moments, Passes, PeakAndEnergy, assert_factors_fit};
use crate::array::{AnyOutput, Float, Input, Precision, Shape, Tile, reserve, with_float, zeros};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::stage::chunks;
use crate::dsp::read_padded;
use crate::dsp::workers::{Workers, Workload};

const RUN: usize = 2048;
/// A transposition takes this many columns at once, so that it uses whole cache lines of each row.
const TRANSPOSED_COLUMNS: usize = 16;
/// `peak_and_energy` splits its cells into at most this many parts.
const MOST_SHARES: usize = 64;
/// The fewest cells in such a part.
const LEAST_SHARE: usize = 1 << 15;
/// A shift takes one sine and cosine for this many samples, and a table for the steps between.
const RAMP: usize = 256;

pub(super) fn passes(precision: Precision) -> Box<dyn Passes> {
    with_float!(precision, T => {
        Box::new(CpuPasses::<T> {
            level: Level::new(),
            workers: Workers::new(),
            wide: Vec::new(),
            ramps: Vec::new(),
        })
    })
}

struct CpuPasses<T> {
    level: Level,
    workers: Workers<Vec<Complex<T>>>,
    wide: Vec<Complex<f64>>,
    /// The phasors of each page's first samples.
    ramps: Vec<Complex<T>>,
}

/// Calls `task` to fill each run of `output`, with a buffer as long as the run.
fn fill_runs<T: Float>(
    workers: &mut Workers<Vec<Complex<T>>>,
    output: AnyOutput<'_>,
    task: impl Fn(Tile<'_>, &mut [Complex<T>]) + Sync,
) -> Result<()> {
    fill_tiles(workers, output, [RUN, 1], |run, buffer| {
        let len = run.cells.view().shape[0];
        task(run, &mut buffer[..len]);
    })
}

/// The same for tiles of a `size`, with a buffer of [`RUN`] cells.
fn fill_tiles<T: Float>(
    workers: &mut Workers<Vec<Complex<T>>>,
    output: AnyOutput<'_>,
    size: [usize; 2],
    task: impl Fn(Tile<'_>, &mut [Complex<T>]) + Sync,
) -> Result<()> {
    let load = Workload {
        points: output.view().shape.iter().product(),
        data_bytes: 0,
        scratch_bytes: RUN * size_of::<Complex<T>>(),
    };
    workers.fill(output, size, load, || zeros(RUN), |buffer, tile| task(tile, buffer))
}

/// `exp(j2π·turns·m)`. The phase is reduced to one cycle before it is rounded to `T`.
fn phasor<T: Float>(turns: f64, m: usize) -> Complex<T> {
    let whole_turns = (turns * m as f64).round();
    T::of_complex(Complex::cis(TAU * turns.mul_add(m as f64, -whole_turns)))
}

#[inline(always)]
fn turn<T: Float>(
    _: impl Simd,
    samples: &[Complex<T>],
    first: Complex<T>,
    ramp: &[Complex<T>],
    turned: &mut [Complex<T>],
) {
    for ((turned, sample), step) in turned.iter_mut().zip(samples).zip(ramp) {
        *turned = sample * (first * step);
    }
}

/// Fills `buffer` from `start` on. Outside the signal there are zeros, which need no correction.
#[inline(always)]
fn read_corrected<'a, T: Float>(
    signal: &Input<'_>,
    correction: Correction,
    start: i64,
    buffer: &'a mut [Complex<T>],
) -> &'a [Complex<T>] {
    let available = signal.view().shape[0] as i64;
    let [first, end] = [start, start + buffer.len() as i64].map(|at| at.clamp(0, available));
    if first == end {
        return &[];
    }
    let (leading, samples) =
        buffer[..(end - start) as usize].split_at_mut((first - start) as usize);
    leading.fill(Complex::default());
    let [offset, image] = [correction.offset, correction.image].map(T::of_complex);
    let corrected = |sample: Complex<T>| (sample - offset) - image * (sample - offset).conj();
    let first = [first as usize, 0, 0];
    if let Some(stored) = signal.borrow_run(first, samples.len()) {
        for (sample, &stored) in samples.iter_mut().zip(stored) {
            *sample = corrected(stored);
        }
    } else {
        signal.read_run(first, samples);
        for sample in samples {
            *sample = corrected(*sample);
        }
    }
    &buffer[..(end - start) as usize]
}

/// The run from `first` on: in place if it can be, else converted into `buffer`.
fn run_of<'a, T: Float>(
    cells: &Input<'a>,
    first: Shape,
    buffer: &'a mut [Complex<T>],
) -> &'a [Complex<T>] {
    cells.borrow_run(first, buffer.len()).unwrap_or_else(|| {
        cells.read_run(first, buffer);
        buffer
    })
}

impl<T: Float> Passes for CpuPasses<T> {
    fn shift(
        &mut self,
        signal: Input<'_>,
        correction: Option<Correction>,
        delay: i64,
        turns: &[f64],
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let len = output.view().shape[0];
        assert_eq!(output.view().shape, [len, 1, turns.len()]);
        let pitch = RAMP.min(len);
        self.ramps.clear();
        reserve(&mut self.ramps, pitch * turns.len())?;
        for &turns in turns {
            self.ramps.extend((0..pitch).map(|m| phasor::<T>(turns, m)));
        }
        let Self { ref mut workers, ref ramps, level, .. } = *self;
        fill_runs(workers, output, |Tile { first: [row, _, page], mut cells }, buffer| {
            let len = buffer.len();
            let start = row as i64 - delay;
            let samples = match correction {
                None => read_padded(&signal, 0, start, buffer),
                Some(correction) => {
                    dispatch!(level, _ => read_corrected(&signal, correction, start, buffer))
                }
            };
            if turns[page] == 0.0 {
                cells.write_run([0; 3], samples, |sample| sample);
            } else {
                let ramp = &ramps[page * pitch..][..pitch];
                let mut turned = [Complex::<T>::default(); RAMP];
                for (start, samples) in (0..).step_by(RAMP).zip(samples.chunks(RAMP)) {
                    let first = phasor(turns[page], row + start);
                    dispatch!(level, simd => turn(simd, samples, first, ramp, &mut turned));
                    cells.write_run([start, 0, 0], &turned[..samples.len()], |sample| sample);
                }
            }
            let past_the_end = &[(); RUN][samples.len()..len];
            cells.write_run([samples.len(), 0, 0], past_the_end, |()| Complex::<T>::default());
        })
    }

    fn map(
        &mut self,
        cells: Input<'_>,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        assert_eq!(cells.view().shape, output.view().shape);
        if output.view().is_row_major() {
            return self.map(cells.swap_axes(0, 1), function, output.swap_axes(0, 1));
        }
        if !cells.view().is_row_major() {
            return fill_runs(&mut self.workers, output, |mut tile, buffer| {
                let run = run_of(&cells, tile.first, buffer);
                function.write_tile(&mut tile.cells, [0; 3], [run.len(), 1], run, 0);
            });
        }
        let pitch = RUN / TRANSPOSED_COLUMNS;
        fill_tiles(&mut self.workers, output, [pitch, TRANSPOSED_COLUMNS], |mut tile, buffer| {
            let [rows, columns, _] = tile.cells.view().shape;
            cells.read_tile(tile.first, [rows, columns], buffer, pitch);
            function.write_tile(&mut tile.cells, [0; 3], [rows, columns], buffer, pitch);
        })
    }

    fn multiply(
        &mut self,
        cells: AnyOutput<'_>,
        conjugates: bool,
        factors: Input<'_>,
        row_factors: Input<'_>,
    ) -> Result<()> {
        assert_factors_fit(&cells, &factors, &row_factors);
        let sign = T::of(if conjugates { -1.0 } else { 1.0 });
        let level = self.level;
        fill_runs(&mut self.workers, cells, |Tile { first, mut cells }, run| {
            let len = run.len();
            let own = factors.borrow_run::<T>(first, len).expect("the factors are dense");
            let of_rows = row_factors.borrow_run::<T>([first[0], 0, 0], len).expect("and these");
            cells.as_input().read_run([0; 3], run);
            dispatch!(level, _ => {
                for ((cell, own), of_row) in run.iter_mut().zip(own).zip(of_rows) {
                    *cell = Complex::new(cell.re, sign * cell.im) * (own * of_row);
                }
            });
            cells.write_run([0; 3], run, |cell| cell);
        })
    }

    fn moments(&mut self, signal: Input<'_>, run_len: usize) -> Result<Vec<Moments>> {
        let len = signal.view().shape[0];
        let level = self.level;
        let mut moments: Vec<Moments> = zeros(len.div_ceil(run_len))?;
        let of_part = |part: Range<usize>, buffer: &mut [Complex<T>]| {
            let buffer = &mut buffer[..=part.len()];
            let samples = if let Some(before) = part.start.checked_sub(1) {
                run_of(&signal, [before, 0, 0], buffer)
            } else {
                // The signal's first sample stands in for the one before it.
                signal.read_run([0; 3], &mut buffer[1..]);
                buffer[0] = buffer[1];
                buffer
            };
            dispatch!(level, _ => moments_after_the_first(samples))
        };
        moments.par_iter_mut().with_min_len(16).enumerate().for_each_init(
            || [Complex::<T>::default(); RUN + 1],
            |buffer, (index, moments)| {
                let start = index * run_len;
                let parts = chunks(run_len.min(len - start), RUN);
                *moments =
                    parts.map(|part| of_part(start + part.start..start + part.end, buffer)).sum();
            },
        );
        Ok(moments)
    }

    fn sum_columns(&mut self, cells: Input<'_>, mut sums: AnyOutput<'_>) -> Result<()> {
        let [rows, columns, pages] = cells.view().shape;
        let by_rows = cells.swap_axes(0, 1);
        if self.wide.len() != 2 * columns {
            self.wide = zeros(2 * columns)?;
        }
        let (total, buffer) = self.wide.split_at_mut(columns);
        for page in 0..pages {
            total.fill(Complex::default());
            for row in 0..rows {
                let run = run_of(&by_rows, [0, row, page], buffer);
                total.iter_mut().zip(run).for_each(|(total, cell)| *total += cell);
            }
            sums.write_run([page * columns, 0, 0], total, |sum| sum);
        }
        Ok(())
    }

    fn peak_and_energy(&mut self, cells: Input<'_>) -> Result<PeakAndEnergy> {
        let [rows, columns, pages] = cells.view().shape;
        let runs_in_column = rows.div_ceil(RUN);
        let runs = runs_in_column * columns * pages;
        let level = self.level;
        // The parts do not depend on the number of threads, so neither does the energy's rounding.
        let share_len = runs.div_ceil(MOST_SHARES).max(LEAST_SHARE / rows.clamp(1, RUN));
        let of_share = |(share, partial): (usize, &mut PeakAndEnergy)| {
            let mut buffer = [Complex::<T>::default(); RUN];
            for number in share * share_len..runs.min((share + 1) * share_len) {
                let column = number / runs_in_column;
                let start = number % runs_in_column * RUN;
                let first = [start, column % columns, column / columns];
                let run = run_of(&cells, first, &mut buffer[..RUN.min(rows - start)]);
                let (energy, peak_power) = dispatch!(level, _ => total_and_peak_power(run));
                let is_peak = |&cell: &Complex<T>| T::widen(cell).norm_sqr() == peak_power;
                let is_best = peak_power > partial.peak_power;
                let row = if is_best { run.iter().position(is_peak).unwrap_or(0) } else { rows };
                *partial = partial.add(PeakAndEnergy {
                    energy,
                    peak_power,
                    peak_index: column * rows + start + row,
                });
            }
        };
        let mut partials = [PeakAndEnergy::NOTHING; MOST_SHARES];
        match &mut partials[..runs.div_ceil(share_len)] {
            [only] => of_share((0, only)),
            several => several.par_iter_mut().enumerate().for_each(of_share),
        }
        Ok(partials.into_iter().fold(PeakAndEnergy::NOTHING, PeakAndEnergy::add))
    }
}

/// Real and imaginary parts side by side, as they are stored, let the loop use vectors with few
/// shuffles.
const MOMENT_LANES: usize = 4;

/// For the samples and for their steps: the sums of each part, its square, and its product with the
/// other part.
#[inline(always)]
fn add_moments<T: Float>(
    sums: &mut [[f64; MOMENT_LANES]; 5],
    later: &[T; MOMENT_LANES],
    earlier: &[T; MOMENT_LANES],
) {
    let mut x = [0.0; MOMENT_LANES];
    let mut d = [0.0; MOMENT_LANES];
    for lane in 0..MOMENT_LANES {
        x[lane] = later[lane].into();
        d[lane] = x[lane] - earlier[lane].into();
    }
    for lane in 0..MOMENT_LANES {
        sums[0][lane] += x[lane];
        sums[1][lane] += x[lane] * x[lane];
        sums[2][lane] += x[lane] * x[lane ^ 1];
        sums[3][lane] += d[lane] * d[lane];
        sums[4][lane] += d[lane] * d[lane ^ 1];
    }
}

#[inline(always)]
fn moments_after_the_first<T: Float>(samples: &[Complex<T>]) -> Moments {
    let parts: &[T] = bytemuck::cast_slice(samples);
    let mut sums = [[0.0; MOMENT_LANES]; 5];
    let (whole, rest) = parts[2..].as_chunks();
    for (later, earlier) in whole.iter().zip(parts.as_chunks().0) {
        add_moments(&mut sums, later, earlier);
    }
    // If the compiler saw that the vector lanes are added up below, it would split the vectors
    // inside the loop.
    let mut sums = std::hint::black_box(sums);
    if let (&[re, im], &[.., earlier_re, earlier_im, _, _]) = (rest, parts) {
        let zero = T::zero();
        add_moments(&mut sums, &[re, im, zero, zero], &[earlier_re, earlier_im, zero, zero]);
    }

    let [sum, squares, products, step_squares, step_products] =
        sums.map(|[a, b, c, d]| [a + c, b + d]);
    Moments {
        sum: Complex::new(sum[0], sum[1]),
        squares: Complex::new(squares[0] - squares[1], 2.0 * products[0]),
        step_squares: Complex::new(step_squares[0] - step_squares[1], 2.0 * step_products[0]),
        energy: squares[0] + squares[1],
        step_energy: step_squares[0] + step_squares[1],
    }
}

/// Several running values at once let the loop use vectors.
#[inline(always)]
fn total_and_peak_power<T: Float>(run: &[Complex<T>]) -> (f64, f64) {
    const LANES: usize = 8;
    let mut totals = [0.0; LANES];
    let mut peaks = [PeakAndEnergy::NOTHING.peak_power; LANES];
    let mut add = |cells: &[Complex<T>]| {
        for ((total, peak), &cell) in totals.iter_mut().zip(&mut peaks).zip(cells) {
            let power = T::widen(cell).norm_sqr();
            *total += power;
            *peak = if power > *peak { power } else { *peak };
        }
    };
    let (whole, rest) = run.as_chunks::<LANES>();
    // `for_each` would not be inlined, and so not use the caller's vectors.
    for cells in whole {
        add(cells);
    }
    add(rest);
    (totals.iter().sum(), peaks.into_iter().fold(f64::MIN, f64::max))
}
