//! Alignment finds the direct path among its reflections, and in the frame's own samples.

use std::ops::ControlFlow;

use ambfunc::Input;
use ambfunc::io::Recording;
use ambfunc::ndarray::{Array1, Axis, concatenate, s, stack};
use ambfunc::num_complex::Complex32;
use ambfunc::pipeline::{Frames, Job, Outputs, Plan, Settings, Task, WarningKind};
use ambfunc::scene::{Echo, Neighbour, Scene, Transmitter};

use crate::oracle;

/// One path of this transmitter at 2.4 MS/s, changed by `change`.
fn signals(transmitter: Transmitter, change: impl FnOnce(&mut Scene)) -> [Array1<Complex32>; 2] {
    let mut scene = Scene::default();
    scene.transmitter = transmitter;
    scene.sample_rate = 2.4e6;
    scene.samples = 140_000;
    scene.direct_db = Some(30.0);
    scene.clutter_db = None;
    scene.reference_snr_db = Some(45.0);
    scene.targets = Vec::new();
    change(&mut scene);
    scene.signals().unwrap().into()
}

/// The first frame's offset, and the warnings about the later ones, which have 32,768 samples.
fn align(signals: [Array1<Complex32>; 2]) -> (i64, Vec<String>) {
    align_with(Settings::default(), signals)
}

fn align_with(
    settings: Settings,
    [reference, surveillance]: [Array1<Complex32>; 2],
) -> (i64, Vec<String>) {
    let len = reference.len().min(surveillance.len());
    let channels = stack![Axis(1), reference.slice(s![..len]), surveillance.slice(s![..len])];
    let recording = Recording::from_array((&channels).into(), "channels").unwrap();
    let mut settings = settings.nblock(64).block_len(512).ncell(4);
    settings.align = true.into();
    settings.frames = Some(Frames::All);
    let channels = [0, 1].map(|channel| recording.channel(channel).unwrap());
    let job = Job::new(Task::Caf, &settings, Outputs::default(), &channels).unwrap();
    let report = job.run(|_| Ok(ControlFlow::Continue(()))).unwrap();
    let changes = report.warnings.into_iter().filter(|found| found.kind == WarningKind::Alignment);
    (report.offset.unwrap(), changes.map(|warning| warning.message).collect())
}

#[test]
fn clutter_does_not_pull_aligned_narrowband_signals_apart() {
    for seed in 0..8 {
        let signals = signals(Transmitter::Fm, |scene| {
            scene.seed = seed;
            scene.skew = 0.3;
            scene.clutter_db = Some(20.0);
            scene.clutter_lags = 120;
            scene.scatterers = Some(60);
            scene.station_offset_hz = 300e3;
            scene.neighbour =
                (seed % 2 == 0).then_some(Neighbour { offset_hz: -5e5, level_db: 0. });
        });
        assert_eq!(align(signals), (0, vec![]), "seed {seed}");
    }
}

#[test]
fn a_stronger_reflection_is_not_taken_for_the_direct_path() {
    for (transmitter, lag, level_db, offset) in [
        (Transmitter::Dab, 40.5, 40.0, 0),
        (Transmitter::Dvbt, 5.5, 36.0, 2108),
        (Transmitter::Noise, 700.0, 33.0, 9),
        (Transmitter::Fm, 60.0, 36.0, 0),
    ] {
        let [reference, surveillance] = signals(transmitter, |scene| {
            scene.skew = 0.2;
            scene.targets = vec![Echo::new(lag, 0.0, level_db)];
        });
        let late = reference.slice_move(s![offset..]);
        assert_eq!(align([late, surveillance]), (offset as i64, vec![]), "{transmitter:?}");
    }
}

#[test]
fn a_drop_is_followed_to_the_direct_path_and_not_to_its_reflection() {
    let [reference, surveillance] =
        signals(Transmitter::Dab, |scene| scene.targets = vec![Echo::new(25, 0.0, 36.0)]);
    // This puts the reflection where the direct path was.
    let dropped =
        concatenate![Axis(0), surveillance.slice(s![..65_500]), surveillance.slice(s![65_525..])];
    let (offset, changes) = align([reference, dropped]);
    assert!(offset == 0 && changes.len() == 1 && changes[0].contains("0 to -25"), "{changes:?}");
}

#[test]
fn one_path_gives_its_own_lag_however_near_to_zero() {
    for transmitter in [Transmitter::Fm, Transmitter::Dab] {
        for (lag, reference_snr_db) in [(1, 45.0), (-2, 45.0), (3, 15.0), (-900, 30.0)] {
            let signals = signals(transmitter, |scene| {
                scene.skew = lag as f64;
                scene.reference_snr_db = Some(reference_snr_db);
            });
            assert_eq!(align(signals), (lag, vec![]), "{transmitter:?}");
        }
    }
}

#[test]
fn a_short_first_frame_gets_the_offset_of_its_own_samples() {
    for (at, count) in [(40_000, 500), (65_000, 5000), (33_000, 80_000)] {
        let [reference, surveillance] =
            signals(Transmitter::Noise, |scene| scene.samples = 260_000);
        let kept = [surveillance.slice(s![..at]), surveillance.slice(s![at + count..])];
        let (offset, _) = align([reference, concatenate(Axis(0), &kept).unwrap()]);
        assert_eq!(offset, 0, "{count} dropped at {at}");
    }
}

#[test]
fn dropped_samples_are_followed_while_the_tuners_drift_apart() {
    let [reference, mut surveillance] = signals(Transmitter::Noise, |scene| {
        (scene.samples, scene.offset, scene.clutter_db) = (6 * 32_768 + 6000, 500, Some(22.0));
    });
    // The difference starts at 4 turns in a frame, and grows by 0.3 in each.
    for (n, sample) in surveillance.iter_mut().enumerate() {
        let frames = n as f32 / 32_768.0;
        *sample *= Complex32::cis(std::f32::consts::TAU * (4.0 + 0.15 * frames) * frames);
    }
    let kept = [surveillance.slice(s![..131_000]), surveillance.slice(s![136_000..])];
    let signals = [reference, concatenate(Axis(0), &kept).unwrap()];
    let (offset, warnings) = align_with(Settings::default().follow_phase(true), signals);
    assert_eq!((offset, warnings.len()), (500, 1), "{warnings:?}");
    assert!(warnings[0].contains("from 500 to -4500 samples by frame 4"), "{warnings:?}");
}

#[test]
fn an_echo_that_passes_at_the_direct_signals_lag_is_no_drift() {
    let [reference, mut surveillance] =
        signals(Transmitter::Noise, |scene| scene.samples = 8 * 32_768);
    for n in 5 * 32_768..6 * 32_768 {
        surveillance[n] *= 1.0 + 12.0 * Complex32::cis(std::f32::consts::TAU * n as f32 / 8192.0);
    }
    let settings = Settings::default().follow_phase(true);
    assert_eq!(align_with(settings, [reference, surveillance]), (0, vec![]));
}

/// The offset of an array whose first signal is the reference.
fn align_array(signals: [&Array1<Complex32>; 3]) -> ambfunc::Result<Option<i64>> {
    let inputs = signals.map(Input::from);
    let settings = Settings::default().nblock(256).block_len(512).ncell(4).cancel(4);
    let settings = settings.align(true).follow_phase(true);
    let mut plan = Plan::new(Task::Caf, &settings, Outputs::default(), &inputs)?;
    Ok(plan.run(&inputs)?.report.offset)
}

#[test]
fn an_array_is_aligned_by_an_antenna_that_hears_the_direct_signal() {
    let [reference, late] = signals(Transmitter::Dab, |scene| scene.offset = 500);
    let dead = oracle::single(&oracle::noise(late.len(), 1));
    let [_, reflection] =
        signals(Transmitter::Dab, |scene| (scene.offset, scene.direct_db) = (540, Some(-15.0)));
    for first in [dead, reflection] {
        assert_eq!(align_array([&reference, &first, &late]).unwrap(), Some(500));
    }
}

#[test]
fn mistuned_antennas_that_are_out_of_step_are_refused() {
    let [[reference, first], [_, second]] = [500, 800].map(|offset| {
        signals(Transmitter::Noise, |scene| {
            (scene.offset, scene.tuner_offset_hz, scene.clutter_db) = (offset, 90.0, Some(22.0));
        })
    });
    assert_eq!(align_array([&reference, &first, &first]).unwrap(), Some(500));
    let error = align_array([&reference, &first, &second]).unwrap_err().to_string();
    assert!(error.contains("in step"), "{error}");
}
