//! Arrays of more than three axes, such as a radar's cube. Reordering, splitting and merging axes
//! only changes strides, until the array is the rows, columns and pages that stages take.

use std::ops::Range;

use super::{AnyOutput, ElementType, Input, View};

/// Samples, pulses, receivers, transmitters, frames, and real and imaginary parts.
pub(crate) const MAX_RANK: usize = 6;

/// One axis of a view.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub len: usize,
    /// In bytes, for the real and the imaginary parts.
    pub strides: [isize; 2],
}

impl Axis {
    pub const ABSENT: Self = Self { len: 1, strides: [0; 2] };

    /// An axis whose one step is `step` steps of this one.
    fn stepping(self, step: usize, len: usize) -> Self {
        Self { len, strides: self.strides.map(|stride| stride.wrapping_mul(step as isize)) }
    }

    /// This axis and a `slower` one as a single axis, if their elements are evenly spaced.
    fn merged(self, slower: Self) -> Option<Self> {
        let len = self.len * slower.len;
        let follows = slower.len == 1 || slower.strides == self.stepping(self.len, 1).strides;
        if self.len == 1 { Some(slower) } else { follows.then_some(Self { len, ..self }) }
    }
}

impl View {
    /// The length of any axis. Those past the rank have 1.
    pub fn len_of(&self, axis: usize) -> usize {
        self.axis(axis).len
    }

    fn axis(&self, axis: usize) -> Axis {
        match axis {
            0..3 => {
                Axis { len: self.shape[axis], strides: [self.re, self.im].map(|p| p.strides[axis]) }
            }
            _ => self.outer.get(axis - 3).copied().unwrap_or(Axis::ABSENT),
        }
    }

    fn with_axes(mut self, axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut all = [Axis::ABSENT; MAX_RANK];
        self.rank = 0;
        for axis in axes {
            all[self.rank] = axis;
            self.rank += 1;
        }
        let [rows, columns, pages, outer @ ..] = all;
        let inner = [rows, columns, pages];
        self.shape = inner.map(|axis| axis.len);
        self.re.strides = inner.map(|axis| axis.strides[0]);
        self.im.strides = inner.map(|axis| axis.strides[1]);
        Self { outer, ..self }
    }

    fn replacing(self, replaced: Range<usize>, by: impl IntoIterator<Item = Axis>) -> Self {
        let kept = |axes: Range<usize>| axes.map(|axis| self.axis(axis));
        self.with_axes(kept(0..replaced.start).chain(by).chain(kept(replaced.end..self.rank)))
    }

    fn arranged(self, order: &[Option<usize>]) -> Self {
        let times_taken = |axis| order.iter().filter(|&&taken| taken == Some(axis)).count();
        let is_kept = |axis| times_taken(axis) == 1 || self.len_of(axis) == 1;
        assert!((0..MAX_RANK).all(is_kept), "each long axis is taken once");
        self.with_axes(order.iter().map(|axis| axis.map_or(Axis::ABSENT, |axis| self.axis(axis))))
    }

    fn merged(self, axis: usize) -> Option<Self> {
        Some(self.replacing(axis..axis + 2, [self.axis(axis).merged(self.axis(axis + 1))?]))
    }

    fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        let whole = self.axis(axis);
        assert!(range.start <= range.end && range.end <= whole.len, "a part lies inside its view");
        let [re, im] = whole.stepping(range.start, 1).strides;
        self.re.first = self.re.first.wrapping_offset(re);
        self.im.first = self.im.first.wrapping_offset(im);
        self.replacing(axis..axis + 1, [whole.stepping(1, range.len())])
    }
}

impl Input<'_> {
    /// # Safety
    /// Every element of `view` is an element of `self`, or two of them as the parts of one.
    unsafe fn viewed(self, view: View) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(view) }.scaled_as(&self)
    }

    /// Axis `i` of the result is axis `order[i]` of this array, or a new one of length 1.
    pub(crate) fn arranged(self, order: &[Option<usize>]) -> Self {
        // SAFETY: the same elements, in another order.
        unsafe { self.viewed(self.view().arranged(order)) }
    }

    /// With `axis` and the next as one, or `None` if no single stride describes that.
    pub(crate) fn merged(self, axis: usize) -> Option<Self> {
        // SAFETY: the same elements, counted along one axis.
        self.view().merged(axis).map(|view| unsafe { self.viewed(view) })
    }

    /// The part with these indices along any `axis`.
    pub(crate) fn narrowed(self, axis: usize, range: Range<usize>) -> Self {
        // SAFETY: the range is checked to lie inside the axis.
        unsafe { self.viewed(self.view().narrowed(axis, range)) }
    }

    /// `count` stretches along `axis`, in place of its only one, that start `hop` rows apart and
    /// have `len` rows. They may overlap, and with a `hop` of 0 they repeat.
    pub(crate) fn stretches(self, len: usize, axis: usize, hop: usize, count: usize) -> Self {
        let view = *self.view();
        let reach = hop.checked_mul(count.saturating_sub(1)).and_then(|last| last.checked_add(len));
        assert!(view.len_of(axis) == 1 && reach.is_some_and(|reach| reach <= view.shape[0]));
        let stretches = view.axis(0).stepping(hop, count);
        // SAFETY: the last stretch was just checked to end within the rows.
        unsafe { self.viewed(view.narrowed(0, 0..len).replacing(axis..axis + 1, [stretches])) }
    }

    /// With its first rows cut into several axes of this `shape`, in column-major order.
    pub(crate) fn rows_as(self, shape: &[usize]) -> Self {
        let view = *self.view();
        assert!(shape.iter().product::<usize>() <= view.shape[0]);
        let axis = |index| view.axis(0).stepping(shape[..index].iter().product(), shape[index]);
        // SAFETY: the new axes count the first rows, of which there are enough.
        unsafe { self.viewed(view.replacing(0..1, (0..shape.len()).map(axis))) }
    }

    /// A real array whose `axis` has a real and an imaginary part, as a complex one.
    pub(crate) fn with_parts_along(self, axis: usize) -> Self {
        let view = *self.view();
        assert!(!view.element.complex && view.len_of(axis) == 2);
        let axes = (0..view.rank).map(|axis| view.axis(axis));
        let real = view.with_axes(axes.map(|axis| Axis { strides: [axis.strides[0]; 2], ..axis }));
        let [first, second] = [0, 1].map(|part| real.narrowed(axis, part..part + 1));
        let element = ElementType::complex(view.element.scalar);
        // SAFETY: each plane is one half of the array.
        unsafe { self.viewed(View { element, im: second.re, ..first }) }
    }

    /// `complex(imag(x), real(x))` of a complex array. A real one stays as it is.
    pub(crate) fn with_swapped_parts(self) -> Self {
        let view = *self.view();
        let swapped = |Axis { len, strides: [re, im] }| Axis { len, strides: [im, re] };
        let exchanged = View { re: view.im, im: view.re, outer: view.outer.map(swapped), ..view };
        // SAFETY: the same two planes.
        if view.element.complex { unsafe { self.viewed(exchanged) } } else { self }
    }
}

impl AnyOutput<'_> {
    /// As [`Input::arranged`].
    pub(crate) fn arranged(self, order: &[Option<usize>]) -> Self {
        // SAFETY: the same elements, each still once.
        unsafe { Self::new(self.view().arranged(order)) }
    }

    /// As [`Input::merged`].
    pub(crate) fn merged(self, axis: usize) -> Option<Self> {
        // SAFETY: the same elements, each still once.
        self.view().merged(axis).map(|view| unsafe { Self::new(view) })
    }

    /// With its pages cut into frames of this many `channels`, along a fourth axis.
    pub(crate) fn pages_as_frames(self, channels: usize) -> Self {
        let pages = self.view().axis(2);
        let axes = [pages.stepping(1, channels), pages.stepping(channels, pages.len / channels)];
        assert!(self.view().rank == 3 && pages.len.is_multiple_of(channels));
        // SAFETY: the same elements, each still once.
        unsafe { Self::new(self.view().replacing(2..3, axes)) }
    }

    /// As [`Input::narrowed`].
    pub(crate) fn narrowed(&mut self, axis: usize, range: Range<usize>) -> AnyOutput<'_> {
        // SAFETY: some of the elements, which stay borrowed through `self`.
        unsafe { AnyOutput::new(self.view().narrowed(axis, range)) }
    }
}
