//! Writing results, so that a file is either whole or untouched.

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
