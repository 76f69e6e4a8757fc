//! Adds variables to a .mat or .npz, and keeps every other one as it is.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use super::companions::{
    Checksums, Companions, NOTE, Naming, checksum, is_ours, is_plain_companion, note_name_for,
    unsealed_group,
};
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::io::arrays::variables::NewVariables;
use crate::io::arrays::{choice, mat, npz};
use crate::io::name::Kind;

type NamedArrays = Vec<(String, AnyArray)>;

/// A variable on its way into a file. It waits as the first of a file of its own.
#[derive(Debug)]
pub(crate) struct Addition {
    pub kind: Kind,
    pub variable: String,
    pub companions: Companions,
}

/// Whether there is a file with anything to keep.
pub(crate) fn exists(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() > 0)
}

/// The variables that go when `variable` is added to the file at `path`, which are itself and what
/// we stored with it, and those that come with it. It refuses whatever would lose any other.
pub(crate) fn exchange(
    path: &Path,
    kind: Kind,
    variable: &str,
    companions: &Companions,
) -> Result<(BTreeSet<String>, NamedArrays)> {
    let present = if kind == Kind::Mat { mat::names_to_keep(path) } else { npz::names(path) }?;
    let present: Vec<_> = present.iter().map(String::as_str).collect();
    let mut displaced = stored_with(path, kind, variable, &present)?;
    // A script that loaded the older variables must find the new ones under the same names.
    let was_plain = displaced.iter().any(|name| is_plain_companion(name));
    let is_free = |name: &str| !present.contains(&name) || displaced.contains(name);
    let plain = companions.variables(variable, Naming::Plain)?;
    let companions = match was_plain && plain.iter().all(|(name, _)| is_free(name)) {
        true => plain,
        false => companions.variables(variable, Naming::Prefixed)?,
    };
    for (name, _) in &companions {
        mat::check_variable_name(name)?;
        if !is_free(name) {
            return Err(Error::invalid(format!(
                "{name} would be stored with {variable}, but the file has a {name} that ambfunc \
                 did not write: choose another name than {variable}"
            )));
        }
    }
    displaced.insert(variable.to_owned());
    Ok((displaced, companions))
}

/// What we stored with `variable`, and nobody has changed since.
fn stored_with(
    path: &Path,
    kind: Kind,
    variable: &str,
    present: &[&str],
) -> Result<BTreeSet<String>> {
    let mut ours = BTreeSet::new();
    for (note, seal) in seals(path, variable) {
        ours.insert(note);
        for (name, stored) in seal.axes {
            let axis = choice::read_variable(path, &name);
            if axis.as_ref().map(checksum).transpose()? == Some(stored) {
                ours.insert(name);
            }
        }
    }
    if let Some((owner, group)) = unsealed_group(present)
        && owner == variable
        && let Some(note) = choice::read_variable(path, NOTE)
        && is_ours(note.bytes())
        && Checksums::of(note.bytes()).is_none()
    {
        ours.extend(group.iter().map(|&name| name.into()));
    }
    // Version 0.1.0 stored the axes of `xcorr` and `ambgfun` with no note.
    if let Some((&first, axes)) = present.split_first()
        && first == variable
        && axes.iter().all(|&name| name != NOTE && is_plain_companion(name))
        && starts_as_ours(path, kind)?
    {
        ours.extend(axes.iter().map(|&name| name.into()));
    }
    Ok(ours)
}

/// Whether the head of a .mat or .npz is the one that we write.
pub(crate) fn starts_as_ours(path: &Path, kind: Kind) -> Result<bool> {
    if kind == Kind::Mat { mat::starts_as_ours(path) } else { Ok(npz::starts_as_ours(path)) }
}

/// The notes that were stored with `variable`, by their names.
pub(crate) fn seals(path: &Path, variable: &str) -> Vec<(String, Checksums)> {
    let sealed = |name: String| {
        let seal = Checksums::of(choice::read_variable(path, &name)?.bytes())?;
        (seal.variable == variable).then_some((name, seal))
    };
    [note_name_for(variable), NOTE.into()].into_iter().filter_map(sealed).collect()
}

/// Writes to `merged` what is at `path`, with each addition from the file that it waits in.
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
    for &(Addition { variable, companions, .. }, waiting) in additions {
        let (displaced, companions) = match older {
            Some(older) => exchange(older, kind, variable, companions)?,
            None => (BTreeSet::new(), companions.variables(variable, naming)?),
        };
        dropped.extend(displaced);
        if !companions.is_empty() {
            // Only one array of a file can have the plain names.
            naming = Naming::Prefixed;
        }
        new.first_of.push(waiting);
        new.arrays.extend(companions);
    }
    match kind {
        Kind::Mat => mat::merge(older, &dropped, &new, merged),
        _ => npz::merge(older, &dropped, &new, merged),
    }
}
