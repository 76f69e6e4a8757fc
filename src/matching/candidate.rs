//! One guess at how a saved map was made.

use std::f64::consts::TAU;

use ndarray::ArrayViewMut2;
use num_complex::Complex64;
use serde_json::Value;

use super::mistakes::Mistake;
use crate::Rows;
use crate::pipeline::{Keyword, Settings};

/// Settings, and where the saved map lies in their map. Settings are named as in their table.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Candidate {
    pub settings: Settings,
    /// Whether Doppler runs across the saved map.
    pub is_across: bool,
    /// The range cells that the saved map leaves out before its first.
    pub first_cell: usize,
    pub mistake: Option<Mistake>,
    /// Whether the script of an exact CAF shifts the surveillance signal, and not the reference.
    /// That turns each cell by `exp(-2j·π·f·lag/fs)`.
    pub shifts_surveillance: bool,
}

pub(super) fn keyword(name: &str) -> Option<Keyword> {
    Keyword::all().find(|keyword| keyword.field == name)
}

impl Candidate {
    pub fn new(settings: &Settings, is_across: bool) -> Self {
        Self {
            settings: settings.clone(),
            is_across,
            first_cell: 0,
            mistake: None,
            shifts_surveillance: false,
        }
    }

    pub fn get(&self, name: &str) -> Value {
        keyword(name).map_or(Value::Null, |keyword| keyword.get(&self.settings))
    }

    /// A whole number's value, or 0 if it is unset.
    pub fn number(&self, name: &str) -> i64 {
        self.get(name).as_i64().unwrap_or(0)
    }

    pub fn has(&self, name: &str) -> bool {
        keyword(name).is_some_and(|keyword| keyword.is_set(&self.settings))
    }

    /// With another value, even of a setting that is fixed. A value that its type cannot hold, such
    /// as a negative count, changes nothing.
    pub fn put(mut self, name: &str, value: impl Into<Value>) -> Self {
        if let Some(keyword) = keyword(name) {
            let _ = keyword.set(&mut self.settings, value.into());
        }
        self
    }

    pub fn without(self, name: &str) -> Self {
        let default = keyword(name).map(|keyword| keyword.get(&Settings::default()));
        self.put(name, default.unwrap_or_default())
    }

    /// Turns a `page` of its call's map, with Doppler down, as its script would.
    pub fn turn(&self, mut page: ArrayViewMut2<'_, Complex64>) {
        let Settings { sample_rate, ref doppler_hz, tune, first_lag, .. } = self.settings;
        let Some((rate, shifts)) = sample_rate.zip(doppler_hz.as_ref()) else { return };
        let delay = if let Some(Mistake::Wrapped(len)) = self.mistake { len as i64 } else { 0 };
        if self.shifts_surveillance || delay > 0 {
            for ((row, column), cell) in page.indexed_iter_mut() {
                let turns = (shifts[row] + tune.unwrap_or(0.0)) / rate;
                let lag = if self.shifts_surveillance { first_lag + column as i64 } else { 0 };
                *cell *= Complex64::cis(TAU * turns * (delay - lag) as f64);
            }
        }
    }

    /// The blocks that give no row of snapshots.
    pub fn spare_blocks(&self) -> i64 {
        (self.settings.rows != Rows::All).into()
    }
}
