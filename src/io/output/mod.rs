//! Writing results, so that a file is either whole or untouched.
//!
//! Each writer works under a temporary name, and `finish` gives an [`OutputSet`]. Sets can be
//! joined, and the files of one appear together when it is committed.
//!
//! ```
//! use std::io::Write;
//!
//! use ambfunc::io::{self, output};
//! use ambfunc::{AnyArray, ndarray::array};
//!
//! # let folder = tempfile::tempdir()?;
//! let [map, notes] = ["map.npy", "notes.txt"].map(|name| folder.path().join(name));
//! let mut files = output::stage_array(&map, &AnyArray::from(&array![1.0, 2.0]))?;
//! let mut text = output::StagedFile::create(&notes)?;
//! writeln!(text, "two cells")?;
//! files.join(text.finish());
//! assert!(!map.exists() && !notes.exists());
//!
//! files.commit()?;
//! assert_eq!(io::read(&map)?.shape(), [2]);
//! # Ok::<(), ambfunc::Error>(())
//! ```

pub(crate) mod authorship;
pub(crate) mod encoder;
pub(crate) mod lines;
mod lock;
pub(crate) mod lookup;
pub(crate) mod metadata;
pub(crate) mod output_set;
pub(crate) mod overwrite;
pub(crate) mod staged;
mod stream;
pub(crate) mod target;
pub(crate) mod temporary;
mod without_checksum;
mod workspace;
pub(crate) mod writer;

pub use self::lines::{Appearing, LineWriter};
pub use self::metadata::description_paths;
pub use self::output_set::OutputSet;
pub use self::overwrite::refuse_overwriting;
pub use self::staged::StagedFile;
pub use self::writer::{ArrayWriter, Pages, stage_array, try_array_name};
pub use super::recordings::SignalOutput;
