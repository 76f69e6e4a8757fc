//! The task `Cancel`, and the clutter taps of every task that has them.

use std::ops::Range;

use super::clutter_choice::{MOST_CLUTTER_LAGS, USUAL_CLUTTER_LAGS};
use super::{Product, Recipe};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CANCEL, CANCEL_FIRST_LAG, CANCEL_RANGE, CANCEL_WINDOW};
use crate::chain::Layout;
use crate::pipeline::frames::{Cut, Lengths, Rest};
use crate::pipeline::{OrAuto, Settings, WarningKind};
use crate::stages::clutter::{Clutter, MAX_WEIGHTS};

/// A direct signal between two samples needs this many taps before it.
pub(super) const EARLY_TAPS: usize = 16;
/// The farthest that a lead-in reaches back, in decimated samples. Taps beyond it meet zeros.
const LONGEST_LEAD_IN: i64 = 1 << 20;

pub(super) fn cut(settings: &Settings, lengths: &dyn Lengths) -> Result<Cut> {
    match settings.frame_len {
        Some(len) => Ok(Cut { rest: Rest::Taken, ..Cut::of_len(len) }),
        None => lengths.whole().map(Cut::of_len),
    }
}

pub(super) fn signal(recipe: &mut Recipe, inputs: [Layout; 2]) -> Result<()> {
    let samples = inputs[0].shape[0];
    recipe.settings.choose_window(samples)?;
    let signals = recipe.start(inputs);
    let Some(clutter) = recipe.clutter(samples)? else {
        return Err(Error::invalid(format!("cancellation needs {CANCEL}, a number of taps")));
    };
    let cancelled = clutter.add_to(&mut recipe.graph, signals)?;
    recipe.cancellation = Some([signals[1], cancelled]);
    recipe.nan_check_ranges = Some(std::iter::once(0..samples).collect());
    recipe.finish(Product::Signal, cancelled);
    Ok(())
}

impl Recipe {
    /// The canceller for frames of this many `samples`, if the settings ask for one.
    pub(super) fn clutter(&mut self, samples: usize) -> Result<Option<Clutter>> {
        let settings = &self.settings;
        let Some(mut lags) = settings.clutter_taps()? else { return Ok(None) };
        let batches = settings.cancel_batches.unwrap_or(1);
        let in_samples = |seconds: f64| -> Result<usize> {
            Ok((seconds * settings.map_rate_for(CANCEL_WINDOW)?).round() as usize)
        };
        let window_len = settings.sliding_seconds().map(in_samples).transpose()?;
        if settings.cancel_first_lag.is_none() {
            // The early taps give way where the fit has no room for them.
            let weights = window_len.unwrap_or(samples / batches).min(MAX_WEIGHTS);
            let taps = weights / settings.cancel_doppler.saturating_mul(2).saturating_add(1);
            lags.start = lags.start.max(lags.end.saturating_sub(taps as i64)).min(0);
        }
        let clutter = Clutter::new(samples, lags.clone()).batches(batches).sliding(window_len);
        let clutter = clutter.doppler_bins(settings.cancel_doppler);
        let clutter = clutter.slide_as_needed(settings.slide_as_needed.is_on());
        if !lags.contains(&0) {
            let message = format!(
                "the clutter taps lie at lags {} to {}, so they miss the direct signal at lag 0: \
                 change {CANCEL_FIRST_LAG} or {CANCEL}",
                lags.start,
                lags.end - 1
            );
            self.warn(WarningKind::MissedDirectSignal, message);
        }
        Ok(Some(clutter))
    }
}

impl Settings {
    /// Whether the taps are still to be chosen from the samples.
    pub(crate) fn awaits_taps(&self) -> bool {
        self.cancel.is_auto() && self.cancel_range.is_none()
    }

    pub(super) fn sliding_seconds(&self) -> Option<f64> {
        self.cancel_window.given().filter(|&seconds| seconds > 0.0)
    }

    pub(super) fn first_tap(&self) -> i64 {
        self.cancel_first_lag.unwrap_or(-(EARLY_TAPS as i64))
    }

    /// The lags of the clutter taps, if there are any.
    pub(super) fn clutter_taps(&self) -> Result<Option<Range<i64>>> {
        let counted_from = self.cancel_first_lag.unwrap_or(0);
        let end = match (self.cancel_range, self.cancel) {
            _ if !self.cancels() => return Ok(None),
            (Some(metres), _) => self.end_of_lags(CANCEL_RANGE, metres)?,
            (_, OrAuto::Given(taps)) => counted_from.saturating_add_unsigned(taps as u64),
            // These stand in until the first frame has come.
            _ => counted_from.max(0) + USUAL_CLUTTER_LAGS,
        };
        if end < self.first_tap() {
            let message =
                format!("{CANCEL_RANGE} ends before the first tap: lower {CANCEL_FIRST_LAG}");
            return Err(Error::invalid(message));
        }
        Ok(Some(self.first_tap()..end))
    }

    /// The recording's samples before a frame that the job uses. It is a multiple of the
    /// decimation. Taps that are still to be chosen count as the most that they can be.
    pub(in crate::pipeline) fn lead_in(&self) -> Result<usize> {
        let is_wanted = self.cancel_lead_in.is_on() || self.cancel_lead_in.is_auto();
        let Some(taps) = self.clutter_taps()?.filter(|_| is_wanted) else { return Ok(0) };
        let front_end = self.front_end()?;
        let end = if self.awaits_taps() { MOST_CLUTTER_LAGS } else { taps.end };
        let of_taps = end.clamp(0, LONGEST_LEAD_IN) as usize * front_end.decimation();
        Ok(of_taps + front_end.reach().next_multiple_of(front_end.decimation()))
    }
}
