//! What a job gives back: arrays, targets, a report, and the description of its maps.

mod description;
mod input_check;
mod map_info;
mod map_writer;
mod report;
mod target;
mod warning;

pub use self::description::Description;
pub(super) use self::input_check::{InputCheck, overflow, refuse_non_finite};
pub use self::map_info::MapInfo;
pub(super) use self::map_info::{AngleAxis, Monostatic, Search, Sweep};
pub use self::map_writer::MapWriter;
pub use self::report::{Peak, Report};
pub use self::target::{Column, Target};
pub use self::warning::{Warning, WarningKind};
use crate::array::AnyArray;
use crate::tracking::Track;

/// The results of one frame of a stream, or of all frames of a [`Plan`](super::Plan).
///
/// The arrays are column-major, and are there if [`Outputs`](super::Outputs) asked for them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Results {
    /// The number of the first frame, from 0.
    pub frame: u64,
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
    /// By frame, and then by their numbers.
    pub tracks: Vec<Track>,
    /// The latest frame's hits at the tracker's threshold.
    pub(super) weak: Vec<Target>,
    /// The summary of these frames. A stream's warnings come with the frame that they came up in,
    /// so that a long job need not end to show them.
    pub report: Report,
}

impl Results {
    pub(super) fn new(frame: u64, report: Report) -> Self {
        let (map, db, snapshots, mask, threshold, cleaned, targets, tracks, weak) =
            Default::default();
        Self { frame, map, db, snapshots, mask, threshold, cleaned, targets, tracks, weak, report }
    }
}

/// The shapes of one frame's arrays. Those that the task does not make are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shapes {
    /// The task's result. A map in dB has the same.
    pub result: Vec<usize>,
    /// The snapshots beside a map.
    pub snapshots: Vec<usize>,
    /// CFAR's mask and thresholds.
    pub cfar: Vec<usize>,
}
