//! `ambfunc range-doppler`, `ambfunc exact`, and the maps that need format version 2.

use std::f64::consts::TAU;

use ambfunc::ndarray::{Array, Array1, Array2, Dimension};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, Element, io};
use serde_json::Value;

use crate::oracle::noise;
use crate::shell::Shell;

const LIGHT: f64 = 299_792_458.0;

fn put<E: Element, D: Dimension>(shell: &Shell, name: &str, array: &Array<E, D>) {
    io::write(shell.path(name), &AnyArray::from(array)).unwrap();
}

fn description(shell: &Shell, map: &str) -> Value {
    serde_json::from_slice(&std::fs::read(shell.path(&format!("{map}.json"))).unwrap()).unwrap()
}

/// A column of the strongest target in a CSV.
fn strongest(shell: &Shell, list: &str, column: &str) -> f64 {
    let text = std::fs::read_to_string(shell.path(list)).unwrap();
    let mut lines = text.lines().map(|line| line.split(','));
    let index = lines.next().unwrap().position(|name| name == column).unwrap();
    lines.next().unwrap().nth(index).unwrap().parse().unwrap()
}

#[track_caller]
fn assert_near(got: f64, want: f64, within: f64) {
    assert!((got - want).abs() <= within, "{got} is not within {within} of {want}");
}

/// The stored map gives `detect` and `plot` what the command that made it had.
fn assert_reopens(shell: &Shell) {
    assert_eq!(description(shell, "map.npy")["format_version"], 3);
    shell.run("detect map.npy -o again.csv").succeeds();
    let read = |name| std::fs::read(shell.path(name)).unwrap();
    assert_eq!(read("again.csv"), read("list.csv"));
    shell.run("plot map.npy -o again.png").succeeds();
    assert!(read("again.png").starts_with(b"\x89PNG") && read("map.png").starts_with(b"\x89PNG"));
}

const PRODUCTS: &str = "-o map.npy --detections list.csv --plot map.png --check";

#[test]
fn a_pulse_doppler_target_has_its_range_and_speed() {
    let shell = Shell::new();
    let replica: Array1<Complex64> = noise(32, 1);
    let mut echo: Array2<Complex64> = noise((128, 64), 2).mapv(|sample| sample * 0.1);
    for ((sample, pulse), cell) in echo.indexed_iter_mut() {
        let sent = sample.checked_sub(40).and_then(|index| replica.get(index));
        *cell += sent.unwrap_or(&Complex64::ZERO) * Complex64::cis(TAU * pulse as f64 / 8.0);
    }
    put(&shell, "echo.npy", &echo);
    put(&shell, "sent.npy", &replica);
    let radar = "--sample-rate 1M --prf 4k --carrier 3G";
    shell.run(&format!("range-doppler echo.npy --replica sent.npy {radar} {PRODUCTS}")).succeeds();

    assert_eq!(strongest(&shell, "list.csv", "row"), 40.0);
    assert_eq!(strongest(&shell, "list.csv", "col"), 40.0);
    assert_near(strongest(&shell, "list.csv", "range_m"), LIGHT * 40e-6 / 2.0, 40.0);
    let closing = LIGHT / 3e9 * 500.0 / 2.0;
    assert_near(strongest(&shell, "list.csv", "range_rate_mps"), -closing, 1.0);
    let speeds = &description(&shell, "map.npy")["axes"]["speed_mps"];
    assert_near(speeds[40].as_f64().unwrap(), closing, 1e-9);
    assert_reopens(&shell);
}

#[test]
fn an_echo_has_its_listed_shift_and_a_map_may_lie_across() {
    let shell = Shell::new();
    let reference: Array1<Complex64> = noise(4096, 1);
    let echo = Array1::from_shape_fn(4096, |n| {
        reference[(n + 4096 - 9) % 4096] * Complex64::cis(TAU * 12.0 * n as f64 / 4096.0)
    });
    put(&shell, "ref.npy", &reference);
    put(&shell, "surv.npy", &echo);
    let signals = "ref.npy surv.npy --sample-rate 4096 --ncell 30";
    for (call, cell) in [
        ("exact --doppler-hz -10:1:30", [22.0, 9.0]),
        ("exact --doppler-hz -10:1:30 --doppler-dim 2", [9.0, 22.0]),
        ("caf --nblock 64 --rows all --correlation circular --doppler-dim 2", [9.0, 44.0]),
    ] {
        shell.run(&format!("{call} {signals} {PRODUCTS}")).succeeds();
        assert_eq!(["row", "col"].map(|name| strongest(&shell, "list.csv", name)), cell, "{call}");
        assert_near(strongest(&shell, "list.csv", "doppler_hz"), 12.0, 0.5);
        assert_reopens(&shell);
    }
    shell.run(&format!("caf {signals} --nblock 64 --rows all -o map.npy")).succeeds();
    assert_eq!(description(&shell, "map.npy")["format_version"], 3);
}

#[test]
fn the_mask_is_the_cells_over_their_thresholds() {
    let shell = Shell::new();
    let power = noise((40, 30), 1).mapv(|cell: Complex64| cell.norm_sqr());
    put(&shell, "power.npy", &power);
    let cfar = "--values power --method os --rank 200 --factor 2 --edges skip";
    shell
        .run(&format!("detect power.npy {cfar} --mask hits.npy --threshold levels.npy"))
        .succeeds();
    let levels: Array2<f64> = io::read_as(shell.path("levels.npy")).unwrap();
    let hits = io::read(shell.path("hits.npy")).unwrap();
    let above = Array2::from_shape_fn(power.dim(), |cell| power[cell] > levels[cell]);
    assert!(above.iter().any(|&is_hit| is_hit) && levels[(9, 15)].is_infinite());
    assert_eq!(hits.view::<bool>().unwrap(), above.into_dyn());
}

#[test]
fn shapes_that_do_not_fit_are_refused_with_both_sizes() {
    let shell = Shell::new();
    put::<Complex64, _>(&shell, "echo.npy", &noise((24, 10), 1));
    put::<Complex64, _>(&shell, "long.npy", &noise(31, 2));
    put(&shell, "w.npy", &Array1::<f64>::ones(7));
    shell.run("range-doppler echo.npy --replica long.npy -o map.npy").refuses(&["31", "24"]);
    shell.run("range-doppler echo.npy --window w.npy -o map.npy").refuses(&["7", "10"]);
    shell.run("range-doppler echo.npy --range-window w.npy -o map.npy").refuses(&["7", "24"]);
    shell.run("doppler echo.npy --window w.npy -o map.npy").refuses(&["7", "24"]);
    let exact = "exact long.npy long.npy --sample-rate 1000 --ncell 4 -o map.npy";
    shell.run(&format!("{exact} --doppler-hz 0:100:700")).refuses(&["00", "500"]);
    shell.run("doppler echo.npy --window w.npy -o w.npy").refuses(&["w.npy"]);
    assert_eq!(shell.files(), ["echo.npy", "long.npy", "w.npy"]);
}

#[test]
fn a_power_that_single_precision_cannot_hold_is_refused() {
    let shell = Shell::new();
    put(
        &shell,
        "large.npy",
        &Array2::from_elem((7, 3), ambfunc::num_complex::Complex32::from(1e20)),
    );
    shell.run("doppler large.npy --values power -o map.npy").refuses(&["single precision"]);
    assert_eq!(shell.run("doppler large.npy --values db -o map.npy").succeeds().stderr, "");
}
