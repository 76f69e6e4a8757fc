//! Finds which taps cancellation needs, from a stretch of samples. It runs on the CPU in double.

use std::ops::Range;

use ndarray::aview_mut1;
use num_complex::Complex64;

use super::equations::Equations;
use super::measure::{Copies, Meter, Tables};
use super::{Cancellation, Model};
use crate::array::{Input, Output, Precision, zeros};
use crate::base::error::Result;
use crate::device::Device;
use crate::device::stage::Stage;
use crate::dsp::Table;

/// A stretch must have this many samples for each tap.
const SAMPLES_FOR_A_TAP: usize = 16;
/// On noise alone a tap removes one sample's energy on average, and this many times that with a
/// probability of 1e-11.
const LEAST_GAIN: f64 = 25.0;
/// The fraction of a signal's energy that single precision cannot resolve.
const NEGLIGIBLE: f64 = 1e-9;

/// The samples of a stretch that have all their taps at some lags.
struct Stretch<'a> {
    reference: Input<'a>,
    fitted: &'a [Complex64],
    /// The model's first lag. The reference ends later than the fitted samples, which is a delay.
    first_lag: i64,
}

impl<'a> Stretch<'a> {
    /// `None` if there are too few such samples.
    fn of([reference, surveillance]: [&'a [Complex64]; 2], lags: &Range<i64>) -> Option<Self> {
        let [before, after] = [lags.end, -lags.start].map(|reach| reach.max(0) as usize);
        let samples = surveillance.len().saturating_sub(before + after);
        (samples >= SAMPLES_FOR_A_TAP * count(lags)).then(|| Self {
            reference: reference.into(),
            fitted: &surveillance[before..][..samples],
            first_lag: lags.start + after as i64,
        })
    }

    /// The model with only the first `taps` taps.
    fn model(&self, taps: usize) -> Result<Model> {
        Model::new(self.fitted.len(), self.first_lag, taps, 1, 0)
    }

    /// What `read` makes of the correlations of a `signal` as long as the fitted samples.
    fn measure<T>(
        &self,
        model: Model,
        signal: &[Complex64],
        read: impl FnOnce(Tables<'_>) -> T,
    ) -> Result<T> {
        let mut meter = Meter::new(model, Precision::Double, &Device::cpu())?;
        let mut copies = Copies::new(model, Precision::Double, &Device::cpu());
        let measured = meter.measure(&mut copies, self.reference, signal.into())?;
        Ok(read(Tables::new(model, measured)))
    }
}

fn count(lags: &Range<i64>) -> usize {
    (lags.end - lags.start) as usize
}

fn energy(signal: &[Complex64]) -> f64 {
    signal.iter().map(Complex64::norm_sqr).sum()
}

/// The energy that a fit removes, as its taps are added one by one from the farthest lag to the
/// nearest.
struct Gains {
    by_tap: Vec<f64>,
    /// The energy that remains with all the taps.
    residual: f64,
    samples: usize,
}

impl Gains {
    /// `None` if the samples are too few, or silent.
    fn of(signals: [&[Complex64]; 2], lags: Range<i64>) -> Result<Option<Self>> {
        let Some(stretch) = Stretch::of(signals, &lags) else { return Ok(None) };
        let model = stretch.model(count(&lags))?;
        let mut equations = Equations::new(model)?;
        let solve = |tables: Tables<'_>| equations.solve(&tables, 0, Precision::Double);
        stretch.measure(model, stretch.fitted, solve)?;

        let by_tap: Vec<_> = equations.gains().collect();
        let energy = energy(stretch.fitted);
        let residual = (energy - by_tap.iter().sum::<f64>()).max(NEGLIGIBLE * energy);
        let has_fitted = equations.weights.iter().any(|weight| weight.norm_sqr() > 0.0);
        Ok(has_fitted.then_some(Self { by_tap, residual, samples: model.samples }))
    }
}

/// The clutter that a fit at some lags finds.
#[derive(Clone, Copy)]
pub(crate) struct FoundClutter {
    /// The last lag at which there is clutter that nearer taps do not explain.
    pub farthest: Option<i64>,
    /// The clutter's power over that of everything else.
    pub strength: f64,
}

/// `None` if the samples are too few, or silent.
pub(crate) fn find_clutter(
    signals: [&[Complex64]; 2],
    lags: Range<i64>,
) -> Result<Option<FoundClutter>> {
    // With time reversed, the taps are added from the nearest lag on.
    let [reference, surveillance] =
        signals.map(|signal| signal.iter().rev().copied().collect::<Vec<_>>());
    let gains = Gains::of([&reference, &surveillance], 1 - lags.end..1 - lags.start)?;
    Ok(gains.map(|Gains { by_tap, residual, samples }| {
        let least = LEAST_GAIN * residual / samples as f64;
        let last_tap = by_tap.iter().rposition(|&gain| gain > least);
        FoundClutter {
            farthest: last_tap.map(|tap| lags.start + tap as i64),
            strength: by_tap.iter().sum::<f64>() / residual,
        }
    }))
}

/// Whether the residual of the taps at `lags` has a stationary echo before the lag `end`. This test
/// is much faster than a fit with taps up to `end`.
pub(crate) fn has_clutter_beyond(
    signals: [&[Complex64]; 2],
    lags: Range<i64>,
    end: i64,
) -> Result<bool> {
    let all_lags = lags.start..end;
    let Some(stretch) = Stretch::of(signals, &all_lags) else { return Ok(false) };
    let mut left: Vec<Complex64> = zeros(stretch.fitted.len())?;
    let mut near =
        Cancellation::new(stretch.model(count(&lags))?, Precision::Double, &Device::cpu())?;
    near.run(&[stretch.reference, stretch.fitted.into()], Output::from(aview_mut1(&mut left)).any)?;

    let residual = energy(&left).max(NEGLIGIBLE * energy(stretch.fitted));
    let least = LEAST_GAIN * residual / left.len() as f64;
    stretch.measure(stretch.model(count(&all_lags))?, &left, |tables| {
        let reference_energy = tables.get(Table::Auto, 0, 0)[0].re;
        tables.get(Table::Cross, 0, 0).iter().any(|sum| sum.norm_sqr() > least * reference_energy)
    })
}
