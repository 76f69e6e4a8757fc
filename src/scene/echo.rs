//! A target's echo, and how it moves.

use std::f64::consts::TAU;
use std::str::FromStr;

use num_complex::{Complex32, Complex64};
use serde::{Deserialize, Serialize, Serializer};

use super::{Scene, amplitude, is_default, parse_numbers};
use crate::base::axes::SPEED_OF_LIGHT;
use crate::base::error::{Error, Result};

/// An echo, as it is at the first sample. As text it is `LAG,HZ,DB`, and then any acceleration
/// and bearing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Echo {
    /// The delay in samples.
    #[serde(serialize_with = "whole_as_integer")]
    pub lag: f64,
    /// The frequency shift.
    pub doppler_hz: f64,
    /// The power over the surveillance noise, in one sample.
    pub level_db: f64,
    /// How fast the range rate grows, which lowers the Doppler.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acceleration_mps2: f64,
    /// Where it comes from, as [`Antenna`](super::Antenna) counts it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bearing_deg: f64,
}

/// Writes a whole lag as an integer, so that a script can use it as an index.
fn whole_as_integer<S: Serializer>(lag: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match lag.fract() == 0.0 {
        true => serializer.serialize_i64(*lag as i64),
        false => serializer.serialize_f64(*lag),
    }
}

impl Echo {
    /// An echo from broadside that does not accelerate.
    pub fn new(lag: impl Into<f64>, doppler_hz: f64, level_db: f64) -> Self {
        Self { lag: lag.into(), doppler_hz, level_db, acceleration_mps2: 0.0, bearing_deg: 0.0 }
    }
}

impl FromStr for Echo {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match parse_numbers(text).as_deref() {
            Some(&[lag, hertz, level, ref rest @ ..]) if lag >= 0.0 && rest.len() <= 2 => {
                let [acceleration_mps2, bearing_deg] =
                    [0, 1].map(|index| rest.get(index).copied().unwrap_or(0.0));
                Ok(Self { acceleration_mps2, bearing_deg, ..Self::new(lag, hertz, level) })
            }
            _ => Err(Error::invalid(format!(
                "{text:?} is not a target: write LAG,HZ,DB with a lag from 0 up, as in \
                 40,-62.5,-20, and then any acceleration in m/s² and bearing in degrees"
            ))),
        }
    }
}

/// An echo in units of samples. At sample `n` its phase is `doppler·n - chirp·n²` cycles.
pub(super) struct Motion {
    amplitude: f64,
    first_lag: f64,
    doppler: f64,
    chirp: f64,
    /// Each cycle of the phase is one wavelength less of path. It is 0 if echoes keep their lags.
    lags_per_cycle: f64,
}

impl Motion {
    pub fn new(echo: &Echo, scene: &Scene) -> Self {
        let Scene { sample_rate, moving, .. } = *scene;
        let hertz_per_second = echo.acceleration_mps2 * scene.station_hz() / SPEED_OF_LIGHT;
        Self {
            amplitude: amplitude(echo.level_db),
            first_lag: echo.lag,
            doppler: echo.doppler_hz / sample_rate,
            chirp: hertz_per_second / 2.0 / sample_rate / sample_rate,
            lags_per_cycle: if moving { sample_rate / scene.station_hz() } else { 0.0 },
        }
    }

    fn cycles(&self, sample: f64) -> f64 {
        self.doppler * sample - self.chirp * sample * sample
    }

    /// In cycles per sample.
    pub fn doppler_at(&self, sample: f64) -> f64 {
        self.doppler - 2.0 * self.chirp * sample
    }

    pub fn lag(&self, sample: f64) -> f64 {
        self.first_lag - self.lags_per_cycle * self.cycles(sample)
    }

    /// The least and the greatest lag in a scene of this length.
    pub fn lags_within(&self, samples: u64) -> [f64; 2] {
        let end = samples as f64;
        let turning = if self.chirp == 0.0 { 0.0 } else { self.doppler / (2.0 * self.chirp) };
        let mut lags = [0.0, turning.clamp(0.0, end), end].map(|sample| self.lag(sample));
        lags.sort_by(f64::total_cmp);
        [lags[0], lags[2]]
    }

    /// The gain at each sample. It starts from the exact phase, so rounding does not build up
    /// from chunk to chunk.
    pub fn gains_from(&self, position: u64) -> impl Iterator<Item = Complex32> {
        let first = position as f64;
        let mut gain = Complex64::from_polar(self.amplitude, TAU * self.cycles(first).fract());
        let mut rotation = Complex64::cis(TAU * self.doppler_at(first + 0.5));
        let rotation_step = Complex64::cis(-2.0 * TAU * self.chirp);
        std::iter::repeat_with(move || {
            let present = Complex32::new(gain.re as f32, gain.im as f32);
            gain *= rotation;
            rotation *= rotation_step;
            present
        })
    }
}
