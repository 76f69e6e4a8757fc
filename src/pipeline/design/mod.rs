//! A job as plain data. This is the one place where a stage joins the chain.

mod judged_page;
mod steps;
mod tasks;

use std::ops::Range;

pub(super) use judged_page::JudgedPage;

use super::step::{Slot, Step};
use super::{MapInfo, Outputs, Settings, Warning, WarningKind};
use crate::array::{ElementType, Precision};
use crate::base::check::Check;
use crate::base::error::Result;
use crate::base::values::{CellFunction, Unit};
use crate::device::Device;

type Judge = Box<dyn Fn(&JudgedPage<'_>) -> Result<Check> + Send>;

/// A job as plain data, before there is a device.
pub(super) struct Design {
    /// With the sizes and the precision that were chosen.
    pub settings: Settings,
    pub precision: Precision,
    /// Those of the caller's that the job can give.
    pub outputs: Outputs,
    /// Where the caller's arrays go.
    pub inputs: Vec<Slot>,
    /// The rows and columns of a page of each.
    pub input_shapes: Vec<[usize; 2]>,
    /// The bytes of one page of them all.
    pub input_bytes: usize,
    /// The samples before a frame that signals should come with, where there are some.
    pub lead_in: usize,
    pub steps: Vec<Step>,
    /// The snapshots in the flow have this many more lags on each side than the caller gets.
    pub lag_margin: usize,
    /// What the map's rows and columns stand for, if the job makes or searches one.
    pub info: Option<MapInfo>,
    /// The samples of a frame that are searched for NaN before it is computed. Every other one is
    /// a term of the map, which is not finite then, so it need not be read twice.
    pub searched_first: Vec<Range<usize>>,
    pub judge: Option<Judge>,
    pub warnings: Vec<Warning>,
}

impl Design {
    fn of_signals(
        settings: &Settings,
        outputs: Outputs,
        lens: [usize; 2],
        elements: [ElementType; 2],
    ) -> Self {
        let slots = [Slot::Reference, Slot::Surveillance];
        let inputs = [0, 1].map(|index| (slots[index], elements[index], [lens[index], 1]));
        Self::new(settings, outputs, &inputs)
    }

    /// Each input has its slot, its type and the shape of a page.
    fn new(
        settings: &Settings,
        outputs: Outputs,
        inputs: &[(Slot, ElementType, [usize; 2])],
    ) -> Self {
        let elements: Vec<_> = inputs.iter().map(|&(_, element, _)| element).collect();
        let precision = settings.precision_for(&elements);
        let bytes = |&(_, element, [rows, columns]): &(_, ElementType, [usize; 2])| {
            rows.saturating_mul(columns).saturating_mul(element.size())
        };
        Self {
            settings: settings.clone().precision(precision),
            precision,
            outputs,
            inputs: inputs.iter().map(|&(slot, ..)| slot).collect(),
            input_shapes: inputs.iter().map(|&(.., shape)| shape).collect(),
            input_bytes: inputs.iter().map(bytes).fold(0, usize::saturating_add),
            lead_in: 0,
            steps: Vec::new(),
            lag_margin: 0,
            info: None,
            searched_first: Vec::new(),
            judge: None,
            warnings: Vec::new(),
        }
    }

    /// Sets the judge, if the settings ask for one.
    fn check_by(&mut self, judge: impl Fn(&JudgedPage<'_>) -> Result<Check> + Send + 'static) {
        if self.settings.check {
            self.judge = Some(Box::new(judge));
        }
    }

    fn warn(&mut self, kind: WarningKind, message: impl Into<String>) {
        self.warnings.push(Warning::new(kind, message));
    }

    /// The two signals as the steps so far leave them.
    fn signals(&self) -> [Slot; 2] {
        [Slot::Reference, if self.cancels() { Slot::Cancelled } else { Slot::Surveillance }]
    }

    /// The last step that writes `slot`.
    pub fn step_for(&self, slot: Slot) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.writes == slot)
    }

    pub fn cancels(&self) -> bool {
        self.step_for(Slot::Cancelled).is_some()
    }

    pub fn takes_signals(&self) -> bool {
        self.inputs[0] == Slot::Reference
    }

    /// Whether its inputs are samples, which are screened. In a matrix of cells NaN spreads.
    pub fn takes_samples(&self) -> bool {
        self.takes_signals() || self.inputs[0] == Slot::Echo
    }

    /// The samples of a frame of the reference.
    pub fn frame_len(&self) -> usize {
        self.input_shapes[0][0]
    }

    /// The caller's lags of snapshots in the flow, or of their shape.
    pub fn own_lags(&self, snapshots: [usize; 2]) -> (usize, Range<usize>) {
        let axis = usize::from(!self.settings.is_across());
        (axis, self.lag_margin..snapshots[axis] - self.lag_margin)
    }

    /// What the last step writes.
    pub fn result(&self) -> Option<Slot> {
        self.steps.last().map(|step| step.writes)
    }

    /// The function of the result's cells that the caller gets.
    pub fn function(&self) -> CellFunction {
        match self.result() {
            Some(Slot::Map) => self.settings.cell_function(),
            _ => Unit::Complex.into(),
        }
    }

    pub fn result_element(&self) -> ElementType {
        self.function().element(self.precision)
    }

    /// The shape of one frame's result. A signal has one axis.
    pub fn result_shape(&self) -> &[usize] {
        match self.steps.last() {
            Some(Step { writes: Slot::Cancelled, shape, .. }) => &shape[..1],
            Some(Step { shape, .. }) => shape,
            None => &self.input_shapes[0],
        }
    }

    /// Opens the device that the settings name, for a job of this many `frames`.
    pub fn open_device(&self, frames: u64) -> Result<Device> {
        /// Testing a cell costs about as much as transforming this many points.
        const POINTS_FOR_A_CELL: usize = 10;

        let cells: usize = self.result_shape().iter().product();
        let mut points: usize = self.steps.iter().map(|step| step.points).sum();
        if self.outputs.detects() {
            points += POINTS_FOR_A_CELL * cells;
        }
        // Doubles count twice.
        points *= self.precision.scalar().size() / size_of::<f32>();
        let returned_bytes = usize::from(self.outputs.map) * cells * self.result_element().size();

        let frames = usize::try_from(frames).unwrap_or(usize::MAX);
        let crossing_bytes = self.input_bytes.saturating_add(returned_bytes).saturating_mul(frames);
        let choice = self.settings.device.for_engine(self.settings.fft);
        choice.open(points.saturating_mul(frames), crossing_bytes)
    }
}
