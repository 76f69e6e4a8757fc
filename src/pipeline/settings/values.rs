//! The types of those settings that are more than a number or a name.

use std::fmt;
use std::str::FromStr;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::base::error::{Error, Result};

/// A setting that the job can choose. A value and an `Option` convert into it.
///
/// `Auto` yields to any setting that contradicts it, and is passed over where it does not apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OrAuto<T> {
    /// The setting's default.
    #[default]
    Unset,
    /// The job chooses, from the sizes or the samples. Its choices may improve between releases.
    Auto,
    /// This value.
    Given(T),
}

impl<T: Copy> OrAuto<T> {
    /// The value, if one was given or has been chosen.
    pub fn given(self) -> Option<T> {
        if let Self::Given(value) = self { Some(value) } else { None }
    }

    pub(in crate::pipeline) fn is_auto(self) -> bool {
        matches!(self, Self::Auto)
    }
}

impl OrAuto<bool> {
    pub(in crate::pipeline) fn is_on(self) -> bool {
        self == Self::Given(true)
    }
}

impl<T> From<T> for OrAuto<T> {
    fn from(value: T) -> Self {
        Self::Given(value)
    }
}

impl<T> From<Option<T>> for OrAuto<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unset, Self::Given)
    }
}

impl<T: Serialize> Serialize for OrAuto<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Unset => serializer.serialize_none(),
            Self::Auto => serializer.serialize_str("auto"),
            Self::Given(value) => value.serialize(serializer),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for OrAuto<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            value if value == "auto" => Ok(Self::Auto),
            value => Option::<T>::deserialize(value).map(Self::from).map_err(D::Error::custom),
        }
    }
}

/// How many frames to take. As text it is a number, or `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Frames {
    /// Every whole frame, to the end of the recording.
    All,
    /// At most this many.
    #[serde(untagged)]
    Count(u64),
}

/// What becomes of a frame with a sample that is NaN or infinite, or whose map overflows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnNan {
    /// The job ends with an error that names the sample.
    #[default]
    Refuse,
    /// The frame has no targets, and a warning. The job goes on.
    Skip,
}

/// One axis of a monostatic radar's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dim {
    /// Within a pulse or a chirp: fast time.
    Samples,
    /// Pulses or chirps: slow time.
    #[serde(alias = "chirps")]
    Pulses,
    /// Receiving antennas.
    Rx,
    /// Transmitting antennas.
    Tx,
    /// Frames, each of which gives a map.
    Frames,
    /// The real and the imaginary part.
    Parts,
}

/// The axes of an array, in order. As text they have commas between them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Dims(pub(in crate::pipeline) Vec<Dim>);

impl Dims {
    /// # Errors
    /// If an axis comes twice, or the samples or the pulses are missing.
    pub fn new(dims: &[Dim]) -> Result<Self> {
        let count = |dim| dims.iter().filter(|&&other| other == dim).count();
        let is_sound = [Dim::Samples, Dim::Pulses].iter().chain(dims).all(|&dim| count(dim) == 1);
        let dims = Self(dims.to_vec());
        if !is_sound {
            let message = format!("{dims} must name samples and pulses, and no axis twice");
            return Err(Error::invalid(message));
        }
        Ok(dims)
    }

    /// Which of the array's axes this is.
    pub fn position(&self, dim: Dim) -> Option<usize> {
        self.0.iter().position(|&other| other == dim)
    }
}

impl Default for Dims {
    fn default() -> Self {
        Self(vec![Dim::Samples, Dim::Pulses, Dim::Frames])
    }
}

impl FromStr for Dims {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let dim = |name: &str| {
            Dim::deserialize(Value::from(name.trim().to_lowercase())).map_err(|_| {
                Error::invalid(format!(
                    "{name:?} is no axis: use samples, pulses or chirps, rx, tx, frames and parts"
                ))
            })
        };
        Self::new(&text.split(',').map(dim).collect::<Result<Vec<_>>>()?)
    }
}

impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(|dim| format!("{dim:?}").to_lowercase()).collect();
        f.write_str(&names.join(","))
    }
}

impl From<Dims> for String {
    fn from(dims: Dims) -> Self {
        dims.to_string()
    }
}

impl TryFrom<String> for Dims {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// The axes over which a map's powers are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sum {
    /// Antennas, angles or codes.
    Channels,
    /// All frames, or a code's periods.
    Frames,
    /// Channels and frames.
    #[serde(alias = "channels,frames", alias = "frames,channels")]
    Both,
}

impl Sum {
    pub(in crate::pipeline) fn has_channels(self) -> bool {
        self != Self::Frames
    }

    pub(in crate::pipeline) fn has_frames(self) -> bool {
        self != Self::Channels
    }
}
