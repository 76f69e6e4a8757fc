//! CFAR's three steps: the list of detections, the mask, and the thresholds.

use std::ops::Range;
use std::sync::Arc;

use super::detector::Detector;
use super::peaks::{self, Hit};
use super::{CfarSettings, Search, StoredOrder, WindowFit, cpu};
use crate::array::{AnyOutput, ElementType, Input, Precision, Scalar};
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::chain::{Graph, Layout, ListStage, Slot, Step};
use crate::device::stage::{Stage, chunks};
use crate::device::{Backend, Device};
use crate::dsp::HostCopy;

/// Pages are searched together up to this many cells, which bounds the list of their hits.
const CHUNK_CELLS: usize = 1 << 22;
/// Testing a cell costs about as much as transforming this many points.
const POINTS_FOR_A_CELL: usize = 10;

/// CFAR on maps with Doppler down and both axes ascending.
#[derive(Clone, Debug)]
pub(crate) struct CfarSteps {
    /// With the usual window, which `window` replaces or stretches.
    pub settings: CfarSettings,
    pub window: WindowFit,
    /// Whether the maps are real, even if sorting them has made them complex.
    pub is_real: bool,
    /// Detections are listed with their rows and columns in this order.
    pub order: StoredOrder,
    /// Stored columns, in ascending order, whose peaks are images of others.
    pub unlisted_columns: Vec<usize>,
    /// Whether the transmitter may send a periodic signal, whose echoes repeat along the lags.
    pub may_repeat: bool,
}

impl CfarSteps {
    /// With just the window of these `settings`.
    pub fn fixed(settings: CfarSettings) -> Self {
        let (guard, train) = (Some(settings.guard), Some(settings.train));
        let window = WindowFit { guard, train, padding: [None; 2] };
        let (order, unlisted_columns) = Default::default();
        Self { settings, window, is_real: false, order, unlisted_columns, may_repeat: false }
    }

    pub fn add_list(&self, graph: &mut Graph, maps: Slot) -> Result<()> {
        graph.add(self.list_step(graph, maps)).map(drop)
    }

    /// Adds a list of its own, of the hits at this probability of a false alarm.
    pub fn add_weak_list(&self, graph: &mut Graph, maps: Slot, pfa: f64) -> Result<()> {
        let weaker =
            Self { settings: CfarSettings { pfa, ..self.settings.clone() }, ..self.clone() };
        graph.add(weaker.list_step(graph, maps).on_weak_list(true)).map(drop)
    }

    fn list_step(&self, graph: &Graph, maps: Slot) -> Step {
        let (cfar, shape, precision) = (self.clone(), graph.layout(maps).shape, graph.precision);
        let step = Step::on_list(&[maps], move |device| {
            Ok(Box::new(Tests::new(&cfar, shape, precision, device)?))
        });
        step.points(points(shape))
    }

    pub fn add_mask(&self, graph: &mut Graph, maps: Slot, storage: [usize; 3]) -> Result<Slot> {
        self.add_cells(graph, maps, Scalar::Bool, storage)
    }

    pub fn add_thresholds(
        &self,
        graph: &mut Graph,
        maps: Slot,
        storage: [usize; 3],
    ) -> Result<Slot> {
        self.add_cells(graph, maps, graph.precision.scalar(), storage)
    }

    fn add_cells(
        &self,
        graph: &mut Graph,
        maps: Slot,
        scalar: Scalar,
        storage: [usize; 3],
    ) -> Result<Slot> {
        let layout = Layout { element: ElementType::real(scalar), storage, ..graph.layout(maps) };
        let (cfar, shape, precision) = (self.clone(), layout.shape, graph.precision);
        let step = Step::new(&[maps], layout, move |device| {
            Ok(Box::new(Tests::new(&cfar, shape, precision, device)?))
        });
        graph.add(step.points(points(shape)))
    }
}

fn points(shape: [usize; 2]) -> usize {
    shape.into_iter().fold(POINTS_FOR_A_CELL, usize::saturating_mul)
}

/// A planned test for each window that a page has needed so far.
struct Tests {
    cfar: CfarSteps,
    shape: [usize; 2],
    precision: Precision,
    device: Device,
    host_copy: HostCopy,
    planned: Vec<Test>,
    /// The index in `planned` of the last page's test.
    last: Option<usize>,
    hits: Vec<Hit>,
}

struct Test {
    stretch: [f64; 2],
    detector: Arc<Detector>,
    search: Box<dyn Search>,
}

impl Tests {
    fn new(
        cfar: &CfarSteps,
        shape: [usize; 2],
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let mut tests = Self {
            cfar: cfar.clone(),
            shape,
            precision,
            device: device.clone(),
            host_copy: HostCopy::new(device)?,
            planned: Vec::new(),
            last: None,
            hits: Vec::new(),
        };
        // Settings that are wrong are refused before any map is made.
        tests.plan(cfar.window.known_stretch())?;
        Ok(tests)
    }

    /// The index in `planned` of the test whose window has this `stretch`.
    fn plan(&mut self, stretch: [f64; 2]) -> Result<usize> {
        if let Some(known) = self.planned.iter().position(|test| test.stretch == stretch) {
            return Ok(known);
        }
        let settings = self.cfar.window.apply(&self.cfar.settings, stretch, self.shape);
        let detector = Arc::new(Detector::new(self.shape, &settings)?);
        let search = match self.device.backend() {
            Backend::Cpu => cpu::search(detector.clone(), self.precision),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => super::cuda::search(&self.device, gpu, &detector, self.precision)?,
        };
        self.planned.push(Test { stretch, detector, search });
        Ok(self.planned.len() - 1)
    }

    /// Does `work` on each run of pages that share a window. The window seldom changes, so `start`
    /// may begin the last page's test while the maps are measured. `work` is told if it has.
    fn for_each_window(
        &mut self,
        maps: Input<'_>,
        start: impl FnOnce(&mut Test, Input<'_>) -> Result<()>,
        mut work: impl FnMut(&mut Test, &mut Vec<Hit>, Input<'_>, Range<usize>, bool) -> Result<()>,
    ) -> Result<()> {
        let Self { cfar, planned, host_copy, hits, .. } = self;
        let maps = if cfar.is_real { maps.real_part() } else { maps };
        let all = 0..maps.view().shape[2];
        if !cfar.window.measures() {
            return work(&mut planned[0], hits, maps, all, false);
        }
        let guess = self.last;
        let start = || guess.map_or(Ok(()), |test| start(&mut planned[test], maps));
        let stretches = cfar.window.stretches(maps, &cfar.settings, host_copy, start)?;
        let mut done = 0;
        for run in stretches.chunk_by(PartialEq::eq) {
            let (test, pages) = (self.plan(run[0])?, done..done + run.len());
            (done, self.last) = (pages.end, Some(test));
            let is_started = guess == Some(test) && pages == all;
            let maps = maps.slice(2, pages.clone());
            work(&mut self.planned[test], &mut self.hits, maps, pages, is_started)?;
        }
        Ok(())
    }
}

/// It fills bools with the mask, and reals with the thresholds.
impl Stage for Tests {
    fn run(&mut self, maps: &[Input<'_>], mut cells: AnyOutput<'_>) -> Result<()> {
        let fill = |test: &mut Test, _: &mut _, maps: Input<'_>, pages, _| {
            test.search.run(&[maps], cells.slice(2, pages))
        };
        self.for_each_window(maps[0], |_, _| Ok(()), fill)
    }
}

impl ListStage for Tests {
    fn run(&mut self, maps: &[Input<'_>], found: &mut Vec<Detection>) -> Result<()> {
        let most_pages = (CHUNK_CELLS / (self.shape[0] * self.shape[1])).max(1);
        let first = 0..most_pages.min(maps[0].view().shape[2]);
        let start = |test: &mut Test, maps: Input<'_>| test.search.start_list(maps.slice(2, first));
        self.for_each_window(maps[0], start, |test, hits, maps, all, mut is_started| {
            chunks(all.len(), most_pages).try_for_each(|pages| {
                let maps = maps.slice(2, pages.clone());
                if !std::mem::take(&mut is_started) {
                    test.search.start_list(maps)?;
                }
                test.search.finish_list(maps, hits)?;
                peaks::list(&test.detector, hits, all.start + pages.start, found)
            })
        })?;
        if self.cfar.may_repeat {
            let maps = if self.cfar.is_real { maps[0].real_part() } else { maps[0] };
            super::repeats::merge(found, maps, self.cfar.settings.unit, &mut self.host_copy)?;
        }
        found.retain_mut(|found| {
            [found.row, found.col] = self.cfar.order.stored([found.row, found.col]);
            self.cfar.unlisted_columns.binary_search(&found.col).is_err()
        });
        Ok(())
    }
}
