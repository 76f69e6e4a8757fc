//! The settings that a .cfg of Texas Instruments' mmWave SDK stands for.

use super::{Dim, Dims, Settings};
use crate::array::{ElementType, View};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CONFIG, DIMS, FORMAT, FRAMES};
use crate::io::SampleFormat;

impl Settings {
    /// With the figures of its `config` wherever it has none of its own. The `format` is that of
    /// the capture, if it is known. A job calls this itself, with no format.
    ///
    /// A swap of I and Q moves from the `config` to `swap_iq`.
    pub fn configured(mut self, format: Option<SampleFormat>) -> Result<Self> {
        let Some(config) = &mut self.config else { return Ok(self) };
        if self.dims.is_none() {
            let (names, lens): (Vec<_>, Vec<_>) = config.layout(format)?.1.into_iter().unzip();
            self.dims = Some(format!("{},frames", names.join(",")).parse::<Dims>()?);
            self.frame_shape.get_or_insert(lens);
        }
        // A second call must not swap them back.
        self.swap_iq ^= std::mem::take(&mut config.is_q_first);
        self.sample_rate.get_or_insert(config.sample_rate);
        self.sweep_slope.get_or_insert(config.sweep_slope);
        self.carrier.get_or_insert(config.carrier);
        self.prf.get_or_insert(config.chirp_rate);
        self.frame_rate.get_or_insert(config.frame_rate);
        self.transmitters.get_or_insert(config.tx.len());
        Ok(self)
    }

    /// How long its `config` says that a capture is. It is not checked if the user picks frames.
    pub(in crate::pipeline) fn capture_len(&self) -> Option<CaptureLen> {
        let (config, shape) = (self.config.as_ref()?, self.frame_shape.as_ref()?);
        let frame = shape.iter().map(|&len| len as u64).fold(1, u64::saturating_mul);
        let is_picked = self.frames.is_some() || self.start > 0;
        (!is_picked).then_some(CaptureLen { frame, frames: config.frames })
    }

    /// Refuses real samples where its `config` sets complex ones.
    pub(in crate::pipeline) fn refuse_other_samples(&self, element: ElementType) -> Result<()> {
        let has_parts = self.dims.as_ref().is_some_and(|dims| dims.position(Dim::Parts).is_some());
        if element.complex || has_parts || self.config.as_ref().is_none_or(|cfg| !cfg.is_complex) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{CONFIG} sets complex samples, but the input is real. If it holds a capture's 16-bit \
             numbers, read the capture with {} instead",
            FORMAT.set_to("dca1000")
        )))
    }

    /// Refuses an array with the axes `dims` that its `config` cannot have made. Its channels may
    /// lie on one axis, and it may be a single channel.
    pub(in crate::pipeline) fn refuse_other_array(&self, array: &View) -> Result<()> {
        let (Some(config), Some(dims)) = (&self.config, &self.dims) else { return Ok(()) };
        self.refuse_other_samples(array.element)?;
        let given = [Dim::Samples, Dim::Pulses, Dim::Rx, Dim::Tx]
            .map(|dim| dims.position(dim).map_or(1, |axis| array.len_of(axis)));
        let [rx, tx] = [config.rx.len(), config.tx.len()];
        let has_its_antennas = [[rx, tx], [rx * tx, 1], [1, 1]].contains(&[given[2], given[3]]);
        if has_its_antennas && given[..2] == [config.samples, config.chirps] {
            return Ok(());
        }
        let [set, given] = [[config.samples, config.chirps, rx, tx], given]
            .map(|[a, b, c, d]| format!("{a} samples, {b} chirps, {c} rx and {d} tx"));
        Err(Error::invalid(format!(
            "{CONFIG} sets {set}, but by {DIMS} the array has {given}. Check that they belong \
             together. Transmitters that take turns need an axis tx. For a part of a capture, drop \
             {CONFIG} and give its figures"
        )))
    }
}

/// The samples in a frame, and the frames unless the radar ran until it was stopped.
#[derive(Clone, Copy)]
pub(in crate::pipeline) struct CaptureLen {
    frame: u64,
    pub frames: Option<u64>,
}

impl CaptureLen {
    /// Refuses a capture of this many `samples` unless it has just that length.
    pub fn refuse_other(self, samples: u64) -> Result<()> {
        let Self { frame, frames } = self;
        if samples.is_multiple_of(frame) && frames.is_none_or(|frames| frames == samples / frame) {
            return Ok(());
        }
        let frames = frames.map_or("frames".into(), |frames| format!("{frames} frame(s)"));
        Err(Error::invalid(format!(
            "{CONFIG} sets {frames} of {frame} samples, but the capture has {samples} samples, or \
             {:.2} frames. Check that they belong together. If the capture lies in several files, \
             join them in order, as by cat into a pipe. If it starts with a whole frame and was \
             only cut short, give {}",
            samples as f64 / frame as f64,
            FRAMES.set_to("all")
        )))
    }
}
