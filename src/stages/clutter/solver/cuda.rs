//! Solves fits on a GPU, each in one thread block. See kernels/normal_equations.cu.

use std::sync::Arc;

use ndarray::aview_mut1;
use num_complex::Complex64;

use super::{Apply, Solver};
use crate::array::{COLUMN_MAJOR, Input, Output, Precision, reserve};
use crate::base::error::Result;
use crate::device::cuda::{
    Buffer, Gpu, KernelSpec, Reader, Specialised, c_type, mirror, run_address,
};
use crate::device::{Backend, Device, HostTransfer, Memory};
use crate::stages::clutter::Model;
use crate::stages::clutter::equations::least_load;
use crate::stages::clutter::gain::Sizes;
use crate::stages::clutter::model::{STEPS_IN_WINDOW, weight_at};

/// The block size that the kernel's `Equations` assumes.
const THREADS: usize = 256;
/// The matrix for more taps would not fit in a block's registers.
const MOST_TAPS: usize = 144;

#[derive(Clone, Copy)]
#[repr(C)]
struct Fits {
    count: usize,
    in_frame: usize,
    least_load: f64,
    weights: [f64; STEPS_IN_WINDOW],
}
mirror!(Fits { count, in_frame, least_load, weights });
mirror!(Sizes { of_auto, of_cross });

/// The tables, where the taps and the sizes go, and the fits.
type Arguments = (Reader, *mut u8, *mut Sizes, Fits);

fn kernel(model: &Model, precision: Precision) -> KernelSpec<Arguments> {
    let taps = model.taps;
    let real = c_type(precision.scalar());
    let instance = format!("solve_fits<{real}, {taps}, {}>", model.reach());
    // The triangle, the right-hand side, and a cell for the energy.
    let shared_bytes = (taps * (taps + 3) / 2 + 1) * size_of::<Complex64>();
    KernelSpec::new("normal_equations.cu", instance, THREADS, shared_bytes)
}

pub(super) struct GpuSolver {
    gpu: Arc<Gpu>,
    model: Model,
    precision: Precision,
    kernels: Specialised<(), Arguments>,
    taps: Memory,
    sizes: Buffer,
    downloaded: Vec<Sizes>,
    transfer: HostTransfer,
}

impl GpuSolver {
    /// `None` on the CPU, for a model with Doppler shifts, and for a fit too large for one thread
    /// block.
    pub fn new(model: Model, precision: Precision, device: &Device) -> Result<Option<Self>> {
        let Backend::Gpu(gpu) = device.backend() else { return Ok(None) };
        let fits =
            kernel(&model, precision).shared_bytes <= gpu.properties.max_shared_bytes_per_block;
        if !fits || model.taps > MOST_TAPS || model.max_shift > 0 {
            return Ok(None);
        }
        Ok(Some(Self {
            gpu: gpu.clone(),
            model,
            precision,
            kernels: Specialised::new(),
            taps: Memory::empty(device),
            sizes: Buffer::empty(gpu),
            downloaded: Vec::new(),
            transfer: HostTransfer::new(device)?,
        }))
    }
}

impl Solver for GpuSolver {
    fn solve(&mut self, tables: Input<'_>, apply: Apply<'_>) -> Result<&[Sizes]> {
        let Self { ref gpu, model, precision, .. } = *self;
        let kernel = self.kernels.get(gpu, (), |()| kernel(&model, precision))?;
        assert!(tables.view().element == Precision::Double.complex() && tables.view().is_one_run());
        let count = model.count_fits(tables.view().shape[0]);
        let in_frame = model.batches;
        let shape = [model.taps, in_frame, count / in_frame];
        let taps = self.taps.output(precision.complex(), shape, COLUMN_MAJOR)?;
        self.sizes.reserve(count * size_of::<Sizes>())?;
        self.downloaded.clear();
        reserve(&mut self.downloaded, count)?;
        self.downloaded.resize(count, Sizes { of_auto: 1.0, of_cross: 1.0 });

        let weights = std::array::from_fn(weight_at);
        let arguments = (
            Reader::new(gpu, &tables),
            run_address(gpu, &taps, precision.complex()),
            self.sizes.first().cast(),
            Fits { count, in_frame, least_load: least_load(precision), weights },
        );
        // SAFETY: the tables are one run that holds `count` fits, and the rest has room for them.
        unsafe { gpu.launch(kernel, count, arguments) }?;

        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.downloaded);
        let (sizes, on_host) = (self.sizes.bytes(bytes.len()), Output::from(aview_mut1(bytes)).any);
        self.transfer.download_during(sizes, on_host, || apply(taps.into_input()))?;
        Ok(&self.downloaded)
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    let model = |taps| Model::new(1 << 16, 0, taps, 1, 0).unwrap();
    crate::device::cuda::assert_compiles(&[
        kernel(&model(64), Precision::Single),
        kernel(&model(1), Precision::Single),
        kernel(&model(87).sliding(4096).unwrap(), Precision::Double),
    ]);
}
