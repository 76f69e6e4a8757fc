//! A vector of real numbers, typed as MATLAB's colon range or named as a file.

use ambfunc::Matrix;
use ambfunc::io::{self, ReadOptions, SampleFormat};

use super::number;
use crate::output::print;

/// The most values in a range. It is refused before it is made.
const MAX_LEN: f64 = (1 << 22) as f64;

/// `LOW:STEP:HIGH`, `LOW:HIGH`, or numbers with commas between. `None` if it is something else.
pub fn typed(text: &str) -> Option<Result<Vec<f64>, String>> {
    let numbers =
        |separator| text.split(separator).map(number::real).collect::<Result<Vec<_>, _>>();
    match numbers(':').as_deref() {
        Ok(&[low, high]) => Some(colon(low, 1.0, high)),
        Ok(&[low, step, high]) => Some(colon(low, step, high)),
        _ => numbers(',').ok().map(Ok),
    }
}

/// As in MATLAB, an end that rounding alone puts out of reach is reached.
fn colon(low: f64, step: f64, high: f64) -> Result<Vec<f64>, String> {
    let slack = 2.0 * f64::EPSILON * low.abs().max(high.abs());
    let steps = ((high - low + slack.copysign(step)) / step).floor();
    if step == 0.0 || steps < 0.0 {
        return Err(format!("steps of {step} do not lead from {low} to {high}"));
    }
    if steps >= MAX_LEN {
        return Err(format!("it has {} values, past the limit of {MAX_LEN}", steps + 1.0));
    }
    let value = |index: usize| match low + index as f64 * step {
        last if (last - high).abs() <= slack => high,
        value => value,
    };
    Ok((0..=steps as usize).map(value).collect())
}

/// Reads the file `name`. It is of the `format` if neither a header nor its ending gives one.
pub fn read_matrix(name: &str, format: Option<SampleFormat>) -> Result<Matrix, String> {
    let mut options = ReadOptions::default();
    let array = io::read_with(name, &options).or_else(|error| {
        options.format = format.filter(|_| error.settings().contains(&"format"));
        if options.format.is_some() { io::read_with(name, &options) } else { Err(error) }
    });
    let matrix =
        array.and_then(|array| Matrix::try_from(&array).map_err(|error| error.about(name)));
    matrix.map_err(|error| error.spelled(super::spell))
}

/// The same for a vector of real numbers.
pub fn read(name: &str, format: Option<SampleFormat>) -> Result<Vec<f64>, String> {
    let matrix = read_matrix(name, format)?;
    let vector = matrix.view();
    if vector.ncols() > 1 {
        return Err(format!("{name}: it is {}, not a vector", print::shape(vector.shape())));
    }
    if vector.iter().any(|value| value.im != 0.0) {
        return Err(format!("{name}: its values must be real and finite"));
    }
    Ok(vector.iter().map(|value| value.re).collect())
}

#[test]
fn a_range_has_the_values_of_the_colon_operator() {
    let values = |text| typed(text).unwrap();
    assert_eq!(values("-1k:500:1200").unwrap(), [-1000.0, -500.0, 0.0, 500.0, 1000.0]);
    assert_eq!(values("0:0.1:0.3").unwrap(), [0.0, 0.1, 0.2, 0.3]);
    assert_eq!(values("2:-1:0").unwrap(), [2.0, 1.0, 0.0]);
    assert_eq!(values("-1:1").unwrap(), [-1.0, 0.0, 1.0]);
    assert_eq!(values("5,-3").unwrap(), [5.0, -3.0]);
    assert!(["1:0:2", "3:1:2", "0:1e-9:1"].into_iter().all(|text| values(text).is_err()));
    assert!(typed("shifts.mat:f").is_none());
}
