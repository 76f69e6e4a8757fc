//! Factors in closed form. On exponential noise, α times the estimate Z gives Pfa = E[exp(-αZ)].

use super::{Estimator, ln_rising, solve};

pub(super) fn factor(estimator: Estimator, pfa: f64) -> f64 {
    match estimator {
        Estimator::Mean(cells) => cell_averaging(cells, pfa),
        Estimator::GreatestOf([n, m]) => {
            one_of_two(n, m, pfa, |own, other| chance_below(other, own))
        }
        Estimator::SmallestOf([n, m]) => one_of_two(n, m, pfa, chance_below),
        Estimator::OrderStatistic { cells, rank } => order_statistic(cells, rank, pfa),
    }
}

/// For the mean of `cells`: Pfa = (1 + α/N)^-N.
pub(super) fn cell_averaging(cells: usize, pfa: f64) -> f64 {
    cells as f64 * (-pfa.ln() / cells as f64).exp_m1()
}

/// For the `rank`-th weakest of `cells`: Pfa = Π (N-i) / (N-i+α) over i < rank.
fn order_statistic(cells: usize, rank: usize, pfa: f64) -> f64 {
    let least = (cells - rank + 1) as f64;
    solve(pfa, cell_averaging(cells, pfa), |factor| {
        ln_rising(least, rank) - ln_rising(least + factor, rank)
    })
}

/// A gamma distribution. The mean of n cells has the shape n and the rate n.
#[derive(Clone, Copy)]
struct Gamma {
    shape: usize,
    rate: f64,
}

/// Weighting a mean of n cells by exp(-αZ) scales its density by (1 + α/n)^-n and raises its rate
/// by α. So each half adds that scale to Pfa, times the chance that it `is_chosen` at the raised
/// rate.
fn one_of_two(n: usize, m: usize, pfa: f64, is_chosen: impl Fn(Gamma, Gamma) -> f64) -> f64 {
    solve(pfa, cell_averaging(n + m, pfa), |factor| {
        let share = |own: usize, other: usize| {
            let scale = (-(own as f64) * (factor / own as f64).ln_1p()).exp();
            let raised = Gamma { shape: own, rate: own as f64 + factor };
            scale * is_chosen(raised, Gamma { shape: other, rate: other as f64 })
        };
        (share(n, m) + share(m, n)).ln()
    })
}

/// P(a < b): of the first n + m - 1 events of two Poisson processes, at least n are the first
/// one's.
fn chance_below(a: Gamma, b: Gamma) -> f64 {
    // Only the smaller tail is summed, from its largest term on, which takes about √(n + m) terms.
    let tail = |a: Gamma, b: Gamma| {
        let [n, m] = [a.shape, b.shape];
        let odds = a.rate / b.rate;
        let ln_choices = ln_rising(m as f64, n) - ln_rising(1.0, n);
        let mut term =
            (ln_choices - n as f64 * odds.recip().ln_1p() - (m - 1) as f64 * odds.ln_1p()).exp();
        let mut sum = 0.0;
        for step in 1..=m {
            sum += term;
            term *= (m - step) as f64 / (n + step) as f64 * odds;
            if term <= f64::EPSILON * sum {
                break;
            }
        }
        sum
    };
    if a.shape as f64 / a.rate >= b.shape as f64 / b.rate { tail(a, b) } else { 1.0 - tail(b, a) }
}
