//! Refuses outputs that would replace a job's inputs, or each other.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::metadata::{is_metadata_name, owner_by_name};
use super::target::{destination, real_path};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CHANNELS, NUM_CHANNELS};
use crate::io::arrays::{choice, mat};
use crate::io::name::{InputName, Kind, Source, parse_output};
use crate::io::recordings::sigmf_files;

/// A file, or one variable of it.
struct Claim {
    file: PathBuf,
    variable: Option<String>,
}

impl Claim {
    /// Whether writing this would replace `other`, or store an axis under its name.
    fn covers(&self, other: &Self) -> bool {
        let variables = self.variable.as_deref().zip(other.variable.as_deref());
        self.file == other.file
            && variables
                .is_none_or(|(own, other)| own == other || owner_by_name(other) == Some(own))
    }

    fn clashes_with(&self, other: &Self) -> bool {
        let is_reserved = |claim: &Self| claim.variable.as_deref().is_some_and(is_metadata_name);
        self.covers(other)
            || other.covers(self)
            || (self.file == other.file && (is_reserved(self) || is_reserved(other)))
    }
}

/// Refuses an output that would replace an input or another output. Different variables of one
/// file do neither. It also refuses standard input as two of the inputs, since each would get
/// every other piece of it.
pub fn refuse_overwriting(
    inputs: &[impl AsRef<OsStr>],
    outputs: &[impl AsRef<OsStr>],
) -> Result<()> {
    // A name that leads nowhere is reported by whoever opens it.
    let inputs: Vec<_> =
        inputs.iter().filter_map(|name| InputName::parse(name.as_ref()).ok()).collect();
    let sources: Vec<_> = inputs.iter().flat_map(InputName::sources).collect();
    if sources.iter().filter(|source| source.is_standard_input()).count() > 1 {
        return Err(Error::invalid(format!(
            "standard input can be read only once: give - alone, with {NUM_CHANNELS} and {CHANNELS}"
        )));
    }
    let read: Vec<_> = sources.into_iter().flat_map(claims_of).collect();

    let mut written: Vec<Claim> = Vec::new();
    for output in outputs {
        let (path, variable) = parse_output(output.as_ref());
        let Ok(file) = destination(&path) else { continue };
        let named_after_file =
            Kind::of(&path).is_workspace().then(|| mat::variable_name_for(&path));
        let claim = Claim { file, variable: variable.or(named_after_file) };
        let refuse = |message| Err(Error::invalid(message).about(output.as_ref().display()));
        if read.iter().any(|input| claim.covers(input)) {
            return refuse("this output would overwrite an input: give it another name");
        }
        if written.iter().any(|other| claim.clashes_with(other)) {
            return refuse("two outputs are this same file or variable: give each its own");
        }
        written.push(claim);
    }
    Ok(())
}

fn claims_of(source: &Source) -> Vec<Claim> {
    let mut files = vec![source.path.clone()];
    let mut variable = None;
    match source.kind() {
        _ if source.is_standard_input() => files = vec![Path::new("/dev/stdin").into()],
        Kind::Sigmf => files.extend(sigmf_files(source)),
        Kind::Mat | Kind::Npz => {
            let chosen = || Some(choice::choose(source).ok()?.name);
            let name = source.variable.clone().or_else(chosen);
            // A field or an element is lost with its variable.
            variable = name.map(|name| choice::top_level(&name).to_owned());
        }
        _ => {}
    }
    let files = files.iter().filter_map(|path| real_path(path).ok());
    files.map(|file| Claim { file, variable: variable.clone() }).collect()
}
