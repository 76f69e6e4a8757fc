//! A task as plain data: its graph, and which of the graph's arrays are its results.

use std::ops::Range;

use super::JudgedPage;
use crate::array::{AnyOutput, ElementType, Precision};
use crate::base::axes::Axes;
use crate::base::check::Check;
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::chain::{Graph, Layout, Slot};
use crate::pipeline::{MapInfo, OrAuto, Outputs, Settings, Shapes, Warning, WarningKind};
use crate::stages::cfar::StoredOrder;
use crate::stages::doppler::Spectrum;
use crate::stages::strong_echoes::MaskedEchoes;

type Judge = Box<dyn Fn(&JudgedPage<'_, '_>) -> Result<Check> + Send>;

/// What a task's result is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::pipeline) enum Product {
    Map,
    Snapshots,
    Signal,
}

pub(in crate::pipeline) struct Recipe {
    pub graph: Graph,
    /// With every choice that was made.
    pub settings: Settings,
    pub outputs: Outputs,
    pub product: Product,
    /// Whether Doppler runs across in the caller's matrices, and not down as in the graph.
    pub is_across: bool,
    /// Whether the results have an axis of channels even if there is only one.
    pub names_channels: bool,
    /// What the map's rows and columns stand for, if the task makes or searches one.
    pub info: Option<MapInfo>,
    /// The complex map whose peak, noise and picture are reported.
    pub map: Option<Slot>,
    /// The snapshots, and the columns of them that the caller gets.
    pub snapshots: Option<(Slot, Range<usize>)>,
    /// The reference and the surveillance signal after the front end.
    pub received: Option<[Slot; 2]>,
    /// The surveillance signal before and after cancellation.
    pub cancellation: Option<[Slot; 2]>,
    /// CFAR's decisions and levels. They are in ascending order, and not in the map's `order`.
    pub mask: Option<Slot>,
    pub threshold: Option<Slot>,
    pub order: StoredOrder,
    /// The complex map of a CAF, before its channels are combined.
    pub caf_map: Option<Slot>,
    /// The search beside the strong echoes, if they are subtracted.
    pub masked_echoes: Option<MaskedEchoes>,
    /// The maps of a frame that CFAR searches.
    pub searched_channels: usize,
    /// The share of a frame that the one before it does not hold.
    pub new_share_of_frame: f64,
    /// The samples before a frame that signals should come with, where there are some.
    pub lead_in: usize,
    /// The samples of a frame that are searched for NaN before it is computed. Any other one makes
    /// the map NaN, so it need not be read twice. `None` if the inputs are not samples.
    pub nan_check_ranges: Option<Vec<Range<usize>>>,
    /// The map that `check` judges, and how.
    pub judge: Option<(Slot, Judge)>,
    pub warnings: Vec<Warning>,
}

impl Recipe {
    /// No inputs and no steps yet. The `settings` have a precision.
    pub(super) fn new(mut settings: Settings, outputs: Outputs) -> Self {
        if settings.sum.is_some() && settings.values == Unit::Complex {
            settings.values = Unit::Power;
        }
        Self {
            graph: Graph::new(settings.precision.unwrap_or(Precision::Single), []).0,
            outputs: outputs.targets(outputs.targets || outputs.tracks),
            product: Product::Map,
            is_across: settings.is_across(),
            names_channels: false,
            info: None,
            map: None,
            snapshots: None,
            received: None,
            cancellation: None,
            mask: None,
            threshold: None,
            order: StoredOrder::default(),
            caf_map: None,
            masked_echoes: None,
            searched_channels: 1,
            new_share_of_frame: 1.0,
            lead_in: 0,
            nan_check_ranges: None,
            judge: None,
            warnings: Vec::new(),
            settings,
        }
    }

    pub(super) fn start<const N: usize>(&mut self, inputs: [Layout; N]) -> [Slot; N] {
        let slots;
        (self.graph, slots) = Graph::new(self.graph.precision, inputs);
        slots
    }

    pub(super) fn warn(&mut self, kind: WarningKind, message: impl Into<String>) {
        self.warnings.push(Warning::new(kind, message));
    }

    /// The settings of the Doppler transform of this many blocks or pulses.
    pub(super) fn spectrum(&self, blocks: usize) -> Spectrum {
        /// With a Hann window and this much padding, an echo between two bins loses under 0.6 dB.
        const PADDING: f64 = 1.5;

        let Settings { rows, nfft, shift, ref window, fft, .. } = self.settings;
        let nfft = match nfft {
            OrAuto::Auto => ((PADDING * blocks as f64) as usize).checked_next_power_of_two(),
            nfft => nfft.given(),
        };
        let (window, is_across) = (window.clone(), self.is_across);
        Spectrum { rows, nfft, shift, window, max_bin: None, fft, is_across }
    }

    /// Has `judge` check the `map`, if the settings ask for that.
    pub(super) fn check_by(
        &mut self,
        map: Slot,
        judge: impl Fn(&JudgedPage<'_, '_>) -> Result<Check> + Send + 'static,
    ) {
        if self.settings.check {
            self.judge = Some((map, Box::new(judge)));
        }
    }

    /// The description of a map with these `axes`, for the task to complete.
    pub(super) fn describe(&mut self, axes: Axes) -> MapInfo {
        self.settings.nfft = (!axes.listed_shifts).then_some(axes.nfft).into();
        MapInfo::new(axes, &self.settings)
    }

    /// Makes the complex cells in `slot` the result of a task that has no map.
    pub(super) fn finish(&mut self, product: Product, slot: Slot) {
        self.graph = self.graph.clone().returning(slot, Unit::Complex);
        self.product = product;
        self.outputs = Outputs::default();
    }

    /// The type of the result's cells.
    pub fn element(&self) -> ElementType {
        self.graph.function.element(self.graph.precision)
    }

    /// The shapes of one frame's arrays, as the caller sees them.
    pub fn shapes(&self) -> Shapes {
        let snapshots = self.snapshots.as_ref().map(|(slot, lags)| {
            let mut shape = self.frame_shape(*slot);
            shape[usize::from(!self.is_across)] = lags.len();
            shape
        });
        let result = match (self.graph.result(), &self.info) {
            (Some(slot), _) => self.frame_shape(slot),
            (None, info) => info.as_ref().map(MapInfo::shape).unwrap_or_default(),
        };
        let cfar = self.mask.or(self.threshold).map(|slot| self.frame_shape(slot));
        Shapes { result, snapshots: snapshots.unwrap_or_default(), cfar: cfar.unwrap_or_default() }
    }

    /// Whether its inputs are a receiver's samples, and not a matrix of cells.
    pub fn takes_samples(&self) -> bool {
        self.nan_check_ranges.is_some()
    }

    /// Whether its input is a matrix of cells with Doppler across.
    pub fn turns_input(&self) -> bool {
        self.is_across && !self.takes_samples()
    }

    /// The caller's `array` for a `slot`, as rows × columns × channels × frames with Doppler down.
    pub fn as_frames<'a>(&self, slot: Slot, array: AnyOutput<'a>) -> AnyOutput<'a> {
        let page = match self.product {
            Product::Signal => [Some(0), None],
            _ if self.is_across => [Some(1), Some(0)],
            _ => [Some(0), Some(1)],
        };
        let (page_rank, rank) = (page.iter().flatten().count(), self.frame_shape(slot).len());
        array.arranged(&[page[0], page[1], (rank > page_rank).then_some(page_rank), Some(rank)])
    }

    /// A signal has one axis, a matrix has two, and several channels add another.
    pub fn frame_shape(&self, slot: Slot) -> Vec<usize> {
        let Layout { shape: [rows, columns], channels, .. } = self.graph.layout(slot);
        let mut shape = match self.product {
            Product::Signal => vec![rows],
            _ if self.is_across => vec![columns, rows],
            _ => vec![rows, columns],
        };
        shape.extend((channels > 1 || self.names_channels).then_some(channels));
        shape
    }
}
