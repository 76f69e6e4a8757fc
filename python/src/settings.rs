//! Reads keywords into the pipeline's settings, which hold every default.

use ambfunc::Result;
use ambfunc::internal::{Borrowed, Keyword, Vocabulary, follow_arrays, radar_settings};
use ambfunc::pipeline::{Processor, Settings};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Map, Value};

use crate::errors::invalid;

/// The keywords of a vocabulary, each with the field that it sets.
#[pyfunction]
pub fn keywords(vocabulary: &str) -> PyResult<Vec<(&'static str, &'static str)>> {
    let vocabulary: Vocabulary = serde_json::from_value(vocabulary.into())
        .map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok(vocabulary.keywords().map(|keyword| (keyword.name, keyword.field)).collect())
}

/// `fields` is a JSON object. An array on a GPU decides `auto`.
pub fn parse(fields: &str, arrays: &[Borrowed<'_>]) -> Result<Settings> {
    Ok(follow_arrays(overlay(Settings::default(), fields)?, arrays))
}

/// An expert's choices, with the `fields` in place of some.
pub fn parse_radar(fields: &str) -> Result<Settings> {
    radar_settings(|settings| overlay(settings, fields))
}

fn overlay(mut settings: Settings, fields: &str) -> Result<Settings> {
    let fields: Map<String, Value> =
        serde_json::from_str(fields).map_err(|error| invalid(error.to_string()))?;
    for (field, value) in fields {
        let keyword = Keyword::all().find(|keyword| keyword.field == field);
        keyword
            .ok_or_else(|| invalid(format!("{field} is no setting")))?
            .set(&mut settings, value)?;
    }
    Ok(settings)
}

/// The keywords that give another call the settings of this `processor`, as a JSON object.
pub fn describe(processor: &Processor) -> String {
    let chosen = &processor.info().settings;
    let mut fields: Map<_, _> =
        Keyword::choices(chosen).map(|(name, value)| (name.into(), value)).collect();
    fields.extend(chosen.weights.clone().map(|weights| ("window".into(), weights.into())));
    fields.insert("precision".into(), processor.report().precision.to_string().into());
    Value::Object(fields).to_string()
}
