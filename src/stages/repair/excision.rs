//! The one rule for impulses, spurs and band edges: a part of the time or of the spectrum where the
//! residue stands far over its usual level is weighted by the inverse of its power.

/// A part stands out if it is this many standard deviations of noise over the usual level, and at
/// least twice as strong.
const LEAST_DEVIATIONS: f64 = 8.0;
const LEAST_RATIO: f64 = 2.0;
/// Nothing is weighted unless the excess of those parts is this share of the residue.
const LEAST_EXCESS: f64 = 0.01;
/// The medians are taken from about this many parts.
const SAMPLED_PARTS: usize = 2048;

/// A weight for each part, if any stands out.
///
/// Each of the residue's `powers` is a sum of this many independent `looks`. `signal` has the
/// transmitter's power in each part. The usual level is measured where that power lies, and not in
/// a stop band or a pause. A strong echo has the transmitter's shape, so the level rises with it.
pub(super) fn weights(powers: &[f64], signal: &[f64], looks: usize) -> Option<Vec<f64>> {
    let sampled = || {
        let parts = powers.iter().zip(signal).step_by(powers.len().div_ceil(SAMPLED_PARTS));
        parts.filter(|(_, signal)| **signal > 0.0)
    };
    let floor = weighted_median(sampled().map(|(&power, &signal)| [power, signal]))?;
    let share = weighted_median(sampled().map(|(&power, &signal)| [power / signal, signal]))?;
    let threshold = LEAST_RATIO.max(1.0 + LEAST_DEVIATIONS / (looks as f64).sqrt());

    let weight = |(&power, &signal): (&f64, &f64)| {
        let level = floor.max(share * signal);
        if power > threshold * level { level / power } else { 1.0 }
    };
    let weights: Vec<_> = powers.iter().zip(signal).map(weight).collect();
    (floor > 0.0 && excess(powers, &weights) > LEAST_EXCESS).then_some(weights)
}

/// The share of the `powers` that these `weights` take away.
pub(super) fn excess(powers: &[f64], weights: &[f64]) -> f64 {
    let taken: f64 = powers.iter().zip(weights).map(|(power, weight)| power * (1.0 - weight)).sum();
    taken / powers.iter().sum::<f64>()
}

/// The share of the time or of the band that these `weights` take away.
pub(super) fn lost_share(weights: Option<&[f64]>) -> f64 {
    weights.map_or(0.0, |weights| 1.0 - weights.iter().sum::<f64>() / weights.len() as f64)
}

/// `pick` of each value and its neighbours up to this `reach`.
pub(super) fn spread(values: &[f64], reach: usize, pick: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let near =
        |index: usize| &values[index.saturating_sub(reach)..values.len().min(index + reach + 1)];
    (0..values.len()).map(|index| near(index).iter().copied().fold(values[index], &pick)).collect()
}

/// Of pairs of a value and its weight. `None` if there are none, or if a weight is NaN.
fn weighted_median(pairs: impl Iterator<Item = [f64; 2]>) -> Option<f64> {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    let mut left = pairs.iter().map(|[_, weight]| weight).sum::<f64>() / 2.0;
    pairs.into_iter().find_map(|[value, weight]| {
        left -= weight;
        (left <= 0.0).then_some(value)
    })
}
