//! The correlations that a fit is solved from, measured on the device.

use num_complex::Complex64;

use super::model::Model;
use crate::array::{COLUMN_MAJOR, ElementType, Input, Precision, checked_bytes};
use crate::base::error::Result;
use crate::device::stage::chunks;
use crate::device::{Device, Memory};
use crate::dsp::{Delayed, Factors, LagSummer, LagSums, Passes, Table, passes};

const WIDE: ElementType = Precision::Double.complex();

/// The delayed reference, with and without a Doppler shift.
pub(super) struct Copies {
    model: Model,
    precision: Precision,
    passes: Box<dyn Passes>,
    shifted: Memory,
}

impl Copies {
    pub fn new(model: Model, precision: Precision, device: &Device) -> Self {
        Self { model, precision, passes: passes(device, precision), shifted: Memory::empty(device) }
    }

    /// The unshifted copy. Samples beyond a frame's length are the lead-in before the frame.
    fn plain<'a>(&self, references: Input<'a>) -> Delayed<'a> {
        let lead_in = references.view().shape[0] - self.model.samples;
        Delayed { signal: references, delay: self.model.delay - lead_in as i64 }
    }

    /// Only a copy with a `shift` takes memory.
    pub fn of<'a>(&'a mut self, references: Input<'a>, shift: i64) -> Result<Delayed<'a>> {
        let Self { model, precision, .. } = *self;
        let plain = self.plain(references);
        if shift == 0 {
            return Ok(plain);
        }
        // It is long enough for every tap of the last sample, and for the edge at the frame's end.
        let shape = [model.samples + model.taps, 1, references.view().shape[2]];
        let mut shifted = self.shifted.output(precision.complex(), shape, COLUMN_MAJOR)?;
        for page in chunks(shape[2], 1) {
            let reference = references.slice(2, page.clone());
            let turns = [model.turns(shift)];
            self.passes.shift(reference, None, plain.delay, &turns, shifted.slice(2, page))?;
        }
        Ok(shifted.into_input().into())
    }
}

/// Measures the [`Tables`] of some frames.
pub(super) struct Meter {
    summer: LagSummer,
    tables: Memory,
}

impl Meter {
    pub fn new(model: Model, precision: Precision, device: &Device) -> Result<Self> {
        let sums = LagSums { batches: model.cut(), lags: model.taps, precision };
        Ok(Self { summer: sums.plan(device)?, tables: Memory::empty(device) })
    }

    /// The values of the tables, as one run on the device.
    pub fn measure(
        &mut self,
        copies: &mut Copies,
        references: Input<'_>,
        surveillance: Input<'_>,
    ) -> Result<Input<'_>> {
        let model = copies.model;
        let shifts = model.product_shifts();
        let sizes = [model.values_in_frame(), surveillance.view().shape[2]];
        let len = checked_bytes(&sizes, WIDE.size())? / WIDE.size();
        let mut tables = self.tables.output(WIDE, [len, 1, 1], COLUMN_MAJOR)?;
        for (shift, own) in shifts.clone().zip(chunks(len, len / shifts.count())) {
            let plain = (shift != 0).then(|| copies.plain(references));
            let lagged = copies.of(references, shift)?;
            let factors = Factors { lagged, own: plain, other: surveillance };
            self.summer.sum(factors, tables.slice(0, own))?;
        }
        Ok(tables.into_input())
    }
}

impl Model {
    fn values_in_frame(&self) -> usize {
        self.product_shifts().count() * self.batches * Table::COUNT * self.taps
    }

    /// The number of fits in tables of this many `values`: one for each batch of each frame.
    pub(super) fn count_fits(&self, values: usize) -> usize {
        values / self.values_in_frame() * self.batches
    }
}

/// What was measured, on the host: by shift, then frame, then batch, then [`Table`].
///
/// In the terms of [`Table`], `lagged` is the copy with that shift, `own` is the unshifted copy,
/// and `other` is the surveillance signal. The shifts are the differences between two of the
/// model's.
#[derive(Clone, Copy)]
pub(super) struct Tables<'a> {
    model: Model,
    values: &'a [Complex64],
    pub fits: usize,
}

impl<'a> Tables<'a> {
    /// `values` lie on the host.
    pub fn new(model: Model, values: Input<'a>) -> Self {
        let len = values.view().shape[0];
        let values = values.borrow_run([0; 3], len).expect("they are one run of doubles");
        Self { model, values, fits: model.count_fits(len) }
    }

    /// A table of the batch that has this `fit`.
    pub fn get(&self, table: Table, shift: i64, fit: usize) -> &'a [Complex64] {
        let Model { taps, max_shift, .. } = self.model;
        let record = (2 * max_shift + shift) as usize * self.fits + fit;
        &self.values[(record * Table::COUNT + table as usize) * taps..][..taps]
    }
}
