//! Plans and launches the filter kernel, kernels/filter.cu.

use std::sync::Arc;

use ndarray::aview_mut1;
use num_complex::Complex64;

use super::{Filter, Filtered, Subtractor};
use crate::array::{AnyOutput, COLUMN_MAJOR, Output, Precision, Shape, zeros};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, Reader, ReaderType, Specialised, TeamFft, Writer,
    WriterType, mirror, run_address,
};
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::batches::on_gpu::DelayedReader;
use crate::dsp::{Batches, Passes, passes};

/// How a run is cut into transforms.
#[derive(Clone, Copy)]
#[repr(C)]
struct Segments {
    batches: Batches,
    in_batch: usize,
    in_page: usize,
    pages: usize,
    energies: *mut u8,
}
mirror!(Segments { batches, in_batch, in_page, pages, energies });

/// The signal, the taps and the base, and then the output.
type Variant = ([ReaderType; 3], WriterType);
/// The signal, the taps, the base, the output, the segments and the twiddle factors.
type Arguments = (DelayedReader, Reader, Reader, Writer, Segments, *mut u8);

pub(super) struct GpuFilter {
    gpu: Arc<Gpu>,
    filter: Filter,
    twiddles: Buffer,
    kernels: Specialised<Variant, Arguments>,
    /// The energy before and after the last subtraction, as the parts of a complex number, for each
    /// warp of each segment.
    energies: Memory,
    energies_shape: Shape,
    totals: Memory,
    passes: Box<dyn Passes>,
    transfer: HostTransfer,
}

impl Filter {
    fn team_fft(&self) -> TeamFft {
        TeamFft::in_whole_warps(self.overlap().fft_len, self.precision)
    }

    fn kernel(
        &self,
        properties: &GpuProperties,
        (inputs, output): Variant,
    ) -> KernelSpec<Arguments> {
        /// No GPU runs fewer blocks on a multiprocessor.
        const MOST_BLOCKS: usize = 16;

        let [signal, taps, base] = inputs;
        let fft = self.team_fft();
        let hop = self.hop();
        let c_type = fft.c_type(false);
        let shared_bytes = fft.buffer_len() * self.precision.complex().size();
        let registers = fft.registers(3);
        let min_blocks =
            properties.blocks_sharing_registers(fft.threads(), registers).min(MOST_BLOCKS);
        let instance = format!(
            "subtract_filtered<{c_type}, {hop}, {min_blocks}, {signal}, {taps}, {base}, {output}>"
        );
        KernelSpec::new("filter.cu", instance, fft.threads(), shared_bytes)
    }
}

impl GpuFilter {
    pub fn new(device: &Device, gpu: &Arc<Gpu>, filter: Filter) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            filter,
            twiddles: filter.team_fft().twiddles(gpu)?,
            kernels: Specialised::new(),
            energies: Memory::empty(device),
            energies_shape: [0; 3],
            totals: Memory::empty(device),
            passes: passes(device, filter.precision),
            transfer: HostTransfer::new(device)?,
        })
    }
}

impl Subtractor for GpuFilter {
    fn subtract(&mut self, filtered: Filtered<'_>, output: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, filter, twiddles, kernels, .. } = self;
        filter.assert_shapes(&filtered, &output);
        let Filtered { signal, batches, taps, base } = filtered;
        let precision = filter.precision;
        let function = Unit::Complex.into();
        // The kernel reads a cell of the base only to write that cell, so they may be one array.
        let base = base.unwrap_or(output.as_input());
        let variant = (
            [signal.signal, taps, base].map(|input| ReaderType::of(&input, precision)),
            WriterType::of(output.view(), function, precision),
        );
        let kernel =
            kernels.get(gpu, variant, |variant| filter.kernel(&gpu.properties, variant))?;

        let pages = output.view().shape[2];
        let in_batch = batches.len.div_ceil(filter.hop());
        let in_page = (batches.count - 1) * in_batch + batches.longest().div_ceil(filter.hop());
        self.energies_shape = [in_page * filter.team_fft().threads() / TeamFft::WARP, 1, pages];
        let element = precision.complex();
        let energies = self.energies.output(element, self.energies_shape, COLUMN_MAJOR)?;
        let energies = run_address(gpu, &energies, element);
        let arguments = (
            DelayedReader::new(gpu, signal),
            Reader::new(gpu, &taps),
            Reader::new(gpu, &base),
            Writer::new(gpu, &output, function, precision),
            Segments { batches, in_batch, in_page, pages, energies },
            twiddles.first(),
        );
        let blocks = kernel.resident_blocks.min(in_page * pages);
        // SAFETY: the shapes were checked, each warp of each segment has room for its energies,
        // and the twiddle factors were made for this transform.
        unsafe { gpu.launch(kernel, blocks, arguments) }
    }

    fn energies(&mut self) -> Result<Vec<[f64; 2]>> {
        let shape @ [.., pages] = self.energies_shape;
        let energies =
            self.energies.output(self.filter.precision.complex(), shape, COLUMN_MAJOR)?;
        let wide = Precision::Double.complex();
        let mut totals = self.totals.output(wide, [pages, 1, 1], COLUMN_MAJOR)?;
        self.passes.sum_columns(energies.into_input(), totals.reborrow())?;
        let mut on_host: Vec<[f64; 2]> = zeros(pages)?;
        let cells: &mut [Complex64] = bytemuck::cast_slice_mut(&mut on_host);
        self.transfer.download(totals.into_input(), Output::from(aview_mut1(cells)).any)?;
        Ok(on_host)
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    let properties = GpuProperties::small();
    let cases = [
        (Precision::Single, 64, 1 << 20, [0; 3]),
        (Precision::Single, 3, 40, [1, 0, 0]),
        (Precision::Double, Filter::MAX_TAPS, 1 << 20, [2, 0, 1]),
    ];
    let kernels = cases.map(|(precision, taps, len, inputs)| {
        let inputs = inputs.map(|index| ReaderType::samples(precision)[index]);
        Filter { taps, len, precision }
            .kernel(&properties, (inputs, WriterType::samples(precision)[0]))
    });
    assert!(
        kernels.iter().all(|kernel| kernel.shared_bytes <= properties.max_shared_bytes_per_block)
    );
    crate::device::cuda::assert_compiles(&kernels);
}
