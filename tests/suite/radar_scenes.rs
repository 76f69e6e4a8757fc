//! Small versions of the scenes of `benches/radar.py`, held to its goals.

use ambfunc::ndarray::Array2;
use ambfunc::pipeline::{Findings, MapInfo, Outputs, Plan, Results, Settings, Target, Task};
use ambfunc::scene::{Echo, Neighbour, Scene, Transmitter, Wind};
use ambfunc::{Device, Window};

once_on_each_device! {
    dab_with_a_receivers_faults,
    dab_with_a_strong_echo,
    fm_in_wind,
    fm_beside_a_stronger_station,
    dvbt_with_fast_echoes,
    a_clean_scene_is_not_harmed,
    far_clutter_is_found_past_a_gap,
    a_strong_echo_leaves_no_ghosts,
}

/// One frame's map and targets.
pub struct View {
    info: MapInfo,
    pub power: Array2<f64>,
    pub targets: Vec<Target>,
    pub findings: Findings,
}

impl View {
    pub fn of(device: &Device, scene: &Scene, settings: &Settings) -> Self {
        let (reference, surveillance) = scene.signals().unwrap();
        let inputs = [(&reference).into(), (&surveillance).into()];
        let settings =
            settings.clone().frames(None).sample_rate(scene.sample_rate).carrier(scene.carrier);
        let outputs = Outputs::default().targets(true);
        let mut plan = Plan::on(device, Task::Caf, &settings, outputs, &inputs).unwrap();
        let Results { map, targets, report, .. } = plan.run(&inputs).unwrap();
        let power = map.unwrap().to_complex().mapv(|z| z.norm_sqr()).into_dimensionality().unwrap();
        Self { info: plan.info().unwrap().clone(), power, targets, findings: report.findings }
    }

    /// Whether a cell lies within three bins and `lags` of where an echo is in the frame's middle.
    fn is_near(&self, scene: &Scene, echo: &Echo, (row, col): (usize, usize), lags: f64) -> bool {
        let MapInfo { axes, sample_rate: Some(rate), carrier: Some(carrier), .. } = self.info
        else {
            panic!("the map has units")
        };
        let seconds = scene.samples as f64 / scene.sample_rate;
        let delay = echo.lag / scene.sample_rate - echo.doppler_hz / carrier * seconds / 2.0;
        let hertz = axes.bin(row) as f64 * axes.bin_width_hz(rate);
        (axes.lag(col) as f64 - delay * rate).abs() <= lags
            && (hertz - echo.doppler_hz).abs() * seconds <= 3.0
    }

    pub fn targets_near(
        &self,
        scene: &Scene,
        echo: &Echo,
        lags: f64,
    ) -> impl Iterator<Item = &Target> {
        self.targets
            .iter()
            .filter(move |target| self.is_near(scene, echo, (target.row, target.col), lags))
    }

    /// The peak over the map's noise.
    pub fn snr_db(&self, scene: &Scene, echo: &Echo) -> f64 {
        let mut cells: Vec<_> = self.power.iter().copied().collect();
        cells.sort_by(f64::total_cmp);
        let noise = cells[cells.len() / 2] / std::f64::consts::LN_2;
        let near =
            self.power.indexed_iter().filter(|&(cell, _)| self.is_near(scene, echo, cell, 2.0));
        10.0 * (near.map(|(_, &power)| power).fold(0.0, f64::max) / noise).log10()
    }
}

pub struct Goal {
    mean_loss_db: f64,
    others: usize,
    is_against_theory: bool,
}

fn assert_goal(device: &Device, scene: &Scene, radar: &Settings, goal: Goal) {
    let mut other = scene.clone();
    other.seed += 1;
    other.skew = -scene.skew;
    for scene in [scene, &other] {
        assert_goal_once(device, scene, radar, &goal);
    }
}

pub fn assert_goal_once(device: &Device, scene: &Scene, radar: &Settings, goal: &Goal) -> View {
    let view = View::of(device, scene, radar);
    let Settings { nblock, block_len, nfft, max_doppler, max_range, tune, bandwidth, .. } =
        view.info.settings;
    let sizes = Settings::default().nblock(nblock).block_len(block_len).nfft(nfft);
    let plain = sizes.max_doppler(max_doppler).max_range(max_range).tune(tune).bandwidth(bandwidth);
    let plain = plain.keystone(view.info.settings.keystone);
    let ideal = (!goal.is_against_theory)
        .then(|| View::of(device, &scene.ideal(), &plain.window(Window::Hann)));

    let mut losses = Vec::new();
    for echo in &scene.targets {
        let theory_db = echo.level_db + 10.0 * (scene.samples as f64 / 1.5).log10();
        let ideal_db = ideal.as_ref().map_or(theory_db, |ideal| ideal.snr_db(scene, echo));
        losses.push(ideal_db - view.snr_db(scene, echo));
        assert_eq!(view.targets_near(scene, echo, 3.0).count(), 1, "{echo:?}: {:#?}", view.targets);
    }
    let mean_loss_db = losses.iter().sum::<f64>() / losses.len() as f64;
    assert!(mean_loss_db <= goal.mean_loss_db && losses.iter().all(|&db| db <= 4.0), "{losses:?}");
    assert!(view.targets.len() <= scene.targets.len() + goal.others, "{:#?}", view.targets);
    view
}

pub fn against_ideal(mean_loss_db: f64, others: usize) -> Goal {
    Goal { mean_loss_db, others, is_against_theory: false }
}

pub fn scene(transmitter: Transmitter, sample_rate: f64, carrier: f64, seconds: f64) -> Scene {
    let mut scene = Scene::default();
    scene.transmitter = transmitter;
    scene.sample_rate = sample_rate;
    scene.carrier = carrier;
    scene.samples = (seconds * sample_rate) as u64;
    scene.direct_db = Some(45.0);
    scene.reference_snr_db = Some(60.0);
    scene.scatterers = Some(30);
    scene.skew = 0.4;
    scene.moving = true;
    scene
}

fn dab() -> Scene {
    let mut scene = scene(Transmitter::Dab, 2.048e6, 222e6, 0.25);
    scene.targets = vec![Echo::new(82.3, 89.0, -24.0), Echo::new(160.6, -118.0, -30.0)];
    scene
}

fn dab_with_a_receivers_faults(device: &Device) {
    let mut scene = dab();
    scene.dc_db = Some(20.0);
    scene.iq_image_db = Some(-30.0);
    assert_goal(device, &scene, &Settings::radar(200.0, 30e3), against_ideal(1.5, 2));
}

fn dab_with_a_strong_echo(device: &Device) {
    let mut scene = dab();
    scene.skew = -0.5;
    scene.targets[0].level_db = -5.0;
    assert_goal(device, &scene, &Settings::radar(200.0, 30e3), against_ideal(1.5, 4));
}

fn a_clean_scene_is_not_harmed(device: &Device) {
    assert_goal(device, &dab().ideal(), &Settings::radar(200.0, 30e3), against_ideal(0.3, 1));
}

fn far_clutter_is_found_past_a_gap(device: &Device) {
    let mut scene = dab();
    let ideal = View::of(device, &scene, &Settings::radar(200.0, 30e3));
    scene.targets.push(Echo::new(600.0, 0.0, 20.0));
    let view = View::of(device, &scene, &Settings::radar(200.0, 30e3));
    let echo = &scene.targets[0];
    let loss_db = ideal.snr_db(&scene, echo) - view.snr_db(&scene, echo);
    assert!(loss_db < 0.5, "{loss_db} dB with {:?} taps", view.info.settings.cancel);
}

fn a_strong_echo_leaves_no_ghosts(device: &Device) {
    let mut scene = scene(Transmitter::Fm, 240e3, 98e6, 1.0);
    scene.clutter_lags = 24;
    // Near the map's first lag, near its last row, and in the middle.
    for (lag, hertz) in [(5.0, 60.3), (70.0, 147.0), (56.0, 85.0)] {
        scene.targets = vec![Echo::new(lag, hertz, -5.0)];
        let targets = View::of(device, &scene, &Settings::radar(150.0, 120e3)).targets;
        assert_eq!(targets.len(), 1, "{lag}, {hertz}: {targets:#?}");
    }
}

fn fm_in_wind(device: &Device) {
    let mut scene = scene(Transmitter::Fm, 240e3, 98e6, 1.0);
    scene.clutter_lags = 24;
    scene.wind = Some(Wind { level_db: 15.0, width_hz: 0.15 });
    scene.targets = vec![Echo::new(56.4, 85.0, -24.0), Echo::new(32.0, -59.0, -29.0)];
    assert_goal(device, &scene, &Settings::radar(150.0, 120e3), against_ideal(1.5, 1));
}

fn fm_beside_a_stronger_station(device: &Device) {
    let mut scene = scene(Transmitter::Fm, 1.2e6, 98e6, 0.5);
    scene.direct_db = Some(30.0);
    scene.clutter_db = Some(20.0);
    scene.dc_db = Some(5.0);
    scene.station_offset_hz = 300e3;
    scene.neighbour = Some(Neighbour { offset_hz: -200e3, level_db: 10.0 });
    scene.targets = vec![Echo::new(168.0, 69.0, -28.0), Echo::new(340.0, -46.0, -32.0)];
    let radar = Settings::radar(150.0, 120e3).tune(300e3).bandwidth(200e3);
    assert_goal(device, &scene, &radar, against_ideal(2.0, 2));
}

/// At this low carrier the echoes cross as many cells as airliners do in a whole second.
fn dvbt_with_fast_echoes(device: &Device) {
    let mut scene = scene(Transmitter::Dvbt, 8e6, 75e6, 0.125);
    scene.direct_db = Some(40.0);
    scene.clutter_db = Some(30.0);
    scene.targets = vec![Echo::new(140.0, 500.0, -32.0), Echo::new(200.0, -800.0, -32.0)];
    let goal = Goal { mean_loss_db: 3.0, others: 6, is_against_theory: true };
    assert_goal(device, &scene, &Settings::radar(900.0, 9e3), goal);
}
