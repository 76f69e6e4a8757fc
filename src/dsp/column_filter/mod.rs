//! Short filters down a matrix's columns, taken term by term.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use ndarray::Array2;
use num_complex::Complex64;

use super::{Constant, assert_holds};
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::device::{Backend, Device};

/// `factors .* filter(taps, 1, x - mean(x, 1), [], 1)`. Each part may be left out.
#[derive(Clone, Debug)]
pub(crate) struct ColumnFilter {
    pub removes_mean: bool,
    /// There is at least one.
    pub taps: Vec<f64>,
    /// Of a page's shape.
    pub factors: Option<Array2<Complex64>>,
}

impl ColumnFilter {
    /// The filter that changes nothing.
    pub fn identity() -> Self {
        Self { removes_mean: false, taps: vec![1.0], factors: None }
    }

    pub fn is_identity(&self) -> bool {
        !self.removes_mean && self.taps == [1.0] && self.factors.is_none()
    }

    /// A stage on data that lies on `device`.
    pub fn stage(&self, device: &Device, precision: Precision) -> Result<Box<dyn Stage>> {
        let table = |factors: &Array2<Complex64>| {
            let cell = |row: usize, column: usize| factors[(row, column)];
            Constant::matrix(factors.dim().into(), precision, device, &cell)
        };
        let factors = self.factors.as_ref().map(table).transpose()?;
        match device.backend() {
            Backend::Cpu => Ok(cpu::stage(self, factors, precision)),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => cuda::stage(gpu, self, factors, precision),
        }
    }
}

/// Panics unless the arrays hold every cell that a run touches.
fn assert_shapes(input: &Input<'_>, factors: Option<&Input<'_>>, output: &AnyOutput<'_>) {
    let shape @ [rows, columns, _] = output.view().shape;
    assert_eq!(input.view().shape, shape);
    factors.iter().for_each(|factors| assert_holds(factors, [rows, columns, 1]));
}
