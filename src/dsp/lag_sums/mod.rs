//! One signal's products with two others at a few lags, summed over each batch of a frame.
//!
//! It is overlap-save as in `correlation`, but both sums share the lagged signal's transforms, and
//! the samples are read once. A batch is summed in parts, and those are added up in double.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use super::{Batches, Delayed, Passes, assert_holds, passes};
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::device::{Backend, Device, Memory};

/// A batch's record is these tables, one after another. Each has a value for each lag `m`.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    /// `Σ lagged[n + m] · conj(own[n])`, over the batch's samples `n`.
    Auto,
    /// `Σ lagged[n + m] · conj(other[n])`.
    Cross,
    /// `lagged[n + m]`, at the batch's first sample.
    Start,
    /// The same, at the sample after its last.
    End,
}

impl Table {
    pub const COUNT: usize = 4;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LagSums {
    pub batches: Batches,
    pub lags: usize,
    pub precision: Precision,
}

/// The three signals of [`Table`]. They have the same number of pages.
#[derive(Clone, Copy)]
pub(crate) struct Factors<'a> {
    pub lagged: Delayed<'a>,
    /// `None` stands for the lagged signal itself.
    pub own: Option<Delayed<'a>>,
    pub other: Input<'a>,
}

/// The device-specific step, which sums each part of a batch.
trait Parts: Send {
    /// The samples in a part. A batch's last parts may be short, or empty.
    fn len(&self) -> usize;

    /// Fills `records`, which is tables × parts × the batches of all pages. The `Start` and `End`
    /// tables are 0 in all parts but a batch's first.
    fn sum(&mut self, factors: Factors<'_>, records: AnyOutput<'_>) -> Result<()>;
}

/// Planned [`LagSums`].
pub(crate) struct LagSummer {
    sums: LagSums,
    parts: Box<dyn Parts>,
    of_parts: Memory,
    passes: Box<dyn Passes>,
}

impl LagSums {
    /// For data that lies on `device`.
    pub fn plan(self, device: &Device) -> Result<LagSummer> {
        let parts = match device.backend() {
            Backend::Cpu => cpu::plan(self)?,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Box::new(cuda::GpuParts::new(gpu, self)?),
        };
        let passes = passes(device, self.precision);
        Ok(LagSummer { sums: self, parts, of_parts: Memory::empty(device), passes })
    }
}

impl LagSummer {
    /// Fills one dense run of complex doubles with a record for each batch of each page.
    pub fn sum(&mut self, factors: Factors<'_>, records: AnyOutput<'_>) -> Result<()> {
        let LagSums { batches, lags, precision } = self.sums;
        let pages = factors.other.view().shape[2];
        for Delayed { signal, .. } in [factors.lagged].into_iter().chain(factors.own) {
            assert_holds(&signal, [0, 1, pages]);
        }
        assert_holds(&factors.other, [batches.samples, 1, pages]);

        let parts = batches.longest().div_ceil(self.parts.len());
        let shape = [Table::COUNT * lags, parts, batches.count * pages];
        let mut of_parts = self.of_parts.output(precision.complex(), shape, COLUMN_MAJOR)?;
        self.parts.sum(factors, of_parts.reborrow())?;
        self.passes.sum_columns(of_parts.into_input().swap_axes(0, 1), records)
    }
}
