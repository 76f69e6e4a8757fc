//! Where an array's elements lie: the one description that every stage reads and writes through.

use std::ops::Range;

use super::axes::{Axis, MAX_RANK};
use super::{Dimensions, ElementType};
use crate::base::error::{Error, Result};

/// Rows, columns and pages.
pub(crate) type Shape = [usize; 3];

/// The memory that a view points into: the host's or a GPU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Host,
    /// The GPU behind the `Device` with this identity, in the order of that device's stream.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    Gpu(usize),
}

/// The real or the imaginary parts of an array.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plane {
    pub first: *mut u8,
    /// In bytes, from one row, column and page to the next.
    pub strides: [isize; 3],
}

impl Plane {
    /// Items of `size` bytes with no gaps. `axes` lists the axes from the fastest to the slowest.
    pub fn packed(first: *mut u8, shape: Shape, size: usize, axes: [usize; 3]) -> Self {
        let mut strides = [0; 3];
        let mut stride = size;
        for axis in axes {
            strides[axis] = stride as isize;
            stride *= shape[axis];
        }
        Self { first, strides }
    }

    #[inline(always)]
    pub fn at(&self, [row, column, page]: Shape) -> *mut u8 {
        let [row_stride, column_stride, page_stride] = self.strides;
        let offset = row as isize * row_stride
            + column as isize * column_stride
            + page as isize * page_stride;
        self.first.wrapping_offset(offset)
    }
}

/// The axes of column-major storage, from the fastest to the slowest.
pub(crate) const COLUMN_MAJOR: [usize; 3] = [0, 1, 2];
/// The same for pages that are each row-major, and follow one another.
pub(crate) const ROW_MAJOR_PAGES: [usize; 3] = [1, 0, 2];

/// The layout of an array. It borrows nothing: `Input` and `AnyOutput` add the lifetime.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View {
    pub place: Place,
    pub element: ElementType,
    pub shape: Shape,
    /// The number of axes that the caller's array had, without trailing ones of length 1 past the
    /// third.
    pub rank: usize,
    /// How many such trailing axes there were.
    pub dropped_axes: u8,
    pub re: Plane,
    /// Meaningless for real elements.
    pub im: Plane,
    /// The axes past the third. Stages never see any: they are merged into the pages first.
    pub outer: [Axis; MAX_RANK - 3],
}

// SAFETY: a view is only addresses. The types that dereference them hold the borrow.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

impl View {
    /// Elements whose parts lie side by side.
    pub fn interleaved(place: Place, element: ElementType, shape: Shape, plane: Plane) -> Self {
        let im = Plane { first: plane.first.wrapping_add(element.scalar.size()), ..plane };
        Self {
            place,
            element,
            shape,
            rank: 3,
            dropped_axes: 0,
            re: plane,
            im,
            outer: [Axis::ABSENT; _],
        }
    }

    /// An array of any rank, with `strides` counted in elements.
    pub fn strided(
        place: Place,
        element: ElementType,
        first: *mut u8,
        shape: &[usize],
        strides: &[isize],
    ) -> Self {
        let len = |axis| shape.get(axis).copied().unwrap_or(1);
        // An axis of length 1 may have any stride, even one that overflows as bytes.
        let stride = |axis| if len(axis) > 1 { strides[axis] * element.size() as isize } else { 0 };
        let plane = Plane { first, strides: [0, 1, 2].map(stride) };
        let last_long_axis = shape.iter().rposition(|&len| len != 1);
        let rank = last_long_axis.map_or(0, |axis| axis + 1).max(shape.len().min(3));
        let outer = [3, 4, 5].map(|axis| Axis { len: len(axis), strides: [stride(axis); 2] });
        let dropped_axes = (shape.len() - rank).min(MAX_RANK) as u8;
        Self {
            rank,
            dropped_axes,
            outer,
            ..Self::interleaved(place, element, [0, 1, 2].map(len), plane)
        }
    }

    /// The rank with its trailing axes of length 1.
    pub fn full_rank(&self) -> usize {
        self.rank + usize::from(self.dropped_axes)
    }

    /// Joins two real views into a complex one.
    pub fn split(re: Self, im: Self) -> Result<Self> {
        if re.element.complex || im.element != re.element {
            return Err(Error::invalid(format!(
                "split parts must be real and of one type, not {} and {}",
                re.element, im.element
            )));
        }
        if (0..MAX_RANK).any(|axis| re.len_of(axis) != im.len_of(axis)) || re.place != im.place {
            return Err(Error::invalid(format!(
                "split parts must have one shape and one device, not {} and {}",
                re.dimensions(),
                im.dimensions()
            )));
        }
        let outer = |axis: usize| {
            let strides = [re, im].map(|part| part.outer[axis].strides[0]);
            Axis { strides, ..re.outer[axis] }
        };
        Ok(Self {
            outer: std::array::from_fn(outer),
            element: ElementType::complex(re.element.scalar),
            rank: re.rank.max(im.rank),
            im: im.re,
            ..re
        })
    }

    pub fn dimensions(&self) -> Dimensions<'_> {
        Dimensions(&self.shape[..if self.shape[2] == 1 { 2 } else { 3 }])
    }

    /// Whether each element is one item in memory: a real number, or a pair with the real part
    /// first.
    pub fn is_interleaved(&self) -> bool {
        let follows = self.im.first == self.re.first.wrapping_add(self.element.scalar.size());
        !self.element.complex || (follows && self.im.strides == self.re.strides)
    }

    /// Whether each column is one run of interleaved elements.
    pub fn has_dense_columns(&self) -> bool {
        self.is_interleaved()
            && (self.shape[0] == 1 || self.re.strides[0] == self.element.size() as isize)
    }

    /// Whether all elements are one run, in column-major order.
    #[cfg(feature = "cuda")]
    pub fn is_one_run(&self) -> bool {
        let [rows, columns, pages] = self.shape;
        let column_bytes = (rows * self.element.size()) as isize;
        self.has_dense_columns()
            && (columns == 1 || self.re.strides[1] == column_bytes)
            && (pages == 1 || self.re.strides[2] == column_bytes * columns as isize)
    }

    /// Panics unless the CPU can reach these rows and columns from a first cell on.
    #[inline]
    pub fn assert_holds_on_host(&self, [row, column, page]: Shape, [rows, columns]: [usize; 2]) {
        let holds =
            |axis: usize, first, len| len <= self.shape[axis] && first <= self.shape[axis] - len;
        assert!(self.place == Place::Host, "the array is not on the host");
        assert!(holds(0, row, rows) && holds(1, column, columns) && holds(2, page, 1));
    }

    /// Whether a row's neighbours lie closer in memory than a column's.
    pub fn is_row_major(&self) -> bool {
        self.shape[1] > 1
            && self.shape[0] > 1
            && self.re.strides[1].abs() < self.re.strides[0].abs()
    }

    /// The part with these indices along `axis`.
    pub fn slice(mut self, axis: usize, range: Range<usize>) -> Self {
        assert!(
            range.start <= range.end && range.end <= self.shape[axis],
            "a slice lies inside its view"
        );
        for plane in [&mut self.re, &mut self.im] {
            plane.first = plane.first.wrapping_offset(range.start as isize * plane.strides[axis]);
        }
        self.shape[axis] = range.len();
        self
    }

    /// `count` stretches of one signal as pages: each `len` long, the first at `start`, and `step`
    /// apart.
    pub fn windows(self, start: usize, len: usize, step: usize, count: usize) -> Self {
        let mut view = self.slice(0, start..start + step * (count - 1) + len);
        for plane in [&mut view.re, &mut view.im] {
            plane.strides[2] = plane.strides[0] * step as isize;
        }
        Self { shape: [len, 1, count], ..view }
    }

    pub fn swap_axes(mut self, a: usize, b: usize) -> Self {
        self.shape.swap(a, b);
        self.re.strides.swap(a, b);
        self.im.strides.swap(a, b);
        self
    }

    /// The same cells, from the last to the first along `axis`.
    pub fn reversed(mut self, axis: usize) -> Self {
        let last = self.shape[axis].saturating_sub(1) as isize;
        for plane in [&mut self.re, &mut self.im] {
            plane.first = plane.first.wrapping_offset(last * plane.strides[axis]);
            plane.strides[axis] = -plane.strides[axis];
        }
        self
    }

    /// The first page, `count` times. Such a view is only for reading.
    pub fn repeat_page(self, count: usize) -> Self {
        let mut repeated = self.slice(2, 0..1);
        repeated.shape[2] = count;
        repeated.re.strides[2] = 0;
        repeated.im.strides[2] = 0;
        repeated
    }

    /// A signal, or one for each frame, as samples × 1 × frames. A row vector is one signal.
    pub fn as_signals(self, name: &str) -> Result<Self> {
        match self.shape {
            _ if self.rank > 3 => Err(Error::invalid(format!("the {name} has {} axes", self.rank))),
            [1, _, _] => Ok(self.swap_axes(0, 1)),
            [_, 1, _] => Ok(self),
            [_, _, 1] => Ok(self.swap_axes(1, 2)),
            _ => Err(Error::invalid(format!(
                "the {name} is {}, but must be a vector, or samples × frames",
                self.dimensions()
            ))),
        }
    }

    /// The shape of a matrix or of its pages. An empty array is an error.
    pub fn matrix_shape(&self, name: &str) -> Result<Shape> {
        match self.rank {
            rank @ (0 | 1 | 4..) => Err(Error::invalid(format!(
                "its rank is {rank}, but a {name} has 2 axes, or 3 with pages"
            ))),
            _ if self.shape.contains(&0) => {
                Err(Error::invalid(format!("it is {}, so it holds no cells", self.dimensions())))
            }
            _ => Ok(self.shape),
        }
    }

    /// Checks that this is pages of `rows` × `columns`, and returns their number.
    pub fn count_pages(&self, name: &str, [rows, columns]: [usize; 2]) -> Result<usize> {
        if self.rank > 3 {
            return Err(Error::invalid(format!(
                "the {name} has {} axes, but at most 3 are allowed",
                self.rank
            )));
        }
        if self.shape[..2] != [rows, columns] {
            return Err(Error::invalid(format!(
                "the {name} is {}, but the plan needs {rows}×{columns}, with any frames on a third \
                 axis",
                self.dimensions()
            )));
        }
        Ok(self.shape[2])
    }
}
