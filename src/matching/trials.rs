//! Runs candidates through the pipeline, and counts the work.

use std::time::Instant;

use ndarray::{Array2, ArrayView2, Axis, s};
use num_complex::Complex64;
use serde_json::Value;

use super::candidate::{Candidate, keyword};
use super::mistakes::Mistake;
use super::saved::{Sample, SavedMap, as_pages};
use super::verify::Verified;
use super::{Finding, Search};
use crate::array::{AnyArray, Input, Precision};
use crate::base::axes::Shift;
use crate::base::error::Result;
use crate::device::Device;
use crate::pipeline::{Dim, MapInfo, Outputs, Plan, Settings, Task, TaskKind};

/// The cells by which candidates are ranked.
const SAMPLE_CELLS: usize = 4096;
/// A candidate with a smaller misfit may be right, so all its cells are compared.
const NEAR: f64 = 1e-7;

/// Work, in estimated nanoseconds of one core.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub spent: f64,
    pub limit: f64,
    /// What the progress is a share of.
    pub whole: f64,
    pub started: Instant,
}

impl Allowance {
    /// Five seconds up to 256 × 256, and at most a minute. Long inputs get a few dozen runs.
    /// The clock allows [`SLOWEST`] times that.
    pub fn for_map(search: &Search<'_>, saved: &SavedMap) -> Self {
        let for_cells = 5e9 * (saved.cells.len() as f64 / 65536.0).clamp(1.0, 12.0);
        let samples: usize = search.inputs.iter().map(AnyArray::len).sum();
        let limit = for_cells.max(40.0 * PER_SAMPLE * samples as f64);
        Self { spent: 0.0, limit, whole: limit, started: Instant::now() }
    }
}

/// A search may take this many times its estimate.
const SLOWEST: f64 = 1.6;
const PER_RUN: f64 = 3e5;
const PER_SAMPLE: f64 = 12.0;
pub(super) const PER_CELL: f64 = 30.0;

/// The first page of a candidate's complex map, with Doppler down.
pub(super) struct Page {
    pub cells: Array2<Complex64>,
    pub info: MapInfo,
}

/// The state of the search for one saved map.
pub(super) struct Trials<'a> {
    pub search: &'a Search<'a>,
    pub saved: &'a SavedMap,
    pub allowance: Allowance,
    pub found: Option<Verified>,
    /// With Doppler down the saved map, and across it.
    samples: [Sample; 2],
    /// The inputs as the last mistake has left them.
    misread: Option<(Mistake, Vec<AnyArray>)>,
    has_run: bool,
    device: Device,
}

impl<'a> Trials<'a> {
    pub fn new(search: &'a Search<'a>, saved: &'a SavedMap, allowance: Allowance) -> Self {
        let samples = [false, true].map(|is_across| saved.sample(is_across, SAMPLE_CELLS));
        let device = Device::cpu();
        Self {
            search,
            saved,
            allowance,
            found: None,
            samples,
            misread: None,
            has_run: false,
            device,
        }
    }

    pub fn task(&self) -> TaskKind {
        self.search.task.kind()
    }

    pub fn is_fmcw(&self) -> bool {
        matches!(self.search.task, Task::RangeDoppler { replica: None })
    }

    /// The length of the shortest signal.
    pub fn samples(&self) -> usize {
        let len = |input: &AnyArray| input.shape().iter().take(2).copied().max().unwrap_or(1);
        self.search.inputs.iter().map(len).min().unwrap_or(0)
    }

    /// The `candidate` as an acquisition, if the inputs are codes and a signal of several periods.
    pub fn as_acquisition(&self, candidate: &Candidate) -> Option<Candidate> {
        let [codes, signal] = self.search.inputs else { return None };
        let period = self.samples();
        let is_periodic = signal.len() >= 2 * period && signal.shape().contains(&signal.len());
        let is_summed = self.saved.pages() * period == codes.len();
        let circular = self.with(candidate, "correlation", "circular");
        let acquisition =
            self.with(&circular, "sum", serde_json::json!(is_summed.then_some("frames")));
        (self.task() == TaskKind::Exact && is_periodic).then_some(acquisition)
    }

    fn may_have_pages(&self) -> bool {
        let Search { inputs, given, .. } = self.search;
        let axes = inputs[inputs.len() - 1].shape().iter().filter(|&&len| len > 1).count();
        let is_cut =
            given.frames.is_some() || given.frame_shape.is_some() || given.pulses.is_some();
        let of_one_page = if self.task() == TaskKind::Caf { 1 } else { 2 };
        is_cut || inputs.len() > 2 || axes > of_one_page || self.task() == TaskKind::Exact
    }

    pub fn is_over(&self) -> bool {
        self.found.is_some() || self.allowance.spent >= self.allowance.limit
    }

    pub fn spend(&mut self, work: f64) {
        self.allowance.spent += work;
        // The estimates hold for optimised code. On a slow or busy machine the clock takes over.
        if !cfg!(debug_assertions) {
            let elapsed = self.allowance.started.elapsed().as_secs_f64() * 1e9;
            self.allowance.spent = self.allowance.spent.max(elapsed / SLOWEST);
        }
        (self.search.progress)((self.allowance.spent / self.allowance.whole).min(1.0));
    }

    /// Whether the task takes this setting, and the caller has left it open.
    pub fn is_free(&self, name: &str) -> bool {
        let is_fixed = |name| self.search.fixed.contains(&name);
        let is_decided = match name {
            "ncell" => is_fixed("max_range"),
            "nblock" => is_fixed("cpi"),
            "offset" => is_fixed("align"),
            "cancel" => is_fixed("cancel_range"),
            "pulse_len" => is_fixed("frame_shape"),
            "correlation" => self.is_fmcw(),
            "sum" => self.saved.is_complex || !self.may_have_pages(),
            "range_nfft" => !self.is_fmcw(),
            _ => false,
        };
        let is_taken = keyword(name).is_some_and(|keyword| keyword.is_for(self.task()));
        is_taken && !is_decided && !is_fixed(name)
    }

    /// The `candidate` with this value, if the setting is free, and else as it is.
    pub fn with(&self, candidate: &Candidate, name: &str, value: impl Into<Value>) -> Candidate {
        if self.is_free(name) { candidate.clone().put(name, value) } else { candidate.clone() }
    }

    /// The `candidate` with no more blocks than the signals and the transform hold.
    pub fn with_fewer_blocks(&self, candidate: Candidate) -> Candidate {
        let mut most = self.room(&candidate) / candidate.number("block_len").max(1);
        if candidate.has("nfft") {
            most = most.min(candidate.number("nfft") + candidate.spare_blocks());
        }
        self.at_most(candidate, "nblock", most)
    }

    /// The same with all its blocks, as when their length follows from their number.
    pub fn with_shorter_blocks(&self, candidate: Candidate) -> Candidate {
        let most = self.room(&candidate) / candidate.number("nblock").max(1);
        self.with_fewer_blocks(self.at_most(candidate, "block_len", most))
    }

    /// The samples from the start of a candidate's frame on.
    pub fn room(&self, candidate: &Candidate) -> i64 {
        self.samples() as i64 - candidate.number("start") - candidate.number("offset").abs()
    }

    fn at_most(&self, candidate: Candidate, name: &str, most: i64) -> Candidate {
        let is_over = self.task() == TaskKind::Caf && candidate.number(name) > most;
        if is_over { self.with(&candidate, name, most) } else { candidate }
    }

    /// The whole result of just this call, unless it has more than `most_cells`.
    pub fn run_call(
        &mut self,
        candidate: &Candidate,
        most_cells: usize,
    ) -> Option<(AnyArray, MapInfo)> {
        self.misread_for(candidate);
        let (task, inputs) = self.inputs(self.search.task, candidate);
        let outcome = run(&self.device, task, candidate, &inputs, most_cells);
        self.account(candidate, outcome)
    }

    /// The first page in double precision. It is complex, unless the settings sum powers.
    pub fn page(&mut self, candidate: &Candidate) -> Option<Page> {
        self.page_of(self.search.task, candidate, Precision::Double)
    }

    pub fn page_of(
        &mut self,
        task: Task<'_>,
        candidate: &Candidate,
        precision: Precision,
    ) -> Option<Page> {
        if self.is_over() {
            return None;
        }
        let values = if candidate.has("sum") { "magnitude" } else { "complex" };
        let mut first = candidate.clone().put("values", values).without("check");
        first.settings.precision = Some(precision);
        self.misread_for(candidate);
        let (task, mut inputs) = self.inputs(task, candidate);
        if !candidate.has("sum") || candidate.get("sum") == "channels" {
            first = keep_first_frame(self.search, first, &mut inputs);
        }
        let most_cells = (self.saved.cells.len() * 64).max(1 << 22);
        let outcome = run(&self.device, task, &first, &inputs, most_cells);
        let (map, info) = self.account(&first, outcome)?;
        let page = as_pages(&map).index_axis_move(Axis(2), 0);
        let mut cells = if info.axes.doppler_dim() == 2 { page.reversed_axes() } else { page };
        candidate.turn(cells.view_mut());
        Some(Page { cells, info })
    }

    /// Where the saved map starts in a candidate's map of this `shape`, if it fits in.
    pub fn origin(&self, candidate: &Candidate, shape: (usize, usize)) -> Option<[usize; 2]> {
        let [bins, ranges] = self.saved.shape(candidate.is_across);
        let fits = bins <= shape.0 && candidate.first_cell + ranges <= shape.1;
        let is_centred = candidate.settings.shift != Shift::None;
        fits.then(|| [if is_centred { shape.0 / 2 - bins / 2 } else { 0 }, candidate.first_cell])
    }

    /// The part of a candidate's map that the saved map would be.
    pub fn cropped<'m>(
        &self,
        candidate: &Candidate,
        map: ArrayView2<'m, Complex64>,
    ) -> Option<ArrayView2<'m, Complex64>> {
        let [bin, cell] = self.origin(candidate, map.dim())?;
        let [bins, ranges] = self.saved.shape(candidate.is_across);
        Some(map.slice_move(s![bin..bin + bins, cell..cell + ranges]))
    }

    /// How unlike the saved map a candidate's is. One that proves right ends the search.
    pub fn misfit(&mut self, candidate: &Candidate) -> f64 {
        let Some(page) = self.page(candidate) else { return f64::INFINITY };
        let Some(cells) = self.cropped(candidate, page.cells.view()) else { return f64::INFINITY };
        let sample = &self.samples[usize::from(candidate.is_across)];
        let misfit = sample.misfit(sample.cells.iter().map(|&cell| cells[cell]));
        if misfit < NEAR.max(self.saved.least_misfit()) {
            self.found = self.verify(candidate, cells);
            let has_phases = self.task() == TaskKind::Exact && self.saved.is_complex;
            if has_phases && self.found.is_none() {
                let shifts_surveillance = !candidate.shifts_surveillance;
                let other = Candidate { shifts_surveillance, ..candidate.clone() };
                let page = self.page(&other);
                let cells = page.as_ref().and_then(|page| self.cropped(&other, page.cells.view()));
                self.found = cells.and_then(|cells| self.verify(&other, cells));
            }
        }
        misfit
    }

    /// If no call has run, the given settings may be to blame.
    pub fn refuse_given_settings(&self) -> Result<()> {
        if !self.has_run {
            let (task, given) = (self.search.task, &self.search.given);
            let inputs: Vec<_> = self.search.inputs.iter().map(Input::from).collect();
            Plan::on(&self.device, task, given, Outputs::default(), &inputs)?;
        }
        Ok(())
    }

    /// What the search has come to.
    pub fn finding(mut self) -> Finding {
        let was_cut_short = self.found.is_none() && self.is_over();
        let call = self.found.take().map(|found| self.simplest_call(found));
        Finding { call, was_cut_short }
    }

    fn misread_for(&mut self, candidate: &Candidate) {
        let Some(mistake) = &candidate.mistake else { return };
        if self.misread.as_ref().is_none_or(|(last, _)| last != mistake) {
            let inputs = mistake.apply(self.search);
            self.spend(inputs.iter().map(|input| PER_CELL * input.len() as f64).sum());
            self.misread = Some((mistake.clone(), inputs));
        }
    }

    /// The task and its inputs as a candidate reads them.
    fn inputs<'s>(&'s self, task: Task<'s>, candidate: &Candidate) -> (Task<'s>, Vec<Input<'s>>) {
        let all = |arrays: &'s [AnyArray]| arrays.iter().map(Input::from).collect();
        match self.misread.as_ref().filter(|_| candidate.mistake.is_some()) {
            Some((Mistake::Replica { .. }, replica)) => (
                Task::RangeDoppler { replica: replica.first().map(Input::from) },
                all(self.search.inputs),
            ),
            Some((_, inputs)) => (task, all(inputs)),
            None => (task, all(self.search.inputs)),
        }
    }

    fn account(
        &mut self,
        candidate: &Candidate,
        outcome: Option<(AnyArray, MapInfo)>,
    ) -> Option<(AnyArray, MapInfo)> {
        let Some((map, info)) = outcome else {
            self.spend(PER_RUN / 10.0);
            return None;
        };
        self.has_run = true;
        let Settings { nblock, block_len, .. } = info.settings;
        let pages: usize = map.shape().iter().skip(2).product();
        let samples = match (self.task(), nblock.zip(block_len.given())) {
            (TaskKind::Caf, Some((count, len))) => 2 * count * len * pages,
            (TaskKind::RangeDoppler, Some((count, len))) if !candidate.has("sum") => {
                count * len * pages
            }
            _ => self.search.inputs.iter().map(AnyArray::len).sum(),
        };
        let passes = match &candidate.settings.doppler_hz {
            Some(shifts) => 1.0 + shifts.len() as f64 / 4.0,
            None if candidate.has("cancel") => 4.0,
            None => 1.0,
        };
        let work = PER_SAMPLE * passes * samples as f64 + PER_CELL * map.len() as f64;
        let is_single = candidate.settings.precision == Some(Precision::Single);
        self.spend(PER_RUN + if is_single { work / 2.0 } else { work });
        Some((map, info))
    }
}

/// The map and its description. `None` if the settings are refused.
fn run(
    device: &Device,
    task: Task<'_>,
    candidate: &Candidate,
    inputs: &[Input<'_>],
    most_cells: usize,
) -> Option<(AnyArray, MapInfo)> {
    let mut plan = Plan::on(device, task, &candidate.settings, Outputs::default(), inputs).ok()?;
    let shape = plan.shape_for(inputs).ok()?;
    if shape.iter().product::<usize>() > most_cells {
        return None;
    }
    let info = plan.info()?.clone();
    Some((plan.run(inputs).ok()?.map?, info))
}

/// One frame is enough to find the settings of all.
fn keep_first_frame(
    search: &Search<'_>,
    candidate: Candidate,
    inputs: &mut [Input<'_>],
) -> Candidate {
    let (task, rank) = (search.task.kind(), search.inputs[0].shape().len());
    let Candidate { settings, .. } = &candidate;
    if task == TaskKind::Caf && settings.frames.is_some() {
        return candidate.put("frames", 1);
    }
    let takes_matrices = matches!(task, TaskKind::RangeDoppler | TaskKind::Doppler);
    let frames = settings.dims.clone().unwrap_or_default().position(Dim::Frames);
    for input in inputs.iter_mut().filter(|_| takes_matrices) {
        if let Some(axis) = frames.filter(|&axis| axis < rank) {
            *input = input.narrowed(axis, 0..1);
        }
    }
    candidate
}
