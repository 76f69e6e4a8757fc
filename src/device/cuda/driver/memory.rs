//! Memory on the GPU, and pinned memory on the host.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys;

use crate::array::{
    Bytes, ElementType, Float, Input, Precision, Scalar, View, collected, with_float,
};
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::cuda::Gpu;

/// Bytes on the GPU. They are not cleared.
pub(crate) struct Buffer {
    gpu: Arc<Gpu>,
    address: sys::CUdeviceptr,
    len: usize,
}

impl Buffer {
    pub fn len(&self) -> usize {
        self.len
    }

    /// A buffer that holds nothing until [`reserve`](Self::reserve) is called.
    pub fn empty(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), address: 0, len: 0 }
    }

    /// A copy of `values`, rounded to `precision`.
    pub fn of_reals(gpu: &Arc<Gpu>, values: &[f64], precision: Precision) -> Result<Self> {
        with_float!(precision, T => {
            let rounded = collected(values.iter().map(|&value| T::of(value)))?;
            Self::of_bytes(gpu, bytemuck::cast_slice(&rounded))
        })
    }

    /// A copy of a table that kernels only read.
    pub fn of_bytes(gpu: &Arc<Gpu>, bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::empty(gpu);
        let len = bytes.len();
        buffer.reserve(len)?;
        if len > 0 {
            // SAFETY: both sides hold `len` bytes. Pageable memory has been read when the call
            // returns.
            gpu.call("uploading a table", || unsafe {
                sys::cuMemcpyHtoDAsync_v2(buffer.address, bytes.as_ptr().cast(), len, gpu.stream)
            })?;
            // Kernels read tables as constants, so no launch may overlap the copy.
            gpu.synchronize()?;
        }
        Ok(buffer)
    }

    /// The first `len` bytes, to be downloaded.
    pub fn bytes(&self, len: usize) -> Input<'_> {
        assert!(len <= self.len);
        let byte = ElementType::real(Scalar::U8);
        // SAFETY: the buffer holds these bytes, and is borrowed by the result.
        unsafe { Input::new(View::strided(self.gpu.place(), byte, self.first(), &[len], &[1])) }
    }

    /// The address on the GPU, or null for an empty buffer.
    pub fn first(&self) -> *mut u8 {
        self.address as *mut u8
    }

    /// Makes room for `len` bytes. The contents are lost if the buffer has to grow.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        if len <= self.len {
            return Ok(());
        }
        self.release();
        let mut address = 0;
        // SAFETY: the pointer is to a live value.
        let allocated =
            self.gpu.call("allocating memory", || unsafe { sys::cuMemAlloc_v2(&mut address, len) });
        allocated.map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => self.gpu.out_of_memory(len),
            _ => error,
        })?;
        self.address = address;
        self.len = len;
        self.gpu.held_bytes.fetch_add(len, Relaxed);
        Ok(())
    }

    /// Enqueues setting the first `len` bytes to 0.
    pub fn clear(&mut self, len: usize) -> Result<()> {
        assert!(len <= self.len);
        if len == 0 {
            return Ok(());
        }
        // SAFETY: the buffer holds `len` bytes, and is not freed before the stream has passed this.
        self.gpu.call("clearing memory", || unsafe {
            sys::cuMemsetD8Async(self.address, 0, len, self.gpu.stream)
        })
    }

    fn release(&mut self) {
        if self.len > 0 {
            self.gpu.settle();
            // SAFETY: the work stream is done with the buffer, and copies in other streams end
            // before their run returns.
            let _ = self.gpu.within(|| unsafe { sys::cuMemFree_v2(self.address) });
            self.gpu.held_bytes.fetch_sub(self.len, Relaxed);
            self.address = 0;
            self.len = 0;
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.release();
    }
}

impl Gpu {
    fn out_of_memory(&self, needed: usize) -> Error {
        let mut free = 0;
        let mut total = self.properties.memory_bytes;
        // SAFETY: the pointers are to live values.
        let _ = self.within(|| unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) });
        let [needed, free, total] = [needed, free, total].map(|bytes| Bytes(bytes as u64));
        let message = format!(
            "the GPU is out of memory: {needed} more were needed, and {free} of {total} are free. \
             Use a smaller frame, single precision or the CPU"
        );
        Error::new(ErrorKind::OutOfMemory, message)
    }

    /// Allocates pinned memory, if the system allows. A lasting fault is reported by the next call
    /// to the driver.
    fn pin(&self, len: usize) -> Option<*mut u8> {
        if self.properties.emulation.is_some_and(|emulation| !emulation.can_pin) {
            return None;
        }
        let mut first = null_mut();
        // Without flags the memory is cached. Write-combined memory would be very slow for the host
        // to read.
        // SAFETY: the pointer is to a live value.
        self.call("pinning memory", || unsafe { sys::cuMemHostAlloc(&mut first, len, 0) }).ok()?;
        Some(first.cast())
    }

    /// Whether all `len` bytes at `first` are pinned, by this crate or by other code.
    pub(crate) fn is_pinned(&self, first: *const u8, len: usize) -> bool {
        use sys::CUpointer_attribute as Attribute;
        let mut questions = [
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut kind = 0u32;
        let mut start = 0usize;
        let mut size = 0usize;
        let mut answers = [(&raw mut kind).cast(), (&raw mut start).cast(), (&raw mut size).cast()];
        // SAFETY: each answer has the type of its attribute. For ordinary memory the call leaves
        // zeros.
        let asked = self.call("asking about a pointer", || unsafe {
            sys::cuPointerGetAttributes(
                3,
                questions.as_mut_ptr(),
                answers.as_mut_ptr(),
                first as u64,
            )
        });
        asked.is_ok()
            && kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32
            && first.addr() + len <= start + size
    }
}

/// Host memory that the GPU reaches at the full PCIe rate. It is not cleared.
///
/// Where the system will pin no more, as under WSL2, it is ordinary memory. The driver's copies are
/// then slower, but still correct.
pub(crate) struct PinnedBuffer {
    gpu: Arc<Gpu>,
    first: *mut u8,
    len: usize,
    /// How it was allocated, if it is ordinary memory.
    unpinned: Option<Layout>,
}

// SAFETY: the buffer owns its memory, as a `Vec` does.
unsafe impl Send for PinnedBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for PinnedBuffer {}

impl PinnedBuffer {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let (first, unpinned) = match gpu.pin(len.max(1)) {
            Some(first) => (first, None),
            None => ordinary_pages(len.max(1)).map(|(first, layout)| (first, Some(layout)))?,
        };
        gpu.held_bytes.fetch_add(len, Relaxed);
        Ok(Self { gpu: gpu.clone(), first, len, unpinned })
    }

    pub fn first(&self) -> *mut u8 {
        self.first
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // SAFETY: it is freed as it was allocated. Copies from and to host memory end before the
        // run that started them returns.
        unsafe {
            match self.unpinned {
                Some(layout) => dealloc(self.first, layout),
                None => _ = self.gpu.within(|| sys::cuMemFreeHost(self.first.cast())),
            }
        }
        self.gpu.held_bytes.fetch_sub(self.len, Relaxed);
    }
}

fn ordinary_pages(len: usize) -> Result<(*mut u8, Layout)> {
    const PAGE_BYTES: usize = 4096;

    assert!(len > 0);
    let layout = Layout::from_size_align(len, PAGE_BYTES).ok();
    // SAFETY: the size is not 0.
    let allocated = layout.map(|layout| (unsafe { alloc_zeroed(layout) }, layout));
    allocated.filter(|(first, _)| !first.is_null()).ok_or_else(|| {
        let message = format!("out of memory: {} more were needed", Bytes(len as u64));
        Error::new(ErrorKind::OutOfMemory, message)
    })
}
