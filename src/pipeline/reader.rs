//! Reads a frame's samples from two channels, in their own sample type.

use std::ops::Range;

use rayon::prelude::*;

use super::screen::Origin;
use crate::array::{Input, checked_bytes};
use crate::base::error::Result;
use crate::device::stage::chunks;
use crate::device::{Device, HostTransfer, Memory};
use crate::io::{Channel, ChannelLayout};

/// Records are read in pieces that are still in the cache when a channel is picked out of them.
const PIECE_BYTES: usize = 256 << 10;

impl ChannelLayout {
    fn record_size(&self) -> usize {
        self.interleaved * self.element.size()
    }

    /// This channel's samples in whole `records`.
    fn samples<'a>(&self, records: Input<'a>) -> Input<'a> {
        self.scale(records.every(self.interleaved, self.position))
    }

    fn scale<'a>(&self, stored: Input<'a>) -> Input<'a> {
        stored.scaled(self.scaling.scale, self.scaling.offset)
    }
}

/// Reads `range` of a channel piece by piece, and returns how many samples there were.
pub(super) fn for_each_piece(
    channel: &Channel,
    range: Range<u64>,
    mut visit: impl FnMut(usize, Input<'_>) -> Result<()>,
) -> Result<usize> {
    let layout = channel.layout();
    let mut done = 0;
    let records_in_piece = PIECE_BYTES.div_ceil(layout.record_size());
    let mut words = vec![0u64; (records_in_piece * layout.record_size()).div_ceil(8)];
    for piece in chunks((range.end - range.start) as usize, records_in_piece) {
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..piece.len() * layout.record_size()];
        let count = channel.read(range.start + piece.start as u64, bytes)?;
        let records = Input::from_bytes(layout.element, &bytes[..count * layout.record_size()]);
        visit(done, layout.samples(records))?;
        done += count;
        if count < piece.len() {
            break;
        }
    }
    Ok(done)
}

/// Room for one frame of two channels, in host memory that the device reaches fastest.
pub(super) struct FrameBuffer {
    memory: Memory,
    /// On a GPU, for a copy of it.
    twin: Memory,
    is_uploaded: bool,
    /// The samples that it has room for, with the longest lead-in.
    capacity: usize,
    frame_len: usize,
    /// Those that it holds, with the lead-in that there was.
    len: usize,
    layouts: [ChannelLayout; 2],
    /// Whether it holds the records of a two-channel file as they are. Otherwise the channels
    /// follow one another.
    holds_records: bool,
}

impl FrameBuffer {
    pub fn new(
        channels: &[Channel; 2],
        lead_in: usize,
        frame_len: usize,
        device: &Device,
    ) -> Result<Self> {
        let layouts = channels.each_ref().map(Channel::layout);
        let capacity = lead_in + frame_len;
        let record_size = layouts[0].element.size() + layouts[1].element.size();
        let bytes = checked_bytes(&[capacity.next_multiple_of(16)], record_size)?;
        let memory = Memory::pinned(device, bytes)?;
        Ok(Self {
            memory,
            twin: Memory::empty(device),
            is_uploaded: false,
            capacity,
            frame_len,
            len: frame_len,
            layouts,
            holds_records: false,
        })
    }

    /// Reads a frame from each channel's start, and returns how many of its samples both had.
    pub fn fill(&mut self, channels: &[Channel; 2], starts: [u64; 2]) -> Result<usize> {
        let lead_in = Origin { starts, hop: 0 }.lead_in(self.capacity - self.frame_len);
        self.len = lead_in + self.frame_len;
        self.is_uploaded = false;
        let samples = self.read(channels, starts.map(|start| start - lead_in as u64))?;
        Ok(samples.saturating_sub(lead_in))
    }

    fn read(&mut self, channels: &[Channel; 2], starts: [u64; 2]) -> Result<usize> {
        self.holds_records = channels[0].shares_records_with(&channels[1])
            && self.layouts[0].interleaved == 2
            && starts[0] == starts[1];
        if self.holds_records {
            let records = 0..self.len * self.layouts[0].record_size();
            return read_in_place(
                &channels[0],
                starts[0],
                &mut self.memory.host_bytes_mut()[records],
            );
        }
        let mut shortest = self.len;
        for (index, (channel, start)) in channels.iter().zip(starts).enumerate() {
            let place = self.place_of(index);
            let own = &mut self.memory.host_bytes_mut()[place];
            let samples = if self.layouts[index].interleaved == 1 {
                read_in_place(channel, start, own)?
            } else {
                pick_out(channel, start, own)?
            };
            shortest = shortest.min(samples);
        }
        Ok(shortest)
    }

    /// The bytes of a channel that lies by itself.
    fn place_of(&self, channel: usize) -> Range<usize> {
        let first = channel * self.capacity.next_multiple_of(16) * self.layouts[0].element.size();
        first..first + self.len * self.layouts[channel].element.size()
    }

    pub fn upload(&mut self, transfer: &mut HostTransfer) -> Result<()> {
        transfer.upload(self.memory.host_bytes().into(), &mut self.twin)?;
        self.is_uploaded = true;
        Ok(())
    }

    /// Each ends with the frame.
    pub fn signals(&self) -> [Input<'_>; 2] {
        self.signals_in(&self.memory)
    }

    /// The same on the GPU, if this frame has been uploaded.
    pub fn twins(&self) -> Option<[Input<'_>; 2]> {
        self.is_uploaded.then(|| self.signals_in(&self.twin))
    }

    fn signals_in<'m>(&self, memory: &'m Memory) -> [Input<'m>; 2] {
        [0, 1].map(|index| {
            let layout = self.layouts[index];
            let records = 0..self.len * layout.record_size();
            match self.holds_records {
                true => layout.samples(memory.vector(layout.element, records)),
                false => layout.scale(memory.vector(layout.element, self.place_of(index))),
            }
        })
    }
}

/// Fills `records` from sample `start` on, and returns how many there were.
fn read_in_place(channel: &Channel, start: u64, records: &mut [u8]) -> Result<usize> {
    let record_size = channel.layout().record_size();
    in_pieces(channel, records, record_size, |first, piece| channel.read(start + first, piece))
}

/// The same for a channel's own `samples`, out of records that hold others too.
fn pick_out(channel: &Channel, start: u64, samples: &mut [u8]) -> Result<usize> {
    let size = channel.layout().element.size();
    in_pieces(channel, samples, size, |first, own| {
        let range = start + first..start + first + (own.len() / size) as u64;
        for_each_piece(channel, range, |done, piece| {
            piece.pack_into(&mut own[done * size..][..piece.view().packed_bytes()]);
            Ok(())
        })
    })
}

/// Has `read` fill each piece of `items`, given its first item's number, and adds up its counts.
///
/// A piece stays cached while its byte order is changed. Those of a file are read side by side.
fn in_pieces(
    channel: &Channel,
    items: &mut [u8],
    item_size: usize,
    read: impl Fn(u64, &mut [u8]) -> Result<usize> + Sync,
) -> Result<usize> {
    let in_piece = PIECE_BYTES.div_ceil(item_size);
    let read = |(index, piece): (usize, &mut [u8])| read((index * in_piece) as u64, piece);
    match channel.samples() {
        Some(_) => items.par_chunks_mut(in_piece * item_size).enumerate().map(read).sum(),
        None => items.chunks_mut(in_piece * item_size).enumerate().map(read).sum(),
    }
}
