//! The angle stage: `fftshift(fft(map, angles, 3), 3)`.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array3, Ix3};

use super::{Antennas, Steering};
use crate::array::{Input, Output, Real, zeroed_array};
use crate::base::error::{Error, Result};
use crate::base::values::{ComplexValues, Values};
use crate::chain::{Chain, Delivery, Graph, Layout};
use crate::device::Device;

/// Settings of the angle stage, which calibrates the maps of an array's antennas, transforms them
/// across the antennas and shifts them.
///
/// ```
/// use ambfunc::ndarray::Array3;
/// use ambfunc::num_complex::Complex32;
/// use ambfunc::{Angle, Antennas, Device, Power};
///
/// // An echo from 30° gains a quarter of a turn from one antenna to the next.
/// let maps = Array3::from_shape_fn((64, 32, 8), |(_, _, n)| Complex32::I.powu(n as u32));
///
/// // abs(fftshift(fft(maps, 16, 3), 3)).^2
/// let antennas = Antennas::line(8);
/// let mut plan = Angle::new([64, 32], &antennas, 16).values(Power).plan::<f32>(&Device::cpu())?;
/// let powers = plan.run(&maps)?;
/// assert_eq!(powers.dim(), (64, 32, 16));
/// assert_eq!(powers[(0, 0, 12)], 64.0);
/// assert_eq!(antennas.sines(16).unwrap()[12], 0.5);
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Angle<V = ComplexValues> {
    map_shape: [usize; 2],
    antennas: Antennas,
    angles: usize,
    values: V,
}

impl Angle {
    /// For one map of this shape from each of the `antennas`. As with MATLAB's `fft`, more `angles`
    /// than antennas pad the array with zeros, and fewer cut it.
    pub fn new(map_shape: [usize; 2], antennas: &Antennas, angles: usize) -> Self {
        Self { map_shape, antennas: antennas.clone(), angles, values: ComplexValues }
    }
}

impl<V: Values> Angle<V> {
    /// What the cells hold.
    pub fn values<W: Values>(self, values: W) -> Angle<W> {
        Angle { map_shape: self.map_shape, antennas: self.antennas, angles: self.angles, values }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<AnglePlan<T, V>> {
        let Self { map_shape: shape @ [rows, columns], ref antennas, angles, values } = *self;
        if shape.contains(&0) {
            return Err(Error::invalid(format!("a map of {rows}×{columns} holds no cells")));
        }
        let channels = antennas.count();
        let layout = Layout { channels, ..Layout::new(T::PRECISION.complex(), shape) };
        let (mut graph, [maps]) = Graph::new(T::PRECISION, [layout]);
        let result = Steering::transform(antennas, angles)?.add_to(&mut graph, maps)?;
        let graph = graph.returning(result, values.function());
        let chain = Chain::new(graph, device, Delivery::Direct)?;
        Ok(AnglePlan { chain, shape, channels, angles, types: PhantomData })
    }
}

/// A planned [`Angle`] stage. It keeps its buffers, so reuse it.
pub struct AnglePlan<T, V = ComplexValues> {
    chain: Chain,
    shape: [usize; 2],
    channels: usize,
    angles: usize,
    types: PhantomData<(T, V)>,
}

impl<T: Real, V: Values> AnglePlan<T, V> {
    /// A page for each angle, in column-major order, from `maps` with a page for each antenna.
    pub fn run<'a>(&mut self, maps: impl Into<Input<'a>>) -> Result<Array3<V::Cell<T>>> {
        let (maps, [rows, columns]) = (maps.into(), self.shape);
        let pages = self.count_frames(maps)? * self.angles;
        let mut result = zeroed_array(Ix3(rows, columns, pages))?;
        self.run_into(maps, &mut result)?;
        Ok(result)
    }

    /// Fills `result` from `maps`. In both, the pages of each further frame follow the first's.
    pub fn run_into<'a, 'b>(
        &mut self,
        maps: impl Into<Input<'a>>,
        result: impl Into<Output<'b, V::Cell<T>>>,
    ) -> Result<()> {
        let (maps, result) = (maps.into(), result.into().any);
        self.count_frames(maps)?;
        result.view().count_pages("result", self.shape)?;
        self.chain.run_into(&[maps], result)
    }

    fn count_frames(&self, maps: Input<'_>) -> Result<usize> {
        let pages = maps.view().count_pages("map", self.shape)?;
        if !pages.is_multiple_of(self.channels) {
            return Err(Error::invalid(format!(
                "the maps have {pages} page(s), but each frame needs one for each of {} antennas",
                self.channels
            )));
        }
        Ok(pages / self.channels)
    }
}

impl<T, V> fmt::Debug for AnglePlan<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = f.debug_struct("AnglePlan");
        plan.field("shape", &self.shape).field("angles", &self.angles).finish_non_exhaustive()
    }
}
