//! Decides each frame's offset, and says when it moves or cannot be found.

use super::{Aligner, NEAR, STRETCH};
use crate::base::error::Result;
use crate::base::setting_name::{ALIGN, OFFSET};
use crate::pipeline::frames::Signal;
use crate::pipeline::{Warning, WarningKind};

/// A path that explains this share of the surveillance signal's power is no target's echo.
const DOMINANT_SHARE: f64 = 0.2;
/// After a search has failed, another is only worth it when the signals' energy has changed by
/// this factor.
const ENERGY_CHANGE: f64 = 2.0;

impl<S: Signal> Aligner<S> {
    /// The offset of the first frame, which starts at `start` in the channel that started last.
    pub fn first(&mut self, start: u64, len: usize) -> Result<(i64, Option<Warning>)> {
        if !self.is_auto {
            return Ok((self.find_first(start, len)?, None));
        }
        self.keep_within(start, len);
        // A receiver may be silent while it settles, so the frame's end is tried too.
        let stretch = len.min(STRETCH);
        let mut places = vec![start, start + (len - stretch) as u64];
        places.dedup();
        for &place in &places {
            if let Some(offset) = self.look_near(place, 0, stretch)? {
                return Ok((offset, None));
            }
        }
        for place in places {
            let found = self.find_first(place, len).ok();
            if let Some(offset) = found.filter(|&offset| self.is_trusted(offset, 0)) {
                return Ok((offset, None));
            }
        }
        self.lost_at = Some(self.energy(start, 0, len));
        let message = format!(
            "no direct signal dominates the first frame, so the receivers are taken to be in step. \
             If they are not, give {OFFSET}, or {ALIGN} to align by a weaker one"
        );
        Ok((0, Some(Warning::new(WarningKind::Alignment, message))))
    }

    /// The offset of a later `frame`. One with no clear peak keeps the `last`.
    pub fn follow(
        &mut self,
        frame: u64,
        start: u64,
        last: i64,
        len: usize,
    ) -> (i64, Option<Warning>) {
        self.keep_within(start, len);
        let was_lost = self.lost_at.is_some();
        let found = self
            .look_near(start, last, len)
            .ok()
            .flatten()
            .or_else(|| self.search_again(start, last, len));
        if found.is_some() {
            self.lost_at = None;
        }
        let message = match found {
            Some(offset) if offset != last => Some(format!(
                "the offset changed from {last} to {offset} samples by frame {frame}, as when a \
                 receiver drops samples"
            )),
            None if !was_lost => Some(format!(
                "frame {frame} has no clear peak to align by, so the offset stays {last}"
            )),
            _ => None,
        };
        (found.unwrap_or(last), message.map(|text| Warning::new(WarningKind::Alignment, text)))
    }

    /// An offset near the `last`, from samples within the frame, which a live radio has delivered.
    fn look_near(&mut self, start: u64, last: i64, len: usize) -> Result<Option<i64>> {
        if len < 4 * NEAR {
            return Ok(None);
        }
        let found = self.look(start + NEAR as u64, last, len - 3 * NEAR, NEAR)?;
        Ok(found.filter(|&offset| offset == last || self.peak_share >= DOMINANT_SHARE))
    }

    fn search_again(&mut self, start: u64, last: i64, len: usize) -> Option<i64> {
        let energy = self.energy(start, last, len);
        let is_as_then =
            |then: f64| energy <= ENERGY_CHANGE * then && then <= ENERGY_CHANGE * energy;
        if self.is_auto && self.lost_at.is_some_and(is_as_then) {
            return None;
        }
        self.lost_at = Some(energy);
        self.find_again(start, last, len).ok().filter(|&offset| self.is_trusted(offset, last))
    }

    /// Whether the offset that was just found may replace the `last`.
    fn is_trusted(&self, offset: i64, last: i64) -> bool {
        !self.is_auto || offset == last || self.peak_share >= DOMINANT_SHARE
    }

    /// Alignment that nobody asked for never waits for a pipe beyond the frame.
    fn keep_within(&mut self, start: u64, len: usize) {
        if self.is_auto && self.channels[0].samples().is_none() {
            self.horizon = start + len as u64;
        }
    }

    /// The product of both signals' energies at the start of a frame.
    fn energy(&self, start: u64, offset: i64, len: usize) -> f64 {
        let of = |(channel, start)| {
            let samples =
                self.read_without_mean(channel, start, len.min(STRETCH)).unwrap_or_default();
            samples.iter().map(|sample| f64::from(sample.norm_sqr())).sum::<f64>()
        };
        [start, start.saturating_add_signed(offset)].into_iter().enumerate().map(of).product()
    }
}
