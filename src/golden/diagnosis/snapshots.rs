//! The snapshots that a map transforms back to.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::step::{Dims, Rotation, index_of, position_of};
use crate::array::Precision;

/// The count of rows before those that hold only rounding errors.
pub fn filled_rows(columns: &[Complex64], nfft: usize, tolerance: f64) -> usize {
    let mut energies = vec![0.0; nfft];
    for column in columns.chunks(nfft) {
        energies.iter_mut().zip(column).for_each(|(energy, cell)| *energy += cell.norm_sqr());
    }
    let mean = energies.iter().sum::<f64>() / nfft as f64;
    let rows_above =
        |level: f64| energies.iter().rposition(|&energy| energy > mean * level * level);
    // A file's type does not show in which precision it was computed: take the finest that shows
    // padding.
    let levels = [Precision::Double.tolerance(), Precision::Single.tolerance(), tolerance];
    let rows =
        levels.into_iter().filter_map(rows_above).map(|last| last + 1).find(|&rows| rows < nfft);
    // One row is just an array with constant columns, which is no sign of padding.
    rows.filter(|&rows| rows > 1).unwrap_or(nfft)
}

/// A map's snapshots, supposing that it has this shift.
pub struct Snapshots<'a> {
    pub shift: Rotation,
    inverted: &'a [Complex64],
    dims: Dims,
    offsets: [usize; 3],
    /// A shift of the Doppler axis has left a phase ramp down each column, which this removes.
    ramp: Vec<Complex64>,
}

impl<'a> Snapshots<'a> {
    /// With no shift, `fftshift(·, 1)` and `fftshift(·)`: a map does not show which it had.
    pub fn for_each_shift(inverted: &'a [Complex64], dims: Dims) -> Vec<Self> {
        let reading = |axes| {
            let shift = Rotation { axes, inverse: false };
            let offsets = shift.offsets(dims);
            let nfft = dims[0];
            let turn = |row| Complex64::cis(-TAU * (row * offsets[0] % nfft) as f64 / nfft as f64);
            Self { shift, inverted, dims, offsets, ramp: (0..nfft).map(turn).collect() }
        };
        let mut readings = Vec::from([[false; 3], [true, false, false], [true; 3]].map(reading));
        readings.dedup_by_key(|reading| reading.offsets);
        readings
    }

    /// A cell of the matrix of the first `rows` rows, which go on with zeros.
    pub fn cell(&self, rows: usize, position: usize) -> Complex64 {
        let [_, columns, pages] = self.dims;
        let [row, column, page] = index_of([rows, columns, pages], position);
        if row >= self.dims[0] {
            return Complex64::ZERO;
        }
        let index = [row, (column + self.offsets[1]) % columns, (page + self.offsets[2]) % pages];
        self.inverted[position_of(self.dims, index)] * self.ramp[row]
    }
}
