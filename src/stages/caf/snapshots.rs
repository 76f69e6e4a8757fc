//! The snapshot stage: each block of the surveillance signal correlated with the reference.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{Array2, Ix2};

use super::{Blocks, Frame, frames_of};
use crate::array::{Input, Output, Real, zeroed_array};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph};
use crate::device::Device;
use crate::dsp::CorrelationKind;
use crate::stages::doppler::Rows;

/// Settings of the snapshot stage. Counting from 0, with `k` the `j`th of the lags:
///
/// ```text
/// S[b, j] = Σ surveillance[b·L + n + k] · conj(reference[b·L + n]),
///           over n < L,   for b < Nblock - 1
/// ```
///
/// A frame is the first `Nblock · L` samples of each signal. Samples outside it count as zero.
/// Nothing is scaled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Snapshots {
    blocks: Blocks,
    lags: Range<i64>,
    rows: Rows,
    kind: CorrelationKind,
}

impl Snapshots {
    /// One row for each block but the last, and one column for each lag. Lags may be negative or
    /// exceed a block.
    pub fn new(blocks: Blocks, lags: Range<i64>) -> Self {
        Self { blocks, lags, rows: Rows::default(), kind: CorrelationKind::default() }
    }

    /// Which blocks give a row.
    pub fn rows(self, rows: Rows) -> Self {
        Self { rows, ..self }
    }

    /// What a lag meets past the end of its block. The default is the neighbouring blocks.
    pub fn correlation(self, kind: CorrelationKind) -> Self {
        Self { kind, ..self }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<SnapshotsPlan<T>> {
        let frame = Frame::new(self.blocks, &self.lags, self.rows, self.kind)?;
        let (mut graph, signals) = Graph::of_shapes(T::PRECISION, [[frame.samples(), 1]; 2]);
        let snapshots = frame.add_to(&mut graph, signals)?;
        let chain =
            Chain::new(graph.returning(snapshots, Unit::Complex), device, Delivery::Direct)?;
        Ok(SnapshotsPlan { chain, frame, precision: PhantomData })
    }
}

/// A planned [`Snapshots`] stage. It keeps its buffers, so reuse it.
pub struct SnapshotsPlan<T> {
    chain: Chain,
    frame: Frame,
    precision: PhantomData<T>,
}

impl<T: Real> SnapshotsPlan<T> {
    /// The snapshot matrix of one frame, in column-major order.
    pub fn run<'a>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
    ) -> Result<Array2<T::Complex>> {
        let [rows, columns] = self.shape();
        let mut snapshots = zeroed_array(Ix2(rows, columns))?;
        self.run_into(reference, surveillance, &mut snapshots)?;
        Ok(snapshots)
    }

    /// Fills `snapshots` from two signals, or fills its pages from two matrices of samples ×
    /// frames.
    pub fn run_into<'a, 'b>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
        snapshots: impl Into<Output<'b, T::Complex>>,
    ) -> Result<()> {
        let snapshots = snapshots.into().any;
        snapshots.view().count_pages("snapshot matrix", self.shape())?;
        let signals = frames_of(self.frame.samples(), reference.into(), surveillance.into())?;
        self.chain.run_into(&signals, snapshots)
    }

    /// The snapshot matrix's rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.frame.snapshot_shape()
    }

    /// The lag of each column.
    pub fn lags(&self) -> Range<i64> {
        let Frame { first_lag, ncell, .. } = self.frame;
        first_lag..first_lag + ncell as i64
    }
}

impl<T> fmt::Debug for SnapshotsPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SnapshotsPlan").field("frame", &self.frame).finish_non_exhaustive()
    }
}
