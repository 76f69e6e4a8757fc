//! Converts cells to amplitudes, in which rounding errors are of about one size throughout a map.
//! Powers would hide the errors of weak cells, and levels in dB would magnify them.

use num_complex::Complex64;

use super::operand::Cells;
use crate::array::Precision;
use crate::base::check::L2Norm;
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
            Self::Power => Unit::Power.amplitude(cell.re),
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
