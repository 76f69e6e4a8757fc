//! `fft` and `ifft`.

use std::convert::Infallible;

use ndarray::{Array, Dimension};

use super::arguments::{Argument, axis_of};
use super::dense::{Dense, DenseLayout, Evaluate, evaluate};
use super::number::Number;
use super::sealed::Sealed;
use crate::array::{AnyArray, AnyOutput, ElementType, Precision, Real, View, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph, Step};
use crate::device::Device;
use crate::dsp::{Columns, FftChoice, MAX_FFT_LEN};

/// The most axes that padding a `dim` past the last may give a result. NumPy has the same limit.
const MAX_RANK: usize = 64;

/// MATLAB's `fft(X, n, dim)`: unscaled, with the kernel e^(-j2πkn/N).
///
/// `n` pads with zeros or truncates, and is at most 2^27. `dim` defaults to the first dimension
/// whose length is not 1. The result of a row-major array is row-major, and any other is
/// column-major.
pub fn fft<'a, E: Number, D: Dimension>(
    x: impl Into<Argument<'a, E, D>>,
    n: impl Into<Option<usize>>,
    dim: impl Into<Option<usize>>,
) -> Result<Array<E::Complex, D>> {
    let (x, device) = x.into().into_parts()?;
    let call = FftCall::new(x, n.into(), dim.into(), FftKind::Forward, E::Real::PRECISION)?;
    evaluate(&call, &device)
}

/// MATLAB's `ifft(X, n, dim, symflag)`: the inverse of [`fft`], scaled by 1/n.
///
/// `symflag` is `None` or [`Symmetric`]. With `None` the result is complex, even where MATLAB would
/// notice that it is real.
pub fn ifft<'a, E: Number, D: Dimension, S: Symflag>(
    x: impl Into<Argument<'a, E, D>>,
    n: impl Into<Option<usize>>,
    dim: impl Into<Option<usize>>,
    symflag: S,
) -> Result<Array<S::Cell<E>, D>> {
    let (x, device) = x.into().into_parts()?;
    let call = FftCall::new(x, n.into(), dim.into(), symflag.kind(), E::Real::PRECISION)?;
    evaluate(&call, &device)
}

/// MATLAB's `'symmetric'`: [`ifft`] ignores the second half of the spectrum, mirrors the first, and
/// is real.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Symmetric;

/// The last argument of [`ifft`]: `None` or [`Symmetric`]. The set is sealed.
pub trait Symflag: Sealed {
    /// The type of the result for an argument of type `E`.
    type Cell<E: Number>: Number;

    #[doc(hidden)]
    fn kind(self) -> FftKind;
}

impl Sealed for Symmetric {}
impl Symflag for Symmetric {
    type Cell<E: Number> = E::Real;

    fn kind(self) -> FftKind {
        FftKind::SymmetricInverse
    }
}

impl Sealed for Option<Infallible> {}
impl Symflag for Option<Infallible> {
    type Cell<E: Number> = E::Complex;

    fn kind(self) -> FftKind {
        FftKind::Inverse
    }
}

/// Which of the transforms is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FftKind {
    /// `fft(X)`
    Forward,
    /// `ifft(X)`
    Inverse,
    /// `ifft(X, 'symmetric')`
    SymmetricInverse,
}

pub(crate) struct FftCall<'a> {
    pub x: Dense<'a>,
    pub axis: usize,
    pub n: usize,
    pub kind: FftKind,
    /// Whether the result is rotated along `axis`, as by `fftshift`.
    pub is_shifted: bool,
    precision: Precision,
    result: DenseLayout,
}

impl<'a> FftCall<'a> {
    pub fn new(
        x: Dense<'a>,
        n: Option<usize>,
        dim: Option<usize>,
        kind: FftKind,
        precision: Precision,
    ) -> Result<Self> {
        let axis = dim.map_or(Ok(x.layout.default_axis()), axis_of)?;
        let n = n.unwrap_or(x.layout.len_of(axis));
        if n > MAX_FFT_LEN {
            return Err(Error::too_large(format!(
                "a transform of {n} points is past the limit of {MAX_FFT_LEN}"
            )));
        }
        let mut shape = x.layout.shape.clone();
        if n != x.layout.len_of(axis) {
            if axis >= MAX_RANK.max(shape.len()) {
                let dim = axis + 1;
                return Err(Error::too_large(format!(
                    "dim {dim} is past the limit of {MAX_RANK} dimensions"
                )));
            }
            shape.resize(shape.len().max(axis + 1), 1);
            shape[axis] = n;
        }
        checked_bytes(&shape, precision.complex().size())?;
        let element =
            ElementType { scalar: precision.scalar(), complex: kind != FftKind::SymmetricInverse };
        let result = DenseLayout { element, shape, order: x.layout.order };
        Ok(Self { x, axis, n, kind, is_shifted: false, precision, result })
    }

    fn columns(&self, [len, columns, _]: [usize; 3]) -> Columns {
        let Self { n, kind, .. } = *self;
        let is_symmetric = kind == FftKind::SymmetricInverse;
        let rows = len.min(if is_symmetric { n / 2 + 1 } else { n });
        // A bin and its mirror image add up to twice the real part of the bin's own term.
        let is_mirrored = |bin: usize| is_symmetric && bin != 0 && 2 * bin != n;
        let weight = |bin: usize| if is_mirrored(bin) { 2.0 / n as f64 } else { 1.0 / n as f64 };
        let inverse = kind != FftKind::Forward;
        Columns {
            inverse,
            weights: inverse.then(|| (0..rows).map(weight).collect()),
            first_bin: if self.is_shifted { n.div_ceil(2) % n } else { 0 },
            ..Columns::plain(rows, columns, n, self.precision)
        }
    }
}

impl Evaluate for FftCall<'_> {
    fn result(&self) -> &DenseLayout {
        &self.result
    }

    fn transformed_points(&self) -> usize {
        self.result.len()
    }

    fn fill(&self, device: &Device, zeros: &mut [u8]) -> Result<()> {
        if zeros.is_empty() || self.x.layout.len() == 0 {
            return Ok(());
        }
        let lanes = self.x.lanes(self.axis);
        let result = self.result.output(zeros, self.axis);
        let columns = self.columns(lanes.view().shape);
        let inputs = [lanes.slice(0, 0..columns.rows)];
        let (mut graph, lanes) =
            Graph::of_shapes(columns.precision, [[columns.rows, columns.columns]]);
        let layout = graph.output(&lanes, [columns.bins, columns.columns]);
        let plan = move |device: &Device| Ok(columns.clone().stage(device, FftChoice::Auto)?.0);
        let spectra = graph.add(Step::new(&lanes, layout, plan))?;
        let mut chain =
            Chain::new(graph.returning(spectra, Unit::Complex), device, Delivery::Direct)?;
        if self.result.element.complex {
            return chain.run_into(&inputs, result);
        }
        let mut discarded =
            AnyArray::zeros(self.result.element, &self.result.shape, self.result.order)?;
        let imaginary = self.result.output(discarded.bytes_mut(), self.axis);
        // SAFETY: the two planes are different arrays, and nothing else uses them during the run.
        chain.run_into(&inputs, unsafe {
            AnyOutput::new(View::split(*result.view(), *imaginary.view())?)
        })
    }
}
