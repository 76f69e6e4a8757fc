//! Compares two arrays, and explains a mismatch.

use ambfunc::internal::{compare_borrowed, with_setting_names};
use ambfunc::pipeline::TaskKind;
use ambfunc::{Unit, golden};
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::errors::{invalid, spell};
use crate::work::released;

/// How two arrays compare. It is true if they match, and prints as a report.
#[pyclass(frozen, module = "ambfunc")]
pub struct Comparison(golden::Comparison);

#[pymethods]
impl Comparison {
    /// The relative L2 error. It is NaN if the shapes differ or either array holds a NaN.
    #[getter]
    fn error(&self) -> f64 {
        self.0.error()
    }

    /// The largest error that would have matched.
    #[getter]
    fn tolerance(&self) -> f64 {
        self.0.tolerance()
    }

    /// The names of the fewest causes that turn `want` into `got`.
    #[getter]
    fn causes(&self) -> Vec<String> {
        self.0.causes().iter().map(ToString::to_string).collect()
    }

    fn __bool__(&self) -> bool {
        self.0.matches()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    arrays: [Lent<'_>; 2],
    tolerance: Option<f64>,
    values: Option<String>,
) -> PyResult<Comparison> {
    let tensors = &dlpack::borrow_all(&arrays)?;
    released(py, || {
        let values: Option<Unit> = serde_json::from_value(values.into())
            .map_err(|error| invalid(format!("values: {error}")))?;
        let comparison =
            compare_borrowed(&tensors[0], &tensors[1], values.unwrap_or_default(), tolerance)?;
        Ok(Comparison(with_setting_names(comparison, spell(TaskKind::Caf))))
    })
}
