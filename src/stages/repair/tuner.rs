//! Removes the difference between two tuners' frequencies, with the direct signal as a pilot.

use std::f64::consts::TAU;
use std::ops::Range;

use num_complex::Complex64;

use super::LEAST_SAMPLES;
use super::phase::{rms_deg, smooth};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::base::values::Unit;
use crate::chain::{Graph, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Mixer, Passes, Products, Runs, passes};
use crate::stages::clutter::Clutter;

/// The phase is measured in about this many parts of a frame, which follows a few hundred turns.
const PARTS: usize = 1024;
const LEAST_PART_LEN: usize = 256;
/// A pilot is trusted if it explains this share of the surveillance signal's power.
const STRONG_COHERENCE: f64 = 0.1;
/// A weaker one gives only the tuners' difference. It may be an echo or chance, so it is trusted
/// only if the clutter at these lags turns with it, and explains that share.
const LEAST_COHERENCE: f64 = 0.005;
const CLUTTER_LAGS: Range<i64> = -8..120;
/// Noise explains one sample of a part, and a pilot must explain this many.
const LEAST_SAMPLES_EXPLAINED: f64 = 5.0;
/// A phase that changes by fewer radians than this in a frame does not keep the clutter from being
/// fitted, and the fit is a better pilot than the bare reference.
const LEAST_CHANGE: f64 = 0.5;

/// The step as plain data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TunerOffset {
    /// For the findings, if it is known.
    pub sample_rate: Option<f64>,
}

impl TunerOffset {
    /// The largest difference that is surely followed in frames of these `samples`, in cycles a
    /// sample. The phase may turn by less than half a cycle from one part to the next.
    pub fn most_turns(samples: usize) -> f64 {
        0.4 / (samples / PARTS).max(LEAST_PART_LEN) as f64
    }

    /// Adds the step from the `signals` to a surveillance signal whose direct signal stands still.
    /// Its mean phase stays as it was.
    pub fn add_to(self, graph: &mut Graph, signals: [Slot; 2]) -> Result<Slot> {
        let (samples, precision) = (graph.layout(signals[1]).shape[0], graph.precision);
        if samples < LEAST_SAMPLES {
            return Ok(signals[1]);
        }
        let layout = graph.output(&signals, [samples, 1]);
        let step =
            Step::new(&signals, layout, move |device| self.stage(samples, precision, device));
        graph.add(step.points(samples).scratch_bytes(layout.bytes()))
    }

    fn stage(
        self,
        samples: usize,
        precision: Precision,
        device: &Device,
    ) -> Result<Box<dyn Stage>> {
        Ok(Box::new(Follower {
            sample_rate: self.sample_rate,
            runs: Runs::of(samples),
            mixer: Mixer::new(precision, device)?,
            passes: passes(device, precision),
            precision,
            device: device.clone(),
            canceller: None,
            residue: Memory::empty(device),
            findings: Vec::new(),
        }))
    }
}

struct Follower {
    sample_rate: Option<f64>,
    runs: Runs,
    mixer: Mixer,
    passes: Box<dyn Passes>,
    precision: Precision,
    device: Device,
    /// Planned when the first weak pilot comes.
    canceller: Option<Box<dyn Stage>>,
    residue: Memory,
    findings: Vec<Findings>,
}

/// The phase of the direct signal in the surveillance channel against the reference, less its mean.
struct Drift {
    runs_in_part: usize,
    is_weak: bool,
    /// In radians a part.
    slope: f64,
    /// What each part's phase has beside that slope. It is zero unless it is large.
    wander: Vec<f64>,
}

impl Drift {
    /// `None` if there is no direct signal at lag 0.
    fn of(products: &[Products], run_len: usize) -> Option<Self> {
        let runs_in_part = (products.len() / PARTS).max(LEAST_PART_LEN / run_len);
        let parts = || products.chunks_exact(runs_in_part);
        let pilot: Vec<Complex64> =
            parts().map(|part| part.iter().map(|run| run.cross).sum()).collect();
        let energy = |part: &[Products], of: usize| part.iter().map(|run| run.energies[of]).sum();
        let most: f64 =
            parts().map(|part| f64::sqrt(energy(part, 0)) * f64::sqrt(energy(part, 1))).sum();
        let coherence = (pilot.iter().map(|sum| sum.norm()).sum::<f64>() / most).powi(2);
        let over_noise = LEAST_SAMPLES_EXPLAINED / (runs_in_part * run_len) as f64;
        if pilot.len() < 2 || !coherence.is_finite() || coherence < LEAST_COHERENCE.max(over_noise)
        {
            return None;
        }

        // Without most of its rotation, the pilot can be smoothed across a gap such as DAB's.
        let rough = pilot.windows(2).map(|pair| pair[1] * pair[0].conj()).sum::<Complex64>().arg();
        let stopped =
            (0..).zip(pilot).map(|(part, sum)| sum * Complex64::cis(-rough * f64::from(part)));
        let mut pilot: Vec<_> = stopped.collect();
        for step in [1, 2] {
            smooth(&pilot.clone(), step, &mut pilot);
        }
        let steps = pilot.windows(2).map(|pair| (pair[1] * pair[0].conj()).arg());
        let mut wander = vec![0.0];
        steps.for_each(|step| wander.push(wander[wander.len() - 1] + step));

        let slope = remove_line(&mut wander);
        let is_weak = coherence < STRONG_COHERENCE;
        if is_weak || wander.iter().all(|phase| phase.abs() < LEAST_CHANGE) {
            wander.fill(0.0);
        }
        Some(Self { runs_in_part, is_weak, slope: rough + slope, wander })
    }

    fn is_large(&self) -> bool {
        self.slope.abs() * self.wander.len() as f64 > LEAST_CHANGE
            || self.wander.iter().any(|&phase| phase != 0.0)
    }

    /// At the middle of a `run`.
    fn phase(&self, run: usize) -> f64 {
        let last = self.wander.len() - 1;
        let place = (run as f64 + 0.5) / self.runs_in_part as f64 - 0.5;
        let before = (place as usize).min(last - 1);
        let [from, to] = [self.wander[before], self.wander[before + 1]];
        self.slope * (place - last as f64 / 2.0) + from + (to - from) * (place - before as f64)
    }
}

/// Subtracts the least-squares line from `values`, and returns its slope.
fn remove_line(values: &mut [f64]) -> f64 {
    let count = values.len() as f64;
    let places = || (0..).map(|index| f64::from(index) - (count - 1.0) / 2.0);
    let mean = values.iter().sum::<f64>() / count;
    let moment: f64 = values.iter().zip(places()).map(|(value, place)| value * place).sum();
    let slope = moment / (count * (count * count - 1.0) / 12.0);
    values.iter_mut().zip(places()).for_each(|(value, place)| *value -= mean + slope * place);
    slope
}

impl Follower {
    /// Whether clutter that stands still explains as much of these `signals` as a strong pilot.
    fn has_still_clutter(&mut self, signals: [Input<'_>; 2]) -> Result<bool> {
        let samples = self.runs.samples;
        let canceller = match &mut self.canceller {
            Some(canceller) => canceller,
            empty => empty
                .insert(Clutter::new(samples, CLUTTER_LAGS).stage(self.precision, &self.device)?),
        };
        let residue = self.residue.output(self.precision.complex(), [samples, 1, 1], COLUMN_MAJOR);
        canceller.run(&signals, residue?)?;
        let is_explained = |&[before, after]: &[f64; 2]| after < (1.0 - STRONG_COHERENCE) * before;
        Ok(canceller.energies()?.iter().flatten().any(is_explained))
    }
}

impl Stage for Follower {
    fn run(&mut self, signals: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        self.findings.clear();
        for page in chunks(output.view().shape[2], 1) {
            let [reference, surveillance] = [0, 1].map(|of| signals[of].slice(2, page.clone()));
            let mut output = output.slice(2, page);
            let products = self.mixer.measure(self.runs, [surveillance, reference])?;
            let mut drift = Drift::of(products, self.runs.len);
            if let Some(large) = drift.as_ref().filter(|drift| drift.is_large()) {
                let gain = |run| Complex64::cis(-large.phase(run));
                self.mixer.scale(self.runs, surveillance, gain, output.reborrow())?;
                if large.is_weak && !self.has_still_clutter([reference, output.as_input()])? {
                    drift = None;
                }
            }
            if !drift.as_ref().is_some_and(Drift::is_large) {
                self.passes.map(surveillance, Unit::Complex.into(), output)?;
            }
            let phase_noise_deg = drift.as_ref().map(|drift| rms_deg(&drift.wander));
            let turns =
                |drift: Drift| drift.slope / TAU / (drift.runs_in_part * self.runs.len) as f64;
            let tuner_offset_hz =
                drift.zip(self.sample_rate).map(|(drift, rate)| turns(drift) * rate);
            self.findings.push(Findings {
                tuner_offset_hz,
                phase_noise_deg,
                ..Findings::default()
            });
        }
        Ok(())
    }

    fn findings(&self) -> &[Findings] {
        &self.findings
    }
}
