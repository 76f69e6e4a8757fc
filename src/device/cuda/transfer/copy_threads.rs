//! Threads that help to fill and empty the link's pinned pieces.
//!
//! A piece crosses in less time than a sleeping pool takes to wake. So these threads stay awake for
//! a moment after each job, and the caller works too and waits for no helper that has not begun.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Longer than the pauses between the copies of one run.
const WAKEFUL: Duration = Duration::from_micros(600);

type Job<'j> = &'j (dyn Fn() + Sync);

/// A helper holds the lock for reading while it works.
type Board = RwLock<Option<Job<'static>>>;

#[derive(Default)]
pub(crate) struct CopyThreads {
    /// Each is started when it is first wanted.
    helpers: Mutex<Vec<Helper>>,
    board: Arc<Board>,
}

struct Helper {
    thread: Thread,
    orders: Arc<Orders>,
}

#[derive(Default)]
struct Orders {
    is_called: AtomicBool,
    is_dismissed: AtomicBool,
}

/// A job on the board. Dropping it waits for the helpers that have begun, in a panic too.
struct Posted<'b>(&'b Board);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        post(self.0, None);
    }
}

fn post(board: &Board, job: Option<Job<'static>>) {
    // Blocking would put the caller to sleep for longer than a helper's last task takes.
    loop {
        match board.try_write() {
            Ok(mut posted) => return *posted = job,
            Err(_) => thread::yield_now(),
        }
    }
}

impl CopyThreads {
    /// Runs each of `tasks` numbered tasks once, on up to `threads` threads. The caller is one of
    /// them, once it has done what it wants done `meanwhile`. A task must not panic.
    pub fn share<R>(
        &self,
        threads: usize,
        tasks: usize,
        task: impl Fn(usize) + Sync,
        meanwhile: impl FnOnce() -> R,
    ) -> R {
        let next = AtomicUsize::new(0);
        let job = || {
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && index < tasks
            {
                task(index);
            }
        };
        // While another caller has the crew, this one works alone.
        let mut helpers = match (threads > 1).then(|| self.helpers.try_lock()) {
            Some(Ok(helpers)) => Some(helpers),
            Some(Err(TryLockError::Poisoned(poisoned))) => Some(poisoned.into_inner()),
            Some(Err(TryLockError::WouldBlock)) | None => None,
        };
        let _posted = helpers.as_mut().map(|helpers| {
            let posted = Posted(&self.board);
            // SAFETY: only the lifetime changes. `_posted` is dropped before the job, and from then
            // on no helper has it.
            post(&self.board, Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&job) }));
            let missing = (threads - 1).saturating_sub(helpers.len());
            helpers.extend((0..missing).map_while(|_| Helper::start(self.board.clone())));
            helpers.iter().take(threads - 1).for_each(Helper::call);
            posted
        });
        let result = meanwhile();
        job();
        result
    }
}

impl Helper {
    fn start(board: Arc<Board>) -> Option<Self> {
        let orders = Arc::<Orders>::default();
        let own = orders.clone();
        let builder = thread::Builder::new().name("ambfunc-link".into());
        let thread = builder.spawn(move || serve(&board, &own)).ok()?.thread().clone();
        Some(Self { thread, orders })
    }

    fn call(&self) {
        self.orders.is_called.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

impl Drop for Helper {
    // It is not joined, since a forked child does not have it.
    fn drop(&mut self) {
        self.orders.is_dismissed.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

fn serve(board: &Board, orders: &Orders) {
    let mut last_job = Instant::now();
    while !orders.is_dismissed.load(Ordering::Acquire) {
        if orders.is_called.swap(false, Ordering::Acquire) {
            if let Ok(posted) = board.try_read()
                && let Some(job) = *posted
            {
                job();
            }
            last_job = Instant::now();
        } else if last_job.elapsed() < WAKEFUL {
            thread::yield_now();
        } else {
            thread::park();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use rayon::prelude::*;

    use super::*;

    #[test]
    fn every_task_is_done_once_when_a_pools_threads_all_call() {
        let crew = CopyThreads::default();
        (0..300usize).into_par_iter().for_each(|round| {
            let counts: Vec<_> = (0..round % 50).map(|_| AtomicUsize::new(0)).collect();
            let count = |index: usize| _ = counts[index].fetch_add(1, Ordering::Relaxed);
            assert_eq!(crew.share(1 + round % 5, counts.len(), count, || round), round);
            assert!(counts.iter().all(|count| count.load(Ordering::Relaxed) == 1));
        });
    }

    #[test]
    fn helpers_come_back_after_they_have_slept() {
        let crew = CopyThreads::default();
        let all_three = Barrier::new(3);
        let meetings = AtomicUsize::new(0);
        let meet =
            |_| _ = meetings.fetch_add(all_three.wait().is_leader().into(), Ordering::Relaxed);
        for _ in 0..2 {
            crew.share(3, 3, meet, || ());
            thread::sleep(10 * WAKEFUL);
        }
        assert_eq!(meetings.into_inner(), 2);
    }
}
