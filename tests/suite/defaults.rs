//! Under default settings a job gives the right result, or refuses and names the cause.

use std::f64::consts::TAU;
use std::ops::ControlFlow;

use ambfunc::io::Recording;
use ambfunc::ndarray::{Array1, Array2, ArrayRef1, s};
use ambfunc::num_complex::{Complex32, Complex64};
use ambfunc::pipeline::{
    Frames, Job, Keyword, Live, MapInfo, OrAuto, Outputs, Plan, Report, Results, Settings, Task,
    TaskKind, WarningKind,
};
use ambfunc::{AnyArray, Device, Input, Result, Unit, Window};

use crate::oracle::{noise, single};

const RATE: f64 = 64e3;
const FRAME: usize = 32_000;

fn run(
    task: Task<'_>,
    settings: &Settings,
    outputs: Outputs,
    inputs: &[Input<'_>],
) -> Result<Results> {
    Plan::new(task, settings, outputs, inputs)?.run(inputs)
}

fn targets() -> Outputs {
    Outputs::default().targets(true)
}

/// Copies of `sent` at these lags, shifts in hertz and amplitudes, in noise of amplitude 1.
fn received(sent: &ArrayRef1<Complex64>, paths: &[(usize, f64, f64)]) -> Array1<Complex64> {
    let mut signal = noise(sent.len(), 99);
    for &(lag, hertz, amplitude) in paths {
        for n in lag..sent.len() {
            signal[n] +=
                sent[n - lag] * Complex64::from_polar(amplitude, TAU * hertz * n as f64 / RATE);
        }
    }
    signal
}

fn radar(signals: [&ArrayRef1<Complex64>; 2]) -> Results {
    let settings = Settings::radar(100.0, 1e6).sample_rate(RATE).cpi(0.5);
    let signals = signals.map(single);
    run(Task::Caf, &settings, targets(), &signals.each_ref().map(Input::from)).unwrap()
}

fn columns(results: &Results, frame: u64) -> Vec<usize> {
    results.targets.iter().filter(|target| target.frame == frame).map(|target| target.col).collect()
}

#[test]
fn a_radar_aligns_its_receivers_by_the_direct_signal() {
    let sent = noise(FRAME + 6000, 1);
    let echoes = received(&sent, &[(0, 0.0, 100.0), (9, 0.0, 20.0), (40, 50.0, 0.2)]);
    for offset in [0i64, 30, -30, 5000, -5000] {
        let [early, late] = [offset.max(0), (-offset).max(0)].map(|skipped| skipped as usize);
        let results = radar([&sent.slice(s![early..]), &echoes.slice(s![late..])]);
        assert_eq!((results.report.offset, columns(&results, 0)), (Some(offset), vec![40]));
    }
}

#[test]
fn a_radar_takes_no_echo_for_the_direct_signal() {
    let sent = noise(FRAME, 2);
    for (hertz, amplitude) in [(0.4, 0.3), (0.8, 1.0), (-4.0, 1.5)] {
        let Report { offset, warnings, .. } =
            radar([&sent, &received(&sent, &[(150, hertz, amplitude)])]).report;
        assert_eq!(offset, Some(0));
        assert!(warnings.iter().any(|warning| warning.kind == WarningKind::Alignment));
    }
}

#[test]
fn a_radar_aligns_by_a_still_direct_signal_among_much_clutter_or_noise() {
    let sent = noise(FRAME + 100, 2);
    let mut paths: Vec<_> = (31..43).map(|lag| (lag, 0.0, 20.0)).collect();
    paths.extend([(30, 0.0, 30.0), (70, 50.0, 0.2)]);
    for paths in [&paths[..], &[(30, 0.0, 0.4), (70, 50.0, 0.2)]] {
        let results = radar([&sent, &received(&sent, paths)]);
        assert_eq!((results.report.offset, columns(&results, 0)), (Some(30), vec![40]));
    }
}

#[test]
fn channels_that_one_offset_cannot_align_are_refused() {
    let sent = noise(FRAME + 100, 2);
    let [in_step, late] = [0, 12].map(|lag| single(&received(&sent, &[(lag, 0.0, 30.0)])));
    let sent = single(&sent);
    let settings = Settings::radar(100.0, 1e6).sample_rate(RATE).cpi(0.5);
    let error = run(Task::Caf, &settings, targets(), &[&sent, &in_step, &late].map(Input::from));
    assert!(error.unwrap_err().to_string().contains("at 12"));

    let element = AnyArray::from(&sent).element();
    let live = || Live::new(Task::Caf, &settings, targets(), element, 2).unwrap();
    assert_eq!(live().push(&[(&sent).into(), (&in_step).into()]).unwrap().len(), 1);
    let error = live().push(&[(&sent).into(), (&late).into()]).unwrap_err();
    assert!(error.to_string().contains("first 12 samples of the surveillance"), "{error}");
}

#[test]
fn a_quiet_start_does_not_decide_the_taps() {
    let mut sent = noise(3 * FRAME, 3);
    let mut echoes = received(&sent, &[(0, 0.0, 100.0), (120, 0.0, 30.0), (170, 50.0, 0.2)]);
    sent.slice_mut(s![..FRAME]).fill(Complex64::ZERO);
    echoes.slice_mut(s![..FRAME]).fill(Complex64::ZERO);
    let results = radar([&sent, &echoes]);
    assert_eq!([1, 2].map(|frame| columns(&results, frame)), [[170], [170]]);
}

#[test]
fn default_taps_take_a_direct_signal_between_samples_whatever_the_lags() {
    // A band of three quarters, and its copy 0.3 samples late.
    let mut random = fastrand::Rng::with_seed(4);
    let tones: Vec<_> = (0..300).map(|_| (0.75 * (random.f64() - 0.5), random.f64())).collect();
    let at =
        |time: f64| tones.iter().map(|(f, phase)| Complex64::cis(TAU * (f * time + phase))).sum();
    let [sent, late]: [Array1<Complex64>; 2] =
        [0.0, 0.3].map(|delay| Array1::from_shape_fn(8192, |n| at(n as f64 - delay)));
    let inputs = [(&sent).into(), (&late).into()];
    let cancelled = |settings: Settings| {
        let settings =
            settings.start(100).nblock(8).block_len(1000).cancel(32).cancel_lead_in(true);
        run(Task::Caf, &settings, Outputs::default(), &inputs).unwrap().report.cancelled_db.unwrap()
    };
    let by_default = cancelled(Settings::default());
    assert!(by_default > cancelled(Settings::default().cancel_first_lag(0)) + 10.0);
    assert_eq!([20, -20].map(|lag| cancelled(Settings::default().first_lag(lag))), [by_default; 2]);
}

#[test]
fn a_file_gives_every_frame_and_an_array_that_needs_more_is_refused() {
    // At 8 kS/s, blocks of 8 samples span ±500 Hz.
    let samples = single(&noise((3 * 1014 * 8 + 5, 2), 5));
    let settings = Settings::default().sample_rate(8e3).ncell(4);
    let recording = Recording::from_array((&samples).into(), "file").unwrap();
    let channels = [0, 1].map(|index| recording.channel(index).unwrap());
    let job = Job::new(Task::Caf, &settings, Outputs::default(), &channels).unwrap();
    assert_eq!(job.run(|_| Ok(ControlFlow::Continue(()))).unwrap().shape, [1024, 4, 3]);

    let arrays = [samples.column(0).into(), samples.column(1).into()];
    let error = run(Task::Caf, &settings, Outputs::default(), &arrays).unwrap_err();
    assert!(error.settings().contains(&"frames"), "{error}");
    let first = run(Task::Caf, &settings.frames(Frames::Count(1)), Outputs::default(), &arrays);
    assert_eq!(first.unwrap().report.shape, [1024, 4, 1]);
}

#[test]
fn a_plan_refuses_longer_signals() {
    let signal = Array1::from_elem(500, Complex32::ONE);
    let [short, long] = [100, 500].map(|len| [Input::from(signal.slice(s![..len])); 2]);
    let tasks = [
        (Task::Exact, Settings::default().sample_rate(1e3).doppler_hz(vec![0.0])),
        (Task::Caf, Settings::default().nblock(10)),
        (Task::Cancel, Settings::default().cancel(2)),
    ];
    for (task, settings) in tasks {
        let error = Plan::new(task, &settings, Outputs::default(), &short).unwrap().run(&long);
        assert!(error.unwrap_err().to_string().contains("500 samples, but the plan is for 100"));
    }
}

#[test]
fn a_power_that_overflows_is_an_error() {
    let loud = Array1::from_shape_fn(8192, |n| if n % 3 == 0 { i32::MAX } else { i32::MIN });
    let (inputs, settings) =
        ([(&loud).into(); 2], Settings::default().nblock(8).values(Unit::Power));
    let mut plan = Plan::new(Task::Caf, &settings, Outputs::default(), &inputs).unwrap();
    let error = plan.run_into(&inputs, &mut Array2::<f32>::zeros((8, 256))).unwrap_err();
    assert_eq!(error.settings(), ["precision"]);
}

#[test]
fn wide_echoes_are_found_in_a_bare_map_as_in_the_job_that_made_it() {
    // A sum over 24 samples makes an echo about that wide.
    let white = noise(2 * FRAME + 24, 6);
    let sent = Array1::from_iter(white.windows(24).into_iter().map(|run| run.sum() / 5.0));
    let echoes = received(&sent, &[(150, 50.0, 0.1)]);
    let inputs = [(&sent).into(), (&echoes).into()];
    let settings = Settings::default().nblock(128).block_len(500).ncell(600).window(Window::Hann);
    let made = run(Task::Caf, &settings.values(Unit::Db), targets(), &inputs).unwrap();
    let [target] = made.targets[..] else { panic!("{:?}", made.targets) };
    assert!(target.row == 64 + 50 && target.col.abs_diff(150) <= 6, "{target:?}");

    let map = [made.map.as_ref().unwrap().into()];
    let task = Task::Detect(&MapInfo::assumed(map[0], 1).unwrap());
    let cells = |settings| -> Vec<_> {
        let found = run(task, &settings, targets(), &map).unwrap().targets;
        found.iter().map(|target| (target.row, target.col)).collect()
    };
    assert_eq!(cells(Settings::default().values(Unit::Db)), [(target.row, target.col)]);
    let error = run(task, &Settings::default(), targets(), &map).unwrap_err();
    assert_eq!(error.settings(), ["values"]);
}

fn a_plan_fits_its_window_to_each_frame_whatever_came_before(device: &Device) {
    // A sum over `width` samples makes an echo about that wide.
    let [narrow, wide] = [1, 24].map(|width| {
        let white = noise(2 * FRAME + width - 1, 6);
        let sums = white.windows(width).into_iter().map(|run| run.sum() / (width as f64).sqrt());
        let sent = Array1::from_iter(sums);
        [single(&received(&sent, &[(150, 50.0, 0.1)])), single(&sent)]
    });
    let settings = Settings::default().nblock(128).block_len(500).ncell(600).window(Window::Hann);
    let example = [&narrow[1], &narrow[0]].map(Input::from);
    let mut plan = Plan::on(device, Task::Caf, &settings, targets(), &example).unwrap();
    for [echoes, sent] in [&narrow, &narrow, &wide, &wide, &narrow] {
        let found = plan.run(&[sent, echoes].map(Input::from)).unwrap().targets;
        let [target] = found[..] else { panic!("{found:?}") };
        assert!(target.row == 64 + 50 && target.col.abs_diff(150) <= 6, "{target:?}");
    }
}

once_on_each_device! {
    a_plan_fits_its_window_to_each_frame_whatever_came_before,
}

fn detected(power: &AnyArray) -> Vec<(usize, usize)> {
    let info = MapInfo::assumed(power.into(), 1).unwrap();
    let settings = Settings::default().values(Unit::Power);
    let found = run(Task::Detect(&info), &settings, targets(), &[power.into()]).unwrap().targets;
    found.iter().map(|target| (target.row, target.col)).collect()
}

#[test]
fn the_default_window_fits_a_small_map_and_a_vector() {
    let mut small = noise((12, 40), 7).mapv(|z| z.norm_sqr());
    small[(3, 9)] = 300.0;
    assert_eq!(detected(&(&small).into()), [(3, 9)]);
    let mut profile = noise(256, 8).mapv(|z| z.norm_sqr());
    profile[100] = 300.0;
    assert_eq!(detected(&(&profile).into()), [(100, 0)]);
}

#[test]
fn an_echo_across_a_circular_edge_is_listed_once() {
    let mut power = noise((64, 96), 9).mapv(|z| z.norm_sqr());
    [(63, 400.0), (0, 900.0), (1, 400.0)]
        .into_iter()
        .for_each(|(row, cell)| power[(row, 50)] = cell);
    assert_eq!(detected(&(&power).into()), [(0, 50)]);

    // DC in complex FMCW data spreads into the last range bins.
    let turns = |(n, chirp): (usize, usize)| 60.0 * n as f64 / 256.0 + 10.0 * chirp as f64 / 64.0;
    let echo = Array2::from_shape_fn((256, 64), |at| Complex64::from_polar(0.7, TAU * turns(at)));
    let beat = echo + noise((256, 64), 10) + 300.0;
    let settings = Settings::default().window(Window::Hann).range_window(Window::Hann);
    let settings = settings.sample_rate(2.5e6).sweep_slope(6e13).min_range(0.2);
    let found = run(Task::RangeDoppler { replica: None }, &settings, targets(), &[(&beat).into()]);
    assert_eq!(found.unwrap().targets.iter().map(|target| target.row).collect::<Vec<_>>(), [60]);
}

#[test]
fn a_setting_that_a_job_would_ignore_is_refused() {
    let (matrix, signal) = (noise((7, 4), 11), noise(64, 12));
    let refused = |task, settings: Settings, inputs: &[Input<'_>]| {
        let error = Plan::new(task, &settings, Outputs::default(), inputs).unwrap_err();
        error.settings()[0].to_owned()
    };
    assert_eq!(
        refused(Task::Doppler, Settings::default().cancel(4), &[(&matrix).into()]),
        "cancel"
    );
    let (caf, signals) = (|| Settings::default().nblock(4), [(&signal).into(); 2]);
    assert_eq!(refused(Task::Caf, caf().pfa(1e-3), &signals), "pfa");
    assert_eq!(refused(Task::Caf, caf().cancel_batches(2), &signals), "cancel_batches");
    assert_eq!(refused(Task::Caf, caf().mti(2), &signals), "mti");
    let both = Plan::new(Task::Caf, &caf().pfa(1e-3).factor(9.0), targets(), &signals);
    assert_eq!(both.unwrap_err().settings(), ["pfa", "factor"]);
}

#[test]
fn the_radar_preset_is_ordinary_settings_that_any_other_overrides() {
    let preset = Settings::radar(100.0, 1e5).sample_rate(RATE);
    let mut copy = Settings::default();
    for keyword in Keyword::all().filter(|keyword| keyword.is_set(&preset)) {
        assert!(keyword.is_for(TaskKind::Caf));
        keyword.set(&mut copy, keyword.get(&preset)).unwrap();
    }
    assert_eq!(copy, preset);

    let sent = single(&noise(8000, 13));
    let inputs = [(&sent).into(); 2];
    let overridden = preset.clone().offset(0).cancel_range(5e4).cancel_batches(2).factor(20.0);
    assert!(run(Task::Caf, &overridden, targets(), &inputs).unwrap().report.cancelled_db.is_some());
    let bare = preset.cancel(0).align(OrAuto::Unset);
    assert_eq!(run(Task::Caf, &bare, targets(), &inputs).unwrap().report.cancelled_db, None);
}
