//! The limit on an array's size, and allocations that fail with an error instead of an abort.

use std::fmt;

use bytemuck::{TransparentWrapperAlloc, Zeroable};
use ndarray::{Array, Dimension, ShapeBuilder};

use super::Element;
use crate::base::error::{Error, ErrorKind, Result};

/// The most bytes that one array may take.
pub(crate) const MAX_ARRAY_BYTES: u64 = 64 << 30;

/// The bytes that an array of `shape` takes, or an error if that is past the limit.
pub(crate) fn checked_bytes(shape: &[usize], element_size: usize) -> Result<usize> {
    // The other axes of an empty array count too, because the strides are their products.
    let bytes = shape.iter().try_fold(element_size, |bytes, &len| bytes.checked_mul(len.max(1)));
    match bytes {
        Some(bytes) if bytes as u64 <= MAX_ARRAY_BYTES => {
            Ok(if shape.contains(&0) { 0 } else { bytes })
        }
        _ => Err(Error::too_large(format!(
            "a {} array is past the limit of {} for one array",
            Dimensions(shape),
            Bytes(MAX_ARRAY_BYTES)
        ))),
    }
}

/// `len` zeros. The system commits their pages only as they are touched.
pub(crate) fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = checked_bytes(&[len], size_of::<T>())?;
    let mut zeros = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| out_of_memory(bytes))?;
    super::huge_pages::prefer_huge_pages(&mut zeros);
    Ok(zeros)
}

/// Displays a shape as MATLAB does: `1013×256`.
pub(crate) struct Dimensions<'a>(pub &'a [usize]);

impl fmt::Display for Dimensions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => f.write_str("1×1"),
            [len] => write!(f, "{len}×1"),
            [first, rest @ ..] => {
                write!(f, "{first}")?;
                rest.iter().try_for_each(|len| write!(f, "×{len}"))
            }
        }
    }
}

/// Displays a count of bytes in the largest unit that fits.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
        match units.iter().find(|(shift, _)| self.0 >> shift > 0) {
            Some((shift, unit)) => {
                write!(f, "{:.1} {unit}", self.0 as f64 / (1u64 << shift) as f64)
            }
            None => write!(f, "{} bytes", self.0),
        }
    }
}

/// A column-major array of zeros.
pub(crate) fn zeroed_array<E: Element, D: Dimension>(dim: D) -> Result<Array<E, D>> {
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Zeroed<E>(E);
    // SAFETY: `Element` is sealed, and all-zero bytes are a valid value of each of its types.
    unsafe impl<E: Element> Zeroable for Zeroed<E> {}
    // SAFETY: the wrapper is transparent, and has no other field.
    unsafe impl<E> bytemuck::TransparentWrapper<E> for Zeroed<E> {}

    let len = checked_bytes(dim.slice(), size_of::<E>())? / size_of::<E>();
    let elements = Zeroed::peel_vec(zeros(len)?);
    Ok(Array::from_shape_vec(dim.f(), elements).expect("there is one element for each index"))
}

/// Makes room for `more` items, growing as `push` would.
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = more.max(items.len()).saturating_mul(size_of::<T>());
    items.try_reserve(more).map_err(|_| out_of_memory(bytes))
}

/// `Vec::push`, for a list whose length the data decides.
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1)?;
    items.push(item);
    Ok(())
}

/// `Iterator::collect`, for a list whose length the settings or the data decide.
pub(crate) fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, items.len())?;
    list.extend(items);
    Ok(list)
}

/// Returns an error unless `bytes` can be allocated. Call it before code that would abort when out
/// of memory.
pub(crate) fn ensure_room(bytes: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    reserve(&mut room, bytes)?;
    // The optimiser would remove an unused allocation, and assume that it succeeded.
    std::hint::black_box(room.as_mut_ptr());
    Ok(())
}

fn out_of_memory(bytes: usize) -> Error {
    Error::new(
        ErrorKind::OutOfMemory,
        format!("out of memory: {} more were needed", Bytes(bytes as u64)),
    )
}
