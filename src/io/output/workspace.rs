//! Adds variables to a .mat or .npz, and keeps every other one as it is.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use super::metadata::{
    Checksums, DESCRIPTION, Metadata, Naming, checksum, description_name_for, is_metadata_name,
};
use super::without_checksum;
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::io::arrays::variables::NewVariables;
use crate::io::arrays::{choice, mat, npz};
use crate::io::name::Kind;
use crate::io::signature::is_text_file;

type NamedArrays = Vec<(String, AnyArray)>;

/// A variable that is to be added to a file. Until then it is the first of a temporary file.
#[derive(Debug)]
pub(crate) struct Addition {
    pub kind: Kind,
    pub variable: String,
    pub metadata: Metadata,
    /// Whether the output was named as `FILE:NAME`. If not, a file with no other variable is
    /// simply replaced.
    pub is_named: bool,
}

/// Whether there is a file with anything to keep.
pub(crate) fn exists(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() > 0)
}

/// Whether replacing the file at `path` would lose more than `variable` and its metadata.
pub(crate) fn holds_others(path: &Path, kind: Kind, variable: &str) -> Result<bool> {
    if !exists(path) {
        return Ok(false);
    }
    // Text such as the pointer that Git LFS leaves has no variables. A damaged file may have.
    let wanted = kind.is_workspace().then_some("");
    let Ok(catalog) = choice::list(path, wanted) else { return Ok(!is_text_file(path)) };
    // The catalog of a .npz leaves out the members that are not arrays.
    let members = if kind == Kind::Npz { npz::names(path)? } else { Vec::new() };
    let mut present = catalog.names();
    if kind == Kind::Npz {
        present = members.iter().map(String::as_str).collect();
    }
    let ours = match kind.is_workspace() {
        true => stored_with(path, kind, variable, &present)?,
        false => BTreeSet::new(),
    };
    let is_other = |name: &&str| *name != variable && !ours.contains(*name);
    Ok(catalog.damage.is_some() || present.iter().any(is_other))
}

/// What adding `variable` to the file at `path` changes. Returns the names to remove, which are
/// its own and those of its older metadata, and the new metadata's variables. It is an error if
/// any other variable would be lost.
pub(crate) fn plan_addition(
    path: &Path,
    kind: Kind,
    variable: &str,
    metadata: &Metadata,
) -> Result<(BTreeSet<String>, NamedArrays)> {
    let present = if kind == Kind::Mat { mat::names_to_keep(path) } else { npz::names(path) }?;
    let present: Vec<_> = present.iter().map(String::as_str).collect();
    let mut removed = stored_with(path, kind, variable, &present)?;
    // A script that loaded the older variables must find the new ones under the same names.
    let was_plain = removed.iter().any(|name| is_metadata_name(name));
    let is_free = |name: &str| !present.contains(&name) || removed.contains(name);
    let plain = metadata.variables(variable, Naming::Plain)?;
    let metadata = match was_plain && plain.iter().all(|(name, _)| is_free(name)) {
        true => plain,
        false => metadata.variables(variable, Naming::Prefixed)?,
    };
    for (name, _) in &metadata {
        mat::check_variable_name(name)?;
        if !is_free(name) {
            return Err(Error::invalid(format!(
                "{name} would be stored with {variable}, but the file has a {name} that ambfunc \
                 did not write: choose another name than {variable}"
            )));
        }
    }
    removed.insert(variable.to_owned());
    Ok((removed, metadata))
}

/// The variables that ambfunc stored with `variable`, and that nobody has changed since.
fn stored_with(
    path: &Path,
    kind: Kind,
    variable: &str,
    present: &[&str],
) -> Result<BTreeSet<String>> {
    let mut ours = BTreeSet::new();
    for (description, checksums) in checksums_of(path, variable) {
        ours.insert(description);
        for (name, stored) in checksums.axes {
            let axis = choice::read_variable(path, &name);
            if axis.as_ref().map(checksum).transpose()? == Some(stored) {
                ours.insert(name);
            }
        }
    }
    let unchecked = without_checksum::stored_with(path, kind, variable, present)?;
    ours.extend(unchecked.iter().map(|&name| name.into()));
    Ok(ours)
}

/// Whether the head of a .mat or .npz is the one that ambfunc writes.
pub(crate) fn starts_as_ours(path: &Path, kind: Kind) -> Result<bool> {
    if kind == Kind::Mat { mat::starts_as_ours(path) } else { Ok(npz::starts_as_ours(path)) }
}

/// The name and the checksums of each description that was stored with `variable`.
pub(crate) fn checksums_of(path: &Path, variable: &str) -> Vec<(String, Checksums)> {
    let read = |name: String| {
        let checksums = Checksums::of(choice::read_variable(path, &name)?.bytes())?;
        (checksums.variable == variable).then_some((name, checksums))
    };
    [description_name_for(variable), DESCRIPTION.into()].into_iter().filter_map(read).collect()
}

/// Writes to `merged` what is at `path`, with each addition from its temporary file.
pub(crate) fn merge(
    path: &Path,
    additions: &[(&Addition, &Path)],
    merged: &mut File,
) -> Result<()> {
    let kind = additions[0].0.kind;
    let older = exists(path).then_some(path);
    let mut naming = Naming::Plain;
    let mut dropped = BTreeSet::new();
    let mut new = NewVariables::default();
    for &(Addition { variable, metadata, .. }, temporary) in additions {
        let (removed, metadata) = match older {
            Some(older) => plan_addition(older, kind, variable, metadata)?,
            None => (BTreeSet::new(), metadata.variables(variable, naming)?),
        };
        dropped.extend(removed);
        if !metadata.is_empty() {
            // Only one array of a file can have the plain names.
            naming = Naming::Prefixed;
        }
        new.first_of.push(temporary);
        new.arrays.extend(metadata);
    }
    match kind {
        Kind::Mat => mat::merge(older, &dropped, &new, merged),
        _ => npz::merge(older, &dropped, &new, merged),
    }
}
