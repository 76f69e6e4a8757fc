//! What a stage reads.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayBase, ArrayRef, ArrayView, Data, Dimension};
use num_complex::Complex;
use num_traits::AsPrimitive;

use super::{
    AnyArray, Element, ElementType, Float, Order, Place, Plane, Shape, View, prefetch, with_scalar,
};
use crate::base::error::{Error, Result};

/// The processor does not guess addresses in many runs that are shorter than this.
const SHORT_RUN_BYTES: usize = 4096;

/// A borrowed array that a plan reads: on the host or the device, of any [`Element`] type, with any
/// strides.
///
/// References to ndarrays, slices, [`AnyArray`]s and [`DeviceArray`](crate::DeviceArray)s convert
/// into it, so you name this type only for split parts and for scaled integers. Real elements have
/// an imaginary part of zero.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    view: View,
    pub(crate) scaling: Scaling,
    borrow: PhantomData<&'a [u8]>,
}

/// Each stored part stands for `(stored - offset) · scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Scaling {
    pub scale: f64,
    pub offset: f64,
}

impl Scaling {
    pub const NONE: Self = Self { scale: 1.0, offset: 0.0 };
}

impl<'a> Input<'a> {
    /// A complex array whose real and imaginary parts are two real arrays of one type and shape.
    pub fn split(re: impl Into<Input<'a>>, im: impl Into<Input<'a>>) -> Result<Self> {
        let re = re.into();
        let im = im.into();
        if re.scaling != im.scaling {
            return Err(Error::invalid(
                "split parts must be scaled alike: scale them after joining them",
            ));
        }
        Ok(Self { view: View::split(re.view, im.view)?, ..re })
    }

    /// Reads each stored part as `(stored - offset) · scale`. Padding is added after that.
    ///
    /// An RTL-SDR's bytes take `scaled(1.0 / 127.5, 127.5)`, and 16-bit samples `scaled(1.0 /
    /// 32768.0, 0.0)`.
    #[must_use]
    pub fn scaled(self, scale: f64, offset: f64) -> Self {
        Self { scaling: Scaling { scale, offset }, ..self }
    }

    /// # Safety
    /// Every element of `view` is aligned, can be read, and does not change for `'a`.
    pub(crate) unsafe fn new(view: View) -> Self {
        Self { view, scaling: Scaling::NONE, borrow: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    /// The elements that these aligned `bytes` hold, as one signal.
    pub(crate) fn from_bytes(element: ElementType, bytes: &'a [u8]) -> Self {
        assert!(bytes.as_ptr().addr().is_multiple_of(element.scalar.size()));
        let view = on_host(element, bytes.as_ptr(), &[bytes.len() / element.size()], &[1]);
        // SAFETY: the elements are aligned and lie inside the bytes, which are borrowed for `'a`.
        unsafe { Self::new(view) }
    }

    /// Zeros of any `shape` that take no memory, to stand in for samples that have not been read.
    pub(crate) fn of_zeros(element: ElementType, shape: &[usize]) -> Self {
        static ZERO: [u64; 2] = [0; 2];
        let view = on_host(element, ZERO.as_ptr().cast(), shape, &[0; super::MAX_RANK]);
        // SAFETY: every element is `ZERO`, which is aligned for and as large as any of them.
        unsafe { Self::new(view) }
    }

    /// Element `first` of each whole group of `step` elements in a signal.
    pub(crate) fn every(self, step: usize, first: usize) -> Self {
        assert!(first < step);
        let mut view = self.view;
        for plane in [&mut view.re, &mut view.im] {
            plane.first = plane.first.wrapping_offset(first as isize * plane.strides[0]);
            plane.strides[0] *= step as isize;
        }
        view.shape[0] /= step;
        Self { view, ..self }
    }

    /// `count` stretches of a signal as columns: each `len` long, and `step` apart.
    pub(crate) fn segments(self, len: usize, step: usize, count: usize) -> Self {
        Self { view: self.view.windows(0, len, step, count).swap_axes(1, 2), ..self }
    }

    /// Copies an interleaved array on the host into `packed`, without its gaps.
    pub(crate) fn pack_into(&self, packed: &mut [u8]) {
        let view = &self.view;
        assert!(view.place == Place::Host && view.is_interleaved());
        assert_eq!(packed.len(), view.packed_bytes());
        for items in view.items().filter(|_| view.packed_bytes() > 0) {
            // SAFETY: the array is on the host and borrowed, and `packed` holds just its items.
            unsafe { items.copy(super::Packing::Pack, 0, packed) };
        }
    }

    pub(crate) fn scaled_as(self, other: &Input<'_>) -> Self {
        Self { scaling: other.scaling, ..self }
    }

    /// The real parts alone.
    pub(crate) fn real_part(self) -> Self {
        let element = ElementType::real(self.view.element.scalar);
        Self { view: View { element, ..self.view }, ..self }
    }

    /// For two host signals that are interleaved sample by sample, returns the one matrix that
    /// holds both, and the column of each.
    #[cfg(feature = "cuda")]
    pub(crate) fn records_of(first: &Self, second: &Self) -> Option<(Self, [usize; 2])> {
        let (earlier, later, columns) = match first.view.re.first < second.view.re.first {
            true => (first.view, second.view, [0, 1]),
            false => (second.view, first.view, [1, 0]),
        };
        let size = earlier.element.size();
        let is_channel = |view: &View| {
            view.place == Place::Host
                && view.is_interleaved()
                && view.shape[1] == 1
                && view.re.strides[0] == 2 * size as isize
        };
        let alternate = is_channel(&earlier)
            && is_channel(&later)
            && later.element == earlier.element
            && later.shape == earlier.shape
            && later.re.strides[2] == earlier.re.strides[2]
            && later.re.first == earlier.re.first.wrapping_add(size);
        let mut plane = earlier.re;
        plane.strides[1] = size as isize;
        let shape = [earlier.shape[0], 2, earlier.shape[2]];
        let records = View::interleaved(Place::Host, earlier.element, shape, plane);
        // SAFETY: its two columns are just the two signals, which are borrowed for `'a`.
        alternate.then(|| (unsafe { Self::new(records) }, columns))
    }

    /// The same samples times `gain`.
    pub(crate) fn amplified(self, gain: f64) -> Self {
        self.scaled(self.scaling.scale * gain, self.scaling.offset)
    }

    /// A matrix as one long signal, if its columns follow one another in memory.
    pub(crate) fn join_columns(self) -> Option<Self> {
        let mut view = self.view;
        let [rows, columns, pages] = view.shape;
        if rows == 1 {
            return Some(self.swap_axes(0, 1));
        }
        let follows =
            |plane: Plane| columns == 1 || plane.strides[1] == plane.strides[0] * rows as isize;
        view.shape = [rows * columns, 1, pages];
        (follows(view.re) && follows(view.im)).then_some(Self { view, ..self })
    }

    /// The first page, `count` times.
    pub(crate) fn repeat_page(self, count: usize) -> Self {
        Self { view: self.view.repeat_page(count), ..self }
    }

    pub(crate) fn slice(self, axis: usize, range: Range<usize>) -> Self {
        Self { view: self.view.slice(axis, range), ..self }
    }

    pub(crate) fn last_rows(self, count: usize) -> Self {
        let rows = self.view.shape[0];
        self.slice(0, rows - count..rows)
    }

    pub(crate) fn swap_axes(self, a: usize, b: usize) -> Self {
        Self { view: self.view.swap_axes(a, b), ..self }
    }

    pub(crate) fn as_signals(self, name: &str) -> Result<Self> {
        Ok(Self { view: self.view.as_signals(name)?, ..self })
    }

    /// The first `samples` of a signal, or of one for each frame, as samples × 1 × frames.
    pub(crate) fn frames_of(self, samples: usize, name: &str) -> Result<Self> {
        let signals = self.as_signals(name)?;
        match signals.view.shape[0] {
            given if given < samples => Err(Error::invalid(format!(
                "the {name} has {given} samples, but a frame needs {samples}. Many frames are \
                 samples × frames"
            ))),
            _ => Ok(signals.slice(0, 0..samples)),
        }
    }

    /// Signals of just this many `samples`, as samples × 1 × frames.
    pub(crate) fn signals_of(self, samples: usize, name: &str) -> Result<Self> {
        let signals = self.as_signals(name)?;
        match signals.view.shape[0] {
            given if given == samples => Ok(signals),
            given => Err(Error::invalid(format!(
                "the {name} has {given} samples, but the plan is for {samples}"
            ))),
        }
    }

    /// Part of a column in place, if it is stored just as `T` computes with it.
    #[inline]
    pub(crate) fn borrow_run<T: Float>(
        &self,
        first: Shape,
        len: usize,
    ) -> Option<&'a [Complex<T>]> {
        let is_native =
            self.view.element == T::PRECISION.complex() && self.scaling == Scaling::NONE;
        (is_native && self.view.has_dense_columns()).then(|| {
            self.view.assert_holds_on_host(first, [len, 1]);
            // SAFETY: the run lies inside a dense column of `Complex<T>` on the host, which is
            // borrowed for `'a`.
            unsafe { std::slice::from_raw_parts(self.view.re.at(first).cast(), len) }
        })
    }

    /// Where a signal's sample is, or would be if the signal reached that far. It is only for
    /// prefetching.
    #[inline(always)]
    pub(crate) fn address_of(&self, sample: i64, page: usize) -> *const u8 {
        self.view
            .re
            .at([0, 0, page])
            .wrapping_offset((sample as isize).wrapping_mul(self.view.re.strides[0]))
    }

    /// The bytes of a single dense column on the host.
    pub(crate) fn dense_bytes(&self) -> Option<&'a [u8]> {
        let is_one_run = self.view.place == Place::Host
            && self.view.shape[1..] == [1, 1]
            && self.view.has_dense_columns();
        // SAFETY: the elements are one run of host memory, which is borrowed for `'a`.
        is_one_run.then(|| unsafe {
            std::slice::from_raw_parts(self.view.re.first, self.view.packed_bytes())
        })
    }

    /// Converts part of a column into `run`.
    pub(crate) fn read_run<T: Float>(&self, first: Shape, run: &mut [Complex<T>]) {
        self.read_tile(first, [run.len(), 1], run, 0);
    }

    /// Converts `size` rows and columns into `tile`, whose columns start `pitch` apart.
    pub(crate) fn read_tile<T: Float>(
        &self,
        first: Shape,
        size: [usize; 2],
        tile: &mut [Complex<T>],
        pitch: usize,
    ) {
        let Scaling { scale, offset } = self.scaling;
        with_scalar!(self.view.element.scalar, Stored => {
            if self.scaling == Scaling::NONE {
                self.convert_tile(first, size, tile, pitch, |part: Stored| T::of(part.as_()));
            } else if size_of::<Stored>() <= 2 {
                let [scale, offset] = [scale, offset].map(T::of);
                let scaled = |part: Stored| (T::of(part.as_()) - offset) * scale;
                self.convert_tile(first, size, tile, pitch, scaled);
            } else {
                // Single precision cannot hold these before their offset is gone.
                let scaled = |part: Stored| T::of((AsPrimitive::<f64>::as_(part) - offset) * scale);
                self.convert_tile(first, size, tile, pitch, scaled);
            }
        });
    }

    fn convert_tile<Stored: Copy, T: Float>(
        &self,
        first: Shape,
        [rows, columns]: [usize; 2],
        tile: &mut [Complex<T>],
        pitch: usize,
        convert: impl Fn(Stored) -> T,
    ) {
        self.view.assert_holds_on_host(first, [rows, columns]);
        let View { re, im, element, .. } = self.view;
        let index = |row, column| [first[0] + row, first[1] + column, first[2]];
        // SAFETY: the closures below are called only inside the tile, and `Stored` is the view's
        // scalar.
        let part = |at: *mut u8| convert(unsafe { at.cast::<Stored>().read() });

        if self.view.has_dense_columns() {
            for column in 0..columns {
                let bytes = rows * element.size();
                if columns > 1 && bytes < SHORT_RUN_BYTES {
                    prefetch(re.at(index(0, columns + column)), bytes);
                }
                // SAFETY: the column is one run of elements, and the tile lies inside the view.
                let parts = unsafe {
                    let first = re.at(index(0, column)).cast::<Stored>();
                    std::slice::from_raw_parts(first, bytes / size_of::<Stored>())
                };
                let cells = tile[column * pitch..][..rows].iter_mut();
                if element.complex {
                    for (cell, &[re, im]) in cells.zip(parts.as_chunks().0) {
                        *cell = Complex::new(convert(re), convert(im));
                    }
                } else {
                    for (cell, &re) in cells.zip(parts) {
                        *cell = Complex::new(convert(re), T::zero());
                    }
                }
            }
        } else if element.complex && self.view.is_interleaved() && columns == 1 {
            // One channel of several: the usual signal in a recording.
            let first = re.at(first);
            for (row, cell) in tile[..rows].iter_mut().enumerate() {
                // SAFETY: the row lies inside the view, and holds a pair.
                let [re, im] = unsafe {
                    first.offset(row as isize * re.strides[0]).cast::<[Stored; 2]>().read()
                };
                *cell = Complex::new(convert(re), convert(im));
            }
        } else if element.complex && self.view.is_interleaved() {
            self.fill(first, [rows, columns], tile, pitch, |row, column| {
                let at = re.at(index(row, column));
                Complex::new(part(at), part(at.wrapping_add(size_of::<Stored>())))
            });
        } else {
            self.fill(first, [rows, columns], tile, pitch, |row, column| {
                let index = index(row, column);
                Complex::new(
                    part(re.at(index)),
                    if element.complex { part(im.at(index)) } else { T::zero() },
                )
            });
        }
    }

    /// Sets every cell of a tile, in the order that reads the source's cache lines whole.
    #[inline(always)]
    fn fill<C>(
        &self,
        first: Shape,
        [rows, columns]: [usize; 2],
        tile: &mut [C],
        pitch: usize,
        cell: impl Fn(usize, usize) -> C,
    ) {
        /// Rows read at once from a row-major source: few enough that a power-of-two stride keeps
        /// them cached.
        const BAND: usize = 4;
        let banded_rows = if self.view.is_row_major() { rows - rows % BAND } else { 0 };
        for top in (0..banded_rows).step_by(BAND) {
            for row in top..top + BAND {
                self.view.re.prefetch_row_below([first[0] + row, first[1], first[2]], columns);
            }
            for column in 0..columns {
                let band: [C; BAND] = std::array::from_fn(|row| cell(top + row, column));
                *tile[column * pitch + top..].first_chunk_mut().expect("the tile holds the band") =
                    band;
            }
        }
        for column in 0..columns {
            for (row, slot) in
                (banded_rows..rows).zip(&mut tile[column * pitch..][banded_rows..rows])
            {
                *slot = cell(row, column);
            }
        }
    }
}

fn on_host(element: ElementType, first: *const u8, shape: &[usize], strides: &[isize]) -> View {
    View::strided(Place::Host, element, first.cast_mut(), shape, strides)
}

impl<'a, E: Element, D: Dimension> From<ArrayView<'a, E, D>> for Input<'a> {
    fn from(array: ArrayView<'a, E, D>) -> Self {
        // SAFETY: the view borrows these elements for `'a`.
        unsafe {
            Self::new(on_host(E::TYPE, array.as_ptr().cast(), array.shape(), array.strides()))
        }
    }
}

impl<'a, E: Element, D: Dimension> From<&'a ArrayRef<E, D>> for Input<'a> {
    fn from(array: &'a ArrayRef<E, D>) -> Self {
        // SAFETY: the reference borrows these elements for `'a`.
        unsafe {
            Self::new(on_host(E::TYPE, array.as_ptr().cast(), array.shape(), array.strides()))
        }
    }
}

impl<'a, E: Element, S: Data<Elem = E>, D: Dimension> From<&'a ArrayBase<S, D>> for Input<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        Self::from(&**array)
    }
}

impl<'a, E: Element> From<&'a [E]> for Input<'a> {
    fn from(samples: &'a [E]) -> Self {
        ndarray::aview1(samples).into()
    }
}

impl<'a, E: Element> From<&'a Vec<E>> for Input<'a> {
    fn from(samples: &'a Vec<E>) -> Self {
        samples.as_slice().into()
    }
}

impl<'a> From<&'a AnyArray> for Input<'a> {
    fn from(array: &'a AnyArray) -> Self {
        // SAFETY: the reference borrows the bytes for `'a`, and they are aligned.
        unsafe { Self::new(dense_view(array, array.bytes().as_ptr())) }
    }
}

/// The layout of `array`, whose bytes start at `first`.
pub(super) fn dense_view(array: &AnyArray, first: *const u8) -> View {
    let shape = array.shape();
    let stride = |axis: usize| match array.order() {
        Order::ColumnMajor => shape.iter().take(axis).product::<usize>() as isize,
        Order::RowMajor => shape.iter().skip(axis + 1).product::<usize>() as isize,
    };
    on_host(
        array.element(),
        first,
        shape,
        &std::array::from_fn::<_, { super::MAX_RANK }, _>(stride),
    )
}
