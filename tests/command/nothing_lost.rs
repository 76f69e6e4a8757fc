//! No run loses what a user's files held.

use std::fs;

#[cfg(unix)]
use crate::shell::Run;
use crate::shell::Shell;
use crate::support::fixture;

pub const CAF: &str = "caf sc/scene.sigmf-meta --nblock 64 --block-len 64 --ncell 64 --device cpu";

/// A folder with a recording of one strong echo, at lag 40.
pub fn with_scene() -> Shell {
    let shell = Shell::new();
    let scene = "--seconds 0.1 --sample-rate 100k --target 40,200,0 --direct none --clutter none";
    shell.run(&format!("simulate -o sc {scene}")).succeeds();
    shell
}

fn copy_in(shell: &Shell, sample: &str, name: &str) -> Vec<u8> {
    let bytes = fs::read(fixture("files").join(sample)).unwrap();
    fs::write(shell.path(name), &bytes).unwrap();
    bytes
}

fn variables(shell: &Shell, file: &str) -> Vec<String> {
    let listed = shell.run(&format!("info {file} --json")).succeeds().json();
    let variables = listed["variables"].as_array().unwrap().iter();
    variables.map(|variable| variable["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_workspace_keeps_its_other_variables() {
    let shell = with_scene();
    for sample in ["octave_v6.mat", "octave_v7.mat", "numpy_types.npz"] {
        let older = copy_in(&shell, sample, sample);
        let mut want = variables(&shell, sample);
        shell.run(&format!("{CAF} --snapshots {sample}:snap -o {sample}:amb")).succeeds();
        shell.run(&format!("doppler {sample}:snap -o {sample}:again")).succeeds();
        shell.run(&format!("compare {sample}:amb {sample}:again")).succeeds();
        shell.run(&format!("doppler {sample}:snap -o {sample}:snap")).refuses(&["an input"]);
        // With no sample rate, the axes in hertz and metres would be stale.
        shell.run(&format!("doppler {sample}:snap -o {sample}:amb")).succeeds();

        let added = "snap again again_doppler_bin again_lag again_info \
                     amb amb_doppler_bin amb_lag amb_info";
        want.extend(added.split(' ').map(String::from));
        assert_eq!(variables(&shell, sample), want);
        if sample.ends_with(".mat") {
            assert!(fs::read(shell.path(sample)).unwrap().starts_with(&older));
        } else {
            copy_in(&shell, sample, "older.npz");
            shell.run(&format!("compare {sample}:c16_be older.npz:c16_be --tol 0")).succeeds();
        }
    }
}

#[test]
fn a_new_file_has_the_plain_names_and_only_our_axes_are_ever_removed() {
    let shell = with_scene();
    for file in ["new.mat", "new.npz"] {
        shell.run(&format!("{CAF} --snapshots {file}:snap -o {file}:amb")).succeeds();
        let plain = "amb snap doppler_bin lag doppler_hz delay_s range_m ambfunc_info";
        assert_eq!(variables(&shell, file).join(" "), plain);
        shell.run(&format!("window hann 5 -o {file}:lag")).succeeds();
        shell.run(&format!("window hann 5 -o {file}:amb")).succeeds();
        assert_eq!(variables(&shell, file), ["snap", "lag", "amb"]);

        shell.run(&format!("xcorr {file}:amb -o {file}:c")).succeeds();
        shell.run(&format!("xcorr {file}:amb -o {file}:c --maxlag 2")).succeeds();
        assert_eq!(variables(&shell, file), ["snap", "lag", "amb", "c", "c_lag", "c_info"]);
        shell.run(&format!("window hann 5 -o {file}:d_lag")).succeeds();
        shell.run(&format!("xcorr {file}:amb -o {file}:d")).refuses(&["d_lag"]);
    }
}

#[test]
fn what_cannot_be_added_to_is_left_alone() {
    let shell = Shell::new();
    let header = |end: &[u8]| [format!("{:124}", "MATLAB").as_bytes(), end].concat();
    let whole = fs::read(fixture("files/octave_v7.mat")).unwrap();
    for (bytes, words) in [
        (header(b"\0\x02IM"), "v7.3"),
        (header(b"\x01\0MI"), "byte order"),
        (b"# Created by Octave".to_vec(), "Octave"),
        (vec![0; 200], "v4"),
        (whole[..whole.len() - 5].to_vec(), "cut short"),
    ] {
        fs::write(shell.path("ws.mat"), &bytes).unwrap();
        shell.run("window hann 5 -o ws.mat:w").refuses(&["ws.mat", words]);
        assert_eq!(fs::read(shell.path("ws.mat")).unwrap(), bytes);
    }
}

#[test]
fn no_output_replaces_a_file_of_another_kind() {
    let shell = with_scene();
    let samples = fs::read(shell.path("sc/scene.sigmf-data")).unwrap();
    for (flag, name) in [
        ("--detections", "other.cf32"),
        ("--detections", "other.bin"),
        ("--plot", "other.png"),
        ("-o", "other.npy"),
    ] {
        fs::write(shell.path(name), &samples).unwrap();
        shell.run(&format!("{CAF} {flag} {name}")).refuses(&[name, "another kind"]);
        assert_eq!(fs::read(shell.path(name)).unwrap(), samples);
    }
    fs::write(shell.path("m.npy.json"), r#"{"site": "roof"}"#).unwrap();
    shell.run(&format!("{CAF} -o m.npy")).refuses(&["m.npy.json", "did not write"]);
    let numbered = "--plot a.png --detections a-0000.png --frames 2";
    shell.run(&format!("{CAF} {numbered}")).refuses(&["two outputs"]);

    shell.run("simulate -o sc --seconds 0.01").succeeds();
    copy_in(&shell, "pair.sigmf-meta", "sc/scene.sigmf-meta");
    shell.run("simulate -o sc --seconds 0.01").refuses(&["earlier simulation"]);
}

#[test]
#[cfg(unix)]
fn redirected_standard_output_is_appended_to() {
    let shell = with_scene();
    fs::write(shell.path("log"), "earlier\n").unwrap();
    let log = fs::File::options().append(true).open(shell.path("log")).unwrap();
    let line = format!("{CAF} --detections /dev/stdout");
    Run::of(shell.command().args(line.split(' ')).stdout(log)).succeeds();
    let log = fs::read_to_string(shell.path("log")).unwrap();
    assert!(log.starts_with("earlier\nframe,row") && log.contains("\nresult"), "{log}");
}

#[test]
#[cfg(unix)]
fn the_mode_stays_and_a_read_only_file_is_refused() {
    use std::os::unix::fs::PermissionsExt;

    let shell = Shell::new();
    for (name, file) in [("p.npy", "p.npy"), ("p.mat:w", "p.mat")] {
        let path = shell.path(file);
        let line = format!("window hann 5 -o {name}");
        shell.run(&line).succeeds();
        fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
        shell.run(&line).succeeds();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        fs::set_permissions(&path, PermissionsExt::from_mode(0o444)).unwrap();
        shell.run(&line).refuses(&["read-only"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_memory_cap_gives_an_error() {
    let shell = Shell::new();
    let map = ambfunc::ndarray::Array2::<f32>::ones((4096, 4096));
    ambfunc::io::write(shell.path("big.npy"), &(&map).into()).unwrap();
    for line in
        ["window chebwin,80 3M -o w.npy", "plot big.npy -o big.png", "fft - --format cu8 -o f.npy"]
    {
        let mut capped = std::process::Command::new("sh");
        capped.args(["-c", &format!("ulimit -v 180000; exec \"$0\" {line} < /dev/zero")]);
        capped.arg(shell.command().get_program()).current_dir(shell.path(""));
        Run::of(&mut capped).refuses(&["out of memory"]);
    }
}

#[test]
fn a_file_that_was_not_named_is_replaced_only_if_ambfunc_wrote_it() {
    let shell = with_scene();
    let array = fs::read(fixture("files/numpy_v1.npy")).unwrap();
    // What `numpy.save` writes for a vector.
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }";
    let vector = [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n12").as_bytes()].concat();
    let pictures = format!("{CAF} --frames 2 --plot p.png");
    for (line, name, bytes) in [
        ("demo -o .", "reference.npy", &array[..]),
        ("demo -o .", "surveillance.npy", &vector),
        ("demo -o .", "radar.png", b"\x89PNG\r\n of a radar"),
        (&pictures, "p-0001.png", b"\x89PNG\r\n of a holiday"),
        (&format!("{CAF} -o m.npy"), "m.npy.json", b"measured on the roof"),
        ("simulate -o sc --seconds 0.01", "sc/truth.json", br#"{"flights": []}"#),
    ] {
        fs::write(shell.path(name), bytes).unwrap();
        shell.run(line).refuses(&[name]);
        assert_eq!(fs::read(shell.path(name)).unwrap(), bytes);
        fs::remove_file(shell.path(name)).unwrap();
    }
    for _ in 0..2 {
        shell.run(&format!("{pictures} -o m.npy")).succeeds();
    }
}

#[test]
fn an_output_without_a_variables_name_adds_to_a_workspace() {
    let shell = with_scene();
    shell.run(&format!("{CAF} -o alone.npy")).succeeds();
    for (sample, file) in [("octave_v7.mat", "ws.mat"), ("numpy_types.npz", "ws.npz")] {
        copy_in(&shell, sample, file);
        let mut want = variables(&shell, file);
        let added = "ws ws_doppler_bin ws_lag ws_doppler_hz ws_delay_s ws_range_m ws_info";
        want.extend(added.split(' ').map(String::from));
        for _ in 0..2 {
            shell.run(&format!("{CAF} -o {file}")).succeeds();
            assert_eq!(variables(&shell, file), want);
        }
        shell.run(&format!("compare {file} alone.npy --tol 0")).succeeds();
    }
    for sample in ["octave_v4.mat", "h5py_v73.mat"] {
        let older = copy_in(&shell, sample, "other.mat");
        shell.run("window hann 5 -o other.mat").refuses(&["cannot be added"]);
        assert_eq!(fs::read(shell.path("other.mat")).unwrap(), older);
    }
    shell.run(&format!("{CAF} -o own.mat")).succeeds();
    shell.run("window hann 5 -o own.mat").succeeds();
    assert_eq!(variables(&shell, "own.mat"), ["own"]);
    assert!(!shell.files().iter().any(|name| name.starts_with('.')), "{:?}", shell.files());
}

#[test]
fn a_table_replaces_only_a_table() {
    let shell = with_scene();
    for name in ["track.py", "notes.txt", "Makefile"] {
        fs::write(shell.path(name), "import sys\n").unwrap();
        shell.run(&format!("{CAF} --detections {name}")).refuses(&[name, "another kind"]);
        assert_eq!(fs::read(shell.path(name)).unwrap(), b"import sys\n");
    }
    for _ in 0..2 {
        shell.run(&format!("{CAF} --detections targets.txt")).succeeds();
    }
}

#[test]
#[cfg(unix)]
fn an_addition_does_not_wait_for_a_lock_on_the_folder() {
    let shell = Shell::new();
    let folder = fs::File::open(shell.path("")).unwrap();
    folder.lock().unwrap();
    let start = |index| {
        let name = format!("ws.mat:v{index}");
        shell.command().args(["window", "hann", "5", "-o", &name]).output().unwrap().status
    };
    std::thread::scope(|scope| {
        for index in 0..6 {
            scope.spawn(move || assert!(start(index).success()));
        }
    });
    assert_eq!((variables(&shell, "ws.mat").len(), shell.files().len()), (6, 1));
}

#[test]
#[cfg(unix)]
fn every_command_tidies_up_when_it_is_interrupted() {
    use std::io::Write;
    use std::os::unix::process::ExitStatusExt;

    let shell = Shell::new();
    for signal in [2, 15] {
        let mut command = shell.command();
        command.args("convert - --format cu8 -o x.npy".split(' '));
        let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input.write_all(&[0; 4096]).unwrap();
        while shell.files().is_empty() {
            assert_eq!(child.try_wait().unwrap(), None, "it has ended by itself");
            std::thread::yield_now();
        }
        let kill = format!("kill -{signal} {}", child.id());
        Run::of(std::process::Command::new("sh").args(["-c", &kill])).succeeds();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(shell.files(), [""; 0]);
    }
}

#[test]
fn a_format_is_for_the_files_that_have_no_header() {
    let shell = Shell::new();
    shell.run("window hann 64 -o x.npy").succeeds();
    let caf = "caf x.npy x.npy --nblock 4 --ncell 4 --device cpu";
    for flag in ["--format ci16", "--num-channels 2", "--shape 8,8"] {
        let name = flag.split(' ').next().unwrap();
        shell.run(&format!("{caf} -o m.npy {flag}")).refuses(&[name, "x.npy is NumPy"]);
    }
    fs::write(shell.path("w.bin"), [2_f32; 3].map(f32::to_le_bytes).concat()).unwrap();
    shell.run(&format!("{caf} -o m.npy")).succeeds();
    shell.run(&format!("{caf} -o twice.npy --window w.bin --format rf32")).succeeds();
    let [plain, twice] = ["m.npy", "twice.npy"].map(|name| shell.load(name).to_complex());
    assert_eq!(twice, plain.mapv(|cell| cell * 2.0));
}

#[test]
#[cfg(unix)]
fn a_tilde_is_the_home_folder() {
    let (shell, home) = (Shell::new(), Shell::new());
    for line in ["window hann 5 -o ~/w.mat:re", "convert ~/w.mat:re+~/w.mat:re -o ~/z.npy"] {
        Run::of(shell.command().args(line.split(' ')).env("HOME", home.path(""))).succeeds();
    }
    assert_eq!((shell.files().len(), home.files()), (0, vec!["w.mat".into(), "z.npy".into()]));
}

#[test]
fn a_converted_map_keeps_its_axes_and_unit() {
    let shell = with_scene();
    shell.run(&format!("{CAF} --values db -o a.npy")).succeeds();
    shell.run(&format!("{CAF} --values db -o direct.mat")).succeeds();
    shell.run("convert a.npy -o b.mat").succeeds();
    shell.run("convert b.mat -o c.npy").succeeds();
    shell.run("compare b.mat:doppler_hz direct.mat:doppler_hz --tol 0").succeeds();
    let description = |name| {
        let mut json: serde_json::Value =
            serde_json::from_slice(&fs::read(shell.path(name)).unwrap()).unwrap();
        json["stored_with"]["variable"].take();
        json
    };
    assert_eq!(description("c.npy.json"), description("a.npy.json"));
}
