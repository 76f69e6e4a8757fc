//! Arrays and recordings in files.
//!
//! ```
//! use ambfunc::{AnyArray, io, ndarray::array};
//!
//! # let folder = tempfile::tempdir()?;
//! let file = folder.path().join("matrix.npy");
//! io::write(&file, &AnyArray::from(&array![[1.0, 2.0], [3.0, 4.0]]))?;
//! assert_eq!(io::read(&file)?.view::<f64>().unwrap()[[1, 0]], 3.0);
//! # Ok::<(), ambfunc::Error>(())
//! ```
//!
//! An input is named in one of these ways. A name that exists as a file is always that file, and
//! a leading `~` is the home folder.
//!
//! | Name | Meaning |
//! |---|---|
//! | `FILE` | What the file holds. Its header gives the format, or else its ending. |
//! | `FILE:NAME` | A variable of a .mat or .npz, a part such as `rx(2).iq`, or an HDF5 dataset. |
//! | `FILE:N`, `FILE:NAME:N` | One channel, counted from 0. |
//! | `REAL+IMAG` | Two real inputs, as the parts of a complex one. |
//! | `-` | A recording on standard input. |

mod arrays;
pub(crate) mod convert;
mod encoding;
mod mmwave;
pub(crate) mod name;
mod options;
mod outline;
pub mod output;
pub(crate) mod read;
pub(crate) mod recordings;
mod sample_format;
mod sampled;
mod signature;

pub use convert::{Converted, convert};
pub use mmwave::MmwaveConfig;
pub use name::absolute_name;
pub use options::ReadOptions;
pub use outline::{ArrayOutline, Contents, FileOutline, outline};
pub use output::writer::write;
pub use read::{read, read_and_warn, read_as, read_with};
pub(crate) use recordings::ChannelLayout;
pub use recordings::{Channel, Recording};
pub use sample_format::SampleFormat;
pub use sampled::Sampled;
