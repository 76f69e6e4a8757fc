//! The page transform on the CPU. A thread takes whole pages, so that the result of the first
//! transform stays in its cache.

use fearless_simd::Level;

use super::Pages;
use super::steps::Steps;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Tile};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::device::{Device, Memory};
use crate::dsp::columns::cpu::{TileWorker, Tiling};
use crate::dsp::workers::{Workers, Workload};
use crate::dsp::{FftChoice, FftEngine};

/// A larger page does not stay in any cache.
const MAX_PAGE_BYTES: usize = 8 << 20;

pub(super) fn stage(pages: Pages, device: &Device) -> Result<(Box<dyn Stage>, FftEngine)> {
    let (steps, engine) = Steps::new(pages.clone(), device, FftChoice::Auto)?;
    if pages.between_bytes() > MAX_PAGE_BYTES {
        return Ok((Box::new(steps), engine));
    }
    let level = Level::new();
    let tilings = [Tiling::new(level, &pages.first)?, Tiling::new(level, &pages.second)?];
    Ok((Box::new(CpuPages { pages, tilings, workers: Workers::new(), steps }), engine))
}

struct CpuPages {
    pages: Pages,
    tilings: [Tiling; 2],
    workers: Workers<Worker>,
    /// For the pages that are too few to give one to each thread. Their cells come out the same.
    steps: Steps,
}

struct Worker {
    transforms: [Box<dyn TileWorker>; 2],
    between: Memory,
}

impl Stage for CpuPages {
    fn run(&mut self, inputs: &[Input<'_>], mut output: AnyOutput<'_>) -> Result<()> {
        let Self { pages, tilings, workers, steps } = self;
        pages.assert_shapes(&inputs[0], &output, 1);
        let [rows, columns, count] = output.view().shape;
        let threads = rayon::current_num_threads();
        let whole = if count >= 8 * threads { count } else { count - count % threads };
        if whole < count {
            steps.run(&[inputs[0].slice(2, whole..count)], output.slice(2, whole..count))?;
        }
        if whole == 0 {
            return Ok(());
        }

        let Pages { first, second } = &*pages;
        let element = first.precision.complex();
        // An odd number of cache lines in a column spreads a row over all the cache's sets.
        let line = 64 / element.size();
        let shape = [(first.bins.div_ceil(line) | 1) * line, first.columns, 1];
        let load = Workload {
            points: whole * (first.nfft * first.columns + second.nfft * second.columns),
            data_bytes: 2 * whole * pages.between_bytes(),
            scratch_bytes: pages.between_bytes()
                + tilings[0].scratch_bytes
                + tilings[1].scratch_bytes,
        };
        let new_worker = || {
            let mut between = Memory::empty(&Device::cpu());
            between.output(element, shape, COLUMN_MAJOR)?;
            Ok(Worker {
                transforms: [(tilings[0].new_worker)()?, (tilings[1].new_worker)()?],
                between,
            })
        };
        let transform_page = |worker: &mut Worker, Tile { first: [.., page], cells }: Tile<'_>| {
            let mut transform = |pass: usize, input: Input<'_>, output: AnyOutput<'_>| {
                let size = tilings[pass].tile_size(&input, &output);
                let tiles = output.into_tiles(size);
                for tile in tiles.take(usize::MAX).into_iter().flatten() {
                    worker.transforms[pass].fill(&[input], tile);
                }
            };
            let between = worker.between.output(element, shape, COLUMN_MAJOR);
            let mut between = between.expect("the memory holds a page already");
            let mut between = between.slice(0, 0..first.bins);
            transform(0, inputs[0].slice(2, page..page + 1), between.reborrow());
            transform(1, between.into_input().swap_axes(0, 1), cells);
        };
        workers.fill(output.slice(2, 0..whole), [rows, columns], load, new_worker, transform_page)
    }
}
