//! Finds a kernel's code: among those loaded, on disk, or else by compiling it.

use std::collections::HashMap;
use std::hash::Hash;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use cudarc::driver::sys;

use super::compiler::{Architecture, Compiled, compile, sources_digest};
use crate::base::error::Result;
use crate::device::cuda::driver::context::Context;

/// What a process's first thread gets, and so what NVRTC is used to.
const COMPILER_STACK_BYTES: usize = 8 << 20;
/// NVRTC parses one kernel at a time, so more threads would only take more memory.
const MAX_COMPILERS: usize = 8;

/// One kernel, as NVRTC is given it.
#[derive(PartialEq)]
pub(crate) struct Source {
    pub text: String,
    /// The kernel's C++ name, with the template arguments.
    pub instance: String,
}

/// One loaded kernel.
#[derive(Clone, Copy)]
pub(crate) struct Module {
    pub handle: sys::CUmodule,
    pub function: sys::CUfunction,
    /// What it was compiled for, as in `sm_90`.
    pub architecture: usize,
}

impl Context {
    /// The kernel, unless it would have to be compiled.
    pub(crate) fn find(&self, source: &Source) -> Option<Module> {
        if let Some(&module) = self.loaded().get(&source.text) {
            return Some(module);
        }
        let stored = self.disk_cache.as_ref()?.get(self.key(source))?;
        self.load(source, &Compiled::from_bytes(&stored)?).ok()
    }

    pub(crate) fn find_or_compile(&self, source: &Source) -> Result<Module> {
        match self.find(source) {
            Some(module) => Ok(module),
            None => self.load(source, &self.compile(source, self.target()?)?),
        }
    }

    /// Compiles side by side, on as many threads as the caller's rayon pool has. They are not that
    /// pool's own, which may all be waiting for the caller.
    pub(crate) fn compile_all(&self, sources: &[Source]) -> Result<()> {
        let target = self.target()?;
        let threads = rayon::current_num_threads().min(sources.len()).min(MAX_COMPILERS);
        // A kernel with an FFT takes several times as long as another, so it starts first.
        let mut sources: Vec<_> = sources.iter().collect();
        sources.sort_by_key(|source| !source.instance.contains("Fft<"));
        let waiting = Mutex::new(sources.into_iter());
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || -> Vec<_> {
            std::iter::from_fn(next).map(|source| (source, self.compile(source, target))).collect()
        };
        let compiled = thread::scope(|scope| {
            let builder = || thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
            let helpers: Vec<_> =
                (1..threads).filter_map(|_| builder().spawn_scoped(scope, work).ok()).collect();
            let mut compiled = work();
            for helper in helpers {
                let share = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                compiled.extend(share);
            }
            compiled
        });
        compiled.into_iter().try_for_each(|(source, code)| self.load(source, &code?).map(drop))
    }

    /// This loads NVRTC.
    fn target(&self) -> Result<Architecture> {
        Architecture::for_gpu(self.libraries.nvrtc()?, &self.properties)
    }

    fn compile(&self, source: &Source, target: Architecture) -> Result<Compiled> {
        let compiled = compile(self.libraries.nvrtc()?, &source.text, &source.instance, target)?;
        if let Some(cache) = &self.disk_cache {
            cache.put(self.key(source), &compiled.to_bytes());
        }
        Ok(compiled)
    }

    /// NVRTC's minor version is not in it, since asking would load NVRTC.
    fn key<'s>(&self, source: &'s Source) -> impl Hash + use<'s> {
        let versions = (self.driver.version, self.libraries.nvrtc_major());
        let properties = (self.properties.architecture, self.properties.emulation.is_some());
        (sources_digest(), versions, properties, &source.text)
    }

    fn loaded(&self) -> MutexGuard<'_, HashMap<String, Module>> {
        self.modules.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn load(&self, source: &Source, compiled: &Compiled) -> Result<Module> {
        let mut loaded = self.loaded();
        // Another thread may have compiled the same meanwhile.
        if let Some(&module) = loaded.get(&source.text) {
            return Ok(module);
        }
        let mut handle = null_mut();
        let mut function = null_mut();
        // SAFETY: the image is NVRTC's whole output, and the pointer is to a live value.
        self.call("loading a kernel", || unsafe {
            sys::cuModuleLoadData(&mut handle, compiled.image.as_ptr().cast())
        })?;
        // SAFETY: the module is loaded, and the name is a C string.
        self.call("finding a kernel", || unsafe {
            sys::cuModuleGetFunction(&mut function, handle, compiled.mangled_name.as_ptr())
        })?;
        let module = Module { handle, function, architecture: compiled.architecture };
        loaded.insert(source.text.clone(), module);
        Ok(module)
    }
}
