//! Finds a kernel's code: among those loaded, on disk, or else by compiling it.

use std::collections::HashMap;
use std::hash::Hash;
use std::ptr::null_mut;
use std::sync::{MutexGuard, PoisonError};

use cudarc::driver::sys;

use super::compiler::{Architecture, Compiled, compile, sources_digest};
use crate::base::error::Result;
use crate::device::cuda::driver::context::Context;

/// One kernel, as NVRTC is given it.
#[derive(Clone, PartialEq)]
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
    pub(super) fn find(&self, source: &Source) -> Option<Module> {
        if let Some(&module) = self.loaded().get(&source.text) {
            return Some(module);
        }
        let stored = self.disk_cache.as_ref()?.get(self.key(source))?;
        self.load(source, &Compiled::from_bytes(&stored)?).ok()
    }

    /// Loads NVRTC, compiles the kernel, stores it in the disk cache and loads it.
    pub(super) fn compile(&self, source: &Source) -> Result<Module> {
        let nvrtc = self.libraries.nvrtc()?;
        let target = Architecture::for_gpu(nvrtc, &self.properties)?;
        let compiled = compile(nvrtc, &source.text, &source.instance, target)?;
        if let Some(cache) = &self.disk_cache {
            cache.put(self.key(source), &compiled.to_bytes());
        }
        self.load(source, &compiled)
    }

    /// The key in the disk cache. It omits NVRTC's minor version, since asking for that would load
    /// NVRTC.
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

#[test]
#[ignore = "needs a GPU"]
fn gpu_self_test_uses_every_kernel() {
    use crate::device::{Backend, Device};

    let device = Device::cuda(0).unwrap();
    assert!(device.self_test().iter().all(|trial| trial.check.passed));
    let Backend::Gpu(gpu) = device.backend() else { unreachable!() };
    let loaded = gpu.loaded();
    let is_separator = |c: char| c != '_' && !c.is_alphanumeric();
    let words: Vec<_> = loaded.keys().flat_map(|source| source.split(is_separator)).collect();

    let files = super::compiler::SOURCES.iter();
    let declarations = files.flat_map(|(_, text)| text.split("__global__").skip(1));
    let kernels: Vec<_> = declarations
        .map(|text| text.split_once("void ").unwrap().1.split_once('(').unwrap().0)
        .collect();
    assert!(kernels.contains(&"test_cells"));
    let unused: Vec<_> = kernels.iter().filter(|kernel| !words.contains(kernel)).collect();
    assert!(unused.is_empty(), "{unused:?}");
}
