//! The faults of cheap receivers, and echoes that are slow, masked or accelerating.

use ambfunc::ndarray::{Array1, ArrayD, Axis, stack};
use ambfunc::num_complex::Complex64;
use ambfunc::pipeline::{Findings, Outputs, Plan, Settings, Task};
use ambfunc::scene::{Echo, Impulses, PhaseNoise, Scene, Spur, Transmitter, Wind};
use ambfunc::{Device, Input};

use crate::oracle;
use crate::radar_scenes::{View, against_ideal, assert_goal_once, scene};

once_on_each_device! {
    a_clean_frame_passes_the_repairs_unchanged,
    a_tuners_offset_and_phase_noise_are_removed,
    fast_phase_noise_is_followed_in_shorter_runs,
    a_large_wander_is_reported,
    phase_noise_on_a_strong_station_is_not_taken_for_impulses,
    impulses_are_blanked,
    a_spur_is_notched,
    aliased_band_edges_are_left_out,
    faults_that_come_together_are_repaired,
    phase_noise_behind_a_notch_is_not_taken_for_impulses,
    a_notch_adds_little_to_the_cost_of_fast_phase_noise,
    each_channel_is_repaired_by_itself,
    clipping_is_reported,
    pilots_are_not_taken_for_an_iq_image,
    taps_slide_only_where_the_clutter_moves,
    weak_echoes_beside_a_strong_one_are_listed,
    accelerating_echoes_are_found,
}

const PHASE_NOISE: PhaseNoise = PhaseNoise { rms_deg: 2.0, corner_hz: 100.0 };
const IMPULSES: Impulses = Impulses { level_db: 35.0, rate_hz: 200.0, length_s: 40e-6 };
const SPUR: Spur = Spur { offset_hz: 37.2e3, level_db: 15.0 };

fn television() -> Scene {
    let mut scene = scene(Transmitter::DvbtSlice, 8e6 / 7.0, 600e6, 0.25);
    scene.station_offset_hz = 437.0;
    scene.direct_db = Some(40.0);
    scene.clutter_db = Some(30.0);
    scene.clutter_lags = 30;
    scene.targets = vec![Echo::new(45.7, 166.0, -26.0), Echo::new(80.0, -282.0, -30.0)];
    scene
}

fn fm() -> Scene {
    let mut scene = scene(Transmitter::Fm, 250e3, 98e6, 1.0);
    scene.direct_db = Some(40.0);
    scene.clutter_db = Some(30.0);
    scene.clutter_lags = 8;
    scene.targets = vec![Echo::new(37.5, 69.0, -24.0), Echo::new(66.7, -149.0, -28.0)];
    scene
}

fn radar(scene: &Scene) -> Settings {
    Settings::radar(320.0, 100.0 * 3e8 / scene.sample_rate)
}

/// Holds the `scene` to a mean loss, and returns what was found in it.
fn repaired(device: &Device, scene: &Scene, loss_db: f64) -> Findings {
    assert_goal_once(device, scene, &radar(scene), &against_ideal(loss_db, 1)).findings
}

fn assert_near(got: Option<f64>, want: f64, tolerance: f64) {
    assert!((got.unwrap() - want).abs() <= tolerance, "{got:?} is not {want}");
}

fn a_clean_frame_passes_the_repairs_unchanged(device: &Device) {
    for mut scene in [television(), fm()] {
        // Between two samples, the edges of OFDM's symbols would not cancel.
        (scene.skew, scene.scatterers) = (0.0, None);
        let with = View::of(device, &scene, &radar(&scene));
        let without = View::of(device, &scene, &radar(&scene).follow_phase(false).excise(false));
        assert!(with.power == without.power, "{:?}", with.findings);
        let Findings { clipped, phase_noise_deg, blanked, notched, .. } = with.findings;
        assert_eq!([clipped, phase_noise_deg, blanked, notched], [Some(0.0); 4]);
        assert_near(with.findings.tuner_offset_hz, 0.0, 0.01);
    }
}

fn a_tuners_offset_and_phase_noise_are_removed(device: &Device) {
    let mut scene = television();
    scene.tuner_offset_hz = -23.0;
    scene.phase_noise = Some(PHASE_NOISE);
    let findings = repaired(device, &scene, 1.0);
    assert_near(findings.tuner_offset_hz, -23.0, 0.1);
    assert_near(findings.phase_noise_deg, 2.0, 0.4);
}

fn fast_phase_noise_is_followed_in_shorter_runs(device: &Device) {
    // Runs of 32 samples would leave as much of it as there is noise, which costs 3 dB.
    let mut scene = television();
    (scene.samples, scene.direct_db) = (1 << 20, Some(46.0));
    scene.phase_noise = Some(PhaseNoise { rms_deg: 3.0, corner_hz: 200.0 });
    assert_near(repaired(device, &scene, 2.0).phase_noise_deg, 3.0, 0.6);
}

fn a_large_wander_is_reported(device: &Device) {
    let mut scene = fm();
    scene.direct_db = Some(25.0);
    scene.clutter_db = Some(15.0);
    scene.phase_noise = Some(PhaseNoise { rms_deg: 30.0, corner_hz: 10.0 });
    assert_near(repaired(device, &scene, 2.0).phase_noise_deg, 30.0, 6.0);
}

fn phase_noise_on_a_strong_station_is_not_taken_for_impulses(device: &Device) {
    let mut scene = fm();
    // Between two samples, the taps could not cancel 70 dB.
    (scene.skew, scene.scatterers, scene.reference_snr_db) = (0.0, None, None);
    scene.direct_db = Some(70.0);
    scene.targets = vec![Echo::new(30.0, 150.0, -10.0)];
    scene.phase_noise = Some(PhaseNoise { rms_deg: 3.0, corner_hz: 10.0 });
    scene.seed = 2;
    let view = View::of(device, &scene, &Settings::radar(300.0, 72e3));
    assert_near(view.findings.blanked, 0.0, 0.02);
    assert_eq!(view.targets_near(&scene, &scene.targets[0], 3.0).count(), 1);
}

fn impulses_are_blanked(device: &Device) {
    let mut scene = television();
    scene.impulses = Some(IMPULSES);
    let findings = repaired(device, &scene, 1.0);
    // The bursts themselves take 0.8% of the time.
    assert_near(findings.blanked, 0.018, 0.01);
    assert_eq!(findings.notched, Some(0.0));
}

fn a_spur_is_notched(device: &Device) {
    let mut scene = television();
    scene.spur = Some(SPUR);
    let findings = repaired(device, &scene, 1.0);
    assert_near(findings.notched, 0.006, 0.004);
}

fn aliased_band_edges_are_left_out(device: &Device) {
    let mut scene = television();
    scene.aliased = true;
    assert_near(repaired(device, &scene, 1.5).notched, 0.15, 0.05);
}

fn faults_that_come_together_are_repaired(device: &Device) {
    let [mut broadcast, mut folded, mut narrow] = [television(), television(), fm()];
    (broadcast.phase_noise, broadcast.spur) = (Some(PHASE_NOISE), Some(SPUR));
    (folded.phase_noise, folded.aliased) = (Some(PHASE_NOISE), true);
    (narrow.tuner_offset_hz, narrow.spur) = (3.0, Some(SPUR));
    for mut scene in [broadcast, folded, narrow] {
        scene.impulses = Some(IMPULSES);
        repaired(device, &scene, 2.0);
    }
}

fn phase_noise_behind_a_notch_is_not_taken_for_impulses(device: &Device) {
    let mut scene = television();
    (scene.phase_noise, scene.aliased) = (Some(PHASE_NOISE), true);
    assert_eq!(repaired(device, &scene, 1.5).blanked, Some(0.0));
}

fn a_notch_adds_little_to_the_cost_of_fast_phase_noise(device: &Device) {
    let mut scene = fm();
    scene.direct_db = Some(45.0);
    scene.phase_noise = Some(PhaseNoise { rms_deg: 2.5, corner_hz: 150.0 });
    let snr_db = |scene: &Scene| {
        let view = View::of(device, scene, &radar(scene));
        (view.snr_db(scene, &scene.targets[0]) + view.snr_db(scene, &scene.targets[1])) / 2.0
    };
    let alone_db = snr_db(&scene);
    scene.spur = Some(Spur { offset_hz: 3e3, level_db: 5.0 });
    let cost_db = alone_db - snr_db(&scene);
    assert!(cost_db < 0.4, "{cost_db}");
    // At worst all that is in quadrature goes, which is half of an echo.
    repaired(device, &scene, 3.0);
}

#[test]
fn phase_noise_is_not_reported_unless_it_was_looked_for() {
    let mut scene = fm();
    scene.phase_noise = Some(PHASE_NOISE);
    let findings = View::of(&Device::cpu(), &scene, &radar(&scene).cancel(None)).findings;
    assert_eq!(findings.phase_noise_deg, None);
}

fn each_channel_is_repaired_by_itself(device: &Device) {
    let [mut sparking, mut mistuned] = [fm(), fm()];
    sparking.impulses = Some(IMPULSES);
    mistuned.tuner_offset_hz = 5.0;
    let [(reference, first), (_, second)] = [&sparking, &mistuned].map(|s| s.signals().unwrap());
    let both = stack(Axis(1), &[first.view(), second.view()]).unwrap();
    let settings = radar(&sparking).cancel(16).frames(None).sample_rate(250e3).carrier(98e6);
    let run = |surveillance: Input<'_>| {
        let inputs = [(&reference).into(), surveillance];
        let plan = Plan::on(device, Task::Caf, &settings, Outputs::default(), &inputs);
        plan.unwrap().run(&inputs).unwrap()
    };
    let together = run((&both).into());
    assert_near(together.report.findings.tuner_offset_hz, 5.0, 0.05);
    assert!(together.report.findings.blanked.unwrap() > 0.008);
    let maps = together.map.unwrap().to_complex();
    for (channel, signal) in [&first, &second].into_iter().enumerate() {
        let alone = run(signal.into()).map.unwrap().to_complex();
        let energy = |cells: ArrayD<Complex64>| cells.mapv(|cell| cell.norm_sqr()).sum();
        let error = (energy(&maps.index_axis(Axis(2), channel) - &alone) / energy(alone)).sqrt();
        // Rounding is relative to the direct signal, which is 40 dB over the residue.
        assert!(error < 1e-3, "channel {channel}: {error}");
    }
}

#[test]
fn what_is_excised_does_not_count_as_cancelled() {
    let (_, station) = fm().signals().unwrap();
    let dead = oracle::single(&oracle::noise(station.len(), 1));
    let inputs = [&dead, &station].map(Input::from);
    let settings = Settings::default().nblock(200).ncell(4).cancel(8).excise(true);
    let mut plan = Plan::new(Task::Caf, &settings, Outputs::default(), &inputs).unwrap();
    let report = plan.run(&inputs).unwrap().report;
    assert!(
        report.findings.notched > Some(0.01) && report.cancelled_db.unwrap() < 0.1,
        "{report:?}"
    );
}

fn clipping_is_reported(device: &Device) {
    let mut scene = television();
    // A Gaussian exceeds 2.24 standard deviations for 2.5% of the time, and 4 for 0.006%.
    for (headroom_db, share, tolerance) in [(7.0, 0.025, 0.006), (12.0, 0.0, 0.001)] {
        scene.headroom_db = Some(headroom_db);
        assert_near(View::of(device, &scene, &radar(&scene)).findings.clipped, share, tolerance);
    }
}

fn pilots_are_not_taken_for_an_iq_image(device: &Device) {
    let mut scene = television();
    scene.station_offset_hz = 0.0;
    let plain = Settings::default().nblock(256).block_len(1024).ncell(4);
    for seed in 0..4 {
        scene.seed = seed;
        let [with, without] = [true, false].map(|is_on| {
            View::of(device, &scene, &plain.clone().remove_dc(true).balance_iq(is_on)).power
        });
        assert!(with == without, "seed {seed}");
    }
}

#[test]
fn hardly_any_pattern_of_pilots_passes_for_an_iq_image() {
    // A period that is its own conjugate backwards has real carriers, as pilots are.
    let signal = |seed| {
        let draws = oracle::noise(1024, seed);
        Array1::from_shape_fn(8192, |n| draws[n % 1024] + draws[(8192 - n) % 1024].conj())
    };
    let (plain, example) = (Settings::default().nblock(8).ncell(2), signal(0));
    let mut plans = [true, false].map(|is_on| {
        let inputs = [&example; 2].map(Input::from);
        Plan::new(Task::Caf, &plain.clone().balance_iq(is_on), Outputs::default(), &inputs).unwrap()
    });
    // One pattern in 2500 exceeds 4 standard errors, and one in 120 exceeds 4/√2 of them.
    let is_changed = |signal: &Array1<Complex64>| {
        let [with, without] = plans
            .each_mut()
            .map(|plan| plan.run(&[signal; 2].map(Input::from)).unwrap().map.unwrap().to_complex());
        with != without
    };
    let changed = (0..1000).map(signal).filter(is_changed).count();
    assert!(changed <= 2, "{changed}");
}

fn taps_slide_only_where_the_clutter_moves(device: &Device) {
    let mut scene = fm();
    scene.targets = vec![Echo::new(5.0, 3.0, -28.0), Echo::new(70.0, -1.2, -28.0)];
    repaired(device, &scene, 1.0);

    // What is left of the tuners' difference is no moving clutter.
    for hertz in [3.0, 0.04] {
        scene.tuner_offset_hz = hertz;
        assert!(repaired(device, &scene, 1.0).phase_noise_deg.unwrap() < 0.1);
    }

    let mut scene = fm();
    scene.wind = Some(Wind { level_db: -5.0, width_hz: 0.3 });
    repaired(device, &scene, 1.0);
}

fn weak_echoes_beside_a_strong_one_are_listed(device: &Device) {
    let mut scene = television();
    let weak = [(66.0, 220.0), (51.0, 200.0), (60.0, 160.0)];
    scene.targets = weak.map(|(lag, hertz)| Echo::new(lag, hertz, -31.0)).into();
    scene.targets.push(Echo::new(60.0, 200.0, -6.0));
    let view = View::of(device, &scene, &radar(&scene));
    for echo in &scene.targets {
        assert_eq!(
            view.targets_near(&scene, echo, 1.5).count(),
            1,
            "{echo:?}: {:#?}",
            view.targets
        );
    }
    assert!(view.targets.len() <= scene.targets.len() + 1, "{:#?}", view.targets);
}

fn accelerating_echoes_are_found(device: &Device) {
    let mut scene = television();
    // In a quarter of a second these drift by 12 and 20 Doppler cells.
    scene.targets[0].acceleration_mps2 = 96.0;
    scene.targets[1].acceleration_mps2 = -160.0;
    let targets = View::of(device, &scene, &radar(&scene).max_acceleration(200.0)).targets;
    assert_eq!(targets.len(), 2, "{targets:#?}");
    for (target, echo) in targets.iter().zip(&scene.targets) {
        assert_near(target.acceleration_mps2, echo.acceleration_mps2, 17.0);
        let drift_hz = -echo.acceleration_mps2 * scene.carrier / 299_792_458.0 * 0.125;
        assert_near(target.doppler_hz, echo.doppler_hz + drift_hz, 2.0);
        let theory_db = echo.level_db + 10.0 * (scene.samples as f64 / 1.5).log10();
        assert_near(Some(target.power_db - target.noise_db.unwrap()), theory_db, 2.5);
    }
}
