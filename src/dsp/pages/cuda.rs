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
    SharedMemory(Box<InSharedMemory>),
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
                Some(whole) => Method::SharedMemory(Box::new(whole)),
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

/// The kernel adds plain squares. That is right if they are the result, or if they cannot leave the
/// range of single precision, as with the samples of a converter.
fn has_plain_squares(Pages { first, second }: &Pages, input: &Input<'_>) -> bool {
    let peak =
        |weights: &Vec<f64>| weights.iter().fold(0.0, |peak: f64, each| peak.max(each.abs()));
    let weights = [first, second].into_iter().filter_map(|columns| columns.weights.as_ref());
    let gain = || input.scaling.scale.abs() * weights.map(peak).product::<f64>();
    let scalar = input.view().element.scalar;
    second.function == Unit::Power.into()
        || (!scalar.is_float() && scalar.size() <= 2 && (1e-6..1e6).contains(&gain()))
}

impl Stage for FusedSum {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, ref pages, channels, .. } = *self;
        // A thread block takes a frame's channels in turn, so a few frames leave the GPU idle.
        let fills_gpu = 4 * output.view().shape[2] >= gpu.properties.multiprocessors;
        if fills_gpu && has_plain_squares(pages, &inputs[0]) {
            let arrays = Arrays::of(&pages.second, 2, &inputs[0], &output);
            let prepare = || InSharedMemory::new(gpu, pages, channels, arrays);
            if let Some(whole) = self.prepared.get(arrays, prepare)? {
                return whole.run(pages, inputs[0], output);
            }
        }
        self.apart.run(inputs, output)
    }
}
