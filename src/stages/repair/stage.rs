//! Finds a frame's faults in the residue of cancellation, and cancels the repaired frame again.
//!
//! Faults hide one another: impulses raise the spectrum's floor, a spur raises the level in time,
//! and both blur the phase. So each round measures all three with the last round's repairs.

use num_complex::Complex64;

use super::Repairs;
use super::excision::{lost_share, spread, weights};
use super::notch::Notch;
use super::phase::{phase_noise, unexplained};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::base::values::Unit;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Mixer, Passes, Products, Runs, passes};
use crate::stages::clutter::Clutter;

const MOST_ROUNDS: usize = 3;
/// An echo's Doppler shift moves the transmitter's lines by up to about this many bins.
const DOPPLER_BINS: usize = 2;
/// The taps reach past a frame's ends, so this many samples at each are not judged.
const EDGE: usize = 128;

const ONE: Complex64 = Complex64::ONE;

pub(super) struct Repairer {
    repairs: Repairs,
    runs: Runs,
    precision: Precision,
    device: Device,
    mixer: Mixer,
    notch: Notch,
    passes: Box<dyn Passes>,
    /// Planned when the first fault comes: the job's canceller, and one whose taps stand still.
    cancellers: Option<[Box<dyn Stage>; 2]>,
    /// What cancellation has subtracted.
    fit: Memory,
    /// Only a frame with faults needs these.
    scratch: [Memory; 2],
    findings: Vec<Findings>,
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

    /// Adds `phases` that were measured behind the notch, for a transmitter with this `spectrum`.
    fn add_phases(&mut self, mut phases: Vec<f64>, spectrum: Option<&[f64]>) {
        if let (Some(weights), Some(spectrum)) = (&self.band_weights, spectrum) {
            let passed: f64 =
                weights.iter().zip(spectrum).map(|(weight, power)| weight * power).sum();
            let gain = spectrum.iter().sum::<f64>() / passed;
            phases.iter_mut().for_each(|phase| *phase *= gain);
        }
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

fn without_edges(products: &mut [Products], run_len: usize) -> &[Products] {
    let (edge, count) = (EDGE / run_len, products.len());
    products[..edge].fill(Products::default());
    products[count - edge..].fill(Products::default());
    products
}

impl Repairer {
    pub fn new(
        repairs: &Repairs,
        samples: usize,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let runs = Runs::of(samples);
        Ok(Self {
            repairs: repairs.clone(),
            runs,
            precision,
            device: device.clone(),
            mixer: runs.plan(precision, device)?,
            notch: Notch::new(samples, precision, device)?,
            passes: passes(device, precision),
            cancellers: None,
            fit: Memory::empty(device),
            scratch: [Memory::empty(device), Memory::empty(device)],
            findings: Vec::new(),
        })
    }

    /// Returns the frame's faults. If it has any, `repaired` holds the residue without them, and
    /// `self.fit` what has been subtracted from it.
    fn find_faults(
        &mut self,
        signals: [Input<'_>; 3],
        mut repaired: AnyOutput<'_>,
    ) -> Result<Faults> {
        let Self { repairs, runs, mixer, notch, scratch: [turned, notched], .. } = self;
        let (element, shape) = (self.precision.complex(), [runs.samples, 1, 1]);
        let [reference, surveillance, residue] = signals.map(|all| all.last_rows(runs.samples));
        let mut fit = self.fit.output(element, shape, COLUMN_MAJOR)?;
        mixer.mix([surveillance, residue], |_| [ONE, -ONE], fit.reborrow())?;
        let fit = fit.into_input();
        let transmitted = repairs.excises.then(|| notch.spectrum(reference)).transpose()?;
        let transmitted = transmitted.map(|powers| spread(&powers, DOPPLER_BINS, f64::max));

        let mut faults = Faults::default();
        for round in 1.. {
            let mut residue = residue;
            if let Some(phases) = &faults.phases {
                let mut turned = turned.output(element, shape, COLUMN_MAJOR)?;
                let gains = |run: usize| [Complex64::cis(-phases[run]), -ONE];
                mixer.mix([surveillance, fit], gains, turned.reborrow())?;
                residue = turned.into_input();
            }
            if let Some(transmitted) = &transmitted {
                let powers = if faults.time_weights.is_some() {
                    // Only what the last notch has passed is blanked, so that a spur stays whole.
                    let passed = match faults.band_weights {
                        Some(_) => notched.output(element, shape, COLUMN_MAJOR)?.into_input(),
                        None => residue,
                    };
                    let gains = |run| [ONE, faults.time_weight(run) - ONE];
                    mixer.mix([residue, passed], gains, repaired.reborrow())?;
                    notch.spectrum(repaired.as_input())?
                } else {
                    notch.spectrum(residue)?
                };
                faults.band_weights = weights(&powers, transmitted, notch.segments);
            }
            // The notch comes first, since blanking would spread a spur over the band.
            if let Some(weights) = &faults.band_weights {
                let mut notched = notched.output(element, shape, COLUMN_MAJOR)?;
                notch.apply(residue, weights, notched.reborrow())?;
                residue = notched.into_input();
            }

            let products = without_edges(mixer.measure([residue, fit])?, runs.len);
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
                let phases =
                    repairs.follows_phase.then(|| phase_noise(products, runs.len, blanked));
                if let Some(phases) = phases.flatten() {
                    faults.add_phases(phases, transmitted.as_deref());
                    continue;
                }
                if blanked.is_some() != was_blanked {
                    continue;
                }
            }
            if !faults.is_empty() {
                mixer.scale(residue, |run| faults.time_weight(run), repaired)?;
            }
            break;
        }
        Ok(faults)
    }

    fn repair(&mut self, signals: [Input<'_>; 3], mut output: AnyOutput<'_>) -> Result<Findings> {
        let mut faults = self.find_faults(signals, output.reborrow())?;
        if faults.is_empty() {
            self.passes.map(signals[2], Unit::Complex.into(), output)?;
            return Ok(faults.findings(&self.repairs));
        }
        let Self { repairs, runs, mixer, scratch: [spare, whole], .. } = self;
        let (element, shape) = (self.precision.complex(), [runs.samples, 1, 1]);
        let [canceller, still] = match &mut self.cancellers {
            Some(cancellers) => cancellers,
            empty => {
                let plan = |clutter: &Clutter| clutter.stage(self.precision, &self.device);
                empty.insert([
                    plan(&repairs.clutter)?,
                    plan(&repairs.clutter.clone().sliding(None))?,
                ])
            }
        };

        let mut spare = spare.output(element, shape, COLUMN_MAJOR)?;
        let mut residue = output.as_input();
        // An impulse rings in the notch for longer than it is blanked.
        if let (Some(weights), Some(_)) = (&faults.band_weights, &faults.time_weights) {
            self.notch.apply(residue, weights, spare.reborrow())?;
            residue = spare.as_input();
        }
        let fit = self.fit.output(element, shape, COLUMN_MAJOR)?.into_input();
        let mut whole = whole.output(element, shape, COLUMN_MAJOR)?;
        mixer.mix([residue, fit], |_| [ONE; 2], whole.reborrow())?;
        let mut whole = whole.into_input();

        // Sliding taps take the slowest phase noise for clutter. It shows against a still fit.
        if faults.phases.is_some() {
            still.run(&[signals[0], whole], output.reborrow())?;
            mixer.mix([whole, output.as_input()], |_| [ONE, -ONE], spare.reborrow())?;
            let products = mixer.measure([output.as_input(), spare.as_input()])?;
            let blanked = faults.time_weights.as_deref();
            if let Some(phases) = phase_noise(without_edges(products, runs.len), runs.len, blanked)
            {
                mixer.scale(whole, |run| Complex64::cis(-phases[run]), spare.reborrow())?;
                whole = spare.into_input();
                faults.add_phases(phases, None);
            }
        }
        canceller.run(&[signals[0], whole], output)?;
        Ok(canceller.findings().iter().copied().fold(faults.findings(repairs), Findings::worst))
    }
}

impl Stage for Repairer {
    fn run(&mut self, signals: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        self.findings.clear();
        for page in chunks(output.view().shape[2], 1) {
            let signals = [0, 1, 2].map(|of| signals[of].slice(2, page.clone()));
            let findings = self.repair(signals, output.slice(2, page))?;
            self.findings.push(findings);
        }
        Ok(())
    }

    fn findings(&self) -> &[Findings] {
        &self.findings
    }
}
