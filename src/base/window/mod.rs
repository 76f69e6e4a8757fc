//! MATLAB's window functions, as one value that settings can hold.

mod shapes;
mod text;

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use ndarray::Array1;
use serde::{Deserialize, Serialize};
pub(crate) use shapes::bessel_i0;

use crate::array::{AnyArray, ElementType, Order, Precision, zeros};
use crate::base::error::{Error, Result};

/// The most points that a window may have.
const MAX_LEN: usize = 1 << 26;

/// A window function with its parameters, under MATLAB's name.
///
/// As text it is that name and then the parameters: `hann`, `kaiser,5`, `taylorwin,5,-35`.
/// Parameters that are left out take MATLAB's defaults. A window is symmetric, unless its last word
/// is `periodic`: `hann,periodic`, `kaiser,5,periodic`.
///
/// ```
/// use ambfunc::Window;
///
/// assert_eq!("kaiser,5".parse::<Window>()?, Window::Kaiser { beta: 5.0 });
/// assert_eq!(Window::Bartlett.symmetric(5)?.to_vec(), [0.0, 0.5, 1.0, 0.5, 0.0]);
/// assert_eq!(Window::Bartlett.periodic(4)?.to_vec(), [0.0, 0.5, 1.0, 0.5]);
/// assert_eq!("hann,periodic".parse::<Window>()?, Window::Hann.to_periodic());
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum Window {
    /// All ones.
    Rectwin,
    /// A raised cosine whose ends are zero.
    Hann,
    /// A raised cosine without its zero ends.
    Hanning,
    /// A raised cosine whose ends are 0.08.
    Hamming,
    /// Three cosine terms.
    Blackman,
    /// Four cosine terms, with sidelobes at -92 dB.
    Blackmanharris,
    /// Nuttall's four cosine terms, with sidelobes at -98 dB.
    Nuttallwin,
    /// Five cosine terms, with a flat main lobe.
    Flattopwin,
    /// A triangle whose ends are zero.
    Bartlett,
    /// Kaiser's Bessel window.
    Kaiser {
        /// From 0 to 700, by default 0.5. A larger one lowers the sidelobes.
        beta: f64,
    },
    /// The Dolph-Chebyshev window, whose sidelobes are all equal.
    Chebwin {
        /// How many dB the sidelobes lie below the main lobe: up to 1000, by default 100.
        attenuation: f64,
    },
    /// Taylor's window. Its mean is 1, not its peak.
    Taylorwin {
        /// The count of nearly equal sidelobes: from 1 to 100, by default 4.
        nbar: u32,
        /// Their level in dB: negative, down to -1000, by default -30.
        sll: f64,
    },
    /// A flat top between two cosine tapers.
    Tukeywin {
        /// The tapered fraction, by default 0.5. At most 0 is `rectwin`, and at least 1 is `hann`.
        ratio: f64,
    },
    /// A Gaussian.
    Gausswin {
        /// The standard deviations from the centre to an end, by default 2.5.
        alpha: f64,
    },
    /// The periodic form of another window, as [`to_periodic`](Self::to_periodic) makes it.
    Periodic(PeriodicWindow),
}

/// The window inside [`Window::Periodic`]. It is a name and parameters, because a boxed `Window`
/// would not be `Copy`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PeriodicWindow {
    name: &'static str,
    parameters: [f64; 2],
}

impl Window {
    /// The same window in its periodic form, as MATLAB's `hann(n, 'periodic')` and SciPy's
    /// `get_window` give it.
    #[must_use]
    pub fn to_periodic(self) -> Self {
        let (name, given) = self.to_symmetric().name_and_parameters();
        let mut parameters = [0.0; 2];
        parameters[..given.len()].copy_from_slice(&given);
        Self::Periodic(PeriodicWindow { name, parameters })
    }

    /// The same window in its symmetric form.
    #[must_use]
    pub fn to_symmetric(self) -> Self {
        let Self::Periodic(PeriodicWindow { name, parameters }) = self else { return self };
        let default = Self::named(name).expect("the name was taken from a window");
        default.with_parameters(&parameters)
    }

    /// Whether [`weights`](Self::weights) are those of the periodic form.
    pub fn is_periodic(self) -> bool {
        matches!(self, Self::Periodic(_))
    }

    /// The `n` weights of this window in its own form, symmetric or periodic.
    ///
    /// # Errors
    /// As for [`symmetric`](Self::symmetric).
    pub fn weights(&self, n: usize) -> Result<Array1<f64>> {
        if self.is_periodic() { self.periodic(n) } else { self.symmetric(n) }
    }

    /// The `n` weights of the symmetric window, which is MATLAB's default.
    ///
    /// One point is a 1, and no points are an empty array.
    ///
    /// # Errors
    /// If a parameter is outside its range, or `n` is above 2^26.
    pub fn symmetric(&self, n: usize) -> Result<Array1<f64>> {
        self.to_symmetric().first_weights(n, n)
    }

    /// The `n` weights of the periodic window: the symmetric one of `n + 1` points without its
    /// last.
    ///
    /// As in MATLAB, one point is a 1, and periodic `hanning` is periodic `hann`.
    ///
    /// # Errors
    /// As for [`symmetric`](Self::symmetric).
    pub fn periodic(&self, n: usize) -> Result<Array1<f64>> {
        let window = match self.to_symmetric() {
            Self::Hanning => Self::Hann,
            window => window,
        };
        window.first_weights(n, n.saturating_add(1))
    }

    /// The first `n` weights of the symmetric window of `len` points.
    fn first_weights(self, n: usize, len: usize) -> Result<Array1<f64>> {
        self.check()?;
        if n > MAX_LEN {
            return Err(Error::too_large(format!(
                "a window of {n} points is past the limit of {MAX_LEN}"
            )));
        }
        if n <= 1 {
            return Ok(Array1::ones(n));
        }
        let mut weights = zeros(len)?;
        let (rising, falling) = weights.split_at_mut(len.div_ceil(2));
        self.fill_first_half(rising, len)?;
        // Mirroring makes the symmetry exact.
        falling.iter_mut().rev().zip(rising).for_each(|(mirror, weight)| *mirror = *weight);
        weights.truncate(n);
        Ok(weights.into())
    }

    fn fill_first_half(self, half: &mut [f64], len: usize) -> Result<()> {
        let last = (len - 1) as f64;
        // `x` runs from 0 at the window's first point to 1 at its last.
        let mut sample = |shape: &dyn Fn(f64) -> f64| {
            half.iter_mut().enumerate().for_each(|(i, weight)| *weight = shape(i as f64 / last));
        };
        let hann = |x: f64| 0.5 - 0.5 * (TAU * x).cos();
        match self {
            Self::Rectwin => sample(&|_| 1.0),
            Self::Hann => sample(&hann),
            Self::Hanning => sample(&|x| hann((x * last + 1.0) / (last + 2.0))),
            Self::Hamming => sample(&|x| shapes::cosine_sum(&[0.54, -0.46], x)),
            // The three terms cancel at the ends, where rounding would leave -1e-17.
            Self::Blackman => sample(&|x| shapes::cosine_sum(&[0.42, -0.5, 0.08], x).max(0.0)),
            Self::Blackmanharris => sample(&|x| shapes::cosine_sum(&shapes::BLACKMAN_HARRIS, x)),
            Self::Nuttallwin => sample(&|x| shapes::cosine_sum(&shapes::NUTTALL, x)),
            Self::Flattopwin => sample(&|x| shapes::cosine_sum(&shapes::FLAT_TOP, x)),
            Self::Bartlett => sample(&|x| 2.0 * x),
            Self::Kaiser { beta } => {
                let peak = shapes::bessel_i0(beta);
                sample(&|x| shapes::bessel_i0(2.0 * beta * (x * (1.0 - x)).sqrt()) / peak);
            }
            Self::Chebwin { attenuation } => shapes::dolph_chebyshev(half, len, attenuation)?,
            Self::Taylorwin { nbar, sll } => {
                let terms = shapes::taylor_terms(nbar, sll);
                sample(&|x| shapes::cosine_sum(&terms, ((x - 0.5) * last) / (last + 1.0)));
            }
            Self::Tukeywin { ratio } => {
                sample(&|x| if 2.0 * x < ratio { hann(x / ratio.min(1.0)) } else { 1.0 });
            }
            Self::Gausswin { alpha } => {
                sample(&|x| (-0.5 * (alpha * (2.0 * x - 1.0)).powi(2)).exp())
            }
            Self::Periodic(_) => return self.to_symmetric().fill_first_half(half, len),
        }
        Ok(())
    }

    fn check(self) -> Result<()> {
        let require = |value: f64, range: RangeInclusive<f64>, rule: &str| {
            range.contains(&value).then_some(()).ok_or_else(|| Error::invalid(rule).about(self))
        };
        match self {
            // A larger beta overflows the Bessel function.
            Self::Kaiser { beta } => require(beta, 0.0..=700.0, "beta must be from 0 to 700"),
            Self::Chebwin { attenuation } => require(
                attenuation,
                f64::MIN_POSITIVE..=1000.0,
                "the attenuation must be positive and at most 1000 dB, as in chebwin,80",
            ),
            Self::Taylorwin { nbar, sll } => {
                require(nbar.into(), 1.0..=100.0, "nbar must be from 1 to 100")?;
                require(
                    -sll,
                    f64::MIN_POSITIVE..=1000.0,
                    "the sidelobe level must be negative and at least -1000 dB, as in \
                     taylorwin,4,-30",
                )
            }
            Self::Tukeywin { ratio } => {
                require(ratio, f64::MIN..=f64::MAX, "the ratio must be finite")
            }
            Self::Gausswin { alpha } => {
                require(alpha, 0.0..=f64::MAX, "alpha must be finite and not negative")
            }
            _ => Ok(()),
        }
    }
}

/// `weights` as an N×1 array in `precision`, or an error if there is no memory for it.
pub fn weights_as_column(weights: &Array1<f64>, precision: Precision) -> Result<AnyArray> {
    let element = ElementType::real(precision.scalar());
    let mut column = AnyArray::zeros(element, &[weights.len(), 1], Order::ColumnMajor)?;
    for (bytes, &weight) in column.bytes_mut().chunks_mut(element.size()).zip(weights) {
        match precision {
            Precision::Single => bytes.copy_from_slice(&(weight as f32).to_ne_bytes()),
            Precision::Double => bytes.copy_from_slice(&weight.to_ne_bytes()),
        }
    }
    Ok(column)
}
