//! The typed plan of the exact cross-ambiguity function, and its step.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use ndarray::Array2;

use super::ExactSum;
use crate::array::{Input, Output, Precision, Real, checked_bytes, collected};
use crate::base::axes::{Axes, Shift};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CORRELATION, DOPPLER_HZ, SAMPLE_RATE};
use crate::base::values::{ComplexValues, Unit, Values};
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::Device;
use crate::dsp::CorrelationKind;
use crate::stages::map_plan::MapPlan;

/// Settings of the cross-ambiguity function at your own Doppler shifts, with no blocks.
///
/// ```text
/// map[i, j] = Σ surveillance[n + k] · conj(reference[n]) · exp(-j2π·f[i]·n/fs),   k = lags[j]
/// ```
///
/// ```
/// use ambfunc::ndarray::Array1;
/// use ambfunc::num_complex::Complex32;
/// use ambfunc::{Device, Exact, Magnitude};
///
/// let reference = Array1::from_elem(1000, Complex32::ONE);
/// let echo = Array1::from_shape_fn(1000, |n| Complex32::cis(6.283_185 * 40.0 * n as f32 / 1e3));
///
/// let exact = Exact::new([1000, 1000], 0..1, &[0.0, 40.0], 1e3).values(Magnitude);
/// let map = exact.plan::<f32>(&Device::cpu())?.run(&reference, &echo)?;
/// assert!(map[(0, 0)] < 0.1 && (map[(1, 0)] - 1000.0).abs() < 0.1);
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Exact<V = ComplexValues> {
    lens: [usize; 2],
    lags: Range<i64>,
    shifts_hz: Vec<f64>,
    sample_rate: f64,
    tune: f64,
    kind: CorrelationKind,
    values: V,
}

impl Exact {
    /// For a reference and a surveillance signal of these `lengths`. The map has a row for each
    /// shift and a column for each lag.
    pub fn new(lengths: [usize; 2], lags: Range<i64>, shifts_hz: &[f64], sample_rate: f64) -> Self {
        let (shifts_hz, kind) = (shifts_hz.to_vec(), CorrelationKind::Linear);
        Self { lens: lengths, lags, shifts_hz, sample_rate, tune: 0.0, kind, values: ComplexValues }
    }
}

impl<V: Values> Exact<V> {
    /// Whether a lag meets zeros past the surveillance signal's end, the default, or wraps around.
    pub fn correlation(self, kind: CorrelationKind) -> Self {
        Self { kind, ..self }
    }

    /// Counts the shifts from this intermediate frequency, which may lie above half the rate.
    pub fn tune(self, hertz: f64) -> Self {
        Self { tune: hertz, ..self }
    }

    /// What the map's cells hold.
    pub fn values<W: Values>(self, values: W) -> Exact<W> {
        let Self { lens, lags, shifts_hz, sample_rate, tune, kind, .. } = self;
        Exact { lens, lags, shifts_hz, sample_rate, tune, kind, values }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<ExactPlan<T, V>> {
        let sum = self.sum(T::PRECISION)?;
        let (mut graph, signals) = Graph::of_shapes(T::PRECISION, self.lens.map(|len| [len, 1]));
        let axes = sum.axes();
        let map = sum.add_to(&mut graph, signals, axes)?;
        let graph = graph.returning(map, self.values.function());
        Ok(ExactPlan { plan: MapPlan::new(graph, axes, device)?, types: PhantomData })
    }

    /// The checked sizes, and the method that they call for.
    pub(crate) fn sum(&self, precision: Precision) -> Result<ExactSum> {
        let Self { sample_rate: rate, ref shifts_hz, ref lags, .. } = *self;
        if !(rate.is_normal() && rate > 0.0) {
            return Err(Error::invalid(format!("{SAMPLE_RATE} is {rate}, but must be above 0")));
        }
        if let Some(shift) = shifts_hz.iter().find(|shift| shift.abs() > rate / 2.0) {
            return Err(Error::invalid(format!(
                "{DOPPLER_HZ} has a shift of {shift} Hz, but half the sample rate is {} Hz",
                rate / 2.0
            )));
        }
        if self.kind == CorrelationKind::Block {
            let message =
                format!("the exact CAF has no blocks: {CORRELATION} is linear or circular");
            return Err(Error::invalid(message));
        }
        let lag_count = lags.end.saturating_sub(lags.start).max(0) as usize;
        checked_bytes(&[shifts_hz.len(), lag_count], precision.complex().size())?;
        let turns = collected(shifts_hz.iter().map(|shift| (self.tune + shift) / rate))?;
        ExactSum::new(self.lens, lags, turns, self.kind == CorrelationKind::Circular, precision)
    }
}

impl ExactSum {
    /// With Doppler down.
    pub fn axes(&self) -> Axes {
        let [rows, columns] = self.shape();
        let plain = Axes::plain(rows, columns, Shift::Doppler);
        Axes { first_lag: self.first_lag, listed_shifts: true, ..plain }
    }

    /// Adds the step from the `signals` to a map that the caller gets with these `axes`.
    pub fn add_to(&self, graph: &mut Graph, signals: [Slot; 2], axes: Axes) -> Result<Slot> {
        let layout = Layout { storage: axes.storage(), ..graph.output(&signals, self.shape()) };
        let sum = self.clone();
        let step = if self.applies_function() {
            Step::with_function(&signals, layout, move |device, function| {
                Ok((sum.stage(function, device)?, None))
            })
        } else {
            Step::new(&signals, layout, move |device| sum.stage(Unit::Complex.into(), device))
        };
        graph.add(step.points(self.transformed_points()))
    }
}

/// A planned [`Exact`]. It keeps its buffers, so reuse it.
pub struct ExactPlan<T, V = ComplexValues> {
    plan: MapPlan,
    types: PhantomData<(T, V)>,
}

impl<T: Real, V: Values> ExactPlan<T, V> {
    /// The map of two signals, in column-major order.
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

    /// The map's axes. Its rows are numbered as the shifts were listed.
    pub fn axes(&self) -> Axes {
        self.plan.axes
    }

    fn signals<'a>(&self, reference: Input<'a>, surveillance: Input<'a>) -> Result<[Input<'a>; 2]> {
        Ok([
            reference.signals_of(self.plan.input_shape(0)[0], "reference")?,
            surveillance.signals_of(self.plan.input_shape(1)[0], "surveillance signal")?,
        ])
    }
}

impl<T, V> fmt::Debug for ExactPlan<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.describe("ExactPlan", f)
    }
}
