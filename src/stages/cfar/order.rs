//! CFAR searches a map with both axes ascending, so that the map's shift changes nothing.

use std::ops::Range;

use crate::array::{AnyArray, AnyOutput, COLUMN_MAJOR, Input, collected};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::stage::Stage;
use crate::dsp::{Passes, passes};

/// Where a map stores its Doppler bins and its lags, from the lowest up. Empty lists are in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoredOrder {
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

impl StoredOrder {
    /// The slot of the `maps` in ascending order. They are copied only if they are not.
    pub fn add_to(&self, graph: &mut Graph, maps: Slot) -> Result<Slot> {
        if self.rows.is_sorted() && self.columns.is_sorted() {
            return Ok(maps);
        }
        let (order, precision) = (self.clone(), graph.precision);
        let layout =
            Layout { element: precision.complex(), storage: COLUMN_MAJOR, ..graph.layout(maps) };
        graph.add(Step::new(&[maps], layout, move |device| {
            Ok(Box::new(Sorting { order: order.clone(), passes: passes(device, precision) }))
        }))
    }

    /// The stored row and column of a cell of the ascending map.
    pub fn stored(&self, [row, column]: [usize; 2]) -> [usize; 2] {
        [*self.rows.get(row).unwrap_or(&row), *self.columns.get(column).unwrap_or(&column)]
    }

    /// Moves the cells of column-major, ascending pages to where the map stores them.
    pub fn restore(&self, pages: &mut AnyArray, is_across: bool) -> Result<()> {
        let [down, across] = match is_across {
            true => [&self.columns, &self.rows],
            false => [&self.rows, &self.columns],
        };
        let size = pages.element().size();
        restore_items(pages.bytes_mut(), size, down)?;
        restore_items(pages.bytes_mut(), size * down.len(), across)
    }
}

struct Sorting {
    order: StoredOrder,
    passes: Box<dyn Passes>,
}

impl Stage for Sorting {
    fn run(&mut self, maps: &[Input<'_>], mut ascending: AnyOutput<'_>) -> Result<()> {
        for (stored_rows, rows) in runs(&self.order.rows) {
            for (stored_columns, columns) in runs(&self.order.columns) {
                let part = maps[0].slice(0, stored_rows.clone()).slice(1, stored_columns);
                let mut band = ascending.slice(0, rows.clone());
                self.passes.map(part, Unit::Complex.into(), band.slice(1, columns))?;
            }
        }
        Ok(())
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

/// Moves each line of ascending items of this `size` to where they are `stored`.
fn restore_items(bytes: &mut [u8], size: usize, stored: &[usize]) -> Result<()> {
    if stored.is_sorted() {
        return Ok(());
    }
    for line in bytes.chunks_mut(size * stored.len()) {
        let ascending = collected(line.iter().copied())?;
        for (place, items) in runs(stored) {
            let items = &ascending[items.start * size..items.end * size];
            line[place.start * size..place.end * size].copy_from_slice(items);
        }
    }
    Ok(())
}
