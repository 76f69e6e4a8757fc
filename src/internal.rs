//! What the command and the bindings of this repository need beyond the public API.
//!
//! Nothing here is kept from release to release.

mod arguments;
mod borrowed;
mod plan_cache;

// Another language's arrays, its GPU, and plans that outlast its calls.
pub use self::borrowed::{Borrowed, as_inputs, check_same_device, follow_arrays};
pub use self::plan_cache::CachedPlan;
pub use crate::device::{Foreign, offer_library_folders, open_gpus_by, shared_gpu};

// MATLAB's functions on arrays whose type is known only at run time.
pub use self::arguments::{ambgfun_call, compare_borrowed};
pub use crate::base::window::weights_as_column;
pub use crate::call::Call;
pub use crate::matlab::dense::Dense;
pub use crate::matlab::shift::shift_any;
pub use crate::matlab::transform::FftKind;

// What the command needs for names that it chooses itself, for a full disk and for Ctrl-C.
pub use crate::io::output::authorship::{PNG_MARK, refuse_foreign_file};
pub use crate::io::output::target::destination;
pub use crate::io::output::temporary::{
    cancel_commits_on, discard_unfinished_outputs, reserve_space,
};
