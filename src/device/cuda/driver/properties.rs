//! What a GPU is and what it allows. Every launch size derives from these figures.

use std::ffi::CStr;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::context::check;
use super::emulation::EmulatedGpu;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::cuda::Driver;

#[derive(Clone, Debug)]
pub(crate) struct GpuProperties {
    pub ordinal: usize,
    pub handle: sys::CUdevice,
    pub name: String,
    /// The compute capability as in `sm_90`.
    pub architecture: usize,
    pub memory_bytes: usize,
    pub multiprocessors: usize,
    pub max_threads_per_block: usize,
    pub max_grid_blocks: usize,
    pub max_registers_per_block: usize,
    /// The limit for a kernel that opts in to more than the default.
    pub max_shared_bytes_per_block: usize,
    pub l2_bytes: usize,
    /// If this is set, the figures above are the emulated GPU's.
    pub emulation: Option<EmulatedGpu>,
}

impl GpuProperties {
    pub fn count(_started: Driver) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the driver is loaded and started, and the pointer is to a live integer.
        check("counting the GPUs", unsafe { sys::cuDeviceGetCount(&mut count) })?;
        Ok(count as usize)
    }

    pub fn query(driver: Driver, ordinal: usize) -> Result<Self> {
        let count = Self::count(driver)?;
        if ordinal >= count {
            let message = format!(
                "there is no cuda:{ordinal}: this machine has {count} CUDA GPU(s), counted from 0"
            );
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        let mut handle = 0;
        let mut name = [0u8; 256];
        let mut memory_bytes = 0;
        // SAFETY: the driver is started, the pointers are to live values, and the name's last byte
        // stays 0.
        unsafe {
            check("finding the GPU", sys::cuDeviceGet(&mut handle, ordinal as i32))?;
            check(
                "asking the GPU's name",
                sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, handle),
            )?;
            check("asking the GPU's memory", sys::cuDeviceTotalMem_v2(&mut memory_bytes, handle))?;
        }
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: the handle is a GPU's, and the pointer is to a live integer.
            check("asking the GPU's limits", unsafe {
                sys::cuDeviceGetAttribute(&mut value, attribute, handle)
            })?;
            Ok::<_, Error>(value as usize)
        };
        let properties = Self {
            ordinal,
            handle,
            name: CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            architecture: 10 * ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            memory_bytes,
            multiprocessors: ask(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_threads_per_block: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_grid_blocks: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            max_registers_per_block: ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
            // A GPU before sm_70 has nothing to opt in to.
            max_shared_bytes_per_block: ask(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?
            .max(ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
            l2_bytes: ask(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            emulation: None,
        };
        properties.or_emulated()
    }

    /// Whether a block of `threads` that each want `registers` fits, with `shared_bytes`.
    pub fn fits(&self, threads: usize, registers: usize, shared_bytes: usize) -> bool {
        threads <= self.max_threads_per_block
            && threads * registers <= self.max_registers_per_block
            && shared_bytes <= self.max_shared_bytes_per_block
    }

    /// The `__launch_bounds__` block count that leaves each thread `registers`.
    pub fn blocks_sharing_registers(&self, threads: usize, registers: usize) -> usize {
        (self.max_registers_per_block / registers)
            .min(self.max_threads_per_block)
            .checked_div(threads)
            .unwrap_or(1)
            .max(1)
    }

    /// The published limits of a GeForce GTX 1650, among the smallest that CUDA 13 serves.
    #[cfg(test)]
    pub fn small() -> Self {
        Self {
            ordinal: 0,
            handle: 0,
            name: "a small GPU".into(),
            architecture: 75,
            memory_bytes: 4 << 30,
            multiprocessors: 14,
            max_threads_per_block: 1024,
            max_grid_blocks: i32::MAX as usize,
            max_registers_per_block: 64 << 10,
            max_shared_bytes_per_block: 64 << 10,
            l2_bytes: 1 << 20,
            emulation: None,
        }
    }
}
