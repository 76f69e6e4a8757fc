//! Solves for offsets in the inputs, and for a clutter filter's taps.
//!
//! The map is a sum of a few maps whose factors follow from those numbers. So a few runs are
//! enough, and the rest is a least-squares fit to some of their cells.

use std::f64::consts::TAU;

use ndarray::Array2;
use num_complex::Complex64;

use super::candidate::Candidate;
use super::descent::Best;
use super::mistakes::Mistake;
use super::saved::spread;
use super::shifts::roundest;
use super::trials::Trials;
use super::verify::{Form, Pairs};
use crate::pipeline::Task;

const CELLS: usize = 512;
/// The longest clutter filter that is solved for.
const TAPS: usize = 8;

/// Some cells of the maps that are summed, and the saved amplitudes there.
struct Terms {
    /// Cells × maps.
    terms: Array2<Complex64>,
    saved: Vec<Complex64>,
    /// Each cell's errors are divided by this, so that a few strong cells do not decide alone.
    sizes: Vec<f64>,
    form: Form,
}

impl Terms {
    fn new(trials: &Trials<'_>, is_across: bool, maps: &[Array2<Complex64>], form: Form) -> Self {
        let (page, (bins, ranges)) = (trials.saved.page(is_across), maps[0].dim());
        let place = |cell: usize| [cell % bins, cell / bins];
        let mut cells: Vec<_> = spread(bins * ranges, CELLS).map(place).collect();
        // An offset may show in just a few cells.
        for map in &maps[1..] {
            let mut all: Vec<_> = (0..bins * ranges).map(place).collect();
            let count = 32.min(all.len() - 1);
            let power = |cell: &[usize; 2]| map[*cell].norm_sqr();
            all.select_nth_unstable_by(count, |a, b| power(b).total_cmp(&power(a)));
            cells.extend(&all[..count]);
        }
        let saved: Vec<_> = cells.iter().map(|&cell| form.amplitude(page[cell])).collect();
        let mut sizes: Vec<_> = saved.iter().map(|cell| cell.norm()).collect();
        let median = *sizes.clone().select_nth_unstable_by(cells.len() / 2, f64::total_cmp).1;
        sizes.iter_mut().for_each(|size| *size += median + f64::MIN_POSITIVE);
        let terms =
            Array2::from_shape_fn((cells.len(), maps.len()), |(at, map)| maps[map][cells[at]]);
        Self { terms, saved, sizes, form }
    }

    fn pairs(&self, factors: &[Complex64]) -> Pairs {
        let cells = self.terms.rows().into_iter().zip(&self.saved).zip(&self.sizes);
        let pair =
            |((terms, saved), size): ((ndarray::ArrayView1<'_, Complex64>, &Complex64), _)| {
                let sum = terms.iter().zip(factors).map(|(term, factor)| term * factor).sum();
                [self.form.kept(sum) / size, saved / size]
            };
        Pairs(cells.map(pair).collect())
    }

    /// What is left at the best scale.
    fn residuals(&self, factors: &[Complex64]) -> Vec<f64> {
        let pairs = self.pairs(factors);
        let scale = pairs.scale();
        let gaps = pairs.0.iter().map(|[made, saved]| made * scale - saved);
        gaps.flat_map(|gap| [gap.re, gap.im]).collect()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn squares(residuals: &[f64]) -> f64 {
    Some(dot(residuals, residuals)).filter(|sum| !sum.is_nan()).unwrap_or(f64::INFINITY)
}

/// Levenberg and Marquardt's method. Returns the unknowns and the sum of the squared residuals.
fn minimise(mut unknowns: Vec<f64>, residuals: impl Fn(&[f64]) -> Vec<f64>) -> (Vec<f64>, f64) {
    let (mut now, mut damping) = (residuals(&unknowns), 1e-3);
    for _ in 0..40 {
        let step = 1e-7 * (dot(&unknowns, &unknowns).sqrt() + 1e-3);
        let slope = |index: usize| -> Vec<f64> {
            let mut moved = unknowns.clone();
            moved[index] += step;
            residuals(&moved).iter().zip(&now).map(|(then, now)| (then - now) / step).collect()
        };
        let slopes: Vec<_> = (0..unknowns.len()).map(slope).collect();
        let mean_square = slopes.iter().map(|slope| dot(slope, slope)).sum::<f64>();
        let improved = (0..8).find_map(|_| {
            let equation = |(row, a): (usize, &Vec<f64>)| {
                let mut equation: Vec<_> = slopes.iter().map(|b| dot(a, b)).collect();
                equation[row] += damping * mean_square;
                equation.push(-dot(a, &now));
                equation
            };
            let steps = eliminate(slopes.iter().enumerate().map(equation).collect());
            let next: Vec<_> = unknowns.iter().zip(steps).map(|(value, by)| value + by).collect();
            let then = residuals(&next);
            let is_better = squares(&then) < squares(&now);
            damping *= if is_better { 0.1 } else { 10.0 };
            is_better.then_some((next, then))
        });
        let Some((next, then)) = improved else { break };
        let has_stalled = squares(&then) > 0.999 * squares(&now);
        (unknowns, now) = (next, then);
        if has_stalled {
            break;
        }
    }
    (unknowns, squares(&now))
}

/// Solves positive definite equations, each of which ends with its right side.
fn eliminate(mut equations: Vec<Vec<f64>>) -> Vec<f64> {
    for column in 0..equations.len() {
        let pivot = equations[column].clone();
        for (_, other) in equations.iter_mut().enumerate().filter(|(row, _)| *row != column) {
            let factor = other[column] / pivot[column];
            other.iter_mut().zip(&pivot).for_each(|(term, pivot)| *term -= factor * pivot);
        }
    }
    equations.iter().enumerate().map(|(row, terms)| terms[terms.len() - 1] / terms[row]).collect()
}

/// The saved part of each candidate's first page.
fn maps(trials: &mut Trials<'_>, candidates: &[Candidate]) -> Option<Vec<Array2<Complex64>>> {
    let map = |candidate| {
        let page = trials.page(candidate).filter(|_| !candidate.has("sum"))?;
        Some(trials.cropped(candidate, page.cells.view())?.to_owned())
    };
    candidates.iter().map(map).collect()
}

fn usual_forms(trials: &Trials<'_>) -> impl Iterator<Item = Form> + use<> {
    Form::all(trials.saved.is_complex).iter().copied().take(3)
}

/// Tries constants that are added to the inputs: the same to both, or to each its own.
pub(super) fn offsets(trials: &mut Trials<'_>, best: &mut Best) {
    let (from, inputs) = (best.candidate.clone(), trials.search.inputs);
    let with_offsets =
        |offsets| Candidate { mistake: Some(Mistake::Offset(offsets)), ..from.clone() };
    let samples = [0, inputs.len() - 1].map(|index| inputs[index].to_complex());
    best.offer(trials, with_offsets(samples.each_ref().map(|x| -x.sum() / x.len() as f64)));
    let size =
        (samples[0].iter().map(|z| z.norm_sqr()).sum::<f64>() / samples[0].len() as f64).sqrt();

    let has_reference = matches!(trials.search.task, Task::Caf | Task::Exact);
    let probes = [[0.0, 0.0], [size, 0.0], [0.0, size], [size, size]];
    let probes = probes.map(|offsets| with_offsets(offsets.map(Complex64::from)));
    let Some(mut maps) = maps(trials, &probes[..if has_reference { 4 } else { 2 }]) else { return };
    if let [plain, first, second, both] = &mut maps[..] {
        *both = &*both - &*first - &*second + &*plain;
        *second -= &*plain;
    }
    maps[1] = &maps[1] - &maps[0];
    let factors = |offsets: [Complex64; 2]| {
        let [first, second] = offsets.map(|z| if from.settings.swap_iq { z.conj() } else { z });
        let first = if has_reference { first.conj() } else { first };
        [1.0.into(), first, second, first * second]
    };
    // Which inputs share the one offset.
    let shares = [[1.0, 1.0], [0.0, 1.0], [1.0, 0.0]];
    for form in usual_forms(trials) {
        let terms = Terms::new(trials, from.is_across, &maps, form);
        let mut fits = Vec::new();
        for share in shares.iter().take(if has_reference { 3 } else { 1 }) {
            let shared =
                |parts: &[f64]| share.map(|share| share * Complex64::new(parts[0], parts[1]));
            let residuals = |parts: &[f64]| terms.residuals(&factors(shared(parts)));
            for turn in 0..4 {
                let at = |power| {
                    Complex64::from_polar(2f64.powi(power), TAU * (turn as f64 + 0.5) / 4.0)
                };
                let starts = (-10..=12)
                    .map(at)
                    .map(|z| (vec![z.re, z.im], squares(&residuals(&[z.re, z.im]))));
                let (start, _) = starts.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
                let (parts, sum) = minimise(start, residuals);
                fits.push((shared(&parts), sum));
            }
        }
        fits.sort_by(|a, b| a.1.total_cmp(&b.1));
        let apart = |parts: &[f64]| [0, 2].map(|at| Complex64::new(parts[at], parts[at + 1]));
        let start = fits[0].0.iter().flat_map(|z| [z.re, z.im]).collect();
        let (parts, _) = minimise(start, |parts| terms.residuals(&factors(apart(parts))));
        trials.spend(5e7);
        for offsets in [fits[0].0, apart(&parts)].map(|offsets| offsets.map(|z| z * size)) {
            let slack = 100.0 * trials.saved.tolerance * (size + offsets[0].norm());
            let round = |z: Complex64| Complex64::new(roundest(z.re, slack), roundest(z.im, slack));
            best.offer(trials, with_offsets(offsets.map(round)));
            best.offer(trials, with_offsets(offsets));
        }
    }
}

/// Tries a filter of a few taps across the pulses.
pub(super) fn taps(trials: &mut Trials<'_>, best: &mut Best) {
    let from = best.candidate.clone();
    let with_taps = |taps: &[f64]| from.clone().put("mti", taps);
    let delay = |pulses| Vec::from_iter((0..TAPS).map(|tap| f64::from(tap == pulses)));
    let probes: Vec<_> = (0..TAPS).map(|pulses| with_taps(&delay(pulses))).collect();
    if !trials.is_free("mti") || probes[0] == probes[1] {
        return;
    }
    let Some(maps) = maps(trials, &probes) else { return };
    let factors = |taps: &[f64]| Vec::from_iter(taps.iter().map(Complex64::from));
    for form in usual_forms(trials) {
        let terms = Terms::new(trials, from.is_across, &maps, form);
        let starts = [
            &[1.0, 0.0][..],
            &[1.0, -0.5],
            &[1.0, -1.0],
            &[1.0, -2.0, 1.0],
            &[0.0, 1.0],
            &[0.0, 0.0, 1.0],
        ];
        let fit = |start: &&[f64]| {
            let start = start.iter().copied().chain([0.0; TAPS]).take(TAPS).collect();
            minimise(start, |taps| terms.residuals(&factors(taps)))
        };
        let (taps, _) =
            starts.iter().map(fit).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        trials.spend(3e7);
        let gain = terms.pairs(&factors(&taps)).scale().re;
        let taps: Vec<_> = taps.iter().map(|tap| tap * gain).collect();
        let slack = 10.0 * trials.saved.tolerance * dot(&taps, &taps).sqrt();
        let mut round: Vec<_> = taps.iter().map(|&tap| roundest(tap, slack)).collect();
        round.truncate(round.iter().rposition(|&tap| tap != 0.0).map_or(2, |last| last.max(1) + 1));
        for taps in [round, taps] {
            let solved = Best::of(trials, with_taps(&taps));
            if solved.misfit < 0.8 * best.misfit {
                *best = solved;
            }
        }
    }
}
