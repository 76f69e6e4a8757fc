//! The rounds of the exact map, on either device.

use std::ops::Range;

use num_complex::Complex64;

use super::bands::{self, Band};
use super::grid::Grid;
use super::{ExactSum, mixing};
use crate::array::{
    AnyOutput, COLUMN_MAJOR, ElementType, Input, ROW_MAJOR_PAGES, Shape, push, reserve,
};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{Columns, Constant, FftChoice, Passes, RowSums, passes};

/// A round may take this many times the memory of a chunk of pages, so that a usual band is one.
const CHUNKS_IN_A_PASS: usize = 4;

pub(super) struct ExactStage {
    sizes: Sizes,
    rounds: Vec<Round>,
    passes: Box<dyn Passes>,
    correlate: Box<dyn Stage>,
    transform: Box<dyn Stage>,
    /// From the sums to the rows that were asked for.
    arrange: Box<dyn Stage>,
    /// One for each lag of a circular map, as factors of the pass that conjugates its sums.
    ones: Option<Constant>,
    /// The reference of a circular map, repeated as far as the lags reach.
    unrolled: Memory,
    mixed: Memory,
    snapshots: Memory,
    spectra: Memory,
    /// The map of the ascending, distinct shifts.
    sums: Memory,
}

#[derive(Clone, Copy)]
struct Sizes {
    element: ElementType,
    lens: [usize; 2],
    first_lag: i64,
    lags: usize,
    is_circular: bool,
    blocks: usize,
    bins: usize,
    distinct_shifts: usize,
}

/// Some nodes, which go through the stages together as pages.
struct Round {
    nodes: Vec<f64>,
    /// The rows of the sums that they have a share in.
    shifts: Range<usize>,
    interpolate: Box<dyn Stage>,
}

/// A node, by its band and its place in that.
type Node<'a> = (&'a Band, usize);

impl Round {
    fn new(exact: &ExactSum, grid: &Grid, nodes: &[Node<'_>], device: &Device) -> Result<Self> {
        let (first_band, first_place) = nodes[0];
        let (last_band, _) = nodes[nodes.len() - 1];
        // Only the first band can have been begun by the round before.
        let kept_rows = if first_place > 0 { first_band.shifts.len() } else { 0 };
        let mut sums = RowSums::new(exact.lags, kept_rows);
        let mut first_page = 0;
        for of_band in nodes.chunk_by(|a, b| a.0.shifts == b.0.shifts) {
            let (band, _) = of_band[0];
            for &shift in &exact.distinct[band.shifts.clone()] {
                for (page, &(_, place)) in (first_page..).zip(of_band) {
                    let share = band.share(place, shift);
                    for (bin, factor) in grid.terms(shift, band.nodes[place]) {
                        sums.add_term(page * grid.bins + bin, share * factor)?;
                    }
                }
                sums.end_row()?;
            }
            first_page += of_band.len();
        }
        Ok(Self {
            nodes: nodes.iter().map(|&(band, place)| band.nodes[place]).collect(),
            shifts: first_band.shifts.start..last_band.shifts.end,
            interpolate: sums.stage(device, exact.precision)?,
        })
    }
}

fn rounds(exact: &ExactSum, grid: &Grid, at_once: usize, device: &Device) -> Result<Vec<Round>> {
    let bands = bands::cut(&exact.distinct, exact.block_len, exact.precision)?;
    let mut nodes = Vec::new();
    for band in &bands {
        reserve(&mut nodes, band.nodes.len())?;
        nodes.extend((0..band.nodes.len()).map(|place| (band, place)));
    }
    let mut rounds = Vec::new();
    for nodes in nodes.chunks(at_once) {
        push(&mut rounds, Round::new(exact, grid, nodes, device)?)?;
    }
    Ok(rounds)
}

fn arrangement(exact: &ExactSum) -> Result<RowSums> {
    let mut rows = RowSums::new(exact.lags, 0);
    for &turns in &exact.turns {
        let shift = mixing(turns, exact.is_circular);
        rows.add_term(exact.distinct.partition_point(|&other| other < shift), Complex64::ONE)?;
        rows.end_row()?;
    }
    Ok(rows)
}

impl ExactStage {
    /// A round has up to `most_nodes`, if memory allows.
    pub fn new(exact: &ExactSum, most_nodes: usize, device: &Device) -> Result<Self> {
        let ExactSum { lens, first_lag, lags, is_circular, precision, block_len, .. } = *exact;
        let correlation = exact.correlation(block_len);
        let blocks = correlation.rows;
        let grid = Grid::new(blocks, block_len, precision);
        let bins = grid.bins;
        let columns = Columns {
            weights: Some(grid.weights()?),
            ..Columns::plain(blocks, lags, bins, precision)
        };
        let element = precision.complex();
        let node_bytes = (lens[0] + (blocks + bins) * lags) * element.size();
        let at_once = device.pages_in_chunk(node_bytes.div_ceil(CHUNKS_IN_A_PASS)).min(most_nodes);
        let distinct_shifts = exact.distinct.len();
        Ok(Self {
            sizes: Sizes {
                element,
                lens,
                first_lag,
                lags,
                is_circular,
                blocks,
                bins,
                distinct_shifts,
            },
            rounds: rounds(exact, &grid, at_once, device)?,
            passes: passes(device, precision),
            correlate: correlation.stage(device)?,
            transform: columns.stage(device, FftChoice::Auto)?.0,
            arrange: arrangement(exact)?.stage(device, precision)?,
            ones: is_circular
                .then(|| Constant::matrix([lags, 1], precision, device, &|_, _| Complex64::ONE))
                .transpose()?,
            unrolled: Memory::empty(device),
            mixed: Memory::empty(device),
            snapshots: Memory::empty(device),
            spectra: Memory::empty(device),
            sums: Memory::empty(device),
        })
    }

    fn run_page(
        &mut self,
        reference: Input<'_>,
        surveillance: Input<'_>,
        mut map: AnyOutput<'_>,
    ) -> Result<()> {
        let Sizes { element, lens, first_lag, lags, blocks, bins, .. } = self.sizes;
        let reached = lens[0] + lags - 1;
        let (blocked, delayed) = if self.sizes.is_circular {
            let mut copy = self.unrolled.output(element, [reached, 1, 1], COLUMN_MAJOR)?;
            let last_lag = first_lag + lags as i64 - 1;
            unroll(self.passes.as_mut(), reference, -last_lag, copy.reborrow())?;
            (surveillance, copy.into_input())
        } else {
            // Later samples would meet only the last block's padding, and add their rounding.
            let end = (first_lag + reached as i64).clamp(0, lens[1] as i64);
            (reference, surveillance.slice(0, 0..end as usize))
        };

        let sums_shape = [self.sizes.distinct_shifts, lags, 1];
        let mut sums = self.sums.output(element, sums_shape, ROW_MAJOR_PAGES)?;
        for round in &mut self.rounds {
            let pages = round.nodes.len();
            let mut mixed = self.mixed.output(element, [lens[0], 1, pages], COLUMN_MAJOR)?;
            self.passes.shift(blocked, None, 0, &round.nodes, mixed.reborrow())?;

            let signals = [mixed.into_input(), delayed.repeat_page(pages)];
            let mut snapshots =
                self.snapshots.output(element, [blocks, lags, pages], ROW_MAJOR_PAGES)?;
            self.correlate.run(&signals, snapshots.reborrow())?;

            let shape = [bins, lags, pages];
            let spectra = self.spectra.output(element, shape, ROW_MAJOR_PAGES)?;
            self.transform.run(&[snapshots.into_input()], spectra)?;

            let spectra = as_one_run(&mut self.spectra, element, shape)?;
            round.interpolate.run(&[spectra], sums.slice(0, round.shifts.clone()))?;
        }
        if let Some(ones) = &mut self.ones {
            let ones = ones.cells();
            let factors = ones.repeat_page(self.sizes.distinct_shifts).swap_axes(1, 2);
            self.passes.multiply(sums.swap_axes(0, 1), true, factors, ones)?;
            map = map.reversed(1);
        }
        self.arrange.run(&[as_one_run(&mut self.sums, element, sums_shape)?], map)
    }
}

impl Stage for ExactStage {
    fn run(&mut self, signals: &[Input<'_>], mut maps: AnyOutput<'_>) -> Result<()> {
        let lens = self.sizes.lens;
        for page in chunks(maps.view().shape[2], 1) {
            let [reference, surveillance] =
                [0, 1].map(|index| signals[index].slice(0, 0..lens[index]).slice(2, page.clone()));
            self.run_page(reference, surveillance, maps.slice(2, page))?;
        }
        Ok(())
    }
}

/// The array of this shape that `memory` holds.
fn as_one_run(memory: &mut Memory, element: ElementType, shape: Shape) -> Result<Input<'_>> {
    Ok(memory.output(element, [shape.iter().product(), 1, 1], COLUMN_MAJOR)?.into_input())
}

/// `copy[m] = signal[(first + m) mod len]`, for a copy that is at least as long as the signal.
fn unroll(
    passes: &mut dyn Passes,
    signal: Input<'_>,
    first: i64,
    mut copy: AnyOutput<'_>,
) -> Result<()> {
    let len = signal.view().shape[0];
    let copy_len = copy.view().shape[0];
    let start = first.rem_euclid(len as i64) as usize;
    let head = len - start;
    let periods = (copy_len - head) / len;
    let tail = (copy_len - head) % len;
    let unchanged = Unit::Complex.into();
    passes.map(signal.slice(0, start..len), unchanged, copy.slice(0, 0..head))?;
    if periods > 0 {
        let whole = copy.split_into_pages(head, len, periods);
        passes.map(signal.repeat_page(periods), unchanged, whole)?;
    }
    if tail > 0 {
        passes.map(
            signal.slice(0, 0..tail),
            unchanged,
            copy.slice(0, copy_len - tail..copy_len),
        )?;
    }
    Ok(())
}
