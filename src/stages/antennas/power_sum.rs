//! Sums of powers over channels or frames: `sum(abs(map).^2, 3)`.
//!
//! Later steps take complex cells, so a sum is held as its root, with no imaginary part.

use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::values::{CellFunction, Unit};
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::stage::Stage;
use crate::device::{Device, Memory};
use crate::dsp::{ChannelPasses, channel_passes};

/// Adds the step that sums the powers of a frame's pages `k`, `k + kept`, … into its channel `k`.
pub(crate) fn add_power_sum(graph: &mut Graph, maps: Slot, kept: usize) -> Result<Slot> {
    let (read, precision) = (graph.layout(maps), graph.precision);
    assert!(read.channels.is_multiple_of(kept), "every channel sums as many pages");
    let layout = Layout { element: precision.complex(), channels: kept, ..read };
    graph.add(Step::with_function(&[maps], layout, move |device, function| {
        let passes = channel_passes(device, precision)?;
        Ok((Box::new(PowerSum { kept, function, passes }), None))
    }))
}

struct PowerSum {
    kept: usize,
    function: CellFunction,
    passes: Box<dyn ChannelPasses>,
}

impl Stage for PowerSum {
    fn run(&mut self, maps: &[Input<'_>], sums: AnyOutput<'_>) -> Result<()> {
        self.passes.sum_powers(maps[0], self.kept, self.function, sums)
    }
}

/// The same sum over a stream of any length, which comes chunk by chunk. It is kept in double.
pub(crate) struct PowerTotal {
    shape: [usize; 2],
    kept: usize,
    pages: usize,
    passes: Box<dyn ChannelPasses>,
    /// The first holds the total, and after it a chunk's sum. Their sum goes to the second.
    memories: [Memory; 2],
}

impl PowerTotal {
    /// For pages of this `shape` on `device`, which are summed into `kept` channels.
    pub fn new(device: &Device, shape: [usize; 2], kept: usize) -> Result<Self> {
        let element = Precision::Double.complex();
        let bytes = checked_bytes(&[shape[0], shape[1], kept, 2], element.size())?;
        let memories = [Memory::zeros(device, bytes)?, Memory::zeros(device, bytes)?];
        let passes = channel_passes(device, Precision::Double)?;
        Ok(Self { shape, kept, pages: 0, passes, memories })
    }

    /// Adds the powers of the pages `k`, `k + kept`, … to channel `k`.
    pub fn add(&mut self, maps: Input<'_>) -> Result<()> {
        let Self { shape, kept, .. } = *self;
        let (pages, function) = (maps.view().shape[2], Unit::Complex.into());
        assert!(pages.is_multiple_of(kept), "every channel sums as many pages");
        let [present, next] = &mut self.memories;
        let mut terms = pages_of(present, shape, 2 * kept)?;
        self.passes.sum_powers(maps, kept, function, terms.slice(2, kept..2 * kept))?;
        self.passes.sum_powers(terms.into_input(), kept, function, pages_of(next, shape, kept)?)?;
        self.memories.swap(0, 1);
        self.pages += pages / kept;
        Ok(())
    }

    /// How many pages each channel has summed.
    pub fn pages(&self) -> usize {
        self.pages
    }

    /// The roots of the sums so far, on the device.
    pub fn total(&mut self) -> Result<Input<'_>> {
        if self.pages == 0 {
            return Err(Error::invalid("there is no frame to sum"));
        }
        Ok(pages_of(&mut self.memories[0], self.shape, self.kept)?.into_input())
    }
}

fn pages_of(memory: &mut Memory, shape: [usize; 2], pages: usize) -> Result<AnyOutput<'_>> {
    memory.output(Precision::Double.complex(), [shape[0], shape[1], pages], COLUMN_MAJOR)
}
