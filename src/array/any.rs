//! An owned array whose element type is known only at run time.

use std::borrow::Cow;
use std::fmt;

use ndarray::{ArrayBase, ArrayD, ArrayViewD, Data, Dimension, IxDyn, ShapeBuilder};
use num_complex::Complex;
use num_traits::AsPrimitive;

use super::{Dimensions, Element, ElementType, Scalar, checked_bytes, with_scalar, zeros};
use crate::base::error::{Error, Result};

/// The order in which an array's elements lie in memory or in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Order {
    /// The first index runs fastest, as in MATLAB and Fortran
    #[default]
    #[cfg_attr(feature = "cli", value(name = "f"))]
    ColumnMajor,
    /// The last index runs fastest, as in C and NumPy
    #[cfg_attr(feature = "cli", value(name = "c"))]
    RowMajor,
}

/// A dense array on the host, of any [`ElementType`] and rank: what a file holds, or a job returns.
#[derive(Clone)]
pub struct AnyArray {
    element: ElementType,
    shape: Vec<usize>,
    order: Order,
    /// The elements in native byte order, kept in words so that every scalar is aligned.
    words: Vec<u64>,
}

impl AnyArray {
    /// An array of zeros, or an error if there is no memory for it.
    pub fn zeros(element: ElementType, shape: &[usize], order: Order) -> Result<Self> {
        let words = zeros(checked_bytes(shape, element.size())?.div_ceil(size_of::<u64>()))?;
        Ok(Self { element, shape: shape.to_vec(), order, words })
    }

    /// The type of the elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The storage order.
    pub fn order(&self) -> Order {
        self.order
    }

    /// The elements as an ndarray, or `None` if they are not of type `E`.
    pub fn view<E: Element>(&self) -> Option<ArrayViewD<'_, E>> {
        let holds_valid_values =
            E::TYPE.scalar != Scalar::Bool || self.bytes().iter().all(|&byte| byte <= 1);
        // SAFETY: the bytes are elements of type `E`, and bools were checked to be 0 or 1.
        (E::TYPE == self.element && holds_valid_values).then(|| unsafe { self.view_as() })
    }

    /// A copy as complex doubles, in the same storage order. Nothing is scaled.
    pub fn to_complex(&self) -> ArrayD<Complex<f64>> {
        let values = with_scalar!(self.element.scalar, Stored => {
            let parts: &[Stored] = bytemuck::cast_slice(self.bytes());
            if self.element.complex {
                let pairs = parts.chunks_exact(2);
                pairs.map(|pair| Complex::new(pair[0].as_(), pair[1].as_())).collect()
            } else {
                parts.iter().map(|part| Complex::new(part.as_(), 0.0)).collect()
            }
        });
        ArrayD::from_shape_vec(self.layout(), values).expect("there is one value for each element")
    }

    /// The same array stored in `order`.
    pub fn into_order(mut self, order: Order) -> Result<Self> {
        if let Cow::Owned(reordered) = self.in_order(order)? {
            return Ok(reordered);
        }
        self.order = order;
        Ok(self)
    }

    /// An array whose bytes are in `order`: this one if they already are, or else a copy.
    pub(crate) fn in_order(&self, order: Order) -> Result<Cow<'_, Self>> {
        if self.order == order || self.shape.iter().filter(|&&len| len > 1).count() <= 1 {
            return Ok(Cow::Borrowed(self));
        }
        let mut reordered = Self::zeros(self.element, &self.shape, order)?;
        match self.element.size() {
            1 => reordered.assign::<u8>(self),
            2 => reordered.assign::<u16>(self),
            4 => reordered.assign::<u32>(self),
            8 => reordered.assign::<u64>(self),
            _ => reordered.assign::<[u64; 2]>(self),
        }
        Ok(Cow::Owned(reordered))
    }

    /// The same memory under another shape with as many elements.
    pub(crate) fn reshape(mut self, shape: &[usize]) -> Result<Self> {
        if checked_bytes(shape, self.element.size())? != self.bytes().len() {
            let [old, new] = [&self.shape[..], shape].map(Dimensions);
            return Err(Error::invalid(format!("a {old} array cannot take the shape {new}")));
        }
        self.shape = shape.to_vec();
        Ok(self)
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The elements in storage order and native byte order.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len() * self.element.size()]
    }

    /// The [`bytes`](Self::bytes), to write. Bools other than 0 and 1 have no [view](Self::view).
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let len = self.len() * self.element.size();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..len]
    }

    /// Its storage, without a copy: the [`bytes`](Self::bytes), padded to a whole word.
    pub fn into_words(self) -> Vec<u64> {
        self.words
    }

    fn layout(&self) -> ndarray::Shape<IxDyn> {
        IxDyn(&self.shape).set_f(self.order == Order::ColumnMajor)
    }

    /// # Safety
    /// `E` has the size of an element, and each element's bytes are a valid `E`.
    unsafe fn view_as<E>(&self) -> ArrayViewD<'_, E> {
        // SAFETY: the words hold `len` elements, and no element type needs more alignment than they
        // have.
        unsafe { ArrayViewD::from_shape_ptr(self.layout(), self.words.as_ptr().cast()) }
    }

    /// Copies from an array of the same shape whose elements have the size of `Bits`.
    fn assign<Bits: bytemuck::Pod>(&mut self, source: &Self) {
        let from =
            ArrayViewD::<Bits>::from_shape(source.layout(), bytemuck::cast_slice(source.bytes()));
        let to = ndarray::ArrayViewMutD::<Bits>::from_shape(
            self.layout(),
            bytemuck::cast_slice_mut(self.bytes_mut()),
        );
        to.expect("the bytes fill the shape").assign(&from.expect("the bytes fill the shape"));
    }

    /// Exchanges the real and the imaginary parts. A real array stays as it is.
    pub fn swap_iq(&mut self) {
        let element = self.element();
        for cell in self.bytes_mut().chunks_exact_mut(element.size()).filter(|_| element.complex) {
            cell.rotate_left(element.scalar.size());
        }
    }
}

impl<E: Element, S: Data<Elem = E>, D: Dimension> From<&ArrayBase<S, D>> for AnyArray {
    /// Copies the array. A row-major one stays row-major, and any other becomes column-major.
    fn from(array: &ArrayBase<S, D>) -> Self {
        let order = if array.is_standard_layout() && array.ndim() > 1 {
            Order::RowMajor
        } else {
            Order::ColumnMajor
        };
        // A broadcast view can claim more elements than memory could hold.
        let bytes =
            array.len().checked_mul(size_of::<E>()).expect("the array's size in bytes overflows");
        let words = vec![0; bytes.div_ceil(size_of::<u64>())];
        let mut any = Self { element: E::TYPE, shape: array.shape().to_vec(), order, words };
        // SAFETY: the words are aligned for `E` and hold room for every element, and zero bytes are
        // a valid `E`.
        let mut copy = unsafe {
            ndarray::ArrayViewMutD::<E>::from_shape_ptr(any.layout(), any.words.as_mut_ptr().cast())
        };
        copy.assign(array);
        any
    }
}

impl fmt::Debug for AnyArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyArray({} {}, {:?})", Dimensions(&self.shape), self.element, self.order)
    }
}
