//! Where a recording's files lie: on disk, or as members of a tar archive, which are read in place.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use crate::array::Bytes;
use crate::base::error::{Error, Result};
use crate::io::encoding::cut_short;
use crate::io::name::{self, ending};

const MAX_METADATA_BYTES: u64 = 256 << 20;

pub(super) enum Folder {
    Disk { opened: Vec<PathBuf> },
    Archive { path: PathBuf, members: Vec<(PathBuf, Range<u64>)> },
}

impl Folder {
    pub fn disk() -> Self {
        Self::Disk { opened: Vec::new() }
    }

    pub fn archive(path: &Path) -> Result<Self> {
        let (file, len) = name::open(path)?;
        let not_tar = |_| Error::format("it is not a whole tar archive: copy or pack it again");
        let mut members = Vec::new();
        for entry in tar::Archive::new(file).entries_with_seek().map_err(not_tar)? {
            let entry = entry.map_err(not_tar)?;
            let name: PathBuf = entry
                .path()
                .map_err(not_tar)?
                .components()
                .filter(|part| *part != Component::CurDir)
                .collect();
            let bytes =
                entry.raw_file_position()..entry.raw_file_position().saturating_add(entry.size());
            // macOS stores each file's attributes in a member whose name starts with `._`.
            let is_attributes =
                name.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
            if entry.header().entry_type().is_file() && !is_attributes {
                if bytes.end > len {
                    return Err(cut_short(format!("it ends inside {}", name.display())));
                }
                members.push((name, bytes));
            }
        }
        Ok(Self::Archive { path: path.into(), members })
    }

    /// An archive's members with this ending, by name, since the order of packing is arbitrary.
    pub fn members(&self, wanted: &str) -> Vec<PathBuf> {
        let Self::Archive { members, .. } = self else { return Vec::new() };
        let mut names: Vec<_> = members
            .iter()
            .map(|(name, _)| name.clone())
            .filter(|name| ending(name) == wanted)
            .collect();
        // Fewer digits first, so that `rx2` comes before `rx10`.
        let digits =
            |name: &PathBuf| name.to_string_lossy().chars().filter(char::is_ascii_digit).count();
        names.sort_by_cached_key(|name| (digits(name), name.clone()));
        names.dedup();
        names
    }

    pub fn holds(&self, path: &Path) -> bool {
        match self {
            Self::Disk { .. } => path.exists(),
            Self::Archive { members, .. } => members.iter().any(|(name, _)| name == path),
        }
    }

    /// The file like `path` that has this ending, in small or capital letters.
    pub fn with_ending(&self, path: &Path, ending: &str) -> Option<PathBuf> {
        let names =
            [ending, &ending.to_ascii_uppercase()].map(|ending| path.with_extension(ending));
        names.into_iter().find(|name| self.holds(name))
    }

    /// The open file, and which of its bytes are `path`'s.
    pub fn open(&mut self, path: &Path) -> Result<(File, Range<u64>)> {
        match self {
            Self::Disk { opened } => {
                opened.push(path.into());
                name::open(path).map(|(file, len)| (file, 0..len))
            }
            Self::Archive { path: archive, members } => {
                let (_, bytes) =
                    members.iter().rfind(|(name, _)| name == path).expect("callers find it first");
                Ok((File::open(archive)?, bytes.clone()))
            }
        }
    }

    pub fn text(&mut self, path: &Path) -> Result<String> {
        let (mut file, range) = self.open(path)?;
        let len = range.end - range.start;
        if len > MAX_METADATA_BYTES {
            let len = Bytes(len);
            let limit = Bytes(MAX_METADATA_BYTES);
            return Err(Error::too_large(format!(
                "{len} of metadata is past the limit of {limit}"
            )));
        }
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(range.start))?;
        file.take(len).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The files on disk that were opened.
    pub fn into_opened(self) -> Vec<PathBuf> {
        match self {
            Self::Disk { opened } => opened,
            Self::Archive { path, .. } => vec![path],
        }
    }
}
