//! Keeps the plans that a binding has finished with, for its next call of the same kind.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard};

use super::{MapInfo, Outputs, Plan, Settings, Task, Warning, WarningKind};
use crate::array::{ElementType, Input, Place, Shape, View};
use crate::base::error::Result;
use crate::base::setting_name::FRAMES;

const MAX_PLANS: usize = 8;
const MAX_BYTES: usize = 512 << 20;

static SHELF: Shelf = Shelf::new(MAX_BYTES);

/// A [`Plan`] that may have served an earlier call, and serves a later one once it is dropped.
///
/// It is the caller's alone meanwhile, and behaves as a new one does.
pub struct KeptPlan {
    /// `None` only while it is dropped.
    plan: Option<Plan>,
    /// `None` if it is not to be kept.
    recipe: Option<Recipe>,
    shelf: &'static Shelf,
}

/// All that planning depends on.
#[derive(PartialEq)]
struct Recipe {
    /// A forked child neither uses nor frees its parent's plans, whose GPU it cannot reach.
    process: u32,
    task: Kind,
    settings: Settings,
    outputs: Outputs,
    arrays: Vec<(Place, ElementType, Shape, usize, [isize; 3])>,
}

/// A [`Task`] that borrows nothing.
#[derive(PartialEq)]
enum Kind {
    Caf,
    Snapshots,
    Exact,
    Fmcw,
    Doppler,
    Cancel,
    Detect(Box<MapInfo>),
}

struct Shelf {
    /// The most recently used comes last.
    plans: Mutex<Vec<(Recipe, Plan)>>,
    max_bytes: usize,
}

impl Recipe {
    /// `None` if planning reads samples.
    fn of(
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Option<Self> {
        let task = match task {
            _ if settings.align || settings.awaits_samples() => return None,
            Task::RangeDoppler { replica: Some(_) } => return None,
            Task::RangeDoppler { replica: None } => Kind::Fmcw,
            Task::Caf => Kind::Caf,
            Task::Snapshots => Kind::Snapshots,
            Task::Exact => Kind::Exact,
            Task::Doppler => Kind::Doppler,
            Task::Cancel => Kind::Cancel,
            Task::Detect(info) => Kind::Detect(Box::new(info.clone())),
        };
        let describe = |input: &Input<'_>| {
            let View { place, element, shape, rank, re, .. } = *input.view();
            (place, element, shape, rank, re.strides)
        };
        Some(Self {
            process: std::process::id(),
            task,
            settings: settings.clone(),
            outputs,
            arrays: inputs.iter().map(describe).collect(),
        })
    }
}

impl Shelf {
    const fn new(max_bytes: usize) -> Self {
        Self { plans: Mutex::new(Vec::new()), max_bytes }
    }

    /// It gives up in the end, since a lock that was held during a fork stays so in the child.
    fn plans(&self) -> Option<MutexGuard<'_, Vec<(Recipe, Plan)>>> {
        let try_lock = |_| self.plans.try_lock().inspect_err(|_| std::thread::yield_now()).ok();
        let mut plans = (0..1000).find_map(try_lock)?;
        let process = std::process::id();
        plans.extract_if(.., |(recipe, _)| recipe.process != process).for_each(std::mem::forget);
        Some(plans)
    }

    fn take(&self, recipe: &Recipe) -> Option<Plan> {
        let mut plans = self.plans()?;
        let index = plans.iter().rposition(|(kept, _)| kept == recipe)?;
        let (_, mut plan) = plans.remove(index);
        plan.forget_advice();
        (!plan.is_stale()).then_some(plan)
    }

    fn put(&self, recipe: Recipe, plan: Plan) {
        if plan.is_running || plan.held_bytes() > self.max_bytes {
            return;
        }
        // Freeing waits for the GPU, so it happens after the lock has been released.
        let mut evicted = Vec::new();
        let Some(mut plans) = self.plans() else { return };
        plans.push((recipe, plan));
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
    ) -> Result<KeptPlan> {
        let recipe = Recipe::of(task, settings, outputs, inputs);
        let plan = match recipe.as_ref().and_then(|recipe| self.take(recipe)) {
            Some(plan) => plan,
            None => Plan::new(task, settings, outputs, inputs)?,
        };
        Ok(KeptPlan { plan: Some(plan), recipe, shelf: self })
    }
}

impl KeptPlan {
    /// As [`Plan::new`].
    pub fn new(
        task: Task<'_>,
        settings: &Settings,
        outputs: Outputs,
        inputs: &[Input<'_>],
    ) -> Result<Self> {
        SHELF.lend(task, settings, outputs, inputs)
    }

    /// The command's summary tells the samples after a lone frame. A call has only its warnings.
    pub fn unused_samples(&self) -> Option<Warning> {
        let MapInfo { settings, sample_rate, .. } = self.info()?;
        let [count, len] = [settings.nblock?, settings.block_len?];
        let rates = settings.sample_rate.zip(*sample_rate);
        let decimation = rates.map_or(1, |(recorded, kept)| (recorded / kept).round() as usize);
        // A derived size is rounded down, which leaves fewer than this.
        let least = (count.max(len) * decimation) as u64;
        let unused = self.report().unused_samples.filter(|&unused| unused >= least)?;
        // Whoever places a frame knows that the signals are longer.
        let is_placed = settings.start > 0 || settings.offset.unwrap_or(0) != 0 || settings.align;
        (settings.frames.is_none() && !is_placed).then(|| {
            let message = format!(
                "a frame is {} samples, so {unused} are left unused: {} takes every whole frame",
                count * len * decimation,
                FRAMES.set_to("all")
            );
            Warning::new(WarningKind::UnusedSamples, message)
        })
    }

    /// Frees the plans that are not in use, and returns how many there were.
    pub fn free_all() -> usize {
        let plans = SHELF.plans().map(|mut plans| std::mem::take(&mut *plans));
        plans.unwrap_or_default().len()
    }
}

impl Deref for KeptPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        self.plan.as_ref().expect("it has not been dropped")
    }
}

impl DerefMut for KeptPlan {
    fn deref_mut(&mut self) -> &mut Plan {
        self.plan.as_mut().expect("it has not been dropped")
    }
}

impl Drop for KeptPlan {
    fn drop(&mut self) {
        if let (Some(recipe), Some(plan)) = (self.recipe.take(), self.plan.take()) {
            self.shelf.put(recipe, plan);
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};

    use super::*;

    fn count(shelf: &Shelf) -> usize {
        shelf.plans().unwrap().len()
    }

    fn doppler(shelf: &'static Shelf, rows: usize, nfft: usize) -> KeptPlan {
        let snapshots = Array2::<f32>::ones((rows, 4));
        let settings = Settings::default().nfft(nfft);
        shelf.lend(Task::Doppler, &settings, Outputs::default(), &[(&snapshots).into()]).unwrap()
    }

    #[test]
    fn a_plan_serves_only_its_own_kind_of_call_and_one_at_a_time() {
        static SHELF: Shelf = Shelf::new(MAX_BYTES);
        drop(doppler(&SHELF, 5, 8));
        let others = [doppler(&SHELF, 6, 8), doppler(&SHELF, 5, 16)];
        assert_eq!(count(&SHELF), 1);
        let same = [doppler(&SHELF, 5, 8), doppler(&SHELF, 5, 8)];
        assert_eq!(count(&SHELF), 0);
        drop((others, same));
        assert_eq!(count(&SHELF), 4);
    }

    #[test]
    fn a_plan_that_was_left_in_the_middle_of_a_run_is_not_kept() {
        static SHELF: Shelf = Shelf::new(MAX_BYTES);
        let mut plan = doppler(&SHELF, 5, 8);
        plan.is_running = true;
        drop(plan);
        assert_eq!(count(&SHELF), 0);
    }

    #[test]
    fn the_shelf_keeps_to_both_bounds() {
        static SHELF: Shelf = Shelf::new(100_000);
        (2..30).for_each(|rows| drop(doppler(&SHELF, rows, 32)));
        assert_eq!(count(&SHELF), MAX_PLANS);
        // Maps of 131 kB, and then of 66 kB.
        drop(doppler(&SHELF, 5, 4096));
        assert_eq!(count(&SHELF), MAX_PLANS);
        drop([doppler(&SHELF, 5, 2048), doppler(&SHELF, 6, 2048)]);
        assert_eq!(count(&SHELF), 1);
    }

    #[test]
    fn planning_that_reads_samples_has_no_recipe() {
        let signal = Array1::<f32>::ones(64);
        let inputs = [(&signal).into(); 2];
        let has_one =
            |task, settings| Recipe::of(task, &settings, Outputs::default(), &inputs).is_some();
        assert!(has_one(Task::Caf, Settings::default()));
        assert!(!has_one(Task::Caf, Settings::default().align(true)));
        assert!(!has_one(Task::RangeDoppler { replica: Some(inputs[0]) }, Settings::default()));
    }
}
