//! The driver and NVIDIA's libraries: finding them, contexts, memory and cuFFT.

pub(super) mod bindings;
pub(super) mod context;
pub(super) mod cufft;
pub(super) mod emulation;
pub(super) mod libraries;
#[cfg(feature = "cuda-dynamic")]
pub(super) mod loader;
pub(super) mod memory;
pub(super) mod properties;
pub(super) mod toolkits;
