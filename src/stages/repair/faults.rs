//! The repairs that one frame needs: how each is measured in the residue, and how it is applied.

use num_complex::Complex64;

use super::Repairs;
use super::excision::{excess, lost_share, spread, weights};
use super::phase::{PhaseNoise, phase_noise, rms_deg, turn, unexplained};
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::dsp::{Mixer, Products, Runs};

/// The taps reach past a frame's ends, so this many samples at each are not judged.
const EDGE: usize = 128;
/// Impulses and phase noise make some bins stand out by chance. So until those are known, a notch
/// has to take this share of the residue.
const LEAST_EXCESS_AT_FIRST: f64 = 0.25;
/// The last round changes the blanked time and the residue's noise by less than this share.
const LEAST_CHANGE: f64 = 0.2;
/// Phases can imitate a part of a line, and a notch hides that error from them. The hidden error is
/// about the phases' last change times their bandwidth, and may end as this share of the noise.
const MOST_BEHIND_A_NOTCH: f64 = 0.005;

const ONE: Complex64 = Complex64::ONE;

/// Each repair is `None` if it is not needed.
pub(super) struct Faults {
    /// The runs of the phases, which are shorter than usual if the phase changes fast.
    pub runs: Runs,
    /// In radians.
    pub phases: Option<Vec<f64>>,
    /// For each of the usual runs, which have enough samples to tell an impulse from noise.
    pub time_weights: Option<Vec<f64>>,
    /// For each bin.
    pub band_weights: Option<Vec<f64>>,
    /// Whether the first cancellation's fit has been replaced.
    pub has_new_fit: bool,
}

/// What cancellation has left, beside the signal that shows the phase.
#[derive(Clone, Copy)]
pub(super) enum Residue<'a> {
    BesideFit([Input<'a>; 2]),
    /// The fit is their difference.
    BesideSurveillance([Input<'a>; 2]),
}

impl Residue<'_> {
    /// The products of the residue and the fit, with zeros at the frame's edges.
    fn products(self, runs: Runs, mixer: &mut Mixer) -> Result<&[Products]> {
        let (Self::BesideFit(signals) | Self::BesideSurveillance(signals)) = self;
        let products = mixer.measure(runs, signals)?;
        if let Self::BesideSurveillance(_) = self {
            for Products { cross, energies: [residue, other] } in products.iter_mut() {
                *other = (*other - 2.0 * cross.re + *residue).max(0.0);
                *cross -= *residue;
            }
        }
        let edge = EDGE / runs.len;
        products[..edge].fill(Products::default());
        products[runs.count() - edge..].fill(Products::default());
        Ok(products)
    }
}

impl Faults {
    pub fn none(samples: usize) -> Self {
        Self {
            runs: Runs::of(samples),
            phases: None,
            time_weights: None,
            band_weights: None,
            has_new_fit: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        let repairs = [&self.phases, &self.time_weights, &self.band_weights];
        !self.has_new_fit && repairs.into_iter().all(Option::is_none)
    }

    pub fn blanked_share(&self) -> f64 {
        lost_share(self.time_weights.as_deref())
    }

    pub fn findings(&self, Repairs { follows_phase, excises, .. }: &Repairs) -> Findings {
        Findings {
            phase_noise_deg: follows_phase.then(|| self.phases.as_deref().map_or(0.0, rms_deg)),
            blanked: excises.then(|| self.blanked_share()),
            notched: excises.then(|| lost_share(self.band_weights.as_deref())),
            ..Findings::default()
        }
    }

    /// Sets the band weights from the spectra of the residue and the transmitter, which each sum
    /// this many `looks`. Returns whether it has left a notch to the next round.
    pub fn find_lines(
        &mut self,
        [residue, sent]: [&[f64]; 2],
        looks: usize,
        is_first: bool,
    ) -> bool {
        self.band_weights = weights(residue, sent, looks);
        let can_wait =
            |own: &mut Vec<f64>| is_first && excess(residue, own) < LEAST_EXCESS_AT_FIRST;
        self.band_weights.take_if(can_wait).is_some()
    }

    /// Sets the time weights, and returns the phase noise that is left between the impulses. The
    /// runs become as short as that needs.
    pub fn find_impulses_and_phase(
        &mut self,
        repairs: &Repairs,
        residue: Residue<'_>,
        mixer: &mut Mixer,
        is_first: bool,
    ) -> Result<Option<PhaseNoise>> {
        loop {
            let products = residue.products(self.runs, mixer)?;
            if repairs.excises {
                self.find_impulses(products);
            }
            // Impulses ring in the first notch, which would pass for phase noise.
            let rings = is_first && self.time_weights.is_some() && self.band_weights.is_some();
            let found = (repairs.follows_phase && !rings)
                .then(|| self.phase_noise(products, self.phases.as_deref()));
            let found = found.flatten();
            let is_fast = found.as_ref().is_some_and(|found| found.needs_shorter_runs);
            match self.runs.halved().filter(|_| is_fast) {
                Some(halved) => self.adopt(halved),
                None => return Ok(found),
            }
        }
    }

    /// Whether another round would change little, after one that has `found` this phase noise and
    /// began with this share `blanked`.
    pub fn is_settled(&self, blanked: f64, found: Option<&PhaseNoise>) -> bool {
        let is_small = |&PhaseNoise { over_noise, bandwidth, .. }: &PhaseNoise| {
            over_noise <= LEAST_CHANGE
                && (self.band_weights.is_none() || over_noise * bandwidth <= MOST_BEHIND_A_NOTCH)
        };
        (self.blanked_share() - blanked).abs() <= LEAST_CHANGE * blanked
            && found.is_none_or(is_small)
    }

    /// The phases that a `residue` has between the impulses.
    pub fn find_drift(&self, residue: Residue<'_>, mixer: &mut Mixer) -> Result<Option<Vec<f64>>> {
        Ok(self.phase_noise(residue.products(self.runs, mixer)?, None).map(|drift| drift.phases))
    }

    pub fn add_phases(&mut self, mut phases: Vec<f64>) {
        let earlier = self.phases.iter().flatten();
        phases.iter_mut().zip(earlier).for_each(|(phase, earlier)| *phase += earlier);
        self.phases = Some(phases);
    }

    /// Takes the impulses out of one part of a signal.
    pub fn blank(
        &self,
        signal_and_part: [Input<'_>; 2],
        mixer: &mut Mixer,
        blanked: AnyOutput<'_>,
    ) -> Result<()> {
        let weight = |run: usize| self.time_weights.as_ref().map_or(1.0, |weights| weights[run]);
        let gains = |run: usize| [ONE, weight(run) - ONE];
        mixer.mix(Runs::of(self.runs.samples), signal_and_part, gains, blanked)
    }

    /// Adds the fit to the residue without its impulses, and without these last `phases`.
    pub fn mend(
        &self,
        residue_and_fit: [Input<'_>; 2],
        phases: Option<&[f64]>,
        mixer: &mut Mixer,
        mended: AnyOutput<'_>,
    ) -> Result<()> {
        let weight = self.time_weight();
        let gains = |run: usize| {
            let turn = turn(phases, run);
            [weight(run) * turn, ONE + weight(run) * (turn - ONE)]
        };
        mixer.mix(self.runs, residue_and_fit, gains, mended)
    }

    fn runs_in_usual_run(&self) -> usize {
        Runs::of(self.runs.samples).len / self.runs.len
    }

    /// Gives each run the weight of the usual run that it lies in.
    fn time_weight(&self) -> impl Fn(usize) -> f64 {
        let (weights, shift) =
            (self.time_weights.as_deref().unwrap_or(&[]), self.runs_in_usual_run().ilog2());
        move |run| weights.get(run >> shift).copied().unwrap_or(1.0)
    }

    fn find_impulses(&mut self, products: &[Products]) {
        let group = self.runs_in_usual_run();
        let sums = |runs: &[Products]| -> (f64, f64) {
            let powers = runs.iter().copied().map(unexplained);
            (powers.sum(), runs.iter().map(|run| run.energies[1]).sum())
        };
        let (powers, signal): (Vec<_>, Vec<_>) = products.chunks_exact(group).map(sums).unzip();
        // Each run's phase explains half a sample.
        let looks = group * self.runs.len - group.div_ceil(2);
        // The gains are interpolated, so a run needs its neighbours' to be low too.
        self.time_weights = weights(&powers, &signal, looks).map(|own| spread(&own, 1, f64::min));
    }

    fn phase_noise(&self, products: &[Products], earlier: Option<&[f64]>) -> Option<PhaseNoise> {
        let weight = self.time_weight();
        phase_noise(products, earlier, self.runs.len, |run| weight(run) == 1.0)
    }

    /// Changes to the `halved` runs, with the phases that the whole ones gave their middles.
    fn adopt(&mut self, halved: Runs) {
        self.runs = halved;
        if let Some(phases) = &mut self.phases {
            let at = |run: usize| phases[run.min(phases.len() - 1)];
            let of_half = |half: usize| {
                let nearer = [(half / 2).saturating_sub(1), half / 2 + 1][half % 2];
                0.75 * at(half / 2) + 0.25 * at(nearer)
            };
            *phases = (0..halved.count()).map(of_half).collect();
        }
    }
}
