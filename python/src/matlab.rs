//! MATLAB's `fft`, `fftshift`, `xcorr` and windows, on arrays of the host.

use ambfunc::internal::{self, Borrowed, Call, Dense, FftKind};
use ambfunc::matlab::Scale;
use ambfunc::pipeline::TaskKind;
use ambfunc::{AnyArray, Order, Precision, Result, Window};
use pyo3::prelude::*;

use crate::dlpack::{self, Lent};
use crate::errors::{exception, invalid};
use crate::host_array::{HostArray, NamedAxes, named_axes};
use crate::settings;
use crate::work::detached;

#[pyfunction]
pub fn fft(
    py: Python<'_>,
    x: Lent<'_>,
    n: Option<usize>,
    dim: Option<usize>,
    is_inverse: bool,
    is_symmetric: bool,
    fields: &str,
) -> PyResult<HostArray> {
    let x = &dlpack::borrow(&x)?;
    let kind = match (is_inverse, is_symmetric) {
        (false, _) => FftKind::Forward,
        (true, false) => FftKind::Inverse,
        (true, true) => FftKind::SymmetricInverse,
    };
    released(py, || {
        let settings = settings::parse(fields, &[])?;
        let x = copied(x)?;
        let call = Call::fft((&x).into(), n, dim, kind, false, settings.precision)?;
        call.run(&call.open_device(settings.device)?).map(HostArray)
    })
}

#[pyfunction]
pub fn shift(
    py: Python<'_>,
    x: Lent<'_>,
    dim: Option<usize>,
    is_inverse: bool,
) -> PyResult<HostArray> {
    let x = &dlpack::borrow(&x)?;
    released(py, || internal::shift_any(&copied(x)?, dim, is_inverse).map(HostArray))
}

#[pyfunction]
pub fn xcorr(
    py: Python<'_>,
    x: Lent<'_>,
    y: Option<Lent<'_>>,
    maxlag: Option<usize>,
    scale: Option<&str>,
    fields: &str,
) -> PyResult<(HostArray, NamedAxes)> {
    let x = &dlpack::borrow(&x)?;
    let y = &y.as_ref().map(dlpack::borrow).transpose()?;
    released(py, || {
        let settings = settings::parse(fields, &[])?;
        let scale = scale.map_or(Ok(Scale::None), parse_scale)?;
        let x = copied(x)?;
        let y = y.as_ref().map(copied).transpose()?;
        let y = y.as_ref().map(Dense::from);
        let call = Call::xcorr((&x).into(), y, maxlag, scale, settings.precision)?;
        let sums = call.run(&call.open_device(settings.device)?)?;
        Ok((HostArray(sums), named_axes(&call.axes())))
    })
}

#[pyfunction]
pub fn window(
    py: Python<'_>,
    name: &str,
    n: usize,
    is_periodic: bool,
    fields: &str,
) -> PyResult<HostArray> {
    released(py, || {
        let precision = settings::parse(fields, &[])?.precision.unwrap_or(Precision::Double);
        let window: Window = name.parse()?;
        let weights = if is_periodic { window.periodic(n) } else { window.weights(n) }?;
        internal::weights_as_column(&weights, precision).map(HostArray)
    })
}

/// Works without the GIL, and spells errors with these functions' keywords.
fn released<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    detached(py, work).map_err(|error| exception(error, TaskKind::Caf))
}

/// MATLAB's functions also take empty arrays.
fn copied(tensor: &Borrowed<'_>) -> Result<AnyArray> {
    if tensor.shape.contains(&0) {
        AnyArray::zeros(tensor.element, &tensor.shape, Order::ColumnMajor)
    } else {
        tensor.to_owned()
    }
}

fn parse_scale(name: &str) -> Result<Scale> {
    serde_json::from_value(name.into()).map_err(|_| {
        invalid(format!("scale is {name:?}, but must be none, biased, unbiased or normalized"))
    })
}
