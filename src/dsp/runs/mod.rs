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
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Output, Precision, reserve, zeros};
use crate::base::error::Result;
use crate::device::{Backend, Device, HostTransfer, Memory};

/// A frame in runs of `len` samples. The samples after the last whole run belong to none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Runs {
    pub samples: usize,
    /// A power of two, from 1 to 32.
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
    fn measure(
        &mut self,
        runs: Runs,
        signals: [Input<'_>; 2],
        products: AnyOutput<'_>,
    ) -> Result<()>;

    fn mix(
        &mut self,
        runs: Runs,
        signals: [Input<'_>; 2],
        gains: Input<'_>,
        sum: AnyOutput<'_>,
    ) -> Result<()>;
}

/// Works on [`Runs`], of which there must be a whole one. Each signal is one page, on the device.
pub(crate) struct Mixer {
    kernels: Box<dyn Kernels>,
    transfer: HostTransfer,
    on_device: Memory,
    products: Vec<Products>,
    gains: Vec<[Complex64; 2]>,
}

impl Runs {
    /// Enough to follow a tuner's phase and to single out a spark, in a frame of about a second.
    const USUAL_COUNT: usize = 1 << 15;
    /// The host's work on more runs would outweigh all else in the frame.
    const MOST_COUNT: usize = 1 << 19;

    /// The usual ones for frames of this many `samples`.
    pub fn of(samples: usize) -> Self {
        Self { samples, len: 1 << (samples / Self::USUAL_COUNT).clamp(4, 32).ilog2() }
    }

    pub fn count(self) -> usize {
        self.samples / self.len
    }

    /// Twice as many, unless they would be too short or too many.
    pub fn halved(self) -> Option<Self> {
        (self.len > 1 && 2 * self.count() <= Self::MOST_COUNT)
            .then_some(Self { len: self.len / 2, ..self })
    }

    fn assert_cover(self, signals: [Input<'_>; 2]) {
        assert!(self.count() > 0);
        signals.iter().for_each(|signal| assert_holds(signal, [self.samples, 1, 1]));
    }
}

impl Mixer {
    /// For data that lies on `device`.
    pub fn new(precision: Precision, device: &Device) -> Result<Self> {
        Ok(Self {
            kernels: match device.backend() {
                Backend::Cpu => cpu::plan(precision),
                #[cfg(feature = "cuda")]
                Backend::Gpu(gpu) => cuda::plan(gpu, precision),
            },
            transfer: HostTransfer::new(device)?,
            on_device: Memory::empty(device),
            products: Vec::new(),
            gains: Vec::new(),
        })
    }

    /// The sums of each run, taken in the plan's precision. Blocks until the GPU finishes.
    pub fn measure(&mut self, runs: Runs, signals: [Input<'_>; 2]) -> Result<&mut [Products]> {
        runs.assert_cover(signals);
        let shape = [2, runs.count(), 1];
        let mut sums = self.on_device.output(Precision::Double.complex(), shape, COLUMN_MAJOR)?;
        self.kernels.measure(runs, signals, sums.reborrow())?;
        let sums = sums.into_input().join_columns().expect("the sums have no gaps");
        if self.products.len() < runs.count() {
            self.products = zeros(runs.count())?;
        }
        let products = &mut self.products[..runs.count()];
        let on_host: &mut [Complex64] = bytemuck::cast_slice_mut(products);
        self.transfer.download(sums, Output::from(aview_mut1(on_host)).any)?;
        Ok(products)
    }

    /// `sum[n] = a(n)·x[n] + b(n)·y[n]`. `gains` gives `a` and `b` at the middle of a run. They are
    /// linear between two middles, and constant outside the first and the last.
    pub fn mix(
        &mut self,
        runs: Runs,
        signals: [Input<'_>; 2],
        gains: impl Fn(usize) -> [Complex64; 2],
        sum: AnyOutput<'_>,
    ) -> Result<()> {
        runs.assert_cover(signals);
        assert_eq!(sum.view().shape, [runs.samples, 1, 1]);
        self.gains.clear();
        reserve(&mut self.gains, runs.count())?;
        self.gains.extend((0..runs.count()).map(gains));
        let gains = self.transfer.upload(self.gains.as_flattened().into(), &mut self.on_device)?;
        self.kernels.mix(runs, signals, gains, sum)
    }

    /// The same for one signal.
    pub fn scale(
        &mut self,
        runs: Runs,
        signal: Input<'_>,
        gain: impl Fn(usize) -> Complex64,
        scaled: AnyOutput<'_>,
    ) -> Result<()> {
        self.mix(runs, [signal; 2], |run| [gain(run), Complex64::ZERO], scaled)
    }
}

#[cfg(test)]
mod tests;
