//! Judges the map at chosen Doppler shifts by its defining sum.

use ndarray::Array3;
use num_complex::Complex64;
use rayon::prelude::*;

use super::judge::sampled_positions;
use super::sums;
use crate::array::collected;
use crate::base::check::{Check, L2Norm, RelativeError};
use crate::base::error::Result;
use crate::stages::exact::ExactSum;

/// The phasors of this many samples are worked out once for a cell, and turned for each run.
const RUN: usize = 1024;

/// The verdict on one page.
///
/// Whole transforms would take minutes, so only some cells are summed. Beside them, the strongest
/// cell is, and any that is not finite fails.
pub(crate) fn check(
    map: &Array3<Complex64>,
    signals: [&Array3<Complex64>; 2],
    exact: &ExactSum,
) -> Result<Check> {
    let signals = [0, 1].map(|index| {
        &signals[index].as_slice_memory_order().expect("a copy is dense")[..exact.lens[index]]
    });
    let [rows, columns] = exact.shape();
    let len = rows * columns;
    let cell = |position: usize| map[(position % rows, position / rows, 0)];
    let error_at = |positions: &[usize]| -> Result<RelativeError> {
        let sum = |&position: &usize| {
            let lag = exact.first_lag + (position / rows) as i64;
            defining_sum(signals, exact.turns[position % rows], lag, exact.is_circular)
        };
        let sums: Vec<_> = positions.par_iter().map(sum).collect::<Result<_>>()?;
        let mut error = RelativeError::default();
        for (&position, sum) in positions.iter().zip(sums) {
            // An infinite sum vouches for nothing.
            error.add(if sum.is_finite() { cell(position) } else { f64::NAN.into() }, sum);
        }
        Ok(error)
    };

    // Without its sign, NaN sorts above every number.
    let strength = |position: &usize| cell(*position).l1_norm().abs();
    let strongest = (0..len).max_by(|a, b| strength(a).total_cmp(&strength(b)));
    let sampled: Vec<_> = sampled_positions(len, exact.lens[0]).collect();

    let mut whole = L2Norm::default();
    map.iter().for_each(|&cell| whole.add(cell));
    let spread = (len as f64 / exact.lens[0].max(exact.lens[1]) as f64).sqrt().max(1.0);
    let least_norm = sums::norm(signals[0]) * sums::norm(signals[1]) * spread;
    let norm = whole.value().max(least_norm).min(f64::MAX);
    // The sampled cells stand for all, so they answer to their share of the norm.
    let share = (sampled.len() as f64 / len as f64).sqrt();
    let errors = [
        error_at(&sampled)?.with_least_norm(norm * share),
        error_at(strongest.as_slice())?.with_least_norm(norm),
    ];
    let worst = errors.map(f64::abs).into_iter().max_by(f64::total_cmp);
    Ok(Check::new(worst.expect("there are two errors"), exact.precision))
}

/// The sum runs over the signal whose index the phase follows.
fn defining_sum(
    [reference, surveillance]: [&[Complex64]; 2],
    turns: f64,
    lag: i64,
    is_circular: bool,
) -> Result<Complex64> {
    let len = reference.len();
    let delay = lag.rem_euclid(len as i64) as usize;
    let product = |n: usize| {
        if is_circular {
            surveillance[n] * reference[if n < delay { n + len - delay } else { n - delay }].conj()
        } else {
            sums::sample(surveillance, n as i64 + lag) * reference[n].conj()
        }
    };
    let within_run = collected((0..RUN.min(len)).map(|n| sums::phasor(-turns, n)))?;
    Ok(sums::sum(len.div_ceil(RUN), |run| {
        let start = run * RUN;
        let term = |n: usize| product(start + n) * within_run[n];
        sums::phasor(-turns, start) * sums::sum(RUN.min(len - start), term)
    }))
}
