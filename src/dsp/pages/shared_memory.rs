//! Launches kernels/pages.cu, which transforms pages that fit in a GPU's shared memory.

use std::f64::consts::TAU;
use std::sync::Arc;

use num_complex::Complex64;

use super::Pages;
use crate::array::{AnyOutput, Input, collected};
use crate::base::error::Result;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, PageFft, Reader, Specialised, Writer, c_type,
};
use crate::dsp::columns::operands::{Arrays, Neighbours, Tables, Weighting};

/// The pages, the output and its frames.
type Arguments = (Reader, Writer, usize, Tables);

pub(super) struct InSharedMemory {
    gpu: Arc<Gpu>,
    fft: PageFft,
    weights: [Buffer; 2],
    fft_tables: [Buffer; 2],
    kernel: Specialised<(), Arguments>,
    channels: usize,
    arrays: Arrays,
}

fn plan(properties: &GpuProperties, pages: &Pages, channels: usize) -> Option<PageFft> {
    let Pages { first, second } = pages;
    let fft = PageFft::new(properties, [first.nfft, second.nfft], first.precision, channels > 1);
    fft.filter(|_| !second.inverse)
}

fn kernel(
    properties: &GpuProperties,
    pages: &Pages,
    fft: &PageFft,
    channels: usize,
    arrays: &Arrays,
) -> KernelSpec<Arguments> {
    let range = pages.first.c_type(Weighting::Own, 0);
    let doppler =
        pages.second.c_type(if fft.parts == 1 { Weighting::Own } else { Weighting::Complex }, 0);
    let instance = format!(
        "transform_pages<PageFft<{}, {range}, {doppler}, {}, {}>, {channels}, {}, {}, {}, {}>",
        c_type(pages.first.precision.scalar()),
        pages.differences(),
        fft.c_arguments(),
        fft.threads,
        fft.min_blocks(properties),
        arrays.reader,
        arrays.writer
    );
    KernelSpec::new("pages.cu", instance, fft.threads, fft.shared_bytes())
}

/// Each part's weights include the twiddle factors that move its bins to those of the transform.
fn doppler_weights(gpu: &Arc<Gpu>, Pages { second, .. }: &Pages, parts: usize) -> Result<Buffer> {
    if parts == 1 {
        return second.weights_on(gpu);
    }
    let weight = |index: usize| {
        let (part, row) = (index / second.rows, index % second.rows);
        let turns = (part * row % second.nfft) as f64 / second.nfft as f64;
        Complex64::from_polar(second.weights.as_ref().map_or(1.0, |all| all[row]), -TAU * turns)
    };
    let table = collected((0..parts * second.rows).map(weight))?;
    Buffer::of_reals(gpu, bytemuck::cast_slice(&table), second.precision)
}

impl InSharedMemory {
    /// With several `channels` it sums their powers. `None` unless the pages fit, and the samples
    /// and the range bins are neighbours in the `arrays`.
    pub fn new(
        gpu: &Arc<Gpu>,
        pages: &Pages,
        channels: usize,
        arrays: Arrays,
    ) -> Result<Option<Self>> {
        let neighbours = [arrays.input.neighbours, arrays.output.neighbours];
        let fft = plan(&gpu.properties, pages, channels);
        let Some(fft) = fft.filter(|_| neighbours == [Neighbours::Rows, Neighbours::Columns])
        else {
            return Ok(None);
        };
        Ok(Some(Self {
            gpu: gpu.clone(),
            fft,
            weights: [pages.first.weights_on(gpu)?, doppler_weights(gpu, pages, fft.parts)?],
            fft_tables: fft.tables(gpu)?,
            kernel: Specialised::new(),
            channels,
            arrays,
        }))
    }

    /// It has to be made for these `pages` and for such arrays.
    pub fn run(&mut self, pages: &Pages, input: Input<'_>, output: AnyOutput<'_>) -> Result<()> {
        let Self { ref gpu, ref fft, ref arrays, channels, .. } = *self;
        pages.assert_shapes(&input, &output, channels);
        let kernel =
            self.kernel.get(gpu, (), |()| kernel(&gpu.properties, pages, fft, channels, arrays))?;
        let tables = Tables::new(self.weights.each_ref(), &self.fft_tables, None);
        let writer = Writer::new(gpu, &output, pages.second.function, pages.second.precision);
        let frames = output.view().shape[2];
        let blocks = (frames * fft.parts).min(kernel.resident_blocks);
        // SAFETY: the shapes were checked, and the kernel and the tables were made for such arrays.
        unsafe { gpu.launch(kernel, blocks, (Reader::new(gpu, &input), writer, frames, tables)) }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    use crate::Precision;
    use crate::dsp::Columns;

    let properties = GpuProperties::small();
    let of_size = |[samples, chirps]: [usize; 2], channels, precision| {
        let second = Columns::plain(chirps - 1, samples, chirps, precision);
        let pages = Pages::new(Columns::plain(samples, chirps - 1, samples, precision), second);
        let fft = plan(&properties, &pages, channels).unwrap();
        kernel(&properties, &pages, &fft, channels, &Arrays::samples(precision)[0])
    };
    let kernels =
        [of_size([20, 12], 1, Precision::Double), of_size([128, 64], 3, Precision::Single)];
    crate::device::cuda::assert_compiles(&kernels);
}
