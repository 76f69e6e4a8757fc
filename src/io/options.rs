//! What the caller says about files with no header.

use std::ffi::OsStr;

use super::SampleFormat;
use super::name::{InputName, Kind, Source};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{FORMAT, NUM_CHANNELS, SHAPE};

/// Describes a file with no header. A header counts before these options, except that `format`
/// and `num_channels` override SigMF metadata, and that a real `format` makes a WAV's audio
/// channels real signals.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The type of the samples. The default comes from an ending such as `.cf32` or `.cu8`.
    pub format: Option<SampleFormat>,
    /// The shape of a raw dump, whose elements are in column-major order. The default is a vector.
    /// It also shapes a text that has one row or one column.
    pub shape: Option<Vec<usize>>,
    /// How many channels are interleaved sample by sample. The default is 1.
    pub num_channels: Option<usize>,
}

impl ReadOptions {
    /// Refuses an option that none of a job's `inputs` would use, such as a `format` for .npy
    /// files alone. A name that is not found passes, and is reported when it is opened.
    pub fn check_used(&self, inputs: &[impl AsRef<OsStr>]) -> Result<()> {
        let parsed: Result<Vec<_>> =
            inputs.iter().map(|name| InputName::parse(name.as_ref())).collect();
        let (Ok(parsed), false) = (parsed, *self == Self::default()) else { return Ok(()) };
        let sources: Vec<_> = parsed.iter().flat_map(InputName::sources).collect();
        let Some(first) = sources.first() else { return Ok(()) };
        let any = |uses: fn(Kind) -> bool| {
            sources.iter().any(|source: &&Source| source.is_pipe() || uses(source.kind()))
        };
        let has_samples = any(|kind| !kind.is_array());
        let unused = [
            (FORMAT, self.format.is_some() && !has_samples),
            (NUM_CHANNELS, self.num_channels.is_some() && !has_samples),
            (SHAPE, self.shape.is_some() && !any(|kind| matches!(kind, Kind::Raw | Kind::Text))),
        ];
        let Some((option, _)) = unused.into_iter().find(|(_, is_unused)| *is_unused) else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "{option} describes a file with no header, but {first} is {}: leave it out",
            first.kind().name()
        )))
    }
}
