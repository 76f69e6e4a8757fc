//! A job whose frames are shared out among workers.

use std::ops::Range;

use super::screen::Origin;
use super::signal::Signal;
use super::{FrameResult, Job, Processor, Report};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{ALIGN, OFFSET};
use crate::io::Channel;

/// A planned job that holds no file. It reads any range of its frames from newly opened channels.
pub struct SharedJob {
    processor: Processor,
    origin: Origin,
    report: Report,
}

impl SharedJob {
    /// The job's frames must be known before they are read.
    pub fn new(job: Job) -> Result<Self> {
        let Job { processor, framing, .. } = job;
        if processor.info().settings.align {
            let message = format!("{ALIGN} follows one frame after another: give {OFFSET}");
            return Err(Error::invalid(message));
        }
        let Some(frames) = framing.expected_frames() else {
            return Err(Error::invalid("a pipe's frames cannot be shared out"));
        };
        let origin = framing.origin();
        let mut report = Report { frames, ..processor.report().clone() };
        framing.ending_after(frames).add_to(&mut report);
        Ok(Self { processor, origin, report })
    }

    /// The planned stages.
    pub fn processor(&self) -> &Processor {
        &self.processor
    }

    /// The number of frames, and the warnings that need no frame to be read.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The results of these frames, each with its own warnings.
    pub fn run(&mut self, channels: &[Channel; 2], frames: Range<u64>) -> Result<Vec<FrameResult>> {
        let frame_len = self.processor.frame_len();
        let mut buffer = self.processor.buffer_for(channels)?;
        let mut report = Report::blank(self.report.precision);
        let mut share = Vec::new();
        self.processor.listen_anew();
        for index in frames {
            let advance = index.saturating_mul(self.origin.hop);
            let starts = self.origin.starts.map(|start| start.saturating_add(advance));
            if buffer.fill(channels, starts)? < frame_len {
                let [first, second] = channels.each_ref().map(Signal::name);
                return Err(Error::invalid(format!(
                    "{first} and {second}: the recording ends before frame {index} does"
                )));
            }
            let origin = Some(Origin { starts, ..self.origin });
            let results = self.processor.compute(buffer.signals(), None, index, origin, None)?;
            share.push(report.deliver(results));
        }
        Ok(share)
    }
}
