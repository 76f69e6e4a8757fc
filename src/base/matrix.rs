//! A matrix of numbers that is a setting's value.

use ndarray::{ArcArray2, Array2, ArrayD, ArrayRef, ArrayView2, Axis, Dimension, IxDyn, stack};
use num_complex::Complex64;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::{Error, Result};
use crate::array::{AnyArray, Dimensions, Element};

/// Finite numbers, real or complex. A vector is one column.
///
/// In JSON it is a list of rows. An object of `real` and `imag` stands for a complex number, or
/// for a whole list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub struct Matrix(ArcArray2<Complex64>);

impl Matrix {
    /// # Errors
    /// If the `array` is empty, has more than two axes, or holds a number that is not finite.
    pub fn new<E: Element, D: Dimension>(array: &ArrayRef<E, D>) -> Result<Self> {
        Self::try_from(&AnyArray::from(&array.view()))
    }

    /// Its rows and columns.
    pub fn view(&self) -> ArrayView2<'_, Complex64> {
        self.0.view()
    }

    fn of_cells(cells: ArrayD<Complex64>) -> Result<Self> {
        let long_axes: Vec<_> = cells.shape().iter().copied().filter(|&len| len != 1).collect();
        let shape = match long_axes[..] {
            [] => (1, 1),
            [rows] if rows > 0 => (rows, 1),
            [rows, columns] if !cells.is_empty() => (rows, columns),
            _ => {
                let shape = Dimensions(cells.shape());
                return Err(Error::invalid(format!("it is {shape}, not a vector or a matrix")));
            }
        };
        if !cells.iter().all(|cell| cell.is_finite()) {
            return Err(Error::invalid("its values must be finite"));
        }
        let matrix = Array2::from_shape_vec(shape, cells.iter().copied().collect());
        Ok(Self(matrix.expect("only axes of length 1 were dropped").into_shared()))
    }
}

impl TryFrom<&AnyArray> for Matrix {
    type Error = Error;

    fn try_from(array: &AnyArray) -> Result<Self> {
        Self::of_cells(array.to_complex())
    }
}

impl TryFrom<Value> for Matrix {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        let message = "invalid value: give a vector or a matrix of numbers";
        Self::of_cells(cells_of(&value).ok_or_else(|| Error::invalid(message))?)
    }
}

fn cells_of(value: &Value) -> Option<ArrayD<Complex64>> {
    match value {
        Value::Number(number) => Some(ArrayD::from_elem(IxDyn(&[]), number.as_f64()?.into())),
        Value::Array(items) if items.iter().all(Value::is_number) => {
            let numbers = items.iter().filter_map(Value::as_f64).map(Complex64::from);
            Some(ndarray::Array1::from_iter(numbers).into_dyn())
        }
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(cells_of).collect::<Option<_>>()?;
            stack(Axis(0), &items.iter().map(|item| item.view()).collect::<Vec<_>>()).ok()
        }
        Value::Object(parts) => {
            let (re, im) = (cells_of(parts.get("real")?)?, cells_of(parts.get("imag")?)?);
            (re.shape() == im.shape()).then(|| re + im * Complex64::I)
        }
        _ => None,
    }
}

impl From<Matrix> for Value {
    fn from(Matrix(cells): Matrix) -> Self {
        let rows = |part: fn(&Complex64) -> f64| -> Vec<Vec<f64>> {
            cells.rows().into_iter().map(|row| row.iter().map(part).collect()).collect()
        };
        match cells.iter().all(|cell| cell.im == 0.0) {
            true => json!(rows(|cell| cell.re)),
            false => json!({ "real": rows(|cell| cell.re), "imag": rows(|cell| cell.im) }),
        }
    }
}

#[test]
fn every_way_to_write_a_matrix_gives_its_cells() {
    let read = |value: Value| Matrix::try_from(value).map(|matrix| matrix.view().to_owned());
    let z = Complex64::new;
    let wanted = ndarray::array![[z(1.0, 0.0), z(2.0, -1.0)], [z(3.0, 0.5), z(4.0, 0.0)]];
    let by_parts = json!({ "real": [[1, 2], [3, 4]], "imag": [[0, -1], [0.5, 0]] });
    let by_cells = json!([[1, { "real": 2, "imag": -1 }], [{ "real": 3, "imag": 0.5 }, 4]]);
    for value in [by_parts, by_cells, Matrix::new(&wanted).unwrap().into()] {
        assert_eq!(read(value).unwrap(), wanted);
    }
    assert_eq!(read(json!([[1, 2, 3]])).unwrap().dim(), (3, 1));
    for wrong in [json!([]), json!([[1, 2], [3]]), json!("1"), json!([1, null])] {
        assert!(read(wrong).is_err());
    }
}
