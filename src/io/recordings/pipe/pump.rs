//! Turns what comes through a pipe into interleaved records, as soon as it comes.

use super::feed::{Feed, check_held};
use crate::base::error::Result;
use crate::device::stage::chunks;
use crate::io::recordings::findings::{Findings, Oddity};
use crate::io::recordings::segments::{Description, Facts, Segment};
use crate::io::recordings::store::Forward;

const PIECE_BYTES: usize = 256 << 10;

/// Returns at the pipe's end, or when nobody reads the feed any more.
pub(super) fn run(
    mut store: Forward,
    (mut facts, mut walk): Description,
    feed: &Feed,
) -> Result<()> {
    if facts.is_planar {
        // Whether frames will be dropped is not known beforehand.
        facts.allow_for_zeros();
    }
    feed.publish(&facts);
    let mut pump = Pump { feed, facts, findings: Findings::default(), piece: Vec::new() };
    while let Some(segment) = walk.next(&store, &mut pump.findings)? {
        match segment {
            Segment::Interleaved { offset, len } => pump.interleaved(&mut store, offset, len)?,
            Segment::Planar { offset, samples } => pump.planar(&mut store, offset, samples)?,
            Segment::Dropped(samples) => pump.zeros(samples)?,
        }
    }
    feed.push(&[], &pump.findings)
}

struct Pump<'a> {
    feed: &'a Feed,
    facts: Facts,
    findings: Findings,
    piece: Vec<u8>,
}

impl Pump<'_> {
    fn records_in_piece(&self) -> usize {
        PIECE_BYTES.div_ceil(self.facts.record_size())
    }

    fn interleaved(&mut self, store: &mut Forward, offset: u64, len: Option<u64>) -> Result<()> {
        let size = self.facts.stored_record_size();
        let mut done = 0;
        loop {
            let left = len.map_or(u64::MAX, |len| len - done);
            let wanted = left.min((self.records_in_piece() * size) as u64) as usize;
            let arrived = store.arrived(offset + done, wanted.min(size))?;
            let present = arrived.len().min(wanted);
            if present < size {
                self.findings.note_end(len, done + present as u64, size);
                return Ok(());
            }
            let whole = present / size * size;
            self.piece.clear();
            self.piece.extend_from_slice(&arrived[..whole]);
            self.decode_and_push()?;
            done += whole as u64;
        }
    }

    fn planar(&mut self, store: &mut Forward, offset: u64, samples: u64) -> Result<()> {
        let len = samples * self.facts.stored_record_size() as u64;
        check_held(len)?;
        let arrived = store.arrived(offset, len as usize)?;
        let Some(frame) = arrived.get(..len as usize) else {
            self.findings.note(Oddity::PartialFrame, arrived.len().max(1) as u64);
            return Ok(());
        };
        let size = self.facts.encoding.stored_size();
        for range in chunks(samples as usize, self.records_in_piece()) {
            self.piece.clear();
            for sample in range {
                for channel in 0..self.facts.channels {
                    let place = channel * samples as usize + sample;
                    self.piece.extend_from_slice(&frame[place * size..][..size]);
                }
            }
            self.decode_and_push()?;
        }
        Ok(())
    }

    fn zeros(&mut self, samples: u64) -> Result<()> {
        self.findings.note(Oddity::Dropped, samples);
        for range in chunks(samples as usize, self.records_in_piece()) {
            self.piece.clear();
            self.piece.resize(range.len() * self.facts.record_size(), 0);
            self.push()?;
        }
        Ok(())
    }

    fn decode_and_push(&mut self) -> Result<()> {
        let records = self.piece.len() / self.facts.stored_record_size();
        self.piece.resize(records * self.facts.record_size(), 0);
        self.facts.encoding.decode(&mut self.piece);
        self.push()
    }

    fn push(&mut self) -> Result<()> {
        self.findings.position += (self.piece.len() / self.facts.record_size()) as u64;
        self.feed.push(&self.piece, &self.findings)
    }
}
