//! `ambfunc_array`

use std::ffi::{c_int, c_void};

use ambfunc::internal::{self, Borrowed, Foreign};
use ambfunc::{Device, ElementType, Error, ErrorKind, Result, Scalar};

use crate::status::invalid;

const MAX_RANK: usize = 8;
const COMPLEX: c_int = 256;
/// In the header's order, from 1.
const SCALARS: [Scalar; 11] = {
    use Scalar::{Bool, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    [F32, F64, I8, U8, I16, U16, I32, U32, I64, U64, Bool]
};

#[repr(C)]
pub struct Array {
    data: *mut c_void,
    type_code: c_int,
    rank: c_int,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
    place: c_int,
}

impl Array {
    /// A column-major array on the host.
    pub fn dense(data: *mut u8, element: ElementType, lengths: &[usize]) -> Result<Self> {
        let rank = lengths.len();
        if rank > MAX_RANK {
            let message = format!("an array has {rank} axes, and the limit is {MAX_RANK}");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let mut shape = [0; MAX_RANK];
        shape[..rank].copy_from_slice(lengths);
        let index = SCALARS.iter().position(|&scalar| scalar == element.scalar);
        let scalar = index.expect("the header has every type") as c_int + 1;
        Ok(Self {
            data: data.cast(),
            type_code: scalar | if element.complex { COMPLEX } else { 0 },
            rank: rank as c_int,
            shape,
            strides: [0; MAX_RANK],
            place: 0,
        })
    }

    /// `name` is for messages.
    ///
    /// # Safety
    /// Its elements lie where it says, for as long as it is borrowed.
    pub unsafe fn borrow(&self, name: &str) -> Result<Borrowed<'_>> {
        let refusal = |cause: &str| invalid(cause).about(name);
        let element = self.element().ok_or_else(|| refusal("its type is none of the header's"))?;
        let shape = usize::try_from(self.rank).ok().and_then(|rank| self.shape.get(..rank));
        let shape = shape.ok_or_else(|| refusal("its rank must be from 0 to 8"))?;
        let strides = self
            .strides_for(shape, element)
            .ok_or_else(|| refusal("its shape and strides reach past any memory"))?;
        if self.data.is_null() && !shape.contains(&0) {
            return Err(refusal("its data is NULL"));
        }
        if !self.data.addr().is_multiple_of(element.scalar.size()) {
            return Err(refusal("its data is not aligned for its type"));
        }
        let place = usize::try_from(self.place).map_err(|_| refusal("its place is negative"))?;
        let gpu = place.checked_sub(1);
        let device = &gpu.map_or(Ok(Device::cpu()), internal::shared_gpu)?;
        // Rust has no null slices, even empty ones.
        let first = match self.data.is_null() {
            true => std::ptr::dangling_mut::<u64>().cast(),
            false => self.data.cast(),
        };
        let array = Foreign { device, element, first, shape, strides: &strides };
        // SAFETY: the caller's promise. Only a result is ever asked for as an output.
        Ok(unsafe { Borrowed::new(array, gpu, false) })
    }

    fn element(&self) -> Option<ElementType> {
        let number = usize::try_from(self.type_code & !COMPLEX).ok()?;
        let scalar = *SCALARS.get(number.checked_sub(1)?)?;
        let complex = self.type_code & COMPLEX != 0;
        (!complex || scalar != Scalar::Bool).then_some(ElementType { scalar, complex })
    }

    /// `None` if the array's size or its span overflows.
    fn strides_for(&self, shape: &[usize], element: ElementType) -> Option<Vec<isize>> {
        let is_dense = self.strides[..shape.len()].iter().all(|&stride| stride == 0);
        let mut strides = Vec::new();
        let mut count = 1_isize;
        let mut span = 1_isize;
        for (&len, &given) in shape.iter().zip(&self.strides) {
            let len = isize::try_from(len.max(1)).ok()?;
            // That of a lone row or column is never used, so it may be anything.
            let stride = if is_dense || len == 1 { count } else { given };
            strides.push(stride);
            span = span.checked_add(stride.checked_abs()?.checked_mul(len - 1)?)?;
            count = count.checked_mul(len)?;
        }
        span.max(count).checked_mul(element.size() as isize).map(|_| strides)
    }
}

/// The arrays of a call: none, one or two.
///
/// # Safety
/// As for [`Array::borrow`].
pub unsafe fn inputs<'a>(x: Option<&'a Array>, y: Option<&'a Array>) -> Result<Vec<Borrowed<'a>>> {
    if x.is_none() && y.is_some() {
        return Err(invalid("x is NULL"));
    }
    let named = x.into_iter().chain(y).zip(["x", "y"]);
    // SAFETY: the caller's promise.
    named.map(|(array, name)| unsafe { array.borrow(name) }).collect()
}
