//! Refuses a scene that cannot be simulated.

use super::echo::Motion;
use super::wind::WIDTHS;
use super::{Antenna, Echo, Impulses, PhaseNoise, Scene, Wind};
use crate::base::error::{Error, Result};

/// The most samples in a scene: nine hours at 2.048 MS/s, and 1 TiB on disk.
pub(super) const MAX_SAMPLES: u64 = 1 << 36;
/// The largest lag of clutter or of a target.
const MAX_LAG: f64 = (1 << 20) as f64;
const MAX_SKEW: f64 = 1024.0;
const MAX_SCATTERERS: usize = 1 << 16;
/// A late receiver keeps this many samples in memory.
const MAX_OFFSET: u64 = 1 << 24;
/// The most antennas of an array.
pub(super) const MAX_ANTENNAS: usize = 1024;
/// The largest level in dB, of either sign. Its power is still finite in single precision.
const MAX_LEVEL: f64 = 200.0;

pub(super) fn require(holds: bool, rule: impl Into<String>) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::invalid(rule.into()))
}

pub(super) fn require_positive(name: &str, value: f64) -> Result<()> {
    require(value.is_normal() && value > 0.0, format!("the {name} must be positive, not {value}"))
}

pub(super) fn require_level(level_db: f64) -> Result<()> {
    let rule = format!("a level of {level_db} dB is not within ±{MAX_LEVEL} dB");
    require(level_db.abs() <= MAX_LEVEL, rule)
}

pub(super) fn require_bearing(degrees: f64) -> Result<()> {
    require(degrees.abs() <= 180.0, format!("a bearing of {degrees}° is not within ±180°"))
}

pub(super) fn require_antennas(antennas: &[Antenna]) -> Result<()> {
    let count = antennas.len();
    require(
        count <= MAX_ANTENNAS,
        format!("{count} antennas are past the limit of {MAX_ANTENNAS}"),
    )?;
    let are_finite = antennas.iter().all(|Antenna { x, y }| (x.abs() + y.abs()).is_finite());
    require(are_finite, "the antennas' positions must be finite")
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
        self.check_receivers()?;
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
            self.impulses.map(|impulses| impulses.level_db),
            self.spur.map(|spur| spur.level_db),
            self.headroom_db,
        ];
        let echoes = self.targets.iter().map(|target| target.level_db);
        levels.into_iter().flatten().chain(echoes).try_for_each(require_level)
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

    fn check_receivers(&self) -> Result<()> {
        require_antennas(&self.antennas)?;
        require_bearing(self.transmitter_bearing_deg)?;
        require(
            self.antenna_errors_db.is_none_or(|deviation| (0.0..=20.0).contains(&deviation)),
            "the antennas' errors must be from 0 to 20 dB",
        )?;
        let rule = format!("an offset of {} samples is not within ±{MAX_OFFSET}", self.offset);
        require(self.offset.unsigned_abs() <= MAX_OFFSET, rule)?;
        self.require_in_band("a tuner's offset", self.tuner_offset_hz)?;
        if let Some(spur) = self.spur {
            self.require_in_band("a spur's offset", spur.offset_hz)?;
        }
        if let Some(PhaseNoise { rms_deg, corner_hz }) = self.phase_noise {
            let rule = format!("phase noise must be from 0° to 180°, not {rms_deg}°");
            require((0.0..=180.0).contains(&rms_deg), rule)?;
            require_positive("phase noise's corner", corner_hz)?;
        }
        if let Some(Impulses { rate_hz, length_s, .. }) = self.impulses {
            require_positive("impulses' rate", rate_hz)?;
            require_positive("impulses' length", length_s)?;
            let rule = format!("{rate_hz} impulses a second of {length_s} s each would overlap");
            require(rate_hz * length_s.max(1.0 / self.sample_rate) < 1.0, rule)?;
        }
        Ok(())
    }

    fn check_target(&self, target: &Echo) -> Result<()> {
        let Echo { lag, doppler_hz, acceleration_mps2, .. } = *target;
        require_lag(lag)?;
        require_bearing(target.bearing_deg)?;
        self.require_in_band("a Doppler", doppler_hz)?;
        let motion = Motion::new(target, self);
        require(
            acceleration_mps2 == 0.0 || motion.doppler_at(self.samples as f64).abs() <= 0.5,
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
