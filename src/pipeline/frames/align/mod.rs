//! Finds the offset between two receivers from the direct signal that both hear.

mod direct_path;
mod direct_signal;
mod profile;
mod response;
mod rotation;
mod tracking;

use std::ops::Range;

use ndarray::aview_mut1;
use num_complex::{Complex32, Complex64};

use self::direct_path::direct_among_several;
use self::profile::{NEIGHBOURHOOD, Profile};
use self::response::Response;
use self::rotation::Rotation;
use super::Signal;
use crate::array::{Float, Input, Output, Precision};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{OFFSET, START};
use crate::device::Device;
use crate::device::stage::Stage;
use crate::dsp::Correlation;
use crate::pipeline::{OnNan, Settings};

/// The most samples that are compared, and the lags that one transform covers.
const STRETCH: usize = 1 << 17;
/// Over so few samples a direct signal shows even if the tuners are tens of hertz apart.
const SHORT_STRETCH: usize = 5000;
const SEARCH_SECONDS: f64 = 2.0;
/// Two seconds of a typical radio, for a recording that does not state its rate.
const SEARCH_SAMPLES_WITHOUT_A_RATE: f64 = 5e6;
/// The offset stays as it is while it keeps this share of the peak's power, so that noise does not
/// move it.
const LOYALTY: f64 = 0.9;
/// The lags on each side that confirm an offset, and those among which a new one is sought first.
const NEAR: usize = 1 << 10;
const FAR: usize = STRETCH / 2;

pub(in crate::pipeline) struct Aligner<S> {
    /// The reference, and the one of the `antennas` that is compared with it.
    channels: [S; 2],
    antennas: Vec<S>,
    /// Whether a later step removes a difference between the tuners' frequencies.
    follows_phase: bool,
    /// Such a difference, which is taken off the surveillance signal as it is read.
    rotation: Option<Rotation>,
    sample_rate: Option<f64>,
    on_nan: OnNan,
    /// Whether only a dominant direct signal may move the offset, and none is no error.
    is_auto: bool,
    /// No sample from here on is read, so that a pipe is not waited for.
    horizon: u64,
    /// The share of the surveillance signal's power that the last peak explains.
    peak_share: f64,
    /// While there is no peak: the signals' energy when it was last searched for.
    lost_at: Option<f64>,
    correlate: Box<dyn Stage>,
    lags: Vec<Complex32>,
}

/// `Σ surveillance·conj(reference)`, over the samples that both have.
fn correlation(reference: &[Complex32], surveillance: &[Complex32]) -> Complex64 {
    reference.iter().zip(surveillance).map(|(&r, &s)| f32::widen(s) * f32::widen(r).conj()).sum()
}

/// The share of the power of `surveillance` that is a copy of `reference`.
fn share_of(reference: &[Complex32], surveillance: &[Complex32]) -> f64 {
    let pairs = || reference.iter().zip(surveillance).map(|(&r, &s)| [r, s].map(f32::widen));
    let [first, second] =
        [0, 1].map(|index| pairs().map(|pair| pair[index].norm_sqr()).sum::<f64>());
    correlation(reference, surveillance).norm_sqr() / (first * second)
}

impl<S: Signal> Aligner<S> {
    pub fn if_asked(signals: &[S], settings: &Settings) -> Result<Option<Self>> {
        if !settings.align.is_on() && !settings.align.is_auto() {
            return Ok(None);
        }
        let correlation = Correlation::linear(1, STRETCH, 0, STRETCH, Precision::Single);
        Ok(Some(Self {
            channels: [signals[0].clone(), signals[1].clone()],
            antennas: signals[1..].to_vec(),
            follows_phase: settings.follow_phase,
            rotation: None,
            sample_rate: settings.sample_rate,
            on_nan: settings.on_nan,
            is_auto: settings.align.is_auto(),
            horizon: u64::MAX,
            peak_share: 0.0,
            lost_at: None,
            correlate: correlation.stage(&Device::cpu())?,
            lags: vec![Complex32::ZERO; STRETCH],
        }))
    }

    /// The offset for the first frame, which starts at `start` in the channel that started last.
    fn find_first(&mut self, start: u64, frame_len: usize) -> Result<i64> {
        let found = self.search([start; 2], STRETCH);
        if frame_len >= STRETCH {
            return found;
        }
        // A long stretch finds a fainter signal, but samples may be dropped after the frame.
        if let Ok(offset) = found
            && let Some(offset) =
                self.look(start + (-offset).max(0) as u64, offset, frame_len, FAR)?
        {
            return Ok(offset);
        }
        self.search([start; 2], frame_len).or(found)
    }

    /// The offset for the frame at `start`: from a wide look around the last one, or else from a
    /// new search.
    fn find_again(&mut self, start: u64, offset: i64, frame_len: usize) -> Result<i64> {
        if let Some(offset) = self.look(start, offset, frame_len, FAR)? {
            return Ok(offset);
        }
        let starts = [start, start.saturating_add_signed(offset)];
        match self.search(starts, frame_len.min(STRETCH)) {
            Err(_) if frame_len < STRETCH => self.search(starts, STRETCH),
            found => found,
        }
    }

    /// The offset of a direct signal that shows no peak at zero Doppler, since the tuners differ in
    /// frequency. Later reads are without that difference.
    fn find_rotating(&mut self, start: u64, frame_len: usize) -> Option<i64> {
        if !self.follows_phase {
            return None;
        }
        // The start may be silent: a receiver settles, or DAB sends its null symbol.
        [start, start + frame_len as u64 / 2].into_iter().find_map(|place| {
            let (peak, reference_start) = self.clear_peak([place; 2], SHORT_STRETCH).ok()?;
            let (rotation, _) = self.rotation_at(reference_start, peak).ok()?;
            self.rotation = Some(rotation).filter(|rotation| rotation.can_be_followed(frame_len));
            let found = self.rotation.and_then(|_| self.find_first(place, frame_len).ok());
            let found = found.filter(|&offset| self.is_direct(start, frame_len, offset));
            self.rotation.take_if(|_| found.is_none());
            found
        })
    }

    /// The offset at which the `len` samples that one channel holds at its start are in the other,
    /// at or after that one's.
    fn search(&mut self, starts: [u64; 2], len: usize) -> Result<i64> {
        let (peak, reference_start) = self.clear_peak(starts, len)?;
        // An FM signal can show a peak even across separate clocks.
        let (Rotation { turns }, is_coherent) = self.rotation_at(reference_start, peak)?;
        if !is_coherent {
            let difference = match self.sample_rate {
                Some(rate) => format!("{:.0} Hz", turns * rate),
                None => format!("{turns:.1e} cycles a sample"),
            };
            return Err(self.failure(&format!(
                "they have no clear peak at zero Doppler, and differ in frequency by {difference}"
            )));
        }
        let present = starts[1] as i64 - starts[0] as i64;
        Ok(self.direct_among_several(reference_start, len, peak, present)?.unwrap_or(peak))
    }

    /// The peak of that search, and the reference's first sample that both channels then have.
    fn clear_peak(&mut self, starts: [u64; 2], len: usize) -> Result<(i64, u64)> {
        let span = self.span();
        let mut profile = Profile::default();
        for (fixed, moving) in [(0, 1), (1, 0)] {
            self.scan(
                &mut profile,
                fixed,
                starts[fixed]..starts[fixed] + len as u64,
                starts[moving]..starts[moving].saturating_add(span),
            )?;
        }
        let (peak, _) = profile
            .clear_peak()
            .ok_or_else(|| self.failure("their correlation has no clear peak"))?;
        Ok((peak, starts[0].max(starts[1].saturating_add_signed(-peak))))
    }

    /// The offset of the frame at `start`, if it has a clear peak within `reach` of the `present`
    /// one.
    fn look(&mut self, start: u64, present: i64, len: usize, reach: usize) -> Result<Option<i64>> {
        let len = len.min(STRETCH);
        let expected = start.saturating_add_signed(present);
        let first = expected.saturating_sub(reach as u64);
        let mut profile = Profile::default();
        self.scan(&mut profile, 0, start..start + len as u64, first..first + 2 * reach as u64)?;
        let Some((peak, power)) = profile.clear_peak() else { return Ok(None) };
        let is_loyal = self.power((expected - first) as usize) >= LOYALTY * power;
        let only_path = if is_loyal { present } else { peak };
        Ok(Some(self.direct_among_several(start, len, peak, present)?.unwrap_or(only_path)))
    }

    /// The direct path's offset, or `None` if the correlation's `peak` is the only path.
    fn direct_among_several(
        &mut self,
        reference_start: u64,
        len: usize,
        peak: i64,
        present: i64,
    ) -> Result<Option<i64>> {
        let reference = self.read_without_mean(0, reference_start, len)?;
        let surveillance =
            self.read_without_mean(1, reference_start.saturating_add_signed(peak), len)?;
        self.peak_share = share_of(&reference, &surveillance);
        let response = Response::new(&reference, &surveillance);
        let lag = response.and_then(|response| direct_among_several(&response, present - peak));
        Ok(lag.map(|lag| peak + lag))
    }

    /// How far before a frame this may read, or may move the frame to. A pipe has to keep that
    /// much.
    pub fn reach_back(&self) -> u64 {
        self.span().saturating_add(STRETCH as u64)
    }

    fn span(&self) -> u64 {
        (self.sample_rate.map_or(SEARCH_SAMPLES_WITHOUT_A_RATE, |rate| SEARCH_SECONDS * rate) + 1.0)
            as u64
    }

    fn power(&self, lag: usize) -> f64 {
        f32::widen(self.lags[lag]).norm_sqr()
    }

    /// Looks for a stretch of channel `fixed` at each of these positions in the other channel.
    fn scan(
        &mut self,
        profile: &mut Profile,
        fixed: usize,
        stretch: Range<u64>,
        positions: Range<u64>,
    ) -> Result<()> {
        let sought =
            self.read_without_mean(fixed, stretch.start, (stretch.end - stretch.start) as usize)?;
        for first in positions.clone().step_by(STRETCH) {
            let most_lags = (positions.end - first).min(STRETCH as u64) as usize;
            let searched = self.read_without_mean(1 - fixed, first, most_lags + sought.len())?;
            if searched.is_empty() || sought.is_empty() {
                break;
            }
            let lags = Output::from(aview_mut1(&mut self.lags)).any.swap_axes(0, 1);
            self.correlate.run(&[Input::from(&sought), Input::from(&searched)], lags)?;

            let count = searched.len().min(most_lags);
            let offset = |lag: usize| {
                (first as i64 + lag as i64 - stretch.start as i64) * if fixed == 0 { 1 } else { -1 }
            };
            for near in crate::device::stage::chunks(count, NEIGHBOURHOOD) {
                let powers = near.clone().map(|lag| (offset(lag), self.power(lag)));
                profile.total_power += powers.clone().map(|(_, power)| power).sum::<f64>();
                profile.weight += near.len() as f64
                    * ((searched.len() - near.start) as f64 / sought.len() as f64).min(1.0);
                profile.summits.extend(powers.max_by(|a, b| a.1.total_cmp(&b.1)));
            }
        }
        Ok(())
    }

    /// Both receivers' DC spikes would correlate at every lag.
    fn read_without_mean(&self, channel: usize, start: u64, len: usize) -> Result<Vec<Complex32>> {
        let len = self.horizon.saturating_sub(start).min(len as u64) as usize;
        let mut samples = self.channels[channel].read_converted(start, len, self.on_nan)?;
        let mean = samples.iter().sum::<Complex32>() / samples.len() as f32;
        samples.iter_mut().for_each(|sample| *sample -= mean);
        if let Some(rotation) = self.rotation.filter(|_| channel == 1) {
            rotation.remove(&mut samples);
        }
        Ok(samples)
    }

    /// See [`Rotation::between`].
    fn rotation_at(&self, reference_start: u64, offset: i64) -> Result<(Rotation, bool)> {
        let reference = self.read_without_mean(0, reference_start, STRETCH)?;
        let start = reference_start.saturating_add_signed(offset);
        Ok(Rotation::between(&reference, self.read_without_mean(1, start, reference.len())?))
    }

    fn failure(&self, cause: &str) -> Error {
        let [reference, surveillance] = self.channels.each_ref().map(S::name);
        Error::invalid(format!(
            "{reference} and {surveillance} cannot be aligned: {cause}. The receivers need a \
             shared clock, and both must hear the transmitter. If the recording starts quietly, \
             try a later {START}. A known offset can be given with {OFFSET}"
        ))
    }
}
