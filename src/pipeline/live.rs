//! Frames from a radio that delivers its samples in chunks.

use std::fmt;

use super::engine::{Engine, Purpose};
use super::frames::{Aligner, ArraySignal, Batch, EndlessSignal, Origin, signal_name};
use super::planning::{plan_frames, require_inputs};
use super::results::refuse_non_finite;
use super::{Frames, MapInfo, OnNan, Outputs, Report, Results, Settings, Task};
use crate::array::{AnyArray, ElementType, Input, Order, Place, Scaling};
use crate::base::error::{Error, Result};
use crate::device::Device;

/// Collects chunks of any size, and gives back results as frames fill.
///
/// ```
/// use ambfunc::num_complex::Complex;
/// use ambfunc::pipeline::{Live, Outputs, Settings, Task};
/// use ambfunc::{Element, Input};
///
/// let settings = Settings::default().nblock(16).block_len(64);
/// let mut live = Live::new(Task::Caf, &settings, Outputs::default(), Complex::<u8>::TYPE, 2)?;
///
/// let from_the_radio = vec![Complex::new(200u8, 100); 700];
/// let chunk = Input::from(&from_the_radio).scaled(1.0 / 127.5, 127.5);
/// assert_eq!(live.push(&[chunk, chunk])?.len(), 0);
/// assert_eq!(live.push(&[chunk, chunk])?.len(), 1);
/// # Ok::<(), ambfunc::Error>(())
/// ```
pub struct Live {
    engine: Engine,
    report: Report,
    names: Vec<String>,
    /// Where frame 0 lies, and the samples of a frame.
    first: Origin,
    frame_len: usize,
    longest_lead_in: usize,
    /// The lead-in and the frame so far of each channel, in the radio's own sample type.
    frames: Vec<AnyArray>,
    filled: usize,
    /// Samples to drop before the next lead-in starts.
    skipped: u64,
    pushed: u64,
    scalings: Option<Vec<Scaling>>,
    /// The settings, until a frame has shown that the channels are in step as `align` expects.
    unverified: Option<Settings>,
}

impl Live {
    /// For this many `channels`, whose samples are of type `element`. The first is the reference,
    /// if the task has one. Missing sizes of a CAF are the standard ones.
    ///
    /// It follows the settings' `start`, `hop` and `frames`. The channels have to be aligned
    /// already. With `align = auto`, a frame that shows otherwise is an error.
    pub fn new(
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        element: ElementType,
        channels: usize,
    ) -> Result<Self> {
        Self::plan(None, task, settings, outputs, element, channels)
    }

    /// As [`new`](Self::new), on this `device` in place of the settings' own.
    pub fn on(
        device: &Device,
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        element: ElementType,
        channels: usize,
    ) -> Result<Self> {
        Self::plan(Some(device), task, settings, outputs, element, channels)
    }

    fn plan(
        device: Option<&Device>,
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        element: ElementType,
        channels: usize,
    ) -> Result<Self> {
        settings.validate(task.kind(), outputs)?;
        require_inputs(task, channels)?;
        if settings.align.is_on() || settings.offset.is_some() {
            return Err(Error::invalid(
                "a live job does not align its signals: drop samples from the earlier one first",
            ));
        }
        if settings.sums_frames() {
            return Err(Error::invalid("a live job gives each frame, so it cannot sum them"));
        }
        let streamed = settings.clone().frames(settings.frames.unwrap_or(Frames::All));
        let names: Vec<_> =
            (0..channels).map(|index| signal_name(task.kind(), index, channels)).collect();
        let signals =
            names.iter().map(|name| EndlessSignal { name: name.clone(), element }).collect();
        let (engine, framing) =
            plan_frames(device, task, &streamed, outputs, signals, Purpose::Live)?;

        let (frame_len, longest_lead_in) = (framing.cut().lens[0], framing.lead_in);
        let frame =
            |_| AnyArray::zeros(element, &[longest_lead_in + frame_len], Order::ColumnMajor);
        Ok(Self {
            report: engine.first_report(),
            engine,
            names,
            first: framing.origin(),
            frame_len,
            longest_lead_in,
            frames: (0..channels).map(frame).collect::<Result<_>>()?,
            filled: 0,
            skipped: settings.start.saturating_sub(longest_lead_in as u64),
            pushed: 0,
            scalings: None,
            unverified: settings.align.is_auto().then(|| settings.clone()),
        })
    }

    /// The maps' axes and the sizes that were chosen, if the task has a map. Clutter taps that are
    /// `auto` are chosen when the first frame has come.
    pub fn info(&self) -> Option<&MapInfo> {
        self.engine.recipe.info.as_ref()
    }

    /// The summary of the frames so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The device that was chosen.
    pub fn device(&self) -> &Device {
        self.engine.device()
    }

    /// Adds as many samples to each channel, and processes every frame that they complete.
    ///
    /// Chunks that are refused for their type, their length or a NaN change nothing. With
    /// [`OnNan::Skip`] a NaN is taken, and its frame is skipped. After an error of the device,
    /// start anew.
    pub fn push(&mut self, chunks: &[Input<'_>]) -> Result<Vec<Results>> {
        let chunks = self.accept(chunks)?;
        let len = chunks[0].view().shape[0];
        let size = self.frames[0].element().size();
        let wanted = self.engine.recipe.settings.frames;

        let mut results = Vec::new();
        let mut used = 0;
        while used < len && wanted != Some(Frames::Count(self.report.frames)) {
            let dropped = self.skipped.min((len - used) as u64);
            self.skipped -= dropped;
            used += dropped as usize;

            let needed = self.next().lead_in(self.longest_lead_in) + self.frame_len;
            let count = (len - used).min(needed - self.filled);
            for (chunk, frame) in chunks.iter().zip(&mut self.frames) {
                let room = &mut frame.bytes_mut()[self.filled * size..][..count * size];
                chunk.slice(0, used..used + count).pack_into(room);
            }
            self.filled += count;
            used += count;
            if self.filled == needed {
                results.push(self.finish_frame(&chunks)?);
            }
        }
        Ok(results)
    }

    /// Counts the chunks in, or refuses them before anything has changed.
    fn accept<'a>(&mut self, chunks: &[Input<'a>]) -> Result<Vec<Input<'a>>> {
        let chunks: Vec<_> =
            chunks.iter().map(|chunk| chunk.as_signals("chunk")).collect::<Result<_>>()?;
        let (element, channels) = (self.frames[0].element(), self.frames.len());
        let len = chunks.first().map_or(0, |first| first.view().shape[0]);
        let scalings: Vec<_> = chunks.iter().map(|chunk| chunk.scaling).collect();
        let is_usable = |chunk: &Input<'_>| {
            let view = chunk.view();
            view.shape == [len, 1, 1]
                && view.element == element
                && view.place == Place::Host
                && view.is_interleaved()
        };
        let is_rescaled = self.scalings.as_ref().is_some_and(|first| *first != scalings);
        if chunks.len() != channels || !chunks.iter().all(is_usable) || is_rescaled {
            return Err(Error::invalid(format!(
                "chunks must be {channels} equally long host vectors of interleaved {element}, \
                 scaled as the first were"
            )));
        }
        let recipe = &self.engine.recipe;
        if recipe.settings.on_nan == OnNan::Refuse && recipe.takes_samples() {
            for (&chunk, name) in chunks.iter().zip(&self.names) {
                refuse_non_finite(name, chunk, self.pushed)?;
            }
        }
        self.scalings = Some(scalings);
        self.pushed += len as u64;
        Ok(chunks)
    }

    /// Where the next frame lies.
    fn next(&self) -> Origin {
        self.first.after(self.report.frames)
    }

    /// Processes the full frame, and keeps what the next one shares with it.
    fn finish_frame(&mut self, chunks: &[Input<'_>]) -> Result<Results> {
        let signal = |(frame, chunk)| {
            let samples = Input::from(frame).slice(0, 0..self.filled).scaled_as(chunk);
            samples.arranged(&[Some(0), None, None, None])
        };
        let arrays: Vec<_> = self.frames.iter().zip(chunks).map(signal).collect();
        let verdict = verify_alignment(&mut self.unverified, &arrays, &self.names);
        let (lead_in, origin) = (self.filled - self.frame_len, self.next());
        let first_frame = self.report.frames;
        let batch = Batch { lead_in, first_frame, origin: Some(origin), ..Batch::new(arrays) };
        let results = verdict.and_then(|()| self.engine.run_frame(batch));

        // A frame that fails is passed over, so that the next one can fill.
        let first_held =
            |origin: Origin| origin.starts[0].saturating_sub(self.longest_lead_in as u64);
        let advance = first_held(origin.after(1)) - first_held(origin);
        let dropped = advance.min(self.filled as u64) as usize;
        for frame in &mut self.frames {
            let first_kept = dropped * frame.element().size();
            frame.bytes_mut().copy_within(first_kept.., 0);
        }
        self.filled -= dropped;
        self.skipped = advance - dropped as u64;
        match results {
            Ok(results) => Ok(self.report.deliver(results)),
            Err(error) => {
                self.report.frames += 1;
                self.report.skipped_frames += 1;
                Err(error)
            }
        }
    }
}

/// Refuses a `frame` whose direct signal comes at another offset than 0.
fn verify_alignment(
    unverified: &mut Option<Settings>,
    frame: &[Input<'_>],
    names: &[String],
) -> Result<()> {
    let Some(settings) = unverified.as_ref().map(|settings| settings.clone().start(0)) else {
        return Ok(());
    };
    let signals = [0, 1].map(|index| ArraySignal::new(frame[index], &names[index]));
    match Aligner::heard_at(signals, &settings)? {
        Some((0, _)) => *unverified = None,
        Some((offset, true)) => {
            let late = &names[usize::from(offset > 0)];
            let samples = offset.unsigned_abs();
            return Err(Error::invalid(format!(
                "the receivers are out of step, and a live job does not align them: drop the \
                 first {samples} samples of {late}"
            )));
        }
        _ => {}
    }
    Ok(())
}

impl fmt::Debug for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live")
            .field("info", &self.info())
            .field("pushed", &self.pushed)
            .finish_non_exhaustive()
    }
}
