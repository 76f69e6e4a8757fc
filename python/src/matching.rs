//! Finds the call that gives a saved map, and writes it as Python.

use ambfunc::internal::Borrowed;
use ambfunc::matching::{Argument, Call, Search};
use ambfunc::pipeline::TaskKind;
use ambfunc::{AnyArray, Result, Unit};
use pyo3::prelude::*;
use serde_json::{Map, Value};

use crate::compare::Comparison;
use crate::dlpack::{self, Lent};
use crate::errors::{invalid, spell};
use crate::settings;
use crate::work::released;

/// What a search has found: the keywords as JSON, the error and the steps that are left.
type Found = Option<(String, f64, Vec<String>)>;

/// A function's name, its inputs, its replica, and the JSON of its given keywords.
type Question<'py> = (String, Vec<Lent<'py>>, Option<Lent<'py>>, String);

/// Gives `work` the search for the `question`, copies of the `maps`, and a way to write a call.
fn with_search<T: Send>(
    py: Python<'_>,
    (task, inputs, replica, fields): &Question<'_>,
    maps: &[Lent<'_>],
    tolerance: Option<f64>,
    work: impl FnOnce(Search<'_>, &[AnyArray], &dyn Fn(&Call) -> String) -> Result<T> + Send,
) -> PyResult<T> {
    let [inputs, replica, maps] = [&inputs[..], replica.as_slice(), maps].map(dlpack::borrow_all);
    let (inputs, replica, maps) = (&inputs?, &replica?, &maps?);
    released(py, || {
        let copies = |arrays: &[Borrowed<'_>]| -> Result<Vec<_>> {
            arrays.iter().map(Borrowed::to_owned).collect()
        };
        let (inputs, replica) = (copies(inputs)?, copies(replica)?);
        let chosen = settings::task(task, replica.first().map(Into::into))?;
        let names: Map<String, Value> =
            serde_json::from_str(fields).map_err(|error| invalid(error.to_string()))?;
        let search = Search::new(chosen, &settings::parse(fields, &[])?, &inputs);
        let search = search.keeping(&Vec::from_iter(names.keys())).tolerance(tolerance);
        let arrays = match chosen.kind() {
            TaskKind::RangeDoppler if replica.is_empty() => "echo",
            TaskKind::RangeDoppler => "echo, replica",
            TaskKind::Doppler => "snapshots",
            _ => "reference, surveillance",
        };
        work(search, &copies(maps)?, &|call| {
            let keywords: String = call.arguments().map(as_keyword).collect();
            format!("ambfunc.{task}({arrays}{keywords})")
        })
    })
}

fn as_keyword(argument: Argument) -> String {
    let Argument { keyword, value, text, is_given, .. } = argument;
    let value = match (value, &text.split(':').collect::<Vec<_>>()[..]) {
        (Value::Bool(is_on), _) => if is_on { "True" } else { "False" }.into(),
        (Value::String(name), _) => format!("{name:?}"),
        (Value::Array(_) | Value::Object(_), _) if is_given => keyword.name.into(),
        (Value::Array(items), [low, step, _]) => {
            format!("{low} + {step} * np.arange({})", items.len())
        }
        (Value::Array(_), _) => format!("[{}]", text.replace(',', ", ")),
        _ => text,
    };
    format!(", {}={value}", keyword.name)
}

/// Returns the report too.
#[pyfunction]
pub fn find_call(
    py: Python<'_>,
    question: Question<'_>,
    map: Lent<'_>,
    tolerance: Option<f64>,
) -> PyResult<(Found, String)> {
    with_search(py, &question, &[map], tolerance, |search, maps, as_python| {
        let finding = search.find(&maps[0])?;
        let found = finding.call().map(|call| {
            let keywords = call.arguments().map(|each| (each.keyword.name.into(), each.value));
            let steps = call.leftovers().iter().map(ToString::to_string).collect();
            (Value::Object(keywords.collect()).to_string(), call.error(), steps)
        });
        Ok((found, finding.report(as_python)))
    })
}

#[pyfunction]
pub fn compare_calls(
    py: Python<'_>,
    question: Question<'_>,
    maps: [Lent<'_>; 2],
    tolerance: Option<f64>,
    values: Option<String>,
) -> PyResult<Comparison> {
    with_search(py, &question, &maps, tolerance, |search, maps, as_python| {
        let values: Option<Unit> = serde_json::from_value(values.into())
            .map_err(|error| invalid(format!("values: {error}")))?;
        let mut found = search.compare(&maps[0], &maps[1], values.unwrap_or_default())?;
        found.comparison = found.comparison.spelled(spell(TaskKind::Caf));
        Ok(Comparison { report: found.report(as_python), comparison: found.comparison })
    })
}
