//! Writing results, so that a file is either whole or untouched.

pub(crate) mod companions;
pub(crate) mod lines;
pub(crate) mod notes;
pub(crate) mod output_set;
pub(crate) mod overwrite;
pub(crate) mod staged;
pub(crate) mod stream;
pub(crate) mod target;
pub(crate) mod workspace;
pub(crate) mod writer;
