//! What every layer uses: errors, axes, windows and kinds of values.

pub(crate) mod axes;
pub(crate) mod check;
pub(crate) mod detection;
pub(crate) mod error;
pub(crate) mod findings;
pub(crate) mod matrix;
pub(crate) mod random;
pub(crate) mod setting_name;
pub(crate) mod values;
pub(crate) mod weighting;
pub(crate) mod window;
