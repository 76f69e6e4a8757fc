//! The positions of an array's antennas, and the phase of a plane wave at each.

use std::f64::consts::TAU;

use num_complex::Complex32;
use serde::{Deserialize, Serialize};

use crate::base::random::Random;

/// An antenna's position in wavelengths.
///
/// A wave from the bearing θ has the phase `2π·(x·sin θ + y·cos θ)` there. A bearing of 0 is
/// broadside, and a positive one lies towards positive `x`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Antenna {
    /// Along the array.
    pub x: f64,
    /// Towards broadside.
    pub y: f64,
}

impl Antenna {
    /// A line of antennas that are half a wavelength apart, from the origin on.
    pub fn line(count: usize) -> Vec<Self> {
        (0..count).map(|index| Self { x: index as f64 / 2.0, y: 0.0 }).collect()
    }

    /// The gain of a wave from this bearing.
    pub(super) fn steering(self, bearing_deg: f64) -> Complex32 {
        let (sin, cos) = bearing_deg.to_radians().sin_cos();
        Complex32::cis((TAU * (self.x * sin + self.y * cos).fract()) as f32)
    }
}

/// A bearing in front of the array, in degrees.
pub(super) fn random_bearing(random: &mut Random) -> f64 {
    180.0 * random.uniform() - 90.0
}
