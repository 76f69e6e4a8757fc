//! One channel of a recording.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use super::time::{WEEK, is_plausible, within_a_week};
use crate::array::{ElementType, Scalar, Scaling};
use crate::base::error::Result;

/// A run of records, each of which holds one sample of every channel that it interleaves.
pub(super) trait Records: Send + Sync {
    fn element(&self) -> ElementType;

    fn channels(&self) -> usize;

    /// How many records there are, if that is known before the end.
    fn count(&self) -> Option<u64>;

    /// See [`Channel::read`].
    fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize>;

    fn release_before(&self, _record: u64) {}

    /// The warnings that come up only as a pipe is read.
    fn late_warning(&self) -> Option<String> {
        None
    }

    fn record_size(&self) -> usize {
        self.element().size() * self.channels()
    }
}

/// Brings integers within ±1. Unsigned ones are centred halfway between their two middle values.
pub(super) fn full_scale(scalar: Scalar) -> Scaling {
    let half = (1_u64 << (8 * scalar.size() - 1)) as f64;
    match scalar {
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => {
            Scaling { scale: 1.0 / half, offset: 0.0 }
        }
        Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => {
            Scaling { scale: 1.0 / (half - 0.5), offset: half - 0.5 }
        }
        Scalar::Bool | Scalar::F32 | Scalar::F64 => Scaling::NONE,
    }
}

/// Where a channel lies in the bytes that [`Channel::read`] gives, and what they stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ChannelLayout {
    pub element: ElementType,
    /// The channels in each record.
    pub interleaved: usize,
    /// This channel's place in a record.
    pub position: usize,
    pub scaling: Scaling,
}

/// The receiver's settings and start time, where the file states them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tuning {
    pub sample_rate: Option<f64>,
    pub carrier: Option<f64>,
    pub start_time: Option<SystemTime>,
    /// The second of the GPS week at sample 0, if the receiver's sample clock has stamped it.
    pub gps_time_of_week: Option<f64>,
}

impl Tuning {
    /// Removes the zeros that recorders write for an unknown figure.
    pub fn without_placeholders(self) -> Self {
        let known = |hertz: Option<f64>| hertz.filter(|hertz| hertz.is_finite() && *hertz > 0.0);
        Self {
            sample_rate: known(self.sample_rate),
            carrier: known(self.carrier),
            start_time: self.start_time.filter(is_plausible),
            ..self
        }
    }
}

/// One channel of a [`Recording`](super::Recording). Clones share the open file.
#[derive(Clone)]
pub struct Channel {
    records: Arc<dyn Records>,
    position: usize,
    pub(super) name: String,
    pub(super) scaling: Scaling,
    pub(super) tuning: Tuning,
    pub(super) warnings: Vec<String>,
}

impl Channel {
    pub(super) fn new(records: Arc<dyn Records>, position: usize) -> Self {
        Self {
            records,
            position,
            name: String::new(),
            scaling: Scaling::NONE,
            tuning: Tuning::default(),
            warnings: Vec::new(),
        }
    }

    /// Every channel that `records` interleaves.
    pub(super) fn each_of(records: impl Records + 'static) -> Vec<Self> {
        let records = Arc::new(records);
        (0..records.channels()).map(|position| Self::new(records.clone(), position)).collect()
    }

    /// What messages call it: the input's name, and the channel's number if there are several.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of samples, or `None` for a pipe.
    pub fn samples(&self) -> Option<u64> {
        self.records.count()
    }

    /// Samples per second, if the file says.
    pub fn sample_rate(&self) -> Option<f64> {
        self.tuning.sample_rate
    }

    /// The carrier frequency in hertz, if the file says.
    pub fn carrier(&self) -> Option<f64> {
        self.tuning.carrier
    }

    /// When sample 0 was received, if the file says.
    pub fn start_time(&self) -> Option<SystemTime> {
        self.tuning.start_time
    }

    /// How many seconds after `other` this channel starts, if the sample clocks of both receivers
    /// have stamped their starts. KiwiSDR's GPS stamps are such. A computer's clock is too coarse
    /// to align samples by, and gives `None`.
    pub fn starts_after(&self, other: &Self) -> Option<f64> {
        let seconds = within_a_week(self.tuning.gps_time_of_week? - other.tuning.gps_time_of_week?);
        let since_1970 = |channel: &Self| {
            Some(channel.start_time()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs_f64())
        };
        let by_dates = since_1970(self).zip(since_1970(other)).map(|(own, other)| own - other);
        Some(seconds + WEEK * ((by_dates.unwrap_or(seconds) - seconds) / WEEK).round())
    }

    /// The [warnings](super::Recording::warnings) of the recording that it was taken from.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn records(self) -> Arc<dyn Records> {
        self.records
    }

    pub(crate) fn layout(&self) -> ChannelLayout {
        ChannelLayout {
            element: self.records.element(),
            interleaved: self.records.channels(),
            position: self.position,
            scaling: self.scaling,
        }
    }

    /// Fills `buffer` with whole records from sample `start` on, in native byte order and unscaled.
    /// Returns how many, which is fewer than fit only at the end. Threads may read side by side.
    pub(crate) fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize> {
        self.records.read(start, buffer).map_err(|error| error.about(&self.name))
    }

    /// Whether the records that one of them reads hold the other's samples too.
    pub(crate) fn shares_records_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.records, &other.records)
    }

    /// Lets a pipe forget what lies before `sample`, for every channel that shares these records.
    pub(crate) fn release_before(&self, sample: u64) {
        self.records.release_before(sample);
    }

    /// The warning about a pipe as far as it has been read, such as one of dropped samples. The
    /// call does not block. The text changes as the counts in it grow.
    pub fn late_warning(&self) -> Option<String> {
        self.records.late_warning()
    }

    pub(super) fn record_size(&self) -> usize {
        self.records.record_size()
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Channel({}, {})", self.name, self.records.element())
    }
}
