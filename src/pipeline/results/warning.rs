//! Warnings, as data.

use std::fmt;

use serde::Serialize;

use crate::base::error::Error;
use crate::base::setting_name;

/// Something that the user should know, though the job ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// Its class, for programs.
    pub kind: WarningKind,
    /// Its text, for people.
    pub message: String,
    /// The same with its settings as [`setting_name`] marks them.
    #[serde(skip)]
    marked: String,
}

/// The class of a [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningKind {
    /// A file was odd, but could be read.
    OddFile,
    /// A snapshot matrix is real, so it may have lost its imaginary part.
    RealInput,
    /// A snapshot matrix may be padded already.
    MaybePadded,
    /// The signals differ in length, or in their stated carrier or start.
    UnequalSignals,
    /// Samples after the last whole frame were left, or there were fewer frames than asked for.
    UnusedSamples,
    /// A channel is all zeros, or integers that never change, in some frame.
    SilentChannel,
    /// The blocks are too long for the Doppler shifts that were asked for.
    LongBlocks,
    /// The offset between the receivers changed, or was lost.
    Alignment,
    /// The clutter taps do not include lag 0.
    MissedDirectSignal,
    /// Matrices that were taken as samples × frames may hold the blocks of one frame.
    MaybeBlocks,
    /// The clutter has changed, so its taps were chosen again.
    NewChoice,
    /// A frame has a sample that is not finite, so its map is NaN and it has no targets.
    SkippedFrame,
    /// A pipe's frames take longer to compute than to receive.
    FallingBehind,
    /// A .cfg suggests that the antennas are not in a line, but does not say where they are.
    UnknownArray,
}

impl Warning {
    pub(in crate::pipeline) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        let marked = message.into();
        Self { kind, message: setting_name::spell(&marked, setting_name::as_field), marked }
    }

    /// What a reader found odd about a file.
    pub fn of_file(message: impl Into<String>) -> Self {
        Self::new(WarningKind::OddFile, message)
    }

    /// What would have been an error, in a job that goes on.
    pub(in crate::pipeline) fn of_error(kind: WarningKind, error: &Error) -> Self {
        Self::new(kind, error.spelled(setting_name::marked))
    }

    /// The message for an interface of your own, as with [`Error::spelled`](crate::Error::spelled).
    pub fn spelled(&self, spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        setting_name::spell(&self.marked, spell)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
