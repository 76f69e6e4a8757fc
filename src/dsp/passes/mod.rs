//! Element-wise operations and reductions over an array on a device.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use num_complex::Complex64;

use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::{Backend, Device};

/// Every array lies on the device that the passes were made for.
pub(crate) trait Passes: Send {
    /// `output[m, 0, p] = signal[m - delay] · exp(j2π·turns[p]·m)`, with zeros outside the signal.
    /// Its samples are corrected first.
    fn shift(
        &mut self,
        signal: Input<'_>,
        correction: Option<Correction>,
        delay: i64,
        turns: &[f64],
        output: AnyOutput<'_>,
    ) -> Result<()>;

    /// Stores `function` of each cell.
    fn map(
        &mut self,
        cells: Input<'_>,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()>;

    /// Multiplies each cell of one page, or its conjugate, by its own factor and by its row's.
    /// All three have the precision's complex type, and dense columns.
    fn multiply(
        &mut self,
        cells: AnyOutput<'_>,
        conjugates: bool,
        factors: Input<'_>,
        row_factors: Input<'_>,
    ) -> Result<()>;

    /// The moments of each `run_len` samples of a signal. Blocks until the GPU finishes.
    fn moments(&mut self, signal: Input<'_>, run_len: usize) -> Result<Vec<Moments>>;

    /// Sums each column of each page in double, into one dense run of complex doubles.
    fn sum_columns(&mut self, cells: Input<'_>, sums: AnyOutput<'_>) -> Result<()>;

    /// The total power and the strongest cell. Blocks until the GPU finishes.
    fn peak_and_energy(&mut self, cells: Input<'_>) -> Result<PeakAndEnergy>;
}

pub(crate) fn passes(device: &Device, precision: Precision) -> Box<dyn Passes> {
    match device.backend() {
        Backend::Cpu => cpu::passes(precision),
        #[cfg(feature = "cuda")]
        Backend::Gpu(gpu) => Box::new(cuda::GpuPasses::new(device, gpu, precision)),
    }
}

/// Removes a receiver's DC offset and IQ image from a sample: `y = x - offset`, and then `y -
/// image·conj(y)`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Correction {
    pub offset: Complex64,
    pub image: Complex64,
}

/// Sums over samples `x`, and over their steps `d`: each one less the sample before it.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Moments {
    pub sum: Complex64,
    /// `Σ x²`.
    pub squares: Complex64,
    pub step_squares: Complex64,
    /// `Σ |x|²`.
    pub energy: f64,
    pub step_energy: f64,
}

impl std::iter::Sum for Moments {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            sum: total.sum + part.sum,
            squares: total.squares + part.squares,
            step_squares: total.step_squares + part.step_squares,
            energy: total.energy + part.energy,
            step_energy: total.step_energy + part.step_energy,
        })
    }
}

/// Panics unless the factors of [`Passes::multiply`] cover its cells.
fn assert_factors_fit(cells: &AnyOutput<'_>, factors: &Input<'_>, row_factors: &Input<'_>) {
    let [rows, columns, _] = factors.view().shape;
    assert_eq!(cells.view().shape, [rows, columns, 1]);
    crate::dsp::assert_holds(factors, [rows, columns, 1]);
    crate::dsp::assert_holds(row_factors, [rows, 1, 1]);
}

/// The total power of some cells, and the strongest of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PeakAndEnergy {
    pub energy: f64,
    /// Negative if every cell is NaN.
    pub peak_power: f64,
    /// In column-major order. Of equal cells it is the first, as with MATLAB's `max`.
    pub peak_index: usize,
}

impl PeakAndEnergy {
    const NOTHING: Self = Self { energy: 0.0, peak_power: -1.0, peak_index: 0 };

    fn add(self, other: Self) -> Self {
        let wins = other.peak_power > self.peak_power
            || (other.peak_power == self.peak_power && other.peak_index < self.peak_index);
        Self { energy: self.energy + other.energy, ..if wins { other } else { self } }
    }
}
