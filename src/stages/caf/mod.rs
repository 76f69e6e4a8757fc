//! The cross-ambiguity function: the snapshot stage, then the Doppler stage.

mod frame;
mod snapshots;
mod steps;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

pub use frame::Blocks;
pub(crate) use frame::{Frame, MAX_FRAME_LEN, MAX_LAGS};
use ndarray::Array2;
pub use snapshots::{Snapshots, SnapshotsPlan};
pub(crate) use steps::CafSteps;

use crate::array::{Input, Output, Precision, Real};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::values::{ComplexValues, Values};
use crate::chain::{Graph, Layout};
use crate::device::Device;
use crate::dsp::{CorrelationKind, FftEngine};
use crate::stages::doppler::{Rows, Spectrum, transform_setters};
use crate::stages::map_plan::MapPlan;

/// Settings of the whole cross-ambiguity function: [`Snapshots`], then [`Doppler`](crate::Doppler).
///
/// The echo `reference[n - d] · exp(j2πfn/fs)` peaks at lag `d` and Doppler `f`.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Caf<V = ComplexValues> {
    blocks: Blocks,
    lags: Range<i64>,
    kind: CorrelationKind,
    spectrum: Spectrum,
    /// The sample rate and the carrier.
    keystone: Option<[f64; 2]>,
    channels: usize,
    values: V,
}

impl Caf {
    /// One column for each lag. Lags may be negative or exceed a block.
    pub fn new(blocks: Blocks, lags: Range<i64>) -> Self {
        let (kind, spectrum) = Default::default();
        Self { blocks, lags, kind, spectrum, keystone: None, channels: 1, values: ComplexValues }
    }
}

impl<V: Values> Caf<V> {
    transform_setters!();

    /// Which blocks give a row. The default is all but the last.
    pub fn rows(mut self, rows: Rows) -> Self {
        self.spectrum.rows = rows;
        self
    }

    /// Follows echoes that cross range cells within a frame. Their range is that of its middle.
    pub fn keystone(self, sample_rate: f64, carrier: f64) -> Self {
        Self { keystone: Some([sample_rate, carrier]), ..self }
    }

    /// The surveillance signal is then a matrix with a column for each of this many antennas, and
    /// [`run_into`](CafPlan::run_into) fills a page for each.
    pub fn channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    /// What a lag meets past the end of its block. The default is the neighbouring blocks.
    pub fn correlation(self, kind: CorrelationKind) -> Self {
        Self { kind, ..self }
    }

    /// What the map's cells hold.
    pub fn values<W: Values>(self, values: W) -> Caf<W> {
        let Self { blocks, lags, kind, spectrum, keystone, channels, .. } = self;
        Caf { blocks, lags, kind, spectrum, keystone, channels, values }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<CafPlan<T, V>> {
        Ok(CafPlan { plan: self.plan_in(T::PRECISION, device)?, types: PhantomData })
    }

    pub(crate) fn plan_in(&self, precision: Precision, device: &Device) -> Result<MapPlan> {
        if self.channels == 0 {
            return Err(Error::invalid("a CAF needs at least 1 surveillance channel"));
        }
        let steps = self.steps()?;
        let reference = Layout::new(precision.complex(), [steps.frame.samples(), 1]);
        let surveillance = Layout { channels: self.channels, ..reference };
        let (mut graph, signals) = Graph::new(precision, [reference, surveillance]);
        let [_, map] = steps.add_to(&mut graph, signals)?;
        MapPlan::new(graph.returning(map, self.values.function()), steps.transform.axes, device)
    }
}

/// A planned [`Caf`]. It keeps its buffers, so reuse it.
pub struct CafPlan<T, V = ComplexValues> {
    plan: MapPlan,
    types: PhantomData<(T, V)>,
}

impl<T: Real, V: Values> CafPlan<T, V> {
    /// The map of one frame, in column-major order. A frame is the first `Nblock · L` samples of
    /// each signal.
    pub fn run<'a>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
    ) -> Result<Array2<V::Cell<T>>> {
        self.plan.run(&self.signals(reference.into(), surveillance.into())?)
    }

    /// Fills `maps` from two signals, or fills its pages from two matrices of samples × frames.
    pub fn run_into<'a, 'b>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
        maps: impl Into<Output<'b, V::Cell<T>>>,
    ) -> Result<()> {
        self.plan.run_into(&self.signals(reference.into(), surveillance.into())?, maps.into().any)
    }

    /// The map's axes.
    pub fn axes(&self) -> Axes {
        self.plan.axes
    }

    /// The code that transforms the columns.
    pub fn fft_engine(&self) -> FftEngine {
        self.plan.fft_engine()
    }

    fn signals<'a>(&self, reference: Input<'a>, surveillance: Input<'a>) -> Result<[Input<'a>; 2]> {
        frames_of(self.plan.input_shape(0)[0], reference, surveillance)
    }
}

impl<T, V> fmt::Debug for CafPlan<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.describe("CafPlan", f)
    }
}

/// Both signals as samples × 1 × frames, cut to a frame of this many `samples`.
pub(crate) fn frames_of<'a>(
    samples: usize,
    reference: Input<'a>,
    surveillance: Input<'a>,
) -> Result<[Input<'a>; 2]> {
    Ok([
        reference.frames_of(samples, "reference")?,
        surveillance.frames_of(samples, "surveillance signal")?,
    ])
}
