//! A circular map by whole transforms, as in the acquisition of a satellite's code.
//!
//! A row is `ifft(fft(signal .* exp(-2j*pi*f*t)) .* conj(fft(code)))`. A shift by whole bins only
//! rotates a spectrum, so shifts with the same fraction of a bin share one forward transform. What
//! remains for each shift is a product and an inverse transform.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::ops::Range;

use super::ExactSum;
use crate::array::{AnyOutput, Input, Precision, push};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::stage::{Stage, chunks};
use crate::device::{Backend, Device};

/// A round has as many shifts as fill this many bytes with one transform each.
pub(super) const ROUND_BYTES: usize = 64 << 20;
/// A transform takes Bluestein's or Rader's method if its length has a larger prime factor.
const LARGEST_RADIX: usize = 31;

#[derive(Clone, Debug)]
pub(super) struct Acquisition {
    len: usize,
    /// Within `0..len`.
    first_lag: usize,
    lags: usize,
    precision: Precision,
    rounds: Vec<Round>,
}

/// Consecutive rows of the map, whose spectra are in memory together.
#[derive(Clone, Debug)]
struct Round {
    rows: Range<usize>,
    /// The shift of each spectrum, in cycles for each sample. It is less than a bin.
    fractions: Vec<f64>,
    /// One for each row.
    shifts: Vec<Shift>,
}

/// A row's spectrum is one of its round's, from this many bins on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Shift {
    spectrum: usize,
    bins: usize,
}

impl Round {
    fn new(exact: &ExactSum, rows: Range<usize>) -> Result<Self> {
        // Fractions of a bin are looked up as fixed-point numbers.
        const BIN: f64 = (1u64 << 60) as f64;
        let len = exact.lens[0] as f64;
        // Shifts this close turn the last sample apart by a quarter of the tolerance.
        let near = (exact.precision.tolerance() / 4.0 / TAU * BIN) as i64;
        let mut known = BTreeMap::new();
        let (mut fractions, mut shifts) = (Vec::new(), Vec::new());
        for &turns in &exact.turns[rows.clone()] {
            // Usual grids have shifts of half a bin, which must all be rounded the same way.
            let bins = (turns * len + 0.499).floor();
            let fraction = turns.mul_add(len, -bins);
            let key = (fraction * BIN) as i64;
            let found = known.range(key - near..=key + near).next().map(|(_, &spectrum)| spectrum);
            let spectrum = found.unwrap_or(fractions.len());
            if found.is_none() {
                known.insert(key, spectrum);
                push(&mut fractions, fraction / len)?;
            }
            push(&mut shifts, Shift { spectrum, bins: bins.rem_euclid(len) as usize })?;
        }
        Ok(Self { rows, fractions, shifts })
    }
}

impl Acquisition {
    /// For a circular map with no more lags than samples.
    pub fn new(exact: &ExactSum, round_bytes: usize) -> Result<Self> {
        let ExactSum { lens: [len, _], first_lag, lags, precision, .. } = *exact;
        let rows_in_round = (round_bytes / (len * precision.complex().size())).max(1);
        let mut rounds = Vec::new();
        for rows in chunks(exact.turns.len(), rows_in_round) {
            push(&mut rounds, Round::new(exact, rows)?)?;
        }
        let first_lag = first_lag.rem_euclid(len as i64) as usize;
        Ok(Self { len, first_lag, lags, precision, rounds })
    }

    /// The work for one page, as about so many points of a power-of-two transform.
    pub fn points(&self) -> usize {
        let large_factors = (2..=LARGEST_RADIX).fold(self.len, |mut left, factor| {
            while left % factor == 0 {
                left /= factor;
            }
            left
        });
        let transforms = self.rounds.iter().map(|round| round.fractions.len() + round.rows.len());
        let each = self.len * if large_factors == 1 { 2 } else { 8 };
        each.saturating_mul(1 + transforms.sum::<usize>())
    }

    /// The spectra of one page that are in memory together, without the code's.
    fn most_spectra(&self) -> usize {
        self.rounds.iter().map(|round| round.fractions.len()).max().expect("there are shifts")
    }

    pub fn stage(&self, function: CellFunction, device: &Device) -> Result<Box<dyn Stage>> {
        match device.backend() {
            Backend::Cpu => cpu::stage(self.clone(), function, device),
            #[cfg(feature = "cuda")]
            Backend::Gpu(gpu) => cuda::stage(self.clone(), function, device, gpu),
        }
    }

    /// Panics unless the arrays hold every cell that a run touches.
    fn assert_shapes(&self, signals: &[Input<'_>], maps: &AnyOutput<'_>) {
        let [rows, lags, pages] = maps.view().shape;
        let last = self.rounds.last().expect("there are shifts");
        assert_eq!([rows, lags], [last.rows.end, self.lags]);
        for signal in signals {
            crate::dsp::assert_holds(signal, [self.len, 1, pages]);
        }
    }

    /// These pages of a signal, or only one if it is one page that is repeated.
    fn distinct_pages<'a>(&self, signal: Input<'a>, pages: Range<usize>) -> Input<'a> {
        let view = signal.view();
        let repeats = view.re.strides[2] == 0 && (!view.element.complex || view.im.strides[2] == 0);
        signal.slice(0, 0..self.len).slice(2, if repeats { 0..1 } else { pages })
    }
}

/// The spectra of [`Acquisition::distinct_pages`], with a page for each map again.
fn for_each_map(spectra: Input<'_>, pages: usize) -> Input<'_> {
    if spectra.view().shape[2] == pages { spectra } else { spectra.repeat_page(pages) }
}
