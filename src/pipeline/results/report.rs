//! The summary of a job, which is a fold over its frames.

use serde::Serialize;

use super::{Results, Warning};
use crate::array::Precision;
use crate::base::check::Check;
use crate::base::findings::Findings;
use crate::dsp::FftEngine;

/// A long job would repeat itself without end, so a report keeps this many warnings of each kind.
const MAX_WARNINGS_OF_A_KIND: usize = 100;

/// The strongest cell. Indices count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Peak {
    /// Its row.
    pub row: usize,
    /// Its column.
    pub col: usize,
    /// Its frame or page.
    pub frame: u64,
    /// Its channel, if the map has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
    /// Its signed Doppler bin.
    pub bin: i64,
    /// Its lag in samples.
    pub lag: i64,
    /// 20·log10 of its magnitude.
    pub db: f64,
    /// Its Doppler shift, if the sample rate is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doppler_hz: Option<f64>,
    /// Its extra path or its distance, if the sample rate is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range_m: Option<f64>,
}

/// The summary of a job. It serialises as the command's JSON summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The shape of the whole result, with a last axis of frames if it has one.
    pub shape: Vec<usize>,
    /// `cpu` or `cuda:N`.
    pub device: String,
    /// The precision that was computed in.
    pub precision: Precision,
    /// The code that transformed the columns, if the job made a map.
    pub fft: Option<FftEngine>,
    /// The frames that were done.
    pub frames: u64,
    /// The strongest cell of all frames, if the job made a map.
    pub peak: Option<Peak>,
    /// The worst frame's check.
    pub check: Option<Check>,
    /// The dB that cancellation removed, averaged over the frames.
    pub cancelled_db: Option<f64>,
    /// With the setting `noise`, the mean power of a map's noise, from its median cell, averaged
    /// likewise. A silent frame has minus infinity, and a skipped one has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise_db: Option<f64>,
    /// The faults that were measured in the recording.
    #[serde(flatten)]
    pub findings: Findings,
    /// The detections in all frames, if they were asked for.
    pub detections: Option<u64>,
    /// The offset between the receivers that was removed from the first frame.
    pub offset: Option<i64>,
    /// The samples after the last frame, if their number is known.
    pub unused_samples: Option<u64>,
    /// What the user should know, though the job ran.
    pub warnings: Vec<Warning>,
    /// The frames that were skipped for a sample that is not finite. The means leave them out.
    #[serde(skip)]
    pub skipped_frames: u64,
    /// The frames whose noise is in its mean. A silent one has none.
    #[serde(skip)]
    pub(in crate::pipeline) noisy_frames: u64,
    /// How many of the warnings have gone out with a frame.
    #[serde(skip)]
    pub(in crate::pipeline) handed_on: usize,
}

impl Report {
    /// A report with nothing in it, for a part of a job to fill.
    pub(in crate::pipeline) fn blank(precision: Precision) -> Self {
        Self {
            shape: Vec::new(),
            device: String::new(),
            precision,
            fft: None,
            frames: 0,
            peak: None,
            check: None,
            cancelled_db: None,
            noise_db: None,
            findings: Findings::default(),
            detections: None,
            offset: None,
            unused_samples: None,
            warnings: Vec::new(),
            skipped_frames: 0,
            noisy_frames: 0,
            handed_on: 0,
        }
    }

    pub(in crate::pipeline) fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            let earlier = self.warnings.iter().filter(|earlier| earlier.kind == warning.kind);
            if earlier.count() < MAX_WARNINGS_OF_A_KIND {
                self.warnings.push(warning);
            }
        }
    }

    /// Keeps the worse check. NaN is the worst.
    pub(in crate::pipeline) fn add_check(&mut self, check: Check) {
        let is_worse = |worst: Check| check.error.abs().total_cmp(&worst.error.abs()).is_gt();
        if self.check.is_none_or(is_worse) {
            self.check = Some(check);
        }
    }

    /// For the report of one frame.
    pub(in crate::pipeline) fn set_noise(&mut self, power: f64) {
        self.noise_db = Some(10.0 * power.log10());
        self.noisy_frames = u64::from(power > 0.0);
    }

    fn measured_frames(&self) -> f64 {
        (self.frames - self.skipped_frames) as f64
    }

    /// Adds the report of the frames that came next.
    pub(in crate::pipeline) fn absorb(&mut self, next: Self) {
        self.frames += next.frames;
        self.skipped_frames += next.skipped_frames;
        if let Some(peak) = next.peak
            && self.peak.is_none_or(|best| peak.db > best.db.max(f64::MIN))
        {
            self.peak = Some(peak);
        }
        next.check.into_iter().for_each(|check| self.add_check(check));
        let share = next.measured_frames() / self.measured_frames();
        next.cancelled_db.into_iter().for_each(|db| add_to_mean(&mut self.cancelled_db, db, share));
        self.findings = self.findings.averaged(next.findings, share);
        self.noisy_frames += next.noisy_frames;
        match next.noise_db {
            Some(_) if self.noisy_frames == next.noisy_frames => self.noise_db = next.noise_db,
            Some(db) if next.noisy_frames > 0 => {
                let share = next.noisy_frames as f64 / self.noisy_frames as f64;
                add_to_mean(&mut self.noise_db, db, share);
            }
            _ => {}
        }
        self.detections = self.detections.map(|count| count + next.detections.unwrap_or(0));
        self.warn(next.warnings);
    }

    /// Adds the figures of the last frames one by one, so that chunks do not change the mean.
    pub(in crate::pipeline) fn add_cancellation(&mut self, each_db: &[f64]) {
        let mut frames = self.measured_frames() - each_db.len() as f64;
        for &db in each_db {
            frames += 1.0;
            add_to_mean(&mut self.cancelled_db, db, 1.0 / frames);
        }
    }

    /// The same for the findings of the last `frames`.
    pub(in crate::pipeline) fn add_findings(
        &mut self,
        frames: usize,
        of: impl Fn(usize) -> Findings,
    ) {
        let earlier = self.measured_frames() - frames as f64;
        for frame in 0..frames {
            self.findings = self.findings.averaged(of(frame), 1.0 / (earlier + frame as f64 + 1.0));
        }
    }

    /// Adds one frame's results, and returns them as they are handed on.
    pub(in crate::pipeline) fn deliver(&mut self, mut results: Results) -> Results {
        // The warnings of planning go out with the first frame.
        let earlier = self.undelivered_warnings().to_vec();
        self.absorb(results.report.clone());
        self.handed_on = self.warnings.len();
        results.report.warnings.splice(..0, earlier);
        results
    }

    /// The warnings that have not gone out with a frame's results.
    pub fn undelivered_warnings(&self) -> &[Warning] {
        self.warnings.get(self.handed_on..).unwrap_or_default()
    }
}

fn add_to_mean(mean: &mut Option<f64>, value: f64, share: f64) {
    let mean = mean.get_or_insert(0.0);
    *mean += (value - *mean) * share;
}
