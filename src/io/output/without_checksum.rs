//! Stored files whose description has no checksum, or whose axes have no description.
//!
//! Only the names and the order of their variables show which array these belong to.

use std::path::Path;

use serde_json::Value;

use super::metadata::{Checksums, DESCRIPTION, is_metadata_name, is_our_description};
use super::workspace::starts_as_ours;
use crate::base::error::Result;
use crate::io::arrays::{choice, mat};
use crate::io::name::Kind;

/// Whether `json` has the fields that every description of a map has.
pub(super) fn is_description(json: &Value) -> bool {
    json["format_version"].is_u64() && json["axes"]["nfft"].is_u64()
}

/// Whether the description in the .mat or .npz at `path` was stored with `variable`.
pub(super) fn describes(path: &Path, variable: &str) -> Result<bool> {
    let catalog = choice::list(path, Some(variable))?;
    let names = catalog.names();
    if let Some((map, _)) = map_and_metadata(&names) {
        return Ok(map == variable);
    }
    // Another program has saved the file again, so the order says nothing.
    let is_alone = names.iter().all(|name| *name == variable || is_metadata_name(name));
    Ok(is_alone && variable == mat::variable_name_for(path))
}

/// Those of the file's `names` that ambfunc stored with `variable`.
pub(super) fn stored_with<'a>(
    path: &Path,
    kind: Kind,
    variable: &str,
    names: &'a [&'a str],
) -> Result<&'a [&'a str]> {
    if let Some((map, metadata)) = map_and_metadata(names)
        && map == variable
        && let Some(description) = choice::read_variable(path, DESCRIPTION)
        && is_our_description(description.bytes())
        && Checksums::of(description.bytes()).is_none()
    {
        return Ok(metadata);
    }
    // In a file of their own, the axes of `xcorr` and `ambgfun` have no description.
    if let Some((&first, axes)) = names.split_first()
        && first == variable
        && axes.iter().all(|&name| name != DESCRIPTION && is_metadata_name(name))
        && starts_as_ours(path, kind)?
    {
        return Ok(axes);
    }
    Ok(&[])
}

/// The map comes first in such a file, then its axes, and then the description.
fn map_and_metadata<'a>(names: &'a [&'a str]) -> Option<(&'a str, &'a [&'a str])> {
    let end = names.iter().position(|name| *name == DESCRIPTION)?;
    match names[..end] {
        [map, "doppler_bin", "lag"]
        | [map, "doppler_bin", "lag", "doppler_hz", "delay_s", "range_m"] => {
            Some((map, &names[1..=end]))
        }
        _ => None,
    }
}
