//! `ambfunc simulate`, for a passive radar.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use ambfunc::io::output::{OutputSet, StagedFile};
use ambfunc::scene::{
    Antenna, Echo, Impulses, Neighbour, PhaseNoise, Scene, Simulation, Spur, Transmitter, Wind,
};
use ambfunc::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::{TRUTH, has_truth_with, prepare_folder, read_antennas, read_json, stage_json};
use crate::flags::number;
use crate::output::print;

const METADATA: &str = "scene.sigmf-meta";
const SAMPLES: &str = "scene.sigmf-data";
const RECORDER: &str = "ambfunc simulate";

#[derive(clap::Args)]
pub struct PassiveFlags {
    /// An echo, and then any acceleration in m/s² and bearing in degrees; repeat it for more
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
    #[arg(long, value_name = "HZ,DB", allow_hyphen_values = true)]
    #[arg(value_parser = frequency_and_level)]
    neighbour: Option<(f64, f64)>,
    /// Several surveillance antennas: a line of N at half a wavelength, or a file of their
    /// positions in wavelengths, as N×1 or N×2
    #[arg(long, value_name = "N|FILE")]
    antennas: Option<OsString>,
    /// The bearing of the direct signal, from broadside
    #[arg(long, value_name = "DEG", default_value_t = Scene::default().transmitter_bearing_deg)]
    transmitter_bearing: f64,
    /// Give each surveillance channel a random phase, and a gain error of this RMS
    #[arg(long, value_name = "DB")]
    antenna_errors: Option<f64>,
    /// Let the waves come this much later in the surveillance channels, or earlier if negative
    #[arg(long, value_name = "SAMPLES", value_parser = number::integer, allow_hyphen_values = true)]
    #[arg(default_value_t = Scene::default().offset)]
    offset: i64,
    /// Shift everything in the surveillance channels up by this frequency
    #[arg(long, value_name = "HZ", value_parser = number::real, allow_hyphen_values = true)]
    #[arg(default_value_t = Scene::default().tuner_offset_hz)]
    tuner_offset: f64,
    /// Let each surveillance tuner's phase wander by this RMS
    #[arg(long, value_name = "DEG")]
    phase_noise: Option<f64>,
    /// The frequency at which the spectrum of that wander is 3 dB down
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = 100.0, requires = "phase_noise")]
    phase_noise_corner: f64,
    /// Add bursts of noise at this level to the surveillance channels
    #[arg(long, value_name = "DB")]
    impulses: Option<f64>,
    /// The mean number of bursts in a second
    #[arg(long, value_name = "HZ", value_parser = number::positive)]
    #[arg(default_value_t = 200.0, requires = "impulses")]
    impulse_rate: f64,
    /// The length of each burst
    #[arg(long, value_name = "S", default_value_t = 40e-6, requires = "impulses")]
    impulse_length: f64,
    /// Add a carrier to the surveillance channels, this far above the middle and at this level
    #[arg(long, value_name = "HZ,DB", allow_hyphen_values = true)]
    #[arg(value_parser = frequency_and_level)]
    spur: Option<(f64, f64)>,
    /// Make the station twice as wide, so that a soft filter folds it into the band's edges
    #[arg(long)]
    aliased: bool,
    /// Record 8 bits, which clip this far over the RMS of I or Q. 12 is right, and 7 clips 2.5%
    #[arg(long, value_name = "DB")]
    headroom: Option<f64>,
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

fn frequency_and_level(text: &str) -> Result<(f64, f64), &'static str> {
    let parse = || {
        let (hertz, level) = text.split_once(',')?;
        Some((number::real(hertz.trim()).ok()?, level.trim().parse().ok()?))
    };
    parse().ok_or("write HZ,DB, as in -500k,10")
}

impl PassiveFlags {
    fn scene(&self) -> Result<Scene> {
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
        scene.neighbour =
            self.neighbour.map(|(offset_hz, level_db)| Neighbour { offset_hz, level_db });
        if let Some(name) = &self.antennas {
            scene.antennas = match name.to_str().and_then(|text| text.parse::<u16>().ok()) {
                Some(0) => {
                    return Err(Error::new(
                        ErrorKind::InvalidInput,
                        "--antennas must be at least 1",
                    ));
                }
                Some(count) => Antenna::line(count.into()),
                None => read_antennas(name)?,
            };
        }
        scene.transmitter_bearing_deg = self.transmitter_bearing;
        scene.antenna_errors_db = self.antenna_errors;
        scene.offset = self.offset;
        scene.tuner_offset_hz = self.tuner_offset;
        let corner_hz = self.phase_noise_corner;
        scene.phase_noise = self.phase_noise.map(|rms_deg| PhaseNoise { rms_deg, corner_hz });
        let [rate_hz, length_s] = [self.impulse_rate, self.impulse_length];
        scene.impulses = self.impulses.map(|level_db| Impulses { level_db, rate_hz, length_s });
        scene.spur = self.spur.map(|(offset_hz, level_db)| Spur { offset_hz, level_db });
        scene.aliased = self.aliased;
        scene.headroom_db = self.headroom;
        if let Some(seconds) = self.seconds {
            scene.samples = (seconds * self.sample_rate).round() as u64;
        }
        if !self.targets.is_empty() {
            scene.targets.clone_from(&self.targets);
        }
        Ok(if self.ideal { scene.ideal() } else { scene })
    }
}

pub fn run(flags: &PassiveFlags, folder: &Path) -> Result<()> {
    let scene = flags.scene()?;
    let simulation = scene.simulate()?;
    let truth = truth(&scene);
    let is_simulated = read_json(&folder.join(METADATA))["global"]["core:recorder"] == RECORDER;
    let has_truth = has_truth_with(folder, "transmitter");
    prepare_folder(
        folder,
        &[(SAMPLES, is_simulated), (METADATA, is_simulated), (TRUTH, has_truth)],
    )?;
    let mut files = OutputSet::default();
    let described = [
        stage_json(&folder.join(TRUTH), &truth)?,
        stage_json(&folder.join(METADATA), &metadata(&scene))?,
    ];
    let is_8_bit = scene.headroom_db.is_some();
    files.join(stage_samples(&folder.join(SAMPLES), simulation, is_8_bit)?.finish());
    described.into_iter().for_each(|file| files.join(file.finish()));
    files.commit()?;
    if flags.json { print::json(&truth) } else { print::result(summary(&scene, folder)) }
}

/// Writes the channels interleaved, as `cu8` or `cf32_le`.
fn stage_samples(path: &Path, mut simulation: Simulation, is_8_bit: bool) -> Result<StagedFile> {
    let mut file = StagedFile::create(path)?;
    let mut bytes = Vec::new();
    while let Some(channels) = simulation.next_chunk() {
        bytes.clear();
        let samples = (0..channels[0].len()).flat_map(|n| channels.iter().map(move |x| x[n]));
        for part in samples.flat_map(|sample| [sample.re, sample.im]) {
            if is_8_bit {
                bytes.push((127.5 * (part + 1.0)).round() as u8);
            } else {
                bytes.extend(part.to_le_bytes());
            }
        }
        file.write_all(&bytes)?;
    }
    Ok(file)
}

fn metadata(scene: &Scene) -> Value {
    json!({
        "global": {
            "core:version": "1.2.0",
            "core:datatype": if scene.headroom_db.is_some() { "cu8" } else { "cf32_le" },
            "core:num_channels": scene.channel_count(),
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
    let is_array = !scene.antennas.is_empty();
    for (index, target) in scene.targets.iter().enumerate() {
        let entry = &mut truth["targets"][index];
        entry["range_m"] = scene.range_m(target).into();
        entry["range_rate_mps"] = scene.range_rate_mps(target).into();
        if is_array {
            entry["bearing_deg"] = target.bearing_deg.into();
        }
    }
    if is_array {
        truth["transmitter_bearing_deg"] = scene.transmitter_bearing_deg.into();
    }
    if scene.antenna_errors_db.is_some() {
        let gains = scene.antenna_gains().into_iter().map(|gain| json!([gain.re, gain.im]));
        truth["antenna_gains"] = gains.collect();
    }
    truth
}

fn summary(scene: &Scene, folder: &Path) -> String {
    let samples = scene.samples;
    let seconds = scene.samples as f64 / scene.sample_rate;
    let recording = format!(
        "{}: {} channels of {samples} samples, {seconds:.3} s",
        folder.join(METADATA).display(),
        scene.channel_count()
    );
    let targets = scene.targets.iter().map(|target @ Echo { lag, doppler_hz, level_db, .. }| {
        let bearing = if scene.antennas.is_empty() {
            String::new()
        } else {
            format!(", {:+}°", target.bearing_deg)
        };
        format!(
            "\ntarget at lag {lag} ({:.2} km), {doppler_hz:+} Hz{bearing}, {level_db:+} dB",
            scene.range_m(target) / 1e3
        )
    });
    std::iter::once(recording).chain(targets).collect()
}
