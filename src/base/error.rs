//! The crate's one error type.

use std::path::Path;
use std::{fmt, io};

use crate::base::setting_name;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The message names the cause and, where there is one, the remedy.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    /// The names of settings in it are marked, so that each binding can spell them.
    message: String,
    io_kind: Option<io::ErrorKind>,
}

/// The class of an [`Error`], for programs that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, a shape or a sample is not valid.
    InvalidInput,
    /// A size is past one of the documented limits.
    TooLarge,
    /// The host or the GPU has too little free memory.
    OutOfMemory,
    /// A file could not be opened, read or written.
    Io,
    /// A file is damaged, or holds something that cannot be used.
    Format,
    /// A GPU was asked for, and the GPU or one of CUDA's libraries is missing.
    Unavailable,
    /// A CUDA call failed.
    Cuda,
}

impl Error {
    /// An error of this kind, for code that plugs into the crate, such as a sink of frames.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), io_kind: None }
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What the operating system reported, if the error came from there.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    /// The settings that the message names, by their fields' names.
    pub fn settings(&self) -> Vec<&str> {
        let mut names = Vec::new();
        setting_name::spell(&self.message, |name, _| {
            names.push(name);
            String::new()
        });
        names
    }

    /// The message with your own spelling of each setting, which `spell` makes from its name and
    /// any value.
    ///
    /// ```
    /// use ambfunc::pipeline::{Live, Outputs, Settings, Task};
    ///
    /// let settings = Settings::default().max_range(30e3);
    /// let element = ambfunc::ElementType::real(ambfunc::Scalar::F32);
    /// let error = Live::new(Task::Caf, &settings, Outputs::default(), element, 2).unwrap_err();
    /// assert!(error.spelled(|name, _| name.to_uppercase()).ends_with("SAMPLE_RATE"));
    /// ```
    pub fn spelled(&self, spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        setting_name::spell(&self.message, spell)
    }

    /// Puts the name of what the error concerns in front of its message.
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// Adds to the end of the message.
    pub(crate) fn followed_by(self, more: impl fmt::Display) -> Self {
        Self { message: format!("{}{more}", self.message), ..self }
    }

    /// An I/O error with a clearer message than the operating system's.
    pub(crate) fn io(kind: io::ErrorKind, message: impl Into<String>) -> Self {
        Self { io_kind: Some(kind), ..Self::new(ErrorKind::Io, message) }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn too_large(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::TooLarge, message)
    }

    pub(crate) fn format(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Format, message)
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        self.about(path.display())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::io(error.kind(), error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(setting_name::as_field))
    }
}

// `unwrap` and `fn main() -> Result` print this form, so it stays readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
