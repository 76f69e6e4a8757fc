//! Which results a job gives back.

use serde::{Deserialize, Serialize};

use super::keywords::setter;

/// What a job gives back. Nothing else leaves a GPU. The default is the task's result alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Outputs {
    /// The map, in the settings' `values`.
    pub map: bool,
    /// The map in dB, for a picture.
    pub db: bool,
    /// The snapshot matrix of a CAF.
    pub snapshots: bool,
    /// The targets that CFAR finds.
    pub targets: bool,
    /// The tracks that follow the targets, and weaker hits, from frame to frame. They come with the
    /// targets.
    pub tracks: bool,
    /// CFAR's decision for each cell.
    pub mask: bool,
    /// The level that CFAR holds each cell to.
    pub threshold: bool,
}

impl Default for Outputs {
    fn default() -> Self {
        Self {
            map: true,
            db: false,
            snapshots: false,
            targets: false,
            tracks: false,
            mask: false,
            threshold: false,
        }
    }
}

impl Outputs {
    setter!(map: bool);
    setter!(db: bool);
    setter!(snapshots: bool);
    setter!(targets: bool);
    setter!(tracks: bool);
    setter!(mask: bool);
    setter!(threshold: bool);

    pub(in crate::pipeline) fn detects(self) -> bool {
        self.targets || self.tracks || self.mask || self.threshold
    }
}
