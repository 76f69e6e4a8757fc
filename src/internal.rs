//! What the command and the bindings of this repository need beyond the public API.
//!
//! Nothing here is kept from release to release.

mod arguments;
mod borrowed;
mod plan_cache;

use crate::{AnyArray, ElementType, Order, Result};

pub use self::arguments::{ambgfun_call, compare_borrowed};
pub use self::borrowed::{Borrowed, as_inputs, check_same_device, follow_arrays};
pub use crate::call::Call;
pub use crate::device::{Foreign, offer_library_folders, open_gpus_by, shared_gpu};
pub use crate::golden::measure::difference_db;
pub use crate::golden::report::with_setting_names;
pub use crate::io::name::absolute_name;

pub use self::plan_cache::CachedPlan;
pub use crate::base::window::weights_as_column;
pub use crate::decibels::page_in_db;
pub use crate::io::outline::{ArrayOutline, Contents, FileOutline, outline};
pub use crate::io::output::authorship::{PNG_MARK, refuse_foreign_file};
pub use crate::io::output::lines::{Appearing, LineWriter};
pub use crate::io::output::metadata::description_paths;
pub use crate::io::output::output_set::OutputSet;
pub use crate::io::output::overwrite::refuse_overwriting;
pub use crate::io::output::staged::StagedFile;
pub use crate::io::output::target::destination;
pub use crate::io::output::temporary::{
    cancel_commits_on, discard_unfinished_outputs, reserve_space,
};
pub use crate::io::output::writer::{ArrayWriter, Pages, stage_array, try_array_name};
pub use crate::io::recordings::SignalOutput;
pub use crate::io::sampled::Sampled;
pub use crate::pipeline::results::description::{
    Description, find_description, has_negative_cells, store_description,
};

pub use crate::matlab::dense::Dense;
pub use crate::matlab::shift::shift_any;
pub use crate::matlab::transform::FftKind;

/// A column-major array of zeros.
pub fn zeros(element: ElementType, shape: &[usize]) -> Result<AnyArray> {
    AnyArray::zeros(element, shape, Order::ColumnMajor)
}

/// An array's elements, in storage order and native byte order.
pub fn bytes_mut(array: &mut AnyArray) -> &mut [u8] {
    array.bytes_mut()
}
