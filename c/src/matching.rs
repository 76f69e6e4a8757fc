//! The call `match`, and `compare` with the inputs. Both write the calls that they find as MATLAB.

use ambfunc::internal::Borrowed;
use ambfunc::matching::{Argument, Call, Search};
use ambfunc::pipeline::{Settings, Task, TaskKind};
use ambfunc::{AnyArray, Result};
use serde_json::Value;

use crate::arguments::{Arguments, is_same_name, keywords, quoted, spell, wanted};
use crate::calls::report_of;
use crate::report::Report;
use crate::value::{Given, Named};

const FUNCTION: &str = "function";

/// Each function's task, its name in MATLAB, and its arrays.
const FUNCTIONS: [(TaskKind, &str, &[&str]); 4] = [
    (TaskKind::Caf, "caf", &["ref", "surv"]),
    (TaskKind::Doppler, "doppler", &["snapshots"]),
    (TaskKind::RangeDoppler, "rangeDoppler", &["echo"]),
    (TaskKind::Exact, "exact", &["ref", "surv"]),
];

pub fn names_a_function(given: &Named<'_>) -> bool {
    given.iter().any(|(name, _)| is_same_name(FUNCTION, name))
}

/// Finds the call of one map, or compares two.
pub fn search(maps: &[Borrowed<'_>], given: Named<'_>) -> Result<Report> {
    let is_named = |function| {
        given.iter().any(|(name, value)| {
            is_same_name(FUNCTION, name)
                && matches!(value, Given::Text(text) if is_same_name(function, text))
        })
    };
    let function = FUNCTIONS.into_iter().find(|&(_, function, _)| is_named(function));
    let (kind, function, names) =
        function.ok_or_else(|| wanted(FUNCTION, "caf, doppler, rangeDoppler or exact"))?;
    let mut own = [names, &[FUNCTION, "tol"]].concat();
    own.extend((kind == TaskKind::RangeDoppler).then_some("replica"));
    // In a comparison `values` says what the cells hold, and is no part of a call.
    own.extend((maps.len() == 2).then_some("values"));
    let known = keywords(kind).filter(|keyword| !own.contains(&keyword.name));
    let arguments = Arguments::sort(given, known, &own)?;

    let copy = |name: &str| arguments.array(name)?.map(Borrowed::to_owned).transpose();
    let input = |name: &&str| copy(name)?.ok_or_else(|| wanted(name, "an array"));
    let inputs = names.iter().map(input).collect::<Result<Vec<AnyArray>>>()?;
    let maps = maps.iter().map(Borrowed::to_owned).collect::<Result<Vec<_>>>()?;
    let replica = copy("replica")?;
    let task = match kind {
        TaskKind::Caf => Task::Caf,
        TaskKind::Doppler => Task::Doppler,
        TaskKind::Exact => Task::Exact,
        _ => Task::RangeDoppler { replica: replica.as_ref().map(Into::into) },
    };
    let search = Search::new(task, &arguments.overlay(Settings::default())?, &inputs);
    let search = search.keeping(&arguments.fields()).tolerance(arguments.number("tol")?);
    let as_matlab = |call: &Call| {
        let mut words: Vec<_> = names.iter().map(|&name| name.into()).collect();
        words.extend(replica.is_some().then(|| "'Replica', replica".into()));
        words.extend(call.arguments().map(as_pair));
        format!("ambfunc.{function}({})", words.join(", "))
    };

    if let [got, want] = &maps[..] {
        let mut found =
            search.compare(got, want, arguments.choice("values")?.unwrap_or_default())?;
        found.comparison = found.comparison.spelled(spell(kind));
        return Ok(report_of(&found.comparison, &found.report(as_matlab)));
    }
    let finding = search.find(&maps[0])?;
    let mut report = Report::default();
    report.number("match", f64::from(finding.call().is_some()));
    report.text("text", &finding.report(as_matlab));
    if let Some(call) = finding.call() {
        let pairs: Vec<_> = call.arguments().filter(|each| !each.is_given).map(as_pair).collect();
        let steps: Vec<_> = call.leftovers().iter().map(ToString::to_string).collect();
        report.number("error", call.error());
        report.text("settings", &pairs.join(", "));
        report.text("then", &steps.join(", then "));
    }
    Ok(report)
}

fn as_pair(argument: Argument) -> String {
    let Argument { keyword, value, text, is_given, .. } = argument;
    let value = match value {
        Value::String(name) => format!("'{name}'"),
        Value::Array(_) | Value::Object(_) if is_given => keyword.name.into(),
        Value::Array(_) if text.contains(':') => text,
        Value::Array(_) => format!("[{}]", text.replace(',', ", ")),
        _ => text,
    };
    format!("{}, {value}", quoted(keyword.name))
}
