//! The one screening of signals: for samples that are not finite, for silence, and for overflow.

use std::ops::Range;

use num_complex::Complex64;

use super::advice::Advice;
use super::design::Design;
use super::{Warning, WarningKind};
use crate::array::{Input, Place, Precision, Scalar, View};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{FORMAT, PRECISION};
use crate::device::stage::{Inputs, chunks};

/// What messages call signals that have no name of their own.
pub(super) const SIGNAL_NAMES: [&str; 2] = ["the reference", "the surveillance signal"];

/// Consecutive frames of the caller's, one to a page.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub inputs: Inputs<'a>,
    /// Copies of them that are on the device already.
    pub twins: Option<Inputs<'a>>,
    /// Each page of them starts with this many samples from before its frame.
    pub lead_in: usize,
    pub first_frame: u64,
    /// Where they were cut from long signals, if they were.
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    /// The first frame's first sample in each signal.
    pub starts: [u64; 2],
    pub hop: u64,
}

impl Origin {
    /// How many of the `wanted` samples before the first frame both signals have.
    pub fn lead_in(&self, wanted: usize) -> usize {
        self.starts.into_iter().fold(wanted as u64, u64::min) as usize
    }
}

/// Where a job's samples come from, which decides what a NaN among them leads to. A radar skips
/// its frame in any case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provenance {
    /// It is an error, and the file may have been read as the wrong type.
    Recording,
    /// It is an error.
    Arrays,
    /// It spreads into the map, with a warning.
    Processor,
}

/// Looks over the frames of one job. It passes signals on a GPU, which it cannot read.
#[derive(Clone)]
pub(super) struct Screen {
    names: Vec<String>,
    provenance: Provenance,
    has_been_silent: [bool; 2],
    pub advice: Advice,
}

impl Screen {
    pub fn new(names: &[&str], provenance: Provenance) -> Self {
        let names = names.iter().map(|&name| name.into()).collect();
        Self { names, provenance, has_been_silent: [false; 2], advice: Advice::default() }
    }

    /// Lets what is warned of once be warned of again.
    pub fn start_anew(&mut self) {
        self.advice = Advice::default();
        self.has_been_silent = [false; 2];
    }

    /// A warning for each signal that is silent in this frame, and has not been before.
    pub fn listen(&mut self, batch: &Batch<'_>, page: usize, warnings: &mut Vec<Warning>) {
        for (index, &signal) in batch.inputs.pages(page..page + 1).iter().enumerate() {
            if self.has_been_silent[index] {
                continue;
            }
            let frame = signal.slice(0, batch.lead_in..signal.view().shape[0]);
            let Some(level) = constant_level(frame) else { continue };
            self.has_been_silent[index] = true;
            let message = format!(
                "in frame {}, {} is {}: check that receiver, and the channel numbers",
                batch.first_frame + page as u64,
                self.names[index],
                if level == Complex64::ZERO { "all zeros" } else { "constant" }
            );
            warnings.push(Warning::new(WarningKind::SilentChannel, message));
        }
    }

    /// Whether these samples of a frame are finite in both signals.
    pub fn is_finite(batch: &Batch<'_>, page: usize, samples: Range<usize>) -> bool {
        let signals = batch.inputs.pages(page..page + 1);
        signals.iter().all(|signal| {
            let end = samples.end.saturating_add(batch.lead_in).min(signal.view().shape[0]);
            first_non_finite(signal.slice(0, samples.start + batch.lead_in..end)).is_none()
        })
    }

    /// The verdict on a frame in which something is not finite: a sample, or else the result.
    pub fn diagnose(&self, batch: &Batch<'_>, page: usize, design: &Design) -> Result<Warning> {
        let frame = batch.first_frame + page as u64;
        for (index, &signal) in batch.inputs.pages(page..page + 1).iter().enumerate() {
            let mut name = self.names[index].clone();
            let mut first = 0;
            match batch.origin {
                Some(Origin { starts, hop }) => {
                    first = starts[index] + page as u64 * hop - batch.lead_in as u64;
                }
                None if frame == 0 && batch.inputs.count_pages() == 1 => {}
                None => name = format!("frame {frame} of {name}"),
            }
            match refuse_non_finite(&name, signal, first, self.provenance) {
                Err(error) if design.settings.expert => {
                    let error = error.about(format_args!("frame {frame} is skipped"));
                    return Ok(Warning::of_error(WarningKind::SkippedFrame, &error));
                }
                Err(error) if self.provenance == Provenance::Processor => {
                    return Ok(Warning::of_error(WarningKind::Overflow, &error));
                }
                outcome => outcome?,
            }
        }
        Ok(overflow(frame, design.precision))
    }
}

pub(super) fn overflow(frame: u64, precision: Precision) -> Warning {
    let message = format!(
        "frame {frame} is not finite in {precision} precision: check the samples' type, or use {}",
        PRECISION.set_to("double")
    );
    Warning::new(WarningKind::Overflow, message)
}

/// An error that names the first sample that is NaN or infinite. Samples count from `first`.
pub(super) fn refuse_non_finite(
    name: &str,
    samples: Input<'_>,
    first: u64,
    provenance: Provenance,
) -> Result<()> {
    let Some((index, sample)) = first_non_finite(samples) else { return Ok(()) };
    let what = if sample.is_nan() { "NaN" } else { "Inf" };
    let mut message = format!("{name}: sample {} is {what}", first + index as u64);
    if provenance == Provenance::Recording {
        message += &format!(
            ". If the file has no header, its samples may be of another type than {}: check \
             {FORMAT}",
            samples.view().element
        );
    }
    Err(Error::invalid(message))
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
