//! Takes the results out of each chunk of frames that the chain has computed.

use ndarray::Array3;
use num_complex::Complex64;

use super::frames::{Batch, CHANNELS, FRAMES};
use super::results::{InputCheck, overflow};
use super::tasks::{JudgedPage, Product, Recipe};
use super::{Report, Results};
use crate::array::{
    AnyArray, AnyOutput, ElementType, Input, Order, Precision, Scalar, View, reserve,
};
use crate::base::error::Result;
use crate::base::values::{CellFunction, Unit};
use crate::chain::{Delivery, Flow, Slot};
use crate::device::stage::chunks;
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::{HostCopy, Passes, PeakAndEnergy, noise_power, passes};

/// What reads a chain's arrays, or brings them to the host.
pub(super) struct Collector {
    device: Device,
    passes: Box<dyn Passes>,
    host_copy: HostCopy,
    transfer: HostTransfer,
    /// On a GPU, where cells are converted before they are downloaded.
    converted: Memory,
}

/// What a run measures of its result.
#[derive(Clone, Copy)]
pub(super) struct ResultChecks {
    /// The report gets the peak and the cancellation.
    is_full: bool,
    /// The result is searched for NaN and overflow.
    checks_finite: bool,
}

impl ResultChecks {
    /// Samples on a GPU are only checked for a full report, since that waits for the GPU anyway.
    pub fn new(recipe: &Recipe, is_full: bool, is_on_host: bool) -> Self {
        Self { is_full, checks_finite: recipe.takes_samples() && (is_on_host || is_full) }
    }

    pub fn delivery(self, recipe: &Recipe) -> Delivery {
        let CellFunction { unit, above } = recipe.graph.function;
        let reads_cells =
            self.is_full || recipe.outputs.db || recipe.settings.noise || recipe.judge.is_some();
        // A frame of a CAF that is refused for its samples leaves the caller's page as it was.
        let may_be_refused = recipe.snapshots.is_some() || recipe.product == Product::Snapshots;
        let hides_overflow = unit == Unit::Db || above.is_some();
        let is_held = (reads_cells && unit != Unit::Complex)
            || (self.checks_finite && (may_be_refused || hides_overflow));
        if is_held { Delivery::Held } else { Delivery::Direct }
    }
}

impl Collector {
    pub fn new(device: &Device, precision: Precision) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            passes: passes(device, precision),
            host_copy: HostCopy::new(device)?,
            transfer: HostTransfer::new(device)?,
            converted: Memory::empty(device),
        })
    }

    /// Makes room in `results` for every output but the result, which it returns if it `is_full`.
    pub fn allocate(
        recipe: &Recipe,
        frames: Option<usize>,
        is_full: bool,
        results: &mut Results,
    ) -> Result<Option<AnyArray>> {
        let (outputs, precision, shapes) =
            (recipe.outputs, recipe.graph.precision, recipe.shapes());
        let real = ElementType::real(precision.scalar());
        let array = |is_wanted: bool, element, shape: &[usize]| {
            let shape: Vec<_> = shape.iter().copied().chain(frames).collect();
            is_wanted.then(|| AnyArray::zeros(element, &shape, Order::ColumnMajor)).transpose()
        };
        let has_snapshots = outputs.snapshots && recipe.snapshots.is_some();
        results.db = array(outputs.db, real, &shapes.result)?;
        results.snapshots = array(has_snapshots, precision.complex(), &shapes.snapshots)?;
        results.mask = array(outputs.mask, ElementType::real(Scalar::Bool), &shapes.cfar)?;
        results.threshold = array(outputs.threshold, real, &shapes.cfar)?;
        array(is_full && outputs.map, recipe.element(), &shapes.result)
    }

    /// Puts the `result` in its field, and CFAR's cells in the order of the map.
    pub fn complete(
        recipe: &Recipe,
        result: Option<AnyArray>,
        results: &mut Results,
    ) -> Result<()> {
        *match recipe.product {
            Product::Map => &mut results.map,
            Product::Snapshots => &mut results.snapshots,
            Product::Signal => &mut results.cleaned,
        } = result;
        let mut cells = results.mask.iter_mut().chain(&mut results.threshold);
        cells.try_for_each(|cells| recipe.order.restore(cells, recipe.is_across))
    }

    /// For one run of the chain. With `is_skipped` its only frame is known to be lost.
    pub fn start<'r>(
        &'r mut self,
        recipe: &'r Recipe,
        checks: ResultChecks,
        input_check: &'r InputCheck,
        host_inputs: &'r [Array3<Complex64>],
        is_skipped: bool,
    ) -> Collection<'r> {
        Collection { tools: self, recipe, checks, input_check, host_inputs, is_skipped }
    }

    /// Stores `function` of `cells`, which are on the device, in an array on the host. With no
    /// function they have the array's type and layout already.
    fn fetch(
        &mut self,
        cells: Input<'_>,
        function: Option<CellFunction>,
        on_host: AnyOutput<'_>,
    ) -> Result<()> {
        let View { element, shape, place, .. } = *on_host.view();
        let Some(function) = function else { return self.transfer.download(cells, on_host) };
        if place == cells.view().place {
            return self.passes.map(cells, function, on_host);
        }
        let mut converted = self.converted.output(element, shape, on_host.view().packing_axes())?;
        self.passes.map(cells, function, converted.reborrow())?;
        self.transfer.download(converted.into_input(), on_host)
    }
}

/// One run of the chain under way.
pub(super) struct Collection<'r> {
    tools: &'r mut Collector,
    recipe: &'r Recipe,
    checks: ResultChecks,
    input_check: &'r InputCheck,
    /// For `check`.
    host_inputs: &'r [Array3<Complex64>],
    is_skipped: bool,
}

impl Collection<'_> {
    /// Adds the arrays and the targets of a `chunk` to the `results`, and its figures to the
    /// `report` of the frames that follow theirs.
    pub fn collect(
        &mut self,
        chunk: &Batch<'_>,
        flow: &mut Flow<'_>,
        results: &mut Results,
        report: &mut Report,
    ) -> Result<()> {
        let recipe = self.recipe;
        let mut own = Report { frames: chunk.frames() as u64, ..Report::blank(report.precision) };
        self.inspect_result(chunk, flow, &mut own)?;
        self.fetch_arrays(
            flow,
            results,
            (results.report.frames + report.frames) as usize,
            chunk.frames(),
        )?;
        if self.is_skipped {
            (own.skipped_frames, own.peak) = (own.frames, None);
            report.absorb(own);
            return Ok(());
        }
        self.judge(flow, &mut own)?;
        if let Some(map) = recipe.map.filter(|_| recipe.settings.noise) {
            own.set_noise(noise_power(self.as_stored(flow.get(map)), &mut self.tools.host_copy)?);
        }
        if let Some(info) = recipe.info.as_ref().filter(|_| recipe.outputs.targets) {
            let channels = recipe.searched_channels;
            reserve(&mut results.targets, flow.detections.len())?;
            for found in flow.detections.iter() {
                let mut target = info.target(found, chunk.first_frame, channels);
                target.noise_db = own.noise_db;
                results.targets.push(target);
            }
            // Tracks take one frame at a time, so every page is of this one.
            let weak = flow.weak_detections.iter();
            results.weak =
                weak.map(|hit| info.target(hit, chunk.first_frame, usize::MAX)).collect();
            own.detections = Some(flow.detections.len() as u64);
        }
        report.absorb(own);
        report.add_cancellation(&self.cancellation(flow, chunk.frames())?);
        if flow.has_findings() {
            report.add_findings(chunk.frames(), |frame| flow.findings(frame, chunk.frames()));
        }
        Ok(())
    }

    /// Finds the result's peak, and any frame of it that is not finite.
    fn inspect_result(
        &mut self,
        chunk: &Batch<'_>,
        flow: &Flow<'_>,
        own: &mut Report,
    ) -> Result<()> {
        let ResultChecks { is_full, checks_finite } = self.checks;
        let Some(result) = self.recipe.graph.result().filter(|_| is_full || checks_finite) else {
            return Ok(());
        };
        let cells = self.as_stored(flow.get(result));
        let found = self.tools.passes.peak_and_energy(cells)?;
        if let Some(info) = self.recipe.info.as_ref().filter(|_| cells.view().element.complex) {
            own.peak = Some(info.peak(found, chunk.first_frame));
        }
        if self.is_skipped || !self.has_overflowed(cells, found) {
            return Ok(());
        }
        if !checks_finite {
            // NaN spreads from a matrix of cells, as in MATLAB.
            let is_overflow = found.energy.is_finite();
            return if is_overflow {
                Err(overflow(chunk.first_frame, own.precision))
            } else {
                Ok(())
            };
        }
        let channels = self.recipe.graph.layout(result).channels;
        for (frame, pages) in chunks(cells.view().shape[2], channels).enumerate() {
            let found = self.tools.passes.peak_and_energy(cells.slice(2, pages))?;
            if self.has_overflowed(cells, found) {
                own.warnings
                    .push(self.input_check.after(&chunk.part(frame..frame + 1), own.precision)?);
                self.is_skipped = true;
            }
        }
        Ok(())
    }

    /// Whether one of the `cells` is not finite, or will not be in the unit that was asked for.
    fn has_overflowed(&self, cells: Input<'_>, found: PeakAndEnergy) -> bool {
        let largest = match self.recipe.graph.precision {
            Precision::Single => f32::MAX.into(),
            Precision::Double => f64::MAX,
        };
        let is_squared =
            cells.view().element.complex && self.recipe.graph.function.unit == Unit::Power;
        let peak = if is_squared { found.peak_power } else { found.peak_power.sqrt() };
        found.energy.is_nan() || peak > largest
    }

    /// Maps as the caller sees them, so that the first of equal cells is MATLAB's.
    fn as_stored<'a>(&self, maps: Input<'a>) -> Input<'a> {
        if self.recipe.is_across { maps.swap_axes(0, 1) } else { maps }
    }

    fn judge(&self, flow: &Flow<'_>, own: &mut Report) -> Result<()> {
        let Some((map, judge)) = &self.recipe.judge else { return Ok(()) };
        let (graph, inputs, device) = (&self.recipe.graph, self.host_inputs, &self.tools.device);
        for channel in 0..graph.layout(*map).channels {
            let page = JudgedPage { graph, flow, inputs, map: *map, channel, device };
            own.add_check(judge(&page)?);
            if channel == 0 && device.is_gpu() {
                own.add_check(page.judge_inputs()?);
            }
        }
        Ok(())
    }

    /// The dB that cancellation removed from each frame, for a full report.
    fn cancellation(&mut self, flow: &mut Flow<'_>, frames: usize) -> Result<Vec<f64>> {
        let Some(slots) = self.recipe.cancellation.filter(|_| self.checks.is_full) else {
            return Ok(Vec::new());
        };
        let [before, after] = slots.map(|slot| flow.get(slot));
        let mut measure = |page: std::ops::Range<usize>| {
            let mut energy = |signals: Input<'_>| {
                self.tools.passes.peak_and_energy(signals.slice(2, page.clone()))
            };
            Ok([energy(before)?.energy, energy(after)?.energy])
        };
        let energies = match flow.energies(slots[1])? {
            Some(measured) => measured,
            None => chunks(after.view().shape[2], 1).map(&mut measure).collect::<Result<_>>()?,
        };
        let of_frame = |channels: &[[f64; 2]]| {
            let [before, after] =
                [0, 1].map(|when| channels.iter().map(|each| each[when]).sum::<f64>());
            // Silence stays silence, which is 0 dB. NaN stays NaN.
            let ratio = if before == 0.0 { 1.0 } else { before / after };
            (10.0 * f64::log10(ratio)).clamp(-300.0, 300.0)
        };
        Ok(energies.chunks(energies.len() / frames).map(of_frame).collect())
    }

    /// Fills this many `frames` of every array beside the result, after those that are `done`.
    fn fetch_arrays(
        &mut self,
        flow: &Flow<'_>,
        results: &mut Results,
        done: usize,
        frames: usize,
    ) -> Result<()> {
        let recipe = self.recipe;
        let snapshots = recipe.snapshots.as_ref();
        let arrays: [(_, Option<Slot>, _); 4] = [
            (&mut results.db, recipe.map, Some(Unit::Db)),
            (&mut results.snapshots, snapshots.map(|(slot, _)| *slot), Some(Unit::Complex)),
            (&mut results.mask, recipe.mask, None),
            (&mut results.threshold, recipe.threshold, None),
        ];
        for (array, slot, unit) in arrays {
            let (Some(array), Some(slot)) = (array, slot) else { continue };
            let own_lags = snapshots.filter(|(own, _)| *own == slot).map(|(_, lags)| lags.clone());
            let cells = own_lags.map_or(flow.get(slot), |lags| flow.get(slot).slice(1, lags));
            let mut all = recipe.as_frames(slot, array.into());
            let pages = all.narrowed(FRAMES, done..done + frames).merged(CHANNELS);
            self.tools.fetch(cells, unit.map(Into::into), pages.expect("the array is dense"))?;
        }
        Ok(())
    }
}
