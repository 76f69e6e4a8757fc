//! Whole jobs through the library: streaming, live chunks, alignment and warnings.

use std::f64::consts::TAU;
use std::ops::ControlFlow;

use ambfunc::io::Recording;
use ambfunc::ndarray::{Array1, Array2, ArrayRef1, Axis, s, stack};
use ambfunc::num_complex::{Complex, Complex32, Complex64};
use ambfunc::pipeline::{
    Frames, Job, Live, Outputs, Plan, Report, Results, Settings, Task, WarningKind,
};
use ambfunc::scene::{Scene, Transmitter};
use ambfunc::{AnyArray, Blocks, Element, Input, Result, Unit, Window};

use crate::devices::Setup;
use crate::oracle::{self, assert_matches, noise};

on_every_device! {
    each_streamed_page_is_that_frames_map,
    live_chunks_of_any_size_give_the_same_frames,
    a_plan_gives_each_output_that_was_asked_for,
}

const BLOCKS: Blocks = Blocks { count: 9, len: 40 };

fn small_frames(setup: Option<&Setup>) -> Settings {
    let mut settings = Settings::default();
    settings.nblock = Some(BLOCKS.count);
    settings.block_len = BLOCKS.len.into();
    settings.ncell = Some(12);
    if let Some(setup) = setup {
        settings.device = setup.device.to_string().parse().unwrap();
        settings.fft = setup.fft;
    }
    settings
}

fn want_map(
    reference: &ArrayRef1<Complex64>,
    surveillance: &ArrayRef1<Complex64>,
    start: usize,
) -> Array2<Complex64> {
    oracle::map(&oracle::snapshots(
        &reference.slice(s![start..]),
        &surveillance.slice(s![start..]),
        BLOCKS,
        0..12,
    ))
}

fn run(settings: &Settings, channels: impl Into<AnyArray>) -> Result<(Vec<Results>, Report)> {
    let recording = Recording::from_array(channels.into(), "channels")?;
    let mut frames = Vec::new();
    let job = Job::new(
        Task::Caf,
        settings,
        Outputs::default(),
        &[recording.channel(0)?, recording.channel(1)?],
    )?;
    let report = job.run(|frame| {
        frames.push(frame);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok((frames, report))
}

fn warnings(report: &Report) -> Vec<WarningKind> {
    report.warnings.iter().map(|warning| warning.kind).collect()
}

fn each_streamed_page_is_that_frames_map(setup: &Setup) {
    // Two interleaved channels, three of them, and two planes.
    for (channels, hop) in [
        (noise((2000, 2), 1), 250),
        (noise((2000, 3), 1), 360),
        (noise((2, 2000), 1).reversed_axes(), 500),
    ] {
        let mut settings = small_frames(Some(setup));
        settings.frames = Some(Frames::All);
        settings.start = 17;
        settings.hop = Some(hop);
        settings.check = true;
        let (frames, report) = run(&settings, &channels).unwrap();

        let count = (2000 - 17 - 360) / hop + 1;
        assert_eq!((frames.len(), &report.shape[..]), (count, &[16, 12, count][..]));
        assert_eq!(report.unused_samples, Some((2000 - 17 - 360 - (count - 1) * hop) as u64));
        assert_eq!(warnings(&report), [WarningKind::UnusedSamples]);
        assert!(report.check.unwrap().passed);
        for (index, frame) in frames.iter().enumerate() {
            assert_matches(
                frame.map.as_ref().unwrap(),
                &want_map(&channels.column(0), &channels.column(1), 17 + index * hop),
                (hop, index),
            );
        }
    }
}

fn live_chunks_of_any_size_give_the_same_frames(setup: &Setup) {
    let mut random = fastrand::Rng::with_seed(1);
    let bytes =
        Array2::from_shape_simple_fn((2500, 2), || Complex::new(random.u8(..), random.u8(..)));
    let decoded =
        bytes.mapv(|z| Complex64::new(f64::from(z.re) - 127.5, f64::from(z.im) - 127.5) / 127.5);
    for hop in [100, 360, 500] {
        let mut settings = small_frames(Some(setup));
        settings.start = 5;
        settings.hop = Some(hop);
        let mut live =
            Live::new(Task::Caf, &settings, Outputs::default(), Complex::<u8>::TYPE, 2).unwrap();
        let mut frames = Vec::new();
        let mut used = 0;
        while used < 2500 {
            let end = (used + [0, 1, 7, 900][random.usize(..4)]).min(2500);
            let [reference, surveillance] = [0, 1].map(|channel| {
                Input::from(bytes.slice(s![used..end, channel])).scaled(1.0 / 127.5, 127.5)
            });
            frames.extend(live.push(&[reference, surveillance]).unwrap());
            used = end;
        }
        assert_eq!(frames.len(), (2500 - 5 - 360) / hop + 1);
        for (index, frame) in frames.iter().enumerate() {
            assert_matches(
                frame.map.as_ref().unwrap(),
                &want_map(&decoded.column(0), &decoded.column(1), 5 + index * hop),
                (hop, index),
            );
        }
    }
}

fn a_plan_gives_each_output_that_was_asked_for(setup: &Setup) {
    let [reference, surveillance] = [1, 2].map(|seed| noise(360, seed));
    let want = want_map(&reference, &surveillance, 0);
    let mut settings = small_frames(Some(setup));
    let mut outputs = Outputs::default();
    settings.values = Unit::Power;
    outputs.db = true;
    outputs.snapshots = true;
    let signals = [(&reference).into(), (&surveillance).into()];
    let mut plan = Plan::new(Task::Caf, &settings, outputs, &signals).unwrap();

    let mut row_major = Array2::from_elem((16, 12), f64::NAN);
    plan.run_into(&signals, &mut row_major).unwrap();
    let frame = plan.run(&signals).unwrap();
    assert_matches(&row_major, &want.mapv(|z| z.norm_sqr()), "the caller's array");
    assert_matches(&frame.map.unwrap(), &want.mapv(|z| z.norm_sqr()), "power");
    assert_matches(&frame.db.unwrap(), &want.mapv(|z| 20.0 * z.norm().log10()), "dB");
    assert_matches(
        &frame.snapshots.unwrap(),
        &oracle::snapshots(&reference, &surveillance, BLOCKS, 0..12),
        "snapshots",
    );
    let peak = frame.report.peak.unwrap();
    assert_eq!((peak.row, peak.col), oracle::peak(&oracle::single(&want)));
}

#[test]
fn a_job_stops_between_frames_when_its_sink_breaks_off() {
    let mut settings = small_frames(None);
    settings.frames = Some(Frames::All);
    let recording = Recording::from_array((&noise((36_000, 2), 1)).into(), "channels").unwrap();
    let channels = [0, 1].map(|channel| recording.channel(channel).unwrap());
    let job = Job::new(Task::Caf, &settings, Outputs::default(), &channels).unwrap();
    assert_eq!(job.expected_frames(), Some(100));
    let report = job
        .run(|frame| {
            Ok(if frame.frame == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
        .unwrap();
    assert_eq!(report.shape, [16, 12, 3]);
}

#[test]
fn a_silent_channel_is_named_and_gives_no_nan() {
    let mut channels = noise((360, 2), 1);
    channels.column_mut(0).fill(Complex64::ZERO);
    let mut settings = small_frames(None);
    settings.cancel = 4.into();
    settings.check = true;
    let (frames, report) = run(&settings, &channels).unwrap();
    assert_eq!(warnings(&report), [WarningKind::SilentChannel]);
    assert!(report.warnings[0].message.contains("channels:0"));
    assert!(
        frames[0].map.as_ref().unwrap().to_complex().iter().all(|cell| *cell == Complex64::ZERO)
    );
    assert!(report.check.unwrap().passed);
}

#[test]
fn settings_survive_being_stored() {
    let mut settings = small_frames(None);
    settings.frames = Some(Frames::Count(3));
    settings.window = "kaiser,5".parse::<Window>().unwrap().into();
    settings.device = "cuda:1".parse().unwrap();
    assert_eq!(
        serde_json::from_str::<Settings>(&serde_json::to_string(&settings).unwrap()).unwrap(),
        settings
    );
    assert!(serde_json::from_str::<Settings>(r#"{"nblocks": 3}"#).is_err(), "a misspelt setting");
}

/// Two receivers of one transmitter, at 250 kS/s.
fn receivers(transmitter: Transmitter, samples: u64) -> [Array1<Complex32>; 2] {
    let mut scene = Scene::default();
    scene.transmitter = transmitter;
    scene.samples = samples;
    scene.sample_rate = 250e3;
    scene.direct_db = Some(10.0);
    scene.clutter_db = Some(0.0);
    scene.signals().unwrap().into()
}

fn aligned(
    reference: &ArrayRef1<Complex32>,
    surveillance: &ArrayRef1<Complex32>,
    frames: Option<Frames>,
) -> Result<(Vec<Results>, Report)> {
    let mut settings = Settings::default();
    settings.nblock = Some(64);
    settings.block_len = 512.into();
    settings.ncell = Some(16);
    settings.first_lag = -8;
    settings.align = true.into();
    settings.sample_rate = Some(250e3);
    settings.frames = frames;
    let len = reference.len().min(surveillance.len());
    run(&settings, &stack![Axis(1), reference.slice(s![..len]), surveillance.slice(s![..len])])
}

#[test]
fn receivers_that_started_apart_are_aligned_either_way_round() {
    for (transmitter, offset) in [
        (Transmitter::Noise, 2108),
        (Transmitter::Fm, -2108),
        (Transmitter::Ofdm, 499_000),
        (Transmitter::Noise, -499_000i64),
    ] {
        let [reference, surveillance] = receivers(transmitter, 2 * offset.unsigned_abs() + 60_000);
        let late_start = offset.max(0) as usize;
        let early_start = (-offset).max(0) as usize;
        let (frames, report) = aligned(
            &reference.slice(s![late_start..]),
            &surveillance.slice(s![early_start..]),
            None,
        )
        .unwrap();
        assert_eq!(
            (report.offset, frames[0].report.peak.unwrap().lag, frames[0].report.peak.unwrap().bin),
            (Some(offset), 0, 0),
            "{transmitter:?}"
        );
    }
}

#[test]
fn receivers_with_separate_clocks_are_never_aligned_by_a_guess() {
    for transmitter in [Transmitter::Noise, Transmitter::Fm, Transmitter::Ofdm] {
        let [reference, mut surveillance] = receivers(transmitter, 150_000);
        surveillance.indexed_iter_mut().for_each(|(n, sample)| {
            *sample *= Complex32::cis((TAU * 2e3 * n as f64 / 250e3 % TAU) as f32)
        });
        let error =
            aligned(&reference.slice(s![2108..]), &surveillance, None).unwrap_err().to_string();
        assert!(error.contains("no clear peak") && error.contains("shared clock"), "{error}");
    }
}

#[test]
fn alignment_follows_dropped_samples_and_reports_them() {
    let [reference, surveillance] = receivers(Transmitter::Noise, 460_000);
    // The surveillance receiver drops a little just before frame 5, and the other much just before
    // frame 7.
    let first = 5 * 32768 - 50;
    let second = 7 * 32768 - 50;
    let kept = [surveillance.slice(s![..first]), surveillance.slice(s![first + 37..])];
    let surveillance = ambfunc::ndarray::concatenate(Axis(0), &kept).unwrap();
    let reference = ambfunc::ndarray::concatenate![
        Axis(0),
        reference.slice(s![..second]),
        reference.slice(s![second + 70_000..])
    ];

    let (frames, report) = aligned(&reference, &surveillance, Some(Frames::Count(8))).unwrap();
    assert_eq!(frames.len(), 8);
    assert!(frames.iter().all(|frame| frame.report.peak.unwrap().lag == 0));
    let changes: Vec<_> =
        report.warnings.iter().filter(|warning| warning.kind == WarningKind::Alignment).collect();
    assert!(
        changes[0].message.contains("from 0 to -37") && changes[1].message.contains("to 69963"),
        "{changes:?}"
    );
}
