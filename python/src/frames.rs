//! Jobs that give their results frame by frame: on a recording, or on a radio's chunks.

use std::ops::ControlFlow;

use ambfunc::internal::as_inputs;
use ambfunc::pipeline::{self, Job, MapInfo, Outputs, Results, Task, TaskKind};
use ambfunc::{ElementType, Precision, Scalar};
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::errors::{exception, messages};
use crate::host_array::{HostArray, NamedAxes, named_axes};
use crate::recordings::{Recording, channels_of};
use crate::settings;
use crate::targets::{OF_A_RADAR, Table, table};
use crate::tracking::{TrackRow, track_rows};
use crate::work::{InTurns, interruptible, released};

/// A frame's index, its map, its targets, its tracks, its `mid_time_s`, `noise_db` and
/// `cancelled_db`, and its findings.
type FrameRow = (u64, Option<HostArray>, Table, Vec<TrackRow>, [f64; 3], [(&'static str, f64); 5]);

/// The axes, and the settings as [`settings::describe`] gives them.
type Description = (NamedAxes, String);

fn frame_row(
    Results { frame, map, targets, tracks, report, .. }: Results,
    info: &MapInfo,
) -> FrameRow {
    let figures = [info.mid_time_s(frame), report.noise_db, report.cancelled_db];
    let figures = figures.map(|known| known.unwrap_or(f64::NAN));
    let findings = report.findings.figures().map(|(name, known)| (name, known.unwrap_or(f64::NAN)));
    let targets = table(&targets, info, OF_A_RADAR);
    (frame, map.map(HostArray), targets, track_rows(&tracks), figures, findings)
}

fn describe(info: &MapInfo, precision: Precision) -> Description {
    (named_axes(&info.vectors()), settings::describe(info, precision))
}

pub fn map_info(info: Option<&MapInfo>) -> &MapInfo {
    info.expect("the task makes a map")
}

/// Every frame of a radar's job, its description and its warnings.
#[pyfunction]
pub fn radar(
    py: Python<'_>,
    recordings: Vec<Py<Recording>>,
    channels: Option<Vec<usize>>,
    fields: &str,
    maps: bool,
    tracks: bool,
) -> PyResult<(Vec<FrameRow>, Description, Vec<String>)> {
    interruptible(py, |stop| {
        let outputs = Outputs::default().map(maps).targets(true).tracks(tracks);
        let settings = settings::parse_for("radar", fields)?;
        let channels = channels_of("radar", &settings, &recordings, channels.as_deref())?;
        let job = Job::new(Task::Caf, &settings, outputs, &channels)?;
        let info = map_info(job.info()).clone();
        let description = describe(&info, job.report().precision);
        let mut frames = Vec::new();
        let report = job.stopped_by(stop).run(|frame| {
            frames.push(frame_row(frame, &info));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok((frames, description, messages(&report.warnings, TaskKind::Caf)))
    })
}

#[pyclass(frozen, module = "ambfunc._native")]
pub struct Live {
    live: InTurns<pipeline::Live>,
    /// Whether it takes chunks of `complex128`, and not of `complex64`.
    #[pyo3(get)]
    is_double: bool,
}

#[pymethods]
impl Live {
    #[new]
    fn new(
        py: Python<'_>,
        fields: &str,
        call: &str,
        channels: usize,
        maps: bool,
        targets: bool,
        tracks: bool,
    ) -> PyResult<Self> {
        released(py, || {
            let settings = settings::parse_for(call, fields)?;
            let is_double = settings.precision == Some(Precision::Double);
            let element = ElementType::complex(if is_double { Scalar::F64 } else { Scalar::F32 });
            let outputs = Outputs::default().map(maps).targets(targets).tracks(tracks);
            let live = pipeline::Live::new(Task::Caf, &settings, outputs, element, channels)?;
            Ok(Self { live: InTurns::new(live), is_double })
        })
    }

    fn describe(&self, py: Python<'_>) -> PyResult<Description> {
        let description =
            self.live.with(py, |live| Ok(describe(map_info(live.info()), live.report().precision)));
        description.map_err(|error| exception(error, TaskKind::Caf))
    }

    /// The frames that these chunks complete, and their warnings.
    fn push(
        &self,
        py: Python<'_>,
        chunks: Vec<Lent<'_>>,
    ) -> PyResult<(Vec<FrameRow>, Vec<String>)> {
        let tensors = &dlpack::borrow_all(&chunks)?;
        let pushed = self.live.with(py, |live| {
            let (mut frames, mut warnings) = (Vec::new(), Vec::new());
            for frame in live.push(&as_inputs(tensors)?)? {
                warnings.extend(messages(&frame.report.warnings, TaskKind::Caf));
                frames.push(frame_row(frame, map_info(live.info())));
            }
            Ok((frames, warnings))
        });
        pushed.map_err(|error| exception(error, TaskKind::Caf))
    }
}
