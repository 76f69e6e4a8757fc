//! Reports a pipe's faults, such as dropped samples, while a long job runs.

use crate::io::Channel;
use crate::pipeline::{Warning, WarningKind};

/// While a fault continues, the interval between its warnings doubles, up to this many frames.
const LONGEST_PAUSE: u64 = 256;

/// What was odd about these channels as far as they have been read.
pub(in crate::pipeline) fn pipe_warnings<'a>(
    channels: impl IntoIterator<Item = &'a Channel>,
) -> Vec<Warning> {
    let mut messages: Vec<_> = channels.into_iter().filter_map(Channel::late_warning).collect();
    messages.dedup();
    messages.into_iter().map(|message| Warning::new(WarningKind::OddFile, message)).collect()
}

#[derive(Default)]
pub(super) struct WarningThrottle {
    reported: Vec<Warning>,
    pause: u64,
    next_frame: u64,
}

impl WarningThrottle {
    /// Those of the present `warnings` that go out with this `frame`.
    pub fn at_frame(&mut self, frame: u64, warnings: Vec<Warning>) -> Vec<Warning> {
        let mut news = warnings.clone();
        news.retain(|warning| !self.reported.contains(warning));
        if news.is_empty() || frame < self.next_frame {
            return Vec::new();
        }
        self.reported = warnings;
        self.pause = (2 * self.pause).clamp(1, LONGEST_PAUSE);
        self.next_frame = frame + self.pause;
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_fault_is_reported_at_doubling_intervals() {
        let mut news = WarningThrottle::default();
        // One fault at the start, and from frame 100 on another in each frame.
        let so_far =
            |frame: u64| vec![Warning::new(WarningKind::OddFile, frame.max(99).to_string())];
        let reported = (0..120).filter(|&frame| !news.at_frame(frame, so_far(frame)).is_empty());
        assert_eq!(reported.collect::<Vec<_>>(), [0, 100, 102, 106, 114]);
        assert_eq!(news.at_frame(130, so_far(119)), so_far(119));
    }
}
