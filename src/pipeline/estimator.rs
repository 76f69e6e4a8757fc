//! Figures that a sample of an array tells: a map's noise, and the width of an echo.

use num_complex::Complex64;
use rustfft::FftPlanner;

use crate::array::Input;
use crate::base::error::Result;
use crate::device::Device;
use crate::dsp::HostCopy;

/// The median of this many cells is good to 0.05 dB.
const NOISE_CELLS: usize = 1 << 14;
/// A signal's spectrum is the mean of this many stretches of this length.
const STRETCHES: usize = 64;
const STRETCH_LEN: usize = 512;

pub(super) struct Estimator(HostCopy);

impl Estimator {
    pub fn new(device: &Device) -> Result<Self> {
        HostCopy::new(device).map(Self)
    }

    /// The mean power of the noise in one complex `map`, from the median, which echoes hardly move.
    pub fn noise_power(&mut self, map: Input<'_>) -> Result<f64> {
        let [rows, columns, _] = map.view().shape;
        let column_step = columns.div_ceil(NOISE_CELLS.isqrt());
        let row_step = (rows * (columns / column_step) / NOISE_CELLS).clamp(1, rows);
        let sample = map.every(row_step, 0).swap_axes(0, 1).every(column_step, 0).swap_axes(0, 1);
        let mut powers: Vec<_> = self.0.of(sample)?.iter().map(Complex64::norm_sqr).collect();
        let middle = powers.len() / 2;
        Ok(*powers.select_nth_unstable_by(middle, f64::total_cmp).1 / std::f64::consts::LN_2)
    }

    /// The lags over which an echo of one frame of the `reference` spreads. It is the sample rate
    /// over the bandwidth, so white noise has 1.
    pub fn echo_width(&mut self, reference: Input<'_>) -> Result<f64> {
        let samples = reference.view().shape[0];
        let len = STRETCH_LEN.min(samples.div_ceil(8));
        let count = STRETCHES.min(samples / len);
        let mut spectra = self.0.cells_of(reference.windows(0, len, samples / count, count))?;
        FftPlanner::new().plan_fft_forward(len).process(&mut spectra);
        let power = |bin: usize| spectra[bin..].iter().step_by(len).map(Complex64::norm_sqr).sum();
        let powers: Vec<f64> = (0..len).map(power).collect();

        let total: f64 = powers.iter().sum();
        let squares: f64 = powers.iter().map(|power| (power / total).powi(2)).sum();
        // The scatter of a mean of `count` spectra adds this share to the squares.
        Ok((len as f64 * squares / (1.0 + 1.0 / count as f64)).max(1.0))
    }

    /// Some `samples` in the middle of one frame of a `signal`.
    pub fn middle(&mut self, signal: Input<'_>, samples: usize) -> Result<Vec<Complex64>> {
        let len = signal.view().shape[0];
        let skipped = len.saturating_sub(samples) / 2;
        self.0.cells_of(signal.slice(0, skipped..len - skipped))
    }
}
