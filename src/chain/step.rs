//! One stage's place in a graph: what it reads, what it writes, and how it is planned.

use std::sync::Arc;

use super::{Layout, Slot};
use crate::array::Input;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::base::findings::Findings;
use crate::base::values::CellFunction;
use crate::device::Device;
use crate::device::stage::Stage;
use crate::dsp::FftEngine;

/// The most arrays that one step reads.
pub(super) const MAX_READS: usize = 4;

/// A stage whose output is the list of detections. It makes the list, or revises it.
pub(crate) trait ListStage: Send {
    /// As [`Stage::take_findings`].
    fn take_findings(&mut self, _frames: &mut dyn Iterator<Item = Findings>) {}

    fn run(&mut self, inputs: &[Input<'_>], detections: &mut Vec<Detection>) -> Result<()>;
}

pub(super) enum Work {
    Array(Box<dyn Stage>),
    List(Box<dyn ListStage>),
}

pub(super) type Planner =
    dyn Fn(&Device, CellFunction) -> Result<(Work, Option<FftEngine>)> + Send + Sync;

/// A step as plain data.
#[derive(Clone)]
pub(crate) struct Step {
    pub(super) reads: Vec<Slot>,
    /// `None` for a step on the list of detections.
    pub(super) writes: Option<Layout>,
    pub(super) points: usize,
    pub(super) scratch_bytes: usize,
    pub(super) applies_function: bool,
    pub(super) lead_in: usize,
    pub(super) frames_in_chunk: fn(&Device, usize) -> usize,
    pub(super) reads_lead_in: bool,
    pub(super) is_on_weak_list: bool,
    pub(super) plan: Arc<Planner>,
}

impl Step {
    /// A step that writes an array.
    pub fn new(
        reads: &[Slot],
        writes: Layout,
        plan: impl Fn(&Device) -> Result<Box<dyn Stage>> + Send + Sync + 'static,
    ) -> Self {
        let plan = move |device: &Device, _| Ok((Work::Array(plan(device)?), None));
        Self::of(reads, Some(writes), Arc::new(plan))
    }

    /// One whose stage can apply the cell function itself, which saves a pass over the result. Its
    /// `plan` also says which code transforms the columns, if any does.
    pub fn with_function<Plan, Engine: Into<Option<FftEngine>>>(
        reads: &[Slot],
        writes: Layout,
        plan: Plan,
    ) -> Self
    where
        Plan: Fn(&Device, CellFunction) -> Result<(Box<dyn Stage>, Engine)> + Send + Sync + 'static,
    {
        let plan = move |device: &Device, function| {
            let (stage, engine) = plan(device, function)?;
            Ok((Work::Array(stage), engine.into()))
        };
        Self { applies_function: true, ..Self::of(reads, Some(writes), Arc::new(plan)) }
    }

    /// A step on the list of detections.
    pub fn on_list(
        reads: &[Slot],
        plan: impl Fn(&Device) -> Result<Box<dyn ListStage>> + Send + Sync + 'static,
    ) -> Self {
        let plan = move |device: &Device, _| Ok((Work::List(plan(device)?), None));
        Self::of(reads, None, Arc::new(plan))
    }

    fn of(reads: &[Slot], writes: Option<Layout>, plan: Arc<Planner>) -> Self {
        assert!((1..=MAX_READS).contains(&reads.len()));
        Self {
            reads: reads.to_vec(),
            writes,
            points: 0,
            scratch_bytes: 0,
            applies_function: false,
            lead_in: 0,
            frames_in_chunk: Device::pages_in_chunk,
            reads_lead_in: false,
            is_on_weak_list: false,
            plan,
        }
    }

    /// About how many points the CPU transforms for one page. The choice of device rests on it.
    #[must_use]
    pub fn points(self, points: usize) -> Self {
        Self { points, ..self }
    }

    /// What a thread of the host works in, where that may dwarf a page.
    #[must_use]
    pub fn scratch_bytes(self, scratch_bytes: usize) -> Self {
        Self { scratch_bytes, ..self }
    }

    /// Its stage gets the signals with their lead-in, and writes this many rows of lead-in itself.
    #[must_use]
    pub fn lead_in(self, lead_in: usize) -> Self {
        Self { reads_lead_in: true, lead_in, ..self }
    }

    /// Gives a list step the weak detections in place of the usual ones.
    #[must_use]
    pub fn on_weak_list(self, is_on_weak_list: bool) -> Self {
        Self { is_on_weak_list, ..self }
    }

    /// How many frames of so many bytes suit it at once, if not [`Device::pages_in_chunk`].
    #[must_use]
    pub fn frames_in_chunk(self, frames_in_chunk: fn(&Device, usize) -> usize) -> Self {
        Self { frames_in_chunk, ..self }
    }
}
