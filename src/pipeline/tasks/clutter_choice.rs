//! Chooses the clutter taps and their sliding window, where the settings say `auto`.

use num_complex::Complex64;

use crate::array::{Input, Output, Precision, zeros};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CANCEL, CANCEL_RANGE, CANCEL_WINDOW};
use crate::base::values::Unit;
use crate::chain::{Chain, Delivery, Graph};
use crate::device::Device;
use crate::pipeline::frames::Signal;
use crate::pipeline::{OnNan, OrAuto, Settings};
use crate::stages::clutter::probe::{FoundClutter, find_clutter, has_clutter_beyond};
use crate::stages::front_end::FrontEnd;
use crate::stages::repair::TunerOffset;

/// Clutter is fitted up to each of these lags, until it ends in the nearer half of them and none
/// stands out farther on.
const SEARCHED_LAGS: [i64; 3] = [256, 512, 1024];
/// For a last scatterer that lies between two samples.
const SPARE_LAGS: i64 = 4;
pub(super) const MOST_CLUTTER_LAGS: i64 = SEARCHED_LAGS[2] + SPARE_LAGS;
/// For a frame that shows no clutter, as when it is silent.
pub(super) const USUAL_CLUTTER_LAGS: i64 = 64;
/// The decimated samples that are searched, and the most of the recording's that they may take.
const SEARCHED_SAMPLES: usize = 1 << 18;
const MOST_READ_SAMPLES: usize = 1 << 21;
/// A later stretch of the frame is searched in place of the first if it is this much stronger.
const MUCH_STRONGER: f64 = 1.5;

/// It follows leaves in wind, and spares echoes from about 10 Hz on.
const WINDOW_SECONDS: f64 = 0.1;
/// Clutter with less than this share of the noise's power is not worth the window's notch.
const FAINT_CLUTTER: f64 = 0.1;
/// Solving costs the cube of the taps, so more than these get a longer window.
const TAPS_OF_A_QUICK_FIT: f64 = 256.0;
/// A fit to fewer samples for each tap would add over 0.1 dB of noise.
const LEAST_SAMPLES_FOR_A_TAP: f64 = 50.0;

/// The `settings` with taps that reach as far as the clutter does, in the frame of this `len` that
/// starts at these samples of the `signals`.
pub(in crate::pipeline) fn with_chosen_taps<S: Signal>(
    settings: &Settings,
    signals: [&S; 2],
    starts: [u64; 2],
    len: usize,
) -> Result<Settings> {
    if !signals.iter().all(|signal| signal.is_on_host()) {
        return Err(Error::invalid(format!(
            "the clutter's reach is found on the host: for signals on a GPU, give {CANCEL_RANGE} \
             or a number for {CANCEL}"
        )));
    }
    let front_end = settings.front_end()?;
    let samples = len / front_end.decimation();
    // The job itself reports what is wrong with samples that cannot be read.
    let found = match strongest_stretch(signals, starts, samples, front_end) {
        Ok([reference, mut surveillance]) => {
            if settings.follow_phase {
                surveillance = without_tuner_offset([&reference, &surveillance], front_end)?;
            }
            search_clutter([&reference, &surveillance], settings.first_tap())?
        }
        Err(_) => None,
    };
    let usual = USUAL_CLUTTER_LAGS.min((samples as f64 / LEAST_SAMPLES_FOR_A_TAP) as i64);
    let farthest = found.and_then(|found| found.farthest);
    let end = farthest.map_or(usual, |lag| lag.max(0) + 1 + SPARE_LAGS);
    let taps = end.saturating_sub(settings.cancel_first_lag.unwrap_or(0)).max(1);
    let mut chosen = settings.clone().cancel(taps as usize);
    if chosen.cancel_window.is_auto() && found.is_some_and(|found| found.strength < FAINT_CLUTTER) {
        chosen.cancel_window = OrAuto::Unset;
    }
    Ok(chosen)
}

impl Settings {
    /// Resolves the `auto` of the settings that go with the taps, for frames of these `samples`.
    pub(super) fn choose_window(&mut self, samples: usize) -> Result<()> {
        let with_taps = self.cancels().then_some(true).into();
        for switch in [&mut self.cancel_lead_in, &mut self.excise] {
            if switch.is_auto() {
                *switch = with_taps;
            }
        }
        let decides_sliding = self.slide_as_needed.is_auto();
        self.slide_as_needed = self.slide_as_needed.given().into();
        if !self.cancel_window.is_auto() {
            return Ok(());
        }
        self.cancel_window = OrAuto::Unset;
        if let (Some(taps), None) = (self.clutter_taps()?, self.cancel_batches) {
            let rate = self.map_rate_for(CANCEL_WINDOW)?;
            let taps = taps.end.saturating_sub(taps.start) as f64;
            let for_speed = WINDOW_SECONDS * (taps / TAPS_OF_A_QUICK_FIT).max(1.0).powi(3);
            let seconds = for_speed.max(LEAST_SAMPLES_FOR_A_TAP * taps / rate);
            let seconds = (1000.0 * seconds).round() / 1000.0;
            self.cancel_window = (2.0 * seconds * rate <= samples as f64).then_some(seconds).into();
        }
        match self.sliding_seconds() {
            None => self.slide_as_needed = OrAuto::Unset,
            Some(_) if decides_sliding => self.slide_as_needed = OrAuto::Given(true),
            Some(_) => {}
        }
        Ok(())
    }
}

/// Both signals at the start of a frame of this many decimated `samples`, or at its end if the
/// start is much weaker, as it is while a receiver settles.
fn strongest_stretch<S: Signal>(
    signals: [&S; 2],
    starts: [u64; 2],
    samples: usize,
    front_end: FrontEnd,
) -> Result<[Vec<Complex64>; 2]> {
    let decimation = front_end.decimation();
    let len = samples.min(SEARCHED_SAMPLES).min(MOST_READ_SAMPLES / decimation);
    let read = |index: usize, skipped: u64| {
        conditioned(signals[index], starts[index] + skipped, len, front_end)
    };
    let energy = |signal: &[Complex64]| signal.iter().map(Complex64::norm_sqr).sum::<f64>();
    let to_end = ((samples - len) * decimation) as u64;
    let [first, last] = [read(1, 0)?, read(1, to_end)?];
    match energy(&last) > MUCH_STRONGER * energy(&first) {
        true => Ok([read(0, to_end)?, last]),
        false => Ok([read(0, 0)?, first]),
    }
}

/// `len` samples as the front end leaves them.
fn conditioned(
    signal: &impl Signal,
    start: u64,
    len: usize,
    front_end: FrontEnd,
) -> Result<Vec<Complex64>> {
    let read = signal.read_converted(start, len * front_end.decimation(), OnNan::Skip)?;
    let mut samples: Vec<Complex64> = zeros(len)?;
    let mut stage =
        front_end.stage(len * front_end.decimation(), Precision::Double, &Device::cpu())?;
    let read = Input::from(&read).frames_of(len * front_end.decimation(), signal.name())?;
    stage.run(&[read], Output::from(ndarray::aview_mut1(&mut samples)).any)?;
    // The filter's first and last outputs lack some of their samples.
    let unsettled = front_end.reach().div_ceil(front_end.decimation()).min(len / 2);
    Ok(samples[unsettled..len - unsettled].to_vec())
}

/// Clutter that turns with a tuner's offset would not be fitted.
fn without_tuner_offset(signals: [&[Complex64]; 2], front_end: FrontEnd) -> Result<Vec<Complex64>> {
    let len = signals[1].len();
    let (mut graph, slots) = Graph::of_shapes(Precision::Double, [[len, 1]; 2]);
    let still = TunerOffset { sample_rate: None, lacks_dc: front_end.leaves_no_dc(), taps_end: 0 }
        .add_to(&mut graph, slots)?;
    let mut samples: Vec<Complex64> = zeros(len)?;
    Chain::new(graph.returning(still, Unit::Complex), &Device::cpu(), Delivery::Direct)?
        .run_into(&signals.map(Input::from), Output::from(ndarray::aview_mut1(&mut samples)).any)?;
    Ok(samples)
}

/// `None` if there are too few samples to fit.
fn search_clutter(signals: [&[Complex64]; 2], first_lag: i64) -> Result<Option<FoundClutter>> {
    let first = first_lag.clamp(-SEARCHED_LAGS[0], 0);
    let mut widest = None;
    'fits: for end in SEARCHED_LAGS {
        let Some(found) = find_clutter(signals, first..end)? else { break };
        widest = Some(found);
        if found.farthest.is_some_and(|lag| lag >= end / 2) {
            continue;
        }
        // Few samples may be enough for the nearer of these only.
        for farther in SEARCHED_LAGS.into_iter().filter(|&farther| farther > end) {
            if has_clutter_beyond(signals, first..end, farther)? {
                continue 'fits;
            }
        }
        break;
    }
    Ok(widest)
}
