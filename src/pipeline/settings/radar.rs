//! The preset for a passive radar. It holds only ordinary settings.

use super::OrAuto::Auto;
use super::{Frames, OnNan, Settings};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{MAX_DOPPLER, MAX_RANGE};
use crate::base::window::Window;

impl Settings {
    /// A passive radar that looks up to this Doppler shift in hertz and this extra path in metres.
    /// Any other setter overrides the preset, which may improve from release to release.
    ///
    /// What it leaves to [`Auto`](super::OrAuto::Auto) is chosen when a job is planned, and is then
    /// in [`MapInfo::settings`](crate::pipeline::MapInfo::settings).
    ///
    /// ```
    /// use ambfunc::pipeline::Settings;
    ///
    /// let station = Settings::radar(200.0, 150e3).tune(300e3).bandwidth(200e3);
    /// assert!(station.remove_dc);
    /// ```
    #[must_use]
    pub fn radar(max_doppler: f64, max_range: f64) -> Self {
        Self::radar_preset().max_doppler(max_doppler).max_range(max_range)
    }

    /// The same without the limits, for a caller that sets them later.
    #[must_use]
    pub fn radar_preset() -> Self {
        Self {
            block_len: Auto,
            frames: Some(Frames::All),
            align: Auto,
            on_nan: OnNan::Skip,
            remove_dc: true,
            balance_iq: true,
            follow_phase: true,
            excise: Auto,
            cancel: Auto,
            cancel_window: Auto,
            slide_as_needed: Auto,
            cancel_lead_in: Auto,
            nfft: Auto,
            window: Window::Hann.into(),
            keystone: Auto,
            clean: 16,
            noise: true,
            pfa: Auto,
            min_doppler: Auto,
            ..Self::default()
        }
    }

    /// These settings, if they say where a radar should look.
    pub fn require_limits(self) -> Result<Self> {
        if self.max_doppler.is_none() || self.max_range.is_none() {
            return Err(Error::invalid(format!(
                "a radar needs {MAX_DOPPLER} and {MAX_RANGE}, which say where to look"
            )));
        }
        Ok(self)
    }
}
