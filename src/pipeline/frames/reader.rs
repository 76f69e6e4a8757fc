//! Reads a frame's samples from its channels, in their own sample type.

use std::ops::Range;

use rayon::prelude::*;

use super::{Batch, Framing, Origin};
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

/// Room for one frame of all channels, in host memory that the device reaches fastest.
pub(in crate::pipeline) struct FrameBuffer {
    memory: Memory,
    /// On a GPU, for a copy of it.
    device_copy: Memory,
    is_uploaded: bool,
    channels: Vec<Room>,
    longest_lead_in: usize,
    /// That of the frame which it holds.
    lead_in: usize,
    /// Whether it holds a file's records as they are. Otherwise the channels follow one another.
    holds_records: bool,
}

/// Where one channel lies in a [`FrameBuffer`].
struct Room {
    layout: ChannelLayout,
    frame_len: usize,
    first_byte: usize,
}

impl FrameBuffer {
    pub fn new(framing: &Framing<Channel>, device: &Device) -> Result<Self> {
        let (mut channels, mut bytes) = (Vec::new(), 0);
        for (index, channel) in framing.signals().iter().enumerate() {
            let (layout, frame_len) = (channel.layout(), framing.cut().len_of(index));
            channels.push(Room { layout, frame_len, first_byte: bytes });
            let capacity = (framing.lead_in + frame_len).next_multiple_of(16);
            bytes += checked_bytes(&[capacity], layout.element.size())?;
        }
        Ok(Self {
            memory: Memory::pinned(device, checked_bytes(&[bytes], 1)?)?,
            device_copy: Memory::empty(device),
            is_uploaded: false,
            channels,
            longest_lead_in: framing.lead_in,
            lead_in: 0,
            holds_records: false,
        })
    }

    /// Reads the frame at `origin`, and returns how many of its samples are missing.
    pub fn fill(&mut self, channels: &[Channel], origin: Origin) -> Result<usize> {
        self.lead_in = origin.lead_in(self.longest_lead_in);
        self.is_uploaded = false;
        let first = &self.channels[0];
        self.holds_records = first.layout.interleaved == channels.len()
            && channels.iter().all(|channel| channel.shares_records_with(&channels[0]))
            && self.channels.iter().all(|room| room.frame_len == first.frame_len)
            && origin.starts[0] == origin.starts[1];

        let mut missing = 0;
        let count = if self.holds_records { 1 } else { channels.len() };
        for (index, channel) in channels.iter().enumerate().take(count) {
            let (room, start) =
                (&self.channels[index], origin.start_of(index) - self.lead_in as u64);
            let bytes = self.bytes_of(room);
            let bytes = &mut self.memory.host_bytes_mut()[bytes];
            let samples = match self.holds_records || room.layout.interleaved == 1 {
                true => read_in_place(channel, start, bytes)?,
                false => pick_out(channel, start, bytes)?,
            };
            missing = missing.max(self.lead_in + room.frame_len - samples);
        }
        Ok(missing)
    }

    /// The bytes that hold a channel, with the others' samples if it holds whole records.
    fn bytes_of(&self, room: &Room) -> Range<usize> {
        let len = self.lead_in + room.frame_len;
        match self.holds_records {
            true => 0..len * room.layout.record_size(),
            false => room.first_byte..room.first_byte + len * room.layout.element.size(),
        }
    }

    pub fn upload(&mut self, transfer: &mut HostTransfer) -> Result<()> {
        transfer.upload(self.memory.host_bytes().into(), &mut self.device_copy)?;
        self.is_uploaded = true;
        Ok(())
    }

    /// The frame that it holds, which has this `index` and `origin`.
    pub fn batch(&self, index: u64, origin: Origin) -> Batch<'_> {
        Batch {
            arrays: self.signals_in(&self.memory),
            uploaded: self.is_uploaded.then(|| self.signals_in(&self.device_copy)),
            lead_in: self.lead_in,
            first_frame: index,
            origin: Some(origin),
        }
    }

    fn signals_in<'m>(&self, memory: &'m Memory) -> Vec<Input<'m>> {
        let signal = |room: &Room| {
            let stored = memory.vector(room.layout.element, self.bytes_of(room));
            let samples = if self.holds_records {
                room.layout.samples(stored)
            } else {
                room.layout.scale(stored)
            };
            samples.arranged(&[Some(0), None, None, None])
        };
        self.channels.iter().map(signal).collect()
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
