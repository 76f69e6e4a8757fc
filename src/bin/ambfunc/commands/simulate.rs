//! `ambfunc simulate`

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use ambfunc::internal::{OutputSet, StagedFile};
use ambfunc::scene::{Echo, Neighbour, Scene, Simulation, Transmitter, Wind};
use ambfunc::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use crate::Outcome;
use crate::flags::number;
use crate::output::print;

const METADATA: &str = "scene.sigmf-meta";
const SAMPLES: &str = "scene.sigmf-data";
const TRUTH: &str = "truth.json";
const RECORDER: &str = "ambfunc simulate";

/// Write a simulated two-channel SigMF recording, and the truth about it
///
/// Channel 0 is the reference and channel 1 the surveillance signal. Levels are powers in dB over
/// the surveillance noise, in one sample.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Examples:
  ambfunc simulate -o scene --transmitter fm --target 40,-62.5,-20 --seconds 5
  ambfunc simulate -o real --transmitter dab --skew 0.3 --scatterers 60 --moving --dc 25"
)]
pub struct Arguments {
    /// The folder for scene.sigmf-meta, scene.sigmf-data and truth.json
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// An echo, with any acceleration in m/s² as a fourth number; repeat it for more
    /// [default: 40,62.5,-20 and 170,-125,-35]
    #[arg(long = "target", value_name = "LAG,HZ,DB", allow_hyphen_values = true)]
    targets: Vec<Echo>,
    /// The length [default: one standard frame, 1014×2048 samples]
    #[arg(long, value_name = "S")]
    seconds: Option<f64>,
    /// The kind of signal
    #[arg(long, value_enum, default_value_t = Scene::default().transmitter)]
    transmitter: Transmitter,
    /// Chooses the signal, the clutter and the noise
    #[arg(long, value_name = "N", default_value_t = Scene::default().seed)]
    seed: u64,
    /// Samples a second
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = Scene::default().sample_rate)]
    sample_rate: f64,
    /// The frequency at the middle of the band
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = Scene::default().carrier)]
    carrier: f64,
    /// The level of the direct signal, or none
    #[arg(long, value_name = "DB", default_value = "50", value_parser = level)]
    direct: Level,
    /// The level of all clutter together, or none
    #[arg(long, value_name = "DB", default_value = "35", value_parser = level)]
    clutter: Level,
    /// Clutter lies at the lags from 1 to this one
    #[arg(long, value_name = "N", default_value_t = Scene::default().clutter_lags)]
    clutter_lags: usize,
    /// Add noise to the reference, this far below it [default: a clean reference]
    #[arg(long, value_name = "DB")]
    reference_snr: Option<f64>,
    /// The lag of the direct signal, which may be a fraction or negative
    #[arg(long, value_name = "SAMPLES", default_value_t = Scene::default().skew)]
    skew: f64,
    /// Make the clutter this many paths between the samples [default: one at each whole lag]
    #[arg(long, value_name = "N")]
    scatterers: Option<usize>,
    /// Let each echo's lag follow its Doppler
    #[arg(long)]
    moving: bool,
    /// Add clutter that drifts, at this level
    #[arg(long, value_name = "DB")]
    wind: Option<f64>,
    /// The Doppler over which that clutter's spectrum falls by a factor e
    #[arg(long, value_name = "HZ", default_value_t = 0.3, requires = "wind")]
    wind_width: f64,
    /// Add a DC spike to each channel, this far over its noise
    #[arg(long, value_name = "DB")]
    dc: Option<f64>,
    /// Add each channel's mirror image to it, with this gain, such as -30
    #[arg(long, value_name = "DB")]
    iq_image: Option<f64>,
    /// Put the station this far above the carrier
    #[arg(long, value_name = "HZ", value_parser = number::real, allow_hyphen_values = true)]
    #[arg(default_value_t = Scene::default().station_offset_hz)]
    station_offset: f64,
    /// Add a second station, this far above the carrier and this much stronger than the first
    #[arg(long, value_name = "HZ,DB", value_parser = neighbour, allow_hyphen_values = true)]
    neighbour: Option<Neighbour>,
    /// Write only a clean reference, and the same echoes in the same noise
    #[arg(long)]
    ideal: bool,
    /// Print the truth as one JSON object
    #[arg(long)]
    json: bool,
}

/// An alias, so that clap takes `None` for a value and not for a missing flag.
type Level = Option<f64>;

fn level(text: &str) -> Result<Level, &'static str> {
    if text == "none" {
        Ok(None)
    } else {
        text.parse().map(Some).or(Err("give a number of dB, or none"))
    }
}

fn neighbour(text: &str) -> Result<Neighbour, &'static str> {
    let parse = || {
        let (hertz, level) = text.split_once(',')?;
        let offset_hz = number::real(hertz.trim()).ok()?;
        Some(Neighbour { offset_hz, level_db: level.trim().parse().ok()? })
    };
    parse().ok_or("write HZ,DB, as in -500k,10")
}

impl Arguments {
    fn scene(&self) -> Scene {
        let mut scene = Scene::default();
        scene.sample_rate = self.sample_rate;
        scene.carrier = self.carrier;
        scene.seed = self.seed;
        scene.transmitter = self.transmitter;
        scene.direct_db = self.direct;
        scene.reference_snr_db = self.reference_snr;
        scene.clutter_db = self.clutter;
        scene.clutter_lags = self.clutter_lags;
        scene.skew = self.skew;
        scene.scatterers = self.scatterers;
        scene.moving = self.moving;
        scene.wind = self.wind.map(|level_db| Wind { level_db, width_hz: self.wind_width });
        scene.dc_db = self.dc;
        scene.iq_image_db = self.iq_image;
        scene.station_offset_hz = self.station_offset;
        scene.neighbour = self.neighbour;
        if let Some(seconds) = self.seconds {
            scene.samples = (seconds * self.sample_rate).round() as u64;
        }
        if !self.targets.is_empty() {
            scene.targets.clone_from(&self.targets);
        }
        if self.ideal { scene.ideal() } else { scene }
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let scene = arguments.scene();
    let folder = &arguments.output;
    let simulation = scene.simulate()?;
    let truth = truth(&scene);
    fs::create_dir_all(folder).map_err(|error| {
        Error::from(error).about("cannot make this folder").about(folder.display())
    })?;
    refuse_other_recording(folder)?;
    let mut files = OutputSet::default();
    let described = [
        stage_json(&folder.join(TRUTH), &truth)?,
        stage_json(&folder.join(METADATA), &metadata(&scene))?,
    ];
    files.join(stage_samples(&folder.join(SAMPLES), simulation)?.finish());
    described.into_iter().for_each(|file| files.join(file.finish()));
    files.commit()?;

    if arguments.json { print::json(&truth) } else { print::result(summary(&scene, folder)) }?;
    Ok(Outcome::Done)
}

/// Only an earlier simulation may be replaced.
fn refuse_other_recording(folder: &Path) -> Result<()> {
    let metadata = fs::read(folder.join(METADATA)).unwrap_or_default();
    let metadata: Value = serde_json::from_slice(&metadata).unwrap_or_default();
    let is_simulated = metadata["global"]["core:recorder"] == RECORDER;
    let truth = fs::read(folder.join(TRUTH)).unwrap_or_default();
    let truth: Value = serde_json::from_slice(&truth).unwrap_or_default();
    let has_our_truth = truth["seed"].is_u64() && truth["targets"].is_array();
    let files = [(SAMPLES, is_simulated), (METADATA, is_simulated), (TRUTH, has_our_truth)];
    for path in files.iter().filter(|(_, is_ours)| !is_ours).map(|(name, _)| folder.join(name)) {
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            let message = "this file is not of an earlier simulation: choose another folder";
            return Err(Error::new(ErrorKind::InvalidInput, message).about(path.display()));
        }
    }
    Ok(())
}

fn stage_samples(path: &Path, mut simulation: Simulation) -> Result<StagedFile> {
    let mut file = StagedFile::create(path)?;
    let mut parts = Vec::new();
    while let Some([reference, surveillance]) = simulation.next_chunk() {
        parts.clear();
        let pairs = reference.iter().zip(surveillance);
        parts.extend(pairs.map(|(r, s)| [r.re, r.im, s.re, s.im].map(f32::to_le_bytes)));
        file.write_all(parts.as_flattened().as_flattened())?;
    }
    Ok(file)
}

fn stage_json(path: &Path, value: &Value) -> Result<StagedFile> {
    let mut file = StagedFile::create(path)?;
    file.write_all(format!("{value:#}\n").as_bytes())?;
    Ok(file)
}

fn metadata(scene: &Scene) -> Value {
    json!({
        "global": {
            "core:version": "1.2.0",
            "core:datatype": "cf32_le",
            "core:num_channels": 2,
            "core:sample_rate": scene.sample_rate,
            "core:recorder": RECORDER,
            "core:description":
                "A simulated passive radar: reference, then surveillance. See truth.json.",
        },
        "captures": [{ "core:sample_start": 0, "core:frequency": scene.carrier }],
        "annotations": [],
    })
}

/// The settings, with each target also in physical units.
fn truth(scene: &Scene) -> Value {
    let mut truth = json!(scene);
    for (index, target) in scene.targets.iter().enumerate() {
        let entry = &mut truth["targets"][index];
        entry["range_m"] = scene.range_m(target).into();
        entry["range_rate_mps"] = scene.range_rate_mps(target).into();
    }
    truth
}

fn summary(scene: &Scene, folder: &Path) -> String {
    let samples = scene.samples;
    let seconds = scene.samples as f64 / scene.sample_rate;
    let recording = format!(
        "{}: 2 channels of {samples} samples, {seconds:.3} s",
        folder.join(METADATA).display()
    );
    let targets = scene.targets.iter().map(|target @ Echo { lag, doppler_hz, level_db, .. }| {
        format!(
            "\ntarget at lag {lag} ({:.2} km), {doppler_hz:+} Hz, {level_db:+} dB",
            scene.range_m(target) / 1e3
        )
    });
    std::iter::once(recording).chain(targets).collect()
}
