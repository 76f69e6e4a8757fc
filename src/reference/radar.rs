//! What a range-Doppler map should be. Doppler runs down, and cells come in column-major order.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder, Slice};
use num_complex::Complex64;
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::{Expected, sums};
use crate::base::axes::Axes;
use crate::dsp::{ColumnFilter, Columns, Correlation, CorrelationKind};
use crate::stages::doppler::DopplerTransform;
use crate::stages::keystone::Keystone;
use crate::stages::range::{RangeDopplerSteps, Ranging};

/// A snapshot matrix, by transforms and by its defining sum.
struct Snapshots<'a> {
    cells: Array2<Complex64>,
    /// The cell in a row and a column.
    sum: Box<dyn Fn(usize, usize) -> Complex64 + Sync + 'a>,
    /// The work of one sum, in complex products.
    sum_cost: usize,
}

/// The map of two signals that are one frame long.
pub(crate) fn caf<'a>(
    signals: [&'a [Complex64]; 2],
    correlation: Correlation,
    transform: &'a DopplerTransform,
) -> Expected<'a> {
    let expected = transformed(correlated(signals, correlation), transform);
    let spread = (expected.len as f64 / signals[0].len() as f64).sqrt().max(1.0);
    let inputs_norm = sums::norm(signals[0]) * sums::norm(signals[1]);
    Expected { least_norm: inputs_norm * spread * largest_weight(&transform.weights), ..expected }
}

/// The same with a keystone. `correlation` has its margins.
///
/// No transform of the usual kind gives these cells, so each row is summed. That takes long, so
/// only these `rows` are, and the result is a map of them alone.
pub(crate) fn keystoned<'a>(
    signals: [&'a [Complex64]; 2],
    correlation: Correlation,
    keystone: &'a Keystone,
    rows: &[usize],
) -> Expected<'a> {
    let Keystone { ref transform, margin, bins, .. } = *keystone;
    let axes = transform.axes;
    let middle = keystone.middle();
    let forward = FftPlanner::new().plan_fft_forward(bins);
    let snapshots = correlated(signals, correlation).cells;
    let spectrum_of = |block: usize| {
        let mut spectrum = snapshots.row(block).to_vec();
        spectrum.resize(bins, Complex64::ZERO);
        forward.process(&mut spectrum);
        spectrum
    };
    let spectra: Vec<_> = (0..transform.rows).into_par_iter().map(spectrum_of).collect();

    let scaled = |row: usize, bin: usize| {
        let added_turns = axes.bin(row) as f64 * keystone.stretch(bin) / axes.nfft as f64;
        sums::fourier(transform.rows, axes.bin(row), axes.nfft, |block| {
            let turns = added_turns * (block as f64 - middle as f64);
            spectra[block][bin] * weight(&transform.weights, block) * Complex64::cis(-TAU * turns)
        })
    };
    let row_of = |&row: &usize| (0..bins).into_par_iter().map(|bin| scaled(row, bin)).collect();
    let by_row: Vec<Vec<Complex64>> = rows.iter().map(row_of).collect();
    let len = rows.len() * axes.columns;
    let cell = move |position: usize| {
        let lag = (margin + position / by_row.len()) as i64;
        sums::fourier(bins, -lag, bins, |bin| by_row[position % by_row.len()][bin]) / bins as f64
    };
    let cells: Vec<_> = (0..len).into_par_iter().map(&cell).collect();

    let share = (rows.len() as f64 / axes.rows as f64).sqrt();
    let inputs_norm = sums::norm(signals[0]) * sums::norm(signals[1]);
    let spread = (len as f64 / signals[0].len() as f64).sqrt().max(share);
    Expected {
        len,
        cells: Box::new(cells.into_iter()),
        sum: Box::new(cell),
        sum_cost: bins * sums::PHASOR_COST,
        least_norm: inputs_norm * spread * largest_weight(&transform.weights),
    }
}

/// The map of a snapshot matrix.
pub(crate) fn doppler<'a>(
    snapshots: ArrayView2<'a, Complex64>,
    transform: &'a DopplerTransform,
) -> Expected<'a> {
    let sum = Box::new(move |row, column| snapshots[(row, column)]);
    transformed(Snapshots { cells: snapshots.to_owned(), sum, sum_cost: 0 }, transform)
}

/// The map of an `echo` of samples × pulses, which has been [`filtered`] by the steps' correction.
pub(crate) fn range_doppler<'a>(
    echo: &'a Array2<Complex64>,
    steps: &'a RangeDopplerSteps,
) -> Expected<'a> {
    let RangeDopplerSteps { ranging, clutter_filter, transform, .. } = steps;
    let (pulse_len, echo) = (echo.nrows(), echo.t().to_slice().expect("it is column-major"));
    let (mut profiles, input_norm) = match ranging {
        Ranging::Matched { correlation, replica } => {
            (correlated([replica, echo], *correlation), sums::norm(replica) * sums::norm(echo))
        }
        Ranging::Beat(columns) => {
            let gain = (columns.nfft as f64).sqrt() * largest_weight(&columns.weights);
            (beat_spectra(echo, pulse_len, columns), gain * sums::norm(echo))
        }
    };
    if !clutter_filter.is_identity() {
        let cells = filtered(profiles.cells.view(), clutter_filter);
        let copy = cells.clone();
        let sum = Box::new(move |row, column| copy[(row, column)]);
        profiles = Snapshots { cells, sum, sum_cost: 0 };
    }
    // Rounding scales with the clutter that the filter takes away.
    let filter_gain: f64 = clutter_filter.taps.iter().map(|tap| tap.abs()).sum();
    let gain = (transform.axes.nfft as f64).sqrt() * largest_weight(&transform.weights);
    Expected { least_norm: input_norm * filter_gain * gain, ..transformed(profiles, transform) }
}

/// In column-major order.
pub(crate) fn filtered(
    matrix: ArrayView2<'_, Complex64>,
    ColumnFilter { removes_mean, taps, factors }: &ColumnFilter,
) -> Array2<Complex64> {
    let share = if *removes_mean { 1.0 / matrix.nrows() as f64 } else { 0.0 };
    let means = matrix.sum_axis(Axis(0)) * share;
    Array2::from_shape_fn(matrix.dim().f(), |at @ (row, column)| {
        let term = |tap: usize| (matrix[(row - tap, column)] - means[column]) * taps[tap];
        let factor = factors.as_ref().map_or(Complex64::ONE, |factors| factors[at]);
        factor * sums::sum(taps.len().min(row + 1), term)
    })
}

/// A window is 1 at most, but the user's own weights may be of any size.
fn largest_weight(weights: &Option<Vec<f64>>) -> f64 {
    let weights = weights.as_deref().unwrap_or(&[1.0]);
    weights.iter().fold(0.0, |largest, weight| weight.abs().max(largest))
}

fn weight(weights: &Option<Vec<f64>>, index: usize) -> f64 {
    weights.as_ref().map_or(1.0, |weights| weights[index])
}

fn snapshot_column(axes: &Axes, map_column: usize) -> usize {
    (axes.lag(map_column) - axes.first_lag) as usize
}

fn transformed<'a>(snapshots: Snapshots<'a>, transform: &'a DopplerTransform) -> Expected<'a> {
    let DopplerTransform { axes, rows, differences, ref weights, .. } = *transform;
    let Snapshots { mut cells, sum: snapshot, sum_cost } = snapshots;
    for _ in 0..differences {
        let [later, earlier] = [Slice::from(1..), Slice::from(..-1)];
        cells = &cells.slice_axis(Axis(0), later) - &cells.slice_axis(Axis(0), earlier);
    }
    let forward = FftPlanner::new().plan_fft_forward(axes.nfft);
    let mut map = vec![Complex64::ZERO; axes.rows * axes.columns];
    map.par_chunks_mut(axes.rows).enumerate().for_each(|(column, map)| {
        let column = cells.column(snapshot_column(&axes, column));
        let mut bins: Vec<_> = (0..rows).map(|row| column[row] * weight(weights, row)).collect();
        bins.resize(axes.nfft, Complex64::ZERO);
        forward.process(&mut bins);
        for (row, cell) in map.iter_mut().enumerate() {
            *cell = bins[axes.bin(row).rem_euclid(axes.nfft as i64) as usize];
        }
    });

    let binomials = [&[1.0][..], &[-1.0, 1.0], &[1.0, -2.0, 1.0]][differences];
    let sum = move |position: usize| {
        let column = snapshot_column(&axes, position / axes.rows);
        sums::fourier(rows, axes.bin(position % axes.rows), axes.nfft, |row| {
            let terms = (row..).zip(binomials).map(|(row, factor)| factor * snapshot(row, column));
            weight(weights, row) * terms.sum::<Complex64>()
        })
    };
    Expected {
        len: map.len(),
        cells: Box::new(map.into_iter()),
        sum: Box::new(sum),
        sum_cost: rows * (binomials.len() * sum_cost + sums::PHASOR_COST),
        least_norm: 0.0,
    }
}

/// By one whole transform for each block.
fn correlated<'a>(
    [reference, surveillance]: [&'a [Complex64]; 2],
    correlation: Correlation,
) -> Snapshots<'a> {
    let Correlation { rows, block_len, first_lag, lags, kind, .. } = correlation;
    let terms = correlation.reference_len();
    let reference = move |row: usize| &reference[row * correlation.reference_step()..][..terms];
    let reached = move |row: usize, n: i64| {
        let block = &surveillance[row * block_len..][..block_len];
        match kind {
            CorrelationKind::Linear => sums::sample(surveillance, (row * block_len) as i64 + n),
            CorrelationKind::Block => sums::sample(block, n),
            CorrelationKind::Circular => block[n.rem_euclid(block_len as i64) as usize],
        }
    };

    let len = (terms + lags - 1).next_power_of_two();
    let mut planner = FftPlanner::new();
    let forward = planner.plan_fft_forward(len);
    let inverse = planner.plan_fft_inverse(len);
    let spectrum = |mut samples: Vec<Complex64>| {
        samples.resize(len, Complex64::ZERO);
        forward.process(&mut samples);
        samples
    };
    let mut cells = vec![Complex64::ZERO; rows * lags];
    cells.par_chunks_mut(lags).enumerate().for_each(|(row, cells)| {
        let reach = (first_lag..).take(terms + lags - 1).map(|n| reached(row, n));
        let mut cross = spectrum(reach.collect());
        for (bin, reference) in cross.iter_mut().zip(spectrum(reference(row).to_vec())) {
            *bin *= reference.conj();
        }
        inverse.process(&mut cross);
        for (cell, sum) in cells.iter_mut().zip(cross) {
            *cell = sum / len as f64;
        }
    });

    let sum = move |row: usize, column: usize| {
        let lag = first_lag + column as i64;
        let reference = reference(row);
        sums::sum(terms, |n| reached(row, n as i64 + lag) * reference[n].conj())
    };
    let cells = Array2::from_shape_vec((rows, lags), cells).expect("there is one for each index");
    Snapshots { cells, sum: Box::new(sum), sum_cost: terms }
}

/// A row for each pulse.
fn beat_spectra<'a>(
    echo: &'a [Complex64],
    pulse_len: usize,
    columns: &'a Columns,
) -> Snapshots<'a> {
    let Columns { rows: samples, columns: pulses, nfft, first_bin, bins, inverse, .. } = *columns;
    let weighted =
        move |pulse: usize, n: usize| echo[pulse * pulse_len + n] * weight(&columns.weights, n);
    // The inverse transform has the forward one's bins in reverse.
    let bin = move |column: usize| (first_bin + column) as i64 * if inverse { -1 } else { 1 };
    let forward = FftPlanner::new().plan_fft_forward(nfft);
    let mut cells = vec![Complex64::ZERO; pulses * bins];
    cells.par_chunks_mut(bins).enumerate().for_each(|(pulse, cells)| {
        let mut spectrum: Vec<_> = (0..samples).map(|n| weighted(pulse, n)).collect();
        spectrum.resize(nfft, Complex64::ZERO);
        forward.process(&mut spectrum);
        for (column, cell) in cells.iter_mut().enumerate() {
            *cell = spectrum[bin(column).rem_euclid(nfft as i64) as usize];
        }
    });
    let sum = move |pulse: usize, column: usize| {
        sums::fourier(samples, bin(column), nfft, |n| weighted(pulse, n))
    };
    let cells = Array2::from_shape_vec((pulses, bins), cells).expect("there is one for each index");
    Snapshots { cells, sum: Box::new(sum), sum_cost: samples * sums::PHASOR_COST }
}
