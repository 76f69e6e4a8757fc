//! `ambfunc_call`: the tasks whose results have sizes that are not known beforehand.

use std::ops::ControlFlow;

use ambfunc::golden::Comparison;
use ambfunc::internal::{self, Borrowed, CachedPlan, as_inputs, follow_arrays};
use ambfunc::io::{self, ReadOptions, Recording};
use ambfunc::pipeline::{self, Job, MapInfo, Outputs, Results, Settings, Target, Task, TaskKind};
use ambfunc::{AnyArray, Error, Order, Result, Scalar};

use crate::arguments::{Arguments, quoted, spell, wanted};
use crate::matching;
use crate::report::Report;
use crate::status::invalid;
use crate::value::Named;

const ODD_FILE: &str = "odd-file";

pub fn call(task: &str, arrays: &[Borrowed<'_>], given: Named<'_>) -> Result<Report> {
    match (task, arrays) {
        ("detect", [_]) => detect(arrays, given),
        ("radar", [] | [_, _]) => radar(arrays, given),
        ("read", []) => read(given),
        ("match", [_]) => matching::search(arrays, given),
        ("compare", [_, _]) if matching::names_a_function(&given) => {
            matching::search(arrays, given)
        }
        ("compare", [got, want]) => compare(got, want, given),
        ("detect" | "radar" | "read" | "compare" | "match", _) => {
            Err(invalid(format!("{task} does not take {} array(s)", arrays.len())))
        }
        _ => Err(invalid(format!("\"{task}\" is no task of a call"))),
    }
}

fn detect(maps: &[Borrowed<'_>], given: Named<'_>) -> Result<Report> {
    let known = TaskKind::Detect.keywords();
    let arguments = Arguments::sort(given, known, &["description", "mask", "threshold"])?;
    let settings = follow_arrays(arguments.overlay(Settings::default())?, maps);
    let described = arguments.text("description")?.map(serde_json::from_str).transpose();
    let described: Option<MapInfo> =
        described.map_err(|_| wanted("description", "the one that came with the map"))?;
    let assumed = || MapInfo::assumed(maps[0].input()?, settings.doppler_dim.unwrap_or(1));
    let info = described.map_or_else(assumed, Ok)?;
    let outputs = Outputs::default()
        .targets(true)
        .mask(arguments.switch("mask")?)
        .threshold(arguments.switch("threshold")?);

    let (_, results) = run_once(Task::Detect(&info), &settings, outputs, maps)?;
    let mut report = Report::default();
    report.targets(&results.targets)?;
    report.array("mask", results.mask)?;
    report.array("threshold", results.threshold)?;
    report.summary(&results.report, TaskKind::Detect);
    Ok(report)
}

fn run_once(
    task: Task<'_>,
    settings: &Settings,
    outputs: Outputs,
    arrays: &[Borrowed<'_>],
) -> Result<(CachedPlan, Results)> {
    let inputs = as_inputs(arrays)?;
    let mut plan = CachedPlan::new(task, settings, outputs, &inputs)?;
    internal::check_same_device(plan.device(), arrays)?;
    let results = plan.run(&inputs)?;
    Ok((plan, results))
}

/// What a radar found, in arrays or in files.
struct Found {
    info: MapInfo,
    targets: Vec<Target>,
    maps: Option<AnyArray>,
    summary: pipeline::Report,
}

fn radar(signals: &[Borrowed<'_>], given: Named<'_>) -> Result<Report> {
    let known = TaskKind::Caf.keywords();
    let own: &[_] = match signals {
        [] => &["maps", "file", "format", "num_channels", "channels"],
        _ => &["maps"],
    };
    let arguments = Arguments::sort(given, known, own)?;
    let settings = arguments.overlay(Settings::radar_preset())?.require_limits()?;
    let outputs = Outputs::default().map(arguments.switch("maps")?).targets(true);

    let mut report = Report::default();
    let Found { info, targets, maps, summary } = if signals.is_empty() {
        search_files(&arguments, &settings, outputs)?
    } else {
        let settings = follow_arrays(settings, signals);
        let (plan, results) = run_once(Task::Caf, &settings, outputs, signals)?;
        let info = plan.info().expect("a CAF has a map").clone();
        Found { info, targets: results.targets, maps: results.map, summary: results.report }
    };
    report.targets(&targets)?;
    report.array("maps", maps)?;
    report.map_info(&info)?;
    report.number("noise_db", summary.noise_db);
    report.number("cancelled_db", summary.cancelled_db);
    summary.findings.figures().into_iter().for_each(|(name, figure)| report.number(name, figure));
    report.summary(&summary, TaskKind::Caf);
    Ok(report)
}

fn search_files(arguments: &Arguments<'_>, settings: &Settings, outputs: Outputs) -> Result<Found> {
    let (names, options) = (arguments.texts("file")?, read_options(arguments)?);
    options.check_used(&names)?;
    let recordings = Recording::open_all(&names, &options)?;
    let numbers = arguments.counts("channels")?;
    let channels = pipeline::pick_radar_channels(&recordings, numbers.as_deref(), settings)?;

    let job = Job::new(Task::Caf, settings, outputs, &channels)?;
    let info = job.info().expect("a CAF has a map").clone();
    let (mut targets, mut pages) = (Vec::new(), Vec::new());
    let summary = job.run(|frame| {
        targets.extend(frame.targets);
        pages.extend(frame.map);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Found { info, targets, maps: stacked(pages)?, summary })
}

fn stacked(pages: Vec<AnyArray>) -> Result<Option<AnyArray>> {
    let Some(first) = pages.first() else { return Ok(None) };
    let shape = [first.shape(), &[pages.len()]].concat();
    let mut stack = AnyArray::zeros(first.element(), &shape, Order::ColumnMajor)?;
    let bytes = stack.bytes_mut();
    for (room, page) in bytes.chunks_exact_mut(bytes.len() / pages.len()).zip(pages) {
        room.copy_from_slice(page.bytes());
    }
    Ok(Some(stack))
}

fn read_options(arguments: &Arguments<'_>) -> Result<ReadOptions> {
    let format = arguments.text("format")?.map(str::parse).transpose();
    let mut options = ReadOptions::default();
    options.format = format.map_err(|error: Error| error.about(quoted("format")))?;
    options.num_channels = arguments.count("num_channels")?;
    options.shape = arguments.counts("shape")?;
    Ok(options)
}

fn read(given: Named<'_>) -> Result<Report> {
    let own = ["file", "format", "num_channels", "shape", "start", "count"];
    let arguments = Arguments::sort(given, [], &own)?;
    let name = arguments.text("file")?.ok_or_else(|| wanted("file", "an input name"))?;
    let options = read_options(&arguments)?;
    options.check_used(&[name])?;

    let mut report = Report::default();
    let array = if arguments.has("start") || arguments.has("count") {
        let start = arguments.count("start")?.unwrap_or(0) as u64;
        let count = arguments.count("count")?.map_or(u64::MAX, |count| count as u64);
        let recording = Recording::open(name, &options)?;
        let samples = recording.read(start..start.saturating_add(count))?;
        report.number("samples", recording.samples().map(|samples| samples as f64));
        report.number("sample_rate", recording.sample_rate());
        report.number("carrier", recording.carrier());
        let warnings = recording.warnings().iter().cloned().chain(recording.late_warning());
        warnings.for_each(|text| report.warn(ODD_FILE, &text));
        samples
    } else {
        io::read_and_warn(name, &options, |text| report.warn(ODD_FILE, &text))?
    };
    // Neither C nor Octave has complex integers.
    let element = array.element();
    let is_usable = !element.complex || matches!(element.scalar, Scalar::F32 | Scalar::F64);
    report.array("array", if is_usable { array } else { AnyArray::from(&array.to_complex()) })?;
    Ok(report)
}

fn compare(got: &Borrowed<'_>, want: &Borrowed<'_>, given: Named<'_>) -> Result<Report> {
    let arguments = Arguments::sort(given, [], &["tol", "values"])?;
    let values = arguments.choice("values")?.unwrap_or_default();
    let comparison = internal::compare_borrowed(got, want, values, arguments.number("tol")?)?;
    let comparison = comparison.spelled(spell(TaskKind::Caf));
    Ok(report_of(&comparison, &comparison.to_string()))
}

pub fn report_of(comparison: &Comparison, text: &str) -> Report {
    let causes: Vec<_> = comparison.causes().iter().map(ToString::to_string).collect();

    let mut report = Report::default();
    report.number("match", f64::from(comparison.matches()));
    report.number("error", comparison.error());
    report.number("tolerance", comparison.tolerance());
    report.text("causes", &causes.join(" "));
    report.text("text", text);
    report
}
