//! A GPU's primary context with its work stream, and streams and events within it.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys;

use crate::array::Place;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::cuda::compile::dry_run::MissingKernels;
use crate::device::cuda::compile::modules::Module;
use crate::device::cuda::transfer::copy_threads::CopyThreads;
use crate::device::cuda::{DiskCache, Driver, GpuProperties, Libraries};

/// Turns the driver's status into an error that says what was being done.
pub(crate) fn check(doing: &str, status: sys::CUresult) -> Result<()> {
    let kind = match status {
        sys::CUresult::CUDA_SUCCESS => return Ok(()),
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Cuda,
    };
    Err(Error::new(kind, format!("CUDA failed while {doing}: {status:?}")))
}

/// A handle on an opened GPU. A plan has one of its own to count its memory, and a chain has one
/// for its dry runs.
pub(crate) struct Gpu {
    context: Arc<Context>,
    /// The GPU memory and pinned memory allocated through this handle.
    pub(crate) held_bytes: Arc<AtomicUsize>,
    pub(crate) missing: MissingKernels,
}

impl Gpu {
    /// # Safety
    /// An `adopted` stream belongs to the GPU's primary context and outlives the result.
    pub unsafe fn open(ordinal: usize, adopted: Option<*mut c_void>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let context = Arc::new(unsafe { Context::open(ordinal, adopted) }?);
        Ok(Self { context, held_bytes: Arc::default(), missing: MissingKernels::default() })
    }

    pub fn with_own_memory_count(&self) -> Self {
        Self { held_bytes: Arc::default(), ..self.with_own_dry_runs() }
    }

    pub fn with_own_dry_runs(&self) -> Self {
        let (context, held_bytes) = (self.context.clone(), self.held_bytes.clone());
        Self { context, held_bytes, missing: MissingKernels::default() }
    }

    /// The memory that was allocated through this handle.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes.load(Ordering::Relaxed)
    }
}

impl Deref for Gpu {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// One GPU, opened. All work on it goes into one stream.
pub(crate) struct Context {
    pub properties: GpuProperties,
    pub(crate) driver: Driver,
    pub(crate) libraries: Libraries,
    context: sys::CUcontext,
    /// A reset keeps the context's handle, but changes this.
    context_id: u64,
    pub(crate) stream: sys::CUstream,
    owns_stream: bool,
    /// The loaded kernels, by their source text.
    pub(crate) modules: Mutex<HashMap<String, Module>>,
    pub(crate) disk_cache: Option<DiskCache>,
    pub(crate) copy_threads: CopyThreads,
}

// SAFETY: the driver's handles may be used from any thread that makes the context current, as
// `call` does.
unsafe impl Send for Context {}
// SAFETY: the driver's calls are thread-safe, and the modules are behind a lock.
unsafe impl Sync for Context {}

impl Context {
    /// # Safety
    /// As for [`Gpu::open`].
    unsafe fn open(ordinal: usize, adopted: Option<*mut c_void>) -> Result<Self> {
        let driver = Driver::start()?;
        let properties = GpuProperties::query(driver, ordinal)?;
        let libraries = Libraries::for_gpu(driver, &properties)?;
        let mut context = null_mut();
        // SAFETY: the handle is a GPU's, and the pointer is to a live value.
        check("opening the GPU", unsafe {
            sys::cuDevicePrimaryCtxRetain(&mut context, properties.handle)
        })?;
        let mut context_id = 0;
        // SAFETY: the context was just retained, and the pointer is to a live integer.
        check("opening the GPU", unsafe { sys::cuCtxGetId(context, &mut context_id) })?;
        let stream = adopted.unwrap_or(null_mut()).cast();
        let mut opened = Self {
            properties,
            driver,
            libraries,
            context,
            context_id,
            stream,
            owns_stream: false,
            modules: Mutex::default(),
            disk_cache: DiskCache::of_user(),
            copy_threads: CopyThreads::default(),
        };
        if adopted.is_none() {
            opened.stream = opened.create_stream()?;
            opened.owns_stream = true;
        }
        Ok(opened)
    }

    /// Whether the primary context has been reset since it was opened, which destroyed every handle
    /// and allocation in it.
    pub fn is_stale(&self) -> bool {
        use sys::CUresult::*;

        let mut id = 0;
        // SAFETY: a reset does not release the context, so it is still retained.
        match unsafe { sys::cuCtxGetId(self.context, &mut id) } {
            CUDA_SUCCESS => id != self.context_id,
            CUDA_ERROR_CONTEXT_IS_DESTROYED | CUDA_ERROR_INVALID_CONTEXT => true,
            // The next call reports any other fault by its own name.
            _ => false,
        }
    }

    /// Runs `action` with this context current, and then restores the caller's.
    ///
    /// Every use of a handle comes through here, destructors included. So after a reset no dead
    /// handle reaches the driver, where it might by now name somebody else's object.
    pub(crate) fn within<R>(&self, action: impl FnOnce() -> R) -> Result<R> {
        if self.is_stale() {
            let message =
                "the GPU has been reset, which destroyed this plan or array: make it again";
            return Err(Error::new(ErrorKind::Cuda, message));
        }
        // SAFETY: the context is retained for as long as `self` lives.
        check("entering the context", unsafe { sys::cuCtxPushCurrent_v2(self.context) })?;
        let result = action();
        // SAFETY: this pops the push above, into a live value.
        check("leaving the context", unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) })?;
        Ok(result)
    }

    /// Makes one checked call to the driver.
    pub(crate) fn call(&self, doing: &str, call: impl FnOnce() -> sys::CUresult) -> Result<()> {
        check(doing, self.within(call)?)
    }

    /// Where this device's arrays are. Another opening of the same GPU has another stream, so it
    /// is another place.
    pub fn place(&self) -> Place {
        Place::Gpu(std::ptr::from_ref(self).addr())
    }

    pub fn stream_handle(&self) -> *mut c_void {
        self.stream.cast()
    }

    pub fn synchronize(&self) -> Result<()> {
        self.finish(self.stream)
    }

    /// Waits for the GPU in a destructor. A job's reader thread may outlive an adopted stream, so
    /// in that case it waits for the whole context.
    pub(crate) fn settle(&self) {
        let _ = if self.owns_stream {
            self.synchronize()
        } else {
            // SAFETY: the context is current, and the call takes no arguments.
            self.call("waiting for the GPU", || unsafe { sys::cuCtxSynchronize() })
        };
    }

    pub(crate) fn finish(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: callers pass live streams of this context.
        self.call("waiting for the GPU", || unsafe { sys::cuStreamSynchronize(stream) })
    }

    pub(crate) fn create_stream(&self) -> Result<sys::CUstream> {
        let mut stream = null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the pointer is to a live value.
        self.call("creating a stream", || unsafe { sys::cuStreamCreate(&mut stream, flags) })?;
        Ok(stream)
    }
}

impl Drop for Context {
    // Here and in the other destructors, a failure cannot be reported.
    fn drop(&mut self) {
        if self.is_stale() {
            return;
        }
        self.settle();
        let modules =
            std::mem::take(self.modules.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner()));
        // SAFETY: everything that used the modules and the stream held this value, and their work
        // is done.
        let _ = self.within(|| unsafe {
            modules.values().for_each(|module| _ = sys::cuModuleUnload(module.handle));
            self.owns_stream.then(|| sys::cuStreamDestroy_v2(self.stream))
        });
        // SAFETY: this gives back what `open` retained.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.properties.handle) };
    }
}

/// A point in a stream. One that was never recorded counts as reached.
pub(crate) struct Event {
    gpu: Arc<Gpu>,
    handle: sys::CUevent,
}

// SAFETY: an event may be used from any thread, through `Gpu::call`.
unsafe impl Send for Event {}

impl Event {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let mut handle = null_mut();
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the pointer is to a live value.
        gpu.call("creating an event", || unsafe { sys::cuEventCreate(&mut handle, flags) })?;
        Ok(Self { gpu: gpu.clone(), handle })
    }

    /// Moves the event to the present end of `stream`.
    pub fn record(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the event and the stream are live, and of this context.
        self.gpu.call("recording an event", || unsafe { sys::cuEventRecord(self.handle, stream) })
    }

    /// Holds back what is put into `stream` from now on until the event is reached.
    pub fn precede(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the event and the stream are live, and of this context.
        self.gpu
            .call("ordering streams", || unsafe { sys::cuStreamWaitEvent(stream, self.handle, 0) })
    }

    /// Blocks the host until the event is reached.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.gpu.call("waiting for the GPU", || unsafe { sys::cuEventSynchronize(self.handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is live, and the driver keeps it until it is reached.
        let _ = self.gpu.within(|| unsafe { sys::cuEventDestroy_v2(self.handle) });
    }
}
