//! Copies between an array with any strides and the same items with no gaps.

use std::ops::Range;

use rayon::prelude::*;

use super::{COLUMN_MAJOR, Place, Plane, ROW_MAJOR_PAGES, Shape, View};

/// One thread moves this much at a time. A single thread cannot keep up with PCIe.
const BYTES_FOR_A_TASK: usize = 256 << 10;

/// One plane of an array, as a sequence of items in the order that its packed copy has them.
#[derive(Clone, Copy)]
pub(crate) struct Items {
    /// The plane with its axes in that order. Axes that are contiguous in memory are merged.
    plane: Plane,
    shape: Shape,
    pub size: usize,
}

// SAFETY: these are only addresses. The methods that dereference them are unsafe.
unsafe impl Sync for Items {}

/// Which way a copy goes between an array and its packed copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    Pack,
    Unpack,
}

impl View {
    pub fn packing_axes(&self) -> [usize; 3] {
        if self.is_row_major() { ROW_MAJOR_PAGES } else { COLUMN_MAJOR }
    }

    pub fn packed_bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element.size()
    }

    /// The same array with no gaps at `first`. It keeps its type and its storage order, and split
    /// parts stay split.
    pub fn packed_copy(&self, place: Place, first: *mut u8) -> Self {
        let plane = |first, size| Plane::packed(first, self.shape, size, self.packing_axes());
        if self.is_interleaved() {
            return Self::interleaved(
                place,
                self.element,
                self.shape,
                plane(first, self.element.size()),
            );
        }
        let size = self.element.scalar.size();
        let second = first.wrapping_add(self.packed_bytes() / 2);
        Self { place, re: plane(first, size), im: plane(second, size), ..*self }
    }

    /// The planes, in the order that they follow one another in the packed copy.
    pub fn items(&self) -> impl Iterator<Item = Items> + use<> {
        let planes = if self.is_interleaved() { 1 } else { 2 };
        let axes = self.packing_axes();
        let shape = self.shape;
        let size = self.element.size() / planes;
        [self.re, self.im].into_iter().take(planes).map(move |plane| {
            let mut items = Items {
                plane: Plane { first: plane.first, strides: [size as isize, 0, 0] },
                shape: [1; 3],
                size,
            };
            let mut last = 0;
            for axis in axes.into_iter().filter(|&axis| shape[axis] > 1) {
                let continues =
                    plane.strides[axis] == items.plane.strides[last] * items.shape[last] as isize;
                if !continues {
                    last += usize::from(items.shape[last] > 1);
                    items.plane.strides[last] = plane.strides[axis];
                }
                items.shape[last] *= shape[axis];
            }
            items
        })
    }
}

impl Items {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length in bytes of the runs, if their items are adjacent.
    #[cfg(feature = "cuda")]
    pub fn dense_run_bytes(&self) -> Option<usize> {
        (self.plane.strides[0] == self.size as isize).then_some(self.shape[0] * self.size)
    }

    /// Cuts `range` into evenly spaced runs: the address of each one's first item, and its items.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (*mut u8, Range<usize>)> {
        let [len, lines, _] = self.shape;
        (range.start / len..range.end.div_ceil(len)).map(move |line| {
            let run = range.start.max(line * len)..range.end.min((line + 1) * len);
            (self.plane.at([run.start - line * len, line % lines, line / lines]), run)
        })
    }

    /// Copies the items from `first` on into `packed`, or out of it.
    ///
    /// # Safety
    /// The array is on the host and holds those items. It can be read, or for `Unpack` is borrowed
    /// mutably.
    pub unsafe fn copy(&self, packing: Packing, first: usize, packed: &mut [u8]) {
        let copy_task = |(task, packed): (usize, &mut [u8])| {
            let first = first + task * BYTES_FOR_A_TASK / self.size;
            for (address, run) in self.runs(first..first + packed.len() / self.size) {
                let packed =
                    &mut packed[(run.start - first) * self.size..(run.end - first) * self.size];
                let copy_run = match self.size {
                    1 => copy_run::<1>,
                    2 => copy_run::<2>,
                    4 => copy_run::<4>,
                    8 => copy_run::<8>,
                    _ => copy_run::<16>,
                };
                // SAFETY: the run lies inside the array, and tasks have distinct items.
                unsafe { copy_run(packing, address, self.plane.strides[0], packed) };
            }
        };
        if packed.len() <= 2 * BYTES_FOR_A_TASK {
            copy_task((0, packed));
        } else {
            packed.par_chunks_mut(BYTES_FOR_A_TASK).enumerate().for_each(copy_task);
        }
    }
}

/// # Safety
/// As many items as `packed` holds lie `stride` apart from `first` on, and may be accessed as
/// `packing` needs.
unsafe fn copy_run<const SIZE: usize>(
    packing: Packing,
    first: *mut u8,
    stride: isize,
    packed: &mut [u8],
) {
    let copy = |strided: *mut u8, packed: &mut [u8]| {
        // SAFETY: the caller's promise. The two are different allocations.
        unsafe {
            match packing {
                Packing::Pack => strided.copy_to_nonoverlapping(packed.as_mut_ptr(), packed.len()),
                Packing::Unpack => strided.copy_from_nonoverlapping(packed.as_ptr(), packed.len()),
            }
        }
    };
    if stride == SIZE as isize {
        return copy(first, packed);
    }
    for (index, item) in packed.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        copy(first.wrapping_offset(index as isize * stride), item);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, ShapeBuilder, s};

    use super::*;
    use crate::array::Input;

    #[test]
    fn a_packed_copy_holds_the_same_elements_whatever_the_strides() {
        for is_column_major in [true, false] {
            let whole = Array3::from_shape_fn((6, 5, 4).set_f(is_column_major), |(r, c, p)| {
                (100 * r + 10 * c + p) as u16
            });
            for array in
                [whole.view(), whole.slice(s![..;-2, 1.., ..]), whole.slice(s![..3, 2..3, ..;2])]
            {
                let view = *Input::from(array).view();
                let mut packed = vec![u16::MAX; array.len()];
                let (head, tail) = bytemuck::cast_slice_mut(&mut packed).split_at_mut(2 * 5);
                let items = view.items().next().unwrap();
                // SAFETY: the array is borrowed, and holds as many items as both parts together.
                unsafe {
                    items.copy(Packing::Pack, 0, head);
                    items.copy(Packing::Pack, 5, tail);
                }

                let copy = view.packed_copy(Place::Host, std::ptr::null_mut());
                for ((row, column, page), &element) in array.indexed_iter() {
                    assert_eq!(packed[copy.re.at([row, column, page]).addr() / 2], element);
                }
            }
        }
    }
}
