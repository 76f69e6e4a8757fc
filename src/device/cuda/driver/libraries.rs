//! Starts the driver, and holds the NVRTC and the cuFFT that serve a GPU.
//!
//! Those two are large, so each is loaded only when it is first needed.

use std::path::PathBuf;
use std::sync::OnceLock;

use cudarc::driver::sys as driver;

#[cfg(not(feature = "cuda-dynamic"))]
pub(crate) use super::bindings::installed;
use super::bindings::{Cufft, Nvrtc};
#[cfg(feature = "cuda-dynamic")]
pub(crate) use super::loader::installed;
use super::toolkits::{Installed, Library, Needs, System, TOOLKITS, Version};
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::cuda::GpuProperties;

/// Folders off the loader's path, in which a binding expects libraries.
pub(crate) static OFFERED_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Proof that the driver is loaded and started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Driver {
    /// The newest CUDA that it runs.
    pub version: Version,
}

fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}

impl Driver {
    pub fn start() -> Result<Self> {
        if !Self::is_present() {
            let file = if cfg!(windows) { "nvcuda.dll" } else { "libcuda" };
            return Err(unavailable(format!(
                "the NVIDIA driver ({file}) was not found: a GPU needs an NVIDIA GPU and its \
                 driver"
            )));
        }
        let mut version = 0;
        // SAFETY: the library is there, and the pointer is to a live integer.
        let started = unsafe {
            driver::cuInit(0).result().and(driver::cuDriverGetVersion(&mut version).result())
        };
        started.map_err(|error| {
            unavailable(format!(
                "the NVIDIA driver found no usable GPU ({:?}): see nvidia-smi",
                error.0
            ))
        })?;
        let [major, minor] = [version / 1000, version % 1000 / 10];
        if major < 12 {
            return Err(unavailable(format!(
                "the NVIDIA driver runs CUDA {major}.{minor}: update it to CUDA 12 or later"
            )));
        }
        Ok(Self { version: [major, minor] })
    }

    /// Whether the driver is installed. Any other call into a missing driver panics.
    #[cfg(feature = "cuda-dynamic")]
    fn is_present() -> bool {
        // Keep the driver loaded, or cudarc's test would load it and unload it again.
        let _ = super::loader::Loaded::file("libcuda.so.1".as_ref());
        // SAFETY: loading NVIDIA's libraries runs no code with preconditions.
        unsafe { driver::is_culib_present() }
    }

    /// cudarc has no such test in the other link modes, and this crate cannot see which was
    /// chosen.
    #[cfg(not(feature = "cuda-dynamic"))]
    fn is_present() -> bool {
        // SAFETY: the call only writes to its own temporary.
        std::panic::catch_unwind(|| unsafe { driver::cuDriverGetVersion(&mut 0) }).is_ok()
    }
}

/// NVRTC and cuFFT. Each GPU has its own, since an old one and a new one may need other versions.
pub(crate) struct Libraries {
    nvrtc: Lazy<Nvrtc>,
    cufft: Lazy<Cufft>,
}

impl Libraries {
    /// The error says what to install. Nothing is loaded yet.
    pub fn for_gpu(driver: Driver, properties: &GpuProperties) -> Result<Self> {
        let installed = installed();
        let of_kernels = Needs {
            system: System::THIS,
            driver: driver.version,
            architecture: properties.architecture,
            only: nvrtc_asked_for()?,
        };
        let real = properties
            .emulation
            .map_or(properties.architecture, |emulation| emulation.by_architecture);
        let of_cufft = Needs { architecture: real, ..of_kernels };
        Ok(Self {
            nvrtc: Lazy::new(of_kernels, Library::Nvrtc, &installed)?,
            cufft: Lazy::new(of_cufft, Library::Cufft, &installed)?,
        })
    }

    pub(crate) fn nvrtc(&self) -> Result<&Nvrtc> {
        self.nvrtc.get(Nvrtc::load, Nvrtc::version)
    }

    pub(crate) fn cufft(&self) -> Result<&Cufft> {
        self.cufft.get(Cufft::load, Cufft::version)
    }

    /// NVRTC's major version, without loading it.
    pub(crate) fn nvrtc_major(&self) -> i32 {
        self.nvrtc.files[0].toolkit.major
    }

    /// Loads both, and gives their names and versions.
    pub fn versions(&self) -> Result<[(&'static str, Version); 2]> {
        Ok([
            (Library::Nvrtc.name(), self.nvrtc()?.version()),
            (Library::Cufft.name(), self.cufft()?.version()),
        ])
    }
}

fn nvrtc_asked_for() -> Result<Option<i32>> {
    let Some(asked) = std::env::var_os("AMBFUNC_NVRTC").filter(|asked| !asked.is_empty()) else {
        return Ok(None);
    };
    let mut majors = TOOLKITS.into_iter().map(|toolkit| toolkit.major);
    let major = majors.find(|major| asked == *major.to_string());
    let refusal = || Error::invalid(format!("AMBFUNC_NVRTC is {asked:?}: use 12 or 13"));
    major.map(Some).ok_or_else(refusal)
}

/// A library that is loaded when it is first needed.
struct Lazy<T> {
    /// The copies to choose from. There is at least one.
    files: Vec<Installed>,
    loaded: OnceLock<Result<T>>,
}

impl<T> Lazy<T> {
    /// The first copy on the path serves, unless the GPU is so new that it might not know it. A
    /// host program such as MATLAB puts its own, older copy first.
    fn new(needs: Needs, library: Library, installed: &[Installed]) -> Result<Self> {
        let mut files = needs.choose(library, installed)?;
        if needs.architecture <= files[0].toolkit.newest_architecture_at_first {
            files.truncate(1);
        }
        Ok(Self { files, loaded: OnceLock::new() })
    }

    /// The newest of the copies. Only loading one shows its minor version.
    fn get(
        &self,
        load: fn(&Installed) -> Result<T, String>,
        version: fn(&T) -> Version,
    ) -> Result<&T> {
        let newest = || {
            // Of equals, `max_by_key` takes the last.
            let copies = self.files.iter().rev().map(load);
            let newest = copies.max_by_key(|copy| copy.as_ref().ok().map(version));
            newest.expect("there is a file").map_err(|reason| {
                let Installed { library, path, .. } = &self.files[0];
                let (name, path) = (library.name(), path.display());
                unavailable(format!(
                    "{name} does not load from {path} ({reason}): install it again"
                ))
            })
        };
        self.loaded.get_or_init(newest).as_ref().map_err(Error::clone)
    }
}
