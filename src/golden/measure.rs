//! How much two arrays of one shape differ, and where.

use std::ops::RangeInclusive;

use ndarray::{Array2, ShapeBuilder};
use num_complex::Complex64;
use serde::Serialize;

use super::Comparison;
use super::operand::{Cells, subscripts};
use crate::array::AnyArray;
use crate::base::check::{L2Norm, RelativeError, gap};

/// What one array holds.
#[derive(Default)]
pub(super) struct CellSummary {
    /// The norm of the finite parts.
    pub norm: L2Norm,
    pub nan_cells: usize,
    pub infinite_cells: usize,
}

impl CellSummary {
    pub fn of(cells: &Cells) -> Self {
        let mut contents = Self::default();
        for value in (0..cells.len()).map(|position| cells.at(position)) {
            contents.nan_cells += usize::from(value.is_nan());
            contents.infinite_cells += usize::from(value.is_infinite());
            contents.norm.add(value);
        }
        contents
    }

    pub fn is_finite(&self) -> bool {
        self.nan_cells + self.infinite_cells == 0
    }

    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.norm.peak == 0.0
    }
}

/// The cell that differs most. A NaN counts as the largest difference.
#[derive(Clone, Debug, Serialize)]
pub(super) struct WorstCell {
    pub index: Vec<usize>,
    pub got: [f64; 2],
    pub want: [f64; 2],
}

/// The relative L2 error, and the worst cell unless all are equal. That cell's values are the
/// stored ones.
pub(super) fn difference(got: &Cells, want: &Cells) -> (f64, Option<WorstCell>) {
    let mut error = RelativeError::default();
    let mut worst_distance = 0.0;
    let mut worst_position = None;
    for position in 0..want.len() {
        let got = got.at(position);
        let want = want.at(position);
        error.add(got, want);
        let distance = distance(got, want);
        if distance > worst_distance {
            worst_distance = distance;
            worst_position = Some(position);
        }
    }
    let worst = worst_position.map(|position| {
        let parts = |value: Complex64| [value.re, value.im];
        let index = subscripts(&want.shape, position).collect();
        let [got, want] = [got, want].map(|cells| parts(cells.measured(None).at(position)));
        WorstCell { index, got, want }
    });
    (error.value(), worst)
}

impl Comparison {
    /// `|got - want|` on the page of the worst cell, in dB relative to the largest finite cell of
    /// `want`. NaN counts as an infinite difference.
    ///
    /// Give it the arrays that were compared. It is `None` unless they have one shape.
    pub fn difference_db(&self, got: &AnyArray, want: &AnyArray) -> Option<Array2<f32>> {
        let shape = &self.want_shape;
        let has_its_size = |array: &AnyArray| array.len() == shape.iter().product::<usize>();
        if self.got_shape != *shape || !has_its_size(got) || !has_its_size(want) {
            return None;
        }
        let page = self.worst_cell().map_or(&[][..], |index| &index[2..]);
        let got = Cells::new(got).measured(self.measures.map(|measures| measures[0]));
        let want = Cells::new(want).measured(self.measures.map(|measures| measures[1]));
        let sizes = (0..want.len()).map(|position| want.at(position).norm());
        let peak = sizes.filter(|size| size.is_normal()).reduce(f64::max).unwrap_or(1.0);
        let page =
            page.iter().zip(&shape[2..]).rev().fold(0, |page, (index, len)| page * len + index);
        let (rows, columns) = if want.len() == 0 { (0, 0) } else { (shape[0], shape[1]) };
        Some(Array2::from_shape_fn((rows, columns).f(), |(row, column)| {
            let position = row + rows * (column + columns * page);
            (20.0 * (distance(got.at(position), want.at(position)) / peak).log10()) as f32
        }))
    }
}

/// The cells that differ by more than their even share of the tolerance.
#[derive(Clone, Debug)]
pub(super) struct Region {
    pub cells: usize,
    /// The indices that enclose them, on each axis.
    pub bounds: Vec<RangeInclusive<usize>>,
}

impl Region {
    pub fn of(got: &Cells, want: &Cells, want_norm: L2Norm, tolerance: f64) -> Option<Self> {
        let share = tolerance * want_norm.peak * (want_norm.squares / want.len() as f64).sqrt();
        let mut wrong =
            (0..want.len()).filter(|&cell| distance(got.at(cell), want.at(cell)) > share);
        let bounds = subscripts(&want.shape, wrong.next()?).map(|index| index..=index).collect();
        let mut region = Self { cells: 1, bounds };
        for position in wrong {
            region.cells += 1;
            for (bound, index) in region.bounds.iter_mut().zip(subscripts(&want.shape, position)) {
                *bound = index.min(*bound.start())..=index.max(*bound.end());
            }
        }
        Some(region)
    }
}

fn distance(got: Complex64, want: Complex64) -> f64 {
    let distance = gap(got.re, want.re).hypot(gap(got.im, want.im));
    if distance.is_nan() { f64::INFINITY } else { distance }
}
