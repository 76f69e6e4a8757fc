//! Plans and launches the fused correlation kernels.

use std::sync::Arc;

use super::{Correlation, Segments};
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, Reader, ReaderType, Specialised, TeamFft, Writer,
    WriterType,
};
use crate::device::stage::Stage;

/// A thread holds the two segments and their sum.
const ARRAYS_IN_REGISTERS: usize = 3;
/// Teams for shorter transforms would read too little of a cache line at a time.
const MIN_FFT_LEN: usize = 128;

/// Both signals, the transposed output, its pages and the twiddle factors.
type Arguments = (Reader, Reader, Writer, usize, *mut u8);

/// How a correlation is laid out on a GPU.
#[derive(Clone, Copy, Debug)]
struct GpuLayout {
    correlation: Correlation,
    segments: Segments,
    fft: TeamFft,
}

/// What is known only when the arrays are.
#[derive(Clone, Copy, PartialEq)]
struct Variant {
    inputs: [ReaderType; 2],
    output: WriterType,
    team_work: TeamWork,
}

/// How teams share out a row.
#[derive(Clone, Copy, PartialEq)]
enum TeamWork {
    /// This many teams take its segments in turn: kernels/correlation.cu.
    Crew(usize),
    /// One team takes each signal: kernels/correlation_pairs.cu. A thread gets this many registers.
    Pair { registers: usize },
}

impl GpuLayout {
    /// The cheapest cut whose transform fits the GPU.
    fn choose(properties: &GpuProperties, correlation: Correlation) -> Option<Self> {
        let candidates = correlation.segmentations(MIN_FFT_LEN..=TeamFft::MAX_LEN);
        candidates
            .map(|segments| Self {
                correlation,
                segments,
                fft: TeamFft::new(segments.fft_len, correlation.precision),
            })
            .filter(|layout| layout.fits(properties, layout.fft.teams_in_block()))
            .min_by_key(Self::cost)
    }

    /// About the instructions for one row: three for each level of each point, and more for each
    /// pass.
    fn cost(&self) -> usize {
        self.segments.points() * (3 * self.fft.len.ilog2() as usize + 6 * self.fft.passes())
    }

    fn shared_bytes(&self, teams: usize) -> usize {
        teams * self.fft.buffer_len() * self.fft.precision.complex().size()
    }

    fn fits(&self, properties: &GpuProperties, teams: usize) -> bool {
        properties.fits(
            teams * self.fft.threads(),
            self.fft.registers(ARRAYS_IN_REGISTERS),
            self.shared_bytes(teams),
        )
    }

    /// More teams share a row for as long as the GPU would otherwise stand partly idle.
    fn crew(&self, properties: &GpuProperties, tasks: usize) -> usize {
        let resident_threads = properties.multiprocessors * properties.max_registers_per_block
            / self.fft.registers(ARRAYS_IN_REGISTERS);
        let is_useful = |&crew: &usize| {
            crew < 2 * self.segments.count
                && tasks * crew * self.fft.threads() <= resident_threads
                && self.fits(properties, crew)
        };
        [2, 4, 8, 16].into_iter().take_while(is_useful).last().unwrap_or(1)
    }

    fn team_work(&self, properties: &GpuProperties, tasks: usize) -> TeamWork {
        // With the fewer registers a short job runs in one wave. A long one is faster with fewer
        // rows under way, whose prefetched samples then stay in L2 until they are used.
        let [fewer, more] = [128, 255];
        let is_one_wave = 2 * tasks * self.fft.threads() * fewer
            <= properties.multiprocessors * properties.max_registers_per_block;
        match self.crew(properties, tasks) {
            1 if self.fft.points == 32 && self.fft.threads() <= TeamFft::WARP => {
                TeamWork::Pair { registers: if is_one_wave { fewer } else { more } }
            }
            crew => TeamWork::Crew(crew),
        }
    }

    /// The teams in a thread block, and the rows that it owns.
    fn block(&self, team_work: TeamWork) -> (usize, usize) {
        let (teams, teams_in_row) = match team_work {
            TeamWork::Crew(crew) => (self.fft.teams_in_block().max(crew), crew),
            TeamWork::Pair { .. } => (2 * TeamFft::WARP / self.fft.threads(), 2),
        };
        (teams, teams / teams_in_row)
    }

    fn kernel(
        &self,
        properties: &GpuProperties,
        Variant { inputs: [reference, surveillance], output, team_work }: Variant,
    ) -> KernelSpec<Arguments> {
        let Correlation { rows, block_len, first_lag, lags, kind, .. } = self.correlation;
        let Segments { hop, piece_lags, .. } = self.segments;
        let sizes = format!(
            "{}, Blocks<{}, {rows}, {block_len}, {}, {}, {first_lag}, {lags}, {hop}, {piece_lags}>",
            self.fft.c_type(false),
            kind.c_name(),
            self.correlation.reference_len(),
            self.correlation.reference_step(),
        );
        let (teams, _) = self.block(team_work);
        let (file, head, registers) = match team_work {
            TeamWork::Crew(crew) => (
                "correlation.cu",
                format!("correlate<{sizes}, {teams}, {crew}"),
                self.fft.registers(ARRAYS_IN_REGISTERS),
            ),
            TeamWork::Pair { registers } => {
                ("correlation_pairs.cu", format!("correlate_in_pairs<{sizes}"), registers)
            }
        };
        let threads = teams * self.fft.threads();
        let instance = format!(
            "{head}, {}, {reference}, {surveillance}, {output}>",
            properties.blocks_sharing_registers(threads, registers)
        );
        KernelSpec::new(file, instance, threads, self.shared_bytes(teams))
    }
}

pub(super) struct FusedCorrelation {
    gpu: Arc<Gpu>,
    layout: GpuLayout,
    twiddles: Buffer,
    kernels: Specialised<Variant, Arguments>,
}

impl FusedCorrelation {
    /// `None` if the shape does not fit this GPU.
    pub fn new(gpu: &Arc<Gpu>, correlation: Correlation) -> Result<Option<Self>> {
        let Some(layout) = GpuLayout::choose(&gpu.properties, correlation) else { return Ok(None) };
        Ok(Some(Self {
            gpu: gpu.clone(),
            layout,
            twiddles: layout.fft.twiddles(gpu)?,
            kernels: Specialised::new(),
        }))
    }
}

impl Stage for FusedCorrelation {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { gpu, layout, twiddles, kernels } = self;
        let Correlation { rows, precision, .. } = layout.correlation;
        layout.correlation.assert_shapes(inputs, &output);
        let lags = output.swap_axes(0, 1);
        let function = Unit::Complex.into();
        let pages = lags.view().shape[2];
        let tasks = rows * layout.segments.pieces * pages;
        let variant = Variant {
            inputs: [0, 1].map(|index| ReaderType::of(&inputs[index], precision)),
            output: WriterType::of(lags.view(), function, precision),
            team_work: layout.team_work(&gpu.properties, tasks),
        };
        let kernel =
            kernels.get(gpu, variant, |variant| layout.kernel(&gpu.properties, variant))?;

        // Blocks stay resident and loop, so that a team can prefetch its next row.
        let (_, rows_in_block) = layout.block(variant.team_work);
        let blocks = tasks.div_ceil(rows_in_block).min(kernel.resident_blocks);
        let [reference, surveillance] = [0, 1].map(|index| Reader::new(gpu, &inputs[index]));
        let lags = Writer::new(gpu, &lags, function, precision);
        // SAFETY: the shapes were checked, and the table was made for this transform.
        unsafe {
            gpu.launch(kernel, blocks, (reference, surveillance, lags, pages, twiddles.first()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::Precision;
    use crate::dsp::CorrelationKind;

    fn standard(precision: Precision) -> Correlation {
        Correlation::linear(1013, 2048, -3, 256, precision)
    }

    #[test]
    fn a_shape_past_a_gpus_shared_memory_is_left_to_cufft() {
        let wide = Correlation { lags: 5000, ..standard(Precision::Single) };
        assert!(GpuLayout::choose(&GpuProperties::small(), wide).is_none());
        assert!(
            GpuLayout::choose(
                &GpuProperties { max_shared_bytes_per_block: 99 << 10, ..GpuProperties::small() },
                wide
            )
            .is_some()
        );
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_kernel() {
        let properties = GpuProperties::small();
        let kernels = [
            (Precision::Single, TeamWork::Pair { registers: 128 }, [0, 0], 0),
            (Precision::Double, TeamWork::Crew(2), [1, 2], 1),
        ]
        .map(|(precision, team_work, inputs, output)| {
            let inputs = inputs.map(|index| ReaderType::samples(precision)[index]);
            let output = WriterType::samples(precision)[output];
            GpuLayout::choose(&properties, standard(precision))
                .unwrap()
                .kernel(&properties, Variant { inputs, output, team_work })
        });
        crate::device::cuda::assert_compiles(&kernels);

        let precision = Precision::Single;
        let variant = |team_work| Variant {
            inputs: [ReaderType::samples(precision)[0]; 2],
            output: WriterType::samples(precision)[0],
            team_work,
        };
        let pulses = Correlation { lags: 2048, replica_len: Some(256), ..standard(precision) };
        let kernels = [
            (
                Correlation { kind: CorrelationKind::Block, ..pulses },
                TeamWork::Pair { registers: 128 },
            ),
            (
                Correlation { kind: CorrelationKind::Circular, ..standard(precision) },
                TeamWork::Crew(1),
            ),
        ]
        .map(|(correlation, team_work)| {
            GpuLayout::choose(&properties, correlation)
                .unwrap()
                .kernel(&properties, variant(team_work))
        });
        crate::device::cuda::assert_compiles(&kernels);
    }
}
