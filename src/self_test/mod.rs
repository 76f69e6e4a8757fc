//! Tries a device on fresh random input, with jobs that between them launch every kernel.

mod maps;
mod stages;

use std::hash::{BuildHasher, RandomState};

use serde::Serialize;

use crate::array::Precision;
use crate::base::check::Check;
use crate::base::error::{Error, Result};
use crate::base::random::Random;
use crate::device::Device;

/// How one trial came out.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    /// What was tried.
    pub path: String,
    /// It fails, with NaN for its error, if the trial did not run to its end.
    #[serde(flatten)]
    pub check: Check,
    /// Why it did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Verdict {
    /// The verdict on a trial that could not run.
    pub fn failed(path: &str, error: &Error) -> Self {
        let check = Check::new(f64::NAN, Precision::Single);
        Self { path: path.into(), check, failure: Some(error.to_string()) }
    }

    fn new(path: String, precision: Precision, outcome: Result<Check>) -> Self {
        let failure = outcome.as_ref().err().map(Error::to_string);
        Self { path, check: outcome.unwrap_or(Check::new(f64::NAN, precision)), failure }
    }
}

impl Device {
    /// Runs every stage on fresh random input, in both precisions, and checks the results. On a GPU
    /// that uses every kernel. A trial that fails does not end the others.
    pub fn self_test(&self) -> Vec<Verdict> {
        let mut random = Random::new(RandomState::new().hash_one(()));
        let mut verdicts = maps::try_all(self, &mut random);
        verdicts.extend(stages::try_all(self, &mut random));
        verdicts
    }
}
