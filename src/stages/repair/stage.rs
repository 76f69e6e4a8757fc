//! Cancels a frame, finds its faults in the residue, and cancels the repaired frame again.
//!
//! Faults hide one another: impulses raise the spectrum's floor, a spur raises the level in time,
//! and both blur the phase. So each round measures all three with the last round's repairs.

use super::Repairs;
use super::excision::spread;
use super::faults::{Faults, Residue};
use super::fit::{Fit, without_drift};
use super::notch::Notch;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::Mixer;

/// The fit and the scratch.
pub(super) const SCRATCH_FRAMES: usize = 4;
const MOST_ROUNDS: usize = 8;
/// An echo's Doppler shift moves the transmitter's lines by up to about this many bins.
const DOPPLER_BINS: usize = 2;

pub(super) struct Repairer {
    repairs: Repairs,
    samples: usize,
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

impl Repairer {
    pub fn new(
        repairs: &Repairs,
        samples: usize,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let still = (repairs.follows_phase && repairs.clutter.can_slide())
            .then(|| repairs.clutter.clone().sliding(None).stage(precision, device));
        Ok(Self {
            repairs: repairs.clone(),
            samples,
            precision,
            mixer: Mixer::new(precision, device)?,
            notch: Notch::new(samples, precision, device)?,
            canceller: repairs.clutter.stage(precision, device)?,
            still: still.transpose()?,
            fit: Memory::empty(device),
            scratch: [(); 3].map(|()| Memory::empty(device)),
            findings: Vec::new(),
            energies: None,
        })
    }

    /// Whether the canceller's taps slid in its last run.
    fn has_slid(&self) -> bool {
        self.repairs.clutter.slid(self.canceller.findings().first().copied().unwrap_or_default())
    }

    /// Returns the faults of a frame with this `cancelled` signal. If it has any, the last scratch
    /// holds the surveillance signal without them.
    fn find_faults(&mut self, signals: [Input<'_>; 2], cancelled: Input<'_>) -> Result<Faults> {
        let has_slid = self.has_slid();
        let Self { repairs, mixer, notch, canceller, still, fit, scratch, .. } = self;
        let [turned, notched, spare] = scratch;
        let (element, shape) = (self.precision.complex(), [self.samples, 1, 1]);
        let [reference, surveillance] = signals.map(|all| all.last_rows(shape[0]));
        let transmitted = repairs.excises.then(|| notch.spectrum(reference)).transpose()?;
        let transmitted = transmitted.map(|powers| spread(&powers, DOPPLER_BINS, f64::max));

        let mut still = still.as_deref_mut().filter(|_| has_slid);
        let mut faults = Faults::none(shape[0]);
        let mut fit = Fit::new(fit, surveillance, cancelled);
        let mut round = 0;
        loop {
            round += 1;
            let mut residue = fit.residue(&faults, mixer, turned)?;

            // Impulses would raise the spectrum's floor, and ring in the notch. Only what the last
            // notch has passed is blanked, so that a spur stays whole.
            let mut steady = residue;
            if faults.time_weights.is_some() {
                let passed = match faults.band_weights {
                    Some(_) => notched.output(element, shape, COLUMN_MAJOR)?.into_input(),
                    None => residue,
                };
                let mut blanked = spare.output(element, shape, COLUMN_MAJOR)?;
                faults.blank([residue, passed], mixer, blanked.reborrow())?;
                steady = blanked.into_input();
            }
            let mut has_put_off_a_notch = false;
            if let Some(transmitted) = &transmitted {
                let powers = notch.spectrum(steady)?;
                has_put_off_a_notch =
                    faults.find_lines([&powers, transmitted], notch.segments, round == 1);
            }

            // The notch comes before blanking, which would spread a spur over the band.
            let mut pilot = if faults.is_empty() { None } else { Some(fit.get(mixer)?) };
            if let (Some(weights), Some(fit)) = (&faults.band_weights, pilot) {
                let mut notched = notched.output(element, shape, COLUMN_MAJOR)?;
                notch.subtract(steady, weights, residue, notched.reborrow())?;
                residue = notched.into_input();
                // Behind the notch, phase noise is a multiple of the fit behind the same notch.
                if repairs.follows_phase {
                    let mut passed = spare.output(element, shape, COLUMN_MAJOR)?;
                    notch.subtract(fit, weights, fit, passed.reborrow())?;
                    pilot = Some(passed.into_input());
                }
            }
            let measured = match pilot {
                Some(fit) => Residue::BesideFit([residue, fit]),
                None => Residue::BesideSurveillance([residue, surveillance]),
            };
            let blanked = faults.blanked_share();
            let found = faults.find_impulses_and_phase(repairs, measured, mixer, round == 1)?;

            // On FM, what sliding taps have made of phase noise would pass for impulses. So the
            // rounds begin anew, with a fit that the phase has not disturbed.
            if let Some(still) = still.take_if(|_| found.is_some() && faults.time_weights.is_some())
            {
                let mut new_residue = spare.output(element, shape, COLUMN_MAJOR)?;
                let scratch =
                    (new_residue.reborrow(), turned.output(element, shape, COLUMN_MAJOR)?);
                faults.time_weights = None;
                let corrected =
                    without_drift(still, [signals[0], surveillance], &faults, mixer, scratch)?;
                let corrected = corrected.unwrap_or(surveillance);
                canceller.run(&[signals[0], corrected], new_residue.reborrow())?;
                fit.renew([corrected, new_residue.into_input()], mixer)?;
                faults = Faults { has_new_fit: true, ..Faults::none(shape[0]) };
                round = 0;
                continue;
            }
            let is_settled = !has_put_off_a_notch && faults.is_settled(blanked, found.as_ref());
            let is_last = is_settled || round == MOST_ROUNDS;
            let phases = found.map(|found| found.phases);
            if is_last && (phases.is_some() || !faults.is_empty()) {
                let mended = spare.output(element, shape, COLUMN_MAJOR)?;
                faults.mend([residue, fit.get(mixer)?], phases.as_deref(), mixer, mended)?;
            }
            phases.into_iter().for_each(|phases| faults.add_phases(phases));
            if is_last {
                return Ok(faults);
            }
        }
    }

    /// Cancels a frame again if it has `faults`, or if its phase drifts.
    fn repair(
        &mut self,
        faults: &Faults,
        [reference, surveillance]: [Input<'_>; 2],
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let has_slid = self.has_slid();
        let Self { mixer, still, scratch: [turned, residue, mended], .. } = self;
        let (element, shape) = (self.precision.complex(), [self.samples, 1, 1]);
        let mut has_changed = !faults.is_empty();
        let mut whole = match has_changed {
            true => mended.output(element, shape, COLUMN_MAJOR)?.into_input(),
            false => surveillance.last_rows(shape[0]),
        };

        // Taps that slide for a drift alone would erase slow echoes for no gain. It is not
        // reported, since wind and the tuners' difference in frequency cause it too.
        if let Some(still) = still.as_deref_mut().filter(|_| has_slid) {
            let residue = residue.output(element, shape, COLUMN_MAJOR)?;
            let scratch = (residue, turned.output(element, shape, COLUMN_MAJOR)?);
            if let Some(turned) = without_drift(still, [reference, whole], faults, mixer, scratch)?
            {
                (whole, has_changed) = (turned, true);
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
