//! GOT and WANT as the search reads them: with Doppler down, whichever way they are stored.

use num_complex::Complex64;

use super::step::{Dims, index_of, position_of};
use crate::golden::amplitude::Measure;
use crate::golden::operand::Cells;

/// One of the two arrays, divided by its peak so that no square overflows.
#[derive(Clone, Copy)]
pub(super) struct MapView<'a> {
    pub cells: &'a Cells<'a>,
    pub peak: f64,
    pub dims: Dims,
    /// Whether Doppler is taken to run across, so that each page is read transposed.
    pub across: bool,
    measure: Option<Measure>,
}

impl<'a> MapView<'a> {
    /// GOT and WANT with Doppler down and across, wherever they have as many lags and pages.
    pub fn each_way(
        (got, got_peak): (&'a Cells, f64),
        (want, want_peak): (&'a Cells, f64),
        got_is_flat: bool,
    ) -> Vec<[Self; 2]> {
        let mut views = Vec::new();
        for across in [false, true] {
            let mut got = Self::new(got, got_peak, across);
            let mut want = Self::new(want, want_peak, across);
            if across && want.cells.is_vector() {
                continue;
            }
            let is_row = |view: &Self| view.dims == [1, view.len(), 1];
            if !across && is_row(&want) && (is_row(&got) || got_is_flat) {
                // MATLAB transforms a row along its length.
                got.dims = [got.len(), 1, 1];
                want.dims = [want.len(), 1, 1];
            }
            let [_, columns, pages] = want.dims;
            if got_is_flat {
                got.dims = [got.len() / (columns * pages), columns, pages];
            }
            if got.len() % (columns * pages) == 0 {
                views.push([got, want]);
            }
        }
        views
    }

    fn new(cells: &'a Cells, peak: f64, across: bool) -> Self {
        let mut dims = [cells.shape[0], cells.shape[1], cells.shape[2..].iter().product()];
        if across {
            dims.swap(0, 1);
        }
        Self { cells, peak, dims, across, measure: None }
    }

    pub fn as_amplitudes(self, measure: Measure, peak: f64) -> Self {
        Self { measure: Some(measure), peak, ..self }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn is_real(&self) -> bool {
        self.measure.is_some() || !self.cells.is_complex()
    }

    /// Whether any column holds two values. If none does, the map fits every FFT length.
    pub fn varies_with_doppler(&self) -> bool {
        (1..self.len()).any(|i| i % self.dims[0] > 0 && self.cell(i) != self.cell(i - 1))
    }

    pub fn cell(&self, mut position: usize) -> Complex64 {
        if self.across {
            let [rows, columns, pages] = self.dims;
            let [row, column, page] = index_of(self.dims, position);
            position = position_of([columns, rows, pages], [column, row, page]);
        }
        let cell = self.cells.at(position);
        self.measure.map_or(cell, |measure| measure.amplitude(cell).into()) / self.peak
    }
}
