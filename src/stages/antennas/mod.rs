//! The stages of an antenna array: sums of powers, the angle transform, and bearings.

mod angle;
mod beam_targets;
mod bearings;
mod equalised_sum;
mod magnitudes;
mod passive;
mod power_sum;
mod scan;
mod steering;
#[cfg(test)]
mod tests;

use std::f64::consts::TAU;

pub use angle::{Angle, AnglePlan};
pub(crate) use bearings::Bearings;
pub(crate) use equalised_sum::add_equalised_sum;
pub(crate) use magnitudes::add_magnitudes;
use num_complex::Complex64;
pub(crate) use passive::PassiveArray;
pub(crate) use power_sum::{PowerTotal, add_power_sum};
pub(crate) use steering::Steering;

use crate::array::Input;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{ANTENNAS, CALIBRATION};
use crate::device::Device;
use crate::dsp::HostCopy;

/// Positions that differ by less than this many wavelengths count as the same.
const SAME_POSITION: f64 = 1e-3;
/// The most weights in a table of antennas × directions.
const MAX_WEIGHTS: usize = 1 << 24;

/// Where an array's antennas are, and the factor that calibrates each, in the channels' order.
///
/// A position is `[x, y]` in wavelengths, with x along the array and y towards broadside. An echo
/// from the bearing θ has the phase `2π·(x·sin θ + y·cos θ)` there.
#[derive(Clone, Debug, PartialEq)]
pub struct Antennas {
    positions: Vec<[f64; 2]>,
    calibration: Vec<Complex64>,
}

impl Antennas {
    /// A line of `count` antennas that are half a wavelength apart.
    pub fn line(count: usize) -> Self {
        Self::uncalibrated((0..count).map(|index| [index as f64 / 2.0, 0.0]).collect())
    }

    /// Antennas at any `positions`. Unless those lie on a line, bearings cover the full circle.
    pub fn at(positions: Vec<[f64; 2]>) -> Result<Self> {
        match positions.iter().position(|position| !position.iter().all(|at| at.is_finite())) {
            Some(index) => Err(Error::invalid(format!(
                "the position of channel {index} in {ANTENNAS} is not finite"
            ))),
            None => Ok(Self::uncalibrated(positions)),
        }
    }

    /// The same antennas, with a factor that each one's channel is multiplied by.
    pub fn calibrated(self, factors: Vec<Complex64>) -> Result<Self> {
        if factors.len() != self.count() {
            return Err(Error::invalid(format!(
                "{CALIBRATION} has {} factor(s), but there are {} channel(s), and each needs one",
                factors.len(),
                self.count()
            )));
        }
        match factors.iter().position(|factor| !factor.is_finite()) {
            Some(index) => Err(Error::invalid(format!(
                "the factor of channel {index} in {CALIBRATION} is not finite"
            ))),
            None => Ok(Self { calibration: factors, ..self }),
        }
    }

    /// The number of antennas.
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    /// The sine of the bearing that each page of an [`Angle`] transform of this length looks
    /// towards. Only evenly spaced antennas along x have those.
    ///
    /// A sine past ±1 is no direction. Antennas closer than half a wavelength give some.
    pub fn sines(&self, angles: usize) -> Option<Vec<f64>> {
        let (first, last) = (self.positions.first()?, self.positions.last()?);
        let spacing = (last[0] - first[0]) / (self.count() - 1) as f64;
        let is_in_place = |(index, [x, _]): (usize, &[f64; 2])| {
            (x - first[0] - spacing * index as f64).abs() < SAME_POSITION
        };
        let is_even = self.positions.iter().enumerate().all(is_in_place);
        let sine = |page| (page as f64 - (angles / 2) as f64) / (angles as f64 * spacing);
        (is_even && self.is_along_x() && spacing.abs() >= SAME_POSITION)
            .then(|| (0..angles).map(sine).collect())
    }

    /// The antennas of so many `channels`, from arrays on the host as a user gives them.
    pub(crate) fn resolve(
        channels: usize,
        positions: Option<Input<'_>>,
        calibration: Option<Input<'_>>,
    ) -> Result<Self> {
        let antennas = match positions {
            Some(positions) => Self::at(read_positions(channels, positions)?)?,
            None => Self::line(channels),
        };
        let Some(factors) = calibration else { return Ok(antennas) };
        let view = factors.view();
        if view.rank > 3 || view.shape.iter().filter(|&&len| len > 1).count() > 1 {
            return Err(Error::invalid(format!(
                "{CALIBRATION} is {}, but must be a vector with a factor for each channel",
                view.dimensions()
            )));
        }
        antennas.calibrated(HostCopy::new(&Device::cpu())?.of(factors)?.into_iter().collect())
    }

    fn uncalibrated(positions: Vec<[f64; 2]>) -> Self {
        Self { calibration: vec![Complex64::ONE; positions.len()], positions }
    }

    /// How far the antennas reach along x and along y.
    fn extents(&self) -> [f64; 2] {
        [0, 1].map(|axis| {
            let along = || self.positions.iter().map(move |position| position[axis]);
            along().fold(f64::MIN, f64::max) - along().fold(f64::MAX, f64::min)
        })
    }

    /// At least the largest distance between two antennas.
    fn aperture(&self) -> f64 {
        let [along_x, along_y] = self.extents();
        along_x.hypot(along_y)
    }

    fn is_along_x(&self) -> bool {
        self.extents()[1] < SAME_POSITION
    }

    /// The weights that bring an echo from this `bearing`, in radians, into phase in all calibrated
    /// channels.
    fn weights_towards(&self, bearing: f64) -> impl Iterator<Item = Complex64> {
        let (sin, cos) = bearing.sin_cos();
        self.positions.iter().map(move |[x, y]| Complex64::cis(-TAU * (x * sin + y * cos)))
    }

    /// Refuses maps whose channels are not these antennas.
    fn require_channels(&self, channels: usize) -> Result<()> {
        if channels != self.count() {
            return Err(wrong_count(self.count(), channels));
        }
        Ok(())
    }

    /// Refuses a table of weights for this many `directions` if it is too large.
    fn require_room(&self, directions: usize) -> Result<()> {
        if directions.saturating_mul(self.count()) > MAX_WEIGHTS {
            return Err(Error::too_large(format!(
                "{} antennas and {directions} directions are past the limit of {MAX_WEIGHTS} \
                 weights. Positions in {ANTENNAS} are in wavelengths",
                self.count()
            )));
        }
        Ok(())
    }
}

fn wrong_count(antennas: usize, channels: usize) -> Error {
    Error::invalid(format!(
        "{ANTENNAS} has {antennas} position(s), but there are {channels} channel(s), and each \
         needs one"
    ))
}

/// A vector of positions along x, or a row of x and y for each channel.
fn read_positions(channels: usize, positions: Input<'_>) -> Result<Vec<[f64; 2]>> {
    let view = *positions.view();
    let positions = match view.shape {
        [1, columns, 1] if [columns, channels] != [2, 1] => positions.swap_axes(0, 1),
        [_, 1 | 2, 1] if view.rank <= 3 => positions,
        _ => {
            return Err(Error::invalid(format!(
                "{ANTENNAS} is {}, but must be {channels}×1 or {channels}×2: a row of x, or of x \
                 and y, for each channel",
                view.dimensions()
            )));
        }
    };
    let cells = HostCopy::new(&Device::cpu())?.of(positions)?;
    if cells.dim().0 != channels {
        return Err(wrong_count(cells.dim().0, channels));
    }
    if cells.iter().any(|cell| cell.im != 0.0) {
        return Err(Error::invalid(format!("{ANTENNAS} is complex, but positions are real")));
    }
    let part = |channel, axis| cells.get([channel, axis, 0]).map_or(0.0, |cell| cell.re);
    Ok((0..channels).map(|channel| [part(channel, 0), part(channel, 1)]).collect())
}
