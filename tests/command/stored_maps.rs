//! A stored map is read in its own unit, or refused until one is given.

use std::fs;

use ambfunc::ndarray::{Array2, Array4};
use ambfunc::pipeline::MapInfo;
use ambfunc::{AnyArray, io};
use serde_json::Value;

use crate::nothing_lost::{CAF, with_scene};
use crate::shell::Shell;

/// The unit that `detect` took, unless it asked for one. The echo must be found.
#[track_caller]
fn detect(shell: &Shell, map: &str) -> Option<String> {
    let run = shell.run(&format!("detect {map} -o found.csv --json"));
    if run.status != Some(0) {
        run.refuses(&["--values"]);
        return None;
    }
    let table = fs::read_to_string(shell.path("found.csv")).unwrap();
    assert!(table.lines().any(|line| line.split(',').nth(2) == Some("40")), "{table}");
    Some(run.json()["values"].as_str().unwrap().into())
}

fn as_power(shell: &Shell, db: &str) -> AnyArray {
    let db: Array2<f32> = io::read_as(shell.path(db)).unwrap();
    AnyArray::from(&db.mapv(|db| 10_f32.powf(db / 10.0)))
}

/// Changes a file as another program would, which knows nothing of descriptions.
fn save_over(shell: &Shell, name: &str, array: &AnyArray) {
    io::write(shell.path("changed.npy"), array).unwrap();
    fs::rename(shell.path("changed.npy"), shell.path(name)).unwrap();
}

fn without_checksum(json: &[u8]) -> String {
    let mut description: Value = serde_json::from_slice(json).unwrap();
    description.as_object_mut().unwrap().remove("stored_with").unwrap();
    description.to_string()
}

#[test]
fn a_description_does_not_outlive_its_array() {
    let shell = with_scene();
    for order in ["c", "f"] {
        shell.run(&format!("{CAF} --values db -o m.npy --order {order}")).succeeds();
        assert_eq!(detect(&shell, "m.npy"), Some("db".into()));
    }
    let text = shell.run("detect m.npy -o found.csv").succeeds().stdout;
    assert!(text.contains("db, since m.npy.json says so"), "{text}");
    shell.run("detect m.npy -o found.csv --values complex").refuses(&["real"]);

    let power = as_power(&shell, "m.npy");
    save_over(&shell, "m.npy", &power);
    assert_eq!(detect(&shell, "m.npy"), None);
    assert_eq!(detect(&shell, "m.npy --values power"), Some("power".into()));
    assert!(MapInfo::load(shell.path("m.npy"), &power).is_err());
}

#[test]
fn a_description_with_no_checksum_holds_while_it_is_plausible() {
    let shell = with_scene();
    shell.run(&format!("{CAF} --values db -o m.npy")).succeeds();
    let beside = shell.path("m.npy.json");
    fs::write(&beside, without_checksum(&fs::read(&beside).unwrap())).unwrap();
    assert_eq!(detect(&shell, "m.npy"), Some("db".into()));
    let power = as_power(&shell, "m.npy");
    save_over(&shell, "m.npy", &power);
    assert_eq!(detect(&shell, "m.npy"), None);
    io::write(shell.path("m.npy"), &power).unwrap();
    assert!(!beside.exists());
}

#[test]
fn a_description_in_a_workspace_is_only_its_own_variables() {
    let shell = with_scene();
    shell.run(&format!("{CAF} --values db -o m.mat")).succeeds();
    let note = io::read_as::<u8, ambfunc::ndarray::Ix1>(shell.path("m.mat:ambfunc_info")).unwrap();
    let note = without_checksum(note.as_slice().unwrap());
    let note = AnyArray::from(&ambfunc::ndarray::aview1(note.as_bytes()));
    fs::copy(shell.path("m.mat"), shell.path("old.mat")).unwrap();
    io::write(shell.path("old.mat:ambfunc_info"), &note).unwrap();
    let power = as_power(&shell, "m.mat:m");
    for file in ["m.mat", "old.mat"] {
        io::write(shell.path(&format!("{file}:p")), &power).unwrap();
        assert_eq!(detect(&shell, &format!("{file}:m")), Some("db".into()));
        assert_eq!(detect(&shell, &format!("{file}:p")), None);
        shell.run(&format!("{CAF} --values magnitude -o {file}:m")).succeeds();
        assert_eq!(detect(&shell, &format!("{file}:m")), Some("magnitude".into()));
        assert!(io::read(shell.path(&format!("{file}:m_info"))).is_err(), "one is enough");
    }
}

#[test]
#[cfg(unix)]
fn a_description_follows_its_map_through_links() {
    let shell = with_scene();
    std::os::unix::fs::symlink("m.npy", shell.path("link.npy")).unwrap();
    for (written, unit) in [("link.npy", "db"), ("m.npy", "magnitude"), ("link.npy", "power")] {
        shell.run(&format!("{CAF} --values {unit} -o {written}")).succeeds();
        for read in ["link.npy", "m.npy"] {
            assert_eq!(detect(&shell, read), Some(unit.into()));
        }
    }
    assert!(shell.path("link.npy").is_symlink());
}

#[test]
fn trailing_axes_of_length_one_are_a_single_page() {
    let shell = Shell::new();
    let map = Array4::<f32>::ones((64, 64, 1, 1));
    io::write(shell.path("m.npy"), &AnyArray::from(&map)).unwrap();
    shell.run("plot m.npy -o m.png").succeeds();
    shell.run("detect m.npy --values power --mask mask.npy").succeeds();
    assert_eq!(shell.files(), ["m-0000.png", "m.npy", "mask.npy"]);
}
