//! `ambfunc compare`

use std::fs;

use ambfunc::ndarray::{Array3, array};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, io};
use serde_json::json;

use crate::faulty_port::Mistake::*;
use crate::faulty_port::{Port, column_major};
use crate::shell::Shell;

fn save(shell: &Shell, file: &str, array: impl Into<AnyArray>) {
    io::write(shell.path(file), &array.into()).unwrap();
}

fn dump_cf32(shell: &Shell, file: &str, map: &Array3<Complex64>) {
    let parts = column_major(map).into_iter().flat_map(|cell| [cell.re as f32, cell.im as f32]);
    fs::write(shell.path(file), parts.flat_map(f32::to_le_bytes).collect::<Vec<_>>()).unwrap();
}

#[test]
fn the_exit_status_tells_a_match_from_a_mismatch() {
    let shell = Shell::new();
    save(&shell, "want.npy", &array![3.0, 4.0]);
    save(&shell, "near.npy", &array![3.0, 4.5]);
    assert!(shell.run("compare want.npy want.npy").succeeds().stdout.starts_with("match"));
    shell.run("compare near.npy want.npy --tol 0.11").succeeds();

    let run = shell.run("compare near.npy want.npy --json");
    let summary = run.json();
    assert_eq!(run.status, Some(1));
    assert_eq!(
        [&summary["match"], &summary["error"], &summary["causes"]],
        [&json!(false), &json!(0.1), &json!([])]
    );
    assert_eq!(summary["worst"], json!({ "index": [1, 0], "got": [4.5, 0.0], "want": [4.0, 0.0] }));
}

#[test]
fn nan_and_other_shapes_are_mismatches_with_no_error_figure() {
    let shell = Shell::new();
    save(&shell, "want.npy", &array![3.0, 4.0]);
    save(&shell, "nan.npy", &array![3.0, f64::NAN]);
    save(&shell, "long.npy", &array![3.0, 4.0, 5.0]);
    for (file, not_finite) in [("nan.npy", 1), ("long.npy", 0)] {
        let run = shell.run(&format!("compare {file} want.npy --json"));
        assert_eq!(run.status, Some(1));
        assert_eq!(
            [&run.json()["error"], &run.json()["not_finite"]],
            [&json!(null), &json!(not_finite)]
        );
    }
}

#[test]
fn the_classic_port_is_diagnosed_from_its_dump() {
    let shell = Shell::new();
    let port = Port::new([1013, 256, 1], 1024, false);
    save(&shell, "workspace.mat:temp_fft", &port.run(&[]));
    dump_cf32(&shell, "dump.bin", &port.run(&[PackedColumns, UnclearedBuffer, Plan2d, OtherShift]));
    let run = shell.run("compare dump.bin workspace.mat:temp_fft --format cf32");
    assert_eq!(run.status, Some(1));
    assert!(
        run.stdout.contains("causes: shift, two-dimensional, unpadded-stride, dirty-padding\n"),
        "{run:?}"
    );
    assert!(run.stdout.contains("buffer[c*1024 + r]") && run.stdout.contains("1013"), "{run:?}");
}

#[test]
fn two_dumps_take_their_shape_from_the_flag() {
    let shell = Shell::new();
    let port = Port::new([13, 6, 1], 16, true);
    dump_cf32(&shell, "want.bin", &port.run(&[]));
    dump_cf32(&shell, "got.bin", &port.run(&[Plan2d, Normalise]));
    let summary = shell.run("compare got.bin want.bin --format cf32 --shape 16,6 --json").json();
    assert_eq!(summary["causes"], json!(["scaled", "two-dimensional"]));
    assert!((summary["factor"][0].as_f64().unwrap() - 1.0 / 16.0).abs() < 1e-7);
    shell
        .run("compare got.bin want.bin --format cf32 --shape 16,5")
        .refuses(&["got.bin", "--shape"]);
    shell.run("compare got.bin want.bin").refuses(&["got.bin", "--format"]);
}

#[test]
fn bad_arguments_are_refused() {
    let shell = Shell::new();
    save(&shell, "want.npy", &array![3.0, 4.0]);
    shell.run("compare absent.npy want.npy").refuses(&["absent.npy"]);
    for tolerance in ["-1", "nan", "inf"] {
        shell
            .run(&format!("compare want.npy want.npy --tol {tolerance}"))
            .refuses(&["--tol", "finite"]);
    }
}

#[test]
fn the_picture_shows_the_wrong_cell_of_the_wrong_page() {
    let shell = Shell::new();
    let want = Port::new([13, 8, 3], 16, true).run(&[]);
    let mut got = want.clone();
    got[[15, 7, 2]] += 1.0;
    save(&shell, "want.npy", &want);
    dump_cf32(&shell, "got.cf32", &got);
    assert_eq!(shell.run("compare got.cf32 want.npy --plot diff.png").status, Some(1));

    let mut decoder =
        png::Decoder::new(std::io::Cursor::new(fs::read(shell.path("diff.png")).unwrap()));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    let colour = |x: usize, y: usize| &pixels[3 * (y * width + x)..][..3];
    // The top right corner has the colour scale's last colour, and the bottom left one its first.
    assert_eq!([colour(850, 50), colour(100, 550)], [[253, 231, 37], [68, 1, 84]]);
}

#[test]
fn a_picture_that_cannot_be_made_leaves_no_file() {
    let shell = Shell::new();
    save(&shell, "a.npy", &array![3.0, 4.0]);
    save(&shell, "b.npy", &array![3.0, 4.0, 5.0]);
    shell.run("compare a.npy a.npy --plot diff.jpg").refuses(&["diff.jpg", ".png"]);
    let run = shell.run("compare a.npy b.npy --plot diff.png");
    assert!(run.status == Some(1) && run.stderr.contains("no picture"), "{run:?}");
    assert_eq!(shell.files(), ["a.npy", "b.npy"]);
}

#[test]
fn a_power_map_that_lost_its_weak_cells_is_a_mismatch() {
    let shell = Shell::new();
    let powers =
        |weak| Array3::from_shape_fn((16, 4, 1), |(row, ..)| [weak, 1e8][usize::from(row == 8)]);
    save(&shell, "want.npy", &powers(1.0));
    save(&shell, "got.npy", &powers(0.0).mapv(|power: f64| power as f32));
    let run = shell.run("compare got.npy want.npy");
    assert!(run.status == Some(1) && run.stderr.is_empty(), "{run:?}");
    assert!(run.stdout.contains("60 of 64") && run.stdout.contains("--values"), "{run:?}");
    shell.run("compare got.npy want.npy --values magnitude").succeeds();

    let run = shell.run("compare got.npy want.npy --values power --json");
    assert!(run.status == Some(1) && run.stderr.is_empty(), "{run:?}");
    assert!((run.json()["error"].as_f64().unwrap() - (15e-8_f64).sqrt()).abs() < 1e-9);
}

#[test]
fn a_factor_of_two_between_real_arrays_is_a_unit() {
    let shell = Shell::new();
    let doubled = |want: &[f64]| {
        let want = ambfunc::ndarray::arr1(want);
        save(&shell, "want.npy", &want);
        save(&shell, "got.npy", &(2.0 * &want));
        shell.run("compare got.npy want.npy --json").json()
    };
    let cells = [3.0, -4.0, 9.0, 1.5, 20.0, -7.0, 11.0, 6.0];
    assert_eq!(doubled(&cells[..3])["causes"], json!(["scaled"]), "so few cells are no map");
    let summary = doubled(&cells);
    assert_eq!(
        [&summary["causes"], &summary["alternatives"], &summary["factor"]],
        [&json!(["unit"]), &json!([["scaled"]]), &json!([2.0, 0.0])]
    );
}

#[test]
fn two_workspaces_are_compared_by_name() {
    let shell = Shell::new();
    let port = Port::new([13, 6, 1], 16, true);
    for (file, mistakes) in [("port.npz", &[Conjugate][..]), ("script.mat", &[])] {
        save(&shell, &format!("{file}:snap_shot"), &port.snapshots);
        save(&shell, &format!("{file}:amb"), &port.run(mistakes));
    }
    save(&shell, "script.mat:nfft", &array![16.0]);
    let run = shell.run("compare port.npz script.mat");
    let lines: Vec<_> = run.stdout.lines().collect();
    assert_eq!((run.status, lines[0]), (Some(1), "snap_shot  match     13×6, error 0.00e0"));
    assert!(lines[1].starts_with("amb        MISMATCH") && lines[1].ends_with("conjugated"));
    assert!(lines.contains(&"Only in WANT: nfft"), "{run:?}");

    let summary = shell.run("compare port.npz script.mat --json").json();
    assert_eq!([&summary["match"], &summary["only_in_want"]], [&json!(false), &json!(["nfft"])]);
    let second = &summary["variables"][1];
    assert_eq!([&second["name"], &second["causes"]], [&json!("amb"), &json!(["conjugated"])]);

    shell.run("compare script.mat script.mat").succeeds();
    shell.run("compare port.npz:snap_shot script.mat:snap_shot").succeeds();
    shell.run("compare port.npz script.mat --plot diff.png").refuses(&[":NAME"]);
    save(&shell, "other.npz:map", &port.run(&[]));
    shell.run("compare other.npz script.mat").refuses(&["no variable in common", "snap_shot"]);
}

#[test]
fn rounding_comes_with_a_tolerance_that_matches() {
    let shell = Shell::new();
    let want = Port::new([13, 6, 1], 16, true).run(&[]).mapv(|cell| cell.re);
    save(&shell, "want.npy", &want);
    save(&shell, "got.npy", &want.mapv(|cell| (cell * 1e3).round() / 1e3));
    let summary = shell.run("compare got.npy want.npy --json").json();
    assert_eq!(
        [&summary["causes"], &summary["rounding"]["decimals"]],
        [&json!(["rounding"]), &json!(3)]
    );
    let flag = format!("--tol {:e}", summary["rounding"]["tolerance"].as_f64().unwrap());
    let text = shell.run("compare got.npy want.npy").stdout.replace("\n  ", " ");
    assert!(text.contains(&flag), "{text}");
    shell.run(&format!("compare got.npy want.npy {flag}")).succeeds();
}
