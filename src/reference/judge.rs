//! Judges a result by the reference, and the reference by the defining sums.

use ndarray::Array3;
use num_complex::Complex64;
use rayon::prelude::*;

use super::Expected;
use crate::array::{Input, Precision};
use crate::base::check::{Check, RelativeError};
use crate::base::error::Result;
use crate::base::random::Random;
use crate::device::Device;
use crate::dsp::HostCopy;

/// The cells that are summed, if the budget allows.
const MOST_SAMPLED_CELLS: usize = 64;
/// The cells that are summed whatever they cost.
const FEWEST_SAMPLED_CELLS: usize = 4;
/// In complex products. It pays for all the sampled cells of a standard frame.
const SUMS_BUDGET: usize = 1 << 27;
/// A check repeats, as its result does.
const SEED: u64 = 0;

/// An array on the host or on `device`, as complex doubles on the host.
pub(crate) fn to_host(array: Input<'_>, device: &Device) -> Result<Array3<Complex64>> {
    HostCopy::new(device)?.of(array)
}

/// A cell of the reference.
#[derive(Clone, Copy)]
struct ReferenceCell {
    position: usize,
    value: Complex64,
}

impl Expected<'_> {
    /// The verdict on `result`, whose cells come in storage order.
    ///
    /// The sums do not judge the result itself. A tone's rounding sits in a few cells, and one
    /// of those, standing for thousands, would fail a result that is right.
    pub(crate) fn judge(
        mut self,
        mut result: impl Iterator<Item = Complex64>,
        precision: Precision,
    ) -> Check {
        let mut positions = sampled_positions(self.len, self.sum_cost).peekable();
        let mut sampled = Vec::new();
        let mut strongest: Option<ReferenceCell> = None;
        let mut whole = RelativeError::default();
        for (position, value) in self.cells.by_ref().enumerate() {
            // An infinite reference vouches for nothing, and neither does a missing cell.
            let got = result.next().filter(|_| value.is_finite());
            whole.add(got.unwrap_or(f64::NAN.into()), value);
            let cell = ReferenceCell { position, value };
            if positions.next_if_eq(&position).is_some() {
                sampled.push(cell);
            }
            if strongest.is_none_or(|strongest| value.l1_norm() > strongest.value.l1_norm()) {
                strongest = Some(cell);
            }
        }

        // The sampled cells stand for all, so they answer to their share of the norm. They would
        // miss a lone peak, which stands only for itself.
        let norm = whole.want_norm().max(self.least_norm).min(f64::MAX);
        let share = (sampled.len() as f64 / self.len as f64).sqrt();
        let errors = [
            whole.with_least_norm(self.least_norm),
            self.error_against_sums(&sampled).with_least_norm(norm * share),
            self.error_against_sums(strongest.as_slice()).with_least_norm(norm),
        ];
        // Without its sign, NaN sorts above every number.
        let worst = errors.map(f64::abs).into_iter().max_by(f64::total_cmp);
        Check::new(worst.expect("there are three errors"), precision)
    }

    fn error_against_sums(&self, cells: &[ReferenceCell]) -> RelativeError {
        let sum = &self.sum;
        let sums: Vec<_> = cells.par_iter().map(|cell| sum(cell.position)).collect();
        let mut error = RelativeError::default();
        for (cell, sum) in cells.iter().zip(sums) {
            error.add(cell.value, sum);
        }
        error
    }
}

/// One position in each of some equal stretches of the result, in rising order.
pub(super) fn sampled_positions(len: usize, sum_cost: usize) -> impl Iterator<Item = usize> {
    let affordable = SUMS_BUDGET / sum_cost.max(1);
    let count = affordable.clamp(FEWEST_SAMPLED_CELLS, MOST_SAMPLED_CELLS).min(len);
    let mut random = Random::new(SEED);
    (0..count).map(move |stretch| {
        let start = stretch * len / count;
        let end = (stretch + 1) * len / count;
        start + random.bits() as usize % (end - start)
    })
}
