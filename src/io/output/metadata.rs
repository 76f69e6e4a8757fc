//! What is stored with an array: its axes, and a description that holds the array's checksum.
//!
//! The description is a JSON object. This module writes its field `stored_with`, and the caller
//! gives the others.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::target::link_chain;
use super::without_checksum;
use crate::array::{AnyArray, Order};
use crate::base::error::Result;
use crate::io::name::expand_home;

/// The description's variable in a new file.
pub(crate) const DESCRIPTION: &str = "ambfunc_info";
/// The names that axes have in a new file.
pub(crate) const AXES: &[&str] = &[
    "doppler_hz",
    "range_m",
    "delay_s",
    "lag",
    "doppler_bin",
    "time_s",
    "angle_bin",
    "angle_deg",
    "range_bin",
    "beat_hz",
    "speed_mps",
];
const CHECKSUMS_FIELD: &str = "stored_with";

/// Identifies the array and the axes that a description was stored with.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Checksums {
    pub crc32: u32,
    pub variable: String,
    /// The checksum of each variable that was written as an axis.
    pub axes: BTreeMap<String, u32>,
}

impl Checksums {
    pub fn of(description: &[u8]) -> Option<Self> {
        Self::deserialize(parse(description)?.get(CHECKSUMS_FIELD)?).ok()
    }
}

/// How the variables beside an array are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    /// `lag` and `ambfunc_info`, in a new file, and wherever the array had these names before.
    Plain,
    /// `NAME_lag` and `NAME_info`, among other variables.
    Prefixed,
}

/// The axes and the description of an array that is being written.
#[derive(Debug, Default)]
pub(crate) struct Metadata {
    pub axes: Vec<(String, AnyArray)>,
    /// The caller's fields. `None` if no description is stored.
    pub description: Option<Map<String, Value>>,
    /// The checksum of the elements written so far.
    pub checksum: flate2::Crc,
}

impl Metadata {
    /// The variables that go beside `variable`.
    pub fn variables(&self, variable: &str, naming: Naming) -> Result<Vec<(String, AnyArray)>> {
        if self.description.is_none() {
            return Ok(self.axes.clone());
        }
        let mut variables = self.axes.clone();
        let mut description_name = DESCRIPTION.to_owned();
        if naming == Naming::Prefixed {
            variables.iter_mut().for_each(|(name, _)| *name = format!("{variable}_{name}"));
            description_name = description_name_for(variable);
        }
        let text = self.to_json(variable, &variables)?.to_string();
        variables.push((description_name, AnyArray::from(&ndarray::aview1(text.as_bytes()))));
        Ok(variables)
    }

    /// The description, with the checksums of `variable` and its `axes`.
    pub fn to_json(&self, variable: &str, axes: &[(String, AnyArray)]) -> Result<Value> {
        let mut checksums = Checksums {
            crc32: self.checksum.sum(),
            variable: variable.into(),
            axes: BTreeMap::new(),
        };
        for (name, axis) in axes {
            checksums.axes.insert(name.clone(), checksum(axis)?);
        }
        let mut description = self.description.clone().unwrap_or_default();
        description.insert(CHECKSUMS_FIELD.into(), serde_json::json!(checksums));
        Ok(description.into())
    }
}

/// The CRC-32 of the elements in column-major order.
pub(crate) fn checksum(array: &AnyArray) -> Result<u32> {
    let mut crc = flate2::Crc::new();
    crc.update(array.in_order(Order::ColumnMajor)?.bytes());
    Ok(crc.sum())
}

pub(crate) fn description_name_for(variable: &str) -> String {
    format!("{variable}_info")
}

/// Whether an axis or the description has this name in a new file.
pub(crate) fn is_metadata_name(name: &str) -> bool {
    name == DESCRIPTION || AXES.contains(&name)
}

/// `NAME`, if `name` has the form of `NAME_lag` or `NAME_info`.
pub(crate) fn owner_by_name(name: &str) -> Option<&str> {
    AXES.iter().chain(&["info"]).find_map(|suffix| name.strip_suffix(suffix)?.strip_suffix('_'))
}

/// Where the description of the .npy at `path` can lie: beside each link, and last beside the file.
pub fn description_paths(path: &Path) -> Vec<PathBuf> {
    let beside = |name: PathBuf| {
        let mut name = name.into_os_string();
        name.push(".json");
        name.into()
    };
    link_chain(&expand_home(path)).map(beside).collect()
}

/// Whether ambfunc wrote this description.
pub(crate) fn is_our_description(text: &[u8]) -> bool {
    parse(text).is_some_and(|json| {
        json[CHECKSUMS_FIELD].is_object() || without_checksum::is_description(&json)
    })
}

fn parse(text: &[u8]) -> Option<Value> {
    serde_json::from_slice(without_byte_order_mark(text)).ok()
}

/// Editors on Windows add a byte order mark.
pub(crate) fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
