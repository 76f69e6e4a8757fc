//! Column filters on a GPU. See kernels/column_filter.cu.

use std::sync::Arc;

use super::{ColumnFilter, assert_shapes};
use crate::array::{AnyOutput, Input, Precision};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, KernelSpec, Reader, ReaderType, Specialised, Writer, WriterType, mirror,
};
use crate::device::stage::Stage;
use crate::dsp::Constant;

const WARP: usize = 32;

#[derive(Clone, Copy)]
#[repr(C)]
struct Terms {
    taps: *mut u8,
    /// Null if there are none.
    factors: *mut u8,
    tap_count: usize,
    removes_mean: usize,
    columns: usize,
}
mirror!(Terms { taps, factors, tap_count, removes_mean, columns });

/// The input, the output, the terms and the pages.
type Arguments = (Reader, Writer, Terms, usize);
/// With the threads that share a column.
type Variant = (ReaderType, WriterType, usize);

fn kernel((input, output, team): Variant) -> KernelSpec<Arguments> {
    KernelSpec::plain("column_filter.cu", format!("filter_columns<{input}, {output}, {team}>"))
}

struct GpuColumnFilter {
    gpu: Arc<Gpu>,
    precision: Precision,
    removes_mean: bool,
    taps: Buffer,
    tap_count: usize,
    factors: Option<Constant>,
    kernels: Specialised<Variant, Arguments>,
}

pub(super) fn stage(
    gpu: &Arc<Gpu>,
    filter: &ColumnFilter,
    factors: Option<Constant>,
    precision: Precision,
) -> Result<Box<dyn Stage>> {
    Ok(Box::new(GpuColumnFilter {
        gpu: gpu.clone(),
        precision,
        removes_mean: filter.removes_mean,
        taps: Buffer::of_reals(gpu, &filter.taps, precision)?,
        tap_count: filter.taps.len(),
        factors,
        kernels: Specialised::new(),
    }))
}

impl Stage for GpuColumnFilter {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, precision, tap_count, .. } = *self;
        let (input, function) = (&inputs[0], Unit::Complex.into());
        let factors = self.factors.as_mut().map(Constant::cells);
        assert_shapes(input, factors.as_ref(), &output);
        let [_, columns, pages] = output.view().shape;
        // Neighbouring threads take neighbouring cells.
        let team = if output.view().has_dense_columns() { WARP } else { 1 };
        let writer_type = WriterType::of(output.view(), function, precision);
        let variant = (ReaderType::of(input, precision), writer_type, team);
        let kernel = self.kernels.get(gpu, variant, kernel)?;
        let terms = Terms {
            taps: self.taps.first(),
            factors: factors.map_or(std::ptr::null_mut(), |factors| factors.view().re.first),
            tap_count,
            removes_mean: self.removes_mean.into(),
            columns,
        };
        let writer = Writer::new(gpu, &output, function, precision);
        let arguments = (Reader::new(gpu, input), writer, terms, pages);
        // SAFETY: the shapes were checked, and the factors are a dense matrix on this GPU.
        unsafe { gpu.launch_over(kernel, team * columns * pages, arguments) }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    let variants = [(Precision::Single, 0, WARP), (Precision::Double, 1, 1)];
    crate::device::cuda::assert_compiles(&variants.map(|(precision, layout, team)| {
        kernel((
            ReaderType::samples(precision)[layout],
            WriterType::samples(precision)[layout],
            team,
        ))
    }));
}
