//! What `check` compares: one page of a chain's arrays, against the host's own inputs.

use ndarray::{Array2, Array3, Axis, ShapeBuilder};
use num_complex::Complex64;

use crate::base::check::{Check, RelativeError};
use crate::base::error::Result;
use crate::chain::{Flow, Graph, Slot};
use crate::device::Device;
use crate::reference::{Expected, judge};

/// One channel of one frame. Copies are on the host and in double, with Doppler down.
pub(in crate::pipeline) struct JudgedPage<'a, 'f> {
    pub graph: &'a Graph,
    pub flow: &'a Flow<'f>,
    /// The frame's inputs, as the host converted them before the device saw them.
    pub inputs: &'a [Array3<Complex64>],
    pub map: Slot,
    pub channel: usize,
    pub device: &'a Device,
}

impl JudgedPage<'_, '_> {
    /// How well the device's inputs match the host's. A device that computes nothing fails here,
    /// even where the reference starts from signals that the device has filtered.
    pub fn judge_inputs(&self) -> Result<Check> {
        let mut error = RelativeError::default();
        for (slot, wanted) in self.graph.input_slots().zip(self.inputs) {
            let got = judge::to_host(self.flow.get(slot), self.device)?;
            got.iter().zip(wanted).for_each(|(&got, &wanted)| error.add(got, wanted));
        }
        Ok(Check::new(error.with_least_norm(f64::MIN_POSITIVE), self.graph.precision))
    }

    pub(super) fn copy(&self, slot: Slot) -> Result<Array3<Complex64>> {
        let page = self.channel.min(self.graph.layout(slot).channels - 1);
        let Some((_, pages)) =
            self.graph.input_slots().zip(self.inputs).find(|(own, _)| *own == slot)
        else {
            return judge::to_host(self.flow.get(slot).slice(2, page..page + 1), self.device);
        };
        let (rows, columns, _) = pages.dim();
        Ok(Array3::from_shape_fn((rows, columns, 1).f(), |(row, column, _)| {
            pages[(row, column, page)]
        }))
    }

    pub(super) fn matrix(&self, slot: Slot) -> Result<Array2<Complex64>> {
        Ok(self.copy(slot)?.index_axis_move(Axis(2), 0))
    }

    /// In column-major order.
    pub(super) fn cells(&self, slot: Slot) -> Result<Vec<Complex64>> {
        Ok(self.copy(slot)?.into_raw_vec_and_offset().0)
    }

    pub(super) fn judge(&self, expected: Expected<'_>) -> Result<Check> {
        Ok(expected.judge(self.cells(self.map)?.into_iter(), self.graph.precision))
    }

    /// For a reference that is too slow for a whole map. It is asked for rows that are spread
    /// over the map, and for that of the strongest cell, or of one that is not finite.
    pub(super) fn judge_some_rows<'e>(
        &self,
        expected: impl FnOnce(&[usize]) -> Expected<'e>,
    ) -> Result<Check> {
        const SPREAD_ROWS: usize = 8;

        let map = self.matrix(self.map)?;
        // Without its sign, NaN sorts above every number.
        let strength = |cell: &Complex64| cell.l1_norm().abs();
        let strongest = map.indexed_iter().max_by(|a, b| strength(a.1).total_cmp(&strength(b.1)));
        let mut rows: Vec<_> =
            (0..map.nrows()).step_by(map.nrows().div_ceil(SPREAD_ROWS)).collect();
        rows.extend(strongest.map(|((row, _), _)| row));
        let judged = map.select(Axis(0), &rows);
        Ok(expected(&rows).judge(judged.t().iter().copied(), self.graph.precision))
    }
}
