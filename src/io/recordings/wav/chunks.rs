//! The chunks of a RIFF file, and the samples in those that are called `data`.

use super::kiwi::Clock;
use crate::base::error::Result;
use crate::io::encoding::Endian::Little;
use crate::io::recordings::findings::{Findings, Oddity};
use crate::io::recordings::segments::{Segment, Walk};
use crate::io::recordings::store::Store;

/// No field that is read lies further into its chunk.
const FIELDS_LEN: u64 = 40;
const HEADER_LEN: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub id: [u8; 4],
    pub start: u64,
    pub len: u64,
}

impl Chunk {
    /// The chunk whose header is at `offset`, if that is one. A second file's start is none.
    pub fn at(store: &dyn Store, offset: u64) -> Result<Option<Self>> {
        let mut header = [0; HEADER_LEN];
        let is_whole = store.read_at(offset, &mut header)? == HEADER_LEN;
        let id = std::array::from_fn(|index| header[index]);
        let is_name = id.iter().all(|letter| (b' '..=b'~').contains(letter));
        let len = Little.number::<u32>(&header, 4).into();
        let is_chunk = is_whole && is_name && !matches!(&id, b"RIFF" | b"RF64");
        Ok(is_chunk.then_some(Self { id, start: offset + HEADER_LEN as u64, len }))
    }

    /// An odd size is followed by a pad byte.
    pub fn end(&self) -> u64 {
        self.start + self.len.next_multiple_of(2)
    }

    pub fn fields(&self, store: &dyn Store) -> Result<Vec<u8>> {
        store.bytes_at(self.start, self.len.min(FIELDS_LEN) as usize)
    }
}

/// The samples of every data chunk.
#[derive(Clone)]
pub(super) struct DataChunks {
    /// The first data chunk, until it has been given.
    pub first: Option<Chunk>,
    pub offset: u64,
    pub record_size: u64,
    pub clock: Clock,
}

impl DataChunks {
    fn next_data(&mut self, store: &dyn Store, findings: &mut Findings) -> Result<Option<Chunk>> {
        while let Some(chunk) = Chunk::at(store, self.offset)? {
            if &chunk.id == b"data" {
                return Ok(Some(chunk));
            }
            let fields = chunk.fields(store)?;
            if &chunk.id == b"kiwi" {
                findings.note(Oddity::Break, self.clock.jumps_at(&fields).into());
            }
            // What only looks like a chunk's header would hide the samples after it.
            let last_byte = (chunk.start + chunk.len).saturating_sub(1).max(chunk.start);
            if chunk.len > 0 && store.bytes_at(last_byte, 1)?.is_empty() {
                findings.note(Oddity::Surplus, 1);
                return Ok(None);
            }
            self.offset = chunk.end();
        }
        findings.note(Oddity::Surplus, store.bytes_at(self.offset, 1)?.len() as u64);
        Ok(None)
    }
}

impl Walk for DataChunks {
    fn next(&mut self, store: &dyn Store, findings: &mut Findings) -> Result<Option<Segment>> {
        let chunk = match self.first.take() {
            None => self.next_data(store, findings)?,
            first => first,
        };
        Ok(chunk.map(|chunk| {
            self.offset = chunk.end();
            self.clock.count(chunk.len / self.record_size);
            Segment::Interleaved { offset: chunk.start, len: Some(chunk.len) }
        }))
    }
}
