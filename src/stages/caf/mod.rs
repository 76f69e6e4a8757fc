//! The cross-ambiguity function: the snapshot stage, then the Doppler stage.

mod frame;
mod snapshots;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

pub use frame::Blocks;
pub(crate) use frame::{Frame, MAX_FRAME_LEN, MAX_LAGS};
use ndarray::{Array2, Ix2};
pub use snapshots::{Snapshots, SnapshotsPlan};

use crate::array::{AnyOutput, Input, Output, Precision, ROW_MAJOR_PAGES, Real, zeroed_array};
use crate::base::axes::Axes;
use crate::base::error::Result;
use crate::base::values::{CellFunction, ComplexValues, Values};
use crate::device::stage::{Inputs, Stage, chunks};
use crate::device::{Device, Memory, Runner};
use crate::dsp::{CorrelationKind, FftEngine};
use crate::stages::doppler::{Spectrum, spectrum_setters};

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
    values: V,
}

impl Caf {
    /// One column for each lag. Lags may be negative or exceed a block.
    pub fn new(blocks: Blocks, lags: Range<i64>) -> Self {
        let kind = CorrelationKind::default();
        Self { blocks, lags, kind, spectrum: Spectrum::default(), values: ComplexValues }
    }
}

impl<V: Values> Caf<V> {
    spectrum_setters!();

    /// What a lag meets past the end of its block. The default is the neighbouring blocks.
    pub fn correlation(self, kind: CorrelationKind) -> Self {
        Self { kind, ..self }
    }

    /// What the map's cells hold.
    pub fn values<W: Values>(self, values: W) -> Caf<W> {
        Caf {
            blocks: self.blocks,
            lags: self.lags,
            kind: self.kind,
            spectrum: self.spectrum,
            values,
        }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<CafPlan<T, V>> {
        let frame = Frame::new(self.blocks, &self.lags, self.spectrum.rows, self.kind)?;
        let erased =
            ErasedCaf::new(frame, self.spectrum, self.values.function(), T::PRECISION, device)?;
        Ok(CafPlan { erased, types: PhantomData })
    }
}

/// A planned [`Caf`]. It keeps its buffers, so reuse it.
pub struct CafPlan<T, V = ComplexValues> {
    erased: ErasedCaf,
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
        let [rows, columns] = self.axes().shape();
        let mut map = zeroed_array(Ix2(rows, columns))?;
        self.run_into(reference, surveillance, &mut map)?;
        Ok(map)
    }

    /// Fills `maps` from two signals, or fills its pages from two matrices of samples × frames.
    pub fn run_into<'a, 'b>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
        maps: impl Into<Output<'b, V::Cell<T>>>,
    ) -> Result<()> {
        self.erased.run(reference.into(), surveillance.into(), maps.into().any)
    }

    /// The map's axes.
    pub fn axes(&self) -> Axes {
        self.erased.axes
    }

    /// The code that transforms the columns.
    pub fn fft_engine(&self) -> FftEngine {
        self.erased.engine
    }
}

impl<T, V> fmt::Debug for CafPlan<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CafPlan").field("axes", &self.erased.axes).finish_non_exhaustive()
    }
}

impl Frame {
    pub fn axes(&self, spectrum: &Spectrum) -> Result<Axes> {
        Ok(Axes {
            block_len: self.blocks.len,
            first_lag: self.first_lag,
            ..spectrum.axes(self.blocks.count, self.ncell)?
        })
    }
}

/// A plan whose types are run-time values, so that its code is compiled once.
pub(crate) struct ErasedCaf {
    runner: Runner,
    frame: Frame,
    pub axes: Axes,
    pub engine: FftEngine,
}

impl ErasedCaf {
    pub fn new(
        frame: Frame,
        spectrum: Spectrum,
        function: CellFunction,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let axes = frame.axes(&spectrum)?;
        let correlation = frame.correlation(precision)?;
        let transform = spectrum.transform(frame.blocks.count, axes)?;
        let (doppler, engine) = transform.stage(function, precision, device)?;
        let [rows, lags] = frame.snapshot_shape();
        let stages = BothStages {
            snapshots: correlation.stage(device)?,
            doppler,
            between: Memory::empty(device),
            frame,
            precision,
            pages_in_chunk: device.pages_in_chunk(rows * lags * precision.complex().size()),
        };
        Ok(Self { runner: device.runner(Box::new(stages)), frame, axes, engine })
    }

    pub fn run<'a>(
        &mut self,
        reference: Input<'a>,
        surveillance: Input<'a>,
        maps: AnyOutput<'_>,
    ) -> Result<()> {
        maps.view().count_pages("map", self.axes.shape())?;
        self.runner.run(&self.frame.signals(reference, surveillance)?, maps)
    }
}

struct BothStages {
    snapshots: Box<dyn Stage>,
    doppler: Box<dyn Stage>,
    /// The snapshots of one chunk. They are row-major, since each block gives a row.
    between: Memory,
    frame: Frame,
    precision: Precision,
    pages_in_chunk: usize,
}

impl Stage for BothStages {
    fn run(&mut self, signals: &[Input<'_>], mut maps: AnyOutput<'_>) -> Result<()> {
        let [rows, lags] = self.frame.snapshot_shape();
        for pages in chunks(maps.view().shape[2], self.pages_in_chunk) {
            let mut snapshots = self.between.output(
                self.precision.complex(),
                [rows, lags, pages.len()],
                ROW_MAJOR_PAGES,
            )?;
            self.snapshots.run(&Inputs::new(signals).pages(pages.clone()), snapshots.reborrow())?;
            self.doppler.run(&[snapshots.into_input()], maps.slice(2, pages))?;
        }
        Ok(())
    }
}
