//! Factors for cells that sum K powers, by quadrature.
//!
//! Pfa = E[P(X > αZ)] for the cell X and the estimate Z. In t = ln Z the integrand is smooth and
//! falls quickly on both sides, so the trapezoidal rule needs only a few dozen nodes. Their
//! weights do not depend on α.

use super::gamma::{LogGamma, Tails};
use super::{Estimator, ln_rising, one_look, solve};

/// Nodes whose density is below this fraction of Pfa are left out.
const NEGLIGIBLE: f64 = 1e-8;

pub(super) fn factor(estimator: Estimator, pfa: f64, looks: usize) -> f64 {
    let looks = looks as f64;
    let nodes = nodes(estimator, looks, (NEGLIGIBLE * pfa).ln());
    let total: f64 = nodes.iter().map(|(_, weight)| weight).sum();
    let cell = LogGamma::new(looks);
    let guess = one_look::cell_averaging(estimator.cells(), pfa).powf(looks.sqrt().recip());
    solve(pfa, guess, |factor| {
        let shift = factor.ln();
        let sum: f64 = nodes.iter().map(|(t, weight)| weight * cell.tails(t + shift).upper).sum();
        (sum / total).ln()
    })
}

/// Evenly spaced values of t with their densities, wherever the density's logarithm is above
/// `floor`. The noise's mean is at t = 0.
fn nodes(estimator: Estimator, looks: f64, floor: f64) -> Vec<(f64, f64)> {
    // N cells hold the information NK about t, and the weakest r of them no more than rK². The
    // cell under test adds K. No peak of the integrand is narrower than that allows.
    let cells = estimator.cells() as f64;
    let informative = match estimator {
        Estimator::OrderStatistic { rank, .. } => cells.min(rank as f64 * looks),
        _ => cells,
    };
    let step = ((informative + 1.0) * looks).sqrt().recip().min(0.25);
    let ln_density = ln_density(estimator, looks);
    let mut nodes = Vec::new();
    for (mut t, step) in [(0.0, step), (-step, -step)] {
        let mut previous = ln_density(t - step);
        loop {
            let density = ln_density(t);
            if density > floor {
                nodes.push((t, density.exp()));
            } else if density <= previous {
                break;
            }
            previous = density;
            t += step;
        }
    }
    nodes
}

/// The logarithm of the density of t.
fn ln_density(estimator: Estimator, looks: f64) -> Box<dyn Fn(f64) -> f64> {
    let mean_of = |cells: usize| LogGamma::new(cells as f64 * looks);
    // One mean is at t, and the other lies on the side that is not chosen.
    let one_of_two = |counts: [usize; 2], beyond: fn(Tails) -> f64| {
        let [a, b] = counts.map(mean_of);
        let share = move |own: LogGamma, other: LogGamma, t: f64| {
            own.ln_density(t).exp() * beyond(other.tails(t))
        };
        Box::new(move |t| (share(a, b, t) + share(b, a, t)).ln())
    };
    match estimator {
        Estimator::Mean(cells) => {
            let mean = mean_of(cells);
            Box::new(move |t| mean.ln_density(t))
        }
        Estimator::GreatestOf(counts) => one_of_two(counts, |tails| tails.lower),
        Estimator::SmallestOf(counts) => one_of_two(counts, |tails| tails.upper),
        Estimator::OrderStatistic { cells, rank } => {
            // One cell is at t, with r - 1 below it and N - r above it.
            let [below, above] = [rank - 1, cells - rank];
            let ln_ways = ln_rising(above as f64 + 1.0, rank) - ln_rising(1.0, below);
            let ln_power = |chance: f64, n| if n == 0 { 0.0 } else { n as f64 * chance.ln() };
            let cell = mean_of(1);
            Box::new(move |t| {
                let Tails { lower, upper } = cell.tails(t);
                ln_ways + cell.ln_density(t) + ln_power(lower, below) + ln_power(upper, above)
            })
        }
    }
}
