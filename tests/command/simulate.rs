//! `ambfunc simulate`

use std::fs;

use ambfunc::ndarray::{Ix2, Ix5, array};
use ambfunc::num_complex::Complex32;
use ambfunc::scene::{
    Antenna, Echo, FmcwScene, Impulses, Neighbour, PhaseNoise, Scene, Spur, Transmitter, Wind,
};
use ambfunc::{AnyArray, io};
use serde_json::{Value, json};

use crate::shell::Shell;
use crate::support::assert_close;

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

#[test]
fn an_array_of_faulty_receivers_is_recorded_in_8_bits_with_its_truth() {
    let shell = Shell::new();
    let flags = "--antennas 4 --transmitter-bearing -50 --antenna-errors 1 --target 7,-30,-20,0,25 \
                 --offset -500 --tuner-offset 3 --phase-noise 2 --impulses 35 --impulse-rate 1k \
                 --spur -137k,15 --aliased --headroom 7 --transmitter dvbt-slice";
    let truth =
        shell.run(&format!("simulate -o out --seconds 0.005 {flags} --json")).succeeds().json();
    assert_eq!(truth["antenna_gains"].as_array().unwrap().len(), 4);
    let scene: Scene = serde_json::from_value(truth).unwrap();
    assert_eq!((&scene.antennas, scene.transmitter_bearing_deg), (&Antenna::line(4), -50.0));
    assert_eq!(
        (scene.targets[0].bearing_deg, scene.offset, scene.tuner_offset_hz),
        (25.0, -500, 3.0)
    );
    assert_eq!(scene.phase_noise, Some(PhaseNoise { rms_deg: 2.0, corner_hz: 100.0 }));
    assert_eq!(scene.impulses, Some(Impulses { level_db: 35.0, rate_hz: 1e3, length_s: 40e-6 }));
    assert_eq!(scene.spur, Some(Spur { offset_hz: -137e3, level_db: 15.0 }));
    assert_eq!((scene.aliased, scene.headroom_db), (true, Some(7.0)));

    assert_eq!(fs::metadata(shell.path("out/scene.sigmf-data")).unwrap().len(), 10_240 * 5 * 2);
    let recorded = io::read_as::<Complex32, Ix2>(shell.path("out/scene.sigmf-meta")).unwrap();
    assert_close(&recorded, &scene.channels().unwrap(), 1e-6);
}

#[test]
fn an_fmcw_cube_is_the_scene_that_its_truth_describes() {
    let shell = Shell::new();
    let positions = array![[0.0, 0.0], [0.5, 0.0], [2.0, 0.25], [2.5, 0.25]];
    io::write(shell.path("antennas.npy"), &AnyArray::from(&positions)).unwrap();
    let line = "simulate fmcw -o out --samples 16 --chirps 8 --rx 2 --tx 2 --frames 3 \
                --sweep-slope -20e12 --target 10,-3,5,30 --antennas antennas.npy";
    shell.run(line).succeeds();
    let truth = shell.run(&format!("{line} --json")).succeeds().json();
    assert_eq!(truth, read_json(&shell, "out/truth.json"));
    let target = |key: &str| truth["targets"][0][key].as_f64().unwrap();
    assert!((target("x_m") - 5.0).abs() < 1e-9 && (target("doppler_hz") + 1541.07).abs() < 0.01);

    let scene: FmcwScene = serde_json::from_value(truth).unwrap();
    assert_eq!((scene.sweep_slope, scene.antennas[2]), (-20e12, Antenna { x: 2.0, y: 0.25 }));
    let cube = io::read_as::<Complex32, Ix5>(shell.path("out/cube.npy")).unwrap();
    assert_eq!((cube.dim(), &cube), ((16, 8, 2, 2, 3), &scene.cube().unwrap()));
}

#[test]
fn a_cube_replaces_only_an_earlier_cube() {
    let shell = Shell::new();
    shell.run("simulate fmcw -o out --target 99,0,0").refuses(&["sees only"]);
    shell.run("simulate fmcw -o out --target 9,0").refuses(&["M,M/S,DB,DEG"]);
    assert!(shell.files().is_empty());
    fs::write(shell.path("cube.npy"), "the user's").unwrap();
    shell.run("simulate fmcw -o . --frames 1").refuses(&["cube.npy", "another folder"]);
    assert_eq!(fs::read(shell.path("cube.npy")).unwrap(), b"the user's");
}
