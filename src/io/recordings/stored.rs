//! Records that can be read in any order: in a file, or in memory.
//!
//! Only some segments' places are kept. The others are found again by walking on from those.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::channel::Records;
use super::findings::{Findings, Oddity};
use super::segments::{Description, Facts, Segment, Walk};
use super::store::Store;
use super::{Channel, Recording, checked_channels};
use crate::array::ElementType;
use crate::base::error::Result;
use crate::io::encoding::{cut_short, damaged};

const MAX_MARKS: usize = 4096;
/// Enough for each thread that reads in order to go on from where it was.
const MAX_RECENT: usize = 64;

pub(super) fn open(
    name: &str,
    store: impl Store + Send + Sync + 'static,
    (facts, walk): Description,
) -> Result<Recording> {
    checked_channels(facts.channels)?;
    let index = Arc::new(Index::new(Box::new(store), facts, walk)?);
    let facts = &index.facts;
    if facts.is_planar {
        let plane = |plane| Channel::new(Arc::new(Stored { index: index.clone(), plane }), 0);
        Recording::described(name, (0..facts.channels as u64).map(plane).collect(), facts)
    } else {
        let records = Stored { index: index.clone(), plane: 0 };
        Recording::described(name, Channel::each_of(records), facts)
    }
}

/// A segment, and the walk that goes on after it.
struct Cursor {
    first: u64,
    samples: u64,
    /// `None` for dropped samples.
    offset: Option<u64>,
    rest: Box<dyn Walk>,
}

impl Clone for Cursor {
    fn clone(&self) -> Self {
        Self { rest: self.rest.fork(), ..*self }
    }
}

impl Cursor {
    fn end(&self) -> u64 {
        self.first + self.samples
    }

    /// Moves to the next segment, and says whether there is one.
    fn advance(&mut self, index: &Index, findings: &mut Findings) -> Result<bool> {
        self.first = self.end();
        self.samples = 0;
        findings.position = self.first;
        let Some(segment) = self.rest.next(&*index.store, findings)? else { return Ok(false) };
        let record_size = index.facts.stored_record_size();
        let bytes_from = |offset| index.store.len().unwrap_or(0).saturating_sub(offset);
        match segment {
            Segment::Interleaved { offset, len } => {
                let present = bytes_from(offset).min(len.unwrap_or(u64::MAX));
                self.offset = Some(offset);
                self.samples = present / record_size as u64;
                findings.position = self.end();
                findings.note_end(len, present, record_size);
            }
            Segment::Planar { offset, samples } => {
                if bytes_from(offset) < samples * record_size as u64 {
                    findings.note(Oddity::PartialFrame, bytes_from(offset).max(1));
                    return Ok(false);
                }
                self.offset = Some(offset);
                self.samples = samples;
            }
            Segment::Dropped(samples) => {
                findings.note(Oddity::Dropped, samples);
                self.offset = None;
                self.samples = samples;
            }
        }
        Ok(true)
    }
}

struct Index {
    store: Box<dyn Store + Send + Sync>,
    facts: Facts,
    count: u64,
    /// Evenly spread over the segments, from the first on.
    marks: Vec<Cursor>,
    /// Where reads ended. It is locked only to take one or put one in.
    recent: Mutex<VecDeque<Cursor>>,
}

impl Index {
    fn new(store: Box<dyn Store + Send + Sync>, facts: Facts, walk: Box<dyn Walk>) -> Result<Self> {
        let mut index =
            Self { store, facts, count: 0, marks: Vec::new(), recent: Mutex::default() };
        let mut cursor = Cursor { first: 0, samples: 0, offset: None, rest: walk };
        let mut findings = Findings::default();
        let mut has_gaps = false;
        let mut spacing = 1;
        let mut segments = 0_u64;
        while cursor.advance(&index, &mut findings)? {
            has_gaps |= cursor.offset.is_none();
            if segments.is_multiple_of(spacing) {
                if index.marks.len() == MAX_MARKS {
                    index.marks = index.marks.into_iter().step_by(2).collect();
                    spacing *= 2;
                }
                index.marks.push(cursor.clone());
            }
            segments += 1;
        }
        index.count = cursor.first;
        index.facts.warnings.extend(findings.warnings_before(u64::MAX));
        if has_gaps {
            index.facts.allow_for_zeros();
        }
        Ok(index)
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<Cursor>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The segment that holds `sample`. If no mark is at it, `walker` is brought there.
    fn find<'a>(&'a self, sample: u64, walker: &'a mut Option<Cursor>) -> Result<&'a Cursor> {
        let mark = &self.marks[self.marks.partition_point(|mark| mark.first <= sample) - 1];
        if sample < mark.end() {
            return Ok(mark);
        }
        let on_the_way = |cursor: &Cursor| (mark.first..=sample).contains(&cursor.first);
        let start = walker.take().filter(on_the_way).unwrap_or_else(|| {
            let recent = self.recent();
            let candidates = recent.iter().filter(|cursor| on_the_way(cursor));
            candidates.max_by_key(|cursor| cursor.first).unwrap_or(mark).clone()
        });
        let cursor = walker.insert(start);
        while cursor.end() <= sample {
            if !cursor.advance(self, &mut Findings::default())? {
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
        self.index.facts.encoding.element
    }

    fn channels(&self) -> usize {
        if self.index.facts.is_planar { 1 } else { self.index.facts.channels }
    }

    fn count(&self) -> Option<u64> {
        Some(self.index.count)
    }

    fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize> {
        let Index { store, facts, count, .. } = &*self.index;
        let size = self.record_size();
        let stored_size = facts.encoding.stored_len(size);
        let wanted = count.saturating_sub(start).min((buffer.len() / size) as u64) as usize;
        let mut walker = None;
        let mut done = 0;
        while done < wanted {
            let next = start + done as u64;
            let segment = self.index.find(next, &mut walker)?;
            let records = (segment.end() - next).min((wanted - done) as u64) as usize;
            let piece = &mut buffer[done * size..][..records * size];
            if let Some(offset) = segment.offset {
                let skipped = self.plane * segment.samples + (next - segment.first);
                let stored = &mut piece[..records * stored_size];
                if store.read_at(offset + skipped * stored_size as u64, stored)? < stored.len() {
                    return Err(cut_short("it ends too early"));
                }
                facts.encoding.decode(piece);
            } else {
                piece.fill(0);
            }
            done += records;
        }
        if let Some(cursor) = walker {
            self.index.remember(cursor);
        }
        Ok(wanted)
    }
}
