//! What a map's rows and columns stand for.

use serde::{Deserialize, Serialize};

use crate::array::{COLUMN_MAJOR, ROW_MAJOR_PAGES};

/// In metres a second.
pub(crate) const SPEED_OF_LIGHT: f64 = 299_792_458.0;

/// Which axes of a map are rotated as by MATLAB's `fftshift`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Shift {
    /// fftshift(X, 1): zero Doppler is in the middle row
    #[default]
    Doppler,
    /// fftshift(X): the columns are rotated too
    All,
    /// No shift: zero Doppler is in the first row
    None,
}

/// The Doppler bin of each row of a map, and the lag of each column. Indices count from 0.
///
/// Where [Doppler runs across](Self::doppler_dim), read column for row and row for column. The
/// methods that take a sample rate are for the maps of [`Caf`](crate::Caf), and
/// [`MapInfo::vectors`](crate::pipeline::MapInfo::vectors) has the physical axes of any map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axes {
    /// The map's length along Doppler, even if Doppler runs across.
    pub(crate) rows: usize,
    /// Its length along the lags.
    pub(crate) columns: usize,
    pub(crate) nfft: usize,
    pub(crate) block_len: usize,
    pub(crate) first_lag: i64,
    pub(crate) shift: Shift,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) doppler_across: bool,
    /// The rows are shifts that the user listed, and not the bins of a transform.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) listed_shifts: bool,
}

impl Axes {
    /// The axes of a whole transform, with Doppler down, blocks of one sample and lags from 0.
    pub(crate) fn plain(rows: usize, columns: usize, shift: Shift) -> Self {
        Self {
            rows,
            columns,
            nfft: rows,
            block_len: 1,
            first_lag: 0,
            shift,
            doppler_across: false,
            listed_shifts: false,
        }
    }

    /// The map's rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.oriented([self.rows, self.columns])
    }

    /// The dimension that Doppler runs along, as MATLAB counts: 1 is down, and 2 across.
    pub fn doppler_dim(&self) -> usize {
        if self.doppler_across { 2 } else { 1 }
    }

    /// Turns a pair for Doppler and the lags into one for rows and columns, or back.
    pub(crate) fn oriented<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.doppler_across { [second, first] } else { [first, second] }
    }

    /// The storage order of a map with Doppler down that is column-major as the caller sees it.
    pub(crate) fn storage(&self) -> [usize; 3] {
        if self.doppler_across { ROW_MAJOR_PAGES } else { COLUMN_MAJOR }
    }

    /// The length of the column transform.
    pub fn nfft(&self) -> usize {
        self.nfft
    }

    /// The signed Doppler bin of `row`. Shifts that the user listed are numbered from 0.
    pub fn bin(&self, row: usize) -> i64 {
        let is_negative_half = row >= self.nfft.div_ceil(2);
        match self.shift {
            _ if self.listed_shifts => row as i64,
            Shift::None => row as i64 - if is_negative_half { self.nfft as i64 } else { 0 },
            Shift::Doppler | Shift::All => row as i64 - (self.rows / 2) as i64,
        }
    }

    /// The lag of `column`, in samples.
    pub fn lag(&self, column: usize) -> i64 {
        self.first_lag + ((column + self.first_column()) % self.columns.max(1)) as i64
    }

    /// The Doppler shift of `row`. It is positive for a target whose path shortens.
    pub fn doppler_hz(&self, row: usize, sample_rate: f64) -> f64 {
        self.bin(row) as f64 * self.bin_width_hz(sample_rate)
    }

    /// The delay of `column`.
    pub fn delay_s(&self, column: usize, sample_rate: f64) -> f64 {
        self.lag(column) as f64 / sample_rate
    }

    /// The extra path of an echo in `column`: the speed of light times its delay, not halved.
    pub fn range_m(&self, column: usize, sample_rate: f64) -> f64 {
        SPEED_OF_LIGHT * self.delay_s(column, sample_rate)
    }

    /// The extra path from one column to the next.
    pub fn lag_width_m(&self, sample_rate: f64) -> f64 {
        SPEED_OF_LIGHT / sample_rate
    }

    /// The Doppler shift from one row to the next.
    pub fn bin_width_hz(&self, sample_rate: f64) -> f64 {
        sample_rate / (self.block_len as f64 * self.nfft as f64)
    }

    /// The unshifted transform's row that becomes row 0.
    pub(crate) fn first_row(&self) -> usize {
        self.bin(0).rem_euclid(self.nfft as i64) as usize
    }

    /// The snapshot column that becomes column 0.
    pub(crate) fn first_column(&self) -> usize {
        if self.shift == Shift::All { self.columns.div_ceil(2) % self.columns.max(1) } else { 0 }
    }
}
