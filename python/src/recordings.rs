//! Files and recordings, and jobs that pick their frames out of one.

use std::ffi::OsString;
use std::path::PathBuf;

use ambfunc::Result;
use ambfunc::internal::Borrowed;
use ambfunc::io::{self, Channel, ReadOptions};
use ambfunc::pipeline::{self, MapInfo, Outputs, Settings, TaskKind};
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::elements::numpy_name;
use crate::errors::{exception, invalid, messages};
use crate::frames::map_info;
use crate::host_array::{HostArray, NamedAxes, named_axes};
use crate::settings;
use crate::targets::{OF_A_RADAR, OF_ANY_MAP, Table, table};
use crate::work::{InTurns, released};

fn read_options(format: Option<&str>, num_channels: Option<usize>) -> Result<ReadOptions> {
    let mut options = ReadOptions::default();
    options.format = format.map(str::parse).transpose()?;
    options.num_channels = num_channels;
    Ok(options)
}

/// The same input name, whatever the working directory becomes.
#[pyfunction]
pub fn absolute_name(py: Python<'_>, name: PathBuf) -> PyResult<OsString> {
    released(py, || io::absolute_name(name))
}

#[pyfunction]
pub fn read(
    py: Python<'_>,
    name: PathBuf,
    format: Option<&str>,
    num_channels: Option<usize>,
    shape: Option<Vec<usize>>,
) -> PyResult<(HostArray, Vec<String>)> {
    released(py, || {
        let mut options = read_options(format, num_channels)?;
        options.shape = shape;
        options.check_used(&[&name])?;
        let mut warnings = Vec::new();
        let array = io::read_and_warn(name, &options, |warning| warnings.push(warning))?;
        Ok((HostArray(array), warnings))
    })
}

#[pyclass(frozen, module = "ambfunc._native")]
pub struct Recording {
    recording: io::Recording,
    /// As the caller gave it.
    format: Option<io::SampleFormat>,
    #[pyo3(get)]
    channels: usize,
    #[pyo3(get)]
    samples: Option<u64>,
    #[pyo3(get)]
    sample_rate: Option<f64>,
    #[pyo3(get)]
    carrier: Option<f64>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl From<io::Recording> for Recording {
    fn from(recording: io::Recording) -> Self {
        Self {
            channels: recording.channels(),
            samples: recording.samples(),
            sample_rate: recording.sample_rate(),
            carrier: recording.carrier(),
            warnings: recording.warnings().to_vec(),
            recording,
            format: None,
        }
    }
}

#[pymethods]
impl Recording {
    /// A .cfg as `config` tells the format of a raw capture.
    #[new]
    #[pyo3(signature = (name, format, num_channels, config = None))]
    fn open(
        py: Python<'_>,
        name: PathBuf,
        format: Option<&str>,
        num_channels: Option<usize>,
        config: Option<PathBuf>,
    ) -> PyResult<Self> {
        released(py, || {
            let mut options = read_options(format, num_channels)?;
            options.check_used(&[&name])?;
            let format = options.format;
            if let Some(config) = config {
                options.format = io::MmwaveConfig::read(config)?.format_of(&name, format)?;
            }
            Ok(Self { format, ..io::Recording::open(name, &options)?.into() })
        })
    }

    /// Opens them side by side, as pipes from one writer need.
    #[staticmethod]
    fn open_all(
        py: Python<'_>,
        names: Vec<PathBuf>,
        format: Option<&str>,
        num_channels: Option<usize>,
    ) -> PyResult<Vec<Self>> {
        released(py, || {
            let options = read_options(format, num_channels)?;
            options.check_used(&names)?;
            let opened = io::Recording::open_all(&names, &options)?;
            Ok(opened.into_iter().map(Self::from).collect())
        })
    }

    /// A copy of a vector. `name` is for messages.
    #[staticmethod]
    fn of_signal(py: Python<'_>, signal: Lent<'_>, name: &str) -> PyResult<Self> {
        let tensor = &dlpack::borrow(&signal)?;
        released(py, || {
            if tensor.shape.iter().filter(|&&len| len > 1).count() > 1 {
                return Err(invalid(format!("{name} must be a vector")));
            }
            Ok(io::Recording::from_array(tensor.to_owned()?, name)?.into())
        })
    }

    fn late_warning(&self) -> Option<String> {
        self.recording.late_warning()
    }

    fn read(&self, py: Python<'_>, start: u64, count: Option<u64>) -> PyResult<HostArray> {
        released(py, || {
            self.recording
                .read(start..start.saturating_add(count.unwrap_or(u64::MAX)))
                .map(HostArray)
        })
    }
}

/// The channels that the call with this `name` takes: all, or a reference and those beside it.
pub fn channels_of(
    name: &str,
    settings: &Settings,
    recordings: &[Py<Recording>],
    numbers: Option<&[usize]>,
) -> Result<Vec<Channel>> {
    let recordings: Vec<_> = recordings.iter().map(|each| each.get().recording.clone()).collect();
    let of_each = recordings.iter().flat_map(|recording| {
        let numbers = numbers.map_or_else(|| (0..recording.channels()).collect(), <[_]>::to_vec);
        numbers.into_iter().map(|number| recording.channel(number))
    });
    match name {
        "range_doppler" => of_each.collect(),
        "radar" => pipeline::pick_radar_channels(&recordings, numbers, settings),
        _ => pipeline::pick_channels(&recordings, numbers),
    }
}

/// A job that is planned once, and computes any share of its frames.
#[pyclass(frozen, module = "ambfunc._native")]
pub struct Job {
    job: InTurns<pipeline::Job>,
    info: MapInfo,
    task: TaskKind,
    last_column: &'static str,
    /// Of all frames.
    #[pyo3(get)]
    shape: Vec<usize>,
    #[pyo3(get)]
    dtype: Option<&'static str>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

/// The maps or the targets of some frames, and the warnings about them.
type Share = (Vec<HostArray>, Table, Vec<String>);

#[pymethods]
impl Job {
    #[new]
    fn new(
        py: Python<'_>,
        call: &str,
        recordings: Vec<Py<Recording>>,
        channels: Option<Vec<usize>>,
        fields: &str,
        replica: Option<Lent<'_>>,
        detects: bool,
    ) -> PyResult<Self> {
        let replica = &replica.as_ref().map(dlpack::borrow).transpose()?;
        released(py, || {
            let task = settings::task(call, replica.as_ref().map(Borrowed::input).transpose()?)?;
            let outputs = Outputs::default().map(!detects).targets(detects);
            let format = recordings.first().and_then(|first| first.get().format);
            let settings = settings::parse_for(call, fields)?.configured(format)?;
            let channels = channels_of(call, &settings, &recordings, channels.as_deref())?;
            let mut job = pipeline::Job::new(task, &settings, outputs, &channels)?;
            let report = job.expected_report()?;
            Ok(Self {
                info: map_info(job.info()).clone(),
                task: task.kind(),
                last_column: if call == "radar" { OF_A_RADAR } else { OF_ANY_MAP },
                shape: [report.shape, vec![report.frames as usize]].concat(),
                dtype: numpy_name(job.element()),
                warnings: messages(&report.warnings, task.kind()),
                job: InTurns::new(job),
            })
        })
    }

    fn axes(&self) -> NamedAxes {
        named_axes(&self.info.vectors())
    }

    /// The frames from `first` up to `end`.
    fn run(&self, py: Python<'_>, first: u64, end: u64) -> PyResult<Share> {
        let frames = self.job.with(py, |job| job.frames(first..end));
        let (mut maps, mut targets, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for frame in frames.map_err(|error| exception(error, self.task))? {
            maps.extend(frame.map.map(HostArray));
            targets.extend(frame.targets);
            warnings.extend(messages(&frame.report.warnings, self.task));
        }
        Ok((maps, table(&targets, &self.info, self.last_column), warnings))
    }
}
