//! Tells a receiver's IQ image from a transmitter's real-valued pilots.
//!
//! Both make `mean(x²)` differ from zero, if the receiver is locked to the transmitter's frequency.
//! An image is the same at all frequencies, so it gives `Σ x[n+m]·x[n]` the shape of the
//! autocorrelation. Pilots have random signs, and make that sum as large at any lag as at 0.

use ndarray::aview_mut1;
use num_complex::Complex64;

use crate::array::{COLUMN_MAJOR, Input, Output, Precision};
use crate::base::error::Result;
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::{Batches, Factors, LagSummer, LagSums, Table};

/// The lags that give the standard error. Fewer would let some patterns of pilots pass.
const MOST_LAGS: usize = 256;
const FEWEST_LAGS: usize = 32;
/// The sum at lag 0 must be this many standard errors, by what an image leaves unexplained.
const LEAST_SIGNIFICANCE: f64 = 4.0;

pub(super) struct PilotTest {
    lags: usize,
    summer: LagSummer,
    transfer: HostTransfer,
    tables: Memory,
}

impl PilotTest {
    pub fn new(samples: usize, precision: Precision, device: &Device) -> Result<Self> {
        // Each lag has to have nearly all of the frame's terms.
        let lags = (samples / 16).clamp(FEWEST_LAGS, MOST_LAGS);
        let sums = LagSums { batches: Batches::counted(samples, 1), lags, precision };
        Ok(Self {
            lags,
            summer: sums.plan(device)?,
            transfer: HostTransfer::new(device)?,
            tables: Memory::empty(device),
        })
    }

    /// Whether something other than an image may have caused `mean(x²)`, beside this `mean`.
    pub fn finds_pilots(&mut self, signal: Input<'_>, mean: Complex64) -> Result<bool> {
        let lags = self.lags;
        let shape = [Table::COUNT * lags, 1, 1];
        let mut tables = self.tables.output(Precision::Double.complex(), shape, COLUMN_MAJOR)?;
        // With its parts swapped, x is j·conj(x).
        let factors =
            Factors { lagged: signal.into(), own: None, other: signal.with_swapped_parts() };
        self.summer.sum(factors, tables.reborrow())?;
        let mut sums = [Complex64::ZERO; Table::COUNT * MOST_LAGS];
        let on_host = Output::from(aview_mut1(&mut sums[..shape[0]])).any;
        self.transfer.download(tables.into_input(), on_host)?;

        let sum = |table: Table, lag: usize| sums[table as usize * lags + lag];
        let terms = |lag: usize| signal.view().shape[0].saturating_sub(lag) as f64;
        let auto = |lag: usize| sum(Table::Auto, lag).re - terms(lag) * mean.norm_sqr();
        let squares = |lag: usize| Complex64::I * sum(Table::Cross, lag) - terms(lag) * mean * mean;
        let miss = |lag| (squares(lag) - squares(0) * (auto(lag) / auto(0))).norm_sqr();
        // At lag 0 the terms of +f and -f add in phase, which doubles their variance.
        let variance = 2.0 * (1..lags).map(miss).sum::<f64>() / (lags - 1) as f64;
        Ok(squares(0).norm() < LEAST_SIGNIFICANCE * variance.sqrt())
    }
}
