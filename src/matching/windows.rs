//! Finds the windows, one axis at a time.
//!
//! A window weights the input of a transform. So one run without it, transformed back along a few
//! lines of the map, is enough to try every window there, or to solve for weights with no name.

use std::sync::Arc;

use ndarray::Axis;
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};
use serde_json::json;

use super::candidate::Candidate;
use super::descent::Best;
use super::saved::{Sample, spread};
use super::shifts::roundest;
use super::trials::{PER_CELL, Trials};
use crate::base::window::Window::{self, *};
use crate::pipeline::TaskKind;

/// The settings that weight each axis of a map with Doppler down.
const NAMES: [&str; 2] = ["window", "range_window"];
const WITHOUT_PARAMETERS: [Window; 9] =
    [Rectwin, Hann, Hamming, Blackman, Hanning, Blackmanharris, Nuttallwin, Flattopwin, Bartlett];

/// The first of the `starts` of a window's parameter, and then ever finer steps from `step`.
struct Family<'a> {
    window: &'a dyn Fn(f64) -> Window,
    starts: &'a [f64],
    step: f64,
}

/// Keeps the window with the least misfit of those that it has been shown.
struct Chooser<F> {
    misfit: F,
    /// A misfit that cannot be improved on.
    least: f64,
    best: (Window, f64),
}

impl<F: FnMut(Window) -> f64> Chooser<F> {
    fn choose(least: f64, misfit: F) -> (Window, f64) {
        let mut chooser = Self { misfit, least, best: (Rectwin, f64::INFINITY) };
        let forms = [Window::to_symmetric, Window::to_periodic];
        for window in forms.iter().flat_map(|form| WITHOUT_PARAMETERS.map(form)) {
            chooser.try_one(window);
        }
        for form in forms {
            let mut tune = |window: fn(f64) -> Window, starts, step| {
                chooser.tune(Family { window: &|value| form(window(value)), starts, step })
            };
            tune(|beta| Kaiser { beta }, &[0.5, 3.0, 6.0, 10.0], 1.0);
            tune(|attenuation| Chebwin { attenuation }, &[30.0, 60.0, 100.0], 10.0);
            tune(|ratio| Tukeywin { ratio }, &[0.2, 0.5, 0.8], 0.1);
            tune(|alpha| Gausswin { alpha }, &[1.5, 2.5, 3.5], 1.0);
            let mut taylor = |nbar| {
                let window = |sll| form(Taylorwin { nbar, sll });
                chooser.tune(Family { window: &window, starts: &[-30.0], step: 10.0 })
            };
            let usual = taylor(4);
            for others in [&[5, 6, 7, 8, 9, 10, 11, 12][..], &[3, 2]] {
                let mut last = usual;
                others.iter().all(|&nbar| std::mem::replace(&mut last, taylor(nbar)) > last);
            }
        }
        chooser.best
    }

    fn try_one(&mut self, window: Window) -> f64 {
        if self.best.1 <= self.least {
            return f64::INFINITY;
        }
        let misfit = (self.misfit)(window);
        if misfit < self.best.1 * (1.0 - 1e-6) {
            self.best = (window, misfit);
        }
        misfit
    }

    /// Settles one decimal digit after another, so that a round parameter is found exactly.
    fn tune(&mut self, Family { window, starts, step }: Family<'_>) -> f64 {
        let tried = starts.iter().map(|&value| (value, self.try_one(window(value))));
        let (mut value, mut misfit) = tried.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        for step in (0..8).map(|digit| step / 10f64.powi(digit)) {
            let (before, mut rise) = (misfit, 0.0f64);
            for step in [step, -step] {
                for _ in 0..12 {
                    let next = ((value + step) * 1e9).round() / 1e9;
                    let other = self.try_one(window(next));
                    if other >= misfit {
                        rise = rise.max(if other.is_finite() { other - misfit } else { 0.0 });
                        break;
                    }
                    (value, misfit) = (next, other);
                }
                if misfit < before {
                    break;
                }
            }
            // Where the misfit is flat, something else causes it.
            if !misfit.is_finite() || rise.max(before - misfit) < 0.3 * misfit {
                break;
            }
        }
        misfit
    }
}

/// Some lines of a map along one axis, before their window and their transform.
struct Lines {
    /// One line after another, each as long as the transform.
    inputs: Vec<Complex64>,
    outputs: Vec<Complex64>,
    /// How many inputs of a line are not padding.
    points: usize,
    /// The saved map's cells on these lines.
    sample: Sample,
    /// Where each of those is in `outputs`.
    places: Vec<usize>,
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
    work: f64,
}

impl Lines {
    /// `None` if the candidate's window on this axis does not weight a transform's input.
    fn new(trials: &mut Trials<'_>, candidate: &Candidate, axis: usize) -> Option<Self> {
        let is_transform = axis == 0 || (trials.is_fmcw() && !candidate.has("symbols"));
        if !is_transform || candidate.has("sum") || candidate.has("clean") {
            return None;
        }
        let mut whole = candidate.clone().without(NAMES[axis]).without("max_doppler");
        if trials.task() == TaskKind::RangeDoppler {
            whole = whole.without("max_range");
        }
        let page = trials.page(&whole)?;
        let origin = trials.origin(candidate, page.cells.dim())?;
        let (kept, len) = (trials.saved.shape(candidate.is_across), page.cells.len_of(Axis(axis)));
        let across = 1 - axis;
        let (mut inputs, mut cells, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for line in spread(kept[across], (1536 / kept[axis]).max(6)) {
            for index in 0..kept[axis] {
                cells.push(if axis == 0 { [index, line] } else { [line, index] });
                places.push(inputs.len() + origin[axis] + index);
            }
            inputs.extend(page.cells.index_axis(Axis(across), origin[across] + line));
        }
        // A shift of the bins only turns the inputs' phases, so it can stay.
        let mut planner = FftPlanner::new();
        let [forward, inverse] = [planner.plan_fft_forward(len), planner.plan_fft_inverse(len)];
        inverse.process(&mut inputs);
        let energy = |point| inputs[point..].iter().step_by(len).map(|x| x.norm_sqr()).sum::<f64>();
        let faint = 1e-24 * (0..len).map(energy).sum::<f64>();
        let points = match axis {
            0 => (0..len).rfind(|&point| energy(point) > faint)? + 1,
            _ => page.info.settings.block_len.given()?,
        };
        inputs.iter_mut().for_each(|input| *input /= len as f64);
        let (outputs, sample) =
            (inputs.clone(), trials.saved.sample_of(candidate.is_across, cells));
        Some(Self { inputs, outputs, points, sample, places, forward, inverse, work: 0.0 })
    }

    fn transform(&mut self, weights: &[f64]) {
        let len = self.forward.len();
        for (inputs, outputs) in self.inputs.chunks(len).zip(self.outputs.chunks_mut(len)) {
            let weights = weights.iter().chain(std::iter::repeat(&0.0));
            for ((output, input), weight) in outputs.iter_mut().zip(inputs).zip(weights) {
                *output = input * weight;
            }
        }
        self.forward.process(&mut self.outputs);
        self.work += 1.5 * PER_CELL * self.outputs.len() as f64;
    }

    fn misfit(&mut self, window: Window, points: usize) -> f64 {
        let Ok(weights) = window.weights(points) else { return f64::INFINITY };
        self.transform(weights.as_slice().expect("the array is new"));
        self.sample.misfit(self.places.iter().map(|&place| self.outputs[place]))
    }

    /// The weights that give the saved cells these `magnitudes`. Each round lends them the phases
    /// of the last weights' map, and solves by least squares.
    fn solve(&mut self, mut weights: Vec<f64>, magnitudes: &[f64]) -> Vec<f64> {
        let len = self.forward.len();
        let gain = |line: &[Complex64]| line.iter().map(|x| x.norm_sqr()).sum::<f64>().recip();
        let gains: Vec<_> = self.inputs.chunks(len).map(gain).collect();
        let mut last_change = f64::INFINITY;
        for round in 1..=1000 {
            self.transform(&weights);
            for (&place, magnitude) in self.places.iter().zip(magnitudes) {
                let output = &mut self.outputs[place];
                *output *= magnitude / output.norm_sqr().sqrt().max(f64::MIN_POSITIVE.sqrt());
            }
            self.inverse.process(&mut self.outputs);
            let mut change = 0.0f64;
            for (point, weight) in weights.iter_mut().enumerate().take(len) {
                let [mut product, mut energy] = [0.0; 2];
                for (line, gain) in gains.iter().enumerate().filter(|(_, gain)| gain.is_finite()) {
                    let at = line * len + point;
                    product += gain * (self.inputs[at].conj() * self.outputs[at]).re;
                    energy += gain * self.inputs[at].norm_sqr() * len as f64;
                }
                let solved = if energy > 0.0 { product / energy } else { 0.0 };
                change = change.max((solved - std::mem::replace(weight, solved)).abs());
            }
            if round % 20 == 0 && change >= 0.9 * std::mem::replace(&mut last_change, change) {
                break;
            }
        }
        weights
    }
}

fn weighted(trials: &Trials<'_>, candidate: &Candidate, axis: usize, window: Window) -> Candidate {
    let is_flat = window.to_symmetric() == Rectwin;
    trials.with(candidate, NAMES[axis], json!((!is_flat).then_some(window)))
}

/// Finds the best named window on each axis, and with it the number of blocks.
pub(super) fn choose(trials: &mut Trials<'_>, best: &mut Best) {
    for axis in [0, 1] {
        let is_solved = best.candidate.get(NAMES[axis]).is_array();
        if trials.is_free(NAMES[axis]) && !is_solved && !trials.is_over() {
            choose_along(trials, best, axis);
        }
    }
    if trials.task() == TaskKind::Caf && trials.is_free("window") {
        choose_blocks(trials, best);
    }
}

fn choose_along(trials: &mut Trials<'_>, best: &mut Best, axis: usize) {
    let (from, least) = (best.candidate.clone(), trials.saved.least_misfit());
    let (window, _) = match Lines::new(trials, &from, axis) {
        Some(mut lines) => {
            let points = lines.points;
            let choice = Chooser::choose(least, |window| lines.misfit(window, points));
            trials.spend(lines.work);
            choice
        }
        None => Chooser::choose(least, |window| {
            let candidate = weighted(trials, &from, axis, window);
            trials.misfit(&candidate)
        }),
    };
    best.offer(trials, weighted(trials, &from, axis, window));
}

/// A window spans the rows of snapshots, so their number cannot be found apart from it.
fn choose_blocks(trials: &mut Trials<'_>, best: &mut Best) {
    let from = best.candidate.clone();
    let longest = trials.with(&trials.with(&from, "rows", "all"), "nblock", u32::MAX);
    let longest = trials.with_fewer_blocks(longest);
    let Some(mut lines) = Lines::new(trials, &longest, 0) else { return };
    let rows = (from.number("nblock") - from.spare_blocks()) as usize;
    let fewest = if trials.is_free("nblock") { 2 } else { lines.points.saturating_sub(1) };
    let counts = fewest..=lines.points;

    let roughly = |lines: &mut Lines, count| {
        let misfits = [Rectwin, Hamming, Blackmanharris].map(|window| lines.misfit(window, count));
        (count, misfits.into_iter().fold(f64::INFINITY, f64::min))
    };
    let mut centre = rows;
    let mut reach = lines.points;
    while reach > 0 {
        let step = reach.div_ceil(12);
        let near = (centre.saturating_sub(reach)..=centre + reach).step_by(step).chain([centre]);
        let near = near.filter(|count| counts.contains(count));
        let nearest =
            near.map(|count| roughly(&mut lines, count)).min_by(|a, b| a.1.total_cmp(&b.1));
        (centre, reach) = (nearest.map_or(centre, |(count, _)| count), step - 1);
    }
    let least = trials.saved.least_misfit();
    let mut choose = |count| (count, Chooser::choose(least, |window| lines.misfit(window, count)));
    let mut chosen = choose(centre);
    for step in [1, -1] {
        while let Some(next) = chosen.0.checked_add_signed(step).filter(|_| chosen.1.1 > least)
            && counts.contains(&next)
            && next.abs_diff(centre) <= 8
            && let next = choose(next)
            && next.1.1 < chosen.1.1
        {
            chosen = next;
        }
    }
    trials.spend(lines.work);

    let (count, (window, _)) = chosen;
    let from = weighted(trials, &from, 0, window);
    for (rows, spare) in [("all-but-last", 1), ("all", 0)] {
        let next = trials.with(&trials.with(&from, "rows", rows), "nblock", count + spare);
        best.offer(trials, next);
    }
}

/// Solves for weights of the user's own on each axis, and takes them if they fit far better.
pub(super) fn solve_weights(trials: &mut Trials<'_>, best: &mut Best) {
    let from = best.clone();
    for axis in [0, 1].into_iter().filter(|&axis| trials.is_free(NAMES[axis])).collect::<Vec<_>>() {
        let Some(weights) = weights_along(trials, &from.candidate, axis) else { continue };
        let solved = Best::of(trials, from.candidate.clone().put(NAMES[axis], weights));
        if solved.misfit < best.misfit.min(from.misfit / 2.0) {
            *best = solved;
        }
    }
}

fn weights_along(trials: &mut Trials<'_>, candidate: &Candidate, axis: usize) -> Option<Vec<f64>> {
    // Free weights would fit a few lines of any map.
    if trials.saved.shape(candidate.is_across)[1 - axis] < 4 {
        return None;
    }
    let page = trials.page(candidate)?;
    let (form, _) = trials.nearest_form(candidate, trials.cropped(candidate, page.cells.view())?);
    let mut lines = Lines::new(trials, candidate, axis)?;
    let saved = trials.saved.page(candidate.is_across);
    let magnitude = |&cell: &[usize; 2]| form.amplitude(saved[cell]).norm();
    let magnitudes: Vec<_> = lines.sample.cells.iter().map(magnitude).collect();
    let weighting = [&candidate.settings.window, &candidate.settings.range_window][axis];
    let start = weighting.weights(lines.points, crate::base::setting_name::WINDOW, "").ok()?;
    let weights = lines.solve(start.unwrap_or(vec![1.0; lines.points]), &magnitudes);
    trials.spend(2.0 * lines.work);
    let round = |&weight: &f64| roundest(weight, 0.01 * trials.saved.tolerance);
    weights.iter().all(|weight| weight.is_finite()).then(|| weights.iter().map(round).collect())
}
