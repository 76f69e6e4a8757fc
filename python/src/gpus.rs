//! Opens a GPU as Python's libraries need it. The library keeps it open from then on.

use ambfunc::{Device, Error, ErrorKind, Result};
use pyo3::prelude::*;

/// Work goes into CUDA's legacy default stream. CuPy and PyTorch start in it too, so most calls
/// need no event.
pub fn open(ordinal: usize) -> Result<Device> {
    let find = |py: Python<'_>| py.import("ambfunc._wheels")?.call_method0("folders")?.extract();
    let folders = Python::attach(find).map_err(|error: PyErr| {
        Error::new(ErrorKind::Unavailable, format!("NVIDIA's wheels could not be found: {error}"))
    })?;
    ambfunc::internal::offer_library_folders(folders);
    // SAFETY: the default stream is the primary context's, and lasts as long as that.
    unsafe { Device::cuda_with_stream(ordinal, std::ptr::null_mut()) }
}
