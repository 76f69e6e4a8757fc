//! What is stored with an array: its axes, and a note that a checksum ties to its content.
//!
//! The note is a JSON object. Its field `stored_with` is this module's, and the rest the caller's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::target::link_chain;
use crate::array::{AnyArray, Order};
use crate::base::error::Result;

/// The note's variable in a new file.
pub(crate) const NOTE: &str = "ambfunc_info";
/// The names that axes have in a new file.
const AXES: [&str; 9] = [
    "doppler_hz",
    "range_m",
    "delay_s",
    "lag",
    "doppler_bin",
    "time_s",
    "range_bin",
    "beat_hz",
    "speed_mps",
];
const SEAL: &str = "stored_with";

/// What a note says of the array that it was stored with.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Checksums {
    pub crc32: u32,
    pub variable: String,
    /// The checksum of each variable that was written as one of its axes.
    pub axes: BTreeMap<String, u32>,
}

impl Checksums {
    pub fn of(note: &[u8]) -> Option<Self> {
        Self::deserialize(parse(note)?.get(SEAL)?).ok()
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

#[derive(Debug, Default)]
pub(crate) struct Companions {
    pub axes: Vec<(String, AnyArray)>,
    /// The caller's fields. `None` if there is to be no note.
    pub note: Option<Map<String, Value>>,
    /// Of the array's elements so far.
    pub checksum: flate2::Crc,
}

impl Companions {
    /// The variables that go beside `variable`.
    pub fn variables(&self, variable: &str, naming: Naming) -> Result<Vec<(String, AnyArray)>> {
        if self.note.is_none() {
            return Ok(self.axes.clone());
        }
        let mut variables = self.axes.clone();
        let mut note_name = NOTE.to_owned();
        if naming == Naming::Prefixed {
            variables.iter_mut().for_each(|(name, _)| *name = format!("{variable}_{name}"));
            note_name = note_name_for(variable);
        }
        let text = self.sealed_note(variable, &variables)?.to_string();
        variables.push((note_name, AnyArray::from(&ndarray::aview1(text.as_bytes()))));
        Ok(variables)
    }

    pub fn sealed_note(&self, variable: &str, axes: &[(String, AnyArray)]) -> Result<Value> {
        let mut seal = Checksums {
            crc32: self.checksum.sum(),
            variable: variable.into(),
            axes: BTreeMap::new(),
        };
        for (name, axis) in axes {
            seal.axes.insert(name.clone(), checksum(axis)?);
        }
        let mut note = self.note.clone().unwrap_or_default();
        note.insert(SEAL.into(), serde_json::json!(seal));
        Ok(note.into())
    }
}

/// The CRC-32 of the elements in column-major order.
pub(crate) fn checksum(array: &AnyArray) -> Result<u32> {
    let mut crc = flate2::Crc::new();
    crc.update(array.in_order(Order::ColumnMajor)?.bytes());
    Ok(crc.sum())
}

pub(crate) fn note_name_for(variable: &str) -> String {
    format!("{variable}_info")
}

pub(crate) fn is_plain_companion(name: &str) -> bool {
    name == NOTE || AXES.contains(&name)
}

/// The variable beside which `name` would stand, if it has the form of `NAME_lag` or `NAME_info`.
pub(crate) fn owner_by_name(name: &str) -> Option<&str> {
    AXES.iter().chain(&["info"]).find_map(|suffix| name.strip_suffix(suffix)?.strip_suffix('_'))
}

/// The variable that an unsealed note was stored with. It stands just before its axes.
pub(crate) fn unsealed_group<'a>(names: &'a [&'a str]) -> Option<(&'a str, &'a [&'a str])> {
    let end = names.iter().position(|name| *name == NOTE)?;
    match names[..end] {
        [owner, "doppler_bin", "lag"]
        | [owner, "doppler_bin", "lag", "doppler_hz", "delay_s", "range_m"] => {
            Some((owner, &names[1..=end]))
        }
        _ => None,
    }
}

/// Where the note of the .npy at `path` can lie: beside each link, and last beside the file.
pub fn note_paths(path: &Path) -> Vec<PathBuf> {
    let beside = |name: PathBuf| {
        let mut name = name.into_os_string();
        name.push(".json");
        name.into()
    };
    link_chain(path).map(beside).collect()
}

/// Whether this is a note of ours. Those of version 0.1.0 have no seal, and are known by their
/// form.
pub(crate) fn is_ours(note: &[u8]) -> bool {
    parse(note).is_some_and(|note| {
        let has_first_form = note["format_version"].is_u64() && note["axes"]["nfft"].is_u64();
        has_first_form || note[SEAL].is_object()
    })
}

/// Whether this is sound JSON of someone else's, rather than a note or the remains of one.
pub(crate) fn is_foreign(note: &[u8]) -> bool {
    parse(note).is_some_and(|note| note["format_version"].is_null()) && !is_ours(note)
}

fn parse(note: &[u8]) -> Option<Value> {
    serde_json::from_slice(without_byte_order_mark(note)).ok()
}

/// Editors on Windows add one.
pub(crate) fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
