//! `ambfunc demo`

use std::path::{Path, PathBuf};
use std::time::Instant;

use ambfunc::internal::refuse_foreign_file;
use ambfunc::io::output::{OutputSet, Pages, stage_array};
use ambfunc::ndarray::Array1;
use ambfunc::num_complex::Complex32;
use ambfunc::pipeline::{
    DeviceChoice, MapInfo, Outputs, Plan, Report, Results, Settings, Target, Task,
};
use ambfunc::scene::{self, Scene, Transmitter};
use ambfunc::{Device, Error, ErrorKind, FftChoice, Order, Result, Window};
use serde::Serialize;

use crate::Outcome;
use crate::flags::JsonFlag;
use crate::flags::settings::{Running, SettingFlags};
use crate::output::frame_log::Calendar;
use crate::output::print;
use crate::output::products::{Names, ProductLayout, Products};

/// What is written to the output folder, beside the maps' descriptions.
const FILES: [&str; 8] = [
    "reference.npy",
    "surveillance.npy",
    "map.npy",
    "map.png",
    "cancelled.npy",
    "cancelled.png",
    "radar.npy",
    "radar.png",
];

/// Simulate a radar scene, find its echoes, and check the numbers
///
/// The direct signal buries two echoes until it is cancelled. Where there is a GPU, the cuFFT
/// path is checked too. Then `radar` gets a scene with the faults of a real radio.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ambfunc demo -o demo")]
pub struct Arguments {
    /// Keep the two signals, and the maps and pictures before and after cancellation
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    settings: SettingFlags<Running>,
}

#[derive(Serialize)]
struct Summary {
    /// Of the plain map.
    #[serde(flatten)]
    report: Report,
    runs: Vec<Trial>,
    radar: Trial,
}

#[derive(Serialize)]
struct Trial {
    name: String,
    report: Report,
    echoes: Vec<Sighting>,
}

#[derive(Serialize)]
struct Sighting {
    planted: scene::Echo,
    found: Option<Target>,
}

struct Demo {
    scene: Scene,
    reference: Array1<Complex32>,
    surveillance: Array1<Complex32>,
}

/// What a radio hears of a DAB station.
fn real_scene() -> Scene {
    let mut scene = Scene::default();
    scene.transmitter = Transmitter::Dab;
    scene.samples = 1 << 20;
    scene.skew = 0.3;
    scene.scatterers = Some(60);
    scene.moving = true;
    scene.reference_snr_db = Some(60.0);
    scene.dc_db = Some(25.0);
    scene.iq_image_db = Some(-30.0);
    scene
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let started = Instant::now();
    let demo = Demo::new(Scene::default())?;
    let folder = arguments.output.as_deref();
    if let Some(folder) = folder {
        std::fs::create_dir_all(folder)
            .map_err(|error| Error::new(ErrorKind::Io, format!("{}: {error}", folder.display())))?;
        FILES.iter().try_for_each(|name| refuse_foreign_file(&folder.join(name)))?;
    }

    let Scene { sample_rate, carrier, clutter_lags, .. } = demo.scene;
    let plain = arguments.settings.settings().sample_rate(sample_rate).carrier(carrier).check(true);
    let cancelled = plain.clone().cancel(clutter_lags + 1).window(Window::Hann);
    let mut files = OutputSet::default();
    let mut runs = vec![
        demo.run(
            "Without cancellation",
            &plain,
            folder.map(|folder| folder.join("map")),
            &mut files,
        )?,
        demo.run(
            "With --cancel 64 --window hann",
            &cancelled,
            folder.map(|folder| folder.join("cancelled")),
            &mut files,
        )?,
    ];
    let Settings { device, precision, .. } = plain;
    let preset = Settings::radar(200.0, 40e3).sample_rate(sample_rate).carrier(carrier);
    let radar = Demo::new(real_scene())?.run(
        "radar --max-doppler 200 --max-range 40k",
        &preset.device(device).precision(precision),
        folder.map(|folder| folder.join("radar")),
        &mut files,
    )?;
    let gpu = if plain.device == DeviceChoice::Auto {
        Device::auto().to_string().parse()?
    } else {
        plain.device
    };
    if gpu != DeviceChoice::Cpu {
        let on_cufft = cancelled.device(gpu).fft(FftChoice::Cufft);
        runs.push(demo.run("The same with --fft cufft", &on_cufft, None, &mut files)?);
    }
    if let Some(folder) = folder {
        files.join(stage_array(folder.join("reference.npy"), &(&demo.reference).into())?);
        files.join(stage_array(folder.join("surveillance.npy"), &(&demo.surveillance).into())?);
    }
    files.commit()?;

    let is_right = runs.iter().all(|run| run.report.check.is_some_and(|check| check.passed))
        && runs[1..]
            .iter()
            .chain([&radar])
            .flat_map(|run| &run.echoes)
            .all(|echo| echo.found.is_some());
    if arguments.json.json {
        print::json(&Summary { report: runs[0].report.clone(), runs, radar })?;
    } else {
        print::result(demo.text(&runs, &radar, folder, started.elapsed().as_secs_f64()))?;
    }
    Ok(if is_right { Outcome::Done } else { Outcome::Mismatch })
}

impl Demo {
    fn new(scene: Scene) -> Result<Self> {
        let (reference, surveillance) = scene.signals()?;
        Ok(Self { scene, reference, surveillance })
    }

    /// Keeps the map and its picture under `stem`, if that is given.
    fn run(
        &self,
        name: &str,
        settings: &Settings,
        stem: Option<PathBuf>,
        files: &mut OutputSet,
    ) -> Result<Trial> {
        let mut outputs = Outputs::default();
        outputs.targets = true;
        outputs.db = stem.is_some();
        let signals = [(&self.reference).into(), (&self.surveillance).into()];
        let mut plan = Plan::new(Task::Caf, &settings.clone().frames(None), outputs, &signals)?;
        let frame = plan.run(&signals)?;
        let info = plan.info().expect("a CAF has a map");

        if let Some(stem) = stem {
            let [map, plot] = ["npy", "png"].map(|ending| Some(stem.with_extension(ending).into()));
            let layout = ProductLayout {
                info,
                shapes: Some(plan.shapes()),
                frames: None,
                map_element: plan.element(),
                precision: plan.report().precision,
                pages: Pages::Single,
                order: Order::default(),
                limits: None,
                title: name.into(),
                calendar: Calendar::Unknown,
                stop: Default::default(),
            };
            let mut products = Products::create(&Names { map, plot, ..Names::default() }, layout)?;
            products.add(&frame)?;
            files.join(products.finish()?);
        }
        let echoes = self
            .scene
            .targets
            .iter()
            .map(|&planted| Sighting { planted, found: self.find(planted, &frame, info) })
            .collect();
        Ok(Trial { name: name.into(), report: frame.report.clone(), echoes })
    }

    /// The detection within one cell of a planted echo.
    fn find(
        &self,
        planted: scene::Echo,
        frame: &Results,
        MapInfo { axes, .. }: &MapInfo,
    ) -> Option<Target> {
        let bin = planted.doppler_hz / axes.bin_width_hz(self.scene.sample_rate);
        let is_near = |found: &Target| {
            axes.lag(found.col).abs_diff(planted.lag as i64) <= 1
                && (axes.bin(found.row) as f64 - bin).abs() <= 1.0
        };
        frame.targets.iter().copied().find(is_near)
    }

    fn in_units(&self, Sighting { planted, found }: &Sighting) -> String {
        let place = |metres: f64, hertz: f64| format!("{:5.2} km, {hertz:+6.1} Hz", metres / 1e3);
        let listing = match *found {
            Some(Target { range_m: Some(metres), doppler_hz: Some(hertz), snr_db, .. }) => {
                format!("listed at {}, {snr_db:.1} dB over the noise", place(metres, hertz))
            }
            _ => "missed".into(),
        };
        format!(
            "  planted at {}: {listing}",
            place(self.scene.range_m(planted), planted.doppler_hz)
        )
    }

    fn text(&self, runs: &[Trial], radar: &Trial, folder: Option<&Path>, seconds: f64) -> String {
        let Scene { samples, sample_rate, direct_db, .. } = self.scene;
        let mut lines = vec![format!(
            "Scene: {samples} samples at {} MS/s. The direct signal is {} dB over the noise.",
            sample_rate / 1e6,
            direct_db.unwrap_or_default()
        )];
        for Trial { name, report, echoes } in runs {
            let removed =
                report.cancelled_db.map(|db| format!(", {db:.1} dB removed")).unwrap_or_default();
            lines.push(format!(
                "\n{name}: a {} map on {}{removed}",
                print::shape(&report.shape),
                report.device
            ));
            for Sighting { planted, found } in echoes {
                let found = found.map_or("not found".into(), |found| {
                    format!(
                        "found at lag {:3}, {:+6.1} Hz, {:.1} dB over the map's noise",
                        found.col,
                        found.doppler_hz.unwrap_or_default(),
                        found.snr_db
                    )
                });
                lines.push(format!(
                    "  planted at lag {:3}, {:+6.1} Hz, {} dB: {found}",
                    planted.lag, planted.doppler_hz, planted.level_db
                ));
            }
            lines.extend(report.check.map(|check| format!("  {check}")));
        }
        lines.push(format!(
            "\nThe same echoes of a DAB station, with fractional delays, a DC spike and an IQ \
             image.\nambfunc {} lists {} targets:",
            radar.name,
            radar.report.detections.unwrap_or_default()
        ));
        lines.extend(radar.echoes.iter().map(|sighting| self.in_units(sighting)));
        lines.push(match folder {
            Some(folder) => format!(
                "\nDone in {seconds:.1} s. The signals, the maps and their pictures are in {}.",
                folder.display()
            ),
            None => format!(
                "\nDone in {seconds:.1} s. Add -o DIR to keep the signals, the maps and their \
                 pictures."
            ),
        });
        lines.join("\n")
    }
}
