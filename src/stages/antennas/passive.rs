//! A passive radar's array, which the direct signal calibrates.
//!
//! Tuners start with any phase, so the array is of no use until a wave from a known bearing has
//! shown each channel's. After that, beams gain up to the number of antennas over one.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView1, ArrayView3, Axis, ShapeBuilder, aview1};
use num_complex::{Complex, Complex64};

use super::{Antennas, Steering, beam_targets};
use crate::array::{AnyOutput, Float, Input, Precision, with_float};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{ANTENNAS, TRANSMITTER_BEARING};
use crate::base::values::Unit;
use crate::chain::{Graph, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{HostTransfer, Memory};
use crate::dsp::{ChannelPasses, CorrelationKind, HostCopy, channel_passes, noise_power};
use crate::stages::caf::{Blocks, Frame};
use crate::stages::doppler::Rows;

/// The direct signal is the strongest path within this many samples of the reference.
const DIRECT_REACH: i64 = 32;
/// The channels are compared in each of these blocks of a frame, so a drift of the reference's
/// phase does not matter.
const BLOCKS: usize = 32;
/// A channel hears the direct signal if its blocks follow the strongest channel's this closely.
/// Noise does that in one frame of two billion.
const LEAST_COHERENCE: f64 = 0.5;
/// Beams lie half of their width apart, so an echo between two loses under 1 dB.
const BEAMS_IN_A_WIDTH: f64 = 2.0;
/// Each beam is a map that is held and searched.
const MAX_BEAMS: usize = 1024;

/// The steps as plain data.
#[derive(Clone, Debug)]
pub(crate) struct PassiveArray {
    /// Their own calibration is not used.
    pub antennas: Antennas,
    pub transmitter_bearing_deg: f64,
    /// Of the maps, as they are stored.
    pub axes: Axes,
}

impl PassiveArray {
    /// Adds the steps from the antennas' `maps` to maps that are calibrated, and equal in noise.
    /// `signals` are the reference, and the surveillance channels before any cancellation.
    pub fn add_calibration(
        &self,
        graph: &mut Graph,
        signals: [Slot; 2],
        maps: Slot,
    ) -> Result<Slot> {
        self.antennas.require_channels(graph.layout(maps).channels)?;
        if !self.transmitter_bearing_deg.is_finite() {
            return Err(Error::invalid(format!("{TRANSMITTER_BEARING} is not finite")));
        }
        let samples = graph.layout(signals[1]).shape[0];
        let count = BLOCKS.min(samples);
        let (blocks, lags) = (Blocks { count, len: samples / count }, -DIRECT_REACH..DIRECT_REACH);
        let frame = Frame::new(blocks, &lags, Rows::All, CorrelationKind::Linear)?;
        let snapshots = frame.add_to(graph, signals)?;

        let bearing = self.transmitter_bearing_deg.to_radians();
        let towards_transmitter: Vec<_> = self.antennas.weights_towards(bearing).collect();
        let precision = graph.precision;
        graph.add(Step::new(&[maps, snapshots], graph.layout(maps), move |device| {
            Ok(Box::new(Calibration {
                towards_transmitter: towards_transmitter.clone(),
                precision,
                passes: channel_passes(device, precision)?,
                host_copy: HostCopy::new(device)?,
                transfer: HostTransfer::new(device)?,
                weights: Memory::empty(device),
            }))
        }))
    }

    /// How many beams cover every direction that the array can tell apart.
    pub fn beams(&self) -> usize {
        let [along_x, along_y] = self.antennas.extents();
        // A line's beams are equally wide in the sine of their bearing, which spans 2.
        let span = if self.antennas.is_along_x() { 2.0 } else { TAU };
        (span * BEAMS_IN_A_WIDTH * (along_x.max(along_y) + 0.5)).ceil() as usize
    }

    /// Adds the step from the `calibrated` maps to those of the beams.
    pub fn add_beams(&self, graph: &mut Graph, calibrated: Slot) -> Result<Slot> {
        let count = self.beams();
        if count > MAX_BEAMS {
            return Err(Error::too_large(format!(
                "the array needs {count} beams, which is past the limit of {MAX_BEAMS}. Positions \
                 in {ANTENNAS} are in wavelengths"
            )));
        }
        let is_line = self.antennas.is_along_x();
        let bearing = |beam| match (beam as f64 + 0.5) / count as f64 - 0.5 {
            share if is_line => (2.0 * share).asin(),
            share => TAU * share,
        };
        let bearings: Vec<_> = (0..count).map(bearing).collect();
        Steering::beams(&self.antennas, &bearings)?.add_to(graph, calibrated)
    }

    /// Adds the step from the detections in every beam to one for each target, with its bearing.
    pub fn add_bearings(&self, graph: &mut Graph, calibrated: Slot) -> Result<()> {
        beam_targets::add_to(graph, calibrated, self)
    }
}

struct Calibration {
    towards_transmitter: Vec<Complex64>,
    precision: Precision,
    passes: Box<dyn ChannelPasses>,
    host_copy: HostCopy,
    transfer: HostTransfer,
    weights: Memory,
}

impl Calibration {
    /// The factor of each channel of one frame. It is 0 for one that cannot be calibrated.
    ///
    /// The direct signal's amplitude says little, since antennas are set up to shun it. So the
    /// noise sets the gains. An echo is as strong in its beam as in the sum of the powers.
    fn factors(&mut self, maps: Input<'_>, snapshots: Input<'_>) -> Result<Vec<Complex64>> {
        let mut factors = direct_phases(self.host_copy.of(snapshots)?.view());
        let (mut total_noise, mut used) = (0.0, 0.0);
        for (page, factor) in chunks(factors.len(), 1).zip(&mut factors) {
            let noise = noise_power(maps.slice(2, page.clone()), &mut self.host_copy)?;
            if noise.is_normal() && *factor != Complex64::ZERO {
                *factor = (*factor * self.towards_transmitter[page.start]).conj() / noise.sqrt();
                (total_noise, used) = (total_noise + noise, used + 1.0);
            } else {
                *factor = Complex64::ZERO;
            }
        }
        let gain = total_noise.sqrt() / f64::max(used, 1.0);
        Ok(factors.into_iter().map(|factor| factor * gain).collect())
    }
}

impl Stage for Calibration {
    fn run(&mut self, inputs: &[Input<'_>], mut calibrated: AnyOutput<'_>) -> Result<()> {
        let channels = self.towards_transmitter.len();
        for pages in chunks(calibrated.view().shape[2], channels) {
            let [maps, snapshots] = [0, 1].map(|index| inputs[index].slice(2, pages.clone()));
            let factors = self.factors(maps, snapshots)?;
            let weights = with_float!(self.precision, T => {
                let mut diagonal = Array2::<Complex<T>>::zeros((channels, channels).f());
                diagonal.diag_mut().assign(&aview1(&factors).mapv(T::of_complex));
                self.transfer.upload((&diagonal).into(), &mut self.weights)?
            });
            self.passes.combine(maps, weights, Unit::Complex.into(), calibrated.slice(2, pages))?;
        }
        Ok(())
    }
}

/// The direct signal's phase in each channel, against the strongest one, as a unit number. It is 0
/// where the signal is not heard. `snapshots` is blocks × lags × channels.
fn direct_phases(snapshots: ArrayView3<'_, Complex64>) -> Vec<Complex64> {
    fn energy<'a>(cells: impl IntoIterator<Item = &'a Complex64>) -> f64 {
        cells.into_iter().map(Complex64::norm_sqr).sum()
    }

    let lags = snapshots.axis_iter(Axis(1));
    let direct = lags.max_by(|a, b| energy(a).total_cmp(&energy(b))).expect("there are lags");
    let channels = || direct.axis_iter(Axis(1));
    let strongest = channels().max_by(|a, b| energy(a).total_cmp(&energy(b)));
    let strongest = strongest.expect("there are channels");
    let phase = |channel: ArrayView1<'_, Complex64>| {
        let sum: Complex64 = channel.iter().zip(strongest).map(|(a, b)| a * b.conj()).sum();
        let is_heard = sum.norm_sqr() > LEAST_COHERENCE * energy(channel) * energy(strongest);
        if is_heard { sum / sum.norm() } else { Complex64::ZERO }
    };
    channels().map(phase).collect()
}
