//! Runs on a GPU. See kernels/runs.cu.

use std::sync::Arc;

use num_complex::Complex64;

use super::{Kernels, Runs};
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Gpu, KernelSpec, Reader, ReaderType, Specialised, Writer, WriterType, run_address,
};

const FILE: &str = "runs.cu";

/// The two signals, where the sums go, and the length and the number of the runs.
type MeasureArguments = (Reader, Reader, *mut Complex64, usize, usize);
/// The two signals, the gains, the sum, the length of a run and the samples.
type MixArguments = (Reader, Reader, Reader, Writer, usize, usize);

fn measure_kernel([x, y]: [ReaderType; 2]) -> KernelSpec<MeasureArguments> {
    KernelSpec::plain(FILE, format!("measure_runs<{x}, {y}>"))
}

fn mix_kernel(([x, y, gains], sum): ([ReaderType; 3], WriterType)) -> KernelSpec<MixArguments> {
    KernelSpec::plain(FILE, format!("mix_runs<{x}, {y}, {gains}, {sum}>"))
}

struct GpuRuns {
    gpu: Arc<Gpu>,
    precision: Precision,
    measure: Specialised<[ReaderType; 2], MeasureArguments>,
    mix: Specialised<([ReaderType; 3], WriterType), MixArguments>,
}

pub(super) fn plan(gpu: &Arc<Gpu>, precision: Precision) -> Box<dyn Kernels> {
    let (measure, mix) = (Specialised::new(), Specialised::new());
    Box::new(GpuRuns { gpu: gpu.clone(), precision, measure, mix })
}

impl Kernels for GpuRuns {
    fn measure(
        &mut self,
        runs: Runs,
        signals: [Input<'_>; 2],
        mut products: AnyOutput<'_>,
    ) -> Result<()> {
        let Self { ref gpu, precision, .. } = *self;
        let variant = signals.map(|signal| ReaderType::of(&signal, precision));
        let kernel = self.measure.get(gpu, variant, measure_kernel)?;
        let [x, y] = signals.map(|signal| Reader::new(gpu, &signal));
        let first = run_address(gpu, &products.slice(1, 0..1), Precision::Double.complex()).cast();
        // SAFETY: the signals hold every run, and the products are dense with two cells for each.
        unsafe { gpu.launch_over(kernel, runs.count(), (x, y, first, runs.len, runs.count())) }
    }

    fn mix(
        &mut self,
        runs: Runs,
        signals: [Input<'_>; 2],
        gains: Input<'_>,
        sum: AnyOutput<'_>,
    ) -> Result<()> {
        let Self { ref gpu, precision, .. } = *self;
        let (inputs, function) = ([signals[0], signals[1], gains], Unit::Complex.into());
        let readers = inputs.map(|input| ReaderType::of(&input, precision));
        let variant = (readers, WriterType::of(sum.view(), function, precision));
        let kernel = self.mix.get(gpu, variant, mix_kernel)?;
        let [x, y, gains] = inputs.map(|input| Reader::new(gpu, &input));
        let sum = Writer::new(gpu, &sum, function, precision);
        // SAFETY: the signals and the sum hold the samples, and the kernel keeps within the gains.
        unsafe { gpu.launch_over(kernel, runs.samples, (x, y, gains, sum, runs.len, runs.samples)) }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels() {
    use crate::device::cuda::assert_compiles;

    for precision in [Precision::Single, Precision::Double] {
        let readers = ReaderType::samples(precision);
        assert_compiles(&[measure_kernel([readers[0], readers[1]])]);
        assert_compiles(&[mix_kernel((readers, WriterType::samples(precision)[0]))]);
    }
}
