//! The sum of a job's frames, which takes the place of their maps.

use super::engine::{Engine, Purpose};
use super::frames::Batch;
use super::tasks::Recipe;
use super::{Outputs, Report, Results};
use crate::array::{AnyOutput, Input};
use crate::base::error::Result;
use crate::device::Device;
use crate::stages::antennas::PowerTotal;

pub(super) struct FrameSum {
    /// The caller's.
    outputs: Outputs,
    powers: Option<PowerTotal>,
    /// Makes the caller's results of a total of this many frames.
    pub engine: Engine,
    pub frames: usize,
}

impl FrameSum {
    /// For this many `frames` of a `recipe`, which then has no outputs of its own.
    pub fn new(recipe: &mut Recipe, device: &Device, frames: usize) -> Result<Self> {
        let total = recipe.of_total(frames)?;
        let engine = Engine::new(total, Some(device), 1, vec!["the sum".into()], Purpose::Live)?;
        let outputs = std::mem::replace(&mut recipe.outputs, Outputs::default().map(false));
        Ok(Self { outputs, powers: None, engine, frames })
    }

    /// Forgets the frames so far.
    pub fn clear(&mut self) {
        self.powers = None;
    }

    /// Adds whole frames, whose `maps` are on the device.
    pub fn add(&mut self, maps: Input<'_>) -> Result<()> {
        let layout = self.engine.recipe.graph.inputs()[0];
        let powers = match self.powers.take() {
            Some(powers) => powers,
            None => PowerTotal::new(self.engine.device(), layout.shape, layout.channels)?,
        };
        self.powers.insert(powers).add(maps)
    }

    /// The results of the total. They continue the `report` of the frames of the `recipe`.
    pub fn finish(
        &mut self,
        recipe: &mut Recipe,
        report: Report,
        into: Option<AnyOutput<'_>>,
    ) -> Result<Results> {
        let mut powers = self.powers.take().expect("a job has at least one frame");
        if powers.pages() != self.frames {
            recipe.outputs = self.outputs;
            *self = Self::new(recipe, self.engine.device(), powers.pages())?;
        }
        let total = powers.total()?.arranged(&[Some(0), Some(1), Some(2), None]);
        let mut results = self.engine.run(&[Batch::new(vec![total])], into, false)?;
        let Report { shape, peak, noise_db, detections, .. } = results.report;
        results.report = Report { shape, peak, noise_db, detections, ..report };
        Ok(results)
    }
}
