//! Decides each frame's offset, and says when it moves or cannot be found.

use super::direct_signal::{DOMINANT_SHARE, turns_with_clutter};
use super::rotation::Rotation;
use super::{Aligner, FAR, NEAR, SHORT_STRETCH, STRETCH};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{ALIGN, CHANNELS, OFFSET};
use crate::pipeline::frames::Signal;
use crate::pipeline::{Settings, Warning, WarningKind};

/// Antennas of one receiver find the direct signal within this many samples of each other.
const IN_STEP: u64 = 2;
/// After a search has failed, another is only worth it when the signals' energy has changed by
/// this factor.
const ENERGY_CHANGE: f64 = 2.0;

impl<S: Signal> Aligner<S> {
    /// The offset of the first frame, which starts at `start` in the channel that started last.
    pub fn first(&mut self, start: u64, len: usize) -> Result<(i64, Option<Warning>)> {
        self.keep_within(start, len);
        let found = match self.is_auto {
            true => self.find_direct_signal(start, len)?,
            false => Some(self.find_in_any_antenna(start, len)?),
        };
        if let Some(offset) = found {
            self.renew_rotation(start + offset.min(0).unsigned_abs(), offset, len);
            return Ok((offset, None));
        }
        self.channels[1] = self.antennas[0].clone();
        self.lost_at = Some(self.energy(start, 0, len));
        let message = format!(
            "no direct signal dominates the first frame, so the receivers are taken to be in step. \
             If they are not, give {OFFSET}, or {ALIGN} to align by a weaker one"
        );
        Ok((0, Some(Warning::new(WarningKind::Alignment, message))))
    }

    /// The first frame's offset, from the first antenna that hears the direct signal, or else from
    /// the first that has a peak.
    fn find_in_any_antenna(&mut self, start: u64, len: usize) -> Result<i64> {
        let mut others = Vec::new();
        for antenna in self.antennas.clone() {
            self.channels[1] = antenna.clone();
            let found = self.find_first(start, len);
            let found = found.or_else(|error| self.find_rotating(start, len).ok_or(error));
            if found.as_ref().is_ok_and(|&offset| self.is_direct(start, len, offset)) {
                return found;
            }
            others.push((antenna, found));
        }
        let best = others.into_iter().min_by_key(|(_, found)| found.is_err());
        let (antenna, found) = best.expect("there is a surveillance signal");
        self.channels[1] = antenna;
        found
    }

    /// The first frame's offset, if any antenna hears the direct signal.
    fn find_direct_signal(&mut self, start: u64, len: usize) -> Result<Option<i64>> {
        for antenna in self.antennas.clone() {
            self.channels[1] = antenna;
            let found = self.find_trusted(start, len)?.or_else(|| self.find_rotating(start, len));
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The offset of a direct signal that has a peak at zero Doppler.
    fn find_trusted(&mut self, start: u64, len: usize) -> Result<Option<i64>> {
        // A receiver may be silent while it settles, so the frame's end is tried too.
        let stretch = len.min(STRETCH);
        let mut places = vec![start, start + (len - stretch) as u64];
        places.dedup();
        for &place in &places {
            let found = self.look_near(place, 0, stretch)?;
            if found.is_some_and(|offset| self.is_trusted(start, len, offset, 0)) {
                return Ok(found);
            }
        }
        Ok(places.into_iter().find_map(|place| {
            let found = self.find_first(place, len).ok();
            found.filter(|&offset| self.is_trusted(start, len, offset, 0))
        }))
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
        let near = self.look_near(start, last, len).ok().flatten();
        let near = near.filter(|&offset| offset == last || self.is_direct(start, len, offset));
        let found = near.or_else(|| self.search_again(start, last, len));
        if let Some(offset) = found {
            self.lost_at = None;
            self.renew_rotation(start, offset, len);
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

    /// Measures the tuners' difference again, since they drift as they warm up. It starts once a
    /// peak is faint, which may be the Doppler sidelobe of a mistuned direct signal.
    fn renew_rotation(&mut self, start: u64, offset: i64, len: usize) {
        let is_faint = self.follows_phase && self.peak_share < DOMINANT_SHARE;
        if !is_faint && self.rotation.is_none() {
            return;
        }
        let Ok((further, is_near)) = self.rotation_at(start, offset) else { return };
        let known = self.rotation;
        let renewed = Rotation { turns: known.map_or(0.0, |known| known.turns) + further.turns };
        if renewed.can_be_followed(len) && (known.is_some() || !is_near) {
            self.rotation = Some(renewed);
            // A jump may be an echo that passes at this lag.
            if !is_near && !self.is_direct(start, len, offset) {
                self.rotation = known;
            }
        }
    }

    /// An offset near the `last`. Of a pipe it reads only the frame, which a radio has delivered.
    fn look_near(&mut self, start: u64, last: i64, len: usize) -> Result<Option<i64>> {
        if self.channels[0].samples().is_some() {
            return self.look(start, last, len, NEAR);
        }
        if len < 4 * NEAR {
            return Ok(None);
        }
        self.look(start + NEAR as u64, last, len - 3 * NEAR, NEAR)
    }

    fn search_again(&mut self, start: u64, last: i64, len: usize) -> Option<i64> {
        let energy = self.energy(start, last, len);
        let is_as_then =
            |then: f64| energy <= ENERGY_CHANGE * then && then <= ENERGY_CHANGE * energy;
        if self.is_auto && self.lost_at.is_some_and(is_as_then) {
            return None;
        }
        self.lost_at = Some(energy);
        let found = self.find_again(start, last, len).ok();
        found.filter(|&offset| self.is_trusted(start, len, offset, last))
    }

    /// Whether the offset that was just found may replace the `last`.
    fn is_trusted(&self, start: u64, len: usize, offset: i64, last: i64) -> bool {
        !self.is_auto || offset == last || self.is_direct(start, len, offset)
    }

    /// The offset at which the second of these `signals` clearly hears the first, if it does near
    /// their start, and whether that path is the direct one.
    pub fn heard_at(signals: [S; 2], settings: &Settings) -> Result<Option<(i64, bool)>> {
        let aligner = Self::if_asked(&signals, &settings.clone().align(true))?;
        let mut aligner = aligner.expect("it was asked for");
        let offset = settings.offset.unwrap_or(0);
        let first = settings.start + offset.min(0).unsigned_abs();
        // A receiver may be silent while it settles. A pipe is not waited for.
        let later = signals[0].samples().map(|samples| first + samples.saturating_sub(first) / 2);
        let if_rotating = settings.follow_phase.then_some((first, SHORT_STRETCH));
        let stretches = [first].into_iter().chain(later).map(|start| (start, FAR));
        for (start, len) in stretches.chain(if_rotating) {
            if let Some(found) = aligner.look(start, offset, len, FAR)? {
                // Echoes of nearly one speed take a long time to tell from clutter.
                let rest = signals[0].samples().map_or(0, |samples| samples.saturating_sub(start));
                let judged = FAR.max(rest.min(aligner.span() / 2) as usize);
                let is_direct = match len {
                    // Over so few samples an echo's peak is as strong as a still path's.
                    SHORT_STRETCH => turns_with_clutter(&aligner.pieces(start, judged, found)),
                    _ => aligner.is_direct(start, judged, found),
                };
                return Ok(Some((found, is_direct)));
            }
        }
        Ok(None)
    }

    /// One offset serves every surveillance signal, so they must be in step with each other.
    pub fn refuse_other_offsets(signals: &[S], settings: &Settings) -> Result<()> {
        let mut first: Option<(&str, i64)> = None;
        for signal in signals.iter().skip(1).filter(|_| signals.len() > 2) {
            let heard = Self::heard_at([signals[0].clone(), signal.clone()], settings)?;
            let Some((offset, true)) = heard else { continue };
            let (name, other) = *first.get_or_insert((signal.name(), offset));
            if other.abs_diff(offset) > IN_STEP {
                return Err(Error::invalid(format!(
                    "{name} hears the transmitter at an offset of {other} samples, but {} at \
                     {offset}: pick antennas that are in step with {CHANNELS}",
                    signal.name()
                )));
            }
        }
        Ok(())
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
