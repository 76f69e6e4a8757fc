//! Reads a whole array by its input name.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::Write;

use ndarray::{Array, Dimension};

use super::arrays::variables::Variable;
use super::encoding::{Lane, converted, joined_type, long_axes};
use super::name::{InputName, Kind, Source};
use super::{ReadOptions, Recording};
use crate::array::{AnyArray, Dimensions, Element, Order, checked_bytes, zeroed_array};
use crate::base::error::{Error, Result};
use crate::io::arrays::{choice, npy, text};

/// Reads the array that an [input name](super) refers to.
///
/// An array file keeps its shape, type and values. A recording becomes a vector, or a matrix with
/// a column for each channel, and its integers become floats within ±1.
///
/// A warning about the file, such as one of dropped samples, is printed to standard error. To
/// handle warnings yourself, call [`read_and_warn`].
pub fn read(name: impl AsRef<OsStr>) -> Result<AnyArray> {
    read_with(name, &ReadOptions::default())
}

/// [`read`], for raw dumps too.
pub fn read_with(name: impl AsRef<OsStr>, options: &ReadOptions) -> Result<AnyArray> {
    read_and_warn(name, options, |warning| {
        // If standard error is closed, there is nowhere left to report it.
        let _ = writeln!(std::io::stderr(), "warning: {warning}");
    })
}

/// [`read_with`], which hands each warning to `warn`, and prints none.
pub fn read_and_warn(
    name: impl AsRef<OsStr>,
    options: &ReadOptions,
    mut warn: impl FnMut(String),
) -> Result<AnyArray> {
    let input = InputName::parse(name.as_ref())?;
    let mut read = |source| read_source(source, options, &mut warn);
    match &input {
        InputName::One(source) => read(source),
        InputName::Parts { real, imaginary } => join(&read(real)?, &read(imaginary)?)
            .map_err(|error| error.about(name.as_ref().display())),
    }
}

/// [`read`], as an ndarray of a known type and rank.
///
/// Axes of length 1 are dropped or added as the rank needs, so MATLAB's N×1 and 1×N are vectors.
/// Values are converted to a float type `E`: rounded from double to single, and given an imaginary
/// part of zero. Any other type must be the file's.
///
/// ```
/// use ambfunc::ndarray::{Ix2, array};
/// use ambfunc::{AnyArray, io, num_complex::Complex32};
///
/// # let folder = tempfile::tempdir()?;
/// # let file = folder.path().join("golden.mat");
/// # io::write(&file, &AnyArray::from(&array![[1.0, 2.0], [3.0, 4.0]]))?;
/// let golden = io::read_as::<Complex32, Ix2>(&file)?;
/// assert_eq!(golden[[1, 0]], Complex32::new(3.0, 0.0));
/// # Ok::<(), ambfunc::Error>(())
/// ```
pub fn read_as<E: Element, D: Dimension>(name: impl AsRef<OsStr>) -> Result<Array<E, D>> {
    typed(read(&name)?).map_err(|error| error.about(name.as_ref().display()))
}

fn typed<E: Element, D: Dimension>(array: AnyArray) -> Result<Array<E, D>> {
    let stored = array.element();
    let can_convert = E::TYPE.scalar.is_float() && (E::TYPE.complex || !stored.complex);
    if stored != E::TYPE && !can_convert {
        return Err(Error::invalid(format!("it is {stored}, which {} cannot hold", E::TYPE)));
    }
    let mut shape = array.shape().to_vec();
    let rank = D::NDIM.unwrap_or(shape.len());
    while shape.len() > rank {
        let Some(axis) = shape.iter().rposition(|&len| len == 1) else {
            let shape = Dimensions(array.shape());
            return Err(Error::invalid(format!("it is {shape}, but the rank must be {rank}")));
        };
        shape.remove(axis);
    }
    shape.resize(rank, 1);

    let array = converted(Cow::Owned(array.reshape(&shape)?), E::TYPE)?;
    let view = array.view::<E>().expect("it has this type now");
    let view = view.into_dimensionality::<D>().expect("it has this rank now");
    let mut typed = zeroed_array(view.raw_dim())?;
    typed.assign(&view);
    Ok(typed)
}

fn read_source(
    source: &Source,
    options: &ReadOptions,
    warn: &mut dyn FnMut(String),
) -> Result<AnyArray> {
    if !source.is_array(options) {
        let recording = Recording::open_source(source, options)?;
        let array = recording.to_array()?;
        recording.all_warnings().into_iter().for_each(warn);
        return Ok(array);
    }
    let array = match (source.kind(), &options.shape) {
        (Kind::Npy, _) => {
            npy::Header::open(source).and_then(|(header, mut file)| header.load(&mut file))
        }
        (Kind::Text, shape) => text::read(source).and_then(|table| match shape {
            Some(shape) if long_axes(table.shape()).len() <= 1 => {
                table.into_order(Order::ColumnMajor)?.reshape(shape)
            }
            _ => Ok(table),
        }),
        (Kind::Raw, Some(shape)) => return read_dump(source, shape, options),
        _ => choice::choose(source).and_then(Variable::load),
    };
    array.map_err(|error| error.about(source))
}

fn read_dump(source: &Source, shape: &[usize], options: &ReadOptions) -> Result<AnyArray> {
    // As a vector, a file is checked against the shape's size before it is read. A pipe is checked
    // after.
    let count = checked_bytes(shape, 1).map_err(|error| error.about(source))?;
    let flat = ReadOptions { shape: Some(vec![count]), num_channels: Some(1), ..options.clone() };
    let vector = Recording::open_source(source, &flat)?.to_array()?;
    vector.reshape(shape).map_err(|error| error.about(source))
}

fn join(real: &AnyArray, imaginary: &AnyArray) -> Result<AnyArray> {
    let element = joined_type(real.element(), imaginary.element())?;
    if long_axes(real.shape()) != long_axes(imaginary.shape()) {
        let real = Dimensions(real.shape());
        let imaginary = Dimensions(imaginary.shape());
        return Err(Error::invalid(format!(
            "the real part is {real}, but the imaginary part is {imaginary}"
        )));
    }
    let mut joined = AnyArray::zeros(element, real.shape(), real.order())?;
    for (index, part) in [real, imaginary].into_iter().enumerate() {
        let part = part.in_order(real.order())?;
        Lane::all(part.element().scalar).copy(
            part.bytes(),
            Lane::part(element, index),
            joined.bytes_mut(),
        );
    }
    Ok(joined)
}
