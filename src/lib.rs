//! A radar's cross-ambiguity function (the range-Doppler map) with MATLAB's numbers, on CUDA or the
//! CPU.
//!
//! ```
//! use ambfunc::ndarray::Array1;
//! use ambfunc::num_complex::Complex32;
//! use ambfunc::{Blocks, Caf, Db, Device};
//!
//! // A chirp, and its echo 7 samples later.
//! let blocks = Blocks { count: 64, len: 128 };
//! let chirp = |n: f32| Complex32::cis(n * n / 2600.0);
//! let reference = Array1::from_shape_fn(64 * 128, |n| chirp(n as f32));
//! let surveillance = Array1::from_shape_fn(64 * 128, |n| chirp(n as f32 - 7.0));
//!
//! let mut plan = Caf::new(blocks, 0..32).values(Db).plan::<f32>(&Device::auto())?;
//! let map = plan.run(&reference, &surveillance)?;
//!
//! let ((row, column), _) = map.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
//! assert_eq!((plan.axes().lag(column), plan.axes().bin(row)), (7, 0));
//! # Ok::<(), ambfunc::Error>(())
//! ```
//!
//! [`RangeDoppler`], [`Exact`], [`Angle`], [`Clutter`] and [`Cfar`] have the same form: plain
//! settings, `plan`, then `run` or `run_into`. [`Caf`] is [`Snapshots`] followed by [`Doppler`].
//! Shapes are MATLAB's, many frames are pages on the last axis, and storage order never changes a
//! result. [`pipeline`] runs whole jobs, as the command does.
//!
//! A plan is `Send`. On a GPU its first run compiles the kernels for the arrays' types and layouts.
//! After that, `run_into` with the same shapes allocates nothing, and repeats bit for bit.

mod array;
mod base;
mod call;
mod chain;
mod device;
mod dsp;
pub mod golden;
#[doc(hidden)]
pub mod internal;
pub mod io;
pub mod matching;
pub mod matlab;
pub mod pipeline;
mod reference;
pub mod scene;
mod self_test;
mod stages;
pub mod tracking;

pub use array::{
    AnyArray, AnyOutput, Element, ElementType, Input, Order, Output, Precision, Real, Scalar,
};
pub use base::axes::{Axes, Shift};
pub use base::detection::Detection;
pub use base::error::{Error, ErrorKind, Result};
pub use base::matrix::Matrix;
pub use base::values::{ComplexValues, Db, Magnitude, Mask, Power, Unit, Values};
pub use base::weighting::Weighting;
pub use base::window::{PeriodicWindow, Window};
pub use device::{Device, DeviceArray, GpuInfo, Inventory, PinnedArray};
pub use dsp::{CorrelationKind, FftChoice, FftEngine};
pub use self_test::Trial;
pub use stages::antennas::{Angle, AnglePlan, Antennas};
pub use stages::caf::{Blocks, Caf, CafPlan, Snapshots, SnapshotsPlan};
pub use stages::cfar::{Cfar, CfarEdges, CfarMethod, CfarPlan};
pub use stages::clutter::{Clutter, ClutterPlan};
pub use stages::doppler::{Doppler, DopplerPlan, Rows};
pub use stages::exact::{Exact, ExactPlan};
pub use stages::range::{Mti, RangeDoppler, RangeDopplerPlan};
pub use {ndarray, num_complex};

/// The manual's Rust examples run as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/guides/rust.md")]
    struct Rust;
    #[doc = include_str!("../docs/guides/detection.md")]
    struct Detection;
    #[doc = include_str!("../docs/guides/gpu.md")]
    struct Gpu;
    #[doc = include_str!("../docs/guides/porting.md")]
    struct Porting;
}
