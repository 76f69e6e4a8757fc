//! One page of a flow, as the check sees it.

use ndarray::{Array2, Array3, Axis};
use num_complex::Complex64;

use crate::array::Precision;
use crate::base::check::Check;
use crate::base::error::Result;
use crate::device::Device;
use crate::pipeline::step::{Flow, Slot};
use crate::reference::{Expected, judge};

/// Copies are on the host and in double, with Doppler down.
pub(in crate::pipeline) struct JudgedPage<'a> {
    pub flow: &'a Flow<'a>,
    pub page: usize,
    pub device: &'a Device,
    pub precision: Precision,
    pub is_across: bool,
}

impl JudgedPage<'_> {
    pub(super) fn copy(&self, slot: Slot) -> Result<Array3<Complex64>> {
        // The map is judged as the transform gives it, before strong echoes are subtracted.
        let pages = if slot == Slot::Map { self.flow.first(slot) } else { self.flow.get(slot) };
        let page = pages.slice(2, self.page..self.page + 1);
        let is_turned = self.is_across && slot.has_doppler_axis();
        judge::to_host(if is_turned { page.swap_axes(0, 1) } else { page }, self.device)
    }

    pub(super) fn matrix(&self, slot: Slot) -> Result<Array2<Complex64>> {
        Ok(self.copy(slot)?.index_axis_move(Axis(2), 0))
    }

    /// In column-major order.
    pub(super) fn cells(&self, slot: Slot) -> Result<Vec<Complex64>> {
        Ok(self.copy(slot)?.into_raw_vec_and_offset().0)
    }

    pub(super) fn judge(&self, expected: Expected<'_>) -> Result<Check> {
        Ok(expected.judge(self.cells(Slot::Map)?.into_iter(), self.precision))
    }

    /// For a reference that is too slow for a whole map. It is asked for rows that are spread
    /// over the map, and for that of the strongest cell, or of one that is not finite.
    pub(super) fn judge_some_rows<'e>(
        &self,
        expected: impl FnOnce(&[usize]) -> Expected<'e>,
    ) -> Result<Check> {
        const SPREAD_ROWS: usize = 8;

        let map = self.matrix(Slot::Map)?;
        // Without its sign, NaN sorts above every number.
        let strength = |cell: &Complex64| cell.l1_norm().abs();
        let strongest = map.indexed_iter().max_by(|a, b| strength(a.1).total_cmp(&strength(b.1)));
        let mut rows: Vec<_> =
            (0..map.nrows()).step_by(map.nrows().div_ceil(SPREAD_ROWS)).collect();
        rows.extend(strongest.map(|((row, _), _)| row));
        let judged = map.select(Axis(0), &rows);
        Ok(expected(&rows).judge(judged.t().iter().copied(), self.precision))
    }
}
