//! The passes on a GPU. See kernels/passes.cu.

use std::sync::Arc;

use ndarray::aview_mut1;
use num_complex::Complex64;

use super::{Correction, Moments, Passes, PeakAndEnergy, assert_factors_fit};
use crate::array::{AnyOutput, Input, Output, Precision, zeros};
use crate::base::error::Result;
use crate::base::values::{CellFunction, Unit};
use crate::device::cuda::{
    Buffer, Gpu, KernelSpec, PLAIN_THREADS, Reader, ReaderType, Specialised, TeamFft, Writer,
    WriterType, mirror, run_address,
};
use crate::device::stage::chunks;
use crate::device::{Device, HostTransfer};

const FILE: &str = "passes.cu";
const SHIFTS_IN_A_LAUNCH: usize = 16;
const SUMS_IN_A_WARP: usize = 4;
/// The thread blocks of `peak_and_energy`. They are few, because the host adds up their warps'
/// results.
const PEAK_BLOCKS: usize = 128;
const PEAK_WARPS: usize = PEAK_BLOCKS * PLAIN_THREADS / TeamFft::WARP;

/// A [`PeakAndEnergy`] as one warp writes it.
#[derive(Clone, Copy)]
#[repr(C)]
struct WarpPeakAndEnergy {
    energy: f64,
    peak_power: f64,
    peak_index: f64,
}
mirror!(WarpPeakAndEnergy { energy, peak_power, peak_index });

/// The frequency shifts of some pages, in cycles per sample. They are a kernel argument, so they
/// need no upload.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shifts {
    turns: [f64; SHIFTS_IN_A_LAUNCH],
    pages: usize,
}
mirror!(Shifts { turns, pages });

mirror!(Correction { offset, image });
mirror!(Moments { sum, squares, step_squares, energy, step_energy });

/// The signal, the output, its length, the delay, the shifts and the correction.
type ShiftArguments = (Reader, Writer, usize, i64, Shifts, Correction);
/// The cells to read and to write, both factors, the columns, and the imaginary parts' sign.
type MultiplyArguments = (Reader, Writer, Reader, Reader, usize, f64);
/// The signal, where the moments go, and the length of a run.
type MomentsArguments = (Reader, *mut Moments, usize);
/// The cells, where results go, and the cells' columns and pages.
type CellArguments<Results> = (Reader, Results, usize, usize);

fn shift_kernel(
    (signal, output, corrects): (ReaderType, WriterType, bool),
) -> KernelSpec<ShiftArguments> {
    KernelSpec::plain(FILE, format!("shift_signal<{signal}, {output}, {corrects}>"))
}

fn multiply_kernel((cells, output): (ReaderType, WriterType)) -> KernelSpec<MultiplyArguments> {
    KernelSpec::plain(FILE, format!("multiply_cells<{cells}, {output}>"))
}

fn moments_kernel(signal: ReaderType) -> KernelSpec<MomentsArguments> {
    KernelSpec::plain(FILE, format!("sum_moments<{signal}>"))
}

fn map_kernel((cells, output): (ReaderType, WriterType)) -> KernelSpec<CellArguments<Writer>> {
    KernelSpec::plain(FILE, format!("map_cells<{cells}, {output}>"))
}

fn sum_kernel(cells: ReaderType) -> KernelSpec<CellArguments<*mut Complex64>> {
    KernelSpec::plain(FILE, format!("sum_columns<{cells}>"))
}

fn peak_kernel(cells: ReaderType) -> KernelSpec<CellArguments<*mut WarpPeakAndEnergy>> {
    KernelSpec::plain(FILE, format!("peak_and_energy<{cells}>"))
}

pub(super) struct GpuPasses {
    device: Device,
    gpu: Arc<Gpu>,
    precision: Precision,
    shift: Specialised<(ReaderType, WriterType, bool), ShiftArguments>,
    multiply: Specialised<(ReaderType, WriterType), MultiplyArguments>,
    moments: Specialised<ReaderType, MomentsArguments>,
    map: Specialised<(ReaderType, WriterType), CellArguments<Writer>>,
    sum: Specialised<ReaderType, CellArguments<*mut Complex64>>,
    peak_and_energy: Specialised<ReaderType, CellArguments<*mut WarpPeakAndEnergy>>,
    /// The partial results of a reduction, before they are downloaded.
    answers: Buffer,
    /// Made when the first result is downloaded.
    transfer: Option<HostTransfer>,
}

impl GpuPasses {
    pub fn new(device: &Device, gpu: &Arc<Gpu>, precision: Precision) -> Self {
        Self {
            device: device.clone(),
            gpu: gpu.clone(),
            precision,
            shift: Specialised::new(),
            multiply: Specialised::new(),
            moments: Specialised::new(),
            map: Specialised::new(),
            sum: Specialised::new(),
            peak_and_energy: Specialised::new(),
            answers: Buffer::empty(gpu),
            transfer: None,
        }
    }

    fn download_answers(&mut self, bytes: &mut [u8]) -> Result<()> {
        let transfer = match &mut self.transfer {
            Some(transfer) => transfer,
            empty => empty.insert(HostTransfer::new(&self.device)?),
        };
        transfer.download(self.answers.bytes(bytes.len()), Output::from(aview_mut1(bytes)).any)
    }
}

impl Passes for GpuPasses {
    fn shift(
        &mut self,
        signal: Input<'_>,
        correction: Option<Correction>,
        delay: i64,
        turns: &[f64],
        mut output: AnyOutput<'_>,
    ) -> Result<()> {
        let Self { ref gpu, precision, .. } = *self;
        let function = Unit::Complex.into();
        let len = output.view().shape[0];
        assert_eq!(output.view().shape, [len, 1, turns.len()]);
        crate::dsp::assert_holds(&signal, [0, 1, 1]);
        let reader_type = ReaderType::of(&signal, precision);
        let writer_type = WriterType::of(output.view(), function, precision);
        let variant = (reader_type, writer_type, correction.is_some());
        let kernel = self.shift.get(gpu, variant, shift_kernel)?;
        let reader = Reader::new(gpu, &signal);
        let warps_in_page = len.div_ceil(TeamFft::WARP * TeamFft::WARP);
        for pages in chunks(turns.len(), SHIFTS_IN_A_LAUNCH) {
            let mut shifts = Shifts { turns: [0.0; SHIFTS_IN_A_LAUNCH], pages: pages.len() };
            shifts.turns[..pages.len()].copy_from_slice(&turns[pages.clone()]);
            let writer = Writer::new(gpu, &output.slice(2, pages), function, precision);
            let threads = shifts.pages * warps_in_page * TeamFft::WARP;
            let arguments = (reader, writer, len, delay, shifts, correction.unwrap_or_default());
            // SAFETY: each page holds `len` samples, and the kernel keeps within the signal.
            unsafe { gpu.launch_over(kernel, threads, arguments) }?;
        }
        Ok(())
    }

    fn map(
        &mut self,
        cells: Input<'_>,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        // Neighbouring threads take neighbouring rows, which should be neighbours in memory.
        if cells.view().is_row_major() && output.view().is_row_major() {
            return self.map(cells.swap_axes(0, 1), function, output.swap_axes(0, 1));
        }
        let Self { ref gpu, precision, .. } = *self;
        let shape @ [rows, columns, pages] = cells.view().shape;
        assert_eq!(shape, output.view().shape);
        let reader_type = ReaderType::of(&cells, precision);
        let writer_type = WriterType::of(output.view(), function, precision);
        let kernel = self.map.get(gpu, (reader_type, writer_type), map_kernel)?;
        let reader = Reader::new(gpu, &cells);
        let writer = Writer::new(gpu, &output, function, precision);
        // SAFETY: both arrays have this shape.
        unsafe { gpu.launch_over(kernel, rows * columns * pages, (reader, writer, columns, pages)) }
    }

    fn multiply(
        &mut self,
        cells: AnyOutput<'_>,
        conjugates: bool,
        factors: Input<'_>,
        row_factors: Input<'_>,
    ) -> Result<()> {
        let Self { ref gpu, precision, .. } = *self;
        assert_factors_fit(&cells, &factors, &row_factors);
        let function = Unit::Complex.into();
        let [rows, columns, _] = cells.view().shape;
        let inputs = [cells.as_input(), factors, row_factors];
        let reader_type = ReaderType::of(&factors, precision);
        assert!(inputs.iter().all(|input| ReaderType::of(input, precision) == reader_type));
        let writer_type = WriterType::of(cells.view(), function, precision);
        let kernel = self.multiply.get(gpu, (reader_type, writer_type), multiply_kernel)?;
        let [reader, own, of_rows] = inputs.map(|input| Reader::new(gpu, &input));
        let writer = Writer::new(gpu, &cells, function, precision);
        let sign = if conjugates { -1.0 } else { 1.0 };
        // SAFETY: the shapes were checked, and a thread writes only the cell that it has read.
        unsafe {
            gpu.launch_over(kernel, rows * columns, (reader, writer, own, of_rows, columns, sign))
        }
    }

    fn moments(&mut self, signal: Input<'_>, run_len: usize) -> Result<Vec<Moments>> {
        let gpu = &self.gpu;
        crate::dsp::assert_holds(&signal, [1, 1, 1]);
        let reader_type = ReaderType::of(&signal, self.precision);
        let kernel = self.moments.get(gpu, reader_type, moments_kernel)?;
        let mut moments: Vec<Moments> = zeros(signal.view().shape[0].div_ceil(run_len))?;
        self.answers.reserve(size_of_val(&moments[..]))?;
        let arguments = (Reader::new(gpu, &signal), self.answers.first().cast(), run_len);
        // SAFETY: the buffer has room for each run's moments.
        unsafe { gpu.launch_over(kernel, moments.len() * TeamFft::WARP, arguments) }?;
        self.download_answers(bytemuck::cast_slice_mut(&mut moments))?;
        Ok(moments)
    }

    fn sum_columns(&mut self, cells: Input<'_>, sums: AnyOutput<'_>) -> Result<()> {
        let gpu = &self.gpu;
        let [_, columns, pages] = cells.view().shape;
        assert_eq!(sums.view().shape, [columns * pages, 1, 1]);
        let kernel = self.sum.get(gpu, ReaderType::of(&cells, Precision::Double), sum_kernel)?;
        let sums = run_address(gpu, &sums, Precision::Double.complex()).cast();
        let arguments = (Reader::new(gpu, &cells), sums, columns, pages);
        let threads = (columns * pages).div_ceil(SUMS_IN_A_WARP) * TeamFft::WARP;
        // SAFETY: the sums are one run, with a cell for each column.
        unsafe { gpu.launch_over(kernel, threads, arguments) }
    }

    fn peak_and_energy(&mut self, cells: Input<'_>) -> Result<PeakAndEnergy> {
        let gpu = &self.gpu;
        let reader_type = ReaderType::of(&cells, Precision::Double);
        let kernel = self.peak_and_energy.get(gpu, reader_type, peak_kernel)?;
        self.answers.reserve(PEAK_WARPS * size_of::<WarpPeakAndEnergy>())?;
        let [_, columns, pages] = cells.view().shape;
        let arguments = (Reader::new(gpu, &cells), self.answers.first().cast(), columns, pages);
        // SAFETY: the buffer has a result for each warp of this many blocks.
        unsafe { gpu.launch(kernel, PEAK_BLOCKS, arguments) }?;

        let mut found = [[0.0f64; 3]; PEAK_WARPS];
        self.download_answers(bytemuck::cast_slice_mut(&mut found))?;
        let partials = found.map(|[energy, peak_power, index]| PeakAndEnergy {
            energy,
            peak_power,
            peak_index: index as usize,
        });
        Ok(partials.into_iter().fold(PeakAndEnergy::NOTHING, PeakAndEnergy::add))
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels() {
    use crate::device::cuda::assert_compiles;

    let [cells, split, _] = ReaderType::samples(Precision::Double);
    let [complex, _, mask, _] = WriterType::samples(Precision::Double);
    let single = Precision::Single;
    let narrow = (ReaderType::samples(single)[0], WriterType::samples(single)[0]);
    assert_compiles(&[(split, complex, false), (narrow.0, narrow.1, true)].map(shift_kernel));
    assert_compiles(&[multiply_kernel(narrow)]);
    assert_compiles(&[moments_kernel(narrow.0)]);
    assert_compiles(&[map_kernel((cells, mask))]);
    assert_compiles(&[sum_kernel(cells)]);
    assert_compiles(&[peak_kernel(split)]);
}
