//! `ambfunc simulate fmcw`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ambfunc::io::output::{ArrayWriter, Pages};
use ambfunc::scene::{FmcwScene, FmcwTarget};
use ambfunc::{AnyArray, ElementType, Order, Result, Scalar};
use serde_json::{Value, json};

use super::{TRUTH, has_truth_with, prepare_folder, read_antennas, stage_json};
use crate::flags::number;
use crate::output::print;

const CUBE: &str = "cube.npy";
const DIMS: &str = "samples,chirps,rx,tx,frames";

/// Write an FMCW radar's cube of samples × chirps × rx × tx × frames instead
///
/// Levels are powers in dB over the noise, in one sample of one channel.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Example:\n  ambfunc simulate fmcw -o cube --rx 4 --tx 2 --target 12.5,-3,-15,20"
)]
pub struct FmcwFlags {
    /// The folder for cube.npy and truth.json
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// A target's range, range rate, level and bearing; repeat it for more
    /// [default: 12.5,-3,-15,20 and 30,5.5,-20,-35]
    #[arg(long = "target", value_name = "M,M/S,DB,DEG", allow_hyphen_values = true)]
    targets: Vec<FmcwTarget>,
    /// The samples of each chirp
    #[arg(long, value_name = "N", value_parser = number::count)]
    #[arg(default_value_t = FmcwScene::default().samples)]
    samples: usize,
    /// The chirps of each transmitter in a frame
    #[arg(long, value_name = "N", value_parser = number::count)]
    #[arg(default_value_t = FmcwScene::default().chirps)]
    chirps: usize,
    /// The number of receivers
    #[arg(long, value_name = "N", value_parser = number::count)]
    #[arg(default_value_t = FmcwScene::default().rx)]
    rx: usize,
    /// The number of transmitters, which take turns
    #[arg(long, value_name = "N", value_parser = number::count)]
    #[arg(default_value_t = FmcwScene::default().tx)]
    tx: usize,
    /// The number of frames
    #[arg(long, value_name = "N", value_parser = number::count)]
    #[arg(default_value_t = FmcwScene::default().frames)]
    frames: usize,
    /// Samples a second
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = FmcwScene::default().sample_rate)]
    sample_rate: f64,
    /// How fast the frequency rises, or falls if it is negative
    #[arg(long, value_name = "HZ/S", value_parser = number::real, allow_hyphen_values = true)]
    #[arg(default_value_t = FmcwScene::default().sweep_slope)]
    sweep_slope: f64,
    /// The frequency at the middle of a chirp's samples
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = FmcwScene::default().carrier)]
    carrier: f64,
    /// Chirps a second of each transmitter
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = FmcwScene::default().prf)]
    prf: f64,
    /// Frames a second
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = FmcwScene::default().frame_rate)]
    frame_rate: f64,
    /// Chooses the noise
    #[arg(long, value_name = "N")]
    #[arg(default_value_t = FmcwScene::default().seed)]
    seed: u64,
    /// Each channel's position in wavelengths, as N×1 or N×2 [default: a line at half a wavelength]
    #[arg(long, value_name = "FILE")]
    antennas: Option<OsString>,
    /// Print the truth as one JSON object
    #[arg(long)]
    json: bool,
}

impl FmcwFlags {
    fn scene(&self) -> Result<FmcwScene> {
        let mut scene = FmcwScene::default();
        scene.samples = self.samples;
        scene.chirps = self.chirps;
        scene.rx = self.rx;
        scene.tx = self.tx;
        scene.frames = self.frames;
        scene.sample_rate = self.sample_rate;
        scene.sweep_slope = self.sweep_slope;
        scene.carrier = self.carrier;
        scene.prf = self.prf;
        scene.frame_rate = self.frame_rate;
        scene.seed = self.seed;
        if let Some(name) = &self.antennas {
            scene.antennas = read_antennas(name)?;
        }
        if !self.targets.is_empty() {
            scene.targets.clone_from(&self.targets);
        }
        Ok(scene)
    }
}

pub fn run(flags: &FmcwFlags) -> Result<()> {
    let scene = flags.scene()?;
    let folder = &flags.output;
    let frames = scene.simulate()?;
    let is_simulated = has_truth_with(folder, "chirps");
    prepare_folder(folder, &[(CUBE, is_simulated), (TRUTH, is_simulated)])?;
    let truth = truth(&scene);
    let truth_file = stage_json(&folder.join(TRUTH), &truth)?;
    let mut cube = ArrayWriter::create(
        folder.join(CUBE),
        ElementType::complex(Scalar::F32),
        &[scene.samples, scene.chirps, scene.rx, scene.tx],
        Pages::Streamed { expected: Some(scene.frames as u64) },
        Order::ColumnMajor,
    )?;
    for frame in frames {
        cube.append(&AnyArray::from(&frame?))?;
    }
    let mut files = cube.finish()?;
    files.join(truth_file.finish());
    files.commit()?;
    if flags.json { print::json(&truth) } else { print::result(summary(&scene, folder)) }
}

/// The settings, with each target's Doppler and its position at the first sample.
fn truth(scene: &FmcwScene) -> Value {
    let mut truth = json!(scene);
    truth["dims"] = DIMS.into();
    for (index, target) in scene.targets.iter().enumerate() {
        let entry = &mut truth["targets"][index];
        let (sin, cos) = target.bearing_deg.to_radians().sin_cos();
        entry["doppler_hz"] = scene.doppler_hz(target).into();
        entry["x_m"] = (target.range_m * sin).into();
        entry["y_m"] = (target.range_m * cos).into();
    }
    truth
}

fn summary(scene: &FmcwScene, folder: &Path) -> String {
    let FmcwScene { samples, chirps, rx, tx, frames, .. } = scene;
    let cube =
        format!("{}: {samples}×{chirps}×{rx}×{tx}×{frames}, {DIMS}", folder.join(CUBE).display());
    let targets = scene.targets.iter().map(|target| {
        let FmcwTarget { range_m, range_rate_mps, level_db, bearing_deg, .. } = target;
        format!(
            "\ntarget at {range_m} m, {range_rate_mps:+} m/s, {bearing_deg:+}°, {level_db:+} dB"
        )
    });
    std::iter::once(cube).chain(targets).collect()
}
