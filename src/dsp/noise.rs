//! A map's noise power, from a sample of its cells.

use ndarray::Axis;
use num_complex::Complex64;

use super::HostCopy;
use crate::array::Input;
use crate::base::error::Result;

/// The median of this many cells is good to 0.05 dB.
const SAMPLED_CELLS: usize = 1 << 14;

/// The mean power of the noise in one complex `map`.
pub(crate) fn noise_power(map: Input<'_>, copy: &mut HostCopy) -> Result<f64> {
    Ok(median_power(copy.of(sample(map, SAMPLED_CELLS))?.iter()))
}

/// The mean power of the noise in each page of complex maps.
pub(crate) struct NoisePowers {
    pub powers: Vec<f64>,
    /// How many of a page were looked at.
    pub cells: usize,
}

impl NoisePowers {
    /// From about this many `cells` of each page.
    pub fn of(maps: Input<'_>, cells: usize, copy: &mut HostCopy) -> Result<Self> {
        let sample = copy.of(sample(maps, cells))?;
        let powers = sample.axis_iter(Axis(2)).map(|page| median_power(page.iter())).collect();
        Ok(Self { powers, cells: sample.dim().0 * sample.dim().1 })
    }
}

fn sample(maps: Input<'_>, cells: usize) -> Input<'_> {
    let [rows, columns, _] = maps.view().shape;
    let column_step = columns.div_ceil(cells.isqrt());
    let row_step = (rows * (columns / column_step) / cells).clamp(1, rows);
    maps.every(row_step, 0).swap_axes(0, 1).every(column_step, 0).swap_axes(0, 1)
}

/// The mean power of noise, from its median, which echoes hardly move.
fn median_power<'a>(cells: impl Iterator<Item = &'a Complex64>) -> f64 {
    let mut powers: Vec<_> = cells.map(Complex64::norm_sqr).collect();
    let middle = powers.len() / 2;
    *powers.select_nth_unstable_by(middle, f64::total_cmp).1 / std::f64::consts::LN_2
}
