//! What one channel's receiver does to the waves at its antenna.

use std::collections::VecDeque;
use std::f64::consts::{PI, TAU};
use std::iter::repeat;

use num_complex::Complex32;

use super::antennas::random_bearing;
use super::passive::Part;
use super::transmitter::{Signal, shifted};
use super::{Scene, amplitude, power};
use crate::base::error::Result;
use crate::base::random::Random;
use crate::base::window::Window;

/// The middle of an 8-bit converter's range, which is also its full scale.
const MID_SCALE: f32 = 127.5;

/// The fields are in the order of their effects.
pub(super) struct Receiver {
    /// The waves that a late receiver has yet to record.
    delay_line: VecDeque<Complex32>,
    noise: Random,
    noise_gain: Option<f32>,
    decimator: Option<Decimator>,
    interference: Vec<Signal>,
    /// The antenna's error and the tuner's phase.
    gains: Option<Signal>,
    image_gain: Option<Complex32>,
    dc: Option<Complex32>,
    /// The size of a real or imaginary part at which the converter clips.
    full_scale: Option<f32>,
}

impl Receiver {
    /// The reference's receiver, and then one for each surveillance antenna.
    pub fn all(scene: &Scene) -> Result<Vec<Self>> {
        let noise_db = scene.reference_snr_db.map(|snr_db| -snr_db);
        let generators =
            [Part::ReferenceNoise, Part::ReferenceFaults].map(|part| scene.random(part));
        let mut receivers =
            vec![Self::new(scene, -scene.offset, scene.reference_power(), noise_db, generators)?];

        let mut further = scene.random(Part::FurtherReceivers);
        let mut phase_noise = scene.random(Part::PhaseNoise);
        let antennas = scene.surveillance_antennas().iter().zip(scene.antenna_gains());
        for (index, (antenna, error)) in antennas.enumerate() {
            let generators = [Part::SurveillanceNoise, Part::SurveillanceFaults]
                .map(|part| if index == 0 { scene.random(part) } else { further.fork() });
            let mut receiver =
                Self::new(scene, scene.offset, scene.surveillance_power(), Some(0.0), generators)?;
            // Every antenna hears the same interference, each source from one bearing.
            let mut random = scene.random(Part::Interference);
            let sources = [
                scene.impulses.map(|impulses| impulses.signal(scene.sample_rate, random.fork())),
                scene.spur.map(|spur| spur.signal(scene.sample_rate)),
            ];
            let mut bearings = scene.random(Part::InterferenceBearings);
            for source in sources {
                let steering = antenna.steering(random_bearing(&mut bearings));
                receiver.interference.extend(source.map(|source| scaled(source, steering)));
            }
            receiver.gains = tuner_gains(scene, error, phase_noise.fork());
            receivers.push(receiver);
        }
        Ok(receivers)
    }

    /// A receiver that is `late` by some samples, and whose antenna gives waves of `wave_power`.
    fn new(
        scene: &Scene,
        late: i64,
        wave_power: f64,
        noise_db: Option<f64>,
        [noise, mut phases]: [Random; 2],
    ) -> Result<Self> {
        let mut at_random_phase = |level_db: Option<f64>| {
            let phase = (TAU * phases.uniform()) as f32;
            level_db.map(|level_db| Complex32::from_polar(amplitude(level_db) as f32, phase))
        };
        let delay = late.max(0) as usize * scene.oversampling();
        let rms_of_part = ((wave_power + noise_db.map_or(0.0, power)) / 2.0).sqrt();
        Ok(Self {
            delay_line: crate::array::zeros(delay)?.into(),
            noise,
            noise_gain: noise_db.map(|level_db| amplitude(level_db) as f32),
            decimator: scene.aliased.then(Decimator::new).transpose()?,
            interference: Vec::new(),
            gains: None,
            image_gain: at_random_phase(scene.iq_image_db),
            dc: at_random_phase(scene.dc_db.zip(noise_db).map(|(over, noise)| over + noise)),
            full_scale: scene.headroom_db.map(|level| (rms_of_part * amplitude(level)) as f32),
        })
    }

    /// Replaces the next waves by the samples that are recorded of them.
    pub fn record(&mut self, samples: &mut Vec<Complex32>) {
        if !self.delay_line.is_empty() {
            let len = samples.len();
            self.delay_line.extend(samples.drain(..));
            samples.extend(self.delay_line.drain(..len));
        }
        if let Some(gain) = self.noise_gain {
            samples.iter_mut().for_each(|sample| *sample += self.noise.gaussian() * gain);
        }
        if let Some(decimator) = &mut self.decimator {
            decimator.decimate(samples);
        }
        for source in &mut self.interference {
            samples.iter_mut().zip(source).for_each(|(sample, added)| *sample += added);
        }
        if let Some(gains) = &mut self.gains {
            samples.iter_mut().zip(gains).for_each(|(sample, gain)| *sample *= gain);
        }
        if let Some(gain) = self.image_gain {
            samples.iter_mut().for_each(|sample| *sample += sample.conj() * gain);
        }
        if let Some(dc) = self.dc {
            samples.iter_mut().for_each(|sample| *sample += dc);
        }
        if let Some(full_scale) = self.full_scale {
            let quantise = |part: f32| {
                let code = (MID_SCALE * (part / full_scale + 1.0)).round().clamp(0.0, 255.0);
                (code - MID_SCALE) / MID_SCALE
            };
            samples.iter_mut().for_each(|x| *x = Complex32::new(quantise(x.re), quantise(x.im)));
        }
    }
}

/// The gain of a surveillance channel at each sample, or `None` if it is always 1.
fn tuner_gains(scene: &Scene, antenna_gain: Complex32, random: Random) -> Option<Signal> {
    let wander = match scene.phase_noise {
        Some(noise) => noise.signal(scene.sample_rate, random),
        None if scene.tuner_offset_hz == 0.0 && antenna_gain == Complex32::ONE => return None,
        None => Box::new(repeat(Complex32::ONE)),
    };
    Some(shifted(scaled(wander, antenna_gain), scene.tuner_offset_hz / scene.sample_rate))
}

fn scaled(signal: Signal, gain: Complex32) -> Signal {
    Box::new(signal.map(move |sample| sample * gain))
}

/// Halves the rate with a filter that is too soft: 6 dB down at the edge of the new band, and 60 dB
/// down a tenth of the new rate further. What passes in between folds into the band's edges.
struct Decimator {
    taps: Vec<f32>,
    /// The input from the first tap of the next output on.
    pending: Vec<Complex32>,
}

impl Decimator {
    /// The taps on each side of the middle one.
    const REACH: usize = 18;

    fn new() -> Result<Self> {
        let mut taps = Window::Kaiser { beta: 5.6 }.symmetric(2 * Self::REACH + 1)?;
        for (index, tap) in taps.indexed_iter_mut().filter(|(index, _)| *index != Self::REACH) {
            let angle = PI / 2.0 * (index as f64 - Self::REACH as f64);
            *tap *= angle.sin() / angle;
        }
        // White noise keeps its power.
        let norm = taps.dot(&taps).sqrt();
        let taps = taps.iter().map(|tap| (tap / norm) as f32).collect();
        Ok(Self { taps, pending: vec![Complex32::ZERO; Self::REACH] })
    }

    fn decimate(&mut self, samples: &mut Vec<Complex32>) {
        self.pending.append(samples);
        let filter = |input: &[Complex32]| -> Complex32 {
            input.iter().zip(&self.taps).map(|(sample, tap)| sample * tap).sum()
        };
        samples.extend(self.pending.windows(self.taps.len()).step_by(2).map(filter));
        self.pending.drain(..2 * samples.len());
    }
}
