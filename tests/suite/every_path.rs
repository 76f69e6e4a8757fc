//! The same good and bad signals go down every way to run a job, and must come out the same.
//!
//! `python/tests/test_every_path.py` does the same for the command, Python and Dask.

use std::ops::ControlFlow;

use ambfunc::io::{Channel, Recording};
use ambfunc::ndarray::{Array1, Array3, ArrayD, Axis, ShapeBuilder, s, stack};
use ambfunc::num_complex::{Complex32, Complex64};
use ambfunc::pipeline::{
    Frames, Job, Live, Outputs, Plan, Report, Results, Settings, Target, Task, Warning, WarningKind,
};
use ambfunc::{AnyArray, Blocks, Device, Element, ErrorKind, Input, Result, Shift, Unit, Window};

use crate::devices::Setup;
use crate::oracle::{self, assert_matches, noise};

on_every_device! {
    every_path_gives_the_same_results_warnings_and_errors,
    a_nan_anywhere_in_a_frame_is_refused_before_its_map_is_written,
    the_parts_of_the_chain_add_up_to_the_whole,
    targets_do_not_depend_on_the_shift,
    jobs_on_one_device_share_its_arrays,
    a_radars_frames_are_the_same_on_every_path_that_has_their_lead_in,
}

const BLOCKS: Blocks = Blocks { count: 17, len: 24 };
const FRAME: usize = 17 * 24;
const FRAMES: usize = 3;
const NAMES: [&str; 2] = ["the reference", "the surveillance signal"];

type Signals = [Array1<Complex32>; 2];

/// All that a caller learns from a job.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    maps: Vec<ArrayD<Complex64>>,
    masks: Vec<ArrayD<Complex64>>,
    targets: Vec<Target>,
    warnings: Vec<Warning>,
    /// The report's peak, cancellation and check, as text, in which NaN equals NaN.
    summary: String,
}

fn sizes() -> Settings {
    Settings::default().nblock(BLOCKS.count).block_len(BLOCKS.len).ncell(12)
}

/// With the settings of detection, which only a job that detects takes.
fn detecting(settings: Settings) -> Settings {
    settings.guard([1, 1]).train([3, 3]).pfa(1e-3)
}

/// Noise, with its direct copy and an echo at lag 5 and this many bins.
fn scene(bins: f64) -> Signals {
    let reference = noise(FRAMES * FRAME, 1);
    let mut surveillance = noise(FRAMES * FRAME, 2) * 0.1 + &reference * 0.5;
    for n in 5..surveillance.len() {
        let turns = bins * n as f64 / (32 * BLOCKS.len) as f64;
        surveillance[n] += reference[n - 5] * Complex64::cis(std::f64::consts::TAU * turns);
    }
    [reference, surveillance].map(|signal| signal.mapv(|z| Complex32::new(z.re as _, z.im as _)))
}

fn changed(change: impl FnOnce(&mut Signals)) -> Signals {
    let mut signals = scene(6.0);
    change(&mut signals);
    signals
}

fn channels(signals: &Signals) -> [Channel; 2] {
    [0, 1].map(|index| {
        let recording = Recording::from_array((&signals[index]).into(), NAMES[index]).unwrap();
        recording.channel(0).unwrap()
    })
}

fn inputs(signals: &Signals) -> [Input<'_>; 2] {
    signals.each_ref().map(Input::from)
}

fn all_outputs() -> Outputs {
    Outputs::default().targets(true).mask(true)
}

/// With a marker for NaN, so that maps which hold it can be equal.
fn cells(array: &Option<AnyArray>) -> ArrayD<Complex64> {
    let cells = array.as_ref().unwrap().to_complex();
    cells.mapv(|z| if z.is_nan() { Complex64::new(-1.0, -1.0) } else { z })
}

fn summary(report: &Report) -> String {
    let Report { frames, peak, cancelled_db, check, detections, .. } = report;
    format!("{frames} {peak:?} {cancelled_db:?} {check:?} {detections:?}")
}

impl Outcome {
    fn of_frames(frames: Vec<Results>, report: &Report) -> Self {
        let warnings: Vec<_> =
            frames.iter().flat_map(|frame| frame.report.warnings.clone()).collect();
        assert_eq!(warnings, report.warnings, "each warning goes out with one frame");
        Self {
            maps: frames.iter().map(|frame| cells(&frame.map)).collect(),
            masks: frames.iter().map(|frame| cells(&frame.mask)).collect(),
            targets: frames.into_iter().flat_map(|frame| frame.targets).collect(),
            warnings,
            summary: summary(report),
        }
    }

    fn of_results(results: Results) -> Self {
        let pages = |array| cells(array).axis_iter(Axis(2)).map(|page| page.to_owned()).collect();
        Self {
            maps: pages(&results.map),
            masks: pages(&results.mask),
            summary: summary(&results.report),
            targets: results.targets,
            warnings: results.report.warnings,
        }
    }
}

fn job(device: &Device, settings: &Settings, signals: &Signals) -> Result<Job> {
    Job::on(device, Task::Caf, settings, all_outputs(), &channels(signals))
}

fn by_job(device: &Device, settings: &Settings, signals: &Signals) -> Result<Outcome> {
    let mut frames = Vec::new();
    let report = job(device, settings, signals)?.run(|frame| {
        frames.push(frame);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Outcome::of_frames(frames, &report))
}

fn by_live(device: &Device, settings: &Settings, signals: &Signals) -> Result<Outcome> {
    let mut live = Live::on(device, Task::Caf, settings, all_outputs(), Complex32::TYPE, 2)?;
    let mut frames = Vec::new();
    for start in (0..signals[0].len()).step_by(102) {
        let chunks = signals.each_ref().map(|x| x.slice(s![start..start + 102]).into());
        frames.extend(live.push(&chunks)?);
    }
    Ok(Outcome::of_frames(frames, live.report()))
}

fn by_plan(device: &Device, settings: &Settings, signals: &Signals) -> Result<Outcome> {
    let inputs = inputs(signals);
    Plan::on(device, Task::Caf, settings, all_outputs(), &inputs)?
        .run(&inputs)
        .map(Outcome::of_results)
}

/// A shared job has no one report, so it has no summary.
fn by_shares(device: &Device, settings: &Settings, signals: &Signals) -> Result<Outcome> {
    let mut shared = job(device, settings, signals)?;
    let frames = shared.frames(0..FRAMES as u64)?;
    let mut report = shared.report();
    report.warnings = frames.iter().flat_map(|frame| frame.report.warnings.clone()).collect();
    let mut outcome = Outcome::of_frames(frames, &report);
    outcome.warnings.splice(..0, shared.expected_report()?.warnings);
    outcome.summary.clear();
    Ok(outcome)
}

/// What every path has to give: these warnings, or an error that says this.
type Verdict = std::result::Result<&'static [WarningKind], &'static str>;

fn cases() -> Vec<(Settings, Signals, Verdict)> {
    use WarningKind::{LongBlocks, MissedDirectSignal, SilentChannel};

    let good = || scene(6.0);
    let amplified =
        |gain: f32| changed(|signals| signals.iter_mut().for_each(|x| *x *= Complex32::from(gain)));
    let everything =
        sizes().cancel(3).window(Window::Hann).sample_rate(1e3).carrier(1e8).check(true);
    vec![
        (sizes(), good(), Ok(&[])),
        (everything.clone(), good(), Ok(&[])),
        (everything.values(Unit::Db).shift(Shift::All), good(), Ok(&[])),
        (sizes().values(Unit::Power).above(50.0), good(), Ok(&[])),
        (sizes().cancel(3).cancel_first_lag(2), good(), Ok(&[MissedDirectSignal])),
        (sizes().cancel(3).cancel_first_lag(-3), good(), Ok(&[MissedDirectSignal])),
        (sizes().cancel(3).first_lag(2), good(), Ok(&[])),
        (sizes().sample_rate(1e3).max_doppler(20.0), good(), Ok(&[LongBlocks])),
        (
            sizes(),
            changed(|[x, _]| x.slice_mut(s![FRAME..]).fill(Complex32::ZERO)),
            Ok(&[SilentChannel]),
        ),
        (sizes().values(Unit::Power), amplified(4e9), Err("too large for single")),
        (sizes(), amplified(4e9), Ok(&[])),
        (sizes(), amplified(1e25), Err("too large for single")),
        (
            sizes(),
            changed(|[x, _]| x[FRAME + 200].re = f32::NAN),
            Err("reference: sample 608 is NaN"),
        ),
        (
            sizes(),
            changed(|[x, _]| x[FRAME - 1].im = f32::NAN),
            Err("reference: sample 407 is NaN"),
        ),
        (
            sizes().cancel(2),
            changed(|[_, y]| y[900].re = f32::INFINITY),
            Err("signal: sample 900 is Inf"),
        ),
        (sizes().remove_dc(true).balance_iq(true).sample_rate(1e3).tune(90.0), good(), Ok(&[])),
        (
            sizes().sample_rate(1e3).cancel(3).cancel_first_lag(-1).cancel_window(0.2),
            good(),
            Ok(&[]),
        ),
        (sizes().sample_rate(1e3).carrier(4e3).keystone(true).check(true), good(), Ok(&[])),
        (sizes().clean(2), good(), Ok(&[])),
        (sizes().sample_rate(1e3).keystone(true), good(), Err("`carrier`")),
        (sizes().nblock(1), good(), Err("`nblock` is 1")),
        (sizes().nfft(8), good(), Err("nfft is 8")),
        (sizes().above(3.0), good(), Err("`above` needs a real unit")),
        (sizes().cancel(5000), good(), Err("past the limit")),
        (sizes().max_doppler(20.0), good(), Err("add `sample_rate`")),
    ]
}

fn every_path_gives_the_same_results_warnings_and_errors(setup: &Setup) {
    type Path = fn(&Device, &Settings, &Signals) -> Result<Outcome>;
    let paths: [(&str, Path); 4] =
        [("Job", by_job), ("Live", by_live), ("Plan", by_plan), ("Job::frames", by_shares)];
    for (case, (settings, signals, verdict)) in cases().into_iter().enumerate() {
        let settings = detecting(settings).frames(Frames::All).fft(setup.fft);
        let first = by_job(&setup.device, &settings, &signals);
        for (name, path) in paths {
            match (path(&setup.device, &settings, &signals), verdict, &first) {
                (Ok(mut outcome), Ok(kinds), Ok(first)) => {
                    let found: Vec<_> = outcome.warnings.iter().map(|each| each.kind).collect();
                    assert_eq!(found, kinds, "case {case}, {name}");
                    if name == "Job::frames" {
                        outcome.summary.clone_from(&first.summary);
                    }
                    assert!(outcome == *first, "case {case}, {name}: {}", outcome.summary);
                }
                (Err(error), Err(cause), Err(first)) => {
                    assert!(error.to_string().contains(cause), "case {case}, {name}: {error}");
                    assert_eq!(error.kind(), first.kind(), "case {case}, {name}");
                }
                (outcome, ..) => {
                    panic!("case {case}, {name}: {:?}", outcome.map(|got| got.warnings))
                }
            }
        }
    }

    // They agree with each other, and with the defining sum.
    let signals = scene(6.0);
    let maps = by_plan(&setup.device, &sizes().frames(Frames::All), &signals).unwrap().maps;
    let [reference, surveillance] =
        signals.map(|x| x.mapv(|z| Complex64::new(z.re.into(), z.im.into())));
    for (frame, map) in maps.iter().enumerate() {
        let frame = s![frame * FRAME..];
        let snapshots =
            oracle::snapshots(&reference.slice(frame), &surveillance.slice(frame), BLOCKS, 0..12);
        assert_matches(
            &map.mapv(|z| Complex32::new(z.re as _, z.im as _)),
            &oracle::map(&snapshots),
            "",
        );
    }
}

fn a_nan_anywhere_in_a_frame_is_refused_before_its_map_is_written(setup: &Setup) {
    let mut signals = scene(6.0);
    let chains =
        [sizes(), sizes().first_lag(-40).window(Window::Hann), sizes().first_lag(30).cancel(2)];
    for settings in chains {
        let outputs = Outputs::default();
        let mut plan =
            Plan::on(&setup.device, Task::Caf, &settings, outputs, &inputs(&signals)).unwrap();
        let mut map = Array3::from_elem((32, 12, 1).f(), Complex32::ONE);
        for (channel, sample) in (0..2).flat_map(|channel| (0..FRAME).map(move |n| (channel, n))) {
            let before = std::mem::replace(&mut signals[channel][sample], f32::NAN.into());
            let error = plan.run_into(&inputs(&signals), &mut map).unwrap_err();
            assert_eq!(error.to_string(), format!("{}: sample {sample} is NaN", NAMES[channel]));
            signals[channel][sample] = before;
        }
        assert!(map.iter().all(|&cell| cell == Complex32::ONE));
    }
}

fn the_parts_of_the_chain_add_up_to_the_whole(setup: &Setup) {
    let run = |task, settings: &Settings, outputs, inputs: &[Input<'_>]| {
        let mut plan = Plan::on(&setup.device, task, settings, outputs, inputs).unwrap();
        (plan.run(inputs).unwrap(), plan.info().cloned())
    };
    let [reference, surveillance] =
        scene(6.0).map(|x| x.into_shape_with_order((FRAMES, FRAME)).unwrap().reversed_axes());
    let signals = [(&reference).into(), (&surveillance).into()];
    let plain = sizes().fft(setup.fft).sample_rate(1e3);
    let cancelling = detecting(plain.clone()).cancel(3);
    let (whole, info) = run(Task::Caf, &cancelling, all_outputs(), &signals);
    assert_eq!((whole.targets[0].row, whole.targets[0].col), (16 + 6, 5));

    let (cancelled, _) =
        run(Task::Cancel, &Settings::default().cancel(3), Outputs::default(), &signals);
    assert_eq!(cancelled.report.cancelled_db, whole.report.cancelled_db);
    let cleaned = [signals[0], cancelled.cleaned.as_ref().unwrap().into()];
    let (correlated, _) = run(Task::Caf, &plain, Outputs::default().snapshots(true), &cleaned);
    let snapshots = [correlated.snapshots.as_ref().unwrap().into()];
    let (transformed, _) =
        run(Task::Doppler, &Settings::default().fft(setup.fft), Outputs::default(), &snapshots);
    assert_matches(transformed.map.as_ref().unwrap(), &cells(&whole.map), "the map");

    let maps = [whole.map.as_ref().unwrap().into()];
    let (detected, _) =
        run(Task::Detect(&info.unwrap()), &detecting(Settings::default()), all_outputs(), &maps);
    assert_eq!(detected.targets, whole.targets);
    assert_eq!(cells(&detected.mask), cells(&whole.mask));
}

fn targets_do_not_depend_on_the_shift(setup: &Setup) {
    // Between two rows that meet at the edge of an unshifted map, and then of a shifted one.
    for bins in [-0.5, 15.5] {
        let signals = scene(bins);
        let inputs = inputs(&signals);
        let found = |shift, first_lag| {
            let settings = detecting(sizes()).shift(shift).first_lag(first_lag).cancel(3);
            let mut plan =
                Plan::on(&setup.device, Task::Caf, &settings, all_outputs(), &inputs).unwrap();
            let Results { targets, mask, .. } = plan.run(&inputs).unwrap();
            let axes = plan.info().unwrap().axes;
            let mask = cells(&mask);
            assert!(targets.iter().all(|target| mask[[target.row, target.col]].re == 1.0));
            let place =
                |target: &Target| (axes.bin(target.row), axes.lag(target.col), target.snr_db);
            targets.iter().map(place).collect::<Vec<_>>()
        };
        for first_lag in [0, -1] {
            let want = found(Shift::Doppler, first_lag);
            assert_eq!(
                want.iter().filter(|&&(_, lag, snr_db)| lag == 5 && snr_db > 12.0).count(),
                1
            );
            assert_eq!(found(Shift::None, first_lag), want);
            assert_eq!(found(Shift::All, first_lag), want);
        }
    }
}

fn a_radars_frames_are_the_same_on_every_path_that_has_their_lead_in(setup: &Setup) {
    let radar = Settings::radar(10.0, 12e6).sample_rate(1e3).bandwidth(400.0).fft(setup.fft);
    let radar = radar.nblock(BLOCKS.count).block_len(BLOCKS.len / 2).cancel_first_lag(-1);
    let signals = changed(|[_, y]| y[FRAME + 100].re = f32::NAN);
    for settings in [radar.clone(), radar.cancel(4)] {
        let first = by_job(&setup.device, &settings, &signals).unwrap();
        let skipped = first.warnings.iter().filter(|each| each.kind == WarningKind::SkippedFrame);
        let messages: Vec<_> = skipped.map(|warning| &warning.message[..18]).collect();
        assert_eq!(messages, ["frame 1 is skipped"]);
        assert!(first.targets.iter().all(|target| target.frame != 1));
        assert!(!first.summary.contains("NaN"), "{}", first.summary);

        for path in [by_live, by_plan, by_shares] {
            let outcome = path(&setup.device, &settings, &signals).unwrap();
            assert!(outcome.maps == first.maps && outcome.targets == first.targets);
        }
    }
}

fn jobs_on_one_device_share_its_arrays(setup: &Setup) {
    let device = &setup.device;
    let signals = scene(6.0);
    let on_device = signals.each_ref().map(|signal| device.upload(signal).unwrap());
    let settings = sizes().fft(setup.fft).values(Unit::Magnitude).frames(Frames::All);
    let want = by_job(device, &settings, &signals).unwrap().maps;
    let want = stack(Axis(2), &want.iter().map(|map| map.view()).collect::<Vec<_>>()).unwrap();

    let inputs = on_device.each_ref().map(Input::from);
    let mut plan = Plan::on(device, Task::Caf, &settings, Outputs::default(), &inputs).unwrap();
    let mut maps = device.upload(&Array3::from_elem((32, 12, FRAMES).f(), f32::NAN)).unwrap();
    plan.run_into(&inputs, &mut maps).unwrap();
    assert_matches(&maps.to_host().unwrap(), &want, "a plan");
}

#[test]
fn a_plan_cuts_the_frames_that_a_job_reads() {
    let device = Device::cpu();
    let signals = changed(|[_, y]| *y = y.slice(s![..FRAMES * FRAME - 9]).to_owned());
    let picks = [
        sizes().frames(Frames::All).start(8).hop(100).offset(-3),
        sizes().frames(Frames::Count(100)).offset(4),
    ];
    for settings in picks {
        let settings = settings.sample_rate(1e3);
        let mut frames = Vec::new();
        let by_job = job(&device, &settings, &signals).unwrap().run(|frame| {
            frames.push(cells(&frame.map));
            Ok(ControlFlow::Continue(()))
        });
        let by_job = by_job.unwrap();
        let inputs = inputs(&signals);
        let mut plan = Plan::new(Task::Caf, &settings, all_outputs(), &inputs).unwrap();
        let results = plan.run(&inputs).unwrap();
        assert_eq!(serde_json::json!(results.report), serde_json::json!(by_job));
        assert_eq!(by_job.warnings.len(), 2, "the lengths differ, and samples are left");
        assert_eq!(Outcome::of_results(results).maps, frames);
    }
}

#[test]
fn a_plan_for_all_frames_takes_signals_of_any_length() {
    let whole = changed(|signals| {
        *signals = signals.clone().map(|signal| signal.slice_move(s![..FRAMES * FRAME - 9]));
    });
    let head = whole.clone().map(|signal| signal.slice_move(s![..FRAME]));
    let settings = sizes().frames(Frames::All);
    let run = |example| {
        let plan = Plan::new(Task::Caf, &settings, Outputs::default(), &inputs(example));
        plan.unwrap().run(&inputs(&whole)).unwrap()
    };
    let [from_head, from_whole] = [&head, &whole].map(run);
    assert_eq!(from_head.report.frames, FRAMES as u64 - 1);
    assert_eq!(from_head.report.unused_samples, Some(FRAME as u64 - 9));
    assert_eq!(from_head.report.warnings, from_whole.report.warnings);
    assert_eq!(cells(&from_head.map), cells(&from_whole.map));
}

#[test]
fn an_error_knows_its_settings_and_names_no_flag() {
    let settings = sizes().max_range(1e3);
    let error =
        Live::new(Task::Caf, &settings, Outputs::default(), Complex32::TYPE, 2).unwrap_err();
    assert_eq!(
        (error.kind(), error.settings()),
        (ErrorKind::InvalidInput, vec!["ncell", "max_range"])
    );
    assert!(
        error.spelled(|name, _| format!("<{name}>")).starts_with("<ncell> and <max_range> both")
    );
    assert!(error.about("`nfft`.cf32").to_string().starts_with("`nfft`.cf32: `ncell` and"));
}
