//! The captures of Texas Instruments' DCA1000, as its report SWRA581 lays them out.
//!
//! The 16-bit numbers come in groups of one I for each LVDS lane, and then one Q for each. With two
//! lanes that is I0 I1 Q0 Q1. This module pairs them again, in the order of the stream.

use std::sync::Arc;

use super::Channel;
use super::channel::Records;
use crate::array::ElementType;
use crate::base::error::Result;

const MAX_LANES: usize = 4;
const NUMBER_SIZE: usize = size_of::<i16>();
const SAMPLE_SIZE: usize = 2 * NUMBER_SIZE;

/// The `channels` that are interleaved in the stream. Each record of `groups` is one group.
pub(super) fn pair(groups: Channel, channels: usize) -> Vec<Channel> {
    let lanes = groups.layout().interleaved;
    Channel::each_of(Lanes { groups: groups.records(), lanes, channels })
}

struct Lanes {
    groups: Arc<dyn Records>,
    lanes: usize,
    channels: usize,
}

impl Lanes {
    /// Fills `buffer` with whole groups, paired. Returns how many bytes.
    fn read_groups(&self, first: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.groups.read(first, buffer)? * self.lanes * SAMPLE_SIZE;
        let (numbers, _) = buffer[..len].as_chunks_mut::<NUMBER_SIZE>();
        if self.lanes == 2 {
            numbers.as_chunks_mut::<4>().0.iter_mut().for_each(|group| group.swap(1, 2));
        } else {
            for group in numbers.as_chunks_mut::<{ 2 * MAX_LANES }>().0 {
                *group = [0, 4, 1, 5, 2, 6, 3, 7].map(|index| group[index]);
            }
        }
        Ok(len)
    }
}

impl Records for Lanes {
    fn element(&self) -> ElementType {
        self.groups.element()
    }

    fn channels(&self) -> usize {
        self.channels
    }

    fn count(&self) -> Option<u64> {
        Some(self.groups.count()? * self.lanes as u64 / self.channels as u64)
    }

    fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize> {
        let (record_size, group_size) = (self.record_size(), self.lanes * SAMPLE_SIZE);
        let wanted = buffer.len() / record_size * record_size;
        let mut done = 0;
        while done < wanted {
            let byte = start.saturating_mul(record_size as u64).saturating_add(done as u64);
            let (group, skipped) = (byte / group_size as u64, (byte % group_size as u64) as usize);
            let rest = &mut buffer[done..wanted];
            let len = if skipped == 0 && rest.len() >= group_size {
                self.read_groups(group, rest)?
            } else {
                // The range starts or ends within this group.
                let mut whole = [0; MAX_LANES * SAMPLE_SIZE];
                let present = self.read_groups(group, &mut whole[..group_size])?;
                let len = present.saturating_sub(skipped).min(rest.len());
                rest[..len].copy_from_slice(&whole[skipped..][..len]);
                len
            };
            if len == 0 {
                break;
            }
            done += len;
        }
        Ok(done / record_size)
    }

    fn release_before(&self, record: u64) {
        self.groups.release_before(record.saturating_mul(self.channels as u64) / self.lanes as u64);
    }

    fn late_warning(&self) -> Option<String> {
        self.groups.late_warning()
    }
}
