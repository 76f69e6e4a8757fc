//! The filter that keeps one station, and the decimation that it allows.

use std::f64::consts::PI;

use num_complex::Complex64;

use crate::base::error::Result;
use crate::base::window::Window;

/// The stop band starts at this many times the pass band's edge. The new rate is at least as many
/// times the bandwidth, so nothing aliases.
const ROLL_OFF: f64 = 1.2;
/// Kaiser's β for a stop band 80 dB down, and, by Kaiser's formula, the taps for a transition band
/// as wide as the sample rate.
const BETA: f64 = 7.86;
const TAPS_BY_TRANSITION: f64 = 5.02;

/// A low-pass filter with no delay.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LowPass {
    /// The whole width of the pass band, as a fraction of the sample rate.
    bandwidth: f64,
}

impl LowPass {
    /// The narrowest band, as a fraction of the sample rate. Its filter has 200,000 taps.
    pub const LEAST_BANDWIDTH: f64 = 1.0 / 4096.0;

    /// `None` if the band is so wide that nothing lies beyond its roll-off.
    pub fn keeping(bandwidth: f64) -> Option<Self> {
        (bandwidth * ROLL_OFF <= 1.0).then_some(Self { bandwidth })
    }

    /// One sample in this many is kept.
    pub fn decimation(self) -> usize {
        // A rate of just 1.2 bandwidths must not be lost to rounding.
        ((1.0 + 1e-9) / (self.bandwidth * ROLL_OFF)) as usize
    }

    /// The taps on each side of the middle one.
    pub fn reach(self) -> usize {
        let transition = self.bandwidth * (ROLL_OFF - 1.0) / 2.0;
        (TAPS_BY_TRANSITION / transition / 2.0).ceil() as usize
    }

    /// The taps of the complementary filter, which passes what this one removes.
    pub(super) fn complement(self) -> Result<Vec<Complex64>> {
        let reach = self.reach();
        let cut_off = PI * self.bandwidth * (1.0 + ROLL_OFF) / 2.0;
        let mut taps = Window::Kaiser { beta: BETA }.symmetric(2 * reach + 1)?;
        for (index, tap) in taps.iter_mut().enumerate().filter(|&(index, _)| index != reach) {
            let angle = cut_off * index.abs_diff(reach) as f64;
            *tap *= angle.sin() / angle;
        }
        taps /= -taps.sum();
        taps[reach] += 1.0;
        Ok(taps.iter().map(|&tap| tap.into()).collect())
    }
}
