//! Records that can be read in any order: in a file, or in memory.
//!
//! The positions of some segments are kept as checkpoints. The others are found again by reading
//! on from the checkpoint before them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::anomalies::{Anomalies, Anomaly};
use super::bytes::ByteSource;
use super::channel::Records;
use super::segments::{Layout, Segment, SegmentReader, StreamInfo};
use super::{Channel, Recording, checked_channels};
use crate::array::ElementType;
use crate::base::error::Result;
use crate::io::encoding::{cut_short, damaged};

const MAX_CHECKPOINTS: usize = 4096;
/// Enough for each thread that reads in order to go on from where it was.
const MAX_RECENT: usize = 64;

pub(super) fn open(
    name: &str,
    store: impl ByteSource + Send + Sync + 'static,
    (info, segment_reader): Layout,
) -> Result<Recording> {
    checked_channels(info.channels)?;
    let index = Arc::new(Index::new(Box::new(store), info, segment_reader)?);
    let info = &index.info;
    if info.is_planar {
        let plane = |plane| Channel::new(Arc::new(Stored { index: index.clone(), plane }), 0);
        Recording::described(name, (0..info.channels as u64).map(plane).collect(), info)
    } else {
        let records = Stored { index: index.clone(), plane: 0 };
        Recording::described(name, Channel::each_of(records), info)
    }
}

/// A segment, and the reader of those after it.
struct Cursor {
    first: u64,
    samples: u64,
    /// `None` for dropped samples.
    offset: Option<u64>,
    rest: Box<dyn SegmentReader>,
}

impl Clone for Cursor {
    fn clone(&self) -> Self {
        Self { rest: self.rest.clone_reader(), ..*self }
    }
}

impl Cursor {
    fn end(&self) -> u64 {
        self.first + self.samples
    }

    /// Moves to the next segment, and says whether there is one.
    fn advance(&mut self, index: &Index, anomalies: &mut Anomalies) -> Result<bool> {
        self.first = self.end();
        self.samples = 0;
        anomalies.position = self.first;
        let Some(segment) = self.rest.next(&*index.store, anomalies)? else { return Ok(false) };
        let record_size = index.info.stored_record_size();
        let bytes_from = |offset| index.store.len().unwrap_or(0).saturating_sub(offset);
        match segment {
            Segment::Interleaved { offset, len } => {
                let present = bytes_from(offset).min(len.unwrap_or(u64::MAX));
                self.offset = Some(offset);
                self.samples = present / record_size as u64;
                anomalies.position = self.end();
                anomalies.record_end(len, present, record_size);
            }
            Segment::Planar { offset, samples } => {
                if bytes_from(offset) < samples * record_size as u64 {
                    anomalies.record(Anomaly::PartialFrame, bytes_from(offset).max(1));
                    return Ok(false);
                }
                self.offset = Some(offset);
                self.samples = samples;
            }
            Segment::Dropped(samples) => {
                anomalies.record(Anomaly::Dropped, samples);
                self.offset = None;
                self.samples = samples;
            }
        }
        Ok(true)
    }
}

struct Index {
    store: Box<dyn ByteSource + Send + Sync>,
    info: StreamInfo,
    count: u64,
    /// Evenly spread over the segments, from the first on.
    checkpoints: Vec<Cursor>,
    /// Where reads ended. It is locked only to take one or put one in.
    recent: Mutex<VecDeque<Cursor>>,
}

impl Index {
    fn new(
        store: Box<dyn ByteSource + Send + Sync>,
        info: StreamInfo,
        segment_reader: Box<dyn SegmentReader>,
    ) -> Result<Self> {
        let mut index =
            Self { store, info, count: 0, checkpoints: Vec::new(), recent: Mutex::default() };
        let mut cursor = Cursor { first: 0, samples: 0, offset: None, rest: segment_reader };
        let mut anomalies = Anomalies::default();
        let mut has_gaps = false;
        let mut spacing = 1;
        let mut segments = 0_u64;
        while cursor.advance(&index, &mut anomalies)? {
            has_gaps |= cursor.offset.is_none();
            if segments.is_multiple_of(spacing) {
                if index.checkpoints.len() == MAX_CHECKPOINTS {
                    index.checkpoints = index.checkpoints.into_iter().step_by(2).collect();
                    spacing *= 2;
                }
                index.checkpoints.push(cursor.clone());
            }
            segments += 1;
        }
        index.count = cursor.first;
        index.info.warnings.extend(anomalies.warnings_before(u64::MAX));
        if has_gaps {
            index.info.allow_for_zeros();
        }
        Ok(index)
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<Cursor>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The segment that holds `sample`. If it is no checkpoint, `cursor` is moved to it.
    fn find<'a>(&'a self, sample: u64, cursor: &'a mut Option<Cursor>) -> Result<&'a Cursor> {
        let checkpoint = &self.checkpoints
            [self.checkpoints.partition_point(|checkpoint| checkpoint.first <= sample) - 1];
        if sample < checkpoint.end() {
            return Ok(checkpoint);
        }
        let on_the_way = |cursor: &Cursor| (checkpoint.first..=sample).contains(&cursor.first);
        let start = cursor.take().filter(on_the_way).unwrap_or_else(|| {
            let recent = self.recent();
            let candidates = recent.iter().filter(|cursor| on_the_way(cursor));
            candidates.max_by_key(|cursor| cursor.first).unwrap_or(checkpoint).clone()
        });
        let cursor = cursor.insert(start);
        while cursor.end() <= sample {
            if !cursor.advance(self, &mut Anomalies::default())? {
                return Err(damaged("it has changed since it was opened"));
            }
        }
        Ok(cursor)
    }

    fn remember(&self, cursor: Cursor) {
        let mut recent = self.recent();
        recent.truncate(MAX_RECENT - 1);
        recent.push_front(cursor);
    }
}

/// All the channels of interleaved segments, or one of planar segments.
struct Stored {
    index: Arc<Index>,
    plane: u64,
}

impl Records for Stored {
    fn element(&self) -> ElementType {
        self.index.info.encoding.element
    }

    fn channels(&self) -> usize {
        if self.index.info.is_planar { 1 } else { self.index.info.channels }
    }

    fn count(&self) -> Option<u64> {
        Some(self.index.count)
    }

    fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize> {
        let Index { store, info, count, .. } = &*self.index;
        let size = self.record_size();
        let stored_size = info.encoding.stored_len(size);
        let wanted = count.saturating_sub(start).min((buffer.len() / size) as u64) as usize;
        let mut cursor = None;
        let mut done = 0;
        while done < wanted {
            let next = start + done as u64;
            let segment = self.index.find(next, &mut cursor)?;
            let records = (segment.end() - next).min((wanted - done) as u64) as usize;
            let piece = &mut buffer[done * size..][..records * size];
            if let Some(offset) = segment.offset {
                let skipped = self.plane * segment.samples + (next - segment.first);
                let stored = &mut piece[..records * stored_size];
                let offset = offset + skipped * stored_size as u64;
                if let Some(header) = &info.second_header {
                    header.check(&**store, offset..offset + stored.len() as u64)?;
                }
                if store.read_at(offset, stored)? < stored.len() {
                    return Err(cut_short("it ends too early"));
                }
                info.encoding.decode(piece);
            } else {
                piece.fill(0);
            }
            done += records;
        }
        if let Some(cursor) = cursor {
            self.index.remember(cursor);
        }
        Ok(wanted)
    }
}
