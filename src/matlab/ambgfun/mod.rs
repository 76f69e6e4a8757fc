//! `ambgfun`: the ambiguity function of a waveform, over all of its delays and Doppler shifts.

mod grid;
mod normalise;
mod plan;

use ndarray::{Array1, Array2, Dimension};

use self::grid::Grid;
pub(crate) use self::grid::Grids;
pub(super) use self::normalise::Norm;
use self::plan::AnyAmbgfunPlan;
pub use self::plan::{Ambgfun, AmbgfunPlan};
use super::arguments::{Argument, SecondSignal};
use super::dense::{DenseLayout, Evaluate, evaluate};
use super::number::Number;
use crate::array::{AnyOutput, ElementType, Input, Order, Precision, Real};
use crate::base::error::{Error, Result};
use crate::device::Device;

/// MATLAB's `'Cut'` with its `'CutValue'`: one column or one row in place of the whole surface.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cut {
    /// The surface's column at this delay in seconds, rounded to a whole sample.
    Delay(f64),
    /// Every delay at this Doppler shift in hertz, within half the sample rate. It is the surface's
    /// row at the opposite shift, backwards, and may lie between the rows.
    Doppler(f64),
}

/// MATLAB's `[afmag, delay, doppler]`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ambiguity<T> {
    /// The normalised magnitude, with a row for each Doppler shift and a column for each delay.
    pub afmag: Array2<T>,
    /// The delay of each column, in seconds.
    pub delay: Array1<f64>,
    /// The Doppler shift of each row, in hertz.
    pub doppler: Array1<f64>,
}

/// MATLAB's `ambgfun(x, y, Fs, PRF, 'Cut', ...)`, without `PRF`:
/// `|Σ x(n+k)·conj(y(n))·e^(-j2πfn/Fs)| / (‖x‖·‖y‖)`.
///
/// There are N = Nx + Ny - 1 delays from `-(Ny - 1)/Fs`, and `2^nextpow2(N)` Doppler shifts from
/// `-Fs/2`. If `y` is `x` delayed by `d` and shifted by `f`, the surface peaks at `(-d, -f)`.
///
/// In a Doppler cut `x` and `y` change places, as in MATLAB: its delays start at `-(Nx - 1)/Fs`,
/// and the cut at `f` peaks at `d`. A signal of zeros gives zeros. The signs follow records of
/// MATLAB's runs, but no array of MATLAB's has been compared.
pub fn ambgfun<'a, E: Number, D: Dimension>(
    x: impl Into<Argument<'a, E, D>>,
    y: impl Into<SecondSignal<'a, E>>,
    sample_rate: f64,
    cut: impl Into<Option<Cut>>,
) -> Result<Ambiguity<E::Real>> {
    let cut = cut.into();
    ambiguity(x.into(), y.into(), sample_rate, cut.as_ref().map(std::slice::from_ref))
}

/// [`ambgfun`] with a vector as its `'CutValue'`: a column for each delay, or a row for each
/// Doppler shift. The cuts are all of one kind.
///
/// ```
/// use ambfunc::matlab::{Cut, ambgfun_cuts};
///
/// let barker = ambfunc::ndarray::array![1.0, 1.0, 1.0, -1.0, 1.0];
/// let cuts = ambgfun_cuts(&barker, None, 1e6, &[0.0, 5e3, 2e4].map(Cut::Doppler))?;
/// assert_eq!(cuts.afmag.dim(), (3, 9));
/// # Ok::<(), ambfunc::Error>(())
/// ```
pub fn ambgfun_cuts<'a, E: Number, D: Dimension>(
    x: impl Into<Argument<'a, E, D>>,
    y: impl Into<SecondSignal<'a, E>>,
    sample_rate: f64,
    cuts: &[Cut],
) -> Result<Ambiguity<E::Real>> {
    ambiguity(x.into(), y.into(), sample_rate, Some(cuts))
}

fn ambiguity<E: Number, D: Dimension>(
    x: Argument<'_, E, D>,
    y: SecondSignal<'_, E>,
    sample_rate: f64,
    cuts: Option<&[Cut]>,
) -> Result<Ambiguity<E::Real>> {
    let (x, device) = x.into_parts()?;
    let y = y.into_dense()?;
    let x = x.vector("x")?;
    let y = y.as_ref().map_or(Ok(x), |y| y.vector("y"))?;
    let call = AmbgfunCall::new(x, y, sample_rate, cuts, E::Real::PRECISION)?;
    Ok(Ambiguity {
        afmag: evaluate(&call, &device)?,
        delay: call.grids.delay(),
        doppler: call.grids.doppler(),
    })
}

/// Both signals are samples × 1 × frames.
pub(crate) struct AmbgfunCall<'a> {
    pub x: Input<'a>,
    pub y: Input<'a>,
    pub grids: Grids,
    result: DenseLayout,
}

impl<'a> AmbgfunCall<'a> {
    pub fn new(
        x: Input<'a>,
        y: Input<'a>,
        sample_rate: f64,
        cuts: Option<&[Cut]>,
        precision: Precision,
    ) -> Result<Self> {
        let x = x.as_signals("signal x")?;
        let y = y.as_signals("signal y")?;
        let [x_len, _, frames] = x.view().shape;
        let [y_len, _, y_frames] = y.view().shape;
        let grids = Grids::new([x_len, y_len], sample_rate, cuts, precision)?;
        if frames != y_frames {
            return Err(Error::invalid(format!("x has {frames} frame(s), but y has {y_frames}")));
        }
        let mut shape = grids.shape().to_vec();
        if frames != 1 {
            shape.push(frames);
        }
        let element = ElementType::real(precision.scalar());
        // Frames that are broadcast can claim any number.
        if shape.iter().try_fold(element.size(), |bytes, &len| bytes.checked_mul(len)).is_none() {
            return Err(Error::too_large(format!("{frames} frames are too many to address")));
        }
        let result = DenseLayout { element, shape, order: Order::ColumnMajor };
        Ok(Self { x, y, grids, result })
    }

    /// `afmag` holds the result's type.
    pub fn run_into(&self, device: &Device, mut afmag: AnyOutput<'_>) -> Result<()> {
        afmag.view().count_pages("ambiguity function", self.grids.shape())?;
        for (grid, place) in self.grids.parts() {
            let part = afmag.slice(self.grids.joined_axis(), place);
            AnyAmbgfunPlan::new(grid, device)?.run(self.x, self.y, part)?;
        }
        Ok(())
    }
}

impl Evaluate for AmbgfunCall<'_> {
    fn result(&self) -> &DenseLayout {
        &self.result
    }

    fn transformed_points(&self) -> usize {
        self.grids.transformed_points().saturating_mul(self.result.len_of(2))
    }

    fn fill(&self, device: &Device, zeros: &mut [u8]) -> Result<()> {
        self.run_into(device, self.result.pages(zeros))
    }
}
