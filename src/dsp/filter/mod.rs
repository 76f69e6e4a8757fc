//! Subtracts a filtered signal from another, by overlap-save.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use super::batches::Overlap;
use super::{Batches, Delayed, assert_holds};
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::device::{Backend, Device};

/// `output[n] = base[n] - Σ signal[n + m] · conj(taps[m])`, with other taps for each batch of each
/// page.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Filter {
    /// The most taps that a run may be given.
    pub taps: usize,
    /// The longest run of outputs with the same taps. It limits the transform's length.
    pub len: usize,
    pub precision: Precision,
}

/// What a [`Filter`] reads. All these arrays have as many pages as its output.
#[derive(Clone, Copy)]
pub(crate) struct Filtered<'a> {
    pub signal: Delayed<'a>,
    /// How the output is divided into batches.
    pub batches: Batches,
    /// Taps × batches × pages.
    pub taps: Input<'a>,
    /// The signal to subtract from. `None` subtracts from the output in place.
    pub base: Option<Input<'a>>,
}

/// A planned [`Filter`].
pub(crate) trait Subtractor: Send {
    fn subtract(&mut self, filtered: Filtered<'_>, output: AnyOutput<'_>) -> Result<()>;

    /// Returns each page's energy before and after the last subtraction. Blocks until the GPU
    /// finishes. The squares were taken in the filter's precision, so they may have left its range.
    fn energies(&mut self) -> Result<Vec<[f64; 2]>>;
}

impl Filter {
    /// A transform of twice this length fits every GPU's shared memory in double precision. Longer
    /// filters are applied in pieces.
    pub const MAX_TAPS: usize = 1024;

    /// For data that lies on `device`.
    pub fn plan(self, device: &Device) -> Result<Box<dyn Subtractor>> {
        assert!(self.taps <= Self::MAX_TAPS);
        match device.backend() {
            Backend::Cpu => cpu::plan(self),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Ok(Box::new(cuda::GpuFilter::new(device, gpu, self)?)),
        }
    }

    /// Panics unless the inputs hold every cell that a run touches.
    fn assert_shapes(&self, filtered: &Filtered<'_>, output: &AnyOutput<'_>) {
        let Filtered { signal, batches, taps, base } = filtered;
        let shape @ [.., pages] = output.view().shape;
        assert_eq!(shape, [batches.samples, 1, pages]);
        assert!(base.is_none_or(|base| base.view().shape == shape));
        assert_holds(&signal.signal, [0, 1, pages]);
        assert_holds(taps, [0, batches.count, pages]);
        assert!(taps.view().shape[0] <= self.taps);
    }

    fn overlap(&self) -> Overlap {
        Overlap::new(self.taps, self.len, 2 * Self::MAX_TAPS)
    }

    /// The number of outputs from one transform.
    pub fn hop(&self) -> usize {
        self.overlap().hop()
    }
}
