//! Simulates what a passive radar's two receivers record.
//!
//! With `x` the transmitted signal, of power 1 and zero before the first sample:
//!
//! ```text
//! reference[n]    = x[n] + reference noise
//! surveillance[n] = Σ h[k]·x[n-k] + Σ gain·x[n-lag]·exp(j2π·doppler·n/fs) + noise of power 1
//! ```
//!
//! `h` holds the direct signal and the clutter. Levels are powers in dB over that noise, in one
//! sample. Lags may lie between samples and may move, and the receivers may have faults.

mod delay;
mod echo;
mod limits;
mod simulation;
mod station;
mod transmitter;
mod wind;

use ndarray::Array1;
use num_complex::Complex32;
use serde::{Deserialize, Serialize};

pub use self::echo::Echo;
pub use self::simulation::Simulation;
pub use self::transmitter::Transmitter;
pub use self::wind::Wind;
use crate::array::zeros;
use crate::base::axes::SPEED_OF_LIGHT;
use crate::base::error::Result;

/// What to simulate. The same settings give the same samples.
///
/// The default is one frame of the standard size, in which the direct signal buries two echoes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scene {
    /// In samples a second.
    pub sample_rate: f64,
    /// The frequency in Hz at the middle of the recorded band.
    pub carrier: f64,
    /// The length of each channel. A longer scene starts with the samples of a shorter one.
    pub samples: u64,
    /// Chooses the transmitted signal, the clutter and the noise.
    pub seed: u64,
    /// The kind of signal.
    pub transmitter: Transmitter,
    /// The level of the direct signal, if there is one.
    pub direct_db: Option<f64>,
    /// The level of all clutter together, if there is any.
    pub clutter_db: Option<f64>,
    /// Clutter lies at the lags from 1 to this one, and fades by 20 dB over them.
    pub clutter_lags: usize,
    /// How far the reference is above its own noise, in dB. `None` is a clean reference.
    pub reference_snr_db: Option<f64>,
    /// The echoes.
    pub targets: Vec<Echo>,
    /// The lag of the direct signal.
    #[serde(skip_serializing_if = "is_default")]
    pub skew: f64,
    /// The clutter is this many paths at random lags. `None` is one at each whole lag.
    #[serde(skip_serializing_if = "is_default")]
    pub scatterers: Option<usize>,
    /// Whether each echo's lag follows its Doppler.
    #[serde(skip_serializing_if = "is_default")]
    pub moving: bool,
    /// Further clutter, which drifts.
    #[serde(skip_serializing_if = "is_default")]
    pub wind: Option<Wind>,
    /// A constant in each channel, this far over its noise. A clean reference has none.
    #[serde(skip_serializing_if = "is_default")]
    pub dc_db: Option<f64>,
    /// Each channel's conjugate is added to it, with this gain.
    #[serde(skip_serializing_if = "is_default")]
    pub iq_image_db: Option<f64>,
    /// How far the station is above the carrier.
    #[serde(skip_serializing_if = "is_default")]
    pub station_offset_hz: f64,
    /// A second station.
    #[serde(skip_serializing_if = "is_default")]
    pub neighbour: Option<Neighbour>,
}

/// A station with its own programme and its own clutter, which lights up no target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    /// How far it is above the carrier.
    pub offset_hz: f64,
    /// Its power over that of the wanted station, in both channels.
    pub level_db: f64,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            sample_rate: 2.048e6,
            carrier: 200e6,
            samples: 1014 * 2048,
            seed: 0,
            transmitter: Transmitter::Noise,
            direct_db: Some(50.0),
            clutter_db: Some(35.0),
            clutter_lags: 63,
            reference_snr_db: None,
            // In the standard map these lie 64 bins above zero Doppler and 128 below.
            targets: vec![Echo::new(40, 62.5, -20.0), Echo::new(170, -125.0, -35.0)],
            skew: 0.0,
            scatterers: None,
            moving: false,
            wind: None,
            dc_db: None,
            iq_image_db: None,
            station_offset_hz: 0.0,
            neighbour: None,
        }
    }
}

impl Scene {
    /// Starts to make the samples, a chunk at a time.
    ///
    /// # Errors
    /// If a setting is outside its range.
    pub fn simulate(&self) -> Result<Simulation> {
        self.check()?;
        Ok(Simulation::new(self))
    }

    /// The whole reference and the whole surveillance signal.
    ///
    /// # Errors
    /// If a setting is outside its range, or the signals do not fit in memory.
    pub fn signals(&self) -> Result<(Array1<Complex32>, Array1<Complex32>)> {
        let mut simulation = self.simulate()?;
        let len = usize::try_from(self.samples).unwrap_or(usize::MAX);
        let mut reference = zeros(len)?;
        let mut surveillance = zeros(len)?;
        let mut start = 0;
        while let Some([reference_chunk, surveillance_chunk]) = simulation.next_chunk() {
            let end = start + reference_chunk.len();
            reference[start..end].copy_from_slice(reference_chunk);
            surveillance[start..end].copy_from_slice(surveillance_chunk);
            start = end;
        }
        Ok((reference.into(), surveillance.into()))
    }

    /// A clean reference, and the same echoes in the same noise with nothing else.
    pub fn ideal(&self) -> Self {
        Self {
            direct_db: None,
            clutter_db: None,
            reference_snr_db: None,
            wind: None,
            dc_db: None,
            iq_image_db: None,
            neighbour: None,
            ..self.clone()
        }
    }

    /// How much longer a target's path is than the direct one, at the first sample.
    pub fn range_m(&self, target: &Echo) -> f64 {
        SPEED_OF_LIGHT * target.lag / self.sample_rate
    }

    /// How fast that path grows.
    pub fn range_rate_mps(&self, target: &Echo) -> f64 {
        -SPEED_OF_LIGHT / self.station_hz() * target.doppler_hz
    }

    fn station_hz(&self) -> f64 {
        self.carrier + self.station_offset_hz
    }
}

fn amplitude(level_db: f64) -> f64 {
    10f64.powf(level_db / 20.0)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
