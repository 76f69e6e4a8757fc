//! A table that is worked out when planning, and kept on the device.

use ndarray::aview1;
use num_complex::{Complex, Complex64};
use rayon::prelude::*;

use crate::array::{COLUMN_MAJOR, Float, Input, Precision, checked_bytes, with_float, zeros};
use crate::base::error::Result;
use crate::device::{Device, HostTransfer, Memory};

/// A column-major matrix of a precision's complex type.
pub(crate) struct Constant {
    memory: Memory,
    shape: [usize; 2],
    precision: Precision,
}

impl Constant {
    /// `cell` is given a row and a column.
    pub fn matrix(
        shape @ [rows, columns]: [usize; 2],
        precision: Precision,
        device: &Device,
        cell: &(dyn Fn(usize, usize) -> Complex64 + Sync),
    ) -> Result<Self> {
        checked_bytes(&shape, precision.complex().size())?;
        let mut memory = Memory::empty(device);
        with_float!(precision, T => {
            let mut cells: Vec<Complex<T>> = zeros(rows * columns)?;
            cells.par_chunks_mut(rows).enumerate().for_each(|(column, cells)| {
                for (row, slot) in cells.iter_mut().enumerate() {
                    *slot = T::of_complex(cell(row, column));
                }
            });
            HostTransfer::new(device)?.upload(aview1(&cells).into(), &mut memory)?;
        });
        Ok(Self { memory, shape, precision })
    }

    pub fn vector(cells: &[Complex64], precision: Precision, device: &Device) -> Result<Self> {
        Self::matrix([cells.len(), 1], precision, device, &|row, _| cells[row])
    }

    pub fn cells(&mut self) -> Input<'_> {
        let shape = [self.shape[0], self.shape[1], 1];
        let cells = self.memory.output(self.precision.complex(), shape, COLUMN_MAJOR);
        cells.expect("the memory holds them already").into_input()
    }
}
