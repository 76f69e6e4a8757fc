//! Threshold factors. On exponential noise, a factor α on the estimate Z gives Pfa = E[exp(-αZ)].

/// For the mean of `cells`: Pfa = (1 + α/N)^-N.
pub(super) fn cell_averaging(cells: usize, pfa: f64) -> f64 {
    cells as f64 * (-pfa.ln() / cells as f64).exp_m1()
}

/// For the larger of the means of `n` and of `m` cells.
pub(super) fn greatest_of(n: usize, m: usize, pfa: f64) -> f64 {
    one_of_two(n, m, pfa, |own, other| chance_below(other, own))
}

/// For the smaller of the means of `n` and of `m` cells.
pub(super) fn smallest_of(n: usize, m: usize, pfa: f64) -> f64 {
    one_of_two(n, m, pfa, chance_below)
}

/// For the `rank`-th weakest of `cells`: Pfa = Π (N-i) / (N-i+α) over i < rank.
pub(super) fn order_statistic(cells: usize, rank: usize, pfa: f64) -> f64 {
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

/// ln(x·(x+1)···(x+count-1)). Past the first few factors it is Stirling's series, so any count
/// costs the same.
fn ln_rising(x: f64, count: usize) -> f64 {
    let direct = count.min((32.0 - x).max(0.0) as usize);
    let head: f64 = (0..direct).map(|index| x + index as f64).product();
    let x = x + direct as f64;
    let count = (count - direct) as f64;
    let series = |x: f64| (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * x * x)) / (x * x)) / x;
    let tail = (x - 0.5) * (count / x).ln_1p() + count * ((x + count).ln() - 1.0);
    head.ln() + tail + (series(x + count) - series(x))
}

/// The factor at which the falling function `ln_pfa` reaches ln(`pfa`), by the Illinois method on
/// its logarithm.
fn solve(pfa: f64, guess: f64, ln_pfa: impl Fn(f64) -> f64) -> f64 {
    /// The relative error in Pfa that is left.
    const TOLERANCE: f64 = 1e-9;
    let point = |at: f64| (at, ln_pfa(at.exp()) - pfa.ln());
    let mut new = point(guess.ln());
    let mut old = new;
    let mut step = 0.25f64.copysign(new.1);
    while new.1.abs() > TOLERANCE && (new.1 > 0.0) == (old.1 > 0.0) {
        old = new;
        new = point(new.0 + step);
        step *= 2.0;
    }
    while new.1.abs() > TOLERANCE && (new.0 - old.0).abs() > 1e-12 {
        // A probability that underflowed gives no slope.
        let fraction = if (new.1 - old.1).is_finite() { new.1 / (new.1 - old.1) } else { 0.5 };
        let next = point(new.0 + fraction * (old.0 - new.0));
        old = if (next.1 > 0.0) == (new.1 > 0.0) { (old.0, old.1 / 2.0) } else { new };
        new = next;
    }
    new.0.exp()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn factors_of_single_cells_have_their_closed_forms_at_any_probability() {
        for pfa in [1e-100f64, 1e-30, 1e-6, 0.3, 0.99] {
            // The smaller of two cells has Pfa = 2/(2+α), and the larger 2/((1+α)(2+α)).
            let smaller = 2.0 / pfa - 2.0;
            let larger = (0.25 + 2.0 / pfa).sqrt() - 1.5;
            assert_relative_eq!(smallest_of(1, 1, pfa), smaller, max_relative = 1e-6);
            assert_relative_eq!(order_statistic(2, 1, pfa), smaller, max_relative = 1e-6);
            assert_relative_eq!(greatest_of(1, 1, pfa), larger, max_relative = 1e-6);
            assert_relative_eq!(order_statistic(2, 2, pfa), larger, max_relative = 1e-6);
        }
    }

    #[test]
    fn factors_are_ordered_for_any_counts() {
        for pfa in [1e-100, 1e-6, 0.5, 1.0 - f64::EPSILON] {
            for (n, m) in [(1, 2), (1, 100_000), (40, 41), (500, 500), (131_000, 131_000)] {
                let [low, high] = [greatest_of(n, m, pfa), smallest_of(n, m, pfa)];
                assert!(
                    0.0 < low && low <= high && high.is_finite(),
                    "{n} {m} {pfa}: {low} {high}"
                );
                assert!(order_statistic(n + m, m, pfa).is_normal());
            }
        }
    }
}
