//! Clutter whose gain wanders, as that of trees does.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};
use serde::{Deserialize, Serialize};

use super::amplitude;
use crate::base::random::Random;

const PATHS: usize = 6;
const TONES: usize = 256;
/// The tones span this many widths on each side, where the spectrum is down by 104 dB.
pub(super) const WIDTHS: f64 = 24.0;
/// The gain is computed at this many knots in each `1/width`. Linear interpolation between them
/// errs by -90 dB.
const KNOTS: f64 = 500.0;

/// Clutter with the Doppler spectrum `exp(-|f|/width)`, in the nearer half of the clutter's lags.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wind {
    /// Its mean level.
    pub level_db: f64,
    /// The width of its spectrum.
    pub width_hz: f64,
}

/// One scatterer. Its gain is a sum of tones, so it can be known at any time with no history.
pub(super) struct SwayingPath {
    pub lag: f64,
    /// The frequency in cycles per sample and the gain of each tone.
    tones: Vec<(f64, Complex64)>,
    knot_spacing: u64,
}

impl Wind {
    pub(super) fn paths(
        self,
        sample_rate: f64,
        clutter_lags: usize,
        mut random: Random,
    ) -> Vec<SwayingPath> {
        let width = self.width_hz / sample_rate;
        let path = |_| SwayingPath {
            lag: random.uniform() * clutter_lags as f64 / 2.0,
            tones: tones(width, amplitude(self.level_db) / (PATHS as f64).sqrt(), &mut random),
            knot_spacing: (1.0 / (KNOTS * width)).clamp(1.0, 1e9) as u64,
        };
        (0..PATHS).map(path).collect()
    }
}

fn tones(width: f64, rms: f64, random: &mut Random) -> Vec<(f64, Complex64)> {
    let tone = |index| {
        // Evenly spaced tones would repeat.
        let widths = WIDTHS * (2.0 * (index as f64 + random.uniform()) / TONES as f64 - 1.0);
        (widths * width, Complex64::from_polar((-widths.abs() / 2.0).exp(), TAU * random.uniform()))
    };
    let mut tones: Vec<_> = (0..TONES).map(tone).collect();
    let power: f64 = tones.iter().map(|(_, gain)| gain.norm_sqr()).sum();
    tones.iter_mut().for_each(|(_, gain)| *gain *= rms / power.sqrt());
    tones
}

impl SwayingPath {
    fn gain_at_knot(&self, knot: u64) -> Complex32 {
        let sample = (knot * self.knot_spacing) as f64;
        let rotated =
            |&(frequency, gain): &(f64, Complex64)| gain * Complex64::cis(TAU * frequency * sample);
        let gain: Complex64 = self.tones.iter().map(rotated).sum();
        Complex32::new(gain.re as f32, gain.im as f32)
    }

    /// The gain at each sample.
    pub fn gains_from(&self, position: u64) -> impl Iterator<Item = Complex32> {
        let spacing = self.knot_spacing;
        let mut next = self.gain_at_knot(position / spacing);
        (position / spacing..).flat_map(move |knot| {
            let from = std::mem::replace(&mut next, self.gain_at_knot(knot + 1));
            let slope = (next - from) / spacing as f32;
            let steps = position.saturating_sub(knot * spacing)..spacing;
            steps.map(move |step| from + slope * step as f32)
        })
    }
}
