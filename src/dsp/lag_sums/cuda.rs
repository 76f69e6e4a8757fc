//! Plans and launches the kernel of lagged sums, kernels/lag_sums.cu.

use std::sync::Arc;

use super::{Factors, LagSums, Parts, Table};
use crate::array::AnyOutput;
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, ReaderType, Specialised, TeamFft, Writer, WriterType,
    mirror,
};
use crate::device::stage::chunks;
use crate::dsp::Batches;
use crate::dsp::batches::Overlap;
use crate::dsp::batches::on_gpu::DelayedReader;

const TEAMS: usize = 3;
/// A buffer of this size for each team fits the shared memory of GPUs from sm_70 on.
const MOST_TRANSFORM_BYTES: usize = 16 << 10;
/// Few enough that one frame's parts fill a GPU, and enough to outweigh the inverse transform.
const SEGMENTS_IN_A_PART: usize = 8;
/// A thread's registers hold a segment, the sum of spectra and temporaries.
const MOST_REGISTERS: usize = 168;

/// What one launch sums. More lags than a transform holds are summed in pieces.
#[derive(Clone, Copy)]
#[repr(C)]
struct Piece {
    batches: Batches,
    parts_in_batch: usize,
    pages: usize,
    lags: usize,
    pitch: usize,
}
mirror!(Piece { batches, parts_in_batch, pages, lags, pitch });

type Variant = ([ReaderType; TEAMS], WriterType);
/// The three signals, the records, the sizes and the twiddle factors.
type Arguments = (DelayedReader, DelayedReader, DelayedReader, Writer, Piece, *mut u8);

pub(super) struct GpuParts {
    gpu: Arc<Gpu>,
    layout: GpuLayout,
    twiddles: Buffer,
    kernels: Specialised<Variant, Arguments>,
}

/// The sums, with the longest transform that a GPU has room for.
#[derive(Clone, Copy)]
struct GpuLayout {
    sums: LagSums,
    longest_transform: usize,
}

impl GpuLayout {
    fn new(properties: &GpuProperties, sums: LagSums) -> Self {
        let longest_transform = MOST_TRANSFORM_BYTES / sums.precision.complex().size();
        let usual = Self { sums, longest_transform };
        let fits = usual.shared_bytes() <= properties.max_shared_bytes_per_block;
        if fits { usual } else { Self { sums, longest_transform: longest_transform / 2 } }
    }

    fn piece_lags(&self) -> usize {
        self.sums.lags.min(self.longest_transform / 2)
    }

    fn overlap(&self) -> Overlap {
        Overlap::new(self.piece_lags(), self.sums.batches.longest(), self.longest_transform)
    }

    fn team_fft(&self) -> TeamFft {
        TeamFft::in_whole_warps(self.overlap().fft_len, self.sums.precision)
    }

    fn shared_bytes(&self) -> usize {
        TEAMS * self.team_fft().buffer_len() * self.sums.precision.complex().size()
    }

    fn kernel(
        &self,
        properties: &GpuProperties,
        (signals, records): Variant,
    ) -> KernelSpec<Arguments> {
        let [lagged, own, other] = signals;
        let fft = self.team_fft();
        let threads = TEAMS * fft.threads();
        let min_blocks =
            properties.blocks_sharing_registers(threads, fft.registers(3).min(MOST_REGISTERS));
        let instance = format!(
            "sum_lags<{}, {}, {SEGMENTS_IN_A_PART}, {min_blocks}, {lagged}, {own}, {other}, \
             {records}>",
            fft.c_type(false),
            self.overlap().hop(),
        );
        KernelSpec::new("lag_sums.cu", instance, threads, self.shared_bytes())
    }
}

impl GpuParts {
    pub fn new(gpu: &Arc<Gpu>, sums: LagSums) -> Result<Self> {
        let layout = GpuLayout::new(&gpu.properties, sums);
        let twiddles = layout.team_fft().twiddles(gpu)?;
        Ok(Self { gpu: gpu.clone(), layout, twiddles, kernels: Specialised::new() })
    }
}

impl Parts for GpuParts {
    fn len(&self) -> usize {
        SEGMENTS_IN_A_PART * self.layout.overlap().hop()
    }

    fn sum(&mut self, factors: Factors<'_>, mut records: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, layout, twiddles, kernels } = self;
        let LagSums { batches, lags: pitch, precision } = layout.sums;
        let function = Unit::Complex.into();
        let [_, parts_in_batch, count] = records.view().shape;
        let Factors { lagged, own, other } = factors;
        let signals = [lagged, own.unwrap_or(lagged), other.into()];
        let variant = (
            signals.map(|delayed| ReaderType::of(&delayed.signal, precision)),
            WriterType::of(records.view(), function, precision),
        );
        let kernel =
            kernels.get(gpu, variant, |variant| layout.kernel(&gpu.properties, variant))?;
        let [_, own, other] = signals.map(|signal| DelayedReader::new(gpu, signal));

        for lags in chunks(pitch, layout.piece_lags()) {
            let lagged = DelayedReader::new(gpu, lagged.skip(lags.start));
            let tables = records.slice(0, lags.start..Table::COUNT * pitch);
            let tables = Writer::new(gpu, &tables, function, precision);
            let pages = count / batches.count;
            let piece = Piece { batches, parts_in_batch, pages, lags: lags.len(), pitch };
            let arguments = (lagged, own, other, tables, piece, twiddles.first());
            // SAFETY: the pages were checked, the kernel keeps within each signal, and the twiddle
            // factors were made for this transform.
            unsafe { gpu.launch(kernel, parts_in_batch * count, arguments) }?;
        }
        Ok(())
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernel() {
    use crate::Precision::{Double, Single};

    let properties = GpuProperties::small().emulating("gtx1080").unwrap();
    let cases = [(Single, 64, 1 << 20, [0; 3]), (Double, 4096, 1 << 20, [0, 1, 2])];
    let kernels = cases.map(|(precision, lags, samples, readers)| {
        let readers = readers.map(|index| ReaderType::samples(precision)[index]);
        let sums = LagSums { batches: Batches::counted(samples, 1), lags, precision };
        GpuLayout::new(&properties, sums)
            .kernel(&properties, (readers, WriterType::samples(precision)[0]))
    });
    assert!(
        kernels.iter().all(|kernel| kernel.shared_bytes <= properties.max_shared_bytes_per_block)
    );
    crate::device::cuda::assert_compiles(&kernels);
}
