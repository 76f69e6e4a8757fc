//! Decides each frame's offset, and says when it moves or cannot be found.

use num_complex::Complex64;

use super::{Aligner, FAR, NEAR, SHORT_STRETCH, STRETCH};
use crate::array::Float;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{ALIGN, CHANNELS, OFFSET};
use crate::pipeline::frames::Signal;
use crate::pipeline::{Settings, Warning, WarningKind};

/// A path that explains this share of the surveillance signal's power is no target's echo.
const OVERWHELMING_SHARE: f64 = 0.8;
/// Nor is one with this share, if its phase holds still within this many radians.
const DOMINANT_SHARE: f64 = 0.1;
const STILL_PHASE: f64 = 0.25;
/// Where in a frame the phase is taken. Uneven steps leave no Doppler shift that looks still.
const PHASE_PLACES: [f64; 4] = [0.0, 0.23, 0.62, 1.0];
/// Antennas of one receiver find the direct signal within this many samples of each other.
const IN_STEP: u64 = 2;
/// After a search has failed, another is only worth it when the signals' energy has changed by
/// this factor.
const ENERGY_CHANGE: f64 = 2.0;

impl<S: Signal> Aligner<S> {
    /// The offset of the first frame, which starts at `start` in the channel that started last.
    pub fn first(&mut self, start: u64, len: usize) -> Result<(i64, Option<Warning>)> {
        self.keep_within(start, len);
        let mut failures = Vec::new();
        for antenna in self.antennas.clone() {
            self.channels[1] = antenna;
            let found = match self.is_auto {
                true => Ok(self.find_trusted(start, len)?),
                false => self.find_first(start, len).map(Some),
            };
            let found = found.map_err(|error| failures.push(error)).ok().flatten();
            if let Some(offset) = found.or_else(|| self.find_rotating(start, len)) {
                return Ok((offset, None));
            }
        }
        if let Some(first) = failures.into_iter().next() {
            return Err(first);
        }
        self.channels[1] = self.antennas[0].clone();
        self.lost_at = Some(self.energy(start, 0, len));
        let message = format!(
            "no direct signal dominates the first frame, so the receivers are taken to be in step. \
             If they are not, give {OFFSET}, or {ALIGN} to align by a weaker one"
        );
        Ok((0, Some(Warning::new(WarningKind::Alignment, message))))
    }

    /// The same, if a direct signal gives it.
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

    /// Whether the peak that was just found is no echo: it is too strong, or strong and still, or
    /// it comes with clutter that turns as it does.
    pub(super) fn is_direct(&self, start: u64, len: usize, offset: i64) -> bool {
        let is_still = || self.peak_share >= DOMINANT_SHARE && self.holds_still(start, len, offset);
        // Without its rotation, any one echo would look strong and still.
        self.clutter_share >= OVERWHELMING_SHARE
            || (self.rotation.is_none() && (self.peak_share >= OVERWHELMING_SHARE || is_still()))
    }

    fn holds_still(&self, start: u64, len: usize, offset: i64) -> bool {
        let piece = (len / 8).min(FAR / 4);
        let first = start.max(offset.min(0).unsigned_abs());
        let sums = PHASE_PLACES.map(|place| {
            let at = first + (place * (len - piece) as f64) as u64;
            let [reference, surveillance] =
                [(0, at), (1, at.saturating_add_signed(offset))].map(|(channel, at)| {
                    self.read_without_mean(channel, at, piece).unwrap_or_default()
                });
            let products = reference.iter().zip(&surveillance).map(|(r, s)| s * r.conj());
            products.map(f32::widen).sum::<Complex64>()
        });
        let total: Complex64 = sums.iter().sum();
        // A piece may be silent, or lie past the end.
        let strongest = sums.iter().fold(0.0, |most, sum| sum.norm().max(most));
        let mut heard = sums.iter().filter(|sum| sum.norm() > strongest / 4.0);
        heard.all(|sum| (sum * total.conj()).arg().abs() < STILL_PHASE)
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
                return Ok(Some((found, len == FAR && aligner.is_direct(start, FAR, found))));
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
