//! Acquisition on the CPU: one task for each forward transform, and then one for each row.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};
use num_complex::Complex;
use rustfft::FftDirection;

use super::{Acquisition, Shift, for_each_map};
use crate::array::{AnyOutput, COLUMN_MAJOR, Float, Input, Tile, with_float, zeros};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::line_fft::{self, LineFft, LineWorker, SPARE_CELLS};
use crate::dsp::read_padded;
use crate::dsp::workers::{Workers, Workload};

/// The spectra of as many pages as fill this are worked out together.
const SPECTRA_BYTES: usize = 8 << 20;
/// Where shifts are neighbours in memory, a task takes enough to fill a cache line of the map.
const LINE_BYTES: usize = 64;
/// Mixing takes one sine and cosine for this many samples, and a table for the steps between.
const RAMP: usize = 64;

pub(super) fn stage(
    plan: Acquisition,
    function: CellFunction,
    device: &Device,
) -> Result<Box<dyn Stage>> {
    with_float!(plan.precision, T => {
        let level = Level::new();
        let forward = line_fft::plan::<T>(level, plan.len, FftDirection::Forward)?;
        let inverse = line_fft::plan::<T>(level, plan.len, FftDirection::Inverse)?;
        Ok(Box::new(CpuAcquisition {
            rows: Rows { plan, function, forward, inverse, level },
            codes: Memory::empty(device),
            spectra: Memory::empty(device),
            workers: Workers::new(),
            most_rows: 0,
        }))
    })
}

struct CpuAcquisition<T> {
    rows: Rows<T>,
    codes: Memory,
    spectra: Memory,
    workers: Workers<Scratch<T>>,
    /// The rows of a task that the workers' scratch has room for.
    most_rows: usize,
}

struct Rows<T> {
    plan: Acquisition,
    function: CellFunction,
    forward: Arc<dyn LineFft<T>>,
    inverse: Arc<dyn LineFft<T>>,
    level: Level,
}

struct Scratch<T> {
    /// A transform for each row of a task.
    lines: Vec<Complex<T>>,
    /// The points before a transform.
    points: Vec<Complex<T>>,
    forward: LineWorker<T>,
    inverse: LineWorker<T>,
}

impl<T: Float> Stage for CpuAcquisition<T> {
    fn run(&mut self, signals: &[Input<'_>], mut maps: AnyOutput<'_>) -> Result<()> {
        let Self { ref rows, ref mut workers, .. } = *self;
        let Acquisition { len, lags, precision, .. } = rows.plan;
        rows.plan.assert_shapes(signals, &maps);
        let view = *maps.view();
        let is_across = view.shape[0] > 1 && !view.is_row_major();
        let in_round = rows.plan.rounds[0].rows.len();
        let most_rows =
            if is_across { (LINE_BYTES / view.element.size()).min(in_round).min(16) } else { 1 };
        if std::mem::replace(&mut self.most_rows, most_rows) != most_rows {
            *workers = Workers::new();
        }
        let new_scratch = || rows.scratch(most_rows);
        // Keeping every thread busy matters more than whole cache lines.
        let for_a_thread = (in_round * view.shape[2]).div_ceil(2 * rayon::current_num_threads());
        let rows_in_task = for_a_thread.clamp(1, most_rows);
        let line_bytes = len * size_of::<Complex<T>>();
        let load = |lines: usize| Workload {
            points: lines.saturating_mul(2 * len),
            data_bytes: view.shape.iter().product::<usize>() * view.element.size(),
            scratch_bytes: (most_rows + 3) * line_bytes,
        };

        let pages_at_once = (SPECTRA_BYTES / line_bytes / (rows.plan.most_spectra() + 1)).max(1);
        for pages in chunks(view.shape[2], pages_at_once) {
            let [code, signal] =
                [0, 1].map(|index| rows.plan.distinct_pages(signals[index], pages.clone()));
            let count = code.view().shape[2];
            let mut codes =
                self.codes.output(precision.complex(), [len, 1, count], COLUMN_MAJOR)?;
            workers.fill(
                codes.reborrow(),
                [len, 1],
                load(count),
                new_scratch,
                |scratch, tile| {
                    rows.transform(&code, 0.0, 1.0 / len as f64, scratch, tile);
                },
            )?;
            let codes = for_each_map(codes.into_input(), pages.len());

            for round in &rows.plan.rounds {
                let shape = [len, round.fractions.len(), signal.view().shape[2]];
                let mut spectra = self.spectra.output(precision.complex(), shape, COLUMN_MAJOR)?;
                let transforms = load(shape[1] * shape[2]);
                workers.fill(
                    spectra.reborrow(),
                    [len, 1],
                    transforms,
                    new_scratch,
                    |scratch, tile| {
                        rows.transform(&signal, round.fractions[tile.first[1]], 1.0, scratch, tile);
                    },
                )?;
                let spectra = [codes, for_each_map(spectra.into_input(), pages.len())];

                let mut maps = maps.slice(2, pages.clone());
                // A row's lags are one run of the transposed output.
                let maps = maps.slice(0, round.rows.clone()).swap_axes(0, 1);
                let transforms = load(round.rows.len() * pages.len());
                workers.fill(
                    maps,
                    [lags, rows_in_task],
                    transforms,
                    new_scratch,
                    |scratch, tile| {
                        rows.correlate(&spectra, &round.shifts, scratch, tile);
                    },
                )?;
            }
        }
        Ok(())
    }
}

impl<T: Float> Rows<T> {
    /// From one line of a task to the next. An odd number of cache lines spreads them over a cache.
    fn pitch(&self) -> usize {
        let in_line = LINE_BYTES / size_of::<Complex<T>>();
        ((self.plan.len + SPARE_CELLS).div_ceil(in_line) | 1) * in_line
    }

    fn scratch(&self, rows_in_task: usize) -> Result<Scratch<T>> {
        Ok(Scratch {
            lines: zeros(rows_in_task * self.pitch())?,
            points: zeros(self.plan.len + SPARE_CELLS)?,
            forward: self.forward.clone().worker()?,
            inverse: self.inverse.clone().worker()?,
        })
    }

    /// Fills a tile with the spectrum of its page of `signal`, times `scale` and less a shift.
    fn transform(
        &self,
        signal: &Input<'_>,
        turns: f64,
        scale: f64,
        scratch: &mut Scratch<T>,
        mut tile: Tile<'_>,
    ) {
        let Scratch { lines, points, forward, .. } = scratch;
        let len = self.plan.len;
        let samples = read_padded(signal, tile.first[2], 0, &mut lines[..len]);
        dispatch!(self.level, simd => mix_down(simd, samples, turns, scale, points));
        forward(points, lines);
        tile.cells.write_run([0; 3], &lines[..len], |bin| bin);
    }

    /// Fills a tile of the transposed maps.
    fn correlate<'a>(
        &self,
        [codes, spectra]: &[Input<'a>; 2],
        shifts: &[Shift],
        scratch: &mut Scratch<T>,
        tile: Tile<'_>,
    ) {
        let Acquisition { len, first_lag, lags, .. } = self.plan;
        let Tile { first: [_, first_row, page], mut cells } = tile;
        let Scratch { lines, points, inverse, .. } = scratch;
        let (rows, pitch) = (cells.view().shape[1], self.pitch());
        let bins = |spectra: &Input<'a>, column| {
            spectra.borrow_run::<T>([0, column, page], len).expect("spectra are dense")
        };
        let code = bins(codes, 0);
        for (shift, line) in shifts[first_row..][..rows].iter().zip(lines.chunks_mut(pitch)) {
            let (low, high) = bins(spectra, shift.spectrum).split_at(shift.bins);
            dispatch!(self.level, simd => {
                multiply(simd, high, code, points);
                multiply(simd, low, &code[high.len()..], &mut points[high.len()..]);
            });
            inverse(points, line);
        }
        let before_wrap = lags.min(len - first_lag);
        self.function.write_tile(
            &mut cells,
            [0; 3],
            [before_wrap, rows],
            &lines[first_lag..],
            pitch,
        );
        if before_wrap < lags {
            self.function.write_tile(
                &mut cells,
                [before_wrap, 0, 0],
                [lags - before_wrap, rows],
                lines,
                pitch,
            );
        }
    }
}

/// `mixed[n] = scale · samples[n] · exp(-j2π·turns·n)`, where no `turns·n` exceeds one turn.
#[inline(always)]
fn mix_down<T: Float>(
    _: impl Simd,
    samples: &[Complex<T>],
    turns: f64,
    scale: f64,
    mixed: &mut [Complex<T>],
) {
    let phasor = |n: usize| Complex::cis(-TAU * turns * n as f64);
    let ramp: [_; RAMP] = std::array::from_fn(|n| T::of_complex(phasor(n)));
    for (index, (mixed, samples)) in mixed.chunks_mut(RAMP).zip(samples.chunks(RAMP)).enumerate() {
        let first = T::of_complex(phasor(index * RAMP) * scale);
        for ((mixed, sample), step) in mixed.iter_mut().zip(samples).zip(&ramp) {
            *mixed = sample * (first * step);
        }
    }
}

#[inline(always)]
fn multiply<T: Float>(
    _: impl Simd,
    signal: &[Complex<T>],
    code: &[Complex<T>],
    products: &mut [Complex<T>],
) {
    for ((product, signal), code) in products.iter_mut().zip(signal).zip(code) {
        *product = signal * code.conj();
    }
}
