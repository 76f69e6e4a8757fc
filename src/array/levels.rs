//! The levels of a stored map of any type and unit.

use ndarray::{Array2, Ix2};
use num_complex::Complex64;
use num_traits::AsPrimitive;

use super::{AnyArray, Dimensions, Input, Scalar, with_scalar, zeroed_array, zeros};
use crate::base::error::{Error, Result};
use crate::base::values::Unit;

impl AnyArray {
    /// One page of a map in dB, where real cells are in `unit`. Pages count from 0, through a
    /// frame's channels and then through the frames.
    ///
    /// A mask's hits are at 0 dB, and a negative magnitude or power gives NaN.
    pub fn page_in_db(&self, page: usize, unit: Unit) -> Result<Array2<f64>> {
        let pages: usize = self.shape().iter().skip(2).product();
        if page >= pages || self.shape().len() > 4 {
            let shape = Dimensions(self.shape());
            return Err(Error::invalid(format!("a {shape} array has no map as its page {page}")));
        }
        let element = self.element();
        let unit =
            if element.complex || element.scalar == Scalar::Bool { Unit::Complex } else { unit };
        let to_db = |cell: Complex64| match unit {
            Unit::Complex => Unit::Db.measure(cell),
            Unit::Db => cell.re,
            _ if cell.re < 0.0 => f64::NAN,
            Unit::Magnitude => Unit::Db.measure(cell),
            Unit::Power => Unit::Db.measure(cell) / 2.0,
        };
        let maps = Input::from(self).arranged(&[0, 1, 2, 3].map(Some));
        let frame = page / maps.view().shape[2];
        let maps = maps.narrowed(3, frame..frame + 1).arranged(&[0, 1, 2].map(Some));
        let [rows, columns, _] = maps.view().matrix_shape("map")?;
        let mut levels = zeroed_array(Ix2(rows, columns))?;
        let mut cells = zeros(rows)?;
        for (index, mut column) in levels.columns_mut().into_iter().enumerate() {
            maps.read_run([0, index, page % maps.view().shape[2]], &mut cells);
            column.iter_mut().zip(&cells).for_each(|(level, &cell)| *level = to_db(cell));
        }
        Ok(levels)
    }

    /// Whether it is real and has a negative cell. Of the real maps, only one in dB can have that.
    pub fn has_negative_cells(&self) -> bool {
        self.any_real_cell(|cell| cell < 0.0)
    }

    pub(crate) fn any_real_cell(&self, is_sought: impl Fn(f64) -> bool) -> bool {
        !self.element().complex
            && with_scalar!(self.element().scalar, Stored => {
                let cells: &[Stored] = bytemuck::cast_slice(self.bytes());
                cells.iter().any(|cell| is_sought(cell.as_()))
            })
    }
}
