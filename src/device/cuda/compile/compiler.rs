//! Compiles one instance of a kernel template with NVRTC.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cudarc::nvrtc::sys;

use super::disk_cache::digest;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::cuda::GpuProperties;
use crate::device::cuda::driver::bindings::Nvrtc;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        [$((
            concat!($name, "\0"),
            concat!(include_str!(concat!("../../../../kernels/", $name)), "\0"),
        )),*]
    };
}

/// The name and the text of each file in `kernels/`, ended by NUL for C.
pub(crate) const SOURCES: &[(&str, &str)] = &embed![
    "abi.cuh",
    "acquisition.cuh",
    "array.cuh",
    "batches.cuh",
    "butterflies.cuh",
    "cfar.cu",
    "channels.cu",
    "column_filter.cu",
    "columns.cu",
    "columns_cufft.cu",
    "complex.cuh",
    "correlation.cu",
    "correlation_pairs.cu",
    "correlation_partitioned.cu",
    "correlation_replica.cu",
    "correlation_split.cu",
    "fft.cuh",
    "filter.cu",
    "lag_sums.cu",
    "launch.cuh",
    "segments.cuh",
    "normal_equations.cu",
    "normalise.cu",
    "pages.cu",
    "row_sums.cu",
    "runs.cu",
    "sources.cuh",
    "tile_fft.cuh",
    "transform.cuh",
    "two_passes.cu",
    "passes.cu",
];

const OPTIONS: [&CStr; 2] = [c"--std=c++17", c"--device-as-default-execution-space"];

/// Changes with anything that every kernel is compiled from, and with the form it is stored in.
pub(crate) fn sources_digest() -> u64 {
    static DIGEST: LazyLock<u64> =
        LazyLock::new(|| digest((env!("CARGO_PKG_VERSION"), SOURCES, OPTIONS)));
    *DIGEST
}

fn check(status: sys::nvrtcResult) -> Result<()> {
    status.result().map_err(|_| Error::new(ErrorKind::Cuda, format!("NVRTC failed: {status:?}")))
}

/// What kernels are compiled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Architecture {
    /// As in `sm_90`.
    pub number: usize,
    /// Machine code loads on any driver of its major version, which PTX does not. So PTX is only
    /// for a GPU that this NVRTC does not know, and for one that emulates another.
    pub is_machine_code: bool,
}

impl Architecture {
    pub fn for_gpu(nvrtc: &Nvrtc, properties: &GpuProperties) -> Result<Self> {
        let GpuProperties { architecture, emulation, .. } = *properties;
        let known = known_architectures(nvrtc)?.into_iter();
        let nearest = known.filter(|&known| known <= architecture).max().ok_or_else(|| {
            let message = format!("this NVRTC does not compile for an sm_{architecture} GPU");
            Error::new(ErrorKind::Unavailable, message)
        })?;
        Ok(Self {
            number: nearest,
            is_machine_code: nearest == architecture && emulation.is_none(),
        })
    }
}

fn known_architectures(nvrtc: &Nvrtc) -> Result<Vec<usize>> {
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    check(unsafe { nvrtc.nvrtcGetNumSupportedArchs(&mut count) })?;
    let mut known = vec![0; count as usize];
    // SAFETY: there is room for as many as NVRTC has just counted.
    check(unsafe { nvrtc.nvrtcGetSupportedArchs(known.as_mut_ptr()) })?;
    Ok(known.into_iter().map(|architecture| architecture as usize).collect())
}

#[derive(PartialEq)]
pub(crate) struct Compiled {
    pub image: Vec<u8>,
    pub mangled_name: CString,
    /// As in `sm_90`.
    pub architecture: usize,
}

impl Compiled {
    pub fn to_bytes(&self) -> Vec<u8> {
        let architecture = (self.architecture as u32).to_le_bytes();
        [&architecture, self.mangled_name.as_bytes_with_nul(), &self.image].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (architecture, rest) = bytes.split_first_chunk()?;
        let name = CStr::from_bytes_until_nul(rest).ok()?;
        Some(Self {
            image: rest[name.count_bytes() + 1..].to_vec(),
            mangled_name: name.to_owned(),
            architecture: u32::from_le_bytes(*architecture) as usize,
        })
    }
}

struct Program<'n> {
    nvrtc: &'n Nvrtc,
    handle: sys::nvrtcProgram,
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is live, and nothing borrows from it any more.
        unsafe { self.nvrtc.nvrtcDestroyProgram(&mut self.handle) };
    }
}

type SizeOf = unsafe fn(&Nvrtc, sys::nvrtcProgram, *mut usize) -> sys::nvrtcResult;
type CopyOut = unsafe fn(&Nvrtc, sys::nvrtcProgram, *mut c_char) -> sys::nvrtcResult;

impl<'n> Program<'n> {
    /// `source` may include any file of `kernels/`.
    fn new(nvrtc: &'n Nvrtc, source: &CStr) -> Result<Self> {
        let (names, texts): (Vec<*const c_char>, Vec<*const c_char>) = SOURCES
            .iter()
            .map(|(name, text)| (name.as_ptr().cast::<c_char>(), text.as_ptr().cast::<c_char>()))
            .unzip();
        let mut handle = null_mut();
        // SAFETY: every string ends in NUL and outlives the call, and both lists have the stated
        // length.
        check(unsafe {
            nvrtc.nvrtcCreateProgram(
                &mut handle,
                source.as_ptr(),
                null(),
                names.len() as i32,
                texts.as_ptr(),
                names.as_ptr(),
            )
        })?;
        Ok(Self { nvrtc, handle })
    }

    /// The error has the compiler's log.
    fn compile(&self, options: &[&CStr]) -> Result<()> {
        let options: Vec<_> = OPTIONS.iter().chain(options).map(|text| text.as_ptr()).collect();
        // SAFETY: the program is live, and the options end in NUL.
        let status = unsafe {
            self.nvrtc.nvrtcCompileProgram(self.handle, options.len() as i32, options.as_ptr())
        };
        let Err(error) = check(status) else { return Ok(()) };
        let log = self.fetch(Nvrtc::nvrtcGetProgramLogSize, Nvrtc::nvrtcGetProgramLog)?;
        let log = String::from_utf8_lossy(&log);
        Err(Error::new(ErrorKind::Cuda, format!("{error}\n{}", log.trim_end_matches('\0'))))
    }

    fn fetch(&self, size_of: SizeOf, copy_out: CopyOut) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live, and the pointer is to a live integer.
        check(unsafe { size_of(self.nvrtc, self.handle, &mut size) })?;
        let mut bytes = vec![0u8; size];
        // SAFETY: there is room for the size that NVRTC has just given.
        check(unsafe { copy_out(self.nvrtc, self.handle, bytes.as_mut_ptr().cast()) })?;
        Ok(bytes)
    }
}

/// Compiles `instance`, a kernel of `source` with its template arguments.
pub(crate) fn compile(
    nvrtc: &Nvrtc,
    source: &str,
    instance: &str,
    architecture: Architecture,
) -> Result<Compiled> {
    let c_string =
        |text: String| CString::new(text).expect("names that this crate makes hold no NUL");
    let kind = if architecture.is_machine_code { "sm" } else { "compute" };
    let code = c_string(format!("--gpu-architecture={kind}_{}", architecture.number));
    let name = c_string(instance.into());
    let program = Program::new(nvrtc, &c_string(source.into()))?;
    // SAFETY: the program is live, and the name ends in NUL.
    check(unsafe { nvrtc.nvrtcAddNameExpression(program.handle, name.as_ptr()) })?;
    program.compile(&[&code]).map_err(|error| error.about(instance))?;

    let mut mangled = null();
    // SAFETY: the name was added before the compilation. NVRTC returns a C string that lives as
    // long as the program.
    let mangled_name = unsafe {
        check(nvrtc.nvrtcGetLoweredName(program.handle, name.as_ptr(), &mut mangled))?;
        CStr::from_ptr(mangled).to_owned()
    };
    let image = if architecture.is_machine_code {
        program.fetch(Nvrtc::nvrtcGetCUBINSize, Nvrtc::nvrtcGetCUBIN)?
    } else {
        program.fetch(Nvrtc::nvrtcGetPTXSize, Nvrtc::nvrtcGetPTX)?
    };
    Ok(Compiled { image, mangled_name, architecture: architecture.number })
}

/// The NVRTC of this major version, which has to be installed.
#[cfg(test)]
pub(crate) fn installed_nvrtc(major: i32) -> Nvrtc {
    use crate::device::cuda::driver::toolkits::{Installed, Library};

    let is_wanted =
        |file: &Installed| file.library == Library::Nvrtc && file.toolkit.major == major;
    let file = crate::device::cuda::driver::libraries::installed().into_iter().find(is_wanted);
    Nvrtc::load(&file.unwrap_or_else(|| panic!("the test needs NVRTC {major}"))).unwrap()
}

/// Compiles each kernel by NVRTC 12 for a GTX 1080 and for Hopper, and by NVRTC 13 for the newest
/// GPU. It needs no GPU.
#[cfg(test)]
pub(crate) fn assert_compiles<A: super::abi::Arguments>(
    kernels: &[crate::device::cuda::KernelSpec<A>],
) {
    use rayon::prelude::*;

    for major in [12, 13] {
        let nvrtc = installed_nvrtc(major);
        let newest = known_architectures(&nvrtc).unwrap().into_iter().max().unwrap();
        let numbers = if major == 12 { vec![61, 90] } else { vec![newest] };
        kernels.par_iter().for_each(|kernel| {
            for &number in &numbers {
                let architecture = Architecture { number, is_machine_code: true };
                let compiled =
                    compile(&nvrtc, &kernel.source().text, &kernel.instance, architecture)
                        .unwrap_or_else(|error| panic!("NVRTC {major}, sm_{number}: {error}"));
                let stored = Compiled::from_bytes(&compiled.to_bytes());
                assert!(stored.as_ref() == Some(&compiled));
                assert!(compiled.image.starts_with(b"\x7fELF"));
            }
        });
    }
}
