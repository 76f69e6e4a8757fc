//! The chunks of a RIFF file, and the samples in those that are called `data`.

use super::kiwi::Clock;
use crate::base::error::Result;
use crate::io::encoding::Endian::Little;
use crate::io::recordings::anomalies::{Anomalies, Anomaly};
use crate::io::recordings::bytes::ByteSource;
use crate::io::recordings::segments::{Segment, SegmentReader};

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
    /// The chunk whose header is at `offset`, if that is one. The start of a second file is none.
    pub fn at(store: &dyn ByteSource, offset: u64) -> Result<Option<Self>> {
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

    pub fn fields(&self, store: &dyn ByteSource) -> Result<Vec<u8>> {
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
    fn samples_of(&mut self, data: Chunk) -> Segment {
        self.offset = data.end();
        self.clock.count(data.len / self.record_size);
        Segment::Interleaved { offset: data.start, len: Some(data.len) }
    }
}

impl SegmentReader for DataChunks {
    fn next(
        &mut self,
        store: &dyn ByteSource,
        anomalies: &mut Anomalies,
    ) -> Result<Option<Segment>> {
        if let Some(first) = self.first.take() {
            return Ok(Some(self.samples_of(first)));
        }
        while let Some(chunk) = Chunk::at(store, self.offset)? {
            if &chunk.id == b"data" {
                return Ok(Some(self.samples_of(chunk)));
            }
            let fields = chunk.fields(store)?;
            // A chunk that runs past the end is stray bytes, which may hide samples.
            let last_byte = (chunk.start + chunk.len).saturating_sub(1).max(chunk.start);
            if chunk.len > 0 && store.bytes_at(last_byte, 1)?.is_empty() {
                anomalies.record(Anomaly::Surplus, 1);
                return Ok(None);
            }
            self.offset = chunk.end();
            if &chunk.id == b"kiwi" {
                match self.clock.dropped_before(&fields) {
                    Some(0) => {}
                    Some(samples) => return Ok(Some(Segment::Dropped(samples))),
                    None => anomalies.record(Anomaly::Break, 1),
                }
            }
        }
        anomalies.record(Anomaly::Surplus, store.bytes_at(self.offset, 1)?.len() as u64);
        Ok(None)
    }
}
