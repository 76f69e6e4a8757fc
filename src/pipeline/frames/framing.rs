//! Walks through the frames of long signals, for recordings and for arrays alike.

use super::throttle::{WarningThrottle, pipe_warnings};
use super::{Aligner, Cut, Origin, Signal};
use crate::base::error::{Error, Result};
use crate::io::Channel;
use crate::pipeline::settings::CaptureLen;
use crate::pipeline::{Report, Warning, WarningKind};

pub(in crate::pipeline) struct Framing<S> {
    signals: Vec<S>,
    cut: Cut,
    /// Where frame 0 lies.
    first: Origin,
    /// The next frame's number, and where it lies unless the offset has moved.
    index: u64,
    next: Origin,
    /// The samples before a frame that may be read with it.
    pub lead_in: usize,
    /// The most frames.
    pub wanted: Option<u64>,
    pub aligner: Option<Aligner<S>>,
    /// How long a pipe has to be, which shows only at its end.
    pub capture_len: Option<CaptureLen>,
    throttle: WarningThrottle,
}

pub(in crate::pipeline) enum Next {
    Frame(Placed),
    End(Ending),
}

/// One frame's place.
pub(in crate::pipeline) struct Placed {
    pub index: u64,
    pub origin: Origin,
    pub warnings: Vec<Warning>,
}

/// What is known after the last frame.
#[derive(Clone, Default)]
pub(in crate::pipeline) struct Ending {
    pub warnings: Vec<Warning>,
    pub unused_samples: Option<u64>,
}

impl Ending {
    pub fn add_to(mut self, report: &mut Report) {
        self.warnings.retain(|warning| !report.warnings.contains(warning));
        // They hold the totals, so they are kept however many came before.
        report.warnings.extend(self.warnings);
        report.unused_samples = self.unused_samples;
    }
}

impl<S: Signal> Framing<S> {
    /// Every whole frame from these `starts` on. There is at least one.
    pub fn new(signals: Vec<S>, cut: Cut, starts: [u64; 2]) -> Result<Self> {
        let hops = [if cut.repeats_reference { 0 } else { cut.hop as u64 }, cut.hop as u64];
        let first = Origin { starts, hops };
        for (index, signal) in signals.iter().enumerate() {
            let (start, len) = (first.start_of(index), cut.len_of(index).max(1));
            let samples = signal.available(start, len)?;
            if samples < len {
                let from = if start > 0 { format!(" from sample {start} on") } else { "".into() };
                let message = format!(
                    "it has {samples} samples{from}, but a frame needs {len}. {}",
                    cut.sizes
                );
                return Err(Error::invalid(message).about(signal.name()));
            }
        }
        Ok(Self {
            signals,
            cut,
            first,
            index: 0,
            next: first,
            lead_in: 0,
            wanted: None,
            aligner: None,
            capture_len: None,
            throttle: WarningThrottle::default(),
        })
    }

    pub fn signals(&self) -> &[S] {
        &self.signals
    }

    pub fn cut(&self) -> &Cut {
        &self.cut
    }

    /// Where frame 0 lies.
    pub fn origin(&self) -> Origin {
        self.first
    }

    /// How many frames there are, or `None` for a pipe.
    pub fn expected_frames(&self) -> Option<u64> {
        let whole = self.samples_after(self.first)? / self.cut.hop as u64 + 1;
        Some(whole.min(self.wanted.unwrap_or(u64::MAX)))
    }

    /// The same, where a pipe is endless unless the settings bound it.
    pub fn most_frames(&self) -> u64 {
        self.expected_frames().or(self.wanted).unwrap_or(u64::MAX)
    }

    /// How many samples a frame at `origin` lacks. A pipe is read that far.
    pub fn missing_at(&self, origin: Origin) -> Result<usize> {
        self.signals.iter().enumerate().try_fold(0, |most, (index, signal)| {
            let len = self.cut.len_of(index);
            Ok(most.max(len - signal.available(origin.start_of(index), len)?))
        })
    }

    /// Goes on at the frame with this `index`, with the first frame's offset.
    pub fn seek(&mut self, index: u64) {
        (self.index, self.next) = (index, self.first.after(index));
    }

    /// How the walk ends after this many `frames`, if the offset stays.
    pub fn ending_after(&mut self, frames: u64) -> Ending {
        self.seek(frames);
        self.ending((self.wanted != Some(frames)).then_some(0))
    }

    /// `read` is given a frame's place, and returns how many of its samples are missing.
    pub fn next(&mut self, read: impl FnOnce(&Self, Origin) -> Result<usize>) -> Result<Next> {
        if self.wanted == Some(self.index) {
            return Ok(Next::End(self.ending(None)));
        }
        let mut warnings = Vec::from_iter(self.follow_offset()?);
        let origin = self.next;
        if let missing @ 1.. = read(self, origin)? {
            let partial = self.cut.lens[1].saturating_sub(missing) as u64;
            self.capture_len.map_or(Ok(()), |len| len.refuse_other(origin.starts[1] + partial))?;
            return Ok(Next::End(self.ending(Some(partial))));
        }
        warnings.extend(self.throttle.at_frame(self.index, pipe_warnings(self.channels())));
        let placed = Placed { index: self.index, origin, warnings };
        (self.index, self.next) = (self.index + 1, origin.after(1));

        let reach_back = self.aligner.as_ref().map_or(0, Aligner::reach_back) + self.lead_in as u64;
        let earliest = self.next.starts[0].min(self.next.starts[1]).saturating_sub(reach_back);
        self.channels().for_each(|channel| channel.release_before(earliest));
        Ok(Next::Frame(placed))
    }

    fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.signals.iter().filter_map(S::channel)
    }

    /// The samples that all advancing signals have after the frame at `origin`.
    fn samples_after(&self, origin: Origin) -> Option<u64> {
        let advancing = self.signals.iter().enumerate().skip(self.cut.repeats_reference.into());
        advancing.into_iter().try_fold(u64::MAX, |least, (index, signal)| {
            let end = origin.start_of(index).saturating_add(self.cut.len_of(index) as u64);
            Some(least.min(signal.samples()?.saturating_sub(end)))
        })
    }

    fn follow_offset(&mut self) -> Result<Option<Warning>> {
        let ([start, other_start], len) = (self.next.starts, self.cut.lens[0]);
        let Some(aligner) = &mut self.aligner else { return Ok(None) };
        if self.index == 0 || self.signals[0].available(start, len)? < len {
            return Ok(None);
        }
        let (offset, warning) =
            aligner.follow(self.index, start, other_start as i64 - start as i64, len);
        self.next.starts[1] = start.saturating_add_signed(offset);
        Ok(warning)
    }

    /// `partial` is how much there was of one more frame, if the signals ended.
    fn ending(&self, partial: Option<u64>) -> Ending {
        let Origin { starts, hops } = self.next;
        let last =
            Origin { starts: [0, 1].map(|role| starts[role].saturating_sub(hops[role])), hops };
        let in_pipe = |samples: u64| (hops[1] + samples).saturating_sub(self.cut.lens[1] as u64);
        let unused_samples = self.samples_after(last).or(partial.map(in_pipe));

        let mut warnings = pipe_warnings(self.channels());
        let shortfall = match (partial, self.wanted, unused_samples) {
            (Some(_), Some(wanted), _) => Some(format!(
                "the recording ended after {} of the {wanted} frames that were asked for",
                self.index
            )),
            (Some(_), None, Some(unused @ 1..)) => {
                Some(format!("the last {unused} samples do not fill a frame, and are left unused"))
            }
            _ => None,
        };
        warnings.extend(shortfall.map(|text| Warning::new(WarningKind::UnusedSamples, text)));
        Ending { warnings, unused_samples }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Precision;

    #[test]
    fn a_long_runs_totals_reach_a_full_report_once() {
        let dropped = |count| Warning::new(WarningKind::OddFile, format!("{count} were dropped"));
        let mut report = Report::blank(Precision::Single);
        report.warn((0..500).map(dropped));
        // The report has the first of these, and had no room for the second.
        let warnings = vec![dropped(7), dropped(499)];
        Ending { warnings, unused_samples: None }.add_to(&mut report);
        assert_eq!(report.warnings[99..], [dropped(99), dropped(499)]);
    }
}
