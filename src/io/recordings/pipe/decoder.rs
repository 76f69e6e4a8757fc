//! Turns what comes through a pipe into interleaved records, as soon as it comes.

use super::buffer::{PipeBuffer, check_held};
use crate::base::error::Result;
use crate::device::stage::chunks;
use crate::io::recordings::anomalies::{Anomalies, Anomaly};
use crate::io::recordings::bytes::PipeBytes;
use crate::io::recordings::segments::{Layout, Segment, StreamInfo};

const PIECE_BYTES: usize = 256 << 10;

/// Returns at the pipe's end, or when nobody reads the buffer any more.
pub(super) fn run(
    mut store: PipeBytes,
    (mut info, mut segment_reader): Layout,
    buffer: &PipeBuffer,
) -> Result<()> {
    if info.is_planar {
        // Whether frames will be dropped is not known beforehand.
        info.allow_for_zeros();
    }
    buffer.publish(&info);
    let mut decoder = Decoder { buffer, info, anomalies: Anomalies::default(), piece: Vec::new() };
    while let Some(segment) = segment_reader.next(&store, &mut decoder.anomalies)? {
        match segment {
            Segment::Interleaved { offset, len } => decoder.interleaved(&mut store, offset, len)?,
            Segment::Planar { offset, samples } => decoder.planar(&mut store, offset, samples)?,
            Segment::Dropped(samples) => decoder.zeros(samples)?,
        }
    }
    buffer.push(&[], &decoder.anomalies)
}

struct Decoder<'a> {
    buffer: &'a PipeBuffer,
    info: StreamInfo,
    anomalies: Anomalies,
    piece: Vec<u8>,
}

impl Decoder<'_> {
    fn records_in_piece(&self) -> usize {
        PIECE_BYTES.div_ceil(self.info.record_size())
    }

    fn interleaved(&mut self, store: &mut PipeBytes, offset: u64, len: Option<u64>) -> Result<()> {
        let size = self.info.stored_record_size();
        let mut done = 0;
        loop {
            let left = len.map_or(u64::MAX, |len| len - done);
            let wanted = left.min((self.records_in_piece() * size) as u64) as usize;
            let arrived = store.arrived(offset + done, wanted.min(size))?;
            let present = arrived.len().min(wanted);
            if present < size {
                self.anomalies.record_end(len, done + present as u64, size);
                return Ok(());
            }
            let whole = present / size * size;
            self.piece.clear();
            self.piece.extend_from_slice(&arrived[..whole]);
            if let Some(header) = &self.info.second_header {
                header.check(store, offset + done..offset + done + whole as u64)?;
            }
            self.decode_and_push()?;
            done += whole as u64;
        }
    }

    fn planar(&mut self, store: &mut PipeBytes, offset: u64, samples: u64) -> Result<()> {
        let len = samples * self.info.stored_record_size() as u64;
        check_held(len)?;
        let arrived = store.arrived(offset, len as usize)?;
        let Some(frame) = arrived.get(..len as usize) else {
            self.anomalies.record(Anomaly::PartialFrame, arrived.len().max(1) as u64);
            return Ok(());
        };
        let size = self.info.encoding.stored_size();
        for range in chunks(samples as usize, self.records_in_piece()) {
            self.piece.clear();
            for sample in range {
                for channel in 0..self.info.channels {
                    let place = channel * samples as usize + sample;
                    self.piece.extend_from_slice(&frame[place * size..][..size]);
                }
            }
            self.decode_and_push()?;
        }
        Ok(())
    }

    fn zeros(&mut self, samples: u64) -> Result<()> {
        self.anomalies.record(Anomaly::Dropped, samples);
        for range in chunks(samples as usize, self.records_in_piece()) {
            self.piece.clear();
            self.piece.resize(range.len() * self.info.record_size(), 0);
            self.push()?;
        }
        Ok(())
    }

    fn decode_and_push(&mut self) -> Result<()> {
        let records = self.piece.len() / self.info.stored_record_size();
        self.piece.resize(records * self.info.record_size(), 0);
        self.info.encoding.decode(&mut self.piece);
        self.push()
    }

    fn push(&mut self) -> Result<()> {
        self.anomalies.position += (self.piece.len() / self.info.record_size()) as u64;
        self.buffer.push(&self.piece, &self.anomalies)
    }
}
