//! Solves for the Doppler shifts of an exact CAF, or if those are given for the frequency that they
//! count from.
//!
//! A padded block CAF has a row near every shift. Each saved row is paired with the likest of
//! those, or all rows with the likest evenly spaced ones. The shifts are then refined with the
//! exact CAF of a few dozen lags.

use std::ops::Range;

use ndarray::{Array2, s};
use num_complex::Complex64;
use serde_json::json;

use super::candidate::Candidate;
use super::descent::{Best, try_choices};
use super::grid::{GridFit, likest};
use super::saved::{level, raise_weakest, spread, standardise};
use super::trials::Trials;
use crate::array::Precision;
use crate::pipeline::{Settings, Task};

/// The lags that take part.
const LAGS: usize = 64;
/// A transform that is padded this many times has a bin near enough to any shift.
const PADDING: usize = 4;
/// A saved row correlates at least this well with the bin that is nearest to its shift.
const ALIKE: f64 = 0.75;
const MOST_REFINEMENTS: usize = 20;
/// In bins.
const FINEST_STEP: f64 = 1e-10;

pub(super) fn search(trials: &mut Trials<'_>) {
    let Some(rate) = trials.search.given.sample_rate else { return };
    let samples = trials.samples();
    let starts = [false, true].map(|is_across| {
        let start = Candidate::new(&trials.search.given, is_across);
        let start = trials.with(&start, "doppler_dim", json!(is_across.then_some(2)));
        trials.with(&start, "ncell", trials.saved.shape(is_across)[1])
    });
    let bin = rate / (PADDING * samples) as f64;
    let mut nearly_even = None;
    let mut try_one = |trials: &mut Trials<'_>, start: &Candidate, block_len, reach| {
        if let Some((start, mut shifts)) = nearest_bins(trials, start, block_len, reach) {
            settle(trials, &start, &shifts, bin);
            if shifts.ends.take().is_some() && start.settings.doppler_hz.is_none() {
                nearly_even.get_or_insert((start, shifts));
            }
        }
    };
    for start in &starts {
        if let Some(acquisition) = trials.as_acquisition(start) {
            try_one(trials, &acquisition, 1, 0);
        }
    }
    // More blocks span more shifts, at more cost. So does looking further for the first lag.
    for (blocks, reach) in [(1024, 0), (8192, 0), (512, 128), (2048, 128)] {
        for start in &starts {
            let (first_lags, reach) = match (trials.is_free("first_lag"), reach) {
                (true, 0) => (vec![0, -(start.number("ncell") / 2), 1], 0),
                (true, _) => (vec![0], reach),
                (false, 0) => (vec![start.number("first_lag")], 0),
                (false, _) => continue,
            };
            for first_lag in first_lags {
                let start = trials.with(start, "first_lag", first_lag);
                try_one(trials, &start, samples.div_ceil(blocks), reach);
            }
        }
    }
    // Refining every row costs more, so it waits until no grid has fitted.
    if let Some((start, shifts)) = nearly_even {
        settle(trials, &start, &shifts, bin);
    }
}

/// A map of these `lags` with `nfft` rows, which span what blocks of this length can tell apart.
fn every_shift(
    trials: &mut Trials<'_>,
    start: &Candidate,
    [block_len, nfft]: [usize; 2],
    lags: Range<i64>,
) -> Option<Array2<Complex64>> {
    let rate = start.settings.sample_rate?;
    let settings = start.settings.clone().first_lag(lags.start).ncell(lags.count());
    // Only the exact CAF itself takes several codes, and sums their periods.
    if trials.as_acquisition(start).as_ref() == Some(start) {
        let hertz = |bin: usize| (bin as f64 / nfft as f64 - 0.5) * rate;
        let settings = settings.doppler_hz(Vec::from_iter((0..nfft).map(hertz)));
        let probe = Candidate::new(&settings, start.is_across);
        return Some(trials.page_of(Task::Exact, &probe, Precision::Single)?.cells);
    }
    let Settings { first_lag, ncell, swap_iq, tune, .. } = settings;
    let tune = tune.map(|hertz| hertz - rate * (hertz / rate).round());
    let blocks = Settings::default().nblock(trials.samples() / block_len).block_len(block_len);
    let settings = blocks.nfft(nfft).first_lag(first_lag).ncell(ncell).rows(crate::Rows::All);
    let probe = Candidate::new(&settings.swap_iq(swap_iq).sample_rate(rate).tune(tune), false);
    Some(trials.page_of(Task::Caf, &probe, Precision::Single)?.cells)
}

/// Shifts in hertz that are right to about a bin.
struct RoughShifts {
    /// Each row's likest by itself.
    of_rows: Vec<f64>,
    /// The first and the last, if they seem to be evenly spaced.
    ends: Option<[f64; 2]>,
}

/// The `start` with its first lag, and its shifts.
fn nearest_bins(
    trials: &mut Trials<'_>,
    start: &Candidate,
    block_len: usize,
    reach: usize,
) -> Option<(Candidate, RoughShifts)> {
    let [rows, ranges] = trials.saved.shape(start.is_across);
    let (lags, blocks) = (ranges.min(LAGS), trials.samples() / block_len);
    let (nfft, first_lag) = (PADDING * blocks.next_power_of_two(), start.settings.first_lag);
    let reached = first_lag - reach as i64..first_lag + (lags + reach) as i64;
    let map = every_shift(trials, start, [block_len, nfft], reached)?;
    let mut bins = Array2::from_shape_fn(map.dim(), |cell| level(map[cell]));
    let all = bins.as_slice_mut().expect("the array is new");
    raise_weakest(all, all.len() / 8);
    standardise(all);

    let saved = trials.saved.levels(start.is_across);
    let saved_row = |row: usize| {
        let mut levels = saved.slice(s![row, ..lags]).to_vec();
        raise_weakest(&mut levels, lags / 8);
        standardise(&mut levels);
        levels
    };
    let correlations = |saved: &[f64], place: usize| -> Vec<f64> {
        let correlation = |bin: &[f64]| {
            let [mut sum, mut squares, mut product] = [0.0; 3];
            for (level, saved) in bin[place..].iter().zip(saved) {
                (sum, squares, product) =
                    (sum + level, squares + level * level, product + level * saved);
            }
            product / (lags as f64 * squares - sum * sum).max(1e-9).sqrt()
        };
        let bins = bins.as_slice().expect("the array is new").chunks(map.ncols());
        bins.map(correlation).collect()
    };
    let anchors: Vec<_> = spread(rows, 3).map(saved_row).collect();
    let likeness =
        |place| anchors.iter().map(|row| likest(&correlations(row, place)).1).sum::<f64>();
    let places = (0..=2 * reach).map(|place| (place, likeness(place) / anchors.len() as f64));
    let (place, likeness) = places.max_by(|a, b| a.1.total_cmp(&b.1))?;
    trials.spend((2 * anchors.len() * (2 * reach + 1) * nfft * lags) as f64);
    if likeness < ALIKE {
        return None;
    }
    trials.spend((2 * rows * nfft * lags) as f64);
    if trials.is_over() {
        return None;
    }
    let rate = start.settings.sample_rate?;
    let hertz = |bin: f64| rate * (bin - (nfft / 2) as f64) / (nfft * block_len) as f64;
    let (mut of_rows, mut grid) = (Vec::new(), GridFit::new(rows));
    for row in 0..rows {
        let correlations = correlations(&saved_row(row), place);
        of_rows.push(hertz(likest(&correlations).0 as f64));
        grid.add(row, correlations);
    }
    let shifts = RoughShifts { of_rows, ends: grid.ends().map(|ends| ends.map(hertz)) };
    let first_lag = first_lag - reach as i64 + place as i64;
    Some((trials.with(start, "first_lag", first_lag), shifts))
}

/// Refines shifts that are right to a `bin` of so many hertz, and tries the roundest that fit.
fn settle(trials: &mut Trials<'_>, start: &Candidate, rough: &RoughShifts, bin: f64) {
    let RoughShifts { of_rows: shifts, ends } = rough;
    let last = shifts.len() - 1;
    let slack = bin * (1e3 * trials.saved.tolerance).max(1e-7);
    let is_open = trials.is_free("correlation") && !start.has("correlation");
    let kinds = if is_open { &["linear", "circular"][..] } else { &[""] };
    for kind in kinds {
        let start = if is_open { start.clone().put("correlation", *kind) } else { start.clone() };
        let mut lists = Vec::new();
        if let Some(given) = &start.settings.doppler_hz {
            let first = ends.map_or(shifts[0], |[low, _]| low);
            let tune = refine(trials, &start, &[0], vec![first], bin)[0] - given[0];
            trials.misfit(&trials.with(&start, "tune", roundest(tune, slack)));
        } else if let Some([low, high]) = *ends {
            let refined = refine(trials, &start, &[0, last], vec![low, high], bin);
            let [low, high] = [0, 1].map(|end| roundest(refined[end], slack));
            let grid =
                |low: f64, step: f64| (0..=last).map(|row| low + row as f64 * step).collect();
            let step = |low: f64, high: f64| (high - low) / last as f64;
            lists.push(grid(low, roundest(step(low, refined[1]), slack / last as f64)));
            lists.push(grid(low, step(low, high)));
            lists.push(grid(refined[0], step(refined[0], refined[1])));
        } else {
            let refined = refine(trials, &start, &Vec::from_iter(0..=last), shifts.clone(), bin);
            lists.push(refined.iter().map(|&shift| roundest(shift, slack)).collect());
            lists.push(refined);
        }
        for list in lists {
            let mut candidate = start.clone();
            candidate.settings.doppler_hz = Some(list);
            let mut best = Best::of(trials, candidate);
            if best.misfit < 1e-2 {
                try_choices(trials, &mut best);
            }
        }
    }
}

/// Moves the shift of each of these `rows` to the vertex of a parabola through three misfits. Its
/// scale becomes finer whenever the vertex lies between them.
fn refine(
    trials: &mut Trials<'_>,
    start: &Candidate,
    rows: &[usize],
    mut shifts: Vec<f64>,
    bin: f64,
) -> Vec<f64> {
    let lags = trials.saved.shape(start.is_across)[1].min(LAGS);
    let cells = |&row: &usize| (0..lags).map(|lag| [row, lag]).collect();
    let samples: Vec<_> =
        rows.iter().map(|row| trials.saved.sample_of(start.is_across, cells(row))).collect();
    let mut probe = start.clone().put("ncell", lags);
    let limit = start.settings.sample_rate.unwrap_or(f64::INFINITY) / 2.0;
    let mut steps = vec![bin / 2.0; shifts.len()];
    for _ in 0..MOST_REFINEMENTS {
        let around = |(&shift, &step): (&f64, &f64)| {
            [-step, 0.0, step].map(|by| (shift + by).clamp(-limit, limit))
        };
        probe.settings.doppler_hz = Some(shifts.iter().zip(&steps).flat_map(around).collect());
        let Some(page) = trials.page(&probe) else { break };
        for (row, (shift, step)) in shifts.iter_mut().zip(&mut steps).enumerate() {
            let misfit = |side| samples[row].misfit(page.cells.row(3 * row + side).iter().copied());
            let [below, at, above] = [0, 1, 2].map(misfit);
            let curvature = (below + above - 2.0 * at).max(f64::MIN_POSITIVE);
            let vertex = ((below - above) / (2.0 * curvature)).clamp(-1.5, 1.5);
            *shift = (*shift + vertex * *step).clamp(-limit, limit);
            // The nearer the vertex was, the better the parabola fits.
            *step *= vertex.abs().clamp(1.0 / 16.0, 1.0);
        }
        if steps.iter().all(|&step| step < FINEST_STEP * bin) {
            break;
        }
    }
    shifts
}

/// The number with the fewest decimals within `slack` of this one.
pub(super) fn roundest(value: f64, slack: f64) -> f64 {
    let rounded = |decimals: usize| format!("{value:.decimals$}").parse().unwrap_or(value);
    (0..18).map(rounded).find(|round: &f64| (round - value).abs() <= slack).unwrap_or(value) + 0.0
}
