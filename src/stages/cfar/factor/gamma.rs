//! The gamma distribution of a sum of exponential powers, in the logarithm of its value.

use std::f64::consts::TAU;

/// Above this shape the tails come from an expansion, whose relative error is then under 1e-6.
const LARGEST_SUMMED_SHAPE: f64 = 200.0;

/// The distribution of t = ln(X / E[X]), where X is the sum of `shape` exponential powers.
#[derive(Clone, Copy)]
pub(super) struct LogGamma {
    shape: f64,
    /// The logarithm of the density at t = 0.
    ln_peak: f64,
}

/// P(T < t) and P(T > t). The smaller one keeps its relative accuracy.
pub(super) struct Tails {
    pub lower: f64,
    pub upper: f64,
}

impl LogGamma {
    pub fn new(shape: f64) -> Self {
        // The two are the same, but the first would cancel for a large shape.
        let ln_peak = if shape <= LARGEST_SUMMED_SHAPE {
            shape * (shape.ln() - 1.0) - libm::lgamma(shape)
        } else {
            0.5 * (shape / TAU).ln() - 1.0 / (12.0 * shape)
        };
        Self { shape, ln_peak }
    }

    pub fn ln_density(self, t: f64) -> f64 {
        self.ln_peak - self.shape * (t.exp_m1() - t)
    }

    pub fn tails(self, t: f64) -> Tails {
        let is_summed = self.shape <= LARGEST_SUMMED_SHAPE;
        let far = if is_summed { self.summed_tail(t) } else { self.expanded_tail(t) };
        let (lower, upper) = if t < 0.0 { (far, 1.0 - far) } else { (1.0 - far, far) };
        Tails { lower, upper }
    }

    /// The tail on the far side of `t` from 0, as Poisson probabilities from the largest on.
    fn summed_tail(self, t: f64) -> f64 {
        let x = self.shape * t.exp();
        let ratio = |j: f64| if t < 0.0 { x / (self.shape + j) } else { (self.shape - j) / x };
        let mut term = self.ln_density(t).exp() / x.max(self.shape);
        let mut sum = 0.0;
        let mut j = 0.0;
        while term > f64::EPSILON * sum {
            sum += term;
            j += 1.0;
            term *= ratio(j);
        }
        sum
    }

    /// The same tail, by the first two terms of Temme's uniform expansion.
    fn expanded_tail(self, t: f64) -> f64 {
        let eta = (2.0 * (t.exp_m1() - t)).sqrt().copysign(t);
        let (lambda, shape) = (t.exp_m1(), self.shape);
        // Both coefficients cancel near 0, so their series are used there.
        let [c0, c1] = if t.abs() < 1e-2 {
            [-1.0 / 3.0 + eta / 12.0 - 2.0 * eta * eta / 135.0, -1.0 / 540.0 - eta / 288.0]
        } else {
            let of_lambda = lambda.powi(-3) + lambda.powi(-2) + 1.0 / (12.0 * lambda);
            [1.0 / lambda - 1.0 / eta, eta.powi(-3) - of_lambda]
        };
        let correction =
            (-0.5 * shape * eta * eta).exp() / (TAU * shape).sqrt() * (c0 + c1 / shape);
        let normal = 0.5 * libm::erfc(eta.abs() * (0.5 * shape).sqrt());
        (if t < 0.0 { normal - correction } else { normal + correction }).max(0.0)
    }
}
