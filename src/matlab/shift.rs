//! `fftshift` and `ifftshift`.

use ndarray::{Array, ArrayRef, ArrayViewD, ArrayViewMutD, Axis, Dimension, ShapeBuilder};

use super::arguments::axis_of;
use super::dense::zeros_in_order;
use crate::array::{AnyArray, Element, Order};
use crate::base::error::Result;

/// MATLAB's `fftshift(X, dim)`: rotates by `floor(n/2)`, which moves zero frequency to the middle.
///
/// With no `dim` it shifts **every** dimension.
pub fn fftshift<E: Element, D: Dimension>(
    x: &ArrayRef<E, D>,
    dim: impl Into<Option<usize>>,
) -> Result<Array<E, D>> {
    rotated(x, dim.into(), false)
}

/// MATLAB's `ifftshift(X, dim)`: undoes [`fftshift`], from which it differs for odd lengths.
pub fn ifftshift<E: Element, D: Dimension>(
    x: &ArrayRef<E, D>,
    dim: impl Into<Option<usize>>,
) -> Result<Array<E, D>> {
    rotated(x, dim.into(), true)
}

/// [`fftshift`] or [`ifftshift`] of an array whose type is known only at run time.
pub fn shift_any(x: &AnyArray, dim: Option<usize>, is_inverse: bool) -> Result<AnyArray> {
    let x = x.in_order(Order::ColumnMajor)?;
    let mut result = AnyArray::zeros(x.element(), x.shape(), Order::ColumnMajor)?;
    let mut cuts = cuts(x.shape(), dim, is_inverse)?;

    // One copy of the code serves every type, with the first axis counted in bytes.
    let size = x.element().size();
    let mut shape = x.shape().to_vec();
    shape.resize(shape.len().max(1), 1);
    shape[0] *= size;
    if let Some((Axis(0), cut)) = cuts.first_mut() {
        *cut *= size;
    }
    if x.len() > 0 {
        let from = ArrayViewD::from_shape(shape.clone().f(), x.bytes());
        let to = ArrayViewMutD::from_shape(shape.f(), result.bytes_mut());
        swap_parts(from.expect("it has no gaps"), to.expect("it has no gaps"), &cuts);
    }
    Ok(result)
}

/// The axes that rotate, each with the index that becomes 0.
fn cuts(shape: &[usize], dim: Option<usize>, is_inverse: bool) -> Result<Vec<(Axis, usize)>> {
    let chosen = dim.map(axis_of).transpose()?;
    Ok((shape.iter().enumerate())
        .filter(|&(axis, &len)| len > 1 && chosen.is_none_or(|chosen| chosen == axis))
        .map(|(axis, &len)| (Axis(axis), if is_inverse { len / 2 } else { len.div_ceil(2) }))
        .collect())
}

fn rotated<E: Element, D: Dimension>(
    x: &ArrayRef<E, D>,
    dim: Option<usize>,
    is_inverse: bool,
) -> Result<Array<E, D>> {
    let cuts = cuts(x.shape(), dim, is_inverse)?;
    let order = if x.is_standard_layout() { Order::RowMajor } else { Order::ColumnMajor };
    let mut result = zeros_in_order(x.raw_dim(), order)?;
    swap_parts(x.view().into_dyn(), result.view_mut().into_dyn(), &cuts);
    Ok(result)
}

/// Copies `from` into `to`, with the parts on either side of each cut exchanged.
fn swap_parts<E: Copy>(
    from: ArrayViewD<'_, E>,
    mut to: ArrayViewMutD<'_, E>,
    cuts: &[(Axis, usize)],
) {
    match cuts {
        _ if from.is_empty() => {}
        [] => to.assign(&from),
        &[(axis, cut), ref others @ ..] => {
            let (head, tail) = from.split_at(axis, cut);
            let (front, back) = to.split_at(axis, tail.len_of(axis));
            swap_parts(tail, front, others);
            swap_parts(head, back, others);
        }
    }
}
