//! Recordings: channels of samples that are read piece by piece.
//!
//! The reader of a format only says what the samples are and where they lie, as [`segments`].
//! [`stored`] serves those from a file, and [`pipe`] from a pipe.

mod anomalies;
mod blue;
mod bytes;
mod channel;
#[cfg(feature = "hdf5")]
mod dataset;
mod decode;
mod folder;
mod iq_tar;
mod iqf;
mod joined;
mod lanes;
mod linrad;
mod matrix;
mod meta_sink;
mod paired;
mod pipe;
mod raw;
mod sdriq;
mod segments;
mod sigmf;
mod stored;
#[cfg(test)]
mod tests;
mod time;
mod wav;
mod wv;

use std::ffi::OsStr;
use std::path::Path;
use std::time::SystemTime;

use bytes::{ByteSource, OpenFile};
pub use channel::Channel;
pub(crate) use channel::ChannelLayout;
use pipe::Pipe;
pub(super) use raw::has_raw_ending;
use segments::{Layout, StreamInfo};
pub use sigmf::SignalOutput;
pub(super) use sigmf::files as sigmf_files;
pub(super) use time::utc_text;

use super::ReadOptions;
use super::encoding::{Encoding, Endian};
use super::name::{InputName, Kind, Source};
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::base::setting_name::NUM_CHANNELS;
use crate::io::arrays::{choice, npy, text};

const MAX_CHANNELS: usize = 1024;

/// One or more channels of samples, in a file, on standard input or in memory.
///
/// ```
/// use ambfunc::{AnyArray, io::Recording, ndarray::Array2};
///
/// let matrix = Array2::<f32>::zeros((2, 1000));
/// let recording = Recording::from_array(AnyArray::from(&matrix), "two antennas")?;
/// assert_eq!((recording.channels(), recording.samples()), (2, Some(1000)));
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recording {
    name: String,
    kind: Kind,
    /// At least one.
    channels: Vec<Channel>,
    warnings: Vec<String>,
}

impl Recording {
    /// Opens what an [input name](super) refers to. Only text and variables are read whole.
    ///
    /// It waits for a pipe's header. If the options or the name give a pipe's sample type, it does
    /// not wait, and a header that comes after all is an error of the first read.
    pub fn open(name: impl AsRef<OsStr>, options: &ReadOptions) -> Result<Self> {
        match InputName::parse(name.as_ref())? {
            InputName::One(source) if source.is_pipe() && source.kind() == Kind::Raw => {
                let Ok(description) = raw::describe(&source.path, options) else {
                    return Self::open_source(&source, options);
                };
                Pipe::open_raw(&source, description).map_err(|error| error.about(&source))
            }
            InputName::One(source) => Self::open_source(&source, options),
            InputName::Parts { real, imaginary } => {
                let name = name.as_ref().display().to_string();
                let parts =
                    [Self::open_source(&real, options)?, Self::open_source(&imaginary, options)?];
                paired::join(&name, parts).map_err(|error| error.about(&name))
            }
        }
    }

    /// Opens several inputs, and waits for the first bytes of those that are pipes. One writer may
    /// open and fill them in any order. A header counts whatever the options say.
    pub fn open_all(names: &[impl AsRef<OsStr>], options: &ReadOptions) -> Result<Vec<Self>> {
        let pipes = Self::open_pipes(names, options)?;
        let open =
            |(name, pipe): (_, Option<Self>)| pipe.map_or_else(|| Self::open(name, options), Ok);
        names.iter().zip(pipes).map(open).collect()
    }

    /// Opens the names that are pipes, and gives `None` for the others.
    pub(super) fn open_pipes(
        names: &[impl AsRef<OsStr>],
        options: &ReadOptions,
    ) -> Result<Vec<Option<Self>>> {
        let mut started = Vec::new();
        for name in names {
            started.push(match InputName::parse(name.as_ref())? {
                InputName::One(source) if source.is_pipe() => {
                    let pipe =
                        Pipe::start(&source, options).map_err(|error| error.about(&source))?;
                    Some((source, pipe))
                }
                _ => None,
            });
        }
        let wait = |(source, pipe): (Source, Pipe)| {
            pipe.into_recording().map_err(|error| error.about(source))
        };
        started.into_iter().map(|pipe| pipe.map(wait).transpose()).collect()
    }

    /// A vector as one channel, or a matrix whose longer axis is time. `name` is for messages.
    pub fn from_array(array: AnyArray, name: &str) -> Result<Self> {
        Self::in_memory(name, Kind::Raw, array).map_err(|error| error.about(name))
    }

    pub(super) fn of_channel(channel: Channel) -> Self {
        let name = channel.name().into();
        Self { name, kind: Kind::Raw, channels: vec![channel], warnings: Vec::new() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind
    }

    /// The number of channels: 1 if the name picked one.
    pub fn channels(&self) -> usize {
        self.channels.len()
    }

    /// The number of samples in the shortest channel, or `None` for a pipe.
    pub fn samples(&self) -> Option<u64> {
        self.channels.iter().map(Channel::samples).min().flatten()
    }

    /// Samples per second, if the file says.
    pub fn sample_rate(&self) -> Option<f64> {
        self.channels.iter().find_map(Channel::sample_rate)
    }

    /// The carrier frequency in hertz, if the file says.
    pub fn carrier(&self) -> Option<f64> {
        self.channels.iter().find_map(Channel::carrier)
    }

    /// When sample 0 was received, if the file says.
    pub fn start_time(&self) -> Option<SystemTime> {
        self.channels.iter().find_map(Channel::start_time)
    }

    /// What is wrong with the file, though it can be read.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The warning about a pipe as far as it has been read, such as one of dropped samples. For a
    /// file it is `None`, since its [`warnings`](Self::warnings) are complete when it is opened.
    pub fn late_warning(&self) -> Option<String> {
        self.channels.iter().find_map(Channel::late_warning)
    }

    /// The warnings of opening it, and of what has been read.
    pub(super) fn all_warnings(&self) -> Vec<String> {
        self.warnings.iter().cloned().chain(self.late_warning()).collect()
    }

    /// One channel, counted from 0.
    pub fn channel(&self, index: usize) -> Result<Channel> {
        let with_warnings = |mut channel: Channel| {
            channel.warnings.clone_from(&self.warnings);
            channel
        };
        self.channels.get(index).cloned().map(with_warnings).ok_or_else(|| {
            let present = match self.channels() {
                1 => format!(
                    "it has only channel 0 (for interleaved raw samples, give {NUM_CHANNELS})"
                ),
                count => format!("its channels are 0 to {}", count - 1),
            };
            Error::invalid(format!("there is no channel {index}: {present}")).about(&self.name)
        })
    }

    pub(super) fn open_source(source: &Source, options: &ReadOptions) -> Result<Self> {
        let mut recording =
            Self::open_whole(source, options).map_err(|error| error.about(source))?;
        if let Some(index) = source.channel {
            recording.channels = vec![recording.channel(index)?];
        }
        Ok(recording)
    }

    fn open_whole(source: &Source, options: &ReadOptions) -> Result<Self> {
        if source.is_pipe() {
            return Pipe::start(source, options)?.into_recording();
        }
        let name = source.to_string();
        match source.kind() {
            #[cfg(feature = "hdf5")]
            Kind::Hdf5 => dataset::open(source),
            kind if kind.has_variables() => {
                Self::in_memory(&name, kind, choice::choose(source)?.load()?)
            }
            Kind::Text => Self::in_memory(&name, Kind::Text, text::read(source)?),
            Kind::Npy => {
                let (header, file) = npy::Header::open(source)?;
                let npy::Header { encoding, shape, order, offset } = header;
                let elements = matrix::unscaled(Kind::Npy, encoding);
                let file = OpenFile { len: file.metadata()?.len(), file };
                stored::open(&name, file, matrix::describe(elements, offset, &shape, order)?)
            }
            Kind::Unread(format) => Err(format.refusal()),
            _ if source.variable.is_some() => Err(source.has_no_variables()),
            Kind::Sigmf => sigmf::open(source, options),
            Kind::Raw => raw::open(&name, &source.path, options),
            kind => {
                let file = OpenFile::open(&source.path)?;
                let description = describe(kind, &file, &source.path, options)?;
                stored::open(&name, file, description)
            }
        }
    }

    fn in_memory(name: &str, kind: Kind, array: AnyArray) -> Result<Self> {
        let elements = matrix::unscaled(kind, Encoding::plain(array.element(), Endian::NATIVE));
        let description = matrix::describe(elements, 0, array.shape(), array.order())?;
        stored::open(name, array, description)
    }

    fn described(name: &str, mut channels: Vec<Channel>, info: &StreamInfo) -> Result<Self> {
        if let Some(count) = info.channels_in_lanes {
            channels = lanes::pair(channels.swap_remove(0), count);
        }
        for channel in &mut channels {
            channel.scaling = info.scaling;
            channel.tuning = info.tuning;
        }
        Ok(Self::new(name, info.kind, channels)?.warn(info.warnings.iter().cloned()))
    }

    fn new(name: &str, kind: Kind, mut channels: Vec<Channel>) -> Result<Self> {
        if channels.iter().any(|channel| channel.samples() == Some(0)) {
            return Err(Error::format("it holds no samples: record or copy it again"));
        }
        let several = checked_channels(channels.len())? > 1;
        for (index, channel) in channels.iter_mut().enumerate() {
            channel.name = if several { format!("{name}:{index}") } else { name.into() };
        }
        Ok(Self { name: name.into(), kind, channels, warnings: Vec::new() })
    }

    fn warn(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.warnings
            .extend(warnings.into_iter().map(|warning| format!("{}: {warning}", self.name)));
        self
    }
}

/// Reads the header of a format that can come through a pipe too.
fn describe(
    kind: Kind,
    store: &dyn ByteSource,
    path: &Path,
    options: &ReadOptions,
) -> Result<Layout> {
    let (mut info, segment_reader) = match kind {
        Kind::Raw => return raw::describe(path, options),
        Kind::Wav => wav::describe(store, path, options)?,
        Kind::Iqf => iqf::describe(store)?,
        Kind::Sdriq => sdriq::describe(store)?,
        Kind::Blue => blue::describe(store)?,
        Kind::MetaSink => meta_sink::describe(store, options)?,
        Kind::Linrad => linrad::describe(store)?,
        Kind::Wv => wv::describe(store)?,
        Kind::Unread(format) => return Err(format.refusal()),
        Kind::Npy
        | Kind::Npz
        | Kind::Mat
        | Kind::Hdf5
        | Kind::Octave
        | Kind::Text
        | Kind::Sigmf
        | Kind::IqTar => {
            let format = kind.name();
            return Err(Error::format(format!(
                "it is {format}, which cannot come through a pipe: save it as a file"
            )));
        }
    };
    let StreamInfo { encoding, channels, .. } = info;
    if options
        .format
        .is_some_and(|given| given.encoding().element != encoding.element || given.lanes() > 1)
        || options.num_channels.is_some_and(|given| given != channels)
    {
        info.warnings.push(format!(
            "it is read as its {} header says, not as was given: {channels} channel(s) of {}",
            kind.name(),
            encoding.element
        ));
    }
    Ok((info, segment_reader))
}

fn checked_channels(count: usize) -> Result<usize> {
    match count {
        0 => Err(Error::invalid("a recording cannot have 0 channels")),
        1..=MAX_CHANNELS => Ok(count),
        _ => {
            Err(Error::too_large(format!("{count} channels are past the limit of {MAX_CHANNELS}")))
        }
    }
}
