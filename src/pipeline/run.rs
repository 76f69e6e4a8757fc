//! What happens to each chunk of pages: screening, the steps, and then the outputs and the report.

use std::ops::Range;

use super::cfar_window::guard_needs_the_reference;
use super::design::{Design, JudgedPage};
use super::detection::TargetSearch;
use super::estimator::Estimator;
use super::screen::{Batch, Screen, overflow};
use super::step::{Flow, PlannedStep, Slot};
use super::{Report, Results, WarningKind};
use crate::array::{AnyArray, AnyOutput, Input, Precision, View};
use crate::base::error::{Error, Result};
use crate::base::setting_name::PRECISION;
use crate::base::values::{CellFunction, Unit};
use crate::device::stage::{Chunk, Stage, chunks};
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::{Passes, PeakAndEnergy, passes};
use crate::stages::cfar::ErasedCfar;

/// What looks at a flow, or brings its arrays to the host.
pub(super) struct Tools {
    search: Option<TargetSearch>,
    passes: Box<dyn Passes>,
    estimator: Estimator,
    transfer: HostTransfer,
    /// On a GPU, where cells are converted before they cross the link.
    converted: Memory,
}

/// How much a run does beside its steps.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    /// The report gets the peak and the cancellation.
    pub is_full: bool,
    /// The result is looked over for NaN and overflow.
    pub is_watched: bool,
    /// The last step writes into the caller's array. Otherwise the result stays in the chain's
    /// memory until it has been looked at.
    pub is_direct: bool,
}

/// One run under way.
pub(super) struct Run<'r> {
    pub design: &'r Design,
    pub device: &'r Device,
    pub mode: Mode,
    pub tools: &'r mut Tools,
    pub screen: &'r mut Screen,
    /// A second array for the result.
    pub copy: Option<&'r mut AnyArray>,
    pub results: Results,
}

impl Run<'_> {
    /// `chunk` is part of `batch`, brought to the device.
    pub fn process(
        &mut self,
        steps: &mut [PlannedStep],
        batch: &Batch<'_>,
        chunk: Chunk<'_>,
    ) -> Result<()> {
        let Self { design, mode, .. } = *self;
        let Chunk { pages, inputs, mut output } = chunk;
        let mut report = Report { frames: pages.len() as u64, ..Report::blank(design.precision) };
        let diagnosed = self.screen_inputs(batch, pages.clone(), &mut report)?;

        let mut flow = Flow::default();
        for (&slot, &input) in design.inputs.iter().zip(inputs.iter()) {
            flow.set(slot, input, batch.lead_in);
        }
        for (index, (planned, step)) in steps.iter_mut().zip(&design.steps).enumerate() {
            let is_last = index + 1 == design.steps.len();
            planned.run(
                step,
                &mut flow,
                design.precision,
                output.take_if(|_| is_last && mode.is_direct),
            )?;
        }

        let first_frame = batch.first_frame + pages.start as u64;
        let mut cancelled_db = match flow.canceller.take() {
            Some(canceller) => self.look_at_cleaned(canceller, &flow)?,
            None => Vec::new(),
        };
        if let Some(result) = design.result().filter(|result| result.has_doppler_axis())
            && (mode.is_full || mode.is_watched)
        {
            let maps = flow.get(result);
            let survey = self.tools.passes.peak_and_energy(maps)?;
            report.peak = design.info.as_ref().map(|info| info.peak(survey, first_frame));
            if mode.is_watched && self.has_overflowed(survey) {
                self.screen_maps(batch, pages.clone(), maps, &diagnosed, &mut report)?;
            } else if survey.energy.is_finite() && self.has_overflowed(survey) {
                report.warnings.push(overflow(first_frame, design.precision));
            }
        }
        if let Some(judge) = &design.judge {
            let Design { precision, .. } = *design;
            let is_across = design.settings.is_across();
            for page in 0..pages.len() {
                let page =
                    JudgedPage { flow: &flow, page, device: self.device, precision, is_across };
                report.add_check(judge(&page)?);
            }
        }
        if design.settings.expert && design.result() == Some(Slot::Map) && !mode.is_direct {
            report.set_noise(self.tools.estimator.noise_power(flow.get(Slot::Map))?);
        }
        let listed = self.results.targets.len();
        self.hand_out(&flow, output, first_frame, &mut report)?;
        if report.warnings.iter().any(|warning| warning.kind == WarningKind::SkippedFrame) {
            self.results.targets.truncate(listed);
            cancelled_db.clear();
            report.skip();
        } else if mode.is_watched && design.takes_signals() {
            self.advise(&flow, listed, &mut report)?;
        }
        self.results.report.absorb(report);
        self.results.report.add_cancellation(&cancelled_db);
        Ok(())
    }

    /// This chunk's targets come after those that were `listed` before it.
    fn advise(&mut self, flow: &Flow<'_>, listed: usize, report: &mut Report) -> Result<()> {
        let Self { design, screen, tools, results, .. } = self;
        let signals =
            [Slot::Reference, Slot::Surveillance].map(|slot| flow.get(slot).slice(2, 0..1));
        let (advice, estimator) = (&mut screen.advice, &mut tools.estimator);
        if design.cancels() {
            report.warnings.extend(advice.on_taps(design, signals, estimator)?);
        }
        if design.info.as_ref().is_some_and(|info| !info.axes.listed_shifts) {
            let targets = &results.targets[listed..];
            report.warnings.extend(advice.on_walk(
                design,
                signals[0],
                targets,
                report.peak,
                estimator,
            )?);
        }
        Ok(())
    }

    /// Returns the pages that have had their warning of a sample that is not finite.
    fn screen_inputs(
        &mut self,
        batch: &Batch<'_>,
        pages: Range<usize>,
        report: &mut Report,
    ) -> Result<Vec<usize>> {
        let mut diagnosed = Vec::new();
        for page in pages.filter(|_| self.mode.is_watched) {
            self.screen.listen(batch, page, &mut report.warnings);
            let mut searched = self.design.searched_first.iter();
            if !searched.all(|samples| Screen::is_finite(batch, page, samples.clone())) {
                report.warnings.push(self.screen.diagnose(batch, page, self.design)?);
                diagnosed.push(page);
            }
        }
        Ok(diagnosed)
    }

    /// Finds the `maps` that are not finite, and why.
    fn screen_maps(
        &mut self,
        batch: &Batch<'_>,
        pages: Range<usize>,
        maps: Input<'_>,
        diagnosed: &[usize],
        report: &mut Report,
    ) -> Result<()> {
        for (index, page) in pages.enumerate().filter(|(_, page)| !diagnosed.contains(page)) {
            let survey = self.tools.passes.peak_and_energy(maps.slice(2, index..index + 1))?;
            if self.has_overflowed(survey) {
                report.warnings.push(self.screen.diagnose(batch, page, self.design)?);
            }
        }
        Ok(())
    }

    /// Whether a surveyed cell is not finite, or will not be in the unit that was asked for.
    fn has_overflowed(&self, survey: PeakAndEnergy) -> bool {
        let largest = match self.design.precision {
            Precision::Single => f32::MAX.into(),
            Precision::Double => f64::MAX,
        };
        let is_squared = self.design.function().unit == Unit::Power;
        let peak = if is_squared { survey.peak_power } else { survey.peak_power.sqrt() };
        survey.energy.is_nan() || peak > largest
    }

    /// The dB that cancellation removed from each page, for a full report.
    fn look_at_cleaned(&mut self, canceller: &mut dyn Stage, flow: &Flow<'_>) -> Result<Vec<f64>> {
        let is_watched = self.mode.is_watched && self.design.result() == Some(Slot::Cancelled);
        let mut each_db = Vec::new();
        if !is_watched && !self.mode.is_full {
            return Ok(each_db);
        }
        if let Some(energies) = canceller.energies()? {
            let reported = energies.into_iter().filter(|_| self.mode.is_full);
            return Ok(reported.map(|[before, after]| removed_db(before, after)).collect());
        }
        let [raw, cleaned] = [Slot::Surveillance, Slot::Cancelled].map(|slot| flow.get(slot));
        for page in chunks(cleaned.view().shape[2], 1) {
            let after = self.tools.passes.peak_and_energy(cleaned.slice(2, page.clone()))?;
            if is_watched && self.has_overflowed(after) {
                return Err(Error::invalid(format!(
                    "the samples are too large for {} precision: check their type, or use {}",
                    self.design.precision,
                    PRECISION.set_to("double")
                )));
            }
            if self.mode.is_full {
                let before = self.tools.passes.peak_and_energy(raw.slice(2, page))?;
                each_db.push(removed_db(before.energy, after.energy));
            }
        }
        Ok(each_db)
    }

    /// Fills this chunk's pages of every output. `output` is the result's, on the device.
    fn hand_out(
        &mut self,
        flow: &Flow<'_>,
        output: Option<AnyOutput<'_>>,
        first_frame: u64,
        report: &mut Report,
    ) -> Result<()> {
        let Self { design, tools, results, .. } = self;
        let done = results.report.frames as usize;
        let pages = done..done + report.frames as usize;

        let result = design.result().unwrap_or(Slot::Map);
        if let Some(output) = output {
            tools.passes.map(flow.get(result), design.function(), output)?;
        }
        let arrays = [
            (self.copy.as_deref_mut(), result, design.function()),
            (results.db.as_mut(), Slot::Map, Unit::Db.into()),
            (results.snapshots.as_mut(), Slot::Snapshots, Unit::Complex.into()),
        ];
        for (array, slot, function) in arrays {
            if let Some(array) = array {
                let mut array = AnyOutput::from(array);
                let mut cells = flow.get(slot);
                if slot == Slot::Snapshots {
                    let [rows, columns, _] = cells.view().shape;
                    let (axis, lags) = design.own_lags([rows, columns]);
                    cells = cells.slice(axis, lags);
                }
                tools.fetch(cells, function, array.slice(2, pages.clone()))?;
            }
        }

        let Some(search) = &mut tools.search else { return Ok(()) };
        let echo_width = match design.settings.detect.auto_guard {
            true => tools.estimator.echo_width(flow.get(Slot::Reference))?,
            false => 1.0,
        };
        let mut maps = search.of(flow.get(Slot::Map), echo_width)?;
        if design.outputs.targets {
            let before = results.targets.len();
            maps.list(first_frame, &mut results.targets)?;
            let listed = &mut results.targets[before..];
            listed.iter_mut().for_each(|target| target.noise_db = report.noise_db);
            report.detections = Some(listed.len() as u64);
        }
        if let Some(mask) = &mut results.mask {
            maps.fill(mask, pages.clone(), ErasedCfar::mask)?;
        }
        if let Some(thresholds) = &mut results.threshold {
            maps.fill(thresholds, pages, ErasedCfar::thresholds)?;
        }
        Ok(())
    }
}

/// From two energies. Silence stays silence, which is 0 dB. NaN stays NaN.
fn removed_db(before: f64, after: f64) -> f64 {
    let ratio = if before == 0.0 { 1.0 } else { before / after };
    (10.0 * ratio.log10()).clamp(-300.0, 300.0)
}

impl Tools {
    pub fn new(design: &Design, device: &Device) -> Result<Self> {
        let Design { precision, outputs, .. } = *design;
        let searched = design.info.as_ref().filter(|_| outputs.detects());
        if searched.is_some() && design.settings.detect.auto_guard && !design.takes_signals() {
            return Err(guard_needs_the_reference());
        }
        let search = |info| TargetSearch::new(&design.settings.detect, info, precision, device);
        Ok(Self {
            search: searched.map(search).transpose()?,
            passes: passes(device, precision),
            estimator: Estimator::new(device)?,
            transfer: HostTransfer::new(device)?,
            converted: Memory::empty(device),
        })
    }

    /// Stores `function` of `cells`, which are on the device, in an array on the host.
    fn fetch(
        &mut self,
        cells: Input<'_>,
        function: CellFunction,
        on_host: AnyOutput<'_>,
    ) -> Result<()> {
        let View { element, shape, place, .. } = *on_host.view();
        if place == cells.view().place {
            return self.passes.map(cells, function, on_host);
        }
        let mut converted = self.converted.output(element, shape, on_host.view().packing_axes())?;
        self.passes.map(cells, function, converted.reborrow())?;
        self.transfer.download(converted.into_input(), on_host)
    }
}
