//! The range stage of a monostatic radar: from samples × pulses to range × pulses.

mod matched;
mod mti;
mod plan;
mod steps;

use std::ops::Range;

pub use mti::Mti;
use num_complex::Complex64;
pub use plan::{RangeDoppler, RangeDopplerPlan};
pub(crate) use steps::RangeDopplerSteps;

use crate::array::{Precision, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{RANGE_NFFT, REPLICA};
use crate::device::Device;
use crate::device::stage::Stage;
use crate::dsp::{Columns, Correlation, CorrelationKind, FftChoice, MAX_FFT_LEN};
use crate::stages::caf::{MAX_FRAME_LEN, MAX_LAGS};

/// How each pulse becomes a range profile.
#[derive(Clone, Debug)]
pub(crate) enum Ranging {
    /// Pulse compression. The replica has its weights already.
    Matched { correlation: Correlation, replica: Vec<Complex64> },
    /// The transform of an FMCW radar's beat signal, or of an OFDM radar's subcarriers.
    Beat(Columns),
}

impl Ranging {
    /// The first `lags` of each pulse against one `replica`.
    pub fn matched(
        [samples, pulses]: [usize; 2],
        lags: usize,
        replica: Vec<Complex64>,
        kind: CorrelationKind,
        precision: Precision,
    ) -> Result<Self> {
        if !(1..=samples).contains(&replica.len()) {
            return Err(Error::invalid(format!(
                "{REPLICA} has {} samples, but must have from 1 to the {samples} of a pulse. An \
                 echo is samples × pulses",
                replica.len()
            )));
        }
        if samples > MAX_LAGS || (samples as u64).saturating_mul(pulses as u64) > MAX_FRAME_LEN {
            return Err(Error::too_large(format!(
                "{pulses} pulses of {samples} samples are past the limits of {MAX_LAGS} in a pulse \
                 and {MAX_FRAME_LEN} in all"
            )));
        }
        let whole = Correlation::linear(pulses, samples, 0, lags, precision);
        let correlation = Correlation { kind, replica_len: Some(replica.len()), ..whole };
        Ok(Self::Matched { correlation, replica })
    }

    /// The range cells and the pulses of its result.
    pub fn shape(&self) -> [usize; 2] {
        match self {
            Self::Matched { correlation, .. } => [correlation.lags, correlation.rows],
            Self::Beat(columns) => [columns.bins, columns.columns],
        }
    }

    /// About how many points the CPU transforms for one page.
    pub fn transformed_points(&self) -> usize {
        match self {
            Self::Matched { correlation, .. } => correlation.transformed_points(),
            Self::Beat(columns) => columns.nfft * columns.columns,
        }
    }

    pub fn stage(&self, device: &Device, fft: FftChoice) -> Result<Box<dyn Stage>> {
        match self {
            Self::Matched { correlation, replica } => {
                Ok(Box::new(matched::MatchedFilter::new(*correlation, replica, device)?))
            }
            Self::Beat(columns) => Ok(columns.clone().stage(device, fft)?.0),
        }
    }
}

/// These `bins` of `fft(echo .* weights, nfft, 1)`. As in MATLAB, a short transform cuts the pulse.
fn range_transform(
    [samples, pulses]: [usize; 2],
    mut weights: Option<Vec<f64>>,
    nfft: usize,
    bins: Range<i64>,
    precision: Precision,
) -> Result<Columns> {
    if nfft > MAX_FFT_LEN {
        let message = format!("{RANGE_NFFT} would be {nfft}, past the limit of {MAX_FFT_LEN}");
        return Err(Error::too_large(message));
    }
    checked_bytes(&[nfft, pulses], precision.complex().size())?;
    weights.iter_mut().for_each(|weights| weights.truncate(nfft));
    Ok(Columns {
        weights,
        first_bin: bins.start.rem_euclid(nfft as i64) as usize,
        bins: (bins.end - bins.start) as usize,
        ..Columns::plain(samples.min(nfft), pulses, nfft, precision)
    })
}
