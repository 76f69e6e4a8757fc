//! Makes the runs that add variables to one file take turns.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};

/// The exclusive right to change one file, until this is dropped.
///
/// The lock is taken on a small file beside it, since the file itself is replaced by a rename, and
/// may not exist yet.
pub(super) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// The lock file of `destination`. Its name has a fixed length, and ignores the case of
    /// letters, as some disks do.
    pub fn path_for(destination: &Path) -> PathBuf {
        let name = destination.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut checksum = flate2::Crc::new();
        checksum.update(name.as_bytes());
        destination.with_file_name(format!(".ambfunc-{:08x}.lock", checksum.sum()))
    }

    /// Waits for as long as another run holds the lock file at `path`.
    pub fn take(path: &Path) -> Result<Self> {
        Self::wait_for(path).map_err(|error| {
            let message = format!(
                "it cannot be locked ({error}), so two runs that add to it could lose a variable: \
                 write a new file, or use another disk"
            );
            Error::io(error.kind(), message)
        })
    }

    fn wait_for(path: &Path) -> io::Result<Self> {
        loop {
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            // Other users of a shared folder must be able to wait for it.
            #[cfg(unix)]
            let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            match file.lock() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    let _ = fs::remove_file(path);
                    return Err(error);
                }
                Ok(()) if file.metadata()?.len() == 0 => {
                    return Ok(Self { file, path: path.into() });
                }
                // The last holder has removed this file, so the next try makes a new one.
                Ok(()) => {}
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if fs::remove_file(&self.path).is_ok() {
            // A length tells the runs that wait for this file that it no longer counts.
            let _ = self.file.set_len(1);
        }
    }
}
