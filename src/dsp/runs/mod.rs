//! Measures and weights two signals in short runs of samples.
//!
//! The device reduces the samples to a few figures for each run. The host turns those into a gain
//! for each run, and the device applies it.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use ndarray::aview_mut1;
use num_complex::Complex64;

use super::assert_holds;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Output, Precision, zeros};
use crate::base::error::Result;
use crate::device::{Backend, Device, HostTransfer, Memory};

/// A frame in runs of `len` samples. The samples after the last whole run belong to none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Runs {
    pub samples: usize,
    /// A power of two, from 4 to 32.
    pub len: usize,
}

/// Sums over one run of two signals `x` and `y`.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Products {
    /// `Σ x·conj(y)`.
    pub cross: Complex64,
    /// `Σ |x|²` and `Σ |y|²`.
    pub energies: [f64; 2],
}

/// The device-specific steps. `products` and `gains` are dense, with two complex doubles a run.
trait Kernels: Send {
    fn measure(&mut self, signals: [Input<'_>; 2], products: AnyOutput<'_>) -> Result<()>;

    fn mix(&mut self, signals: [Input<'_>; 2], gains: Input<'_>, sum: AnyOutput<'_>) -> Result<()>;
}

/// Planned [`Runs`]. Each signal is one page, on the device.
pub(crate) struct Mixer {
    runs: Runs,
    kernels: Box<dyn Kernels>,
    transfer: HostTransfer,
    on_device: Memory,
    products: Vec<Products>,
    gains: Vec<[Complex64; 2]>,
}

impl Runs {
    /// Enough to follow a tuner's phase and to single out a spark, in a frame of about a second.
    const USUAL_COUNT: usize = 1 << 15;

    /// For frames of this many `samples`.
    pub fn of(samples: usize) -> Self {
        Self { samples, len: 1 << (samples / Self::USUAL_COUNT).clamp(4, 32).ilog2() }
    }

    pub fn count(self) -> usize {
        self.samples / self.len
    }

    /// For data that lies on `device`. There must be a whole run.
    pub fn plan(self, precision: Precision, device: &Device) -> Result<Mixer> {
        assert!(self.count() > 0);
        Ok(Mixer {
            runs: self,
            kernels: match device.backend() {
                Backend::Cpu => cpu::plan(self, precision),
                #[cfg(feature = "cuda")]
                Backend::Gpu(gpu) => cuda::plan(gpu, self, precision),
            },
            transfer: HostTransfer::new(device)?,
            on_device: Memory::empty(device),
            products: zeros(self.count())?,
            gains: zeros(self.count())?,
        })
    }
}

impl Mixer {
    /// The sums of each run, taken in the plan's precision. Blocks until the GPU finishes.
    pub fn measure(&mut self, signals: [Input<'_>; 2]) -> Result<&mut [Products]> {
        signals.iter().for_each(|signal| assert_holds(signal, [self.runs.samples, 1, 1]));
        let shape = [2, self.runs.count(), 1];
        let mut sums = self.on_device.output(Precision::Double.complex(), shape, COLUMN_MAJOR)?;
        self.kernels.measure(signals, sums.reborrow())?;
        let sums = sums.into_input().join_columns().expect("the sums have no gaps");
        let on_host: &mut [Complex64] = bytemuck::cast_slice_mut(&mut self.products);
        self.transfer.download(sums, Output::from(aview_mut1(on_host)).any)?;
        Ok(&mut self.products)
    }

    /// `sum[n] = a(n)·x[n] + b(n)·y[n]`. `gains` gives `a` and `b` at the middle of a run. They are
    /// linear between two middles, and constant outside the first and the last.
    pub fn mix(
        &mut self,
        signals: [Input<'_>; 2],
        gains: impl Fn(usize) -> [Complex64; 2],
        sum: AnyOutput<'_>,
    ) -> Result<()> {
        let shape = [self.runs.samples, 1, 1];
        signals.iter().for_each(|signal| assert_holds(signal, shape));
        assert_eq!(sum.view().shape, shape);
        self.gains.iter_mut().enumerate().for_each(|(run, pair)| *pair = gains(run));
        let gains = self.transfer.upload(self.gains.as_flattened().into(), &mut self.on_device)?;
        self.kernels.mix(signals, gains, sum)
    }

    /// The same for one signal.
    pub fn scale(
        &mut self,
        signal: Input<'_>,
        gain: impl Fn(usize) -> Complex64,
        scaled: AnyOutput<'_>,
    ) -> Result<()> {
        self.mix([signal; 2], |run| [gain(run), Complex64::ZERO], scaled)
    }
}

#[cfg(test)]
mod tests;
