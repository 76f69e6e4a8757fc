//! The chain for arrays of the caller's, with any number of frames in a call.

use std::fmt;

use super::advice::Advice;
use super::chain::{Chain, Request};
use super::design::Design;
use super::framing::{Ending, available_in_both, compare_signals};
use super::outline::{Outline, Schedule, as_pulses, as_signals};
use super::reader::FrameBuffer;
use super::screen::{Batch, Provenance, SIGNAL_NAMES, Screen};
use super::{MapInfo, Outputs, Report, Results, Settings};
use crate::array::{AnyOutput, ElementType, Input};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::device::stage::Inputs;
use crate::io::Channel;
use crate::stages::caf::MAX_FRAME_LEN;

/// Where a [`Plan`] enters the chain of stages, and where it leaves.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Task<'a> {
    /// From a reference and a surveillance signal to their map. Two matrices of samples × frames
    /// give a page for each frame, and so does the setting `frames` on two vectors.
    Caf,
    /// The same, as far as the snapshot matrix. The map's outputs and settings do not apply.
    Snapshots,
    /// From a reference and a surveillance signal of any lengths to their CAF at the shifts of the
    /// setting `doppler_hz`, with no block approximation. Matrices give pages.
    Exact,
    /// From an echo of samples × pulses, or its pages, to a map of range × Doppler.
    RangeDoppler {
        /// The pulse that was sent, as a vector on the host. Without one the radar is FMCW.
        replica: Option<Input<'a>>,
    },
    /// From a snapshot matrix, or its pages, to the map. NaN spreads, as in MATLAB.
    Doppler,
    /// From two signals to the cleaned surveillance signal. The whole of a column is one frame.
    Cancel,
    /// From a map with this description, or its pages, to the targets and the mask.
    Detect(&'a MapInfo),
}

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
/// Signals on the host are screened as a [`Job`](super::Job)'s are. Those on a GPU are not read
/// by the host, so there NaN spreads.
pub struct Plan {
    chain: Chain,
    schedule: Option<Schedule>,
    /// How the example's frames end.
    ending: Ending,
    report: Report,
    /// It takes a fit of its own, so it is given once and not in each run.
    advice: Advice,
    /// It stays true after a panic.
    pub(super) is_running: bool,
}

impl Plan {
    /// Plans for arrays like these `inputs`. Only `align` and [`Settings::radar`] read them, and
    /// what they find holds for every run. [`Frames::All`](super::Frames::All) goes on to the end
    /// of each run's own signals.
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
        settings.validate()?;
        let outline = match (task, inputs) {
            (Task::Caf, [_, _]) => {
                Outline::framed(Design::caf, settings, outputs, as_signals(inputs)?)?
            }
            (Task::Snapshots, [_, _]) => Outline::framed(
                Design::snapshots,
                settings,
                Outputs::default(),
                as_signals(inputs)?,
            )?,
            (Task::Exact, [_, _]) => Outline::exact(settings, outputs, as_signals(inputs)?)?,
            (Task::RangeDoppler { replica }, &[echo]) => {
                Outline::range_doppler(settings, outputs, echo, replica)?
            }
            (Task::Cancel, [_, _]) => Outline::cancel(settings, as_signals(inputs)?)?,
            (Task::Doppler, &[snapshots]) => {
                Outline::of_pages(Design::doppler(settings, outputs, snapshots)?, snapshots)
            }
            (Task::Detect(info), &[maps]) => {
                Outline::of_pages(Design::detect(settings, outputs, maps, info)?, maps)
            }
            _ => return Err(wrong_count(inputs)),
        };
        let Outline { design, frames, schedule, ending } = outline;
        let mode = design.mode(false, inputs);
        let chain = Chain::new(design, device, frames as u64, mode)?;

        let mut report = chain.blank_report();
        report.offset = chain.design.settings.offset.filter(|_| schedule.is_some());
        report.warn(chain.design.warnings.clone());
        ending.clone().add_to(&mut report);
        Ok(Self { chain, schedule, ending, report, advice: Advice::default(), is_running: false })
    }

    /// The maps' axes and the sizes that were chosen, if the task has a map.
    pub fn info(&self) -> Option<&MapInfo> {
        self.chain.design.info.as_ref()
    }

    /// The report before any frame: one frame's shape, and the warnings about the example arrays.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The device that was chosen.
    pub fn device(&self) -> &Device {
        &self.chain.device
    }

    /// The type of the result's cells.
    pub fn element(&self) -> ElementType {
        self.chain.design.result_element()
    }

    /// The shape of the result for these `inputs`: one frame's, and then any frames.
    pub fn shape_for(&self, inputs: &[Input<'_>]) -> Result<Vec<usize>> {
        let (batches, _) = self.batches(inputs)?;
        let frames = batches.iter().map(|batch| batch.inputs.count_pages()).sum();
        let pages = self.has_pages(&batches).then_some(frames);
        Ok(self.report.shape.iter().copied().chain(pages).collect())
    }

    /// Everything that the [`Outputs`] ask for, on the host. The report continues
    /// [`report`](Self::report).
    pub fn run(&mut self, inputs: &[Input<'_>]) -> Result<Results> {
        self.run_erased(inputs, None, self.screen())
    }

    /// As [`run`](Self::run), but the result goes into an array on the host or the device, and the
    /// report need not have its peak or its cancellation.
    ///
    /// From arrays on a GPU to one there, with no other output and no cancellation, this only
    /// enqueues the work. A frame that is refused for its samples leaves its page as it was.
    pub fn run_into<'b>(
        &mut self,
        inputs: &[Input<'_>],
        result: impl Into<AnyOutput<'b>>,
    ) -> Result<Results> {
        self.run_erased(inputs, Some(result.into()), self.screen())
    }

    /// What keeping it costs. On the CPU that is taken to be the arrays of one frame.
    pub(super) fn held_bytes(&self) -> usize {
        let design = &self.chain.design;
        let pages = design.steps.iter().map(|step| step.page_bytes(design.precision));
        let of_frame = pages.fold(design.input_bytes, usize::saturating_add);
        let scratch: usize = design.steps.iter().map(|step| step.scratch_bytes).sum();
        self.chain.device.held_bytes().unwrap_or(of_frame).saturating_add(scratch)
    }

    /// Whether its GPU has been reset since it was made.
    pub(super) fn is_stale(&self) -> bool {
        self.chain.device.is_stale()
    }

    /// Lets the next run give the advice that a new plan would.
    pub(super) fn forget_advice(&mut self) {
        self.advice = Advice::default();
    }

    fn screen(&self) -> Screen {
        let names =
            if self.chain.design.takes_signals() { &SIGNAL_NAMES[..] } else { &["the echo"] };
        Screen::new(names, Provenance::Arrays)
    }

    fn run_erased(
        &mut self,
        inputs: &[Input<'_>],
        into: Option<AnyOutput<'_>>,
        mut screen: Screen,
    ) -> Result<Results> {
        let (batches, ending) = self.batches(inputs)?;
        let request =
            Request { is_full: into.is_none(), has_pages: self.has_pages(&batches), into };
        screen.advice.clone_from(&self.advice);
        self.is_running = true;
        let results = self.chain.run(&batches, &mut screen, request);
        self.is_running = false;
        let mut results = results?;
        self.advice = screen.advice;

        let report = &mut results.report;
        let of_frames = std::mem::take(&mut report.warnings);
        report.warn(self.chain.design.warnings.clone());
        ending.unwrap_or_else(|| self.ending.clone()).add_to(report);
        report.warn(of_frames);
        report.offset = self.report.offset;
        Ok(results)
    }

    fn takes_vectors(&self) -> bool {
        let design = &self.chain.design;
        design.takes_signals() || (design.takes_samples() && design.settings.pulse_len.is_some())
    }

    fn has_pages(&self, batches: &[Batch<'_>]) -> bool {
        let first = batches[0].inputs[0].view();
        match &self.schedule {
            Some(_) => self.chain.design.settings.frames.is_some(),
            None if self.takes_vectors() => first.shape[2] != 1,
            None => first.rank > 2,
        }
    }

    /// Checks the inputs, and cuts them into frames. These may end otherwise than the example's.
    fn batches<'a>(&self, inputs: &[Input<'a>]) -> Result<(Vec<Batch<'a>>, Option<Ending>)> {
        let design = &self.chain.design;
        if inputs.len() != design.inputs.len() {
            return Err(wrong_count(inputs));
        }
        let whole = |inputs: &[Input<'a>]| {
            let inputs = Inputs::new(inputs);
            (vec![Batch { inputs, twins: None, lead_in: 0, first_frame: 0, origin: None }], None)
        };
        if !design.takes_signals() {
            let matrix = if design.takes_samples() {
                as_pulses(inputs[0], &design.settings)?
            } else {
                inputs[0]
            };
            matrix.view().count_pages("matrix", design.input_shapes[0])?;
            return Ok(whole(&[matrix]));
        }
        let signals = as_signals(inputs)?;
        let frame_len = design.frame_len();
        let Some(schedule) = &self.schedule else {
            let [reference, surveillance] = signals.map(|signal| signal.array);
            return Ok(whole(&[
                reference.frames_of(frame_len, "reference")?,
                surveillance.frames_of(design.input_shapes[1][0], "surveillance signal")?,
            ]));
        };
        let (stretches, ending) = schedule.fit(signals)?;
        let mut batches = Vec::new();
        let mut first_frame = 0;
        for (stretch, lead_in) in stretches.iter().flat_map(|all| all.by_lead_in(design.lead_in)) {
            let frames = stretch.cut(&signals, lead_in, frame_len)?;
            let origin = Some(stretch.origin);
            let inputs = Inputs::new(&frames);
            batches.push(Batch { inputs, twins: None, lead_in, first_frame, origin });
            first_frame += stretch.frames as u64;
        }
        Ok((batches, ending))
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("report", &self.report).finish_non_exhaustive()
    }
}

fn wrong_count(inputs: &[Input<'_>]) -> Error {
    Error::invalid(format!("the plan was not made for {} input(s)", inputs.len()))
}

/// [`Task::Cancel`] on two channels, which are read whole.
pub fn cancel_recording(settings: &Settings, channels: &[Channel; 2]) -> Result<Results> {
    settings.validate()?;
    let limit = usize::try_from(2 * MAX_FRAME_LEN).unwrap_or(usize::MAX);
    let len = available_in_both(channels, [0, 0], limit)?;
    // A signal past the limits is refused before it is read.
    Design::cancel(settings, len, channels.each_ref().map(|channel| channel.layout().element))?;
    let mut buffer = FrameBuffer::new(channels, 0, len, &Device::cpu())?;
    buffer.fill(channels, [0, 0])?;

    let signals = buffer.signals();
    let mut plan = Plan::new(Task::Cancel, settings, Outputs::default(), &signals)?;
    plan.chain.design.warnings.extend(compare_signals(channels, settings));
    let screen = Screen::new(&channels.each_ref().map(Channel::name), Provenance::Recording);
    plan.run_erased(&signals, None, screen)
}
