//! Weights along an axis: a named window, or the user's own numbers.

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::setting_name::SettingName;
use super::window::Window;
use crate::array::collected;

/// What weights the samples before a transform. A [`Window`] and a `Vec<f64>` convert into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "serde_json::Value")]
#[non_exhaustive]
pub enum Weighting {
    /// Every weight is 1.
    #[default]
    None,
    /// One of MATLAB's windows, at whatever length is needed.
    Window(Window),
    /// Your own weights, one for each sample.
    Vector(Vec<f64>),
}

impl Weighting {
    /// The weights of this many `points`. An error names the `setting`, and what the points are.
    pub(crate) fn weights(
        &self,
        points: usize,
        setting: SettingName,
        what: &str,
    ) -> Result<Option<Vec<f64>>> {
        match self {
            Self::None => Ok(None),
            Self::Window(window) => collected(window.weights(points)?.iter().copied()).map(Some),
            Self::Vector(weights) if weights.len() == points => Ok(Some(weights.clone())),
            Self::Vector(weights) => Err(Error::invalid(format!(
                "{setting} has {} weights, but there are {points} {what} to weight",
                weights.len()
            ))),
        }
    }
}

impl From<Window> for Weighting {
    fn from(window: Window) -> Self {
        Self::Window(window)
    }
}

impl From<Option<Window>> for Weighting {
    fn from(window: Option<Window>) -> Self {
        window.map_or(Self::None, Self::Window)
    }
}

impl From<Vec<f64>> for Weighting {
    fn from(weights: Vec<f64>) -> Self {
        Self::Vector(weights)
    }
}

/// Serde's own choice among untagged variants would hide why a window's name is wrong.
impl TryFrom<serde_json::Value> for Weighting {
    type Error = serde_json::Error;

    fn try_from(value: serde_json::Value) -> serde_json::Result<Self> {
        match value.is_array() {
            true => serde_json::from_value(value).map(Self::Vector),
            false => serde_json::from_value::<Option<Window>>(value).map(Self::from),
        }
    }
}
