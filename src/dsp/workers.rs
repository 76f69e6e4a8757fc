//! Spreads tasks over the caller's rayon pool, with scratch memory for each worker.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::array::{AnyOutput, Tile};
use crate::base::error::Result;

/// Below this many transformed points, waking another thread costs more than it saves.
const POINTS_FOR_A_WORKER: usize = 1 << 15;
/// What the workers' scratch may take together, beside the size of the job's own data.
const SCRATCH_ALLOWANCE: usize = 16 << 20;

/// How much there is to do, which decides how many workers are worth having.
pub(crate) struct Workload {
    /// The points transformed by all tasks together.
    pub points: usize,
    pub data_bytes: usize,
    pub scratch_bytes: usize,
}

/// Scratch memory that is kept between runs.
pub(crate) struct Workers<Scratch>(Vec<Scratch>);

impl<Scratch: Send> Workers<Scratch> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Has `task` fill each tile of `output`. Which worker takes one must not change its cells.
    pub fn fill(
        &mut self,
        output: AnyOutput<'_>,
        tile_size: [usize; 2],
        load: Workload,
        new_scratch: impl Fn() -> Result<Scratch>,
        task: impl Fn(&mut Scratch, Tile<'_>) + Sync,
    ) -> Result<()> {
        let tiles = output.into_tiles(tile_size);
        self.share(tiles.count(), load, new_scratch, |scratch, run_len| {
            while let Some(run) = tiles.take(run_len) {
                run.for_each(|tile| task(scratch, tile));
            }
            Ok(())
        })
    }

    /// Runs each of `tasks` numbered tasks once, unless one fails.
    pub fn run(
        &mut self,
        tasks: usize,
        load: Workload,
        new_scratch: impl Fn() -> Result<Scratch>,
        task: impl Fn(&mut Scratch, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        self.share(tasks, load, new_scratch, |scratch, run_len| {
            while let start = next.fetch_add(run_len, Ordering::Relaxed)
                && start < tasks
            {
                (start..tasks.min(start + run_len)).try_for_each(|index| task(scratch, index))?;
            }
            Ok(())
        })
    }

    /// Calls `work` once for each worker, with the number of tasks to take at a time.
    fn share(
        &mut self,
        tasks: usize,
        load: Workload,
        new_scratch: impl Fn() -> Result<Scratch>,
        work: impl Fn(&mut Scratch, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let affordable = (load.data_bytes + SCRATCH_ALLOWANCE) / load.scratch_bytes.max(1);
        let useful = tasks.min(load.points / POINTS_FOR_A_WORKER);
        let count = rayon::current_num_threads().min(useful).min(affordable).max(1);
        while self.0.len() < count {
            self.0.push(new_scratch()?);
        }

        // Neighbouring tasks touch neighbouring memory, so workers take them in runs.
        let run_len = tasks.div_ceil(count * 16).max(1);
        let idle = Mutex::new(self.0[..count].iter_mut());
        in_parallel(count, &|| {
            let scratch = idle.lock().unwrap_or_else(PoisonError::into_inner).next();
            work(scratch.expect("there is one for each call"), run_len)
        })
    }
}

/// Calls `work` `count` times. It is not generic, so that rayon's code is compiled once.
fn in_parallel(count: usize, work: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    match count {
        1 => work(),
        _ => (0..count).into_par_iter().with_max_len(1).try_for_each(|_| work()),
    }
}
