//! Cancels a frame, finds its faults in the residue, and cancels the repaired frame again.
//!
//! Faults hide one another: impulses raise the spectrum's floor, a spur raises the level in time,
//! and both blur the phase. So each round measures all three with the last round's repairs.

use num_complex::Complex64;

use super::Repairs;
use super::excision::{lost_share, spread, weights};
use super::notch::Notch;
use super::phase::{phase_noise, unexplained};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision, View};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Mixer, Products, Runs};

/// The fit and the scratch.
pub(super) const SCRATCH_FRAMES: usize = 4;
const MOST_ROUNDS: usize = 5;
/// An echo's Doppler shift moves the transmitter's lines by up to about this many bins.
const DOPPLER_BINS: usize = 2;
/// The taps reach past a frame's ends, so this many samples at each are not judged.
const EDGE: usize = 128;

const ONE: Complex64 = Complex64::ONE;

pub(super) struct Repairer {
    repairs: Repairs,
    runs: Runs,
    precision: Precision,
    mixer: Mixer,
    notch: Notch,
    canceller: Box<dyn Stage>,
    /// One whose taps stand still, if those of the `canceller` may slide with the phase.
    still: Option<Box<dyn Stage>>,
    /// What cancellation has subtracted. Only a frame with faults needs this, and the scratch.
    fit: Memory,
    scratch: [Memory; 3],
    findings: Vec<Findings>,
    energies: Option<Vec<[f64; 2]>>,
}

/// The repairs of one frame. Each is `None` if it is not needed.
#[derive(Default)]
struct Faults {
    /// For each run.
    phases: Option<Vec<f64>>,
    time_weights: Option<Vec<f64>>,
    /// For each bin.
    band_weights: Option<Vec<f64>>,
}

impl Faults {
    fn is_empty(&self) -> bool {
        self.phases.is_none() && self.time_weights.is_none() && self.band_weights.is_none()
    }

    fn time_weight(&self, run: usize) -> Complex64 {
        self.time_weights.as_ref().map_or(ONE, |weights| weights[run].into())
    }

    fn add_phases(&mut self, mut phases: Vec<f64>) {
        let earlier = self.phases.iter().flatten();
        phases.iter_mut().zip(earlier).for_each(|(phase, earlier)| *phase += earlier);
        self.phases = Some(phases);
    }

    fn findings(&self, Repairs { follows_phase, excises, .. }: &Repairs) -> Findings {
        let mean_square = |phases: &Vec<f64>| {
            phases.iter().map(|phase| phase * phase).sum::<f64>() / phases.len() as f64
        };
        let radians = self.phases.as_ref().map_or(0.0, mean_square).sqrt();
        Findings {
            phase_noise_deg: follows_phase.then_some(radians.to_degrees()),
            blanked: excises.then(|| lost_share(self.time_weights.as_deref())),
            notched: excises.then(|| lost_share(self.band_weights.as_deref())),
            ..Findings::default()
        }
    }
}

/// What cancellation has subtracted, which is made when it is first needed.
struct Fit<'a> {
    memory: &'a mut Memory,
    /// The surveillance signal and the residue.
    signals: [Input<'a>; 2],
    is_made: bool,
}

impl Fit<'_> {
    fn get(&mut self, mixer: &mut Mixer) -> Result<Input<'_>> {
        let View { element, shape, .. } = *self.signals[1].view();
        let mut fit = self.memory.output(element, shape, COLUMN_MAJOR)?;
        if !std::mem::replace(&mut self.is_made, true) {
            mixer.mix(self.signals, |_| [ONE, -ONE], fit.reborrow())?;
        }
        Ok(fit.into_input())
    }
}

fn without_edges(products: &mut [Products], run_len: usize) -> &[Products] {
    let (edge, count) = (EDGE / run_len, products.len());
    products[..edge].fill(Products::default());
    products[count - edge..].fill(Products::default());
    products
}

/// Turns the products of a residue and its surveillance signal into those of it and its fit.
fn against_the_fit(products: &mut [Products]) {
    for Products { cross, energies: [residue, other] } in products {
        *other = (*other - 2.0 * cross.re + *residue).max(0.0);
        *cross -= *residue;
    }
}

impl Repairer {
    pub fn new(
        repairs: &Repairs,
        samples: usize,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let runs = Runs::of(samples);
        let still = (repairs.follows_phase && repairs.clutter.can_slide())
            .then(|| repairs.clutter.clone().sliding(None).stage(precision, device));
        Ok(Self {
            repairs: repairs.clone(),
            runs,
            precision,
            mixer: runs.plan(precision, device)?,
            notch: Notch::new(samples, precision, device)?,
            canceller: repairs.clutter.stage(precision, device)?,
            still: still.transpose()?,
            fit: Memory::empty(device),
            scratch: [(); 3].map(|()| Memory::empty(device)),
            findings: Vec::new(),
            energies: None,
        })
    }

    /// Returns the faults of a frame with this `cancelled` signal. If it has any, the last scratch
    /// holds the residue without them, and `self.fit` what has been subtracted from it.
    fn find_faults(&mut self, signals: [Input<'_>; 2], cancelled: Input<'_>) -> Result<Faults> {
        let Self { repairs, runs, mixer, notch, fit, scratch: [turned, notched, repaired], .. } =
            self;
        let (element, shape) = (self.precision.complex(), [runs.samples, 1, 1]);
        let [reference, surveillance] = signals.map(|all| all.last_rows(runs.samples));
        let transmitted = repairs.excises.then(|| notch.spectrum(reference)).transpose()?;
        let transmitted = transmitted.map(|powers| spread(&powers, DOPPLER_BINS, f64::max));

        let mut faults = Faults::default();
        let mut fit = Fit { memory: fit, signals: [surveillance, cancelled], is_made: false };
        for round in 1.. {
            let mut residue = cancelled;
            if let Some(phases) = &faults.phases {
                let mut turned = turned.output(element, shape, COLUMN_MAJOR)?;
                let gains = |run: usize| [Complex64::cis(-phases[run]), -ONE];
                let fit = fit.get(mixer)?;
                mixer.mix([surveillance, fit], gains, turned.reborrow())?;
                residue = turned.into_input();
            }
            if let Some(transmitted) = &transmitted {
                // Impulses would raise the spectrum's floor, and ring in the notch.
                let mut steady = residue;
                if faults.time_weights.is_some() {
                    // Only what the last notch has passed is blanked, so that a spur stays whole.
                    let passed = match faults.band_weights {
                        Some(_) => notched.output(element, shape, COLUMN_MAJOR)?.into_input(),
                        None => residue,
                    };
                    let gains = |run| [ONE, faults.time_weight(run) - ONE];
                    let mut blanked = repaired.output(element, shape, COLUMN_MAJOR)?;
                    mixer.mix([residue, passed], gains, blanked.reborrow())?;
                    steady = blanked.into_input();
                }
                faults.band_weights =
                    weights(&notch.spectrum(steady)?, transmitted, notch.segments);
                // The notch comes before blanking, which would spread a spur over the band.
                if let Some(weights) = &faults.band_weights {
                    let mut notched = notched.output(element, shape, COLUMN_MAJOR)?;
                    notch.subtract(steady, weights, residue, notched.reborrow())?;
                    residue = notched.into_input();
                }
            }

            let mut other = if faults.is_empty() { surveillance } else { fit.get(mixer)? };
            if let Some(weights) = faults.band_weights.as_ref().filter(|_| repairs.follows_phase) {
                // Behind the notch, phase noise is a multiple of the fit behind the same notch.
                let mut passed = repaired.output(element, shape, COLUMN_MAJOR)?;
                notch.subtract(other, weights, other, passed.reborrow())?;
                other = passed.into_input();
            }
            let products = mixer.measure([residue, other])?;
            if faults.is_empty() {
                against_the_fit(products);
            }
            let products = without_edges(products, runs.len);
            let was_blanked = faults.time_weights.is_some();
            if repairs.excises {
                let (powers, signal): (Vec<_>, Vec<_>) =
                    products.iter().map(|&run| (unexplained(run), run.energies[1])).unzip();
                // The gains are interpolated, so a run needs its neighbours' to be low too.
                faults.time_weights =
                    weights(&powers, &signal, runs.len - 1).map(|own| spread(&own, 1, f64::min));
            }
            if round < MOST_ROUNDS {
                let blanked = faults.time_weights.as_deref();
                let has_changed = blanked.is_some() != was_blanked;
                // Impulses ring in the first notch, which would pass for phase noise.
                let rings = round == 1 && has_changed && faults.band_weights.is_some();
                let follows = repairs.follows_phase && !rings;
                if let Some(phases) =
                    follows.then(|| phase_noise(products, runs.len, blanked)).flatten()
                {
                    faults.add_phases(phases);
                    continue;
                }
                if has_changed {
                    continue;
                }
            }
            if !faults.is_empty() {
                fit.get(mixer)?;
                let repaired = repaired.output(element, shape, COLUMN_MAJOR)?;
                mixer.scale(residue, |run| faults.time_weight(run), repaired)?;
            }
            break;
        }
        Ok(faults)
    }

    /// Cancels a frame again if it has `faults`, or if its phase drifts.
    fn repair(
        &mut self,
        faults: &Faults,
        [reference, surveillance]: [Input<'_>; 2],
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let Self { repairs, runs, mixer, still, scratch: [spare, mended, repaired], .. } = self;
        let (element, shape) = (self.precision.complex(), [runs.samples, 1, 1]);
        let mut whole = surveillance.last_rows(runs.samples);
        let mut has_changed = !faults.is_empty();
        if has_changed {
            let residue = repaired.output(element, shape, COLUMN_MAJOR)?.into_input();
            let fit = self.fit.output(element, shape, COLUMN_MAJOR)?.into_input();
            let mut mended = mended.output(element, shape, COLUMN_MAJOR)?;
            mixer.mix([residue, fit], |_| [ONE; 2], mended.reborrow())?;
            whole = mended.into_input();
        }

        // Sliding taps take a slow drift of the phase for clutter that moves, and would then erase
        // slow echoes for no gain. The drift shows against a still fit. It is not reported, since
        // wind and the tuners' difference in frequency cause it too.
        let findings = self.canceller.findings().first().copied().unwrap_or_default();
        if let Some(still) = still.as_mut().filter(|_| repairs.clutter.slid(findings)) {
            let mut residue = repaired.output(element, shape, COLUMN_MAJOR)?;
            still.run(&[reference, whole], residue.reborrow())?;
            let products = mixer.measure([residue.into_input(), whole])?;
            against_the_fit(products);
            let blanked = faults.time_weights.as_deref();
            if let Some(phases) = phase_noise(without_edges(products, runs.len), runs.len, blanked)
            {
                let mut turned = spare.output(element, shape, COLUMN_MAJOR)?;
                mixer.scale(whole, |run| Complex64::cis(-phases[run]), turned.reborrow())?;
                (whole, has_changed) = (turned.into_input(), true);
            }
        }
        if has_changed { self.canceller.run(&[reference, whole], output) } else { Ok(()) }
    }
}

impl Stage for Repairer {
    fn run(&mut self, signals: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        self.findings.clear();
        let mut energies = Vec::new();
        for page in chunks(output.view().shape[2], 1) {
            let signals = [0, 1].map(|of| signals[of].slice(2, page.clone()));
            let mut output = output.slice(2, page);
            self.canceller.run(&signals, output.reborrow())?;
            let faults = self.find_faults(signals, output.as_input())?;
            self.repair(&faults, signals, output)?;
            // What was excised does not count as cancelled.
            energies.push(self.canceller.energies()?.map(|pages| pages[0]));
            let of_canceller = self.canceller.findings().iter().copied();
            self.findings.push(of_canceller.fold(faults.findings(&self.repairs), Findings::worst));
        }
        self.energies = energies.into_iter().collect();
        Ok(())
    }

    fn energies(&mut self) -> Result<Option<Vec<[f64; 2]>>> {
        Ok(self.energies.clone())
    }

    fn findings(&self) -> &[Findings] {
        &self.findings
    }
}
