//! What `radar` lists and tracks where echoes are slow, faint, close together or accelerating.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use ambfunc::io;
use ambfunc::ndarray::Array1;
use ambfunc::num_complex::Complex64;

use crate::cubes::targets;
use crate::oracle::noise;
use crate::shell::Shell;

const SITE: &str = "--sample-rate 200k --direct 40 --clutter 30 --clutter-lags 8";
const WHERE: &str = "--max-doppler 200 --max-range 200k --device cpu";
const METRES_A_LAG: f64 = 1498.96;

/// The table that `radar` prints with these `flags`, for this `scene` of `simulate`.
fn table(scene: &str, flags: &str) -> Vec<BTreeMap<String, f64>> {
    let shell = Shell::new();
    shell.run(&format!("simulate -o sky {scene}")).succeeds();
    targets(shell.run(&format!("radar sky/scene.sigmf-meta {flags}")))
}

/// Each echo is a lag, a shift in hertz and a level. Just these are listed.
#[track_caller]
fn assert_lists(site: &str, flags: &str, echoes: &[[f64; 3]]) {
    let planted = echoes.iter().map(|[lag, hertz, db]| format!(" --target={lag},{hertz},{db}"));
    let scene = format!("--seconds 1 {site}{}", planted.collect::<String>());
    let listed = table(&scene, &format!("{WHERE} {flags}"));
    for [lag, hertz, _] in echoes {
        let is_it = |row: &BTreeMap<String, f64>| {
            (row["range_m"] / METRES_A_LAG - lag).abs() < 1.0
                && (row["doppler_hz"] - hertz).abs() < 1.0
        };
        assert!(listed.iter().any(is_it), "lag {lag} is not among {listed:#?}");
    }
    assert_eq!(listed.len(), echoes.len(), "{listed:#?}");
}

#[test]
fn faint_echoes_at_one_speed_are_all_listed() {
    assert_lists(SITE, "", &[20.0, 40.0, 60.0, 80.0, 100.0, 120.0].map(|lag| [lag, 62.5, -36.0]));
}

#[test]
fn the_echo_of_a_silent_station_is_listed_once() {
    let shell = Shell::new();
    // Only the pilot tone of 19 kHz moves the carrier.
    let station = |n: f64| Complex64::cis(0.355 * (TAU * 0.095 * n).sin() + 0.01 * n);
    let echo = |n: f64| 0.1 * station(n - 30.0) * Complex64::cis(TAU * 3e-4 * n);
    let sent = Array1::from_shape_fn(200_000, |n| station(n as f64));
    let received = Array1::from_shape_fn(200_000, |n| 30.0 * station(n as f64) + echo(n as f64));
    for (name, signal) in [("ref.npy", sent), ("surv.npy", received + noise(200_000, 1))] {
        io::write(shell.path(name), &(&signal).into()).unwrap();
    }
    let flags = format!("--sample-rate 200k --no-align {WHERE}");
    let listed = targets(shell.run(&format!("radar ref.npy surv.npy {flags}")));
    let at_its_shift = listed.iter().filter(|row| (row["doppler_hz"] - 60.0).abs() < 1.0);
    assert_eq!(at_its_shift.count(), 1, "{listed:#?}");
}

#[test]
fn slow_echoes_outlast_a_strong_one_and_phase_noise() {
    let slow = [[5.0, 2.0, -28.0], [3.0, -4.0, -28.0], [40.0, 1.2, -28.0]];
    assert_lists(SITE, "", &[&slow[..], &[[100.0, -60.0, -8.0]]].concat());
    assert_lists(SITE, "", &[slow[2], [7.0, 3.0, -15.0]]);
    assert_lists(&format!("{SITE} --phase-noise 2"), "", &slow);
}

#[test]
fn an_array_finds_the_weak_echoes_beside_a_strong_one() {
    let echoes = [[40.0, 40.0, -5.0], [46.0, 45.0, -30.0], [40.0, 50.0, -30.0]];
    for flags in ["", "--transmitter-bearing 0"] {
        assert_lists(&format!("{SITE} --antennas 2"), flags, &echoes);
    }
    assert_lists(&format!("{SITE} --antennas 4"), "", &[[40.0, 40.0, -12.0], [34.0, 36.0, -38.0]]);
}

#[test]
fn tuners_are_followed_where_the_antenna_shuns_the_direct_signal() {
    let site = "--sample-rate 200k --direct 18 --clutter 30 --clutter-lags 8 --tuner-offset 3";
    assert_lists(site, "--no-align", &[[40.0, 40.0, -28.0]]);
}

#[test]
fn an_echo_at_lag_0_is_not_taken_for_the_direct_signal() {
    let site = "--sample-rate 200k --direct=-20 --clutter none";
    assert_lists(site, "--no-align", &[[0.0, 30.0, -12.0], [40.0, 62.5, -25.0]]);
}

#[test]
fn two_wide_echoes_in_a_short_row_are_no_ridge() {
    let echoes = "--target 20,62.5,-20 --target 80,62.5,-24";
    let scene = format!("--transmitter fm --seconds 0.3 --direct 40 --clutter none {echoes}");
    assert_eq!(table(&scene, "--max-doppler 200 --max-range 15k --device cpu").len(), 2);
}

#[test]
fn receivers_that_differ_in_start_and_in_frequency_are_aligned() {
    for faults in ["--tuner-offset 3", "--tuner-offset=-17 --transmitter fm"] {
        assert_lists(&format!("{SITE} --offset 500 {faults}"), "", &[[40.0, 40.0, -28.0]]);
    }
}

#[test]
fn mistuned_receivers_are_aligned_though_dab_starts_with_its_gap() {
    let scene = "--seconds 0.2 --transmitter dab --offset 500 --tuner-offset 30 --target 40,62,-25";
    let listed = table(scene, "--max-doppler 200 --max-range 10k --device cpu");
    assert!((listed[0]["doppler_hz"] - 62.0).abs() < 1.0, "{listed:#?}");
}

#[test]
fn strong_echoes_alone_are_not_taken_for_a_mistuned_direct_signal() {
    let site = "--sample-rate 200k --direct none --clutter none";
    for echoes in [
        "40.3,12,15",
        "40.3,12,20",
        "40.3,15,30 --moving",
        "40.3,12,15 --target 90,12.7,12",
        "40.5,12,35 --transmitter fm",
    ] {
        let listed = table(&format!("--seconds 1 {site} --target {echoes}"), WHERE);
        let is_listed = listed.iter().any(|row| (row["range_m"] / METRES_A_LAG - 40.3).abs() < 1.0);
        assert!(is_listed, "{echoes}: {listed:#?}");
    }
}

#[test]
fn a_strong_echo_alone_leaves_no_ghosts_at_zero_doppler() {
    assert_lists("--sample-rate 200k --direct none --clutter none", "", &[[40.0, 62.0, 20.0]]);
}

#[test]
fn mild_wind_is_no_target() {
    for wind in ["--wind=-18", "--wind=-10 --wind-width 0.1"] {
        assert_lists(&format!("{SITE} {wind}"), "", &[[40.0, 40.0, -28.0]]);
    }
}

#[test]
fn an_echo_that_accelerates_has_a_track() {
    // The stronger echo also gives weak hits all along its smear.
    for echo in [
        "--target 40,40,-28,15",
        "--carrier 600M --target 40,40,-20,10",
        "--carrier 600M --target 40,40,-20,20",
    ] {
        let scene = format!("{SITE} --seconds 5 --moving {echo}");
        let tracks = table(&scene, &format!("{WHERE} --max-acceleration 24 --tracks -"));
        assert_eq!(tracks.iter().map(|row| row["track"]).collect::<Vec<_>>(), [0.0; 3], "{echo}");
    }
}

#[test]
fn a_strong_echo_that_accelerates_is_listed_once() {
    let scene = format!("{SITE} --seconds 1 --moving --carrier 600M --target 40,40,-15,-23");
    assert_eq!(table(&scene, &format!("{WHERE} --max-acceleration 24")).len(), 1);
}

#[test]
fn a_track_in_a_whole_spectrum_keeps_its_shift() {
    let shell = Shell::new();
    shell
        .run(&format!("simulate -o sky {SITE} --seconds 3 --target 20,62.5,-20 --moving"))
        .succeeds();
    let map = "--cancel 16 --nblock 256 --block-len 200 --ncell 40 --window hann --frames all";
    let tracks = targets(shell.run(&format!("caf sky/scene.sigmf-meta {map} --tracks -")));
    let is_steady = tracks.iter().all(|row| (row["doppler_hz"] - 62.5).abs() < 1.0);
    assert!(tracks.len() > 5 && is_steady, "{tracks:#?}");
}

#[test]
fn overlapping_frames_make_no_track_of_noise() {
    let scene = "--seconds 6 --sample-rate 50k --direct 40 --target 10,100,-25 --moving";
    let flags = "--max-doppler 500 --max-range 500k --hop 5000 --device cpu --tracks -";
    let tracks = table(scene, flags);
    assert!(tracks.len() > 30 && tracks.iter().all(|row| row["track"] == 0.0), "{tracks:#?}");
}

#[test]
fn the_summary_says_when_the_antenna_does_not_hear_the_transmitter() {
    let shell = Shell::new();
    for (direct, is_told) in [(-30, true), (20, false)] {
        let scene = format!("--seconds 0.2 --sample-rate 200k --direct={direct} --clutter=-40");
        shell.run(&format!("simulate -o sky {scene}")).succeeds();
        let radar = format!("radar sky/scene.sigmf-meta {WHERE} --no-align --detections d.csv");
        assert_eq!(shell.run(&radar).succeeds().stdout.contains("hardly hears"), is_told);
    }
}
