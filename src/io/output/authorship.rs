//! Tells the files that ambfunc wrote from those of other programs.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::metadata::{checksum, is_metadata_name, is_our_description};
use super::workspace;
use crate::base::error::{Error, Result};
use crate::io::arrays::{choice, npy};
use crate::io::name::{InputName, Kind, Source, ending, expand_home, parse_output};

/// The keyword and the text of a chunk that marks a PNG as ambfunc's.
pub const PNG_MARK: [&str; 2] = ["Software", "ambfunc"];
/// The mark follows the palette, and a description lists at most a few axes of 2^16 numbers.
const PNG_HEAD_LEN: u64 = 4096;
const MAX_DESCRIPTION_LEN: u64 = 64 << 20;

/// Guards a .npy, a PNG or a description whose name the program chose, and not the user. An
/// existing file of that name is refused, unless ambfunc wrote it.
pub fn refuse_foreign_file(path: &Path) -> Result<()> {
    let path = expand_home(path);
    if !path.is_file() || !workspace::exists(&path) {
        return Ok(());
    }
    if is_ours(&path).map_err(|error| error.in_file(&path))? {
        return Ok(());
    }
    let message = "an output would replace this file, which ambfunc did not write: \
                   choose another name or folder, or delete that file first";
    Err(Error::invalid(message).in_file(&path))
}

pub(super) fn is_ours(path: &Path) -> Result<bool> {
    let mut file = File::open(path)?;
    let mut head = Vec::new();
    Ok(match ending(path).as_str() {
        "png" => {
            file.take(PNG_HEAD_LEN).read_to_end(&mut head)?;
            let mark = format!("tEXt{}", PNG_MARK.join("\0"));
            head.windows(mark.len()).any(|window| window == mark.as_bytes())
        }
        "json" => {
            file.take(MAX_DESCRIPTION_LEN).read_to_end(&mut head)?;
            is_our_description(&head)
        }
        _ => npy::is_ours(&mut file),
    })
}

/// Whether the input `name` is a pair, a channel or a part of a variable, which no output can be.
pub(crate) fn is_only_readable(name: &OsStr) -> bool {
    match InputName::parse(name) {
        Ok(InputName::Parts { .. }) => true,
        Ok(InputName::One(Source { path, variable, channel })) => {
            let is_part =
                |name: String| Kind::of(&path) == Kind::Mat && choice::top_level(&name) != name;
            channel.is_some() || variable.is_some_and(is_part)
        }
        Err(_) => false,
    }
}

/// Whether replacing the file or variable `name` would lose anything that another program wrote.
pub(crate) fn would_replace_foreign(name: &OsStr) -> Result<bool> {
    let (path, variable) = parse_output(name);
    if !workspace::exists(&path) {
        return Ok(false);
    }
    let kind = Kind::of(&path);
    if !kind.is_workspace() {
        return Ok(!is_ours(&path)?);
    }
    let starts_as_ours = workspace::starts_as_ours(&path, kind)?;
    let catalog = choice::list(&path, Some("")).map_err(|error| error.in_file(&path))?;
    let names = catalog.names();
    let Some(variable) = variable else {
        let holds_one_array = names.iter().skip(1).all(|name| is_metadata_name(name));
        return Ok(!(starts_as_ours && holds_one_array));
    };
    if !names.contains(&variable.as_str()) {
        return Ok(false);
    }
    let Some((_, stored)) = workspace::checksums_of(&path, &variable).into_iter().next() else {
        return Ok(!(starts_as_ours && names == [&variable]));
    };
    let present = choice::read_variable(&path, &variable);
    Ok(present.as_ref().map(checksum).transpose()? != Some(stored.crc32))
}
