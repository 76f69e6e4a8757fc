//! Borrows the array in a DLPack capsule, on the host or on a GPU.
//!
//! The capsule is never consumed. It keeps its array alive during the call, and then frees its own
//! description.

use std::ffi::c_void;

use ambfunc::Device;
use ambfunc::internal::{self, Borrowed, Foreign};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::elements;
use crate::work::released;

/// A capsule, and the GPU that its array's own library says it is on.
pub type Lent<'py> = (Bound<'py, PyCapsule>, Option<usize>);

const MAJOR_VERSION: u32 = 1;
const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_PINNED_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;
const READ_ONLY: u64 = 1;

/// `DLManagedTensorVersioned` of dlpack.h.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Description,
}

/// `DLTensor` of dlpack.h, with its small structs written out.
#[repr(C)]
struct Description {
    data: *mut u8,
    device_type: i32,
    device_id: i32,
    rank: i32,
    kind: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null stands for row-major.
    strides: *const i64,
    byte_offset: u64,
}

/// The array, for as long as its capsule is borrowed.
pub fn borrow<'a>((capsule, stated_gpu): &'a Lent<'_>) -> PyResult<Borrowed<'a>> {
    let (tensor, flags) = describe(capsule)?;
    let element = elements::from_dlpack(tensor.kind, tensor.bits)
        .filter(|_| tensor.lanes == 1)
        .ok_or_else(|| {
            PyTypeError::new_err(
                "an array must hold integers, float32, float64, complex64 or complex128",
            )
        })?;
    let gpu = match (tensor.device_type, stated_gpu) {
        (CPU | CUDA_PINNED_HOST, _) => None,
        (CUDA, _) => Some(tensor.device_id as usize),
        // DLPack gives managed memory the number 0, whichever GPU it is used on.
        (CUDA_MANAGED, &Some(gpu)) => Some(gpu),
        _ => return Err(PyValueError::new_err("an array must be on the host or a CUDA GPU")),
    };
    let open = |ordinal| released(capsule.py(), || internal::shared_gpu(ordinal));

    let rank = tensor.rank as usize;
    // SAFETY: DLPack gives a length for each axis.
    let shape: Vec<_> = (0..rank).map(|axis| unsafe { *tensor.shape.add(axis) } as usize).collect();
    let stride = |axis: usize| match tensor.strides.is_null() {
        true => shape[axis + 1..].iter().product::<usize>() as isize,
        // SAFETY: DLPack gives a stride for each axis, or none.
        false => unsafe { *tensor.strides.add(axis) as isize },
    };
    let array = Foreign {
        device: &gpu.map_or(Ok(Device::cpu()), open)?,
        element,
        first: tensor.data.wrapping_add(tensor.byte_offset as usize),
        shape: &shape,
        strides: &(0..rank).map(stride).collect::<Vec<_>>(),
    };
    // SAFETY: the capsule keeps the elements alive during the call. On a GPU, `_arrays.py` puts
    // the run after the caller's stream and that stream after the run, so the memory is neither
    // written late nor reused early.
    Ok(unsafe { Borrowed::new(array, gpu, flags & READ_ONLY != 0) })
}

pub fn borrow_all<'a>(arrays: &'a [Lent<'_>]) -> PyResult<Vec<Borrowed<'a>>> {
    arrays.iter().map(borrow).collect()
}

/// The description in a capsule of DLPack 1 or of an earlier one, and its flags.
fn describe<'a>(capsule: &'a Bound<'_, PyCapsule>) -> PyResult<(&'a Description, u64)> {
    if capsule.is_valid_checked(Some(c"dltensor")) {
        // SAFETY: a capsule of this name owns a `DLManagedTensor`, which starts with its
        // description.
        return Ok((unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast().as_ref() }, 0));
    }
    let pointer = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
    // SAFETY: in every version, what a capsule of this name owns starts with its major version.
    let major = unsafe { pointer.cast::<u32>().read() };
    if major != MAJOR_VERSION {
        let message = format!("an array is of DLPack {major}, but ambfunc reads {MAJOR_VERSION}");
        return Err(PyTypeError::new_err(message));
    }
    // SAFETY: in this major version it owns this struct.
    let versioned: &Versioned = unsafe { pointer.cast().as_ref() };
    Ok((&versioned.tensor, versioned.flags))
}
