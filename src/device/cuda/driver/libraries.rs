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
use crate::device::cuda::compile::compiler;

/// Folders off the loader's path, in which a binding expects libraries.
pub(crate) static OFFERED_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Having one shows that the driver is loaded and started.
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

    /// Any other call into a missing driver panics.
    #[cfg(feature = "cuda-dynamic")]
    fn is_present() -> bool {
        // cudarc's question would load it and unload it again. Its answer covers a failure here.
        let _ = super::loader::Loaded::file("libcuda.so.1".as_ref());
        // SAFETY: loading NVIDIA's libraries runs no code with preconditions.
        unsafe { driver::is_culib_present() }
    }

    /// cudarc has no such question in the other link modes, and this crate cannot see which was
    /// chosen.
    #[cfg(not(feature = "cuda-dynamic"))]
    fn is_present() -> bool {
        // SAFETY: the call only writes to its own temporary.
        std::panic::catch_unwind(|| unsafe { driver::cuDriverGetVersion(&mut 0) }).is_ok()
    }
}

/// Each GPU has its own, since an old GPU and a new one may need different versions.
pub(crate) struct Libraries {
    nvrtc: Candidates<Nvrtc>,
    cufft: Candidates<Cufft>,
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
            nvrtc: Candidates::new(of_kernels.choose(Library::Nvrtc, &installed)?),
            cufft: Candidates::new(of_cufft.choose(Library::Cufft, &installed)?),
        })
    }

    pub(crate) fn nvrtc(&self) -> Result<&Nvrtc> {
        self.nvrtc.first_that_loads(compiler::load)
    }

    pub(crate) fn cufft(&self) -> Result<&Cufft> {
        self.cufft.first_that_loads(Cufft::load)
    }

    /// The major version of the NVRTC that is tried first.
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

/// The files that suit, best first.
struct Candidates<T> {
    files: Vec<Installed>,
    loaded: OnceLock<Result<T>>,
}

impl<T> Candidates<T> {
    fn new(files: Vec<Installed>) -> Self {
        Self { files, loaded: OnceLock::new() }
    }

    fn first_that_loads(&self, load: fn(&Installed) -> Result<T, String>) -> Result<&T> {
        let try_each = || {
            let mut failures = Vec::new();
            for file in &self.files {
                match load(file) {
                    Ok(loaded) => return Ok(loaded),
                    Err(reason) => failures.push(format!("{} ({reason})", file.path.display())),
                }
            }
            Err(unavailable(format!(
                "{} could not be loaded from {}: install it again",
                self.files[0].library.name(),
                failures.join(" or ")
            )))
        };
        self.loaded.get_or_init(try_each).as_ref().map_err(Error::clone)
    }
}

#[test]
fn a_file_that_does_not_load_gives_way_to_the_next() {
    let load = |file: &Installed| match file.path.to_str().unwrap() {
        "damaged" | "empty" => Err("too short".to_owned()),
        whole => Ok(whole.to_owned()),
    };
    let first_of = |paths: &[&str]| {
        let file = |&path: &&str| Installed {
            library: Library::Cufft,
            toolkit: TOOLKITS[0],
            path: path.into(),
        };
        Candidates::new(paths.iter().map(file).collect()).first_that_loads(load).cloned()
    };
    assert_eq!(first_of(&["damaged", "second", "third"]).unwrap(), "second");
    let message = first_of(&["damaged", "empty"]).unwrap_err().to_string();
    assert!(message.contains("damaged (too short) or empty (too short)"), "{message}");
}
