//! Repairs for the faults of cheap receivers.
//!
//! Before cancellation, [`TunerOffset`] removes the difference between the tuners' frequencies.
//! The other faults hide under the direct signal, so [`Repairs`] finds them in the residue of
//! cancellation. A frame in which a step finds nothing passes through it unchanged.

mod excision;
mod notch;
mod phase;
mod stage;
mod tuner;

pub(crate) use tuner::TunerOffset;

use crate::base::error::Result;
use crate::chain::{Graph, Slot, Step};
use crate::stages::clutter::Clutter;

/// A shorter frame has too few runs to tell a fault from chance, and is left as it is.
const LEAST_SAMPLES: usize = 1 << 13;

/// The step after cancellation, as plain data.
#[derive(Clone, Debug)]
pub(crate) struct Repairs {
    /// Whether phase noise between the tuners is removed.
    pub follows_phase: bool,
    /// Whether the times and the frequencies where the residue stands out are weighted down.
    pub excises: bool,
    /// What made the residue. A fault disturbs its fit, so a repaired frame is cancelled again.
    pub clutter: Clutter,
}

impl Repairs {
    /// Adds the step from the `signals` and the `residue` of their cancellation to a better one.
    pub fn add_to(self, graph: &mut Graph, signals: [Slot; 2], residue: Slot) -> Result<Slot> {
        let (layout, precision) = (graph.layout(residue), graph.precision);
        let samples = layout.shape[0];
        if !(self.follows_phase || self.excises) || samples < LEAST_SAMPLES {
            return Ok(residue);
        }
        let step = Step::new(&[signals[0], signals[1], residue], layout, move |device| {
            Ok(Box::new(stage::Repairer::new(&self, samples, precision, device)?))
        });
        let step = step.points(2 * samples).scratch_bytes(3 * samples * layout.element.size());
        graph.add(step.lead_in(0))
    }
}
