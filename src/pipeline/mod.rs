//! Whole jobs: plain settings and samples in, results and a report out.
//!
//! This layer owns the defaults, the choice of precision and device, and the order of the stages.
//! The command and the bindings only translate arguments for it.
//!
//! | For | Use |
//! |---|---|
//! | Arrays, with any number of frames | [`Plan`] |
//! | A recording or a pipe, one frame or hours of them | [`Job`] |
//! | A radio's chunks | [`Live`] |
//!
//! Each takes any [`Task`] and any number of channels, and they give the same results, warnings
//! and errors. `new` opens the device that the settings name, and `on` takes a `Device`.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use ambfunc::io::Recording;
//! use ambfunc::pipeline::{Frames, Job, Outputs, Settings, Task};
//! use ambfunc::{AnyArray, ndarray::Array2};
//!
//! let samples = Array2::from_shape_fn((4096, 2), |(n, _)| ((n * n) as f32 / 999.0).sin());
//! let recording = Recording::from_array(AnyArray::from(&samples), "two antennas")?;
//! let channels = [recording.channel(0)?, recording.channel(1)?];
//! let settings = Settings::default().nblock(16).block_len(64).frames(Frames::All);
//!
//! let job = Job::new(Task::Caf, &settings, Outputs::default(), &channels)?;
//! let report = job.run(|results| {
//!     println!("frame {} peaks at {:?}", results.frame, results.report.peak);
//!     Ok(ControlFlow::Continue(()))
//! })?;
//! assert_eq!(report.frames, 4);
//! # Ok::<(), ambfunc::Error>(())
//! ```

mod collector;
mod engine;
mod frame_sum;
mod frames;
mod job;
mod live;
mod plan;
mod planning;
pub(crate) mod results;
mod settings;
mod tasks;
mod tracks;

pub use frames::{pick_channels, pick_radar_channels};
pub use job::Job;
pub use live::Live;
pub use plan::Plan;
pub use results::{
    Column, Description, MapInfo, MapWriter, Peak, Report, Results, Shapes, Target, Warning,
    WarningKind,
};
pub use settings::{
    DeviceChoice, Dim, Dims, Form, Frames, Group, Keyword, OnNan, OrAuto, Outputs, Settings, Sum,
    TaskKind,
};
pub use tasks::Task;

pub use crate::base::check::Check;
pub use crate::base::findings::Findings;
