//! Estimates the phase noise between two tuners from the residue of cancellation.
//!
//! A small phase `φ` leaves `jφ` times the fitted clutter in the residue, in quadrature with it.
//! Noise, echoes and leaves in wind are as strong in phase as in quadrature. So in each octave of
//! frequencies the in-phase part shows how much of the other is not phase noise, which gives a
//! Wiener filter that passes nothing for a clean receiver.
//!
//! The filter always takes the whole phase, with what earlier rounds have removed. Where the phase
//! noise is strong, they have removed the noise in quadrature too. What is left there is their
//! error, which would pass for noise if it were judged by itself.

use num_complex::Complex64;

use crate::dsp::Products;

/// An octave's quadrature part must exceed its in-phase part by this many standard errors.
const LEAST_SIGNIFICANCE: f64 = 4.0;
/// The excess must also be this many samples' worth of noise. A map would not show less.
const LEAST_ENERGY: f64 = 10.0;
/// A run whose fit has less than this share of the mean energy, as in DAB's gaps, shows no phase.
const LEAST_PILOT: f64 = 0.05;
/// Phase noise that is too fast for the runs is about as strong as that in their fastest octave. So
/// the runs are too long if that octave's is over this share of the noise.
const MOST_IN_FASTEST_OCTAVE: f64 = 0.05;

pub(super) struct PhaseNoise {
    /// For each run, in radians, beside those that were removed earlier.
    pub phases: Vec<f64>,
    /// What these leave in the residue, over the residue's other noise.
    pub over_noise: f64,
    /// The share of the samples' band that the filter passes.
    pub bandwidth: f64,
    pub needs_shorter_runs: bool,
}

/// The phase noise in each run, from the `products` of the residue and the fit, if there is any.
/// The residue lacks the `earlier` phases, which stand if none is found. The phase is bridged
/// across the runs that are not kept.
pub(super) fn phase_noise(
    products: &[Products],
    earlier: Option<&[f64]>,
    run_len: usize,
    is_kept: impl Fn(usize) -> bool,
) -> Option<PhaseNoise> {
    let kept = || (0..products.len()).filter(|&run| is_kept(run)).map(|run| products[run]);
    let count = kept().count() as f64;
    let pilot = kept().map(|run| run.energies[1]).sum::<f64>() / count;
    let noise = kept().map(unexplained).sum::<f64>() / count;
    if !(noise.is_finite() && pilot.is_finite() && pilot > noise) {
        return None;
    }

    let earlier = |run: usize| earlier.map_or(0.0, |phases| phases[run]);
    // The changes of amplitude and of phase, as the parts of one complex number.
    let change = |(run, sums): (usize, &Products)| {
        let gain = 1.0 + sums.cross / sums.energies[1];
        let size = gain.norm_sqr().sqrt();
        let is_known = is_kept(run) && sums.energies[1] > LEAST_PILOT * pilot && size > 0.0;
        let sine = gain.im / size;
        // The arcsine's series is good to 3e-5 at 0.2 radians, and much quicker.
        is_known.then(|| Complex64::new(size - 1.0, earlier(run) + sine + sine.powi(3) / 6.0))
    };
    let mut coarse = bridged(&Vec::from_iter(products.iter().enumerate().map(change)));

    let least_excess = LEAST_ENERGY * noise / run_len as f64 / pilot;
    let over_noise = |energy: f64| energy * pilot / (noise * products.len() as f64);
    let (mut phases, mut bandwidth, mut needs_shorter_runs) = (None::<Vec<f64>>, 0.0, false);
    let mut coarser = vec![Complex64::ZERO; coarse.len()];
    for step in (0..coarse.len().ilog2()).map(|octave| 1 << octave) {
        // The last octave takes all that is left, but for a constant phase.
        match 4 * step > coarse.len() {
            true => coarser.fill(coarse.iter().sum::<Complex64>() / coarse.len() as f64),
            false => smooth(&coarse, step, &mut coarser),
        }
        let octave = || coarse.iter().zip(&coarser).map(|(all, slower)| all - slower);
        let [in_phase, quadrature] = octave()
            .fold([0.0; 2], |[re, im], part| [re + part.re * part.re, im + part.im * part.im]);
        let standard_error = 2.0 * in_phase / (coarse.len() as f64 / (2 * step) as f64).sqrt();
        if quadrature - in_phase > least_excess.max(LEAST_SIGNIFICANCE * standard_error) {
            let gain = 1.0 - in_phase / quadrature;
            bandwidth += gain / (2 * step * run_len) as f64;
            needs_shorter_runs |=
                step == 1 && over_noise(quadrature - in_phase) > MOST_IN_FASTEST_OCTAVE;
            let phases =
                phases.get_or_insert_with(|| (0..coarse.len()).map(|run| -earlier(run)).collect());
            phases.iter_mut().zip(octave()).for_each(|(phase, part)| *phase += gain * part.im);
        }
        std::mem::swap(&mut coarse, &mut coarser);
    }
    let phases = phases?;
    let energy = (0..phases.len()).filter(|&run| is_kept(run)).map(|run| phases[run].powi(2)).sum();
    Some(PhaseNoise { over_noise: over_noise(energy), phases, bandwidth, needs_shorter_runs })
}

/// The gain that takes a `run`'s phase out.
pub(super) fn turn(phases: Option<&[f64]>, run: usize) -> Complex64 {
    phases.map_or(Complex64::ONE, |phases| Complex64::cis(-phases[run]))
}

pub(super) fn rms_deg(phases: &[f64]) -> f64 {
    let energy: f64 = phases.iter().map(|phase| phase * phase).sum();
    (energy / phases.len() as f64).sqrt().to_degrees()
}

/// The energy of a run's residue that no change of the fit's phase explains.
pub(super) fn unexplained(Products { cross, energies: [residue, fit] }: Products) -> f64 {
    residue + 2.0 * (fit + cross.re - (fit + cross).norm_sqr().sqrt())
}

/// `values` with straight lines across their gaps. Each end is the mean of about as many values as
/// the gap lacks. The noise of one value, drawn out over a long gap, would pass for a slow phase.
fn bridged(values: &[Option<Complex64>]) -> Vec<Complex64> {
    let mean = |near: &[Option<Complex64>]| {
        let count = near.iter().flatten().count();
        (count > 0).then(|| near.iter().flatten().sum::<Complex64>() / count as f64)
    };
    let mut whole = Vec::with_capacity(values.len());
    for stretch in values.chunk_by(|a, b| a.is_some() == b.is_some()) {
        let (start, len) = (whole.len(), stretch.len());
        if stretch[0].is_some() {
            whole.extend(stretch.iter().flatten());
            continue;
        }
        let before = mean(&values[start.saturating_sub(len)..start]);
        let after = mean(&values[start + len..values.len().min(start + 2 * len)]);
        let [from, to] = [before.or(after), after.or(before)].map(Option::unwrap_or_default);
        whole.extend((1..=len).map(|step| from + (to - from) * (step as f64 / (len + 1) as f64)));
    }
    whole
}

/// The filter ¼, ½, ¼ with taps this `step` apart, on `values` that are mirrored at their ends.
/// After the steps 1, 2, 4 and so on, each one halves the band.
pub(super) fn smooth(values: &[Complex64], step: usize, smoothed: &mut [Complex64]) {
    let len = values.len();
    let filter =
        |before: Complex64, own: Complex64, after: Complex64| 0.25 * (before + after) + 0.5 * own;
    for index in (0..step).chain(len - step..len) {
        let before = if index < step { step - 1 - index } else { index - step };
        let after = (index + step).min(2 * len - 1 - index - step);
        smoothed[index] = filter(values[before], values[index], values[after]);
    }
    let taps = values.iter().zip(&values[step..]).zip(values.iter().skip(2 * step));
    for (smoothed, ((&before, &own), &after)) in smoothed[step..].iter_mut().zip(taps) {
        *smoothed = filter(before, own, after);
    }
}
