//! `ambgfun` as a plan, for many waveforms or for arrays that stay on a device.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array1, Array2, Ix2};

use super::{Cut, Grid, normalise};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Order, Output, Real};
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory, Runner};
use crate::dsp::{ColumnSource, Columns, Correlation, FftChoice};
use crate::matlab::dense::zeros_in_order;

/// Frames are normalised together up to about this many delays.
const DELAYS_IN_CHUNK: usize = 1 << 20;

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
        Ok(AmbgfunPlan { erased: ErasedAmbgfun::new(grid, device)?, precision: PhantomData })
    }
}

/// A planned [`Ambgfun`]. It keeps its buffers, so reuse it.
pub struct AmbgfunPlan<T> {
    erased: ErasedAmbgfun,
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
        self.erased.run(x.into(), y.into(), afmag.into().any)
    }

    /// The result's rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.erased.grid.shape()
    }

    /// The delay of each column, in seconds.
    pub fn delay(&self) -> Array1<f64> {
        self.erased.grid.delay()
    }

    /// The Doppler shift of each row, in hertz.
    pub fn doppler(&self) -> Array1<f64> {
        self.erased.grid.doppler()
    }
}

impl<T> fmt::Debug for AmbgfunPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AmbgfunPlan")
            .field("shape", &self.erased.grid.shape())
            .finish_non_exhaustive()
    }
}

/// A plan whose types are run-time values, so that its code is compiled once.
pub(crate) struct ErasedAmbgfun {
    runner: Runner,
    grid: Grid,
}

impl ErasedAmbgfun {
    pub fn new(grid: Grid, device: &Device) -> Result<Self> {
        let Grid { lens: [x_len, y_len], first_lag, lags, nfft, precision, .. } = grid;
        let buffered = |stage, page| BufferedStage { stage, page, result: Memory::empty(device) };
        let mut correlation = None;
        let columns = if grid.doppler_cut.is_some() {
            // A row is the correlation of y with x moved to its frequency. Transforms of one
            // point measure it.
            let row = Correlation::linear(1, x_len, first_lag, lags, precision);
            correlation = Some(buffered(row.stage(device)?, [1, lags]));
            Columns::plain(1, lags, 1, precision)
        } else {
            Columns {
                source: ColumnSource::LagProducts { first_lag },
                first_bin: nfft / 2,
                ..Columns::plain(y_len, lags, nfft, precision)
            }
        };
        let cycles_per_sample = grid.doppler_cut.unwrap_or(0.0) / grid.sample_rate;
        let stages = AmbgfunStages {
            x: buffered(normalise::stage(device, precision, cycles_per_sample), [x_len, 1]),
            y: buffered(normalise::stage(device, precision, 0.0), [y_len, 1]),
            correlation,
            columns: Columns { function: Unit::Magnitude.into(), ..columns }
                .stage(device, FftChoice::Auto)?
                .0,
            grid,
        };
        Ok(Self { runner: device.runner(Box::new(stages)), grid })
    }

    pub fn run<'a>(&mut self, x: Input<'a>, y: Input<'a>, afmag: AnyOutput<'_>) -> Result<()> {
        let checked = |signal: Input<'a>, name, len| {
            let signals = signal.as_signals(name)?;
            match signals.view().shape[0] {
                given if given == len => Ok(signals),
                given => Err(Error::invalid(format!(
                    "the {name} has {given} samples, but the plan is for {len}"
                ))),
            }
        };
        let [x_len, y_len] = self.grid.lens;
        afmag.view().count_pages("ambiguity function", self.grid.shape())?;
        self.runner.run(&[checked(x, "signal x", x_len)?, checked(y, "signal y", y_len)?], afmag)
    }
}

struct AmbgfunStages {
    x: BufferedStage,
    y: BufferedStage,
    correlation: Option<BufferedStage>,
    columns: Box<dyn Stage>,
    grid: Grid,
}

/// A stage with room for its complex result.
struct BufferedStage {
    stage: Box<dyn Stage>,
    page: [usize; 2],
    result: Memory,
}

impl BufferedStage {
    fn run(&mut self, inputs: &[Input<'_>], grid: &Grid) -> Result<Input<'_>> {
        let shape = [self.page[0], self.page[1], inputs[0].view().shape[2]];
        let mut result = self.result.output(grid.precision.complex(), shape, COLUMN_MAJOR)?;
        self.stage.run(inputs, result.reborrow())?;
        Ok(result.into_input())
    }
}

impl Stage for AmbgfunStages {
    fn run(&mut self, signals: &[Input<'_>], mut afmag: AnyOutput<'_>) -> Result<()> {
        let grid = &self.grid;
        for pages in chunks(afmag.view().shape[2], DELAYS_IN_CHUNK.div_ceil(grid.nfft)) {
            let [x, y] = [0, 1].map(|index| signals[index].slice(2, pages.clone()));
            let x = self.x.run(&[x], grid)?;
            let y = self.y.run(&[y], grid)?;
            let afmag = afmag.slice(2, pages);
            // Each stage conjugates its first input, and takes the lags in its second.
            match &mut self.correlation {
                Some(correlation) => self.columns.run(&[correlation.run(&[x, y], grid)?], afmag)?,
                None => self.columns.run(&[y, x], afmag)?,
            }
        }
        Ok(())
    }
}
