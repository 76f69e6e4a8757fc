//! Estimates the phase noise between two tuners from the residue of cancellation.
//!
//! A small phase `φ` leaves `jφ` times the fitted clutter in the residue, in quadrature with it.
//! Noise, echoes and leaves in wind are as strong in phase as in quadrature. So in each octave of
//! frequencies the in-phase part shows how much of the other is not phase noise, which gives a
//! Wiener filter that passes nothing for a clean receiver.

use num_complex::Complex64;

use crate::dsp::Products;

/// An octave's quadrature part must exceed its in-phase part by this many standard errors.
const LEAST_SIGNIFICANCE: f64 = 4.0;
/// The excess must also be this many samples' worth of noise. A map would not show less.
const LEAST_ENERGY: f64 = 10.0;
/// A run whose fit has less than this share of the mean energy, as in DAB's gaps, shows no phase.
const LEAST_PILOT: f64 = 0.05;

/// The phase noise in each run, from the `products` of the residue and the fit, if there is any.
/// It is bridged across the runs that have `weights` under 1.
pub(super) fn phase_noise(
    products: &[Products],
    run_len: usize,
    weights: Option<&[f64]>,
) -> Option<Vec<f64>> {
    let is_kept = |run: usize| weights.is_none_or(|weights| weights[run] == 1.0);
    let kept = || (0..products.len()).filter(|&run| is_kept(run)).map(|run| products[run]);
    let count = kept().count() as f64;
    let pilot = kept().map(|run| run.energies[1]).sum::<f64>() / count;
    let noise = kept().map(unexplained).sum::<f64>() / count;
    if !(noise.is_finite() && pilot.is_finite() && pilot > noise) {
        return None;
    }

    // The changes of amplitude and of phase, as the parts of one complex number.
    let change = |(run, sums): (usize, &Products)| {
        let gain = 1.0 + sums.cross / sums.energies[1];
        let size = gain.norm_sqr().sqrt();
        let is_known = is_kept(run) && sums.energies[1] > LEAST_PILOT * pilot && size > 0.0;
        is_known.then(|| Complex64::new(size - 1.0, gain.im / size))
    };
    let mut coarse = bridged(products.iter().enumerate().map(change));

    let least_excess = LEAST_ENERGY * noise / run_len as f64 / pilot;
    let mut phases: Option<Vec<f64>> = None;
    for step in (0..coarse.len().ilog2()).map(|octave| 1 << octave) {
        // The last octave takes all that is left, but for a constant phase.
        let coarser = match 4 * step > coarse.len() {
            true => vec![coarse.iter().sum::<Complex64>() / coarse.len() as f64; coarse.len()],
            false => smoothed(&coarse, step),
        };
        let octave = || coarse.iter().zip(&coarser).map(|(all, slower)| all - slower);
        let [in_phase, quadrature] = octave()
            .fold([0.0; 2], |[re, im], part| [re + part.re * part.re, im + part.im * part.im]);
        let standard_error = 2.0 * in_phase / (coarse.len() as f64 / (2 * step) as f64).sqrt();
        if quadrature - in_phase > least_excess.max(LEAST_SIGNIFICANCE * standard_error) {
            let gain = 1.0 - in_phase / quadrature;
            let phases = phases.get_or_insert_with(|| vec![0.0; coarse.len()]);
            phases.iter_mut().zip(octave()).for_each(|(phase, part)| *phase += gain * part.im);
        }
        coarse = coarser;
    }
    phases
}

/// The energy of a run's residue that no change of the fit's phase explains.
pub(super) fn unexplained(Products { cross, energies: [residue, fit] }: Products) -> f64 {
    residue + 2.0 * (fit + cross.re - (fit + cross).norm_sqr().sqrt())
}

/// `values` with straight lines across their gaps.
fn bridged(values: impl ExactSizeIterator<Item = Option<Complex64>>) -> Vec<Complex64> {
    let len = values.len();
    let mut whole: Vec<Complex64> = Vec::with_capacity(len);
    for (index, value) in values.enumerate().filter_map(|(index, value)| Some((index, value?))) {
        let (before, steps) = (*whole.last().unwrap_or(&value), index + 1 - whole.len());
        let between = |step: usize| before + (value - before) * (step as f64 / steps as f64);
        whole.extend((1..steps).map(between));
        whole.push(value);
    }
    whole.resize(len, whole.last().copied().unwrap_or_default());
    whole
}

/// The filter ¼, ½, ¼ with taps this `step` apart, on `values` that are mirrored at their ends.
/// After the steps 1, 2, 4 and so on, each one halves the band.
pub(super) fn smoothed(values: &[Complex64], step: usize) -> Vec<Complex64> {
    let (head, tail) = (&values[..step], &values[values.len() - step..]);
    let mut smooth: Vec<_> = values.iter().map(|value| 0.5 * value).collect();
    let (to_head, rest) = smooth.split_at_mut(step);
    add_quarters(to_head, head.iter().rev());
    add_quarters(rest, values.iter());
    let (rest, to_tail) = smooth.split_at_mut(values.len() - step);
    add_quarters(rest, values[step..].iter());
    add_quarters(to_tail, tail.iter().rev());
    smooth
}

fn add_quarters<'a>(sums: &mut [Complex64], values: impl Iterator<Item = &'a Complex64>) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += 0.25 * value);
}
