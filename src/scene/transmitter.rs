//! The signals that illuminate a scene. Each has a mean power of 1.

use std::f32::consts::{PI, SQRT_2, TAU};
use std::sync::Arc;

use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use serde::{Deserialize, Serialize};

use crate::base::random::Random;

/// The kind of signal that a scene's transmitter sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Transmitter {
    /// White Gaussian noise
    Noise,
    /// Broadcast FM, about 150 kHz wide, carrying noise as its programme
    Fm,
    /// OFDM with the sizes of DAB: 1536 of 2048 carriers, QPSK and a guard of 504 samples
    Ofdm,
    /// The same in DAB's frames, with a null symbol and a fixed one: for 2.048 MS/s
    Dab,
    /// OFDM with the sizes of DVB-T: 6817 of 8192 carriers, 64-QAM and scattered pilots
    Dvbt,
    /// The slice of DVB-T that 8/7 MS/s hold: 901 of 1024 carriers, with continual pilots too
    DvbtSlice,
}

/// An endless signal.
pub(super) type Signal = Box<dyn Iterator<Item = Complex32> + Send>;

impl Transmitter {
    pub(super) fn signal(self, sample_rate: f64, mut random: Random) -> Signal {
        match self {
            Self::Noise => Box::new(std::iter::repeat_with(move || random.gaussian())),
            Self::Fm => fm(sample_rate, random),
            Self::Ofdm => ofdm(random),
            Self::Dab => dab(random),
            Self::Dvbt => dvbt(8192, 6817, 0.0, random),
            Self::DvbtSlice => dvbt(1024, 901, 177.0 / 6817.0, random),
        }
    }
}

/// `signal`, moved up in frequency.
pub(super) fn shifted(signal: Signal, cycles_per_sample: f64) -> Signal {
    if cycles_per_sample == 0.0 {
        return signal;
    }
    Box::new(signal.zip(0u64..).map(move |(sample, index)| {
        let cycles = (cycles_per_sample * index as f64).fract();
        sample * Complex32::cis((std::f64::consts::TAU * cycles) as f32)
    }))
}

fn fm(sample_rate: f64, mut random: Random) -> Signal {
    const RMS_DEVIATION_HZ: f32 = 30e3;
    const PROGRAMME_CORNER_HZ: f32 = 3e3;
    // A receiver too slow for a real station gets one that is narrowed to fit.
    let radians_per_hertz = TAU / sample_rate.max(250e3) as f32;
    let pole = (-PROGRAMME_CORNER_HZ * radians_per_hertz).exp();
    let input_gain = SQRT_2 * (1.0 - pole * pole).sqrt();
    let mut programme = SQRT_2 * random.gaussian().re;
    let mut phase = 0.0f32;
    Box::new(std::iter::repeat_with(move || {
        programme = pole * programme + input_gain * random.gaussian().re;
        phase += RMS_DEVIATION_HZ * radians_per_hertz * programme;
        if phase.abs() > PI {
            phase -= TAU.copysign(phase);
        }
        Complex32::cis(phase)
    }))
}

/// Makes OFDM symbols, each after its cyclic prefix.
struct Modulator {
    transform: Arc<dyn Fft<f32>>,
    guard: usize,
}

impl Modulator {
    fn new(len: usize, guard: usize) -> Self {
        Self { transform: FftPlanner::new().plan_fft_inverse(len), guard }
    }

    /// `carriers` are bins with their values.
    fn symbol(&self, carriers: impl Iterator<Item = (usize, Complex32)>) -> Vec<Complex32> {
        let len = self.transform.len();
        let mut symbol = vec![Complex32::ZERO; self.guard + len];
        carriers.for_each(|(bin, value)| symbol[self.guard + bin] = value);
        self.transform.process(&mut symbol[self.guard..]);
        symbol.copy_within(len.., 0);
        symbol
    }
}

const DAB_LEN: usize = 2048;
const DAB_CARRIERS: usize = 1536;
const DAB_GUARD: usize = 504;
/// The seed of the symbols and pilots that a standard fixes, which no scene's seed changes.
const FIXED_SEED: u64 = 1;

/// Random QPSK on DAB's carriers, whose real and imaginary parts are `±part`.
fn qpsk(part: f32, random: &mut Random) -> impl Iterator<Item = (usize, Complex32)> {
    (1..=DAB_CARRIERS / 2).chain(DAB_LEN - DAB_CARRIERS / 2..DAB_LEN).map(move |bin| {
        let bits = random.bits();
        let [re, im] = [1, 2].map(|bit| if bits & bit == 0 { part } else { -part });
        (bin, Complex32::new(re, im))
    })
}

fn ofdm(mut random: Random) -> Signal {
    let modulator = Modulator::new(DAB_LEN, DAB_GUARD);
    let part = (2.0 * DAB_CARRIERS as f32).sqrt().recip();
    Box::new(std::iter::repeat_with(move || modulator.symbol(qpsk(part, &mut random))).flatten())
}

fn dab(mut random: Random) -> Signal {
    const SILENCE: usize = 2656;
    const SYMBOLS: usize = 76;
    const SOUND: usize = SYMBOLS * (DAB_GUARD + DAB_LEN);
    let modulator = Modulator::new(DAB_LEN, DAB_GUARD);
    let duty = SOUND as f32 / (SOUND + SILENCE) as f32;
    let part = (2.0 * DAB_CARRIERS as f32 * duty).sqrt().recip();
    let symbols = (0..=SYMBOLS).cycle().flat_map(move |place| match place {
        0 => vec![Complex32::ZERO; SILENCE],
        1 => modulator.symbol(qpsk(part, &mut Random::new(FIXED_SEED))),
        _ => {
            // Each symbol's constellation is an eighth of a turn on from the last one's.
            let turn = Complex32::cis(PI / 4.0 * (place - 1) as f32);
            modulator.symbol(qpsk(part, &mut random).map(|(bin, value)| (bin, value * turn)))
        }
    });
    Box::new(symbols)
}

/// Symbols of `len` points. About `continual_share` of the `carriers` are pilots in every symbol.
fn dvbt(len: usize, carriers: usize, continual_share: f64, mut random: Random) -> Signal {
    const PILOT_SPACING: usize = 12;
    const PILOT: f32 = 4.0 / 3.0;
    /// The mean power of 64-QAM on the odd numbers up to ±7.
    const QAM_POWER: f32 = 42.0;
    let modulator = Modulator::new(len, len / 8);
    // Continual pilots lie on every third carrier, where one in four is a scattered pilot anyway.
    let mut choice = Random::new(FIXED_SEED).fork();
    let is_continual: Vec<_> = (0..carriers)
        .map(|carrier| carrier % 3 == 0 && choice.uniform() < 3.0 * continual_share)
        .collect();
    let further_pilots = 0.75 * continual_share as f32 * (PILOT * PILOT - 1.0);
    let mean_power = 1.0 + (PILOT * PILOT - 1.0) / PILOT_SPACING as f32 + further_pilots;
    let scale = (carriers as f32 * mean_power).sqrt().recip();
    let symbols = (0..PILOT_SPACING).step_by(3).cycle().flat_map(move |first_pilot| {
        let mut signs = Random::new(FIXED_SEED);
        modulator.symbol((0..carriers).map(|carrier| {
            let pilot = if signs.bits() & 1 == 0 { PILOT } else { -PILOT };
            let bits = random.bits();
            let [re, im] = [bits & 7, bits >> 3 & 7].map(|level| 2.0 * level as f32 - 7.0);
            let value = match carrier % PILOT_SPACING == first_pilot || is_continual[carrier] {
                true => Complex32::from(pilot),
                false => Complex32::new(re, im) / QAM_POWER.sqrt(),
            };
            ((carrier + len - carriers / 2) % len, value * scale)
        }))
    });
    Box::new(symbols)
}
