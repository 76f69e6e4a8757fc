//! Column filters on the CPU: one task for each few columns.

use num_complex::{Complex, Complex64};

use super::{ColumnFilter, assert_shapes};
use crate::array::{AnyOutput, Float, Input, Precision, Tile, with_float, zeros};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::dsp::Constant;
use crate::dsp::workers::{Workers, Workload};

/// A tile's rows fill whole cache lines of a row-major matrix.
const TILE_COLUMNS: usize = 16;

pub(super) fn stage(
    filter: &ColumnFilter,
    factors: Option<Constant>,
    precision: Precision,
) -> Box<dyn Stage> {
    with_float!(precision, T => Box::new(CpuColumnFilter::<T> {
        removes_mean: filter.removes_mean,
        taps: filter.taps.iter().copied().map(T::of).collect(),
        factors,
        workers: Workers::new(),
    }))
}

struct CpuColumnFilter<T> {
    removes_mean: bool,
    taps: Vec<T>,
    factors: Option<Constant>,
    workers: Workers<Vec<Complex<T>>>,
}

impl<T: Float> Stage for CpuColumnFilter<T> {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { removes_mean, ref taps, ref mut factors, ref mut workers } = *self;
        let factors = factors.as_mut().map(Constant::cells);
        assert_shapes(&inputs[0], factors.as_ref(), &output);
        let [rows, columns, pages] = output.view().shape;
        let size = [rows, TILE_COLUMNS.min(columns)];
        let load = Workload {
            points: (rows * columns * pages).saturating_mul(taps.len().div_ceil(8)),
            data_bytes: 0,
            scratch_bytes: rows * size[1] * size_of::<Complex<T>>(),
        };
        let new_tile = || zeros(rows * size[1]);
        workers.fill(output, size, load, new_tile, |samples, Tile { first, mut cells }| {
            let size = [rows, cells.view().shape[1]];
            inputs[0].read_tile(first, size, samples, rows);
            for (index, column) in samples.chunks_exact_mut(rows).take(size[1]).enumerate() {
                if removes_mean {
                    remove_mean(column);
                }
                filter_in_place(taps, column);
                if let Some(factors) = &factors {
                    let own = factors.borrow_run::<T>([0, first[1] + index, 0], rows);
                    let own = own.expect("a constant is dense");
                    column.iter_mut().zip(own).for_each(|(sample, factor)| *sample *= factor);
                }
            }
            cells.write_tile([0; 3], size, samples, rows, |sample| sample);
        })
    }
}

fn remove_mean<T: Float>(column: &mut [Complex<T>]) {
    let widened = |sample: &Complex<T>| Complex64::new(sample.re.into(), sample.im.into());
    let mean = T::of_complex(column.iter().map(widened).sum::<Complex64>() / column.len() as f64);
    column.iter_mut().for_each(|sample| *sample -= mean);
}

/// From the last sample back, so that each one still finds the earlier ones unchanged.
fn filter_in_place<T: Float>(taps: &[T], column: &mut [Complex<T>]) {
    for row in (0..column.len()).rev() {
        let earlier = column[..=row].iter().rev();
        column[row] = earlier.zip(taps).map(|(sample, &tap)| sample * tap).sum();
    }
}
