//! Searches maps for targets with Doppler down and both axes ascending, so that a map's shift
//! and its orientation change nothing.

use std::ops::Range;

use super::{DetectSettings, MapInfo, Target};
use crate::array::{AnyArray, AnyOutput, COLUMN_MAJOR, Input, Precision, collected, ensure_room};
use crate::base::axes::Axes;
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::{Device, Memory};
use crate::dsp::{Passes, passes};
use crate::stages::cfar::{CfarSettings, ErasedCfar};

pub(super) struct TargetSearch {
    settings: DetectSettings,
    /// The test for each window that a frame has needed so far.
    tests: Vec<(CfarSettings, ErasedCfar)>,
    /// Of the maps as they are searched.
    info: MapInfo,
    /// For the rows and for the columns: where each one that is searched is stored.
    stored: [Vec<usize>; 2],
    precision: Precision,
    device: Device,
    passes: Box<dyn Passes>,
    ascending: Memory,
}

/// Maps with their axes ascending, ready to be searched.
pub(super) struct Ascending<'a> {
    maps: Input<'a>,
    cfar: &'a mut ErasedCfar,
    settings: &'a DetectSettings,
    info: &'a MapInfo,
    stored: &'a [Vec<usize>; 2],
}

impl TargetSearch {
    pub fn new(
        settings: &DetectSettings,
        info: &MapInfo,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let (info, stored) = info.ascending()?;
        let mut search = Self {
            settings: settings.clone(),
            tests: Vec::new(),
            info,
            stored,
            precision,
            device: device.clone(),
            passes: passes(device, precision),
            ascending: Memory::empty(device),
        };
        search.test_for(1.0)?;
        Ok(search)
    }

    /// The place in `tests` of that for echoes of this width.
    fn test_for(&mut self, echo_width: f64) -> Result<usize> {
        let settings = self.settings.for_map(&self.info, echo_width)?;
        if let Some(known) = self.tests.iter().position(|(known, _)| *known == settings) {
            return Ok(known);
        }
        let shape = [self.info.axes.rows, self.info.axes.columns];
        let cfar = ErasedCfar::new(shape, &settings, self.precision, &self.device)?;
        self.tests.push((settings, cfar));
        Ok(self.tests.len() - 1)
    }

    /// `maps` are on the device. They are copied only if they are stored in another order.
    pub fn of<'a>(&'a mut self, mut maps: Input<'a>, echo_width: f64) -> Result<Ascending<'a>> {
        let test = self.test_for(echo_width)?;
        if self.info.axes.doppler_across {
            maps = maps.swap_axes(0, 1);
        }
        if !self.stored.iter().all(|order| order.is_sorted()) {
            let shape = maps.view().shape;
            let mut copy = self.ascending.output(self.precision.complex(), shape, COLUMN_MAJOR)?;
            for (stored_rows, rows) in runs(&self.stored[0]) {
                for (stored_columns, columns) in runs(&self.stored[1]) {
                    let part = maps.slice(0, stored_rows.clone()).slice(1, stored_columns);
                    let mut band = copy.slice(0, rows.clone());
                    self.passes.map(part, Unit::Complex.into(), band.slice(1, columns))?;
                }
            }
            let copy = copy.into_input();
            maps = if maps.view().element.complex { copy } else { copy.real_part() };
        }
        let (_, cfar) = &mut self.tests[test];
        let Self { settings, info, stored, .. } = self;
        Ok(Ascending { maps, cfar, settings, info, stored })
    }
}

impl Ascending<'_> {
    /// Appends the targets. The first page is frame `first_frame`.
    pub fn list(&mut self, first_frame: u64, targets: &mut Vec<Target>) -> Result<()> {
        let mut found = Vec::new();
        self.cfar.detect(self.maps, &mut found)?;
        found.retain(|found| !self.info.is_image(found.col, self.settings.exclude_lags));
        ensure_room(2 * (targets.len() + found.len()) * size_of::<Target>())?;
        targets.extend(found.iter().map(|found| {
            let cell = [self.stored[0][found.row], self.stored[1][found.col]];
            let [row, col] = self.info.axes.oriented(cell);
            Target { row, col, ..self.info.target(found, first_frame) }
        }));
        Ok(())
    }

    /// Has `compute` fill these `pages` of a column-major array, in the maps' stored order.
    pub fn fill(
        &mut self,
        array: &mut AnyArray,
        pages: Range<usize>,
        compute: fn(&mut ErasedCfar, Input<'_>, AnyOutput<'_>) -> Result<()>,
    ) -> Result<()> {
        let axes @ Axes { doppler_across, .. } = self.info.axes;
        let mut whole = AnyOutput::from(&mut *array);
        let cells = whole.slice(2, pages.clone());
        compute(self.cfar, self.maps, if doppler_across { cells.swap_axes(0, 1) } else { cells })?;

        let [rows, columns] = axes.shape();
        let [of_rows, of_columns] = axes.oriented(self.stored.each_ref());
        let column_bytes = rows * array.element().size();
        let page_bytes = column_bytes * columns;
        let bytes = &mut array.bytes_mut()[pages.start * page_bytes..pages.end * page_bytes];
        put_back(bytes, column_bytes, of_rows)?;
        put_back(bytes, page_bytes, of_columns)
    }
}

/// The stretches of an axis that are stored in order: as stored, and ascending.
fn runs(stored: &[usize]) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut done = 0;
    stored.chunk_by(|earlier, later| earlier + 1 == *later).map(move |run| {
        done += run.len();
        (run[0]..run[0] + run.len(), done - run.len()..done)
    })
}

/// Moves the items of each lane to where they are `stored`.
fn put_back(bytes: &mut [u8], lane_bytes: usize, stored: &[usize]) -> Result<()> {
    let size = lane_bytes / stored.len();
    if stored.is_sorted() {
        return Ok(());
    }
    for lane in bytes.chunks_mut(lane_bytes) {
        let ascending = collected(lane.iter().copied())?;
        for (place, items) in runs(stored) {
            let items = &ascending[items.start * size..items.end * size];
            lane[place.start * size..place.end * size].copy_from_slice(items);
        }
    }
    Ok(())
}
