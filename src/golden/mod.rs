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
mod weak_cells;

use serde::Serialize;

use self::amplitude::Measure;
pub use self::assertion::{assert_matches, assert_matches_within};
pub use self::cause::Cause;
use self::diagnosis::Explanation;
use self::measure::{CellSummary, Region, WorstCell};
use self::operand::Cells;
pub use self::operand::Operand;
use crate::base::setting_name::VALUES;
use crate::base::values::Unit;

/// Compares two arrays at the tolerance of the coarser: 2e-6 if either is single, else 1e-13.
///
/// They match if their shapes are the same in MATLAB and `‖got - want‖ / ‖want‖` is within the
/// tolerance. Element types and storage orders may differ. A flat `got` with the right count takes
/// the shape of `want`, column-major. NaN never matches; equal infinities do, and so do two arrays
/// of zeros. Two real maps whose weak cells differ by more than rounding do not match either,
/// however far their strongest cells outweigh those.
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
/// let want = array![20.0, -310.0];
/// let got = array![20.0, -295.0];
/// assert!(!golden::compare(&got, &want).matches());
/// assert!(golden::compare_as(&got, &want, Unit::Db, None).matches());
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

        let arrays = [got, want];
        let measures = Measure::stated(values, arrays.each_ref());
        let mut comparison = Self::judge(&arrays, measures, plain_tolerance);
        if comparison.matches
            && comparison.error > 0.0
            && measures.is_none()
            && let Some(cells) = weak_cells::hidden_differences(&arrays, plain_tolerance)
        {
            comparison = Self::judge(&arrays, Some([Measure::Power; 2]), plain_tolerance);
            comparison.matches = false;
            comparison.remarks.push(report::weak_cells_remark(cells, arrays[1].len()));
        }
        if !comparison.matches {
            comparison.explain(&arrays, got_is_flat, plain_tolerance);
        }
        comparison
    }

    /// The verdict on GOT and WANT, with no explanation yet.
    fn judge(arrays: &[Cells; 2], measures: Option<[Measure; 2]>, plain_tolerance: f64) -> Self {
        let [got, want] = arrays;
        let rounding = measures.map_or(0.0, |measures| amplitude::rounding(measures, got, want));
        let tolerance = plain_tolerance + rounding;
        let [got, want] = &Cells::both_measured(arrays, measures);
        let in_got = CellSummary::of(got);
        let (error, worst) =
            if got.shape == want.shape { measure::difference(got, want) } else { (f64::NAN, None) };
        Self {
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
            region: None,
            advice: Vec::new(),
            remarks: Vec::new(),
        }
    }

    /// Adds where the arrays differ, and the causes or else remarks.
    fn explain(&mut self, arrays: &[Cells; 2], got_is_flat: bool, plain_tolerance: f64) {
        let [got, want] = &Cells::both_measured(arrays, self.measures);
        let [in_got, in_want] = [got, want].map(CellSummary::of);
        if got.shape == want.shape {
            self.region = Region::of(got, want, in_want.norm, self.tolerance);
        }
        let same_count = got.len() == want.len();
        let mut remarks = if same_count {
            report::contents_remarks(&in_got, &in_want)
        } else {
            Vec::from_iter(report::count_remark(got.len(), want.len(), got_is_flat))
        };
        if got.len() > 0 && want.len() > 0 {
            let stated = self.measures.map(|measures| (measures, self.error));
            let diagnosis = diagnosis::diagnose(arrays, got_is_flat, stated, plain_tolerance);
            if let Some((best, others)) = diagnosis.explanations.split_first() {
                return self.adopt(best, others);
            }
            if diagnosis.match_as_db {
                let values = VALUES.set_to("db");
                remarks =
                    vec![format!("If the cells are in dB, their amplitudes match: give {values}.")];
            } else if same_count && remarks.is_empty() {
                remarks.push(self.unexplained(diagnosis.cut_short));
            }
        }
        self.remarks.extend(remarks);
    }

    fn adopt(&mut self, best: &Explanation, others: &[Explanation]) {
        self.causes.clone_from(&best.causes);
        self.alternatives = others.iter().map(|other| other.causes.clone()).collect();
        self.factor = best.factor().map(|factor| [factor.re, factor.im]);
        self.advice = best.advice();
    }
}
