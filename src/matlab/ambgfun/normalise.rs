//! Scales each signal to an energy of 1, and moves it in frequency. All arithmetic is in double
//! precision.

use std::f64::consts::TAU;

use num_complex::Complex64;

use crate::array::{AnyOutput, Float, Input, Precision, with_float};
use crate::base::error::Result;
use crate::device::stage::{Stage, chunks};
use crate::device::{Backend, Device};

/// The samples that are converted at a time. Summing run by run also keeps rounding from growing
/// with the length.
const RUN: usize = 256;

/// From samples × 1 × pages to the same in dense complex columns, times
/// `e^(j2π·cycles_per_sample·n)`.
pub(super) fn stage(
    device: &Device,
    precision: Precision,
    cycles_per_sample: f64,
) -> Box<dyn Stage> {
    match device.backend() {
        Backend::Cpu => Box::new(CpuNormalise { precision, cycles_per_sample }),
        #[cfg(feature = "cuda")]
        Backend::Gpu(gpu) => Box::new(cuda::CudaNormalise::new(gpu, precision, cycles_per_sample)),
    }
}

/// A signal's L2 norm as `peak · relative`, whose squares neither overflow nor vanish.
#[derive(Clone, Copy)]
pub(in crate::matlab) struct Norm {
    peak: f64,
    relative: f64,
}

impl Norm {
    /// Of one page of a signal on the host.
    pub fn of(signal: &Input<'_>, page: usize) -> Self {
        let mut peak = f64::MIN_POSITIVE;
        let mut energy = 0.0;
        for_each_run(signal, page, |_, run| {
            peak = run.iter().fold(peak, |peak, z| peak.max(z.re.abs()).max(z.im.abs()));
        });
        for_each_run(signal, page, |_, run| {
            energy += run.iter().map(|z| (z / peak).norm_sqr()).sum::<f64>()
        });
        Self { peak, relative: energy.sqrt() }
    }

    pub fn value(self) -> f64 {
        self.peak * self.relative
    }

    /// A signal of zeros stays as it is.
    fn divide(self, z: Complex64) -> Complex64 {
        if self.relative == 0.0 { z } else { z / self.peak / self.relative }
    }
}

fn for_each_run(signal: &Input<'_>, page: usize, mut visit: impl FnMut(usize, &mut [Complex64])) {
    let mut buffer = [Complex64::ZERO; RUN];
    for samples in chunks(signal.view().shape[0], RUN) {
        let run = &mut buffer[..samples.len()];
        signal.read_run([samples.start, 0, page], run);
        visit(samples.start, run);
    }
}

struct CpuNormalise {
    precision: Precision,
    cycles_per_sample: f64,
}

impl CpuNormalise {
    /// Whole cycles are taken off before the product is rounded, so late samples keep their phase.
    fn carrier(&self, n: usize) -> Complex64 {
        let rate = self.cycles_per_sample;
        let n = n as f64;
        if rate == 0.0 {
            Complex64::ONE
        } else {
            Complex64::cis(TAU * rate.mul_add(n, -(rate * n).round()))
        }
    }
}

impl Stage for CpuNormalise {
    fn run(&mut self, signals: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        for page in 0..output.view().shape[2] {
            let norm = Norm::of(&signals[0], page);
            for_each_run(&signals[0], page, |first, run| {
                (first..).zip(&mut *run).for_each(|(n, z)| *z = norm.divide(*z) * self.carrier(n));
                with_float!(self.precision, T => {
                    output.write_run([first, 0, page], run, T::of_complex);
                });
            });
        }
        Ok(())
    }
}

/// Launches kernels/normalise.cu.
#[cfg(feature = "cuda")]
mod cuda {
    use std::sync::Arc;

    use crate::array::{AnyOutput, Input, Precision};
    use crate::base::error::Result;
    use crate::device::cuda::{
        Gpu, KernelSpec, Reader, ReaderType, Specialised, c_type, run_address,
    };
    use crate::device::stage::Stage;

    /// One block reads a whole signal, so it is as large as blocks get.
    const THREADS: usize = 1024;

    /// The signals, the output, its pages and the cycles for each sample.
    type Arguments = (Reader, *mut u8, usize, f64);

    pub struct CudaNormalise {
        gpu: Arc<Gpu>,
        precision: Precision,
        cycles_per_sample: f64,
        kernels: Specialised<ReaderType, Arguments>,
    }

    fn kernel(precision: Precision, signals: ReaderType) -> KernelSpec<Arguments> {
        let instance = format!("normalise<{THREADS}, {}, {signals}>", c_type(precision.scalar()));
        KernelSpec::new("normalise.cu", instance, THREADS, 0)
    }

    impl CudaNormalise {
        pub fn new(gpu: &Arc<Gpu>, precision: Precision, cycles_per_sample: f64) -> Self {
            Self { gpu: gpu.clone(), precision, cycles_per_sample, kernels: Specialised::new() }
        }
    }

    impl Stage for CudaNormalise {
        fn run(&mut self, signals: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
            let Self { ref gpu, precision, cycles_per_sample, ref mut kernels } = *self;
            let reader = ReaderType::of(&signals[0], Precision::Double);
            let kernel = kernels.get(gpu, reader, |reader| kernel(precision, reader))?;
            assert_eq!(signals[0].view().shape, output.view().shape);
            let pages = output.view().shape[2];
            let first = run_address(gpu, &output, precision.complex());
            let arguments = (Reader::new(gpu, &signals[0]), first, pages, cycles_per_sample);
            // SAFETY: the output is one run with the signals' shape, and the reader is theirs.
            unsafe { gpu.launch(kernel, pages, arguments) }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_kernel() {
        let [paired, split, _] = ReaderType::samples(Precision::Double);
        crate::device::cuda::assert_compiles(&[
            kernel(Precision::Single, paired),
            kernel(Precision::Double, split),
        ]);
    }
}
