//! The arrays of one chunk of frames, on their way through the steps.

use super::graph::MAX_SLOTS;
use super::{Graph, Slot};
use crate::array::Input;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::device::stage::Stage;

/// Every array is on the chain's device.
pub(crate) struct Flow<'a> {
    pub(super) graph: &'a Graph,
    arrays: [Option<Input<'a>>; MAX_SLOTS],
    /// The stage that wrote each array.
    stages: [Option<&'a mut dyn Stage>; MAX_SLOTS],
    /// What the steps have detected. Their `frame` is a page of the chunk's maps.
    pub detections: &'a mut Vec<Detection>,
    /// The same at a lower threshold, for a tracker.
    pub weak_detections: Vec<Detection>,
}

impl<'a> Flow<'a> {
    pub(super) fn new(
        graph: &'a Graph,
        inputs: &[Input<'a>],
        detections: &'a mut Vec<Detection>,
    ) -> Self {
        detections.clear();
        let mut arrays = [const { None }; MAX_SLOTS];
        arrays.iter_mut().zip(inputs).for_each(|(array, &input)| *array = Some(input));
        Self {
            graph,
            arrays,
            stages: [const { None }; MAX_SLOTS],
            detections,
            weak_detections: Vec::new(),
        }
    }

    /// The frames in `slot`, without any lead-in.
    pub fn get(&self, slot: Slot) -> Input<'a> {
        self.with_lead_in(slot).last_rows(self.graph.layout(slot).shape[0])
    }

    /// The [energies](Stage::energies) that the step which wrote `slot` has measured.
    pub fn energies(&mut self, slot: Slot) -> Result<Option<Vec<[f64; 2]>>> {
        self.stages[slot.0].as_mut().map_or(Ok(None), |stage| stage.energies())
    }

    /// Whether any step has looked for faults.
    pub fn has_findings(&self) -> bool {
        self.stages.iter().flatten().any(|stage| !stage.findings().is_empty())
    }

    /// The worst that any step has noticed in any channel of one of the chunk's `frames`.
    pub fn findings(&self, frame: usize, frames: usize) -> Findings {
        let of_frame = self.stages.iter().flatten().flat_map(|stage| {
            let channels = stage.findings().len() / frames;
            &stage.findings()[frame * channels..][..channels]
        });
        of_frame.copied().fold(Findings::default(), Findings::worst)
    }

    pub(super) fn with_lead_in(&self, slot: Slot) -> Input<'a> {
        self.arrays[slot.0].expect("a step reads only earlier slots")
    }

    pub(super) fn set(&mut self, slot: Slot, array: Input<'a>, writer: &'a mut dyn Stage) {
        self.arrays[slot.0] = Some(array);
        self.stages[slot.0] = Some(writer);
    }
}
