//! A map's noise power, from a sample of its cells.

use num_complex::Complex64;

use super::HostCopy;
use crate::array::Input;
use crate::base::error::Result;

/// The median of this many cells is good to 0.05 dB.
const SAMPLED_CELLS: usize = 1 << 14;

/// The mean power of the noise in one complex `map`, from the median, which echoes hardly move.
pub(crate) fn noise_power(map: Input<'_>, copy: &mut HostCopy) -> Result<f64> {
    let [rows, columns, _] = map.view().shape;
    let column_step = columns.div_ceil(SAMPLED_CELLS.isqrt());
    let row_step = (rows * (columns / column_step) / SAMPLED_CELLS).clamp(1, rows);
    let sample = map.every(row_step, 0).swap_axes(0, 1).every(column_step, 0).swap_axes(0, 1);
    let mut powers: Vec<_> = copy.of(sample)?.iter().map(Complex64::norm_sqr).collect();
    let middle = powers.len() / 2;
    Ok(*powers.select_nth_unstable_by(middle, f64::total_cmp).1 / std::f64::consts::LN_2)
}
