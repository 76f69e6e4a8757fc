//! Where plans run, and arrays that live there.

mod arrays;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod dry_run;
mod feeder;
mod inventory;
mod memory;
mod shared;
pub(crate) mod stage;

use std::ffi::c_void;
use std::fmt;
#[cfg(feature = "cuda")]
use std::sync::Arc;

pub use arrays::{DeviceArray, Foreign, PinnedArray};
pub(crate) use dry_run::Run;
pub(crate) use feeder::Feeder;
pub use inventory::{GpuInfo, Inventory, offer_library_folders};
pub(crate) use inventory::{count_gpus, keeps_kernels};
pub(crate) use memory::{HostTransfer, Memory};
pub use shared::{open_gpus_by, shared_gpu};

use crate::array::Place;
use crate::base::error::Result;
#[cfg(feature = "cuda")]
use crate::device::cuda::Gpu;

/// The CPU, or one CUDA GPU with a stream of work and its compiled kernels.
///
/// Clones share all of that. A run into host memory returns when it is done. A run into a
/// [`DeviceArray`] only enqueues its work, in order with everything else on this device, and
/// [`synchronize`](Self::synchronize) reports late errors. Cancellation and detection wait for the
/// GPU. The CPU works in the caller's rayon pool.
#[derive(Clone)]
pub struct Device(Backend);

#[derive(Clone)]
pub(crate) enum Backend {
    Cpu,
    #[cfg(feature = "cuda")]
    Gpu(Arc<Gpu>),
}

impl Device {
    /// The CPU.
    pub fn cpu() -> Self {
        Self(Backend::Cpu)
    }

    /// The CUDA GPU with this number. The error says which piece is missing, and how to get it.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        // SAFETY: no stream is adopted.
        unsafe { Self::open(ordinal, None) }
    }

    /// The first usable GPU, or else the CPU.
    pub fn auto() -> Self {
        (0..count_gpus()).find_map(|ordinal| Self::cuda(ordinal).ok()).unwrap_or_else(Self::cpu)
    }

    /// A GPU whose work goes into a `CUstream` or `cudaStream_t` of the caller's. Null is the
    /// default stream.
    ///
    /// This is for a caller's own CUDA code, with
    /// [`Input::from_device_ptr`](crate::Input::from_device_ptr),
    /// [`Output::from_device_ptr`](crate::Output::from_device_ptr) and [`DeviceArray::as_ptr`].
    /// Every call into this crate leaves the caller's current context as it found it.
    ///
    /// # Safety
    /// The stream belongs to that GPU's primary context, which is the one that CUDA's runtime
    /// uses. It outlives this device, its clones, its plans and its arrays.
    pub unsafe fn cuda_with_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(ordinal, Some(stream)) }
    }

    #[cfg(feature = "cuda")]
    unsafe fn open(ordinal: usize, stream: Option<*mut c_void>) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(Backend::Gpu(Arc::new(unsafe { Gpu::open(ordinal, stream) }?))))
    }

    #[cfg(not(feature = "cuda"))]
    unsafe fn open(_ordinal: usize, _stream: Option<*mut c_void>) -> Result<Self> {
        Err(inventory::built_without_cuda())
    }

    /// The `CUstream` that work goes into, or `None` for the CPU. It lives as long as the device.
    pub fn stream(&self) -> Option<*mut c_void> {
        match &self.0 {
            Backend::Cpu => None,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Some(gpu.stream_handle()),
        }
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.place() != Place::Host
    }

    /// Waits for all work enqueued so far, and reports any error in it.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Backend::Cpu => Ok(()),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => gpu.synchronize(),
        }
    }

    /// Whether other code has reset this GPU since it was opened, as `cudaDeviceReset` does.
    ///
    /// A reset destroys the memory of this device's plans and arrays, pinned arrays too. Drop them,
    /// and open the GPU again.
    pub fn is_stale(&self) -> bool {
        match &self.0 {
            Backend::Cpu => false,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => gpu.is_stale(),
        }
    }

    /// The same device and stream, with a count of its own for [`Self::held_bytes`].
    pub(crate) fn with_own_memory_count(&self) -> Self {
        Self(match &self.0 {
            Backend::Cpu => Backend::Cpu,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Backend::Gpu(Arc::new(gpu.with_own_memory_count())),
        })
    }

    /// The GPU memory and pinned memory allocated through this value and its clones. The CPU's
    /// memory is not counted.
    pub(crate) fn held_bytes(&self) -> Option<usize> {
        match &self.0 {
            Backend::Cpu => None,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Some(gpu.held_bytes()),
        }
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0
    }

    pub(crate) fn place(&self) -> Place {
        match &self.0 {
            Backend::Cpu => Place::Host,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => gpu.place(),
        }
    }
}

/// `cpu` or `cuda:N`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Cpu => f.write_str("cpu"),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => write!(f, "cuda:{}", gpu.properties.ordinal),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
