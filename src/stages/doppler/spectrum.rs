//! The settings of the column transform, which the typed plans share, and the sizes that follow.

use serde::{Deserialize, Serialize};

use super::transform::DopplerTransform;
use crate::base::axes::{Axes, Shift};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{SHIFT, WINDOW};
use crate::base::weighting::Weighting;
use crate::dsp::{FftChoice, MAX_FFT_LEN};

/// Which blocks of a frame give a row of the snapshot matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rows {
    /// `Nblock - 1`: the last block only supplies the overhang of the lags.
    #[default]
    AllButLast,
    /// All `Nblock`.
    All,
}

impl Rows {
    /// The blocks that give no row.
    pub(crate) fn spare_blocks(self) -> usize {
        usize::from(self == Self::AllButLast)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spectrum {
    pub rows: Rows,
    pub nfft: Option<usize>,
    pub shift: Shift,
    pub window: Weighting,
    pub max_bin: Option<usize>,
    pub fft: FftChoice,
    /// Whether the caller gets the map with Doppler across.
    pub is_across: bool,
}

/// The public setters of a struct with a field `spectrum`.
macro_rules! transform_setters {
    () => {
        /// The length of the column transform: any that is not below the number of rows.
        ///
        /// For blocks the default is `2^nextpow2(nblock)`, so 1024 rows are padded to 2048. Pulses
        /// are not padded by default.
        pub fn nfft(mut self, nfft: usize) -> Self {
            self.spectrum.nfft = Some(nfft);
            self
        }

        /// Which axes are rotated as by `fftshift`. The default is the Doppler axis.
        pub fn shift(mut self, shift: $crate::Shift) -> Self {
            self.spectrum.shift = shift;
            self
        }

        /// Weights the rows before they are padded, by a window or by a vector of your own.
        pub fn window(mut self, weighting: impl Into<$crate::Weighting>) -> Self {
            self.spectrum.window = weighting.into();
            self
        }

        /// Keeps only the rows within this many bins of zero Doppler. It needs a shifted Doppler
        /// axis.
        pub fn max_bin(mut self, max_bin: usize) -> Self {
            self.spectrum.max_bin = Some(max_bin);
            self
        }

        /// Which code may transform the columns. The default is the fastest.
        pub fn fft(mut self, fft: $crate::FftChoice) -> Self {
            self.spectrum.fft = fft;
            self
        }

        /// All of the above at once.
        pub(crate) fn spectrum(self, spectrum: $crate::stages::doppler::Spectrum) -> Self {
            Self { spectrum, ..self }
        }
    };
}
pub(crate) use transform_setters;

impl Spectrum {
    /// Checks the sizes. The axes are those of blocks of one sample, with lags from 0.
    pub fn axes(&self, nblock: usize, ncell: usize) -> Result<Axes> {
        let rows = nblock.saturating_sub(self.rows.spare_blocks());
        if rows == 0 || ncell == 0 {
            return Err(Error::invalid(format!(
                "Nblock is {nblock} and Ncell is {ncell}, but a map needs at least {} and 1 cell",
                if self.rows == Rows::All { "1 block" } else { "2 blocks" }
            )));
        }
        let nfft = self.nfft.or(nblock.checked_next_power_of_two()).unwrap_or(usize::MAX);
        if nfft < rows {
            return Err(Error::invalid(format!(
                "nfft is {nfft}, which would cut off some of the {rows} rows: use at least {rows}"
            )));
        }
        if nfft > MAX_FFT_LEN {
            return Err(Error::too_large(format!(
                "nfft would be {nfft}, past the limit of {MAX_FFT_LEN}"
            )));
        }
        if self.max_bin.is_some() && self.shift == Shift::None {
            return Err(Error::invalid(format!(
                "rows can be cropped around zero Doppler only when the Doppler axis is shifted: \
                 use {}",
                SHIFT.set_to("doppler")
            )));
        }
        let kept =
            self.max_bin.map_or(nfft, |bin| bin.saturating_mul(2).saturating_add(1).min(nfft));
        Ok(Axes { nfft, doppler_across: self.is_across, ..Axes::plain(kept, ncell, self.shift) })
    }

    /// The transform of `nblock` blocks' rows into a map with these `axes`.
    pub fn transform(&self, nblock: usize, axes: Axes) -> Result<DopplerTransform> {
        let rows = nblock - self.rows.spare_blocks();
        let weights = self.window.weights(rows, WINDOW, "rows or pulses")?;
        Ok(DopplerTransform { axes, rows, differences: 0, weights, fft: self.fft })
    }
}
