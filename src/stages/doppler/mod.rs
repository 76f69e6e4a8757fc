//! The Doppler stage: `fftshift(fft(snap_shot, 2^nextpow2(Nblock), 1), 1)`.

mod spectrum;
mod transform;

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array2, Ix2};
pub use spectrum::Rows;
pub(crate) use spectrum::{Spectrum, spectrum_setters};
pub(crate) use transform::{DopplerTransform, weights_of};

use crate::array::{AnyOutput, Input, Output, Precision, Real, zeroed_array};
use crate::base::axes::Axes;
use crate::base::error::Result;
use crate::base::values::{CellFunction, ComplexValues, Values};
use crate::device::{Device, Runner};
use crate::dsp::FftEngine;

/// Settings of the Doppler stage, which pads a snapshot matrix, transforms it down its columns and
/// shifts it.
///
/// ```
/// use ambfunc::ndarray::Array2;
/// use ambfunc::{Device, Doppler};
///
/// // amb = fftshift(fft(snap_shot, 2^nextpow2(1014), 1), 1)
/// let snap_shot = Array2::<f32>::ones((1013, 256));
/// let amb = Doppler::for_nblock(1014, 256).plan::<f32>(&Device::cpu())?.run(&snap_shot)?;
/// assert_eq!(amb.dim(), (1024, 256));
/// assert_eq!(amb[(512, 0)].re, 1013.0);
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Doppler<V = ComplexValues> {
    nblock: usize,
    ncell: usize,
    spectrum: Spectrum,
    values: V,
}

impl Doppler {
    /// For snapshot matrices of `ncell` columns, and by default `nblock - 1` rows.
    pub fn for_nblock(nblock: usize, ncell: usize) -> Self {
        Self { nblock, ncell, spectrum: Spectrum::default(), values: ComplexValues }
    }
}

impl<V: Values> Doppler<V> {
    spectrum_setters!();

    /// What the map's cells hold.
    pub fn values<W: Values>(self, values: W) -> Doppler<W> {
        Doppler { nblock: self.nblock, ncell: self.ncell, spectrum: self.spectrum, values }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<DopplerPlan<T, V>> {
        let erased = ErasedDoppler::new(
            self.nblock,
            self.ncell,
            self.spectrum,
            self.values.function(),
            T::PRECISION,
            device,
        )?;
        Ok(DopplerPlan { erased, types: PhantomData })
    }
}

/// A planned [`Doppler`] stage. It keeps its buffers, so reuse it.
pub struct DopplerPlan<T, V = ComplexValues> {
    erased: ErasedDoppler,
    types: PhantomData<(T, V)>,
}

impl<T: Real, V: Values> DopplerPlan<T, V> {
    /// The map of one snapshot matrix, in column-major order.
    pub fn run<'a>(&mut self, snapshots: impl Into<Input<'a>>) -> Result<Array2<V::Cell<T>>> {
        let [rows, columns] = self.axes().shape();
        let mut map = zeroed_array(Ix2(rows, columns))?;
        self.run_into(snapshots, &mut map)?;
        Ok(map)
    }

    /// Fills `maps` from `snapshots`. Both are matrices, or have one page for each frame on a third
    /// axis.
    pub fn run_into<'a, 'b>(
        &mut self,
        snapshots: impl Into<Input<'a>>,
        maps: impl Into<Output<'b, V::Cell<T>>>,
    ) -> Result<()> {
        self.erased.run(snapshots.into(), maps.into().any)
    }

    /// The map's axes. This stage does not know the block length, so their sample rate is the rate
    /// of blocks.
    pub fn axes(&self) -> Axes {
        self.erased.axes
    }

    /// The code that transforms the columns.
    pub fn fft_engine(&self) -> FftEngine {
        self.erased.engine
    }
}

impl<T, V> fmt::Debug for DopplerPlan<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DopplerPlan").field("axes", &self.erased.axes).finish_non_exhaustive()
    }
}

/// A plan whose types are run-time values, so that its code is compiled once.
pub(crate) struct ErasedDoppler {
    runner: Runner,
    rows: usize,
    pub axes: Axes,
    pub engine: FftEngine,
}

impl ErasedDoppler {
    pub fn new(
        nblock: usize,
        ncell: usize,
        spectrum: Spectrum,
        function: CellFunction,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let axes = spectrum.axes(nblock, ncell)?;
        let transform = spectrum.transform(nblock, axes)?;
        let (stage, engine) = transform.stage(function, precision, device)?;
        Ok(Self { runner: device.runner(stage), rows: transform.rows, axes, engine })
    }

    pub fn run(&mut self, snapshots: Input<'_>, maps: AnyOutput<'_>) -> Result<()> {
        snapshots.view().count_pages("snapshot matrix", [self.rows, self.axes.columns])?;
        maps.view().count_pages("map", self.axes.shape())?;
        self.runner.run(&[snapshots], maps)
    }
}
