//! Tracks hold faint targets, and noise makes none.

use std::f64::consts::TAU;

use ambfunc::ndarray::Array3;
use ambfunc::num_complex::Complex64;
use ambfunc::pipeline::{Outputs, Plan, Settings, Task};
use ambfunc::tracking::{Hit, Tracker};
use ambfunc::{Device, Window};

use crate::oracle::{noise, single};

once_on_each_device! {
    a_track_holds_an_echo_that_the_list_of_targets_loses,
}

#[test]
fn crossing_aircraft_keep_their_numbers_through_gaps_and_false_hits() {
    let aircraft =
        |t: f64| [(60e3 - 200.0 * t + t * t, -200.0 + 2.0 * t), (52e3 + 150.0 * t, 150.0)];
    let errors = noise((60, 2), 1);
    let false_hits = noise((60, 3), 2);
    let mut tracker = Tracker::new(300.0, 0.8).unwrap();
    for second in 0..60 {
        let (time_s, is_seen) = (second as f64, second % 4 != 3 && second < 50);
        let measured = aircraft(time_s).into_iter().zip(errors.row(second)).filter(|_| is_seen);
        let measured =
            measured.map(|((range, rate), z)| Hit::new(range + 300.0 * z.re, rate + 0.8 * z.im));
        let stray = false_hits.row(second).mapv(|z| Hit::new(200e3 + 100e3 * z.re, 300.0 * z.im));
        let tracks = tracker.update(time_s, &measured.chain(stray).collect::<Vec<_>>()).unwrap();

        assert_eq!(tracks.len(), if (2..54).contains(&second) { 2 } else { 0 }, "{second}");
        for (number, (track, (range, rate))) in (0..).zip(tracks.iter().zip(aircraft(time_s))) {
            assert_eq!((track.track, track.frame, track.seen), (number, second as u64, is_seen));
            assert!((track.range_m - range).abs() < 500.0, "{track:?}");
            assert!((track.range_rate_mps - rate).abs() < 6.0, "{track:?}");
        }
    }
    assert!(tracker.update(59.0, &[]).is_err());
    assert!(tracker.update(60.0, &[Hit::new(f64::NAN, 0.0)]).is_err());
}

fn a_track_holds_an_echo_that_the_list_of_targets_loses(device: &Device) {
    const FRAMES: usize = 60;
    // Range bins are 1 m deep and Doppler bins 0.25 m/s wide. A walker recedes at 1.5 m/s.
    let light = 299_792_458.0;
    let settings = Settings::default().sample_rate(64e3).sweep_slope(light * 500.0).prf(1600.0);
    let settings = settings.carrier(light * 100.0).frame_rate(10.0).pfa(1e-9);
    let settings = settings.window(Window::Hann).range_window(Window::Hann);
    let range_m = |frame: usize| 20.0 + 0.15 * frame as f64;
    let hiss = noise((64, 32, FRAMES), 3);
    // It stands 14 dB over the noise, after the windows' loss of 3.6 dB.
    let level = (hiss.mapv(|z| z.norm_sqr()).mean().unwrap() * 57.5 / 2048.0).sqrt();
    let echo = |(n, chirp, frame)| {
        let turns = range_m(frame) * n as f64 / 64.0 + 6.0 * chirp as f64 / 32.0;
        Complex64::from_polar(level, TAU * turns)
    };
    let cube = single(&(hiss + Array3::from_shape_fn((64, 32, FRAMES), echo)));

    let (task, outputs) = (Task::RangeDoppler { replica: None }, Outputs::default().tracks(true));
    let mut plan = Plan::on(device, task, &settings, outputs, &[(&cube).into()]).unwrap();
    let results = plan.run(&[(&cube).into()]).unwrap();
    assert!(results.targets.len() < FRAMES * 2 / 3, "{}", results.targets.len());
    assert!(results.tracks.len() > FRAMES * 9 / 10, "{}", results.tracks.len());
    for track in &results.tracks {
        assert_eq!(track.track, 0);
        assert!((track.range_m - range_m(track.frame as usize)).abs() < 0.6, "{track:?}");
        assert!((track.range_rate_mps - 1.5).abs() < 0.6, "{track:?}");
        assert!((track.doppler_hz.unwrap() / track.range_rate_mps - 200.0).abs() < 1e-6);
    }
    assert_eq!(plan.run(&[(&cube).into()]).unwrap().tracks, results.tracks);
}
