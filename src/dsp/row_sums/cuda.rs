//! Sums of rows on a GPU. See kernels/row_sums.cu.

use std::sync::Arc;

use super::{RowSums, Sizes};
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, KernelSpec, Reader, ReaderType, Specialised, Writer, WriterType, mirror,
};
use crate::device::stage::Stage;

#[derive(Clone, Copy)]
#[repr(C)]
struct Terms {
    starts: *mut usize,
    sources: *mut u8,
    weights: *mut u8,
    rows: usize,
    columns: usize,
    kept_rows: usize,
}
mirror!(Terms { starts, sources, weights, rows, columns, kept_rows });

/// The input, the transposed output to read and to write, the terms and the pages.
type Arguments = (Reader, Reader, Writer, Terms, usize);
type Variant = (ReaderType, ReaderType, WriterType);

fn kernel((matrix, kept, output): Variant) -> KernelSpec<Arguments> {
    KernelSpec::plain("row_sums.cu", format!("sum_rows<{matrix}, {kept}, {output}>"))
}

struct GpuRowSums {
    gpu: Arc<Gpu>,
    sizes: Sizes,
    precision: Precision,
    starts: Buffer,
    sources: Buffer,
    weights: Buffer,
    kernels: Specialised<Variant, Arguments>,
}

pub(super) fn stage(
    gpu: &Arc<Gpu>,
    sums: &RowSums,
    precision: Precision,
) -> Result<Box<dyn Stage>> {
    Ok(Box::new(GpuRowSums {
        gpu: gpu.clone(),
        sizes: sums.sizes,
        precision,
        starts: Buffer::of_bytes(gpu, bytemuck::cast_slice(&sums.starts))?,
        sources: Buffer::of_bytes(gpu, bytemuck::cast_slice(&sums.sources))?,
        weights: Buffer::of_reals(gpu, bytemuck::cast_slice(&sums.weights), precision)?,
        kernels: Specialised::new(),
    }))
}

impl Stage for GpuRowSums {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, sizes, precision, .. } = *self;
        let Sizes { rows, columns, kept_rows, .. } = sizes;
        let matrix = &inputs[0];
        sizes.assert_shapes(matrix, &output);
        let output = output.swap_axes(0, 1);
        let kept = output.as_input();
        let function = Unit::Complex.into();
        let variant = (
            ReaderType::of(matrix, precision),
            ReaderType::of(&kept, precision),
            WriterType::of(output.view(), function, precision),
        );
        let kernel = self.kernels.get(gpu, variant, kernel)?;
        let terms = Terms {
            starts: self.starts.first().cast(),
            sources: self.sources.first(),
            weights: self.weights.first(),
            rows,
            columns,
            kept_rows,
        };
        let writer = Writer::new(gpu, &output, function, precision);
        let pages = output.view().shape[2];
        let arguments = (Reader::new(gpu, matrix), Reader::new(gpu, &kept), writer, terms, pages);
        // SAFETY: the shapes were checked, against the farthest row that a term names.
        unsafe { gpu.launch_over(kernel, rows * columns * pages, arguments) }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    let variants = [(Precision::Single, 0), (Precision::Double, 1)].map(|(precision, layout)| {
        let readers = ReaderType::samples(precision);
        (readers[0], readers[layout], WriterType::samples(precision)[layout])
    });
    crate::device::cuda::assert_compiles(&variants.map(kernel));
}
