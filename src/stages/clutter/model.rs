//! The least-squares model of the clutter: its taps, batches and Doppler shifts.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use crate::array::{Precision, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CANCEL, CANCEL_BATCHES, CANCEL_DOPPLER, CANCEL_WINDOW};
use crate::dsp::Batches;
use crate::stages::caf::MAX_FRAME_LEN;

/// The most weights in one fit. Solving takes time with their cube, and memory with their square.
pub(crate) const MAX_WEIGHTS: usize = 4096;
/// A sliding fit is solved this many times in the length of its window.
pub(super) const STEPS_IN_WINDOW: usize = 4;
/// Its taps are updated this many times in a step.
const BLOCKS_IN_STEP: usize = 8;
/// The fewest samples between two such updates.
const SHORTEST_BLOCK: usize = 32;

/// Within each batch, `surveillance[n] ≈ Σ weight[s, m] · copy_s[n + m]` over the Doppler shifts
/// `s` and the taps `m`, where `copy_s[i] = reference[i - delay] · exp(j2π·s·i / samples)`. Tap 0
/// is the farthest lag.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    pub samples: usize,
    pub taps: usize,
    pub batches: usize,
    pub(super) delay: i64,
    pub(super) max_shift: i64,
    /// Whether the batches are the steps of a sliding window. Each fit then includes the
    /// neighbouring batches with weights, and the taps are interpolated between fits.
    pub(super) slides: bool,
}

/// A batch's weight in the fit of another batch at this distance.
pub(super) fn weight_at(distance: usize) -> f64 {
    (PI * distance as f64 / (2 * STEPS_IN_WINDOW) as f64).cos().powi(2)
}

impl Model {
    pub fn new(
        samples: usize,
        first_lag: i64,
        taps: usize,
        batches: usize,
        doppler_bins: usize,
    ) -> Result<Self> {
        if taps == 0 || batches == 0 {
            return Err(Error::invalid(format!(
                "cancellation needs at least 1 tap and 1 batch, not {taps} and {batches}: see \
                 {CANCEL} and {CANCEL_BATCHES}"
            )));
        }
        let weights = taps.saturating_mul(doppler_bins.saturating_mul(2).saturating_add(1));
        if weights > MAX_WEIGHTS {
            return Err(Error::too_large(format!(
                "{taps} clutter taps at ±{doppler_bins} Doppler bins are past the limit of \
                 {MAX_WEIGHTS} weights: lower {CANCEL} or {CANCEL_DOPPLER}"
            )));
        }
        if samples as u64 > MAX_FRAME_LEN || first_lag.unsigned_abs() > MAX_FRAME_LEN {
            return Err(Error::too_large(format!(
                "a frame's length and its first lag are limited to {MAX_FRAME_LEN} samples"
            )));
        }
        if samples / batches < weights {
            return Err(Error::invalid(format!(
                "{samples} samples in {batches} batch(es) are fewer than the {weights} clutter \
                 taps to fit to each: use fewer taps or batches, or a longer frame"
            )));
        }
        checked_bytes(&[samples + taps], Precision::Double.complex().size())?;
        Ok(Self {
            samples,
            taps,
            batches,
            delay: first_lag + taps as i64 - 1,
            max_shift: doppler_bins as i64,
            slides: false,
        })
    }

    /// The same taps, fitted in a `window` of this many samples that slides along the frame.
    pub fn sliding(self, window: usize) -> Result<Self> {
        if window < self.weights() {
            return Err(Error::invalid(format!(
                "{CANCEL_WINDOW} holds {window} samples, which are fewer than the {} clutter taps \
                 to fit to them: lengthen it, or lower {CANCEL}",
                self.weights()
            )));
        }
        let batches = (self.samples / window.div_ceil(STEPS_IN_WINDOW)).max(1);
        Ok(Self { batches, slides: true, ..self })
    }

    pub(super) fn cut(&self) -> Batches {
        Batches::counted(self.samples, self.batches)
    }

    /// How many batches on each side of its own a fit includes.
    pub(super) fn reach(&self) -> usize {
        if self.slides { STEPS_IN_WINDOW - 1 } else { 0 }
    }

    /// The batches in this batch's fit, with their weights.
    pub(super) fn neighbours(&self, batch: usize) -> impl Iterator<Item = (usize, f64)> {
        let near = batch.saturating_sub(self.reach())..self.batches.min(batch + self.reach() + 1);
        near.map(move |other| (other, weight_at(other.abs_diff(batch))))
    }

    /// The stretches over which the subtracted taps are constant.
    pub(super) fn as_applied(&self, longest_block: usize) -> Batches {
        if !self.slides {
            return self.cut();
        }
        let step = self.cut().len;
        let block_len = (step / BLOCKS_IN_STEP).max(SHORTEST_BLOCK).min(longest_block).min(step);
        Batches::of_len(self.samples, block_len)
    }

    /// The fits whose cubic gives the taps at a `sample`, with their weights.
    pub(super) fn interpolation(&self, sample: f64) -> impl Iterator<Item = (usize, f64)> {
        let place = sample / (self.samples / self.batches) as f64 - 0.5;
        let count = self.batches.min(4);
        let first = (place as usize).saturating_sub(1).min(self.batches - count);
        let nodes = first..first + count;
        nodes.clone().map(move |node| {
            let others = nodes.clone().filter(|&other| other != node);
            let factor = |other: usize| (place - other as f64) / (node as f64 - other as f64);
            (node, others.map(factor).product())
        })
    }

    /// About how many points the CPU transforms for one frame.
    pub fn transformed_points(&self) -> usize {
        self.samples * (3 * self.product_shifts().count() + 2 * self.shifts().count())
    }

    /// The approximate memory for the correlations and the taps of one frame.
    pub(super) fn bytes_of_frame(&self) -> usize {
        let for_a_weight = if self.slides { 350 } else { 160 };
        for_a_weight * self.weights() * self.batches
    }

    /// The memory that one host thread needs to solve a fit.
    pub fn bytes_of_equations(&self) -> usize {
        Precision::Double.complex().size() * self.weights().pow(2)
    }

    pub(super) fn shifts(&self) -> RangeInclusive<i64> {
        -self.max_shift..=self.max_shift
    }

    /// The differences between two shifts.
    pub(super) fn product_shifts(&self) -> RangeInclusive<i64> {
        -2 * self.max_shift..=2 * self.max_shift
    }

    pub(super) fn weights(&self) -> usize {
        self.taps * self.shifts().count()
    }

    /// The frequency of a Doppler shift, in cycles per sample.
    pub(super) fn turns(&self, shift: i64) -> f64 {
        shift as f64 / self.samples as f64
    }
}
