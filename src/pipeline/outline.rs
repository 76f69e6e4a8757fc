//! What follows from a plan's example arrays: its design, and where its frames lie.

use num_complex::Complex64;

use super::design::Design;
use super::framing::{
    DesignOfFrames, Ending, Framed, Framing, Next, available_in_both, compare_signals,
};
use super::screen::{Origin, Provenance, SIGNAL_NAMES, refuse_non_finite};
use super::signal::ArraySignal;
use super::{Frames, Outputs, Settings, Warning, WarningKind};
use crate::array::{ElementType, Input, Place, View, zeros};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{ALIGN, BLOCK_LEN, FRAMES, HOP, OFFSET, PULSE_LEN, REPLICA, START};
use crate::stages::caf::{Blocks, Frame};

pub(super) struct Outline {
    pub design: Design,
    pub frames: usize,
    pub schedule: Option<Schedule>,
    pub ending: Ending,
}

/// Where the frames lie, if they are picked out of long signals.
pub(super) struct Schedule {
    stretches: Vec<Stretch>,
    /// A frame's blocks, if the last stretch goes on for as long as the signals do.
    open_end: Option<Blocks>,
}

/// Frames that are evenly spaced.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub origin: Origin,
    pub frames: usize,
}

impl Outline {
    /// One frame for each page of `input`.
    pub fn of_pages(design: Design, input: Input<'_>) -> Self {
        Self { design, frames: input.view().shape[2], schedule: None, ending: Ending::default() }
    }

    pub fn cancel(settings: &Settings, signals: [ArraySignal<'_>; 2]) -> Result<Self> {
        let samples = available_in_both(&signals, [0, 0], usize::MAX)?;
        let elements = signals.map(|signal| signal.array.view().element);
        let mut design = Design::cancel(settings, samples, elements)?;
        design.warnings.extend(compare_signals(&signals, settings));
        Ok(Self::of_pages(design, signals[0].array))
    }

    pub fn exact(
        settings: &Settings,
        outputs: Outputs,
        signals: [ArraySignal<'_>; 2],
    ) -> Result<Self> {
        let lens = signals.map(|signal| signal.array.view().shape[0]);
        let elements = signals.map(|signal| signal.array.view().element);
        Ok(Self::of_pages(Design::exact(settings, outputs, lens, elements)?, signals[0].array))
    }

    pub fn range_doppler(
        settings: &Settings,
        outputs: Outputs,
        echo: Input<'_>,
        replica: Option<Input<'_>>,
    ) -> Result<Self> {
        let pulses = as_pulses(echo, settings)?;
        let replica = replica.map(copy_replica).transpose()?;
        let mut outline =
            Self::of_pages(Design::range_doppler(settings, outputs, pulses, replica)?, pulses);
        if let Some(len) = settings.pulse_len {
            let unused = echo.as_signals("echo")?.view().shape[0] % len;
            if unused > 0 {
                let message =
                    format!("the last {unused} samples do not fill a pulse, and are left unused");
                outline.design.warnings.push(Warning::new(WarningKind::UnusedSamples, message));
            }
        }
        Ok(outline)
    }

    pub fn framed(
        task: DesignOfFrames,
        settings: &Settings,
        outputs: Outputs,
        signals: [ArraySignal<'_>; 2],
    ) -> Result<Self> {
        let Settings { start, frames, hop, offset, align, .. } = *settings;
        if hop.is_some() && frames.is_none() {
            let message = format!("{HOP} needs {FRAMES}: give a number of them, or all");
            return Err(Error::invalid(message));
        }
        let picks_frames = frames.is_some() || start > 0 || offset.unwrap_or(0) != 0 || align;
        if picks_frames {
            require_vectors(&signals)?;
        }
        let mut framed = Framed::new(settings, signals)?;
        let design =
            framed.design(task, outputs, signals.map(|signal| signal.array.view().element))?;
        let mut outline = Self::of_pages(design, signals[0].array);
        let geometry = framed.geometry;
        outline.design.warnings.extend(maybe_blocks(settings, geometry.frame, signals[0].array));

        let mut schedule: Vec<Stretch> = Vec::new();
        let in_both =
            |signals: &_, starts| available_in_both(signals, starts, geometry.recorded_len());
        outline.ending = loop {
            let placed = match framed.framing.next(in_both)? {
                Next::Frame(placed) => placed,
                Next::End(ending) => break ending,
            };
            outline.design.warnings.extend(placed.warnings);
            match schedule.last_mut() {
                Some(last) if last.continues_at(placed.origin.starts) => last.frames += 1,
                _ => schedule.push(Stretch { origin: placed.origin, frames: 1 }),
            }
        };
        if picks_frames {
            outline.frames = schedule.iter().map(|stretch| stretch.frames).sum();
            let open_end = (frames == Some(Frames::All)).then_some(geometry.recorded_blocks());
            outline.schedule = Some(Schedule { stretches: schedule, open_end });
        }
        Ok(outline)
    }
}

impl Schedule {
    /// The frames of these signals, and how they end if that depends on them.
    pub fn fit(&self, signals: [ArraySignal<'_>; 2]) -> Result<(Vec<Stretch>, Option<Ending>)> {
        require_vectors(&signals)?;
        let mut stretches = self.stretches.clone();
        let (Some(blocks), Some(last)) = (self.open_end, stretches.last_mut()) else {
            return Ok((stretches, None));
        };
        let framing = Framing::all_from(signals, last.origin, blocks)?;
        let frames = framing.expected_frames().expect("an array's length is known");
        last.frames = frames as usize;
        Ok((stretches, Some(framing.ending_after(frames))))
    }
}

impl Stretch {
    fn continues_at(&self, starts: [u64; 2]) -> bool {
        self.origin.starts.map(|start| start + self.frames as u64 * self.origin.hop) == starts
    }

    /// The frames that have fewer samples than `wanted` before them, each alone, and then the
    /// rest. Each part comes with the lead-in that it has.
    pub fn by_lead_in(mut self, wanted: usize) -> impl Iterator<Item = (Self, usize)> {
        std::iter::from_fn(move || {
            let lead_in = self.origin.lead_in(wanted);
            let frames = if lead_in < wanted { self.frames.min(1) } else { self.frames };
            let part = Self { frames, ..self };
            self.frames -= frames;
            let advance = (frames as u64).saturating_mul(self.origin.hop);
            self.origin.starts = self.origin.starts.map(|start| start.saturating_add(advance));
            (frames > 0).then_some((part, lead_in))
        })
    }

    /// Its frames of both signals as pages, each after its `lead_in`.
    pub fn cut<'a>(
        &self,
        signals: &[ArraySignal<'a>; 2],
        lead_in: usize,
        len: usize,
    ) -> Result<[Input<'a>; 2]> {
        let hop = if self.frames > 1 { self.origin.hop as usize } else { 0 };
        let cut = |index: usize| {
            let ArraySignal { name, array } = signals[index];
            let start = self.origin.starts[index] as usize;
            let needed = start + (self.frames - 1) * hop + len;
            match array.view().shape[0] {
                given if given < needed => Err(Error::invalid(format!(
                    "{name} has {given} samples, but the plan's frames need {needed}"
                ))),
                _ => Ok(array.windows(start - lead_in, lead_in + len, hop, self.frames)),
            }
        };
        Ok([cut(0)?, cut(1)?])
    }
}

/// Two vectors, or two matrices of samples × frames, as samples × 1 × frames.
pub(super) fn as_signals<'a>(inputs: &[Input<'a>]) -> Result<[ArraySignal<'a>; 2]> {
    let arrays = [inputs[0].as_signals("reference")?, inputs[1].as_signals("surveillance signal")?];
    let [first, second] = arrays.map(|array| array.view().shape[2]);
    if first != second {
        return Err(Error::invalid(format!("the signals have {first} and {second} frame(s)")));
    }
    Ok([0, 1].map(|index| ArraySignal { name: SIGNAL_NAMES[index], array: arrays[index] }))
}

/// An echo as samples × pulses × pages.
pub(super) fn as_pulses<'a>(echo: Input<'a>, settings: &Settings) -> Result<Input<'a>> {
    let View { shape: [rows, columns, pages], .. } = *echo.view();
    let is_vector = pages == 1 && (rows == 1 || columns == 1);
    let Some(len) = settings.pulse_len else {
        if is_vector {
            let message = format!("the echo is a vector: give {PULSE_LEN} to cut it into pulses");
            return Err(Error::invalid(message));
        }
        return Ok(echo);
    };
    let signal = echo.as_signals("echo")?;
    match signal.view().shape[0] {
        samples if samples < len || (samples == len && !is_vector) => Err(Error::invalid(format!(
            "{PULSE_LEN} is {len}, which leaves nothing to cut in a signal of {samples} samples"
        ))),
        _ => Ok(signal.split_into_columns(len)),
    }
}

/// Its samples, and the type that they were given in.
fn copy_replica(replica: Input<'_>) -> Result<(Vec<Complex64>, ElementType)> {
    let replica = replica.as_signals("replica")?;
    let View { shape: [len, _, frames], element, place, .. } = *replica.view();
    if frames != 1 || place != Place::Host {
        let message = format!("{REPLICA} must be one vector on the host, but is {len}×{frames}");
        return Err(Error::invalid(message));
    }
    refuse_non_finite("the replica", replica, 0, Provenance::Arrays)?;
    let mut samples = zeros(len)?;
    replica.read_run([0; 3], &mut samples);
    Ok((samples, element))
}

fn require_vectors(signals: &[ArraySignal<'_>; 2]) -> Result<()> {
    if signals[0].array.view().shape[2] != 1 {
        return Err(Error::invalid(format!(
            "the signals are matrices, but {START}, {FRAMES}, {OFFSET} and {ALIGN} need vectors"
        )));
    }
    Ok(())
}

/// MATLAB scripts often hold a frame as L × Nblock, which would pass for many short frames.
fn maybe_blocks(settings: &Settings, frame: Frame, signal: Input<'_>) -> Option<Warning> {
    let [samples, _, columns] = signal.view().shape;
    let is_odd = frame.blocks.len < frame.ncell || frame.blocks.count == columns;
    (columns > 1 && settings.block_len.is_none() && is_odd).then(|| {
        let message = format!(
            "the {samples}×{columns} signals are taken as {columns} frames, with blocks of {} \
             samples. If their columns are the blocks of one frame, flatten them column by \
             column. If they are frames, give {BLOCK_LEN}",
            frame.blocks.len
        );
        Warning::new(WarningKind::MaybeBlocks, message)
    })
}
