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
    /// The most taps that a run gives.
    pub taps: usize,
    /// The outputs that a transform need not be longer for.
    pub len: usize,
    pub precision: Precision,
}

/// What a [`Filter`] reads. All have as many pages as its output.
#[derive(Clone, Copy)]
pub(crate) struct Filtered<'a> {
    pub signal: Delayed<'a>,
    /// They cut the output.
    pub batches: Batches,
    /// Taps × batches × pages.
    pub taps: Input<'a>,
    /// `None` is the output itself.
    pub base: Option<Input<'a>>,
}

/// A planned [`Filter`].
pub(crate) trait Subtractor: Send {
    fn subtract(&mut self, filtered: Filtered<'_>, output: AnyOutput<'_>) -> Result<()>;

    /// Those of the last run's base and output, for each page. It waits for them. The squares were
    /// taken in the filter's precision, so they may have left its range.
    fn energies(&mut self) -> Result<Vec<[f64; 2]>>;
}

impl Filter {
    /// Twice this fits every GPU's shared memory in double precision. Longer filters are applied
    /// in pieces.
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

    /// The outputs of one transform.
    pub fn hop(&self) -> usize {
        self.overlap().hop()
    }
}
