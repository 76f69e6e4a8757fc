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
    fn new(path: String, precision: Precision, outcome: Result<Check>) -> Self {
        let failure = outcome.as_ref().err().map(Error::to_string);
        Self { path, check: outcome.unwrap_or(Check::new(f64::NAN, precision)), failure }
    }
}

/// The trials of one device.
#[derive(Clone, Debug)]
pub struct SelfTest {
    /// A trial that fails does not end the others.
    pub verdicts: Vec<Verdict>,
    /// On a GPU, the kernels that no trial reached.
    pub idle_kernels: Vec<&'static str>,
}

impl SelfTest {
    /// Tries a device that has just been `opened`. One that could not be fails.
    pub fn run(opened: Result<Device>) -> Self {
        let device = match opened {
            Ok(device) => device,
            Err(error) => {
                let verdict = Verdict::new("opening it".into(), Precision::Single, Err(error));
                return Self { verdicts: vec![verdict], idle_kernels: Vec::new() };
            }
        };
        let mut random = Random::new(RandomState::new().hash_one(()));
        let mut verdicts = maps::try_all(&device, &mut random);
        verdicts.extend(stages::try_all(&device, &mut random));
        Self { verdicts, idle_kernels: device.idle_kernels() }
    }
}

#[test]
fn a_gpu_that_does_not_open_fails_with_the_reason() {
    let [verdict] = &SelfTest::run(Err(Error::invalid("it is busy"))).verdicts[..] else {
        panic!("there is one verdict")
    };
    assert!(!verdict.check.passed);
    assert_eq!(verdict.failure.as_deref(), Some("it is busy"));
}
