//! Warns when a job cannot keep up with a radio.

use crate::base::setting_name::{BANDWIDTH, HOP, MAX_RANGE};
use crate::pipeline::{MapInfo, Warning, WarningKind};

/// A radio's own buffers hold about this much.
const HARMLESS_SECONDS: f64 = 1.0;

/// Counts only the time of work, so that a writer which pauses is not held against the job.
pub(in crate::pipeline) struct Pace {
    seconds_between_frames: f64,
    seconds_behind: f64,
    /// It doubles with each warning.
    tolerated_seconds: f64,
}

impl Pace {
    pub fn of(info: &MapInfo) -> Option<Self> {
        Some(Self::new(info.time_s(1)? - info.time_s(0)?))
    }

    fn new(seconds_between_frames: f64) -> Self {
        Self { seconds_between_frames, seconds_behind: 0.0, tolerated_seconds: HARMLESS_SECONDS }
    }

    pub fn count(&mut self, seconds_of_work: f64) {
        let behind = self.seconds_behind + seconds_of_work - self.seconds_between_frames;
        self.seconds_behind = behind.max(0.0);
        if behind <= 0.0 {
            self.tolerated_seconds = HARMLESS_SECONDS;
        }
    }

    pub fn warning(&mut self, frame: u64) -> Option<Warning> {
        let behind = self.seconds_behind;
        if behind <= self.tolerated_seconds {
            return None;
        }
        self.tolerated_seconds = 2.0 * behind;
        let message = format!(
            "at frame {frame} the job is {behind:.1} s behind real time, so a radio may drop \
             samples: write fewer outputs, lower {BANDWIDTH} or {MAX_RANGE}, or raise {HOP}"
        );
        Some(Warning::new(WarningKind::FallingBehind, message))
    }
}

#[test]
fn only_a_backlog_that_grows_is_reported() {
    let warned_frames = |work: &[f64]| -> Vec<_> {
        let mut pace = Pace::new(0.5);
        let warns = |&frame: &usize| {
            pace.count(work[frame]);
            pace.warning(frame as u64).is_some()
        };
        (0..work.len()).filter(warns).collect()
    };
    assert_eq!(warned_frames(&[0.1, 1.4, 0.1, 0.1, 0.1, 1.4]), [0; 0]);
    assert_eq!(warned_frames(&[1.0; 16]), [2, 6, 14]);
    assert_eq!(warned_frames(&[0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 2.0]), [3, 7]);
}
