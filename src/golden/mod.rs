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
mod rounding;
mod weak_cells;
mod workspace;

use serde::Serialize;

use self::amplitude::Measure;
pub use self::assertion::{assert_matches, assert_matches_within};
pub use self::cause::Cause;
use self::diagnosis::Diagnosis;
use self::measure::{CellSummary, Region, WorstCell};
use self::operand::Cells;
pub use self::operand::Operand;
use self::rounding::{Printed, Rounding};
pub use self::workspace::{WorkspaceComparison, compare_workspaces};
use crate::array::AnyArray;
use crate::base::setting_name::VALUES;
use crate::base::values::Unit;

const AS_POWERS: Option<[Measure; 2]> = Some([Measure::Power; 2]);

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

/// The largest relative L2 error that printing has given to the amplitudes of an `array` whose real
/// cells hold `values`. It is 0 if the numbers have all their digits.
pub(crate) fn error_of_printing(array: &AnyArray, values: Unit) -> f64 {
    let cells = [Cells::new(array), Cells::new(array)];
    let measures = Measure::stated(values, cells.each_ref());
    Printed::of(&cells).map_or(0.0, |printed| printed.error_bound(measures) / 2.0)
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
    rounding: Option<Rounding>,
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

    /// With [`Cause::Rounding`], a tolerance that allows for the digits that were printed.
    pub fn tolerance_for_rounding(&self) -> Option<f64> {
        self.rounding.as_ref().map(|rounding| rounding.tolerance)
    }

    /// GOT's shape, which is WANT's if it is flat.
    pub(crate) fn got_shape(&self) -> &[usize] {
        &self.got_shape
    }

    pub(crate) fn add_remark(&mut self, remark: &str) {
        self.remarks.push(remark.into());
    }

    /// Takes causes that the inputs have shown, each with its advice, unless the arrays alone have
    /// shown fewer. An `alternative` gives the same array.
    /// The `factor` is that of [`Cause::Scaled`].
    pub(crate) fn offer_causes(
        &mut self,
        mut advice: Vec<(Cause, String)>,
        alternative: Option<Vec<Cause>>,
        factor: [f64; 2],
    ) {
        if advice.is_empty() {
            return;
        }
        advice.extend(self.advice.iter().filter(|(cause, _)| *cause == Cause::Rounding).cloned());
        let mut causes: Vec<_> = advice.iter().map(|&(cause, _)| cause).collect();
        causes.sort();
        causes.dedup();
        if (1..causes.len()).contains(&self.causes.len()) {
            return;
        }
        self.alternatives.insert(0, std::mem::take(&mut self.causes));
        self.alternatives.extend(alternative.filter(|other| !self.alternatives.contains(other)));
        self.alternatives.retain(|other| other.len() == causes.len() && *other != causes);
        self.factor = causes.contains(&Cause::Scaled).then_some(factor);
        (self.causes, self.advice) = (causes, advice);
        self.remarks.clear();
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
        if same_count && got_is_flat && (got.len() > 0 || got.has_one_axis()) {
            got.shape.clone_from(&want.shape);
        } else if same_count && want.has_one_axis() && got.is_vector() {
            want.shape.clone_from(&got.shape);
        }

        let arrays = [got, want];
        let measures = Measure::stated(values, arrays.each_ref());
        let mut comparison = Self::judge(&arrays, measures, plain_tolerance);
        if let Some(cells) = comparison.hidden_differences(&arrays) {
            comparison = Self::judge(&arrays, AS_POWERS, plain_tolerance);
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
            rounding: None,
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

    /// How many weak cells differ, if the strong cells would let the arrays pass as a match or as
    /// merely printed.
    fn hidden_differences(&self, arrays: &[Cells; 2]) -> Option<usize> {
        let Self { measures, error, tolerance, .. } = *self;
        if measures.is_some()
            || error == 0.0
            || !error.is_finite()
            || arrays.iter().any(Cells::is_complex)
        {
            return None;
        }
        if self.matches {
            return weak_cells::hidden_differences(arrays, tolerance);
        }
        let printed = Printed::of(arrays).filter(|printed| {
            printed.explains(None, tolerance) && !printed.explains(AS_POWERS, tolerance)
        })?;
        weak_cells::hidden_differences(arrays, tolerance + printed.error_bound(None))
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
            let diagnosis = self.find_causes(arrays, got_is_flat, plain_tolerance);
            if !self.causes.is_empty() {
                return;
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

    /// Tries rounding alone, then faults at the usual tolerance, and then faults beside rounding.
    fn find_causes(&mut self, arrays: &[Cells; 2], got_is_flat: bool, tolerance: f64) -> Diagnosis {
        let Self { measures, error, .. } = *self;
        let printed = Printed::of(arrays)
            .map(|printed| (self.tolerance + printed.error_bound(measures), printed));
        if let Some((bound, printed)) = &printed
            && error.is_finite()
            && printed.explains(measures, self.tolerance)
        {
            self.add_rounding(printed.rounding((2.0 * error).min(*bound).max(error), true), arrays);
            return Diagnosis::default();
        }
        let stated = measures.map(|measures| (measures, error));
        let exact = diagnosis::diagnose(arrays, got_is_flat, stated, tolerance, None);
        self.adopt(&exact);
        let is_open = self.causes.is_empty() && !exact.match_as_db;
        let Some((bound, printed)) = printed.filter(|_| is_open) else { return exact };
        let rounded = diagnosis::diagnose(arrays, got_is_flat, stated, tolerance, Some(&printed));
        self.adopt(&rounded);
        if !self.causes.is_empty() {
            self.add_rounding(printed.rounding(bound, false), arrays);
        }
        rounded
    }

    fn adopt(&mut self, diagnosis: &Diagnosis) {
        let Some((best, others)) = diagnosis.explanations.split_first() else { return };
        self.causes.clone_from(&best.causes);
        self.alternatives = others.iter().map(|other| other.causes.clone()).collect();
        self.factor = best.factor().map(|factor| [factor.re, factor.im]);
        self.advice = best.advice();
    }

    fn add_rounding(&mut self, rounding: Rounding, arrays: &[Cells; 2]) {
        let has_lost_cells = self.causes.is_empty()
            && self.measures.is_none()
            && weak_cells::hidden_differences(arrays, rounding.tolerance).is_some();
        if has_lost_cells {
            self.remarks.push(format!(
                "The weakest cells have lost all their digits, so that tolerance also needs {}.",
                VALUES.set_to("magnitude")
            ));
        }
        self.causes.push(Cause::Rounding);
        self.alternatives.iter_mut().for_each(|causes| causes.push(Cause::Rounding));
        self.advice.push((Cause::Rounding, rounding.advice.clone()));
        self.rounding = Some(rounding);
    }
}
