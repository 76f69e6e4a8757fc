//! Subtracts a map's strongest echoes from the signal, and makes the map again.
//!
//! An echo spreads the reference's own ambiguity function over the whole map. To a reference that
//! is shifted to its lag and its Doppler it is clutter, so the sliding canceller removes it.

mod masked;

use std::ops::Range;

pub(crate) use masked::{Listing, MaskedEchoes};

use crate::array::{AnyOutput, COLUMN_MAJOR, Input};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::findings::Findings;
use crate::base::setting_name::CLEAN;
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph, Layout, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{HostCopy, Passes, noise_power, passes};
use crate::stages::caf::Frame;
use crate::stages::clutter::{Cancellation, Clutter, Model};
use crate::stages::keystone::longest_walk;

/// 35 dB over the noise. The side peaks of a weaker echo stay under the threshold.
const LEAST_POWER_OVER_NOISE: f64 = 3162.0;
/// Each takes as long as a map.
const MOST_ECHOES: usize = 64;
/// Taps on each side of the lags that an echo crosses. The fewer spare a weak echo beside it, and
/// the more are needed from `VERY_STRONG` on, which is 55 dB over the noise.
const SPARE_TAPS: [usize; 2] = [6, 12];
const VERY_STRONG: f64 = 3.2e5;
/// The fit's window is this many times shorter than the frame, for an echo between two bins, and
/// shorter yet for each lag that an echo can cross.
const LEAST_WINDOWS: usize = 8;
const WINDOWS_FOR_A_LAG: f64 = 4.0;
const LEAST_SAMPLES_FOR_A_TAP: usize = 16;

/// The step as plain data.
#[derive(Clone)]
pub(crate) struct StrongEchoes {
    most: usize,
    axes: Axes,
    /// The transform's length over the frame's.
    padding: f64,
    /// For a strong echo and for a very strong one. Their taps lie around lag 0.
    models: [Model; 2],
    /// The rows and columns on each side of an echo that its fit reaches.
    reach: [usize; 2],
    /// The job's canceller. Its fit takes some of a strong echo for clutter, which leaves
    /// ghosts near 0 Hz. Fitting what is left once more removes them.
    clutter: Option<Clutter>,
    /// From the reference and what is left of the surveillance signal to their map.
    mapping: Graph,
}

impl StrongEchoes {
    /// Subtracts up to `most` echoes. `band_share` is the sample rate over the carrier, if known.
    pub fn new(
        most: usize,
        frame: Frame,
        axes: Axes,
        band_share: Option<f64>,
        clutter: Option<Clutter>,
        mapping: Graph,
    ) -> Result<Self> {
        if most > MOST_ECHOES {
            return Err(Error::too_large(format!("{CLEAN} is past the limit of {MOST_ECHOES}")));
        }
        let samples = frame.samples();
        let band_share = band_share.filter(|&share| share < 1.0).unwrap_or(0.0);
        let walk = longest_walk(&axes, frame.blocks.count, band_share).min(64.0);
        let [few_lags, lags] = SPARE_TAPS.map(|spare| spare + (walk / 2.0) as usize);
        let taps = 2 * lags + 1;
        let windows = LEAST_WINDOWS.max((WINDOWS_FOR_A_LAG * walk) as usize);
        let window = (samples / windows).max(LEAST_SAMPLES_FOR_A_TAP * taps);
        let model = |lags: usize| {
            let still = Model::new(samples, -(lags as i64), 2 * lags + 1, 1, 0);
            still.and_then(|model| model.sliding(window)).map_err(|_| {
                Error::invalid(format!("{CLEAN} needs frames of {taps} samples or more"))
            })
        };
        let models = [model(few_lags)?, model(lags)?];
        let padding = axes.nfft as f64 / frame.blocks.count as f64;
        let bins = (axes.nfft * frame.blocks.len).div_ceil(window);
        Ok(Self { most, axes, padding, models, reach: [bins, lags], clutter, mapping })
    }

    /// Adds the steps from the `signals` and their `map` to the map without the echoes' sidelobes.
    /// Returns that, and the search for the echoes that they mask.
    pub fn add_to(
        self,
        graph: &mut Graph,
        signals: [Slot; 2],
        map: Slot,
    ) -> Result<(Slot, MaskedEchoes)> {
        let Self { axes, padding, reach: [fitted_rows, _], .. } = self;
        let (layout, precision) = (graph.layout(map), graph.precision);
        let side_by_side = Layout { shape: [axes.rows, 2 * axes.columns], ..layout };
        let step = Step::new(&[signals[0], signals[1], map], side_by_side, move |device| {
            Ok(Box::new(Subtraction {
                echoes: self.clone(),
                device: device.clone(),
                passes: passes(device, precision),
                host_copy: HostCopy::new(device)?,
                remover: None,
                findings: Vec::new(),
            }))
        });
        let both_maps = graph.add(step.lead_in(0))?;
        let first = move |device: &Device| -> Result<Box<dyn Stage>> {
            Ok(Box::new(FirstColumns(passes(device, precision))))
        };
        let map = graph.add(Step::new(&[both_maps], layout, first))?;
        Ok((map, MaskedEchoes { axes, both_maps, padding, fitted_rows }))
    }
}

/// Copies as many columns as its output has.
struct FirstColumns(Box<dyn Passes>);

impl Stage for FirstColumns {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        self.0.map(inputs[0].slice(1, 0..output.view().shape[1]), Unit::Complex.into(), output)
    }
}

/// A strong echo's peak in the map.
#[derive(Clone, Copy)]
struct Echo {
    row: usize,
    column: usize,
    is_very_strong: bool,
    /// Whether the ghosts that cancellation has made of it would be listed as targets.
    needs_refit: bool,
}

/// Writes two maps side by side: one with the cells around each echo, and one without the echoes.
struct Subtraction {
    echoes: StrongEchoes,
    device: Device,
    passes: Box<dyn Passes>,
    host_copy: HostCopy,
    /// Planned when the first strong echo comes.
    remover: Option<Remover>,
    /// Of each frame of the run.
    findings: Vec<Findings>,
}

struct Remover {
    /// One for each of the models.
    cancellations: [Cancellation; 2],
    /// The job's canceller, sliding if it can, and its residue.
    refit: Option<(Box<dyn Stage>, Memory)>,
    mapping: Chain,
    copy: Memory,
    /// The surveillance signal without the echoes so far, and room for the next.
    residuals: [Memory; 2],
}

impl Remover {
    fn new(echoes: &StrongEchoes, device: &Device) -> Result<Self> {
        let plan = |model| Cancellation::new(model, echoes.mapping.precision, device);
        let refit = echoes.clutter.clone().map(|clutter| clutter.slide_as_needed(false));
        let refit = refit.map(|clutter| clutter.stage(echoes.mapping.precision, device));
        Ok(Self {
            refit: refit.transpose()?.map(|stage| (stage, Memory::empty(device))),
            cancellations: [plan(echoes.models[0])?, plan(echoes.models[1])?],
            mapping: Chain::new(echoes.mapping.clone(), device, Delivery::Direct)?,
            copy: Memory::empty(device),
            residuals: [Memory::empty(device), Memory::empty(device)],
        })
    }

    /// Takes an echo out of the `surveillance` signal, or else out of the last
    /// residual. Then it fills `map` with the map of what is left.
    fn remove(
        &mut self,
        echoes: &StrongEchoes,
        passes: &mut dyn Passes,
        Echo { row, column, is_very_strong, needs_refit }: Echo,
        reference: Input<'_>,
        surveillance: Option<Input<'_>>,
        map: AnyOutput<'_>,
    ) -> Result<()> {
        let StrongEchoes { axes, models: [model, _], reach: [_, lead_in], .. } = *echoes;
        let element = echoes.mapping.precision.complex();
        let mut copy = self.copy.output(element, [lead_in + model.samples, 1, 1], COLUMN_MAJOR)?;
        let own_lead_in = reference.view().shape[0] - model.samples;
        let delay = axes.lag(column) + lead_in as i64 - own_lead_in as i64;
        let turns = axes.bin(row) as f64 * axes.bin_width_hz(1.0);
        passes.shift(reference, None, delay, &[turns], copy.reborrow())?;

        self.residuals.swap(0, 1);
        let [last, next] = &mut self.residuals;
        let shape = [model.samples, 1, 1];
        let surveillance = match surveillance {
            Some(first) => first,
            None => last.output(element, shape, COLUMN_MAJOR)?.into_input(),
        };
        let mut residual = next.output(element, shape, COLUMN_MAJOR)?;
        let cancellation = &mut self.cancellations[usize::from(is_very_strong)];
        cancellation.run(&[copy.into_input(), surveillance], residual.reborrow())?;
        let mut residual = residual.into_input();
        if let Some((refit, memory)) = self.refit.as_mut().filter(|_| needs_refit) {
            let mut refitted = memory.output(element, shape, COLUMN_MAJOR)?;
            refit.run(&[reference, residual], refitted.reborrow())?;
            residual = refitted.into_input();
        }
        self.mapping.run_into(&[reference, residual], map)
    }
}

impl Subtraction {
    /// The strongest cell of `map`, if it is strong.
    fn strongest(&mut self, map: Input<'_>, needs_refit: bool) -> Result<Option<Echo>> {
        let found = self.passes.peak_and_energy(map)?;
        let noise = noise_power(map, &mut self.host_copy)?;
        let rows = self.echoes.axes.rows;
        let is_strong =
            found.energy.is_finite() && found.peak_power > LEAST_POWER_OVER_NOISE * noise;
        Ok(is_strong.then_some(Echo {
            row: found.peak_index % rows,
            column: found.peak_index / rows,
            is_very_strong: found.peak_power > VERY_STRONG * noise,
            needs_refit,
        }))
    }

    fn clean(
        &mut self,
        inputs: [Input<'_>; 3],
        both: AnyOutput<'_>,
        needs_refit: bool,
    ) -> Result<()> {
        let [reference, surveillance, map] = inputs;
        let StrongEchoes { axes, reach, .. } = self.echoes;
        let function = Unit::Complex.into();
        let [mut restored, mut cleaned] = both.split_at(1, axes.columns);
        self.passes.map(map, function, cleaned.reborrow())?;
        let mut surveillance = Some(surveillance);
        let mut removed = Vec::new();
        while removed.len() < self.echoes.most
            && let Some(echo) = self.strongest(cleaned.as_input(), needs_refit)?
        {
            let remover = match &mut self.remover {
                Some(remover) => remover,
                empty => empty.insert(Remover::new(&self.echoes, &self.device)?),
            };
            let (passes, first) = (self.passes.as_mut(), surveillance.take());
            remover.remove(&self.echoes, passes, echo, reference, first, cleaned.reborrow())?;
            removed.push(echo);
        }

        // Whatever the fits took near an echo is put back, the echo itself included.
        self.passes.map(cleaned.into_input(), function, restored.reborrow())?;
        for Echo { row, column, .. } in removed {
            let bins_apart = |other| (axes.bin(other) - axes.bin(row)).unsigned_abs() as usize;
            // The transform's two ends meet, whether or not the map shows them.
            let is_near_row =
                |other| bins_apart(other).min(axes.nfft - bins_apart(other)) <= reach[0];
            let is_near_column =
                |other| axes.lag(other).abs_diff(axes.lag(column)) <= reach[1] as u64;
            for rows in runs(axes.rows, is_near_row) {
                for columns in runs(axes.columns, is_near_column) {
                    let kept = map.slice(0, rows.clone()).slice(1, columns.clone());
                    let mut band = restored.slice(0, rows.clone());
                    self.passes.map(kept, function, band.slice(1, columns))?;
                }
            }
        }
        Ok(())
    }
}

/// The ranges of consecutive cells that are near, on an axis that may be rotated.
fn runs(len: usize, is_near: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let near: Vec<_> = (0..len).filter(|&cell| is_near(cell)).collect();
    near.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
}

impl Stage for Subtraction {
    fn take_findings(&mut self, frames: &mut dyn Iterator<Item = Findings>) {
        self.findings.clear();
        self.findings.extend(frames);
    }

    fn run(&mut self, inputs: &[Input<'_>], mut maps: AnyOutput<'_>) -> Result<()> {
        let channels = maps.view().shape[2] / self.findings.len();
        for page in chunks(maps.view().shape[2], 1) {
            let [reference, surveillance, map] =
                [0, 1, 2].map(|index| inputs[index].slice(2, page.clone()));
            let surveillance = surveillance.last_rows(self.echoes.models[0].samples);
            let findings = self.findings[page.start / channels];
            // Where taps that could slide stood still, the ghosts lie at 0 Hz, which is not listed.
            let needs_refit = self
                .echoes
                .clutter
                .as_ref()
                .is_some_and(|own| !own.can_slide() || own.slid(findings));
            self.clean([reference, surveillance, map], maps.slice(2, page), needs_refit)?;
        }
        Ok(())
    }
}
