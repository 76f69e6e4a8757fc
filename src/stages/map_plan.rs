//! What the typed plans of maps share.

use std::fmt;

use ndarray::{Array2, Ix2};

use crate::array::{AnyOutput, Element, Input, Output, zeroed_array};
use crate::base::axes::Axes;
use crate::base::error::Result;
use crate::chain::{Chain, Delivery, Graph};
use crate::device::Device;
use crate::dsp::FftEngine;

/// A chain whose result is a map. Its types are run-time values, so it is compiled once.
pub(crate) struct MapPlan {
    chain: Chain,
    pub axes: Axes,
}

impl MapPlan {
    pub fn new(graph: Graph, axes: Axes, device: &Device) -> Result<Self> {
        Ok(Self { chain: Chain::new(graph, device, Delivery::Direct)?, axes })
    }

    /// The rows and columns of a page of an input.
    pub fn input_shape(&self, input: usize) -> [usize; 2] {
        self.chain.graph().inputs()[input].shape
    }

    pub fn fft_engine(&self) -> FftEngine {
        self.chain.fft_engine().expect("a step transforms the columns")
    }

    /// The map of one frame, in column-major order.
    pub fn run<E: Element>(&mut self, inputs: &[Input<'_>]) -> Result<Array2<E>> {
        let [rows, columns] = self.axes.shape();
        let mut map = zeroed_array(Ix2(rows, columns))?;
        self.run_into(inputs, Output::from(&mut map).any)?;
        Ok(map)
    }

    pub fn run_into(&mut self, inputs: &[Input<'_>], maps: AnyOutput<'_>) -> Result<()> {
        maps.view().count_pages("map", self.axes.shape())?;
        let maps = if self.axes.doppler_across { maps.swap_axes(0, 1) } else { maps };
        self.chain.run_into(inputs, maps)
    }

    /// For the `Debug` of the plan with this `name`.
    pub fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name).field("axes", &self.axes).finish_non_exhaustive()
    }
}
