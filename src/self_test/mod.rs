//! Tries a device on fresh random input, with jobs that between them launch every kernel.

mod antennas;
mod maps;
mod stages;

use std::hash::{BuildHasher, RandomState};

use serde::Serialize;

use crate::array::Precision;
use crate::base::check::Check;
use crate::base::error::{Error, Result};
use crate::base::random::Random;
use crate::device::Device;

/// The outcome of one trial of [`Device::self_test`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// What was tried.
    pub path: String,
    /// The error of its result. That is NaN, which fails, if the trial did not run to its end.
    #[serde(flatten)]
    pub check: Check,
    /// Why the trial did not run to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Trial {
    fn new(path: String, precision: Precision, outcome: Result<Check>) -> Self {
        let failure = outcome.as_ref().err().map(Error::to_string);
        Self { path, check: outcome.unwrap_or(Check::new(f64::NAN, precision)), failure }
    }
}

impl Device {
    /// Runs every stage on fresh random input, in both precisions, and checks the results. On a GPU
    /// that uses every kernel. A trial that fails does not end the others.
    ///
    /// ```no_run
    /// for trial in ambfunc::Device::auto().self_test() {
    ///     assert!(trial.check.passed, "{}: {}", trial.path, trial.check);
    /// }
    /// ```
    pub fn self_test(&self) -> Vec<Trial> {
        let mut random = Random::new(RandomState::new().hash_one(()));
        let mut trials = maps::try_all(self, &mut random);
        trials.extend(stages::try_all(self, &mut random));
        trials
    }
}
