//! The GPUs that the process keeps open, so that its jobs share their compiled kernels.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::Device;
use crate::base::error::Result;

static GPUS: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());
static OPENER: OnceLock<fn(usize) -> Result<Device>> = OnceLock::new();

/// Sets how [`shared_gpu`] opens a GPU, for a binding that must load libraries or share a stream.
/// Only the first call in a process counts.
pub fn open_gpus_by(open: fn(usize) -> Result<Device>) {
    OPENER.get_or_init(|| open);
}

/// The `Device` that this process's jobs use for a GPU. After a reset it is opened again.
pub fn shared_gpu(ordinal: usize) -> Result<Device> {
    // Opening is slow, and may call back into a binding, so no lock is held meanwhile.
    let gpus = || GPUS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(device) = gpus().get(&ordinal).filter(|device| !device.is_stale()) {
        return Ok(device.clone());
    }
    let opened = OPENER.get().map_or(Device::cuda as _, |&open| open)(ordinal)?;
    let mut gpus = gpus();
    gpus.retain(|_, device| !device.is_stale());
    Ok(gpus.entry(ordinal).or_insert(opened).clone())
}
