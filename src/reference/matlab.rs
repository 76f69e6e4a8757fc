//! What MATLAB's functions should give.

use std::sync::Arc;

use ndarray::{Array3, ArrayD, ArrayView1, Axis, Dimension, ShapeBuilder};
use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use super::judge::to_host;
use super::{Expected, sums};
use crate::array::Order;
use crate::base::error::Result;
use crate::device::Device;
use crate::matlab::{AmbgfunCall, Dense, FftCall, FftKind, Grids, Scale, XcorrCall};

/// The unscaled transform of `samples`, padded or cut to `n`.
fn transform(
    planner: &mut FftPlanner<f64>,
    samples: impl IntoIterator<Item = Complex64>,
    n: usize,
    direction: FftDirection,
) -> Vec<Complex64> {
    let mut padded: Vec<_> = samples.into_iter().take(n).collect();
    padded.resize(n, Complex64::ZERO);
    planner.plan_fft(n, direction).process(&mut padded);
    padded
}

/// `Σ x(n+lag)·conj(y(n))` as a function of the lag.
fn correlate(
    planner: &mut FftPlanner<f64>,
    x: &[Complex64],
    y: &[Complex64],
) -> impl Fn(i64) -> Complex64 + use<> {
    let n = (x.len() + y.len()).next_power_of_two();
    let overlapping = 1 - y.len() as i64..x.len() as i64;
    let x = transform(planner, x.iter().copied(), n, FftDirection::Forward);
    let y = transform(planner, y.iter().copied(), n, FftDirection::Forward);
    let cross = x.iter().zip(y).map(|(x, y)| x * y.conj() / n as f64);
    let sums = transform(planner, cross, n, FftDirection::Inverse);
    move |lag| {
        if overlapping.contains(&lag) {
            sums[lag.rem_euclid(n as i64) as usize]
        } else {
            Complex64::ZERO
        }
    }
}

pub(crate) fn fft(call: &FftCall<'_>) -> Expected<'static> {
    let FftCall { n, kind, .. } = *call;
    let order = call.x.layout.order;
    let mut x = call.x.to_complex();
    let axis = Axis(call.axis.min(x.ndim()));
    if axis.0 == x.ndim() {
        x.insert_axis_inplace(axis);
    }
    let mut shape = x.raw_dim();
    shape[axis.0] = n;
    let shift = if call.is_shifted { n / 2 } else { 0 };
    let direction =
        if kind == FftKind::Forward { FftDirection::Forward } else { FftDirection::Inverse };
    let finish =
        move |z: Complex64| if kind == FftKind::SymmetricInverse { z.re.into() } else { z };

    let mut result = ArrayD::zeros(shape.clone().set_f(order == Order::ColumnMajor));
    if n > 0 {
        let mut planner = FftPlanner::new();
        for (lane, mut cells) in x.lanes(axis).into_iter().zip(result.lanes_mut(axis)) {
            let terms = (0..n).map(|index| fft_term(lane, index, n, kind));
            let mut bins = transform(&mut planner, terms, n, direction);
            bins.rotate_right(shift);
            cells.iter_mut().zip(bins).for_each(|(cell, bin)| *cell = finish(bin));
        }
    }

    let sum = move |position| {
        let index = subscripts(position, shape.slice(), order);
        let lane = lane_through(&x, &index, axis);
        let bin = index[axis.0] as i64 - shift as i64;
        let bin = if kind == FftKind::Forward { bin } else { -bin };
        finish(sums::fourier(n, bin, n, |index| fft_term(lane, index, n, kind)))
    };
    Expected {
        len: result.len(),
        cells: Box::new(result.into_raw_vec_and_offset().0.into_iter()),
        sum: Box::new(sum),
        sum_cost: n * sums::PHASOR_COST,
        least_norm: 0.0,
    }
}

/// What an unscaled transform of `n` points takes at `index`.
fn fft_term(lane: ArrayView1<'_, Complex64>, index: usize, n: usize, kind: FftKind) -> Complex64 {
    let padded = |index: usize| lane.get(index).copied().unwrap_or_default();
    match kind {
        FftKind::Forward => padded(index),
        FftKind::SymmetricInverse if 2 * index > n => padded(n - index).conj() / n as f64,
        FftKind::Inverse | FftKind::SymmetricInverse => padded(index) / n as f64,
    }
}

/// The index on each axis of a position in storage.
fn subscripts(position: usize, shape: &[usize], order: Order) -> Vec<usize> {
    let subscript = |axis: usize| {
        let faster = if order == Order::ColumnMajor { &shape[..axis] } else { &shape[axis + 1..] };
        position / faster.iter().product::<usize>() % shape[axis]
    };
    (0..shape.len()).map(subscript).collect()
}

/// The cells along `axis` that have `index` on the other axes.
fn lane_through<'a>(
    array: &'a ArrayD<Complex64>,
    index: &[usize],
    axis: Axis,
) -> ArrayView1<'a, Complex64> {
    let mut lane = array.view();
    for other in (0..index.len()).rev().filter(|&other| other != axis.0) {
        lane.index_axis_inplace(Axis(other), index[other]);
    }
    lane.into_dimensionality().expect("one axis is left")
}

/// Each column of `x` against each column of `y`.
pub(crate) fn xcorr(call: &XcorrCall<'_>) -> Expected<'static> {
    let XcorrCall { columns, scale, .. } = *call;
    let xs = columns_of(&call.x, columns);
    let ys = columns_of(call.y.as_ref().unwrap_or(&call.x), columns);
    let len = xs[0].len().max(ys[0].len());
    let maxlag = call.maxlag as i64;
    let lags = 2 * call.maxlag + 1;
    let weight = move |lag: i64, norms: f64| match scale {
        _ if lag.abs() >= len as i64 => 0.0,
        Scale::None => 1.0,
        Scale::Biased => 1.0 / len as f64,
        Scale::Unbiased => 1.0 / (len as i64 - lag.abs()) as f64,
        Scale::Normalized => 1.0 / norms,
    };
    // Every lag has about the same rounding, before it is weighted.
    let squared_weights: f64 =
        (-maxlag..=maxlag).map(|lag| (weight(lag, 1.0) / weight(0, 1.0)).powi(2)).sum();
    let spread = (squared_weights / len.min(lags) as f64).sqrt();

    let mut planner = FftPlanner::new();
    let mut cells = Vec::new();
    let mut norms_of_pairs = Vec::new();
    let mut least_norm = 0.0_f64;
    for x in &xs {
        for y in &ys {
            let correlation = correlate(&mut planner, x, y);
            let norms = sums::norm(x) * sums::norm(y);
            cells.extend((-maxlag..=maxlag).map(|lag| correlation(lag) * weight(lag, norms)));
            norms_of_pairs.push(norms);
            least_norm = least_norm.hypot(norms * weight(0, norms) * spread);
        }
    }

    let sum = move |position: usize| {
        let pair = position / lags;
        let lag = (position % lags) as i64 - maxlag;
        let correlation = sums::correlation(&xs[pair / columns], &ys[pair % columns], lag);
        correlation * weight(lag, norms_of_pairs[pair])
    };
    Expected {
        len: cells.len(),
        cells: Box::new(cells.into_iter()),
        sum: Box::new(sum),
        sum_cost: len,
        least_norm,
    }
}

fn columns_of(array: &Dense<'_>, columns: usize) -> Vec<Vec<Complex64>> {
    let cells: Vec<_> = array.to_complex().t().iter().copied().collect();
    cells.chunks(cells.len() / columns).map(<[_]>::to_vec).collect()
}

/// The signals lie on the host or on `device`.
pub(crate) fn ambgfun(call: &AmbgfunCall<'_>, device: &Device) -> Result<Expected<'static>> {
    let xs = normalised(&to_host(call.x, device)?);
    let ys = normalised(&to_host(call.y, device)?);
    let longest = call.x.view().shape[0].max(call.y.view().shape[0]);
    let pairs: Vec<_> = xs.into_iter().zip(ys).map(|(x, y)| Arc::new([x, y])).collect();
    let frames = pairs.len();
    let [rows, columns] = call.grids.shape();
    let grids = call.grids.clone();
    let cells = pairs.clone().into_iter().flat_map(move |pair| ambiguity(pair, grids.clone()));

    let grids = call.grids.clone();
    let sum = move |position: usize| {
        let [x, y] = &*pairs[position / (rows * columns)];
        let row = position % rows;
        let lag = grids.lag(position / rows % columns);
        let bin = row as i64 - (rows / 2) as i64;
        let sum = match grids.doppler_cut(row) {
            Some(cycles) => sums::correlation(y, &moved(x, cycles), lag),
            None => sums::fourier(y.len(), bin, rows, |n| lag_product(x, y, lag, n)),
        };
        sum.norm().into()
    };
    Ok(Expected {
        cells: Box::new(cells.map(|z| z.norm().into())),
        len: rows * columns * frames,
        sum: Box::new(sum),
        sum_cost: longest * sums::PHASOR_COST,
        // The normalised signals have norms of 1.
        least_norm: (frames as f64).sqrt(),
    })
}

/// The signal of each page, at a norm of 1 unless it is all zeros.
fn normalised(signals: &Array3<Complex64>) -> Vec<Vec<Complex64>> {
    let normalise = |mut signal: Vec<Complex64>| {
        let norm = sums::norm(&signal);
        if norm != 0.0 {
            signal.iter_mut().for_each(|sample| *sample /= norm);
        }
        signal
    };
    signals.columns().into_iter().map(|signal| normalise(signal.to_vec())).collect()
}

/// `signal` moved up in frequency by this many cycles for each sample.
fn moved(signal: &[Complex64], cycles: f64) -> Vec<Complex64> {
    signal.iter().enumerate().map(|(n, sample)| sample * sums::phasor(cycles, n)).collect()
}

fn lag_product(x: &[Complex64], y: &[Complex64], lag: i64, n: usize) -> Complex64 {
    sums::sample(x, n as i64 + lag) * y[n].conj()
}

/// The complex cells for one `x` and one `y`, a column at a time.
fn ambiguity(pair: Arc<[Vec<Complex64>; 2]>, grids: Grids) -> Box<dyn Iterator<Item = Complex64>> {
    let [rows, columns] = grids.shape();
    let mut planner = FftPlanner::new();
    let [x, y] = &*pair;
    // A Doppler cut is the correlation of y with x moved to its frequency.
    let cuts: Vec<_> = (0..rows)
        .map_while(|row| grids.doppler_cut(row))
        .map(|cycles| correlate(&mut planner, y, &moved(x, cycles)))
        .collect();
    Box::new((0..columns).flat_map(move |column| {
        let lag = grids.lag(column);
        if !cuts.is_empty() {
            return cuts.iter().map(|cut| cut(lag)).collect();
        }
        let [x, y] = &*pair;
        let products = (0..y.len()).map(|n| lag_product(x, y, lag, n));
        let mut bins = transform(&mut planner, products, rows, FftDirection::Forward);
        bins.rotate_right(rows / 2);
        bins
    }))
}
