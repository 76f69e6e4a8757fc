//! What a job gives back.

use std::fmt;

use serde::Serialize;

use crate::array::{AnyArray, Precision};
use crate::base::check::Check;
use crate::base::error::Error;
use crate::base::setting_name;
use crate::device::Device;
use crate::dsp::FftEngine;

/// A long job would repeat itself without end, so a report keeps this many warnings of each kind.
const MAX_WARNINGS_OF_A_KIND: usize = 100;

/// One frame's results. The arrays are column-major, and are there if [`Outputs`](super::Outputs)
/// asked for them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FrameResult {
    /// The frame's number, from 0.
    pub index: u64,
    /// The map, in the settings' `values`.
    pub map: Option<AnyArray>,
    /// The map in dB.
    pub db: Option<AnyArray>,
    /// The snapshot matrix.
    pub snapshots: Option<AnyArray>,
    /// CFAR's decision for each cell.
    pub mask: Option<AnyArray>,
    /// The level that each cell had to pass, in the map's unit, or as power for a complex map.
    pub threshold: Option<AnyArray>,
    /// The strongest first.
    pub targets: Vec<Target>,
    /// The strongest cell of the complex map.
    pub peak: Peak,
    /// By how many dB cancellation weakened the surveillance signal.
    pub cancelled_db: Option<f64>,
    /// The mean power of the map's noise, from its median cell, in a job of
    /// [`Settings::radar`](super::Settings::radar). A frame that was skipped has none, and a
    /// silent one has minus infinity.
    pub noise_db: Option<f64>,
    /// The error against the reference, if it was checked.
    pub check: Option<Check>,
    /// The warnings that came up since the frame before, so that a long job need not end to show
    /// them.
    pub warnings: Vec<Warning>,
}

/// What a [`Plan`](super::Plan) gives for all its frames. The arrays are column-major, and are
/// there if [`Outputs`](super::Outputs) asked for them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Results {
    /// The maps, in the settings' `values`.
    pub map: Option<AnyArray>,
    /// The maps in dB.
    pub db: Option<AnyArray>,
    /// The snapshot matrices.
    pub snapshots: Option<AnyArray>,
    /// CFAR's decision for each cell.
    pub mask: Option<AnyArray>,
    /// The level that each cell had to pass, in the map's unit, or as power for a complex map.
    pub threshold: Option<AnyArray>,
    /// The result of [`Task::Cancel`](super::Task::Cancel).
    pub cleaned: Option<AnyArray>,
    /// By frame, and then the strongest first.
    pub targets: Vec<Target>,
    /// The summary, with the warnings.
    pub report: Report,
}

impl Results {
    pub(super) fn new(report: Report) -> Self {
        let targets = Vec::new();
        Self {
            map: None,
            db: None,
            snapshots: None,
            mask: None,
            threshold: None,
            cleaned: None,
            targets,
            report,
        }
    }
}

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

/// One detection. The physical figures are of its interpolated position, and need the sample rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Target {
    /// Its frame, from 0.
    pub frame: u64,
    /// The row of its strongest cell.
    pub row: usize,
    /// The column of its strongest cell.
    pub col: usize,
    /// How far that cell is above the noise around it.
    pub snr_db: f64,
    /// When its frame starts, counted from the start of the recording.
    pub time_s: Option<f64>,
    /// Its extra path, or its distance from a monostatic radar.
    pub range_m: Option<f64>,
    /// Its Doppler shift.
    pub doppler_hz: Option<f64>,
    /// How fast that grows. This needs the carrier too.
    pub range_rate_mps: Option<f64>,
    /// The middle of its frame, which is when it had this range.
    pub mid_time_s: Option<f64>,
    /// The power of its strongest cell, in dB.
    pub power_db: f64,
    /// The noise of its whole map, as in [`FrameResult::noise_db`].
    pub noise_db: Option<f64>,
}

/// The summary of a job. It serialises as the command's JSON summary.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The shape of the whole result, with a third axis if frames were streamed.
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
    /// The same for [`FrameResult::noise_db`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise_db: Option<f64>,
    /// The detections in all frames, if they were asked for.
    pub detections: Option<u64>,
    /// The offset between the receivers that was removed from the first frame.
    pub offset: Option<i64>,
    /// The samples after the last frame, if their number is known.
    pub unused_samples: Option<u64>,
    /// What the user should know, though the job ran.
    pub warnings: Vec<Warning>,
    /// The frames that the means leave out.
    #[serde(skip)]
    pub(super) skipped_frames: u64,
    /// The frames whose noise is in its mean. A silent one has none.
    #[serde(skip)]
    pub(super) noisy_frames: u64,
    /// How many of the warnings have gone out with a frame.
    #[serde(skip)]
    pub(super) handed_on: usize,
}

impl Report {
    pub(super) fn new(shape: &[usize], device: &Device, precision: Precision) -> Self {
        Self { shape: shape.to_vec(), device: device.to_string(), ..Self::blank(precision) }
    }

    /// A report with nothing in it, for a part of a job to fill.
    pub(super) fn blank(precision: Precision) -> Self {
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
            detections: None,
            offset: None,
            unused_samples: None,
            warnings: Vec::new(),
            skipped_frames: 0,
            noisy_frames: 0,
            handed_on: 0,
        }
    }

    pub(super) fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            let earlier = self.warnings.iter().filter(|earlier| earlier.kind == warning.kind);
            if earlier.count() < MAX_WARNINGS_OF_A_KIND {
                self.warnings.push(warning);
            }
        }
    }

    /// Keeps the worse check. NaN is the worst.
    pub(super) fn add_check(&mut self, check: Check) {
        let is_worse = |worst: Check| check.error.abs().total_cmp(&worst.error.abs()).is_gt();
        if self.check.is_none_or(is_worse) {
            self.check = Some(check);
        }
    }

    /// For the report of one frame.
    pub(super) fn set_noise(&mut self, power: f64) {
        self.noise_db = Some(10.0 * power.log10());
        self.noisy_frames = u64::from(power > 0.0);
    }

    /// Takes back the figures of its frames, which are not finite.
    pub(super) fn skip(&mut self) {
        self.skipped_frames = self.frames;
        self.noise_db = None;
        self.noisy_frames = 0;
        self.check = None;
        self.detections = None;
    }

    fn measured_frames(&self) -> f64 {
        (self.frames - self.skipped_frames) as f64
    }

    /// Adds the report of the frames that came next.
    pub(super) fn absorb(&mut self, next: Self) {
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
    pub(super) fn add_cancellation(&mut self, each_db: &[f64]) {
        let mut frames = self.measured_frames() - each_db.len() as f64;
        for &db in each_db {
            frames += 1.0;
            add_to_mean(&mut self.cancelled_db, db, 1.0 / frames);
        }
    }

    /// Adds one frame's results, and returns them as they are handed on.
    pub(super) fn deliver(&mut self, results: Results) -> FrameResult {
        let Results { map, db, snapshots, mask, threshold, targets, report, .. } = results;
        let Report { peak, cancelled_db, noise_db, check, .. } = report;
        let peak = peak.expect("a frame's report is full");
        // The warnings of planning go out with the first frame.
        let warnings = [&self.warnings[self.handed_on..], &report.warnings].concat();
        self.absorb(report);
        self.handed_on = self.warnings.len();
        let index = peak.frame;
        FrameResult {
            index,
            map,
            db,
            snapshots,
            mask,
            threshold,
            targets,
            peak,
            cancelled_db,
            noise_db,
            check,
            warnings,
        }
    }
}

/// The warnings of a `report` that have gone out with no frame. A full one may repeat a total.
pub fn untold_warnings(report: &Report) -> &[Warning] {
    report.warnings.get(report.handed_on..).unwrap_or_default()
}

fn add_to_mean(mean: &mut Option<f64>, value: f64, share: f64) {
    let mean = mean.get_or_insert(0.0);
    *mean += (value - *mean) * share;
}

/// Something that the user should know, though the job ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// Its class, for programs.
    pub kind: WarningKind,
    /// Its text, for people.
    pub message: String,
    /// The same with its settings as [`mention`] marks them.
    #[serde(skip)]
    marked: String,
}

/// The class of a [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningKind {
    /// A file was odd, but could be read.
    OddFile,
    /// A snapshot matrix is real, so it may have lost its imaginary part.
    RealInput,
    /// A snapshot matrix may be padded already.
    MaybePadded,
    /// The signals differ in length, or in their stated sample rate, carrier or start.
    UnequalSignals,
    /// Samples after the last whole frame were left, or there were fewer frames than asked for.
    UnusedSamples,
    /// A channel is all zeros, or integers that never change, in some frame.
    SilentChannel,
    /// The blocks are too long for the Doppler shifts that were asked for.
    LongBlocks,
    /// The offset between the receivers changed, or was lost.
    Alignment,
    /// The clutter taps do not include lag 0.
    MissedDirectSignal,
    /// The map is not finite: it overflowed its precision, or a NaN spread into it.
    Overflow,
    /// Matrices that were taken as samples × frames may hold the blocks of one frame.
    MaybeBlocks,
    /// Clutter taps at earlier lags would remove more of the direct signal.
    DirectSignalLeft,
    /// An echo crosses more than a range cell within a frame, and there is no keystone.
    RangeWalk,
    /// A radar's frame has a sample that is not finite, so its map is NaN and it has no targets.
    SkippedFrame,
    /// A pipe's frames take longer to compute than to receive.
    FallingBehind,
}

impl Warning {
    pub(super) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        let marked = message.into();
        Self { kind, message: setting_name::spell(&marked, setting_name::as_field), marked }
    }

    /// What would have been an error, in a job that goes on.
    pub(super) fn of_error(kind: WarningKind, error: &Error) -> Self {
        Self::new(kind, error.spelled(setting_name::marked))
    }

    /// The message for a front end of your own, as with [`Error::spelled`](crate::Error::spelled).
    pub fn spelled(&self, spell: impl FnMut(&str, Option<&str>) -> String) -> String {
        setting_name::spell(&self.marked, spell)
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
