//! A simulated FMCW cube against the radar equations.

use std::f64::consts::{PI, TAU};

use ambfunc::ErrorKind;
use ambfunc::ndarray::{Array5, Axis};
use ambfunc::num_complex::Complex32;
use ambfunc::scene::{Antenna, FmcwScene, FmcwTarget};
use approx::assert_abs_diff_eq;

const LIGHT: f64 = 299_792_458.0;

fn scene(change: impl FnOnce(&mut FmcwScene)) -> FmcwScene {
    let mut scene = FmcwScene::default();
    (scene.samples, scene.chirps, scene.frames) = (33, 8, 3);
    scene.targets.clear();
    change(&mut scene);
    scene
}

/// The cube of one target at 20 m, 40 dB and 30°, less its noise.
fn echo(range_rate_mps: f64, change: impl FnOnce(&mut FmcwScene)) -> Array5<Complex32> {
    let mut scene = scene(change);
    let noise = scene.cube().unwrap();
    scene.targets = vec![FmcwTarget::new(20.0, range_rate_mps, 40.0, 30.0)];
    scene.cube().unwrap() - noise
}

/// Asserts the phase from the middle sample of the first chirp to the cell at `index`.
#[track_caller]
fn assert_phase(cube: &Array5<Complex32>, index: [usize; 5], radians: f64) {
    let ratio = cube[index] / cube[[16, 0, 0, 0, 0]];
    assert_abs_diff_eq!(ratio, Complex32::cis((radians % TAU) as f32), epsilon = 1e-4);
}

#[test]
fn a_still_target_has_the_beat_of_its_range_and_the_phases_of_its_bearing() {
    for slope in [30e12, -20e12] {
        let cube = echo(0.0, |scene| scene.sweep_slope = slope);
        assert!(cube.iter().all(|cell| (cell.norm() - 100.0).abs() < 1e-3));
        let beat_hz = 2.0 * slope * 20.0 / LIGHT;
        assert_phase(&cube, [30, 5, 0, 0, 2], TAU * beat_hz * 14.0 / 10e6);
        // Half a wavelength and sin 30° make a quarter cycle, and this is channel 1 + 4·2.
        assert_phase(&cube, [16, 0, 1, 2, 0], 9.0 * PI / 2.0);
    }
    let cube = echo(0.0, |scene| {
        (scene.rx, scene.tx) = (1, 2);
        scene.antennas = vec![Antenna::default(), Antenna { x: 0.3, y: 0.2 }];
    });
    assert_phase(&cube, [16, 0, 0, 1, 0], TAU * (0.3 * 0.5 + 0.2 * 0.75f64.sqrt()));
}

#[test]
fn a_receding_target_advances_its_phase_between_chirps_transmitters_and_frames() {
    let cube = echo(3.0, |_| {});
    let radians_per_second = TAU * 2.0 * 3.0 * 77e9 / LIGHT;
    assert_phase(&cube, [16, 5, 0, 0, 0], radians_per_second * 5.0 / 10e3);
    assert_phase(&cube, [16, 0, 0, 1, 0], radians_per_second / 30e3 + 4.0 * PI / 2.0);
    assert_phase(&cube, [16, 0, 0, 0, 2], radians_per_second * 2.0 / 20.0);
}

#[test]
fn the_noise_has_unit_power_and_streamed_frames_are_the_cubes() {
    let scene = scene(|_| {});
    let cube = scene.cube().unwrap();
    assert_abs_diff_eq!(cube.mapv(|cell| cell.norm_sqr()).mean().unwrap(), 1.0, epsilon = 0.04);
    let frames: Vec<_> = scene.simulate().unwrap().map(Result::unwrap).collect();
    assert!(frames.iter().map(|frame| frame.view()).eq(cube.axis_iter(Axis(4))));
    assert_ne!(frames[0], frames[1]);
}

#[test]
fn a_radar_that_cannot_exist_is_refused() {
    let refusal = |change: fn(&mut FmcwScene)| scene(change).cube().unwrap_err();
    let says = |change, text| assert!(refusal(change).to_string().contains(text), "{text}");
    says(|scene| scene.tx = 0, "at least 1");
    says(|scene| scene.sweep_slope = 0.0, "slope");
    says(|scene| scene.prf = 2e5, "chirp rate of 101010.1 Hz");
    says(|scene| scene.frame_rate = 2e3, "frame rate of 1250.000 Hz");
    says(|scene| scene.antennas = Antenna::line(4), "4 antennas do not fit 12 channels");
    says(|scene| scene.targets = vec![FmcwTarget::new(60.0, 0.0, 0.0, 0.0)], "0 to 49.97 m");
    says(|scene| scene.targets = vec![FmcwTarget::new(0.5, -9.0, 0.0, 0.0)], "goes from");
    assert_eq!(refusal(|scene| scene.chirps = usize::MAX).kind(), ErrorKind::TooLarge);
}
