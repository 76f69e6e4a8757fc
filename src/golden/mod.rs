//! Compares a result with the expected one, and explains a mismatch.
//!
//! ```
//! use ambfunc::golden::{self, Cause};
//! use ambfunc::ndarray::array;
//!
//! let want = array![[1.0, 2.0, 3.0], [4.0, 5.0, 7.0]];
//! assert!(golden::compare(&want.mapv(|value| value as f32), &want).matches());
//!
//! let comparison = golden::compare(&(&want.t() * 0.5), &want);
//! assert_eq!(comparison.causes(), [Cause::Transposed, Cause::Scaled]);
//! println!("{comparison}");
//! ```

mod amplitude;
mod assertion;
mod cause;
mod diagnosis;
pub(crate) mod measure;
mod operand;
pub(crate) mod report;

use serde::Serialize;

use self::amplitude::Measure;
pub use self::assertion::{assert_matches, assert_matches_within};
pub use self::cause::Cause;
use self::measure::{Census, Region, WorstCell};
use self::operand::Cells;
pub use self::operand::Operand;
use crate::base::setting_name::VALUES;
use crate::base::values::Unit;

/// Compares two arrays at the tolerance of the coarser: 2e-6 if either is single, else 1e-13.
///
/// They match if their shapes are the same in MATLAB and `‖got - want‖ / ‖want‖` is within the
/// tolerance. Element types and storage orders may differ. A flat `got` with the right count takes
/// the shape of `want`, column-major. NaN never matches; equal infinities do, and so do two arrays
/// of zeros.
///
/// After a mismatch it searches for the [causes](Comparison::causes), which takes up to a few
/// seconds. For maps of powers or in dB, use [`compare_as`].
pub fn compare<'a>(got: impl Into<Operand<'a>>, want: impl Into<Operand<'a>>) -> Comparison {
    compare_as(got, want, Unit::Complex, None)
}

/// [`compare`] at a tolerance of your own, as a relative L2 error.
pub fn compare_within<'a>(
    got: impl Into<Operand<'a>>,
    want: impl Into<Operand<'a>>,
    tolerance: f64,
) -> Comparison {
    compare_as(got, want, Unit::Complex, Some(tolerance))
}

/// [`compare`] for maps whose real cells hold `values`. It judges the amplitudes that they stand
/// for, so that strong cells hide no weak ones, and an empty cell's level in dB does not count.
///
/// A complex array beside a real one counts by its magnitudes. For dB the tolerance, the usual one
/// or your own, is widened by the rounding of the stored levels. [`Unit::Complex`] judges the cells
/// as they are.
///
/// ```
/// use ambfunc::{Unit, golden, ndarray::array};
///
/// let want = array![1e9_f32, 300.0];
/// let got = array![1e9_f32, 0.0];
/// assert!(golden::compare(&got, &want).matches());
/// assert!(!golden::compare_as(&got, &want, Unit::Power, None).matches());
/// ```
pub fn compare_as<'a>(
    got: impl Into<Operand<'a>>,
    want: impl Into<Operand<'a>>,
    values: Unit,
    tolerance: Option<f64>,
) -> Comparison {
    Comparison::new(&got.into(), &want.into(), values, tolerance)
}

/// How two arrays compare. It displays as a report for people, and serialises as the JSON of
/// `ambfunc compare`.
#[derive(Clone, Debug, Serialize)]
#[must_use = "a comparison does nothing unless `matches` is asked"]
pub struct Comparison {
    #[serde(rename = "match")]
    matches: bool,
    error: f64,
    tolerance: f64,
    causes: Vec<Cause>,
    /// Other sets of as many causes that reproduce GOT.
    alternatives: Vec<Vec<Cause>>,
    /// The real and imaginary parts of the factor behind [`Cause::Scaled`].
    factor: Option<[f64; 2]>,
    got_shape: Vec<usize>,
    want_shape: Vec<usize>,
    worst: Option<WorstCell>,
    /// The count of GOT's cells that are NaN or infinite.
    not_finite: usize,
    #[serde(skip)]
    region: Option<Region>,
    #[serde(skip)]
    advice: Vec<(Cause, String)>,
    #[serde(skip)]
    remarks: Vec<String>,
    /// What GOT and WANT hold, if their amplitudes were judged.
    #[serde(skip)]
    measures: Option<[Measure; 2]>,
    /// Why a match may be none, with its settings as mentions.
    #[serde(skip)]
    doubt: Option<String>,
}

impl Comparison {
    /// Whether the shapes agree and the error is within the tolerance.
    pub fn matches(&self) -> bool {
        self.matches
    }

    /// The relative L2 error. It is NaN if the shapes differ or either array holds a NaN.
    pub fn error(&self) -> f64 {
        self.error
    }

    /// The largest error that would have matched.
    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// The index, from 0, of the cell that differs most. `None` if none differs, or the shapes do.
    pub fn worst_cell(&self) -> Option<&[usize]> {
        self.worst.as_ref().map(|worst| &worst.index[..])
    }

    /// The smallest set of causes that turns `want` into `got`. Empty after a match, or if none
    /// does.
    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    fn new(got: &Operand, want: &Operand, values: Unit, tolerance: Option<f64>) -> Self {
        let got = got.for_reading();
        let want = want.for_reading();
        let mut got = Cells::new(&got);
        let mut want = Cells::new(&want);
        let plain_tolerance =
            tolerance.unwrap_or(got.precision.tolerance().max(want.precision.tolerance()));
        let same_count = got.len() == want.len();
        // A row is not a column, but either may be a matrix that was flattened.
        let got_is_flat = got.has_one_axis() || (got.is_vector() && !want.is_vector());
        if same_count && got_is_flat && got.len() > 0 {
            got.shape.clone_from(&want.shape);
        } else if same_count && want.has_one_axis() && got.is_vector() {
            want.shape.clone_from(&got.shape);
        }

        let measures = Measure::stated(values, [&got, &want]);
        let rounding = measures.map_or(0.0, |measures| amplitude::rounding(measures, &got, &want));
        let tolerance = plain_tolerance + rounding;
        let got = got.measured(measures.map(|measures| measures[0]));
        let want = want.measured(measures.map(|measures| measures[1]));
        let in_got = Census::of(&got);
        let in_want = Census::of(&want);
        let same_shape = got.shape == want.shape;
        let (error, worst) =
            if same_shape { measure::difference(&got, &want) } else { (f64::NAN, None) };
        let mut comparison = Self {
            matches: error.is_finite() && error <= tolerance,
            error,
            tolerance,
            causes: Vec::new(),
            alternatives: Vec::new(),
            factor: None,
            got_shape: got.shape.clone(),
            want_shape: want.shape.clone(),
            worst,
            not_finite: in_got.nan_cells + in_got.infinite_cells,
            measures,
            doubt: None,
            region: None,
            advice: Vec::new(),
            remarks: Vec::new(),
        };
        if comparison.matches {
            if measures.is_none() && error > 0.0 {
                comparison.doubt = amplitude::doubt(&got, &want, in_want.norm.peak, tolerance);
            }
            return comparison;
        }
        if same_shape {
            comparison.region = Region::of(&got, &want, in_want.norm, tolerance);
        }
        comparison.remarks = if same_count {
            report::obstacles(&in_got, &in_want)
        } else {
            report::count_remark(got.len(), want.len(), got_is_flat).into_iter().collect()
        };
        if got.len() > 0 && want.len() > 0 {
            let stored = [got.measured(None), want.measured(None)];
            let stated = measures.map(|measures| (measures, error));
            let diagnosis = diagnosis::diagnose(&stored, got_is_flat, stated, plain_tolerance);
            comparison.adopt(diagnosis, same_count);
        }
        comparison
    }

    fn adopt(&mut self, diagnosis: diagnosis::Diagnosis, same_count: bool) {
        let Some((best, others)) = diagnosis.explanations.split_first() else {
            if diagnosis.match_as_db {
                let values = VALUES.set_to("db");
                self.remarks =
                    vec![format!("If the cells are in dB, their amplitudes match: give {values}.")];
            } else if same_count && self.remarks.is_empty() {
                self.remarks.push(self.unexplained(diagnosis.cut_short));
            }
            return;
        };
        self.remarks.clear();
        self.causes.clone_from(&best.causes);
        self.alternatives = others.iter().map(|other| other.causes.clone()).collect();
        self.factor = best.factor().map(|factor| [factor.re, factor.im]);
        self.advice = best.advice();
    }
}
