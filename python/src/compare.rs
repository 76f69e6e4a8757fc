//! Compares two arrays, and explains a mismatch.

use ambfunc::internal::compare_borrowed;
use ambfunc::pipeline::TaskKind;
use ambfunc::{Unit, golden};
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::errors::{invalid, spell};
use crate::work::released;

/// How two arrays compare. It is true if they match, and prints as a report.
#[pyclass(frozen, module = "ambfunc")]
pub struct Comparison {
    pub comparison: golden::Comparison,
    pub report: String,
}

#[pymethods]
impl Comparison {
    /// The relative L2 error. It is NaN if the shapes differ or either array holds a NaN.
    #[getter]
    fn error(&self) -> f64 {
        self.comparison.error()
    }

    /// The largest error that would have matched.
    #[getter]
    fn tolerance(&self) -> f64 {
        self.comparison.tolerance()
    }

    /// The names of the fewest causes that turn `want` into `got`.
    #[getter]
    fn causes(&self) -> Vec<String> {
        self.comparison.causes().iter().map(ToString::to_string).collect()
    }

    fn __bool__(&self) -> bool {
        self.comparison.matches()
    }

    fn __repr__(&self) -> String {
        self.report.clone()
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
        let comparison = comparison.spelled(spell(TaskKind::Caf));
        Ok(Comparison { report: comparison.to_string(), comparison })
    })
}
