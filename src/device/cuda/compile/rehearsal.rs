//! Learns all the kernels that some work lacks, so that they can be compiled side by side.
//!
//! A stage knows its kernel only when it meets its arrays. So the work starts in earnest, and from
//! the first missing kernel on it is a rehearsal: nothing is launched, and nothing comes back from
//! the GPU. Then the kernels are compiled, and the work is done again.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::modules::Source;
use crate::base::error::Result;
use crate::device::cuda::Gpu;

/// The kernels that were missed, while work is under way that can be done again.
#[derive(Default)]
pub(crate) struct Rehearsal(Mutex<Option<Vec<Source>>>);

impl Rehearsal {
    fn missed(&self) -> MutexGuard<'_, Option<Vec<Source>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the work has missed a kernel, and will be done again.
    pub fn is_on(&self) -> bool {
        self.missed().as_ref().is_some_and(|missed| !missed.is_empty())
    }

    /// Notes a missing kernel, and says so. Otherwise the caller has to compile it now.
    pub fn postpones(&self, source: Source) -> bool {
        let mut missed = self.missed();
        let Some(missed) = missed.as_mut() else { return false };
        if !missed.contains(&source) {
            missed.push(source);
        }
        true
    }

    fn run<T>(
        &self,
        mut work: impl FnMut() -> Result<T>,
        compile: impl FnOnce(&[Source]) -> Result<()>,
    ) -> Result<T> {
        *self.missed() = Some(Vec::new());
        let outcome = work();
        let missed = self.missed().take().unwrap_or_default();
        if missed.is_empty() {
            return outcome;
        }
        drop(outcome);
        compile(&missed)?;
        work()
    }
}

impl Gpu {
    /// Does `work`, twice if it lacks kernels. Nothing else may use this handle meanwhile.
    pub fn rehearsed<T>(&self, work: impl FnMut() -> Result<T>) -> Result<T> {
        self.rehearsal.run(work, |missed| self.compile_all(missed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::Error;

    fn source(name: &str) -> Source {
        Source { text: name.into(), instance: name.into() }
    }

    #[test]
    fn work_that_lacks_nothing_is_done_once() {
        let rehearsal = Rehearsal::default();
        let mut runs = 0;
        let work = || {
            runs += 1;
            Ok(rehearsal.is_on())
        };
        assert_eq!(rehearsal.run(work, |_| unreachable!()), Ok(false));
        assert_eq!(runs, 1);
    }

    #[test]
    fn each_missed_kernel_is_compiled_once_and_only_the_second_run_counts() {
        let rehearsal = Rehearsal::default();
        let work = || {
            let postponed = ["a", "b", "a"].map(|name| rehearsal.postpones(source(name)));
            if rehearsal.is_on() { Err(Error::invalid("made-up data")) } else { Ok(postponed) }
        };
        let mut compiled = Vec::new();
        let compile = |missed: &[Source]| {
            compiled.extend(missed.iter().map(|source| source.instance.clone()));
            Ok(())
        };
        assert_eq!(rehearsal.run(work, compile), Ok([false; 3]));
        assert_eq!(compiled, ["a", "b"]);
    }
}
