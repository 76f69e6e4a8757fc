//! Finds where the saved map lies in a start's map: its first lag or crop, and its shift.
//!
//! Both maps' levels lose their row and column means, which removes most of what windows and
//! clutter filters do. What is left is cross-correlated along the lags.

use std::sync::Arc;

use ndarray::{Array2, Axis};
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use super::candidate::Candidate;
use super::saved::{level, raise_weakest, spread, standardise};
use super::starts::Start;
use super::trials::{PER_CELL, Trials};
use crate::array::Precision;
use crate::base::axes::Shift;
use crate::pipeline::TaskKind;

/// About this many cells of the saved map take part.
const CELLS: usize = 4096;

/// A start with its place, and the correlation there, from -1 to 1.
pub(super) struct Located {
    pub candidate: Candidate,
    pub correlation: f64,
    /// How many standard deviations of chance that is.
    pub significance: f64,
}

pub(super) fn locate(
    trials: &mut Trials<'_>,
    start: &Start,
    planner: &mut FftPlanner<f64>,
) -> Option<Located> {
    let mut candidate = start.candidate.clone();
    let [bins, ranges] = trials.saved.shape(candidate.is_across);
    let has_shift = trials.task() != TaskKind::Exact;
    let has_lags = matches!(trials.task(), TaskKind::Caf | TaskKind::Exact);
    let reach = match trials.is_free("first_lag") {
        true => start.reach.min(trials.samples()),
        false => 0,
    };
    let mut probe = candidate.clone();
    if has_shift {
        probe = probe.put("shift", "none");
    }
    if probe.has("max_doppler") || probe.has("max_range") || probe.has("cpi") {
        let chosen = trials.page(&candidate)?.info.settings;
        let chosen = Candidate::new(&chosen, candidate.is_across);
        for name in ["nblock", "block_len"].into_iter().filter(|_| has_lags) {
            candidate = trials.with(&candidate, name, chosen.get(name));
            probe = probe.put(name, chosen.get(name));
        }
        probe = probe.without("max_doppler").without("max_range").without("cpi");
    }
    if has_lags {
        probe = probe.put("ncell", ranges + 2 * reach);
    }
    if reach > 0 {
        probe = probe.put("first_lag", -(reach as i64)).without("correlation");
    }
    let map = trials.page_of(trials.search.task, &probe, Precision::Single)?.cells;
    let (nfft, width) = map.dim();
    if bins > nfft || ranges > width || (!has_shift && bins < nfft) {
        return None;
    }

    let correlator = Correlator::new(bins, ranges, width, planner);
    let levels = trials.saved.levels(candidate.is_across);
    let [plain, rolled] = [0, ranges / 2].map(|roll| {
        correlator.spectra(ranges, |row, column| levels[[row, (column + roll) % ranges]])
    });
    let mut shifts = match trials.is_free("shift") {
        true => vec![Shift::Doppler, Shift::All, Shift::None],
        false if has_shift => vec![candidate.settings.shift],
        false => vec![Shift::None],
    };
    shifts.retain(|&shift| shift != Shift::All || has_lags || ranges == width);
    // Exchanging I and Q mirrors a correlation's map along Doppler.
    let may_swap = has_shift && trials.is_free("swap_iq") && !trials.is_fmcw();
    let cells = (correlator.rows.len() * ranges) as f64;

    let mut best = (f64::MIN, Shift::Doppler, false, 0);
    for is_mirrored in [false, true].into_iter().take(1 + usize::from(may_swap)) {
        for alike in shifts.chunk_by(|_, &next| next != Shift::None) {
            let zero_row = if alike[0] == Shift::None { 0 } else { bins / 2 };
            let made = correlator.spectra(width, |row, column| {
                let bin = if is_mirrored { nfft + zero_row - row } else { nfft + row - zero_row };
                level(map[[bin % nfft, column]])
            });
            trials.spend(2.0 * PER_CELL * made.len() as f64);
            for &shift in alike {
                let saved = if shift == Shift::All { &rolled } else { &plain };
                for (place, sum) in
                    correlator.sums(&made, saved).take(width - ranges + 1).enumerate()
                {
                    // Among many places one does well by chance, so the rarer ones lose a little.
                    let is_usual = place == reach || place + ranges / 2 == reach;
                    let rarity = 1.5 * f64::from(!is_usual) + 0.5 * f64::from(is_mirrored);
                    let rarity = rarity + 0.3 * f64::from(start.cost);
                    let correlation = sum / cells - rarity / cells.sqrt();
                    if correlation > best.0 {
                        best = (correlation, shift, is_mirrored, place);
                    }
                }
            }
        }
    }

    let (correlation, shift, is_mirrored, place) = best;
    candidate = trials.with(&candidate, "shift", serde_json::json!(shift));
    if is_mirrored {
        candidate = trials.with(&candidate, "swap_iq", true);
    }
    match has_lags {
        true => candidate = trials.with(&candidate, "first_lag", place as i64 - reach as i64),
        false => candidate.first_cell = place,
    }
    Some(Located { candidate, correlation, significance: correlation * cells.sqrt() })
}

/// Cross-correlates some rows of two maps along the lags, and adds the rows' results.
struct Correlator {
    rows: Vec<usize>,
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
}

impl Correlator {
    /// For a saved map of `bins` × `ranges`, in a map of this `width`.
    fn new(bins: usize, ranges: usize, width: usize, planner: &mut FftPlanner<f64>) -> Self {
        let len = width.next_power_of_two();
        let rows = spread(bins, (CELLS / ranges).max(16)).collect();
        Self {
            rows,
            forward: planner.plan_fft_forward(len),
            inverse: planner.plan_fft_inverse(len),
        }
    }

    fn spectra(&self, columns: usize, level: impl Fn(usize, usize) -> f64) -> Vec<Complex64> {
        let (rows, len) = (&self.rows, self.forward.len());
        let levels = Array2::from_shape_fn((columns, rows.len()), |(at, row)| level(rows[row], at));
        let mut spectra = vec![Complex64::ZERO; rows.len() * len];
        for ((column, row), &level) in texture(levels).indexed_iter() {
            spectra[row * len + column] = level.into();
        }
        self.forward.process(&mut spectra);
        spectra
    }

    /// The sum of the levels' products, for each place of the saved map's first column.
    fn sums(&self, made: &[Complex64], saved: &[Complex64]) -> impl Iterator<Item = f64> {
        let len = self.inverse.len();
        let mut sums = vec![Complex64::ZERO; len];
        for (made, saved) in made.chunks(len).zip(saved.chunks(len)) {
            for ((sum, made), saved) in sums.iter_mut().zip(made).zip(saved) {
                *sum += made * saved.conj();
            }
        }
        self.inverse.process(&mut sums);
        sums.into_iter().map(move |sum| sum.re / len as f64)
    }
}

/// Levels of range cells × Doppler bins without their means along either axis. Each range cell's
/// variance is then 1.
fn texture(mut levels: Array2<f64>) -> Array2<f64> {
    let all = levels.as_slice_mut().expect("the array is new");
    raise_weakest(all, all.len() / 8);
    if levels.nrows() > 2 {
        levels -= &levels.mean_axis(Axis(0)).expect("there are cells");
    }
    for mut cell in levels.rows_mut() {
        standardise(cell.as_slice_mut().expect("the rows are contiguous"));
    }
    levels
}
