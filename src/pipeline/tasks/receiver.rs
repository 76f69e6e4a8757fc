//! What the settings in hertz and metres come to in samples, and the receiver's front end.

use crate::base::axes::SPEED_OF_LIGHT;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{BANDWIDTH, SAMPLE_RATE, SettingName, TUNE};
use crate::pipeline::Settings;
use crate::stages::front_end::{FrontEnd, LowPass};

impl Settings {
    /// The recording's rate, which a `setting` needs.
    pub(super) fn rate_for(&self, setting: SettingName) -> Result<f64> {
        self.sample_rate.ok_or_else(|| {
            Error::invalid(format!(
                "{setting} needs the sample rate, which is not known: add {SAMPLE_RATE}"
            ))
        })
    }

    /// The same after decimation.
    pub(super) fn map_rate_for(&self, setting: SettingName) -> Result<f64> {
        Ok(self.rate_for(setting)? / self.front_end()?.decimation() as f64)
    }

    /// The station's own frequency.
    pub(in crate::pipeline) fn tuned_carrier(&self) -> Option<f64> {
        Some(self.carrier? + self.tune.unwrap_or(0.0))
    }

    pub(super) fn front_end(&self) -> Result<FrontEnd> {
        let corrections = FrontEnd {
            removes_dc: self.remove_dc,
            balances_iq: self.balance_iq,
            ..Default::default()
        };
        let rate = match (self.tune, self.bandwidth) {
            (None, None) => return Ok(corrections),
            (None, Some(_)) => self.rate_for(BANDWIDTH)?,
            (Some(_), _) => self.rate_for(TUNE)?,
        };
        let tune = self.tune.unwrap_or(0.0);
        let half_width = self.bandwidth.unwrap_or(0.0) / 2.0;
        let is_within = tune.abs() + half_width <= rate / 2.0;
        if !is_within || self.tuned_carrier().is_some_and(|carrier| carrier <= 0.0) {
            return Err(Error::invalid(format!(
                "the band from {} to {} Hz is not within the recording's ±{} Hz: give {TUNE} as \
                 the station's offset from the recording's centre, or a narrower {BANDWIDTH}",
                tune - half_width,
                tune + half_width,
                rate / 2.0
            )));
        }
        let share = self.bandwidth.map(|hertz| hertz / rate);
        if share.is_some_and(|share| share < LowPass::LEAST_BANDWIDTH) {
            let least = rate * LowPass::LEAST_BANDWIDTH;
            return Err(Error::too_large(format!("{BANDWIDTH} is under the limit of {least} Hz")));
        }
        Ok(FrontEnd {
            tuning: tune / rate,
            low_pass: share.and_then(LowPass::keeping),
            ..corrections
        })
    }

    /// One past the first lag that reaches these `metres`.
    pub(super) fn end_of_lags(&self, setting: SettingName, metres: f64) -> Result<i64> {
        let lag = (metres / SPEED_OF_LIGHT * self.map_rate_for(setting)?).ceil();
        Ok((lag as i64).saturating_add(1))
    }
}
