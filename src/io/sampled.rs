//! An input that is read whole, with its sample rate and carrier.

use std::ffi::OsStr;

use super::name::InputName;
use super::read::read_and_warn;
use super::{Channel, ReadOptions, Recording};
use crate::array::AnyArray;
use crate::base::error::{Error, Result};

/// An array as it is stored, or one channel of a recording as a vector.
pub struct Sampled {
    /// The samples.
    pub array: AnyArray,
    /// Samples a second, if the file says.
    pub sample_rate: Option<f64>,
    /// In hertz, if the file says.
    pub carrier: Option<f64>,
    /// What is wrong with the file, though it could be read.
    pub warnings: Vec<String>,
}

impl Sampled {
    /// What an input name refers to. A recording's channels are never taken for columns.
    pub fn read(name: impl AsRef<OsStr>, options: &ReadOptions) -> Result<Self> {
        let name = name.as_ref();
        match InputName::parse(name)? {
            InputName::One(source) if !source.is_array(options) => {
                Self::of_recording(&Recording::open_source(&source, options)?)
            }
            _ => {
                let mut warnings = Vec::new();
                let array = read_and_warn(name, options, |warning| warnings.push(warning))?;
                Ok(Self { array, sample_rate: None, carrier: None, warnings })
            }
        }
    }

    /// Two inputs, which may be pipes from one writer.
    pub fn read_both(names: [&OsStr; 2], options: &ReadOptions) -> Result<[Self; 2]> {
        let are_dumps = options.shape.is_some();
        let pipes = if are_dumps { Vec::new() } else { Recording::open_pipes(&names, options)? };
        let read = |index: usize| match pipes.get(index) {
            Some(Some(recording)) => Self::of_recording(recording),
            _ => Self::read(names[index], options),
        };
        Ok([read(0)?, read(1)?])
    }

    /// All of a channel.
    pub fn of_channel(channel: Channel) -> Result<Self> {
        Self::of_recording(&Recording::of_channel(channel))
    }

    fn of_recording(recording: &Recording) -> Result<Self> {
        if let channels @ 2.. = recording.channels() {
            let message = format!("it has {channels} channels: pick one, as in FILE:0");
            return Err(Error::invalid(message).about(recording.name()));
        }
        Ok(Self {
            array: recording.to_array()?,
            sample_rate: recording.sample_rate(),
            carrier: recording.carrier(),
            warnings: recording.all_warnings(),
        })
    }
}
