//! The native half of the Python package: it borrows arrays, releases the GIL and calls
//! `ambfunc::pipeline`.
//!
//! `ambfunc/_native.pyi` lists what it offers. Settings arrive as JSON, and arrays as DLPack
//! capsules.

mod ambiguity;
mod compare;
mod dlpack;
mod elements;
mod errors;
mod frames;
mod gpus;
mod host_array;
mod matching;
mod matlab;
mod plan;
mod recordings;
mod settings;
mod targets;
mod tracking;
mod work;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::ambiguity::ambgfun;
    #[pymodule_export]
    use crate::compare::{Comparison, compare};
    #[pymodule_export]
    use crate::frames::{Live, radar};
    #[pymodule_export]
    use crate::matching::{compare_calls, find_call};
    #[pymodule_export]
    use crate::matlab::{fft, shift, window, xcorr};
    #[pymodule_export]
    use crate::plan::{Plan, detect, free_plans};
    #[pymodule_export]
    use crate::recordings::{Job, Recording, absolute_name, read};
    #[pymodule_export]
    use crate::settings::keywords;
    #[pymodule_export]
    use crate::tracking::Tracker;

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        ambfunc::internal::open_gpus_by(crate::gpus::open);
        Ok(())
    }
}
