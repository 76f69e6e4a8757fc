//! Keeps the plans that a binding has finished with, for its next call of the same kind.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

use crate::array::{ElementType, Input, MAX_RANK, Place, View};
use crate::base::error::Result;
use crate::pipeline::{MapInfo, OrAuto, Outputs, Plan, Settings, Task, TaskKind};

const MAX_PLANS: usize = 8;
const MAX_BYTES: usize = 512 << 20;

static CACHE: Cache = Cache::new(MAX_BYTES);

/// A [`Plan`] that may have served an earlier call, and serves a later one once it is dropped.
///
/// It is the caller's alone meanwhile, and behaves as a new one does.
pub struct CachedPlan {
    /// `None` only while it is dropped.
    plan: Option<Plan>,
    /// `None` if it is not to be kept.
    key: Option<Key>,
    cache: &'static Cache,
}

/// All that planning depends on.
#[derive(PartialEq)]
struct Key {
    /// A forked child neither uses nor frees its parent's plans, whose GPU it cannot reach.
    process: u32,
    task: TaskKind,
    /// What a map that is searched stands for.
    info: Option<MapInfo>,
    settings: Settings,
    outputs: Outputs,
    arrays: Vec<ArrayKey>,
}

/// Its place, type, shape, rank and strides.
type ArrayKey = (Place, ElementType, [usize; MAX_RANK], usize, [isize; 3]);

struct Cache {
    /// The most recently used comes last.
    plans: Mutex<Vec<(Key, Plan)>>,
    max_bytes: usize,
}

impl Key {
    /// `None` if planning reads samples.
    fn of(
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Option<Self> {
        let reads_samples = settings.align.given() == Some(true) || settings.align == OrAuto::Auto;
        let info = match task {
            _ if reads_samples || settings.awaits_taps() => return None,
            Task::RangeDoppler { replica: Some(_) } => return None,
            Task::Detect(info) => Some(info.clone()),
            _ => None,
        };
        let describe = |input: &Input<'_>| {
            let View { place, element, rank, re, .. } = *input.view();
            (
                place,
                element,
                std::array::from_fn(|axis| input.view().len_of(axis)),
                rank,
                re.strides,
            )
        };
        Some(Self {
            process: std::process::id(),
            task: task.kind(),
            info,
            settings: settings.clone(),
            outputs,
            arrays: inputs.iter().map(describe).collect(),
        })
    }
}

impl Cache {
    const fn new(max_bytes: usize) -> Self {
        Self { plans: Mutex::new(Vec::new()), max_bytes }
    }

    /// `None` if the lock stays taken, as it does in a child that was forked while it was held.
    fn plans(&self) -> Option<MutexGuard<'_, Vec<(Key, Plan)>>> {
        let try_lock = |_| self.plans.try_lock().inspect_err(|_| std::thread::yield_now()).ok();
        let mut plans = (0..1000).find_map(try_lock)?;
        let process = std::process::id();
        plans.extract_if(.., |(key, _)| key.process != process).for_each(std::mem::forget);
        Some(plans)
    }

    fn take(&self, key: &Key) -> Option<Plan> {
        let mut plans = self.plans()?;
        let index = plans.iter().rposition(|(kept, _)| kept == key)?;
        let (_, plan) = plans.remove(index);
        (!plan.device().is_stale()).then_some(plan)
    }

    fn put(&self, key: Key, plan: Plan) {
        if plan.is_running || plan.held_bytes() > self.max_bytes {
            return;
        }
        // Freeing waits for the GPU, so it happens after the lock has been released.
        let mut evicted = Vec::new();
        let Some(mut plans) = self.plans() else { return };
        plans.push((key, plan));
        while plans.len() > MAX_PLANS
            || plans.iter().map(|(_, plan)| plan.held_bytes()).sum::<usize>() > self.max_bytes
        {
            evicted.push(plans.remove(0));
        }
    }

    fn lend(
        &'static self,
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Result<CachedPlan> {
        let key = Key::of(task, settings, outputs, inputs);
        let plan = match key.as_ref().and_then(|key| self.take(key)) {
            Some(plan) => plan,
            None => Plan::new(task, settings, outputs, inputs)?,
        };
        Ok(CachedPlan { plan: Some(plan), key, cache: self })
    }
}

impl CachedPlan {
    /// As [`Plan::new`].
    pub fn new(
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Result<Self> {
        CACHE.lend(task, settings, outputs, inputs)
    }

    /// Frees the plans that are not in use, and returns how many there were.
    pub fn free_all() -> usize {
        let plans = CACHE.plans().map(|mut plans| std::mem::take(&mut *plans));
        plans.unwrap_or_default().len()
    }
}

impl Deref for CachedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        self.plan.as_ref().expect("it has not been dropped")
    }
}

impl DerefMut for CachedPlan {
    fn deref_mut(&mut self) -> &mut Plan {
        self.plan.as_mut().expect("it has not been dropped")
    }
}

impl Drop for CachedPlan {
    fn drop(&mut self) {
        if let (Some(key), Some(plan)) = (self.key.take(), self.plan.take()) {
            self.cache.put(key, plan);
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};

    use super::*;

    fn count(cache: &Cache) -> usize {
        cache.plans().unwrap().len()
    }

    fn doppler(cache: &'static Cache, rows: usize, nfft: usize) -> CachedPlan {
        let snapshots = Array2::<f32>::ones((rows, 4));
        let settings = Settings::default().nfft(nfft);
        cache.lend(Task::Doppler, &settings, Outputs::default(), &[(&snapshots).into()]).unwrap()
    }

    #[test]
    fn a_plan_serves_only_its_own_kind_of_call_and_one_at_a_time() {
        static CACHE: Cache = Cache::new(MAX_BYTES);
        drop(doppler(&CACHE, 5, 8));
        let others = [doppler(&CACHE, 6, 8), doppler(&CACHE, 5, 16)];
        assert_eq!(count(&CACHE), 1);
        let same = [doppler(&CACHE, 5, 8), doppler(&CACHE, 5, 8)];
        assert_eq!(count(&CACHE), 0);
        drop((others, same));
        assert_eq!(count(&CACHE), 4);
    }

    #[test]
    fn a_plan_that_was_left_in_the_middle_of_a_run_is_not_kept() {
        static CACHE: Cache = Cache::new(MAX_BYTES);
        let mut plan = doppler(&CACHE, 5, 8);
        plan.is_running = true;
        drop(plan);
        assert_eq!(count(&CACHE), 0);
    }

    #[test]
    fn the_cache_keeps_to_both_bounds() {
        static CACHE: Cache = Cache::new(100_000);
        (2..30).for_each(|rows| drop(doppler(&CACHE, rows, 32)));
        assert_eq!(count(&CACHE), MAX_PLANS);
        // Maps of 131 kB, and then of 66 kB.
        drop(doppler(&CACHE, 5, 4096));
        assert_eq!(count(&CACHE), MAX_PLANS);
        drop([doppler(&CACHE, 5, 2048), doppler(&CACHE, 6, 2048)]);
        assert_eq!(count(&CACHE), 1);
    }

    #[test]
    fn planning_that_reads_samples_has_no_key() {
        let signal = Array1::<f32>::ones(64);
        let inputs = [(&signal).into(); 2];
        let has_one =
            |task, settings| Key::of(task, &settings, Outputs::default(), &inputs).is_some();
        assert!(has_one(Task::Caf, Settings::default()));
        assert!(!has_one(Task::Caf, Settings::default().align(true)));
        assert!(!has_one(Task::RangeDoppler { replica: Some(inputs[0]) }, Settings::default()));
    }
}
