//! MATLAB's functions under MATLAB's names.
//!
//! ```
//! use ambfunc::matlab::{fft, fftshift, nextpow2, on};
//! use ambfunc::{Device, ndarray::Array2};
//!
//! let (nblock, snap_shot) = (1014usize, Array2::<f32>::ones((1013, 256)));
//!
//! // amb = fftshift(fft(snap_shot, 2^nextpow2(Nblock), 1), 1)
//! let amb = fftshift(&fft(&snap_shot, 1 << nextpow2(nblock), 1)?, 1)?;
//! assert_eq!(amb[(512, 0)].re, 1013.0);
//!
//! // spectra = gather(fft(gpuArray(snap_shot), [], 2))
//! let spectra = fft(on(&Device::auto(), &snap_shot), None, 2)?;
//! assert_eq!(spectra.dim(), (1013, 256));
//! # Ok::<(), ambfunc::Error>(())
//! ```
//!
//! `None` stands for `[]`, or for an argument that is left out. `dim` counts from 1. Single stays
//! single, and an array with one axis is a column. Each call plans anew: a loop is faster with a
//! plan such as [`Doppler`](crate::Doppler) or [`Ambgfun`].

mod ambgfun;
mod arguments;
pub(crate) mod dense;
mod nextpow2;
mod number;
pub(crate) mod shift;
pub(crate) mod transform;
mod windows;
mod xcorr;

pub use ambgfun::{Ambgfun, AmbgfunPlan, Ambiguity, Cut, ambgfun, ambgfun_cuts};
pub(crate) use ambgfun::{AmbgfunCall, Grids};
pub use arguments::{Argument, SecondSignal, on};
pub(crate) use dense::{Dense, Evaluate};
pub use nextpow2::{Nextpow2, nextpow2};
pub use number::Number;
pub use shift::{fftshift, ifftshift};
pub(crate) use transform::{FftCall, FftKind};
pub use transform::{Symflag, Symmetric, fft, ifft};
pub use windows::*;
pub(crate) use xcorr::XcorrCall;
pub use xcorr::{Scale, xcorr};

#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/matlab-functions.md")]
struct Manual;

mod sealed {
    pub trait Sealed {}
}
