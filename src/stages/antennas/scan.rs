//! Finds the direction of an array's strongest beam. For one echo in white noise that is the
//! maximum-likelihood bearing.

use std::f64::consts::{FRAC_PI_2, PI};

use num_complex::Complex64;

use super::Antennas;
use crate::base::error::Result;

/// The coarse search has this many directions in a beam's width, which is one radian over the
/// aperture. Between two of them, a peak loses under 4% of its power.
const DIRECTIONS_IN_A_BEAM: f64 = 8.0;
/// So every peak that reaches this share of the highest one is refined.
const RIVAL: f64 = 0.95;
/// Golden-section steps. They leave a ten-thousandth of a beam's width.
const REFINEMENTS: usize = 17;
/// The array cannot tell apart peaks whose powers are this close.
const TIE: f64 = 1e-6;

/// The strongest beam.
#[derive(Clone, Copy)]
pub(super) struct Peak {
    pub bearing_deg: f64,
    /// The share of the cells' energy that a plane wave from there explains.
    pub fit: f64,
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
    pub fn peak(&mut self, cells: &mut [Complex64]) -> Option<Peak> {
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
        let most =
            self.antennas.count() as f64 * cells.iter().map(Complex64::norm_sqr).sum::<f64>();
        best.map(|[bearing, power]| Peak { bearing_deg: bearing.to_degrees(), fit: power / most })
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
