//! What the name of an input or an output refers to.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::path::{Component, Path, PathBuf};

use super::ReadOptions;
use super::signature::{self, Unread};
use crate::base::error::{Error, ErrorKind, Result};

/// The format of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Npy,
    Npz,
    Mat,
    Hdf5,
    /// What Octave's `save` writes by default.
    Octave,
    /// A table of numbers.
    Text,
    /// A recording's metadata or data, an archive or a collection.
    Sigmf,
    Wav,
    Iqf,
    Sdriq,
    Blue,
    MetaSink,
    Linrad,
    Wv,
    /// It starts as any tar archive does, so it is known only once it has been opened.
    IqTar,
    Unread(Unread),
    /// Samples with no header.
    Raw,
}

impl Kind {
    /// What the ending stands for.
    pub fn of(path: &Path) -> Self {
        match ending(path).as_str() {
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "mat" => Self::Mat,
            "sigmf" | "sigmf-meta" | "sigmf-data" | "sigmf-collection" => Self::Sigmf,
            "wav" | "rf64" => Self::Wav,
            "iqf" => Self::Iqf,
            "sdriq" => Self::Sdriq,
            "h5" | "hdf5" => Self::Hdf5,
            _ => Self::Raw,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Npy => "NumPy .npy",
            Self::Npz => "NumPy .npz",
            Self::Mat => "MAT",
            Self::Sigmf => "SigMF",
            Self::Wav => "WAV",
            Self::Iqf => "KrakenSDR .iqf",
            Self::Hdf5 => "HDF5",
            Self::Sdriq => "SDRangel .sdriq",
            Self::Blue => "MIDAS BLUE",
            Self::MetaSink => "GNU Radio File Meta Sink",
            Self::Linrad => "Linrad",
            Self::Wv => "Rohde & Schwarz .wv",
            Self::IqTar => "Rohde & Schwarz .iq.tar",
            Self::Octave => "Octave text",
            Self::Text => "text",
            Self::Unread(format) => format.name,
            Self::Raw => "raw samples",
        }
    }

    /// Whether the format stores arrays with their types and shapes, rather than samples.
    pub fn is_array(self) -> bool {
        matches!(self, Self::Npy | Self::Text) || self.has_variables()
    }

    pub fn has_variables(self) -> bool {
        self.is_workspace() || matches!(self, Self::Hdf5 | Self::Octave)
    }

    /// Whether variables can be added to it.
    pub fn is_workspace(self) -> bool {
        matches!(self, Self::Mat | Self::Npz)
    }

    pub fn is_recording(self) -> bool {
        use Kind::{Blue, IqTar, Iqf, Linrad, MetaSink, Sdriq, Sigmf, Wav, Wv};
        matches!(self, Sigmf | Wav | Iqf | Sdriq | Blue | MetaSink | Linrad | Wv | IqTar)
    }
}

/// A file's ending in lower case, without the dot.
pub(super) fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Replaces a leading `~` by the home folder, as a shell does, unless a file or folder has that
/// name. MATLAB and Python hand such names on as they were typed.
pub(crate) fn expand_home(path: &Path) -> Cow<'_, Path> {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if !Path::new("~").exists() => home.join(rest).into(),
        _ => path.into(),
    }
}

/// An input name, resolved against the files that exist.
pub(super) enum InputName {
    One(Source),
    Parts { real: Source, imaginary: Source },
}

impl InputName {
    pub fn parse(name: &OsStr) -> Result<Self> {
        if exists(name) {
            return Ok(Self::One(Source::whole(name)));
        }
        // A plus may also be part of a file's name, so each one is tried.
        let mut missing = None;
        for (left, right) in splits(name, b'+') {
            match (Source::find(left), Source::find(right)) {
                (Some(real), Some(imaginary)) => return Ok(Self::Parts { real, imaginary }),
                (Some(_), None) => missing = Some(right),
                (None, Some(_)) => missing = Some(left),
                (None, None) => {}
            }
        }
        // No MATLAB name has a plus, so `a.mat:re+b.npy` is a pair even when its second file is
        // missing.
        let is_broken_pair = |source: &Source| {
            !matches!(source.kind(), Kind::Npz | Kind::Hdf5)
                && source.variable.as_ref().is_some_and(|name| name.contains('+'))
        };
        let source = Source::find(name).filter(|source| !is_broken_pair(source));
        source.map(Self::One).ok_or_else(|| not_found(missing.unwrap_or(name)))
    }

    pub fn sources(&self) -> Vec<&Source> {
        match self {
            Self::One(source) => vec![source],
            Self::Parts { real, imaginary } => vec![real, imaginary],
        }
    }
}

/// The same input name with each path made absolute, so that it outlives a change of folder.
pub fn absolute_name(name: impl AsRef<OsStr>) -> Result<OsString> {
    let name = name.as_ref();
    let input = InputName::parse(name)?;
    let names: Result<Vec<_>> = input.sources().into_iter().map(Source::absolute_name).collect();
    Ok(names?.join(OsStr::new("+")))
}

/// One file, and what was picked from it: `FILE[:NAME][:N]`.
pub(super) struct Source {
    pub path: PathBuf,
    pub variable: Option<String>,
    pub channel: Option<usize>,
}

impl Source {
    pub fn whole(path: impl Into<PathBuf>) -> Self {
        Self { path: expand_home(&path.into()).into(), variable: None, channel: None }
    }

    /// The file is the longest start of the name that exists.
    fn find(name: &OsStr) -> Option<Self> {
        if exists(name) {
            return Some(Self::whole(name));
        }
        let (path, picked) = splits(name, b':').rev().find(|(path, _)| exists(path))?;
        let picked = picked.to_string_lossy();
        let (variable, last) = picked.rsplit_once(':').unwrap_or(("", &picked));
        let channel = last.parse().ok();
        let variable = if channel.is_some() { variable } else { &picked };
        Some(Self {
            variable: (!variable.is_empty()).then(|| variable.into()),
            channel,
            ..Self::whole(path)
        })
    }

    fn absolute_name(&self) -> Result<OsString> {
        let mut name = self.path.clone().into_os_string();
        if !self.is_standard_input() {
            name = std::path::absolute(name)?.into();
        }
        if let Some(variable) = &self.variable {
            name.push(format!(":{variable}"));
        }
        if let Some(channel) = self.channel {
            name.push(format!(":{channel}"));
        }
        Ok(name)
    }

    /// The format. For a pipe it comes from the name's ending alone.
    pub fn kind(&self) -> Kind {
        signature::kind_of_file(&self.path)
    }

    /// Whether this is an array with a shape of its own, rather than channels of samples.
    pub fn is_array(&self, options: &ReadOptions) -> bool {
        let kind = self.kind();
        let has_shape = kind.is_array() || (kind == Kind::Raw && options.shape.is_some());
        has_shape && self.channel.is_none()
    }

    pub fn is_standard_input(&self) -> bool {
        self.path.as_os_str() == "-" && !self.path.exists()
    }

    pub fn is_pipe(&self) -> bool {
        self.is_standard_input() || !(self.path.is_file() || self.path.is_dir())
    }

    /// The refusal of `FILE:NAME` for a format that has no variables.
    pub fn has_no_variables(&self) -> Error {
        Error::invalid(
            "only .mat and .npz files have variables, and HDF5 files datasets: name the file \
             alone, or with a channel's number",
        )
    }
}

/// Displays the file and the variable. A channel adds its own number.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.variable {
            _ if self.is_standard_input() => f.write_str("standard input"),
            Some(name) => write!(f, "{}:{name}", self.path.display()),
            None => self.path.display().fmt(f),
        }
    }
}

/// Splits an output's name into the file and the variable of `out.mat:name`.
pub(super) fn parse_output(name: &OsStr) -> (PathBuf, Option<String>) {
    match splits(name, b':').next_back() {
        Some((path, variable)) if Kind::of(path.as_ref()).is_workspace() && !exists(name) => {
            (expand_home(path.as_ref()).into(), Some(variable.to_string_lossy().into_owned()))
        }
        _ => (expand_home(name.as_ref()).into(), None),
    }
}

/// Opens a file that can be read in any order, and returns its length too.
pub(super) fn open(path: &Path) -> Result<(File, u64)> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Err(Error::new(ErrorKind::Io, "this is a folder: name a file in it"));
    }
    if !metadata.is_file() {
        return Err(Error::new(
            ErrorKind::Io,
            "this format cannot come through a pipe: save it as a file",
        ));
    }
    if metadata.len() == 0 {
        return Err(Error::format("the file is empty: save or copy it again"));
    }
    Ok((File::open(path)?, metadata.len()))
}

fn exists(name: &OsStr) -> bool {
    name == "-" || expand_home(name.as_ref()).exists()
}

fn not_found(name: &OsStr) -> Error {
    let mut starts = splits(name, b':').map(|(start, _)| Path::new(start));
    let path = starts.find(|start| start.extension().is_some()).unwrap_or(name.as_ref());
    match path.metadata() {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Error::from(error),
        _ => Error::io(std::io::ErrorKind::NotFound, "no such file: check its name and folder"),
    }
    .in_file(path)
}

/// What lies before and after each occurrence of an ASCII `separator`, after any drive's name.
fn splits(name: &OsStr, separator: u8) -> impl DoubleEndedIterator<Item = (&OsStr, &OsStr)> {
    assert!(separator.is_ascii());
    let bytes = name.as_encoded_bytes();
    // SAFETY: the bytes come from an `OsStr`, which may be cut on either side of an ASCII
    // character.
    let part = |bytes| unsafe { OsStr::from_encoded_bytes_unchecked(bytes) };
    let start = match Path::new(name).components().next() {
        Some(Component::Prefix(drive)) => drive.as_os_str().len(),
        _ => 0,
    };
    let places = (start..bytes.len()).filter(move |&at| bytes[at] == separator);
    places.map(move |at| (part(&bytes[..at]), part(&bytes[at + 1..])))
}
