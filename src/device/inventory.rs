//! What this machine has to compute on.

use std::path::PathBuf;

use serde::Serialize;

use super::Device;
use crate::base::error::Result;
#[cfg(feature = "cuda")]
use crate::device::cuda::{DiskCache, Driver, GpuProperties, Libraries, OFFERED_FOLDERS};

/// The CPU, the GPUs and CUDA's libraries. See [`Device::inventory`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// The threads of the current rayon pool.
    pub cpu_threads: usize,
    /// The vector instructions that the CPU code uses.
    pub cpu_vectors: &'static str,
    /// The name and the version of each library that serves a GPU.
    pub libraries: Vec<(&'static str, String)>,
    /// In CUDA's order.
    pub gpus: Vec<GpuInfo>,
    /// Why no GPU can be used, if none can.
    pub cuda_error: Option<String>,
}

/// One GPU, with the limits that launch sizes come from.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct GpuInfo {
    /// Its number, for [`Device::cuda`].
    pub ordinal: usize,
    /// The product's name.
    pub name: String,
    /// The compute capability, as in `sm_90`.
    pub architecture: usize,
    /// All of its memory, free or not.
    pub memory_bytes: usize,
    /// The number of streaming multiprocessors.
    pub multiprocessors: usize,
    /// The most threads in a block.
    pub max_threads_per_block: usize,
    /// The most shared memory that a block can ask for.
    pub max_shared_bytes_per_block: usize,
    /// The most blocks in a grid.
    pub max_grid_blocks: usize,
    /// Why it cannot be used, if it cannot.
    pub error: Option<String>,
}

impl Device {
    /// Lists the CPU and each GPU, with the reason if a GPU cannot be used. It loads CUDA's
    /// libraries to ask for their versions, but opens no GPU.
    pub fn inventory() -> Inventory {
        let mut inventory = Inventory {
            cpu_threads: rayon::current_num_threads(),
            cpu_vectors: cpu_vectors(),
            ..Inventory::default()
        };
        inventory.cuda_error = inventory.add_gpus().err().map(|error| error.to_string());
        inventory
    }
}

impl Inventory {
    #[cfg(feature = "cuda")]
    fn add_gpus(&mut self) -> Result<()> {
        let driver = Driver::start()?;
        self.add_library("CUDA driver", driver.version);
        let mut outcomes = Vec::new();
        for ordinal in 0..GpuProperties::count(driver)? {
            let properties = GpuProperties::query(driver, ordinal);
            let versions = properties
                .clone()
                .and_then(|properties| Libraries::for_gpu(driver, &properties)?.versions());
            outcomes.push(self.add_gpu(ordinal, properties.ok(), versions));
        }
        outcomes.into_iter().reduce(Result::or).unwrap_or(Ok(()))
    }

    /// Lists a GPU, usable or not. Returns the error in `versions`, if no libraries serve it.
    #[cfg(feature = "cuda")]
    fn add_gpu(
        &mut self,
        ordinal: usize,
        properties: Option<GpuProperties>,
        versions: Result<[(&'static str, [i32; 2]); 2]>,
    ) -> Result<()> {
        let unknown = GpuInfo {
            ordinal,
            name: "unknown".into(),
            error: versions.as_ref().err().map(ToString::to_string),
            ..GpuInfo::default()
        };
        self.gpus.push(match properties {
            None => unknown,
            Some(properties) => GpuInfo {
                name: properties.name,
                architecture: properties.architecture,
                memory_bytes: properties.memory_bytes,
                multiprocessors: properties.multiprocessors,
                max_threads_per_block: properties.max_threads_per_block,
                max_shared_bytes_per_block: properties.max_shared_bytes_per_block,
                max_grid_blocks: properties.max_grid_blocks,
                ..unknown
            },
        });
        versions?.into_iter().for_each(|(name, version)| self.add_library(name, version));
        Ok(())
    }

    #[cfg(feature = "cuda")]
    fn add_library(&mut self, name: &'static str, [major, minor]: [i32; 2]) {
        let library = (name, format!("{major}.{minor}"));
        if !self.libraries.contains(&library) {
            self.libraries.push(library);
        }
    }

    #[cfg(not(feature = "cuda"))]
    fn add_gpus(&mut self) -> Result<()> {
        Err(built_without_cuda())
    }
}

/// The number of GPUs. Only the driver is loaded.
pub(crate) fn count_gpus() -> usize {
    #[cfg(feature = "cuda")]
    return Driver::start().and_then(GpuProperties::count).unwrap_or(0);
    #[cfg(not(feature = "cuda"))]
    0
}

/// Whether compiled kernels are kept for later processes.
pub(crate) fn keeps_kernels() -> bool {
    #[cfg(feature = "cuda")]
    return DiskCache::of_user().is_some();
    #[cfg(not(feature = "cuda"))]
    false
}

/// Names folders off the loader's path, to be searched first for NVRTC and cuFFT. Only the first
/// call in a process counts.
pub fn offer_library_folders(folders: Vec<PathBuf>) {
    #[cfg(feature = "cuda")]
    OFFERED_FOLDERS.get_or_init(|| folders);
    #[cfg(not(feature = "cuda"))]
    drop(folders);
}

#[cfg(not(feature = "cuda"))]
pub(super) fn built_without_cuda() -> crate::Error {
    crate::Error::new(
        crate::ErrorKind::Unavailable,
        "this build has no GPU code: enable ambfunc's feature `cuda-dynamic`",
    )
}

fn cpu_vectors() -> &'static str {
    use fearless_simd::Level;

    match Level::new() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "NEON",
        _ => "baseline",
    }
}

#[test]
#[cfg(feature = "cuda")]
fn a_gpu_that_no_library_serves_is_listed_with_the_reason() {
    let versions = [("NVRTC", [13, 0]), ("cuFFT", [12, 0])];
    let mut inventory = Inventory::default();
    let outcomes = [Err(crate::Error::invalid("too old")), Ok(versions), Ok(versions)];
    for (ordinal, versions) in outcomes.into_iter().enumerate() {
        assert_eq!(
            inventory.add_gpu(ordinal, Some(GpuProperties::small()), versions).is_ok(),
            ordinal > 0
        );
    }
    let errors: Vec<_> =
        inventory.gpus.iter().map(|properties| properties.error.as_deref()).collect();
    assert_eq!(errors, [Some("too old"), None, None]);
    assert_eq!(inventory.libraries, [("NVRTC", "13.0".into()), ("cuFFT", "12.0".into())]);
}
