//! The tasks `Caf` and `Snapshots`: the receiver's front end, cancellation, snapshots, the Doppler
//! transform, and the subtraction of strong echoes.

use std::num::NonZeroUsize;
use std::ops::Range;

use super::{Product, Recipe};
use crate::base::error::Result;
use crate::base::setting_name::{KEYSTONE, MAX_DOPPLER};
use crate::base::values::Unit;
use crate::chain::{Graph, Layout, Slot};
use crate::dsp::CorrelationKind;
use crate::pipeline::{MapInfo, OrAuto, Settings};
use crate::reference::radar;
use crate::stages::caf::{Blocks, Caf, CafSteps, Frame};
use crate::stages::clutter::Clutter;
use crate::stages::doppler::Spectrum;
use crate::stages::front_end::FrontEnd;
use crate::stages::keystone::longest_walk;
use crate::stages::repair::{self, Repairs, TunerOffset};
use crate::stages::strong_echoes::StrongEchoes;
use crate::{Axes, Shift};

/// A keystone gains under 0.05 dB for an echo that crosses less of a cell than this.
const LEAST_WALK: f64 = 0.25;

pub(super) fn snapshots(recipe: &mut Recipe, inputs: [Layout; 2]) -> Result<()> {
    let frame = recipe.settings.frame()?;
    let (signals, _) = add_conditioning(recipe, inputs, frame)?;
    let snapshots = frame.add_to(&mut recipe.graph, signals)?;
    recipe.finish(Product::Snapshots, snapshots);
    Ok(())
}

pub(super) fn map(recipe: &mut Recipe, inputs: [Layout; 2]) -> Result<()> {
    let frame = recipe.settings.frame()?;
    let (signals, clutter) = add_conditioning(recipe, inputs, frame)?;
    let steps = resolve(recipe, frame)?;
    let [snapshots, mut map] = steps.add_to(&mut recipe.graph, signals)?;
    let margin = steps.keystone.as_ref().map_or(0, |keystone| keystone.margin);
    recipe.snapshots = Some((snapshots, margin..margin + frame.ncell));

    let info = describe(recipe, frame, steps.transform.axes)?;
    add_check(recipe, signals, map, &steps)?;
    if recipe.settings.clean > 0 {
        let mapping = mapping(recipe, &steps)?;
        let band_share = info.sample_rate.zip(info.carrier).map(|(rate, carrier)| rate / carrier);
        let echoes = StrongEchoes::new(
            recipe.settings.clean,
            frame,
            info.axes,
            band_share,
            clutter,
            mapping,
        )?;
        let (cleaned, masked) = echoes.add_to(&mut recipe.graph, signals, map)?;
        (map, recipe.masked_echoes) = (cleaned, Some(masked));
    }
    recipe.caf_map = Some(map);
    recipe.finish_map(map, info)
}

/// Adds the steps on the signals themselves. Returns the signals after them, and the canceller.
fn add_conditioning(
    recipe: &mut Recipe,
    inputs: [Layout; 2],
    frame: Frame,
) -> Result<([Slot; 2], Option<Clutter>)> {
    recipe.settings.choose_window(frame.samples())?;
    let Settings { follow_phase: follows_phase, excise, sample_rate, .. } = recipe.settings;
    let spares_carrier = follows_phase && frame.samples() >= repair::LEAST_SAMPLES;
    let front_end = FrontEnd { spares_carrier, ..recipe.settings.front_end()? };
    recipe.lead_in = recipe.settings.lead_in()?;
    recipe.nan_check_ranges = Some(unmapped_samples(frame, front_end.decimation()));

    let recorded = recipe.start(inputs);
    let [reference, mut surveillance] =
        front_end.add_to(&mut recipe.graph, recorded, recipe.lead_in)?;
    if follows_phase {
        let sample_rate = sample_rate.map(|rate| rate / front_end.decimation() as f64);
        let taps_end = recipe.settings.clutter_taps()?.map_or(0, |taps| taps.end);
        let offset = TunerOffset { sample_rate, lacks_dc: front_end.leaves_no_dc(), taps_end };
        surveillance = offset.add_to(&mut recipe.graph, [reference, surveillance])?;
    }
    recipe.received = Some([reference, surveillance]);
    let clutter = recipe.clutter(frame.samples())?;
    if let Some(clutter) = &clutter {
        let signals = [reference, surveillance];
        let repairs = Repairs { follows_phase, excises: excise.is_on(), clutter: clutter.clone() };
        surveillance = repairs.add_to(&mut recipe.graph, signals)?;
        recipe.cancellation = Some([signals[1], surveillance]);
    }
    Ok(([reference, surveillance], clutter))
}

/// The samples of a frame that its map may not depend on, so that a NaN there would not show.
fn unmapped_samples(frame: Frame, decimation: usize) -> Vec<Range<usize>> {
    let recorded = frame.samples() * decimation;
    let reach = (frame.first_lag.unsigned_abs() as usize + frame.ncell) * decimation;
    let tail = recorded.saturating_sub(frame.blocks.len * decimation + reach);
    match frame.kind {
        // The lags may miss the start or the end of every block.
        CorrelationKind::Block if frame.first_lag != 0 => std::iter::once(0..recorded).collect(),
        _ => vec![0..reach, tail..recorded],
    }
}

fn resolve(recipe: &mut Recipe, frame: Frame) -> Result<CafSteps> {
    let Blocks { count, len } = frame.blocks;
    let mut spectrum = recipe.spectrum(count);
    let settings = &mut recipe.settings;
    let axes = |spectrum: &Spectrum| spectrum.axes(count, frame.ncell);
    if let Some(hertz) = settings.max_doppler {
        let whole = Axes { block_len: len, ..axes(&spectrum)? };
        let bin_width = whole.bin_width_hz(settings.map_rate_for(MAX_DOPPLER)?);
        spectrum.max_bin = Some((hertz / bin_width).ceil() as usize);
    }
    if settings.keystone.is_auto() {
        settings.keystone = OrAuto::Given(keystone_gains(settings, frame, axes(&spectrum)?));
    }
    let mut caf =
        Caf::new(frame.blocks, settings.lags()?).correlation(frame.kind).spectrum(spectrum);
    if settings.keystone.is_on() {
        let carrier = settings.tuned_carrier().unwrap_or(0.0);
        caf = caf.keystone(settings.map_rate_for(KEYSTONE)?, carrier);
    }
    caf.steps()
}

fn keystone_gains(settings: &Settings, frame: Frame, axes: Axes) -> bool {
    let figures = settings.map_rate_for(KEYSTONE).ok().zip(settings.tuned_carrier());
    let walks = |(rate, carrier): (f64, f64)| {
        carrier > rate
            && longest_walk(&axes, frame.snapshot_shape()[0], rate / carrier) > LEAST_WALK
    };
    settings.shift != Shift::All && figures.is_some_and(walks)
}

fn describe(recipe: &mut Recipe, frame: Frame, axes: Axes) -> Result<MapInfo> {
    let decimation = recipe.settings.front_end()?.decimation();
    let info = recipe.describe(axes);
    Ok(MapInfo {
        sample_rate: info.sample_rate.map(|rate| rate / decimation as f64),
        decimation: NonZeroUsize::new(decimation).filter(|factor| factor.get() > 1),
        padding: [Some(axes.nfft as f64 / frame.blocks.count as f64), None],
        lags_wrap: frame.kind == CorrelationKind::Circular && frame.ncell == frame.blocks.len,
        ..info
    })
}

/// The steps that make the map again, of what is left after an echo has been subtracted.
fn mapping(recipe: &Recipe, steps: &CafSteps) -> Result<Graph> {
    let (mut graph, signals) =
        Graph::of_shapes(recipe.graph.precision, [[steps.frame.samples(), 1]; 2]);
    let [_, map] = steps.add_to(&mut graph, signals)?;
    Ok(graph.returning(map, Unit::Complex))
}

fn add_check(recipe: &mut Recipe, signals: [Slot; 2], map: Slot, steps: &CafSteps) -> Result<()> {
    let correlation = steps.frame.correlation(recipe.graph.precision)?;
    let (transform, keystone) = (steps.transform.clone(), steps.keystone.clone());
    recipe.check_by(map, move |page| {
        let [reference, surveillance] = [page.cells(signals[0])?, page.cells(signals[1])?];
        let signals = [reference.as_slice(), &surveillance];
        match &keystone {
            None => page.judge(radar::caf(signals, correlation, &transform)),
            Some(keystone) => {
                page.judge_some_rows(|rows| radar::keystoned(signals, correlation, keystone, rows))
            }
        }
    });
    Ok(())
}
