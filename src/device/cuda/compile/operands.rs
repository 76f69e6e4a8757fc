//! Arrays as kernels take them: a value for the launch, and the C++ type that reads it. See
//! kernels/array.cuh.

use std::fmt;

use crate::array::{AnyOutput, ElementType, Input, Place, Plane, Precision, Scalar, Scaling, View};
use crate::base::values::{CellFunction, Unit};
use crate::device::cuda::{Gpu, mirror};

pub(crate) fn c_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I8 => "signed char",
        Scalar::Bool | Scalar::U8 => "unsigned char",
        Scalar::I16 => "short",
        Scalar::U16 => "unsigned short",
        Scalar::I32 => "int",
        Scalar::U32 => "unsigned",
        Scalar::I64 => "long long",
        Scalar::U64 => "unsigned long long",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}

/// How a kernel finds an element's parts, and whether a column's elements are adjacent.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Access {
    parts: &'static str,
    dense: bool,
}

impl Access {
    fn of(view: &View) -> Self {
        // A pair is moved by one instruction, which needs it aligned as a whole.
        let size = view.element.size();
        let is_aligned = view.re.first.addr().is_multiple_of(size)
            && view.re.strides.iter().all(|stride| stride.unsigned_abs().is_multiple_of(size));
        let (parts, item) = match view.element.complex {
            false => ("REAL", size),
            true if view.is_interleaved() && is_aligned => ("PAIRED", size),
            true => ("SPLIT", size / 2),
        };
        let is_dense = |plane: &Plane| plane.strides[0] == item as isize;
        Self {
            parts,
            dense: view.shape[0] == 1
                || (is_dense(&view.re) && (parts != "SPLIT" || is_dense(&view.im))),
        }
    }
}

/// Panics unless `view` lies at `place` and holds `element`. A kernel would fault, or worse.
#[track_caller]
fn assert_reachable(place: Place, view: &View, element: ElementType) {
    assert!(view.place == place, "a kernel was given an array that is not on its GPU");
    assert!(view.element == element, "a kernel was given {}, not {element}", view.element);
}

/// The address of an output of `element` that a kernel or cuFFT writes as one aligned run.
pub(crate) fn run_address(gpu: &Gpu, output: &AnyOutput<'_>, element: ElementType) -> *mut u8 {
    let view = output.view();
    assert_reachable(gpu.place(), view, element);
    assert!(view.is_one_run() && view.re.first.addr().is_multiple_of(element.size()));
    view.re.first
}

/// A [`Plane`] that is known to be on the GPU.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct GpuPlane {
    first: *mut u8,
    row_stride: isize,
    column_stride: isize,
    page_stride: isize,
}
mirror!(GpuPlane { first, row_stride, column_stride, page_stride });

impl GpuPlane {
    /// The real and the imaginary plane of `view`.
    #[track_caller]
    fn both(place: Place, view: &View, element: ElementType) -> [Self; 2] {
        assert_reachable(place, view, element);
        [view.re, view.im].map(|Plane { first, strides }| {
            let [row_stride, column_stride, page_stride] = strides;
            Self { first, row_stride, column_stride, page_stride }
        })
    }

    pub fn of_mask(gpu: &Gpu, mask: &AnyOutput<'_>) -> Self {
        Self::both(gpu.place(), mask.view(), ElementType::real(Scalar::Bool))[0]
    }

    pub fn of_reals(gpu: &Gpu, reals: &AnyOutput<'_>, precision: Precision) -> Self {
        Self::both(gpu.place(), reals.view(), ElementType::real(precision.scalar()))[0]
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Reader {
    re: GpuPlane,
    im: GpuPlane,
    scale: f64,
    offset: f64,
    rows: usize,
}
mirror!(Reader { re, im, scale, offset, rows });

impl Reader {
    /// Panics unless `input` is on this GPU.
    pub fn new(gpu: &Gpu, input: &Input<'_>) -> Self {
        let view = input.view();
        let [re, im] = GpuPlane::both(gpu.place(), view, view.element);
        let Scaling { scale, offset } = input.scaling;
        Self { re, im, scale, offset, rows: view.shape[0] }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ReaderType {
    precision: Precision,
    stored: Scalar,
    access: Access,
    scaled: bool,
    streamed: bool,
}

impl ReaderType {
    pub fn of(input: &Input<'_>, precision: Precision) -> Self {
        let stored = input.view().element.scalar;
        let scaled = input.scaling != Scaling::NONE;
        Self { precision, stored, access: Access::of(input.view()), scaled, streamed: false }
    }

    /// The same, for an array that should not push other data out of the caches.
    pub fn streamed(self) -> Self {
        Self { streamed: true, ..self }
    }

    /// One reader of each kind that kernels/array.cuh treats apart.
    #[cfg(test)]
    pub fn samples(precision: Precision) -> [Self; 3] {
        [
            (precision.scalar(), "PAIRED", true, false),
            (Scalar::U8, "SPLIT", false, true),
            (Scalar::I64, "REAL", true, true),
        ]
        .map(|(stored, parts, dense, scaled)| Self {
            precision,
            stored,
            access: Access { parts, dense },
            scaled,
            streamed: false,
        })
    }
}

impl fmt::Display for ReaderType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { precision, stored, access: Access { parts, dense }, scaled, streamed } = *self;
        write!(
            f,
            "Reader<{}, {}, {parts}, {dense}, {scaled}, {streamed}>",
            c_type(precision.scalar()),
            c_type(stored)
        )
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Writer {
    re: GpuPlane,
    im: GpuPlane,
    threshold: f64,
}
mirror!(Writer { re, im, threshold });

impl Writer {
    /// Panics unless `output` is on this GPU, and holds what `function` gives in `precision`.
    pub fn new(
        gpu: &Gpu,
        output: &AnyOutput<'_>,
        function: CellFunction,
        precision: Precision,
    ) -> Self {
        let [re, im] = GpuPlane::both(gpu.place(), output.view(), function.element(precision));
        Self { re, im, threshold: function.above.unwrap_or_default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct WriterType {
    precision: Precision,
    unit: Unit,
    is_mask: bool,
    access: Access,
    streamed: bool,
}

impl WriterType {
    pub fn of(view: &View, function: CellFunction, precision: Precision) -> Self {
        Self {
            precision,
            unit: function.unit,
            is_mask: function.above.is_some(),
            access: Access::of(view),
            streamed: false,
        }
    }

    /// The same, for an array that should not push other data out of the caches.
    pub fn streamed(self) -> Self {
        Self { streamed: true, ..self }
    }

    /// Whether it stores plain complex values, in columns that cuFFT could write.
    pub fn is_dense_complex(&self) -> bool {
        self.access == Access { parts: "PAIRED", dense: true }
    }

    /// Between them, these use every function and layout in kernels/array.cuh. The first two are
    /// complex.
    #[cfg(test)]
    pub fn samples(precision: Precision) -> [Self; 4] {
        [
            (Unit::Complex, false, "PAIRED"),
            (Unit::Complex, false, "SPLIT"),
            (Unit::Db, true, "REAL"),
            (Unit::Power, false, "REAL"),
        ]
        .map(|(unit, is_mask, parts)| Self {
            precision,
            unit,
            is_mask,
            access: Access { parts, dense: !is_mask },
            streamed: false,
        })
    }
}

impl fmt::Display for WriterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { precision, unit, is_mask, access: Access { parts, dense }, streamed } = *self;
        let function = match unit {
            Unit::Complex => "Identity",
            Unit::Magnitude => "Magnitude",
            Unit::Power => "Power",
            Unit::Db => "Db",
        };
        let function = if is_mask { format!("Above<{function}>") } else { function.into() };
        write!(
            f,
            "Writer<{}, {function}, {parts}, {dense}, {streamed}>",
            c_type(precision.scalar())
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CELL: ElementType = Precision::Single.complex();

    fn view_at(place: Place) -> View {
        View::strided(place, CELL, std::ptr::null_mut(), &[4], &[1])
    }

    #[test]
    fn only_an_array_on_the_kernels_gpu_and_of_its_type_is_taken() {
        let is_taken = |place, element| {
            std::panic::catch_unwind(|| GpuPlane::both(Place::Gpu(1), &view_at(place), element))
                .is_ok()
        };
        assert!(is_taken(Place::Gpu(1), CELL));
        assert!(!is_taken(Place::Gpu(2), CELL));
        assert!(!is_taken(Place::Host, CELL));
        assert!(!is_taken(Place::Gpu(1), ElementType::real(Scalar::F64)));
    }
}
