//! A dataset of an HDF5 file as channels, read block by block.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::channel::{Records, Tuning};
use super::matrix::{self, Axes};
use super::segments::StreamInfo;
use super::{Channel, Recording, checked_channels};
use crate::array::{AnyArray, ElementType, Order};
use crate::base::error::Result;
use crate::io::arrays::choice;
use crate::io::arrays::hdf5::Dataset;
use crate::io::encoding::{Encoding, Endian};
use crate::io::name::{Kind, Source};

/// A chunk is unpacked whole for each read that touches it, so a block is of whole chunks.
const LEAST_BLOCK_BYTES: usize = 2 << 20;
/// One for each thread that reads.
const MAX_BLOCKS: usize = 16;
/// Past this only the newest blocks stay, which are two for frames that overlap.
const MAX_KEPT_BYTES: usize = 32 << 20;

pub(super) fn open(source: &Source) -> Result<Recording> {
    let variable = choice::choose(source)?;
    if !variable.is_numeric() {
        return Err(variable.load().expect_err("only numbers load"));
    }
    let dataset = Arc::new(Dataset::open(&source.path, &variable.name)?);
    let Axes { samples, channels, is_planar } = Axes::of(&dataset.shape, Order::RowMajor)?;
    checked_channels(channels)?;
    let shape = &dataset.shape;
    let time_axis = shape.iter().position(|&len| len as u64 == samples);
    let channel_axis = shape.iter().position(|&len| len == channels).filter(|_| is_planar);
    let blocks = |plane: Option<usize>| {
        let interleaved = if plane.is_some() { 1 } else { channels };
        let chunk_len = time_axis.map_or(1, |axis| dataset.chunk_len(axis));
        let least = LEAST_BLOCK_BYTES.div_ceil(interleaved * dataset.element.size()) as u64;
        Blocks {
            dataset: dataset.clone(),
            time_axis,
            plane: channel_axis.zip(plane),
            interleaved,
            samples,
            block_len: least.next_multiple_of(chunk_len),
            kept: Mutex::default(),
        }
    };
    let all = match is_planar {
        true => (0..channels).flat_map(|plane| Channel::each_of(blocks(Some(plane)))).collect(),
        false => Channel::each_of(blocks(None)),
    };
    let tuning = Tuning {
        sample_rate: dataset.attribute(&["sample_rate", "samp_rate"]),
        carrier: dataset.attribute(&["carrier", "center_frequency", "center_freq"]),
        ..Tuning::default()
    };
    let elements = matrix::unscaled(Kind::Hdf5, Encoding::plain(dataset.element, Endian::NATIVE));
    let info = StreamInfo { tuning: tuning.without_placeholders(), ..elements };
    Recording::described(&source.to_string(), all, &info)
}

struct Blocks {
    dataset: Arc<Dataset>,
    /// A scalar has none.
    time_axis: Option<usize>,
    /// The axis and the index of the one channel that is read, if not all are.
    plane: Option<(usize, usize)>,
    interleaved: usize,
    samples: u64,
    block_len: u64,
    /// The newest blocks, each after its first sample.
    kept: Mutex<VecDeque<(u64, Arc<AnyArray>)>>,
}

impl Blocks {
    fn kept(&self) -> MutexGuard<'_, VecDeque<(u64, Arc<AnyArray>)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn block(&self, first: u64) -> Result<Arc<AnyArray>> {
        if let Some((_, block)) = self.kept().iter().find(|(start, _)| *start == first) {
            return Ok(block.clone());
        }
        let mut counts = self.dataset.shape.clone();
        let mut starts = vec![0; counts.len()];
        if let Some(axis) = self.time_axis {
            starts[axis] = first;
            counts[axis] = self.block_len.min(self.samples - first) as usize;
        }
        if let Some((axis, index)) = self.plane {
            starts[axis] = index as u64;
            counts[axis] = 1;
        }
        let block = Arc::new(self.dataset.read(&starts, &counts)?);
        let room = (MAX_KEPT_BYTES / block.bytes().len()).clamp(2, MAX_BLOCKS);
        let mut kept = self.kept();
        kept.truncate(room - 1);
        kept.push_front((first, block.clone()));
        Ok(block)
    }
}

impl Records for Blocks {
    fn element(&self) -> ElementType {
        self.dataset.element
    }

    fn channels(&self) -> usize {
        self.interleaved
    }

    fn count(&self) -> Option<u64> {
        Some(self.samples)
    }

    fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize> {
        let size = self.record_size();
        let wanted = self.samples.saturating_sub(start).min((buffer.len() / size) as u64) as usize;
        let mut done = 0;
        while done < wanted {
            let next = start + done as u64;
            let skipped = next % self.block_len;
            let block = self.block(next - skipped)?;
            let rest = &block.bytes()[skipped as usize * size..];
            let len = rest.len().min((wanted - done) * size);
            buffer[done * size..][..len].copy_from_slice(&rest[..len]);
            done += len / size;
        }
        Ok(wanted)
    }
}
