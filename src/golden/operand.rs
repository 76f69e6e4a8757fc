//! An array of any type and storage order, read as complex doubles in MATLAB's order.

use std::borrow::Cow;

use ndarray::{ArrayBase, Data, Dimension};
use num_complex::Complex64;
use num_traits::AsPrimitive;

use super::amplitude::Measure;
use crate::array::{AnyArray, Element, Order, Precision, Scalar, with_scalar};

/// One side of a comparison. A reference to an ndarray or to an [`AnyArray`] converts into it.
#[derive(Debug)]
pub struct Operand<'a>(pub(super) Cow<'a, AnyArray>);

impl<'a> From<&'a AnyArray> for Operand<'a> {
    fn from(array: &'a AnyArray) -> Self {
        Self(Cow::Borrowed(array))
    }
}

impl<E: Element, S: Data<Elem = E>, D: Dimension> From<&ArrayBase<S, D>> for Operand<'_> {
    fn from(array: &ArrayBase<S, D>) -> Self {
        Self(Cow::Owned(array.into()))
    }
}

impl Operand<'_> {
    /// The array, column-major if there is memory for a copy. Every pass over it is then
    /// sequential.
    pub(super) fn for_reading(&self) -> Cow<'_, AnyArray> {
        self.0.in_order(Order::ColumnMajor).unwrap_or(Cow::Borrowed(&self.0))
    }
}

/// An array's cells, converted one at a time so that no copy in double precision is needed.
#[derive(Clone)]
pub(super) struct Cells<'a> {
    /// The shape as MATLAB has it: at least two axes, and no trailing 1 after those.
    pub shape: Vec<usize>,
    /// Single for `f32`. Integers are exact, and count as double.
    pub precision: Precision,
    array: &'a AnyArray,
    bytes: &'a [u8],
    read: fn(&[u8], usize) -> Complex64,
    /// How the cells are turned into amplitudes, if they are.
    measure: Option<Measure>,
}

impl<'a> Cells<'a> {
    pub fn new(array: &'a AnyArray) -> Self {
        let mut shape = array.shape().to_vec();
        let rank = shape.iter().rposition(|&len| len != 1).map_or(0, |axis| axis + 1);
        shape.resize(rank.max(2), 1);
        let element = array.element();
        let precision =
            if element.scalar == Scalar::F32 { Precision::Single } else { Precision::Double };
        let read = with_scalar!(element.scalar, Stored => {
            if element.complex { read_complex::<Stored> } else { read_real::<Stored> }
        });
        Self { shape, precision, array, bytes: array.bytes(), read, measure: None }
    }

    /// The same cells as amplitudes, or as they are.
    pub fn measured(&self, measure: Option<Measure>) -> Self {
        Self { measure, ..self.clone() }
    }

    /// GOT and WANT as amplitudes, or as they are.
    pub fn both_measured(arrays: &[Self; 2], measures: Option<[Measure; 2]>) -> [Self; 2] {
        [0, 1].map(|side| arrays[side].measured(measures.map(|measures| measures[side])))
    }

    pub fn is_complex(&self) -> bool {
        self.array.element().complex
    }

    pub fn len(&self) -> usize {
        self.array.len()
    }

    /// Whether it has one axis, and so is neither a row nor a column.
    pub fn has_one_axis(&self) -> bool {
        self.array.shape().len() == 1
    }

    pub fn is_vector(&self) -> bool {
        matches!(self.shape[..], [1, _] | [_, 1])
    }

    /// The cell at a column-major position.
    pub fn at(&self, position: usize) -> Complex64 {
        let stored = match self.array.order() {
            Order::ColumnMajor => position,
            Order::RowMajor => {
                let shape = self.array.shape();
                subscripts(shape, position)
                    .zip(shape)
                    .fold(0, |stored, (index, len)| stored * len + index)
            }
        };
        let cell = (self.read)(self.bytes, stored);
        self.measure.map_or(cell, |measure| measure.amplitude(cell).into())
    }
}

/// The index on each axis of a column-major position.
pub(super) fn subscripts(shape: &[usize], mut position: usize) -> impl Iterator<Item = usize> {
    shape.iter().map(move |len| {
        let index = position % len;
        position /= len;
        index
    })
}

fn read_real<T: bytemuck::Pod + AsPrimitive<f64>>(bytes: &[u8], index: usize) -> Complex64 {
    bytemuck::cast_slice::<_, T>(bytes)[index].as_().into()
}

fn read_complex<T: bytemuck::Pod + AsPrimitive<f64>>(bytes: &[u8], index: usize) -> Complex64 {
    let parts: &[T] = bytemuck::cast_slice(bytes);
    Complex64::new(parts[2 * index].as_(), parts[2 * index + 1].as_())
}
