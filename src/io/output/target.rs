//! What an output's name leads to, and whether that may be replaced.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::base::error::{Error, ErrorKind, Result};
use crate::io::name::{Kind, ending, expand_home};
use crate::io::recordings::has_raw_ending;
use crate::io::signature::{has_only_text, recognise};

/// How much of an older file is read to tell its kind.
const HEAD_LEN: u64 = 4096;
/// Linux follows no more symbolic links in a row.
const MAX_LINKS: usize = 40;
/// How the files of each ending start.
const SIGNATURES: [(&str, &[u8]); 7] = [
    ("npy", b"\x93NUMPY"),
    ("npz", b"PK"),
    ("mat", b"MATLAB"),
    ("png", b"\x89PNG"),
    ("gif", b"GIF8"),
    ("wav", b"RIFF"),
    ("rf64", b"RF64"),
];

/// How ambfunc's own tables start, under any name.
const TABLE_STARTS: [&[u8]; 3] = [b"frame,row,col,", b"frame,track,", br#"{"frame":"#];
/// The endings that make any text a table.
const TABLE_ENDINGS: [&str; 4] = ["csv", "tsv", "jsonl", "ndjson"];

/// What an output holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// What its ending says.
    AsNamed,
    /// Lines of text, under any name.
    Table,
}

/// The canonical name of the file that writing to `path` makes or replaces, with links followed.
pub fn destination(path: &Path) -> Result<PathBuf> {
    let path = &*expand_home(path);
    let refuse = |message: &str| Error::new(ErrorKind::Io, message);
    if path == Path::new("-") {
        return Err(refuse("only lines of text can go to standard output: name a file"));
    }
    let is_folder = path.to_string_lossy().ends_with(std::path::is_separator) || path.is_dir();
    let last = link_chain(path).last().expect("a chain starts with the path itself");
    let Some(file_name) = last.file_name().filter(|_| !is_folder) else {
        return Err(refuse("this is a folder: name a file in it"));
    };
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(real_path(path)?),
        Ok(_) => Err(refuse("this is a device or a pipe: name an ordinary file")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        Err(_) if folder(&last).is_dir() => Ok(real_path(folder(&last))?.join(file_name)),
        Err(error) => Err(Error::io(error.kind(), "its folder does not exist: create it first")),
    }
}

/// The absolute name of something that exists, with links followed where the disk can do so.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    // Some RAM disks of Windows have no canonical names.
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

/// `path`, and then what each symbolic link points to.
pub(crate) fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(link.with_file_name("").join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS)
}

pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that the shell has opened for us, if `path` names one, as `/dev/stdout` does.
#[cfg(unix)]
pub(crate) fn inherited_file(path: &Path) -> io::Result<Option<File>> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let Ok(named) = path.metadata() else { return Ok(None) };
    let is_named = |open: Metadata| open.dev() == named.dev() && open.ino() == named.ino();
    // A duplicate shares its position with what is printed, which a new opening would not.
    for stream in [io::stdout().as_fd(), io::stderr().as_fd()] {
        if let Ok(file) = stream.try_clone_to_owned().map(File::from)
            && file.metadata().is_ok_and(is_named)
        {
            return Ok(Some(file));
        }
    }
    let Ok(descriptors) = Path::new("/dev/fd").canonicalize() else { return Ok(None) };
    let is_descriptor = |name: PathBuf| real_path(folder(&name)).is_ok_and(|at| at == descriptors);
    if link_chain(path).any(is_descriptor) {
        return File::options().append(true).open(path).map(Some);
    }
    Ok(None)
}

#[cfg(not(unix))]
pub(crate) fn inherited_file(_path: &Path) -> io::Result<Option<File>> {
    Ok(None)
}

/// The older file at `destination`, if there is one, or an error if it cannot be written.
pub(crate) fn writable_older(destination: &Path) -> Result<Option<Metadata>> {
    let metadata = match destination.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata?,
    };
    if !metadata.is_file() {
        return Err(Error::new(ErrorKind::Io, "a folder or a device has taken this name"));
    }
    if metadata.permissions().readonly() {
        let message = "it is read-only: choose another name, or make it writable";
        return Err(Error::io(io::ErrorKind::PermissionDenied, message));
    }
    // A rename ignores the file's permissions. On Windows this also finds a file that is in use.
    File::options().append(true).open(destination)?;
    Ok(Some(metadata))
}

/// Refuses to put the output `path` in the place of a recording, or of a file of another kind.
pub(crate) fn check_kind(path: &Path, destination: &Path, purpose: Purpose) -> Result<()> {
    let mut head = Vec::new();
    File::open(destination)?.take(HEAD_LEN).read_to_end(&mut head)?;
    let signed = SIGNATURES.iter().find(|(_, signature)| head.starts_with(signature));
    let ending = ending(path);
    let is_same_kind = match (purpose, ending.as_str()) {
        _ if head.is_empty() => true,
        (Purpose::Table, _) if TABLE_STARTS.iter().any(|start| head.starts_with(start)) => true,
        (Purpose::Table, _) => {
            TABLE_ENDINGS.contains(&self::ending(destination).as_str()) && has_only_text(&head)
        }
        // The command that writes a recording checks whose the older one is.
        (_, "sigmf-data" | "sigmf-meta") => true,
        _ if is_recording_name(destination) => false,
        _ if recognise(&head).is_some_and(Kind::is_recording) => false,
        (_, "json") => has_only_text(&head),
        _ if signed.is_some() => signed.is_some_and(|(format, _)| *format == ending),
        (_, "png" | "gif") => false,
        (_, "h5" | "hdf5") if recognise(&head) == Some(Kind::Hdf5) => true,
        // Version 4 and Octave's formats have no signature.
        (_, "mat") => true,
        // Such as the pointer that Git LFS leaves.
        _ => has_only_text(&head),
    };
    if is_same_kind {
        return Ok(());
    }
    Err(Error::invalid(
        "this output would replace a recording or a file of another kind: \
         choose another name, or delete that file first",
    ))
}

fn is_recording_name(path: &Path) -> bool {
    Kind::of(path).is_recording() || has_raw_ending(path)
}
