//! The settings of a passive radar's scene.

use std::f64::consts::{SQRT_2, TAU};

use ndarray::{Array1, Array2, ShapeBuilder};
use num_complex::Complex32;
use serde::{Deserialize, Serialize};

use super::{
    Antenna, Echo, Impulses, PhaseNoise, Simulation, Spur, Transmitter, Wind, amplitude,
    is_default, power,
};
use crate::array::zeros;
use crate::base::axes::SPEED_OF_LIGHT;
use crate::base::error::Result;
use crate::base::random::Random;

/// What a passive radar's receivers record.
///
/// With `x` the transmitted signal, of power 1 and zero before the first sample:
///
/// ```text
/// reference[n]    = x[n] + reference noise
/// surveillance[n] = Σ h[k]·x[n-k] + Σ gain·x[n-lag]·exp(j2π·doppler·n/fs) + noise of power 1
/// ```
///
/// `h` holds the direct signal and the clutter. Lags may lie between samples and may move, and the
/// receivers may have faults. The default is one frame of the standard size with perfect receivers,
/// in which the direct signal buries two echoes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scene {
    /// In samples a second.
    pub sample_rate: f64,
    /// The frequency in Hz at the middle of the recorded band.
    pub carrier: f64,
    /// The length of each channel. A longer scene starts with the samples of a shorter one.
    pub samples: u64,
    /// Chooses the transmitted signal, the clutter and the noise.
    pub seed: u64,
    /// The kind of signal.
    pub transmitter: Transmitter,
    /// The level of the direct signal, if there is one.
    pub direct_db: Option<f64>,
    /// The level of all clutter together, if there is any.
    pub clutter_db: Option<f64>,
    /// Clutter lies at the lags from 1 to this one, and fades by 20 dB over them.
    pub clutter_lags: usize,
    /// How far the reference is above its own noise, in dB. `None` is a clean reference.
    pub reference_snr_db: Option<f64>,
    /// The echoes.
    pub targets: Vec<Echo>,
    /// The lag of the direct signal.
    #[serde(skip_serializing_if = "is_default")]
    pub skew: f64,
    /// The clutter is this many paths at random lags. `None` is one at each whole lag.
    #[serde(skip_serializing_if = "is_default")]
    pub scatterers: Option<usize>,
    /// Whether each echo's lag follows its Doppler.
    #[serde(skip_serializing_if = "is_default")]
    pub moving: bool,
    /// Further clutter, which drifts.
    #[serde(skip_serializing_if = "is_default")]
    pub wind: Option<Wind>,
    /// A constant in each channel, this far over its noise. A clean reference has none.
    #[serde(skip_serializing_if = "is_default")]
    pub dc_db: Option<f64>,
    /// Each channel's conjugate is added to it, with this gain.
    #[serde(skip_serializing_if = "is_default")]
    pub iq_image_db: Option<f64>,
    /// How far the station is above the carrier.
    #[serde(skip_serializing_if = "is_default")]
    pub station_offset_hz: f64,
    /// A second station.
    #[serde(skip_serializing_if = "is_default")]
    pub neighbour: Option<Neighbour>,
    /// The surveillance antennas, each with a channel. With none, there is one at the origin.
    #[serde(skip_serializing_if = "is_default")]
    pub antennas: Vec<Antenna>,
    /// The bearing of the direct signal. Clutter and interference come from random bearings.
    #[serde(skip_serializing_if = "is_default")]
    pub transmitter_bearing_deg: f64,
    /// Each surveillance channel has a random phase, and a gain error of this standard deviation.
    #[serde(skip_serializing_if = "is_default")]
    pub antenna_errors_db: Option<f64>,
    /// How many samples later the waves come in the surveillance channels than in the reference.
    #[serde(skip_serializing_if = "is_default")]
    pub offset: i64,
    /// Everything in the surveillance channels is shifted up by this frequency.
    #[serde(skip_serializing_if = "is_default")]
    pub tuner_offset_hz: f64,
    /// The wander of each surveillance tuner's phase against the reference's.
    #[serde(skip_serializing_if = "is_default")]
    pub phase_noise: Option<PhaseNoise>,
    /// Bursts of noise at the surveillance antennas.
    #[serde(skip_serializing_if = "is_default")]
    pub impulses: Option<Impulses>,
    /// A carrier at the surveillance antennas.
    #[serde(skip_serializing_if = "is_default")]
    pub spur: Option<Spur>,
    /// Whether the waves span twice the sample rate, and fold into the outer tenth of the band on
    /// each side. Levels are those before the receivers' filter.
    #[serde(skip_serializing_if = "is_default")]
    pub aliased: bool,
    /// Each channel passes an 8-bit converter, which clips this far over the RMS of a real or
    /// imaginary part. The samples then lie within ±1, as those of a `cu8` file do.
    #[serde(skip_serializing_if = "is_default")]
    pub headroom_db: Option<f64>,
}

/// A station with its own programme and its own clutter, which illuminates no target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    /// How far it is above the carrier.
    pub offset_hz: f64,
    /// Its power over that of the wanted station, in both channels.
    pub level_db: f64,
}

/// The parts of a scene that are random. Each has its own generator, so that adding one changes no
/// other. The order fixes what a seed gives: add new parts at the end.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Clutter,
    Programme,
    ReferenceNoise,
    SurveillanceNoise,
    Neighbour,
    Wind,
    ReferenceFaults,
    SurveillanceFaults,
    ClutterBearings,
    WindBearings,
    FurtherReceivers,
    AntennaErrors,
    PhaseNoise,
    Interference,
    InterferenceBearings,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            sample_rate: 2.048e6,
            carrier: 200e6,
            samples: 1014 * 2048,
            seed: 0,
            transmitter: Transmitter::Noise,
            direct_db: Some(50.0),
            clutter_db: Some(35.0),
            clutter_lags: 63,
            reference_snr_db: None,
            // In the standard map these lie 64 bins above zero Doppler and 128 below.
            targets: vec![Echo::new(40, 62.5, -20.0), Echo::new(170, -125.0, -35.0)],
            skew: 0.0,
            scatterers: None,
            moving: false,
            wind: None,
            dc_db: None,
            iq_image_db: None,
            station_offset_hz: 0.0,
            neighbour: None,
            antennas: Vec::new(),
            transmitter_bearing_deg: 0.0,
            antenna_errors_db: None,
            offset: 0,
            tuner_offset_hz: 0.0,
            phase_noise: None,
            impulses: None,
            spur: None,
            aliased: false,
            headroom_db: None,
        }
    }
}

impl Scene {
    /// Starts to make the samples, a chunk at a time.
    ///
    /// # Errors
    /// If a setting is outside its range.
    pub fn simulate(&self) -> Result<Simulation> {
        self.check()?;
        Simulation::new(self)
    }

    /// All the samples, as samples × channels. Column 0 is the reference.
    ///
    /// # Errors
    /// If a setting is outside its range, or the samples do not fit in memory.
    pub fn channels(&self) -> Result<Array2<Complex32>> {
        let channels = self.first_channels(self.channel_count())?;
        let shape = (self.samples as usize, channels.len());
        let mut cells = zeros(shape.0 * shape.1)?;
        cells.chunks_mut(shape.0).zip(channels).for_each(|(to, from)| to.copy_from_slice(&from));
        Ok(Array2::from_shape_vec(shape.f(), cells).expect("the cells fill the shape"))
    }

    /// The whole reference, and the whole signal of the first surveillance antenna.
    ///
    /// # Errors
    /// As for [`channels`](Self::channels).
    pub fn signals(&self) -> Result<(Array1<Complex32>, Array1<Complex32>)> {
        let mut channels = self.first_channels(2)?;
        Ok((channels.remove(0).into(), channels.remove(0).into()))
    }

    fn first_channels(&self, count: usize) -> Result<Vec<Vec<Complex32>>> {
        let mut simulation = self.simulate()?;
        let len = usize::try_from(self.samples).unwrap_or(usize::MAX);
        let mut channels = (0..count).map(|_| zeros(len)).collect::<Result<Vec<_>>>()?;
        let mut start = 0;
        while let Some(chunks) = simulation.next_chunk() {
            for (channel, chunk) in channels.iter_mut().zip(chunks) {
                channel[start..][..chunk.len()].copy_from_slice(chunk);
            }
            start += chunks[0].len();
        }
        Ok(channels)
    }

    /// The reference, and one channel for each surveillance antenna.
    pub fn channel_count(&self) -> usize {
        1 + self.surveillance_antennas().len()
    }

    /// The complex gain of each surveillance channel, which is 1 without
    /// [`antenna_errors_db`](Self::antenna_errors_db).
    pub fn antenna_gains(&self) -> Vec<Complex32> {
        let mut random = self.random(Part::AntennaErrors);
        let mut gain = |deviation_db: f64| {
            let error_db = deviation_db * SQRT_2 * f64::from(random.gaussian().re);
            Complex32::from_polar(amplitude(error_db) as f32, (TAU * random.uniform()) as f32)
        };
        let antennas = self.surveillance_antennas().iter();
        antennas.map(|_| self.antenna_errors_db.map_or(Complex32::ONE, &mut gain)).collect()
    }

    /// A clean reference, and the same echoes in the same noise with nothing else.
    pub fn ideal(&self) -> Self {
        Self {
            direct_db: None,
            clutter_db: None,
            reference_snr_db: None,
            wind: None,
            dc_db: None,
            iq_image_db: None,
            neighbour: None,
            antenna_errors_db: None,
            offset: 0,
            tuner_offset_hz: 0.0,
            phase_noise: None,
            impulses: None,
            spur: None,
            headroom_db: None,
            ..self.clone()
        }
    }

    /// How much longer a target's path is than the direct one, at the first sample.
    pub fn range_m(&self, target: &Echo) -> f64 {
        SPEED_OF_LIGHT * target.lag / self.sample_rate
    }

    /// How fast that path grows.
    pub fn range_rate_mps(&self, target: &Echo) -> f64 {
        -SPEED_OF_LIGHT / self.station_hz() * target.doppler_hz
    }

    pub(super) fn station_hz(&self) -> f64 {
        self.carrier + self.station_offset_hz
    }

    pub(super) fn surveillance_antennas(&self) -> &[Antenna] {
        if self.antennas.is_empty() { &[Antenna { x: 0.0, y: 0.0 }] } else { &self.antennas }
    }

    pub(super) fn random(&self, part: Part) -> Random {
        let mut random = Random::new(self.seed);
        for _ in 0..part as usize {
            random.bits();
        }
        random.fork()
    }

    /// The power of the waves at the reference antenna.
    pub(super) fn reference_power(&self) -> f64 {
        1.0 + self.neighbour.map_or(0.0, |neighbour| power(neighbour.level_db))
    }

    /// The power of the waves at a surveillance antenna, if no two of its paths are coherent.
    pub(super) fn surveillance_power(&self) -> f64 {
        let fixed: f64 = [self.direct_db, self.clutter_db].into_iter().flatten().map(power).sum();
        let echoes = self.targets.iter().map(|target| target.level_db);
        let changing: f64 = echoes.chain(self.wind.map(|wind| wind.level_db)).map(power).sum();
        fixed * self.reference_power() + changing
    }

    /// How many samples of the waves make one recorded sample.
    pub(super) fn oversampling(&self) -> usize {
        if self.aliased { 2 } else { 1 }
    }

    /// The same paths, counted in the samples of the waves.
    pub(super) fn at_rate_of_waves(&self) -> Self {
        let factor = self.oversampling();
        let mut scene = self.clone();
        scene.sample_rate *= factor as f64;
        scene.samples *= factor as u64;
        scene.clutter_lags *= factor;
        scene.skew *= factor as f64;
        scene.targets.iter_mut().for_each(|target| target.lag *= factor as f64);
        scene
    }
}
