//! Compares two files of several variables by name, which shows the step where a port goes wrong.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use serde::Serialize;

use super::report::{list, paragraph};
use super::{Comparison, compare_as};
use crate::array::Dimensions;
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::io::name::Kind;
use crate::io::output::metadata::{DESCRIPTION, is_metadata_name, owner_by_name};
use crate::io::{self, Contents, ReadOptions, outline};

/// How the variables of two files compare. It displays as a line for each, and serialises as the
/// JSON of `ambfunc compare`.
#[derive(Clone, Debug, Serialize)]
#[must_use = "a comparison does nothing unless `matches` is asked"]
pub struct WorkspaceComparison {
    #[serde(rename = "match")]
    matches: bool,
    variables: Vec<VariableComparison>,
    only_in_got: Vec<String>,
    only_in_want: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
struct VariableComparison {
    name: String,
    #[serde(flatten)]
    comparison: Comparison,
}

/// [`compare_as`] for each numeric variable that two .mat, .npz or HDF5 files both have, in the
/// order of `got`. Only one pair of arrays is in memory at a time.
///
/// It returns `None` unless both are such files and one of them has several variables.
/// [`io::read`] then gives the arrays to compare.
///
/// # Errors
/// If a file is damaged, or the two have no name in common.
pub fn compare_workspaces(
    got: impl AsRef<Path>,
    want: impl AsRef<Path>,
    values: Unit,
    tolerance: Option<f64>,
) -> Result<Option<WorkspaceComparison>> {
    let files = [got.as_ref(), want.as_ref()];
    if !files.iter().all(|file| file.is_file() && Kind::of(file).has_variables()) {
        return Ok(None);
    }
    let in_got = numeric_variables(files[0])?;
    let mut only_in_want = numeric_variables(files[1])?;
    if !has_several(&in_got) && !has_several(&only_in_want) {
        return Ok(None);
    }
    let (shared, only_in_got): (Vec<_>, Vec<_>) =
        in_got.into_iter().partition(|name| only_in_want.contains(name));
    only_in_want.retain(|name| !shared.contains(name));
    if shared.is_empty() {
        let [got, want] = files.map(Path::display);
        return Err(Error::invalid(format!(
            "the files have no variable in common: {got} has [{}], and {want} has [{}]. Choose one \
             of each, as in {want}:NAME",
            list(only_in_got, ", "),
            list(only_in_want, ", ")
        )));
    }
    let compare = |name: String| {
        let [got, want] = files.map(|file| {
            let mut input = file.as_os_str().to_owned();
            input.push(format!(":{name}"));
            io::read(input)
        });
        Ok(VariableComparison { comparison: compare_as(&got?, &want?, values, tolerance), name })
    };
    let variables: Vec<_> = shared.into_iter().map(compare).collect::<Result<_>>()?;
    let matches = variables.iter().all(|variable| variable.comparison.matches());
    Ok(Some(WorkspaceComparison { matches, variables, only_in_got, only_in_want }))
}

fn numeric_variables(file: &Path) -> Result<Vec<String>> {
    let outline = outline(file.as_os_str(), &ReadOptions::default())?;
    // The variables after the damage would pass as merely absent.
    if let Some(damage) = outline.warnings.into_iter().next() {
        return Err(Error::format(damage));
    }
    let Contents::Variables { variables } = outline.contents else { return Ok(Vec::new()) };
    let names = variables.into_iter().filter(|array| array.numeric).filter_map(|array| array.name);
    Ok(names.filter(|name| !name.ends_with(DESCRIPTION)).collect())
}

/// A stored map's axes do not count, and a struct's fields count only where nothing else does.
fn has_several(names: &[String]) -> bool {
    let is_axis = |name: &str| {
        let owner = owner_by_name(name);
        is_metadata_name(name) || names.iter().any(|other| Some(other.as_str()) == owner)
    };
    let (fields, plain): (Vec<_>, Vec<_>) =
        names.iter().filter(|name| !is_axis(name)).partition(|name| name.contains('.'));
    plain.len() > 1 || (plain.is_empty() && fields.len() > 1)
}

impl WorkspaceComparison {
    /// Whether every variable that both files have matches.
    pub fn matches(&self) -> bool {
        self.matches
    }

    /// The name and the comparison of each variable that both files have.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Comparison)> {
        self.variables.iter().map(|variable| (variable.name.as_str(), &variable.comparison))
    }
}

impl Display for WorkspaceComparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.variables().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let lines = self.variables().map(|(name, comparison)| {
            let Comparison { got_shape, want_shape, error, causes, .. } = comparison;
            let verdict = if comparison.matches { "match" } else { "MISMATCH" };
            let [got, want] = [Dimensions(got_shape), Dimensions(want_shape)];
            let mut line = if got_shape == want_shape {
                format!("{name:width$}  {verdict:8}  {want}, error {error:.2e}")
            } else {
                format!("{name:width$}  {verdict:8}  GOT is {got} and WANT is {want}")
            };
            if !causes.is_empty() {
                line += &format!(", causes: {}", list(causes, ", "));
            }
            line
        });
        f.write_str(&list(lines, "\n"))?;
        for (side, names) in [("GOT", &self.only_in_got), ("WANT", &self.only_in_want)] {
            if !names.is_empty() {
                paragraph(f, "  ", &format!("Only in {side}: {}", list(names, ", ")))?;
            }
        }
        match self.variables().find(|(_, comparison)| !comparison.matches) {
            Some((name, _)) => {
                paragraph(f, "", &format!("For one variable's advice, add :{name} to both files."))
            }
            None => Ok(()),
        }
    }
}
