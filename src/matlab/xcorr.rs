//! `xcorr`.

use std::ops::Range;

use ndarray::{Array, Dimension};
use num_complex::{Complex, Complex64};
use serde::{Deserialize, Serialize};

use super::ambgfun::Norm;
use super::arguments::{Argument, SecondSignal};
use super::dense::{Dense, DenseLayout, Evaluate, evaluate};
use super::number::Number;
use crate::array::{
    AnyArray, AnyOutput, ElementType, Float, Input, Order, Precision, Real, checked_bytes,
    with_float,
};
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph, Step};
use crate::device::Device;
use crate::device::stage::chunks;
use crate::dsp::Correlation;
use crate::stages::caf::MAX_LAGS;

/// A block is this many times as long as its lags, so that their overhang adds little work.
const BLOCK_LEN_PER_LAG: usize = 8;
/// Shorter blocks would not be worth a task of their own.
const MIN_BLOCK_LEN: usize = 1 << 13;
/// The lags whose blocks are summed at a time.
const SUMMED_LAGS: usize = 256;

/// The `scaleopt` of [`xcorr`]. All but `None` need signals of one length, N.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Scale {
    /// The plain sums
    #[default]
    None,
    /// Divided by N
    Biased,
    /// Divided by N - abs(lag)
    Unbiased,
    /// Divided by the norms of both signals, so that an autocorrelation is 1 at lag 0
    #[serde(alias = "coeff")]
    #[cfg_attr(feature = "cli", value(alias = "coeff"))]
    Normalized,
}

/// MATLAB's `xcorr(x, y, maxlag, scale)`: `R(m) = Σ x(n+m)·conj(y(n))` for `m` in
/// `-maxlag..=maxlag`.
///
/// The shorter vector is padded with zeros to the length N of the longer, and `maxlag` defaults to
/// N - 1. The result lies along the same axis as `x`, and is real if the signals are. With no `y`,
/// a matrix of P columns gives P² columns: counting from 0, column `i·P + j` correlates column `i`
/// with column `j`.
pub fn xcorr<'a, E: Number, D: Dimension>(
    x: impl Into<Argument<'a, E, D>>,
    y: impl Into<SecondSignal<'a, E>>,
    maxlag: impl Into<Option<usize>>,
    scale: impl Into<Option<Scale>>,
) -> Result<Array<E, D>> {
    let (x, device) = x.into().into_parts()?;
    let y = y.into().into_dense()?;
    let scale = scale.into().unwrap_or_default();
    evaluate(&XcorrCall::new(x, y, maxlag.into(), scale, E::Real::PRECISION)?, &device)
}

/// `y` is cut into blocks, which are correlated with `x` in parallel. Their rows are summed in
/// double precision.
pub(crate) struct XcorrCall<'a> {
    pub x: Dense<'a>,
    pub y: Option<Dense<'a>>,
    /// The length of the longer signal.
    len: usize,
    /// The signals in `x`.
    pub columns: usize,
    pub maxlag: usize,
    pub scale: Scale,
    /// Only the lags at which the signals overlap. The others are exactly 0.
    blocks: Correlation,
    precision: Precision,
    result: DenseLayout,
}

impl<'a> XcorrCall<'a> {
    pub fn new(
        x: Dense<'a>,
        y: Option<Dense<'a>>,
        maxlag: Option<usize>,
        scale: Scale,
        precision: Precision,
    ) -> Result<Self> {
        let is_matrix = y.is_none() && !x.layout.is_vector() && x.layout.len() > 0;
        let x_len = if is_matrix { x.layout.shape[0] } else { x.vector_len("x")? };
        let y_len = y.as_ref().map_or(Ok(x_len), |y| y.vector_len("y"))?;
        if x_len != y_len && scale != Scale::None {
            return Err(Error::invalid(format!(
                "x has {x_len} samples and y has {y_len}, but as in MATLAB a scale needs equal \
                 lengths: pad the shorter"
            )));
        }
        let len = x_len.max(y_len);
        let columns = x.layout.len() / x_len;
        let maxlag = maxlag.unwrap_or(len - 1);
        if maxlag >= MAX_LAGS / 2 {
            let limit = MAX_LAGS / 2 - 1;
            return Err(Error::too_large(format!(
                "maxlag is {maxlag}: give one within the limit of {limit}"
            )));
        }

        let mut shape = x.layout.shape.clone();
        if is_matrix {
            shape = vec![2 * maxlag + 1, columns.saturating_mul(columns)];
        } else {
            shape.resize(shape.len().max(1), 1);
            shape[x.layout.default_axis()] = 2 * maxlag + 1;
        }
        let complex =
            x.layout.element.complex || y.as_ref().is_some_and(|y| y.layout.element.complex);
        let element = ElementType { scalar: precision.scalar(), complex };
        checked_bytes(&shape, element.size())?;

        let before = maxlag.min(y_len - 1);
        let after = maxlag.min(x_len - 1);
        let lags = before + 1 + after;
        let rows = y_len.div_ceil((BLOCK_LEN_PER_LAG * lags).clamp(MIN_BLOCK_LEN, MAX_LAGS));
        // Every lag has about the same rounding error, which this scale magnifies where few samples
        // overlap.
        let magnifies_rounding = scale == Scale::Unbiased && maxlag > len / 2;
        let working = if magnifies_rounding { Precision::Double } else { precision };
        let blocks =
            Correlation::linear(rows, y_len.div_ceil(rows), -(before as i64), lags, working);
        let result = DenseLayout { element, shape, order: Order::ColumnMajor };
        Ok(Self { x, y, len, columns, maxlag, scale, blocks, precision, result })
    }

    /// The signals of `array` as samples × 1 × signals.
    fn pages<'d>(&self, array: &'d Dense<'_>) -> Input<'d> {
        let signals = if self.columns == 1 { array.flat() } else { array.lanes(0) };
        signals.swap_axes(1, 2)
    }

    /// MATLAB's number for a page's signal. They differ in a row-major array of more than two axes.
    fn column_of(&self, page: usize) -> usize {
        if self.x.layout.order == Order::ColumnMajor || self.columns == 1 {
            return page;
        }
        let axes = self.x.layout.shape[1..].iter().rev();
        axes.fold((0, page), |(column, rest), len| (column * len + rest % len, rest / len)).0
    }

    fn norms(&self, signals: &Input<'_>) -> Vec<f64> {
        let norm = |page| {
            if self.scale == Scale::Normalized { Norm::of(signals, page).value() } else { 1.0 }
        };
        (0..self.columns).map(norm).collect()
    }

    fn scaled(&self, sum: Complex64, lag: i64, [x_norm, y_norm]: [f64; 2]) -> Complex64 {
        match self.scale {
            Scale::None => sum,
            Scale::Biased => sum / self.len as f64,
            Scale::Unbiased => sum / (self.len as i64 - lag.abs()) as f64,
            Scale::Normalized => sum / x_norm / y_norm,
        }
    }

    /// Sums and scales one page of lags × blocks into one column of the result.
    fn finish(&self, blocks: &Input<'_>, page: usize, norms: [f64; 2], column: &mut [u8]) {
        for lags in chunks(self.blocks.lags, SUMMED_LAGS) {
            let first_lag = self.blocks.first_lag + lags.start as i64;
            let sums = sum_blocks(blocks, page, lags.clone());
            let values = (first_lag..)
                .zip(&sums[..lags.len()])
                .map(|(lag, &sum)| self.scaled(sum, lag, norms));
            let cells = &mut column
                [(first_lag + self.maxlag as i64) as usize * self.result.element.size()..];
            with_float!(self.precision, T => if self.result.element.complex {
                let cells: &mut [Complex<T>] = bytemuck::cast_slice_mut(cells);
                cells.iter_mut().zip(values).for_each(|(cell, value)| *cell = T::of_complex(value));
            } else {
                let cells: &mut [T] = bytemuck::cast_slice_mut(cells);
                cells.iter_mut().zip(values).for_each(|(cell, value)| *cell = T::of(value.re));
            });
        }
    }
}

fn sum_blocks(blocks: &Input<'_>, page: usize, lags: Range<usize>) -> [Complex64; SUMMED_LAGS] {
    let [mut sums, mut terms] = [[Complex64::ZERO; SUMMED_LAGS]; 2];
    let terms = &mut terms[..lags.len()];
    for block in 0..blocks.view().shape[1] {
        blocks.read_run([lags.start, block, page], terms);
        sums.iter_mut().zip(&*terms).for_each(|(sum, term)| *sum += term);
    }
    sums
}

impl Evaluate for XcorrCall<'_> {
    fn result(&self) -> &DenseLayout {
        &self.result
    }

    fn transformed_points(&self) -> usize {
        self.blocks.transformed_points().saturating_mul(self.columns * self.columns)
    }

    fn fill(&self, device: &Device, zeros: &mut [u8]) -> Result<()> {
        let Self { columns, blocks: Correlation { rows, lags, precision, .. }, .. } = *self;
        let xs = self.pages(&self.x);
        let ys = self.pages(self.y.as_ref().unwrap_or(&self.x));
        let x_norms = self.norms(&xs);
        let y_norms = self.norms(&ys);
        let mut blocks =
            AnyArray::zeros(precision.complex(), &[lags, rows, columns], Order::ColumnMajor)?;
        let shapes = [ys, xs].map(|pages| [pages.view().shape[0], 1]);
        let (mut graph, signals) = Graph::of_shapes(precision, shapes);
        let (correlation, layout) = (self.blocks, graph.output(&signals, [rows, lags]));
        let sums =
            graph.add(Step::new(&signals, layout, move |device| correlation.stage(device)))?;
        let mut chain = Chain::new(graph.returning(sums, Unit::Complex), device, Delivery::Direct)?;
        let column_bytes = (2 * self.maxlag + 1) * self.result.element.size();

        for (i, &x_norm) in x_norms.iter().enumerate() {
            let x = xs.slice(2, i..i + 1).repeat_page(columns);
            chain.run_into(&[ys, x], AnyOutput::from(&mut blocks).swap_axes(0, 1))?;
            for (j, &y_norm) in y_norms.iter().enumerate() {
                let first = (self.column_of(i) * columns + self.column_of(j)) * column_bytes;
                self.finish(
                    &Input::from(&blocks),
                    j,
                    [x_norm, y_norm],
                    &mut zeros[first..][..column_bytes],
                );
            }
        }
        Ok(())
    }
}
