//! `ambfunc convert` and `ambfunc info`.

use std::fs::File;

use ambfunc::ndarray::{Array2, array};
use ambfunc::num_complex::{Complex, Complex32};
use ambfunc::{AnyArray, Order, io};
use serde_json::json;

use crate::shell::{Run, Shell};
use crate::support::fixture;

fn shell_with(names: &[&str]) -> Shell {
    let shell = Shell::new();
    for name in names {
        std::fs::copy(fixture("files").join(name), shell.path(name)).unwrap();
    }
    shell
}

fn piped(shell: &Shell, file: &str, line: &str) -> Run {
    Run::of(
        shell.command().args(line.split_whitespace()).stdin(File::open(shell.path(file)).unwrap()),
    )
}

#[test]
fn an_array_keeps_its_shape_class_and_values_through_every_format() {
    let shell = shell_with(&["octave_v7.mat"]);
    shell.run("convert octave_v7.mat:rx.gain.steps -o a.npz").succeeds();
    shell.run("convert a.npz:a -o b.mat:steps").succeeds();
    let summary = shell.run("convert b.mat:steps -o c.npy --order c --json").succeeds().json();
    assert_eq!((&summary["shape"], &summary["class"]), (&json!([2, 3]), &json!("int16")));
    let array = io::read(shell.path("c.npy")).unwrap();
    assert_eq!(array.order(), Order::RowMajor);
    assert_eq!(array.view::<i16>().unwrap(), array![[1, 2, 3], [4, 5, 6]].into_dyn());
}

#[test]
fn a_dump_takes_its_shape_from_a_file_or_a_pipe() {
    let shell = Shell::new();
    std::fs::write(
        shell.path("dump.bin"),
        [1_f32, 4.0, 2.0, 5.0, 3.0, 6.0].map(f32::to_le_bytes).concat(),
    )
    .unwrap();
    let run = shell.run("convert dump.bin --format rf32 --shape 2,3 -o a.mat").succeeds();
    assert_eq!(run.stdout, "wrote a.mat: 2×3 single\n");
    piped(&shell, "dump.bin", "convert - --format rf32 --shape 2,3 -o b.npy").succeeds();
    for name in ["a.mat", "b.npy"] {
        let want = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].into_dyn();
        assert_eq!(io::read(shell.path(name)).unwrap().view::<f32>().unwrap(), want);
    }
    piped(&shell, "dump.bin", "convert - --format rf32 --shape 2,2 -o c.npy")
        .refuses(&["standard input", "2×2"]);
}

#[test]
fn a_recording_of_several_pieces_becomes_a_column_for_each_channel() {
    let shell = Shell::new();
    let mut random = fastrand::Rng::with_seed(1);
    let stored = Array2::from_shape_simple_fn((200_001, 3), || [random.i8(..), random.i8(..)]);
    let bytes: Vec<u8> = stored.iter().flatten().map(|&part| part as u8).chain([0]).collect();
    std::fs::write(shell.path("three.cs8"), bytes).unwrap();
    let want = stored.mapv(|[re, im]| Complex32::new(re.into(), im.into()) / 128.0).into_dyn();

    for line in [
        "three.cs8 -o out.npy",
        "three.cs8 -o out.npy --order c",
        "- -o out.npy",
        "- -o out.mat --order c",
    ] {
        let run =
            piped(&shell, "three.cs8", &format!("convert {line} --format ci8 --num-channels 3"))
                .succeeds();
        assert!(run.stderr.contains("middle of a sample"), "{run:?}");
        let output = shell.path(line.split(' ').nth(2).unwrap());
        assert!(io::read(&output).unwrap().view::<Complex32>().unwrap() == want, "{line}");
        std::fs::remove_file(output).unwrap();
    }
    assert_eq!(shell.files(), ["three.cs8"]);
}

#[test]
fn complex_integers_become_singles_of_the_same_value_in_a_npy() {
    let shell = Shell::new();
    io::write(shell.path("counts.mat"), &AnyArray::from(&array![Complex::new(1_i16, 2)])).unwrap();
    let run = shell.run("convert counts.mat -o a.npy").succeeds();
    assert!(run.stdout.contains("complex single") && run.stderr.is_empty(), "{run:#?}");
    assert_eq!(shell.load("a.npy").to_complex()[[0, 0]], Complex::new(1.0, 2.0));
}

#[test]
fn a_refusal_leaves_no_output() {
    let shell = shell_with(&["scipy_v6.mat", "pair.sigmf-data"]);
    std::fs::write(shell.path("empty"), "").unwrap();
    shell.run("convert scipy_v6.mat -o a.npy").refuses(&["scipy_v6.mat", "signal, counts"]);
    shell.run("convert scipy_v6.mat:signal -o a.csv").refuses(&["a.csv", ".npy"]);
    shell.run("convert scipy_v6.mat:signal -o scipy_v6.mat:signal").refuses(&["overwrite"]);
    shell.run("convert pair.sigmf-data --format short -o a.npy").refuses(&["not a sample type"]);
    piped(&shell, "empty", "convert - -o a.npy").refuses(&["standard input", "--format"]);
    piped(&shell, "empty", "convert - --format cu8 -o a.npy").refuses(&["before its first sample"]);
    piped(&shell, "empty", "convert -o a.npy --format cu8 -- -:1").refuses(&["only once"]);
    assert_eq!(shell.files(), ["empty", "pair.sigmf-data", "scipy_v6.mat"]);
}

#[test]
fn info_lists_variables_and_fields() {
    let shell = shell_with(&["octave_v7.mat"]);
    let text = shell.run("info octave_v7.mat:rx.gain").succeeds().stdout;
    assert_eq!(
        text,
        "octave_v7.mat:rx.gain: MAT v7\n  rx.gain        1×1  struct\n  rx.gain.steps  2×3  int16\n"
    );
    let summary = shell.run("info octave_v7.mat --json").succeeds().json();
    let variables = summary["variables"].as_array().unwrap();
    for variable in [
        json!({"name": "signal", "shape": [2, 3], "class": "double",
               "complex": true, "numeric": true}),
        json!({"name": "cells", "shape": [1, 2], "class": "cell",
               "complex": false, "numeric": false}),
    ] {
        assert!(variables.contains(&variable), "{summary}");
    }
}

#[test]
fn info_gives_an_arrays_order_and_a_recordings_rate() {
    let shell = shell_with(&["numpy_v1.npy", "collection.sigmf"]);
    let array = shell.run("info numpy_v1.npy --json").succeeds().json();
    assert_eq!((&array["shape"], &array["order"]), (&json!([2, 3]), &json!("c")));
    let want = json!({
        "format": "SigMF", "channels": 2, "samples": 3, "class": "int16", "complex": true,
        "sample_rate": 48000.0, "carrier_hz": 98.5e6, "duration_s": 6.25e-5, "warnings": [],
    });
    assert_eq!(shell.run("info collection.sigmf --json").succeeds().json(), want);
    let text = shell.run("info collection.sigmf").succeeds().stdout;
    assert!(text.contains("48 kHz") && text.contains("98.5 MHz"), "{text}");
    shell.run("info absent.wav").refuses(&["absent.wav", "no such file"]);
}
