//! A plan's own handle on its device.

#[cfg(feature = "cuda")]
use std::sync::Arc;

use super::{Backend, Device};
use crate::base::error::Result;

/// Lets all the kernels that a plan lacks compile side by side, and counts the plan's memory.
#[derive(Clone)]
pub(crate) struct Rehearser(Device);

impl Rehearser {
    pub fn new(device: &Device) -> Self {
        Self(Device(match device.backend() {
            Backend::Cpu => Backend::Cpu,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Backend::Gpu(Arc::new(gpu.another_handle())),
        }))
    }

    /// What the plan's stages and its feeder are made with. It is the same place and the same
    /// stream, but it idles during a rehearsal, so it is never handed to anything else.
    pub fn device(&self) -> &Device {
        &self.0
    }

    /// Does `work`, and if a kernel was missing, compiles and does it again.
    ///
    /// After the first miss nothing is launched, and downloads leave their targets as they were.
    /// So `work` must start afresh each time, and cope with stale results.
    pub fn run<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match self.0.backend() {
            Backend::Cpu => work(),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => gpu.rehearsed(work),
        }
    }

    /// The GPU's memory and the pinned memory that the plan holds. The CPU's is not counted.
    pub fn held_bytes(&self) -> Option<usize> {
        match self.0.backend() {
            Backend::Cpu => None,
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => Some(gpu.held_bytes()),
        }
    }
}
