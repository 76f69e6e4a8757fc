//! Runs a recipe on batches of frames. `Plan`, `Job` and `Live` only differ in where they get them.

use super::collector::{Collector, ResultChecks};
use super::frame_sum::FrameSum;
use super::frames::{ArraySignal, Batch, CHANNELS, FRAMES, Gatherer, Unfolding, layouts};
use super::results::InputCheck;
use super::tasks::{Product, Recipe, with_chosen_taps};
use super::tracks::JobTracker;
use super::{OnNan, Report, Results, Settings, Task, TaskKind, Warning, WarningKind};
use crate::array::{AnyOutput, Dimensions, Input, MAX_RANK, Place, ensure_room};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CANCEL, NCELL, NFFT};
use crate::chain::{Chain, Layout};
use crate::device::Device;
use crate::device::stage::chunks;
use crate::reference::judge::to_host;

/// The taps are chosen again when cancellation has changed by this much since they were chosen.
const CHANGE_DB: f64 = 3.0;
/// On a GPU, channels that lie apart are gathered for as many frames as fill this many bytes.
const GATHERED_BYTES: usize = 256 << 20;

pub(super) struct Engine {
    pub recipe: Recipe,
    pub input_check: InputCheck,
    chain: Chain,
    collector: Collector,
    gatherer: Gatherer,
    unfolding: Option<Unfolding>,
    tap_choice: Option<TapChoice>,
    frame_sum: Option<Box<FrameSum>>,
    /// As it was planned, and after the frames so far.
    trackers: Option<[JobTracker; 2]>,
}

/// The kind of run that an engine is planned for. A run of another kind replans the last step.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// Frames of a recording, with a full report.
    Recording,
    /// The same from chunks.
    Live,
    /// Into the caller's array, from arrays in this place.
    Arrays(Place),
}

/// What is needed to choose the clutter taps from a later frame.
struct TapChoice {
    task: Task<'static>,
    /// With the taps still `auto`.
    settings: Settings,
    /// With the taps that planning chose, if it could read a frame.
    planned: Option<Settings>,
    has_chosen: bool,
    /// The cancellation of the first frame after the choice.
    level_db: Option<f64>,
}

impl Engine {
    /// Plans on `device`, or else on the one that the settings choose for this many `frames`.
    /// `names` are those of the caller's arrays.
    pub fn new(
        mut recipe: Recipe,
        device: Option<&Device>,
        frames: u64,
        names: Vec<String>,
        purpose: Purpose,
    ) -> Result<Self> {
        let device =
            device.map_or_else(|| open_device(&recipe, frames), |given| Ok(given.clone()))?;
        let device = device.with_own_memory_count();
        if let Some(map) = recipe.map {
            // Planning an absurdly long transform takes longer than finding that its map won't fit.
            let is_returned = recipe.outputs.map || recipe.outputs.db;
            let copies = usize::from(!device.is_gpu()) + usize::from(is_returned);
            ensure_room(copies * recipe.graph.layout(map).bytes()).map_err(|error| {
                error.about(format_args!("the map is too large here, so lower {NFFT} or {NCELL}"))
            })?;
        }
        let summed = usize::try_from(frames).ok().filter(|_| recipe.settings.sums_frames());
        let frame_sum = summed.map(|frames| FrameSum::new(&mut recipe, &device, frames));
        let checks = match purpose {
            Purpose::Recording | Purpose::Live => ResultChecks::new(&recipe, true, true),
            Purpose::Arrays(place) => ResultChecks::new(&recipe, false, place == Place::Host),
        };
        let tracker = recipe.info.as_ref().filter(|_| recipe.outputs.tracks).map(JobTracker::new);
        let precision = recipe.graph.precision;
        let is_recording = matches!(purpose, Purpose::Recording);
        Ok(Self {
            input_check: InputCheck::new(names, recipe.settings.on_nan, is_recording),
            chain: Chain::new(recipe.graph.clone(), &device, checks.delivery(&recipe))?,
            collector: Collector::new(&device, precision)?,
            gatherer: Gatherer::new(&device, precision),
            unfolding: None,
            tap_choice: None,
            trackers: tracker.transpose()?.map(|tracker| [tracker.clone(), tracker]),
            frame_sum: frame_sum.transpose()?.map(Box::new),
            recipe,
        })
    }

    /// The recipe whose results the caller gets.
    pub fn output_recipe(&self) -> &Recipe {
        self.frame_sum.as_ref().map_or(&self.recipe, |sum| &sum.engine.recipe)
    }

    /// How many frames it is planned to sum, if it sums them.
    pub fn summed_frames(&self) -> Option<u64> {
        self.frame_sum.as_ref().map(|sum| sum.frames as u64)
    }

    /// The results of the sum of the frames so far, which have this `report`.
    pub fn finish_sum(&mut self, report: Report, into: Option<AnyOutput<'_>>) -> Result<Results> {
        let sum = self.frame_sum.as_mut().expect("the job sums its frames");
        sum.finish(&mut self.recipe, report, into)
    }

    /// For frames that come as vectors, and are matrices.
    pub fn unfolding(self, unfolding: Option<Unfolding>) -> Self {
        Self { unfolding, ..self }
    }

    /// Has later frames choose the taps that these `settings` leave open, when they need to.
    pub fn choose_taps_again(
        &mut self,
        task: TaskKind,
        settings: Settings,
        planned: Option<Settings>,
    ) {
        let task = match task {
            TaskKind::Cancel => Task::Cancel,
            TaskKind::Snapshots => Task::Snapshots,
            _ => Task::Caf,
        };
        let has_chosen = planned.is_some();
        self.tap_choice = Some(TapChoice { task, settings, planned, has_chosen, level_db: None });
    }

    /// Resets the taps, the tracks, the sum and the warnings, for frames that follow no others.
    pub fn start_anew(&mut self) {
        self.input_check.start_anew();
        self.trackers.iter_mut().for_each(|[planned, tracker]| tracker.clone_from(planned));
        self.frame_sum.iter_mut().for_each(|sum| sum.clear());
        if let Some(choice) = &mut self.tap_choice {
            (choice.has_chosen, choice.level_db) = (false, None);
        }
    }

    /// Starts anew with the taps that planning chose, so that no earlier frame changes a result.
    pub fn start_as_planned(&mut self) -> Result<()> {
        self.start_anew();
        let Some(choice) = &mut self.tap_choice else { return Ok(()) };
        let Some(planned) = choice.planned.clone() else { return Ok(()) };
        choice.has_chosen = true;
        let task = choice.task;
        self.adopt(task, &planned).map(drop)
    }

    /// The most samples before a frame that any choice of taps can use.
    pub fn most_lead_in(&self) -> Result<usize> {
        self.tap_choice.as_ref().map_or(Ok(self.recipe.lead_in), |choice| choice.settings.lead_in())
    }

    pub fn device(&self) -> &Device {
        self.chain.device()
    }

    /// The report before any frame, with the warnings of planning.
    pub fn first_report(&self) -> Report {
        let mut report = self.blank_report();
        report.warn(self.recipe.warnings.iter().cloned());
        report
    }

    fn blank_report(&self) -> Report {
        Report {
            shape: self.output_recipe().shapes().result,
            device: self.device().to_string(),
            fft: self.chain.fft_engine(),
            detections: self.output_recipe().outputs.targets.then_some(0),
            offset: self.recipe.settings.offset,
            ..Report::blank(self.recipe.graph.precision)
        }
    }

    /// The results of one frame, with a full report.
    pub fn run_frame(&mut self, frame: Batch<'_>) -> Result<Results> {
        self.run(&[frame], None, false)
    }

    /// Runs all `batches`. The result goes `into` the caller's array, or else into the results,
    /// whose report is then full. With `has_frames`, arrays have an axis of frames.
    pub fn run(
        &mut self,
        batches: &[Batch<'_>],
        into: Option<AnyOutput<'_>>,
        has_frames: bool,
    ) -> Result<Results> {
        let frames = has_frames.then(|| batches.iter().map(Batch::frames).sum());
        let is_full = into.is_none();
        let mut results = Results::new(batches[0].first_frame, self.blank_report());
        results.report.shape.extend(frames);
        let mut own = Collector::allocate(&self.recipe, frames, is_full, &mut results)?;
        let into = into.or(own.as_mut().map(AnyOutput::from));
        let mut into = into.map(|into| self.fit(into, &results.report.shape)).transpose()?;

        for batch in batches {
            let step = self.frames_at_once(batch, into.as_mut())?;
            for frames in chunks(batch.frames(), step) {
                let done = results.report.frames as usize;
                let output =
                    into.as_mut().map(|all| all.narrowed(FRAMES, done..done + frames.len()));
                let (part, listed) = (batch.part(frames), results.targets.len());
                self.run_adapting(&part, output, is_full, &mut results)?;
                if let (Some([_, tracker]), Some(info)) = (&mut self.trackers, &self.recipe.info) {
                    tracker.follow(info, part.first_frame, listed, &mut results)?;
                }
            }
        }
        Collector::complete(&self.recipe, own, &mut results)?;
        Ok(results)
    }

    /// The caller's array as rows × columns × channels × frames, with Doppler down.
    fn fit<'a>(&self, mut into: AnyOutput<'a>, shape: &[usize]) -> Result<AnyOutput<'a>> {
        let recipe = &self.recipe;
        let Some(result) = recipe.graph.result() else {
            return Err(Error::invalid("detection alone has no result to write into an array"));
        };
        if recipe.product == Product::Signal && into.view().shape[0] == 1 && into.view().rank == 2 {
            into = into.swap_axes(0, 1);
        }
        let view = *into.view();
        let given: Vec<_> = (0..view.rank.min(MAX_RANK)).map(|axis| view.len_of(axis)).collect();
        let is_wrong = |axis| view.len_of(axis) != shape.get(axis).copied().unwrap_or(1);
        if view.rank > MAX_RANK || (0..MAX_RANK).any(is_wrong) {
            let [shape, given] = [shape, &given].map(Dimensions);
            return Err(Error::invalid(format!("the result is {shape}, but its array is {given}")));
        }
        if view.element != recipe.element() {
            let [wanted, given] = [recipe.element(), view.element];
            let message = format!("the result is {wanted}, but its array holds {given}");
            return Err(Error::invalid(message));
        }
        Ok(recipe.as_frames(result, into))
    }

    /// How many frames of a `batch` the chain takes as the pages of one run.
    fn frames_at_once(&self, batch: &Batch<'_>, into: Option<&mut AnyOutput<'_>>) -> Result<usize> {
        let Settings { on_nan, noise, check, .. } = self.recipe.settings;
        let has_memory = self.tap_choice.is_some() || self.trackers.is_some();
        let has_pages = into.is_none_or(|into| into.reborrow().merged(CHANNELS).is_some());
        if on_nan == OnNan::Skip || noise || check || has_memory || !has_pages {
            return Ok(1);
        }
        let graph = &self.recipe.graph;
        let arrays = arranged(&self.recipe, self.unfolding.as_ref(), &batch.arrays)?;
        let are_pages = arrays.iter().all(|array| array.merged(CHANNELS).is_some());
        Ok(match graph.inputs() {
            inputs if arrays.len() == inputs.len() && are_pages => usize::MAX,
            &[input] if arrays[0].view().place != Place::Host => {
                let gathered = Layout { element: graph.precision.complex(), ..input };
                GATHERED_BYTES.div_ceil(gathered.bytes())
            }
            _ => 1,
        })
    }

    /// Runs a `batch`, and again with other taps if it calls for them.
    fn run_adapting(
        &mut self,
        batch: &Batch<'_>,
        mut output: Option<AnyOutput<'_>>,
        is_full: bool,
        results: &mut Results,
    ) -> Result<()> {
        let Some(TapChoice { has_chosen, level_db, .. }) = self.tap_choice else {
            let report = self.run_pages(batch, output, is_full, results)?;
            results.report.absorb(report);
            return Ok(());
        };
        if !has_chosen {
            self.choose_taps(batch)?;
        }
        let listed = results.targets.len();
        let mut report =
            self.run_pages(batch, output.as_mut().map(AnyOutput::reborrow), true, results)?;
        let has_changed = level_db
            .zip(report.cancelled_db)
            .is_some_and(|(then, now)| (now - then).abs() > CHANGE_DB);
        // A sum has taken the frame in already.
        if has_changed && self.frame_sum.is_none() && self.choose_taps(batch)? {
            let warnings = report.warnings;
            results.targets.truncate(listed);
            report = self.run_pages(batch, output, true, results)?;
            let taps = CANCEL.set_to(self.recipe.settings.cancel.given().unwrap_or(0));
            let message =
                format!("the clutter has changed: from frame {} on, {taps}", batch.first_frame);
            report.warnings =
                [warnings, vec![Warning::new(WarningKind::NewChoice, message)]].concat();
        }
        if let Some(choice) = self.tap_choice.as_mut().filter(|_| has_changed || level_db.is_none())
        {
            choice.level_db = report.cancelled_db;
        }
        results.report.absorb(report);
        Ok(())
    }

    /// Chooses the taps from this `frame`, and returns whether they differ from the last ones.
    fn choose_taps(&mut self, frame: &Batch<'_>) -> Result<bool> {
        let Some(choice) = &mut self.tap_choice else { return Ok(false) };
        choice.has_chosen = true;
        let (task, samples) = (choice.task, self.recipe.graph.inputs()[0].shape[0]);
        let signals = [0, 1].map(|index| ArraySignal::new(frame.arrays[index], "a signal"));
        let starts = [frame.lead_in as u64; 2];
        let chosen = with_chosen_taps(&choice.settings, signals.each_ref(), starts, samples)?;
        self.adopt(task, &chosen)
    }

    /// Plans again if these `chosen` settings differ from its own, and returns whether they did.
    fn adopt(&mut self, task: Task<'_>, chosen: &Settings) -> Result<bool> {
        let new = task.recipe(chosen, self.recipe.outputs, self.recipe.graph.inputs())?;
        if new.settings == self.recipe.settings {
            return Ok(false);
        }
        let delivery = ResultChecks::new(&new, true, true).delivery(&new);
        self.chain = Chain::new(new.graph.clone(), self.chain.device(), delivery)?;
        self.recipe = Recipe { warnings: std::mem::take(&mut self.recipe.warnings), ..new };
        Ok(true)
    }

    /// Runs frames that are the pages of one run, after those that the `results` have already.
    fn run_pages(
        &mut self,
        batch: &Batch<'_>,
        output: Option<AnyOutput<'_>>,
        is_full: bool,
        results: &mut Results,
    ) -> Result<Report> {
        let Self { recipe, input_check, chain, collector, gatherer, unfolding, frame_sum, .. } =
            self;
        let is_on_host = batch.arrays.iter().any(|array| array.view().place == Place::Host);
        let checks = ResultChecks::new(recipe, is_full, is_on_host);
        let mut report = Report::blank(recipe.graph.precision);
        report.detections = recipe.outputs.targets.then_some(0);
        let skipped = match &recipe.nan_check_ranges {
            Some(samples) => input_check.before(batch, samples, &mut report.warnings)?,
            None => false,
        };

        let device = chain.device().clone();
        let mut host_inputs = Vec::new();
        if recipe.judge.is_some() {
            let inputs = pages(recipe, unfolding.as_ref(), &batch.arrays, gatherer)?;
            for (input, layout) in inputs.into_iter().zip(recipe.graph.inputs()) {
                host_inputs.push(to_host(input.last_rows(layout.shape[0]), &device)?);
            }
        }
        let arrays = batch.uploaded.as_ref().unwrap_or(&batch.arrays);
        let mut inputs = pages(recipe, unfolding.as_ref(), arrays, gatherer)?;
        for (input, layout) in inputs.iter_mut().zip(recipe.graph.inputs()) {
            *input = input.last_rows(layout.shape[0] + batch.lead_in.min(recipe.lead_in));
        }
        let output = output.map(|output| output.merged(CHANNELS).expect("its frames are pages"));
        let mut chunk = collector.start(recipe, checks, input_check, &host_inputs, skipped);
        chain.run(&inputs, output, checks.delivery(recipe), &mut |frames, flow| {
            chunk.collect(&batch.part(frames), flow, results, &mut report)?;
            let mut summed = frame_sum.iter_mut().zip(recipe.map);
            summed.try_for_each(|(sum, map)| sum.add(flow.get(map)))
        })?;
        Ok(report)
    }

    /// Refuses `arrays` that are not frames of the planned shape and channels.
    pub fn check_frames(&self, arrays: &[Input<'_>]) -> Result<()> {
        let planned = self.recipe.graph.inputs();
        let arrays = arranged(&self.recipe, self.unfolding.as_ref(), arrays)?;
        let views: Vec<_> = arrays.iter().map(|array| *array.view()).collect();
        for (given, planned) in layouts(&views, planned.len() == 2)?.iter().zip(planned) {
            let [given, planned] = [given, planned].map(|layout| {
                let [rows, columns] = layout.shape;
                let is_turned = self.recipe.turns_input();
                let mut shape = if is_turned { vec![columns, rows] } else { vec![rows, columns] };
                shape.extend((layout.channels > 1).then_some(layout.channels));
                shape
            });
            if given != planned {
                let [given, planned] = [&given, &planned].map(|shape| Dimensions(shape));
                let message =
                    format!("a frame of the input is {given}, but the plan needs {planned}");
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }
}

/// The caller's arrays as the graph takes them, but for the merging of channels and frames.
fn arranged<'a>(
    recipe: &Recipe,
    unfolding: Option<&Unfolding>,
    arrays: &[Input<'a>],
) -> Result<Vec<Input<'a>>> {
    let mut arranged = Vec::new();
    for &array in arrays {
        arranged.extend(unfolding.map_or(Ok(vec![array]), |unfolding| unfolding.apply(array))?);
    }
    for array in &mut arranged {
        if recipe.settings.swap_iq {
            *array = array.with_swapped_parts();
        }
        if recipe.turns_input() {
            *array = array.swap_axes(0, 1);
        }
    }
    Ok(arranged)
}

/// The graph's inputs.
fn pages<'a>(
    recipe: &Recipe,
    unfolding: Option<&Unfolding>,
    arrays: &[Input<'a>],
    gatherer: &'a mut Gatherer,
) -> Result<Vec<Input<'a>>> {
    let arrays = arranged(recipe, unfolding, arrays)?;
    let (reference, channels) = arrays.split_at(recipe.graph.inputs().len() - 1);
    let merged = |array: &Input<'a>| array.merged(CHANNELS).expect("its frames are pages");
    Ok(reference.iter().map(merged).chain([gatherer.pages(channels)?]).collect())
}

/// Opens the device that the settings name, for a job of this many `frames`.
fn open_device(recipe: &Recipe, frames: u64) -> Result<Device> {
    let graph = &recipe.graph;
    let frames = usize::try_from(frames).unwrap_or(usize::MAX);
    // Doubles count twice.
    let points = graph.points().saturating_mul(graph.precision.scalar().size() / size_of::<f32>());
    let cells: usize = recipe.shapes().result.iter().product();
    let returned_bytes = usize::from(recipe.outputs.map) * cells * recipe.element().size();
    let bytes = graph
        .inputs()
        .iter()
        .map(|input| input.bytes())
        .fold(returned_bytes, usize::saturating_add);
    let choice = recipe.settings.device.for_engine(recipe.settings.fft);
    choice.open(points.saturating_mul(frames), bytes.saturating_mul(frames))
}
