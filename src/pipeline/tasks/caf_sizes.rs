//! Chooses `Nblock`, `L` and the lags, from the settings and the signals' length.

use std::ops::Range;

use crate::base::error::{Error, Result};
use crate::base::setting_name::{BLOCK_LEN, CPI, MAX_DOPPLER, MAX_RANGE, NBLOCK, OFFSET, START};
use crate::pipeline::frames::{Cut, Lengths, Rest};
use crate::pipeline::{Settings, Warning, WarningKind};
use crate::stages::caf::{Blocks, Frame};

const STANDARD: Blocks = Blocks { count: 1014, len: 2048 };
pub(super) const STANDARD_NCELL: usize = 256;
/// Blocks that nothing sizes come at least this often in a second, so the map spans ±500 Hz.
const LEAST_BLOCK_RATE: f64 = 1000.0;
/// An echo that turns by this much of a cycle within a block loses just under 1 dB.
const MAX_TURNS_IN_A_BLOCK: f64 = 0.26;
/// With this much it loses about 0.4 dB.
const AUTO_TURNS_IN_A_BLOCK: f64 = 0.16;
/// The last block is not integrated, so a frame is cut into at least this many where there is a
/// choice.
const FEWEST_CHOSEN_BLOCKS: usize = 64;

pub(super) fn cut(settings: &mut Settings, lengths: &dyn Lengths) -> Result<Cut> {
    let decimation = settings.front_end()?.decimation();
    let has_both_sizes = settings.nblock.is_some() && settings.block_len.given().is_some();
    let span = settings.span(lengths, decimation)?;
    let blocks = settings.blocks(span.map(|samples| samples / decimation))?;
    let paced = span.filter(|_| settings.block_len.is_auto() && settings.nblock.is_none());
    let paced = paced.filter(|_| settings.is_physical());
    (settings.nblock, settings.block_len) = (Some(blocks.count), blocks.len.into());

    let len = settings.frame()?.samples() * decimation;
    Ok(Cut {
        hop: paced.unwrap_or(len),
        rest: if has_both_sizes { Rest::Unused } else { Rest::TakenFromFiles },
        sizes: format!(
            "They are too few for {} blocks of {}: give a smaller {NBLOCK}, {BLOCK_LEN}, {CPI}, \
             {START} or {OFFSET}",
            blocks.count,
            blocks.len * decimation
        ),
        warnings: Vec::from_iter(settings.long_blocks(blocks.len)),
        ..Cut::of_len(len)
    })
}

impl Settings {
    /// The checked frame of settings that have both sizes.
    pub(in crate::pipeline) fn frame(&self) -> Result<Frame> {
        let blocks = self.blocks(None)?;
        Frame::new(blocks, &self.lags()?, self.rows, self.correlation.unwrap_or_default())
    }

    pub(super) fn lags(&self) -> Result<Range<i64>> {
        let count = self.ncell.unwrap_or(STANDARD_NCELL) as u64;
        let end = match self.max_range {
            Some(metres) => self.end_of_lags(MAX_RANGE, metres)?,
            None => self.first_lag.saturating_add_unsigned(count),
        };
        Ok(self.first_lag..end)
    }

    fn is_physical(&self) -> bool {
        self.cpi.is_some() || self.max_doppler.is_some() || self.max_range.is_some()
    }

    /// The longest block in which an echo at `max_doppler` turns by this much.
    fn longest_block(&self, turns: f64) -> Option<usize> {
        let rate = self.map_rate_for(MAX_DOPPLER).ok()?;
        Some(((turns * rate / self.max_doppler?) as usize).max(1))
    }

    /// The block of a long signal that nothing else sizes.
    fn standard_block(&self) -> usize {
        let rate = self.map_rate_for(BLOCK_LEN).unwrap_or(f64::INFINITY);
        ((rate / LEAST_BLOCK_RATE) as usize).clamp(1, STANDARD.len)
    }

    /// The recording's samples that a frame is cut from, unless its blocks say.
    fn span(&self, lengths: &dyn Lengths, decimation: usize) -> Result<Option<usize>> {
        let physical = if self.max_range.is_some() { MAX_RANGE } else { MAX_DOPPLER };
        Ok(Some(match (self.nblock, self.block_len.given(), self.cpi) {
            (Some(_), Some(_), _) => return Ok(None),
            (.., Some(seconds)) => (seconds * self.rate_for(CPI)?).round() as usize,
            _ if self.is_physical() => lengths.in_all(self.rate_for(physical)? as usize)?,
            (None, None, _) => {
                lengths.in_all(STANDARD.count * self.standard_block() * decimation)?
            }
            _ if self.frames.is_some() => return Ok(None),
            _ => lengths.whole()?,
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
            return Ok(Blocks { count, len: self.block_len.given().unwrap_or(STANDARD.len) });
        };
        if samples == 0 {
            return Err(Error::invalid(format!(
                "there are no samples to process: check the input, {START}, {OFFSET} and {CPI}"
            )));
        }
        let with_len = |len: usize| Blocks { count: samples / len, len };
        let is_auto = self.block_len.is_auto();
        let turns = if is_auto { AUTO_TURNS_IN_A_BLOCK } else { MAX_TURNS_IN_A_BLOCK };
        let blocks = match (self.nblock, self.block_len.given(), self.longest_block(turns)) {
            (Some(count), _, Some(longest)) if self.cpi.is_none() => {
                Blocks { count, len: (samples / count).min(longest) }
            }
            (Some(count), ..) => Blocks { count, len: samples / count },
            (_, Some(len), _) => with_len(len),
            (.., Some(longest)) => {
                let len = (samples / FEWEST_CHOSEN_BLOCKS).clamp(1, longest);
                // A divisor leaves no samples between the frames.
                let divisor = (len - len / 4..=len).rfind(|&len| is_auto && samples % len == 0);
                with_len(divisor.unwrap_or(len))
            }
            _ if self.is_physical() => with_len((samples / STANDARD.count).clamp(1, STANDARD.len)),
            _ => with_len(samples.div_ceil(STANDARD.count)),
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

    /// A warning if blocks of this `len` are too long for the Doppler shifts that were asked for.
    fn long_blocks(&self, len: usize) -> Option<Warning> {
        let longest = self.longest_block(MAX_TURNS_IN_A_BLOCK).filter(|&longest| len > longest)?;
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

    impl Lengths for usize {
        fn of(&self, _signal: usize, limit: usize) -> Result<usize> {
            Ok(limit.min(*self))
        }
    }

    fn chosen(settings: &Settings, samples: usize) -> (usize, usize, usize) {
        let mut settings = settings.clone();
        cut(&mut settings, &samples).unwrap();
        let Frame { blocks, ncell, .. } = settings.frame().unwrap();
        (blocks.count, blocks.len, ncell)
    }

    #[test]
    fn a_missing_size_follows_from_the_length_unless_frames_are_streamed() {
        let none = Settings::default;
        assert_eq!(chosen(&none(), 10_000_000), (1014, 2048, 256));
        assert_eq!(chosen(&none().nblock(1025), 10_000_000), (1025, 9756, 256));
        assert_eq!(chosen(&none().block_len(160), 40_100), (250, 160, 256));
        assert_eq!(chosen(&none().block_len(160).frames(Frames::All), 9), (1014, 160, 256));
    }

    #[test]
    fn with_no_sizes_a_frame_spans_500_hz_and_leaves_less_than_a_block() {
        for rate in [8e3, 240e3, 2.048e6, 10e6] {
            for samples in [2, 500, 2000, 100_000, 1014 * 64, 2_000_000] {
                let (count, len, _) = chosen(&Settings::default().sample_rate(rate), samples);
                assert!(rate / len as f64 / 2.0 >= 500.0, "{len} at {rate}");
                assert!(count == 1014 || samples - count * len < len, "{samples} at {rate}");
            }
        }
    }

    #[test]
    fn physical_limits_choose_the_sizes() {
        let settings = Settings::default().sample_rate(1e6).max_doppler(200.0).max_range(30e3);
        // 0.26 · 1e6 / 200 = 1300 samples, and 30 km are 100.07 samples.
        assert_eq!(chosen(&settings, 100_000), (76, 1300, 102));
        assert_eq!(chosen(&settings, 9_000_000).0, 1_000_000 / 1300, "at most a second");
        assert_eq!(chosen(&settings.cpi(2.6), 9_000_000).0, 2000);
    }
}
