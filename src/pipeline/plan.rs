//! A task on arrays of the caller's, with any number of frames in a call.

use std::fmt;

use super::engine::{Engine, Purpose};
use super::frames::{
    ArraySignal, Batch, Ending, FRAMES, Schedule, Signal, as_cube, as_signals, layouts,
    refuse_unlikely_axes, signal_name,
};
use super::planning::{plan_frames, require_inputs};
use super::{
    Dim, Dims, MapInfo, Outputs, Report, Results, Settings, Shapes, Task, TaskKind, Warning,
    WarningKind,
};
use crate::array::{AnyOutput, ElementType, Input, View};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{self, BLOCK_LEN, CONFIG, DIMS, HOP, PULSE_LEN, START};
use crate::device::Device;

/// A reusable plan that is sized from example arrays, and whose types are run-time values.
///
/// ```
/// use ambfunc::ndarray::{Array1, Array3, ShapeBuilder};
/// use ambfunc::num_complex::Complex32;
/// use ambfunc::pipeline::{Frames, Outputs, Plan, Settings, Task};
///
/// let chirp = Array1::from_shape_fn(4096, |n| Complex32::cis((n * n) as f32 / 2600.0));
/// let signals = [(&chirp).into(), (&chirp).into()];
/// let settings = Settings::default().nblock(16).block_len(64).ncell(8).frames(Frames::All);
/// let mut plan = Plan::new(Task::Caf, &settings, Outputs::default(), &signals)?;
///
/// let results = plan.run(&signals)?;
/// assert_eq!(results.map.unwrap().shape(), [16, 8, 4]);
/// assert_eq!(results.report.peak.unwrap().lag, 0);
///
/// let mut maps = Array3::<Complex32>::zeros((16, 8, 4).f());
/// plan.run_into(&signals, &mut maps)?;
/// # Ok::<(), ambfunc::Error>(())
/// ```
///
/// Signals on the host are checked as a [`Job`](super::Job)'s are. Those on a GPU are not read
/// by the host, so there NaN spreads.
pub struct Plan {
    engine: Engine,
    task: TaskKind,
    source: Source,
    report: Report,
    /// Set during a run. A panic leaves it set, so the plan cache discards this plan.
    pub(crate) is_running: bool,
}

/// How the caller's arrays hold the frames.
enum Source {
    /// Each has these axes.
    Matrices(Dims),
    /// They are cut from signals.
    Signals {
        schedule: Schedule,
        /// How the example's frames end.
        ending: Ending,
        /// The samples of each example.
        lens: Vec<usize>,
    },
}

impl Plan {
    /// Plans for arrays like these `inputs`. Their samples are only read to align them and to
    /// choose clutter taps. The offsets that are found hold for every run.
    /// [`Frames::All`](super::Frames::All) goes on to the end of each run's own signals.
    pub fn new(
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Result<Self> {
        Self::prepare(None, task, settings, outputs, inputs)
    }

    /// As [`new`](Self::new), on this `device` in place of the settings' own.
    pub fn on(
        device: &Device,
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Result<Self> {
        Self::prepare(Some(device), task, settings, outputs, inputs)
    }

    fn prepare(
        device: Option<&Device>,
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Result<Self> {
        settings.validate(task.kind(), outputs)?;
        require_inputs(task, inputs.len())?;
        if settings.config.is_some() && settings.dims.is_none() && inputs[0].view().rank > 2 {
            let message = format!("with {CONFIG}, an array of several axes needs {DIMS}");
            return Err(Error::invalid(message));
        }
        let settings = &mut settings.clone().configured(None)?;
        let purpose = Purpose::Arrays(inputs[0].view().place);
        let (engine, source) = if takes_vectors(task, settings, inputs[0].view()) {
            let signals = array_signals(task.kind(), inputs)?;
            let lens = signals.iter().map(|signal| signal.array.view().shape[0]).collect();
            let example = *signals[0].array.view();
            let (mut engine, framing) =
                plan_frames(device, task, settings, outputs, signals, purpose)?;
            let recipe = &mut engine.recipe;
            recipe.warnings.extend(maybe_blocks(settings, &recipe.settings, &example));
            let (schedule, ending) = Schedule::new(framing, &mut recipe.warnings)?;
            (engine, Source::Signals { schedule, ending, lens })
        } else {
            let dims = task.dims(settings);
            let arrays = example_matrices(task, settings, inputs)?;
            let views: Vec<_> =
                arrays.iter().map(|&each| *task.oriented(settings, each).view()).collect();
            settings.refuse_other_array(inputs[0].view())?;
            settings.count_transmitters(|axis| inputs[0].view().len_of(axis));
            let recipe = task.recipe(settings, outputs, &layouts(&views, false)?)?;
            let (frames, names) = (views[0].len_of(FRAMES) as u64, vec!["the echo".into()]);
            (Engine::new(recipe, device, frames, names, purpose)?, Source::Matrices(dims))
        };
        let mut report = engine.first_report();
        if let Source::Signals { ending, .. } = &source {
            ending.clone().add_to(&mut report);
        }
        let plan = Self { engine, task: task.kind(), source, report, is_running: false };
        plan.batches(inputs)?;
        Ok(plan)
    }

    /// The maps' axes and the sizes that were chosen, if the task has a map.
    pub fn info(&self) -> Option<&MapInfo> {
        self.engine.output_recipe().info.as_ref()
    }

    /// The report before any frame: one frame's shape, and the warnings about the example arrays.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// A warning if the example is much longer than the one frame that the settings take. The
    /// command's summary says so anyway, so it is not among the report's warnings.
    pub fn unused_samples(&self) -> Option<Warning> {
        let Source::Signals { schedule, .. } = &self.source else { return None };
        let Settings { nblock, block_len, frames, hop, .. } = self.engine.recipe.settings;
        let (count, len, frame_len) = (nblock?, block_len.given()?, hop?);
        // A derived size is rounded down, which leaves fewer than this.
        let least = (frame_len / count.min(len)) as u64;
        let unused = self.report.unused_samples.filter(|&unused| unused >= least)?;
        // A start or an offset shows that the caller wants only a part of the signals.
        (frames.is_none() && schedule.is_plain()).then(|| {
            let message = format!(
                "a frame is {frame_len} samples, so {unused} are left unused: {} takes every whole \
                 frame",
                setting_name::FRAMES.set_to("all")
            );
            Warning::new(WarningKind::UnusedSamples, message)
        })
    }

    /// The device that was chosen.
    pub fn device(&self) -> &Device {
        self.engine.device()
    }

    /// The type of the result's cells.
    pub fn element(&self) -> ElementType {
        self.engine.output_recipe().element()
    }

    /// The shapes of one frame's arrays.
    pub fn shapes(&self) -> Shapes {
        self.engine.output_recipe().shapes()
    }

    /// The shape of the result for these `inputs`: one frame's, and then any frames.
    pub fn shape_for(&self, inputs: &[Input<'_>]) -> Result<Vec<usize>> {
        let (batches, _) = self.batches(inputs)?;
        let frames =
            self.has_frames(inputs, &batches).then(|| batches.iter().map(Batch::frames).sum());
        Ok(self.report.shape.iter().copied().chain(frames).collect())
    }

    /// Everything that the [`Outputs`] ask for, on the host. The report continues
    /// [`report`](Self::report).
    pub fn run(&mut self, inputs: &[Input<'_>]) -> Result<Results> {
        self.run_any(inputs, None)
    }

    /// As [`run`](Self::run), but the result goes into an array on the host or the device, and the
    /// report need not have its peak or its cancellation.
    ///
    /// From arrays on a GPU to one there, with no other output and no cancellation, this only
    /// enqueues the work. A frame of a CAF that is refused for its samples leaves its page as it
    /// was.
    pub fn run_into<'b>(
        &mut self,
        inputs: &[Input<'_>],
        result: impl Into<AnyOutput<'b>>,
    ) -> Result<Results> {
        self.run_any(inputs, Some(result.into()))
    }

    /// What keeping it costs: its memory on a GPU, or else the arrays of one frame.
    pub(crate) fn held_bytes(&self) -> usize {
        self.device().held_bytes().unwrap_or(self.engine.recipe.graph.bytes())
    }

    fn run_any(&mut self, inputs: &[Input<'_>], into: Option<AnyOutput<'_>>) -> Result<Results> {
        let (batches, ending) = self.batches(inputs)?;
        let has_frames = self.has_frames(inputs, &batches);
        self.engine.start_anew();
        self.is_running = true;
        let results = match self.engine.summed_frames() {
            None => self.engine.run(&batches, into, has_frames),
            Some(_) => (self.engine.run(&batches, None, false))
                .and_then(|frames| self.engine.finish_sum(frames.report, into)),
        };
        self.is_running = false;
        let mut results = results?;

        let report = &mut results.report;
        let of_frames = std::mem::take(&mut report.warnings);
        report.warn(self.engine.recipe.warnings.iter().cloned());
        ending.into_iter().for_each(|ending| ending.add_to(report));
        report.warn(of_frames);
        Ok(results)
    }

    fn has_frames(&self, inputs: &[Input<'_>], batches: &[Batch<'_>]) -> bool {
        match &self.source {
            _ if self.engine.summed_frames().is_some() => false,
            Source::Matrices(dims) => {
                dims.position(Dim::Frames).is_some_and(|axis| axis < inputs[0].view().full_rank())
            }
            Source::Signals { .. } => {
                self.engine.recipe.settings.frames.is_some() || batches[0].frames() != 1
            }
        }
    }

    /// Checks the inputs, and cuts them into frames.
    fn batches<'a>(&self, inputs: &[Input<'a>]) -> Result<(Vec<Batch<'a>>, Option<Ending>)> {
        let (schedule, ending, lens) = match &self.source {
            Source::Signals { schedule, ending, lens } if lens.len() == inputs.len() => {
                (schedule, ending, lens)
            }
            Source::Matrices(dims) if !inputs.is_empty() => {
                let arrays = matrices(inputs, dims)?;
                self.engine.check_frames(&arrays)?;
                return Ok((vec![Batch::new(arrays)], None));
            }
            _ => {
                let message = format!("the plan was not made for {} input(s)", inputs.len());
                return Err(Error::invalid(message));
            }
        };
        let signals = array_signals(self.task, inputs)?;
        let recipe = &self.engine.recipe;
        for (signal, &planned) in
            signals.iter().zip(lens).filter(|_| recipe.settings.frames.is_none())
        {
            let (name, given) = (signal.name(), signal.array.view().shape[0]);
            if given > planned {
                let message = format!("{name} has {given} samples, but the plan is for {planned}");
                return Err(Error::invalid(message));
            }
        }
        let (batches, own_ending) = schedule.batches(signals, self.engine.most_lead_in()?)?;
        let first = &batches[0];
        let frames: Vec<_> = first
            .arrays
            .iter()
            .map(|array| array.slice(0, first.lead_in..array.view().shape[0]))
            .collect();
        self.engine.check_frames(&frames)?;
        Ok((batches, Some(own_ending.unwrap_or_else(|| ending.clone()))))
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("report", &self.report).finish_non_exhaustive()
    }
}

/// Whether the frames are cut from signals, and are not matrices already.
fn takes_vectors(task: Task<'_>, settings: &Settings, first: &View) -> bool {
    let is_vector = first.rank <= 2 && (first.shape[0] == 1 || first.shape[1] == 1);
    task.has_reference()
        || settings.pulse_len.is_some()
        || settings.frame_shape.is_some()
        || (task.kind() == TaskKind::RangeDoppler && is_vector && settings.dims.is_none())
}

fn array_signals<'a>(task: TaskKind, inputs: &[Input<'a>]) -> Result<Vec<ArraySignal<'a>>> {
    let names: Vec<_> =
        (0..inputs.len()).map(|index| signal_name(task, index, inputs.len())).collect();
    let arrays = as_signals(task, inputs, &names)?;
    Ok(arrays.into_iter().zip(&names).map(|(array, name)| ArraySignal::new(array, name)).collect())
}

/// Several `inputs` are channels.
fn matrices<'a>(inputs: &[Input<'a>], dims: &Dims) -> Result<Vec<Input<'a>>> {
    let mut arrays = Vec::new();
    for &input in inputs {
        // A range profile is a map of one column.
        let is_vector = input.view().rank == 1 && dims == &Dims::default();
        arrays.extend(as_cube(
            if is_vector { input.arranged(&[Some(0), None]) } else { input },
            dims,
        )?);
    }
    let frames = arrays[0].view().len_of(FRAMES);
    if arrays.iter().any(|array| array.view().len_of(FRAMES) != frames) {
        return Err(Error::invalid("the channels differ in their number of frames"));
    }
    Ok(arrays)
}

fn example_matrices<'a>(
    task: Task<'_>,
    settings: &Settings,
    inputs: &[Input<'a>],
) -> Result<Vec<Input<'a>>> {
    if settings.start > 0 || settings.frames.is_some() || settings.hop.is_some() {
        return Err(Error::invalid(format!(
            "{START}, {} and {HOP} pick frames out of a vector, so they need {PULSE_LEN}",
            setting_name::FRAMES
        )));
    }
    match task {
        Task::RangeDoppler { .. } if settings.dims.is_none() => {
            refuse_unlikely_axes(inputs[0].view())?
        }
        Task::Doppler => drop(inputs[0].view().matrix_shape("snapshot matrix")?),
        _ => {}
    }
    matrices(inputs, &task.dims(settings))
}

/// MATLAB scripts often hold a frame as L × Nblock, which would pass for many short frames.
fn maybe_blocks(given: &Settings, chosen: &Settings, reference: &View) -> Option<Warning> {
    let (samples, columns) = (reference.shape[0], reference.len_of(FRAMES));
    let (count, len) = (chosen.nblock?, chosen.block_len.given()?);
    let is_odd = len < chosen.frame().ok()?.ncell || count == columns;
    let is_open = given.block_len.given().is_none() && given.pulse_len.is_none();
    (columns > 1 && is_open && is_odd).then(|| {
        let message = format!(
            "the {samples}×{columns} signals are taken as {columns} frames, with blocks of {len} \
             samples. If their columns are the blocks of one frame, flatten them column by \
             column. If they are frames, give {BLOCK_LEN}"
        );
        Warning::new(WarningKind::MaybeBlocks, message)
    })
}
