//! The operands that the two column transforms on a GPU share.

use super::{ColumnSource, Columns};
use crate::array::{AnyOutput, Input};
use crate::device::cuda::{Gpu, Mirrored, Reader, ReaderType, WriterType, mirror};

/// A [`ColumnSource`] as kernels/sources.cuh takes it.
pub(super) trait SourceArgument: Mirrored + 'static {
    /// Its C++ type, if the first input has this `reader`.
    fn c_type(columns: &Columns, reader: ReaderType) -> String;

    /// `columns` has this kind of source.
    fn new(gpu: &Gpu, columns: &Columns, inputs: &[Input<'_>]) -> Self;
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Matrix {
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
pub(super) struct LagProducts {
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

/// One side of the transform: its C++ type, and whether threads should run along its rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Side<Type> {
    pub c_type: Type,
    pub is_row_major: bool,
}

impl Side<ReaderType> {
    pub fn reading(columns: &Columns, input: &Input<'_>) -> Self {
        let c_type = ReaderType::of(input, columns.precision);
        Self { c_type, is_row_major: input.view().is_row_major() }
    }
}

impl Side<WriterType> {
    pub fn writing(columns: &Columns, output: &AnyOutput<'_>) -> Self {
        let c_type = WriterType::of(output.view(), columns.function, columns.precision);
        Self { c_type, is_row_major: output.view().is_row_major() }
    }
}

/// Sides that between them use every reader and writer.
#[cfg(test)]
pub(super) fn sample_sides(
    precision: crate::Precision,
) -> [(Side<ReaderType>, Side<WriterType>); 4] {
    let readers = ReaderType::samples(precision);
    let writers = WriterType::samples(precision);
    std::array::from_fn(|index| {
        let source = Side { c_type: readers[index % 3], is_row_major: index == 1 };
        let output = Side { c_type: writers[index], is_row_major: index == 2 };
        (source, output)
    })
}
