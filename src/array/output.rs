//! What a stage writes.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use ndarray::{ArrayBase, ArrayRef, ArrayViewMut, DataMut, Dimension};
use num_complex::Complex;

use super::input::dense_view;
use super::{AnyArray, Computed, Element, Input, Place, Real, Shape, View};
use crate::base::error::Result;

/// A borrowed array of `E` that a plan fills: on the host or the device, with any strides.
///
/// Mutable references to ndarrays and [`DeviceArray`](crate::DeviceArray)s convert into it, so you
/// name this type only for split parts.
#[derive(Debug)]
pub struct Output<'a, E> {
    pub(crate) any: AnyOutput<'a>,
    element: PhantomData<E>,
}

impl<'a, T: Real> Output<'a, Complex<T>> {
    /// A complex array whose real and imaginary parts go to two real arrays of one shape.
    pub fn split(re: impl Into<Output<'a, T>>, im: impl Into<Output<'a, T>>) -> Result<Self> {
        let view = View::split(re.into().any.view, im.into().any.view)?;
        // SAFETY: both planes were borrowed mutably for `'a`.
        Ok(unsafe { Self::new(view) })
    }
}

impl<E> Output<'_, E> {
    /// # Safety
    /// As for [`AnyOutput::new`], and the elements are of type `E`.
    pub(crate) unsafe fn new(view: View) -> Self {
        // SAFETY: the caller's promise.
        Self { any: unsafe { AnyOutput::new(view) }, element: PhantomData }
    }
}

/// An [`Output`] whose element type is checked at run time.
///
/// An [`Output`] and a mutable reference to an [`AnyArray`], an ndarray or a
/// [`DeviceArray`](crate::DeviceArray) convert into it.
#[derive(Debug)]
pub struct AnyOutput<'a> {
    view: View,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> AnyOutput<'a> {
    /// # Safety
    /// The elements of `view` are aligned and distinct, and nothing else uses them for `'a`.
    pub(crate) unsafe fn new(view: View) -> Self {
        Self { view, borrow: PhantomData }
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    pub(crate) fn slice(&mut self, axis: usize, range: Range<usize>) -> AnyOutput<'_> {
        AnyOutput { view: self.view.slice(axis, range), borrow: PhantomData }
    }

    /// The parts before and from this `index` of an `axis`.
    pub(crate) fn split_at(self, axis: usize, index: usize) -> [Self; 2] {
        let parts = [0..index, index..self.view.shape[axis]];
        parts.map(|part| Self { view: self.view.slice(axis, part), borrow: PhantomData })
    }

    pub(crate) fn reborrow(&mut self) -> AnyOutput<'_> {
        AnyOutput { view: self.view, borrow: PhantomData }
    }

    pub(crate) fn swap_axes(self, a: usize, b: usize) -> Self {
        Self { view: self.view.swap_axes(a, b), ..self }
    }

    pub(crate) fn reversed(self, axis: usize) -> Self {
        Self { view: self.view.reversed(axis), ..self }
    }

    pub(crate) fn into_signals(self, name: &str) -> Result<Self> {
        Ok(Self { view: self.view.as_signals(name)?, ..self })
    }

    /// `count` consecutive stretches of one signal as pages.
    pub(crate) fn split_into_pages(
        &mut self,
        start: usize,
        len: usize,
        count: usize,
    ) -> AnyOutput<'_> {
        AnyOutput { view: self.view.windows(start, len, len, count), borrow: PhantomData }
    }

    /// The array's present contents, to read.
    pub(crate) fn as_input(&self) -> Input<'_> {
        // SAFETY: writing needs `self` borrowed mutably, which the result rules out.
        unsafe { Input::new(self.view) }
    }

    /// What was written, for the next stage to read.
    pub(crate) fn into_input(self) -> Input<'a> {
        // SAFETY: the exclusive borrow for `'a` becomes a shared one.
        unsafe { Input::new(self.view) }
    }

    /// Sets part of a column to `convert` of `run`, cell by cell in order.
    #[inline(always)]
    pub(crate) fn write_run<C: Copy, E: Computed>(
        &mut self,
        first: Shape,
        run: &[C],
        convert: impl Fn(C) -> E,
    ) {
        self.write_tile(first, [run.len(), 1], run, 0, convert);
    }

    /// Sets `size` rows and columns to `convert` of `tile`, whose columns start `pitch` apart.
    #[inline(always)]
    pub(crate) fn write_tile<C: Copy, E: Computed>(
        &mut self,
        first: Shape,
        [rows, columns]: [usize; 2],
        tile: &[C],
        pitch: usize,
        convert: impl Fn(C) -> E,
    ) {
        let View { element, re, im, .. } = self.view;
        self.view.assert_holds_on_host(first, [rows, columns]);
        assert!(E::TYPE == element, "the output has another element type");
        let index = |row, column| [first[0] + row, first[1] + column, first[2]];

        if self.view.has_dense_columns() {
            for column in 0..columns {
                // SAFETY: the cells are one run of `E` inside the view, which is borrowed mutably.
                let cells =
                    unsafe { std::slice::from_raw_parts_mut(re.at(index(0, column)).cast(), rows) };
                convert_run(&tile[column * pitch..][..rows], cells, &convert);
            }
        } else if self.view.is_interleaved() {
            assert!(rows == 0 || columns == 0 || (columns - 1) * pitch + rows <= tile.len());
            for row in 0..rows {
                re.prefetch_row_below(index(row, 0), columns);
                for column in 0..columns {
                    // SAFETY: the tile's length was just checked.
                    let value = convert(unsafe { *tile.get_unchecked(column * pitch + row) });
                    // SAFETY: the cell is an `E` inside the view, which is borrowed mutably.
                    unsafe { re.at(index(row, column)).cast::<E>().write(value) };
                }
            }
        } else {
            let part = size_of::<E>() / 2;
            for column in 0..columns {
                for row in 0..rows {
                    let value = convert(tile[column * pitch + row]);
                    let parts = (&raw const value).cast::<u8>();
                    // SAFETY: only complex elements are split. Each half goes to its plane's cell,
                    // inside the view.
                    unsafe {
                        parts.copy_to_nonoverlapping(re.at(index(row, column)), part);
                        parts.add(part).copy_to_nonoverlapping(im.at(index(row, column)), part);
                    }
                }
            }
        }
    }
}

/// The compiler knows that two slice parameters do not overlap, so this function becomes vector
/// code or a plain copy.
#[inline]
fn convert_run<C: Copy, E>(values: &[C], cells: &mut [MaybeUninit<E>], convert: impl Fn(C) -> E) {
    for (cell, &value) in cells.iter_mut().zip(values) {
        cell.write(convert(value));
    }
}

impl<'a, E: Element, D: Dimension> From<&'a mut ArrayRef<E, D>> for Output<'a, E> {
    fn from(array: &'a mut ArrayRef<E, D>) -> Self {
        array.view_mut().into()
    }
}

impl<'a, E: Element, S: DataMut<Elem = E>, D: Dimension> From<&'a mut ArrayBase<S, D>>
    for Output<'a, E>
{
    fn from(array: &'a mut ArrayBase<S, D>) -> Self {
        array.view_mut().into()
    }
}

impl<'a, E: Element, D: Dimension> From<ArrayViewMut<'a, E, D>> for Output<'a, E> {
    fn from(mut array: ArrayViewMut<'a, E, D>) -> Self {
        let first = array.as_mut_ptr().cast();
        // SAFETY: the view borrows these elements mutably for `'a`, and ndarray keeps them
        // distinct.
        unsafe {
            Self::new(View::strided(Place::Host, E::TYPE, first, array.shape(), array.strides()))
        }
    }
}

impl<'a> From<&'a mut AnyArray> for AnyOutput<'a> {
    fn from(array: &'a mut AnyArray) -> Self {
        let first = array.bytes_mut().as_mut_ptr();
        // SAFETY: the reference borrows the dense, aligned bytes mutably for `'a`.
        unsafe { Self::new(dense_view(array, first)) }
    }
}

impl<'a, E> From<Output<'a, E>> for AnyOutput<'a> {
    fn from(output: Output<'a, E>) -> Self {
        output.any
    }
}

impl<'a, E, S, D> From<&'a mut ArrayBase<S, D>> for AnyOutput<'a>
where
    E: Element,
    S: DataMut<Elem = E>,
    D: Dimension,
{
    fn from(array: &'a mut ArrayBase<S, D>) -> Self {
        Output::from(array).any
    }
}
