//! Chooses `Nblock`, `L`, the lags and the rows to keep, from the settings and the recording's
//! length.

use std::ops::Range;

use super::{Settings, Warning, WarningKind};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{BLOCK_LEN, CPI, MAX_DOPPLER, MAX_RANGE, NBLOCK, OFFSET, START};
use crate::stages::caf::{Blocks, Frame, MAX_FRAME_LEN};
use crate::stages::doppler::Spectrum;

const STANDARD: Blocks = Blocks { count: 1014, len: 2048 };
const STANDARD_NCELL: usize = 256;
/// An echo that turns by this much of a cycle within a block loses just under 1 dB.
const MAX_TURNS_IN_A_BLOCK: f64 = 0.26;
/// An expert's blocks lose about 0.4 dB.
const EXPERTS_TURNS_IN_A_BLOCK: f64 = 0.16;
/// With a Hann window and this much padding, an echo between two bins loses at most 0.6 dB.
const EXPERTS_PADDING: f64 = 1.5;
/// The last block is not integrated, so a frame is cut into at least this many where there is a
/// choice.
const FEWEST_CHOSEN_BLOCKS: usize = 64;

/// Every size of a job.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub frame: Frame,
    pub spectrum: Spectrum,
    pub axes: Axes,
    /// The recording's samples for each of the frame's.
    pub decimation: usize,
    /// In the recording's samples.
    pub hop: usize,
}

impl Settings {
    pub(super) fn spectrum(&self) -> Spectrum {
        Spectrum {
            rows: self.rows,
            nfft: self.nfft,
            shift: self.shift,
            window: self.window,
            max_bin: None,
            fft: self.fft,
        }
    }

    fn is_physical(&self) -> bool {
        self.cpi.is_some() || self.max_doppler.is_some() || self.max_range.is_some()
    }

    /// The longest block in which an echo at `max_doppler` turns by this much.
    fn longest_block(&self, turns: f64) -> Option<usize> {
        let rate = self.map_rate_for(MAX_DOPPLER).ok()?;
        Some(((turns * rate / self.max_doppler?) as usize).max(1))
    }

    /// The recording's samples that a frame is cut from, unless its blocks say.
    ///
    /// `available(limit)` is how many samples there are, or `limit` if there are more.
    fn span(&self, mut available: impl FnMut(usize) -> Result<usize>) -> Result<Option<usize>> {
        let physical = if self.max_range.is_some() { MAX_RANGE } else { MAX_DOPPLER };
        let decimation = self.front_end()?.decimation();
        Ok(Some(match (self.nblock, self.block_len, self.cpi) {
            (Some(_), Some(_), _) => return Ok(None),
            (.., Some(seconds)) => (seconds * self.rate_for(CPI)?).round() as usize,
            _ if self.is_physical() => available(self.rate_for(physical)? as usize)?,
            _ if self.frames.is_some() => return Ok(None),
            (None, None, _) => available(STANDARD.count * STANDARD.len * decimation)?,
            _ => available(usize::try_from(2 * MAX_FRAME_LEN).unwrap_or(usize::MAX))?,
        }))
    }

    /// For a frame of at most this many decimated `samples`.
    fn blocks(&self, samples: Option<usize>) -> Result<Blocks> {
        let fewest = self.rows.spare_blocks() + 1;
        if self.nblock.is_some_and(|count| count < fewest) {
            return Err(Error::invalid(format!("{NBLOCK} is 1, but a frame needs at least 2")));
        }
        let Some(samples) = samples else {
            let count = self.nblock.unwrap_or(STANDARD.count);
            return Ok(Blocks { count, len: self.block_len.unwrap_or(STANDARD.len) });
        };
        if samples == 0 {
            return Err(Error::invalid(format!(
                "there are no samples to process: check the input, {START}, {OFFSET} and {CPI}"
            )));
        }
        let with_len = |len: usize| Blocks { count: samples / len, len };
        let turns = if self.expert { EXPERTS_TURNS_IN_A_BLOCK } else { MAX_TURNS_IN_A_BLOCK };
        let blocks = match (self.nblock, self.block_len, self.longest_block(turns)) {
            (Some(count), _, Some(longest)) if self.cpi.is_none() => {
                Blocks { count, len: (samples / count).min(longest) }
            }
            (Some(count), ..) => Blocks { count, len: samples / count },
            (_, Some(len), _) => with_len(len),
            (.., Some(longest)) => {
                let len = (samples / FEWEST_CHOSEN_BLOCKS).clamp(1, longest);
                // An expert leaves no samples between the frames, where that costs little.
                let divisor = (len - len / 4..=len).rfind(|&len| self.expert && samples % len == 0);
                with_len(divisor.unwrap_or(len))
            }
            _ if self.is_physical() => with_len((samples / STANDARD.count).clamp(1, STANDARD.len)),
            _ => Blocks { count: STANDARD.count, len: samples / STANDARD.count },
        };
        if blocks.count < fewest || blocks.len == 0 {
            let count = blocks.count.max(fewest);
            let len = blocks.len.max(1);
            return Err(Error::invalid(format!(
                "{samples} samples are too few for {count} blocks of {len}: give a smaller {}",
                if blocks.len == 0 { NBLOCK } else { BLOCK_LEN }
            )));
        }
        Ok(blocks)
    }

    pub(super) fn lags(&self) -> Result<Range<i64>> {
        let end = match self.max_range {
            Some(metres) => self.end_of_lags(MAX_RANGE, metres)?,
            None => {
                self.first_lag.saturating_add_unsigned(self.ncell.unwrap_or(STANDARD_NCELL) as u64)
            }
        };
        Ok(self.first_lag..end)
    }
}

impl Geometry {
    /// `available(limit)` is how many samples there are, or `limit` if there are more.
    pub fn choose(
        settings: &Settings,
        available: impl FnMut(usize) -> Result<usize>,
    ) -> Result<Self> {
        let decimation = settings.front_end()?.decimation();
        let span = settings.span(available)?;
        let blocks = settings.blocks(span.map(|samples| samples / decimation))?;
        let frame = Frame::new(
            blocks,
            &settings.lags()?,
            settings.rows,
            settings.correlation.unwrap_or_default(),
        )?;
        let mut spectrum = settings.spectrum();
        if settings.expert {
            let padded = (EXPERTS_PADDING * blocks.count as f64) as usize;
            spectrum.nfft = spectrum.nfft.or(Some(padded.next_power_of_two()));
        }
        if let Some(hertz) = settings.max_doppler {
            let bin_width =
                frame.axes(&spectrum)?.bin_width_hz(settings.map_rate_for(MAX_DOPPLER)?);
            spectrum.max_bin = Some((hertz / bin_width).ceil() as usize);
        }
        let axes = Axes { doppler_across: settings.is_across(), ..frame.axes(&spectrum)? };
        // An expert's frames start on whole seconds, or multiples of `cpi`.
        let paced = span.filter(|_| settings.expert && settings.nblock.is_none());
        let hop = settings.hop.or(paced).unwrap_or(frame.samples() * decimation);
        Ok(Self { frame, spectrum, axes, decimation, hop })
    }

    /// A frame's blocks in the recording's samples.
    pub fn recorded_blocks(&self) -> Blocks {
        let Blocks { count, len } = self.frame.blocks;
        Blocks { count, len: len * self.decimation }
    }

    /// The recording's samples in a frame.
    pub fn recorded_len(&self) -> usize {
        self.frame.samples() * self.decimation
    }

    /// The settings with the sizes that were chosen.
    pub fn fill_in(&self, settings: &Settings) -> Settings {
        let Blocks { count, len } = self.frame.blocks;
        settings.clone().nblock(count).block_len(len).hop(self.hop)
    }

    /// A warning if the blocks are too long for the Doppler shifts that were asked for.
    pub fn long_blocks(&self, settings: &Settings) -> Option<Warning> {
        let len = self.frame.blocks.len;
        let longest =
            settings.longest_block(MAX_TURNS_IN_A_BLOCK).filter(|&longest| len > longest)?;
        let message = format!(
            "blocks of {len} samples lose over 1 dB at {MAX_DOPPLER}: use at most {longest}"
        );
        Some(Warning::new(WarningKind::LongBlocks, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::Frames;

    fn chosen(settings: &Settings, samples: usize) -> (usize, usize, usize, usize) {
        let Geometry { frame, axes, .. } =
            Geometry::choose(settings, |limit| Ok(samples.min(limit))).unwrap();
        (frame.blocks.count, frame.blocks.len, axes.rows, axes.columns)
    }

    #[test]
    fn a_missing_size_follows_from_the_length_unless_frames_are_streamed() {
        let none = Settings::default();
        assert_eq!(chosen(&none, 100_000), (1014, 98, 1024, 256));
        assert_eq!(chosen(&none, 10_000_000), (1014, 2048, 1024, 256));
        assert_eq!(
            chosen(&Settings { nblock: Some(1025), ..none.clone() }, 10_000_000),
            (1025, 9756, 2048, 256)
        );
        assert_eq!(
            chosen(&Settings { block_len: Some(160), ..none.clone() }, 40_100),
            (250, 160, 256, 256)
        );
        assert_eq!(
            chosen(&Settings { block_len: Some(160), frames: Some(Frames::All), ..none }, 9),
            (1014, 160, 1024, 256)
        );
    }

    #[test]
    fn physical_limits_choose_the_sizes() {
        let settings = Settings {
            sample_rate: Some(1e6),
            max_doppler: Some(200.0),
            max_range: Some(30e3),
            ..Settings::default()
        };
        // 0.26 · 1e6 / 200 = 1300 samples. 128 bins are then 6.01 Hz wide, and 30 km are 100.07
        // samples.
        assert_eq!(chosen(&settings, 100_000), (76, 1300, 2 * 34 + 1, 102));
        assert_eq!(chosen(&settings, 9_000_000).0, 1_000_000 / 1300, "at most a second");
        assert_eq!(chosen(&Settings { cpi: Some(2.6), ..settings }, 9_000_000).0, 2000);
    }
}
