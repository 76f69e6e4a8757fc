//! Finds the kernels that some work lacks, so that they compile on all cores at once.
//!
//! A stage knows its kernel only when it meets its arrays. So the work starts as usual, and from
//! the first missing kernel on it is a dry run: nothing is launched, and downloads fail. No stage
//! ever decides anything from cells that were not computed.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::modules::Source;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::Run;
use crate::device::cuda::Gpu;

/// The kernels that a handle has lacked. `None` while each is compiled as soon as it is needed.
#[derive(Default)]
pub(crate) struct MissingKernels(Mutex<Option<Vec<Source>>>);

impl MissingKernels {
    fn list(&self) -> MutexGuard<'_, Option<Vec<Source>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists a missing kernel. Returns false if the caller has to compile it now.
    pub(super) fn defer(&self, source: &Source) -> bool {
        let mut list = self.list();
        let Some(list) = list.as_mut() else { return false };
        if !list.contains(source) {
            list.push(source.clone());
        }
        true
    }
}

impl Gpu {
    /// See [`Device::run_or_compile`](crate::Device::run_or_compile).
    pub fn run_or_compile(&self, work: impl FnOnce() -> Result<()>) -> Run {
        *self.missing.list() = Some(Vec::new());
        let outcome = work();
        let missing = self.missing.list().take().unwrap_or_default();
        if missing.is_empty() {
            return Run::Real(outcome);
        }
        let compile = |source| self.compile(source).map(drop);
        Run::Dry { compiled: missing.par_iter().with_max_len(1).try_for_each(compile) }
    }

    pub fn is_in_dry_run(&self) -> bool {
        self.missing.list().as_ref().is_some_and(|missing| !missing.is_empty())
    }

    /// Ends a stage's part in a dry run, at the point where it needs computed cells.
    pub fn refuse_in_dry_run(&self) -> Result<()> {
        match self.is_in_dry_run() {
            true => Err(Error::new(ErrorKind::Cuda, "a dry run has no results")),
            false => Ok(()),
        }
    }
}
