//! The Doppler stage: `fftshift(fft(snap_shot, 2^nextpow2(Nblock), 1), 1)`.

mod spectrum;
mod transform;

use std::fmt;
use std::marker::PhantomData;

use ndarray::Array2;
pub use spectrum::Rows;
pub(crate) use spectrum::{Spectrum, transform_setters};
pub(crate) use transform::DopplerTransform;

use crate::array::{Input, Output, Real};
use crate::base::axes::Axes;
use crate::base::error::Result;
use crate::base::values::{ComplexValues, Values};
use crate::chain::Graph;
use crate::device::Device;
use crate::dsp::FftEngine;
use crate::stages::map_plan::MapPlan;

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
#[derive(Clone, Debug, PartialEq)]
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
    transform_setters!();

    /// Whether the matrix has `nblock - 1` rows, the default, or `nblock`.
    pub fn rows(mut self, rows: Rows) -> Self {
        self.spectrum.rows = rows;
        self
    }

    /// What the map's cells hold.
    pub fn values<W: Values>(self, values: W) -> Doppler<W> {
        Doppler { nblock: self.nblock, ncell: self.ncell, spectrum: self.spectrum, values }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<DopplerPlan<T, V>> {
        let transform = self.transform()?;
        let (mut graph, [snapshots]) =
            Graph::of_shapes(T::PRECISION, [[transform.rows, self.ncell]]);
        let map = transform.add_to(&mut graph, snapshots)?;
        let graph = graph.returning(map, self.values.function());
        Ok(DopplerPlan { plan: MapPlan::new(graph, transform.axes, device)?, types: PhantomData })
    }

    pub(crate) fn transform(&self) -> Result<DopplerTransform> {
        self.spectrum.transform(self.nblock, self.spectrum.axes(self.nblock, self.ncell)?)
    }
}

/// A planned [`Doppler`] stage. It keeps its buffers, so reuse it.
pub struct DopplerPlan<T, V = ComplexValues> {
    plan: MapPlan,
    types: PhantomData<(T, V)>,
}

impl<T: Real, V: Values> DopplerPlan<T, V> {
    /// The map of one snapshot matrix, in column-major order.
    pub fn run<'a>(&mut self, snapshots: impl Into<Input<'a>>) -> Result<Array2<V::Cell<T>>> {
        self.plan.run(&[self.checked(snapshots.into())?])
    }

    /// Fills `maps` from `snapshots`. Both are matrices, or have one page for each frame on a third
    /// axis.
    pub fn run_into<'a, 'b>(
        &mut self,
        snapshots: impl Into<Input<'a>>,
        maps: impl Into<Output<'b, V::Cell<T>>>,
    ) -> Result<()> {
        self.plan.run_into(&[self.checked(snapshots.into())?], maps.into().any)
    }

    /// The map's axes. This stage does not know the block length, so their sample rate is the rate
    /// of blocks.
    pub fn axes(&self) -> Axes {
        self.plan.axes
    }

    /// The code that transforms the columns.
    pub fn fft_engine(&self) -> FftEngine {
        self.plan.fft_engine()
    }

    fn checked<'a>(&self, snapshots: Input<'a>) -> Result<Input<'a>> {
        snapshots.view().count_pages("snapshot matrix", self.plan.input_shape(0)).map(|_| snapshots)
    }
}

impl<T, V> fmt::Debug for DopplerPlan<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.describe("DopplerPlan", f)
    }
}
