//! Lines of text that a job writes frame by frame: a table, or a log.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::output_set::OutputSet;
use super::staged::StagedFile;
use super::stream::{Opener, Stream};
use super::target::inherited_file;
use crate::base::error::{Error, Result};
use crate::io::name::expand_home;

/// When the lines of an ordinary file can be read. A stream always gets them at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appearing {
    /// With the run's other outputs, or not at all.
    AtTheEnd,
    /// From the first frame on, so that they outlast a run that is killed.
    AtOnce,
}

/// Takes whole lines. Its name may be `-` for standard output, or that of a named pipe.
pub struct LineWriter {
    path: PathBuf,
    sink: Sink,
}

enum Sink {
    Staged(StagedFile),
    /// The file is committed with its first lines, so an older one stays until then.
    Growing {
        file: File,
        len: u64,
        uncommitted: OutputSet,
    },
    Stream(Stream),
    /// A stream whose reader has left.
    Abandoned,
}

impl LineWriter {
    /// A named pipe makes this wait for its reader. Once `stop` is true, a stream that blocks is
    /// abandoned.
    pub fn create(
        path: impl AsRef<Path>,
        appearing: Appearing,
        stop: &Arc<AtomicBool>,
    ) -> Result<Self> {
        let path = &*expand_home(path.as_ref());
        let named = |error| Error::from(error).in_file(path);
        let sink = match opener(path, appearing).map_err(named)? {
            Some(open) => match Stream::open(open, stop) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Sink::Abandoned,
                stream => Sink::Stream(stream.map_err(named)?),
            },
            None if appearing == Appearing::AtTheEnd => {
                Sink::Staged(StagedFile::create_table(path)?)
            }
            None => {
                let mut staged = StagedFile::create_table(path)?;
                let file = staged.file().try_clone().map_err(named)?;
                Sink::Growing { file, len: 0, uncommitted: staged.finish() }
            }
        };
        Ok(Self { path: path.into(), sink })
    }

    /// Whether its lines go to standard output as they come, so that nothing else should.
    pub fn has_standard_output(&self) -> bool {
        matches!(self.sink, Sink::Stream(_) | Sink::Abandoned) && is_standard_output(&self.path)
    }

    /// Whether it is a stream that nobody reads any more. That is no error.
    pub fn is_abandoned(&self) -> bool {
        matches!(self.sink, Sink::Abandoned)
    }

    /// Adds the `lines`. If a file has no room for them all, it keeps none of them.
    pub fn write(&mut self, lines: &str) -> Result<()> {
        let named = |error| Error::from(error).in_file(&self.path);
        let bytes = lines.as_bytes();
        match &mut self.sink {
            Sink::Staged(staged) => staged.file().write_all(bytes).map_err(named)?,
            Sink::Growing { file, len, uncommitted } => {
                file.write_all(bytes).inspect_err(|_| drop(file.set_len(*len))).map_err(named)?;
                *len += bytes.len() as u64;
                std::mem::take(uncommitted).commit()?;
            }
            Sink::Stream(stream) => match stream.write(lines) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    self.sink = Sink::Abandoned;
                }
                outcome => outcome.map_err(named)?,
            },
            Sink::Abandoned => {}
        }
        Ok(())
    }

    /// What is left to commit.
    pub fn finish(self) -> OutputSet {
        match self.sink {
            Sink::Staged(staged) => staged.finish(),
            _ => OutputSet::default(),
        }
    }
}

/// `None` for an ordinary file.
fn opener(path: &Path, appearing: Appearing) -> io::Result<Option<Opener>> {
    if path == Path::new("-") {
        return Ok(Some(Box::new(|| Ok(Box::new(io::stdout())))));
    }
    let is_stream = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    let owned = path.to_owned();
    Ok(Some(match inherited_file(path)? {
        Some(file) if is_stream || appearing == Appearing::AtOnce => {
            Box::new(|| Ok(Box::new(file)))
        }
        None if is_stream => Box::new(|| Ok(Box::new(File::options().write(true).open(owned)?))),
        _ => return Ok(None),
    }))
}

fn is_standard_output(path: &Path) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;

        let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        if identity(path).is_some() && identity(path) == identity("/dev/stdout".as_ref()) {
            return true;
        }
    }
    path == Path::new("-")
}
