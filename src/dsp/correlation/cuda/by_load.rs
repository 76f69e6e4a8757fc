//! Chooses between two correlations by the pages of each run.

use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::device::stage::Stage;

/// A partition has the least work, but leaves a row to one team. With few rows, a layout whose
/// teams share a row or which splits it keeps more of the GPU busy.
pub(super) struct ByLoad {
    pub partitioned: Box<dyn Stage>,
    /// The fewest pages whose partition fills the GPU.
    pub least_pages: usize,
    pub other: Box<dyn Stage>,
}

impl Stage for ByLoad {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        match output.view().shape[2] >= self.least_pages {
            true => self.partitioned.run(inputs, output),
            false => self.other.run(inputs, output),
        }
    }
}
