//! Default settings give the right result, or an error that names the cause.

use std::fs;

use ambfunc::ndarray::{Array2, Axis};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, io};
use serde_json::json;

use crate::oracle::{assert_matches, dft, fftshift, noise, single};
use crate::recorders::{SIGMF_WITH_GAPS, kiwi, shorts, value};
use crate::shell::{Run, Shell};

fn write_sigmf(shell: &Shell, name: &str, rate: f64) {
    let metadata = json!({ "global": { "core:datatype": "ci16_le", "core:sample_rate": rate } });
    fs::write(shell.path(&format!("{name}.sigmf-meta")), metadata.to_string()).unwrap();
    fs::write(shell.path(&format!("{name}.sigmf-data")), shorts(0..512)).unwrap();
}

#[test]
fn different_sample_rates_are_refused_until_one_is_given() {
    let shell = Shell::new();
    write_sigmf(&shell, "a", 1e6);
    write_sigmf(&shell, "b", 2e6);
    let commands = ["caf --nblock 8 --ncell 4", "cancel --taps 4", "exact --doppler-hz 0,5"];
    for command in commands {
        let line = format!("{command} a.sigmf-meta b.sigmf-meta -o out.npy");
        shell.run(&line).refuses(&["1000000", "2000000", "--sample-rate"]);
        shell.run(&format!("{line} --sample-rate 1M")).succeeds();
    }
}

#[test]
fn a_readers_warning_reaches_every_json_summary() {
    let shell = Shell::new();
    fs::write(shell.path("gaps.sigmf-meta"), SIGMF_WITH_GAPS).unwrap();
    fs::write(shell.path("gaps.sigmf-data"), shorts(0..6)).unwrap();
    let lines = [
        "caf gaps.sigmf-meta --nblock 3 --ncell 2",
        "cancel gaps.sigmf-meta --taps 1",
        "exact gaps.sigmf-meta --doppler-hz 0,0.1 --sample-rate 1",
        "range-doppler gaps.sigmf-meta:0 --pulse-len 3",
        "fft gaps.sigmf-meta",
    ];
    for line in lines {
        let summary = shell.run(&format!("{line} -o out.npy --json")).succeeds().json();
        assert_eq!(summary["warnings"].to_string().matches("dropped").count(), 1, "{line}");
    }
}

#[test]
fn gps_stamps_give_the_offset_between_two_kiwis() {
    let shell = Shell::new();
    for (name, first) in [("early", 1000.0), ("late", 1000.0 + 36.0 / 12e3)] {
        let stamps: Vec<_> = (0..8).map(|block| first + f64::from(block) * 120.0 / 12e3).collect();
        let file = shell.path(&format!("20231114T221320Z_98500000_{name}_iq.wav"));
        fs::write(file, kiwi(&stamps, 120)).unwrap();
    }
    let [early, late] = ["early", "late"].map(|n| format!("20231114T221320Z_98500000_{n}_iq.wav"));
    let line = |files| format!("caf {files} --nblock 8 --block-len 64 --ncell 8 -o map.npy --json");
    let offset = |files: String| shell.run(&line(files)).succeeds().json()["offset"].clone();
    assert_eq!(offset(format!("{late} {early}")), 36);
    assert_eq!(offset(format!("{early} {late}")), -36);
}

#[test]
fn the_steps_of_a_radar_can_be_switched_off() {
    let shell = Shell::new();
    shell
        .run("simulate -o sc --sample-rate 64k --seconds 1.1 --target 40,30,-5 --offset 9")
        .succeeds();
    let line = "radar sc/scene.sigmf-meta --max-doppler 60 --max-range 300k -o map.npy --json";
    let usual = shell.run(line).succeeds().json();
    assert_eq!(usual["offset"], 9);
    assert!(usual["cancelled_db"].as_f64().unwrap() > 20.0, "{usual}");
    let plain = shell.run(&format!("{line} --no-align --no-cancel")).succeeds().json();
    assert_eq!([&plain["offset"], &plain["cancelled_db"]], [&json!(null); 2]);
    assert_eq!(plain["peak"]["lag"], 9);
}

#[test]
fn the_unit_of_a_bare_real_map_is_not_guessed() {
    let shell = Shell::new();
    let mut power = noise((40, 40), 1).mapv(|cell| cell.norm_sqr());
    power[(7, 31)] = 1e4;
    io::write(shell.path("bare.npy"), &AnyArray::from(&power)).unwrap();
    shell.run("detect bare.npy -o -").refuses(&["--values"]);
    let table = shell.run("detect bare.npy -o - --values power").succeeds().stdout;
    assert!(table.lines().nth(1).unwrap().starts_with("0,7,31,"), "{table}");
}

#[test]
fn a_range_of_too_many_shifts_is_refused_before_it_is_made() {
    let line = "exact a.npy b.npy --sample-rate 1M --doppler-hz 0:0.001:100000 -o map.npy";
    Shell::new().run(line).refuses(&["100000001", "limit"]);
}

#[test]
fn a_pipe_streams_in_frames_of_pulses() {
    let shell = Shell::new();
    fs::write(shell.path("echo.bin"), shorts(0..3 * 16 * 8)).unwrap();
    let mut piped = shell.command();
    piped.args("range-doppler - --format ci16 --pulse-len 16 --pulses 8 -o piped.npy".split(' '));
    Run::of(piped.stdin(fs::File::open(shell.path("echo.bin")).unwrap())).succeeds();
    let maps = io::read(shell.path("piped.npy")).unwrap().to_complex();
    assert_eq!(maps.shape(), [16, 8, 3]);
    for frame in 0..3 {
        let sample = |(n, pulse)| value(128 * frame + 16 * pulse + n);
        let profiles = dft(&Array2::from_shape_fn((16, 8), sample), 16);
        let want = fftshift(&dft(&profiles.t(), 8), 0);
        let got = single(&maps.index_axis(Axis(2), frame));
        assert_matches(&got, &want.t(), frame);
    }
}

#[test]
fn every_command_can_exchange_i_and_q() {
    let shell = Shell::new();
    let signal = noise((12, 5), 2);
    io::write(shell.path("iq.npy"), &AnyArray::from(&signal)).unwrap();
    io::write(shell.path("qi.npy"), &AnyArray::from(&signal.mapv(|z| Complex64::new(z.im, z.re))))
        .unwrap();
    for command in ["convert", "fft", "xcorr", "doppler", "range-doppler"] {
        shell.run(&format!("{command} iq.npy -o want.npy")).succeeds();
        shell.run(&format!("{command} qi.npy --swap-iq -o got.npy")).succeeds();
        let [got, want] = ["got.npy", "want.npy"].map(|name| io::read(shell.path(name)).unwrap());
        assert_matches(&got, &want, command);
    }
}

#[test]
fn matlabs_functions_refuse_an_overflow_and_different_rates() {
    let shell = Shell::new();
    write_sigmf(&shell, "a", 1e6);
    write_sigmf(&shell, "b", 2e6);
    shell.run("xcorr a.sigmf-meta b.sigmf-meta -o r.npy").refuses(&["1000000", "2000000"]);
    io::write(shell.path("loud.npy"), &AnyArray::from(&Array2::from_elem((64, 1), 1e18f32)))
        .unwrap();
    shell.run("fft loud.npy --values power -o r.npy").refuses(&["--precision double"]);
    shell.run("fft loud.npy --values power --precision double -o r.npy").succeeds();
}

#[test]
fn a_script_that_starts_like_a_table_is_kept() {
    let shell = Shell::new();
    io::write(shell.path("map.npy"), &AnyArray::from(&noise((30, 30), 1))).unwrap();
    fs::write(shell.path("load.py"), "frame, t = load()\n").unwrap();
    shell.run("detect map.npy -o load.py").refuses(&["load.py"]);
    assert_eq!(fs::read_to_string(shell.path("load.py")).unwrap(), "frame, t = load()\n");
}

#[test]
fn a_missing_value_in_one_column_of_text_is_not_skipped() {
    let shell = Shell::new();
    fs::write(shell.path("x.csv"), "1.5\n\"\"\n2\n").unwrap();
    shell.run("convert x.csv -o x.npy").refuses(&["line 2"]);
}

#[test]
fn the_exact_caf_fits_its_guard_too() {
    let shell = crate::nothing_lost::with_scene();
    let line = "exact sc/scene.sigmf-meta --doppler-hz 0:10:400 --ncell 64 --guard auto \
                --detections -";
    let table = shell.run(line).succeeds().stdout;
    assert!(table.lines().nth(1).unwrap().starts_with("0,20,40,"), "{table}");
}
