//! The steps from two signals to their snapshots, and on to their map.

use super::{Caf, Frame};
use crate::array::ROW_MAJOR_PAGES;
use crate::base::axes::Axes;
use crate::base::error::Result;
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::Device;
use crate::stages::doppler::DopplerTransform;
use crate::stages::keystone::Keystone;

impl Frame {
    /// Adds the step that correlates the `signals` block by block.
    pub fn add_to(&self, graph: &mut Graph, signals: [Slot; 2]) -> Result<Slot> {
        let correlation = self.correlation(graph.precision)?;
        // Each block gives a row.
        let layout =
            Layout { storage: ROW_MAJOR_PAGES, ..graph.output(&signals, self.snapshot_shape()) };
        let step = Step::new(&signals, layout, move |device| correlation.stage(device));
        let step = step.points(correlation.transformed_points());
        graph.add(step.frames_in_chunk(Device::pages_in_large_chunk))
    }
}

/// A [`Caf`] with every size and weight worked out.
#[derive(Clone)]
pub(crate) struct CafSteps {
    /// With the margins of a keystone.
    pub frame: Frame,
    pub transform: DopplerTransform,
    pub keystone: Option<Keystone>,
}

impl<V> Caf<V> {
    pub(crate) fn steps(&self) -> Result<CafSteps> {
        let Self { blocks, ref lags, kind, ref spectrum, .. } = *self;
        let frame = Frame::new(blocks, lags, spectrum.rows, kind)?;
        let axes = spectrum.axes(blocks.count, frame.ncell)?;
        let axes = Axes { block_len: blocks.len, first_lag: lags.start, ..axes };
        let transform = spectrum.transform(blocks.count, axes)?;

        let keystone = |[rate, carrier]: [f64; 2]| Keystone::new(transform.clone(), rate, carrier);
        let keystone = self.keystone.map(keystone).transpose()?;
        let margin = keystone.as_ref().map_or(0, |keystone| keystone.margin as i64);
        let widened = lags.start - margin..lags.end + margin;
        Ok(CafSteps { frame: Frame::new(blocks, &widened, frame.rows, kind)?, transform, keystone })
    }
}

impl CafSteps {
    /// Returns the snapshots and the map.
    pub fn add_to(&self, graph: &mut Graph, signals: [Slot; 2]) -> Result<[Slot; 2]> {
        let snapshots = self.frame.add_to(graph, signals)?;
        let map = match &self.keystone {
            Some(keystone) => keystone.add_to(graph, snapshots)?,
            None => self.transform.add_to(graph, snapshots)?,
        };
        Ok([snapshots, map])
    }
}
