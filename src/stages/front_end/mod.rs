//! The receiver's front end: removes DC and IQ imbalance from each channel, and selects one
//! station.

mod clipping;
mod faults;
mod low_pass;
mod pilots;

use faults::Statistics;
pub(crate) use low_pass::LowPass;
use num_complex::Complex64;
use pilots::PilotTest;

use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision, checked_bytes};
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::base::values::Unit;
use crate::chain::{Graph, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{
    Batches, Constant, Correction, Filter, Filtered, HostCopy, Passes, Subtractor, passes,
};

/// The steps, in order: removing the mean, removing the IQ image, mixing, filtering and decimation.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FrontEnd {
    pub removes_dc: bool,
    /// Whether DC is measured only where the reference has no bare carrier at that frequency.
    /// Removing a part of the carrier does harm only if the channels' phases then change.
    pub spares_carrier: bool,
    pub balances_iq: bool,
    /// The frequency that becomes zero, in cycles a sample.
    pub tuning: f64,
    pub low_pass: Option<LowPass>,
}

impl FrontEnd {
    fn does_nothing(&self) -> bool {
        !self.corrects() && self.tuning == 0.0 && self.low_pass.is_none()
    }

    fn corrects(&self) -> bool {
        self.removes_dc || self.balances_iq
    }

    /// Whether the frequency that it takes out is still 0 Hz in its output.
    pub fn leaves_no_dc(&self) -> bool {
        self.removes_dc && self.tuning == 0.0
    }

    pub fn decimation(&self) -> usize {
        self.low_pass.map_or(1, LowPass::decimation)
    }

    /// How far an output sample depends on the input to either side.
    pub fn reach(&self) -> usize {
        self.low_pass.map_or(0, LowPass::reach)
    }

    /// Adds the steps for a reference and a surveillance signal, if there is anything to do. Their
    /// outputs keep this many samples of lead-in, counted before decimation.
    pub fn add_to(
        self,
        graph: &mut Graph,
        signals: [Slot; 2],
        lead_in: usize,
    ) -> Result<[Slot; 2]> {
        if self.does_nothing() {
            return Ok(signals);
        }
        let [reference, surveillance] = signals;
        let reads: &[Slot] = match self.spares_carrier && self.removes_dc {
            true => &[surveillance, reference],
            false => &[surveillance],
        };
        Ok([self.add_step(graph, &[reference], lead_in)?, self.add_step(graph, reads, lead_in)?])
    }

    fn add_step(self, graph: &mut Graph, reads: &[Slot], lead_in: usize) -> Result<Slot> {
        let (samples, precision) = (graph.layout(reads[0]).shape[0], graph.precision);
        checked_bytes(&[lead_in + samples], precision.complex().size())?;
        let layout = graph.output(reads, [samples / self.decimation(), 1]);
        let step = Step::new(reads, layout, move |device| self.stage(samples, precision, device));
        let points = samples * (1 + 4 * (2 * self.reach()).div_ceil(Filter::MAX_TAPS));
        graph.add(step.points(points).lead_in(lead_in / self.decimation()))
    }

    /// A stage for frames of this many input `samples`. Its input and its output both end with the
    /// frame, and each may have a lead-in of any length before it. A second input is the reference,
    /// which shows where there is a carrier to spare.
    pub fn stage(
        self,
        samples: usize,
        precision: Precision,
        device: &Device,
    ) -> Result<Box<dyn Stage>> {
        let filtering = |low_pass| Filtering::new(low_pass, samples, precision, device);
        Ok(Box::new(Conditioner {
            front_end: self,
            samples,
            passes: passes(device, precision),
            host_copy: HostCopy::new(device)?,
            pilots: self
                .balances_iq
                .then(|| PilotTest::new(samples, precision, device))
                .transpose()?,
            findings: Vec::new(),
            filtering: self.low_pass.map(filtering).transpose()?,
        }))
    }
}

struct Conditioner {
    front_end: FrontEnd,
    samples: usize,
    passes: Box<dyn Passes>,
    host_copy: HostCopy,
    /// For a front end that balances IQ.
    pilots: Option<PilotTest>,
    findings: Vec<Findings>,
    filtering: Option<Filtering>,
}

struct Filtering {
    precision: Precision,
    complement: Constant,
    filter: Box<dyn Subtractor>,
    mixed: Memory,
    filtered: Memory,
}

impl Filtering {
    fn new(low_pass: LowPass, len: usize, precision: Precision, device: &Device) -> Result<Self> {
        let complement = low_pass.complement()?;
        let filter = Filter { taps: complement.len().min(Filter::MAX_TAPS), len, precision };
        Ok(Self {
            precision,
            complement: Constant::vector(&complement, precision, device)?,
            filter: filter.plan(device)?,
            mixed: Memory::empty(device),
            filtered: Memory::empty(device),
        })
    }
}

impl Conditioner {
    /// Estimates the correction without the lead-in, so that it does not depend on where the frame
    /// lies in the recording.
    fn correction(
        &mut self,
        signal: Input<'_>,
        reference: Option<Input<'_>>,
    ) -> Result<Option<Correction>> {
        let Self { front_end, samples, .. } = *self;
        if !front_end.corrects() {
            return Ok(None);
        }
        let signal = signal.last_rows(samples);
        let clipped = Some(clipping::clipped_share(signal, &mut self.host_copy)?);
        self.findings.push(Findings { clipped, ..Findings::default() });

        let mut statistics_of = |signal: Input<'_>| -> Result<Statistics> {
            let runs = self.passes.moments(signal.last_rows(samples), faults::run_len(samples))?;
            Ok(Statistics { runs, samples })
        };
        let statistics = statistics_of(signal)?;
        let of_reference = reference.map(statistics_of).transpose()?;
        let mut correction = Correction::default();
        if front_end.removes_dc {
            correction.offset = match front_end.spares_carrier {
                true => {
                    statistics.mean_beside_carrier(of_reference.as_ref().unwrap_or(&statistics))
                }
                false => statistics.mean(),
            };
        }
        if let Some(pilots) = &mut self.pilots
            && let image = statistics.image()
            && image != Complex64::ZERO
            && !pilots.finds_pilots(signal, statistics.mean())?
        {
            correction.image = image;
        }
        Ok(Some(correction))
    }

    fn condition(
        &mut self,
        signal: Input<'_>,
        reference: Option<Input<'_>>,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let correction = self.correction(signal, reference)?;
        let Self { front_end, ref mut passes, ref mut filtering, .. } = *self;
        let reach = front_end.reach();
        let len = output.view().shape[0] * front_end.decimation();
        let delay = (reach + len) as i64 - signal.view().shape[0] as i64;
        let turns = [-front_end.tuning];
        let Some(Filtering { precision, complement, filter, mixed, filtered }) = filtering else {
            return passes.shift(signal, correction, delay, &turns, output);
        };

        let mut mixed = mixed.output(precision.complex(), [len + 2 * reach, 1, 1], COLUMN_MAJOR)?;
        passes.shift(signal, correction, delay, &turns, mixed.reborrow())?;
        let mixed = mixed.into_input();
        let mut filtered = filtered.output(precision.complex(), [len, 1, 1], COLUMN_MAJOR)?;
        // After the first piece, the others are subtracted from the result itself.
        let mut base = Some(mixed.slice(0, reach..reach + len));
        for piece in chunks(2 * reach + 1, Filter::MAX_TAPS) {
            let signal = mixed.slice(0, piece.start..piece.end - 1 + len).into();
            let taps = complement.cells().slice(0, piece);
            let (batches, base) = (Batches::counted(len, 1), base.take());
            filter.subtract(Filtered { signal, batches, taps, base }, filtered.reborrow())?;
        }
        let kept = filtered.into_input().every(front_end.decimation(), 0);
        passes.map(kept, Unit::Complex.into(), output)
    }
}

impl Stage for Conditioner {
    fn run(&mut self, signals: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        self.findings.clear();
        for page in chunks(output.view().shape[2], 1) {
            let reference = signals.get(1).map(|reference| reference.slice(2, page.clone()));
            self.condition(signals[0].slice(2, page.clone()), reference, output.slice(2, page))?;
        }
        Ok(())
    }

    fn findings(&self) -> &[Findings] {
        &self.findings
    }
}
