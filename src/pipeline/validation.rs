//! Refuses settings that are impossible, or that contradict each other.

use super::{Frames, Settings};
use crate::base::error::{Error, Result};
use crate::base::setting_name::*;
use crate::base::values::Unit;

/// The farthest that a frame may lie from the start, from the next frame, or from its twin.
const MAX_DISTANCE: u64 = 1 << 56;

impl Settings {
    /// Refuses figures that are not positive, and settings that contradict each other.
    pub(super) fn validate(&self) -> Result<()> {
        let as_figure = |count: Option<usize>| count.map(|count| count as f64);
        let figures = [
            (SAMPLE_RATE, self.sample_rate),
            (CARRIER, self.carrier),
            (CPI, self.cpi),
            (MAX_DOPPLER, self.max_doppler),
            (MAX_RANGE, self.max_range),
            (BANDWIDTH, self.bandwidth),
            (CANCEL_RANGE, self.cancel_range),
            (CANCEL_WINDOW, self.cancel_window.filter(|&seconds| seconds != 0.0)),
            (MIN_DOPPLER, self.detect.min_doppler.filter(|&hertz| hertz != 0.0)),
            (MIN_RANGE, self.detect.min_range.filter(|&metres| metres != 0.0)),
            (PRF, self.prf),
            (PULSE_LEN, as_figure(self.pulse_len)),
            (RANGE_NFFT, as_figure(self.range_nfft)),
            (NBLOCK, as_figure(self.nblock)),
            (BLOCK_LEN, as_figure(self.block_len)),
            (NCELL, as_figure(self.ncell)),
            (HOP, as_figure(self.hop)),
            (FRAMES, (self.frames == Some(Frames::Count(0))).then_some(0.0)),
        ];
        for (setting, value) in figures {
            if let Some(value) = value.filter(|&value| !(value.is_normal() && value > 0.0)) {
                return Err(Error::invalid(format!("{setting} is {value}, but must be above 0")));
            }
        }
        if self.sweep_slope.is_some_and(|slope| !slope.is_normal()) {
            return Err(Error::invalid(format!("{SWEEP_SLOPE} must be finite, and not 0")));
        }
        let distances = [
            (START, self.start),
            (OFFSET, self.offset.unwrap_or(0).unsigned_abs()),
            (HOP, self.hop.unwrap_or(0) as u64),
        ];
        if let Some((setting, _)) = distances.iter().find(|(_, samples)| *samples > MAX_DISTANCE) {
            return Err(Error::invalid(format!("{setting} is limited to 2^56 samples")));
        }
        for (setting, value, choices) in
            [(DOPPLER_DIM, self.doppler_dim, [1, 2]), (MTI, self.mti, [2, 3])]
        {
            if let Some(value) = value.filter(|value| !choices.contains(value)) {
                let [first, second] = choices;
                return Err(Error::invalid(format!(
                    "{setting} is {value}, but must be {first} or {second}"
                )));
            }
        }
        let vectors = [
            (WINDOW, &self.weights),
            (RANGE_WINDOW, &self.range_weights),
            (DOPPLER_HZ, &self.doppler_hz),
        ];
        for (setting, vector) in vectors {
            let Some(vector) = vector else { continue };
            if vector.is_empty() || !vector.iter().all(|value| value.is_finite()) {
                return Err(Error::invalid(format!(
                    "{setting} must be one or more finite numbers"
                )));
            }
        }
        self.contradiction().map_or(Ok(()), |message| Err(Error::invalid(message)))
    }

    fn contradiction(&self) -> Option<String> {
        let cancels = self.cancel.is_some() || self.cancel_range.is_some() || self.expert;
        let refinements = [
            (CANCEL_BATCHES, self.cancel_batches.is_some()),
            (CANCEL_DOPPLER, self.cancel_doppler > 0),
            (CANCEL_FIRST_LAG, self.cancel_first_lag.is_some()),
            (CANCEL_WINDOW, self.cancel_window.is_some()),
            (CANCEL_LEAD_IN, self.cancel_lead_in),
        ];
        let refinement =
            refinements.into_iter().find_map(|(setting, is_set)| is_set.then_some(setting));
        Some(if self.align && self.offset.is_some() {
            format!("{ALIGN} finds the offset that {OFFSET} gives: use one of them")
        } else if self.ncell.is_some() && self.max_range.is_some() {
            format!("{NCELL} and {MAX_RANGE} both set the lags: use one of them")
        } else if self.cpi.is_some() && self.nblock.is_some() && self.block_len.is_some() {
            format!("{NBLOCK} and {BLOCK_LEN} leave nothing for {CPI} to set: drop one")
        } else if let Some(refinement) = refinement.filter(|_| !cancels) {
            format!("{refinement} needs {CANCEL}, a number of taps")
        } else if self.cancel.is_some() && self.cancel_range.is_some() {
            format!("{CANCEL} and {CANCEL_RANGE} both set the taps: use one of them")
        } else if self.cancel_batches.is_some() && self.cancel_window.is_some_and(|s| s > 0.0) {
            format!("{CANCEL_BATCHES} and {CANCEL_WINDOW} both follow a drift: use one of them")
        } else if self.window.is_some() && self.weights.is_some() {
            format!("{WINDOW} has both a name and weights: give one of them")
        } else if self.range_window.is_some() && self.range_weights.is_some() {
            format!("{RANGE_WINDOW} has both a name and weights: give one of them")
        } else if self.above.is_some() && self.values == Unit::Complex {
            format!("{ABOVE} needs a real unit: add {}, power or db", VALUES.set_to("magnitude"))
        } else if self.above.is_some_and(f64::is_nan) {
            format!("{ABOVE} is NaN")
        } else {
            return None;
        })
    }
}
