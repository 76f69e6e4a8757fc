//! Takes what is left of the clutter off the list of detections, where the taps slide as needed.

use crate::array::Input;
use crate::base::axes::Axes;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::chain::{Graph, ListStage, Slot, Step};

/// A peak within this many Doppler cells of zero is clutter that stands still.
const STILL_CELLS: f64 = 0.75;

/// The step as plain data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ridge {
    pub axes: Axes,
    /// The bins of a Doppler cell.
    pub padding: f64,
    /// A sliding fit leaves no echo within this many bins of zero Doppler.
    pub notch_bins: f64,
}

impl Ridge {
    /// Adds the step, after the one that has listed the detections in `maps`, or the weak ones.
    pub fn add_to(self, graph: &mut Graph, maps: Slot, is_on_weak_list: bool) -> Result<()> {
        let step =
            Step::on_list(&[maps], move |_| Ok(Box::new(Sieve { ridge: self, slid: Vec::new() })));
        graph.add(step.on_weak_list(is_on_weak_list)).map(drop)
    }
}

struct Sieve {
    ridge: Ridge,
    /// Whether the taps slid, in each frame of the chunk.
    slid: Vec<bool>,
}

impl ListStage for Sieve {
    fn take_findings(&mut self, frames: &mut dyn Iterator<Item = Findings>) {
        self.slid.clear();
        self.slid.extend(frames.map(|findings| findings.taps_slid));
    }

    fn run(&mut self, maps: &[Input<'_>], detections: &mut Vec<Detection>) -> Result<()> {
        let Ridge { axes, padding, notch_bins } = self.ridge;
        let pages_in_frame = maps[0].view().shape[2] / self.slid.len();
        detections.retain(|found| {
            let bins = (axes.bin(found.row) as f64 + found.row_offset).abs();
            let is_in_notch = self.slid[found.frame / pages_in_frame] && bins < notch_bins;
            bins >= STILL_CELLS * padding && !is_in_notch
        });
        Ok(())
    }
}
