//! `caf`, `doppler` and `devices` on arrays.

use ambfunc::ndarray::{Array1, Array2, Array3, Axis, s};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, Blocks, Order, Scalar, io};
use serde_json::json;

use crate::oracle::{self, assert_matches, noise, single};
use crate::shell::{Run, Shell};
use crate::support::outside_data;

impl Shell {
    pub fn save(&self, file: &str, array: impl Into<AnyArray>) {
        io::write(self.path(file), &array.into()).unwrap();
    }

    pub fn load(&self, file: &str) -> AnyArray {
        io::read(self.path(file)).unwrap()
    }
}

/// `ref.npy` and `surv.npy`, and their snapshots in 10 blocks of 50 at lags from -3 on.
fn two_signals(shell: &Shell) -> Array2<Complex64> {
    let [reference, surveillance] = [1, 2].map(|seed| noise(505, seed));
    shell.save("ref.npy", &reference);
    shell.save("surv.npy", &surveillance.view().insert_axis(Axis(0)));
    oracle::snapshots(&reference, &surveillance, Blocks { count: 10, len: 50 }, -3..4)
}
const CAF: &str = "caf ref.npy surv.npy --nblock 10 --ncell 7 --first-lag -3";

fn caf_writes_the_map_the_snapshots_and_a_summary(flags: &str, device: &str, fft: &str) {
    let shell = Shell::new();
    let snapshots = two_signals(&shell);
    let summary = shell
        .run(&format!(
            "{CAF} -o map.npy --snapshots snap.mat --sample-rate 1M --check --json {flags}"
        ))
        .succeeds()
        .json();
    assert_matches(&shell.load("snap.mat"), &snapshots, "snapshots");
    assert_matches(&shell.load("map.npy"), &oracle::map(&snapshots), "map");
    assert_eq!(
        (shell.load("map.npy").element().scalar, shell.load("map.npy").order()),
        (Scalar::F64, Order::ColumnMajor)
    );

    let (row, col) = oracle::peak(&single(&oracle::map(&snapshots)));
    assert_eq!(
        (&summary["peak"]["row"], &summary["peak"]["col"], &summary["shape"]),
        (&json!(row), &json!(col), &json!([16, 7]))
    );
    assert_eq!(summary["peak"]["doppler_hz"], (row as f64 - 8.0) * 1250.0);
    assert_eq!(
        (&summary["device"], &summary["fft"], &summary["unused_samples"]),
        (&json!(device), &json!(fft), &json!(5))
    );
    assert_eq!(summary["check"]["passed"], true);

    shell
        .run(&format!(
            "doppler snap.mat --values db --above 12 --order c --check -o mask.npy {flags}"
        ))
        .succeeds();
    let want = oracle::map(&snapshots).mapv(|z| 20.0 * z.norm().log10() > 12.0);
    assert_eq!(
        (shell.load("mask.npy").view::<bool>().unwrap(), shell.load("mask.npy").order()),
        (want.view().into_dyn(), Order::RowMajor)
    );
}

#[test]
fn cpu_caf_writes_the_map_the_snapshots_and_a_summary() {
    caf_writes_the_map_the_snapshots_and_a_summary("", "cpu", "rustfft");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_caf_writes_the_map_the_snapshots_and_a_summary() {
    caf_writes_the_map_the_snapshots_and_a_summary("--device cuda", "cuda:0", "fused");
    caf_writes_the_map_the_snapshots_and_a_summary("--fft cufft", "cuda:0", "cufft");
}

#[test]
fn doppler_takes_pages_and_split_parts_and_lets_nan_spread() {
    let shell = Shell::new();
    let mut pages = single(&noise((5, 3, 2), 1));
    pages[(2, 1, 1)].re = f32::NAN;
    shell.save("re.npy", &pages.mapv(|z| z.re));
    shell.save("im.npy", &pages.mapv(|z| z.im));
    let run = shell.run("doppler re.npy+im.npy --nblock 9 -o map.npy").succeeds();
    assert_eq!(run.stderr, "");

    let map = shell.load("map.npy");
    assert_eq!((map.shape(), map.element().scalar), (&[16, 3, 2][..], Scalar::F32));
    let want = oracle::fftshift(&oracle::dft(&noise((5, 3, 2), 1).index_axis(Axis(2), 0), 16), 0);
    assert_matches(&single(&map.to_complex()).slice(s![.., .., 0]), &want, "page 0");
    assert!(
        map.to_complex()
            .indexed_iter()
            .all(|(index, cell)| cell.is_nan() == (index[1] == 1 && index[2] == 1))
    );
    shell.run("doppler re.npy+im.npy --check -o map.npy").fails_its_check();
}

#[test]
fn doppler_warns_of_real_input_and_of_rows_that_may_be_padded() {
    let shell = Shell::new();
    shell.save("real.npy", &Array2::<i16>::ones((8, 2)));
    let run = shell.run("doppler real.npy -o map.npy").succeeds();
    assert!(run.stderr.contains("imaginary part") && run.stderr.contains("--nfft 8"), "{run:#?}");
    assert!(run.stdout.contains("16×2") && run.stdout.contains("(9,1)"), "{run:#?}");
    assert!(
        !shell.run("doppler real.npy --nfft 8 -o map.npy").succeeds().stderr.contains("padded")
    );
}

#[test]
fn unequal_signals_use_the_shorter_with_a_warning() {
    let shell = Shell::new();
    two_signals(&shell);
    shell.save("surv.npy", &noise(333, 2));
    let run = shell.run("caf ref.npy surv.npy --block-len 50 -o map.npy --json").succeeds();
    assert_eq!(run.json()["nblock"], 6);
    assert!(run.stderr.contains("shorter"));
}

#[test]
fn bad_input_names_its_cause_and_leaves_the_older_output() {
    let shell = Shell::new();
    two_signals(&shell);
    let mut with_nan = noise(505, 1);
    with_nan[123].im = f64::NAN;
    shell.save("nan.npy", &with_nan);
    shell.save("cube.npy", &Array3::<f32>::ones((4, 4, 4)));
    shell.save("matrix.npy", &Array2::<f32>::ones((505, 4)));
    shell.save("none.npy", &Array2::<f32>::ones((0, 4)));
    shell.save("short.npy", &Array1::<f32>::ones(9));
    std::fs::write(shell.path("map.npy"), "older").unwrap();
    let before = shell.files();

    for (line, words) in [
        ("caf ref.npy gone.npy", &["gone.npy"][..]),
        ("caf ref.npy nan.npy --nblock 10", &["nan.npy", "sample 123 is NaN"]),
        ("caf cube.npy surv.npy", &["cube.npy", "4×4×4"]),
        ("caf matrix.npy surv.npy", &["matrix.npy", "FILE:0"]),
        ("caf ref.npy", &["ref.npy", "one channel"]),
        ("caf ref.npy short.npy --nblock 10", &["short.npy", "too few"]),
        ("caf ref.npy surv.npy --nblock 100 --block-len 100", &["ref.npy", "505 samples"]),
        ("caf ref.npy surv.npy --nblock 0", &["--nblock"]),
        ("caf ref.npy surv.npy --nblock 10 --ncell 1e12", &["limit"]),
        ("caf ref.npy surv.npy --nblock 10 --nfft 1e8", &["limit"]),
        ("caf ref.npy surv.npy --nblock 10 --nfft 8", &["9 rows"]),
        ("caf ref.npy surv.npy --nblock 10 --above 3", &["--values"]),
        ("caf ref.npy surv.npy --max-doppler 200", &["--sample-rate"]),
        ("caf ref.npy surv.npy --nblock 10 --device cuda:99", &["error"]),
        ("caf ref.npy surv.npy --nblock 10 --block-len 9 --frames 2 --order c", &["map.npy"]),
        ("caf ref.npy surv.npy --nblock 10 --snapshots ref.npy", &["ref.npy"]),
        ("caf ref.npy surv.npy --nblock 10 --snapshots nowhere/snap.npy", &["nowhere"]),
        ("caf ref.npy surv.npy --nblock 10 --detections list.csv --train 40,40", &["window"]),
        ("caf ref.npy surv.npy --nblock 10 --snapshots -", &["standard output"]),
        ("doppler ref.npy", &["ref.npy", "rank is 1"]),
        ("doppler none.npy", &["none.npy", "0×4"]),
        ("doppler matrix.npy --nblock 1e15", &["limit"]),
    ] {
        shell.run(&format!("{line} -o map.npy")).refuses(words);
        assert_eq!(shell.files(), before, "{line}");
        assert_eq!(std::fs::read(shell.path("map.npy")).unwrap(), b"older");
    }
    shell.run(CAF).refuses(&["no output"]);
}

#[test]
fn a_map_carries_its_axes_to_later_commands() {
    let shell = Shell::new();
    two_signals(&shell);
    for map in ["map.npy", "map.mat"] {
        shell
            .run(&format!("{CAF} --sample-rate 1M --carrier 100M --values db -o {map}"))
            .succeeds();
        shell
            .run(&format!("detect {map} -o list.csv --guard 0,0 --train 2,1 --pfa 0.05"))
            .succeeds();
        let list = std::fs::read_to_string(shell.path("list.csv")).unwrap();
        assert!(
            list.starts_with("frame,row,col,snr_db,time_s,range_m,doppler_hz,range_rate_mps\n0,"),
            "{list}"
        );
    }
    let want_hz = Array1::from_shape_fn(16, |row| (row as f64 - 8.0) * 1250.0);
    assert_matches(&shell.load("map.mat:doppler_hz"), &want_hz, "in a .mat");
    let beside: serde_json::Value =
        serde_json::from_slice(&std::fs::read(shell.path("map.npy.json")).unwrap()).unwrap();
    assert_eq!(
        (&beside["format_version"], &beside["values"], &beside["settings"]["block_len"]),
        (&json!(3), &json!("db"), &json!(50))
    );
    assert_eq!(
        (&beside["axes"]["doppler_hz"], &beside["axes"]["lag"][0]),
        (&json!(want_hz.to_vec()), &json!(-3.0))
    );

    shell.run("detect map.npy -o map.npy.json").refuses(&["map.npy.json"]);
    shell.run("convert ref.npy -o map.npy").succeeds();
    assert!(!shell.path("map.npy.json").exists(), "it described what was replaced");
    std::fs::write(shell.path("map.npy.json"), beside.to_string()).unwrap();
    shell.save("other.npy", &Array2::<f32>::ones((30, 30)));
    std::fs::rename(shell.path("other.npy"), shell.path("map.npy")).unwrap();
    shell.run("plot map.npy -o map.png").refuses(&["map.npy.json", "another map"]);
    std::fs::write(shell.path("map.npy.json"), r#"{"format_version": 99}"#).unwrap();
    shell.run("plot map.npy -o map.png").refuses(&["map.npy.json", "update ambfunc"]);
}

/// This text is how format version 1 was first written. It has to open in every later release.
#[test]
fn a_description_of_format_version_1_opens() {
    let shell = Shell::new();
    shell.save(
        "map.npy",
        &Array2::from_shape_fn((9, 9), |cell| if cell == (6, 5) { 30f32 } else { 0.0 }),
    );
    let description = r#"{"format_version": 1, "values": "db", "above": null, "sample_rate": 1e6,
        "carrier": 299792458.0, "start": 500000, "hop": 1000, "settings": {"nblock": 10},
        "axes": {"rows": 9, "columns": 9, "nfft": 10, "block_len": 100, "first_lag": 2,
                 "shift": "doppler"}}"#;
    std::fs::write(shell.path("map.npy.json"), description).unwrap();
    shell.run("detect map.npy -o list.csv --guard 1,1 --train 2,2").succeeds();
    let list = std::fs::read_to_string(shell.path("list.csv")).unwrap();
    assert_eq!(list.lines().nth(1), Some("0,6,5,30.00,0.500000,2098.547,2000.0000,-2000.000"));
}

fn self_test_passes_on(device: &str) {
    let summary = Shell::new().run("devices --self-test --json").succeeds().json();
    let tested: Vec<_> = summary["self_test"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|test| test["device"] == device)
        .collect();
    assert!(
        tested.len() >= 19
            && tested
                .iter()
                .all(|test| test["passed"] == true && test["error"].as_f64() > Some(0.0)),
        "{summary}"
    );
}

#[test]
fn cpu_passes_the_self_test() {
    self_test_passes_on("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_passes_the_self_test() {
    self_test_passes_on("cuda:0");
}

fn finds_the_gps_satellite(device: &str) {
    let shell = Shell::new();
    let signals = ["code_prn31.npy", "antenna.npy"]
        .map(|file| outside_data(&format!("recordings/gps/{file}")));
    let flags = "--block-len 160 --ncell 4000 --sample-rate 4e6 --check -o map.npy --json --device"
        .split(' ');
    let peak = &Run::of(shell.command().arg("caf").args(signals).args(flags).arg(device))
        .succeeds()
        .json()["peak"];
    assert_eq!((&peak["row"], &peak["col"]), (&json!(179), &json!(1812)));
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_cpu_finds_the_gps_satellite() {
    finds_the_gps_satellite("cpu");
}

#[test]
#[ignore = "needs AMBFUNC_DATA and a GPU"]
fn outside_data_gpu_finds_the_gps_satellite() {
    finds_the_gps_satellite("cuda");
}
