//! Refuses a scene that cannot be simulated.

use super::echo::Motion;
use super::wind::WIDTHS;
use super::{Echo, Scene, Wind};
use crate::base::error::{Error, Result};

/// The most samples in a scene: nine hours at 2.048 MS/s, and 1 TiB on disk.
const MAX_SAMPLES: u64 = 1 << 36;
/// The largest lag of clutter or of a target.
const MAX_LAG: f64 = (1 << 20) as f64;
const MAX_SKEW: f64 = 1024.0;
const MAX_SCATTERERS: usize = 1 << 16;
/// The largest level in dB, of either sign. Its power is still finite in single precision.
const MAX_LEVEL: f64 = 200.0;

fn require(holds: bool, rule: impl Into<String>) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::invalid(rule.into()))
}

fn require_lag(lag: f64) -> Result<()> {
    require(lag >= 0.0, format!("a lag must be from 0 up, not {lag}"))?;
    require(lag <= MAX_LAG, format!("a lag of {lag} is past the limit of {MAX_LAG}"))
}

impl Scene {
    pub(super) fn check(&self) -> Result<()> {
        self.check_frequencies()?;
        require(self.samples > 0, "the scene has no samples: make it longer")?;
        if self.samples > MAX_SAMPLES {
            return Err(Error::too_large(format!(
                "the scene is past the limit of {MAX_SAMPLES} samples"
            )));
        }
        self.check_levels()?;
        self.check_clutter()?;
        self.targets.iter().try_for_each(|target| self.check_target(target))
    }

    fn require_in_band(&self, name: &str, hertz: f64) -> Result<()> {
        let nyquist = self.sample_rate / 2.0;
        require(
            hertz.abs() <= nyquist,
            format!("{name} of {hertz} Hz is not within half the sample rate, ±{nyquist} Hz"),
        )
    }

    fn check_frequencies(&self) -> Result<()> {
        let require_positive = |name: &str, hertz: f64| {
            let rule = format!("the {name} must be positive, not {hertz}");
            require(hertz.is_normal() && hertz > 0.0, rule)
        };
        require_positive("sample rate", self.sample_rate)?;
        require_positive("carrier", self.carrier)?;
        self.require_in_band("a station's offset", self.station_offset_hz)?;
        require_positive("station's frequency", self.station_hz())?;
        let mut offsets = self.neighbour.iter().map(|neighbour| neighbour.offset_hz);
        offsets.try_for_each(|hertz| self.require_in_band("a neighbour's offset", hertz))
    }

    fn check_levels(&self) -> Result<()> {
        let levels = [
            self.direct_db,
            self.clutter_db,
            self.reference_snr_db,
            self.dc_db,
            self.iq_image_db,
            self.wind.map(|wind| wind.level_db),
            self.neighbour.map(|neighbour| neighbour.level_db),
        ];
        let echoes = self.targets.iter().map(|target| target.level_db);
        levels.into_iter().flatten().chain(echoes).try_for_each(|level| {
            let rule = format!("a level of {level} dB is not within ±{MAX_LEVEL} dB");
            require(level.abs() <= MAX_LEVEL, rule)
        })
    }

    fn check_clutter(&self) -> Result<()> {
        require_lag(self.clutter_lags as f64)?;
        let rule = format!("a skew of {} samples is not within ±{MAX_SKEW}", self.skew);
        require(self.skew.abs() <= MAX_SKEW, rule)?;
        require(
            self.scatterers.is_none_or(|count| (1..=MAX_SCATTERERS).contains(&count)),
            format!("there must be from 1 to {MAX_SCATTERERS} scatterers"),
        )?;
        let Some(Wind { width_hz, .. }) = self.wind else { return Ok(()) };
        let widest = self.sample_rate / 2.0 / WIDTHS;
        require(
            width_hz > 0.0 && width_hz <= widest,
            format!("the wind's width must be above 0 and up to {widest:.1} Hz, not {width_hz}"),
        )
    }

    fn check_target(&self, target: &Echo) -> Result<()> {
        let Echo { lag, doppler_hz, acceleration_mps2, .. } = *target;
        require_lag(lag)?;
        self.require_in_band("a Doppler", doppler_hz)?;
        let motion = Motion::new(target, self);
        require(
            acceleration_mps2 == 0.0 || motion.shift(self.samples as f64).abs() <= 0.5,
            format!(
                "an acceleration of {acceleration_mps2} m/s² takes the Doppler past half the \
                 sample rate"
            ),
        )?;
        let [least, greatest] = motion.lags_within(self.samples);
        require(
            least >= 0.0 && greatest <= MAX_LAG,
            format!(
                "the target at lag {lag} moves between lags {least:.1} and {greatest:.1}, but \
                 must stay from 0 to {MAX_LAG}: start it elsewhere, or shorten the scene"
            ),
        )
    }
}
