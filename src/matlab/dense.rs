//! Arrays of any rank and calls on them, with their types erased so that each function is compiled
//! once.

use ndarray::{Array, ArrayD, ArrayViewD, Dimension, ShapeBuilder};
use num_complex::Complex64;

use super::number::Number;
use crate::array::{
    AnyArray, AnyOutput, COLUMN_MAJOR, Dimensions, Element, ElementType, Input, Order, Place,
    Plane, View, checked_bytes, zeroed_array,
};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::device::stage::chunks;

/// The cells that are converted at a time.
const RUN: usize = 1024;

/// The type, shape and storage order of an array with no gaps.
#[derive(Clone, Debug)]
pub(crate) struct DenseLayout {
    pub element: ElementType,
    pub shape: Vec<usize>,
    pub order: Order,
}

impl DenseLayout {
    /// An axis past the last has length 1.
    pub fn len_of(&self, axis: usize) -> usize {
        self.shape.get(axis).copied().unwrap_or(1)
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The axis that MATLAB's functions work along by default: the first whose length is not 1.
    pub fn default_axis(&self) -> usize {
        self.shape.iter().position(|&len| len != 1).unwrap_or(0)
    }

    pub fn is_vector(&self) -> bool {
        self.shape.iter().filter(|&&len| len != 1).count() <= 1
    }

    /// The array in `bytes` as rows × columns × pages, where each column runs along `axis`.
    fn lanes(&self, bytes: *mut [u8], axis: usize) -> View {
        let Self { element, ref shape, order } = *self;
        assert_eq!(bytes.len(), self.len() * element.size());
        assert!(bytes.is_empty() || bytes.addr().is_multiple_of(element.scalar.size()));
        let before: usize = shape.iter().take(axis).product();
        let after: usize = shape.iter().skip(axis + 1).product();
        let (faster, slower) =
            if order == Order::ColumnMajor { (before, after) } else { (after, before) };
        let len = self.len_of(axis);
        let (shape, strides) = match faster {
            1 => ([len, slower, 1], [1, len, 0]),
            _ => ([len, faster, slower], [faster, 1, faster * len]),
        };
        View::strided(
            Place::Host,
            element,
            bytes.cast(),
            &shape,
            &strides.map(|stride| stride as isize),
        )
    }

    /// The array in `bytes`, to be filled as rows × columns × pages whose columns run along `axis`.
    pub fn output<'a>(&self, bytes: &'a mut [u8], axis: usize) -> AnyOutput<'a> {
        // SAFETY: `lanes` checks size and alignment, and reaches each element once. The bytes are
        // borrowed mutably.
        unsafe { AnyOutput::new(self.lanes(bytes, axis)) }
    }

    /// The column-major array of up to three axes in `bytes`, to be filled under its own shape.
    pub fn pages<'a>(&self, bytes: &'a mut [u8]) -> AnyOutput<'a> {
        assert!(self.order == Order::ColumnMajor && self.shape.len() <= 3);
        let first = self.lanes(bytes, 0).re.first;
        let shape = [0, 1, 2].map(|axis| self.len_of(axis));
        let plane = Plane::packed(first, shape, self.element.size(), COLUMN_MAJOR);
        // SAFETY: `lanes` checks size and alignment, and packed elements are distinct. The bytes
        // are borrowed mutably.
        unsafe { AnyOutput::new(View::interleaved(Place::Host, self.element, shape, plane)) }
    }
}

/// An array on the host with no gaps, of any type and rank.
pub struct Dense<'a> {
    pub(crate) layout: DenseLayout,
    storage: DenseBytes<'a>,
}

enum DenseBytes<'a> {
    Borrowed(&'a [u8]),
    Copied(AnyArray),
}

impl<'a> Dense<'a> {
    /// Copies the array only if it is neither column-major nor row-major.
    pub fn of<E: Number>(array: ArrayViewD<'a, E>) -> Result<Self> {
        checked_bytes(array.shape(), size_of::<E>())?;
        let (order, storage) = match (array.clone().reversed_axes().to_slice(), array.to_slice()) {
            (Some(cells), _) => {
                (Order::ColumnMajor, DenseBytes::Borrowed(bytemuck::cast_slice(cells)))
            }
            (_, Some(cells)) => {
                (Order::RowMajor, DenseBytes::Borrowed(bytemuck::cast_slice(cells)))
            }
            _ => (Order::ColumnMajor, DenseBytes::Copied(AnyArray::from(&array))),
        };
        Ok(Self {
            layout: DenseLayout { element: E::TYPE, shape: array.shape().to_vec(), order },
            storage,
        })
    }

    /// A vector as one signal. Any other array is an error that calls it `name`.
    pub fn vector(&self, name: &str) -> Result<Input<'_>> {
        self.vector_len(name)?;
        Ok(self.flat())
    }

    /// The number of samples, or an error if this is not a vector or is empty.
    pub(super) fn vector_len(&self, name: &str) -> Result<usize> {
        match self.layout.len() {
            len @ 1.. if self.layout.is_vector() => Ok(len),
            _ => Err(Error::invalid(format!(
                "{name} is {}, but must be a vector of at least one sample",
                Dimensions(&self.layout.shape)
            ))),
        }
    }

    /// The array as rows × columns × pages, where each column runs along `axis`.
    pub(super) fn lanes(&self, axis: usize) -> Input<'_> {
        self.read_as(&self.layout, axis)
    }

    /// Every cell in storage order, as one column.
    pub(crate) fn flat(&self) -> Input<'_> {
        self.read_as(&DenseLayout { shape: vec![self.layout.len()], ..self.layout }, 0)
    }

    fn read_as(&self, layout: &DenseLayout, axis: usize) -> Input<'_> {
        let bytes = match &self.storage {
            DenseBytes::Borrowed(bytes) => bytes,
            DenseBytes::Copied(array) => array.bytes(),
        };
        let view = layout.lanes(std::ptr::from_ref(bytes).cast_mut(), axis);
        // SAFETY: `lanes` checks size and alignment. The bytes stay borrowed, and are only read.
        unsafe { Input::new(view) }
    }

    /// Every cell in storage order, as a complex double.
    pub(crate) fn cells(&self) -> impl Iterator<Item = Complex64> {
        let flat = self.flat();
        chunks(self.layout.len(), RUN).flat_map(move |positions| {
            let mut run = vec![Complex64::ZERO; positions.len()];
            flat.read_run([positions.start, 0, 0], &mut run);
            run
        })
    }

    /// A copy as complex doubles, in the same storage order.
    pub(crate) fn to_complex(&self) -> ArrayD<Complex64> {
        let shape = self.layout.shape.clone().set_f(self.layout.order == Order::ColumnMajor);
        ArrayD::from_shape_vec(shape, self.cells().collect()).expect("the cells fill the shape")
    }
}

impl<'a> From<&'a AnyArray> for Dense<'a> {
    fn from(array: &'a AnyArray) -> Self {
        let layout = DenseLayout {
            element: array.element(),
            shape: array.shape().to_vec(),
            order: array.order(),
        };
        Self { layout, storage: DenseBytes::Borrowed(array.bytes()) }
    }
}

/// A call whose arguments have been checked.
pub(crate) trait Evaluate {
    fn result(&self) -> &DenseLayout;

    /// About how many points it transforms.
    fn transformed_points(&self) -> usize;

    /// Computes the result into `zeros`.
    fn fill(&self, device: &Device, zeros: &mut [u8]) -> Result<()>;
}

/// The result of `call`, as an ndarray.
pub(super) fn evaluate<E: Number, D: Dimension>(
    call: &dyn Evaluate,
    device: &Device,
) -> Result<Array<E, D>> {
    let layout = call.result();
    assert_eq!(layout.element, E::TYPE);
    let rank = D::NDIM.unwrap_or(layout.shape.len());
    if layout.shape.iter().skip(rank).any(|&len| len != 1) {
        return Err(Error::invalid(format!(
            "the result is {}, which has more axes than the argument's type: pass the argument's \
             into_dyn()",
            Dimensions(&layout.shape)
        )));
    }
    let mut dim = D::zeros(rank);
    (0..rank).for_each(|axis| dim[axis] = layout.len_of(axis));
    let mut result = zeros_in_order(dim, layout.order)?;
    let cells = result.as_slice_memory_order_mut().unwrap_or_default();
    call.fill(device, bytemuck::cast_slice_mut(cells))?;
    Ok(result)
}

pub(super) fn zeros_in_order<E: Element, D: Dimension>(
    mut dim: D,
    order: Order,
) -> Result<Array<E, D>> {
    if order == Order::ColumnMajor {
        return zeroed_array(dim);
    }
    dim.slice_mut().reverse();
    Ok(zeros_in_order(dim, Order::ColumnMajor)?.reversed_axes())
}
