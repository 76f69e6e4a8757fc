//! Launches the kernels that take two signals from their samples to their lags.

use std::sync::Arc;

use super::Layout;
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::cuda::{
    Buffer, Gpu, GpuProperties, KernelSpec, Reader, ReaderType, Specialised, TeamFft, Writer,
    WriterType,
};
use crate::device::stage::Stage;
use crate::dsp::Correlation;

/// Both signals, the transposed output, its pages and the twiddle factors.
type Arguments = (Reader, Reader, Writer, usize, *mut u8);

/// What is known only when the arrays are.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Variant {
    pub inputs: [ReaderType; 2],
    pub output: WriterType,
    pub team_work: TeamWork,
}

/// How teams share out a row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TeamWork {
    /// This many teams take its segments in turn: kernels/correlation.cu.
    Shared { teams: usize },
    /// One team takes each signal: kernels/correlation_pairs.cu. A thread gets this many registers.
    Pair { registers: usize },
    /// One team takes two pieces: kernels/correlation_partitioned.cu.
    TwoPieces,
}

impl Layout {
    /// More teams share a row for as long as the GPU would otherwise stand partly idle.
    fn teams_in_row(&self, properties: &GpuProperties, tasks: usize) -> usize {
        let resident_threads =
            properties.multiprocessors * properties.max_registers_per_block / self.registers();
        let is_useful = |&teams: &usize| {
            teams < 2 * self.segments.count
                && tasks * teams * self.fft.threads() <= resident_threads
                && self.fits(properties, teams)
        };
        [2, 4, 8, 16].into_iter().take_while(is_useful).last().unwrap_or(1)
    }

    fn team_work(&self, properties: &GpuProperties, tasks: usize) -> TeamWork {
        // With the fewer registers a short job runs in one wave. A long one is faster with fewer
        // rows under way, whose prefetched samples then stay in L2 until they are used.
        let [fewer, more] = [128, 255];
        let is_one_wave = 2 * tasks * self.fft.threads() * fewer
            <= properties.multiprocessors * properties.max_registers_per_block;
        let is_in_a_warp = self.fft.points == 32 && self.fft.threads() <= TeamFft::WARP;
        match self.teams_in_row(properties, tasks) {
            _ if self.is_partitioned => TeamWork::TwoPieces,
            // One segment needs no registers for a sum, and would leave a team half idle.
            1 if is_in_a_warp && (is_one_wave || self.segments.count > 1) => {
                TeamWork::Pair { registers: if is_one_wave { fewer } else { more } }
            }
            teams => TeamWork::Shared { teams },
        }
    }

    /// The teams in a thread block, and the rows that it owns.
    fn block(&self, team_work: TeamWork) -> (usize, usize) {
        let (teams, teams_in_row) = match team_work {
            TeamWork::Shared { teams } => (self.fft.teams_in_block().max(teams), teams),
            TeamWork::Pair { .. } => (2 * TeamFft::WARP / self.fft.threads(), 2),
            TeamWork::TwoPieces => (self.fft.teams_in_block(), 1),
        };
        (teams, teams / teams_in_row)
    }

    pub(super) fn kernel(
        &self,
        properties: &GpuProperties,
        Variant { inputs: [reference, surveillance], output, team_work }: Variant,
    ) -> KernelSpec<Arguments> {
        let sizes = format!("{}, {}", self.fft.c_type(false), self.blocks_type());
        let (teams, _) = self.block(team_work);
        let (file, head, registers) = match team_work {
            TeamWork::Shared { teams: in_row } => (
                "correlation.cu",
                format!("correlate<{sizes}, {teams}, {in_row}"),
                self.registers(),
            ),
            TeamWork::Pair { registers } => {
                ("correlation_pairs.cu", format!("correlate_in_pairs<{sizes}"), registers)
            }
            TeamWork::TwoPieces => (
                "correlation_partitioned.cu",
                format!("correlate_partitioned<{sizes}, {teams}"),
                self.registers(),
            ),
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
    layout: Layout,
    twiddles: Buffer,
    kernels: Specialised<Variant, Arguments>,
}

impl FusedCorrelation {
    pub fn new(layout: Layout, gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            layout,
            twiddles: layout.fft.twiddles(gpu)?,
            kernels: Specialised::new(),
        })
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
        let tasks = rows * layout.tasks_in_row() * pages;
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
