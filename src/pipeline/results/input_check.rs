//! The one check of samples: for those that are not finite, and for silence.

use std::ops::Range;

use num_complex::Complex64;

use super::{Warning, WarningKind};
use crate::array::{Input, Place, Precision, Scalar, View};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{FORMAT, PRECISION};
use crate::device::stage::chunks;
use crate::pipeline::OnNan;
use crate::pipeline::frames::{Batch, CHANNELS, FRAMES};

/// Checks the frames of one job. It passes arrays on a GPU, which the host cannot read.
pub(in crate::pipeline) struct InputCheck {
    /// Of the batches' arrays. The last also names any further ones.
    names: Vec<String>,
    on_nan: OnNan,
    /// Whether the samples come from files, which may have been read as the wrong type.
    is_recording: bool,
    /// The channels that have had their warning.
    silent: Vec<String>,
}

impl InputCheck {
    pub fn new(names: Vec<String>, on_nan: OnNan, is_recording: bool) -> Self {
        Self { names, on_nan, is_recording, silent: Vec::new() }
    }

    /// Lets a silent channel be reported again.
    pub fn start_anew(&mut self) {
        self.silent.clear();
    }

    /// Before frames are computed: warns of silence, and searches these `samples` of each.
    /// Returns whether a frame is to be skipped.
    pub fn before(
        &mut self,
        batch: &Batch<'_>,
        samples: &[Range<usize>],
        warnings: &mut Vec<Warning>,
    ) -> Result<bool> {
        let mut is_skipped = false;
        for frame in (0..batch.frames()).filter(|_| batch.arrays.iter().any(is_on_host)) {
            let mut is_finite = true;
            for (index, channel, signal) in channels(batch, frame) {
                let signal = signal.slice(0, batch.lead_in..signal.view().shape[0]);
                let within = |sample: usize| sample.min(signal.view().shape[0]);
                let part =
                    |range: &Range<usize>| signal.slice(0, within(range.start)..within(range.end));
                is_finite &= samples.iter().all(|range| first_non_finite(part(range)).is_none());
                if let Some(level) = constant_level(signal) {
                    let name = self.name(index, channel);
                    warnings.extend(self.silence(name, level, batch.first_frame + frame as u64));
                }
            }
            if !is_finite {
                let faulty = batch.part(frame..frame + 1);
                warnings.extend(
                    self.find_sample(&faulty)
                        .err()
                        .map(|error| self.skip(&faulty, error))
                        .transpose()?,
                );
                is_skipped = true;
            }
        }
        Ok(is_skipped)
    }

    /// After one `frame` has given a result that is not finite: an error, or the warning that it
    /// is skipped.
    pub fn after(&self, frame: &Batch<'_>, precision: Precision) -> Result<Warning> {
        let cause = self.find_sample(frame).err();
        self.skip(frame, cause.unwrap_or_else(|| overflow(frame.first_frame, precision)))
    }

    fn skip(&self, frame: &Batch<'_>, cause: Error) -> Result<Warning> {
        if self.on_nan == OnNan::Refuse {
            return Err(cause);
        }
        let skipped = cause.about(format_args!("frame {} is skipped", frame.first_frame));
        Ok(Warning::of_error(WarningKind::SkippedFrame, &skipped))
    }

    /// An error that names the first sample of a `frame` that is not finite.
    fn find_sample(&self, frame: &Batch<'_>) -> Result<()> {
        channels(frame, 0).try_for_each(|(index, channel, signal)| {
            let name = self.name(index, channel);
            let (name, first) = match (frame.origin, frame.first_frame) {
                (Some(origin), _) => (name, origin.start_of(index) - frame.lead_in as u64),
                (None, 0) => (name, 0),
                (None, number) => (format!("frame {number} of {name}"), 0),
            };
            refuse_non_finite(&name, signal, first).map_err(|error| match self.is_recording {
                true => error.followed_by(format_args!(
                    ". If the file has no header, its samples may be of another type than {}: \
                     check {FORMAT}",
                    signal.view().element
                )),
                false => error,
            })
        })
    }

    fn name(&self, index: usize, channel: Option<usize>) -> String {
        let name = &self.names[index.min(self.names.len() - 1)];
        channel.map_or_else(|| name.clone(), |channel| format!("channel {channel} of {name}"))
    }

    fn silence(&mut self, name: String, level: Complex64, frame: u64) -> Option<Warning> {
        if self.silent.contains(&name) {
            return None;
        }
        let what = if level == Complex64::ZERO { "all zeros" } else { "constant" };
        let message = format!(
            "in frame {frame}, {name} is {what}: check that receiver, and the channel numbers"
        );
        self.silent.push(name);
        Some(Warning::new(WarningKind::SilentChannel, message))
    }
}

fn is_on_host(array: &Input<'_>) -> bool {
    array.view().place == Place::Host
}

/// Each channel of a `frame`: its array's index, its number there if that has several, and itself.
fn channels<'a>(
    batch: &Batch<'a>,
    frame: usize,
) -> impl Iterator<Item = (usize, Option<usize>, Input<'a>)> {
    batch.arrays.iter().enumerate().flat_map(move |(index, array)| {
        let (array, count) =
            (array.narrowed(FRAMES, frame..frame + 1), array.view().len_of(CHANNELS));
        (0..count).map(move |own| (index, (count > 1).then_some(own), array.slice(2, own..own + 1)))
    })
}

pub(in crate::pipeline) fn overflow(frame: u64, precision: Precision) -> Error {
    Error::invalid(format!(
        "the result of frame {frame} is too large for {precision} precision: check the samples' \
         type, or use {}",
        PRECISION.set_to("double")
    ))
}

/// An error that names the first sample that is NaN or infinite. Samples count from `first`.
pub(in crate::pipeline) fn refuse_non_finite(
    name: &str,
    samples: Input<'_>,
    first: u64,
) -> Result<()> {
    let Some((index, sample)) = first_non_finite(samples) else { return Ok(()) };
    let what = if sample.is_nan() { "NaN" } else { "Inf" };
    Err(Error::invalid(format!("{name}: sample {} is {what}", first + index as u64)))
}

/// Samples count column by column.
fn first_non_finite(samples: Input<'_>) -> Option<(usize, Complex64)> {
    let View { element, shape: [len, columns, _], place, .. } = *samples.view();
    if place != Place::Host || !element.scalar.is_float() {
        return None;
    }
    if samples.dense_bytes().is_some_and(|bytes| all_finite(element.scalar, bytes)) {
        return None;
    }
    let mut buffer = [Complex64::ZERO; 256];
    runs(len, columns, buffer.len()).find_map(|(column, range)| {
        let run = &mut buffer[..range.len()];
        samples.read_run([range.start, column, 0], run);
        let index = run.iter().position(|sample| !sample.is_finite())?;
        Some((column * len + range.start + index, run[index]))
    })
}

/// Each column of this `len` in ranges of at most `step`.
fn runs(len: usize, columns: usize, step: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (0..columns).flat_map(move |column| chunks(len, step).map(move |range| (column, range)))
}

fn all_finite(scalar: Scalar, bytes: &[u8]) -> bool {
    // With no early exit the loop uses vectors.
    fn all<T: bytemuck::Pod + num_traits::Float>(bytes: &[u8]) -> bool {
        bytemuck::cast_slice::<_, T>(bytes).iter().fold(true, |all, part| all & part.is_finite())
    }
    if scalar == Scalar::F32 { all::<f32>(bytes) } else { all::<f64>(bytes) }
}

/// Zero for silence. Unsigned samples cannot be 0, so integers count if they never change.
fn constant_level(samples: Input<'_>) -> Option<Complex64> {
    let View { element, shape: [len, columns, _], place, .. } = *samples.view();
    if place != Place::Host {
        return None;
    }
    let mut level = element.scalar.is_float().then_some(Complex64::ZERO);
    let mut buffer = [Complex64::ZERO; 64];
    for (column, range) in runs(len, columns, buffer.len()) {
        let run = &mut buffer[..range.len()];
        samples.read_run([range.start, column, 0], run);
        let level = *level.get_or_insert(run[0]);
        if run.iter().any(|&sample| sample != level) {
            return None;
        }
    }
    level
}
