//! The keystone on either device. Each bin's scaled transform is Bluestein's: with the chirp
//! `c(n) = exp(jπ·scale·n²/nfft)`, `exp(-j2π·scale·f·b/nfft) = c(b) · conj(c(b + f)) · c(f)`.

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;

use super::Keystone;
use crate::Shift;
use crate::array::{AnyOutput, COLUMN_MAJOR, Input, Precision};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::stage::{Stage, chunks};
use crate::device::{Device, Memory};
use crate::dsp::{ColumnSource, Columns, Constant, Correlation, FftEngine, Passes, passes};

struct ScaledTransforms {
    /// The snapshots' rows, the map's rows, and the bins along the lags.
    sizes: [usize; 3],
    precision: Precision,
    forward: Box<dyn Stage>,
    correlate: Box<dyn Stage>,
    back: Box<dyn Stage>,
    passes: Box<dyn Passes>,
    /// A column for each bin. It starts at the sum of the earliest time and the lowest Doppler bin.
    chirps: Constant,
    weights: Constant,
    /// Factors that move the origin of time back to the first row, and normalise the inverse
    /// transform.
    phases: Constant,
    spectra: Memory,
    shifted: Memory,
}

pub(super) fn plan(
    keystone: &Keystone,
    function: CellFunction,
    precision: Precision,
    device: &Device,
) -> Result<(Box<dyn Stage>, FftEngine)> {
    let Keystone { ref transform, margin, bins, .. } = *keystone;
    let axes = transform.axes;
    let rows = transform.rows;
    let nfft = axes.nfft as i64;
    let middle = keystone.middle() as i64;
    let lowest_bin = -((axes.rows / 2) as i64);

    // The phase is reduced modulo 2π in integers, to keep it accurate. Only the few cycles that the
    // stretch adds are left to floating point.
    let chirp = |row: usize, bin: usize| {
        let square = (row as i64 - middle + lowest_bin).pow(2);
        let half_turns = (square % (2 * nfft)) as f64 + keystone.stretch(bin) * square as f64;
        Complex64::cis(PI * half_turns / nfft as f64)
    };
    let weight = |row: usize, _| transform.weights.as_ref().map_or(1.0, |all| all[row]).into();
    let phase = |row: usize, _| {
        let steps = ((row as i64 + lowest_bin) * middle).rem_euclid(nfft);
        Complex64::cis(-TAU * steps as f64 / nfft as f64) / bins as f64
    };

    let forward = Columns::plain(axes.columns + 2 * margin, rows, bins, precision);
    let first_column = if axes.shift == Shift::None { axes.rows / 2 } else { 0 };
    let back = Columns {
        source: ColumnSource::Matrix { first_column, differences: 0 },
        inverse: true,
        first_bin: margin,
        bins: axes.columns,
        function,
        ..Columns::plain(bins, axes.rows, bins, precision)
    };
    let (back, engine) = back.stage(device, transform.fft)?;
    let stage = ScaledTransforms {
        sizes: [rows, axes.rows, bins],
        precision,
        forward: forward.stage(device, transform.fft)?.0,
        correlate: Correlation::linear(1, rows, 0, axes.rows, precision).stage(device)?,
        back,
        passes: passes(device, precision),
        chirps: Constant::matrix([rows + axes.rows - 1, bins], precision, device, &chirp)?,
        weights: Constant::matrix([rows, 1], precision, device, &weight)?,
        phases: Constant::matrix([axes.rows, 1], precision, device, &phase)?,
        spectra: Memory::empty(device),
        shifted: Memory::empty(device),
    };
    Ok((Box::new(stage), engine))
}

impl ScaledTransforms {
    fn transform(&mut self, snapshots: Input<'_>, map: AnyOutput<'_>) -> Result<()> {
        let [rows, map_rows, bins] = self.sizes;
        let element = self.precision.complex();
        let chirps = self.chirps.cells();
        let of_times = chirps.slice(0, map_rows / 2..map_rows / 2 + rows);
        let of_bins = chirps.slice(0, rows / 2..rows / 2 + map_rows);

        let mut spectra = self.spectra.output(element, [rows, bins, 1], COLUMN_MAJOR)?;
        self.forward.run(&[snapshots.swap_axes(0, 1)], spectra.reborrow().swap_axes(0, 1))?;
        self.passes.multiply(spectra.reborrow(), false, of_times, self.weights.cells())?;

        // Each bin is a page of the correlation, which gives the conjugate of Bluestein's sum.
        let mut shifted = self.shifted.output(element, [map_rows, bins, 1], COLUMN_MAJOR)?;
        let signals = [spectra.into_input(), chirps].map(|matrix| matrix.swap_axes(1, 2));
        self.correlate.run(&signals, shifted.reborrow().swap_axes(1, 2).swap_axes(0, 1))?;
        self.passes.multiply(shifted.reborrow(), true, of_bins, self.phases.cells())?;

        self.back.run(&[shifted.into_input().swap_axes(0, 1)], map.swap_axes(0, 1))
    }
}

impl Stage for ScaledTransforms {
    fn run(&mut self, snapshots: &[Input<'_>], mut maps: AnyOutput<'_>) -> Result<()> {
        for page in chunks(maps.view().shape[2], 1) {
            self.transform(snapshots[0].slice(2, page.clone()), maps.slice(2, page))?;
        }
        Ok(())
    }
}
