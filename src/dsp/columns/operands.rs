//! The operands that the column transforms on a GPU share.

use std::sync::Arc;

use super::{ColumnSource, Columns};
use crate::array::{AnyOutput, Input, View};
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu, Mirrored, Reader, ReaderType, Walk, WriterType, mirror};

/// A [`ColumnSource`] as kernels/sources.cuh takes it.
pub(crate) trait SourceArgument: Mirrored + 'static {
    /// Its C++ type, if the first input has this `reader`.
    fn c_type(columns: &Columns, reader: ReaderType) -> String;

    /// `columns` has this kind of source.
    fn new(gpu: &Gpu, columns: &Columns, inputs: &[Input<'_>]) -> Self;
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Matrix {
    cells: Reader,
    columns: usize,
    first_column: usize,
}
mirror!(Matrix { cells, columns, first_column });

impl SourceArgument for Matrix {
    fn c_type(columns: &Columns, reader: ReaderType) -> String {
        let ColumnSource::Matrix { differences, .. } = columns.source else {
            unreachable!("the stage was chosen by its source")
        };
        format!("Matrix<{reader}, {differences}>")
    }

    fn new(gpu: &Gpu, columns: &Columns, inputs: &[Input<'_>]) -> Self {
        let ColumnSource::Matrix { first_column, .. } = columns.source else {
            unreachable!("the stage was chosen by its source")
        };
        Self { cells: Reader::new(gpu, &inputs[0]), columns: columns.columns, first_column }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct LagProducts {
    x: Reader,
    y: Reader,
    first_lag: i64,
}
mirror!(LagProducts { x, y, first_lag });

impl SourceArgument for LagProducts {
    fn c_type(_: &Columns, reader: ReaderType) -> String {
        format!("LagProducts<{reader}>")
    }

    fn new(gpu: &Gpu, columns: &Columns, inputs: &[Input<'_>]) -> Self {
        let ColumnSource::LagProducts { first_lag } = columns.source else {
            unreachable!("the stage was chosen by its source")
        };
        let [x, y] = [&inputs[0], &inputs[1]];
        let reader_type = |signal| ReaderType::of(signal, columns.precision);
        assert!(reader_type(x) == reader_type(y), "one type reads both signals");
        Self { x: Reader::new(gpu, x), y: Reader::new(gpu, y), first_lag }
    }
}

/// The weights and twiddle factors of a 2-D transform. Mirrors kernels/transform.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Tables {
    first_weights: *mut u8,
    second_weights: *mut u8,
    first_fft: *mut u8,
    second_fft: *mut u8,
    between: *mut u8,
}
mirror!(Tables { first_weights, second_weights, first_fft, second_fft, between });

impl Tables {
    /// `between` has the factors that are applied between the two transforms.
    pub fn new(weights: [&Buffer; 2], ffts: &[Buffer; 2], between: Option<&Buffer>) -> Self {
        Self {
            first_weights: weights[0].first(),
            second_weights: weights[1].first(),
            first_fft: ffts[0].first(),
            second_fft: ffts[1].first(),
            between: between.map_or(std::ptr::null_mut(), Buffer::first),
        }
    }
}

/// What a transform's table of weights holds. Mirrors kernels/transform.cuh.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Weighting {
    /// The columns' own weights, if they have any.
    Own,
    /// A complex weight for each row.
    Complex,
    /// The same, followed by one for each row of the output.
    ComplexWithBins,
}

impl Columns {
    /// `Transform` of kernels/transform.cuh.
    pub(crate) fn c_type(&self, weighting: Weighting, inner_pages: usize) -> String {
        let Self { rows, columns, nfft, first_bin, bins, inverse, .. } = *self;
        let weights = match weighting {
            Weighting::Own if self.weights.is_none() => "UNWEIGHTED",
            Weighting::Own => "REAL_WEIGHTS",
            Weighting::Complex => "COMPLEX_WEIGHTS",
            Weighting::ComplexWithBins => "COMPLEX_WITH_BINS",
        };
        let sizes = format!("{rows}, {columns}, {nfft}, {first_bin}, {bins}");
        format!("Transform<{sizes}, {weights}, {inverse}, {inner_pages}>")
    }

    /// Empty if there are none.
    pub(crate) fn weights_on(&self, gpu: &Arc<Gpu>) -> Result<Buffer> {
        Buffer::of_reals(gpu, self.weights.as_deref().unwrap_or_default(), self.precision)
    }
}

/// The axis along which an array's cells lie closest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Neighbours {
    Rows,
    Columns,
    Pages,
}

/// What a kernel's speed depends on, of an array's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Storage {
    pub neighbours: Neighbours,
    cell_bytes: usize,
    /// Whether each run of neighbours starts on a 32-byte sector.
    is_aligned: bool,
}

impl Storage {
    /// Only the first `axes` are candidates for [`Neighbours`].
    fn of(view: &View, axes: usize) -> Self {
        let stride = |axis: usize| view.re.strides[axis].unsigned_abs();
        let long_axes = || (0..axes).filter(|&axis| view.shape[axis] > 1 && stride(axis) > 0);
        let closest = long_axes().min_by_key(|&axis| stride(axis)).unwrap_or(0);
        let others = long_axes().filter(|&axis| axis != closest).map(stride);
        Self {
            neighbours: [Neighbours::Rows, Neighbours::Columns, Neighbours::Pages][closest],
            cell_bytes: view.element.size(),
            is_aligned: others.chain([view.re.first.addr()]).all(|bytes| bytes % 32 == 0),
        }
    }

    pub fn with(self, neighbours: Neighbours) -> Self {
        Self { neighbours, ..self }
    }

    pub fn is_row_major(self) -> bool {
        self.neighbours == Neighbours::Columns
    }

    /// For a transform down the columns.
    pub fn walk(self) -> Walk {
        let Self { neighbours, cell_bytes, is_aligned } = self;
        match neighbours {
            Neighbours::Rows => Walk::Along,
            _ => Walk::Across { cell_bytes, is_aligned },
        }
    }
}

/// What is known only when the arrays are. A kernel is compiled for each.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Arrays {
    pub reader: ReaderType,
    pub writer: WriterType,
    pub input: Storage,
    pub output: Storage,
    /// The columns or the pages, rounded up to a power of two. Very many count alike.
    pub items: usize,
    /// The number of pages if a kernel counts through them before the columns, and otherwise 0.
    pub inner_pages: usize,
}

impl Arrays {
    const MANY: usize = 1 << 16;

    /// For transforms over the first `axes`, one or two, the `last` of which writes the output.
    pub fn of(last: &Columns, axes: usize, input: &Input<'_>, output: &AnyOutput<'_>) -> Self {
        let items: usize = output.view().shape[axes..].iter().product();
        Self {
            reader: ReaderType::of(input, last.precision),
            writer: WriterType::of(output.view(), last.function, last.precision),
            input: Storage::of(input.view(), axes + 1),
            output: Storage::of(output.view(), axes + 1),
            items: items.min(Self::MANY).next_power_of_two(),
            inner_pages: 0,
        }
    }

    /// For a transform down the columns. In a row-major array with frames last the pages are the
    /// neighbours, and then take the place of the columns. The output decides first, since
    /// scattered writes cost more than scattered reads.
    pub fn of_columns(columns: &Columns, input: &Input<'_>, output: &AnyOutput<'_>) -> Self {
        let mut arrays = Self::of(columns, 1, input, output);
        let sides = [(arrays.output, output.view()), (arrays.input, input.view())];
        let across = sides.into_iter().find(|(side, _)| side.is_row_major());
        if across.is_some_and(|(_, view)| Storage::of(view, 3).neighbours == Neighbours::Pages) {
            arrays.inner_pages = output.view().shape[2];
        }
        arrays
    }

    /// Between them, these use every reader, writer and layout of columns.
    #[cfg(test)]
    pub fn samples(precision: crate::Precision) -> [Self; 4] {
        let readers = ReaderType::samples(precision);
        let writers = WriterType::samples(precision);
        let storage = |is_row_major| Storage {
            neighbours: if is_row_major { Neighbours::Columns } else { Neighbours::Rows },
            cell_bytes: precision.complex().size(),
            is_aligned: true,
        };
        std::array::from_fn(|index| Self {
            reader: readers[index % 3],
            writer: writers[index],
            input: storage(index % 2 == 1),
            output: storage(index >= 2),
            items: Self::MANY,
            inner_pages: index / 3 * 5,
        })
    }
}

/// What a stage has prepared for each kind of arrays that it has met.
pub(crate) struct ByArrays<T>(Vec<(Arrays, T)>);

impl<T> ByArrays<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(&mut self, arrays: Arrays, prepare: impl FnOnce() -> Result<T>) -> Result<&mut T> {
        let known = self.0.iter().position(|(known, _)| *known == arrays);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push((arrays, prepare()?));
        }
        Ok(&mut self.0[index].1)
    }
}

#[test]
fn only_a_row_major_array_with_frames_last_has_inner_pages() {
    use ndarray::{Array3, ShapeBuilder};
    use num_complex::Complex32;

    let columns = Columns::plain(8, 6, 8, crate::Precision::Single);
    let mut output = Array3::<Complex32>::zeros((8, 6, 5).f());
    let frames_last = Array3::<Complex32>::zeros((8, 6, 5));
    let frames_first = Array3::<Complex32>::zeros((5, 8, 6)).permuted_axes([1, 2, 0]);
    for (input, inner_pages) in [(frames_last, 5), (frames_first, 0), (output.clone(), 0)] {
        let arrays = Arrays::of_columns(&columns, &(&input).into(), &(&mut output).into());
        assert_eq!(arrays.inner_pages, inner_pages);
    }
}
