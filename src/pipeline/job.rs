//! Streams a recording's frames: some threads read, the caller's computes, and another hands on.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::engine::{Engine, Purpose};
use super::frames::{
    Ending, FrameBuffer, FramePrefetcher, Framing, Next, Pace, Placed, pipe_warnings,
};
use super::planning::{plan_frames, require_inputs};
use super::{MapInfo, Outputs, Report, Results, Settings, Shapes, Task};
use crate::array::ElementType;
use crate::base::error::{Error, Result};
use crate::base::setting_name::FRAMES;
use crate::device::Device;
use crate::io::Channel;

/// While a pipe delivers nothing, a job looks this often whether it should end.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A planned task over the channels of a recording. Its memory does not grow with its frames.
pub struct Job {
    engine: Engine,
    framing: Framing<Channel>,
    stop: Arc<AtomicBool>,
}

impl Job {
    /// Aligns the channels if asked, chooses the sizes, the precision and the device, and plans.
    /// The first channel is the reference, if the task has one.
    pub fn new(
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        channels: &[Channel],
    ) -> Result<Self> {
        Self::plan(None, task, settings, outputs, channels)
    }

    /// As [`new`](Self::new), on this `device` in place of the settings' own.
    pub fn on(
        device: &Device,
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        channels: &[Channel],
    ) -> Result<Self> {
        Self::plan(Some(device), task, settings, outputs, channels)
    }

    fn plan(
        device: Option<&Device>,
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        channels: &[Channel],
    ) -> Result<Self> {
        settings.validate(task.kind(), outputs)?;
        require_inputs(task, channels.len())?;
        let (engine, framing) =
            plan_frames(device, task, settings, outputs, channels.to_vec(), Purpose::Recording)?;
        Ok(Self { engine, framing, stop: Arc::default() })
    }

    /// The maps' axes and the sizes that were chosen, if the task has a map.
    pub fn info(&self) -> Option<&MapInfo> {
        self.engine.output_recipe().info.as_ref()
    }

    /// The report before any frame is read: one frame's shape, and the warnings about the files.
    pub fn report(&self) -> Report {
        self.engine.first_report()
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

    /// Whether its result has an axis of frames. Otherwise there is just one.
    pub fn has_frames(&self) -> bool {
        self.engine.output_recipe().settings.frames.is_some()
    }

    /// How many frames there will be, or `None` for a pipe. Alignment that moves may change it by
    /// a few.
    pub fn expected_frames(&self) -> Option<u64> {
        self.framing.expected_frames()
    }

    /// Has [`run`](Self::run) end after the frame in hand once `stop` is true, as for Ctrl-C, even
    /// while a pipe is silent.
    #[must_use]
    pub fn stopped_by(self, stop: Arc<AtomicBool>) -> Self {
        Self { stop, ..self }
    }

    /// Gives each frame's results to `sink`, in order, until the frames end or it breaks off. A
    /// sum of frames is one result, at the end.
    ///
    /// Reading, computing and the sink overlap. The sink runs on a thread of its own.
    pub fn run(
        self,
        mut sink: impl FnMut(Results) -> Result<ControlFlow<()>> + Send,
    ) -> Result<Report> {
        let (is_pipe, has_frames) = (self.expected_frames().is_none(), self.has_frames());
        let pace = self.info().and_then(Pace::of).filter(|_| is_pipe);
        let Self { mut engine, framing, stop } = self;
        let channels = framing.signals().to_vec();
        let frames = FramePrefetcher::start(framing, engine.device())?;

        let mut report = engine.first_report();
        let (hand_on, computed) = sync_channel::<Results>(0);
        let ending = std::thread::scope(|scope| {
            let report = &mut report;
            let sinking = std::thread::Builder::new().spawn_scoped(scope, move || {
                for results in computed {
                    if sink(report.deliver(results))?.is_break() {
                        break;
                    }
                }
                Ok(())
            })?;
            let should_end = || sinking.is_finished() || stop.load(Ordering::Relaxed);
            let ending = compute_all(&mut engine, &frames, pace, hand_on, should_end);
            let sunk: Result<()> =
                sinking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            sunk.and(ending)
        });
        if !is_pipe || matches!(ending, Ok(Some(_))) {
            frames.close();
        }

        let when_stopped = || Ending { warnings: pipe_warnings(&channels), unused_samples: None };
        ending?.unwrap_or_else(when_stopped).add_to(&mut report);
        report.shape.extend(has_frames.then_some(report.frames as usize));
        Ok(report)
    }

    /// The results of just these `frames` of a file, so that workers can share a recording out.
    pub fn frames(&mut self, frames: Range<u64>) -> Result<Vec<Results>> {
        self.require_a_file()?;
        if self.engine.recipe.outputs.tracks {
            return Err(Error::invalid(
                "tracks need every frame in turn, so they cannot be shared out",
            ));
        }
        let mut buffer = FrameBuffer::new(&self.framing, self.engine.device())?;
        self.engine.start_as_planned()?;
        self.framing.seek(frames.start);
        let mut next =
            |index| match self.framing.next(|all, origin| buffer.fill(all.signals(), origin))? {
                Next::Frame(placed) => compute(&mut self.engine, placed, &buffer),
                Next::End(_) => {
                    Err(Error::invalid(format!("the recording ends before frame {index} does")))
                }
            };
        let results = frames.map(&mut next).collect();
        self.framing.seek(0);
        results
    }

    /// The report of all frames of a file, with what is known without reading them.
    pub fn expected_report(&mut self) -> Result<Report> {
        let mut report = Report { frames: self.require_a_file()?, ..self.report() };
        self.framing.ending_after(report.frames).add_to(&mut report);
        self.framing.seek(0);
        Ok(report)
    }

    fn require_a_file(&self) -> Result<u64> {
        let frames = self.expected_frames().filter(|_| self.engine.summed_frames().is_none());
        frames
            .ok_or_else(|| Error::invalid("the frames of a pipe or of a sum cannot be shared out"))
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("info", &self.info()).finish_non_exhaustive()
    }
}

fn compute(engine: &mut Engine, frame: Placed, buffer: &FrameBuffer) -> Result<Results> {
    let mut results = engine.run_frame(buffer.batch(frame.index, frame.origin))?;
    results.report.warnings.splice(..0, frame.warnings);
    Ok(results)
}

/// The map's description has stated how many frames are in the sum.
fn finish_sum(engine: &mut Engine, report: Report) -> Result<Results> {
    match engine.summed_frames() {
        Some(planned) if planned != report.frames => Err(Error::invalid(format!(
            "the recording ended after {} of the {planned} frames to sum: lower {FRAMES}",
            report.frames
        ))),
        _ => engine.finish_sum(report, None),
    }
}

/// Returns how the recording ended, which is not known if the job ended first.
fn compute_all(
    engine: &mut Engine,
    frames: &FramePrefetcher,
    mut pace: Option<Pace>,
    hand_on: SyncSender<Results>,
    should_end: impl Fn() -> bool,
) -> Result<Option<Ending>> {
    let mut summed: Option<Report> = None;
    while !should_end() {
        let (frame, buffer) = match frames.next(POLL_INTERVAL) {
            None => continue,
            Some(Ok((Next::Frame(frame), buffer))) => (frame, buffer),
            Some(Ok((Next::End(ending), _))) => {
                let total = summed.map(|report| finish_sum(engine, report)).transpose()?;
                // A sink that has broken off needs nothing more.
                total.into_iter().for_each(|total| drop(hand_on.send(total)));
                return Ok(Some(ending));
            }
            // Whatever stopped the job may have cut its pipe short too.
            Some(Err(_)) if should_end() => break,
            Some(Err(error)) => return Err(error),
        };
        let (started, index) = (Instant::now(), frame.index);
        let mut results = compute(engine, frame, &buffer)?;
        // A full report has waited for the device.
        frames.give_back(buffer);

        results.report.warnings.extend(pace.as_mut().and_then(|pace| pace.warning(index)));
        match &mut summed {
            Some(summed) => summed.absorb(results.report),
            None if engine.summed_frames().is_some() => summed = Some(results.report),
            None => {
                let Ok(()) = hand_on.send(results) else { break };
            }
        }
        // The first frame may have compiled kernels.
        if let Some(pace) = pace.as_mut().filter(|_| index > 0) {
            pace.count(started.elapsed().as_secs_f64());
        }
    }
    Ok(None)
}
