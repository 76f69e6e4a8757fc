//! Moving-target indication: filters along the pulses that remove what does not move.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::base::setting_name::MTI;
use crate::dsp::ColumnFilter;

/// A clutter filter along the pulses. A number of pulses and a `Vec<f64>` convert into it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
#[non_exhaustive]
pub enum Mti {
    /// Nothing is removed.
    #[default]
    None,
    /// A canceller of 2 or 3 pulses: `diff(y, pulses - 1, 2)`, which leaves fewer pulses.
    Canceller(usize),
    /// `y - mean(y, 2)`.
    Mean,
    /// `filter(taps, 1, y, [], 2)`.
    Taps(Vec<f64>),
}

impl Mti {
    /// The order of the differences that the Doppler transform takes itself, and the filter that
    /// comes before it.
    pub(super) fn resolve(&self) -> Result<(usize, ColumnFilter)> {
        let identity = ColumnFilter::identity();
        match self {
            Self::None => Ok((0, identity)),
            Self::Canceller(pulses @ (2 | 3)) => Ok((pulses - 1, identity)),
            Self::Canceller(pulses) => {
                Err(Error::invalid(format!("{MTI} is {pulses}, but must be 2, 3, mean or taps")))
            }
            Self::Mean => Ok((0, ColumnFilter { removes_mean: true, ..identity })),
            Self::Taps(taps) if !taps.is_empty() && taps.iter().all(|tap| tap.is_finite()) => {
                Ok((0, ColumnFilter { taps: taps.clone(), ..identity }))
            }
            Self::Taps(_) => Err(Error::invalid(format!("{MTI} needs one or more finite taps"))),
        }
    }
}

impl From<usize> for Mti {
    fn from(pulses: usize) -> Self {
        Self::Canceller(pulses)
    }
}

impl From<Option<usize>> for Mti {
    fn from(pulses: Option<usize>) -> Self {
        pulses.map_or(Self::None, Self::Canceller)
    }
}

impl From<Vec<f64>> for Mti {
    fn from(taps: Vec<f64>) -> Self {
        Self::Taps(taps)
    }
}

impl From<Mti> for Value {
    fn from(mti: Mti) -> Self {
        match mti {
            Mti::None => Self::Null,
            Mti::Canceller(pulses) => pulses.into(),
            Mti::Mean => "mean".into(),
            Mti::Taps(taps) => taps.into(),
        }
    }
}

impl TryFrom<Value> for Mti {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let mti = match value {
            Value::Null => Some(Self::None),
            Value::String(name) => name.eq_ignore_ascii_case("mean").then_some(Self::Mean),
            Value::Number(_) => usize::deserialize(value).ok().map(Self::Canceller),
            _ => Vec::deserialize(value).ok().map(Self::Taps),
        };
        mti.ok_or("invalid value: give 2, 3, mean, or a vector of real taps")
    }
}
