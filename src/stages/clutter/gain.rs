//! Keeps the fit within the range of a float, by scaling each signal with a power of two.
//!
//! Such a scale is exact, and the fit does not depend on it.

use num_complex::Complex64;

use super::Model;
use super::measure::Tables;
use crate::array::{Input, Precision};
use crate::base::error::Result;
use crate::dsp::{Passes, Table};

/// The largest of a batch's correlations. Kernels write this struct as it is.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Sizes {
    pub of_auto: f64,
    pub of_cross: f64,
}

impl Sizes {
    pub fn of(model: &Model, tables: &Tables<'_>, fit: usize) -> Self {
        let cross = model.shifts().map(|shift| largest(tables.get(Table::Cross, shift, fit)));
        Self {
            of_auto: largest(tables.get(Table::Auto, 0, fit)),
            of_cross: cross.fold(0.0, f64::max),
        }
    }
}

/// Whether a frame's correlations, and the weights that they give, are far from under- and
/// overflow.
pub(super) fn is_in_range(batches: &[Sizes], precision: Precision) -> bool {
    // In powers of two. The rest of the range is for the transforms' gain and for weak taps.
    let (least, most) = match precision {
        Precision::Single => (-60.0, 100.0),
        Precision::Double => (-480.0, 800.0),
    };
    let exponent = |of: fn(&Sizes) -> f64| batches.iter().map(of).fold(0.0, f64::max).log2();
    let auto = exponent(|sizes| sizes.of_auto);
    let cross = exponent(|sizes| sizes.of_cross);
    let weights = cross - auto;
    (least..most).contains(&auto) && (least..most).contains(&cross) && weights.abs() < -least
}

/// The largest magnitude, roughly. It is infinite if any value is NaN.
fn largest(values: &[Complex64]) -> f64 {
    let size = |value: &Complex64| if value.is_nan() { f64::INFINITY } else { value.l1_norm() };
    values.iter().map(size).fold(0.0, f64::max)
}

/// The power of two that brings the peak of `signal` near 1, unless it is silent or not finite.
///
/// `passes` read in double.
pub(super) fn normalising_gain(passes: &mut dyn Passes, signal: Input<'_>) -> Result<Option<f64>> {
    // The square of any double is in range after one of these.
    for exponent in [0, 600, -600] {
        let measured = passes.peak_and_energy(signal.amplified(power_of_two(exponent)))?;
        if measured.energy.is_nan() {
            break;
        }
        if measured.peak_power.is_normal() {
            let peak_exponent = (measured.peak_power.log2() / 2.0) as i32 - exponent;
            return Ok(Some(power_of_two(-peak_exponent)));
        }
    }
    Ok(None)
}

/// ExactSum, and limited so that it and its reciprocal are normal.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1022) + 1023) as u64) << 52)
}
