//! FM whose programme pauses or fades, on receivers with DC and with tuners that differ.

use std::f64::consts::TAU;

use ambfunc::ndarray::{Array1, Axis};
use ambfunc::num_complex::Complex64;
use ambfunc::pipeline::{Outputs, Plan, Results, Settings, Task};
use ambfunc::{Device, Input};

use crate::oracle;

once_on_each_device! {
    a_pause_adds_nothing_to_the_cost_of_a_tuners_offset,
    an_offset_is_refined_with_more_taps_than_one_filter_has,
    a_pause_adds_little_to_the_cost_of_phase_noise,
    a_fade_is_not_taken_for_a_tuners_offset,
    a_stronger_station_does_not_hide_a_pause,
}

/// One second is one frame.
const RATE: usize = 250_000;
const ECHO_LAG: usize = 40;
const ECHO_HZ: f64 = 69.0;
/// Over the noise's.
const ECHO_AMPLITUDE: f64 = 0.1;
/// At worst all that is in quadrature goes with the phase noise, which is half of the echo.
const HALF_DB: f64 = 3.0;

#[derive(Clone, Copy, Default)]
struct Site {
    station_hz: f64,
    offset_hz: f64,
    phase_noise_deg: f64,
    /// The lag and the amplitude of one more path, beside a direct signal of 180.
    path: (usize, Complex64),
    /// The amplitude of a carrier 110 kHz off the centre in the reference, over the station's.
    neighbour: f64,
    taps: Option<usize>,
}

/// Noise of RMS 1 with a first-order spectrum. Its `corner` is in cycles a sample.
fn first_order(samples: usize, corner: f64, seed: u64) -> Array1<f64> {
    let mut values = oracle::noise(samples, seed).mapv(|draw| draw.re);
    let pole = (-TAU * corner).exp();
    values.accumulate_axis_inplace(Axis(0), |earlier, value| *value += pole * earlier);
    &values / values.std(0.0)
}

fn tone(hertz: f64, n: usize) -> Complex64 {
    Complex64::cis(TAU * hertz * n as f64 / RATE as f64)
}

/// Holds the echo to a loss against theory. `loudness` is given the time in seconds.
fn assert_loss(device: &Device, loudness: fn(f64) -> f64, site: Site, loss_db: f64) {
    let Site { station_hz, offset_hz, phase_noise_deg, path, neighbour, taps } = site;
    let programme = first_order(RATE, 0.012, 1);
    let step = |n: usize| TAU * 0.12 * programme[n] * loudness(n as f64 / RATE as f64);
    let mut phases = Array1::from_shape_fn(RATE, step);
    phases.accumulate_axis_inplace(Axis(0), |earlier, phase| *phase += earlier);
    let sent = |n: usize| Complex64::cis(phases[n]) * tone(station_hz, n);
    let beside = |n: usize| neighbour * tone(110e3, n) + Complex64::new(0.0, 0.05);
    let reference = Array1::from_shape_fn(RATE, |n| sent(n) + beside(n));

    let wander = first_order(RATE, 3e-4, 2) * phase_noise_deg.to_radians();
    // Each part is uniform within ±1/2.
    let noise = oracle::noise(RATE, 3) * 6f64.sqrt();
    let surveillance = Array1::from_shape_fn(RATE, |n| {
        let late = |lag: usize| n.checked_sub(lag).map_or(Complex64::ZERO, sent);
        let clutter = 180.0 * late(0) + Complex64::new(0.0, 50.0) * late(3) + path.1 * late(path.0);
        let heard = clutter + ECHO_AMPLITUDE * late(ECHO_LAG) * tone(ECHO_HZ, n);
        heard * tone(offset_hz, n) * Complex64::cis(wander[n]) + noise[n] + 12.0
    });

    let settings = Settings::radar(320.0, 120e3).frames(None).sample_rate(250e3).carrier(98e6);
    let mut settings = settings.bandwidth((neighbour > 0.0).then_some(180e3));
    if let Some(taps) = taps {
        settings = settings.cancel(taps);
    }
    let inputs = [&reference, &surveillance].map(Input::from);
    let outputs = Outputs::default().targets(true);
    let mut plan = Plan::on(device, Task::Caf, &settings, outputs, &inputs).unwrap();
    let Results { targets, report, .. } = plan.run(&inputs).unwrap();
    let echo = targets.iter().find(|target| target.col == ECHO_LAG).expect("the echo is listed");
    let theory_db = 10.0 * (ECHO_AMPLITUDE.powi(2) * RATE as f64 / 1.5).log10();
    let snr_db = echo.power_db - echo.noise_db.unwrap();
    assert!(
        theory_db - snr_db < loss_db && (echo.doppler_hz.unwrap() - ECHO_HZ).abs() < 0.5,
        "{echo:?}"
    );
    assert!((report.findings.tuner_offset_hz.unwrap() - offset_hz).abs() < 0.005, "{report:?}");
}

fn short_pause(seconds: f64) -> f64 {
    f64::from(!(0.4..0.5).contains(&seconds))
}

fn a_pause_adds_nothing_to_the_cost_of_a_tuners_offset(device: &Device) {
    for loudness in [short_pause, |seconds| f64::from(seconds > 0.4)] {
        for offset_hz in [4.0, -0.03] {
            assert_loss(device, loudness, Site { offset_hz, ..Site::default() }, 1.0);
        }
    }
}

fn an_offset_is_refined_with_more_taps_than_one_filter_has(device: &Device) {
    // The echo lies among the taps, but a fit to the whole frame spares its Doppler shift.
    let site = Site { offset_hz: 4.0, taps: Some(1024), ..Site::default() };
    assert_loss(device, |seconds| f64::from(seconds > 0.4), site, 1.0);
}

fn a_pause_adds_little_to_the_cost_of_phase_noise(device: &Device) {
    let site = Site { offset_hz: -3.0, phase_noise_deg: 1.5, ..Site::default() };
    assert_loss(device, short_pause, site, HALF_DB);
}

fn a_stronger_station_does_not_hide_a_pause(device: &Device) {
    let site = Site { phase_noise_deg: 1.5, neighbour: 4.0, ..Site::default() };
    assert_loss(device, short_pause, site, HALF_DB);
}

fn a_fade_is_not_taken_for_a_tuners_offset(device: &Device) {
    // The strong path turns the phase at lag 0 by a radian, and the far one needs many taps.
    for (lag, amplitude) in [(0, 0.0), (4, 350.0), (150, 100.0)] {
        let site =
            Site { station_hz: 300.0, path: (lag, Complex64::I * amplitude), ..Site::default() };
        assert_loss(device, |seconds| (1.0 - 1.25 * seconds).max(0.0), site, 1.0);
    }
}
