//! Where the frames lie in two long signals, for recordings and for arrays alike.

use std::time::Duration;

use super::align::Aligner;
use super::design::Design;
use super::geometry::Geometry;
use super::pipe_news::{PipeNews, odd_pipes};
use super::screen::Origin;
use super::signal::Signal;
use super::{Frames, Outputs, Report, Settings, Warning, WarningKind};
use crate::array::ElementType;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::setting_name::{BLOCK_LEN, CPI, FRAMES, NBLOCK, OFFSET, START};
use crate::io::Channel;
use crate::stages::caf::Blocks;

/// Recorders often state whole seconds.
const CLOCKS_TOLERANCE: Duration = Duration::from_secs(1);

/// [`Design::caf`], or another task on frames of two signals.
pub(super) type DesignOfFrames =
    fn(&Settings, Outputs, Geometry, [ElementType; 2]) -> Result<Design>;

/// Walks through the frames.
pub(super) struct Framing<S> {
    signals: [S; 2],
    /// The next frame's number.
    index: u64,
    /// Its start in the reference.
    start: u64,
    offset: i64,
    hop: u64,
    frame_len: usize,
    /// The samples before a frame that may be read with it.
    lead_in: u64,
    wanted: Option<u64>,
    aligner: Option<Aligner<S>>,
    has_lost_alignment: bool,
    pipe_news: PipeNews,
}

/// What follows from the settings and the signals, before any frame is read.
pub(super) struct Framed<S> {
    pub framing: Framing<S>,
    pub geometry: Geometry,
    /// With the recording's own figures, and the offset that was found.
    pub settings: Settings,
    pub warnings: Vec<Warning>,
}

pub(super) enum Next {
    Frame(Placed),
    End(Ending),
}

/// One frame's place.
pub(super) struct Placed {
    pub index: u64,
    pub origin: Origin,
    pub warnings: Vec<Warning>,
}

/// What is known after the last frame.
#[derive(Clone, Default)]
pub(super) struct Ending {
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

impl<S: Signal> Framed<S> {
    /// Aligns the signals if asked, and chooses the sizes. They hold at least one frame.
    pub fn new(settings: &Settings, signals: [S; 2]) -> Result<Self> {
        let warnings = compare_signals(&signals, settings);
        let mut settings = settings.clone();
        let channels = || signals.iter().filter_map(S::channel);
        settings.sample_rate = settings.sample_rate.or(channels().find_map(Channel::sample_rate));
        settings.carrier = settings.carrier.or(channels().find_map(Channel::carrier));

        let new_aligner = || Aligner::new(signals.clone(), &settings);
        let mut aligner = settings.align.then(new_aligner).transpose()?;
        let lead_in = settings.lead_in()? as u64;
        let reach_back = aligner.as_ref().map_or(0, Aligner::reach_back);
        let earliest = settings.start.saturating_sub(reach_back + lead_in);
        channels().for_each(|channel| channel.release_before(earliest));
        if let Some(aligner) = &mut aligner {
            let unaligned = choose_geometry(&settings, &signals, [settings.start; 2])?;
            settings.offset = Some(aligner.first(settings.start, unaligned.recorded_len())?);
        }
        // Whichever receiver started first has its head skipped.
        let offset = settings.offset.unwrap_or(0);
        let starts = [-offset, offset].map(|lead| settings.start + lead.max(0) as u64);

        let geometry = choose_geometry(&settings, &signals, starts)?;
        let hop = geometry.hop as u64;
        let wanted = match settings.frames {
            None => Some(1),
            Some(Frames::Count(frames)) => Some(frames),
            Some(Frames::All) => None,
        };
        let all = Framing::all_from(signals, Origin { starts, hop }, geometry.recorded_blocks())?;
        if settings.awaits_samples() {
            settings = settings.with_taps_for(&geometry, &all.signals, starts)?;
        }
        let framing = Framing { wanted, aligner, lead_in, ..all };
        Ok(Self { framing, geometry, settings, warnings })
    }

    /// The design of the chain for these frames.
    pub fn design(
        &self,
        task: DesignOfFrames,
        outputs: Outputs,
        elements: [ElementType; 2],
    ) -> Result<Design> {
        let mut design = task(&self.settings, outputs, self.geometry, elements)?;
        design.warnings.splice(..0, self.warnings.iter().cloned());
        if let Some(info) = &mut design.info {
            info.start = self.framing.start;
        }
        Ok(design)
    }
}

fn choose_geometry<S: Signal>(
    settings: &Settings,
    signals: &[S; 2],
    starts: [u64; 2],
) -> Result<Geometry> {
    let in_both = |limit| {
        available_in_both(signals, starts, limit).map_err(|error| match error.kind() {
            ErrorKind::TooLarge | ErrorKind::OutOfMemory => error.about(format_args!(
                "without {FRAMES}, or both {NBLOCK} and {BLOCK_LEN}, a whole pipe is one frame"
            )),
            _ => error,
        })
    };
    Geometry::choose(settings, in_both).map_err(|error| match signals.each_ref().map(S::channel) {
        [Some(first), Some(second)] if error.kind() != ErrorKind::Io => {
            error.about(format_args!("{} and {}", first.name(), second.name()))
        }
        _ => error,
    })
}

pub(super) fn available_in_both<S: Signal>(
    signals: &[S; 2],
    starts: [u64; 2],
    limit: usize,
) -> Result<usize> {
    Ok(signals[0].available(starts[0], limit)?.min(signals[1].available(starts[1], limit)?))
}

fn require_a_frame(signal: &impl Signal, start: u64, Blocks { count, len }: Blocks) -> Result<()> {
    let frame_len = count * len;
    let samples = signal.available(start, frame_len)?;
    if samples == frame_len {
        return Ok(());
    }
    let from = if start > 0 { format!(" from sample {start} on") } else { String::new() };
    let message = format!(
        "it has {samples} samples{from}, but a frame needs {frame_len}. They are too few for \
         {count} blocks of {len}: give a smaller {NBLOCK}, {BLOCK_LEN}, {CPI}, {START} or {OFFSET}"
    );
    Err(Error::invalid(message).about(signal.name()))
}

/// Warns of signals that differ in length, or in what their files state.
pub(super) fn compare_signals<S: Signal>(signals: &[S; 2], settings: &Settings) -> Vec<Warning> {
    let [first, second] = signals.each_ref().map(S::name);
    let mut messages = Vec::new();
    if let [Some(a), Some(b)] = signals.each_ref().map(S::samples)
        && a != b
    {
        messages.push(format!(
            "{first} has {a} samples and {second} has {b}, so the shorter length is used"
        ));
    }
    let rates = signals.each_ref().map(|signal| signal.channel()?.sample_rate());
    if let ([Some(a), Some(b)], None) = (rates, settings.sample_rate)
        && a != b
    {
        messages.push(format!(
            "{first} is sampled at {a} Hz and {second} at {b} Hz, but the map needs one rate: \
             resample one"
        ));
    }
    let carriers = signals.each_ref().map(|signal| signal.channel()?.carrier());
    if let ([Some(a), Some(b)], None) = (carriers, settings.carrier)
        && a != b
    {
        messages.push(format!(
            "{first} is tuned to {a} Hz and {second} to {b} Hz, but both must hear one transmitter"
        ));
    }
    let times = signals.each_ref().map(|signal| signal.channel()?.start_time());
    if let [Some(a), Some(b)] = times
        && let Ok(apart) = a.max(b).duration_since(a.min(b))
        && apart > CLOCKS_TOLERANCE
        && !settings.align
        && settings.offset.is_none()
    {
        messages.push(format!(
            "{first} and {second} start {:.0} s apart, but are taken to be in step: check the \
             files, or make their map with {OFFSET}",
            apart.as_secs_f64()
        ));
    }
    messages.into_iter().map(|message| Warning::new(WarningKind::UnequalSignals, message)).collect()
}

impl<S: Signal> Framing<S> {
    /// Every whole frame from `origin` on. There is at least one.
    pub fn all_from(signals: [S; 2], origin: Origin, blocks: Blocks) -> Result<Self> {
        for (signal, start) in signals.iter().zip(origin.starts) {
            require_a_frame(signal, start, blocks)?;
        }
        let [start, in_surveillance] = origin.starts;
        Ok(Self {
            signals,
            index: 0,
            start,
            offset: in_surveillance as i64 - start as i64,
            hop: origin.hop,
            frame_len: blocks.count * blocks.len,
            lead_in: 0,
            wanted: None,
            aligner: None,
            has_lost_alignment: false,
            pipe_news: PipeNews::default(),
        })
    }

    pub fn signals(&self) -> &[S; 2] {
        &self.signals
    }

    /// Where the next frame lies, unless the offset has moved.
    pub fn origin(&self) -> Origin {
        Origin { starts: self.starts(self.start), hop: self.hop }
    }

    /// Before the first frame: how many there will be, or `None` for a pipe.
    pub fn expected_frames(&self) -> Option<u64> {
        let whole = (self.samples_from(self.start)? - self.frame_len as u64) / self.hop + 1;
        Some(whole.min(self.wanted.unwrap_or(u64::MAX)))
    }

    /// The same, where a pipe is endless unless the settings bound it.
    pub fn most_frames(&self) -> u64 {
        self.expected_frames().or(self.wanted).unwrap_or(u64::MAX)
    }

    /// Before the first frame: how the walk will end after this many, if the offset stays.
    pub fn ending_after(mut self, frames: u64) -> Ending {
        self.index = frames;
        self.start += frames * self.hop;
        let is_cut_short = self.wanted != Some(frames);
        self.ending(is_cut_short.then_some(0))
    }

    /// `read` is given a frame's starts, and returns how many of its samples both signals have.
    pub fn next(&mut self, read: impl FnOnce(&[S; 2], [u64; 2]) -> Result<usize>) -> Result<Next> {
        if self.wanted == Some(self.index) {
            return Ok(Next::End(self.ending(None)));
        }
        let mut warnings = Vec::from_iter(self.follow_offset()?);
        let origin = self.origin();
        let samples = read(&self.signals, origin.starts)?;
        if samples < self.frame_len {
            return Ok(Next::End(self.ending(Some(samples as u64))));
        }
        warnings.extend(self.pipe_news.at_frame(self.index, odd_pipes(self.channels())));
        let placed = Placed { index: self.index, origin, warnings };
        self.index += 1;
        self.start += self.hop;

        let [reference, surveillance] = self.starts(self.start);
        let reach_back = self.aligner.as_ref().map_or(0, Aligner::reach_back);
        let earliest = reference.min(surveillance).saturating_sub(reach_back + self.lead_in);
        self.channels().for_each(|channel| channel.release_before(earliest));
        Ok(Next::Frame(placed))
    }

    fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.signals.iter().filter_map(S::channel)
    }

    fn starts(&self, start: u64) -> [u64; 2] {
        [start, start.saturating_add_signed(self.offset)]
    }

    /// The samples that both signals have from the reference's sample `start` on.
    fn samples_from(&self, start: u64) -> Option<u64> {
        let starts = self.starts(start);
        let left =
            |index: usize| Some(self.signals[index].samples()?.saturating_sub(starts[index]));
        Some(left(0)?.min(left(1)?))
    }

    /// A frame with no clear peak keeps the last offset that was found.
    fn follow_offset(&mut self) -> Result<Option<Warning>> {
        let Self { index, start, offset, frame_len, .. } = *self;
        let Some(aligner) = &mut self.aligner else { return Ok(None) };
        if index == 0 || self.signals[0].available(start, frame_len)? < frame_len {
            return Ok(None);
        }
        let found = aligner.follow(start, offset, frame_len);
        let was_lost = std::mem::replace(&mut self.has_lost_alignment, found.is_err());
        let message = match found {
            Ok(moved) if moved != offset => {
                self.offset = moved;
                format!(
                    "the offset changed from {offset} to {moved} samples by frame {index}, as \
                     when a receiver drops samples"
                )
            }
            Err(_) if !was_lost => {
                format!("frame {index} has no clear peak to align by, so the offset stays {offset}")
            }
            _ => return Ok(None),
        };
        Ok(Some(Warning::new(WarningKind::Alignment, message)))
    }

    /// `partial` is how much there was of one more frame, if the signals ended.
    fn ending(&self, partial: Option<u64>) -> Ending {
        let end = self.start - self.hop + self.frame_len as u64;
        let in_pipe = partial.map(|samples| (self.start + samples).saturating_sub(end));
        let unused_samples = self.samples_from(end).or(in_pipe);

        let mut warnings = odd_pipes(self.channels());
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
    use crate::{Device, Precision};

    #[test]
    fn a_long_runs_totals_reach_a_full_report_once() {
        let dropped = |count| Warning::new(WarningKind::OddFile, format!("{count} were dropped"));
        let mut report = Report::new(&[4, 4], &Device::cpu(), Precision::Single);
        report.warn((0..500).map(dropped));
        // The report has the first of these, and had no room for the second.
        let warnings = vec![dropped(7), dropped(499)];
        Ending { warnings, unused_samples: None }.add_to(&mut report);
        assert_eq!(report.warnings[99..], [dropped(99), dropped(499)]);
    }
}
