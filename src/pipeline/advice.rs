//! Warnings of a loss that a setting would win back. Each is given once in a job.

use super::design::Design;
use super::estimator::Estimator;
use super::expert::EARLY_TAPS;
use super::{Peak, Target, Warning, WarningKind};
use crate::array::Input;
use crate::base::error::Result;
use crate::base::setting_name::{CANCEL, CANCEL_FIRST_LAG, KEYSTONE};
use crate::stages::clutter::probe::gain_of_earlier_taps;

/// The first frame is fitted again over this many samples, with at most this many taps.
const PROBED_SAMPLES: usize = 1 << 13;
const MOST_PROBED_TAPS: i64 = 128;
const LEAST_LOSS_DB: f64 = 1.0;
/// Beyond an expert's early taps a short stretch promises more than the whole frame gains.
const LEAST_LOSS_OF_AN_EXPERT_DB: f64 = 3.0;
/// A weaker detection may be noise.
const LEAST_SNR_DB: f64 = 14.0;

#[derive(Clone, Default)]
pub(super) struct Advice {
    has_probed_taps: bool,
    has_told_of_a_walk: bool,
    /// Measured when it is first needed.
    echo_width: Option<f64>,
}

impl Advice {
    /// `signals` are one frame, as cancellation gets it.
    pub fn on_taps(
        &mut self,
        design: &Design,
        signals: [Input<'_>; 2],
        estimator: &mut Estimator,
    ) -> Result<Option<Warning>> {
        let is_first = !std::mem::replace(&mut self.has_probed_taps, true);
        let taps = design.settings.clutter_taps()?;
        // Taps that miss lag 0 have had their warning.
        let Some(taps) = taps.filter(|taps| is_first && taps.contains(&0)) else { return Ok(None) };
        let reference = estimator.middle(signals[0], PROBED_SAMPLES)?;
        let surveillance = estimator.middle(signals[1], PROBED_SAMPLES)?;
        let probed = taps.start..taps.end.min(taps.start + MOST_PROBED_TAPS);
        let gain = gain_of_earlier_taps([&reference, &surveillance], probed, EARLY_TAPS)?;
        let least = if design.settings.expert { LEAST_LOSS_OF_AN_EXPERT_DB } else { LEAST_LOSS_DB };
        Ok(gain.filter(|&db| db > least).map(|db| {
            let earlier = CANCEL_FIRST_LAG.set_to(taps.start - EARLY_TAPS as i64);
            // The `cancel` task has no map, so its first lag is the taps'.
            let earlier =
                if design.info.is_some() { earlier } else { "an earlier first lag".into() };
            let message = format!(
                "direct signal is left before the first clutter tap, and raises the noise by about \
                 {db:.0} dB: give {earlier}, and add {EARLY_TAPS} to {CANCEL}"
            );
            Warning::new(WarningKind::DirectSignalLeft, message)
        }))
    }

    /// Looks at the `targets` if the job lists them, and else at where it looks or at its `peak`.
    pub fn on_walk(
        &mut self,
        design: &Design,
        reference: Input<'_>,
        targets: &[Target],
        peak: Option<Peak>,
        estimator: &mut Estimator,
    ) -> Result<Option<Warning>> {
        let settings = &design.settings;
        let is_open = !self.has_told_of_a_walk && settings.keystone.is_none();
        let Some(carrier) = settings.tuned_carrier().filter(|_| is_open) else { return Ok(None) };
        let hertz = if design.outputs.targets {
            let clear = targets.iter().filter(|target| target.snr_db > LEAST_SNR_DB);
            clear.filter_map(|target| target.doppler_hz).map(f64::abs).reduce(f64::max)
        } else {
            settings.max_doppler.or(peak.and_then(|peak| peak.doppler_hz).map(f64::abs))
        };
        let hertz = hertz.unwrap_or(0.0);
        let lags = hertz / carrier * reference.view().shape[0] as f64;
        if lags <= 1.0 || settings.sample_rate.is_none_or(|rate| carrier <= rate) {
            return Ok(None);
        }
        let width = self.echo_width.map_or_else(|| estimator.echo_width(reference), Ok)?;
        self.echo_width = Some(width);
        self.has_told_of_a_walk = lags > width;
        Ok(self.has_told_of_a_walk.then(|| {
            let message = format!(
                "an echo at {hertz:.0} Hz crosses {:.1} range cells within a frame, which smears \
                 it: add {KEYSTONE}",
                lags / width
            );
            Warning::new(WarningKind::RangeWalk, message)
        }))
    }
}
