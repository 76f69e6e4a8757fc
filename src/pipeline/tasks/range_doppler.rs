//! The task `RangeDoppler`: a pulse-Doppler or an FMCW radar.

use ndarray::aview1;

use super::Recipe;
use crate::array::Input;
use crate::base::axes::SPEED_OF_LIGHT;
use crate::base::error::{Error, Result};
use crate::base::matrix::Matrix;
use crate::base::setting_name::*;
use crate::chain::Layout;
use crate::dsp::CorrelationKind;
use crate::pipeline::frames::{Cut, Lengths, Rest};
use crate::pipeline::results::{Monostatic, Sweep, refuse_non_finite};
use crate::pipeline::{Dim, MapInfo, Settings, Warning, WarningKind};
use crate::reference::radar;
use crate::stages::doppler::{Rows, Spectrum};
use crate::stages::range::{Mti, RangeDoppler};

pub(super) fn cut(settings: &Settings, lengths: &dyn Lengths) -> Result<Cut> {
    let len = match (&settings.frame_shape, settings.pulse_len, settings.pulses) {
        (Some(shape), ..) => return Ok(Cut { rest: Rest::TakenIfAny, ..Cut::of_arrays(shape)? }),
        (_, Some(len), Some(pulses)) => return Cut::of_arrays(&[len, pulses]),
        (_, Some(len), None) => len,
        (_, None, _) => {
            let message = format!("the echo is a vector: give {PULSE_LEN} to cut it into pulses");
            return Err(Error::invalid(message));
        }
    };
    let samples = lengths.whole()?;
    if samples < len {
        return Err(Error::invalid(format!(
            "{PULSE_LEN} is {len}, which leaves nothing to cut in a signal of {samples} samples"
        )));
    }
    let unused = Some(samples % len).filter(|&unused| unused > 0).map(|unused| {
        let message = format!("the last {unused} samples do not fill a pulse, and are left unused");
        Warning::new(WarningKind::UnusedSamples, message)
    });
    let whole = Cut::of_arrays(&[len, samples / len])?;
    Ok(Cut { rest: Rest::Unused, warnings: Vec::from_iter(unused), ..whole })
}

pub(super) fn map(recipe: &mut Recipe, input: Layout, replica: Option<Input<'_>>) -> Result<()> {
    let [samples, pulses] = input.shape;
    let settings = &mut recipe.settings;
    refuse_those_of_the_other_radar(settings, replica.is_some())?;
    (settings.nblock, settings.block_len) = (Some(pulses), samples.into());
    // The pulses of a recording follow one another.
    let following = settings.pulse_len.and(settings.sample_rate).map(|rate| rate / samples as f64);
    settings.prf = settings.prf.or(following);
    let has_antennas =
        |dim| settings.dims.as_ref().is_some_and(|dims| dims.position(dim).is_some());
    recipe.names_channels = has_antennas(Dim::Rx) || has_antennas(Dim::Tx);
    recipe.is_across = true;

    let Settings { prf, sweep_slope: slope, correlation, range_nfft, .. } = recipe.settings;
    let Settings { frame_rate, transmitters, .. } = recipe.settings;
    let is_fmcw = replica.is_none() && recipe.settings.symbols.is_none();
    let sweep = is_fmcw.then_some(Sweep { slope, is_real: !input.element.complex });
    let in_pulses = recipe.settings.pulse_len.map(|len| len * pulses);
    let frame_len =
        in_pulses.or(recipe.settings.frame_shape.as_ref().map(|shape| shape.iter().product()));
    let range_nfft = replica.is_none().then_some(range_nfft.unwrap_or(samples));
    let has_sloping_noise = matches!(recipe.settings.mti, Mti::Canceller(_) | Mti::Taps(_));
    let radar = Monostatic {
        pulses,
        prf,
        sweep,
        frame_len,
        range_nfft,
        frame_rate,
        transmitters,
        has_sloping_noise,
    };

    let builder = builder(recipe, input.shape, replica)?;
    let builder = builder.last_range_cell(last_range_cell(&recipe.settings, radar, samples)?);
    let steps = builder.steps(recipe.graph.precision)?;
    let [echo] = recipe.start([input]);
    recipe.nan_check_ranges = Some(Vec::new());

    let axes = steps.transform.axes;
    let range_padding = range_nfft.map(|nfft| (nfft as f64 / samples as f64).max(1.0));
    let is_circular = replica.is_none() || correlation == Some(CorrelationKind::Circular);
    let mut info = MapInfo {
        monostatic: Some(radar),
        padding: [Some(axes.nfft as f64 / steps.transform.rows as f64), range_padding],
        lags_wrap: is_circular && axes.columns == builder.range_len(),
        ..recipe.describe(axes)
    };
    place_antennas(recipe, &mut info, input.channels)?;
    if input.channels > 1 && recipe.needs_only_the_sum() {
        let sum = steps.add_summed_to(&mut recipe.graph, echo)?;
        return recipe.finish_sum(sum, input.channels, info);
    }
    let map = steps.add_to(&mut recipe.graph, echo)?;
    recipe.check_by(map, move |page| {
        let echo = radar::filtered(page.matrix(echo)?.view(), &steps.correction);
        page.judge(radar::range_doppler(&echo, &steps))
    });
    recipe.finish_map(map, info)
}

/// Gives the map the antennas of a .cfg, unless the settings have their own.
fn place_antennas(recipe: &mut Recipe, info: &mut MapInfo, channels: usize) -> Result<()> {
    let (Some(config), None) = (&recipe.settings.config, &info.antennas) else { return Ok(()) };
    if channels != config.rx.len() * config.tx.len() {
        return Ok(());
    }
    info.antennas = config.positions().map(|along| Matrix::new(&aview1(&along))).transpose()?;
    if !config.suggests_a_line() && (recipe.outputs.targets || recipe.settings.angles.is_some()) {
        let message = format!(
            "the transmitters of {CONFIG} may not continue the line of its receivers, and bearings \
             are then wrong: give {ANTENNAS}, from the board's drawing"
        );
        recipe.warnings.push(Warning::new(WarningKind::UnknownArray, message));
    }
    Ok(())
}

fn builder(
    recipe: &Recipe,
    [samples, pulses]: [usize; 2],
    replica: Option<Input<'_>>,
) -> Result<RangeDoppler> {
    let settings = &recipe.settings;
    let radar = match (replica, &settings.symbols) {
        (None, None) => RangeDoppler::fmcw(samples, pulses),
        (None, Some(symbols)) => RangeDoppler::ofdm(samples, pulses, symbols.clone()),
        (Some(replica), _) => {
            refuse_non_finite("the replica", replica.as_signals("replica")?, 0)?;
            let replica = if settings.swap_iq { replica.with_swapped_parts() } else { replica };
            let kind = settings.correlation.unwrap_or(CorrelationKind::Block);
            RangeDoppler::matched(samples, pulses, replica).correlation(kind)
        }
    };
    Ok(radar
        .remove_dc(settings.remove_dc)
        .range_window(settings.range_window.clone())
        .range_nfft(settings.range_nfft)
        .mti(settings.mti.clone())
        .spectrum(Spectrum { rows: Rows::All, ..recipe.spectrum(pulses) }))
}

/// The farthest cell that is within `max_range`.
fn last_range_cell(settings: &Settings, radar: Monostatic, samples: usize) -> Result<Option<i64>> {
    let Some(metres) = settings.max_range else { return Ok(None) };
    let Some(seconds) = radar.cell_delay_s(settings.rate_for(MAX_RANGE)?, samples) else {
        return Err(Error::invalid(format!("{MAX_RANGE} needs {SWEEP_SLOPE} for an FMCW radar")));
    };
    Ok(Some((2.0 * metres / SPEED_OF_LIGHT / seconds * (1.0 + 4.0 * f64::EPSILON)) as i64))
}

/// A setting that would be ignored hints at a missing replica, or at one too many.
fn refuse_those_of_the_other_radar(settings: &Settings, has_replica: bool) -> Result<()> {
    let is_for_fmcw = settings.range_nfft.is_some() || settings.sweep_slope.is_some();
    Err(Error::invalid(if has_replica && is_for_fmcw {
        format!("{RANGE_NFFT} and {SWEEP_SLOPE} are for an FMCW radar, which has no {REPLICA}")
    } else if settings.symbols.is_some() && (has_replica || settings.sweep_slope.is_some()) {
        format!("{SYMBOLS} is for an OFDM radar, which has no {REPLICA} and no {SWEEP_SLOPE}")
    } else if !has_replica && settings.correlation.is_some() {
        format!("{CORRELATION} needs {REPLICA}: without one, the radar is FMCW")
    } else {
        return Ok(());
    }))
}
