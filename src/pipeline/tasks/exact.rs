//! The task `Exact`: the CAF at the user's own Doppler shifts.

use super::Recipe;
use super::caf_sizes::STANDARD_NCELL;
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{DOPPLER_HZ, SAMPLE_RATE};
use crate::chain::Layout;
use crate::dsp::CorrelationKind;
use crate::pipeline::frames::{Cut, Lengths, Rest};
use crate::pipeline::{MapInfo, Settings};
use crate::reference;
use crate::stages::exact::Exact;

/// Both whole signals are one frame, unless `frame_len` cuts them. A circular correlation cuts a
/// longer signal into periods of the reference's length.
pub(super) fn cut(settings: &Settings, lengths: &dyn Lengths) -> Result<Cut> {
    if let Some(len) = settings.frame_len {
        return Ok(Cut { rest: Rest::Taken, ..Cut::of_len(len) });
    }
    let period = lengths.whole_of(0)?;
    let is_circular = settings.correlation == Some(CorrelationKind::Circular);
    if is_circular && period > 0 && lengths.of(1, period + 1)? > period {
        return Ok(Cut { repeats_reference: true, rest: Rest::Taken, ..Cut::of_len(period) });
    }
    Ok(Cut { lens: [period, lengths.whole_of(1)?], ..Cut::of_len(period) })
}

pub(super) fn map(recipe: &mut Recipe, inputs: [Layout; 2]) -> Result<()> {
    let Settings { sample_rate, ref doppler_hz, correlation, first_lag, ncell, .. } =
        recipe.settings;
    let (Some(rate), Some(shifts)) = (sample_rate, doppler_hz.clone()) else {
        return Err(Error::invalid(format!("the exact CAF needs {SAMPLE_RATE} and {DOPPLER_HZ}")));
    };
    let lens = inputs.map(|input| input.shape[0]);
    let kind = correlation.unwrap_or_default();
    let is_circular = kind == CorrelationKind::Circular;
    let ncell = ncell.unwrap_or(if is_circular { lens[0] } else { STANDARD_NCELL });
    let lags = first_lag..first_lag.saturating_add_unsigned(ncell as u64);
    let exact = Exact::new(lens, lags, &shifts, rate).tune(recipe.settings.tune.unwrap_or(0.0));
    let sum = exact.correlation(kind).sum(recipe.graph.precision)?;

    let axes = Axes { doppler_across: recipe.is_across, ..sum.axes() };
    let signals = recipe.start(inputs);
    let map = sum.add_to(&mut recipe.graph, signals, axes)?;
    recipe.nan_check_ranges = Some(std::iter::once(0..usize::MAX).collect());
    recipe.check_by(map, move |page| {
        let signals = [page.copy(signals[0])?, page.copy(signals[1])?];
        reference::exact::check(&page.copy(map)?, signals.each_ref(), &sum)
    });
    let lags_wrap = is_circular && ncell == lens[0];
    let info = MapInfo { shifts_hz: Some(shifts), lags_wrap, ..recipe.describe(axes) };
    recipe.finish_map(map, info)
}
