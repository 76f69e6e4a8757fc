//! CFAR on the CPU: one task for each band of rows.

use std::sync::{Arc, Mutex, PoisonError};

use num_complex::Complex;

use super::band::{Band, LANES, TILE_COLUMNS, convert};
use super::{Detector, Hit, Search};
use crate::array::{
    AnyOutput, Float, Input, Precision, Scalar, Shape, Tile, push, with_float, zeros,
};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::Stage;
use crate::dsp::workers::{Workers, Workload};

/// A band's rows, unless the window is tall. Its planes should stay in the second-level cache.
const BAND_ROWS: usize = 128;

pub(super) fn search(detector: Arc<Detector>, precision: Precision) -> Box<dyn Search> {
    // With bands that grow with the window, the rows read around them are a bounded share of the
    // work.
    let height =
        BAND_ROWS.max(4 * detector.reach[0]).min(detector.shape[0]).next_multiple_of(LANES);
    with_float!(precision, T => {
        Box::new(CpuSearch::<T> { detector, height, workers: Workers::new() })
    })
}

struct CpuSearch<T> {
    detector: Arc<Detector>,
    height: usize,
    workers: Workers<Scratch<T>>,
}

struct Scratch<T> {
    tile: Vec<Complex<T>>,
    band: Band,
    decisions: Vec<bool>,
}

impl<T: Float> Scratch<T> {
    fn new(detector: &Arc<Detector>, height: usize) -> Result<Self> {
        let band = Band::new(detector, height)?;
        let columns = detector.shape[1];
        Ok(Self {
            tile: zeros(band.pitch * TILE_COLUMNS.min(columns))?,
            band,
            decisions: zeros(height * columns)?,
        })
    }
}

impl<T> CpuSearch<T> {
    fn workload(&self, maps: &Input<'_>) -> Workload {
        let Detector { shape: [_, columns], reach, .. } = *self.detector;
        let powers = (self.height + 2 * reach[0]) * columns;
        let strips = 2 * self.height * (columns + 2 * reach[1]);
        Workload {
            points: maps.view().shape.iter().product(),
            data_bytes: maps.view().packed_bytes(),
            scratch_bytes: (powers + strips) * size_of::<f64>(),
        }
    }
}

impl<T: Float> Stage for CpuSearch<T> {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let maps = &inputs[0];
        assert_eq!(maps.view().shape, output.view().shape);
        let is_mask = output.view().element.scalar == Scalar::Bool;
        let load = self.workload(maps);
        let Self { ref detector, height, ref mut workers } = *self;
        let new_scratch = || Scratch::new(detector, height);
        workers.fill(output, [height, detector.shape[1]], load, new_scratch, |scratch, tile| {
            let Tile { first: [top, _, page], mut cells } = tile;
            let [rows, columns, _] = cells.view().shape;
            let Scratch { band, decisions, tile } = scratch;
            band.load(maps, top..top + rows, page, tile);
            if !is_mask {
                return band.test::<true>(&mut |row, column, power, noise| {
                    let value = value_in::<T>(maps, detector.settings.unit, [row, column, page]);
                    let threshold = detector.threshold([row, column], value, power, noise);
                    cells.write_run([row - top, column, 0], &[threshold], |threshold| threshold);
                });
            }
            decisions.fill(false);
            band.test::<false>(&mut |row, column, _, _| {
                decisions[column * height + row - top] = true
            });
            cells.write_tile([0; 3], [rows, columns], decisions, height, |is_hit| is_hit);
        })
    }
}

impl<T: Float> Search for CpuSearch<T> {
    fn finish_list(&mut self, maps: Input<'_>, hits: &mut Vec<Hit>) -> Result<()> {
        hits.clear();
        let hits = Mutex::new(hits);
        let load = self.workload(&maps);
        let Self { ref detector, height, ref mut workers } = *self;
        let unit = detector.settings.unit;
        let [rows, _, pages] = maps.view().shape;
        let bands = rows.div_ceil(height);
        let new_scratch = || Scratch::new(detector, height);
        workers.run(bands * pages, load, new_scratch, |Scratch { band, tile, .. }, task| {
            let top = task % bands * height;
            let page = task / bands;
            band.load(&maps, top..rows.min(top + height), page, tile);
            let mut listed = Ok(());
            band.test::<false>(&mut |row, column, power, noise| {
                let at = |row: Option<usize>, column: Option<usize>| {
                    let cell = row.zip(column);
                    cell.map_or(0.0, |(row, column)| {
                        power_at::<T>(&maps, unit, [row, column, page])
                    })
                };
                let neighbours = [
                    [-1, 1].map(|step| at(detector.moved(0, row, step), Some(column))),
                    [-1, 1].map(|step| at(Some(row), detector.moved(1, column, step))),
                ];
                let hit = Hit { page, column, row, power, noise, neighbours };
                if listed.is_ok() {
                    listed = push(&mut hits.lock().unwrap_or_else(PoisonError::into_inner), hit);
                }
            });
            listed
        })
    }
}

/// A cell in `unit`, which is what a real map holds already.
fn value_in<T: Float>(maps: &Input<'_>, unit: Unit, index: Shape) -> T {
    let mut cell = [Complex::<T>::default()];
    maps.read_run(index, &mut cell);
    match unit {
        Unit::Power | Unit::Db if !maps.view().element.complex => cell[0].re,
        _ => unit.measure(cell[0]),
    }
}

fn power_at<T: Float>(maps: &Input<'_>, unit: Unit, index: Shape) -> f64 {
    let mut cell = [Complex::<T>::default()];
    let mut power = [0.0];
    maps.read_run(index, &mut cell);
    convert(maps, unit, &cell, &mut power);
    power[0]
}
