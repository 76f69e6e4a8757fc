//! An array of a binding's caller, on the host or on a GPU.

use std::marker::PhantomData;
use std::ops::Range;

use crate::array::{AnyArray, AnyOutput, ElementType, Input, Order};
use crate::base::error::{Error, Result};
use crate::device::{Device, Foreign};
use crate::pipeline::{DeviceChoice, Settings};

/// An array of any rank that another language has lent for `'a`.
pub struct Borrowed<'a> {
    /// The type of its elements.
    pub element: ElementType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    gpu: Option<usize>,
    device: Device,
    first: *mut u8,
    strides: Vec<isize>,
    is_read_only: bool,
    loan: PhantomData<&'a ()>,
}

// SAFETY: it only describes memory, which the loan keeps alive for any thread.
unsafe impl Sync for Borrowed<'_> {}
// SAFETY: as for `Sync`.
unsafe impl Send for Borrowed<'_> {}

impl Borrowed<'_> {
    /// `GPU` is the number of the array's device, if that is a GPU.
    ///
    /// # Safety
    /// As for [`Foreign::input`] during the loan. Unless it `is_read_only` it may be written too,
    /// and only the call's other arrays may share its memory.
    pub unsafe fn new(array: Foreign<'_>, gpu: Option<usize>, is_read_only: bool) -> Self {
        let Foreign { device, element, first, shape, strides } = array;
        Self {
            element,
            shape: shape.to_vec(),
            gpu,
            device: device.clone(),
            first,
            strides: strides.to_vec(),
            is_read_only,
            loan: PhantomData,
        }
    }

    fn foreign(&self) -> Foreign<'_> {
        let Self { element, first, .. } = *self;
        Foreign { device: &self.device, element, first, shape: &self.shape, strides: &self.strides }
    }

    /// The array to read.
    pub fn input(&self) -> Result<Input<'_>> {
        // SAFETY: the promise of `new`.
        unsafe { self.foreign().input() }
    }

    /// The array to write, if it may be written and shares no memory with itself or the `inputs`.
    pub fn output(&mut self, inputs: &[Borrowed<'_>]) -> Result<AnyOutput<'_>> {
        if self.is_read_only {
            return Err(Error::invalid("out is read-only"));
        }
        let own = self.addresses();
        let meets = |other: Range<usize>| own.start.max(other.start) < own.end.min(other.end);
        if self.overlaps_itself()
            || inputs.iter().any(|input| input.gpu == self.gpu && meets(input.addresses()))
        {
            let message = "out shares memory with an input, or its own cells overlap";
            return Err(Error::invalid(message));
        }
        // SAFETY: the promise of `new`. The elements were just found to be apart from each other
        // and from the inputs, and the array is borrowed mutably.
        unsafe { self.foreign().output() }
    }

    /// A column-major copy of an array on the host.
    pub fn to_owned(&self) -> Result<AnyArray> {
        if self.gpu.is_some() || self.shape.contains(&0) {
            return Err(Error::invalid("an array must be on the host, and must not be empty"));
        }
        let mut copy = AnyArray::zeros(self.element, &self.shape, Order::ColumnMajor)?;
        let size = self.element.size();
        let run_len = |axes: usize| self.shape[..axes].iter().product::<usize>();
        let is_dense =
            |&axis: &usize| self.shape[axis] == 1 || self.strides[axis] == run_len(axis) as isize;
        let dense_axes = (0..self.shape.len()).take_while(is_dense).count();

        let runs = copy.bytes_mut().chunks_exact_mut(run_len(dense_axes) * size);
        for (mut position, run) in runs.enumerate() {
            let mut source = self.first;
            for (len, stride) in self.shape.iter().zip(&self.strides).skip(dense_axes) {
                source = source.wrapping_offset((position % len * size) as isize * stride);
                position /= len;
            }
            // SAFETY: along the dense axes the elements are one run of host memory of that length.
            run.copy_from_slice(unsafe { std::slice::from_raw_parts(source, run.len()) });
        }
        Ok(copy)
    }

    /// From the lowest byte of any element to the highest.
    fn addresses(&self) -> Range<usize> {
        if self.shape.contains(&0) {
            return 0..0;
        }
        let size = self.element.size();
        let reaches = self
            .shape
            .iter()
            .zip(&self.strides)
            .map(|(len, stride)| (len - 1) as isize * stride * size as isize);
        let (below, above) = reaches
            .fold((0, 0), |(below, above), reach| (below + reach.min(0), above + reach.max(0)));
        self.first.addr().wrapping_add_signed(below)
            ..self.first.addr().wrapping_add_signed(above) + size
    }

    /// Whether a step along some axis fails to clear all that the shorter steps reach.
    fn overlaps_itself(&self) -> bool {
        let axes =
            self.strides.iter().map(|stride| stride.unsigned_abs()).zip(self.shape.iter().copied());
        let mut axes: Vec<_> = axes.filter(|&(_, len)| len > 1).collect();
        axes.sort_unstable();
        let extend =
            |reach, (step, len): (usize, usize)| (step > reach).then_some(reach + step * (len - 1));
        !self.shape.contains(&0) && axes.into_iter().try_fold(0, extend).is_none()
    }
}

/// All of them, to read.
pub fn as_inputs<'a>(arrays: &'a [Borrowed<'_>]) -> Result<Vec<Input<'a>>> {
    arrays.iter().map(Borrowed::input).collect()
}

/// An array on a GPU decides the device `auto`.
pub fn follow_arrays(settings: Settings, arrays: &[Borrowed<'_>]) -> Settings {
    match (settings.device, arrays.iter().find_map(|array| array.gpu)) {
        (DeviceChoice::Auto, Some(gpu)) => settings.device(DeviceChoice::Cuda(gpu)),
        _ => settings,
    }
}

/// Refuses arrays that are on another GPU than the work.
pub fn check_same_device<'a>(
    device: &Device,
    arrays: impl IntoIterator<Item = &'a Borrowed<'a>>,
) -> Result<()> {
    let is_elsewhere = |array: &&Borrowed<'_>| {
        array.gpu.is_some() && array.device.to_string() != device.to_string()
    };
    match arrays.into_iter().find(is_elsewhere) {
        Some(Borrowed { device: other, .. }) => Err(Error::invalid(format!(
            "an array is on {other}, but the work is on {device}: move one"
        ))),
        None => Ok(()),
    }
}
