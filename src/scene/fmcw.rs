//! An FMCW radar with several receivers, and transmitters that take turns.

use std::f64::consts::TAU;
use std::str::FromStr;

use ndarray::{Array4, Array5, ShapeBuilder};
use num_complex::Complex32;
use serde::{Deserialize, Serialize};

use super::limits::{
    MAX_ANTENNAS, MAX_SAMPLES, require, require_antennas, require_bearing, require_level,
    require_positive,
};
use super::{Antenna, amplitude, is_default, parse_numbers};
use crate::array::zeros;
use crate::base::axes::SPEED_OF_LIGHT;
use crate::base::error::{Error, Result};
use crate::base::random::Random;

/// The most samples in one frame, which is in memory whole: 1 GiB.
const MAX_FRAME_SAMPLES: u64 = 1 << 27;

/// What an FMCW radar records: complex beat signals, as samples × chirps × rx × tx × frames.
///
/// The beat is transmit · conj(receive), with noise of power 1. A target adds
///
/// ```text
/// gain · exp(j2π · (2·range(t)/c · f + x·sin θ + y·cos θ))
/// t = frame/frame_rate + (chirp + tx/ntx)/prf + sample/sample_rate
/// ```
///
/// where `f` is the frequency that is being sent, and `x` and `y` are the position of the antenna
/// of channel `rx + nrx·tx`. So a receding target has a positive Doppler.
///
/// ```
/// use ambfunc::scene::{FmcwScene, FmcwTarget};
///
/// let mut scene = FmcwScene::default();
/// (scene.samples, scene.chirps, scene.frames) = (64, 16, 2);
/// scene.targets = vec![FmcwTarget::new(20.0, -4.0, -10.0, 30.0)];
/// assert_eq!(scene.cube()?.dim(), (64, 16, 4, 3, 2));
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FmcwScene {
    /// The samples of each chirp.
    pub samples: usize,
    /// The chirps of each transmitter in a frame.
    pub chirps: usize,
    /// The number of receivers.
    pub rx: usize,
    /// The number of transmitters. They take turns at even intervals.
    pub tx: usize,
    /// The number of frames. A longer scene starts with the frames of a shorter one.
    pub frames: usize,
    /// In samples a second.
    pub sample_rate: f64,
    /// In Hz a second. It is negative for a falling sweep.
    pub sweep_slope: f64,
    /// The frequency in Hz at the middle of a chirp's samples.
    pub carrier: f64,
    /// The chirps a second of each transmitter.
    pub prf: f64,
    /// In frames a second.
    pub frame_rate: f64,
    /// Chooses the noise.
    pub seed: u64,
    /// The virtual antenna of each channel. With none, they are a line at half a wavelength.
    #[serde(skip_serializing_if = "is_default")]
    pub antennas: Vec<Antenna>,
    /// The targets.
    pub targets: Vec<FmcwTarget>,
}

/// A point that moves along its line of sight. As text it is `M,M/S,DB` or `M,M/S,DB,BEARING`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FmcwTarget {
    /// Its distance at the first sample.
    pub range_m: f64,
    /// How fast that distance grows.
    pub range_rate_mps: f64,
    /// The power over the noise, in one sample of one channel.
    pub level_db: f64,
    /// Its direction, as [`Antenna`] counts it.
    pub bearing_deg: f64,
}

impl FmcwTarget {
    /// A target with these values of its fields.
    pub fn new(range_m: f64, range_rate_mps: f64, level_db: f64, bearing_deg: f64) -> Self {
        Self { range_m, range_rate_mps, level_db, bearing_deg }
    }

    /// Its distance some seconds after the first sample.
    pub fn range_at(&self, seconds: f64) -> f64 {
        self.range_m + self.range_rate_mps * seconds
    }
}

impl FromStr for FmcwTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match parse_numbers(text).as_deref() {
            Some(&[range, rate, level]) => Ok(Self::new(range, rate, level, 0.0)),
            Some(&[range, rate, level, bearing]) => Ok(Self::new(range, rate, level, bearing)),
            _ => Err(Error::invalid(format!(
                "{text:?} is not a target: write M,M/S,DB,DEG for its range, range rate, level and \
                 bearing, as in 12.5,-3,-15,20"
            ))),
        }
    }
}

impl Default for FmcwScene {
    /// A 77 GHz radar with twelve channels, which sees 50 m and ±9.7 m/s, and two targets.
    fn default() -> Self {
        Self {
            samples: 256,
            chirps: 128,
            rx: 4,
            tx: 3,
            frames: 4,
            sample_rate: 10e6,
            sweep_slope: 30e12,
            carrier: 77e9,
            prf: 10e3,
            frame_rate: 20.0,
            seed: 0,
            antennas: Vec::new(),
            targets: vec![
                FmcwTarget::new(12.5, -3.0, -15.0, 20.0),
                FmcwTarget::new(30.0, 5.5, -20.0, -35.0),
            ],
        }
    }
}

impl FmcwScene {
    /// The frames one after another, each as samples × chirps × rx × tx, column-major.
    ///
    /// # Errors
    /// If a setting is outside its range. An item is an error if its frame does not fit in memory.
    pub fn simulate(&self) -> Result<impl Iterator<Item = Result<Array4<Complex32>>>> {
        self.check()?;
        let shape = (self.samples, self.chirps, self.rx, self.tx).f();
        let mut noise = Random::new(self.seed);
        Ok((0..self.frames).map(move |frame| {
            let mut cells = zeros(self.frame_len())?;
            self.fill_frame(frame, &mut noise, &mut cells);
            Ok(Array4::from_shape_vec(shape, cells).expect("the cells fill the shape"))
        }))
    }

    /// All the frames, column-major.
    ///
    /// # Errors
    /// If a setting is outside its range, or the cube does not fit in memory.
    pub fn cube(&self) -> Result<Array5<Complex32>> {
        self.check()?;
        let mut cells = zeros(self.frame_len().saturating_mul(self.frames))?;
        let mut noise = Random::new(self.seed);
        for (frame, cells) in cells.chunks_mut(self.frame_len()).enumerate() {
            self.fill_frame(frame, &mut noise, cells);
        }
        let shape = (self.samples, self.chirps, self.rx, self.tx, self.frames).f();
        Ok(Array5::from_shape_vec(shape, cells).expect("the cells fill the shape"))
    }

    /// A target's phase advance from chirp to chirp, as a frequency. It may exceed half the `prf`.
    pub fn doppler_hz(&self, target: &FmcwTarget) -> f64 {
        2.0 * target.range_rate_mps * self.carrier / SPEED_OF_LIGHT
    }

    /// The range whose beat frequency is the sample rate.
    fn max_range_m(&self) -> f64 {
        SPEED_OF_LIGHT * self.sample_rate / (2.0 * self.sweep_slope.abs())
    }

    fn frame_len(&self) -> usize {
        self.samples * self.chirps * self.rx * self.tx
    }

    fn fill_frame(&self, frame: usize, noise: &mut Random, cells: &mut [Complex32]) {
        cells.fill_with(|| noise.gaussian());
        let line = Antenna::line(self.rx * self.tx);
        let antennas = if self.antennas.is_empty() { &line } else { &self.antennas };
        let channel_len = self.samples * self.chirps;
        for (tx, cells) in cells.chunks_mut(channel_len * self.rx).enumerate() {
            let start = frame as f64 / self.frame_rate + tx as f64 / self.tx as f64 / self.prf;
            for target in &self.targets {
                let beats: Vec<_> = (0..channel_len).map(|i| self.beat(target, start, i)).collect();
                let gain = amplitude(target.level_db) as f32;
                for (channel, antenna) in
                    cells.chunks_mut(channel_len).zip(&antennas[self.rx * tx..])
                {
                    let gain = antenna.steering(target.bearing_deg) * gain;
                    channel.iter_mut().zip(&beats).for_each(|(sum, beat)| *sum += beat * gain);
                }
            }
        }
    }

    /// A target's beat at the origin, `index` samples into chirps that begin at `start` seconds.
    fn beat(&self, target: &FmcwTarget, start: f64, index: usize) -> Complex32 {
        let chirp = (index / self.samples) as f64;
        let sample = (index % self.samples) as f64;
        let delay = 2.0 * target.range_at(start + chirp / self.prf + sample / self.sample_rate)
            / SPEED_OF_LIGHT;
        let from_middle = (sample - (self.samples - 1) as f64 / 2.0) / self.sample_rate;
        let cycles = delay * (self.carrier + self.sweep_slope * from_middle);
        Complex32::cis((TAU * cycles.fract()) as f32)
    }

    fn check(&self) -> Result<()> {
        self.check_sizes()?;
        require_positive("sample rate", self.sample_rate)?;
        require_positive("size of the sweep's slope", self.sweep_slope.abs())?;
        require_positive("carrier", self.carrier)?;
        require_positive("chirp rate", self.prf)?;
        require_positive("frame rate", self.frame_rate)?;
        let Self { samples, chirps, tx, sample_rate, prf, frame_rate, .. } = *self;
        let most = sample_rate / (samples * tx) as f64;
        let rule = format!(
            "{tx} transmitters with chirps of {samples} samples leave time for a chirp rate of \
             {most:.1} Hz, not {prf}"
        );
        require(prf <= most, rule)?;
        let most = prf / chirps as f64;
        let rule = format!(
            "{chirps} chirps leave time for a frame rate of {most:.3} Hz, not {frame_rate}"
        );
        require(frame_rate <= most, rule)?;
        self.targets.iter().try_for_each(|target| self.check_target(target))
    }

    fn check_sizes(&self) -> Result<()> {
        let sizes = [self.samples, self.chirps, self.rx, self.tx, self.frames];
        require(!sizes.contains(&0), "the cube has no samples: every size must be at least 1")?;
        let product =
            |sizes: &[usize]| sizes.iter().fold(1u64, |all, &len| all.saturating_mul(len as u64));
        for (name, sizes, limit) in [
            ("channels", &sizes[2..4], MAX_ANTENNAS as u64),
            ("samples in a frame", &sizes[..4], MAX_FRAME_SAMPLES),
            ("samples", &sizes[..], MAX_SAMPLES),
        ] {
            if product(sizes) > limit {
                return Err(Error::too_large(format!(
                    "the cube is past the limit of {limit} {name}"
                )));
            }
        }
        let [given, channels] = [self.antennas.len(), self.rx * self.tx];
        let rule =
            format!("{given} antennas do not fit {channels} channels, which are rx times tx");
        require(given == 0 || given == channels, rule)?;
        require_antennas(&self.antennas)
    }

    fn check_target(&self, target: &FmcwTarget) -> Result<()> {
        require_level(target.level_db)?;
        require_bearing(target.bearing_deg)?;
        let end = (self.frames - 1) as f64 / self.frame_rate + self.chirps as f64 / self.prf;
        let [first, last] = [0.0, end].map(|seconds| target.range_at(seconds));
        let furthest = self.max_range_m();
        require(
            [first, last].iter().all(|range| (0.0..furthest).contains(range)),
            format!(
                "a target goes from {first:.2} m to {last:.2} m, but this sweep sees only from 0 \
                 to {furthest:.2} m"
            ),
        )
    }
}
