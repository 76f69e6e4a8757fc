//! What the reader of a format reports: what the samples are, and where they lie.

use std::sync::Arc;

use super::anomalies::{Anomalies, Anomaly};
use super::bytes::ByteSource;
use super::channel::{Tuning, full_scale};
use super::joined::SecondHeader;
use crate::array::{Scalar, Scaling};
use crate::base::error::Result;
use crate::io::encoding::Encoding;
use crate::io::name::Kind;

/// The most dropped samples in one place that zeros stand in for.
pub(super) const MAX_GAP: u64 = 1 << 28;

/// A stretch of a recording.
#[derive(Clone, Copy, Debug)]
pub(super) enum Segment {
    /// Records of one sample of each channel. Without a length in bytes they run to the end.
    Interleaved { offset: u64, len: Option<u64> },
    /// The channels one after another.
    Planar { offset: u64, samples: u64 },
    /// Samples that were lost.
    Dropped(u64),
}

/// Finds a recording's segments in their order. It never reads backwards, so it works on pipes.
pub(super) trait SegmentReader: CloneReader + Send + Sync {
    fn next(
        &mut self,
        store: &dyn ByteSource,
        anomalies: &mut Anomalies,
    ) -> Result<Option<Segment>>;
}

pub(super) trait CloneReader {
    /// A copy that goes on from the same place.
    fn clone_reader(&self) -> Box<dyn SegmentReader>;
}

impl<W: SegmentReader + Clone + 'static> CloneReader for W {
    fn clone_reader(&self) -> Box<dyn SegmentReader> {
        Box::new(self.clone())
    }
}

/// Segments that are known beforehand.
#[derive(Clone)]
pub(super) struct KnownSegments {
    segments: Arc<[Segment]>,
    next: usize,
}

impl KnownSegments {
    pub fn reader(segments: impl Into<Arc<[Segment]>>) -> Box<dyn SegmentReader> {
        Box::new(Self { segments: segments.into(), next: 0 })
    }
}

impl SegmentReader for KnownSegments {
    fn next(&mut self, _: &dyn ByteSource, _: &mut Anomalies) -> Result<Option<Segment>> {
        self.next += 1;
        Ok(self.segments.get(self.next - 1).copied())
    }
}

/// The type and the layout of a recording's samples, as its header states them.
#[derive(Clone)]
pub(super) struct StreamInfo {
    pub kind: Kind,
    pub encoding: Encoding,
    pub scaling: Scaling,
    pub channels: usize,
    /// Whether its segments are planar rather than interleaved.
    pub is_planar: bool,
    pub tuning: Tuning,
    /// For a DCA1000's capture, the channels in its stream. `channels` then counts its lanes.
    pub channels_in_lanes: Option<usize>,
    /// For a format whose header states no length.
    pub second_header: Option<SecondHeader>,
    pub warnings: Vec<String>,
}

pub(super) type Layout = (StreamInfo, Box<dyn SegmentReader>);

impl StreamInfo {
    /// A radio's interleaved samples, whose integers stand for values within ±1.
    pub fn radio(kind: Kind, encoding: Encoding, channels: usize, tuning: Tuning) -> Self {
        let scaling = full_scale(encoding.element.scalar);
        let tuning = tuning.without_placeholders();
        Self {
            kind,
            encoding,
            scaling,
            channels,
            is_planar: false,
            tuning,
            channels_in_lanes: None,
            second_header: None,
            warnings: Vec::new(),
        }
    }

    /// The bytes of the file that one sample of every channel takes.
    pub fn stored_record_size(&self) -> usize {
        self.encoding.stored_size() * self.channels
    }

    /// The bytes that one sample of every channel is read as.
    pub fn record_size(&self) -> usize {
        self.encoding.element.size() * self.channels
    }

    /// Switches unsigned integers to floats, because none of them stands for the zero that fills a
    /// gap.
    pub fn allow_for_zeros(&mut self) {
        if matches!(self.encoding.element.scalar, Scalar::U8 | Scalar::U16 | Scalar::U32) {
            self.encoding = self.encoding.centred();
            self.scaling = Scaling::NONE;
        }
    }
}

/// The segment for a jump of a counter or a clock by `samples`, if they can have been dropped.
pub(super) fn jump(samples: i64, anomalies: &mut Anomalies) -> Option<Segment> {
    match u64::try_from(samples) {
        Ok(0) => None,
        Ok(dropped @ ..=MAX_GAP) => Some(Segment::Dropped(dropped)),
        _ => {
            anomalies.record(Anomaly::Break, 1);
            None
        }
    }
}
