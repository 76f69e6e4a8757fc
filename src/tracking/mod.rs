//! Follows targets from frame to frame, in range and its rate.
//!
//! Each track is a Kalman filter of range, rate and acceleration, and takes the nearest hit within
//! its gate. It is confirmed by 3 hits in 5 frames, and ends after 5 frames without one. So a
//! [`Tracker`] can take hits at a threshold that would flood a list of detections.
//!
//! ```
//! use ambfunc::tracking::{Hit, Tracker};
//!
//! let mut tracker = Tracker::new(100.0, 1.0)?;
//! let mut tracks = Vec::new();
//! for second in 0..4 {
//!     let time_s = f64::from(second);
//!     let aircraft = [Hit::new(40e3 - 200.0 * time_s, -200.0)];
//!     tracks = tracker.update(time_s, if second < 3 { &aircraft } else { &[] })?;
//! }
//! assert!(!tracks[0].seen && (tracks[0].range_m - 39.4e3).abs() < 1.0);
//! # Ok::<(), ambfunc::Error>(())
//! ```

mod kalman;

use serde::Serialize;

use self::kalman::Kalman;
use crate::base::error::{Error, Result};

/// A track is confirmed by this many hits within [`MEMORY`] frames.
const HITS_TO_CONFIRM: u32 = 3;
/// The frames whose hits decide whether a track is confirmed, or ends.
const MEMORY: u32 = 5;
/// The squared Mahalanobis distance that holds 99.9% of a target's own hits.
const GATE: f64 = 13.8;
/// More hits in a frame are refused, since every track is compared with each.
pub const MAX_HITS: usize = 4096;

/// One measurement of a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The distance, or for a passive radar the extra path.
    pub range_m: f64,
    /// How fast that grows.
    pub range_rate_mps: f64,
}

impl Hit {
    /// A hit at this range and rate.
    pub fn new(range_m: f64, range_rate_mps: f64) -> Self {
        Self { range_m, range_rate_mps }
    }
}

/// A confirmed track in one frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Track {
    /// The frame, from 0.
    pub frame: u64,
    /// Its number, from 0 in the order of confirmation.
    pub track: u64,
    /// When it had this range. A job gives the middle of the frame.
    pub time_s: f64,
    /// The estimate of its range.
    pub range_m: f64,
    /// Its Doppler shift, if a job knows the carrier.
    pub doppler_hz: Option<f64>,
    /// The estimate of its rate.
    pub range_rate_mps: f64,
    /// Whether it had a hit in this frame. Otherwise the figures are a prediction.
    pub seen: bool,
}

/// Turns each frame's hits into tracks.
#[derive(Clone, Debug)]
pub struct Tracker {
    /// Of a hit's range and rate.
    variances: [f64; 2],
    acceleration_mps2: f64,
    manoeuvre_s: f64,
    /// Frames that are closer than this count as one.
    independent_s: f64,
    candidates: Vec<Candidate>,
    last_time_s: Option<f64>,
    frames: u64,
    confirmed: u64,
}

#[derive(Clone, Debug)]
struct Candidate {
    filter: Kalman,
    /// A bit for each frame with a hit. The lowest is the latest.
    hits: u32,
    age: u32,
    /// When the latest bit began.
    counted_s: f64,
    is_seen: bool,
    number: Option<u64>,
}

impl Tracker {
    /// For hits whose range and rate have these standard deviations. It expects aircraft.
    pub fn new(range_error_m: f64, rate_error_mps: f64) -> Result<Self> {
        require_positive([range_error_m, rate_error_mps])?;
        Ok(Self {
            variances: [range_error_m, rate_error_mps].map(|error| error * error),
            acceleration_mps2: 3.0,
            manoeuvre_s: 60.0,
            independent_s: 0.0,
            candidates: Vec::new(),
            last_time_s: None,
            frames: 0,
            confirmed: 0,
        })
    }

    /// Expects accelerations of about this size, which change by as much within `manoeuvre_s`.
    /// The default is 3 m/s² and 60 s.
    pub fn agility(self, acceleration_mps2: f64, manoeuvre_s: f64) -> Result<Self> {
        require_positive([acceleration_mps2, manoeuvre_s])?;
        Ok(Self { acceleration_mps2, manoeuvre_s, ..self })
    }

    /// For frames that last this long, and may overlap. Those within half of that share their
    /// noise, so they count as one frame towards confirming or ending a track.
    pub fn frame_length(self, seconds: f64) -> Result<Self> {
        require_positive([seconds; 2])?;
        // A hop of just half a frame must count, however its time is rounded.
        Ok(Self { independent_s: 0.499 * seconds, ..self })
    }

    /// Takes the next frame's `hits`, the strongest first, and returns the confirmed tracks.
    ///
    /// # Errors
    /// If the time does not grow, a figure is not finite, or there are more than [`MAX_HITS`].
    /// The tracker is then as it was.
    pub fn update(&mut self, time_s: f64, hits: &[Hit]) -> Result<Vec<Track>> {
        let mut hits: Vec<_> = hits.iter().map(|hit| [hit.range_m, hit.range_rate_mps]).collect();
        let elapsed = self.last_time_s.map_or(1.0, |last| time_s - last);
        if !(elapsed > 0.0 && hits.as_flattened().iter().chain([&time_s]).all(|x| x.is_finite())) {
            return Err(Error::invalid("a tracker needs finite hits, and times that grow"));
        }
        if hits.len() > MAX_HITS {
            let message = format!("{} hits are past a frame's limit of {MAX_HITS}", hits.len());
            return Err(Error::too_large(message));
        }
        self.last_time_s = Some(time_s);

        // Tracks that have proved themselves choose first.
        self.candidates.sort_by_key(|each| (each.number.is_none(), each.hits.count_zeros()));
        let jerk_density = self.acceleration_mps2.powi(2) / self.manoeuvre_s;
        for candidate in &mut self.candidates {
            candidate.filter.predict(elapsed, jerk_density);
            if time_s - candidate.counted_s >= self.independent_s {
                candidate.count_frame(time_s);
            }
            candidate.take_nearest(&mut hits, self.variances);
            if candidate.number.is_none() && candidate.recent_hits() >= HITS_TO_CONFIRM {
                candidate.number = Some(self.confirmed);
                self.confirmed += 1;
            }
        }
        self.candidates.retain(Candidate::is_alive);
        self.start_candidates(time_s, hits);

        let frame = self.frames;
        self.frames += 1;
        let mut tracks: Vec<_> =
            self.candidates.iter().filter_map(|each| each.as_track(frame, time_s)).collect();
        tracks.sort_by_key(|track| track.track);
        Ok(tracks)
    }

    /// A second hit within a track's gate is part of its echo, and starts nothing.
    fn start_candidates(&mut self, time_s: f64, mut hits: Vec<[f64; 2]>) {
        for candidate in self.candidates.iter().filter(|each| each.number.is_some()) {
            hits.retain(|&hit| candidate.filter.distance(hit, self.variances) > GATE);
        }
        let filters =
            hits.into_iter().map(|hit| Kalman::new(hit, self.variances, self.acceleration_mps2));
        self.candidates.extend(filters.map(|filter| Candidate {
            filter,
            hits: 1,
            age: 1,
            counted_s: time_s,
            is_seen: true,
            number: None,
        }));
    }
}

impl Candidate {
    fn take_nearest(&mut self, hits: &mut Vec<[f64; 2]>, variances: [f64; 2]) {
        let distances = hits.iter().map(|&hit| self.filter.distance(hit, variances)).enumerate();
        let nearest =
            distances.filter(|&(_, distance)| distance <= GATE).min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((index, _)) = nearest {
            self.filter.correct(hits.remove(index), variances);
        }
        self.is_seen = nearest.is_some();
        self.hits |= u32::from(self.is_seen);
    }

    fn count_frame(&mut self, time_s: f64) {
        (self.hits, self.age, self.counted_s) =
            (self.hits << 1, self.age.saturating_add(1), time_s);
    }

    fn recent_hits(&self) -> u32 {
        (self.hits % (1 << MEMORY)).count_ones()
    }

    fn is_alive(&self) -> bool {
        match self.number {
            Some(_) => self.recent_hits() > 0,
            None => self.recent_hits() + MEMORY.saturating_sub(self.age) >= HITS_TO_CONFIRM,
        }
    }

    fn as_track(&self, frame: u64, time_s: f64) -> Option<Track> {
        let ([range_m, range_rate_mps, _], seen) = (self.filter.state, self.is_seen);
        let track = self.number?;
        Some(Track { frame, track, time_s, range_m, doppler_hz: None, range_rate_mps, seen })
    }
}

fn require_positive(figures: [f64; 2]) -> Result<()> {
    match figures.iter().all(|figure| (figure * figure).is_normal() && *figure > 0.0) {
        true => Ok(()),
        false => {
            Err(Error::invalid(format!("a tracker's figures must be above 0, not {figures:?}")))
        }
    }
}
