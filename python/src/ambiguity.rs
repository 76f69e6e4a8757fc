//! MATLAB's `ambgfun`.

use ambfunc::internal::{ambgfun_call, as_inputs, check_same_device};
use ambfunc::pipeline::TaskKind;
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::elements::numpy_name;
use crate::errors::exception;
use crate::host_array::{NamedAxes, named_axes};
use crate::settings;
use crate::work::released;

/// Fills the array that `lend_result(shape, dtype)` makes, and returns the axes.
#[pyfunction]
pub fn ambgfun(
    py: Python<'_>,
    signals: Vec<Lent<'_>>,
    fields: &str,
    cut: (Option<String>, Option<Vec<f64>>),
    lend_result: Bound<'_, PyAny>,
) -> PyResult<NamedAxes> {
    let tensors = &dlpack::borrow_all(&signals)?;
    let as_exception = |error| exception(error, TaskKind::Caf);
    let settings = settings::parse(fields, tensors).map_err(as_exception)?;
    let call = as_inputs(tensors)
        .and_then(|signals| ambgfun_call(&signals, &settings, cut.0.as_deref(), cut.1.as_deref()))
        .map_err(as_exception)?;

    let out: Lent<'_> = lend_result.call1((call.shape(), numpy_name(call.element())))?.extract()?;
    let mut result = dlpack::borrow(&out)?;
    released(py, || {
        let device = call.open_device(settings.device)?;
        check_same_device(&device, tensors)?;
        call.run_into(&device, result.output(tensors)?)
    })?;
    Ok(named_axes(&call.axes()))
}
