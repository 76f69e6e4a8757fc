//! The temporary files that outputs are written to, and their removal when a run is interrupted.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use tempfile::NamedTempFile;

use super::target::{destination, folder};
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::name::parse_output;

const SUFFIX: &str = ".partial";
const PIECE_BYTES: usize = 1 << 20;

/// Starts the name of each temporary file of this process, and of no other.
static PREFIX: LazyLock<String> =
    LazyLock::new(|| format!(".ambfunc-{:08x}", RandomState::new().hash_one(()) as u32));
/// The folders in which this process has made temporary files.
static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Held for reading while outputs are put in place, so that an interruption waits for that.
static COMMITTING: RwLock<()> = RwLock::new(());
static HAS_COMMITTED: AtomicBool = AtomicBool::new(false);
static CANCELLATION: Mutex<Option<Arc<AtomicBool>>> = Mutex::new(None);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An empty file in `folder`, with the owner and permissions of the `older` one that it replaces.
pub(super) fn create_in(folder: &Path, older: Option<&Metadata>) -> Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(&*PREFIX).suffix(SUFFIX);
    #[cfg(unix)]
    if older.is_none() {
        // The umask narrows this, as for any new file.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let file = create_with(&builder, folder)?;
    if let Some(older) = older {
        // Only root can give a file away, and some disks have neither owners nor modes.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(&file, None, Some(older.gid()));
            let _ = fchown(&file, Some(older.uid()), None);
        }
        let _ = file.as_file().set_permissions(older.permissions());
    }
    Ok(file)
}

/// An empty file in the system's temporary folder, which only its owner can read.
pub(super) fn create_private() -> Result<NamedTempFile> {
    create_with(tempfile::Builder::new().prefix(&*PREFIX).suffix(SUFFIX), &std::env::temp_dir())
}

fn create_with(builder: &tempfile::Builder, folder: &Path) -> Result<NamedTempFile> {
    let mut folders = lock(&FOLDERS);
    folders.insert(folder.into());
    builder.tempfile_in(folder).map_err(|error| {
        let kind = error.kind();
        Error::io(kind, format!("cannot write in its folder ({kind}): choose another"))
    })
}

/// Makes every commit fail once `flag` is true. Ctrl-C also ends a program that pipes into this
/// one, and that must not pass for the end of its data.
pub fn cancel_commits_on(flag: Option<Arc<AtomicBool>>) {
    *lock(&CANCELLATION) = flag;
}

/// Holds off [`discard_unfinished_outputs`] until the guard is dropped.
pub(super) fn start_commit() -> Result<RwLockReadGuard<'static, ()>> {
    let guard = COMMITTING.read().unwrap_or_else(PoisonError::into_inner);
    if lock(&CANCELLATION).as_ref().is_some_and(|flag| flag.load(Ordering::SeqCst)) {
        return Err(Error::new(ErrorKind::Io, "interrupted, so nothing was written"));
    }
    HAS_COMMITTED.store(true, Ordering::Relaxed);
    Ok(guard)
}

/// Removes the temporary files of this process, which must exit next: from now on every output
/// blocks. Returns whether any output was committed before.
pub fn discard_unfinished_outputs() -> bool {
    std::mem::forget(COMMITTING.write());
    let folders = lock(&FOLDERS);
    for entry in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&*PREFIX) {
            let _ = fs::remove_file(entry.path());
        }
    }
    std::mem::forget(folders);
    HAS_COMMITTED.load(Ordering::Relaxed)
}

/// Occupies up to `bytes` of the disk that the output `name` goes to, until the file is dropped.
/// That leaves room to complete the output when the disk has filled up. A stream gives `None`.
pub fn reserve_space(name: &Path, bytes: usize) -> Option<File> {
    let destination = destination(&parse_output(name.as_os_str()).0).ok()?;
    let mut file = tempfile::tempfile_in(folder(&destination)).ok()?;
    // Less than was asked for still helps.
    let _ = io::copy(&mut io::repeat(0xff).take(bytes as u64), &mut file);
    Some(file)
}

/// Moves the first `len` bytes of `scratch` to `target`. On Linux each piece is freed before it is
/// written, so that this works on a full disk.
pub(crate) fn drain(mut scratch: &File, len: u64, target: &mut impl Write) -> io::Result<()> {
    // What follows is the part of a page that could not be written.
    scratch.set_len(len)?;
    scratch.rewind()?;
    let mut buffer = vec![0; len.min(PIECE_BYTES as u64) as usize];
    for start in (0..len).step_by(PIECE_BYTES) {
        let piece = &mut buffer[..(len - start).min(PIECE_BYTES as u64) as usize];
        scratch.read_exact(piece)?;
        #[cfg(target_os = "linux")]
        {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(scratch);
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: the descriptor is open, and no memory is passed. A failure frees nothing.
            unsafe { libc::fallocate64(descriptor, mode, start as i64, PIECE_BYTES as i64) };
        }
        target.write_all(piece)?;
    }
    Ok(())
}
