//! Work across channels on a GPU. See kernels/channels.cu.

use std::sync::Arc;

use ndarray::{ArrayViewMut2, ShapeBuilder};
use num_complex::Complex64;

use super::{ChannelPasses, Sizes, along_memory, assert_places_fit};
use crate::array::{AnyOutput, COLUMN_MAJOR, ElementType, Input, Precision, Scalar};
use crate::base::error::Result;
use crate::base::values::{CellFunction, Unit};
use crate::device::cuda::{
    Gpu, KernelSpec, Reader, ReaderType, Specialised, Writer, WriterType, mirror,
};
use crate::device::{Device, HostTransfer, Memory};

mirror!(Sizes { rows, columns, frames, read, written });

type SumArguments = (Reader, Writer, Sizes);
/// The maps, the weights, the output and their sizes.
type CombineArguments = (Reader, Reader, Writer, Sizes);
/// The maps, the places, the output, and its rows and columns.
type GatherArguments = (Reader, *mut usize, Writer, usize, usize);

fn sum_kernel((maps, output): (ReaderType, WriterType)) -> KernelSpec<SumArguments> {
    KernelSpec::plain("channels.cu", format!("sum_powers<{maps}, {output}>"))
}

fn combine_kernel(
    (maps, weights, output): (ReaderType, ReaderType, WriterType),
) -> KernelSpec<CombineArguments> {
    KernelSpec::plain("channels.cu", format!("combine_channels<{maps}, {weights}, {output}>"))
}

fn gather_kernel((maps, output): (ReaderType, WriterType)) -> KernelSpec<GatherArguments> {
    KernelSpec::plain("channels.cu", format!("gather_channels<{maps}, {output}>"))
}

pub(super) struct GpuPasses {
    gpu: Arc<Gpu>,
    precision: Precision,
    transfer: HostTransfer,
    places: Memory,
    gathered: Memory,
    sums: Specialised<(ReaderType, WriterType), SumArguments>,
    combinations: Specialised<(ReaderType, ReaderType, WriterType), CombineArguments>,
    gathers: Specialised<(ReaderType, WriterType), GatherArguments>,
}

impl GpuPasses {
    pub fn new(device: &Device, gpu: &Arc<Gpu>, precision: Precision) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            precision,
            transfer: HostTransfer::new(device)?,
            places: Memory::empty(device),
            gathered: Memory::empty(device),
            sums: Specialised::new(),
            combinations: Specialised::new(),
            gathers: Specialised::new(),
        })
    }
}

impl ChannelPasses for GpuPasses {
    fn sum_powers(
        &mut self,
        maps: Input<'_>,
        kept: usize,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let Self { ref gpu, precision, .. } = *self;
        let (maps, output) = along_memory(maps, output);
        let sizes = Sizes::of(&maps, &output, kept);
        let variant =
            (ReaderType::of(&maps, precision), WriterType::of(output.view(), function, precision));
        let kernel = self.sums.get(gpu, variant, sum_kernel)?;
        let writer = Writer::new(gpu, &output, function, precision);
        let threads = output.view().shape.iter().product();
        // SAFETY: both arrays were checked to have these sizes.
        unsafe { gpu.launch_over(kernel, threads, (Reader::new(gpu, &maps), writer, sizes)) }
    }

    fn combine(
        &mut self,
        maps: Input<'_>,
        weights: Input<'_>,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let Self { ref gpu, precision, .. } = *self;
        let (maps, output) = along_memory(maps, output);
        let [used, written, _] = weights.view().shape;
        let sizes = Sizes::of(&maps, &output, written);
        assert!(used <= sizes.read);
        let variant = (
            ReaderType::of(&maps, precision),
            ReaderType::of(&weights, precision),
            WriterType::of(output.view(), function, precision),
        );
        let kernel = self.combinations.get(gpu, variant, combine_kernel)?;
        let writer = Writer::new(gpu, &output, function, precision);
        let arguments = (Reader::new(gpu, &maps), Reader::new(gpu, &weights), writer, sizes);
        // SAFETY: the three arrays were checked to have these sizes.
        unsafe { gpu.launch_over(kernel, sizes.rows * sizes.columns * sizes.frames, arguments) }
    }

    fn gather(
        &mut self,
        maps: Input<'_>,
        channels: usize,
        places: &[[usize; 3]],
        cells: &mut [Complex64],
    ) -> Result<()> {
        assert_places_fit(&maps, channels, places, cells);
        if places.is_empty() {
            return Ok(());
        }
        let (gpu, count) = (&self.gpu, places.len());
        let (precision, function) = (Precision::Double, Unit::Complex.into());
        let indices =
            Input::from_bytes(ElementType::real(Scalar::U64), bytemuck::cast_slice(places));
        let places = self.transfer.upload(indices, &mut self.places)?.view().re.first.cast();
        let output =
            self.gathered.output(precision.complex(), [channels, count, 1], COLUMN_MAJOR)?;

        let variant =
            (ReaderType::of(&maps, precision), WriterType::of(output.view(), function, precision));
        let kernel = self.gathers.get(gpu, variant, gather_kernel)?;
        let writer = Writer::new(gpu, &output, function, precision);
        let arguments = (Reader::new(gpu, &maps), places, writer, channels, count);
        // SAFETY: every place was checked to lie inside the maps, and the output has a column for
        // each.
        unsafe { gpu.launch_over(kernel, channels * count, arguments) }?;

        let cells = ArrayViewMut2::from_shape((channels, count).f(), cells);
        self.transfer.download(output.into_input(), (&mut cells.expect("it was checked")).into())
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels() {
    use crate::device::cuda::assert_compiles;

    let variants = [(Precision::Single, 0), (Precision::Double, 1)].map(|(precision, layout)| {
        let readers = ReaderType::samples(precision);
        (readers[layout], readers[0], WriterType::samples(precision)[2 * layout])
    });
    assert_compiles(&variants.map(combine_kernel));
    assert_compiles(&variants.map(|(maps, _, output)| sum_kernel((maps, output))));
    assert_compiles(&variants.map(|(maps, _, output)| gather_kernel((maps, output))));
}
