//! Reads keywords into the pipeline's settings, which hold every default.

use ambfunc::internal::{Borrowed, follow_arrays};
use ambfunc::pipeline::{Form, Keyword, MapInfo, Settings, Task, TaskKind};
use ambfunc::{Input, Precision, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Map, Value, json};

use crate::errors::invalid;

/// For each setting of a `task`: its keyword, its field, its group, and its type annotation.
#[pyfunction]
pub fn keywords(task: &str) -> PyResult<Vec<(&'static str, &'static str, String, String)>> {
    let task: TaskKind = serde_json::from_value(task.into())
        .map_err(|error| PyValueError::new_err(error.to_string()))?;
    let line = |keyword: Keyword| {
        let group = json!(keyword.group).as_str().unwrap_or_default().into();
        (keyword.name, keyword.field, group, annotation(&keyword))
    };
    Ok(task.keywords().map(line).collect())
}

fn annotation(keyword: &Keyword) -> String {
    let own = match keyword.form {
        Form::Count(_) | Form::Whole(_) | Form::Integer(_) | Form::OneOf(_) => "int".into(),
        Form::CountOrAll => r#"int | Literal["all"]"#.into(),
        Form::Counts(_) => "Sequence[int]".into(),
        Form::Pair(_) => "tuple[int, int]".into(),
        Form::Positive(_) | Form::NotNegative(_) | Form::Real(_) => "float".into(),
        Form::Vector(_) | Form::Array => "ArrayLike".into(),
        Form::Weights => "str | ArrayLike".into(),
        Form::Filter => r#"int | Literal["mean"] | ArrayLike"#.into(),
        Form::Switch => "bool".into(),
        Form::Choice(names) => format!("Literal{names:?}"),
        Form::Text(_) => "str".into(),
        Form::Config => "str | PathLike[str]".into(),
    };
    own + if keyword.takes_auto { r#" | Literal["auto"] | None"# } else { " | None" }
}

/// The task of a call with this `name`. A radar's is the CAF.
pub fn task<'a>(name: &str, replica: Option<Input<'a>>) -> Result<Task<'a>> {
    Ok(match name {
        "caf" | "radar" => Task::Caf,
        "snapshots" => Task::Snapshots,
        "range_doppler" => Task::RangeDoppler { replica },
        "exact" => Task::Exact,
        "doppler" => Task::Doppler,
        "cancel" => Task::Cancel,
        other => return Err(invalid(format!("{other} is no task"))),
    })
}

/// `fields` is a JSON object. An array on a GPU decides `auto`.
pub fn parse(fields: &str, arrays: &[Borrowed<'_>]) -> Result<Settings> {
    Ok(follow_arrays(overlay(Settings::default(), fields)?, arrays))
}

/// The same for the call with this `name`, on no arrays. A radar starts from its preset.
pub fn parse_for(name: &str, fields: &str) -> Result<Settings> {
    match name {
        "radar" => overlay(Settings::radar_preset(), fields)?.require_limits(),
        _ => parse(fields, &[]),
    }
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

/// The keywords that give another call these maps, as a JSON object.
pub fn describe(info: &MapInfo, precision: Precision) -> String {
    let choices = info.choices().into_iter();
    let mut fields: Map<_, _> =
        choices.map(|(keyword, value)| (keyword.name.into(), value)).collect();
    fields.insert("precision".into(), precision.to_string().into());
    Value::Object(fields).to_string()
}
