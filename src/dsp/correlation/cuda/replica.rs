//! Launches kernels/correlation_replica.cu, and works out the spectrum that it multiplies by.

use std::sync::Arc;

use num_complex::Complex64;
use rustfft::FftDirection;

use super::Layout;
use crate::array::{AnyOutput, Input, zeros};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, Reader, ReaderType, Specialised, Writer, WriterType,
};
use crate::device::stage::Stage;
use crate::dsp::line_fft::plan_fft;

/// The signal, the transposed output, its pages, the responses and the twiddle factors twice.
type Arguments = (Reader, Writer, usize, *mut u8, *mut u8, *mut u8);

/// The replica's conjugated spectrum, scaled for the inverse transform of a team.
pub(super) fn response(replica: &[Complex64], layout: &Layout) -> Result<Vec<Complex64>> {
    let len = layout.segments.fft_len;
    let mut bins: Vec<Complex64> = zeros(len)?;
    bins[..replica.len()].copy_from_slice(replica);
    plan_fft(len, FftDirection::Forward)?.process(&mut bins);
    bins.iter_mut().for_each(|bin| *bin = bin.conj() / layout.fft.len as f64);
    Ok(bins)
}

pub(super) fn kernel(
    layout: &Layout,
    properties: &GpuProperties,
    responses: usize,
    (signal, output): (ReaderType, WriterType),
) -> KernelSpec<Arguments> {
    let teams = layout.fft.teams_in_block();
    let threads = teams * layout.fft.threads();
    let instance = format!(
        "correlate_with_replica<{}, {}, {responses}, {teams}, {}, {signal}, {output}>",
        layout.fft.c_type(false),
        layout.blocks_type(),
        properties.blocks_sharing_registers(threads, layout.registers()),
    );
    KernelSpec::new("correlation_replica.cu", instance, threads, layout.shared_bytes(teams))
}

pub(super) struct ReplicaCorrelation {
    gpu: Arc<Gpu>,
    layout: Layout,
    response_count: usize,
    responses: Buffer,
    twiddles: Buffer,
    kernels: Specialised<(ReaderType, WriterType), Arguments>,
}

impl ReplicaCorrelation {
    pub fn new(layout: Layout, responses: &[Complex64], gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            layout,
            response_count: responses.len() / layout.fft.len,
            responses: Buffer::of_reals(
                gpu,
                bytemuck::cast_slice(responses),
                layout.fft.precision,
            )?,
            twiddles: layout.fft.twiddles(gpu)?,
            kernels: Specialised::new(),
        })
    }
}

impl Stage for ReplicaCorrelation {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, ref layout, response_count, .. } = *self;
        let precision = layout.fft.precision;
        layout.correlation.assert_shapes(inputs, &output);
        let lags = output.swap_axes(0, 1);
        let function = Unit::Complex.into();
        let types = (
            ReaderType::of(&inputs[0], precision),
            WriterType::of(lags.view(), function, precision),
        );
        let spec = |types| kernel(layout, &gpu.properties, response_count, types);
        let kernel = self.kernels.get(gpu, types, spec)?;

        let [_, rows, pages] = lags.view().shape;
        let tasks = rows * layout.segments.pieces * pages;
        // Blocks stay resident and loop, so that a team can prefetch its next piece.
        let blocks = tasks.div_ceil(layout.fft.teams_in_block()).min(kernel.resident_blocks);
        let arguments = (
            Reader::new(gpu, &inputs[0]),
            Writer::new(gpu, &lags, function, precision),
            pages,
            self.responses.first(),
            self.twiddles.first(),
            self.twiddles.first(),
        );
        // SAFETY: the shapes were checked, and both tables were made for this transform.
        unsafe { gpu.launch(kernel, blocks, arguments) }
    }
}
