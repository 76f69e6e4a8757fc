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

type Apply<'a> = &'a mut dyn FnMut(Input<'_>) -> Result<()>;

pub(super) trait Solver: Send {
    /// Gives `apply` the conjugated weights, by shift and then tap, × batches × frames. They lie on
    /// the device, as the `tables` do. Returns the sizes of each batch's correlations, which a GPU
    /// sends while it applies the weights.
    fn solve(&mut self, tables: Input<'_>, apply: Apply<'_>) -> Result<&[Sizes]>;
}

pub(super) fn plan(model: Model, precision: Precision, device: &Device) -> Result<Box<dyn Solver>> {
    #[cfg(feature = "cuda")]
    if let Some(on_gpu) = cuda::GpuSolver::new(model, precision, device)? {
        return Ok(Box::new(on_gpu));
    }
    Ok(Box::new(host::HostSolver::new(model, precision, device)?))
}
