//! What MATLAB's functions take.

use std::convert::Infallible;

use ndarray::{ArrayBase, ArrayRef, ArrayView, ArrayViewD, Data, Dimension};

use super::dense::Dense;
use super::number::Number;
use crate::base::error::{Error, Result};
use crate::device::Device;

/// A function's first argument: an ndarray on the host, and the device to compute on.
///
/// A view or a reference converts into it, and runs on the CPU. [`on`] names another device.
#[derive(Clone, Debug)]
pub struct Argument<'a, E, D: Dimension> {
    array: ArrayView<'a, E, D>,
    device: Device,
}

/// Makes a function compute on `device`, as MATLAB's `gpuArray` does. The result comes back to the
/// host.
pub fn on<'a, E: Number, D: Dimension>(
    device: &Device,
    array: &'a ArrayRef<E, D>,
) -> Argument<'a, E, D> {
    Argument { array: array.view(), device: device.clone() }
}

impl<'a, E: Number, D: Dimension> Argument<'a, E, D> {
    pub(super) fn into_parts(self) -> Result<(Dense<'a>, Device)> {
        Ok((Dense::of(self.array.into_dyn())?, self.device))
    }
}

impl<'a, E: Number, D: Dimension> From<ArrayView<'a, E, D>> for Argument<'a, E, D> {
    fn from(array: ArrayView<'a, E, D>) -> Self {
        Self { array, device: Device::cpu() }
    }
}

impl<'a, E: Number, D: Dimension> From<&'a ArrayRef<E, D>> for Argument<'a, E, D> {
    fn from(array: &'a ArrayRef<E, D>) -> Self {
        array.view().into()
    }
}

impl<'a, E: Number, S: Data<Elem = E>, D: Dimension> From<&'a ArrayBase<S, D>>
    for Argument<'a, E, D>
{
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

/// The `y` of [`xcorr`](super::xcorr()) and [`ambgfun`](super::ambgfun()). A vector of the same
/// type as `x` converts into it, and so does `None`, which pairs `x` with itself.
#[derive(Clone, Debug)]
pub struct SecondSignal<'a, E>(Option<ArrayViewD<'a, E>>);

impl<'a, E: Number> SecondSignal<'a, E> {
    pub(super) fn into_dense(self) -> Result<Option<Dense<'a>>> {
        self.0.map(Dense::of).transpose()
    }
}

impl<E: Number> From<Option<Infallible>> for SecondSignal<'_, E> {
    fn from(_: Option<Infallible>) -> Self {
        Self(None)
    }
}

impl<'a, E: Number, D: Dimension> From<ArrayView<'a, E, D>> for SecondSignal<'a, E> {
    fn from(array: ArrayView<'a, E, D>) -> Self {
        Self(Some(array.into_dyn()))
    }
}

impl<'a, E: Number, D: Dimension> From<&'a ArrayRef<E, D>> for SecondSignal<'a, E> {
    fn from(array: &'a ArrayRef<E, D>) -> Self {
        array.view().into()
    }
}

impl<'a, E: Number, S: Data<Elem = E>, D: Dimension> From<&'a ArrayBase<S, D>>
    for SecondSignal<'a, E>
{
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

/// The axis, from 0, of MATLAB's `dim`.
pub(super) fn axis_of(dim: usize) -> Result<usize> {
    dim.checked_sub(1).ok_or_else(|| Error::invalid("dim is 0, but it counts from 1, as in MATLAB"))
}
