//! Lists a target once, where each antenna's map has been searched by itself.

use std::collections::HashSet;

use crate::array::Input;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::chain::{Graph, ListStage, Slot, Step};

/// Keeps the strongest of the detections in neighbouring cells of a frame's `maps`. Their `frame`
/// is then a frame, and no longer a page.
pub(crate) fn add_strongest_of_channels(graph: &mut Graph, maps: Slot) -> Result<()> {
    let channels = graph.layout(maps).channels;
    graph.add(Step::on_list(&[maps], move |_| Ok(Box::new(Strongest { channels })))).map(drop)
}

struct Strongest {
    channels: usize,
}

impl ListStage for Strongest {
    fn run(&mut self, _: &[Input<'_>], found: &mut Vec<Detection>) -> Result<()> {
        found.iter_mut().for_each(|each| each.frame /= self.channels);
        found.sort_by(|a, b| a.frame.cmp(&b.frame).then(b.snr_db.total_cmp(&a.snr_db)));
        let mut taken = HashSet::new();
        found.retain(|&Detection { frame, row, col, .. }| {
            let around = |middle: usize| middle.saturating_sub(1)..=middle + 1;
            let mut near =
                around(row).flat_map(|row| around(col).map(move |col| [frame, row, col]));
            !near.any(|cell| taken.contains(&cell)) && taken.insert([frame, row, col])
        });
        Ok(())
    }
}
