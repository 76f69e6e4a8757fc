//! Clutter cancellation: subtracts from the surveillance signal its least-squares fit by copies of
//! the reference.

mod equations;
mod gain;
mod measure;
mod model;
pub(crate) mod probe;
mod solver;
mod stage;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

pub(crate) use model::Model;
use ndarray::{Array1, Ix1};
pub(crate) use stage::Cancellation;

use crate::array::{AnyOutput, Input, Output, Precision, Real, zeroed_array};
use crate::base::error::{Error, Result};
use crate::device::{Device, Runner};

/// Settings of clutter cancellation, which removes the direct signal and stationary echoes before
/// the [`Caf`](crate::Caf).
///
/// The fit is by copies of the reference at each of the lags. Reference samples outside the frame
/// are zero.
///
/// ```
/// use ambfunc::ndarray::Array1;
/// use ambfunc::num_complex::Complex32;
/// use ambfunc::{Clutter, Device};
///
/// let reference = Array1::from_shape_fn(4096, |n| Complex32::cis((n * n) as f32 / 2600.0));
/// let surveillance = &reference * 300.0;
/// let mut plan = Clutter::new(4096, 0..16).plan::<f32>(&Device::cpu())?;
/// let clean = plan.run(&reference, &surveillance)?;
/// assert!(clean.iter().all(|sample| sample.norm() < 0.1));
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Clutter {
    samples: usize,
    lags: Range<i64>,
    batches: usize,
    doppler_bins: usize,
}

impl Clutter {
    /// One filter, with a tap at each of the lags, for frames of this many samples (Wiener-Hopf).
    pub fn new(samples: usize, lags: Range<i64>) -> Self {
        Self { samples, lags, batches: 1, doppler_bins: 0 }
    }

    /// Fits a filter of its own to each of this many batches, for clutter that drifts (ECA-B).
    ///
    /// Each has `samples / batches` samples, and the last also takes the rest. A batch's filter
    /// sees the real reference samples before it.
    pub fn batches(self, batches: usize) -> Self {
        Self { batches, ..self }
    }

    /// Also fits copies that are shifted by up to this many Doppler bins either way (ECA). A bin is
    /// one cycle in a frame.
    pub fn doppler_bins(self, doppler_bins: usize) -> Self {
        Self { doppler_bins, ..self }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`. The filters are solved in
    /// double.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<ClutterPlan<T>> {
        let taps = if self.lags.is_empty() {
            0
        } else {
            usize::try_from(self.lags.end.abs_diff(self.lags.start)).unwrap_or(usize::MAX)
        };
        let model =
            Model::new(self.samples, self.lags.start, taps, self.batches, self.doppler_bins)?;
        Ok(ClutterPlan {
            erased: ErasedClutter::new(model, T::PRECISION, device)?,
            precision: PhantomData,
        })
    }
}

/// A planned [`Clutter`] stage. It keeps its buffers, so reuse it.
///
/// The host checks that each frame was within the range of `T`, so on a GPU even a run into device
/// memory waits for its frames.
pub struct ClutterPlan<T> {
    erased: ErasedClutter,
    precision: PhantomData<T>,
}

impl<T: Real> ClutterPlan<T> {
    /// The cleaned surveillance signal of one frame.
    pub fn run<'a>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
    ) -> Result<Array1<T::Complex>> {
        let mut clean = zeroed_array(Ix1(self.erased.samples))?;
        self.run_into(reference, surveillance, &mut clean)?;
        Ok(clean)
    }

    /// Fills `clean` from two signals, or fills its columns from two matrices of samples × frames.
    pub fn run_into<'a, 'b>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
        clean: impl Into<Output<'b, T::Complex>>,
    ) -> Result<()> {
        self.erased.run(reference.into(), surveillance.into(), clean.into().any)
    }
}

impl<T> fmt::Debug for ClutterPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClutterPlan").field("samples", &self.erased.samples).finish_non_exhaustive()
    }
}

/// A plan whose precision is a run-time value, so that its code is compiled once.
pub(crate) struct ErasedClutter {
    runner: Runner,
    samples: usize,
}

impl ErasedClutter {
    pub fn new(model: Model, precision: Precision, device: &Device) -> Result<Self> {
        Ok(Self {
            runner: device.runner(Box::new(Cancellation::new(model, precision, device)?)),
            samples: model.samples,
        })
    }

    pub fn run<'a>(
        &mut self,
        reference: Input<'a>,
        surveillance: Input<'a>,
        clean: AnyOutput<'_>,
    ) -> Result<()> {
        let clean = clean.into_signals("cleaned signal")?;
        if clean.view().shape[0] != self.samples {
            let given = clean.view().shape[0];
            return Err(Error::invalid(format!(
                "the cleaned signal has room for {given} samples, but a frame has {}",
                self.samples
            )));
        }
        let signals = [
            reference.frames_of(self.samples, "reference")?,
            surveillance.frames_of(self.samples, "surveillance signal")?,
        ];
        self.runner.run(&signals, clean)
    }
}
