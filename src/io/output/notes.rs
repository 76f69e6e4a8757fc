//! Finds the note that was stored with an array, and tells who wrote an array.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::companions::{
    Checksums, NOTE, checksum, is_plain_companion, note_name_for, note_paths, unsealed_group,
    without_byte_order_mark,
};
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::io::arrays::{choice, mat, npy};
use crate::io::name::{InputName, Kind, Source, parse_output};
use crate::io::output::workspace;

/// A note that was found with an array.
pub(crate) struct Note {
    pub json: Vec<u8>,
    /// The file or the variable that holds it.
    pub origin: PathBuf,
    pub is_own_file: bool,
    pub tie: ChecksumMatch,
}

/// What ties a note to the array. The first is the best evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ChecksumMatch {
    /// Its checksum is the array's.
    Checksum,
    /// It was stored under this name, but with other values.
    Broken,
    /// It has no checksum, and stands where this array's note would.
    Place,
}

/// The note that has most to say about `array`, which was read from `name`.
pub(crate) fn find_note(name: &OsStr, array: &AnyArray) -> Result<Option<Note>> {
    let InputName::One(source) = InputName::parse(name)? else { return Ok(None) };
    if source.channel.is_some() || source.is_standard_input() {
        return Ok(None);
    }
    let mut notes = Vec::new();
    if source.variable.is_none() {
        notes = notes_beside(&source.path, array)?;
    }
    if source.kind().is_workspace() {
        notes.extend(notes_within(&source, array)?);
    }
    Ok(notes.into_iter().min_by_key(|note| note.tie))
}

/// The newest is first.
fn notes_beside(path: &Path, array: &AnyArray) -> Result<Vec<Note>> {
    let mut paths = note_paths(path);
    paths.retain(|path| path.is_file());
    paths.sort_by_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
    });
    let mut notes = Vec::new();
    for origin in paths {
        let text = std::fs::read(&origin).map_err(|error| Error::from(error).in_file(&origin))?;
        let tie = match Checksums::of(&text) {
            Some(seal) if seal.crc32 == checksum(array)? => ChecksumMatch::Checksum,
            Some(_) => ChecksumMatch::Broken,
            None => ChecksumMatch::Place,
        };
        let json = without_byte_order_mark(&text).to_vec();
        notes.push(Note { json, origin, is_own_file: true, tie });
    }
    Ok(notes)
}

fn notes_within(source: &Source, array: &AnyArray) -> Result<Vec<Note>> {
    let variable = choice::choose(source)?.name;
    let mut notes = Vec::new();
    for name in [note_name_for(&variable), NOTE.into()] {
        let Some(note) = choice::read_variable(&source.path, &name) else { continue };
        let tie = match Checksums::of(note.bytes()) {
            Some(seal) if seal.crc32 == checksum(array)? => ChecksumMatch::Checksum,
            Some(seal) if seal.variable == variable => ChecksumMatch::Broken,
            None if name == NOTE && owns_unsealed_note(&source.path, &variable)? => {
                ChecksumMatch::Place
            }
            _ => continue,
        };
        let origin = format!("{}:{name}", source.path.display()).into();
        notes.push(Note { json: note.bytes().to_vec(), origin, is_own_file: false, tie });
    }
    Ok(notes)
}

fn owns_unsealed_note(path: &Path, variable: &str) -> Result<bool> {
    let catalog = choice::list(path, Some(variable))?;
    let names = catalog.names();
    if let Some((owner, _)) = unsealed_group(&names) {
        return Ok(owner == variable);
    }
    // Another program has saved the file again, so the order says nothing.
    let is_alone = names.iter().all(|name| *name == variable || is_plain_companion(name));
    Ok(is_alone && variable == mat::variable_name_for(path))
}

/// Whether the input `name` is a pair, a channel or a field, which no output can stand for.
pub(crate) fn is_only_readable(name: &OsStr) -> bool {
    match InputName::parse(name) {
        Ok(InputName::Parts { .. }) => true,
        Ok(InputName::One(Source { path, variable, channel })) => {
            let is_field = |name: String| Kind::of(&path) == Kind::Mat && name.contains('.');
            channel.is_some() || variable.is_some_and(is_field)
        }
        Err(_) => false,
    }
}

/// Whether writing the output `name` would replace anything that another program wrote.
pub(crate) fn would_replace_foreign(name: &OsStr) -> Result<bool> {
    let (path, variable) = parse_output(name);
    if !workspace::exists(&path) {
        return Ok(false);
    }
    let kind = Kind::of(&path);
    if !kind.has_variables() {
        return Ok(!npy::is_ours(&mut std::fs::File::open(&path)?));
    }
    let starts_as_ours = workspace::starts_as_ours(&path, kind)?;
    let catalog = choice::list(&path, Some("")).map_err(|error| error.in_file(&path))?;
    let names = catalog.names();
    let Some(variable) = variable else {
        let holds_one_array = names.iter().skip(1).all(|name| is_plain_companion(name));
        return Ok(!(starts_as_ours && holds_one_array));
    };
    if !names.contains(&variable.as_str()) {
        return Ok(false);
    }
    let Some((_, seal)) = workspace::seals(&path, &variable).into_iter().next() else {
        return Ok(!(starts_as_ours && names == [&variable]));
    };
    let present = choice::read_variable(&path, &variable);
    Ok(present.as_ref().map(checksum).transpose()? != Some(seal.crc32))
}
