//! Chooses a variable of a .mat or .npz, or a dataset of an HDF5 file.

use std::path::Path;

use super::variables::{Catalog, Content, Variable};
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::io::arrays::{mat, npz, octave};
use crate::io::name::{Kind, Source};
use crate::io::output::metadata::{
    description_name_for, is_metadata_name, is_our_description, owner_by_name,
};
use crate::io::signature::kind_of_file;

/// How many names a message lists.
const MAX_LISTED: usize = 20;

/// Lists the file. Given a `wanted` name, it may leave out the fields of other structs. The
/// elements of cell arrays and struct arrays are listed only if `wanted` leads into them.
pub(crate) fn list(path: &Path, wanted: Option<&str>) -> Result<Catalog> {
    match kind_of_file(path) {
        Kind::Npz => npz::list(path),
        Kind::Octave => octave::list(path, wanted),
        #[cfg(feature = "hdf5")]
        Kind::Hdf5 => super::hdf5::list(path, wanted),
        #[cfg(not(feature = "hdf5"))]
        Kind::Hdf5 => {
            Err(Error::format("this build cannot read HDF5: build with the feature hdf5"))
        }
        _ => mat::list(path, wanted),
    }
}

/// The variable that `source` names, or else the only numeric one.
pub(crate) fn choose(source: &Source) -> Result<Variable> {
    // HDF5's own tools start a dataset's name with a slash.
    let wanted = source.variable.as_deref().map(|name| match source.kind() {
        Kind::Hdf5 => name.trim_start_matches('/'),
        _ => name,
    });
    let mut catalog = list(&source.path, wanted)?;
    let found = match wanted {
        Some(name) => position(&catalog, name),
        None => only_candidate(&catalog)
            .or_else(|| own_result(&catalog, &source.path))
            .filter(|_| catalog.damage.is_none()),
    };
    match (found, catalog.damage) {
        (Some(index), _) => Ok(catalog.variables.swap_remove(index)),
        (None, Some(damage)) => Err(damage),
        (None, None) => {
            // Only this listing has the fields of an element that was asked for.
            let is_element = wanted.is_some_and(|name| name.contains(['(', '{']));
            let listing =
                if is_element { catalog.variables } else { list(&source.path, None)?.variables };
            Err(no_choice(&listing, source))
        }
    }
}

/// The array of this name, if the file has one that can be read.
pub(crate) fn read_variable(path: &Path, name: &str) -> Option<AnyArray> {
    let mut catalog = list(path, Some(name)).ok()?;
    let index = position(&catalog, name)?;
    catalog.variables.swap_remove(index).load().ok()
}

/// The variable that holds the field or element `name`: `rx` for `rx(2).iq`.
pub(crate) fn top_level(name: &str) -> &str {
    name.split(['.', '(', '{']).next().unwrap_or(name)
}

/// The map that an output of this file's name has added to a workspace. So the name that wrote a
/// map also reads it.
fn own_result(catalog: &Catalog, path: &Path) -> Option<usize> {
    let name = mat::variable_name_for(path);
    let description = read_variable(path, &description_name_for(&name))?;
    position(catalog, &name).filter(|_| is_our_description(description.bytes()))
}

/// A name that was saved twice keeps its last value, as in MATLAB.
fn position(catalog: &Catalog, name: &str) -> Option<usize> {
    catalog.variables.iter().rposition(|variable| variable.name == name)
}

/// Fields count only where no variable is numeric, and axes only where nothing else is.
fn only_candidate(catalog: &Catalog) -> Option<usize> {
    let names = catalog.names();
    if names.len() == 1 {
        return Some(0);
    }
    let is_metadata = |name: &str| {
        is_metadata_name(name) || owner_by_name(name).is_some_and(|owner| names.contains(&owner))
    };
    let rank = |index: usize| (is_metadata(names[index]), names[index].contains('.'));
    let mut candidates: Vec<_> = (0..names.len()).collect();
    candidates.retain(|&index| catalog.variables[index].is_numeric());
    let best = candidates.iter().map(|&index| rank(index)).min()?;
    candidates.retain(|&index| rank(index) == best);
    (candidates.len() == 1).then(|| candidates[0])
}

fn no_choice(variables: &[Variable], source: &Source) -> Error {
    let (numeric, others): (Vec<_>, Vec<_>) =
        variables.iter().partition(|variable| variable.is_numeric());
    let list = |variables: &[&Variable]| {
        let describe = |variable: &&Variable| match &variable.content {
            Content::Other(class) => format!("{} ({class})", variable.name),
            Content::Struct => format!("{} (struct)", variable.name),
            _ => variable.name.clone(),
        };
        let mut names: Vec<_> = variables.iter().take(MAX_LISTED).map(describe).collect();
        names.extend(
            (variables.len() > MAX_LISTED).then(|| "and more that `ambfunc info` lists".into()),
        );
        names.join(", ")
    };
    Error::invalid(match (&source.variable, numeric.first()) {
        (_, None) if others.is_empty() => "it holds no variables: save it again".into(),
        (_, None) => format!(
            "it holds no dense array of numbers, only {}. The parts of cell arrays and struct \
             arrays are named as in MATLAB: FILE:frames{{2}} or FILE:rx(2).iq",
            list(&others)
        ),
        (Some(_), _) => {
            format!("there is no such variable: the numeric ones are {}", list(&numeric))
        }
        (None, Some(first)) => format!(
            "it holds several numeric variables ({}): name one, as in {source}:{}",
            list(&numeric),
            first.name
        ),
    })
}
