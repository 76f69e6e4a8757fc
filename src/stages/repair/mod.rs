//! Repairs for the faults of cheap receivers.
//!
//! Before cancellation, [`TunerOffset`] removes the difference between the tuners' frequencies.
//! The other faults hide under the direct signal, so [`Repairs`] finds them in the residue of
//! cancellation. A frame in which a step finds nothing passes through it unchanged.

mod dc;
mod drift;
mod excision;
mod faults;
mod fit;
mod notch;
mod phase;
mod stage;
mod tuner;

pub(crate) use tuner::TunerOffset;

use crate::base::error::Result;
use crate::chain::{Graph, Slot};
use crate::stages::clutter::Clutter;

/// A shorter frame has too few runs to tell a fault from chance, and is left as it is.
pub(crate) const LEAST_SAMPLES: usize = 1 << 13;

/// Cancellation with its repairs, as plain data.
#[derive(Clone, Debug)]
pub(crate) struct Repairs {
    /// Whether phase noise between the tuners is removed.
    pub follows_phase: bool,
    /// Whether the times and the frequencies where the residue stands out are weighted down.
    pub excises: bool,
    /// A fault disturbs its fit, so a repaired frame is cancelled again.
    pub clutter: Clutter,
}

impl Repairs {
    /// Adds the step from the `signals` to the surveillance signal without clutter and faults.
    pub fn add_to(self, graph: &mut Graph, signals: [Slot; 2]) -> Result<Slot> {
        let (samples, precision) = (graph.layout(signals[1]).shape[0], graph.precision);
        if !(self.follows_phase || self.excises) || samples < LEAST_SAMPLES {
            return self.clutter.add_to(graph, signals);
        }
        let bytes = samples.saturating_mul(stage::SCRATCH_FRAMES * precision.complex().size());
        self.clutter.clone().add_within(graph, signals, bytes, move |device| {
            Ok(Box::new(stage::Repairer::new(&self, samples, precision, device)?))
        })
    }
}
