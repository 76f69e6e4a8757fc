//! The simulated scene obeys its formula and its levels.

use std::f64::consts::{PI, TAU};

use ambfunc::ErrorKind;
use ambfunc::ndarray::{Array1, s};
use ambfunc::num_complex::{Complex32, Complex64};
use ambfunc::scene::{Echo, Neighbour, Scene, Transmitter, Wind};
use approx::assert_abs_diff_eq;

use crate::support::assert_close;

pub const SAMPLES: usize = 100_000;

/// Only the noise, changed by `change`.
pub fn scene(change: impl FnOnce(&mut Scene)) -> Scene {
    let mut scene = Scene::default();
    scene.samples = SAMPLES as u64;
    scene.direct_db = None;
    scene.clutter_db = None;
    scene.targets = vec![];
    change(&mut scene);
    scene
}

pub fn signals(change: impl FnOnce(&mut Scene)) -> [Array1<Complex64>; 2] {
    let (reference, surveillance) = scene(change).signals().unwrap();
    [reference, surveillance]
        .map(|signal| signal.mapv(|Complex32 { re, im }| Complex64::new(re.into(), im.into())))
}

/// The mean of `later[n + lag]·conj(earlier[n])`.
pub fn correlation(
    later: &Array1<Complex64>,
    earlier: &Array1<Complex64>,
    lag: usize,
) -> Complex64 {
    later.iter().skip(lag).zip(earlier).map(|(a, b)| a * b.conj()).sum::<Complex64>()
        / SAMPLES as f64
}

pub fn power(signal: &Array1<Complex64>) -> f64 {
    correlation(signal, signal, 0).re
}

#[test]
fn echoes_and_the_direct_signal_follow_the_formula_across_chunks() {
    let [_, noise] = signals(|_| {});
    let targets = [Echo::new(7, 300.5, 20.0), Echo::new(9000, -1e6, 0.0)];
    let [reference, surveillance] =
        signals(|scene| (scene.direct_db, scene.targets) = (Some(40.0), targets.into()));
    for n in 0..SAMPLES {
        let echo = |lag: usize, hertz: f64| {
            n.checked_sub(lag).map_or(Complex64::ZERO, |sent| reference[sent])
                * Complex64::cis(TAU * hertz * n as f64 / 2.048e6)
        };
        let want = 100.0 * reference[n] + 10.0 * echo(7, 300.5) + echo(9000, -1e6) + noise[n];
        assert_abs_diff_eq!(surveillance[n], want, epsilon = 2e-4);
    }
}

#[test]
fn the_noise_is_white_gaussian_and_independent_of_the_reference() {
    let [reference, noise] = signals(|_| {});
    assert_abs_diff_eq!(power(&noise), 1.0, epsilon = 0.015);
    // Gaussian noise has E|x|⁴ = 2.
    assert_abs_diff_eq!(power(&(&noise * &noise)), 2.0, epsilon = 0.06);
    assert!(
        correlation(&noise, &noise, 1).norm() < 0.015
            && correlation(&noise, &reference, 0).norm() < 0.015
    );
    let [noisy, _] = signals(|scene| scene.reference_snr_db = Some(20.0));
    assert_abs_diff_eq!(power(&(noisy - reference)), 0.01, epsilon = 1.5e-4);
}

#[test]
fn clutter_has_its_level_and_stays_within_its_lags() {
    let [reference, surveillance] =
        signals(|scene| (scene.clutter_db, scene.clutter_lags) = (Some(30.0), 5));
    assert_abs_diff_eq!(power(&surveillance), 1001.0, epsilon = 20.0);
    let within: f64 =
        (1..=5).map(|lag| correlation(&surveillance, &reference, lag).norm_sqr()).sum();
    assert_abs_diff_eq!(within, 1000.0, epsilon = 30.0);
    assert!(
        [0, 6, 7].iter().all(|&lag| correlation(&surveillance, &reference, lag).norm_sqr() < 0.1)
    );
}

#[test]
fn each_transmitter_has_unit_power_and_its_own_structure() {
    let [white, fm, ofdm] =
        [Transmitter::Noise, Transmitter::Fm, Transmitter::Ofdm].map(|transmitter| {
            let [reference, _] = signals(|scene| scene.transmitter = transmitter);
            assert_abs_diff_eq!(power(&reference), 1.0, epsilon = 0.015);
            reference
        });
    assert!(correlation(&white, &white, 1).norm() < 0.015);

    assert!(fm.iter().all(|sample| (sample.norm() - 1.0).abs() < 1e-6));
    let hertz = Array1::from_iter(
        fm.windows(2).into_iter().map(|pair| (pair[1] / pair[0]).arg() / TAU * 2.048e6),
    );
    assert_abs_diff_eq!(hertz.std(0.0), 30e3, epsilon = 3e3);

    for start in [0, 2552, 20 * 2552] {
        assert_eq!(ofdm.slice(s![start..start + 504]), ofdm.slice(s![start + 2048..start + 2552]));
    }
}

/// The discrete Fourier transform at `turns` a sample, over the number of samples.
pub fn tone(signal: &Array1<Complex64>, turns: f64) -> Complex64 {
    let terms = signal.indexed_iter().map(|(n, x)| x * Complex64::cis(-TAU * turns * n as f64));
    terms.sum::<Complex64>() / signal.len() as f64
}

/// An OFDM reference at any time within its symbol 3, from that symbol's Fourier series.
fn symbol_3(reference: &Array1<Complex64>) -> impl Fn(f64) -> Complex64 {
    const START: usize = 3 * 2552 + 504;
    let body = reference.slice(s![START..START + 2048]).to_owned();
    let series: Vec<_> =
        (-768..=768).map(|k| f64::from(k) / 2048.0).map(|f| (f, tone(&body, f))).collect();
    move |time| {
        series.iter().map(|(f, c)| c * Complex64::cis(TAU * f * (time - START as f64))).sum()
    }
}

/// Samples of symbol 3, on both sides of the end of the first chunk.
fn within_symbol_3() -> impl Iterator<Item = usize> {
    (7850..10_100).step_by(13)
}

#[test]
fn a_fractional_lag_samples_the_wave_between_its_samples() {
    let [_, noise] = signals(|_| {});
    for skew in [0.3, -0.5, -7.25] {
        let [reference, surveillance] = signals(|scene| {
            scene.transmitter = Transmitter::Ofdm;
            scene.direct_db = Some(20.0);
            scene.skew = skew;
            scene.targets = vec![Echo::new(40.7, 0.0, 0.0)];
        });
        let wave = symbol_3(&reference);
        for n in within_symbol_3() {
            let want = 10.0 * wave(n as f64 - skew) + wave(n as f64 - 40.7) + noise[n];
            assert_abs_diff_eq!(surveillance[n], want, epsilon = 3e-3);
        }
    }
}

#[test]
fn a_moving_echo_has_the_delay_and_the_phase_of_its_range() {
    const LIGHT: f64 = 299_792_458.0;
    let [_, noise] = signals(|_| {});
    let mut echo = Echo::new(60, 4000.0, 0.0);
    echo.acceleration_mps2 = 3e5;
    let [reference, surveillance] = signals(|scene| {
        scene.transmitter = Transmitter::Ofdm;
        scene.moving = true;
        scene.targets = vec![echo];
    });
    let wave = symbol_3(&reference);
    let wavelength = LIGHT / 200e6;
    for n in within_symbol_3() {
        let time = n as f64 / 2.048e6;
        let metres = -4000.0 * wavelength * time + 3e5 * time * time / 2.0;
        let lag = 60.0 + metres / LIGHT * 2.048e6;
        let want = wave(n as f64 - lag) * Complex64::cis(-TAU * metres / wavelength) + noise[n];
        // It has moved 0.15 lags. A delay is up to 64 samples old, which is 0.001 lags.
        assert_abs_diff_eq!(surveillance[n], want, epsilon = 6e-3);
    }
}

#[test]
fn one_scatterer_spreads_over_the_lags_as_a_sinc() {
    let [reference, surveillance] = signals(|scene| {
        scene.clutter_db = Some(40.0);
        scene.scatterers = Some(1);
    });
    let gains: Vec<_> =
        (0..66).map(|lag| correlation(&surveillance, &reference, lag).norm() / 100.0).collect();
    let pair = |lag: usize| gains[lag] + gains[lag + 1];
    let below = (0..65).max_by(|&a, &b| pair(a).total_cmp(&pair(b))).unwrap();
    let fraction = gains[below + 1] / pair(below);
    assert!((0.02..0.98).contains(&fraction), "{fraction}");
    assert_abs_diff_eq!(gains[below], (PI * fraction).sin() / (PI * fraction), epsilon = 0.02);
}

#[test]
fn wind_has_its_level_and_the_correlation_of_its_spectrum() {
    let [_, noise] = signals(|_| {});
    let width_hz = 20e3;
    let [reference, surveillance] = signals(|scene| {
        scene.transmitter = Transmitter::Fm;
        scene.clutter_lags = 0;
        scene.wind = Some(Wind { level_db: 20.0, width_hz });
    });
    // With every path at lag 0, this is the sum of their gains.
    let gain = (surveillance - noise) / reference / 10.0;
    for lag in [0, 8, 16, 50] {
        let want = 1.0 / (1.0 + (TAU * width_hz * lag as f64 / 2.048e6).powi(2));
        assert_abs_diff_eq!(correlation(&gain, &gain, lag).re, want, epsilon = 0.08);
    }
}

#[test]
fn slow_wind_has_no_step_between_chunks() {
    let [_, noise] = signals(|_| {});
    let [reference, surveillance] = signals(|scene| {
        scene.transmitter = Transmitter::Fm;
        scene.clutter_lags = 0;
        scene.wind = Some(Wind { level_db: 40.0, width_hz: 10.0 });
    });
    let gain = (surveillance - noise) / reference / 100.0;
    // The RMS step is 2π·√2·width/fs, or 4.3e-5.
    let largest = gain.windows(2).into_iter().map(|g| (g[1] - g[0]).norm()).fold(0.0, f64::max);
    assert!((1e-5..2e-4).contains(&largest), "{largest}");
}

#[test]
fn each_receiver_adds_its_spike_and_its_image() {
    let perfect = signals(|scene| scene.reference_snr_db = Some(20.0));
    let faulty = signals(|scene| {
        scene.reference_snr_db = Some(20.0);
        scene.dc_db = Some(6.0);
        scene.iq_image_db = Some(-20.0);
    });
    for ((perfect, faulty), noise) in perfect.iter().zip(faulty).zip([0.1, 1.0]) {
        let added = faulty - perfect;
        let image = (added[1] - added[0]) / (perfect[1] - perfect[0]).conj();
        let spike = added[0] - image * perfect[0].conj();
        assert_abs_diff_eq!(image.norm(), 0.1, epsilon = 1e-5);
        assert_abs_diff_eq!(spike.norm(), noise * 10f64.powf(0.3), epsilon = 1e-5);
        assert_close(&added, &perfect.mapv(|x| image * x.conj() + spike), 1e-4);
    }
}

#[test]
fn each_station_lies_at_its_offset_and_only_the_wanted_one_has_echoes() {
    let with = |change: fn(&mut Scene)| {
        signals(|scene| {
            scene.transmitter = Transmitter::Fm;
            scene.direct_db = Some(0.0);
            scene.targets = vec![Echo::new(9, 50.0, 0.0)];
            scene.station_offset_hz = 300e3;
            change(scene);
        })
    };
    let [centred, _] = with(|scene| scene.station_offset_hz = 0.0);
    let alone = with(|_| {});
    for (n, sample) in alone[0].indexed_iter() {
        let want = centred[n] * Complex64::cis(TAU * 300e3 * n as f64 / 2.048e6);
        assert_abs_diff_eq!(*sample, want, epsilon = 1e-5);
    }
    let both = with(|scene| scene.neighbour = Some(Neighbour { offset_hz: -5e5, level_db: 10.0 }));
    let neighbour = &both[0] - &alone[0];
    assert_abs_diff_eq!(power(&neighbour), 10.0, epsilon = 1e-3);
    let hertz = correlation(&neighbour, &neighbour, 1).arg() / TAU * 2.048e6;
    assert_abs_diff_eq!(hertz, -500e3, epsilon = 5e3);
    assert_close(&(&both[1] - &alone[1]), &neighbour, 1e-4);
}

#[test]
fn the_ideal_scene_keeps_only_the_same_echoes_and_noise() {
    let echoes = |scene: &mut Scene| {
        scene.moving = true;
        scene.targets = vec![Echo::new(30.5, -900.0, 10.0)];
    };
    let real = scene(|scene| {
        echoes(scene);
        scene.direct_db = Some(40.0);
        scene.clutter_db = Some(30.0);
        scene.skew = -0.4;
        scene.reference_snr_db = Some(30.0);
        scene.wind = Some(Wind { level_db: 10.0, width_hz: 1.0 });
        scene.neighbour = Some(Neighbour { offset_hz: 1e5, level_db: 0.0 });
        scene.dc_db = Some(10.0);
        scene.iq_image_db = Some(-30.0);
    });
    let ideal = signals(|scene| *scene = real.ideal());
    for (got, want) in ideal.into_iter().zip(signals(echoes)) {
        assert_close(&got, &want, 1e-5);
    }
}

#[test]
fn dab_and_dvbt_have_the_structure_of_their_standards() {
    let [dab, dvbt] = [Transmitter::Dab, Transmitter::Dvbt].map(|transmitter| {
        let [wave, _] =
            signals(|scene| (scene.transmitter, scene.samples) = (transmitter, 393_216));
        assert_abs_diff_eq!(wave.mapv(|x| x.norm_sqr()).mean().unwrap(), 1.0, epsilon = 0.005);
        wave
    });
    // Each 96 ms open with the same null symbol and phase reference.
    assert!(dab.iter().take(2656).all(|sample| *sample == Complex64::ZERO));
    assert_eq!(dab.slice(s![..5208]), dab.slice(s![196_608..196_608 + 5208]));
    assert_ne!(dab[5208], dab[196_608 + 5208]);

    assert_eq!(dvbt.slice(s![..1024]), dvbt.slice(s![8192..9216]));
    let carrier = |symbol: usize, bin: f64| {
        tone(&dvbt.slice(s![symbol * 9216 + 1024..]).slice(s![..8192]).to_owned(), bin / 8192.0)
    };
    assert!(carrier(0, 3408.0).norm() > 1e-3 && carrier(0, 3409.0).norm() < 1e-6);
    assert_abs_diff_eq!(carrier(1, -3405.0), carrier(5, -3405.0), epsilon = 1e-6);
}

#[test]
fn the_seed_fixes_the_samples_whatever_the_length() {
    let busy = |seed, samples| {
        let mut scene = Scene::default();
        scene.seed = seed;
        scene.samples = samples;
        scene.signals().unwrap().1
    };
    assert_eq!(busy(5, 20_000).slice(s![..9_001]), busy(5, 9_001));
    assert_ne!(busy(5, 100), busy(6, 100));
}

#[test]
fn settings_out_of_range_are_refused() {
    let refusal = |change: fn(&mut Scene)| scene(change).signals().unwrap_err();
    assert!(refusal(|scene| scene.samples = 0).to_string().contains("no samples"));
    assert!(refusal(|scene| scene.sample_rate = f64::NAN).to_string().contains("sample rate"));
    assert!(refusal(|scene| scene.direct_db = Some(1e3)).to_string().contains("1000 dB"));
    assert!(refusal(|scene| scene.clutter_lags = usize::MAX).to_string().contains("limit"));
    assert!(
        refusal(|scene| scene.targets = vec![Echo::new(1, 2e6, 0.0)])
            .to_string()
            .contains("half the")
    );
    let says = |change, text| assert!(refusal(change).to_string().contains(text), "{text}");
    says(|scene| scene.skew = f64::NAN, "skew");
    says(|scene| scene.scatterers = Some(0), "scatterers");
    says(|scene| scene.station_offset_hz = 2e6, "station's offset");
    says(|scene| scene.wind = Some(Wind { level_db: 0.0, width_hz: 0.0 }), "width");
    says(|scene| scene.targets = vec!["1,0,0,nan".parse().unwrap()], "acceleration");
    says(|scene| (scene.moving, scene.targets) = (true, vec![Echo::new(0, 9.0, 0.0)]), "moves");
    assert_eq!(refusal(|scene| scene.samples = 1 << 35).kind(), ErrorKind::TooLarge);
}
