//! Finds the description that was stored with an array.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::metadata::{
    Checksums, DESCRIPTION, checksum, description_name_for, description_paths,
    without_byte_order_mark,
};
use super::without_checksum;
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::io::arrays::choice;
use crate::io::name::{InputName, Source};

/// A description that was found with an array.
pub(crate) struct StoredDescription {
    pub json: Vec<u8>,
    /// The file or the variable that holds it.
    pub origin: PathBuf,
    pub is_own_file: bool,
    pub checksum: ChecksumMatch,
}

/// How a description's checksum compares with the array's. The strongest evidence sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ChecksumMatch {
    Same,
    /// The description was stored under this name, but with other values.
    Different,
    /// The description has no checksum, and lies where this array's would.
    Absent,
}

/// The description that fits `array` best. The array was read from `name`.
pub(crate) fn find_stored(name: &OsStr, array: &AnyArray) -> Result<Option<StoredDescription>> {
    let InputName::One(source) = InputName::parse(name)? else { return Ok(None) };
    if source.channel.is_some() || source.is_standard_input() {
        return Ok(None);
    }
    let mut found = Vec::new();
    if source.variable.is_none() {
        found = beside_file(&source.path, array)?;
    }
    if source.kind().is_workspace() {
        found.extend(within_file(&source, array)?);
    }
    Ok(found.into_iter().min_by_key(|description| description.checksum))
}

/// The newest comes first.
fn beside_file(path: &Path, array: &AnyArray) -> Result<Vec<StoredDescription>> {
    let mut paths = description_paths(path);
    paths.retain(|path| path.is_file());
    paths.sort_by_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
    });
    let mut found = Vec::new();
    for origin in paths {
        let text = std::fs::read(&origin).map_err(|error| Error::from(error).in_file(&origin))?;
        let checksum = match Checksums::of(&text) {
            Some(stored) if stored.crc32 == checksum(array)? => ChecksumMatch::Same,
            Some(_) => ChecksumMatch::Different,
            None => ChecksumMatch::Absent,
        };
        let json = without_byte_order_mark(&text).to_vec();
        found.push(StoredDescription { json, origin, is_own_file: true, checksum });
    }
    Ok(found)
}

fn within_file(source: &Source, array: &AnyArray) -> Result<Vec<StoredDescription>> {
    let variable = choice::choose(source)?.name;
    let mut found = Vec::new();
    for name in [description_name_for(&variable), DESCRIPTION.into()] {
        let Some(text) = choice::read_variable(&source.path, &name) else { continue };
        let checksum = match Checksums::of(text.bytes()) {
            Some(stored) if stored.crc32 == checksum(array)? => ChecksumMatch::Same,
            Some(stored) if stored.variable == variable => ChecksumMatch::Different,
            None if name == DESCRIPTION
                && without_checksum::describes(&source.path, &variable)? =>
            {
                ChecksumMatch::Absent
            }
            _ => continue,
        };
        let origin = format!("{}:{name}", source.path.display()).into();
        let json = text.bytes().to_vec();
        found.push(StoredDescription { json, origin, is_own_file: false, checksum });
    }
    Ok(found)
}
