//! Estimates a receiver's DC offset and IQ imbalance from one frame.

use num_complex::Complex64;

use crate::dsp::Moments;

/// The frame is cut into this many parts, whose scatter gives an estimate's standard error.
const PARTS: usize = 32;
/// The most samples whose moments are summed in one piece.
const LONGEST_RUN: usize = 2048;
/// `|mean(x²)| / mean(|x|²)` for an image at -16 dB. Above it, the signal itself is taken to be
/// non-circular in that part.
const MOST_IMBALANCE: f64 = 0.3;
/// An estimate is used only if it is at least this many standard errors from 0.
const LEAST_SIGNIFICANCE: f64 = 4.0;
/// A run holds a bare carrier if its mean, beside the DC, has this many times the median power.
/// The mean of noise is that large in one run of 30 million.
const LEAST_CARRIER: f64 = 25.0;
/// The station's power is this quantile of the runs' variances, which passes over a few impulses.
const POWER_QUANTILE: f64 = 0.95;

/// The moments of a frame, run by run.
pub(super) struct Statistics {
    pub runs: Vec<Moments>,
    pub samples: usize,
}

pub(super) fn run_len(samples: usize) -> usize {
    (samples / PARTS).clamp(1, LONGEST_RUN)
}

impl Statistics {
    pub fn mean(&self) -> Complex64 {
        self.runs.iter().map(|run| run.sum).sum::<Complex64>() / self.samples as f64
    }

    /// The mean without the runs in which the `reference` has a bare carrier near 0 Hz, as FM has
    /// in a pause. All channels leave out the same runs, so their clutter stays one filter of it.
    pub fn mean_beside_carrier(&self, reference: &Self) -> Complex64 {
        let len = run_len(self.samples);
        let whole_runs = &reference.runs[..self.samples / len];
        let mean = |run: &Moments| run.sum / len as f64;
        let variance = |run: &Moments| run.energy / len as f64 - mean(run).norm_sqr();
        // A bare carrier lowers a run's variance, and a receiver's DC does not.
        let power = quantile(whole_runs.iter().map(variance), POWER_QUANTILE);
        let modulated = || whole_runs.iter().filter(|run| variance(run) >= power / 2.0).map(mean);
        let dc = Complex64::new(
            quantile(modulated().map(|mean| mean.re), 0.5),
            quantile(modulated().map(|mean| mean.im), 0.5),
        );
        let most = LEAST_CARRIER * quantile(modulated().map(|mean| (mean - dc).norm_sqr()), 0.5);

        let has_no_carrier = |(_, run): &(_, &Moments)| (mean(run) - dc).norm_sqr() < most;
        let kept = self.runs.iter().zip(whole_runs).filter(has_no_carrier);
        match kept.clone().count() {
            count if (1..whole_runs.len()).contains(&count) => {
                kept.map(|(own, _)| mean(own)).sum::<Complex64>() / count as f64
            }
            _ => self.mean(),
        }
    }

    /// `mean(x²) / mean(|x|²) / 2` of the samples less their mean, if the receiver causes it.
    ///
    /// A receiver's image is the same at all times and at all frequencies. A signal's own
    /// non-circularity, such as an unmodulated carrier's, differs between the frame's parts, or
    /// between the samples and their steps. Then this is zero.
    pub fn image(&self) -> Complex64 {
        let is_circular = |part: &Moments| part.squares.norm() < MOST_IMBALANCE * part.energy;
        let parts: Vec<_> = self.centred_parts().filter(is_circular).collect();
        let whole: Moments = parts.iter().copied().sum();
        let imbalance = whole.squares / whole.energy;
        let of_steps = whole.step_squares / whole.step_energy;

        let miss =
            |part: &Moments| ((part.squares - imbalance * part.energy) / whole.energy).norm_sqr();
        let standard_error = parts.iter().map(miss).sum::<f64>().sqrt();
        let is_the_receivers = parts.len() >= PARTS / 4
            && imbalance.norm() > LEAST_SIGNIFICANCE * standard_error
            && (of_steps - imbalance).norm() < imbalance.norm() / 2.0;
        if is_the_receivers { imbalance / 2.0 } else { Complex64::ZERO }
    }

    fn centred_parts(&self) -> impl Iterator<Item = Moments> {
        let mean = self.mean();
        let runs_in_part = self.runs.len().div_ceil(PARTS);
        let part_len = runs_in_part * run_len(self.samples);
        self.runs.chunks(runs_in_part).enumerate().map(move |(index, runs)| {
            let count = part_len.min(self.samples - index * part_len) as f64;
            let part: Moments = runs.iter().copied().sum();
            Moments {
                squares: part.squares - 2.0 * mean * part.sum + count * mean * mean,
                energy: part.energy - 2.0 * (mean.conj() * part.sum).re + count * mean.norm_sqr(),
                ..part
            }
        })
    }
}

/// The value that this `share` of the `values` lie under, or NaN if there are none.
fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values.get((share * values.len() as f64) as usize).copied().unwrap_or(f64::NAN)
}
