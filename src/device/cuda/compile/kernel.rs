//! Loads and launches kernels.

use std::marker::PhantomData;
use std::ptr::null_mut;

use cudarc::driver::sys;

use super::abi::{Arguments, Assertions};
use super::modules::Source;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::cuda::Gpu;

/// Threads in a block of a kernel that has no shape of its own. Every GPU allows this many.
pub(crate) const PLAIN_THREADS: usize = 256;

/// A kernel that takes the tuple `A`, as plain data: what to compile, and the size of its thread
/// blocks.
pub(crate) struct KernelSpec<A> {
    file: &'static str,
    /// Its C++ name, with the template arguments.
    pub(crate) instance: String,
    threads: usize,
    pub shared_bytes: usize,
    arguments: PhantomData<fn(A)>,
}

impl<A: Arguments> KernelSpec<A> {
    pub fn new(file: &'static str, instance: String, threads: usize, shared_bytes: usize) -> Self {
        Self { file, instance, threads, shared_bytes, arguments: PhantomData }
    }

    pub fn plain(file: &'static str, instance: String) -> Self {
        Self::new(file, instance, PLAIN_THREADS, 0)
    }

    /// The kernel's file, and the assertions that it takes `A`.
    pub(crate) fn source(&self) -> Source {
        let assertions = Assertions::source_for::<A>(&self.instance);
        let text = format!("#include \"abi.cuh\"\n#include \"{}\"\n{assertions}", self.file);
        Source { text, instance: self.instance.clone() }
    }
}

/// A loaded kernel that takes the tuple `A`. It is valid for as long as its [`Gpu`].
#[derive(Clone, Copy)]
pub(crate) struct Kernel<A> {
    function: sys::CUfunction,
    /// Whether it is launched while the kernel before it still runs.
    starts_early: bool,
    threads: usize,
    shared_bytes: usize,
    /// How many of its blocks the GPU runs at once.
    pub resident_blocks: usize,
    arguments: PhantomData<fn(A)>,
}

// SAFETY: a function handle may be used from any thread, through `Gpu::call`.
unsafe impl<A> Send for Kernel<A> {}

impl Gpu {
    /// Compiles the kernel, unless that has been done before. A dry run gets a placeholder.
    pub fn kernel<A: Arguments>(&self, spec: &KernelSpec<A>) -> Result<Kernel<A>> {
        let KernelSpec { threads, shared_bytes, .. } = *spec;
        // A GPU that emulates a smaller one would not refuse it.
        if shared_bytes > self.properties.max_shared_bytes_per_block {
            let message = format!("the GPU has too little shared memory for {}", spec.instance);
            return Err(Error::new(ErrorKind::Cuda, message));
        }
        let placeholder = Kernel {
            function: null_mut(),
            starts_early: false,
            threads,
            shared_bytes,
            resident_blocks: self.properties.multiprocessors,
            arguments: PhantomData,
        };
        let source = spec.source();
        let module = match self.find(&source) {
            Some(module) => module,
            None if self.missing.defer(&source) => return Ok(placeholder),
            None => self.compile(&source)?,
        };
        let function = module.function;
        let mut blocks = 0;
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is loaded.
        self.call("reserving shared memory", || unsafe {
            sys::cuFuncSetAttribute(function, limit, shared_bytes as i32)
        })?;
        // SAFETY: the function is loaded, and the pointer is to a live integer.
        self.call("asking a kernel's occupancy", || unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads as i32,
                shared_bytes,
            )
        })?;
        let emulated = self
            .properties
            .emulation
            .map(|properties| properties.resident_blocks(threads, shared_bytes));
        let blocks = (blocks as usize).min(emulated.unwrap_or(usize::MAX));
        Ok(Kernel {
            function,
            // Only from this architecture on does `await_previous_kernel` in kernels/launch.cuh
            // wait.
            starts_early: module.architecture >= 90,
            resident_blocks: blocks.max(1) * self.properties.multiprocessors,
            ..placeholder
        })
    }

    /// Enqueues `kernel` with up to `blocks` blocks. Every kernel has a grid-stride loop, so a
    /// smaller grid still does all the work.
    ///
    /// # Safety
    /// The kernel is this device's, and was specialised for these readers and writers. The memory
    /// that the arguments describe holds all that it touches, and stays allocated until the stream
    /// has passed it.
    pub unsafe fn launch<A: Arguments>(
        &self,
        kernel: Kernel<A>,
        blocks: usize,
        mut arguments: A,
    ) -> Result<()> {
        if self.is_in_dry_run() {
            return Ok(());
        }
        let mut addresses = arguments.addresses();
        let addresses = addresses.as_mut().as_mut_ptr();
        // SAFETY: all zeros are a valid attribute, which is then filled in.
        let mut early_start: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        early_start.id =
            sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        early_start.value.programmaticStreamSerializationAllowed = 1;
        let config = sys::CUlaunchConfig {
            gridDimX: blocks.clamp(1, self.properties.max_grid_blocks) as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: kernel.threads as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: kernel.shared_bytes as u32,
            hStream: self.stream,
            attrs: &mut early_start,
            numAttrs: u32::from(kernel.starts_early),
        };
        // SAFETY: the kernel was compiled to take these types, and the driver copies them before
        // it returns. The rest is the caller's promise.
        self.call("launching a kernel", || unsafe {
            sys::cuLaunchKernelEx(&config, kernel.function, addresses, null_mut())
        })
    }

    /// Enqueues a kernel with a grid-stride loop and work for `threads` threads.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn launch_over<A: Arguments>(
        &self,
        kernel: Kernel<A>,
        threads: usize,
        arguments: A,
    ) -> Result<()> {
        let blocks = threads.div_ceil(kernel.threads).min(8 * kernel.resident_blocks);
        // SAFETY: the caller's promise.
        unsafe { self.launch(kernel, blocks, arguments) }
    }
}

/// A plan's instances of one kernel, by what they were specialised for. Finding one allocates
/// nothing.
pub(crate) struct Specialised<Key, A>(Vec<(Key, Kernel<A>)>);

impl<Key: Copy + PartialEq, A: Arguments> Specialised<Key, A> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(
        &mut self,
        gpu: &Gpu,
        key: Key,
        spec: impl FnOnce(Key) -> KernelSpec<A>,
    ) -> Result<Kernel<A>> {
        if let Some(&(_, kernel)) = self.0.iter().find(|(known, _)| *known == key) {
            return Ok(kernel);
        }
        let kernel = gpu.kernel(&spec(key))?;
        self.0.push((key, kernel));
        Ok(kernel)
    }
}
