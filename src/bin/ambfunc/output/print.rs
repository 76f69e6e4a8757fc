//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ambfunc::Result;
use ambfunc::pipeline::Warning;
use serde::Serialize;
use serde_json::json;

use crate::flags::JsonFlag;

static IS_STREAMING: AtomicBool = AtomicBool::new(false);
/// What the readers found odd. It is printed at once, and is part of any JSON summary.
static FILE_WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Leaves standard output to a stream of lines, so that results go to standard error. It says
/// whether it was still free.
pub fn give_up_standard_output() -> bool {
    !IS_STREAMING.swap(true, Ordering::Relaxed)
}

pub fn streams_to_a_terminal() -> bool {
    IS_STREAMING.load(Ordering::Relaxed) && io::stdout().is_terminal()
}

/// Prints a result. A reader that has left, such as `head`, is no failure.
pub fn result(text: impl Display) -> Result<()> {
    let written = match IS_STREAMING.load(Ordering::Relaxed) {
        true => writeln!(io::stderr(), "{text}"),
        false => writeln!(io::stdout(), "{text}"),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints a summary in words, or as one JSON object if the flag asks for it.
pub fn summary(summary: &(impl Serialize + Display), flag: &JsonFlag) -> Result<()> {
    if flag.json { json(summary) } else { result(summary) }
}

/// Prints a summary as one JSON object.
pub fn json(summary: &impl Serialize) -> Result<()> {
    let mut summary = serde_json::to_value(summary).map_err(io::Error::from)?;
    for text in file_warnings().iter() {
        let listed = summary["warnings"].as_array().cloned().unwrap_or_default();
        if !listed.iter().any(|warning| warning == text || warning["message"] == *text) {
            summary["warnings"] = [listed, vec![json!(Warning::of_file(text))]].concat().into();
        }
    }
    result(summary)
}

fn file_warnings() -> MutexGuard<'static, Vec<String>> {
    FILE_WARNINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn file_warning(text: impl Display) {
    warning(&text);
    file_warnings().push(text.to_string());
}

/// A job's report repeats the readers' warnings, which are printed only once.
pub fn warning(text: impl Display) {
    if !file_warnings().contains(&text.to_string()) {
        note("warning", text);
    }
}

pub fn error(text: impl Display) {
    note("error", text);
}

pub fn note(label: &str, text: impl Display) {
    // If standard error is closed, there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{label}: {text}");
}

/// A shape as MATLAB writes it: `1013×256`.
pub fn shape(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
}
