//! The settings that a .cfg of Texas Instruments' mmWave SDK stands for.

use super::{Dims, Settings};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CONFIG, FRAMES};
use crate::io::SampleFormat;

impl Settings {
    /// With the figures of its `config` wherever it has none of its own. The `format` is that of
    /// the capture, if it is known. A job calls this itself, for a capture of two lanes.
    pub fn configured(mut self, format: Option<SampleFormat>) -> Result<Self> {
        let Some(config) = &self.config else { return Ok(self) };
        if self.dims.is_none() {
            let (names, lens): (Vec<_>, Vec<_>) = config.layout(format)?.1.into_iter().unzip();
            self.dims = Some(format!("{},frames", names.join(",")).parse::<Dims>()?);
            self.frame_shape.get_or_insert(lens);
        }
        self.swap_iq |= config.is_q_first;
        self.sample_rate.get_or_insert(config.sample_rate);
        self.sweep_slope.get_or_insert(config.sweep_slope);
        self.carrier.get_or_insert(config.carrier);
        self.prf.get_or_insert(config.chirp_rate);
        self.frame_rate.get_or_insert(config.frame_rate);
        self.transmitters.get_or_insert(config.tx.len());
        Ok(self)
    }

    /// Refuses a capture of this many `samples` that its `config` cannot have made. Whoever picks
    /// frames has looked at the capture.
    pub(in crate::pipeline) fn refuse_other_capture(&self, samples: u64) -> Result<()> {
        let (Some(config), Some(shape), None) = (&self.config, &self.frame_shape, self.frames)
        else {
            return Ok(());
        };
        let frame = shape.iter().map(|&len| len as u64).fold(1, u64::saturating_mul);
        let has_its_frames = config.frames.is_none_or(|frames| frames == samples / frame);
        if self.start > 0 || (samples.is_multiple_of(frame) && has_its_frames) {
            return Ok(());
        }
        let frames = config.frames.map_or("frames".into(), |frames| format!("{frames} frame(s)"));
        Err(Error::invalid(format!(
            "{CONFIG} sets {frames} of {frame} samples, but the capture has {samples} samples, or \
             {:.2} frames. Check that they belong together. If the capture was cut short, give {}",
            samples as f64 / frame as f64,
            FRAMES.set_to("all")
        )))
    }
}
