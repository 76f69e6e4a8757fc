//! MATLAB's subscripts in an input name, such as `frames{2}` or `rx(1,2).iq`.

use super::variables::{Content, Variable};
use crate::array::Dimensions;
use crate::base::error::Error;

pub(super) const CELL: [char; 2] = ['{', '}'];
pub(super) const STRUCT: [char; 2] = ['(', ')'];

/// The element of a cell array or a struct array that an input name leads into.
pub(super) struct Element {
    /// As it was typed: `rx(2)`.
    pub name: String,
    /// Counted from 0, in column-major order.
    pub index: usize,
}

/// The element of the array `name` that `wanted` picks within these `brackets`, if it picks any.
/// For a wrong subscript, the `variables` get an entry that gives the error when it is read.
pub(super) fn pick(
    name: &str,
    shape: &[usize],
    wanted: Option<&str>,
    [open, close]: [char; 2],
    variables: &mut Vec<Variable>,
) -> Option<Element> {
    let wanted = wanted?;
    let (subscripts, _) = wanted.strip_prefix(name)?.strip_prefix(open)?.split_once(close)?;
    let element = format!("{name}{open}{subscripts}{close}");
    let index = linear_index(subscripts, shape);
    if index.is_none() {
        let error = Error::invalid(format!(
            "{name} is {}, so it has no element {element}: give whole numbers, counted from 1",
            Dimensions(shape)
        ));
        let content = Content::Unreadable(error);
        variables.push(Variable { name: wanted.into(), shape: None, content });
    }
    Some(Element { name: element, index: index? })
}

/// As in MATLAB, the last subscript runs over all the remaining axes.
fn linear_index(subscripts: &str, shape: &[usize]) -> Option<usize> {
    let subscripts: Vec<_> = subscripts.split(',').map(str::trim).collect();
    let (mut index, mut stride) = (0_usize, 1_usize);
    for (axis, &subscript) in subscripts.iter().enumerate() {
        let axes = if axis + 1 == subscripts.len() { usize::MAX } else { 1 };
        let mut lens = shape.iter().skip(axis).take(axes);
        let len = lens.try_fold(1_usize, |product, &len| product.checked_mul(len))?;
        let position = if subscript == "end" { len } else { subscript.parse().ok()? };
        let offset = position.checked_sub(1).filter(|&offset| offset < len)?;
        index = index.checked_add(offset.checked_mul(stride)?)?;
        stride = stride.checked_mul(len)?;
    }
    Some(index)
}

/// Whether the fields of the struct `name` need listing.
pub(super) fn leads_to(name: &str, wanted: Option<&str>) -> bool {
    wanted.is_none_or(|wanted| wanted.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')))
}
