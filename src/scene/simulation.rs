//! Makes a scene's samples, in memory that does not grow with its length.

use std::f64::consts::TAU;

use num_complex::Complex32;

use super::echo::Motion;
use super::station::{Layout, Station};
use super::wind::SwayingPath;
use super::{Scene, Wind, amplitude};
use crate::base::random::Random;

/// A scene in the making.
pub struct Simulation {
    samples: u64,
    /// The index of the next chunk's first sample.
    position: u64,
    station: Station,
    neighbour: Option<Station>,
    echoes: Vec<Motion>,
    wind: Vec<SwayingPath>,
    receivers: [Receiver; 2],
    /// Of the reference and of the surveillance signal.
    chunks: [Vec<Complex32>; 2],
}

impl Simulation {
    pub(super) fn new(scene: &Scene) -> Self {
        let layout = Layout::of(scene);
        // Each part takes its generator whether it is in the scene or not, so that none changes
        // another.
        let mut random = Random::new(scene.seed);
        let station = Station::wanted(scene, layout, &mut random);
        let [reference_noise, surveillance_noise, for_neighbour, for_wind] =
            std::array::from_fn(|_| random.fork());
        let reference_noise_db = scene.reference_snr_db.map(|snr_db| -snr_db);
        let swaying = |wind: Wind| wind.paths(scene.sample_rate, scene.clutter_lags, for_wind);
        Self {
            samples: scene.samples,
            position: 0,
            station,
            neighbour: scene
                .neighbour
                .map(|neighbour| Station::beside(scene, neighbour, layout, for_neighbour)),
            echoes: scene.targets.iter().map(|target| Motion::new(target, scene)).collect(),
            wind: scene.wind.map(swaying).unwrap_or_default(),
            receivers: [
                Receiver::new(scene, reference_noise_db, reference_noise, random.fork()),
                Receiver::new(scene, Some(0.0), surveillance_noise, random.fork()),
            ],
            chunks: std::array::from_fn(|_| vec![Complex32::ZERO; layout.chunk]),
        }
    }

    /// The next samples of the reference and of the surveillance signal, or `None` after the last.
    pub fn next_chunk(&mut self) -> Option<[&[Complex32]; 2]> {
        let position = self.position;
        let left = self.samples.checked_sub(position).filter(|&left| left > 0)?;
        // A sum that starts from -0 has even the sign of a first term that is 0.
        self.chunks.iter_mut().for_each(|chunk| chunk.fill(-Complex32::ZERO));
        let [reference, surveillance] = &mut self.chunks;
        for station in std::iter::once(&mut self.station).chain(&mut self.neighbour) {
            station.add_next_chunk(reference, surveillance);
        }
        for echo in &self.echoes {
            let lag = |sample| echo.lag(sample);
            self.station.add_path(position, lag, echo.gains_from(position), surveillance);
        }
        for path in &self.wind {
            self.station.add_path(position, |_| path.lag, path.gains_from(position), surveillance);
        }
        self.receivers[0].record(reference);
        self.receivers[1].record(surveillance);

        self.position += reference.len() as u64;
        let len = left.min(reference.len() as u64) as usize;
        Some([&reference[..len], &surveillance[..len]])
    }
}

/// What one channel's receiver adds to the waves.
struct Receiver {
    noise: Random,
    noise_gain: Option<f32>,
    image_gain: Option<Complex32>,
    spike: Option<Complex32>,
}

impl Receiver {
    fn new(scene: &Scene, noise_db: Option<f64>, noise: Random, mut phases: Random) -> Self {
        let mut at_any_phase = |level_db: Option<f64>| {
            let phase = (TAU * phases.uniform()) as f32;
            level_db.map(|level_db| Complex32::from_polar(amplitude(level_db) as f32, phase))
        };
        Self {
            noise,
            noise_gain: noise_db.map(|level_db| amplitude(level_db) as f32),
            image_gain: at_any_phase(scene.iq_image_db),
            spike: at_any_phase(scene.dc_db.zip(noise_db).map(|(over, noise)| over + noise)),
        }
    }

    fn record(&mut self, samples: &mut [Complex32]) {
        if let Some(gain) = self.noise_gain {
            samples.iter_mut().for_each(|sample| *sample += self.noise.gaussian() * gain);
        }
        if let Some(gain) = self.image_gain {
            samples.iter_mut().for_each(|sample| *sample += sample.conj() * gain);
        }
        if let Some(spike) = self.spike {
            samples.iter_mut().for_each(|sample| *sample += spike);
        }
    }
}
