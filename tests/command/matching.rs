//! `--match`, and `compare` with a command and its inputs.

use std::f64::consts::TAU;

use ambfunc::ndarray::{Array1, Array2, Axis, ShapeBuilder, s};
use ambfunc::num_complex::Complex64;
use ambfunc::{AnyArray, io};
use serde_json::json;

use crate::oracle::{self, noise};
use crate::shell::Shell;

const CAF: &str = "caf ref.npy surv.npy";
const FMCW: &str = "range-doppler echo.npy";
const PULSES: &str = "range-doppler echo.npy --replica pulse.npy";
const EXACT: &str = "exact ref.npy surv.npy --sample-rate 1k";

fn save(shell: &Shell, file: &str, array: impl Into<AnyArray>) {
    io::write(shell.path(file), &array.into()).unwrap();
}

fn signals() -> [Array1<Complex64>; 2] {
    [1, 2].map(|seed| noise(1024, seed) + Complex64::new(0.1, -0.05))
}

fn echo() -> Array2<Complex64> {
    noise((32, 16).f(), 3) + 0.3
}

fn with_inputs() -> Shell {
    let shell = Shell::new();
    let [reference, surveillance] = signals();
    save(&shell, "ref.npy", &reference);
    save(&shell, "surv.npy", &surveillance);
    save(&shell, "echo.npy", &echo());
    save(&shell, "cube.npy", &noise((3, 24, 16).f(), 6));
    save(&shell, "codes.npy", &noise((64, 3).f(), 7));
    save(&shell, "pulse.npy", &noise(8, 4));
    shell
}

/// The flags that are found for saved.npy. Their call has been run, and has given that map.
#[track_caller]
fn found_flags(shell: &Shell, command: &str, unit: &str) -> String {
    let found = shell.run(&format!("{command} --match saved.npy --json")).json();
    assert_eq!(found["match"]["then"], json!([]), "{command}: {found}");
    let words: Vec<String> = serde_json::from_value(found["match"]["flags"].clone()).unwrap();
    let (inputs, flags) = (command.split(" --").next().unwrap(), words.join(" "));
    shell.run(&format!("{inputs} {flags} -o again.npy")).succeeds();
    shell.run(&format!("compare again.npy saved.npy --tol 1e-11 --values {unit}")).succeeds();
    flags
}

#[test]
fn the_defining_sum_gives_the_shortest_call() {
    let shell = with_inputs();
    let [reference, surveillance] = signals();
    let blocks = ambfunc::Blocks { count: 16, len: 64 };
    save(
        &shell,
        "saved.npy",
        &oracle::map(&oracle::snapshots(&reference, &surveillance, blocks, -3..17)),
    );
    let report = shell.run(&format!("{CAF} --match saved.npy")).succeeds().stdout;
    assert!(report.starts_with("matches, error "), "{report}");
    assert!(report.ends_with(&format!("  ambfunc {CAF} --nblock 16 --ncell 20 --first-lag -3\n")));
}

#[test]
fn a_map_gives_its_flags_back_in_any_unit() {
    let shell = with_inputs();
    for (command, flags, unit) in [
        (CAF, "--nblock 20 --ncell 24 --rows all --correlation block --window kaiser,5", "db"),
        (CAF, "--block-len 32 --ncell 16 --nfft 50 --doppler-dim 2 --shift all", "power"),
        (CAF, "--nblock 12 --block-len 64 --ncell 20 --window hamming,periodic", "magnitude"),
        (CAF, "--nblock 16 --ncell 20 --offset -9 --remove-dc --swap-iq", "complex"),
        (FMCW, "--range-window hann --range-nfft 64 --window chebwin,60 --mti 2", "db"),
        (FMCW, "--remove-dc --range-nfft 24 --mti mean --window hamming", "db"),
        (FMCW, "--mti 1,-0.6,0.25 --window hann", "complex"),
        (FMCW, "--window 1,0.4,0.7,0.3,0.9,0.5,0.8,1,0.35,0.6,0.95,0.45,0.75,0.3,0.85,0.55", "db"),
        (
            "exact codes.npy surv.npy --sample-rate 1k --doppler-hz -40:8:40",
            "--tune 210 --correlation circular --sum frames",
            "power",
        ),
        ("range-doppler cube.npy", "--dims rx,samples,pulses --window hann --sum channels", "db"),
        ("range-doppler cube.npy", "--dims rx,pulses,samples --angles 8", "complex"),
        (&format!("{EXACT} --doppler-hz -8:4:8"), "--tune 125 --ncell 40", "power"),
        (PULSES, "--range-window taylorwin,5,-35 --correlation circular --nfft 32", "power"),
        ("doppler echo.npy", "--doppler-dim 2 --nfft 24 --window tukeywin,0.25", "db"),
        (EXACT, "--doppler-hz -20:2.5:20 --first-lag -20 --ncell 41", "magnitude"),
        (EXACT, "--doppler-hz -31,-2.5,4.7 --ncell 64 --correlation circular", "power"),
    ] {
        shell.run(&format!("{command} {flags} --values {unit} -o saved.npy")).succeeds();
        found_flags(&shell, command, unit);
    }
}

#[test]
fn given_flags_stay_even_at_their_defaults() {
    let shell = with_inputs();
    shell.run(&format!("{FMCW} --shift none --window hann -o saved.npy")).succeeds();
    let flags = found_flags(&shell, &format!("{FMCW} --window hann"), "complex");
    assert_eq!(flags, "--window hann --shift none");
    let run = shell.run(&format!("{FMCW} --window hann --shift doppler --match saved.npy"));
    run.fails_its_check();
}

#[test]
fn what_no_flag_does_is_left_to_do() {
    let shell = with_inputs();
    let map = oracle::fftshift(&oracle::dft(&oracle::dft(&echo(), 32).t(), 16), 0);
    save(&shell, "saved.npy", &map.slice(s![.., ..16]).mapv(|cell| cell.conj() / 4.0));
    let found = shell.run(&format!("{FMCW} --match saved.npy --json")).succeeds().json();
    let crop = "crop to (1:16, 1:16), which in NumPy is [0:16, 0:16]";
    assert_eq!(found["match"]["then"], json!([crop, "transpose", "multiply by 0.25", "conjugate"]));
}

#[test]
fn a_script_that_shifts_the_surveillance_signal_is_matched_and_told_from_one_that_does_not() {
    let shell = with_inputs();
    let [reference, surveillance] = signals();
    let map = |shifts_surveillance: bool| {
        Array2::from_shape_fn((9, 40), |(row, lag)| {
            let turns = |n: usize| (2.0 * row as f64 - 8.0) * n as f64 / 1e3;
            let term = |n: usize| {
                let time = if shifts_surveillance { n + lag } else { n };
                surveillance[n + lag] * reference[n].conj() * Complex64::cis(-TAU * turns(time))
            };
            (0..reference.len() - lag).map(term).sum::<Complex64>()
        })
    };
    save(&shell, "want.npy", &map(true));
    save(&shell, "got.npy", &map(false));
    let found = shell.run(&format!("compare got.npy want.npy --json -- {EXACT}")).json();
    assert_eq!(found["causes"], json!(["shifted-signal"]), "{found}");
    assert!(found["calls"]["want"]["then"][0].as_str().unwrap().contains("exp(-2j*pi*f*k/fs)"));
}

#[test]
fn one_wrong_cell_on_the_last_page_is_no_match() {
    let shell = Shell::new();
    save(&shell, "echo.npy", &noise((16, 8, 3).f(), 5));
    shell.run(&format!("{FMCW} -o saved.npy")).succeeds();
    assert_eq!(found_flags(&shell, FMCW, "complex"), "");

    let mut map = io::read(shell.path("saved.npy")).unwrap().to_complex();
    map[[15, 7, 2]] *= 1.0 + 1e-6;
    save(&shell, "near.npy", &map);
    let run = shell.run(&format!("{FMCW} --match near.npy"));
    assert!(run.stdout.contains("later variable") && !run.stdout.contains("ambfunc"), "{run:?}");
    run.fails_its_check();
}

#[test]
fn bad_questions_are_refused() {
    let shell = with_inputs();
    save(&shell, "nan.npy", &Array2::from_elem((4, 4), f64::NAN));
    shell.run(&format!("{FMCW} --match nan.npy")).refuses(&["NaN"]);
    shell.run(&format!("{FMCW} --match echo.npy -o map.npy")).refuses(&["--output"]);
    shell.run("exact ref.npy surv.npy --match echo.npy").refuses(&["--sample-rate"]);
    shell.run("compare ref.npy surv.npy -- fft ref.npy").refuses(&["range-doppler"]);
}

/// The causes that are named for the map of the `port`, in a complex and a real unit.
#[track_caller]
fn assert_cause(shell: &Shell, [command, flags]: [&str; 2], port: &str, cause: &str) {
    for unit in ["complex", "db"] {
        shell.run(&format!("{command} {flags} --values {unit} -o want.npy")).succeeds();
        shell.run(&format!("{port} --values {unit} -o got.npy")).succeeds();
        let run = shell.run(&format!("compare got.npy want.npy --json -- {command}"));
        assert_eq!(run.json()["causes"], json!([cause]), "{port} as {unit}: {run:#?}");
        run.fails_its_check();
    }
}

#[test]
fn a_setting_that_differs_is_a_cause() {
    let shell = with_inputs();
    let blocks = "--nblock 16 --ncell 20 --correlation block";
    let all = format!("{blocks} --rows all --window");
    let shorter = "--nblock 15 --block-len 64 --ncell 20";
    for (command, right, wrong, cause) in [
        (FMCW, "--range-window hann", "--range-window hann,periodic", "window"),
        (FMCW, "--mti 2 --nfft 16", "--mti 3 --nfft 16", "mti"),
        (FMCW, "--window hann", "--window hann --swap-iq", "swapped-iq"),
        (FMCW, "--remove-dc", "", "mean-removal"),
        (FMCW, "--window hann", "--window hann --mti mean", "mean-removal"),
        (PULSES, "", "--correlation circular", "correlation"),
        (CAF, blocks, &format!("{blocks} --remove-dc"), "mean-removal"),
        (CAF, blocks, &format!("{blocks} --rows all"), "row-count"),
        (CAF, shorter, &format!("{shorter} --start 1"), "start"),
        (CAF, &format!("{all} hann"), &format!("{all} hann,periodic"), "window"),
        (
            EXACT,
            "--doppler-hz -8:2:8 --ncell 40",
            "--doppler-hz -8:1.75:6 --ncell 40",
            "shift-grid",
        ),
        (EXACT, "--doppler-hz -8:2:8 --ncell 40", "--doppler-hz -8:2:6 --ncell 40", "shift-grid"),
    ] {
        assert_cause(&shell, [command, right], &format!("{command} {wrong}"), cause);
    }
}

#[test]
fn the_advice_fits_the_kind_of_correlation() {
    let shell = with_inputs();
    let map = format!("{CAF} --nblock 16 --ncell 20");
    shell.run(&format!("{map} -o want.npy")).succeeds();
    for (kind, advice) in [("block", "reads on"), ("circular", "product of FFTs")] {
        shell.run(&format!("{map} --correlation {kind} -o got.npy")).succeeds();
        let said = shell.run(&format!("compare got.npy want.npy -- {CAF}")).stdout;
        assert!(Vec::from_iter(said.split_whitespace()).join(" ").contains(advice), "{said}");
    }
}

#[test]
fn a_mistake_with_the_inputs_is_a_cause() {
    let shell = with_inputs();
    let flags = "--nblock 16 --ncell 20 --window hamming";
    assert_cause(&shell, [CAF, flags], &format!("caf surv.npy ref.npy {flags}"), "swapped-signals");

    let offset = signals().map(|signal| signal + Complex64::new(127.5, 127.5));
    save(&shell, "ref8.npy", &offset[0]);
    save(&shell, "surv8.npy", &offset[1]);
    assert_cause(&shell, [CAF, flags], &format!("caf ref8.npy surv8.npy {flags}"), "input-offset");

    save(&shell, "conjugate.npy", &noise(8, 4).mapv(|sample| sample.conj()));
    let port = "range-doppler echo.npy --replica conjugate.npy";
    assert_cause(&shell, [PULSES, ""], port, "conjugated");

    let echo = echo();
    let by_rows = Array2::from_shape_vec((32, 16), echo.t().iter().copied().collect()).unwrap();
    let in_lanes = Array2::from_shape_fn((32, 16), |(n, pulse)| {
        let [a, b] = [echo[[n & !1, pulse]], echo[[n | 1, pulse]]];
        if n % 2 == 0 { Complex64::new(a.re, b.re) } else { Complex64::new(a.im, b.im) }
    });
    let offset = &echo + Complex64::new(3.0, -0.7);
    let late = Array2::from_shape_fn((32, 16), |(n, pulse)| echo[[n, (pulse + 15) % 16]]);
    for (misread, cause) in [
        (by_rows, "input-order"),
        (in_lanes, "lane-order"),
        (offset, "input-offset"),
        (late, "input-shift"),
    ] {
        save(&shell, "misread.npy", &misread);
        assert_cause(
            &shell,
            [FMCW, "--window hann"],
            "range-doppler misread.npy --window hann",
            cause,
        );
    }
}

fn causes(shell: &Shell, command: &str) -> serde_json::Value {
    shell.run(&format!("compare got.npy want.npy --json -- {command}")).json()["causes"].take()
}

/// The FMCW map of a matrix of samples × chirps, as chirps × samples.
fn fmcw_map(echo: &Array2<Complex64>) -> Array2<Complex64> {
    let profiles = oracle::dft(echo, echo.nrows());
    oracle::fftshift(&oracle::dft(&profiles.t(), echo.ncols()), 0)
}

#[test]
fn a_stack_with_its_frames_first_is_matched_and_explained() {
    let shell = with_inputs();
    let echoes = noise((3, 16, 32), 8);
    save(&shell, "stack.npy", &echoes);
    let maps_with = |weight: fn(usize) -> f64| {
        let mut maps = echoes.clone();
        for mut page in maps.outer_iter_mut() {
            let echo = Array2::from_shape_fn((32, 16), |(n, m)| page[[m, n]] * weight(m));
            page.assign(&fmcw_map(&echo));
        }
        maps
    };
    save(&shell, "want.npy", &maps_with(|_| 1.0));
    save(&shell, "got.npy", &maps_with(|m| 0.5 - 0.5 * (TAU * m as f64 / 15.0).cos()));
    let command = "range-doppler stack.npy --dims frames,pulses,samples";
    let found = shell.run(&format!("{command} --match want.npy --json")).json();
    assert_eq!(
        found["match"]["then"],
        json!(["reverse the order of the axes, as NumPy's .T does"])
    );
    assert_eq!(causes(&shell, command), json!(["window"]));
}

#[test]
fn a_cube_that_keeps_its_antennas_in_the_middle_is_matched() {
    let shell = Shell::new();
    let mut cube = noise((16, 3, 32), 8);
    save(&shell, "cube.npy", &cube);
    for mut antenna in cube.axis_iter_mut(Axis(1)) {
        let map = fmcw_map(&antenna.t().to_owned());
        antenna.assign(&map);
    }
    save(&shell, "saved.npy", &cube);
    let line = "range-doppler cube.npy --dims chirps,rx,samples --match saved.npy --json";
    let steps = ["exchange the second and the third axis", "reverse the order of the axes"];
    let then = &shell.run(line).json()["match"]["then"];
    assert!((0..2).all(|step| then[step].as_str().unwrap().starts_with(steps[step])), "{then}");
}

#[test]
fn shifts_are_found_for_a_narrow_band_for_real_signals_and_off_a_grid() {
    let shell = Shell::new();
    let wander = noise(4000, 1).into_iter().scan(0.0, |phase, step| {
        *phase += 2.0 * step.re;
        Some(Complex64::cis(*phase))
    });
    let reference = Array1::from_iter(wander);
    let surveillance = &reference * 3.0 + noise(4000, 2) * 0.3;
    save(&shell, "ref.npy", &reference);
    save(&shell, "surv.npy", &surveillance);
    save(&shell, "real_ref.npy", &noise(1024, 3).mapv(|sample| sample.re));
    save(&shell, "real_surv.npy", &noise(1024, 4).mapv(|sample| sample.re));
    save(&shell, "wide.npy", &noise(1024, 5));
    let wide = "exact wide.npy real_surv.npy --sample-rate 1k";
    let real = "exact real_ref.npy real_surv.npy --sample-rate 1k";
    for (command, shifts) in [
        (EXACT, "--doppler-hz -10:0.5:10"),
        (real, "--doppler-hz 95:2:125"),
        (wide, "--doppler-hz 0,1,2,3,4,5,6.1,7,8,9,10"),
    ] {
        shell.run(&format!("{command} {shifts} --ncell 30 --values db -o saved.npy")).succeeds();
        let flags = found_flags(&shell, command, "db");
        assert!(flags.contains(shifts), "{flags}");
    }
}

#[test]
fn the_sum_of_one_frames_antennas_is_no_sum_of_frames() {
    let shell = with_inputs();
    save(&shell, "frame.npy", &noise(24 * 16 * 3, 6));
    let command = "range-doppler frame.npy --frame-shape 24,16,3 --dims samples,pulses,rx";
    shell.run(&format!("{command} --sum channels --values power -o saved.npy")).succeeds();
    assert!(found_flags(&shell, command, "power").contains("--sum channels"));
}

#[test]
fn a_shape_beside_an_echo_with_a_header_is_the_saved_maps() {
    let shell = with_inputs();
    // The map is chirps × samples, so its rows are the columns of the usual one.
    let parts = fmcw_map(&echo()).into_iter().flat_map(|cell| [cell.re, cell.im]);
    std::fs::write(shell.path("dump.bin"), Vec::from_iter(parts.flat_map(f64::to_le_bytes)))
        .unwrap();
    shell.run(&format!("{FMCW} --match dump.bin --format cf64 --shape 32,16")).succeeds();
    let unused = "--replica dump.bin --format cf64 --shape 32,16 -o map.npy";
    shell.run(&format!("{FMCW} {unused}")).refuses(&["--shape", "no header"]);
}

#[test]
fn a_loop_that_stops_short_has_fewer_rows() {
    let shell = with_inputs();
    save(&shell, "want.npy", &fmcw_map(&echo()));
    let mut unfilled = echo();
    unfilled.slice_mut(s![.., 12..]).fill(Complex64::ZERO);
    save(&shell, "got.npy", &fmcw_map(&unfilled));
    assert_eq!(causes(&shell, FMCW), json!(["row-count"]));

    // A Hann window that is counted from 1 ends in a zero too.
    let early = |m: usize| Complex64::from(0.5 - 0.5 * (TAU * (m + 1) as f64 / 16.0).cos());
    save(&shell, "got.npy", &fmcw_map(&(echo() * Array1::from_shape_fn(16, early))));
    assert_eq!(causes(&shell, FMCW), json!(["window"]));
}

#[test]
fn a_convolution_that_is_not_cropped_is_an_offset() {
    let shell = with_inputs();
    let (echo, pulse) = (noise((64, 16), 3), noise(24, 4));
    save(&shell, "echo.npy", &echo);
    save(&shell, "pulse.npy", &pulse);
    let map = |first: usize, cells: usize| {
        let compressed = Array2::from_shape_fn((16, cells), |(m, cell)| {
            let sample = |k: usize| echo.get(((first + cell + k).wrapping_sub(23), m));
            (0..24).filter_map(|k| Some(sample(k)? * pulse[k].conj())).sum()
        });
        oracle::fftshift(&oracle::dft(&compressed, 16), 0)
    };
    save(&shell, "want.npy", &map(23, 64));
    for cells in [64, 64 + 23] {
        save(&shell, "got.npy", &map(0, cells));
        assert_eq!(causes(&shell, PULSES), json!(["offset"]), "{cells}");
    }
}

#[test]
fn maps_in_db_below_their_own_peaks_have_no_fault_of_scale() {
    let shell = with_inputs();
    let save_levels = |file, echo: Array2<Complex64>| {
        let levels = fmcw_map(&echo).mapv(|cell| 20.0 * cell.norm().log10());
        let peak = levels.fold(f64::MIN, |peak, &level| peak.max(level));
        save(&shell, file, &(levels - peak));
        peak
    };
    let peak = save_levels("want.npy", echo());
    let hann =
        Array1::from_shape_fn(16, |m| Complex64::from(0.5 - 0.5 * (TAU * m as f64 / 15.0).cos()));
    save_levels("got.npy", echo() * hann);
    assert_eq!(causes(&shell, FMCW), json!(["window"]));

    // The step that is left has the digits to reproduce the map.
    let found = shell.run(&format!("{FMCW} --match want.npy --json")).json();
    let step = found["match"]["then"].as_array().unwrap().last().unwrap().as_str().unwrap();
    let added: f64 = step.split(' ').nth(1).unwrap().parse().unwrap();
    assert!((added + peak).abs() < 1e-12, "{step}");
}

#[test]
fn a_port_that_wraps_around_a_shifted_reference_has_another_correlation() {
    let shell = with_inputs();
    let [reference, surveillance] = signals();
    let cell = |(row, column): (usize, usize)| -> Complex64 {
        let turn = |n: usize| Complex64::cis(-TAU * (2.5 * row as f64 - 10.0) * n as f64 / 1e3);
        let term = |n| surveillance[(n + column + 1004) % 1024] * reference[n].conj() * turn(n);
        (0..1024).map(term).sum()
    };
    save(&shell, "got.npy", &Array2::from_shape_fn((9, 40), cell));
    let flags = "--doppler-hz -10:2.5:10 --first-lag -20 --ncell 40";
    shell.run(&format!("{EXACT} {flags} -o want.npy")).succeeds();
    assert_eq!(causes(&shell, EXACT), json!(["correlation"]));
}

#[test]
fn a_cause_shows_in_a_flat_map_and_through_rounding() {
    let shell = with_inputs();
    shell.run(&format!("{FMCW} --window hann -o want.npy")).succeeds();
    shell.run(&format!("{FMCW} --window hann --remove-dc -o port.npy")).succeeds();
    let port = io::read(shell.path("port.npy")).unwrap().to_complex();
    let printed = port.mapv(|z| Complex64::new((z.re * 1e4).round(), (z.im * 1e4).round()) / 1e4);
    for got in [port.t().flatten().to_owned().into_dyn(), printed] {
        save(&shell, "got.npy", &got);
        assert_eq!(causes(&shell, FMCW), json!(["mean-removal"]));
    }
}

#[test]
fn a_printed_want_gets_no_cause_from_a_window_that_nearly_agrees() {
    let shell = with_inputs();
    save(&shell, "echo.npy", &(noise((256, 16).f(), 3) + 0.3));
    for (window, steps) in [("hann", 1e2), ("hann", 1e4), ("kaiser,5.653", 1e2)] {
        let script = format!("{FMCW} --range-window {window} --values db");
        shell.run(&format!("{script} --mti mean -o got.npy")).succeeds();
        shell.run(&format!("{script} -o script.npy")).succeeds();
        let levels = io::read(shell.path("script.npy")).unwrap().to_complex();
        save(&shell, "want.npy", &levels.mapv(|level| (level.re * steps).round() / steps));
        assert_eq!(causes(&shell, FMCW), json!(["mean-removal"]), "{window}");
    }
}

#[test]
fn a_map_that_is_larger_than_its_input_or_a_pulse_that_is_longer_is_answered() {
    let shell = with_inputs();
    save(&shell, "long.npy", &noise(16, 5));
    shell.run("range-doppler pulse.npy --match long.npy").fails_its_check();
    shell.run("range-doppler ref.npy --pulse-len 2000 --match echo.npy").refuses(&["2000"]);
}

#[test]
fn the_map_of_other_samples_gets_no_cause() {
    let shell = with_inputs();
    save(&shell, "other.npy", &noise((32, 16).f(), 9));
    shell.run(&format!("{FMCW} -o want.npy")).succeeds();
    shell.run("range-doppler other.npy -o got.npy").succeeds();
    let found = shell.run(&format!("compare got.npy want.npy --json -- {FMCW}")).json();
    assert_eq!((&found["causes"], &found["calls"]["got"]), (&json!([]), &json!(null)));
    assert_eq!(found["calls"]["want"]["flags"], json!([]));
}
