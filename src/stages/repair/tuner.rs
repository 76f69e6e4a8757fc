//! Removes the difference between two tuners' frequencies, with the direct signal as a pilot.

use std::ops::Range;

use num_complex::Complex64;

use super::LEAST_SAMPLES;
use super::dc::{Means, lines};
use super::drift::{Drift, LEAST_PART_LEN, PARTS, STRONG_COHERENCE};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::base::values::Unit;
use crate::chain::{Graph, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Constant, Filter, Mixer, Passes, Runs, passes};
use crate::stages::clutter::Clutter;

/// The clutter that checks a weak or a biased pilot is fitted at these lags at least.
const LEAST_LAGS: Range<i64> = -8..120;
/// The fit then explains at most 2% of mere noise.
const LEAST_SAMPLES_FOR_A_TAP: usize = 50;
/// A slope is tried with this many radians a frame more and fewer. The residue is near enough to a
/// parabola as far as that.
const TRIAL_CHANGE: f64 = 0.1;
const MOST_TRIALS: usize = 5;
/// One trial moves the slope by at most this many such steps.
const MOST_STEPS: f64 = 15.0;
/// In a pause the taps would fit the carrier at the wrong phase. So even a small refined slope is
/// removed, if it leaves this many times as much as all else. Less may be wind or a slow echo.
const LEAST_OVER_REST: f64 = 2.0;

/// The step as plain data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TunerOffset {
    /// For the findings, if it is known.
    pub sample_rate: Option<f64>,
    /// Whether the front end has taken 0 Hz out of both signals.
    pub lacks_dc: bool,
    /// The lag at which the canceller's taps end, or 0 if there are none yet.
    pub taps_end: i64,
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
            offset: self,
            one: Constant::vector(&[Complex64::ONE], precision, device)?,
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
    offset: TunerOffset,
    one: Constant,
    runs: Runs,
    mixer: Mixer,
    passes: Box<dyn Passes>,
    precision: Precision,
    device: Device,
    /// Planned when the first weak or biased pilot comes.
    canceller: Option<Box<dyn Stage>>,
    residue: Memory,
    findings: Vec<Findings>,
}

impl Follower {
    /// Writes the surveillance signal without a `drift`.
    fn turn_back(
        &mut self,
        drift: &Drift,
        [reference, surveillance]: [Input<'_>; 2],
        mut output: AnyOutput<'_>,
    ) -> Result<()> {
        let Self { offset, runs, ref mut mixer, ref mut passes, ref mut one, .. } = *self;
        let turns = Vec::from_iter((0..runs.count()).map(|run| drift.turn(run)));
        mixer.scale(runs, surveillance, |run| turns[run], output.reborrow())?;
        if !offset.lacks_dc {
            return Ok(());
        }

        let part_len = drift.runs_in_part * runs.len;
        let of_reference = passes.moments(reference, part_len)?;
        let of_turned = passes.moments(output.as_input(), part_len)?;
        let means = |(part, turns): (usize, &[Complex64])| Means {
            reference: of_reference[part].sum / part_len as f64,
            surveillance: of_turned[part].sum / part_len as f64,
            turn: turns.iter().sum::<Complex64>() / turns.len() as f64,
        };
        let parts = Vec::from_iter(turns.chunks_exact(drift.runs_in_part).enumerate().map(means));
        let power = of_reference.iter().map(|part| part.energy).sum::<f64>() / runs.samples as f64;
        let Some([constant, turning]) = lines(&parts, power) else { return Ok(()) };
        let ones = one.cells().repeat_page(runs.samples).swap_axes(0, 2);
        let gains = |run: usize| [turns[run], -constant - turning * turns[run]];
        mixer.mix(runs, [surveillance, ones], gains, output)
    }

    /// The energy of the surveillance signal, before and after a fit of clutter that stands still.
    fn energies_of_fit(&mut self, signals: [Input<'_>; 2]) -> Result<[f64; 2]> {
        let samples = self.runs.samples;
        // A canceller gives its energies only if its taps make one filter.
        let most_taps = Filter::MAX_TAPS.min(samples / LEAST_SAMPLES_FOR_A_TAP) as i64;
        let end = self.offset.taps_end.min(LEAST_LAGS.start + most_taps);
        let lags = LEAST_LAGS.start..LEAST_LAGS.end.max(end);
        let canceller = match &mut self.canceller {
            Some(canceller) => canceller,
            empty => empty.insert(Clutter::new(samples, lags).stage(self.precision, &self.device)?),
        };
        let residue = self.residue.output(self.precision.complex(), [samples, 1, 1], COLUMN_MAJOR);
        canceller.run(&signals, residue?)?;
        Ok(canceller.energies()?.map_or([f64::NAN; 2], |pages| pages[0]))
    }

    /// The energy that a fit of still clutter leaves, once a `drift` is turned back.
    fn left_by(
        &mut self,
        drift: &Drift,
        signals: [Input<'_>; 2],
        mut scratch: AnyOutput<'_>,
    ) -> Result<f64> {
        self.turn_back(drift, signals, scratch.reborrow())?;
        Ok(self.energies_of_fit([signals[0], scratch.as_input()])?[1])
    }

    /// The drift near a `biased` one with which still clutter cancels best.
    fn refined(
        &mut self,
        biased: Drift,
        signals: [Input<'_>; 2],
        mut scratch: AnyOutput<'_>,
    ) -> Result<Drift> {
        let mut left_by = |drift: &Drift| self.left_by(drift, signals, scratch.reborrow());
        let (mut own, mut drift) = (left_by(&biased)?, biased.clone());
        for other in biased.alternatives() {
            let left = left_by(&other)?;
            if left < own {
                (own, drift) = (left, other);
            }
        }
        for _ in 0..MOST_TRIALS {
            let [less, more] = [-TRIAL_CHANGE, TRIAL_CHANGE].map(|by| left_by(&drift.steeper(by)));
            let (less, more) = (less?, more?);
            let of_one_step = (less + more) / 2.0 - own;
            // Far from the least, the residue curves the other way.
            let steps =
                ((less - more) / (4.0 * of_one_step.max(0.0))).clamp(-MOST_STEPS, MOST_STEPS);
            if steps.is_nan() {
                break;
            }
            let next = drift.steeper(steps * TRIAL_CHANGE);
            if steps.abs() < 1.0 {
                let least_left = (own / of_one_step - steps * steps).max(0.0);
                return Ok(next.large_from(TRIAL_CHANGE * (LEAST_OVER_REST * least_left).sqrt()));
            }
            match left_by(&next)? {
                left if left < own => (own, drift) = (left, next),
                _ => break,
            }
        }
        Ok(drift)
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
            if let Some(biased) = drift.take_if(|drift| drift.is_biased) {
                drift = Some(self.refined(biased, [reference, surveillance], output.reborrow())?);
            }
            if let Some(large) = drift.as_ref().filter(|drift| drift.is_large()) {
                self.turn_back(large, [reference, surveillance], output.reborrow())?;
                // A weak pilot may be an echo or chance, unless the clutter turns with it.
                if large.is_weak {
                    let [before, after] = self.energies_of_fit([reference, output.as_input()])?;
                    drift = drift.filter(|_| after < (1.0 - STRONG_COHERENCE) * before);
                }
            }
            if !drift.as_ref().is_some_and(Drift::is_large) {
                self.passes.map(surveillance, Unit::Complex.into(), output)?;
            }
            let phase_noise_deg = drift.as_ref().and_then(Drift::wander_deg);
            let hertz = |(drift, rate): (Drift, f64)| drift.turns() * rate / self.runs.len as f64;
            let tuner_offset_hz = drift.zip(self.offset.sample_rate).map(hertz);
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
