//! Runs the library's work without the GIL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use ambfunc::Result;
use ambfunc::pipeline::TaskKind;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::exception;

/// How often a long job lets Python handle its signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

/// Lets other Python threads run during `work`.
pub fn released<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    detached(py, work).map_err(|error| exception(error, TaskKind::Caf))
}

/// The same, for a caller that spells the error itself.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    py.detach(|| in_pool(work))
}

/// As [`released`], for long `work`. It is given a flag that turns true after Ctrl-C, and should
/// then end soon.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Arc<AtomicBool>) -> Result<T> + Send,
) -> PyResult<T> {
    let stop = &Arc::new(AtomicBool::new(false));
    py.detach(|| {
        std::thread::scope(|scope| {
            // Python handles signals in its main thread alone, so the work goes to another.
            let (alive, ended) = channel::<()>();
            let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
                let _until_the_end = alive;
                in_pool(|| work(stop.clone()))
            })?;
            while ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                Python::attach(|py| py.check_signals())
                    .inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
            }
            let outcome = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.map_err(|error| exception(error, TaskKind::Caf))
        })
    })
}

/// What threads take turns with. They wait without the GIL.
pub struct InTurns<State>(Mutex<State>);

impl<State: Send> InTurns<State> {
    pub fn new(state: State) -> Self {
        Self(Mutex::new(state))
    }

    pub fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut State) -> Result<T> + Send,
    ) -> Result<T> {
        py.detach(|| {
            // Not within the pool, where the holder could pick up the task that waits for it.
            let state = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
            in_pool(|| work(state))
        })
    }
}

fn in_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    match pool_after_fork()? {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// A forked child, as `multiprocessing` makes, inherits rayon's pool without its threads, and would
/// wait for ever.
fn pool_after_fork() -> Result<Option<Arc<ThreadPool>>> {
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

    let process = std::process::id();
    if *FIRST_PROCESS.get_or_init(|| process) == process {
        return Ok(None);
    }
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if pools.last().is_none_or(|(owner, _)| *owner != process) {
        let pool = ThreadPoolBuilder::new().build().map_err(std::io::Error::other)?;
        pools.push((process, Arc::new(pool)));
    }
    Ok(pools.last().map(|(_, pool)| pool.clone()))
}
