//! CUDA: the driver and its libraries, compiling and launching kernels, and transfers over PCIe.

mod compile;
mod driver;
mod transfer;

pub(crate) use compile::abi::{Assertions, Mirrored, mirror};
#[cfg(test)]
pub(crate) use compile::compiler::assert_compiles;
pub(crate) use compile::disk_cache::DiskCache;
pub(crate) use compile::kernel::{KernelSpec, PLAIN_THREADS, Specialised};
pub(crate) use compile::operands::{
    GpuPlane, Reader, ReaderType, Writer, WriterType, c_type, run_address,
};
pub(crate) use compile::team_fft::TeamFft;
pub(crate) use compile::tile_fft::{PageFft, TileFft, TileLayout, Walk, cheapest};
pub(crate) use driver::context::Gpu;
pub(crate) use driver::cufft::CufftPlans;
pub(crate) use driver::libraries::{Driver, Libraries, OFFERED_FOLDERS};
pub(crate) use driver::memory::{Buffer, PinnedBuffer};
pub(crate) use driver::properties::GpuProperties;
pub(crate) use transfer::host_fed::HostFed;
pub(crate) use transfer::pcie::CopyStream;
