//! Streams a recording's frames: some threads read, the caller's computes, and another hands on.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::framing::{Ending, Framed, Framing, Next};
use super::pace::Pace;
use super::pipe_news::odd_pipes;
use super::supply::Supply;
use super::{FrameResult, Outputs, Processor, Report, Results, Settings};
use crate::base::error::Result;
use crate::device::Device;
use crate::io::Channel;

/// While a pipe delivers nothing, a job looks this often whether it should end.
const PATIENCE: Duration = Duration::from_millis(100);

/// A planned job over two channels of a recording. Its memory does not grow with its frames.
pub struct Job {
    pub(super) processor: Processor,
    pub(super) framing: Framing<Channel>,
    stop: Arc<AtomicBool>,
}

impl Job {
    /// Aligns the channels if asked, chooses the sizes, the precision and the device, and plans.
    pub fn new(
        settings: &Settings,
        outputs: Outputs,
        reference: Channel,
        surveillance: Channel,
    ) -> Result<Self> {
        Self::plan(None, settings, outputs, [reference, surveillance])
    }

    /// As [`new`](Self::new), on this `device` in place of the settings' own.
    pub fn on(
        device: &Device,
        settings: &Settings,
        outputs: Outputs,
        reference: Channel,
        surveillance: Channel,
    ) -> Result<Self> {
        Self::plan(Some(device), settings, outputs, [reference, surveillance])
    }

    fn plan(
        device: Option<&Device>,
        settings: &Settings,
        outputs: Outputs,
        channels: [Channel; 2],
    ) -> Result<Self> {
        settings.validate()?;
        let framed = Framed::new(settings, channels)?;
        let processor = Processor::for_recording(device, &framed, outputs)?;
        Ok(Self { processor, framing: framed.framing, stop: Arc::default() })
    }

    /// The planned stages, which tell the axes, the device and the sizes that were chosen.
    pub fn processor(&self) -> &Processor {
        &self.processor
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

    /// Gives each frame's results to `sink`, in order, until the frames end or it breaks off.
    ///
    /// Reading, computing and the sink overlap. The sink runs on a thread of its own.
    pub fn run(
        self,
        mut sink: impl FnMut(FrameResult) -> Result<ControlFlow<()>> + Send,
    ) -> Result<Report> {
        let Self { mut processor, framing, stop } = self;
        let is_pipe = framing.expected_frames().is_none();
        let pace = Pace::of(processor.info()).filter(|_| is_pipe);
        let channels = framing.signals().clone();
        let supply = Supply::start(framing, &processor)?;

        let mut report = processor.report().clone();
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
            let ending = compute_all(&mut processor, &supply, pace, hand_on, should_end);
            let sunk: Result<()> =
                sinking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            sunk.and(ending)
        });
        if !is_pipe || matches!(ending, Ok(Some(_))) {
            supply.close();
        }

        let when_stopped =
            || Ending { warnings: odd_pipes(&channels), unused_samples: report.unused_samples };
        ending?.unwrap_or_else(when_stopped).add_to(&mut report);
        if processor.info().settings.frames.is_some() {
            report.shape.push(report.frames as usize);
        }
        Ok(report)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("processor", &self.processor).finish_non_exhaustive()
    }
}

/// Returns how the recording ended, which is not known if the job ended first.
fn compute_all(
    processor: &mut Processor,
    supply: &Supply,
    mut pace: Option<Pace>,
    hand_on: SyncSender<Results>,
    should_end: impl Fn() -> bool,
) -> Result<Option<Ending>> {
    while !should_end() {
        let (frame, buffer) = match supply.next(PATIENCE) {
            None => continue,
            Some(Ok((Next::Frame(frame), buffer))) => (frame, buffer),
            Some(Ok((Next::End(ending), _))) => return Ok(Some(ending)),
            // Whatever stopped the job may have cut its pipe short too.
            Some(Err(_)) if should_end() => break,
            Some(Err(error)) => return Err(error),
        };
        let started = Instant::now();
        let origin = Some(frame.origin);
        let mut results =
            processor.compute(buffer.signals(), buffer.twins(), frame.index, origin, None)?;
        // A full report has waited for the device.
        supply.give_back(buffer);

        let warnings = &mut results.report.warnings;
        warnings.splice(..0, frame.warnings);
        warnings.extend(pace.as_mut().and_then(|pace| pace.warning(frame.index)));
        if hand_on.send(results).is_err() {
            break;
        }
        // The first frame may have compiled kernels.
        if let Some(pace) = pace.as_mut().filter(|_| frame.index > 0) {
            pace.count(started.elapsed().as_secs_f64());
        }
    }
    Ok(None)
}
