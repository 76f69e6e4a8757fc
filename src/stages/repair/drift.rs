//! Measures how the direct signal's phase drifts in a frame, with the bare reference as a pilot.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::phase::{rms_deg, smooth};
use crate::dsp::Products;

/// The phase is measured in about this many parts of a frame, which follows a few hundred turns.
pub(super) const PARTS: usize = 1024;
pub(super) const LEAST_PART_LEN: usize = 256;
/// A pilot is strong if it explains this share of the surveillance signal's power.
pub(super) const STRONG_COHERENCE: f64 = 0.1;
/// A weaker one gives only the tuners' difference.
const LEAST_COHERENCE: f64 = 0.005;
/// Noise explains one sample of a part, and a pilot must explain this many.
const LEAST_SAMPLES_EXPLAINED: f64 = 5.0;
/// A phase that changes by fewer radians than this in a frame does not keep the clutter from being
/// fitted, and the fit is a better pilot than the bare reference.
const LEAST_CHANGE: f64 = 0.5;
/// Radians in a frame that stand in for no change.
const NEXT_TO_NONE: f64 = 1e-3;
/// The programme changes if what the pilot leaves unexplained differs by this factor between any
/// two of this many stretches of the frame.
const LEAST_PROGRAMME_CHANGE: f64 = 1.5;
const STRETCHES: usize = 16;

/// The phase of the direct signal in the surveillance channel against the reference, less its mean.
#[derive(Clone)]
pub(super) struct Drift {
    pub runs_in_part: usize,
    pub is_weak: bool,
    /// Whether the drift may be the programme's. The quieter FM is, the more of the clutter adds to
    /// the direct signal at lag 0, which changes its phase. A weak pilot changes most.
    pub is_biased: bool,
    /// A smaller change is left to the repairs after cancellation.
    least_change: f64,
    /// In radians a part.
    slope: f64,
    /// What each part's phase has beside that slope. It is zero unless it is large.
    wander: Vec<f64>,
}

impl Drift {
    /// `None` if there is no direct signal at lag 0.
    pub fn of(products: &[Products], run_len: usize) -> Option<Self> {
        let runs_in_part = (products.len() / PARTS).max(LEAST_PART_LEN / run_len);
        let parts = || products.chunks_exact(runs_in_part);
        let pilot: Vec<Complex64> =
            parts().map(|part| part.iter().map(|run| run.cross).sum()).collect();
        let energy = |part: &[Products], of: usize| part.iter().map(|run| run.energies[of]).sum();
        let most: f64 =
            parts().map(|part| f64::sqrt(energy(part, 0)) * f64::sqrt(energy(part, 1))).sum();
        let coherence = (pilot.iter().map(|sum| sum.norm()).sum::<f64>() / most).powi(2);
        let over_noise = LEAST_SAMPLES_EXPLAINED / (runs_in_part * run_len) as f64;
        if pilot.len() < 2 || !coherence.is_finite() || coherence < LEAST_COHERENCE.max(over_noise)
        {
            return None;
        }

        // Without most of its rotation, the pilot can be smoothed across a gap such as DAB's.
        let rough = pilot.windows(2).map(|pair| pair[1] * pair[0].conj()).sum::<Complex64>().arg();
        let stopped =
            (0..).zip(pilot).map(|(part, sum)| sum * Complex64::cis(-rough * f64::from(part)));
        let mut pilot: Vec<_> = stopped.collect();
        for step in [1, 2] {
            smooth(&pilot.clone(), step, &mut pilot);
        }
        let steps = pilot.windows(2).map(|pair| (pair[1] * pair[0].conj()).arg());
        let mut wander = vec![0.0];
        steps.for_each(|step| wander.push(wander[wander.len() - 1] + step));

        let slope = rough + remove_line(&mut wander);
        let is_weak = coherence < STRONG_COHERENCE;
        let wanders = !is_weak && wander.iter().any(|phase| phase.abs() >= LEAST_CHANGE);
        if !wanders {
            wander.fill(0.0);
        }
        let is_steep = slope.abs() * wander.len() as f64 > LEAST_CHANGE;
        let is_biased = if is_weak { is_steep } else { wanders || programme_changes(products) };
        Some(Self { runs_in_part, is_weak, is_biased, least_change: LEAST_CHANGE, slope, wander })
    }

    /// What the slope adds up to in a frame, in radians.
    fn change(&self) -> f64 {
        self.slope * self.wander.len() as f64
    }

    /// The same with this many `radians` more in a frame.
    pub fn steeper(&self, radians: f64) -> Self {
        Self { slope: self.slope + radians / self.wander.len() as f64, ..self.clone() }
    }

    /// What the drift may be if its wander is the programme's: its slope alone, or next to none. A
    /// slope of zero would differ in kind, as it has one line less to fit beside DC.
    pub fn alternatives(&self) -> Vec<Self> {
        if self.wander_deg().is_none() {
            return Vec::new();
        }
        let steady = Self { wander: vec![0.0; self.wander.len()], ..*self };
        vec![steady.steeper(NEXT_TO_NONE - self.change()), steady]
    }

    /// The same, with a change of these `radians` counting as large.
    pub fn large_from(self, radians: f64) -> Self {
        Self { least_change: self.least_change.min(radians), ..self }
    }

    /// Whether it has to be removed before cancellation.
    pub fn is_large(&self) -> bool {
        self.change().abs() > self.least_change || self.wander_deg().is_some()
    }

    /// The tuners' difference, in cycles a run.
    pub fn turns(&self) -> f64 {
        self.slope / TAU / self.runs_in_part as f64
    }

    /// The RMS of the wander, if that is removed.
    pub fn wander_deg(&self) -> Option<f64> {
        Some(rms_deg(&self.wander)).filter(|&degrees| degrees > 0.0)
    }

    /// The gain that takes the drift out, at the middle of a `run`.
    pub fn turn(&self, run: usize) -> Complex64 {
        Complex64::cis(-self.phase(run))
    }

    fn phase(&self, run: usize) -> f64 {
        let last = self.wander.len() - 1;
        let place = (run as f64 + 0.5) / self.runs_in_part as f64 - 0.5;
        let before = (place as usize).min(last - 1);
        let [from, to] = [self.wander[before], self.wander[before + 1]];
        self.slope * (place - last as f64 / 2.0) + from + (to - from) * (place - before as f64)
    }
}

fn programme_changes(products: &[Products]) -> bool {
    let unexplained_share = |stretch: &[Products]| {
        let heard = stretch.iter().filter(|run| run.energies[1] > 0.0);
        let explained: f64 = heard.map(|run| run.cross.norm_sqr() / run.energies[1]).sum();
        1.0 - explained / stretch.iter().map(|run| run.energies[0]).sum::<f64>()
    };
    let shares = || products.chunks_exact(products.len() / STRETCHES).map(unexplained_share);
    shares().fold(0.0, f64::max) > LEAST_PROGRAMME_CHANGE * shares().fold(1.0, f64::min)
}

/// Subtracts the least-squares line from `values`, and returns its slope.
fn remove_line(values: &mut [f64]) -> f64 {
    let count = values.len() as f64;
    let places = || (0..).map(|index| f64::from(index) - (count - 1.0) / 2.0);
    let mean = values.iter().sum::<f64>() / count;
    let moment: f64 = values.iter().zip(places()).map(|(value, place)| value * place).sum();
    let slope = moment / (count * (count * count - 1.0) / 12.0);
    values.iter_mut().zip(places()).for_each(|(value, place)| *value -= mean + slope * place);
    slope
}
