//! Threads that help to fill and empty the pinned staging buffers.
//!
//! A buffer crosses PCIe in less time than a sleeping pool takes to wake. So these threads spin for
//! a moment after each job. The caller works too, and does not wait for a helper that has not
//! started.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a helper spins after a job: longer than the pauses between the copies of one run.
const SPIN_TIME: Duration = Duration::from_micros(600);

type Job<'j> = &'j (dyn Fn() + Sync);

/// The current job. A helper holds the lock for reading while it works.
type JobSlot = RwLock<Option<Job<'static>>>;

#[derive(Default)]
pub(crate) struct CopyThreads {
    /// Each helper is started when it is first needed.
    helpers: Mutex<Vec<Helper>>,
    slot: Arc<JobSlot>,
}

struct Helper {
    thread: Thread,
    flags: Arc<Flags>,
}

#[derive(Default)]
struct Flags {
    has_job: AtomicBool,
    must_stop: AtomicBool,
}

/// A guard for the job in the slot. Dropping it waits for the helpers that have begun, in a panic
/// too.
struct Posted<'b>(&'b JobSlot);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        post(self.0, None);
    }
}

fn post(slot: &JobSlot, job: Option<Job<'static>>) {
    // Blocking would put the caller to sleep for longer than a helper's last task takes.
    loop {
        match slot.try_write() {
            Ok(mut posted) => return *posted = job,
            Err(_) => thread::yield_now(),
        }
    }
}

impl CopyThreads {
    /// Runs each of `tasks` numbered tasks once, on up to `threads` threads. The caller is one of
    /// them, after it has called `meanwhile`. A task must not panic.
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
        // While another caller is using the helpers, this one works alone.
        let mut helpers = match (threads > 1).then(|| self.helpers.try_lock()) {
            Some(Ok(helpers)) => Some(helpers),
            Some(Err(TryLockError::Poisoned(poisoned))) => Some(poisoned.into_inner()),
            Some(Err(TryLockError::WouldBlock)) | None => None,
        };
        let _posted = helpers.as_mut().map(|helpers| {
            let posted = Posted(&self.slot);
            // SAFETY: only the lifetime changes. `_posted` is dropped before the job, and from then
            // on no helper has it.
            post(&self.slot, Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&job) }));
            let missing = (threads - 1).saturating_sub(helpers.len());
            helpers.extend((0..missing).map_while(|_| Helper::start(self.slot.clone())));
            helpers.iter().take(threads - 1).for_each(Helper::wake);
            posted
        });
        let result = meanwhile();
        job();
        result
    }
}

impl Helper {
    fn start(slot: Arc<JobSlot>) -> Option<Self> {
        let flags = Arc::<Flags>::default();
        let own = flags.clone();
        let builder = thread::Builder::new().name("ambfunc-copy".into());
        let thread = builder.spawn(move || serve(&slot, &own)).ok()?.thread().clone();
        Some(Self { thread, flags })
    }

    fn wake(&self) {
        self.flags.has_job.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

impl Drop for Helper {
    // The thread is not joined, because it does not exist in a forked child.
    fn drop(&mut self) {
        self.flags.must_stop.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

fn serve(slot: &JobSlot, flags: &Flags) {
    let mut last_job = Instant::now();
    while !flags.must_stop.load(Ordering::Acquire) {
        if flags.has_job.swap(false, Ordering::Acquire) {
            if let Ok(posted) = slot.try_read()
                && let Some(job) = *posted
            {
                job();
            }
            last_job = Instant::now();
        } else if last_job.elapsed() < SPIN_TIME {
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
        let threads = CopyThreads::default();
        (0..300usize).into_par_iter().for_each(|round| {
            let counts: Vec<_> = (0..round % 50).map(|_| AtomicUsize::new(0)).collect();
            let count = |index: usize| _ = counts[index].fetch_add(1, Ordering::Relaxed);
            assert_eq!(threads.share(1 + round % 5, counts.len(), count, || round), round);
            assert!(counts.iter().all(|count| count.load(Ordering::Relaxed) == 1));
        });
    }

    #[test]
    fn helpers_come_back_after_they_have_slept() {
        let threads = CopyThreads::default();
        let all_three = Barrier::new(3);
        let meetings = AtomicUsize::new(0);
        let meet =
            |_| _ = meetings.fetch_add(all_three.wait().is_leader().into(), Ordering::Relaxed);
        for _ in 0..2 {
            threads.share(3, 3, meet, || ());
            thread::sleep(10 * SPIN_TIME);
        }
        assert_eq!(meetings.into_inner(), 2);
    }
}
