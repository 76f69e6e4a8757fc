//! The one engine: runs a design's steps over any number of pages, and hands out what was asked
//! for.

use super::design::Design;
use super::run::{Mode, Run, Tools};
use super::screen::{Batch, Screen};
use super::step::{PlannedStep, Slot};
use super::{Report, Results};
use crate::array::{AnyArray, AnyOutput, ElementType, Input, Order, Place, Scalar, ensure_room};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{NCELL, NFFT};
use crate::base::values::{CellFunction, Unit};
use crate::device::stage::Chunk;
use crate::device::{Device, Feeder};

/// A design on its device. It keeps buffers between runs, and nothing else.
pub(super) struct Chain {
    pub design: Design,
    /// It counts the memory of this chain alone.
    pub device: Device,
    feeder: Feeder,
    steps: Vec<PlannedStep>,
    tools: Tools,
}

/// What one run is asked for, beside the design's outputs.
pub(super) struct Request<'a> {
    /// An array of the caller's for the result.
    pub into: Option<AnyOutput<'a>>,
    /// Whether the results hold the result too, and their report its peak and its cancellation.
    pub is_full: bool,
    /// Whether the results' arrays get an axis of frames.
    pub has_pages: bool,
}

impl Design {
    /// How a run goes, if it `is_full` and starts from these `inputs`.
    pub fn mode<'i>(&self, is_full: bool, inputs: impl IntoIterator<Item = &'i Input<'i>>) -> Mode {
        let is_on_host = inputs.into_iter().any(|input| input.view().place == Place::Host);
        let is_watched = self.takes_samples() && (is_on_host || is_full);
        let is_complex = self.function() == Unit::Complex.into();
        let reads_it = self.outputs.db || self.outputs.detects() || self.judge.is_some();
        // A complex map can be read from the caller's array as well as from the chain's.
        let looks = is_full || is_watched || (reads_it && (!is_complex || self.settings.expert));
        let is_direct = self.steps.last().is_none_or(|last| {
            let makes_the_cells = last.applies_function || is_complex;
            // The inputs of a cleaned signal have been searched whole, and a copy would be long.
            last.writes == Slot::Cancelled || (makes_the_cells && !looks)
        });
        Mode { is_full, is_watched, is_direct }
    }

    /// What the last step makes of its cells. Where it can, it applies the cell function itself.
    fn last_function(&self, mode: Mode) -> CellFunction {
        if mode.is_direct { self.function() } else { Unit::Complex.into() }
    }
}

impl Chain {
    /// Plans on `device`, or else on the one that the settings choose for this many `frames`.
    ///
    /// A run in another `mode` may plan the last step again.
    pub fn new(design: Design, device: Option<&Device>, frames: u64, mode: Mode) -> Result<Self> {
        let device =
            &device.map_or_else(|| design.open_device(frames), |given| Ok(given.clone()))?;
        let Design { precision, outputs, .. } = design;
        if let Some(step) = design.step_for(Slot::Map) {
            // Planning an absurdly long transform takes longer than finding that its map won't fit.
            let copies = usize::from(!device.is_gpu()) + usize::from(outputs.map || outputs.db);
            ensure_room(copies * step.page_bytes(precision)).map_err(|error| {
                error.about(format_args!("the map is too large here, so lower {NFFT} or {NCELL}"))
            })?;
        }
        let device = device.with_own_memory_count();
        let tools = Tools::new(&design, &device)?;
        let mut steps = Vec::new();
        for (index, step) in design.steps.iter().enumerate() {
            let is_last = index + 1 == design.steps.len();
            let function = if is_last { design.last_function(mode) } else { Unit::Complex.into() };
            steps.push(PlannedStep::new(step, &device, function)?);
        }
        let feeder = Feeder::new(&device);
        Ok(Self { design, device, feeder, steps, tools })
    }

    /// The report of no frames.
    pub fn blank_report(&self) -> Report {
        Report {
            fft: self.steps.iter().rev().find_map(|step| step.engine),
            detections: self.design.outputs.targets.then_some(0),
            ..Report::new(self.design.result_shape(), &self.device, self.design.precision)
        }
    }

    /// The batches' inputs have the design's shape, and `request.into` the result's.
    pub fn run(
        &mut self,
        batches: &[Batch<'_>],
        screen: &mut Screen,
        request: Request<'_>,
    ) -> Result<Results> {
        let Request { into, is_full, has_pages } = request;
        let frames: usize = batches.iter().map(|batch| batch.inputs.count_pages()).sum();
        let pages = has_pages.then_some(frames);
        let into = into.map(|into| self.fit(into, frames)).transpose()?;
        let results = self.blank_results(pages)?;
        let mut own_result = None;
        if is_full && self.design.outputs.map {
            let shape = self.design.result_shape();
            own_result = Some(new_array(self.design.result_element(), shape, pages)?);
        }
        let (mut into, copy) = match (into, &mut own_result) {
            (None, Some(own)) => (Some(self.fit(own.into(), frames)?), None),
            (into, own) => (into, own.as_mut()),
        };

        let mode = self.design.mode(is_full, batches.iter().flat_map(|batch| batch.inputs.iter()));
        let Self { design, device, feeder, steps, tools } = self;
        // The older plan goes first, so that the two never need memory at once.
        let function = design.last_function(mode);
        if steps.len() == design.steps.len() {
            steps.pop_if(|last| last.function != function);
        }
        if let Some(last) = design.steps.get(steps.len()) {
            steps.push(PlannedStep::new(last, device, function)?);
        }
        let most_pages = pages_in_chunk(design, device, mode);

        let mut run = Run { design, device, mode, tools, screen, copy, results };
        let mut done = 0;
        for batch in batches {
            let count = batch.inputs.count_pages();
            let output = into.as_mut().map(|into| into.slice(2, done..done + count));
            let inputs = batch.twins.unwrap_or(batch.inputs);
            feeder.feed(Chunk::whole(inputs, output), most_pages, &mut |chunk| {
                run.process(steps, batch, chunk)
            })?;
            done += count;
        }
        let mut results = run.results;
        match design.result() {
            Some(Slot::Cancelled) => results.cleaned = own_result,
            Some(Slot::Snapshots) => results.snapshots = own_result,
            _ => results.map = own_result,
        }
        Ok(results)
    }

    /// The caller's array as pages of the result.
    fn fit<'a>(&self, into: AnyOutput<'a>, frames: usize) -> Result<AnyOutput<'a>> {
        let Some(last) = self.design.steps.last() else {
            return Err(Error::invalid("detection alone has no result to write into an array"));
        };
        let is_signal = last.writes == Slot::Cancelled;
        let into = if is_signal { into.into_signals("cleaned signal")? } else { into };
        let pages = into.view().count_pages("result", last.shape)?;
        if pages != frames {
            let message =
                format!("there are {frames} frame(s), but the result's array has {pages}");
            return Err(Error::invalid(message));
        }
        let wanted = self.design.result_element();
        if into.view().element != wanted {
            let given = into.view().element;
            let message = format!("the result is {wanted}, but its array holds {given}");
            return Err(Error::invalid(message));
        }
        Ok(into)
    }

    /// Results with room for every array but the result itself.
    fn blank_results(&self, pages: Option<usize>) -> Result<Results> {
        let Design { outputs, precision, .. } = self.design;
        let map_shape = self.design.result_shape();
        let mut results = Results::new(self.blank_report());
        results.report.shape.extend(pages);
        if outputs.db {
            results.db = Some(new_array(ElementType::real(precision.scalar()), map_shape, pages)?);
        }
        if outputs.mask {
            results.mask = Some(new_array(ElementType::real(Scalar::Bool), map_shape, pages)?);
        }
        if outputs.threshold {
            let element = ElementType::real(precision.scalar());
            results.threshold = Some(new_array(element, map_shape, pages)?);
        }
        if let Some(step) = self.design.step_for(Slot::Snapshots).filter(|_| outputs.snapshots) {
            let mut shape = step.shape;
            let (axis, lags) = self.design.own_lags(shape);
            shape[axis] = lags.len();
            results.snapshots = Some(new_array(precision.complex(), &shape, pages)?);
        }
        Ok(results)
    }
}

fn pages_in_chunk(design: &Design, device: &Device, mode: Mode) -> usize {
    // These measure each frame by itself.
    if design.settings.expert || design.settings.detect.auto_guard {
        return 1;
    }
    let held = design.steps.iter().rev().skip(usize::from(mode.is_direct));
    let most_pages = held.map(|step| match step.writes {
        Slot::Cancelled => device.fits_in_chunk(step.page_bytes(design.precision)),
        _ => device.pages_in_chunk(step.page_bytes(design.precision)),
    });
    match most_pages.min() {
        Some(pages) => pages,
        None if design.steps.is_empty() => device.pages_in_chunk(design.input_bytes),
        None => usize::MAX,
    }
}

fn new_array(element: ElementType, shape: &[usize], pages: Option<usize>) -> Result<AnyArray> {
    let shape: Vec<_> = shape.iter().copied().chain(pages).collect();
    AnyArray::zeros(element, &shape, Order::ColumnMajor)
}
