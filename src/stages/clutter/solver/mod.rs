//! From the tables of some frames to their taps: on a GPU where that can be, and else on the host.

#[cfg(feature = "cuda")]
mod cuda;
mod host;

use super::Model;
use super::gain::Sizes;
use crate::array::{Input, Precision};
use crate::base::error::Result;
use crate::device::Device;

pub(super) trait Solver: Send {
    /// The conjugated weights, by shift and then tap, × batches × frames. They lie on the device,
    /// as the `tables` do.
    fn solve(&mut self, tables: Input<'_>) -> Result<Input<'_>>;

    /// Those of each batch that was solved last. It waits for them.
    fn sizes(&mut self) -> Result<&[Sizes]>;
}

pub(super) fn plan(model: Model, precision: Precision, device: &Device) -> Result<Box<dyn Solver>> {
    #[cfg(feature = "cuda")]
    if let Some(on_gpu) = cuda::GpuSolver::new(model, precision, device)? {
        return Ok(Box::new(on_gpu));
    }
    Ok(Box::new(host::HostSolver::new(model, precision, device)?))
}
