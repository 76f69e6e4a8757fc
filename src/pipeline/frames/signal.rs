//! A long signal that frames are picked out of: a channel of a recording, or an array.

use num_complex::Complex32;
use num_traits::Zero;

use super::reader::for_each_piece;
use super::{CHANNELS, FRAMES};
use crate::array::{ElementType, Input, Place, zeros};
use crate::base::error::{Error, Result};
use crate::base::setting_name::ALIGN;
use crate::io::Channel;
use crate::pipeline::results::refuse_non_finite;
use crate::pipeline::{OnNan, TaskKind};
use crate::stages::caf::MAX_FRAME_LEN;

/// What messages call the input with this `index`, of so many, if it has no name of its own.
pub(in crate::pipeline) fn signal_name(task: TaskKind, index: usize, count: usize) -> String {
    let has_reference =
        !matches!(task, TaskKind::RangeDoppler | TaskKind::Doppler | TaskKind::Detect);
    match (has_reference, index, count) {
        (true, 0, _) => "the reference".into(),
        (true, _, 2) => "the surveillance signal".into(),
        (false, _, 1) => "the echo".into(),
        _ => format!("the channel {index}"),
    }
}

/// Converts a `piece`, whose first sample has this number, into `samples`. Where a frame with NaN
/// is only skipped, such samples become zeros.
fn convert(
    name: &str,
    piece: Input<'_>,
    first: u64,
    on_nan: OnNan,
    samples: &mut [Complex32],
) -> Result<()> {
    piece.read_run([0; 3], samples);
    if on_nan == OnNan::Refuse {
        return refuse_non_finite(name, piece, first);
    }
    samples.iter_mut().filter(|sample| !sample.is_finite()).for_each(Complex32::set_zero);
    Ok(())
}

pub(in crate::pipeline) trait Signal: Clone {
    fn name(&self) -> &str;

    fn element(&self) -> ElementType;

    /// `None` for a pipe.
    fn samples(&self) -> Option<u64>;

    /// The samples from `start` on, up to `limit`. A pipe is read that far, and keeps what it read.
    fn available(&self, start: u64, limit: usize) -> Result<usize>;

    /// Up to `len` samples from `start` on, which are finite.
    fn read_converted(&self, start: u64, len: usize, on_nan: OnNan) -> Result<Vec<Complex32>>;

    fn is_on_host(&self) -> bool {
        true
    }

    /// Whether its samples are there when it is planned for.
    fn can_be_read(&self) -> bool {
        true
    }

    /// The antennas or the codes that it holds side by side. Only the first is read.
    fn channels(&self) -> usize {
        1
    }

    /// The columns of a matrix, each of which is a signal. Only the first is read.
    fn pages(&self) -> usize {
        1
    }

    /// The channel, if it is one, which knows more about itself than an array does.
    fn channel(&self) -> Option<&Channel> {
        None
    }
}

fn remaining(samples: u64, start: u64, limit: usize) -> usize {
    samples.saturating_sub(start).min(limit as u64) as usize
}

impl Signal for Channel {
    fn name(&self) -> &str {
        self.name()
    }

    fn element(&self) -> ElementType {
        self.layout().element
    }

    fn samples(&self) -> Option<u64> {
        self.samples()
    }

    fn available(&self, start: u64, limit: usize) -> Result<usize> {
        match self.samples() {
            Some(samples) => Ok(remaining(samples, start, limit)),
            None => for_each_piece(self, start..start.saturating_add(limit as u64), |_, _| Ok(())),
        }
    }

    fn read_converted(&self, start: u64, len: usize, on_nan: OnNan) -> Result<Vec<Complex32>> {
        let mut samples = zeros(len)?;
        let count = for_each_piece(self, start..start + len as u64, |done, piece| {
            let samples = &mut samples[done..][..piece.view().shape[0]];
            convert(self.name(), piece, start + done as u64, on_nan, samples)
        })?;
        samples.truncate(count);
        Ok(samples)
    }

    fn channel(&self) -> Option<&Channel> {
        Some(self)
    }
}

/// An array of samples × 1 × channels × pages.
#[derive(Clone)]
pub(in crate::pipeline) struct ArraySignal<'a> {
    name: String,
    pub array: Input<'a>,
}

impl<'a> ArraySignal<'a> {
    pub fn new(array: Input<'a>, name: &str) -> Self {
        Self { name: name.into(), array }
    }
}

impl Signal for ArraySignal<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn element(&self) -> ElementType {
        self.array.view().element
    }

    fn channels(&self) -> usize {
        self.array.view().len_of(CHANNELS)
    }

    fn pages(&self) -> usize {
        self.array.view().len_of(FRAMES)
    }

    fn samples(&self) -> Option<u64> {
        Some(self.array.view().shape[0] as u64)
    }

    fn available(&self, start: u64, limit: usize) -> Result<usize> {
        Ok(remaining(self.array.view().shape[0] as u64, start, limit))
    }

    fn is_on_host(&self) -> bool {
        self.array.view().place == Place::Host
    }

    fn read_converted(&self, start: u64, len: usize, on_nan: OnNan) -> Result<Vec<Complex32>> {
        if !self.is_on_host() {
            return Err(Error::invalid(format!("{ALIGN} needs signals on the host")));
        }
        let mut samples = zeros(self.available(start, len)?)?;
        if !samples.is_empty() {
            let stretch =
                self.array.slice(2, 0..1).slice(0, start as usize..start as usize + samples.len());
            convert(&self.name, stretch, start, on_nan, &mut samples)?;
        }
        Ok(samples)
    }
}

/// A radio's channel, before its first chunk.
#[derive(Clone)]
pub(in crate::pipeline) struct EndlessSignal {
    pub name: String,
    pub element: ElementType,
}

impl Signal for EndlessSignal {
    fn name(&self) -> &str {
        &self.name
    }

    fn element(&self) -> ElementType {
        self.element
    }

    fn samples(&self) -> Option<u64> {
        None
    }

    fn available(&self, _start: u64, limit: usize) -> Result<usize> {
        if limit as u64 > MAX_FRAME_LEN {
            return Err(Error::too_large(format!("{} has no end", self.name)));
        }
        Ok(limit)
    }

    fn read_converted(&self, _start: u64, _len: usize, _on_nan: OnNan) -> Result<Vec<Complex32>> {
        Ok(Vec::new())
    }

    fn can_be_read(&self) -> bool {
        false
    }
}
