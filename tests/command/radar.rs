//! From a scene to a list of targets: `demo`, `cancel`, `detect` and the whole chain.

use ambfunc::ndarray::Array2;

use crate::oracle::{assert_matches, noise};
use crate::shell::Shell;

/// The row and the column of each detection in a list.
fn cells(shell: &Shell, list: &str) -> Vec<(usize, usize)> {
    let text = std::fs::read_to_string(shell.path(list)).unwrap();
    let cell = |line: &str| {
        line.split(',').skip(1).take(2).map(|field| field.parse().unwrap()).collect::<Vec<_>>()
    };
    text.lines().skip(1).map(cell).map(|cell| (cell[0], cell[1])).collect()
}

fn echoes_appear_only_after_cancellation(device: &str) {
    let shell = Shell::new();
    // In a standard map, bins are 2.048e6 / (2048 · 1024) Hz wide and row 512 is 0 Hz.
    let targets = "--target 30,19.53125,-20 --target 200,-97.65625,-35";
    shell.run(&format!("simulate -o scene --direct 50 --clutter-lags 63 {targets}")).succeeds();
    let found = |flags: &str| {
        let caf = "caf scene/scene.sigmf-meta --window hann --detections list.csv --json";
        let summary = shell.run(&format!("{caf} --device {device} {flags}")).succeeds().json();
        let cells = cells(&shell, "list.csv");
        let is_found = |(row, col): (usize, usize)| {
            cells.iter().any(|cell| cell.0.abs_diff(row) <= 1 && cell.1.abs_diff(col) <= 1)
        };
        ([(532, 30), (412, 200)].map(is_found), summary["cancelled_db"].as_f64().map(f64::round))
    };
    assert_eq!(found(""), ([false, false], None));
    assert_eq!(found("--cancel 64 --check"), ([true, true], Some(50.0)));
}

#[test]
fn cpu_echoes_appear_only_after_cancellation() {
    echoes_appear_only_after_cancellation("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_echoes_appear_only_after_cancellation() {
    echoes_appear_only_after_cancellation("cuda");
}

#[test]
fn the_demo_finds_what_it_planted_and_keeps_its_files() {
    let shell = Shell::new();
    let text = shell.run("demo -o kept --device cpu").succeeds().stdout;
    assert_eq!(
        (
            text.matches("not found").count(),
            text.matches("found at").count(),
            text.matches("within 2e-6").count()
        ),
        (2, 2, 2),
        "{text}"
    );
    assert!(text.contains("lists 2 targets") && !text.contains("missed"), "{text}");
    shell.run("caf kept/reference.npy kept/surveillance.npy -o again.npy").succeeds();
    shell.run("compare again.npy kept/map.npy").succeeds();
    assert!(shell.path("kept/cancelled.png").exists());
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_demo_checks_the_cufft_path() {
    let report = &Shell::new().run("demo --json").succeeds().json()["runs"][2]["report"];
    assert!(report["fft"] == "cufft" && report["check"]["passed"] == true, "{report}");
}

#[test]
fn cancel_writes_what_is_left_of_the_surveillance_signal() {
    let shell = Shell::new();
    let mut reference = noise(600, 1);
    let mut rest = noise(600, 2);
    // The two never overlap, so the rest is exactly what no copy of the reference can fit.
    reference.slice_mut(ambfunc::ndarray::s![300..]).fill(0.0.into());
    rest.slice_mut(ambfunc::ndarray::s![..310]).fill(0.0.into());
    shell.save("ref.npy", &reference);
    shell.save("surv.npy", &(&reference * 0.25 + &rest));
    let run = shell.run("cancel ref.npy surv.npy --taps 4 --first-lag -1 -o clean.npy").succeeds();
    assert_matches(&shell.load("clean.npy"), &rest, "clean");
    assert!(run.stdout.contains("cancelled  0.3 dB"), "{run:#?}");
    shell.run("cancel ref.npy surv.npy --taps 601 -o clean.npy").refuses(&["600 samples", "601"]);
}

#[test]
fn detect_reads_a_bare_map_and_leaves_out_excluded_bands() {
    let shell = Shell::new();
    let targets = [(10, 30), (21, 20), (30, 1)];
    shell.save(
        "power.npy",
        &Array2::from_shape_fn((40, 40), |cell| {
            if targets.contains(&cell) { 100.0 + cell.1 as f32 } else { 1.0 }
        }),
    );
    let detect = "detect power.npy --values power";
    shell
        .run(&format!("{detect} -o list.csv --train 3,3 --mask mask.npy --plot marked.png"))
        .succeeds();
    assert_eq!(cells(&shell, "list.csv"), targets);
    assert!(
        std::fs::read_to_string(shell.path("list.csv"))
            .unwrap()
            .starts_with("frame,row,col,snr_db\n0,10,30,21.14\n")
    );
    assert_eq!(
        shell.load("mask.npy").view::<bool>().unwrap(),
        Array2::from_shape_fn((40, 40), |cell| targets.contains(&cell)).into_dyn()
    );

    shell
        .run(&format!("{detect} -o list.csv --train 3,3 --exclude-doppler 1 --exclude-lags 2"))
        .succeeds();
    assert_eq!(cells(&shell, "list.csv"), [(10, 30)]);
    shell.run(&format!("{detect} -o list.csv --train 30,30")).refuses(&["power.npy", "window"]);
}
