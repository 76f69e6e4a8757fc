//! What a failed output does to a run. It ends an ordinary run, but a live run goes on without it.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;

use ambfunc::internal::reserve_space;
use ambfunc::io::output::OutputSet;
use ambfunc::{Error, Result};

use crate::flags::spell;
use crate::output::print;

/// Enough disk space for a picture, or for a description.
const RESERVED_BYTES: usize = 256 << 10;
/// Enough for the axes that a row or a column of the map has, even as text.
const RESERVED_BYTES_PER_LINE: usize = 96;

/// One of a run's outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Array(usize),
    Table,
    Tracks,
    Log,
    Pictures,
}

#[derive(Default)]
pub struct Failures {
    are_isolated: bool,
    failed: Vec<Output>,
    first_error: Option<Error>,
    /// Disk space that is freed just before the outputs are completed, in case the disk is full.
    reserves: Vec<File>,
}

impl Failures {
    /// For a live run with these outputs, whose frames cannot be computed again.
    pub fn isolated<'a>(names: impl Iterator<Item = &'a OsString>, map_shape: &[usize]) -> Self {
        let bytes = RESERVED_BYTES + RESERVED_BYTES_PER_LINE * map_shape.iter().sum::<usize>();
        let reserves = names.filter_map(|name| reserve_space(name.as_ref(), bytes)).collect();
        Self { are_isolated: true, reserves, ..Self::default() }
    }

    pub fn are_isolated(&self) -> bool {
        self.are_isolated
    }

    /// How many outputs have failed.
    pub fn count(&self) -> usize {
        self.failed.len()
    }

    /// Writes to `output`, unless it has failed before.
    pub fn attempt(&mut self, output: Output, write: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.failed.contains(&output) {
            return Ok(());
        }
        match write() {
            Err(error) if self.are_isolated => {
                let cause = error.spelled(spell);
                print::warning(format_args!("{cause}. That output gets no more frames"));
                self.failed.push(output);
                self.first_error.get_or_insert(error);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Puts each output in place on its own. Returns their names, or else the first failure.
    pub fn commit_each(
        &mut self,
        outputs: impl Iterator<Item = Result<OutputSet>>,
    ) -> Result<Vec<PathBuf>> {
        self.reserves.clear();
        let mut written = Vec::new();
        for output in outputs {
            let commit = |files: OutputSet| {
                let names = files.names();
                files.commit().map(|()| names)
            };
            match output.and_then(commit) {
                Ok(names) => written.extend(names),
                Err(error) if self.first_error.is_some() => print::error(error.spelled(spell)),
                Err(error) => self.first_error = Some(error),
            }
        }
        let Some(error) = self.first_error.take() else { return Ok(written) };
        written.iter().for_each(|name| print::note("kept", name.display()));
        Err(error)
    }
}
