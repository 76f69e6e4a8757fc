//! Dry runs on either device. Only a GPU has kernels to compile, so the CPU never makes one.

use super::{Backend, Device};
use crate::base::error::Result;

/// How [`Device::run_or_compile`] ended.
pub(crate) enum Run {
    Real(Result<()>),
    /// The work has to be done again, by new stages: the old ones may hold tables that no kernel
    /// has filled.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    Dry {
        compiled: Result<()>,
    },
}

impl Device {
    /// The same device, stream and count of memory. Its dry runs do not affect other users of them.
    pub(crate) fn with_own_dry_runs(&self) -> Self {
        Self(match &self.0 {
            Backend::Cpu => Backend::Cpu,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Backend::Gpu(gpu.with_own_dry_runs().into()),
        })
    }

    /// Does `work`, which becomes a dry run when it first lacks a kernel. All the kernels that it
    /// lacked are then compiled at once. Nothing else may use this value or its clones meanwhile.
    pub(crate) fn run_or_compile(&self, work: impl FnOnce() -> Result<()>) -> Run {
        match &self.0 {
            Backend::Cpu => Run::Real(work()),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => gpu.run_or_compile(work),
        }
    }

    pub(crate) fn is_in_dry_run(&self) -> bool {
        match &self.0 {
            Backend::Cpu => false,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => gpu.is_in_dry_run(),
        }
    }
}
