//! The typed plan of detection.

use std::fmt;
use std::marker::PhantomData;

use super::CfarSteps;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Output, Real, reserve};
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph, Slot};
use crate::device::Device;

/// A planned [`Cfar`](super::Cfar) stage. It keeps its buffers, so reuse it.
pub struct CfarPlan<T> {
    shape: [usize; 2],
    list: Chain,
    mask: Chain,
    thresholds: Chain,
    types: PhantomData<T>,
}

impl<T: Real> CfarPlan<T> {
    pub(super) fn new(shape: [usize; 2], cfar: &CfarSteps, device: &Device) -> Result<Self> {
        let chain = |add: &dyn Fn(&mut Graph, Slot) -> Result<Option<Slot>>| {
            let (mut graph, [maps]) = Graph::of_shapes(T::PRECISION, [shape]);
            if let Some(cells) = add(&mut graph, maps)? {
                graph = graph.returning(cells, Unit::Complex);
            }
            Chain::new(graph, device, Delivery::Direct)
        };
        Ok(Self {
            shape,
            list: chain(&|graph, maps| cfar.add_list(graph, maps).map(|()| None))?,
            mask: chain(&|graph, maps| cfar.add_mask(graph, maps, COLUMN_MAJOR).map(Some))?,
            thresholds: chain(&|graph, maps| {
                cfar.add_thresholds(graph, maps, COLUMN_MAJOR).map(Some)
            })?,
            types: PhantomData,
        })
    }

    /// The detections in a map, or in each page of one: by frame, and then from the highest SNR
    /// down.
    ///
    /// Only the hits leave a GPU.
    pub fn run<'a>(&mut self, maps: impl Into<Input<'a>>) -> Result<Vec<Detection>> {
        list(&mut self.list, self.shape, maps.into())
    }

    /// Fills `mask`, which has the shape of `maps`, with the decision for each cell, before any
    /// merging.
    pub fn run_into<'a, 'b>(
        &mut self,
        maps: impl Into<Input<'a>>,
        mask: impl Into<Output<'b, bool>>,
    ) -> Result<()> {
        fill(&mut self.mask, self.shape, maps.into(), mask.into().any, "mask")
    }

    /// Fills `thresholds`, which has the shape of `maps`, with the value that each cell must be
    /// above to be a hit, in the plan's [`unit`](super::Cfar::unit). It is infinite where a cell is
    /// not tested.
    pub fn thresholds_into<'a, 'b>(
        &mut self,
        maps: impl Into<Input<'a>>,
        thresholds: impl Into<Output<'b, T>>,
    ) -> Result<()> {
        let name = "array of thresholds";
        fill(&mut self.thresholds, self.shape, maps.into(), thresholds.into().any, name)
    }
}

impl<T> fmt::Debug for CfarPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CfarPlan").field("shape", &self.shape).finish_non_exhaustive()
    }
}

fn list(chain: &mut Chain, shape: [usize; 2], maps: Input<'_>) -> Result<Vec<Detection>> {
    maps.view().count_pages("map", shape)?;
    let mut found = Vec::new();
    chain.run(&[maps], None, Delivery::Held, &mut |frames, flow| {
        reserve(&mut found, flow.detections.len())?;
        let in_run = |own: Detection| Detection { frame: frames.start + own.frame, ..own };
        found.extend(flow.detections.drain(..).map(in_run));
        Ok(())
    })?;
    Ok(found)
}

fn fill(
    chain: &mut Chain,
    shape: [usize; 2],
    maps: Input<'_>,
    cells: AnyOutput<'_>,
    name: &str,
) -> Result<()> {
    maps.view().count_pages("map", shape)?;
    cells.view().count_pages(name, shape)?;
    chain.run_into(&[maps], cells)
}
