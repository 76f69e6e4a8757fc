//! Hands an array of the library's to NumPy without a copy.

use ambfunc::{AnyArray, Order};
use numpy::{IntoPyArray, PyUntypedArray};
use pyo3::prelude::*;

use crate::elements::numpy_name;

/// Becomes a `numpy.ndarray` on its way to Python.
pub struct HostArray(pub AnyArray);

impl<'py> IntoPyObject<'py> for HostArray {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let array = self.0;
        let Some(name) = numpy_name(array.element()) else {
            return Self(AnyArray::from(&array.to_complex())).into_pyobject(py);
        };
        let shape = array.shape().to_vec();
        let order = if array.order() == Order::ColumnMajor { "F" } else { "C" };
        let buffer = array.into_words().into_pyarray(py);
        py.get_type::<PyUntypedArray>().call1((shape, name, buffer, 0, py.None(), order))
    }
}

/// A result's axes, by name.
pub type NamedAxes = Vec<(&'static str, HostArray)>;

pub fn named_axes(vectors: &[(&'static str, ambfunc::ndarray::Array1<f64>)]) -> NamedAxes {
    vectors.iter().map(|(name, vector)| (*name, HostArray(vector.into()))).collect()
}
