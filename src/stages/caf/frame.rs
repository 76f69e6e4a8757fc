//! The sizes of a frame and its lags, checked once.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::array::{Precision, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{FIRST_LAG, MAX_RANGE};
use crate::dsp::{Correlation, CorrelationKind, MAX_FFT_LEN};
use crate::stages::doppler::Rows;

/// The most lags. One transform holds them and as many samples of a block.
pub(crate) const MAX_LAGS: usize = MAX_FFT_LEN / 2;
/// The longest frame, and the farthest lag, in samples.
pub(crate) const MAX_FRAME_LEN: u64 = 1 << 32;

/// How a frame is cut: `count` blocks (MATLAB's `Nblock`) of `len` samples (`L`).
///
/// By default the last block only supplies the overhang of the lags, so there are `count - 1`
/// snapshots. See [`Rows`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blocks {
    /// The number of blocks: at least 2, or 1 if all give a row.
    pub count: usize,
    /// The samples in each block, at least 1.
    pub len: usize,
}

/// Blocks and lags that are within the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub blocks: Blocks,
    pub first_lag: i64,
    pub ncell: usize,
    pub rows: Rows,
    pub kind: CorrelationKind,
}

impl Frame {
    pub fn new(
        blocks: Blocks,
        lags: &Range<i64>,
        rows: Rows,
        kind: CorrelationKind,
    ) -> Result<Self> {
        let Blocks { count, len } = blocks;
        if count <= rows.spare_blocks() || len == 0 {
            return Err(Error::invalid(format!(
                "{count} block(s) of {len} samples are too few: a frame needs at least {} of 1",
                if rows == Rows::All { "1 block" } else { "2 blocks" }
            )));
        }
        if lags.is_empty() {
            return Err(Error::invalid(format!(
                "the lags {lags:?} are empty: Ncell must be at least 1, and any {MAX_RANGE} past \
                 {FIRST_LAG}"
            )));
        }
        if (count as u64).saturating_mul(len as u64) > MAX_FRAME_LEN {
            return Err(Error::too_large(format!(
                "{count} blocks of {len} samples are past the limit of {MAX_FRAME_LEN} samples in \
                 a frame"
            )));
        }
        let ncell = lags.end.abs_diff(lags.start);
        if ncell > MAX_LAGS as u64 || lags.start.unsigned_abs() > MAX_FRAME_LEN {
            return Err(Error::too_large(format!(
                "the lags {lags:?} are past the limits: Ncell is at most {MAX_LAGS}, and the first \
                 lag within ±{MAX_FRAME_LEN}"
            )));
        }
        Ok(Self { blocks, first_lag: lags.start, ncell: ncell as usize, rows, kind })
    }

    pub fn samples(&self) -> usize {
        self.blocks.count * self.blocks.len
    }

    /// The snapshot matrix's rows and columns.
    pub fn snapshot_shape(&self) -> [usize; 2] {
        [self.blocks.count - self.rows.spare_blocks(), self.ncell]
    }

    pub fn correlation(&self, precision: Precision) -> Result<Correlation> {
        let shape @ [rows, lags] = self.snapshot_shape();
        checked_bytes(&shape, precision.complex().size())?;
        let linear = Correlation::linear(rows, self.blocks.len, self.first_lag, lags, precision);
        Ok(Correlation { kind: self.kind, ..linear })
    }
}
