//! Correlation of any shape on a GPU: one cuFFT transform for each whole block. See
//! kernels/correlation_cufft.cu.

use std::sync::Arc;

use super::{Correlation, CorrelationKind};
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, CufftPlans, Gpu, Kernel, KernelSpec, Reader, ReaderType, Specialised, Writer,
    WriterType, c_type, mirror,
};
use crate::device::stage::{Stage, chunks};

const FILE: &str = "correlation_cufft.cu";
/// Rows are transformed together up to this many bytes.
const BATCH_BYTES: usize = 12 << 20;

#[derive(Clone, Copy)]
#[repr(C)]
struct RowBatch {
    first_task: usize,
    tasks: usize,
    rows: usize,
    block_len: usize,
    reference_len: usize,
    reference_step: usize,
    first_lag: i64,
    lags: usize,
    fft_len: usize,
}
mirror!(RowBatch {
    first_task,
    tasks,
    rows,
    block_len,
    reference_len,
    reference_step,
    first_lag,
    lags,
    fft_len
});

// The address in each is that of the padded blocks.
type GatherArguments = (Reader, Reader, *mut u8, RowBatch);
type MultiplyArguments = (*mut u8, RowBatch);
type KeepArguments = (*mut u8, Writer, RowBatch);

pub(super) struct CufftCorrelation {
    gpu: Arc<Gpu>,
    correlation: Correlation,
    fft_len: usize,
    plans: CufftPlans,
    padded: Buffer,
    gather: Specialised<[ReaderType; 2], GatherArguments>,
    multiply: Kernel<MultiplyArguments>,
    keep: Specialised<WriterType, KeepArguments>,
}

/// The next length that is a power of two times a small odd factor, where cuFFT is fast.
fn smooth_len(least: usize) -> usize {
    [1, 3, 5, 7, 9]
        .into_iter()
        .map(|odd| odd * least.div_ceil(odd).next_power_of_two())
        .min()
        .unwrap_or(least)
}

fn gather_kernel(
    kind: CorrelationKind,
    [reference, surveillance]: [ReaderType; 2],
) -> KernelSpec<GatherArguments> {
    KernelSpec::plain(
        FILE,
        format!("gather_blocks<{}, {reference}, {surveillance}>", kind.c_name()),
    )
}

fn multiply_kernel(precision: Precision) -> KernelSpec<MultiplyArguments> {
    KernelSpec::plain(FILE, format!("cross_spectra<{}>", c_type(precision.scalar())))
}

fn keep_kernel(precision: Precision, output: WriterType) -> KernelSpec<KeepArguments> {
    KernelSpec::plain(FILE, format!("keep_lags<{}, {output}>", c_type(precision.scalar())))
}

impl CufftCorrelation {
    pub fn new(gpu: &Arc<Gpu>, correlation: Correlation) -> Result<Self> {
        let fft_len = smooth_len(correlation.reference_len() + correlation.lags - 1);
        Ok(Self {
            gpu: gpu.clone(),
            correlation,
            fft_len,
            plans: CufftPlans::new(gpu, fft_len, correlation.precision),
            padded: Buffer::empty(gpu),
            gather: Specialised::new(),
            multiply: gpu.kernel(&multiply_kernel(correlation.precision))?,
            keep: Specialised::new(),
        })
    }
}

impl Stage for CufftCorrelation {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, fft_len, .. } = *self;
        let Correlation { rows, block_len, first_lag, lags, precision, kind, .. } =
            self.correlation;
        self.correlation.assert_shapes(inputs, &output);
        let transposed = output.swap_axes(0, 1);
        let function = Unit::Complex.into();
        let reader_types = [0, 1].map(|index| ReaderType::of(&inputs[index], precision));
        let writer_type = WriterType::of(transposed.view(), function, precision);
        let gather = self.gather.get(gpu, reader_types, |types| gather_kernel(kind, types))?;
        let keep = self.keep.get(gpu, writer_type, |output| keep_kernel(precision, output))?;

        let all_tasks = rows * transposed.view().shape[2];
        let task_bytes = 2 * fft_len * precision.complex().size();
        let tasks_in_batch = (BATCH_BYTES / task_bytes).clamp(1, all_tasks);
        self.padded.reserve(tasks_in_batch * task_bytes)?;
        let padded = self.padded.first();
        let [reference, surveillance] = [0, 1].map(|index| Reader::new(gpu, &inputs[index]));
        let writer = Writer::new(gpu, &transposed, function, precision);
        for range in chunks(all_tasks, tasks_in_batch) {
            let tasks = range.len();
            let batch = RowBatch {
                first_task: range.start,
                tasks,
                rows,
                block_len,
                reference_len: self.correlation.reference_len(),
                reference_step: self.correlation.reference_step(),
                first_lag,
                lags,
                fft_len,
            };
            // SAFETY: the shapes were checked, and `padded` has two transforms' room for each task.
            unsafe {
                gpu.launch_over(gather, tasks * fft_len, (reference, surveillance, padded, batch))?;
                self.plans.transform(padded, padded, 2 * tasks, false)?;
                gpu.launch_over(self.multiply, tasks * fft_len, (padded, batch))?;
                self.plans.transform(padded, padded, tasks, true)?;
                gpu.launch_over(keep, tasks * lags, (padded, writer, batch))?;
            }
        }
        Ok(())
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels() {
    use crate::device::cuda::assert_compiles;

    let precision = Precision::Single;
    let [paired, split, _] = ReaderType::samples(precision);
    let [output, ..] = WriterType::samples(precision);
    assert_compiles(&[gather_kernel(CorrelationKind::Circular, [paired, split])]);
    assert_compiles(&[multiply_kernel(precision)]);
    assert_compiles(&[keep_kernel(precision, output)]);
}
