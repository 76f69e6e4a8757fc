//! Dry runs on either device. Only a GPU has kernels to compile, so the CPU never makes one.

use super::{Backend, Device};
use crate::base::error::Result;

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
    /// lacked are then compiled at once, and the result is `None` or the compiler's error.
    ///
    /// Stages that took part in a dry run must be dropped, since they may hold tables that no
    /// kernel has filled. Nothing else may use this value or its clones during the call.
    pub(crate) fn unless_kernels_are_missing<T>(
        &self,
        work: impl FnOnce() -> T,
    ) -> Result<Option<T>> {
        match &self.0 {
            Backend::Cpu => Ok(Some(work())),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => gpu.unless_kernels_are_missing(work),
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
