//! The choices that an expert would make for a passive radar.

use num_complex::Complex64;

use super::geometry::Geometry;
use super::signal::{NonFinite, Signal};
use super::{DetectSettings, Frames, Settings};
use crate::Shift;
use crate::array::{Input, Output, Precision, zeros};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CANCEL, CANCEL_RANGE, MAX_RANGE};
use crate::base::window::Window;
use crate::device::Device;
use crate::stages::clutter::probe::{FoundClutter, find_clutter, has_clutter_beyond};
use crate::stages::front_end::FrontEnd;
use crate::stages::keystone::longest_walk;

/// A direct signal between two samples needs this many taps before it.
pub(super) const EARLY_TAPS: usize = 16;
/// Clutter is fitted up to each of these lags, until it ends in the nearer half of them and none
/// stands out farther on.
const SEARCHED_LAGS: [i64; 3] = [256, 512, 1024];
/// For a last scatterer that lies between two samples.
const SPARE_LAGS: i64 = 4;
pub(super) const MOST_CLUTTER_LAGS: i64 = SEARCHED_LAGS[2] + SPARE_LAGS;
/// Where the first frame tells nothing, as when it is silent.
const USUAL_CLUTTER_LAGS: i64 = 64;
/// The decimated samples that are searched, and the most of the recording's that they may take.
const SEARCHED_SAMPLES: usize = 1 << 18;
const MOST_READ_SAMPLES: usize = 1 << 21;

/// It follows leaves in wind, and spares echoes from about 10 Hz on.
const WINDOW_SECONDS: f64 = 0.1;
/// Within this many cycles a window no echo survives, so a peak is what is left of clutter.
const BOTTOM_OF_THE_NOTCH: f64 = 0.15;
/// Clutter with less than this share of the noise's power is not worth the window's notch.
const FAINT_CLUTTER: f64 = 0.1;
/// Solving costs the cube of the taps, so more than these get a longer window.
const TAPS_OF_A_QUICK_FIT: f64 = 256.0;
/// A fit to fewer samples for each tap would add over 0.1 dB of noise.
const LEAST_SAMPLES_FOR_A_TAP: f64 = 50.0;
/// A keystone gains under 0.05 dB for an echo that crosses less of a cell than this.
const LEAST_WALK: f64 = 0.25;

impl Settings {
    /// A passive radar that looks up to this Doppler shift in hertz and this extra path in metres,
    /// with an expert's choices. Those may improve from release to release.
    ///
    /// Some are fields of the result, and any other setter overrides them. The rest are made when
    /// a job is planned: the sizes, a keystone if the carrier is known, and clutter taps that reach
    /// as far as the first frame's clutter does. [`MapInfo::settings`](super::MapInfo::settings)
    /// holds them all. A job that is planned without samples holds the taps from its first frame
    /// on.
    ///
    /// ```
    /// use ambfunc::pipeline::Settings;
    ///
    /// let station = Settings::radar(200.0, 150e3).tune(300e3).bandwidth(200e3);
    /// assert!(station.remove_dc);
    /// ```
    #[must_use]
    pub fn radar(max_doppler: f64, max_range: f64) -> Self {
        Self {
            expert: true,
            max_doppler: Some(max_doppler),
            max_range: Some(max_range),
            frames: Some(Frames::All),
            remove_dc: true,
            balance_iq: true,
            cancel_first_lag: Some(-(EARLY_TAPS as i64)),
            cancel_lead_in: true,
            window: Some(Window::Hann),
            clean: 4,
            // A map has up to millions of cells.
            detect: DetectSettings::default().auto_guard(true).pfa(1e-7),
            ..Self::default()
        }
    }

    /// Whether the clutter taps are still to be chosen from the samples.
    pub(super) fn awaits_samples(&self) -> bool {
        self.expert && self.cancel.is_none() && self.cancel_range.is_none()
    }

    /// With taps that reach as far as the clutter of the frame at these `starts`.
    pub(super) fn with_taps_for<S: Signal>(
        &self,
        geometry: &Geometry,
        signals: &[S; 2],
        starts: [u64; 2],
    ) -> Result<Self> {
        if !signals.iter().all(S::is_on_host) {
            return Err(Error::invalid(format!(
                "the clutter's reach is found on the host: for signals on a GPU, give \
                 {CANCEL_RANGE} or {CANCEL}"
            )));
        }
        let front_end = self.front_end()?;
        let most = SEARCHED_SAMPLES.min(MOST_READ_SAMPLES / front_end.decimation());
        let len = geometry.frame.samples().min(most);
        let first = self.cancel_first_lag.unwrap_or(self.first_lag);
        let [reference, surveillance] =
            [0, 1].map(|index| conditioned(&signals[index], starts[index], len, front_end));
        // The job itself tells what is wrong with samples that cannot be read.
        let found = match (reference, surveillance) {
            (Ok(reference), Ok(surveillance)) => {
                search_clutter([&reference, &surveillance], first)?
            }
            _ => None,
        };
        let affordable = geometry.frame.samples() as f64 / LEAST_SAMPLES_FOR_A_TAP;
        let usual = USUAL_CLUTTER_LAGS.min(affordable as i64);
        let farthest = found.and_then(|found| found.farthest);
        let end = farthest.map_or(usual, |lag| lag.max(0) + 1 + SPARE_LAGS);
        let mut chosen = self.clone().cancel(end.saturating_sub(first).max(1) as usize);
        let is_faint = found.is_some_and(|found| found.strength < FAINT_CLUTTER);
        if is_faint && self.cancel_batches.is_none() {
            chosen.cancel_window.get_or_insert(0.0);
        }
        Ok(chosen)
    }

    /// With the choices that follow from the sizes and the taps.
    pub(super) fn with_remaining_choices(mut self, geometry: &Geometry) -> Result<Self> {
        if !self.expert {
            return Ok(self);
        }
        let rate = self.map_rate_for(MAX_RANGE)?;
        let rows = geometry.frame.snapshot_shape()[0];
        let walks = |carrier: f64| {
            carrier > rate && longest_walk(&geometry.axes, rows, rate / carrier) > LEAST_WALK
        };
        let is_worth_it = self.shift != Shift::All && self.tuned_carrier().is_some_and(walks);
        self.keystone = self.keystone.or(Some(is_worth_it));

        if let (Some(taps), None) = (self.clutter_taps()?, self.cancel_batches) {
            let taps = taps.end.saturating_sub(taps.start) as f64;
            let for_speed = WINDOW_SECONDS * (taps / TAPS_OF_A_QUICK_FIT).max(1.0).powi(3);
            let seconds = for_speed.max(LEAST_SAMPLES_FOR_A_TAP * taps / rate);
            let seconds = (1000.0 * seconds).round() / 1000.0;
            let slides = 2.0 * seconds * rate <= geometry.frame.samples() as f64;
            self.cancel_window = self.cancel_window.or(slides.then_some(seconds));
        }
        if let Some(seconds) = self.cancel_window.filter(|&seconds| seconds > 0.0)
            && self.detect.exclude_doppler.is_none()
        {
            let hertz = (100.0 * BOTTOM_OF_THE_NOTCH / seconds).round() / 100.0;
            self.detect.min_doppler.get_or_insert(hertz);
        }
        Ok(self)
    }
}

/// `len` samples as the front end leaves them.
fn conditioned(
    signal: &impl Signal,
    start: u64,
    len: usize,
    front_end: FrontEnd,
) -> Result<Vec<Complex64>> {
    let read = signal.read_converted(start, len * front_end.decimation(), NonFinite::Zeroed)?;
    let mut samples: Vec<Complex64> = zeros(len)?;
    let mut stage =
        front_end.stage(len * front_end.decimation(), Precision::Double, &Device::cpu())?;
    let read = Input::from(&read).frames_of(len * front_end.decimation(), signal.name())?;
    stage.run(&[read], Output::from(ndarray::aview_mut1(&mut samples)).any)?;
    // The filter's first and last outputs lack some of their samples.
    let unsettled = front_end.reach().div_ceil(front_end.decimation()).min(len / 2);
    Ok(samples[unsettled..len - unsettled].to_vec())
}

/// `None` if the samples do not tell.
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
