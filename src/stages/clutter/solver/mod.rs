//! Solves the normal equations for the taps: on the GPU if they fit there, and otherwise on the
//! host.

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

    /// The sizes of each batch's correlations in the last solve. Blocks until the GPU finishes.
    fn sizes(&mut self) -> Result<&[Sizes]>;
}

pub(super) fn plan(model: Model, precision: Precision, device: &Device) -> Result<Box<dyn Solver>> {
    #[cfg(feature = "cuda")]
    if let Some(on_gpu) = cuda::GpuSolver::new(model, precision, device)? {
        return Ok(Box::new(on_gpu));
    }
    Ok(Box::new(host::HostSolver::new(model, precision, device)?))
}
