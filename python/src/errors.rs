//! The library's errors and warnings, as a Python user reads them.

use ambfunc::pipeline::TaskKind;
use ambfunc::pipeline::Warning;
use ambfunc::{Error, ErrorKind};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// A setting as a keyword of a call with this task.
pub fn spell(task: TaskKind) -> impl Fn(&str, Option<&str>) -> String {
    move |field, value| {
        let keyword = task.name_of(field);
        match value {
            None => keyword.into(),
            Some(number) if number.parse::<f64>().is_ok() => format!("{keyword}={number}"),
            Some(name) => format!("{keyword}={name:?}"),
        }
    }
}

pub fn messages(warnings: &[Warning], task: TaskKind) -> Vec<String> {
    warnings.iter().map(|warning| warning.spelled(spell(task))).collect()
}

pub fn exception(error: Error, task: TaskKind) -> PyErr {
    let message = error.spelled(spell(task));
    match (error.kind(), error.io_kind()) {
        (ErrorKind::InvalidInput | ErrorKind::TooLarge | ErrorKind::Format, _) => {
            PyValueError::new_err(message)
        }
        (ErrorKind::OutOfMemory, _) => PyMemoryError::new_err(message),
        // PyO3 chooses the subclass, such as `FileNotFoundError`.
        (ErrorKind::Io, Some(kind)) => std::io::Error::new(kind, message).into(),
        (ErrorKind::Io, None) => PyOSError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}
