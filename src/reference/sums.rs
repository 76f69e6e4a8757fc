//! The pieces of the defining sums. They use no FFT, and stay accurate at any length.

use std::f64::consts::TAU;
use std::ops::Range;

use num_complex::Complex64;

use crate::base::check::L2Norm;

/// A sine and a cosine take about as long as this many complex products.
pub(super) const PHASOR_COST: usize = 16;
/// The most terms that are added one after another.
const RUN: usize = 32;

/// Adds by halves, so that rounding grows only with the logarithm of the length.
fn by_halves(terms: Range<usize>, add_run: &impl Fn(Range<usize>) -> Complex64) -> Complex64 {
    if terms.len() <= RUN {
        return add_run(terms);
    }
    let middle = terms.start.midpoint(terms.end);
    by_halves(terms.start..middle, add_run) + by_halves(middle..terms.end, add_run)
}

/// `Σ term(n)` for `n` below `len`.
pub(super) fn sum(len: usize, term: impl Fn(usize) -> Complex64) -> Complex64 {
    by_halves(0..len, &|run| run.map(&term).sum())
}

/// `Σ term(n)·e^(-j2π·bin·n/period)` for `n` below `len`. Whole turns are taken off in integers.
pub(super) fn fourier(
    len: usize,
    bin: i64,
    period: usize,
    term: impl Fn(usize) -> Complex64,
) -> Complex64 {
    let period = period as i64;
    sum(len, |n| {
        let steps = (bin * n as i64 + period / 2).rem_euclid(period) - period / 2;
        term(n) * Complex64::cis(-TAU * (steps as f64 / period as f64))
    })
}

/// `e^(j2π·cycles_per_sample·n)`. Whole turns are taken off before the product is rounded.
pub(super) fn phasor(cycles_per_sample: f64, n: usize) -> Complex64 {
    let whole_turns = (cycles_per_sample * n as f64).floor();
    Complex64::cis(TAU * cycles_per_sample.mul_add(n as f64, -whole_turns))
}

/// `Σ x(n+lag)·conj(y(n))`, where both signals have samples.
pub(super) fn correlation(x: &[Complex64], y: &[Complex64], lag: i64) -> Complex64 {
    let x = x.get(lag.max(0) as usize..).unwrap_or_default();
    let y = y.get((-lag).max(0) as usize..).unwrap_or_default();
    by_halves(0..x.len().min(y.len()), &|run| {
        x[run.clone()].iter().zip(&y[run]).map(|(x, y)| x * y.conj()).sum()
    })
}

/// The sample at `index`, or 0 outside the signal.
pub(super) fn sample(signal: &[Complex64], index: i64) -> Complex64 {
    let inside = usize::try_from(index).ok().and_then(|index| signal.get(index));
    inside.copied().unwrap_or_default()
}

/// The L2 norm of a signal's finite parts, also by halves.
pub(super) fn norm(signal: &[Complex64]) -> f64 {
    if signal.len() > RUN {
        let (first, second) = signal.split_at(signal.len() / 2);
        return norm(first).hypot(norm(second));
    }
    let mut norm = L2Norm::default();
    signal.iter().for_each(|&sample| norm.add(sample));
    norm.value()
}
