//! The delays and Doppler shifts of an ambiguity function, checked once.

use std::mem::discriminant;
use std::ops::Range;
use std::sync::Arc;

use ndarray::Array1;

use super::Cut;
use crate::array::{Precision, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::setting_name::CUT_VALUE;
use crate::stages::caf::MAX_LAGS;

/// The surface, or one cut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    /// The samples in x and in y.
    pub lens: [usize; 2],
    pub sample_rate: f64,
    pub first_lag: i64,
    pub lags: usize,
    /// The rows of the whole surface.
    pub nfft: usize,
    /// In hertz.
    pub doppler_cut: Option<f64>,
    pub precision: Precision,
}

impl Grid {
    pub fn new(
        lens: [usize; 2],
        sample_rate: f64,
        cut: Option<Cut>,
        precision: Precision,
    ) -> Result<Self> {
        let [x_len, y_len] = lens;
        if lens.contains(&0) {
            return Err(Error::invalid(format!(
                "x has {x_len} samples and y has {y_len}, but neither may be empty"
            )));
        }
        if !(sample_rate.is_finite() && sample_rate > 0.0) {
            return Err(Error::invalid(format!(
                "the sample rate is {sample_rate}, but must be positive and finite"
            )));
        }
        let lags = x_len.saturating_add(y_len - 1);
        if lags > MAX_LAGS {
            return Err(Error::too_large(format!(
                "signals of {x_len} and {y_len} samples are past the limit of {MAX_LAGS} delays"
            )));
        }
        let first_lag = 1 - y_len as i64;
        let nfft = lags.next_power_of_two();
        let surface =
            Self { lens, sample_rate, first_lag, lags, nfft, doppler_cut: None, precision };
        match cut {
            Some(Cut::Delay(seconds)) => surface.at_delay(seconds),
            Some(Cut::Doppler(hertz)) => surface.at_doppler(hertz),
            None => checked_bytes(&surface.shape(), precision.scalar().size())
                .map(|_| surface)
                .map_err(|error| {
                    Error::too_large(format!(
                        "{error}: take a cut, or for a recording the CAF of fewer lags"
                    ))
                }),
        }
    }

    fn at_delay(self, seconds: f64) -> Result<Self> {
        let lag = (seconds * self.sample_rate).round();
        let first = self.first_lag as f64;
        let last = (self.lens[0] - 1) as f64;
        if !(first..=last).contains(&lag) {
            let [first, last] = [first, last].map(|lag| (lag / self.sample_rate) as f32);
            return Err(Error::invalid(format!(
                "the cut is at {seconds} s, but delays run from {first} to {last} s: see \
                 {CUT_VALUE}"
            )));
        }
        Ok(Self { first_lag: lag as i64, lags: 1, ..self })
    }

    fn at_doppler(self, hertz: f64) -> Result<Self> {
        let limit = self.sample_rate / 2.0;
        if !(-limit..=limit).contains(&hertz) {
            return Err(Error::invalid(format!(
                "the cut is at {hertz} Hz, but must lie within ±{limit} Hz: see {CUT_VALUE}"
            )));
        }
        // This cut delays y where the surface delays x.
        Ok(Self { doppler_cut: Some(hertz), first_lag: 1 - self.lens[0] as i64, ..self })
    }

    /// About how many points the CPU transforms.
    pub fn transformed_points(&self) -> usize {
        if self.doppler_cut.is_some() { 6 * self.nfft } else { self.nfft * self.lags }
    }

    pub fn shape(&self) -> [usize; 2] {
        [if self.doppler_cut.is_some() { 1 } else { self.nfft }, self.lags]
    }

    pub fn delay(&self) -> Array1<f64> {
        (self.first_lag..).take(self.lags).map(|lag| lag as f64 / self.sample_rate).collect()
    }

    pub fn doppler(&self) -> Array1<f64> {
        let of_row = |row: usize| {
            (row as f64 - (self.nfft / 2) as f64) / self.nfft as f64 * self.sample_rate
        };
        (0..self.shape()[0]).map(|row| self.doppler_cut.unwrap_or(of_row(row))).collect()
    }
}

/// The parts of one result: the surface, delay cuts side by side, or Doppler cuts in rows.
#[derive(Clone, Debug)]
pub(crate) struct Grids(Arc<[Grid]>);

impl Grids {
    pub fn new(
        lens: [usize; 2],
        sample_rate: f64,
        cuts: Option<&[Cut]>,
        precision: Precision,
    ) -> Result<Self> {
        let grid = |cut| Grid::new(lens, sample_rate, cut, precision);
        let Some(cuts) = cuts else {
            return Ok(Self(Arc::new([grid(None)?])));
        };
        let Some(first) = cuts.first() else {
            return Err(Error::invalid("a cut needs at least one value"));
        };
        if cuts.iter().any(|cut| discriminant(cut) != discriminant(first)) {
            return Err(Error::invalid("the cuts must be all at delays, or all at Doppler shifts"));
        }
        let grids = Self(cuts.iter().map(|&cut| grid(Some(cut))).collect::<Result<_>>()?);
        checked_bytes(&grids.shape(), precision.scalar().size())?;
        Ok(grids)
    }

    /// The axis of the result along which the parts follow one another.
    pub fn joined_axis(&self) -> usize {
        if self.0[0].doppler_cut.is_some() { 0 } else { 1 }
    }

    /// Each part, with its place on that axis.
    pub fn parts(&self) -> impl Iterator<Item = (Grid, Range<usize>)> {
        let len = self.0[0].shape()[self.joined_axis()];
        self.0.iter().enumerate().map(move |(index, &grid)| (grid, index * len..(index + 1) * len))
    }

    pub fn transformed_points(&self) -> usize {
        self.0[0].transformed_points().saturating_mul(self.0.len())
    }

    pub fn shape(&self) -> [usize; 2] {
        let mut shape = self.0[0].shape();
        shape[self.joined_axis()] *= self.0.len();
        shape
    }

    /// A column's delay in samples.
    pub fn lag(&self, column: usize) -> i64 {
        let lags = self.0[0].lags;
        self.0[column / lags].first_lag + (column % lags) as i64
    }

    /// A row's Doppler shift in cycles for each sample, if it is a cut.
    pub fn doppler_cut(&self, row: usize) -> Option<f64> {
        let grid = self.0.get(row)?;
        Some(grid.doppler_cut? / grid.sample_rate)
    }

    pub fn delay(&self) -> Array1<f64> {
        self.along(1, Grid::delay)
    }

    pub fn doppler(&self) -> Array1<f64> {
        self.along(0, Grid::doppler)
    }

    fn along(&self, axis: usize, values: fn(&Grid) -> Array1<f64>) -> Array1<f64> {
        if axis == self.joined_axis() {
            self.0.iter().flat_map(values).collect()
        } else {
            values(&self.0[0])
        }
    }
}
