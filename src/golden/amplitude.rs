//! Cells as the amplitudes that they stand for. Rounding errors are even in those, while a power
//! hides its weak cells and a level in dB magnifies them.

use num_complex::Complex64;

use super::operand::Cells;
use crate::array::Precision;
use crate::base::check::L2Norm;
use crate::base::setting_name::VALUES;
use crate::base::values::Unit;

/// How a cell stands for an amplitude.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Measure {
    Complex,
    Magnitude,
    Power,
    /// This many times `log10` of the amplitude.
    Db(f64),
}

impl Measure {
    /// The measures of GOT and WANT if real cells hold `values`. `None` if that changes nothing.
    pub fn stated(values: Unit, arrays: [&Cells; 2]) -> Option<[Self; 2]> {
        let real = match values {
            Unit::Complex => return None,
            Unit::Magnitude => Self::Magnitude,
            Unit::Power => Self::Power,
            Unit::Db => Self::Db(20.0),
        };
        let measures = arrays.map(|cells| if cells.is_complex() { Self::Complex } else { real });
        measures.contains(&real).then_some(measures)
    }

    pub fn is_db(self) -> bool {
        matches!(self, Self::Db(_))
    }

    /// A negative magnitude or power keeps its sign, so that it does not match its opposite.
    pub fn amplitude(self, cell: Complex64) -> f64 {
        match self {
            Self::Complex if cell.is_nan() => f64::NAN,
            Self::Complex => Unit::Magnitude.measure(cell),
            Self::Magnitude => cell.re,
            Self::Power => cell.re.abs().sqrt().copysign(cell.re),
            Self::Db(per_decade) => {
                let amplitude = 10f64.powf(cell.re / per_decade);
                // Two unequal levels must not match because both overflow.
                if amplitude.is_infinite() && cell.re.is_finite() { f64::NAN } else { amplitude }
            }
        }
    }

    /// The relative error that storing leaves in an amplitude of `e^log`, beyond the usual.
    pub fn rounding(self, log: f64, precision: Precision) -> f64 {
        let epsilon = match precision {
            Precision::Single => f32::EPSILON.into(),
            Precision::Double => f64::EPSILON,
        };
        // The logarithm, its constant and their product are each rounded.
        if self.is_db() { 2.0 * epsilon * log.abs() } else { 0.0 }
    }
}

/// The relative L2 error that the rounding of levels in dB leaves in WANT's amplitudes.
pub(super) fn rounding(measures: [Measure; 2], got: &Cells, want: &Cells) -> f64 {
    if !measures.iter().any(|measure| measure.is_db()) {
        return 0.0;
    }
    let mut amplitudes = L2Norm::default();
    let mut errors = L2Norm::default();
    for position in 0..want.len() {
        let amplitude = measures[1].amplitude(want.at(position));
        let log = amplitude.ln();
        let share =
            measures[0].rounding(log, got.precision) + measures[1].rounding(log, want.precision);
        amplitudes.add(amplitude.into());
        errors.add((amplitude * share).into());
    }
    if amplitudes.peak == 0.0 { 0.0 } else { errors.value() / amplitudes.value() }
}

/// A warning if two real arrays match only because their strongest cells outweigh the rest.
///
/// The empty cells of a right magnitude map hold only rounding errors, and differ wholly too. So
/// it takes a sign that rounding cannot give.
pub(super) fn doubt(got: &Cells, want: &Cells, want_peak: f64, tolerance: f64) -> Option<String> {
    if got.is_complex() || want.is_complex() {
        return None;
    }
    let mut differing = 0;
    let mut vanished = 0;
    let mut largest_gap: f64 = 0.0;
    let mut largest_vanished: f64 = 0.0;
    for position in 0..want.len() {
        let got = got.at(position).re;
        let wanted = want.at(position).re;
        if wanted < 0.0 {
            return None;
        }
        let gap = (got - wanted).abs();
        if gap > wanted * tolerance.max(0.01) {
            differing += 1;
            largest_gap = largest_gap.max(gap);
            // Rounding fills empty cells. It does not empty those that a finer array resolves, and
            // it leaves few at just zero.
            let is_resolved = wanted > want_peak * Precision::Double.tolerance();
            let is_emptied = got == 0.0 || want.precision == Precision::Double;
            let is_gone = is_resolved && got.abs() < wanted / 30.0;
            vanished += usize::from(is_gone && is_emptied && got.abs() < wanted / 1000.0);
            largest_vanished = largest_vanished.max(if is_gone { wanted } else { 0.0 });
        }
    }
    let are_many = differing >= (want.len() / 100).max(8);
    let is_doubtful = if are_many {
        vanished > want.len() / 4 || largest_gap > tolerance * want_peak
    } else {
        // The weak cells agree, so one that stood out of them was no rounding error.
        let is_far_weaker = |&position: &usize| 10.0 * want.at(position).re < largest_vanished;
        let floor = (0..want.len()).filter(is_far_weaker);
        floor.filter(|&position| want.at(position).re > 0.0).count() > want.len() / 2
    };
    is_doubtful.then(|| {
        format!(
            "{differing} of {} cells differ far beyond their own rounding, and the strongest \
             cells hide that. If the cells are powers, give {} to judge their amplitudes",
            want.len(),
            VALUES.set_to("power")
        )
    })
}
