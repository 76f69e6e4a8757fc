//! Where a plan's frames lie in long arrays.

use super::{ArraySignal, Batch, Cut, Ending, FRAMES, Framing, Next, Origin, Signal};
use crate::array::Input;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{self, ALIGN, OFFSET, START};
use crate::pipeline::Warning;

pub(in crate::pipeline) struct Schedule {
    runs: Vec<Run>,
    cut: Cut,
    /// Whether the last run goes on for as long as the signals do.
    is_open: bool,
}

/// Frames that are evenly spaced.
#[derive(Clone, Copy)]
struct Run {
    origin: Origin,
    frames: usize,
}

impl Schedule {
    /// Walks through the example's frames, and adds what comes up to the `warnings`.
    pub fn new(
        mut framing: Framing<ArraySignal<'_>>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Self, Ending)> {
        let mut runs: Vec<Run> = Vec::new();
        let ending = loop {
            let placed = match framing.next(Framing::missing_at)? {
                Next::Frame(placed) => placed,
                Next::End(ending) => break ending,
            };
            warnings.extend(placed.warnings);
            match runs.last_mut() {
                Some(last) if last.origin.after(last.frames as u64) == placed.origin => {
                    last.frames += 1
                }
                _ => runs.push(Run { origin: placed.origin, frames: 1 }),
            }
        };
        Ok((Self { runs, cut: framing.cut().clone(), is_open: framing.wanted.is_none() }, ending))
    }

    /// Whether there is one frame, at sample 0. Only then can a matrix hold a frame in each column.
    pub fn is_plain(&self) -> bool {
        matches!(self.runs[..], [Run { origin: Origin { starts: [0, 0], .. }, frames: 1 }])
            && !self.is_open
    }

    /// The frames of these `signals`, with up to `lead_in` samples before each, and how they end
    /// if that depends on the signals.
    pub fn batches<'a>(
        &self,
        signals: Vec<ArraySignal<'a>>,
        lead_in: usize,
    ) -> Result<(Vec<Batch<'a>>, Option<Ending>)> {
        if signals[0].array.view().len_of(FRAMES) != 1 && !self.is_plain() {
            return Err(Error::invalid(match self.cut.repeats_reference {
                true => "a signal that is longer than the code must be one vector".into(),
                false => format!(
                    "the signals are matrices, but {START}, {}, {OFFSET} and {ALIGN} need vectors",
                    setting_name::FRAMES
                ),
            }));
        }
        let (mut runs, mut ending) = (self.runs.clone(), None);
        if let Some(last) = runs.last_mut().filter(|_| self.is_open) {
            let mut framing = Framing::new(signals.clone(), self.cut.clone(), last.origin.starts)?;
            let frames = framing.expected_frames().expect("an array's length is known");
            (last.frames, ending) = (frames as usize, Some(framing.ending_after(frames)));
        }
        let mut batches = Vec::new();
        let mut first_frame = 0;
        for (run, lead_in) in runs.iter().flat_map(|run| run.by_lead_in(lead_in)) {
            let cut = |(index, signal)| run.cut(index, signal, lead_in, self.cut.len_of(index));
            let arrays = signals.iter().enumerate().map(cut).collect::<Result<_>>()?;
            let origin = Some(run.origin).filter(|_| !self.is_plain());
            batches.push(Batch { lead_in, first_frame, origin, ..Batch::new(arrays) });
            first_frame += run.frames as u64;
        }
        Ok((batches, ending))
    }
}

impl Run {
    /// The frames that have fewer samples than `wanted` before them, each alone, and then the
    /// rest. Each part comes with the lead-in that it has.
    fn by_lead_in(mut self, wanted: usize) -> impl Iterator<Item = (Self, usize)> {
        std::iter::from_fn(move || {
            let lead_in = self.origin.lead_in(wanted);
            let frames = if lead_in < wanted { self.frames.min(1) } else { self.frames };
            let part = Self { frames, ..self };
            self = Self { origin: self.origin.after(frames as u64), frames: self.frames - frames };
            (frames > 0).then_some((part, lead_in))
        })
    }

    /// Its frames of the `signal` with this `index`, each after its `lead_in`.
    fn cut<'a>(
        &self,
        index: usize,
        signal: &ArraySignal<'a>,
        lead_in: usize,
        len: usize,
    ) -> Result<Input<'a>> {
        let start = self.origin.start_of(index) as usize;
        let hop = self.origin.hops[index.min(1)] as usize;
        let needed = start + (self.frames - 1) * hop + len;
        let given = signal.array.view().shape[0];
        if given < needed {
            let name = signal.name();
            let message = format!("{name} has {given} samples, but the plan needs {needed}");
            return Err(Error::invalid(message));
        }
        let samples = signal.array.narrowed(0, start - lead_in..needed);
        Ok(if self.frames == 1 {
            samples
        } else {
            samples.stretches(lead_in + len, FRAMES, hop, self.frames)
        })
    }
}
