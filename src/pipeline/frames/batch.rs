//! Frames as the engine takes them: arrays of rows × columns × channels × frames.

use std::ops::Range;

use crate::array::{COLUMN_MAJOR, Input, Place, Precision, View};
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::chain::Layout;
use crate::device::stage::chunks;
use crate::device::{Device, Memory};
use crate::dsp::{Passes, passes};

/// The axis of channels, and that of frames.
pub(in crate::pipeline) const CHANNELS: usize = 2;
pub(in crate::pipeline) const FRAMES: usize = 3;

/// Consecutive frames of the caller's.
#[derive(Clone)]
pub(in crate::pipeline) struct Batch<'a> {
    /// The reference, if the task has one, and then arrays of one or more channels each.
    pub arrays: Vec<Input<'a>>,
    /// Copies of them that are on the device already.
    pub uploaded: Option<Vec<Input<'a>>>,
    /// Each frame starts with this many samples from before it.
    pub lead_in: usize,
    pub first_frame: u64,
    /// Where they were cut from long signals, if they were.
    pub origin: Option<Origin>,
}

impl<'a> Batch<'a> {
    pub fn new(arrays: Vec<Input<'a>>) -> Self {
        Self { arrays, uploaded: None, lead_in: 0, first_frame: 0, origin: None }
    }

    pub fn frames(&self) -> usize {
        self.arrays[0].view().len_of(FRAMES)
    }

    pub fn part(&self, frames: Range<usize>) -> Self {
        let narrowed = |array: &Input<'a>| array.narrowed(FRAMES, frames.clone());
        let skipped = frames.start as u64;
        Self {
            arrays: self.arrays.iter().map(narrowed).collect(),
            uploaded: self.uploaded.as_ref().map(|arrays| arrays.iter().map(narrowed).collect()),
            lead_in: self.lead_in,
            first_frame: self.first_frame + skipped,
            origin: self.origin.map(|origin| origin.after(skipped)),
        }
    }
}

/// Where frames lie in the first signal, and in each other one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pipeline) struct Origin {
    pub starts: [u64; 2],
    pub hops: [u64; 2],
}

impl Origin {
    /// The first frame's first sample in the signal with this `index`.
    pub fn start_of(&self, index: usize) -> u64 {
        self.starts[index.min(1)]
    }

    pub fn after(self, frames: u64) -> Self {
        let start =
            |role: usize| self.starts[role].saturating_add(frames.saturating_mul(self.hops[role]));
        Self { starts: [start(0), start(1)], ..self }
    }

    /// How many of the `wanted` samples before the first frame all signals have.
    pub fn lead_in(&self, wanted: usize) -> usize {
        self.starts.into_iter().fold(wanted as u64, u64::min) as usize
    }
}

/// The graph's inputs for arrays with these `views`: the reference, and all channels as one.
pub(in crate::pipeline) fn layouts(views: &[View], has_reference: bool) -> Result<Vec<Layout>> {
    let (reference, channels) = views.split_at(usize::from(has_reference));
    let joined = |views: &[View]| {
        let View { element, shape: [rows, columns, _], .. } = views[0];
        if views.iter().any(|view| view.shape[..2] != [rows, columns]) {
            return Err(Error::invalid("the channels differ in shape"));
        }
        // The narrowest type decides the default precision.
        let narrowest = views.iter().map(|view| view.element).min_by_key(|each| each.scalar.size());
        let layout = Layout::new(narrowest.unwrap_or(element), [rows, columns]);
        Ok(Layout { channels: views.iter().map(|view| view.len_of(CHANNELS)).sum(), ..layout })
    };
    [reference, channels].into_iter().filter(|views| !views.is_empty()).map(joined).collect()
}

/// Copies channels that lie apart into consecutive pages, on the device that they are on.
pub(in crate::pipeline) struct Gatherer {
    precision: Precision,
    /// For arrays on the host, and for those on the chain's device.
    tools: [(Box<dyn Passes>, Memory); 2],
}

impl Gatherer {
    pub fn new(device: &Device, precision: Precision) -> Self {
        let tools = |device: &Device| (passes(device, precision), Memory::empty(device));
        Self { precision, tools: [tools(&Device::cpu()), tools(device)] }
    }

    /// The pages of `arrays`, each of which is rows × columns × channels × frames.
    pub fn pages<'a>(&'a mut self, arrays: &[Input<'a>]) -> Result<Input<'a>> {
        if let Some(pages) = arrays[0].merged(CHANNELS).filter(|_| arrays.len() == 1) {
            return Ok(pages);
        }
        let first = arrays[0].view();
        let (passes, memory) = &mut self.tools[usize::from(first.place != Place::Host)];
        if arrays.iter().any(|array| array.view().place != memory.place()) {
            return Err(Error::invalid(
                "all channels must be on the host, or on the plan's Device",
            ));
        }
        let channels: usize = arrays.iter().map(|array| array.view().len_of(CHANNELS)).sum();
        let shape = [first.shape[0], first.shape[1], channels * first.len_of(FRAMES)];
        let mut pages = memory.output(self.precision.complex(), shape, COLUMN_MAJOR)?;
        let mut frames = pages.reborrow().pages_as_frames(channels);
        let each_channel = arrays.iter().flat_map(|array| {
            chunks(array.view().len_of(CHANNELS), 1).map(|own| array.narrowed(CHANNELS, own))
        });
        for (channel, place) in each_channel.zip(chunks(channels, 1)) {
            let copy = frames.narrowed(CHANNELS, place).merged(CHANNELS);
            let (channel, copy) = channel.merged(CHANNELS).zip(copy).expect("it is one channel");
            passes.map(channel, Unit::Complex.into(), copy)?;
        }
        Ok(pages.into_input())
    }
}
