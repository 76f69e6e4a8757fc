//! `ambgfun` as a plan, for many waveforms or for arrays that stay on a device.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array1, Array2, Ix2};

use super::{Cut, Grid, normalise};
use crate::array::{AnyOutput, ElementType, Input, Order, Output, Real};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph, Layout, Step};
use crate::device::Device;
use crate::dsp::{ColumnSource, Columns, Correlation, FftChoice};
use crate::matlab::dense::zeros_in_order;

/// Settings of a plan for [`ambgfun`](super::ambgfun()), which defines the result.
///
/// ```
/// use ambfunc::Device;
/// use ambfunc::matlab::Ambgfun;
///
/// let barker = vec![1.0, 1.0, 1.0, -1.0, 1.0];
/// let mut plan = Ambgfun::new(5, 5, 1e6).plan::<f32>(&Device::auto())?;
/// let afmag = plan.run(&barker, &barker)?;
/// assert_eq!((plan.doppler()[8], plan.delay()[4]), (0.0, 0.0));
/// assert!((afmag[(8, 4)] - 1.0).abs() < 1e-6);
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Ambgfun {
    lens: [usize; 2],
    sample_rate: f64,
    cut: Option<Cut>,
}

impl Ambgfun {
    /// For an `x` and a `y` of these lengths, sampled at `sample_rate` hertz.
    pub fn new(x_len: usize, y_len: usize, sample_rate: f64) -> Self {
        Self { lens: [x_len, y_len], sample_rate, cut: None }
    }

    /// Computes one column or one row. The default is the whole surface.
    pub fn cut(self, cut: Cut) -> Self {
        Self { cut: Some(cut), ..self }
    }

    /// Checks the settings, and prepares to compute in `T` on `device`.
    pub fn plan<T: Real>(&self, device: &Device) -> Result<AmbgfunPlan<T>> {
        let grid = Grid::new(self.lens, self.sample_rate, self.cut, T::PRECISION)?;
        Ok(AmbgfunPlan { plan: AnyAmbgfunPlan::new(grid, device)?, precision: PhantomData })
    }
}

/// A planned [`Ambgfun`]. It keeps its buffers, so reuse it.
pub struct AmbgfunPlan<T> {
    plan: AnyAmbgfunPlan,
    precision: PhantomData<T>,
}

impl<T: Real> AmbgfunPlan<T> {
    /// The magnitudes for one pair of signals, in column-major order. For one waveform, give it
    /// twice.
    pub fn run<'a>(
        &mut self,
        x: impl Into<Input<'a>>,
        y: impl Into<Input<'a>>,
    ) -> Result<Array2<T>> {
        let [rows, columns] = self.shape();
        let mut afmag = zeros_in_order(Ix2(rows, columns), Order::ColumnMajor)?;
        self.run_into(x, y, &mut afmag)?;
        Ok(afmag)
    }

    /// Fills `afmag` from two signals, or fills its pages from two matrices of samples × frames.
    pub fn run_into<'a, 'b>(
        &mut self,
        x: impl Into<Input<'a>>,
        y: impl Into<Input<'a>>,
        afmag: impl Into<Output<'b, T>>,
    ) -> Result<()> {
        self.plan.run(x.into(), y.into(), afmag.into().any)
    }

    /// The result's rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.plan.grid.shape()
    }

    /// The delay of each column, in seconds.
    pub fn delay(&self) -> Array1<f64> {
        self.plan.grid.delay()
    }

    /// The Doppler shift of each row, in hertz.
    pub fn doppler(&self) -> Array1<f64> {
        self.plan.grid.doppler()
    }
}

impl<T> fmt::Debug for AmbgfunPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AmbgfunPlan")
            .field("shape", &self.plan.grid.shape())
            .finish_non_exhaustive()
    }
}

/// A plan whose types are run-time values, so that its code is compiled once.
pub(crate) struct AnyAmbgfunPlan {
    chain: Chain,
    grid: Grid,
}

impl AnyAmbgfunPlan {
    pub fn new(grid: Grid, device: &Device) -> Result<Self> {
        let Grid { lens: lens @ [x_len, y_len], first_lag, lags, nfft, precision, .. } = grid;
        let (mut graph, [x, y]) = Graph::of_shapes(precision, lens.map(|len| [len, 1]));
        let mut normalised = |signal, turns| {
            let plan = move |device: &Device| Ok(normalise::stage(device, precision, turns));
            graph.add(Step::new(&[signal], graph.layout(signal), plan))
        };
        let x = normalised(x, grid.doppler_cut.unwrap_or(0.0) / grid.sample_rate)?;
        let y = normalised(y, 0.0)?;

        // Each stage conjugates its first input, and takes the lags in its second.
        let (reads, columns) = if grid.doppler_cut.is_some() {
            // A row is the correlation of y with x moved to its frequency. Transforms of one
            // point measure it.
            let row = Correlation::linear(1, x_len, first_lag, lags, precision);
            let layout = graph.output(&[x, y], [1, lags]);
            let row = graph.add(Step::new(&[x, y], layout, move |device| row.stage(device)))?;
            (vec![row], Columns::plain(1, lags, 1, precision))
        } else {
            let source = ColumnSource::LagProducts { first_lag };
            let plain = Columns::plain(y_len, lags, nfft, precision);
            (vec![y, x], Columns { source, first_bin: nfft / 2, ..plain })
        };
        let layout = Layout::new(ElementType::real(precision.scalar()), grid.shape());
        let afmag = graph.add(Step::with_function(&reads, layout, move |device, function| {
            Columns { function, ..columns.clone() }.stage(device, FftChoice::Auto)
        }))?;
        let graph = graph.returning(afmag, Unit::Magnitude);
        Ok(Self { chain: Chain::new(graph, device, Delivery::Direct)?, grid })
    }

    pub fn run<'a>(&mut self, x: Input<'a>, y: Input<'a>, afmag: AnyOutput<'_>) -> Result<()> {
        let [x_len, y_len] = self.grid.lens;
        afmag.view().count_pages("ambiguity function", self.grid.shape())?;
        let signals = [x.signals_of(x_len, "signal x")?, y.signals_of(y_len, "signal y")?];
        self.chain.run_into(&signals, afmag)
    }
}
