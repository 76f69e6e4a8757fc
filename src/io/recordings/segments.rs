//! What the reader of a format tells: what the samples are, and where they lie.

use std::sync::Arc;

use super::channel::{Tuning, full_scale};
use super::findings::{Findings, Oddity};
use super::store::Store;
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

/// Finds a recording's segments in their order. It never goes back in the store.
pub(super) trait Walk: Fork + Send + Sync {
    fn next(&mut self, store: &dyn Store, findings: &mut Findings) -> Result<Option<Segment>>;
}

pub(super) trait Fork {
    /// A walk that goes on from the same place.
    fn fork(&self) -> Box<dyn Walk>;
}

impl<W: Walk + Clone + 'static> Fork for W {
    fn fork(&self) -> Box<dyn Walk> {
        Box::new(self.clone())
    }
}

/// Segments that are known beforehand.
#[derive(Clone)]
pub(super) struct Listed {
    segments: Arc<[Segment]>,
    next: usize,
}

impl Listed {
    pub fn walk(segments: impl Into<Arc<[Segment]>>) -> Box<dyn Walk> {
        Box::new(Self { segments: segments.into(), next: 0 })
    }
}

impl Walk for Listed {
    fn next(&mut self, _: &dyn Store, _: &mut Findings) -> Result<Option<Segment>> {
        self.next += 1;
        Ok(self.segments.get(self.next - 1).copied())
    }
}

/// What a header says.
#[derive(Clone)]
pub(super) struct Facts {
    pub kind: Kind,
    pub encoding: Encoding,
    pub scaling: Scaling,
    pub channels: usize,
    /// Whether its segments are planar rather than interleaved.
    pub is_planar: bool,
    pub tuning: Tuning,
    pub warnings: Vec<String>,
}

pub(super) type Description = (Facts, Box<dyn Walk>);

impl Facts {
    /// A radio's interleaved samples, whose integers stand for values within ±1.
    pub fn radio(kind: Kind, encoding: Encoding, channels: usize, tuning: Tuning) -> Self {
        let scaling = full_scale(encoding.element.scalar);
        let tuning = tuning.without_placeholders();
        Self { kind, encoding, scaling, channels, is_planar: false, tuning, warnings: Vec::new() }
    }

    /// The bytes of the store that one sample of every channel takes.
    pub fn stored_record_size(&self) -> usize {
        self.encoding.stored_size() * self.channels
    }

    /// The bytes that one sample of every channel is read as.
    pub fn record_size(&self) -> usize {
        self.encoding.element.size() * self.channels
    }

    /// No unsigned integer stands for zero, so among dropped samples they are read as floats.
    pub fn allow_for_zeros(&mut self) {
        if matches!(self.encoding.element.scalar, Scalar::U8 | Scalar::U16 | Scalar::U32) {
            self.encoding = self.encoding.centred();
            self.scaling = Scaling::NONE;
        }
    }
}

/// The segment for a jump of a counter or a clock by `samples`, if they can have been dropped.
pub(super) fn jump(samples: i64, findings: &mut Findings) -> Option<Segment> {
    match u64::try_from(samples) {
        Ok(0) => None,
        Ok(dropped @ ..=MAX_GAP) => Some(Segment::Dropped(dropped)),
        _ => {
            findings.note(Oddity::Break, 1);
            None
        }
    }
}
