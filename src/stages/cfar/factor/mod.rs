//! Threshold factors: the α for which a cell of noise exceeds α times the estimate with
//! probability Pfa.

mod gamma;
mod many_looks;
mod one_look;

/// How a cell's noise is estimated, with the counts of its training cells.
#[derive(Clone, Copy, Debug)]
pub(super) enum Estimator {
    Mean(usize),
    /// The larger of two means.
    GreatestOf([usize; 2]),
    /// The smaller of two means.
    SmallestOf([usize; 2]),
    /// The `rank`-th weakest of the cells.
    OrderStatistic {
        cells: usize,
        rank: usize,
    },
}

impl Estimator {
    /// The factor for independent cells that are each the sum of `looks` exponential powers.
    pub fn factor(self, pfa: f64, looks: usize) -> f64 {
        if looks == 1 { one_look::factor(self, pfa) } else { many_looks::factor(self, pfa, looks) }
    }

    fn cells(self) -> usize {
        match self {
            Self::Mean(cells) | Self::OrderStatistic { cells, .. } => cells,
            Self::GreatestOf([n, m]) | Self::SmallestOf([n, m]) => n + m,
        }
    }
}

/// The factor for noise whose mean is known.
pub(crate) fn over_known_noise(pfa: f64, looks: usize) -> f64 {
    Estimator::Mean(1 << 16).factor(pfa, looks)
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
mod tests;
