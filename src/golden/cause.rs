//! The names of the ways in which a port goes wrong.

use std::fmt;

use serde::{Serialize, Serializer};

/// One reason why an array differs from the expected one. It displays as its name: `storage-order`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Rows and columns are exchanged.
    Transposed,
    /// Row-major memory was read as column-major, or the reverse.
    StorageOrder,
    /// The imaginary parts have the other sign.
    Conjugated,
    /// Every cell is the same multiple of the expected one.
    Scaled,
    /// An `fftshift` is missing, extra, or on the wrong axes.
    Shift,
    /// The transform has the other sign in its exponent.
    Direction,
    /// The imaginary parts were dropped.
    RealOnly,
    /// Split real and imaginary parts were read as interleaved, or the reverse.
    SplitComplex,
    /// A 2-D transform ran where one for each column was meant.
    TwoDimensional,
    /// The columns were packed without their padding.
    UnpaddedStride,
    /// The padding was not zero.
    DirtyPadding,
    /// The cells are moved by a few lags or Doppler bins.
    Offset,
    /// An axis runs the other way.
    Reversed,
    /// The snapshots had one row more or fewer.
    RowCount,
    /// The snapshots' rows had other weights.
    Window,
    /// It is the same map in another unit: complex, magnitude, power or some kind of dB.
    Unit,
    /// The snapshots were padded to another length.
    Nfft,
    /// One 1-D transform ran over the whole buffer.
    OneLongTransform,
    /// Only the N/2+1 bins of a real-to-complex transform are there.
    HalfSpectrum,
    /// One array was printed with few digits.
    Rounding,
    /// The correlation is circular where it should be linear, or the reverse.
    Correlation,
    /// A mean is removed on one side only.
    MeanRemoval,
    /// The exact CAF has other Doppler shifts.
    ShiftGrid,
    /// The exact CAF applies its shifts to the other signal.
    ShiftedSignal,
    /// The input is rotated along one axis.
    InputShift,
    /// The reference and the surveillance signal are exchanged.
    SwappedSignals,
    /// The inputs' real and imaginary parts are exchanged.
    SwappedIq,
    /// Samples that were stored as I0 I1 Q0 Q1 were read as I0 Q0 I1 Q1.
    LaneOrder,
    /// The input was reshaped in the other storage order.
    InputOrder,
    /// A constant was left in the inputs.
    InputOffset,
    /// It is another part of the same map.
    Crop,
    /// The setting with this field's name has another value.
    Setting(&'static str),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Transposed => "transposed",
            Self::StorageOrder => "storage-order",
            Self::Conjugated => "conjugated",
            Self::Scaled => "scaled",
            Self::Shift => "shift",
            Self::Direction => "direction",
            Self::RealOnly => "real-only",
            Self::SplitComplex => "split-complex",
            Self::TwoDimensional => "two-dimensional",
            Self::UnpaddedStride => "unpadded-stride",
            Self::DirtyPadding => "dirty-padding",
            Self::Offset => "offset",
            Self::Reversed => "reversed",
            Self::RowCount => "row-count",
            Self::Window => "window",
            Self::Unit => "unit",
            Self::Nfft => "nfft",
            Self::OneLongTransform => "one-long-transform",
            Self::HalfSpectrum => "half-spectrum",
            Self::Rounding => "rounding",
            Self::Correlation => "correlation",
            Self::MeanRemoval => "mean-removal",
            Self::ShiftGrid => "shift-grid",
            Self::ShiftedSignal => "shifted-signal",
            Self::InputShift => "input-shift",
            Self::SwappedSignals => "swapped-signals",
            Self::SwappedIq => "swapped-iq",
            Self::LaneOrder => "lane-order",
            Self::InputOrder => "input-order",
            Self::InputOffset => "input-offset",
            Self::Crop => "crop",
            Self::Setting(field) => return f.write_str(&field.replace('_', "-")),
        })
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
