//! The cross-ambiguity function at any Doppler shifts, with no block approximation.
//!
//! The reference is cut into blocks, and the shifts into bands. Within a block, the phase ramp of
//! any shift of a band is a weighted sum of those of a few nodes ([`bands`]). So the reference is
//! mixed to each node and correlated block by block. What remains of a shift is a phase for each
//! block: a transform over the blocks at any frequency ([`grid`]).
//!
//! A circular map of many lags takes whole transforms instead ([`acquisition`]).

mod acquisition;
mod bands;
mod grid;
mod other_codes;
mod plan;
mod stage;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use other_codes::add_cross_correlation_filter;
pub use plan::{Exact, ExactPlan};

use self::acquisition::Acquisition;
use crate::array::{Precision, checked_bytes, collected};
use crate::base::error::{Error, Result};
use crate::base::setting_name::NCELL;
use crate::base::values::{CellFunction, Unit};
use crate::device::Device;
use crate::device::stage::Stage;
use crate::dsp::{Correlation, MAX_FFT_LEN};
use crate::stages::caf::{MAX_FRAME_LEN, MAX_LAGS};

/// Blocks are no longer than this, unless the lags are many. A GPU needs many blocks to be busy.
const LONGEST_BLOCK: usize = 1 << 14;
const MAX_NODES_IN_A_PASS: usize = 1 << 10;
/// What a node costs however small it is, in transformed points.
const NODE_POINTS: usize = 1 << 13;
/// What it costs to work out and to keep one weight, in transformed points.
const WEIGHT_POINTS: usize = 32;

/// `map[i, k] = Σ surveillance[n + first_lag + k] · conj(reference[n]) · exp(-j2π·turns[i]·n)`,
/// over the whole reference, for sizes that are within the limits.
///
/// In a circular map the surveillance sample's index wraps around, and the phase follows that
/// index in place of `n`: `ifft(fft(surveillance .* exp(-2j*pi*f*t)) .* conj(fft(reference)))`.
#[derive(Clone, Debug)]
pub(crate) struct ExactSum {
    /// Of the reference and of the surveillance signal.
    pub lens: [usize; 2],
    pub first_lag: i64,
    pub lags: usize,
    /// The shifts, in cycles for each sample, within ±0.5.
    pub turns: Vec<f64>,
    /// Whether the surveillance signal repeats. Otherwise it is zero outside its samples.
    pub is_circular: bool,
    pub precision: Precision,
    /// The shifts of the signal that is cut into blocks, ascending and each once.
    distinct: Vec<f64>,
    block_len: usize,
    /// Replaces the blocks where it is cheaper.
    acquisition: Option<Acquisition>,
    points: usize,
}

impl ExactSum {
    pub fn new(
        lens: [usize; 2],
        lags: &Range<i64>,
        mut turns: Vec<f64>,
        is_circular: bool,
        precision: Precision,
    ) -> Result<Self> {
        check_lens(lens, is_circular)?;
        let lag_count = count_lags(lags)?;
        check_shifts(&turns)?;
        let cell_bytes = precision.complex().size();
        checked_bytes(&[turns.len(), lag_count], cell_bytes)?;
        checked_bytes(&[lens[0] + lag_count], cell_bytes)?;

        // Shifts that differ by the sample rate give the same samples.
        turns.iter_mut().for_each(|turns| *turns -= turns.round_ties_even());
        let mut distinct = collected(turns.iter().map(|&turns| mixing(turns, is_circular)))?;
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        let mut exact = Self {
            lens,
            first_lag: lags.start,
            lags: lag_count,
            turns,
            is_circular,
            precision,
            distinct,
            block_len: 0,
            acquisition: None,
            points: usize::MAX,
        };
        for block_len in block_lens(lens[0], lag_count) {
            let points = exact.points_with(block_len)?;
            if points <= exact.points {
                exact.points = points;
                exact.block_len = block_len;
            }
        }
        if is_circular && lag_count <= lens[0] {
            let acquisition = Acquisition::new(&exact, acquisition::ROUND_BYTES)?;
            if acquisition.points() < exact.points {
                exact.points = acquisition.points();
                exact.acquisition = Some(acquisition);
            }
        }
        Ok(exact)
    }

    /// The map's rows and columns: shifts and lags.
    pub fn shape(&self) -> [usize; 2] {
        [self.turns.len(), self.lags]
    }

    /// The work for one page, as about so many points transformed on the CPU.
    pub fn transformed_points(&self) -> usize {
        self.points
    }

    /// Whether its stage can store a function of each cell, and not only the complex value.
    pub fn applies_function(&self) -> bool {
        self.acquisition.is_some()
    }

    /// A stage from the reference and the surveillance signal, as samples × 1 × pages on `device`,
    /// to maps. Either signal may be one page that is repeated.
    pub fn stage(&self, function: CellFunction, device: &Device) -> Result<Box<dyn Stage>> {
        if let Some(acquisition) = &self.acquisition {
            return acquisition.stage(function, device);
        }
        assert_eq!(function, Unit::Complex.into());
        Ok(Box::new(stage::ExactStage::new(self, MAX_NODES_IN_A_PASS, device)?))
    }

    /// One node's correlation. A circular one reads a copy that starts at the first lag.
    fn correlation(&self, block_len: usize) -> Correlation {
        let rows = self.lens[0].div_ceil(block_len);
        let first_lag = if self.is_circular { 0 } else { self.first_lag };
        Correlation::linear(rows, block_len, first_lag, self.lags, self.precision)
    }

    /// Longer blocks need more nodes, and shorter ones more work for each.
    fn points_with(&self, block_len: usize) -> Result<usize> {
        let correlation = self.correlation(block_len);
        let grid = grid::Grid::new(correlation.rows, block_len, self.precision);
        let around = NODE_POINTS + self.lens[0] + 3 * grid.bins * self.lags;
        let node_points = correlation.transformed_points().saturating_add(around);
        let shift_points = grid.taps() * (WEIGHT_POINTS + self.lags / 4);
        let bands = bands::cut(&self.distinct, block_len, self.precision)?;
        let points = bands.iter().map(|band| {
            let points = node_points.saturating_add(band.shifts.len() * shift_points);
            points.saturating_mul(band.nodes.len())
        });
        Ok(points.fold(0, usize::saturating_add))
    }
}

/// A circular map is the conjugate of the map with the signals swapped, and with the opposite
/// shifts and lags. That puts the phase on the surveillance signal's own index.
fn mixing(turns: f64, is_circular: bool) -> f64 {
    if is_circular { -turns } else { turns }
}

/// Lengths that cut the reference into nearly a power of two of blocks, which fills a transform.
fn block_lens(samples: usize, lags: usize) -> Vec<usize> {
    // With shorter blocks the snapshots would outgrow the reference.
    let shortest = lags.min(samples);
    let longest = (8 * lags).clamp(LONGEST_BLOCK, MAX_LAGS).min(samples);
    let len_for = |bits: u32| {
        let len = samples.div_ceil(1 << bits);
        // Whole cache lines keep the loads aligned.
        let aligned = if len > 32 { len.next_multiple_of(32) } else { len };
        aligned.clamp(shortest, longest)
    };
    let mut lens: Vec<_> = (0..MAX_FFT_LEN.ilog2()).map(len_for).collect();
    lens.dedup();
    lens
}

fn check_lens([reference, surveillance]: [usize; 2], is_circular: bool) -> Result<()> {
    let lens =
        format!("the reference has {reference} samples and the surveillance signal {surveillance}");
    if reference == 0 || surveillance == 0 {
        return Err(Error::invalid(format!("{lens}, but each needs at least 1")));
    }
    if reference.max(surveillance) as u64 > MAX_FRAME_LEN {
        return Err(Error::too_large(format!("{lens}, but the limit is {MAX_FRAME_LEN}")));
    }
    if is_circular && reference != surveillance {
        return Err(Error::invalid(format!(
            "{lens}, but a circular correlation needs equal lengths"
        )));
    }
    Ok(())
}

fn count_lags(lags: &Range<i64>) -> Result<usize> {
    if lags.is_empty() {
        return Err(Error::invalid(format!(
            "the lags {lags:?} are empty: {NCELL} must be at least 1"
        )));
    }
    let count = lags.end.abs_diff(lags.start);
    if count > MAX_LAGS as u64 || lags.start.unsigned_abs() > MAX_FRAME_LEN {
        return Err(Error::too_large(format!(
            "the lags {lags:?} are past the limits: {NCELL} is at most {MAX_LAGS}, and the first \
             lag within ±{MAX_FRAME_LEN}"
        )));
    }
    Ok(count as usize)
}

fn check_shifts(turns: &[f64]) -> Result<()> {
    if turns.is_empty() {
        return Err(Error::invalid("there are no Doppler shifts: give at least one"));
    }
    if u32::try_from(turns.len()).is_err() {
        let count = turns.len();
        return Err(Error::too_large(format!(
            "{count} Doppler shifts are past the limit of {}",
            u32::MAX
        )));
    }
    match turns.iter().find(|turns| !turns.is_finite()) {
        Some(turns) => Err(Error::invalid(format!(
            "a Doppler shift is {turns:?} times the sample rate, but must be finite"
        ))),
        None => Ok(()),
    }
}
