//! The page transform on a GPU: in shared memory if the pages fit there, and else in two passes.

use std::sync::Arc;

use super::Pages;
use super::shared_memory::InSharedMemory;
use super::two_passes::InTwoPasses;
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::Gpu;
use crate::device::stage::Stage;
use crate::dsp::columns::operands::{Arrays, ByArrays};

enum Method {
    SharedMemory(InSharedMemory),
    TwoPasses(Box<InTwoPasses>),
}

pub(super) struct FusedPages {
    gpu: Arc<Gpu>,
    pages: Pages,
    prepared: ByArrays<Method>,
}

impl FusedPages {
    /// The pages [fit](super::two_passes::fits) two passes.
    pub fn new(gpu: &Arc<Gpu>, pages: Pages) -> Self {
        Self { gpu: gpu.clone(), pages, prepared: ByArrays::new() }
    }
}

impl Stage for FusedPages {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, pages, prepared } = self;
        let arrays = Arrays::of(&pages.second, 2, &inputs[0], &output);
        let method = prepared.get(arrays, || {
            Ok(match InSharedMemory::new(gpu, pages, 1, arrays)? {
                Some(whole) => Method::SharedMemory(whole),
                None => Method::TwoPasses(Box::new(InTwoPasses::new(gpu, pages, &arrays)?)),
            })
        })?;
        match method {
            Method::SharedMemory(whole) => whole.run(pages, inputs[0], output),
            Method::TwoPasses(passes) => passes.run(pages, inputs[0], output),
        }
    }
}

/// Sums the powers of each frame's channels in the kernel that transforms them, where that is right
/// and faster. It leaves other runs to `apart`.
pub(super) struct FusedSum {
    gpu: Arc<Gpu>,
    pages: Pages,
    channels: usize,
    prepared: ByArrays<Option<InSharedMemory>>,
    apart: Box<dyn Stage>,
}

impl FusedSum {
    pub fn new(gpu: &Arc<Gpu>, pages: Pages, channels: usize, apart: Box<dyn Stage>) -> Self {
        Self { gpu: gpu.clone(), pages, channels, prepared: ByArrays::new(), apart }
    }
}

impl Stage for FusedSum {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, ref pages, channels, .. } = *self;
        // The kernel adds plain squares, so a root of theirs could be out of range.
        let is_in_range = pages.second.function == Unit::Power.into()
            || !inputs[0].view().element.scalar.is_float();
        // A thread block takes a frame's channels in turn, so a few frames leave the GPU idle.
        let fills_gpu = 4 * output.view().shape[2] >= gpu.properties.multiprocessors;
        if is_in_range && fills_gpu {
            let arrays = Arrays::of(&pages.second, 2, &inputs[0], &output);
            let prepare = || InSharedMemory::new(gpu, pages, channels, arrays);
            if let Some(whole) = self.prepared.get(arrays, prepare)? {
                return whole.run(pages, inputs[0], output);
            }
        }
        self.apart.run(inputs, output)
    }
}
