//! Sums of rows on the CPU: one task for each tile of the output.

use fearless_simd::{Level, Simd, dispatch};
use num_complex::Complex;

use super::{RowSums, Sizes};
use crate::array::{AnyOutput, Float, Input, Precision, Tile, collected, with_float, zeros};
use crate::base::error::Result;
use crate::device::stage::Stage;
use crate::dsp::workers::{Workers, Workload};

/// A tile's rows fill whole cache lines of a column-major output.
const TILE_ROWS: usize = 16;
const TILE_COLUMNS: usize = 256;
/// This many real and imaginary parts are summed together, in vector registers.
const PARTS: usize = 32;

pub(super) fn stage(sums: RowSums, precision: Precision) -> Result<Box<dyn Stage>> {
    let RowSums { starts, sources, weights, sizes } = sums;
    with_float!(precision, T => {
        let weights = collected(weights.into_iter().map(T::of_complex))?;
        let terms = Terms { starts, sources, weights, sizes };
        Ok(Box::new(CpuRowSums { terms, level: Level::new(), workers: Workers::new() }))
    })
}

struct CpuRowSums<T> {
    terms: Terms<T>,
    level: Level,
    workers: Workers<Vec<Complex<T>>>,
}

/// [`RowSums`] with its weights rounded.
struct Terms<T> {
    starts: Vec<usize>,
    sources: Vec<u32>,
    weights: Vec<Complex<T>>,
    sizes: Sizes,
}

impl<T: Float> Stage for CpuRowSums<T> {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { ref terms, level, ref mut workers } = *self;
        let Sizes { rows, columns, kept_rows, source_rows } = terms.sizes;
        terms.sizes.assert_shapes(&inputs[0], &output);
        let size = [TILE_COLUMNS.min(columns), TILE_ROWS.min(rows)];
        let load = Workload {
            points: terms.sources.len().saturating_mul(columns * output.view().shape[2]),
            data_bytes: 0,
            scratch_bytes: size[0] * size[1] * size_of::<Complex<T>>(),
        };
        let new_tile = || zeros(size[0] * size[1]);
        // A row is one run of the transposed output.
        workers.fill(output.swap_axes(0, 1), size, load, new_tile, |sums, tile| {
            let Tile { first: [left, top, page], mut cells } = tile;
            let matrix = inputs[0].borrow_run::<T>([0, 0, page], source_rows * columns);
            let matrix = matrix.expect("a page of the input is one dense run");
            let [width, height, _] = cells.view().shape;
            for (row, sums) in (top..top + height).zip(sums.chunks_exact_mut(width)) {
                if row < kept_rows {
                    cells.as_input().read_run([0, row - top, 0], sums);
                } else {
                    sums.fill(Complex::default());
                }
                dispatch!(level, simd => terms.add_row(simd, row, &matrix[left..], sums));
            }
            cells.write_tile([0; 3], [width, height], sums, width, |sum| sum);
        })
    }
}

impl<T: Float> Terms<T> {
    /// Adds a row's terms to `sums`. `matrix` starts at the column of the first of those.
    #[inline(always)]
    fn add_row(&self, _: impl Simd, row: usize, matrix: &[Complex<T>], sums: &mut [Complex<T>]) {
        let matrix: &[T] = bytemuck::cast_slice(matrix);
        let (wide, rest) = bytemuck::cast_slice_mut::<_, T>(sums).as_chunks_mut::<PARTS>();
        for (index, sums) in wide.iter_mut().enumerate() {
            self.add_parts(row, &matrix[index * PARTS..], sums);
        }
        for (index, sum) in rest.as_chunks_mut::<2>().0.iter_mut().enumerate() {
            self.add_parts(row, &matrix[wide.len() * PARTS + 2 * index..], sum);
        }
    }

    /// The weights' real and imaginary parts have a sum each, so that the loop swaps no parts.
    #[inline(always)]
    fn add_parts<const N: usize>(&self, row: usize, matrix: &[T], sums: &mut [T; N]) {
        let terms = self.starts[row]..self.starts[row + 1];
        let mut by_re = [T::zero(); N];
        let mut by_im = [T::zero(); N];
        for (&source, weight) in self.sources[terms.clone()].iter().zip(&self.weights[terms]) {
            let parts = &matrix[2 * source as usize * self.sizes.columns..][..N];
            for index in 0..N {
                by_re[index] += weight.re * parts[index];
                by_im[index] += weight.im * parts[index];
            }
        }
        // If the compiler saw the swap below, it would shuffle the parts inside the loop.
        let [by_re, by_im] = std::hint::black_box([by_re, by_im]);
        for re in (0..N).step_by(2) {
            sums[re] += by_re[re] - by_im[re + 1];
            sums[re + 1] += by_re[re + 1] + by_im[re];
        }
    }
}
