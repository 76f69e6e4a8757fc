//! The bearing of each detection: the direction of the strongest beam in its cell.
//!
//! For one echo in white noise that is the maximum-likelihood estimate.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use num_complex::Complex64;

use super::{Antennas, wrong_count};
use crate::array::{Input, Precision, reserve};
use crate::base::axes::Axes;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::chain::{Graph, ListStage, Slot, Step};
use crate::device::Device;
use crate::dsp::{ChannelPasses, channel_passes};

/// The coarse search has this many directions in a beam's width, which is one radian over the
/// aperture. Between two of them, a peak loses under 4% of its power.
const DIRECTIONS_IN_A_BEAM: f64 = 8.0;
/// So every peak that reaches this share of the highest one is refined.
const RIVAL: f64 = 0.95;
/// Golden-section steps. They leave a ten-thousandth of a beam's width.
const REFINEMENTS: usize = 17;
/// The array cannot tell apart peaks whose powers are this close.
const TIE: f64 = 1e-6;
/// Channels are brought to the host in lots of about this many cells.
const GATHERED_CELLS: usize = 1 << 16;

/// The step as plain data.
#[derive(Clone, Debug)]
pub(crate) struct Bearings {
    pub antennas: Antennas,
    /// Of the maps, as they are stored.
    pub axes: Axes,
    /// How many take turns within each pulse's interval. Channel `rx + nrx·tx` is that of `tx`.
    pub transmitters: usize,
}

impl Bearings {
    /// Adds the step that sets the bearing of each listed detection.
    ///
    /// A detection's `frame` is a frame of the complex `maps`. If that has several pages for each
    /// antenna, their beams' powers are summed.
    pub fn add_to(&self, graph: &mut Graph, maps: Slot) -> Result<()> {
        let (channels, antennas) = (graph.layout(maps).channels, self.antennas.count());
        if !channels.is_multiple_of(antennas) {
            return Err(wrong_count(antennas, channels));
        }
        assert!(antennas.is_multiple_of(self.transmitters), "each has as many receivers");
        let (bearings, scan) = (self.clone(), Scan::new(&self.antennas)?);
        let step = Step::on_list(&[maps], move |device| {
            let cells = DetectedCells::new(channels, device)?;
            Ok(Box::new(Estimator { bearings: bearings.clone(), scan: scan.clone(), cells }))
        });
        graph.add(step).map(drop)
    }

    /// Calibrates a detection's `cells`, and removes the phase that the target's own motion adds
    /// from one transmitter's turn to the next.
    fn correct(&self, detection: &Detection, cells: &mut [Complex64]) {
        let bin = self.axes.bin(detection.row) as f64 + detection.row_offset;
        let turns_in_a_pulse = (bin / self.axes.nfft as f64 + 0.5).rem_euclid(1.0) - 0.5;
        let step = -TAU * turns_in_a_pulse / self.transmitters as f64;
        let receivers = self.antennas.count() / self.transmitters;
        for look in cells.chunks_exact_mut(self.antennas.count()) {
            for (channel, (cell, factor)) in
                look.iter_mut().zip(&self.antennas.calibration).enumerate()
            {
                *cell *= factor * Complex64::cis(step * (channel / receivers) as f64);
            }
        }
    }
}

struct Estimator {
    bearings: Bearings,
    scan: Scan,
    cells: DetectedCells,
}

impl ListStage for Estimator {
    fn run(&mut self, maps: &[Input<'_>], detections: &mut Vec<Detection>) -> Result<()> {
        let place = |found: &Detection| [found.row, found.col, found.frame];
        self.cells.for_each(maps[0], detections, place, |detection, cells| {
            self.bearings.correct(detection, cells);
            detection.bearing_deg = self.scan.bearing_deg(cells);
            Ok(())
        })
    }
}

/// Brings every channel of each detection's cell to the host, and nothing else of the maps.
pub(super) struct DetectedCells {
    channels: usize,
    passes: Box<dyn ChannelPasses>,
    places: Vec<[usize; 3]>,
    cells: Vec<Complex64>,
}

impl DetectedCells {
    pub fn new(channels: usize, device: &Device) -> Result<Self> {
        let passes = channel_passes(device, Precision::Double)?;
        Ok(Self { channels, passes, places: Vec::new(), cells: Vec::new() })
    }

    /// Does `work` on each detection in turn. `place` gives its row, column and frame in `maps`.
    pub fn for_each(
        &mut self,
        maps: Input<'_>,
        detections: &mut [Detection],
        place: impl Fn(&Detection) -> [usize; 3],
        mut work: impl FnMut(&mut Detection, &mut [Complex64]) -> Result<()>,
    ) -> Result<()> {
        let Self { channels, ref mut passes, ref mut places, ref mut cells } = *self;
        for lot in detections.chunks_mut(GATHERED_CELLS.div_ceil(channels)) {
            places.clear();
            places.extend(lot.iter().map(&place));
            cells.clear();
            reserve(cells, channels * lot.len())?;
            cells.resize(channels * lot.len(), Complex64::ZERO);
            passes.gather(maps, channels, places, cells)?;
            for (detection, cells) in lot.iter_mut().zip(cells.chunks_exact_mut(channels)) {
                work(detection, cells)?;
            }
        }
        Ok(())
    }
}

/// Searches the directions that an array can tell apart: first on a grid, then around its peaks.
#[derive(Clone)]
pub(super) struct Scan {
    antennas: Antennas,
    /// The grid reaches this far on each side of broadside, in radians.
    reach: f64,
    step: f64,
    /// The antennas' weights for each direction of the grid.
    table: Vec<Complex64>,
    powers: Vec<f64>,
    weights: Vec<Complex64>,
}

impl Scan {
    pub fn new(antennas: &Antennas) -> Result<Self> {
        // A line cannot tell its front from its back.
        let reach = if antennas.is_along_x() { FRAC_PI_2 } else { PI };
        let steps = (2.0 * reach * DIRECTIONS_IN_A_BEAM * antennas.aperture().max(1.0)).ceil();
        let (directions, step) = ((steps + 1.0) as usize, 2.0 * reach / steps);
        antennas.require_room(directions)?;
        let weights = |index| antennas.weights_towards(step * index as f64 - reach);
        Ok(Self {
            antennas: antennas.clone(),
            reach,
            step,
            table: (0..directions).flat_map(weights).collect(),
            powers: vec![0.0; directions],
            weights: vec![Complex64::ZERO; antennas.count()],
        })
    }

    /// `cells` has one or more looks, each with a calibrated cell for every antenna. Of bearings
    /// that fit equally well, the result is the nearest to broadside. There is none if all do,
    /// as with one antenna.
    pub fn bearing_deg(&mut self, cells: &mut [Complex64]) -> Option<f64> {
        let largest = cells.iter().map(Complex64::l1_norm).fold(0.0, f64::max);
        if !largest.is_normal() {
            return None;
        }
        cells.iter_mut().for_each(|cell| *cell /= largest);
        let rows = self.table.chunks_exact(self.antennas.count());
        self.powers.iter_mut().zip(rows).for_each(|(power, row)| *power = beam_power(row, cells));
        let highest = self.powers.iter().copied().fold(0.0, f64::max);
        if !self.powers.iter().any(|&power| power < (1.0 - TIE) * highest) {
            return None;
        }
        let least = RIVAL * highest;

        let mut best: Option<[f64; 2]> = None;
        for index in 0..self.powers.len() {
            let around = &self.powers[index.saturating_sub(1)..self.powers.len().min(index + 2)];
            if !around.iter().all(|&other| self.powers[index] >= other.max(least)) {
                continue;
            }
            let peak @ [bearing, power] = self.refine(self.step * index as f64 - self.reach, cells);
            let wins = |[other_bearing, other_power]: [f64; 2]| match power / other_power - 1.0 {
                gain if gain.abs() < TIE => bearing.abs() < other_bearing.abs(),
                gain => gain > 0.0,
            };
            if best.is_none_or(wins) {
                best = Some(peak);
            }
        }
        best.map(|[bearing, _]| bearing.to_degrees())
    }

    /// The bearing and the power of the peak within a step of `near`.
    fn refine(&mut self, near: f64, cells: &[Complex64]) -> [f64; 2] {
        let golden = (5f64.sqrt() - 1.0) / 2.0;
        let mut ends =
            [near - self.step, near + self.step].map(|end| end.clamp(-self.reach, self.reach));
        let mut at = |bearing| {
            self.weights.clear();
            self.weights.extend(self.antennas.weights_towards(bearing));
            [bearing, beam_power(&self.weights, cells)]
        };
        // The best point so far is nearer to the second end than to the first.
        let mut best = at(ends[0] + golden * (ends[1] - ends[0]));
        for _ in 0..REFINEMENTS {
            let other = at(ends[1] + golden * (ends[0] - ends[1]));
            if other[1] > best[1] {
                (ends[1], best) = (best[0], other);
            } else {
                ends = [ends[1], other[0]];
            }
        }
        best
    }
}

/// The power of one beam, summed over the looks in `cells`.
fn beam_power(weights: &[Complex64], cells: &[Complex64]) -> f64 {
    let beam = |look: &[Complex64]| weights.iter().zip(look).map(|(w, z)| w * z).sum::<Complex64>();
    cells.chunks_exact(weights.len()).map(|look| beam(look).norm_sqr()).sum()
}
