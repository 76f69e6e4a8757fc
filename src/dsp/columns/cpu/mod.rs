//! The column transform on the CPU: one task for each tile of neighbouring columns.

mod in_lanes;
mod one_by_one;
mod runs;

use fearless_simd::Level;

use super::{Columns, FftEngine};
use crate::array::{AnyOutput, Input, Tile};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::dsp::workers::{Workers, Workload};

/// One thread's means to transform a tile, with its own scratch memory.
pub(crate) trait TileWorker: Send {
    /// The tile has all bins, and at most the [`Tiling`]'s width.
    fn fill(&mut self, inputs: &[Input<'_>], tile: Tile<'_>);
}

/// How some columns are shared out and transformed.
pub(crate) struct Tiling {
    pub engine: FftEngine,
    /// The columns of a tile where both arrays are column-major, and where either is not.
    pub widths: [usize; 2],
    pub scratch_bytes: usize,
    pub new_worker: Box<dyn Fn() -> Result<Box<dyn TileWorker>> + Send + Sync>,
}

impl Tiling {
    pub fn new(level: Level, columns: &Columns) -> Result<Self> {
        in_lanes::tiling(level, columns)?.map_or_else(|| one_by_one::tiling(columns), Ok)
    }

    pub fn tile_size(&self, input: &Input<'_>, output: &AnyOutput<'_>) -> [usize; 2] {
        let crosses_rows = input.view().is_row_major() || output.view().is_row_major();
        [output.view().shape[0], self.widths[usize::from(crosses_rows)]]
    }
}

pub(crate) fn stage(level: Level, columns: Columns) -> Result<(Box<dyn Stage>, FftEngine)> {
    let tiling = Tiling::new(level, &columns)?;
    let columns = columns.without_weights();
    let engine = tiling.engine;
    Ok((Box::new(CpuColumns { columns, tiling, workers: Workers::new() }), engine))
}

struct CpuColumns {
    columns: Columns,
    tiling: Tiling,
    workers: Workers<Box<dyn TileWorker>>,
}

impl Stage for CpuColumns {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { columns, tiling, workers } = self;
        columns.assert_shapes(inputs, &output);
        let all_columns = columns.columns * output.view().shape[2];
        let load = Workload {
            points: all_columns.saturating_mul(columns.nfft),
            data_bytes: all_columns * columns.bins * columns.precision.complex().size(),
            scratch_bytes: tiling.scratch_bytes,
        };
        let size = tiling.tile_size(&inputs[0], &output);
        workers
            .fill(output, size, load, &tiling.new_worker, |worker, tile| worker.fill(inputs, tile))
    }
}
