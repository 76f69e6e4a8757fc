//! One transmitter's wave, and its paths to the surveillance antennas.

use std::sync::Arc;

use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::antennas::random_bearing;
use super::echo::Motion;
use super::passive::Part;
use super::transmitter::{Signal, shifted};
use super::{Antenna, Neighbour, Scene, amplitude, delay};
use crate::base::random::Random;

/// The taps on each side of a fixed path. They are many, so that no short filter cancels it
/// exactly.
const FIXED_REACH: usize = 48;
/// The taps on each side of a path that changes. Each costs a pass over the samples.
const CHANGING_REACH: usize = 16;
/// The samples that share one delay of a path that moves.
const SAMPLES_PER_DELAY: u64 = 128;

/// The sizes of overlap-save: a transform holds `late`, one chunk, and `early`.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The greatest lag of a tap.
    late: usize,
    pub chunk: usize,
    /// How far taps lie before lag 0.
    early: usize,
    /// The samples that are kept before a chunk.
    past: usize,
}

impl Layout {
    pub fn of(scene: &Scene) -> Self {
        let has_whole_lags = scene.skew == 0.0 && scene.scatterers.is_none();
        let early = if has_whole_lags { 0 } else { FIXED_REACH + scene.skew.abs().ceil() as usize };
        let first_lags = scene.targets.iter().map(|target| target.lag as usize);
        let late = first_lags.fold(scene.clutter_lags, usize::max) + early;
        let len = (2 * (late + early)).next_power_of_two().max(1 << 13);
        let furthest = |target| Motion::new(target, scene).lags_within(scene.samples)[1] as usize;
        let past = scene.targets.iter().map(furthest).fold(late, usize::max) + 2 * CHANGING_REACH;
        Self { late, chunk: len - late - early, early, past }
    }

    fn transform_len(self) -> usize {
        self.late + self.chunk + self.early
    }
}

pub(super) struct Station {
    layout: Layout,
    signal: Signal,
    /// The past, one chunk, and as much of the future as any tap reaches.
    wave: Vec<Complex32>,
    antennas: Vec<Antenna>,
    /// The frequency response of the direct path and the clutter, at each antenna.
    responses: Vec<Vec<Complex32>>,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    spectrum: Vec<Complex32>,
    work: Vec<Complex32>,
}

impl Station {
    /// The station that illuminates the targets.
    pub fn wanted(scene: &Scene, layout: Layout) -> Self {
        let paths = fixed_paths(scene, scene.random(Part::Clutter));
        let signal = scene.transmitter.signal(scene.sample_rate, scene.random(Part::Programme));
        let signal = shifted(signal, scene.station_offset_hz / scene.sample_rate);
        let mut random = scene.random(Part::ClutterBearings);
        let clutter_bearings = std::iter::repeat_with(|| random_bearing(&mut random));
        let bearings = std::iter::once(scene.transmitter_bearing_deg).chain(clutter_bearings);
        Self::new(scene, layout, signal, paths.into_iter().zip(bearings))
    }

    /// A second station of the same kind, with its own bearing and clutter.
    pub fn neighbour(scene: &Scene, neighbour: Neighbour, layout: Layout) -> Self {
        let mut random = scene.random(Part::Neighbour);
        let paths = fixed_paths(scene, random.fork());
        let gain = amplitude(neighbour.level_db) as f32;
        let signal = scene.transmitter.signal(scene.sample_rate, random.fork());
        let signal = Box::new(signal.map(move |sample| sample * gain));
        let signal = shifted(signal, neighbour.offset_hz / scene.sample_rate);
        let bearings = std::iter::repeat_with(|| random_bearing(&mut random));
        Self::new(scene, layout, signal, paths.into_iter().zip(bearings))
    }

    /// Each of the `paths` is a lag and a gain, with a bearing.
    fn new(
        scene: &Scene,
        layout: Layout,
        mut signal: Signal,
        paths: impl Iterator<Item = ((f64, Complex32), f64)>,
    ) -> Self {
        let len = layout.transform_len();
        let antennas = scene.surveillance_antennas().to_vec();
        let mut responses = vec![vec![Complex32::ZERO; len]; antennas.len()];
        for ((lag, gain), bearing_deg) in paths {
            let taps: Vec<_> = delay::taps(lag, FIXED_REACH).collect();
            for (response, antenna) in responses.iter_mut().zip(&antennas) {
                let gain = gain * antenna.steering(bearing_deg);
                for &(whole, tap) in &taps {
                    response[whole.rem_euclid(len as isize) as usize] += gain * tap / len as f32;
                }
            }
        }
        let mut planner = FftPlanner::new();
        let forward = planner.plan_fft_forward(len);
        let inverse = planner.plan_fft_inverse(len);
        responses.iter_mut().for_each(|response| forward.process(response));
        let mut wave = vec![Complex32::ZERO; layout.past + layout.chunk];
        wave.extend(signal.by_ref().take(layout.early.max(CHANGING_REACH)));
        let [spectrum, work] = [(); 2].map(|()| vec![Complex32::ZERO; len]);
        Self { layout, signal, wave, antennas, responses, forward, inverse, spectrum, work }
    }

    /// Makes the next chunk of the wave and adds it to the reference. Each surveillance channel
    /// gets the same wave through the fixed paths.
    pub fn add_next_chunk(
        &mut self,
        reference: &mut [Complex32],
        surveillance: &mut [Vec<Complex32>],
    ) {
        let Layout { late, chunk, past, .. } = self.layout;
        self.wave.drain(..chunk);
        self.wave.extend(self.signal.by_ref().take(chunk));
        add(reference, &self.wave[past..]);

        self.spectrum.copy_from_slice(&self.wave[past - late..][..self.layout.transform_len()]);
        self.forward.process(&mut self.spectrum);
        for (channel, response) in surveillance.iter_mut().zip(&self.responses) {
            for (product, (bin, gain)) in
                self.work.iter_mut().zip(self.spectrum.iter().zip(response))
            {
                *product = bin * gain;
            }
            self.inverse.process(&mut self.work);
            add(channel, &self.work[late..]);
        }
    }

    /// Adds a path that changes to the chunk that starts at `position`. `lag` gives its lag at a
    /// sample's index.
    pub fn add_path(
        &mut self,
        position: u64,
        lag: impl Fn(f64) -> f64,
        gains: impl Iterator<Item = Complex32>,
        bearing_deg: f64,
        surveillance: &mut [Vec<Complex32>],
    ) {
        let Layout { chunk, past, .. } = self.layout;
        self.work.fill(Complex32::ZERO);
        let mut start = 0;
        while start < chunk {
            // Delays change at fixed sample indices, whatever the length of a chunk, so that the
            // ideal scene has the same echoes.
            let first = (position + start as u64) / SAMPLES_PER_DELAY * SAMPLES_PER_DELAY;
            let end = chunk.min((first + SAMPLES_PER_DELAY - position) as usize);
            let middle = first as f64 + (SAMPLES_PER_DELAY - 1) as f64 / 2.0;
            // The last chunk runs past the scene's end, where a target may have gone anywhere.
            let lag = lag(middle).clamp(0.0, (past - CHANGING_REACH) as f64);
            for (whole, tap) in delay::taps(lag, CHANGING_REACH) {
                let sent = &self.wave[(past + start).wrapping_add_signed(-whole)..];
                for (sum, sample) in self.work[start..end].iter_mut().zip(sent) {
                    *sum += sample * tap;
                }
            }
            start = end;
        }
        self.work[..chunk].iter_mut().zip(gains).for_each(|(sample, gain)| *sample *= gain);
        for (channel, antenna) in surveillance.iter_mut().zip(&self.antennas) {
            let steering = antenna.steering(bearing_deg);
            channel.iter_mut().zip(&self.work).for_each(|(sum, sample)| *sum += sample * steering);
        }
    }
}

fn add(sums: &mut [Complex32], terms: &[Complex32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// The lag and the gain of the direct signal, then those of the clutter.
fn fixed_paths(scene: &Scene, mut random: Random) -> Vec<(f64, Complex32)> {
    let gain = |level: Option<f64>| level.map_or(0.0, amplitude) as f32;
    let furthest = scene.clutter_lags as f64;
    let lags: Vec<_> = match scene.scatterers {
        _ if scene.clutter_lags == 0 => Vec::new(),
        None => (1..=scene.clutter_lags).map(|lag| lag as f64).collect(),
        Some(count) => (0..count).map(|_| 1.0 + random.uniform() * (furthest - 1.0)).collect(),
    };
    let fading = |lag: f64| amplitude(-20.0 * (lag - 1.0) / furthest) as f32;
    let clutter: Vec<_> = lags.iter().map(|&lag| random.gaussian() * fading(lag)).collect();
    let energy: f64 = clutter.iter().map(|tap| f64::from(tap.norm_sqr())).sum();
    let scale = gain(scene.clutter_db) / energy.sqrt() as f32;
    std::iter::once((scene.skew, gain(scene.direct_db).into()))
        .chain(lags.into_iter().zip(clutter.iter().map(|tap| tap * scale)))
        .collect()
}
