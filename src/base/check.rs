//! The one measure of how far a result is from another, and the verdict on it.

use std::fmt;

use num_complex::Complex64;
use serde::Serialize;

use crate::array::Precision;

/// A comparison of a complex result with the double-precision reference.
///
/// It displays as the verdict, such as `error 1.3e-7 against the reference, within 2e-6`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The relative L2 error.
    pub error: f64,
    /// The largest error that passes.
    pub tolerance: f64,
    /// NaN never passes.
    pub passed: bool,
}

impl Check {
    pub(crate) fn new(error: f64, precision: Precision) -> Self {
        let tolerance = precision.tolerance();
        Self { error, tolerance, passed: error <= tolerance }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { error, tolerance, passed } = self;
        let verdict = if *passed { "within" } else { "FAILED: not within" };
        write!(f, "error {error:.1e} against the reference, {verdict} {tolerance:e}")
    }
}

/// The norm of the finite parts of some cells, as `peak·√squares`, so that no square overflows
/// or underflows.
#[derive(Clone, Copy, Default)]
pub(crate) struct L2Norm {
    pub peak: f64,
    pub squares: f64,
}

impl L2Norm {
    pub fn add(&mut self, cell: Complex64) {
        self.add_part(cell.re);
        self.add_part(cell.im);
    }

    fn add_part(&mut self, part: f64) {
        let size = part.abs();
        if size == 0.0 || !size.is_finite() {
            return;
        }
        if size > self.peak {
            self.squares = 1.0 + self.squares * (self.peak / size).powi(2);
            self.peak = size;
        } else {
            self.squares += (size / self.peak).powi(2);
        }
    }

    pub fn value(self) -> f64 {
        self.peak * self.squares.sqrt()
    }

    fn over(self, divisor: Self) -> f64 {
        if self.peak == 0.0 {
            return 0.0;
        }
        self.peak / divisor.peak * (self.squares / divisor.squares).sqrt()
    }
}

/// `‖got - want‖ / ‖want‖`, taken cell by cell. It is NaN if any cell is.
#[derive(Clone, Copy, Default)]
pub(crate) struct RelativeError {
    difference: L2Norm,
    want: L2Norm,
    /// The sum of the gaps that are NaN or infinite.
    not_finite: f64,
}

impl RelativeError {
    pub fn add(&mut self, got: Complex64, want: Complex64) {
        self.want.add(want);
        self.add_gap(got.re, want.re);
        self.add_gap(got.im, want.im);
    }

    fn add_gap(&mut self, got: f64, want: f64) {
        let gap = gap(got, want);
        if gap.is_finite() {
            self.difference.add_part(gap);
        } else if got.is_finite() && want.is_finite() {
            // The subtraction overflowed. Four halves have the square of the whole.
            for _ in 0..4 {
                self.difference.add_part(got / 2.0 - want / 2.0);
            }
        } else {
            self.not_finite += gap;
        }
    }

    pub fn want_norm(&self) -> f64 {
        self.want.value()
    }

    pub fn value(&self) -> f64 {
        self.difference.over(self.want) + self.not_finite
    }

    /// The error relative to the larger of `‖want‖` and `least_norm`.
    pub fn with_least_norm(&self, least_norm: f64) -> f64 {
        // A norm that overflowed would make every error 0.
        let least = L2Norm { peak: least_norm.clamp(0.0, f64::MAX), squares: 1.0 };
        self.difference.over(self.want).min(self.difference.over(least)) + self.not_finite
    }
}

/// `|got - want|`, which is 0 for equal infinities.
pub(crate) fn gap(got: f64, want: f64) -> f64 {
    if got == want { 0.0 } else { (got - want).abs() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_of(got: [f64; 2], want: [f64; 2]) -> RelativeError {
        let mut error = RelativeError::default();
        for (got, want) in got.into_iter().zip(want) {
            error.add(got.into(), want.into());
        }
        error
    }

    #[test]
    fn the_error_does_not_depend_on_the_scale() {
        for scale in [1e-300, 1e-170, 1.0, 1e170, 4e307] {
            let error = error_of([3.0 * scale, -4.0 * scale], [3.0 * scale, 4.0 * scale]);
            assert!((error.value() - 1.6).abs() < 1e-15, "{scale}");
            assert!((error.with_least_norm(scale) - 1.6).abs() < 1e-15, "{scale}");
        }
    }

    #[test]
    fn a_least_norm_takes_the_place_of_a_smaller_one() {
        let error = error_of([1.0, 0.0], [0.0, 0.0]);
        assert_eq!(error.value(), f64::INFINITY);
        assert_eq!(error.with_least_norm(4.0), 0.25);
        assert!(error_of([1e308, 0.0], [0.0, 0.0]).with_least_norm(f64::INFINITY) > 0.5);
    }

    #[test]
    fn nan_never_passes() {
        let error = error_of([1.0, f64::NAN], [1.0, f64::NAN]).with_least_norm(1.0);
        let check = Check::new(error, Precision::Single);
        assert!(!check.passed);
        assert_eq!(check.to_string(), "error NaN against the reference, FAILED: not within 2e-6");
    }
}
