//! The typed plan of a pulse-Doppler or an FMCW radar.

use std::fmt;
use std::marker::PhantomData;

use ndarray::Array2;
use num_complex::Complex64;

use super::Mti;
use crate::array::{Input, Output, Place, Real, View, zeros};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::matrix::Matrix;
use crate::base::setting_name::{CORRELATION, RANGE_NFFT, REPLICA};
use crate::base::values::{ComplexValues, Values};
use crate::base::weighting::Weighting;
use crate::chain::Graph;
use crate::device::Device;
use crate::dsp::{CorrelationKind, FftEngine};
use crate::stages::doppler::{Rows, Spectrum, transform_setters};
use crate::stages::map_plan::MapPlan;

/// Settings of a monostatic radar's map: from samples × pulses to range × Doppler.
///
/// ```
/// use ambfunc::ndarray::Array2;
/// use ambfunc::num_complex::Complex32;
/// use ambfunc::{Device, Power, RangeDoppler};
///
/// // A beat of 10 cycles in a chirp, whose phase turns 3 times in the frame.
/// let turns = |(n, chirp)| 10.0 * n as f32 / 64.0 + 3.0 * chirp as f32 / 32.0;
/// let beat = Array2::from_shape_fn((64, 32), |at| Complex32::cis(6.283_185 * turns(at)));
///
/// let mut plan = RangeDoppler::fmcw(64, 32).values(Power).plan::<f32>(&Device::cpu())?;
/// let map = plan.run(&beat)?;
/// assert!((map[(10, 16 + 3)].sqrt() - 64.0 * 32.0).abs() < 0.1);
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RangeDoppler<V = ComplexValues> {
    pub(super) shape: [usize; 2],
    pub(super) waveform: Waveform,
    pub(super) remove_dc: bool,
    pub(super) kind: CorrelationKind,
    pub(super) range_window: Weighting,
    pub(super) range_nfft: Option<usize>,
    pub(super) last_range_cell: Option<i64>,
    pub(super) mti: Mti,
    pub(super) spectrum: Spectrum,
    values: V,
}

/// What the radar sent.
#[derive(Clone, Debug)]
pub(super) enum Waveform {
    Fmcw,
    /// A replica that cannot be read is reported by `plan`, so that the setters chain.
    Pulse(Result<Vec<Complex64>>),
    Ofdm(Matrix),
}

impl RangeDoppler {
    /// An FMCW radar: each chirp's beat signal is transformed.
    pub fn fmcw(samples: usize, pulses: usize) -> Self {
        Self {
            shape: [samples, pulses],
            waveform: Waveform::Fmcw,
            remove_dc: false,
            kind: CorrelationKind::Block,
            range_window: Weighting::None,
            range_nfft: None,
            last_range_cell: None,
            mti: Mti::None,
            spectrum: Spectrum { rows: Rows::All, is_across: true, ..Spectrum::default() },
            values: ComplexValues,
        }
    }

    /// A pulse-Doppler radar: each pulse is correlated with the `replica`, a vector on the host.
    pub fn matched<'a>(samples: usize, pulses: usize, replica: impl Into<Input<'a>>) -> Self {
        let waveform = Waveform::Pulse(copy_replica(replica.into()));
        Self { waveform, ..Self::fmcw(samples, pulses) }
    }

    /// An OFDM radar, whose samples are subcarriers: `ifft(echo ./ symbols, [], 1)` gives the
    /// ranges. The `symbols` have a frame's shape, or are one column. A symbol of 0 gives 0.
    pub fn ofdm(samples: usize, pulses: usize, symbols: Matrix) -> Self {
        Self { waveform: Waveform::Ofdm(symbols), ..Self::fmcw(samples, pulses) }
    }
}

impl<V: Values> RangeDoppler<V> {
    transform_setters!();

    /// What a lag of the matched filter meets past the end of its pulse. The default is zeros.
    pub fn correlation(self, kind: CorrelationKind) -> Self {
        Self { kind, ..self }
    }

    /// Subtracts each pulse's mean first.
    pub fn remove_dc(self, remove_dc: bool) -> Self {
        Self { remove_dc, ..self }
    }

    /// Weights the replica, or without one each chirp's samples.
    pub fn range_window(self, weighting: impl Into<Weighting>) -> Self {
        Self { range_window: weighting.into(), ..self }
    }

    /// The length of the range transform. The default is a chirp's samples. Fewer cut the chirp.
    pub fn range_nfft(self, nfft: impl Into<Option<usize>>) -> Self {
        Self { range_nfft: nfft.into(), ..self }
    }

    /// Keeps the range cells from 0 to this one. A falling sweep's cells are negative.
    pub fn last_range_cell(self, cell: impl Into<Option<i64>>) -> Self {
        Self { last_range_cell: cell.into(), ..self }
    }

    /// Removes what does not move from pulse to pulse.
    pub fn mti(self, mti: impl Into<Mti>) -> Self {
        Self { mti: mti.into(), ..self }
    }

    /// What the map's cells hold.
    pub fn values<W: Values>(self, values: W) -> RangeDoppler<W> {
        RangeDoppler {
            shape: self.shape,
            waveform: self.waveform,
            remove_dc: self.remove_dc,
            kind: self.kind,
            range_window: self.range_window,
            range_nfft: self.range_nfft,
            last_range_cell: self.last_range_cell,
            mti: self.mti,
            spectrum: self.spectrum,
            values,
        }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<RangeDopplerPlan<T, V>> {
        self.check()?;
        let steps = self.steps(T::PRECISION)?;
        let (mut graph, [echo]) = Graph::of_shapes(T::PRECISION, [self.shape]);
        let map = steps.add_to(&mut graph, echo)?;
        let graph = graph.returning(map, self.values.function());
        let plan = MapPlan::new(graph, steps.transform.axes, device)?;
        Ok(RangeDopplerPlan { plan, types: PhantomData })
    }

    fn check(&self) -> Result<()> {
        let has_replica = matches!(self.waveform, Waveform::Pulse(_));
        Err(Error::invalid(if has_replica && self.range_nfft.is_some() {
            format!("{RANGE_NFFT} is for an FMCW radar, which has no {REPLICA}")
        } else if !has_replica && self.kind != CorrelationKind::Block {
            format!("{CORRELATION} needs {REPLICA}: without one, the radar is FMCW")
        } else {
            return Ok(());
        }))
    }
}

fn copy_replica(replica: Input<'_>) -> Result<Vec<Complex64>> {
    let replica = replica.as_signals("replica")?;
    let View { shape: [len, _, frames], place, .. } = *replica.view();
    if frames != 1 || place != Place::Host {
        let message = format!("{REPLICA} must be one vector on the host, but is {len}×{frames}");
        return Err(Error::invalid(message));
    }
    let mut samples = zeros(len)?;
    replica.read_run([0; 3], &mut samples);
    Ok(samples)
}

/// A planned [`RangeDoppler`]. It keeps its buffers, so reuse it.
pub struct RangeDopplerPlan<T, V = ComplexValues> {
    plan: MapPlan,
    types: PhantomData<(T, V)>,
}

impl<T: Real, V: Values> RangeDopplerPlan<T, V> {
    /// The map of one matrix of samples × pulses, in column-major order.
    pub fn run<'a>(&mut self, echo: impl Into<Input<'a>>) -> Result<Array2<V::Cell<T>>> {
        self.plan.run(&[self.checked(echo.into())?])
    }

    /// Fills `maps` from `echo`. Both are matrices, or have as many pages on a third axis.
    pub fn run_into<'a, 'b>(
        &mut self,
        echo: impl Into<Input<'a>>,
        maps: impl Into<Output<'b, V::Cell<T>>>,
    ) -> Result<()> {
        self.plan.run_into(&[self.checked(echo.into())?], maps.into().any)
    }

    /// The map's axes. Doppler runs across.
    pub fn axes(&self) -> Axes {
        self.plan.axes
    }

    /// The code that transforms over the pulses.
    pub fn fft_engine(&self) -> FftEngine {
        self.plan.fft_engine()
    }

    fn checked<'a>(&self, echo: Input<'a>) -> Result<Input<'a>> {
        echo.view().count_pages("echo", self.plan.input_shape(0)).map(|_| echo)
    }
}

impl<T, V> fmt::Debug for RangeDopplerPlan<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.describe("RangeDopplerPlan", f)
    }
}
