//! One line of JSON for each frame of a radar.

use std::time::{Duration, SystemTime};

use ambfunc::Result;
use ambfunc::io::Channel;
use ambfunc::io::output::LineWriter;
use ambfunc::pipeline::{MapInfo, Results, Target};
use ambfunc::tracking::Track;
use serde::Serialize;

/// Later times have no four-digit year.
const LAST_UNIX_SECOND: u64 = 253_402_300_799;

/// What tells when a frame started.
#[derive(Clone, Copy)]
pub enum Calendar {
    /// The time of its first sample.
    Recording(SystemTime),
    /// A pipe's frame has just ended when it comes.
    Clock,
    Unknown,
}

impl Calendar {
    pub fn of(reference: &Channel) -> Self {
        match (reference.start_time(), reference.samples()) {
            (Some(time), _) => Self::Recording(time),
            (None, None) => Self::Clock,
            (None, Some(_)) => Self::Unknown,
        }
    }

    fn start_of(self, frame: u64, info: &MapInfo) -> Option<SystemTime> {
        let duration = |seconds| Duration::try_from_secs_f64(seconds).ok();
        let time = match self {
            Self::Recording(first) => first.checked_add(duration(info.time_s(frame)?)?)?,
            Self::Clock => {
                let samples = info.settings.nblock? * info.settings.block_len.given()?;
                SystemTime::now().checked_sub(duration(samples as f64 / info.sample_rate?)?)?
            }
            Self::Unknown => return None,
        };
        let unix_time = time.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        (unix_time.as_secs() <= LAST_UNIX_SECOND).then_some(time)
    }
}

#[derive(Serialize)]
struct Line<'a> {
    frame: u64,
    time_s: Option<f64>,
    mid_time_s: Option<f64>,
    utc: Option<String>,
    skipped: bool,
    noise_db: Option<f64>,
    cancelled_db: Option<f64>,
    targets: &'a [Target],
    #[serde(skip_serializing_if = "Option::is_none")]
    tracks: Option<&'a [Track]>,
}

pub struct FrameLog {
    pub lines: LineWriter,
    calendar: Calendar,
    has_tracks: bool,
}

impl FrameLog {
    pub fn new(lines: LineWriter, calendar: Calendar, has_tracks: bool) -> Self {
        Self { lines, calendar, has_tracks }
    }

    pub fn add(&mut self, frame: &Results, info: &MapInfo) -> Result<()> {
        let start = self.calendar.start_of(frame.frame, info);
        let line = Line {
            frame: frame.frame,
            time_s: info.time_s(frame.frame),
            mid_time_s: info.mid_time_s(frame.frame),
            utc: start.map(|time| humantime::format_rfc3339_micros(time).to_string()),
            skipped: frame.report.skipped_frames > 0,
            noise_db: frame.report.noise_db,
            cancelled_db: frame.report.cancelled_db,
            targets: &frame.targets,
            tracks: self.has_tracks.then_some(&frame.tracks),
        };
        self.lines.write(&(serde_json::to_string(&line).map_err(std::io::Error::from)? + "\n"))
    }
}
