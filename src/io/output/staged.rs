//! A file that is written under a temporary name.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::output_set::{Action, Finished, OutputSet};
use super::target::{Purpose, check_kind, destination, folder, inherited_file, writable_older};
use super::temporary;
use crate::base::error::{Error, Result};

/// An output that is being written. Dropping it removes it. Writes are not buffered.
#[derive(Debug)]
pub struct StagedFile {
    file: NamedTempFile,
    /// The output as the user named it.
    path: PathBuf,
    destination: PathBuf,
    action: Action,
}

impl StagedFile {
    /// Starts a file of the kind that its ending names, or says why it could not be put in place.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::start(path, Purpose::AsNamed).map_err(|error| error.in_file(path))
    }

    /// Starts lines of text. If the name is of a redirected stream, they will be appended to it.
    pub(crate) fn create_table(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::start(path, Purpose::Table).map_err(|error| error.in_file(path))
    }

    fn start(path: &Path, purpose: Purpose) -> Result<Self> {
        let destination = destination(path)?;
        if let Some(stream) = inherited_file(path)? {
            if purpose != Purpose::Table {
                let message = "a stream is redirected to it, and only a table can be appended: \
                               name another file";
                return Err(Error::invalid(message));
            }
            let file = temporary::create_private()?;
            return Ok(Self {
                file,
                path: path.into(),
                destination,
                action: Action::Append(stream),
            });
        }
        let older = writable_older(&destination)?;
        if older.is_some() {
            check_kind(path, &destination, purpose)?;
        }
        let file = temporary::create_in(folder(&destination), older.as_ref())?;
        Ok(Self { file, path: path.into(), destination, action: Action::Replace })
    }

    /// The name that the file will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Closes the file, which then only waits to be committed.
    pub fn finish(self) -> OutputSet {
        let Self { file, path, destination, action } = self;
        OutputSet::of(Finished {
            temporary: file.into_temp_path(),
            path,
            destination,
            action,
            is_listed: true,
        })
    }

    pub(crate) fn destination(&self) -> &Path {
        &self.destination
    }

    /// For a library that opens its file by name.
    #[cfg(feature = "hdf5")]
    pub(crate) fn temporary_path(&self) -> &Path {
        self.file.path()
    }

    pub(crate) fn with_action(self, action: Action) -> Self {
        Self { action, ..self }
    }

    /// The open file, for callers that put its name on errors themselves.
    pub(crate) fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// A file with no name on the same disk: the system's temporary folder may be in memory.
    pub(crate) fn scratch(&self) -> io::Result<File> {
        tempfile::tempfile_in(folder(&self.destination))
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush().map_err(|error| self.named(error))
    }
}
