//! Feeds a job's detections to a tracker.

use super::{MapInfo, Results, Target};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CARRIER, FRAME_RATE, SAMPLE_RATE};
use crate::tracking::{Hit, MAX_HITS, Track, Tracker};

/// The errors of a faint echo's range and rate, as shares of their resolutions.
const ERRORS: [f64; 2] = [0.5, 0.25];
/// People and vehicles near an FMCW radar change their acceleration within a second.
const NEARBY_AGILITY: (f64, f64) = (3.0, 1.0);
/// An aircraft that accelerates hard does so for about this many seconds.
const MANOEUVRE_S: f64 = 20.0;

#[derive(Clone)]
pub(super) struct JobTracker {
    tracker: Tracker,
    /// The range rate of a Doppler shift of 1 Hz.
    mps_per_hz: f64,
    frame_s: f64,
}

impl JobTracker {
    pub fn new(info: &MapInfo) -> Result<Self> {
        let figures = || {
            let metres = info.range_m(2.0)? - info.range_m(1.0)?;
            let hertz = info.doppler_hz(0, 0.5)? - info.doppler_hz(0, -0.5)?;
            info.time_s(1).and(Some((metres, hertz, info.range_rate_mps(1.0)?)))
        };
        let Some((metres, hertz, mps_per_hz)) = figures() else {
            return Err(Error::invalid(format!(
                "tracks need ranges, speeds and times: give {SAMPLE_RATE}, {CARRIER}, and the \
                 figures of any pulses"
            )));
        };
        // Frames of a cube have pauses between them, which nothing else tells.
        let has_pauses = info.monostatic.is_some() && info.settings.pulse_len.is_none();
        if has_pauses && info.monostatic.is_some_and(|radar| radar.frame_rate.is_none()) {
            return Err(Error::invalid(format!(
                "tracks need the frames' times: give {FRAME_RATE}"
            )));
        }
        let [along_doppler, along_lags] = info.padding.map(|padding| padding.unwrap_or(1.0));
        let tracker = Tracker::new(
            ERRORS[0] * along_lags * metres.abs(),
            ERRORS[1] * along_doppler * (hertz * mps_per_hz).abs(),
        )?;
        let tracker = match (info.sweep(), info.settings.max_acceleration) {
            (Some(_), _) => tracker.agility(NEARBY_AGILITY.0, NEARBY_AGILITY.1)?,
            (None, Some(most)) => tracker.agility(most / 2.0, MANOEUVRE_S)?,
            (None, None) => tracker,
        };
        // A frame lasts as long as it takes to resolve a Doppler cell.
        let frame_s = 1.0 / (along_doppler * hertz.abs());
        Ok(Self { tracker: tracker.frame_length(frame_s)?, mps_per_hz, frame_s })
    }

    /// Whether a `weak` hit is a part of the echo of `own`. Weak hits come from the map of no
    /// acceleration, where that echo covers every rate that it has in the frame.
    fn is_part_of(&self, info: &MapInfo, weak: &Target, own: &Target) -> bool {
        let cells = [own.row.abs_diff(weak.row), own.col.abs_diff(weak.col)];
        let [bins, lags] = info.axes.oriented(cells);
        let smear = own.acceleration_mps2.unwrap_or(0.0).abs() * self.frame_s / 2.0;
        let rates = own.range_rate_mps.zip(weak.range_rate_mps);
        lags <= 1 && (bins <= 1 || rates.is_some_and(|(a, b)| (a - b).abs() < smear))
    }

    /// Adds the tracks of a `frame` to the `results`, whose targets it has from `first_target` on.
    pub fn follow(
        &mut self,
        info: &MapInfo,
        frame: u64,
        first_target: usize,
        results: &mut Results,
    ) -> Result<()> {
        let (listed, weak) = (&results.targets[first_target..], std::mem::take(&mut results.weak));
        // A listed target is a weak hit too, and so may be one echo in several beams.
        let mut taken: Vec<_> = listed.iter().take(MAX_HITS).collect();
        for weak in weak.iter().take(MAX_HITS - taken.len()) {
            if !taken.iter().any(|own| self.is_part_of(info, weak, own)) {
                taken.push(weak);
            }
        }
        let hit = |target: &Target| Some(Hit::new(target.range_m?, target.range_rate_mps?));
        let hits: Vec<_> = taken.into_iter().filter_map(hit).collect();
        let time_s = info.mid_time_s(frame).or(info.time_s(frame)).expect("planning checked it");
        let complete = |track: Track| Track {
            frame,
            doppler_hz: Some(track.range_rate_mps / self.mps_per_hz),
            ..track
        };
        results.tracks.extend(self.tracker.update(time_s, &hits)?.into_iter().map(complete));
        Ok(())
    }
}
