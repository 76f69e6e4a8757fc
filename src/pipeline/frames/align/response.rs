//! The paths from the reference to the surveillance signal, with the signal's own spectrum divided
//! out. A correlation blurs paths that are closer than the inverse of the signal's main bandwidth.
//! This resolves them as finely as the whole band that stands over the noise allows.

use std::f64::consts::{PI, TAU};

use num_complex::{Complex32, Complex64};
use rustfft::FftPlanner;

use crate::array::Float;

const LONGEST_SEGMENT: usize = 8192;
/// Fewer samples than this in a segment, or fewer segments, tell nothing that can be trusted.
const SHORTEST_SEGMENT: usize = 64;
const FEWEST_SEGMENTS: usize = 8;
/// The weights are smoothed over this share of the band, so that they follow neither the noise nor
/// the notches that paths make.
const SMOOTHING: usize = 128;
/// There is clutter if one path leaves this many times the power that all paths leave, and this
/// share of the signal besides.
const OVER_ALL_PATHS: f64 = 2.0;
const LEAST_CLUTTER: f64 = 3e-4;
/// In cycles a sample. Nearer the band's edge, not even one path is a pure delay.
const INNER_BAND: f64 = 0.4;

/// The magnitude of `IFFT(weight·Sxy/Sxx)`, where the weight is the coherence.
pub(super) struct Response {
    /// By lag, circularly.
    gains: Vec<f64>,
    /// The most that a path of gain 1 puts at each distance or beyond.
    skirt: Vec<f64>,
    /// The RMS error of a gain.
    pub noise: f64,
}

/// One frequency's sums over the segments.
#[derive(Clone, Copy)]
struct Bin {
    reference: f64,
    surveillance: f64,
    cross: Complex64,
}

impl Bin {
    const EMPTY: Self =
        Self { reference: f64::MIN_POSITIVE, surveillance: 0.0, cross: Complex64::ZERO };

    /// What the reference does not explain. The fit has used up one of the `segments`.
    fn unexplained(&self, segments: f64) -> f64 {
        let left = self.surveillance - self.cross.norm_sqr() / self.reference;
        left.max(0.0) * segments / (segments - 1.0)
    }
}

impl Response {
    /// `None` if the signals are too short, or share nothing.
    pub fn new(reference: &[Complex32], surveillance: &[Complex32]) -> Option<Self> {
        let (bins, segments) = spectra(reference, surveillance)?;
        let len = bins.len();
        let unexplained = |bin: &Bin| bin.unexplained(segments);
        let totals = smoothed(&bins, |bin| bin.surveillance);
        let weights: Vec<_> = std::iter::zip(smoothed(&bins, unexplained), totals)
            .map(|(unexplained, total)| (1.0 - unexplained / total).max(0.0))
            .collect();
        let weighted = || std::iter::zip(&bins, &weights);
        let gains = lag_magnitudes(weighted().map(|(bin, w)| bin.cross * (w / bin.reference)));
        let errors = weighted().map(|(bin, w)| w * w * unexplained(bin) / bin.reference);
        // Segments that overlap count as half.
        let noise = (errors.sum::<f64>() * 2.0 / segments).sqrt();

        let one_path = lag_magnitudes(weights.iter().map(Complex64::from));
        let mut skirt: Vec<_> = one_path[..len / 2].iter().map(|gain| gain / one_path[0]).collect();
        for distance in (1..skirt.len()).rev() {
            skirt[distance - 1] = skirt[distance - 1].max(skirt[distance]);
        }
        let response = Self { gains, skirt, noise };
        (one_path[0] > 0.0 && noise.is_finite()).then_some(response)
    }

    /// The lags on each side of 0 that are known. Further off, the segments overlap too little.
    pub fn reach(&self) -> i64 {
        (self.gains.len() as i64 / 4).min(super::profile::NEIGHBOURHOOD as i64)
    }

    pub fn gain(&self, lag: i64) -> f64 {
        self.gains[lag.rem_euclid(self.gains.len() as i64) as usize]
    }

    /// The most that a path of gain 1 puts this far from its peak, which may be a lag off.
    pub fn skirt(&self, distance: u64) -> f64 {
        self.skirt[distance.saturating_sub(1).min(self.skirt.len() as u64 - 1) as usize]
    }
}

/// The share of the surveillance signal's power that all paths together explain, unless one path
/// explains about as much.
pub(super) fn clutter_share(reference: &[Complex32], surveillance: &[Complex32]) -> Option<f64> {
    let (mut bins, segments) = spectra(reference, surveillance)?;
    let (len, inner) = (bins.len(), (INNER_BAND * bins.len() as f64) as usize);
    bins[inner..len - inner].fill(Bin::EMPTY);
    let total: f64 = bins.iter().map(|bin| bin.surveillance).sum();
    let left = bins.iter().map(|bin| bin.unexplained(segments)).sum::<f64>() / total;
    (1.0 - share_of_one_path(&bins) > OVER_ALL_PATHS * left + LEAST_CLUTTER).then_some(1.0 - left)
}

/// Welch's sums over Hann segments that overlap by half, and the number of segments.
fn spectra(reference: &[Complex32], surveillance: &[Complex32]) -> Option<(Vec<Bin>, f64)> {
    let samples = reference.len().min(surveillance.len());
    let len = 1 << (samples / FEWEST_SEGMENTS).min(LONGEST_SEGMENT).checked_ilog2()?;
    if len < SHORTEST_SEGMENT {
        return None;
    }
    let transform = FftPlanner::new().plan_fft_forward(len);
    let window: Vec<_> = (0..len).map(|n| (PI * n as f64 / len as f64).sin().powi(2)).collect();
    let mut bins = vec![Bin::EMPTY; len];
    let starts = (0..=samples - len).step_by(len / 2);
    for start in starts.clone() {
        let [reference, surveillance] = [reference, surveillance].map(|signal| {
            let windowed = signal[start..].iter().zip(&window).map(|(&x, w)| f32::widen(x) * w);
            let mut spectrum: Vec<_> = windowed.collect();
            transform.process(&mut spectrum);
            spectrum
        });
        for (bin, (x, y)) in bins.iter_mut().zip(reference.iter().zip(surveillance)) {
            bin.reference += x.norm_sqr();
            bin.surveillance += y.norm_sqr();
            bin.cross += y * x.conj();
        }
    }
    Some((bins, starts.count() as f64))
}

/// The share of the surveillance signal's power that the best delay explains.
fn share_of_one_path(bins: &[Bin]) -> f64 {
    let len = bins.len() as f64;
    let power_at = |lag: f64| {
        let turned = bins.iter().enumerate().map(|(index, bin)| {
            let turns = index as f64 / len;
            bin.cross * Complex64::cis(TAU * (turns - turns.round()) * lag)
        });
        (lag, turned.sum::<Complex64>().norm_sqr())
    };
    let correlation = lag_magnitudes(bins.iter().map(|bin| bin.cross));
    let peak = (0..bins.len()).max_by(|&a, &b| correlation[a].total_cmp(&correlation[b]));
    let mut best = power_at(peak.unwrap_or(0) as f64);
    for step in (0..10).map(|halvings| 0.5f64.powi(halvings)) {
        let near = [best.0 - step, best.0 + step].map(power_at);
        best = near.into_iter().fold(best, |best, next| if next.1 > best.1 { next } else { best });
    }
    let total = |power: fn(&Bin) -> f64| bins.iter().map(power).sum::<f64>();
    best.1 / total(|bin| bin.reference) / total(|bin| bin.surveillance)
}

/// The sum of `value` over the bins around each one.
fn smoothed(bins: &[Bin], value: impl Fn(&Bin) -> f64) -> Vec<f64> {
    let side = (bins.len() / SMOOTHING / 2).max(1);
    let circle = bins.iter().cycle().skip(bins.len() - side).take(bins.len() + 2 * side);
    let values: Vec<_> = circle.map(value).collect();
    values.windows(2 * side + 1).map(|near| near.iter().sum()).collect()
}

fn lag_magnitudes(spectrum: impl Iterator<Item = Complex64>) -> Vec<f64> {
    let mut values: Vec<_> = spectrum.collect();
    FftPlanner::new().plan_fft_inverse(values.len()).process(&mut values);
    values.into_iter().map(Complex64::norm).collect()
}
