//! Weighted sums of a matrix's rows: the product of a sparse matrix and a dense one.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use num_complex::Complex64;

use super::assert_holds;
use crate::array::{AnyOutput, Input, Precision, push};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::device::{Backend, Device};

/// Each row of the output is a sum of terms, taken in order: a weight times a row of the input.
///
/// A page of the input is one dense run of the precision's complex type, with one row after
/// another. The output has any strides.
pub(crate) struct RowSums {
    /// The terms of row `r` are `starts[r]..starts[r + 1]`.
    starts: Vec<usize>,
    sources: Vec<u32>,
    weights: Vec<Complex64>,
    sizes: Sizes,
}

#[derive(Clone, Copy)]
struct Sizes {
    rows: usize,
    columns: usize,
    /// This many of the output's first rows are added to. The others are replaced.
    kept_rows: usize,
    /// The number of rows that the input must have.
    source_rows: usize,
}

impl RowSums {
    /// No rows yet. The first `kept_rows` will be added to what the output holds.
    pub fn new(columns: usize, kept_rows: usize) -> Self {
        let sizes = Sizes { rows: 0, columns, kept_rows, source_rows: 0 };
        Self { starts: vec![0], sources: Vec::new(), weights: Vec::new(), sizes }
    }

    /// Adds a term to the current row.
    pub fn add_term(&mut self, source: usize, weight: Complex64) -> Result<()> {
        self.sizes.source_rows = self.sizes.source_rows.max(source + 1);
        push(&mut self.sources, u32::try_from(source).expect("callers limit their rows"))?;
        push(&mut self.weights, weight)
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.sizes.rows += 1;
        push(&mut self.starts, self.sources.len())
    }

    /// A stage on data that lies on `device`.
    pub fn stage(self, device: &Device, precision: Precision) -> Result<Box<dyn Stage>> {
        match device.backend() {
            Backend::Cpu => cpu::stage(self, precision),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => cuda::stage(gpu, &self, precision),
        }
    }
}

impl Sizes {
    /// Panics unless the arrays hold every cell that a run touches.
    fn assert_shapes(&self, input: &Input<'_>, output: &AnyOutput<'_>) {
        let [rows, columns, pages] = output.view().shape;
        assert_eq!([rows, columns], [self.rows, self.columns]);
        assert_holds(input, [self.source_rows * self.columns, 1, pages]);
    }
}
