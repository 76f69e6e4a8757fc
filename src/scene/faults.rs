//! Interference at the surveillance antennas, and noise in their tuners' phase.

use std::f64::consts::{SQRT_2, TAU};
use std::iter::{repeat, repeat_n, repeat_with};

use num_complex::Complex32;
use serde::{Deserialize, Serialize};

use super::amplitude;
use super::transmitter::{Signal, shifted};
use crate::base::random::Random;

/// Bursts of white noise at random times, as from a sparking power line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impulses {
    /// The level during a burst.
    pub level_db: f64,
    /// The mean number of bursts in a second.
    pub rate_hz: f64,
    /// The length of each burst. It is rounded to whole samples, and is at least one.
    pub length_s: f64,
}

impl Impulses {
    pub(super) fn signal(self, sample_rate: f64, mut random: Random) -> Signal {
        let len = (self.length_s * sample_rate).round().max(1.0);
        let mean_pause = sample_rate / self.rate_hz - len;
        let gain = amplitude(self.level_db) as f32;
        let pause_and_burst = move || {
            let pause = -mean_pause * (1.0 - random.uniform()).ln();
            let mut noise = random.fork();
            let burst = repeat_with(move || noise.gaussian() * gain).take(len as usize);
            repeat_n(Complex32::ZERO, pause.round() as usize).chain(burst)
        };
        Box::new(repeat_with(pause_and_burst).flatten())
    }
}

/// An unmodulated carrier, as from nearby electronics.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spur {
    /// How far it is above the middle of the band.
    pub offset_hz: f64,
    /// Its level.
    pub level_db: f64,
}

impl Spur {
    pub(super) fn signal(self, sample_rate: f64) -> Signal {
        let carrier = repeat(Complex32::from(amplitude(self.level_db) as f32));
        shifted(Box::new(carrier), self.offset_hz / sample_rate)
    }
}

/// A Gaussian wander of a tuner's phase, with the spectrum of a first-order low-pass filter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseNoise {
    /// The standard deviation of the phase.
    pub rms_deg: f64,
    /// The frequency at which its spectrum is 3 dB down.
    pub corner_hz: f64,
}

impl PhaseNoise {
    /// `exp(j·phase)` at each sample.
    pub(super) fn signal(self, sample_rate: f64, mut random: Random) -> Signal {
        let pole = (-TAU * self.corner_hz / sample_rate).exp();
        let input_gain = (1.0 - pole * pole).sqrt();
        let mut white =
            move || self.rms_deg.to_radians() * SQRT_2 * f64::from(random.gaussian().re);
        let mut phase = white();
        Box::new(repeat_with(move || {
            phase = pole * phase + input_gain * white();
            Complex32::cis(phase as f32)
        }))
    }
}
