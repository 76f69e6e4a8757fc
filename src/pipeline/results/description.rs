//! A map's description as it is stored with the map.

use std::ffi::OsStr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::MapInfo;
use crate::array::{AnyArray, Input, Scalar};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::dsp::MAX_FFT_LEN;
use crate::io::output::lookup::{ChecksumMatch, find_stored};
use crate::io::output::writer::ArrayWriter;
use crate::stages::caf::MAX_FRAME_LEN;

/// The version that is written. Every earlier one is read.
const FORMAT_VERSION: u64 = 3;
/// As text, a longer axis could outweigh its map. It still follows from the other fields.
const MAX_LISTED: usize = 1 << 16;
const WAY_OUT: &str = "delete it, or make the map again";

#[derive(Serialize, Deserialize)]
struct Versioned<Info> {
    format_version: u64,
    #[serde(flatten)]
    info: Info,
}

/// What is stored with a map.
#[derive(Debug)]
pub enum Description {
    /// Nothing.
    Missing,
    /// The description of another map, in this file or variable.
    Stale(PathBuf),
    /// The map's own description, and the file or variable that holds it.
    Valid(Box<MapInfo>, PathBuf),
}

impl MapInfo {
    /// The description that was stored with `map`, which was [read](crate::io::read) from `name`.
    ///
    /// It is `None` if there is none. [`MapWriter`](super::MapWriter) has an example.
    ///
    /// # Errors
    /// If the description is damaged, or the map has changed since it was stored.
    pub fn load(name: impl AsRef<OsStr>, map: &AnyArray) -> Result<Option<Self>> {
        match Description::find(name, map)? {
            Description::Missing => Ok(None),
            Description::Stale(origin) => Err(of_another_map().in_file(&origin)),
            Description::Valid(info, _) => Ok(Some(*info)),
        }
    }

    /// Has `map` store this and its axes: as variables where it can, or else in a file beside it.
    pub fn store_with(&self, map: &mut ArrayWriter) -> Result<()> {
        let mut json = serde_json::json!(Versioned { format_version: FORMAT_VERSION, info: self });
        for (name, vector) in self.vectors() {
            if map.holds_variables() {
                map.add_variable(name, &AnyArray::from(&vector))?;
            } else if vector.len() <= MAX_LISTED {
                json["axes"][name] = vector.to_vec().into();
            }
        }
        map.add_description(json.as_object().cloned().expect("a struct is an object"))
    }
}

impl Description {
    /// Looks for the description of `map`, which was read from `name`.
    pub fn find(name: impl AsRef<OsStr>, map: &AnyArray) -> Result<Self> {
        let name = name.as_ref();
        let Some(note) = find_stored(name, map)? else { return Ok(Self::Missing) };
        let named = |error: Error| error.in_file(&note.origin);
        // The axes of a result that is no map have a note too.
        if note.checksum != ChecksumMatch::Absent
            && !note.is_own_file
            && version_of(&note.json).is_err()
        {
            return Ok(Self::Missing);
        }
        let info = parse(&note.json).map_err(named)?;
        let has_its_form = info.axes.shape() == Input::from(map).view().shape[..2]
            && map.element().complex == (info.values == Unit::Complex);
        if !has_its_form && note.is_own_file {
            return Err(named(of_another_map()));
        }
        let belongs = match note.checksum {
            ChecksumMatch::Same => true,
            ChecksumMatch::Different => false,
            ChecksumMatch::Absent => could_be_in_unit(map, &info),
        };
        Ok(if has_its_form && belongs {
            Self::Valid(Box::new(info), note.origin)
        } else {
            Self::Stale(note.origin)
        })
    }
}

/// All that can be checked of a description with no checksum.
fn could_be_in_unit(map: &AnyArray, info: &MapInfo) -> bool {
    let scalar = map.element().scalar;
    let largest = if scalar == Scalar::F32 { f32::MAX.into() } else { f64::MAX };
    let most_db = 20.0 * f64::log10(largest);
    match info.values {
        // SciPy saves a logical array as bytes.
        _ if info.above.is_some() => !map.any_real_cell(|cell| cell != 0.0 && cell != 1.0),
        _ if scalar == Scalar::Bool => false,
        Unit::Complex => true,
        Unit::Db => !map.any_real_cell(|cell| cell.is_finite() && cell > most_db),
        Unit::Magnitude | Unit::Power => !map.has_negative_cells(),
    }
}

fn version_of(json: &[u8]) -> serde_json::Result<u64> {
    Ok(serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(json)?.format_version)
}

fn parse(json: &[u8]) -> Result<MapInfo> {
    let damaged = |error| Error::format(format!("it does not describe a map ({error}): {WAY_OUT}"));
    let version = version_of(json).map_err(damaged)?;
    if version > FORMAT_VERSION {
        return Err(Error::format(format!(
            "its format version is {version}, and this ambfunc reads {FORMAT_VERSION}: \
             update ambfunc"
        )));
    }
    let mut info = serde_json::from_slice::<Versioned<MapInfo>>(json).map_err(damaged)?.info;
    // Version 2 had no such field, and an FMCW radar's map was always a whole spectrum.
    info.lags_wrap |= version < 3 && info.sweep().is_some();
    match info.is_sound() {
        true => Ok(info),
        false => Err(Error::format(format!("its axes are impossible: {WAY_OUT}"))),
    }
}

impl MapInfo {
    /// Whether a job can have made it. One that was read may be damaged.
    pub(in crate::pipeline) fn is_sound(&self) -> bool {
        let Axes { rows, columns, nfft, block_len, first_lag, listed_shifts, .. } = self.axes;
        let is_positive = |figure: Option<f64>| figure.is_none_or(|figure| figure > 0.0);
        let has_its_radar = self.monostatic.is_none_or(|radar| {
            let divides = |count| self.channels.unwrap_or(1).is_multiple_of(count);
            let is_whole = self.looks.get() == 1 && self.angles.is_none();
            [radar.prf, radar.frame_rate].into_iter().all(is_positive)
                && radar.range_nfft.is_none_or(|bins| (columns..=MAX_FFT_LEN).contains(&bins))
                && radar.transmitters.is_none_or(|count| count > 0 && (!is_whole || divides(count)))
        });
        let has_its_angles = self.angles.as_ref().is_none_or(|axis| {
            axis.antennas > 0
                && axis.sines.as_ref().is_none_or(|all| Some(all.len()) == self.channels)
        });
        (1..=nfft).contains(&rows)
            && nfft <= MAX_FFT_LEN
            && block_len > 0
            && first_lag.unsigned_abs() <= MAX_FRAME_LEN
            && self.shifts_hz.as_ref().map(Vec::len) == listed_shifts.then_some(rows)
            && self.padding.into_iter().chain([self.sample_rate, self.carrier]).all(is_positive)
            && self.channels != Some(0)
            && has_its_radar
            && has_its_angles
    }
}

fn of_another_map() -> Error {
    Error::format(format!("it describes another map: {WAY_OUT}"))
}
