//! Whole jobs: plain settings and samples in, results and a report out.
//!
//! This layer owns the defaults, the choice of precision and device, and the order of the stages.
//! The command and the Python package only translate arguments for it.
//!
//! | For | Use |
//! |---|---|
//! | A recording, one frame or hours of them | [`Job`] |
//! | A live radio | [`Live`] |
//! | One frame after another as arrays, with a running report | [`Processor`] |
//! | Arrays with any number of frames, or a part of the chain | [`Plan`] |
//!
//! All four run one chain of stages, so they give the same results, warnings and errors. Each has
//! `new`, which opens the device that the settings name, and `on`, which takes a `Device`.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use ambfunc::io::Recording;
//! use ambfunc::pipeline::{Frames, Job, Outputs, Settings};
//! use ambfunc::{AnyArray, ndarray::Array2};
//!
//! let samples = Array2::from_shape_fn((4096, 2), |(n, _)| ((n * n) as f32 / 999.0).sin());
//! let recording = Recording::from_array(AnyArray::from(&samples), "two antennas")?;
//! let settings = Settings::default().nblock(16).block_len(64).frames(Frames::All);
//!
//! let reference = recording.channel(0)?;
//! let job = Job::new(&settings, Outputs::default(), reference, recording.channel(1)?)?;
//! let report = job.run(|frame| {
//!     println!("frame {} peaks in column {}", frame.index, frame.peak.col);
//!     Ok(ControlFlow::Continue(()))
//! })?;
//! assert_eq!(report.frames, 4);
//! # Ok::<(), ambfunc::Error>(())
//! ```

mod advice;
mod align;
mod cfar_window;
mod chain;
mod channels;
pub(crate) mod description;
mod design;
mod detection;
mod device_choice;
mod estimator;
mod expert;
mod framing;
mod geometry;
mod job;
mod kept_plans;
mod keywords;
mod live;
mod map_info;
mod map_writer;
mod outline;
mod pace;
mod pipe_news;
mod plan;
mod processor;
mod rates;
mod reader;
mod report;
mod run;
mod screen;
mod settings;
mod shared_job;
mod signal;
mod step;
mod strong_echoes;
mod supply;
mod validation;

pub use device_choice::DeviceChoice;
pub use job::Job;
pub use live::Live;
pub use map_info::MapInfo;
pub use map_writer::MapWriter;
pub use plan::{Plan, Task};
pub use processor::Processor;
pub use report::{FrameResult, Peak, Report, Results, Target, Warning, WarningKind};
pub use settings::{DetectSettings, Frames, Outputs, Settings};

pub use crate::base::check::Check;

/// What [`internal`](crate::internal) offers of this layer.
pub(crate) mod for_front_ends {
    pub use super::channels::pick_channels;
    pub use super::kept_plans::KeptPlan;
    pub use super::keywords::{Form, Group, Keyword, Vocabulary};
    pub use super::plan::cancel_recording;
    pub use super::report::untold_warnings;
    pub use super::shared_job::SharedJob;
}
