//! Formats that hold whole arrays.

pub(super) mod choice;
#[cfg(feature = "hdf5")]
pub(super) mod hdf5;
#[cfg(feature = "hdf5")]
pub(super) mod hdf5_write;
pub(super) mod mat;
pub(super) mod npy;
pub(super) mod npz;
pub(super) mod octave;
mod subscripts;
pub(super) mod text;
pub(super) mod variables;
