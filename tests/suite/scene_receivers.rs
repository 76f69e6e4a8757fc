//! A simulated array, and the faults of simulated receivers, against their formulas.

use std::f64::consts::{PI, TAU};

use ambfunc::ndarray::{Array1, s};
use ambfunc::num_complex::Complex64;
use ambfunc::scene::{Antenna, Echo, Impulses, PhaseNoise, Scene, Spur, Transmitter, Wind};
use approx::{assert_abs_diff_eq, assert_relative_eq};

use crate::scene::{SAMPLES, correlation, power, scene, signals, tone};
use crate::support::assert_close;

const RATE: f64 = 2.048e6;

fn channels(change: impl FnOnce(&mut Scene)) -> Vec<Array1<Complex64>> {
    let samples = scene(change).channels().unwrap();
    let widen = |x: &ambfunc::num_complex::Complex32| Complex64::new(x.re.into(), x.im.into());
    samples.columns().into_iter().map(|channel| channel.map(widen)).collect()
}

#[test]
fn each_antenna_has_the_phase_of_each_waves_bearing() {
    let antennas = vec![Antenna { x: 0.5, y: 0.0 }, Antenna { x: 1.7, y: -0.3 }];
    let noise = channels(|scene| scene.antennas.clone_from(&antennas));
    let array = channels(|scene| {
        scene.antennas.clone_from(&antennas);
        (scene.direct_db, scene.transmitter_bearing_deg) = (Some(20.0), -50.0);
        scene.targets = vec!["9,300,0,0,25".parse().unwrap()];
    });
    assert!(correlation(&noise[1], &noise[2], 0).norm() < 0.015);
    for (channel, Antenna { x, y }) in (1..).zip(antennas) {
        let phase =
            |degrees: f64| TAU * (x * degrees.to_radians().sin() + y * degrees.to_radians().cos());
        for n in (9..SAMPLES).step_by(7) {
            let direct = 10.0 * array[0][n] * Complex64::cis(phase(-50.0));
            let echo =
                array[0][n - 9] * Complex64::cis(phase(25.0) + TAU * 300.0 * n as f64 / RATE);
            assert_abs_diff_eq!(
                array[channel][n],
                direct + echo + noise[channel][n],
                epsilon = 1e-4
            );
        }
    }
}

#[test]
fn an_arrays_first_antenna_records_what_a_single_one_does_apart_from_its_gain() {
    let busy = |scene: &mut Scene| {
        (scene.direct_db, scene.clutter_db) = (Some(20.0), Some(20.0));
        scene.wind = Some(Wind { level_db: 0.0, width_hz: 1.0 });
        scene.samples = 10_000;
    };
    let array = |scene: &mut Scene| {
        busy(scene);
        scene.antennas = Antenna::line(3);
    };
    let with_errors = |scene: &mut Scene| {
        array(scene);
        scene.antenna_errors_db = Some(1.0);
    };
    let perfect = channels(array);
    assert_eq!(perfect[..2], signals(busy));
    assert!(power(&(&perfect[2] - &perfect[1])) > power(&perfect[1]) / 4.0, "clutter has bearings");
    let gains = scene(with_errors).antenna_gains();
    for ((faulty, perfect), gain) in channels(with_errors)[1..].iter().zip(&perfect[1..]).zip(gains)
    {
        assert!((gain - 1.0).norm() > 1e-2 && (0.5..2.0).contains(&gain.norm()), "{gain}");
        let gain = Complex64::new(gain.re.into(), gain.im.into());
        assert_close(faulty, &(perfect * gain), 1e-4);
    }
}

#[test]
fn an_offset_delays_the_waves_of_one_side() {
    let [_, noise] = signals(|_| {});
    let [wave, _] = signals(|_| {});
    for offset in [500_isize, -20_000] {
        let [reference, surveillance] =
            signals(|scene| (scene.direct_db, scene.offset) = (Some(0.0), offset as i64));
        let direct = surveillance - &noise;
        let (early, late) = if offset > 0 { (reference, direct) } else { (direct, reference) };
        assert_close(&early, &wave, 1e-5);
        let delay = offset.abs();
        assert_close(&late.slice(s![delay..]), &wave.slice(s![..-delay]), 1e-5);
    }
}

#[test]
fn a_tuners_offset_and_a_spur_are_tones() {
    let [reference, noise] = signals(|_| {});
    let carrier = |hertz: f64| {
        Array1::from_shape_fn(SAMPLES, |n| Complex64::cis(TAU * hertz * n as f64 / RATE))
    };
    let [same, shifted] = signals(|scene| scene.tuner_offset_hz = 30.0);
    assert_eq!(same, reference);
    assert_close(&shifted, &(&noise * carrier(30.0)), 1e-5);
    let [_, spur] = signals(|scene| scene.spur = Some(Spur { offset_hz: -137e3, level_db: 20.0 }));
    assert_close(&spur, &(noise + carrier(-137e3) * 10.0), 1e-4);
}

#[test]
fn phase_noise_has_its_deviation_and_its_corner() {
    let [_, clean] = signals(|_| {});
    let corner_hz = 20e3;
    let [_, noisy] =
        signals(|scene| scene.phase_noise = Some(PhaseNoise { rms_deg: 2.0, corner_hz }));
    let degrees = (noisy / clean).mapv(|gain| Complex64::from(gain.arg().to_degrees()));
    for lag in [0, 8, 16, 50] {
        let want = 4.0 * (-TAU * corner_hz * lag as f64 / RATE).exp();
        assert_abs_diff_eq!(correlation(&degrees, &degrees, lag).re, want, epsilon = 0.25);
    }
}

#[test]
fn impulses_have_their_rate_length_and_level_at_every_antenna() {
    let impulses = Impulses { level_db: 30.0, rate_hz: 20_480.0, length_s: 10.0 / RATE };
    let quiet = channels(|scene| scene.antennas = Antenna::line(2));
    let loud =
        channels(|scene| (scene.antennas, scene.impulses) = (Antenna::line(2), Some(impulses)));
    let [first, second] = [1, 2].map(|channel| &loud[channel] - &quiet[channel]);
    // A thousand bursts of ten samples are due.
    let hit = first.iter().filter(|sample| sample.norm() > 0.0).count() as f64;
    assert_relative_eq!(hit, 10_000.0, max_relative = 0.1);
    assert_relative_eq!(power(&first) * SAMPLES as f64 / hit, 1000.0, max_relative = 0.04);
    assert_relative_eq!(correlation(&first, &second, 0).norm(), power(&first), max_relative = 1e-4);
}

#[test]
fn aliasing_spoils_the_coherence_of_a_fractional_delay_only_at_the_band_edges() {
    let [reference, surveillance] =
        signals(|scene| (scene.aliased, scene.skew, scene.direct_db) = (true, 0.5, Some(60.0)));
    assert_abs_diff_eq!(power(&reference), 1.0, epsilon = 0.015);
    // The transfer function from the reference, averaged over Hann-weighted segments.
    let window =
        Array1::from_shape_fn(256, |n| Complex64::from((PI * n as f64 / 256.0).sin().powi(2)));
    let transfer = |frequency: f64| {
        let [mut cross, mut auto] = [Complex64::ZERO; 2];
        for start in (0..SAMPLES - 256).step_by(256) {
            let [x, y] = [&reference, &surveillance]
                .map(|signal| tone(&(&signal.slice(s![start..start + 256]) * &window), frequency));
            cross += y * x.conj();
            auto += x.norm_sqr();
        }
        cross / auto / 1000.0
    };
    for frequency in [0.1, -0.38] {
        assert_abs_diff_eq!(transfer(frequency), Complex64::cis(-PI * frequency), epsilon = 5e-3);
    }
    // At the edge two equal parts of the band meet, and half a sample gives them opposite signs.
    assert!(transfer(0.5).norm() < 0.15, "{}", transfer(0.5));
}

#[test]
fn a_converter_clips_the_gaussian_tails_past_its_headroom() {
    let direct = |scene: &mut Scene| scene.direct_db = Some(30.0);
    let clipped = signals(|scene| {
        direct(scene);
        scene.headroom_db = Some(20.0 * 2f64.log10());
    });
    for ((clipped, exact), power) in clipped.iter().zip(signals(direct)).zip([1.0, 1001.0]) {
        let full_scale = 2.0 * f64::sqrt(power / 2.0);
        let limited = |part: f64| (part / full_scale).clamp(-1.0, 1.0);
        let want = exact.mapv(|x| Complex64::new(limited(x.re), limited(x.im)));
        assert_close(clipped, &want, 0.501 / 127.5);
        // 4.55% of a Gaussian lies beyond two standard deviations.
        let share = clipped.iter().filter(|x| x.re.abs() == 1.0).count() as f64 / SAMPLES as f64;
        assert_abs_diff_eq!(share, 0.0455, epsilon = 0.003);
    }
}

#[test]
fn a_slice_of_dvbt_has_scattered_and_continual_pilots() {
    let [wave, _] = signals(|scene| scene.transmitter = Transmitter::DvbtSlice);
    assert_abs_diff_eq!(power(&wave), 1.0, epsilon = 0.015);
    let carrier = |symbol: usize, bin: i32| {
        let body = wave.slice(s![symbol * 1152 + 128..]).slice(s![..1024]).to_owned();
        tone(&body, f64::from(bin) / 1024.0)
    };
    // Pilots are real, and 64-QAM never is.
    let is_pilot = |symbol, bin| carrier(symbol, bin).im.abs() < 1e-5;
    let continual = (-450..=450).filter(|&bin| is_pilot(0, bin) && is_pilot(1, bin)).count();
    assert!((12..36).contains(&continual), "{continual} of 901, where 2.6% are due");
    assert!((-447..=450).step_by(12).all(|bin| is_pilot(1, bin)));
}

#[test]
fn the_ideal_scene_has_none_of_these_faults() {
    let faulty = scene(|scene| {
        (scene.offset, scene.tuner_offset_hz) = (500, 3.0);
        (scene.antenna_errors_db, scene.headroom_db) = (Some(1.0), Some(7.0));
        scene.phase_noise = Some(PhaseNoise { rms_deg: 2.0, corner_hz: 100.0 });
        scene.impulses = Some(Impulses { level_db: 35.0, rate_hz: 200.0, length_s: 4e-5 });
        scene.spur = Some(Spur { offset_hz: 1e5, level_db: 15.0 });
    });
    assert_eq!(faulty.ideal(), scene(|_| {}));
}

#[test]
fn faults_out_of_range_are_refused() {
    let says = |change: fn(&mut Scene), text| {
        let error = scene(change).signals().unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    };
    says(|scene| scene.offset = i64::MIN, "offset");
    says(|scene| scene.tuner_offset_hz = f64::NAN, "tuner");
    says(|scene| scene.antennas = Antenna::line(5000), "limit");
    says(|scene| scene.antennas = vec![Antenna { x: f64::NAN, y: 0.0 }], "finite");
    says(|scene| scene.targets = vec!["1,0,0,0,400".parse::<Echo>().unwrap()], "bearing");
    says(|scene| scene.phase_noise = Some(PhaseNoise { rms_deg: 2.0, corner_hz: 0.0 }), "corner");
    says(
        |scene| scene.impulses = Some(Impulses { level_db: 0.0, rate_hz: 1e3, length_s: 1e-2 }),
        "overlap",
    );
}
