//! Kernels: their arguments, compiling with NVRTC, the disk cache and launching.

pub(super) mod abi;
pub(super) mod compiler;
pub(super) mod disk_cache;
pub(super) mod dry_run;
pub(super) mod kernel;
pub(super) mod modules;
pub(super) mod operands;
pub(super) mod team_fft;
pub(super) mod tile_fft;
