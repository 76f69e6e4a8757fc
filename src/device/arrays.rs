//! Arrays that stay on a device between runs, host arrays that it reaches fast, and borrowed device
//! memory.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Array, ArrayRef, ArrayView, ArrayViewMut, Dimension, IntoDimension, ShapeBuilder};

use super::{Device, HostTransfer, Memory};
use crate::array::{
    AnyOutput, COLUMN_MAJOR, Element, ElementType, Input, Output, Plane, View, checked_bytes,
    zeroed_array,
};
use crate::base::error::{Error, Result};

/// An array of up to three axes in a device's memory. Plans read and fill it without touching the
/// host.
///
/// On the CPU it is ordinary memory, so the same code serves every device.
pub struct DeviceArray<E, D> {
    device: Device,
    memory: Memory,
    dim: D,
    view: View,
    element: PhantomData<E>,
}

/// A column-major array on the host, in memory that a GPU reads and writes at the full PCIe rate.
///
/// Ordinary memory has to be copied through such buffers first. On the CPU this is ordinary memory.
pub struct PinnedArray<E, D> {
    memory: Memory,
    dim: D,
    element: PhantomData<E>,
}

fn check_rank(shape: &[usize]) -> Result<()> {
    match shape.len() {
        0..=3 => Ok(()),
        rank => Err(Error::invalid(format!("an array on a device has at most 3 axes, not {rank}"))),
    }
}

impl Device {
    /// A column-major array of zeros on this device.
    pub fn zeros<E: Element, Shape: IntoDimension>(
        &self,
        shape: Shape,
    ) -> Result<DeviceArray<E, Shape::Dim>> {
        let dim = shape.into_dimension();
        check_rank(dim.slice())?;
        let memory = Memory::zeros(self, checked_bytes(dim.slice(), size_of::<E>())?)?;
        let shape = [0, 1, 2].map(|axis| dim.slice().get(axis).copied().unwrap_or(1));
        let view = View::interleaved(
            memory.place(),
            E::TYPE,
            shape,
            Plane::packed(memory.first(), shape, size_of::<E>(), COLUMN_MAJOR),
        );
        Ok(DeviceArray { device: self.clone(), memory, dim, view, element: PhantomData })
    }

    /// A copy of `array` on this device. Pages follow one another, and each keeps its storage
    /// order.
    pub fn upload<E: Element, D: Dimension>(
        &self,
        array: &ArrayRef<E, D>,
    ) -> Result<DeviceArray<E, D>> {
        check_rank(array.shape())?;
        let mut memory = Memory::empty(self);
        let view = HostTransfer::new(self)?.upload(array.into(), &mut memory)?.view().to_owned();
        Ok(DeviceArray {
            device: self.clone(),
            memory,
            dim: array.raw_dim(),
            view,
            element: PhantomData,
        })
    }

    /// An array of zeros on the host, pinned for this device as far as the system allows.
    pub fn pinned_zeros<E: Element, Shape: IntoDimension>(
        &self,
        shape: Shape,
    ) -> Result<PinnedArray<E, Shape::Dim>> {
        let dim = shape.into_dimension();
        let mut memory = Memory::pinned(self, checked_bytes(dim.slice(), size_of::<E>())?)?;
        memory.host_bytes_mut().fill(0);
        Ok(PinnedArray { memory, dim, element: PhantomData })
    }
}

impl<E: Element, D: Dimension> DeviceArray<E, D> {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.dim.slice()
    }

    /// The distance between neighbours along each axis, in elements.
    pub fn strides(&self) -> Vec<isize> {
        self.view.re.strides[..self.dim.ndim()]
            .iter()
            .map(|stride| stride / size_of::<E>() as isize)
            .collect()
    }

    /// The address of the first element on the device. Work on it belongs in [`Device::stream`].
    pub fn as_ptr(&self) -> *const E {
        self.memory.first().cast()
    }

    /// As [`as_ptr`](Self::as_ptr), for code that writes.
    pub fn as_mut_ptr(&mut self) -> *mut E {
        self.memory.first().cast()
    }

    /// A copy on the host, made after all work enqueued so far.
    pub fn to_host(&self) -> Result<Array<E, D>> {
        let mut array = if self.view.is_row_major() {
            // Each page is row-major: that is a column-major array with its first two axes swapped.
            let mut swapped = self.dim.clone();
            swapped.slice_mut().swap(0, 1);
            let mut array = zeroed_array(swapped)?;
            array.swap_axes(0, 1);
            array
        } else {
            zeroed_array(self.dim.clone())?
        };
        HostTransfer::new(&self.device)?.download(self.into(), Output::from(&mut array).any)?;
        Ok(array)
    }
}

impl<E: Element, D: Dimension> PinnedArray<E, D> {
    /// The elements.
    pub fn view(&self) -> ArrayView<'_, E, D> {
        // SAFETY: the memory is on the host, aligned, and holds a valid `E` for each index.
        unsafe { ArrayView::from_shape_ptr(self.dim.clone().f(), self.memory.first().cast()) }
    }

    /// The elements, to change.
    pub fn view_mut(&mut self) -> ArrayViewMut<'_, E, D> {
        // SAFETY: as in `view`, and the memory is borrowed mutably.
        unsafe { ArrayViewMut::from_shape_ptr(self.dim.clone().f(), self.memory.first().cast()) }
    }
}

impl<'a, E: Element, D> From<&'a DeviceArray<E, D>> for Input<'a> {
    fn from(array: &'a DeviceArray<E, D>) -> Self {
        // SAFETY: the view is of the array's own memory. Later writes and its release come after
        // this in the stream.
        unsafe { Self::new(array.view) }
    }
}

impl<'a, E: Element, D> From<&'a mut DeviceArray<E, D>> for Output<'a, E> {
    fn from(array: &'a mut DeviceArray<E, D>) -> Self {
        // SAFETY: the view is of the array's own memory, which is borrowed mutably.
        unsafe { Self::new(array.view) }
    }
}

impl<'a, E: Element, D> From<&'a mut DeviceArray<E, D>> for AnyOutput<'a> {
    fn from(array: &'a mut DeviceArray<E, D>) -> Self {
        Output::from(array).any
    }
}

impl<E: Element, D: Dimension> fmt::Debug for DeviceArray<E, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceArray({} {} on {})", self.view.dimensions(), E::TYPE, self.device)
    }
}

impl<E: Element, D: Dimension> fmt::Debug for PinnedArray<E, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PinnedArray({:?} {})", self.dim, E::TYPE)
    }
}

/// Where a caller's own array lies, with a type that is known at run time.
#[derive(Clone, Copy, Debug)]
pub struct Foreign<'a> {
    /// The device whose memory holds it.
    pub device: &'a Device,
    /// The type of its elements.
    pub element: ElementType,
    /// Its first element.
    pub first: *mut u8,
    /// The length of each axis.
    pub shape: &'a [usize],
    /// In elements.
    pub strides: &'a [isize],
}

impl Foreign<'_> {
    fn view(&self) -> Result<View> {
        let Self { device, element, first, shape, strides } = *self;
        if shape.len() != strides.len() || !first.addr().is_multiple_of(element.scalar.size()) {
            return Err(Error::invalid(
                "a borrowed array needs one stride for each axis, and an aligned address",
            ));
        }
        Ok(View::strided(device.place(), element, first, shape, strides))
    }

    /// The array, to read.
    ///
    /// # Safety
    /// As for [`Input::from_device_ptr`], for all of `'b`.
    pub unsafe fn input<'b>(&self) -> Result<Input<'b>> {
        // SAFETY: the caller's promise.
        self.view().map(|view| unsafe { Input::new(view) })
    }

    /// The array, to write.
    ///
    /// # Safety
    /// As for [`Output::from_device_ptr`], for all of `'b`.
    pub unsafe fn output<'b>(&self) -> Result<AnyOutput<'b>> {
        // SAFETY: the caller's promise.
        self.view().map(|view| unsafe { AnyOutput::new(view) })
    }
}

impl<'a> Input<'a> {
    /// Borrows the caller's own memory on `device`, with `strides` counted in elements.
    ///
    /// # Safety
    /// Every element lies in that device's memory. Writes to it come before the run in
    /// [`Device::stream`], and it is neither changed nor freed until the stream has passed the run.
    pub unsafe fn from_device_ptr<E: Element>(
        device: &'a Device,
        first: *const E,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let first = first.cast_mut().cast();
        // SAFETY: the caller's promise.
        unsafe { Foreign { device, element: E::TYPE, first, shape, strides }.input() }
    }
}

impl<'a, E: Element> Output<'a, E> {
    /// Borrows the caller's own memory on `device`, with `strides` counted in elements.
    ///
    /// # Safety
    /// Every element lies in that device's memory, apart from the others and from the run's inputs.
    /// Nothing else uses or frees it until [`Device::stream`] has passed the run.
    pub unsafe fn from_device_ptr(
        device: &'a Device,
        first: *mut E,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let view =
            Foreign { device, element: E::TYPE, first: first.cast(), shape, strides }.view()?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::new(view) })
    }
}
