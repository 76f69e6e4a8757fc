//! Radars with several antennas, and satellites, from their files to their targets.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::fs;

use ambfunc::ndarray::{Array2, Array4};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, io};

use crate::oracle::noise;
use crate::shell::{Run, Shell};
use crate::support::outside_data;

/// Two frames of 16 chirps from each of two transmitters, at four receivers.
const CONFIG: &str = "channelCfg 15 3 0\r\nadcCfg 2 1\r\nadcbufCfg -1 0 0 1 1\r
profileCfg 0 77 40 0 60 0 0 30 1 64 2000 0 0 30\r
chirpCfg 0 0 0 0 0 0 0 1\r\nchirpCfg 1 1 0 0 0 0 0 2\r\nframeCfg 0 1 16 2 50 1 0\r\n";
const WINDOWS: &str = "--window hann --range-window hann --pfa 1e-9";

/// A target at range bin 10, Doppler bin 3 and 30°, as I0 I1 Q0 Q1.
pub fn write_capture(shell: &Shell, [capture, config]: [&str; 2]) {
    fs::write(shell.path(capture), capture_at(&[0, 1, 2, 3], [0, 4])).unwrap();
    fs::write(shell.path(config), CONFIG).unwrap();
}

/// The same for `receivers` and `transmitters` at these places, in half wavelengths.
fn capture_at(receivers: &[usize], transmitters: [usize; 2]) -> Vec<u8> {
    let hiss = noise((2, 16, 2, receivers.len(), 64), 1);
    let sample = |((_, chirp, tx, rx, n), hiss): ((_, usize, usize, usize, usize), &Complex64)| {
        let turns = 10.0 * n as f64 / 64.0 + 3.0 * (chirp as f64 + tx as f64 / 2.0) / 16.0;
        let place = (receivers[rx] + transmitters[tx]) as f64;
        Complex64::from_polar(40.0, TAU * turns + PI * place / 2.0) + 30.0 * hiss
    };
    let samples: Vec<_> = hiss.indexed_iter().map(sample).collect();
    let lanes = samples.chunks(2).flat_map(|two| [two[0].re, two[1].re, two[0].im, two[1].im]);
    lanes.flat_map(|part| (part.round() as i16).to_le_bytes()).collect()
}

fn with_capture() -> Shell {
    let shell = Shell::new();
    write_capture(&shell, ["adc.bin", "Radar.cfg"]);
    shell
}

/// Each line of the table on standard output, by its columns' names.
pub fn targets(run: Run) -> Vec<BTreeMap<String, f64>> {
    let text = run.succeeds().stdout;
    let mut lines = text.lines().map(|line| line.split(','));
    let names: Vec<_> = lines.next().unwrap().map(String::from).collect();
    let figure = |cell: &str| cell.parse().unwrap_or(f64::NAN);
    lines.map(|cells| names.iter().cloned().zip(cells.map(figure)).collect()).collect()
}

#[test]
fn a_capture_and_its_cfg_give_range_speed_and_bearing_from_a_file_or_a_pipe() {
    let shell = with_capture();
    let flags = format!("--format dca1000 --config Radar.cfg {WINDOWS} --detections -");
    let found = targets(shell.run(&format!("range-doppler adc.bin {flags}")));
    // A bin is 31.25 kHz of a sweep of 30 MHz/µs, and 312.5 Hz at 77.48 GHz.
    let (metres, speed) = (1.5614, 3.0 * 0.604_57);
    assert_eq!(found.len(), 2);
    for (frame, target) in found.iter().enumerate() {
        let wanted = [
            ("time_s", frame as f64 / 20.0, 1e-6),
            ("range_m", metres, 0.02),
            ("range_rate_mps", speed, 0.06),
            ("bearing_deg", 30.0, 1.0),
            ("x_m", metres / 2.0, 0.04),
        ];
        for (name, want, tolerance) in wanted {
            assert!((target[name] - want).abs() < tolerance, "{name}: {target:?}");
        }
    }
    let mut piped = shell.command();
    piped.args(["range-doppler", "-"]).args(flags.split(' '));
    assert_eq!(
        targets(Run::of(piped.stdin(fs::File::open(shell.path("adc.bin")).unwrap()))),
        found
    );
}

#[test]
fn a_raw_file_holds_as_many_frames_of_its_shape_as_fit() {
    let shell = with_capture();
    let shape = "--shape 64,4,2,16 --dims samples,rx,tx,chirps";
    shell.run(&format!("range-doppler adc.bin --format dca1000 {shape} -o a.npy")).succeeds();
    shell.run("range-doppler adc.bin --format dca1000 --config Radar.cfg -o b.npy").succeeds();
    let [by_shape, by_config] = ["a.npy", "b.npy"].map(|name| io::read(shell.path(name)).unwrap());
    assert_eq!(by_shape.shape(), [64, 16, 8, 2]);
    assert_eq!(by_shape.to_complex(), by_config.to_complex());

    let whole = shell.run("range-doppler adc.bin --format ci16 --shape 64,256 -o c.npy --json");
    assert_eq!(whole.succeeds().json()["shape"], serde_json::json!([64, 256]));
}

#[test]
fn what_does_not_fit_a_capture_is_named() {
    let shell = with_capture();
    let line = "range-doppler adc.bin --format dca1000 --detections out.csv --config";
    fs::write(shell.path("other.cfg"), CONFIG.replace(" 64 ", " 48 ")).unwrap();
    shell.run(&format!("{line} other.cfg")).refuses(&["--config", "6144", "16384", "adc.bin"]);
    shell.run(&format!("{line} Radar.cfg --antennas 0,0.5,1")).refuses(&["--antennas", "3", "8"]);
    shell.run(&format!("{line} Radar.cfg --plot a.png --view range-angle")).refuses(&["--angles"]);
    assert_eq!(shell.files(), ["Radar.cfg", "adc.bin", "other.cfg"]);
}

#[test]
fn a_pipe_or_an_array_that_does_not_fit_its_cfg_is_refused_too() {
    let shell = with_capture();
    for (from, to) in [("16 2 50", "16 1 50"), ("16 2 50", "16 3 50"), (" 64 ", " 48 ")] {
        fs::write(shell.path("other.cfg"), CONFIG.replace(from, to)).unwrap();
        let mut piped = shell.command();
        piped.args("range-doppler - --config other.cfg --detections out.csv".split(' '));
        Run::of(piped.stdin(fs::File::open(shell.path("adc.bin")).unwrap()))
            .refuses(&["--config", "16384 samples"]);
    }
    assert!(!shell.path("out.csv").exists());

    let run = |array: AnyArray, flags: &str| {
        io::write(shell.path("cube.npy"), &array).unwrap();
        shell.run(&format!("range-doppler cube.npy --config Radar.cfg -o map.npy {flags}"))
    };
    let dims = "--dims chirps,rx,samples";
    run((&noise((16, 8, 64), 1)).into(), dims).succeeds();
    run((&noise((32, 4, 64), 1)).into(), dims).refuses(&["16 chirps", "32 chirps", "axis tx"]);
    run((&noise((16, 4, 2, 64), 1)).into(), "--dims chirps,tx,rx,samples").refuses(&["2 rx"]);
    run((&noise(32768, 1).mapv(|z| z.re)).into(), "").refuses(&["complex", "is real"]);
}

#[test]
fn the_cfg_places_receivers_with_a_gap_and_transmitters_in_reverse() {
    let shell = Shell::new();
    let reversed = CONFIG.replace("0 0 1\r\nchirp", "0 0 4\r\nchirp");
    let with_gap = CONFIG.replace("channelCfg 15", "channelCfg 11");
    for (config, capture, is_doubtful) in [
        (reversed, capture_at(&[0, 1, 2, 3], [4, 0]), false),
        (with_gap, capture_at(&[0, 1, 3], [0, 4]), true),
    ] {
        fs::write(shell.path("adc.bin"), capture).unwrap();
        fs::write(shell.path("a.cfg"), config).unwrap();
        let run =
            shell.run(&format!("range-doppler adc.bin --config a.cfg {WINDOWS} --detections -"));
        assert_eq!(run.stderr.contains("give --antennas"), is_doubtful, "{run:?}");
        let found = targets(run);
        assert!((found[0]["bearing_deg"] - 30.0).abs() < 1.0, "{found:?}");
    }
}

#[test]
fn swap_iq_undoes_the_swap_of_a_cfg() {
    let shell = with_capture();
    fs::write(shell.path("swap.cfg"), CONFIG.replace("-1 0 0 1 1", "-1 0 1 1 1")).unwrap();
    let rows = ["Radar.cfg", "swap.cfg", "swap.cfg --swap-iq"].map(|flags| {
        let line = format!("range-doppler adc.bin --config {flags} {WINDOWS} --detections -");
        targets(shell.run(&line))[0]["row"]
    });
    assert_eq!(rows, [10.0, 54.0, 10.0]);
}

#[test]
fn a_view_of_an_array_is_one_picture_a_frame() {
    let shell = with_capture();
    let line = "range-doppler adc.bin --format dca1000 --config Radar.cfg \
                --window hann --range-window hann";
    shell.run(&format!("{line} --angles 32 --plot angles.png -o angles.mat")).succeeds();
    shell.run(&format!("{line} --view above --plot above.png")).succeeds();
    let count = |start| shell.files().iter().filter(|name| name.starts_with(start)).count();
    assert_eq!([count("angles"), count("above")], [3, 2]);

    // The bearing's sine is 8/16, and the second transmitter's delay adds a little.
    let maps: Array4<Complex64> = io::read_as(shell.path("angles.mat")).unwrap();
    let strongest = maps.indexed_iter().max_by(|a, b| a.1.norm().total_cmp(&b.1.norm())).unwrap();
    assert!(matches!(strongest.0, (10, 11, 24 | 25, _)), "{strongest:?}");
    let stored = targets(shell.run("detect angles.mat --pfa 1e-9 -o -"));
    assert_eq!(
        stored.iter().map(|at| (at["row"], at["col"])).collect::<Vec<_>>(),
        [(10.0, 11.0); 2]
    );
}

#[test]
fn a_stored_map_gives_each_target_once_and_keeps_its_antennas() {
    let shell = with_capture();
    let line = "range-doppler adc.bin --format dca1000 --config Radar.cfg -o map.npy \
                --window hann --range-window hann";
    for flags in ["--values db", "--angles 16 --values power", "--dims samples,rx,tx,chirps"] {
        shell.run(&format!("{line} {flags}")).succeeds();
        let found = targets(shell.run("detect map.npy --pfa 1e-9 -o -"));
        assert_eq!(found.iter().map(|at| at["frame"]).collect::<Vec<_>>(), [0.0, 1.0], "{flags}");
    }
    // With the antennas in reverse, the echo comes from the other side.
    shell.run(&format!("{line} --antennas 3.5:-0.5:0")).succeeds();
    let found = targets(shell.run("detect map.npy --pfa 1e-9 -o -"));
    assert!((found[0]["bearing_deg"] + 30.0).abs() < 1.0, "{found:?}");
}

#[test]
fn the_least_range_holds_for_a_falling_sweep() {
    let shell = with_capture();
    // Bin 10 is then 54 bins away, or 10 if I and Q change places.
    let line = "range-doppler adc.bin --format dca1000 --config Radar.cfg --sweep-slope -30e12";
    let count =
        |flags| targets(shell.run(&format!("{line} {WINDOWS} {flags} --detections -"))).len();
    assert_eq!(["--min-range 2", "--swap-iq", "--swap-iq --min-range 2"].map(count), [2, 2, 0]);
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_the_moving_objects_of_a_real_array_are_listed() {
    let shell = Shell::new();
    let mut command = shell.command();
    command.arg("range-doppler").arg(outside_data("recordings/mimo/cube.npy"));
    let flags = "--dims chirps,rx,samples,parts --window hann --mti mean --detections -";
    let found = targets(Run::of(command.args(flags.split(' '))));
    for (bin, doppler) in [(60.0, 7.0), (61.0, -6.0), (60.0, -10.0)] {
        let is_it = |at: &&BTreeMap<_, f64>| (at["row"], at["col"]) == (bin, 64.0 + doppler);
        assert!(found.iter().find(is_it).is_some_and(|at| at["bearing_deg"].abs() < 30.0));
    }
}

/// The C/A codes of satellites 1 to 32 by IS-GPS-200, with this many samples in a period.
fn gps_codes(samples: usize) -> Array2<f32> {
    const DELAYS: [usize; 32] = [
        5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258, 469, 470, 471, 472,
        473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862,
    ];
    let sequence = |taps: &[usize]| {
        let mut chips = vec![true; 10];
        while chips.len() < 1023 {
            chips.push(taps.iter().fold(false, |sum, tap| sum ^ chips[chips.len() - tap]));
        }
        chips
    };
    let [first, second] = [&[3, 10][..], &[2, 3, 6, 8, 9, 10]].map(sequence);
    Array2::from_shape_fn((samples, 32), |(n, satellite)| {
        let chip = n * 1023 / samples;
        if first[chip] ^ second[(chip + 1023 - DELAYS[satellite]) % 1023] { -1.0 } else { 1.0 }
    })
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_one_call_acquires_every_satellite_that_is_there() {
    let shell = Shell::new();
    io::write(shell.path("codes.npy"), &AnyArray::from(&gps_codes(12_000))).unwrap();
    let mut command = shell.command();
    command.args(["exact", "codes.npy"]).arg(outside_data("recordings/gps_if/l1_12MHz_20ms.bin"));
    let flags = "--format ri8 --sample-rate 12M --tune 3M --doppler-hz -5000:250:5000 \
                 --correlation circular --sum frames --detections -";
    let found = targets(Run::of(command.args(flags.split_whitespace())));
    let mut found: Vec<_> = found.iter().map(|at| (at["channel"] + 1.0, at["col"])).collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let satellites = [2, 5, 11, 13, 15, 18, 20, 29, 30].map(f64::from);
    let lags = [5328, 5611, 11004, 6004, 9317, 6580, 8172, 9075, 4719].map(f64::from);
    assert_eq!(found.iter().map(|&(satellite, _)| satellite).collect::<Vec<_>>(), satellites);
    // A chip is 12 samples long, and a peak may lie between two.
    assert!(found.iter().zip(lags).all(|(&(_, got), want)| (got - want).abs() <= 1.0), "{found:?}");
}
