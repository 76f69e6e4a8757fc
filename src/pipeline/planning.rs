//! From settings and long signals to an engine and the walk through their frames. `Plan`, `Job` and
//! `Live` all start here.

use std::time::Duration;

use super::engine::{Engine, Purpose};
use super::frames::{Aligner, Cut, Framing, Rest, Signal, SignalLengths, Unfolding, layouts};
use super::tasks::with_chosen_taps;
use super::{Frames, OrAuto, Outputs, Settings, Task, Warning, WarningKind};
use crate::array::{Input, View};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::setting_name::{FRAMES, HOP, OFFSET, SAMPLE_RATE, SUM};
use crate::device::Device;
use crate::io::Channel;

/// Recorders often state whole seconds.
const CLOCKS_TOLERANCE: Duration = Duration::from_secs(1);

/// Aligns the signals if asked, resolves the settings, and plans on `device` or on their own.
pub(super) fn plan_frames<S: Signal>(
    device: Option<&Device>,
    task: Task<'_>,
    settings: &Settings,
    outputs: Outputs,
    signals: Vec<S>,
    purpose: Purpose,
) -> Result<(Engine, Framing<S>)> {
    let channels: Vec<_> = signals.iter().filter_map(S::channel).collect();
    let rates: Vec<_> = channels.iter().map(|each| (each.name(), each.sample_rate())).collect();
    let mut settings = settings.clone().configured(None)?.with_stated_rate(&rates)?;
    let about = |error| about_recordings(error, &signals);
    settings.refuse_other_samples(signals[0].element()).map_err(about)?;
    let mut capture_len = settings.capture_len();
    if let Some(samples) = signals[0].samples() {
        capture_len.take().map_or(Ok(()), |len| len.refuse_other(samples)).map_err(about)?;
    }

    // A radar that runs until it is stopped may leave a pipe anywhere, and a hop may pass its end.
    let len_of_pipe = capture_len.filter(|len| len.frames.is_some() && settings.hop.is_none());

    let is_open = settings.offset.is_none() && !settings.align.is_on();
    if let ([first, second, ..], Some(rate), true) = (&channels[..], settings.sample_rate, is_open)
        && let Some(seconds) = first.starts_after(second).filter(|_| task.has_reference())
    {
        // Both starts come from a sample clock, so they give the offset.
        settings.offset = Some((seconds * rate).round() as i64);
    }

    let mut warnings = file_warnings(&channels, &settings);
    settings.carrier = settings.carrier.or(channels.iter().find_map(|each| each.carrier()));
    let mut framing = place_frames(task, &mut settings, signals, &mut warnings)?;
    framing.capture_len = len_of_pipe;
    let (signals, cut) = (framing.signals(), framing.cut());
    warnings.extend(unequal_lengths(signals, cut));
    warnings.extend(cut.warnings.iter().cloned());

    let receivers = settings.config.as_ref().map(|config| config.rx.len());
    let unfold = |shape| Unfolding::new(shape, task.dims(&settings), receivers);
    let unfolding = cut.shape.as_deref().map(unfold).transpose()?;
    cut.shape.iter().for_each(|shape| settings.count_transmitters(|axis| shape[axis]));
    let views = frame_views(task, &settings, &framing, unfolding.as_ref())?;
    let inputs = layouts(&views, task.has_reference())?;
    let chosen = match settings.awaits_taps() && signals[0].can_be_read() {
        true => {
            let (pair, starts) = ([&signals[0], &signals[1]], framing.origin().starts);
            with_chosen_taps(&settings, pair, starts, cut.lens[0])?
        }
        false => settings.clone(),
    };
    let mut recipe = task.recipe(&chosen, outputs, &inputs)?;
    recipe.warnings.splice(..0, warnings);
    recipe.new_share_of_frame = (cut.hop as f64 / cut.len_of(1) as f64).min(1.0);

    let frames = framing.most_frames().saturating_mul(signals[0].pages() as u64);
    if settings.sums_frames() && framing.expected_frames().is_none() && framing.wanted.is_none() {
        let message = format!("{SUM} over the frames of a stream needs a number as {FRAMES}");
        return Err(Error::invalid(message));
    }
    let names = signals.iter().map(|signal| signal.name().into()).collect();
    let mut engine = Engine::new(recipe, device, frames, names, purpose)?.unfolding(unfolding);
    if settings.awaits_taps() {
        engine.choose_taps_again(task.kind(), settings, signals[0].can_be_read().then_some(chosen));
    }
    Ok((engine, framing))
}

/// Refuses too few inputs for the `task`.
pub(super) fn require_inputs(task: Task<'_>, count: usize) -> Result<()> {
    let (fewest, what) = match task.has_reference() {
        true => (2, "a reference and a surveillance signal"),
        false => (1, "an input"),
    };
    let message = || format!("the task needs {what}, but has {count} input(s)");
    if count < fewest { Err(Error::invalid(message())) } else { Ok(()) }
}

/// Writes the offset, the sizes, the hop and the number of frames into the `settings`.
fn place_frames<S: Signal>(
    task: Task<'_>,
    settings: &mut Settings,
    signals: Vec<S>,
    warnings: &mut Vec<Warning>,
) -> Result<Framing<S>> {
    let can_align = signals.iter().all(|signal| signal.can_be_read() && signal.is_on_host());
    if settings.align.is_auto() && (settings.offset.is_some() || !can_align) {
        settings.align = OrAuto::Unset;
    }
    let mut aligner = Aligner::if_asked(&signals, settings)?;
    let lead_in = settings.lead_in()?;
    let reach_back = aligner.as_ref().map_or(0, Aligner::reach_back) + lead_in as u64;
    let earliest = settings.start.saturating_sub(reach_back);
    signals.iter().filter_map(S::channel).for_each(|channel| channel.release_before(earliest));

    let cut_at = |settings: &mut Settings, starts| {
        let cut = task.cut(settings, &SignalLengths { signals: &signals, starts });
        cut.map_err(|error| about_recordings(error, &signals))
    };
    if let Some(aligner) = &mut aligner {
        let unaligned = cut_at(&mut settings.clone(), [settings.start; 2])?;
        let (offset, warning) = aligner.first(settings.start, unaligned.lens[0])?;
        settings.offset = Some(offset);
        warnings.extend(warning);
        Aligner::refuse_other_offsets(&signals, settings)?;
    }
    // Whichever receiver started first has its head skipped.
    let offset = settings.offset.unwrap_or(0);
    let mut starts = [-offset, offset].map(|lead| settings.start + lead.max(0) as u64);
    if task.takes_a_code(settings) {
        starts[0] = 0;
    }
    let mut cut = cut_at(settings, starts)?;
    cut.hop = settings.hop.unwrap_or(cut.hop);

    let mut framing = Framing::new(signals, cut, starts)?;
    settings.frames = frames_to_take(settings, &framing)?;
    settings.hop = Some(framing.cut().hop);
    framing.wanted = match settings.frames {
        None => Some(1),
        Some(Frames::Count(frames)) => Some(frames),
        Some(Frames::All) => None,
    };
    (framing.lead_in, framing.aligner) = (lead_in, aligner);
    Ok(framing)
}

/// The setting `frames`, or what it has to be so that no whole frame is left out unasked.
fn frames_to_take<S: Signal>(settings: &Settings, framing: &Framing<S>) -> Result<Option<Frames>> {
    let is_file = framing.signals()[0].channel().is_some() && framing.expected_frames().is_some();
    let has_a_second = || Ok::<_, Error>(framing.missing_at(framing.origin().after(1))? == 0);
    match framing.cut().rest {
        _ if settings.frames.is_some() => Ok(settings.frames),
        Rest::Taken => Ok(Some(Frames::All)),
        Rest::TakenIfAny if framing.expected_frames().is_none() => Ok(Some(Frames::All)),
        Rest::TakenIfAny if has_a_second()? => Ok(Some(Frames::All)),
        Rest::TakenFromFiles if is_file && has_a_second()? => Ok(Some(Frames::All)),
        _ if settings.hop.is_some() => {
            Err(Error::invalid(format!("{HOP} needs {FRAMES}: give a number of them, or all")))
        }
        Rest::TakenFromFiles if has_a_second()? => Err(Error::invalid(format!(
            "the signals are longer than two frames of {} samples: give {} for every frame, or {} \
             for the first",
            framing.cut().lens[0],
            FRAMES.set_to("all"),
            FRAMES.set_to(1)
        ))),
        _ => Ok(None),
    }
}

/// The layouts of one frame's arrays, as the graph gets them.
fn frame_views<S: Signal>(
    task: Task<'_>,
    settings: &Settings,
    framing: &Framing<S>,
    unfolding: Option<&Unfolding>,
) -> Result<Vec<View>> {
    let mut views = Vec::new();
    for (index, signal) in framing.signals().iter().enumerate() {
        let shape = [framing.cut().len_of(index), 1, signal.channels(), 1];
        let frame = Input::of_zeros(signal.element(), &shape);
        let arrays = unfolding.map_or(Ok(vec![frame]), |unfolding| unfolding.apply(frame))?;
        views.extend(arrays.into_iter().map(|array| *task.oriented(settings, array).view()));
    }
    Ok(views)
}

fn about_recordings<S: Signal>(error: Error, signals: &[S]) -> Error {
    let names: Vec<_> = signals.iter().filter_map(S::channel).map(Channel::name).collect();
    if names.is_empty() || error.kind() == ErrorKind::Io {
        error
    } else {
        error.about(names.join(" and "))
    }
}

impl Settings {
    /// With the sample rate that the named `inputs` state, unless the settings give one.
    ///
    /// # Errors
    /// If two inputs state different rates.
    pub fn with_stated_rate(self, inputs: &[(&str, Option<f64>)]) -> Result<Self> {
        let mut stated = inputs.iter().filter_map(|&(name, rate)| Some((name, rate?)));
        let (None, Some((first, rate))) = (self.sample_rate, stated.next()) else {
            return Ok(self);
        };
        match stated.find(|&(_, other)| other != rate) {
            None => Ok(self.sample_rate(rate)),
            Some((second, other)) => Err(Error::invalid(format!(
                "{first} is sampled at {rate} Hz and {second} at {other} Hz: resample one, or give \
                 {SAMPLE_RATE} if a file's figure is wrong"
            ))),
        }
    }
}

/// What the readers found odd, and where the files contradict each other.
fn file_warnings(channels: &[&Channel], settings: &Settings) -> Vec<Warning> {
    let mut warnings: Vec<_> =
        channels.iter().flat_map(|each| each.warnings()).map(Warning::of_file).collect();
    warnings.dedup();
    let [first, others @ ..] = channels else { return warnings };
    let is_placed = settings.offset.is_some() || settings.align.is_on() || settings.align.is_auto();
    for second in others {
        let names = [first, second].map(|channel| channel.name());
        if let (Some(a), Some(b), None) = (first.carrier(), second.carrier(), settings.carrier)
            && a != b
        {
            let [first, second] = names;
            let message = format!(
                "{first} is tuned to {a} Hz and {second} to {b} Hz, but both must hear one \
                 transmitter"
            );
            warnings.push(Warning::new(WarningKind::UnequalSignals, message));
        }
        if let (Some(a), Some(b), false) = (first.start_time(), second.start_time(), is_placed)
            && let Ok(apart) = a.max(b).duration_since(a.min(b))
            && apart > CLOCKS_TOLERANCE
        {
            let [first, second] = names;
            let message = format!(
                "{first} and {second} start {:.0} s apart, but are taken to be in step: check the \
                 files. A CAF takes a known {OFFSET}",
                apart.as_secs_f64()
            );
            warnings.push(Warning::new(WarningKind::UnequalSignals, message));
        }
    }
    warnings
}

fn unequal_lengths<S: Signal>(signals: &[S], cut: &Cut) -> Option<Warning> {
    let (first, samples) = (signals[0].name(), signals[0].samples()?);
    let differs = |signal: &&S| signal.samples().is_some_and(|other| other != samples);
    let second = signals.iter().find(differs)?;
    let message = format!(
        "{first} has {samples} samples and {} has {}, so the shorter length is used",
        second.name(),
        second.samples()?
    );
    let are_cut_alike = cut.lens[0] == cut.lens[1] && !cut.repeats_reference;
    are_cut_alike.then(|| Warning::new(WarningKind::UnequalSignals, message))
}
