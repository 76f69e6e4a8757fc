//! Finds the smallest set of causes that turns WANT into GOT.
//!
//! A hypothesis predicts any one cell cheaply, so a wrong one is dropped after two or three cells
//! and a million can be tried. A right one is checked on every cell. All of them take Doppler to
//! run down, and are tried on the transposed arrays too.

mod advice;
mod array_advice;
mod fit;
mod map_faults;
mod snapshots;
mod step;
mod transform;
mod transform_faults;
mod unit_faults;
mod view;
mod window_faults;

use std::f64::consts::LN_10;

use num_complex::Complex64;

use self::fit::{Observed, Verdict};
use self::step::{ArrayStep, Dims};
use self::unit_faults::Measures;
use self::view::MapView;
use self::window_faults::NamedWindow;
use super::Cause;
use super::amplitude::Measure;
use super::measure::{CellSummary, difference};
use super::operand::Cells;
use super::rounding::Printed;

/// Fewer cells could fit one of so many hypotheses by chance.
const MIN_CELLS: usize = 8;
/// The most cells for which three double-precision copies are made: 768 MiB in all.
const MAX_CELLS: usize = 1 << 24;
/// The most causes in one explanation, not counting a scale factor.
const MAX_CAUSES: usize = 5;
/// The cells that all hypotheses together may look at, beside a few passes over the array.
const EFFORT: usize = 1 << 25;

/// What the search found.
#[derive(Clone, Debug, Default)]
pub(super) struct Diagnosis {
    /// The smallest sets of causes that reproduce GOT, the likeliest first.
    pub explanations: Vec<Explanation>,
    /// Whether the search stopped at a limit, with hypotheses left.
    pub cut_short: bool,
    /// Whether the arrays would match if they were said to be in dB.
    pub match_as_db: bool,
}

/// Faults that together reproduce GOT.
#[derive(Clone, Debug)]
pub(super) struct Explanation {
    pub causes: Vec<Cause>,
    faults: Vec<Fault>,
    /// WANT's dimensions, with Doppler first.
    dims: Dims,
    /// Whether Doppler runs across the rows.
    across: bool,
}

/// A cause with the details that the advice needs.
#[derive(Clone, Copy, Debug)]
enum Fault {
    /// A step before the transform, where the snapshots have `rows` rows.
    InSnapshots {
        step: ArrayStep,
        rows: usize,
    },
    /// A 2-D plan, whose sizes may also be in the wrong order.
    TwoDimensional {
        swapped: bool,
    },
    /// One 1-D plan of `len` points.
    OneLongTransform {
        len: usize,
    },
    /// Other weights, with GOT's window and WANT's if both are MATLAB's.
    Window(Option<[NamedWindow; 2]>),
    /// Other units, and the ratio of the amplitudes if an offset in dB makes up for it.
    Unit {
        got: Measure,
        want: Measure,
        gain: Option<f64>,
    },
    /// Real arrays in the ratio of two kinds of dB: these many times `log10`, in GOT and in WANT.
    OtherLogarithm([f64; 2]),
    /// A step after the transform.
    InMap(ArrayStep),
    Scaled(Complex64),
    /// Dirty padding so large that it would hide other faults.
    Swamped,
}

/// A set of causes, as bits.
#[derive(Clone, Copy, Default, PartialEq)]
struct Causes(u32);

impl Causes {
    /// Stands for any set of one cause, where only the count matters.
    const ANY_ONE: Self = Self(1);

    /// Two arrays show only these causes.
    fn bit(cause: Cause) -> u32 {
        use Cause::*;
        #[rustfmt::skip]
        const ALL: [Cause; 20] = [
            Transposed, StorageOrder, Conjugated, Scaled, Shift, Direction, RealOnly, SplitComplex,
            TwoDimensional, UnpaddedStride, DirtyPadding, Offset, Reversed, RowCount, Window, Unit,
            Nfft, OneLongTransform, HalfSpectrum, Rounding,
        ];
        ALL.iter().position(|&other| other == cause).map_or(0, |index| 1 << index)
    }

    fn of_steps(steps: &[ArrayStep]) -> Self {
        Self::from_list(steps.iter().flat_map(|step| step.causes()))
    }

    fn has(self, cause: Cause) -> bool {
        self.0 & Self::bit(cause) != 0
    }

    fn of(faults: &[Fault]) -> Self {
        Self::from_list(faults.iter().flat_map(|fault| fault.causes()))
    }

    fn from_list(causes: impl IntoIterator<Item = Cause>) -> Self {
        Self(causes.into_iter().fold(0, |bits, cause| bits | Self::bit(cause)))
    }

    fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn len(self) -> usize {
        self.0.count_ones() as usize
    }
}

impl Fault {
    fn causes(self) -> impl Iterator<Item = Cause> {
        let (step, cause) = match self {
            Self::InSnapshots { step, .. } | Self::InMap(step) => (Some(step), None),
            Self::TwoDimensional { .. } => (None, Some(Cause::TwoDimensional)),
            Self::OneLongTransform { .. } => (None, Some(Cause::OneLongTransform)),
            Self::Window(_) => (None, Some(Cause::Window)),
            Self::Unit { .. } | Self::OtherLogarithm(_) => (None, Some(Cause::Unit)),
            Self::Scaled(_) => (None, Some(Cause::Scaled)),
            Self::Swamped => (None, None),
        };
        step.into_iter().flat_map(ArrayStep::causes).chain(cause)
    }
}

/// The two arrays as they are being read, and the best explanations so far.
struct CauseSearch<'a> {
    got: MapView<'a>,
    want: MapView<'a>,
    /// The units that the arrays are taken to hold, while they are read as amplitudes.
    measures: Option<Measures>,
    tolerance: f64,
    /// How many more cells the hypotheses may look at.
    effort: usize,
    /// Sets of one size, each with the first faults that made it fit.
    found: Vec<(Causes, Explanation)>,
    skipped_some: bool,
    /// Whether the arrays differ by so little that rounding alone could be the reason.
    is_near_miss: bool,
}

impl CauseSearch<'_> {
    /// Whether a hypothesis with these causes could be as good as the best.
    fn has_room_for(&self, causes: Causes) -> bool {
        let best = self.found.first().map_or(MAX_CAUSES, |(best, _)| best.len());
        self.effort > 0 && causes.len() <= best
    }

    fn is_new(&self, causes: Causes) -> bool {
        self.has_room_for(causes) && self.found.iter().all(|(known, _)| *known != causes)
    }

    /// Tries one hypothesis, and keeps its `faults` if it is among the best.
    fn test(
        &mut self,
        causes: Causes,
        observed: &Observed<impl Fn(usize) -> Complex64>,
        predicted: impl Fn(usize) -> Complex64,
        faults: impl FnOnce() -> Vec<Fault>,
    ) {
        if !self.is_new(causes) {
            return;
        }
        let unit = self.want.peak / self.got.peak;
        let Some(fit) = observed.fit(predicted, &mut self.effort) else { return };
        let only_scaled = causes.len() == 0 && self.measures.is_none();
        let Some(verdict) = fit.verdict(unit, only_scaled) else { return };
        let mut faults = faults();
        let factor = if let Verdict::Scaled(factor) = verdict { Some(factor) } else { None };
        // Linear cells that are read as dB shrink to nothing beside their peak, and any factor
        // fits that.
        if self.measures.is_some() && factor.is_some() && !fit.confirms_factor(unit) {
            return;
        }
        match self.measures.map(|measures| measures.faults(factor)) {
            None => faults.extend(factor.map(Fault::Scaled)),
            Some(Some(of_units)) => faults.extend(of_units),
            Some(None) => return,
        }
        if matches!(verdict, Verdict::Swamped) {
            faults.push(Fault::Swamped);
        }
        let causes = Causes::of(&faults);
        // Weak evidence supports only the classic faults, which show in where the garbage lies.
        let classic =
            [Cause::DirtyPadding, Cause::UnpaddedStride, Cause::TwoDimensional, Cause::Shift];
        let classic = Causes::from_list(classic);
        if (fit.has_little_evidence() || matches!(verdict, Verdict::Swamped))
            && causes.and(classic) != classic
        {
            return;
        }
        let is_guess =
            self.measures.is_some() || causes.has(Cause::Offset) || causes.has(Cause::Nfft);
        // An offset leaves the edge free, which can hide the errors of a near miss. A single strong
        // cell fits many combinations by chance.
        let is_too_easy = (causes.has(Cause::Offset) && self.is_near_miss)
            || (causes.len() > 1 && causes.has(Cause::RealOnly) && fit.has_one_cell());
        if !(is_too_easy || is_guess && fit.is_outweighed()) {
            self.keep(faults);
        }
    }

    /// Keeps faults that reproduce GOT, if they are among the best.
    fn keep(&mut self, faults: Vec<Fault>) {
        let causes = Causes::of(&faults);
        if self.found.is_empty() || self.is_new(causes) {
            self.found.retain(|(known, _)| known.len() == causes.len());
            self.found.push((causes, Explanation::new(faults, self.want.dims, self.want.across)));
        }
    }
}

/// Explains how GOT and WANT, which are not empty, came to differ. `got_is_flat` says that GOT had
/// no shape of its own. `stated` is what the user said that they hold, and their error as such.
/// With `printed`, the tolerance is widened to allow for its digits.
pub(super) fn diagnose(
    [got, want]: &[Cells; 2],
    got_is_flat: bool,
    stated: Option<([Measure; 2], f64)>,
    plain_tolerance: f64,
    printed: Option<&Printed>,
) -> Diagnosis {
    let tolerance_as =
        |measures| plain_tolerance + printed.map_or(0.0, |printed| printed.error_bound(measures));
    let tolerance = tolerance_as(None);
    let in_got = CellSummary::of(got);
    let in_want = CellSummary::of(want);
    let mut views =
        MapView::each_way((got, in_got.norm.peak), (want, in_want.norm.peak), got_is_flat);
    views.retain(|[got, want]| got.len() == want.len() || want.varies_with_doppler());
    let Some(&[first_got, first_want]) = views.first() else { return Diagnosis::default() };
    // An explanation must remove most of the error, not just nudge noise under the tolerance. Above
    // 1e-2 chance fits would begin, and below 1e-14 the search's own rounding would spoil true
    // ones.
    let limit = |error: f64| if error.is_nan() { 1e-2 } else { (error / 10.0).clamp(1e-14, 1e-2) };
    let error = if got.shape == want.shape { difference(got, want).0 } else { f64::NAN };
    let mut search = CauseSearch {
        got: first_got,
        want: first_want,
        measures: None,
        tolerance: tolerance.min(limit(error)).max(1e-14),
        effort: EFFORT + 4 * got.len(),
        found: Vec::new(),
        skipped_some: false,
        is_near_miss: error < 10.0 * tolerance,
    };
    // Where only the amplitudes differ, a factor would fit the rounding of the strongest cell.
    let cells_differ = error.is_nan() || error > tolerance;
    if cells_differ && [in_got, in_want].iter().all(|cells| cells.is_finite() && !cells.is_zero()) {
        let stages: [fn(&mut CauseSearch); 3] = [
            |search| map_faults::search(search, map_faults::MAX_STEPS),
            transform_faults::search,
            window_faults::search,
        ];
        for stage in stages {
            for &[got, want] in &views {
                search.got = got;
                search.want = want;
                stage(&mut search);
            }
        }
    }
    let stated = stated.map(|(measures, error)| (measures, limit(error)));
    // Arrays that match as dB have no fault, and every step that changes nothing would fit them.
    let match_as_db = stated.is_none() && unit_faults::match_as_db(got, want, &tolerance_as);
    if !match_as_db {
        unit_faults::search(&mut search, &views, stated, &tolerance_as);
    }

    let cut_short = search.skipped_some || search.effort == 0;
    let found = search.found.into_iter().map(|(_, explanation)| explanation);
    let mut explanations = ranked(found.collect(), got_is_flat);
    let are_real = !got.is_complex() && !want.is_complex();
    let best = explanations.first().filter(|_| are_real && want.len() >= MIN_CELLS);
    if let Some(unit) = best.and_then(|best| best.as_other_logarithm(limit(10.0 * tolerance))) {
        explanations.retain(|other| other.causes != unit.causes);
        explanations.insert(0, unit);
    }
    Diagnosis { explanations, cut_short, match_as_db }
}

/// Explanations with as many causes each, the likeliest first.
fn ranked(mut explanations: Vec<Explanation>, got_is_flat: bool) -> Vec<Explanation> {
    let has = |explanation: &Explanation, cause| explanation.causes.contains(&cause);
    explanations.retain(|explanation| !explanation.causes.is_empty());
    // One extra row also fits as dirty padding, but garbage would fill all of a longer padding.
    let is_one_row = |explanation: &Explanation| {
        explanation.faults.iter().any(|fault| {
            matches!(fault, Fault::InSnapshots { step: ArrayStep::RowCount { .. }, rows }
                if rows + 1 != explanation.dims[0])
        })
    };
    if explanations.iter().any(is_one_row) {
        explanations.retain(|explanation| !has(explanation, Cause::DirtyPadding));
    }
    explanations.sort_by_key(|explanation| {
        // A dump has no axes to exchange.
        let is_impossible = got_is_flat && has(explanation, Cause::Transposed);
        let is_rare = explanation.causes.iter().any(|&cause| cause > Cause::DirtyPadding);
        // Periodic hann(N) is hann(N+1) without its last zero, so `row-count` fits it too.
        let first = [Cause::Window, Cause::RowCount].map(|cause| !has(explanation, cause));
        (is_impossible, first, is_rare, explanation.across)
    });
    explanations
}

impl Explanation {
    fn new(faults: Vec<Fault>, dims: Dims, across: bool) -> Self {
        let mut causes: Vec<_> = faults.iter().flat_map(|fault| fault.causes()).collect();
        causes.sort();
        causes.dedup();
        Self { causes, faults, dims, across }
    }

    /// GOT over what the other causes make of WANT, if it is not 1.
    pub fn factor(&self) -> Option<Complex64> {
        self.faults.iter().find_map(|fault| match *fault {
            Fault::Scaled(factor) => Some(factor),
            Fault::OtherLogarithm([got, want]) => Some((got / want).into()),
            _ => None,
        })
    }

    /// The same with another kind of dB in place of its factor, if that is the ratio of two kinds.
    fn as_other_logarithm(&self, tolerance: f64) -> Option<Self> {
        let factor = self.factor().filter(|_| !self.causes.contains(&Cause::Unit))?;
        let natural = [[20.0, 20.0], [10.0, 20.0], [20.0, 10.0]].map(|[a, b]| [a * LN_10, b]);
        let exact = (natural.into_iter().chain([[20.0, 10.0]]))
            .flat_map(|[a, b]| [[a, b], [b, a]])
            .find(|[got, want]| (factor * want / got - 1.0).norm() <= tolerance)?;
        let replace = |fault: &Fault| match fault {
            Fault::Scaled(_) => Fault::OtherLogarithm(exact),
            _ => *fault,
        };
        Some(Self::new(self.faults.iter().map(replace).collect(), self.dims, self.across))
    }
}
