//! `ambfunc simulate`

use std::fs;

use ambfunc::scene::{Echo, Neighbour, Scene, Transmitter, Wind};
use serde_json::{Value, json};

use crate::shell::Shell;

fn read_json(shell: &Shell, file: &str) -> Value {
    serde_json::from_slice(&fs::read(shell.path(file)).unwrap()).unwrap()
}

#[test]
fn the_recording_holds_the_scene_that_the_truth_describes() {
    let shell = Shell::new();
    let flags = "--sample-rate 1e6 --carrier 100M --seconds 0.01 --transmitter fm --seed 9 \
                 --direct none --clutter -3";
    let run =
        shell.run(&format!("simulate -o new/out --target 7,-30,-20 {flags} --json")).succeeds();
    let truth = read_json(&shell, "new/out/truth.json");
    assert_eq!(run.json(), truth);
    assert!((truth["targets"][0]["range_m"].as_f64().unwrap() - 2098.5).abs() < 0.05);
    assert!((truth["targets"][0]["range_rate_mps"].as_f64().unwrap() - 89.94).abs() < 0.01);

    let scene: Scene = serde_json::from_value(truth).unwrap();
    assert_eq!((scene.samples, scene.seed, scene.transmitter), (10_000, 9, Transmitter::Fm));
    assert_eq!((scene.direct_db, scene.clutter_db), (None, Some(-3.0)));
    assert_eq!(scene.targets, [Echo::new(7, -30.0, -20.0)]);
    let (reference, surveillance) = scene.signals().unwrap();
    let parts = reference.iter().zip(&surveillance).flat_map(|(r, s)| [r.re, r.im, s.re, s.im]);
    assert!(
        parts
            .flat_map(f32::to_le_bytes)
            .eq(fs::read(shell.path("new/out/scene.sigmf-data")).unwrap())
    );

    let metadata = read_json(&shell, "new/out/scene.sigmf-meta");
    let global = ["datatype", "num_channels", "sample_rate"]
        .map(|key| &metadata["global"][format!("core:{key}")]);
    assert_eq!(global, [&json!("cf32_le"), &json!(2), &json!(1e6)]);
    assert_eq!(metadata["captures"][0]["core:frequency"], 1e8);
}

#[test]
fn the_truth_names_a_fault_only_if_the_scene_has_it() {
    let shell = Shell::new();
    let plain = "simulate -o out --seconds 0.001 --json";
    let truth = shell.run(plain).succeeds().json();
    assert_eq!((truth.as_object().unwrap().len(), &truth["targets"][0]["lag"]), (10, &json!(40)));

    let faults = "--target 9.5,-30,-20,2 --skew -0.3 --scatterers 7 --moving --wind 5 --dc 3 \
                  --iq-image -30 --station-offset -300k --neighbour -500k,10";
    let read = |flags: &str| -> Scene {
        serde_json::from_value(shell.run(&format!("{plain} {flags}")).succeeds().json()).unwrap()
    };
    let scene = read(faults);
    assert_eq!((scene.targets[0].lag, scene.targets[0].acceleration_mps2), (9.5, 2.0));
    assert_eq!((scene.skew, scene.scatterers, scene.moving), (-0.3, Some(7), true));
    assert_eq!(scene.wind, Some(Wind { level_db: 5.0, width_hz: 0.3 }));
    assert_eq!((scene.dc_db, scene.iq_image_db), (Some(3.0), Some(-30.0)));
    assert_eq!(scene.station_offset_hz, -300e3);
    assert_eq!(scene.neighbour, Some(Neighbour { offset_hz: -500e3, level_db: 10.0 }));
    assert_eq!(read(&format!("{faults} --ideal")), scene.ideal());
}

#[test]
fn the_defaults_are_the_librarys() {
    let mut scene = Scene::default();
    scene.samples = 2048;
    let truth = Shell::new().run("simulate -o out --seconds 0.001 --json").succeeds().json();
    assert_eq!(serde_json::from_value::<Scene>(truth).unwrap(), scene);
}

#[test]
fn a_refused_run_leaves_nothing() {
    let shell = Shell::new();
    shell.run("simulate -o out --target 7,30").refuses(&["LAG,HZ,DB"]);
    shell.run("simulate -o out --target -7,30,0").refuses(&["from 0 up"]);
    shell.run("simulate -o out --seconds -1").refuses(&["no samples"]);
    shell.run("simulate -o out --seconds 1e9").refuses(&["limit"]);
    assert!(shell.files().is_empty());

    fs::create_dir(shell.path("scene.sigmf-data")).unwrap();
    shell.run("simulate -o . --seconds 0.001").refuses(&["scene.sigmf-data", "folder"]);
    assert_eq!(shell.files(), ["scene.sigmf-data"]);
}
