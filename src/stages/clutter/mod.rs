//! Clutter cancellation: subtracts from the surveillance signal its least-squares fit by copies of
//! the reference.

mod as_needed;
mod equations;
mod gain;
mod measure;
mod model;
pub(crate) mod probe;
mod ridge;
mod solver;
mod stage;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use as_needed::AsNeeded;
pub(crate) use model::{MAX_WEIGHTS, Model};
use ndarray::{Array1, Ix1};
pub(crate) use ridge::Ridge;
pub(crate) use stage::Cancellation;

use crate::array::{Input, Output, Precision, Real, zeroed_array};
use crate::base::error::{Error, Result};
use crate::base::findings::Findings;
use crate::base::setting_name::{CANCEL_BATCHES, CANCEL_WINDOW};
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph, Slot, Step};
use crate::device::Device;
use crate::device::stage::Stage;
use crate::stages::caf::frames_of;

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
    window_len: Option<usize>,
    slides_as_needed: bool,
}

impl Clutter {
    /// One filter, with a tap at each of the lags, for frames of this many samples (Wiener-Hopf).
    pub fn new(samples: usize, lags: Range<i64>) -> Self {
        Self {
            samples,
            lags,
            batches: 1,
            doppler_bins: 0,
            window_len: None,
            slides_as_needed: false,
        }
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

    /// Fits the filter in a window of this many samples that slides along the frame, for clutter
    /// in wind. Unlike batches, it makes no ghosts of an echo.
    pub fn sliding(self, window_len: impl Into<Option<usize>>) -> Self {
        Self { window_len: window_len.into(), ..self }
    }

    /// Lets the window slide only in the frames whose clutter moves. In the others one fit serves
    /// the frame, which spares slow echoes.
    pub fn slide_as_needed(self, slides_as_needed: bool) -> Self {
        Self { slides_as_needed, ..self }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`. The filters are solved in
    /// double.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<ClutterPlan<T>> {
        let (mut graph, signals) = Graph::of_shapes(T::PRECISION, [[self.samples, 1]; 2]);
        let cancelled = self.add_to(&mut graph, signals)?;
        let chain =
            Chain::new(graph.returning(cancelled, Unit::Complex), device, Delivery::Direct)?;
        Ok(ClutterPlan { chain, samples: self.samples, precision: PhantomData })
    }

    /// Adds the step from the `signals` to the surveillance signal without its clutter.
    pub(crate) fn add_to(&self, graph: &mut Graph, signals: [Slot; 2]) -> Result<Slot> {
        let (clutter, precision) = (self.clone(), graph.precision);
        self.add_within(graph, signals, 0, move |device| clutter.stage(precision, device))
    }

    /// The same for a stage that does more than cancel, which `plan` makes. It needs so many
    /// `further_bytes`.
    pub(crate) fn add_within(
        &self,
        graph: &mut Graph,
        signals: [Slot; 2],
        further_bytes: usize,
        plan: impl Fn(&Device) -> Result<Box<dyn Stage>> + Send + Sync + 'static,
    ) -> Result<Slot> {
        let model = self.model()?;
        let step = Step::new(&signals, graph.output(&signals, [self.samples, 1]), plan);
        let bytes = model.bytes_of_equations().saturating_add(further_bytes);
        let step = step.points(model.transformed_points()).scratch_bytes(bytes);
        graph.add(step.lead_in(0).frames_in_chunk(Device::pages_in_large_chunk))
    }

    pub(crate) fn can_slide(&self) -> bool {
        self.window_len.is_some()
    }

    /// Whether its taps slid in a frame with these `findings`.
    pub(crate) fn slid(&self, findings: Findings) -> bool {
        self.can_slide() && (findings.taps_slid || !self.slides_as_needed)
    }

    pub(crate) fn stage(&self, precision: Precision, device: &Device) -> Result<Box<dyn Stage>> {
        Ok(match self.window_len.filter(|_| self.slides_as_needed) {
            Some(window_len) => {
                let still = self.clone().sliding(None).model()?;
                Box::new(AsNeeded::new(still, window_len, precision, device)?)
            }
            None => Box::new(Cancellation::new(self.model()?, precision, device)?),
        })
    }

    fn model(&self) -> Result<Model> {
        let Self { samples, ref lags, batches, doppler_bins, window_len, .. } = *self;
        let taps = usize::try_from(lags.end.saturating_sub(lags.start)).unwrap_or(0);
        let model = Model::new(samples, lags.start, taps, batches, doppler_bins)?;
        match window_len {
            None => Ok(model),
            Some(window_len) if batches == 1 => model.sliding(window_len),
            Some(_) => Err(Error::invalid(format!(
                "{CANCEL_BATCHES} and {CANCEL_WINDOW} both follow a drift: use one of them"
            ))),
        }
    }
}

/// A planned [`Clutter`] stage. It keeps its buffers, so reuse it.
///
/// The host checks that each frame was within the range of `T`, so on a GPU even a run into device
/// memory waits for its frames.
pub struct ClutterPlan<T> {
    chain: Chain,
    samples: usize,
    precision: PhantomData<T>,
}

impl<T: Real> ClutterPlan<T> {
    /// The cleaned surveillance signal of one frame.
    pub fn run<'a>(
        &mut self,
        reference: impl Into<Input<'a>>,
        surveillance: impl Into<Input<'a>>,
    ) -> Result<Array1<T::Complex>> {
        let mut clean = zeroed_array(Ix1(self.samples))?;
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
        let clean = clean.into().any.into_signals("cleaned signal")?;
        if clean.view().shape[0] != self.samples {
            let given = clean.view().shape[0];
            return Err(Error::invalid(format!(
                "the cleaned signal has room for {given} samples, but a frame has {}",
                self.samples
            )));
        }
        self.chain.run_into(&frames_of(self.samples, reference.into(), surveillance.into())?, clean)
    }
}

impl<T> fmt::Debug for ClutterPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClutterPlan").field("samples", &self.samples).finish_non_exhaustive()
    }
}
