//! Finds the settings that turn given inputs into a saved map, and what a port did otherwise.
//!
//! ```
//! use ambfunc::matching::Search;
//! use ambfunc::ndarray::Array2;
//! use ambfunc::pipeline::{Outputs, Plan, Settings, Task};
//! use ambfunc::{AnyArray, Unit, Window};
//!
//! let task = Task::RangeDoppler { replica: None };
//! let beat = Array2::from_shape_fn((32, 16), |(n, m)| ((n * n + 7 * n * m * m) as f64).sin());
//! let settings = Settings::default().window(Window::Hann).values(Unit::Db);
//! let inputs = [(&beat).into()];
//! let saved = Plan::new(task, &settings, Outputs::default(), &inputs)?.run(&inputs)?.map.unwrap();
//!
//! let finding = Search::new(task, &Settings::default(), &[AnyArray::from(&beat)]).find(&saved)?;
//! assert_eq!(finding.call().unwrap().settings(), &settings);
//! # Ok::<(), ambfunc::Error>(())
//! ```
//!
//! The search has four steps, and runs every map through [`Plan`](crate::pipeline::Plan):
//!
//! 1. `starts` lists the sizes that the saved map's shape allows, the likeliest first.
//! 2. `locate` ranks them by a cross-correlation, which also gives the first lag and the shift.
//! 3. `descent` changes one setting at a time while the misfit falls. A setting joins the search
//!    by a line in its list. `windows`, `shifts` and `solve` find those that hold real numbers.
//! 4. `verify` runs the call as it will be printed, compares every cell, and drops what it can.

mod candidate;
mod causes;
mod descent;
mod grid;
mod locate;
mod mistakes;
mod report;
mod saved;
mod shifts;
mod solve;
mod starts;
mod trials;
mod verify;
mod windows;

pub use self::report::{Argument, Call, Explanation, Finding, Leftover};
use self::saved::{AxisOrder, LOOSEST, SavedMap};
use self::trials::{Allowance, Trials};
use self::verify::Verified;
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::base::setting_name::SAMPLE_RATE;
use crate::base::values::Unit;
use crate::golden;
use crate::pipeline::{Keyword, Settings, Task, TaskKind};

/// A search for the calls of one task on the same inputs. It runs on the CPU.
///
/// It gives up after at most 8 s for a map of up to 256 × 256, and takes longer only for larger
/// maps or very long inputs.
pub struct Search<'a> {
    task: Task<'a>,
    inputs: &'a [AnyArray],
    given: Settings,
    /// The fields that the caller has decided.
    fixed: Vec<&'static str>,
    tolerance: Option<f64>,
    progress: &'a dyn Fn(f64),
}

impl<'a> Search<'a> {
    /// The settings that are `given`, by differing from their defaults, stay as they are.
    pub fn new(task: Task<'a>, given: &Settings, inputs: &'a [AnyArray]) -> Self {
        let set = Keyword::all().filter(|keyword| keyword.is_set(given));
        let fixed = set.map(|keyword| keyword.field).collect();
        Self { task, inputs, given: given.clone(), fixed, tolerance: None, progress: &|_| () }
    }

    /// Also keeps the fields with these names, even at their defaults.
    #[must_use]
    pub fn keeping(mut self, fields: &[impl AsRef<str>]) -> Self {
        let is_named = |field: &&str| fields.iter().any(|name| name.as_ref() == *field);
        self.fixed.extend(Keyword::all().map(|keyword| keyword.field).filter(is_named));
        self
    }

    /// The largest relative L2 error of a match. The default is 2e-6 if the map or an input is not
    /// double, and else 1e-11. [`compare`](Self::compare) also allows for a map that was printed
    /// with few digits.
    #[must_use]
    pub fn tolerance(self, tolerance: impl Into<Option<f64>>) -> Self {
        Self { tolerance: tolerance.into(), ..self }
    }

    /// Reports the share of the permitted work that is done, from 0 to 1.
    #[must_use]
    pub fn on_progress(self, progress: &'a dyn Fn(f64)) -> Self {
        Self { progress, ..self }
    }

    /// Looks for the simplest call that gives this `map`.
    ///
    /// # Errors
    /// If the task makes no map, the array is no map, or the given settings cannot run.
    pub fn find(&self, map: &AnyArray) -> Result<Finding> {
        self.check()?;
        let (saved, found, allowance) = self.first_match(map, SavedMap::new, 1.0)?;
        let mut trials = Trials::new(self, &saved, allowance);
        trials.found = found;
        Ok(trials.finding())
    }

    /// Searches `map` as `read` takes it, in each order of its axes, with a `share` of the work.
    fn first_match(
        &self,
        map: &AnyArray,
        read: fn(&AnyArray, AxisOrder, &Search<'_>) -> Result<SavedMap>,
        share: f64,
    ) -> Result<(SavedMap, Option<Verified>, Allowance)> {
        let mut last: Option<(SavedMap, Option<Verified>, Allowance)> = None;
        let mut was_cut_short = false;
        for (order, up_to) in saved::axis_orders(map) {
            let saved = read(map, order, self)?;
            let before = last.map_or_else(|| Allowance::for_map(self, &saved), |(.., left)| left);
            let limit = share * up_to * before.whole;
            let mut trials = Trials::new(self, &saved, Allowance { limit, ..before });
            let could_start = !trials.is_over();
            descent::from_every_start(&mut trials);
            if could_start {
                trials.refuse_given_settings()?;
            }
            was_cut_short |= trials.is_over();
            let Trials { found, mut allowance, .. } = trials;
            if found.is_some() {
                return Ok((saved, found, allowance));
            }
            if was_cut_short {
                allowance.limit = allowance.spent;
            }
            last = Some((saved, found, allowance));
        }
        Ok(last.expect("a map has an order of axes"))
    }

    /// Compares two maps as [`golden::compare_as`] does. If they differ, it finds the call of each
    /// and names the differences. The given settings bind `want` alone, and for `got` it also
    /// tries mistakes in reading the inputs.
    ///
    /// # Errors
    /// As for [`find`](Self::find) of `want`.
    pub fn compare(&self, got: &AnyArray, want: &AnyArray, values: Unit) -> Result<Explanation> {
        self.check()?;
        let values = if values == Unit::Complex { self.given.values } else { values };
        let comparison = golden::compare_as(got, want, values, self.tolerance);
        if comparison.matches() {
            return Ok(Explanation { comparison, got: None, want: None });
        }
        causes::explain(self, comparison, [got, want])
    }

    fn check(&self) -> Result<()> {
        let inputs = match self.task.kind() {
            TaskKind::Caf | TaskKind::Exact => 2,
            TaskKind::Doppler | TaskKind::RangeDoppler => 1,
            task => return Err(Error::invalid(format!("the task {task:?} has no map to match"))),
        };
        Err(Error::invalid(if self.inputs.len() < inputs {
            format!("the task needs {inputs} input(s), but has {}", self.inputs.len())
        } else if self.inputs.iter().any(|input| input.len() == 0 || input.shape().is_empty()) {
            "an input holds no samples".into()
        } else if self.task.kind() == TaskKind::Exact && self.given.sample_rate.is_none() {
            format!("a search for the exact CAF needs {SAMPLE_RATE}")
        } else if self.given.above.is_some() {
            "a mask has too little left of its map to be matched: use the map before it".into()
        } else if self.tolerance.is_some_and(|error| !(0.0..=LOOSEST).contains(&error)) {
            format!("a search needs a tolerance from 0 to {LOOSEST}")
        } else {
            return Ok(());
        }))
    }
}
