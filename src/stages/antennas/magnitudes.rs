//! Turns stored real maps back into magnitudes, so that their channels' powers can be summed.

use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{HostTransfer, Memory};
use crate::dsp::{HostCopy, Passes, passes};

/// Adds the step from real `maps` in this `unit` to complex cells with no imaginary part.
pub(crate) fn add_magnitudes(graph: &mut Graph, maps: Slot, unit: Unit) -> Result<Slot> {
    let precision = graph.precision;
    let layout = Layout { element: precision.complex(), ..graph.layout(maps) };
    graph.add(Step::new(&[maps], layout, move |device| {
        Ok(Box::new(Magnitudes {
            unit,
            host_copy: HostCopy::new(device)?,
            transfer: HostTransfer::new(device)?,
            page: Memory::empty(device),
            passes: passes(device, precision),
        }))
    }))
}

/// It works on the host, where a stored map comes from.
struct Magnitudes {
    unit: Unit,
    host_copy: HostCopy,
    transfer: HostTransfer,
    page: Memory,
    passes: Box<dyn Passes>,
}

impl Stage for Magnitudes {
    fn run(&mut self, maps: &[Input<'_>], mut magnitudes: AnyOutput<'_>) -> Result<()> {
        for page in chunks(magnitudes.view().shape[2], 1) {
            let mut cells = self.host_copy.of(maps[0].slice(2, page.clone()))?;
            cells.mapv_inplace(|cell| self.unit.amplitude(cell.re).into());
            let cells = self.transfer.upload((&cells).into(), &mut self.page)?;
            self.passes.map(cells, Unit::Complex.into(), magnitudes.slice(2, page))?;
        }
        Ok(())
    }
}
