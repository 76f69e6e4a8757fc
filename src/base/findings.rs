//! What the stages have noticed about a recording.

use serde::Serialize;

/// The faults that were measured in a recording. A figure is `None` if no stage looked for it.
///
/// A frame has the figures of its worst channel, and a job the means of its frames'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// The share of the real and imaginary parts that lie at the converter's limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clipped: Option<f64>,
    /// How much higher the direct signal's frequency is in a surveillance channel than in the
    /// reference. It needs the sample rate, and a direct signal to measure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tuner_offset_hz: Option<f64>,
    /// The RMS of the phase noise that was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase_noise_deg: Option<f64>,
    /// The share of the time that was blanked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blanked: Option<f64>,
    /// The share of the band that was notched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notched: Option<f64>,
    /// Whether taps that slide as needed did so.
    #[serde(skip)]
    pub(crate) taps_slid: bool,
}

impl Findings {
    /// Each figure, with the name of its field.
    pub fn figures(&self) -> [(&'static str, Option<f64>); 5] {
        [
            ("clipped", self.clipped),
            ("tuner_offset_hz", self.tuner_offset_hz),
            ("phase_noise_deg", self.phase_noise_deg),
            ("blanked", self.blanked),
            ("notched", self.notched),
        ]
    }

    /// Each figure that is farthest from zero.
    #[must_use]
    pub(crate) fn worst(self, other: Self) -> Self {
        self.merged(other, |own, other| if other.abs() > own.abs() { other } else { own })
    }

    /// These means, after they have taken in `next` with this `share` of the weight.
    #[must_use]
    pub(crate) fn averaged(self, next: Self, share: f64) -> Self {
        self.merged(next, |mean, next| mean + (next - mean) * share)
    }

    fn merged(self, other: Self, of_both: impl Fn(f64, f64) -> f64) -> Self {
        let merged = |own: Option<f64>, other| own.into_iter().chain(other).reduce(&of_both);
        Self {
            clipped: merged(self.clipped, other.clipped),
            tuner_offset_hz: merged(self.tuner_offset_hz, other.tuner_offset_hz),
            phase_noise_deg: merged(self.phase_noise_deg, other.phase_noise_deg),
            blanked: merged(self.blanked, other.blanked),
            notched: merged(self.notched, other.notched),
            taps_slid: self.taps_slid || other.taps_slid,
        }
    }
}
