//! Transforms the columns of a tile one by one, with RustFFT.

use std::sync::Arc;

use num_complex::Complex;
use rustfft::FftDirection;

use super::{TileWorker, Tiling};
use crate::array::{AnyOutput, Float, Input, Shape, Tile, collected, with_float, zeros};
use crate::base::error::Result;
use crate::dsp::line_fft::plan_fft;
use crate::dsp::{ColumnSource, Columns, FftEngine};

/// A tile of row-major data is this wide, so that the cache lines of each row are used whole.
const TILE_ROW_BYTES: usize = 128;
/// A tile is narrowed until it is no larger than this.
const MAX_TILE_BYTES: usize = 2 << 20;

pub(super) fn tiling(columns: &Columns) -> Result<Tiling> {
    with_float!(columns.precision, T => TileTransform::<T>::tiling(columns))
}

struct TileTransform<T: Float> {
    columns: Columns,
    weights: Option<Vec<T>>,
    fft: Arc<dyn rustfft::Fft<T>>,
    /// From one column of a tile to the next. One cache line more than a column keeps them in
    /// different sets.
    pitch: usize,
}

struct Worker<T: Float> {
    transform: Arc<TileTransform<T>>,
    tile: Vec<Complex<T>>,
    fft: Vec<Complex<T>>,
}

/// The part of `buffer` that starts on a cache line, where vector loads are fastest.
fn aligned<C>(buffer: &mut [C]) -> &mut [C] {
    let skipped = buffer.as_ptr().align_offset(64);
    &mut buffer[if skipped <= ALIGNMENT_SLACK { skipped } else { 0 }..]
}
const ALIGNMENT_SLACK: usize = 8;

impl<T: Float> TileWorker for Worker<T> {
    fn fill(&mut self, inputs: &[Input<'_>], Tile { first, cells }: Tile<'_>) {
        let Self { transform, tile, fft } = self;
        let width = cells.view().shape[1];
        let tile = &mut aligned(tile)[..width * transform.pitch];
        transform.load(inputs, first, width, tile);
        for column in tile.chunks_exact_mut(transform.pitch) {
            transform.transform(column, aligned(fft));
        }
        transform.store(tile, cells);
    }
}

impl<T: Float> TileTransform<T> {
    fn tiling(columns: &Columns) -> Result<Tiling> {
        let direction = if columns.inverse { FftDirection::Inverse } else { FftDirection::Forward };
        let line = 64 / size_of::<Complex<T>>();
        let pitch = columns.nfft.next_multiple_of(line) + line;
        let fitting = MAX_TILE_BYTES / (pitch * size_of::<Complex<T>>());
        let widest = TILE_ROW_BYTES / size_of::<Complex<T>>();
        let width = widest.min(fitting).min(columns.columns).max(1);
        let rounded = |weights: &[f64]| collected(weights.iter().map(|&weight| T::of(weight)));
        let transform = Arc::new(Self {
            columns: columns.without_weights(),
            weights: columns.weights.as_deref().map(rounded).transpose()?,
            fft: plan_fft(columns.nfft, direction)?,
            pitch,
        });
        let tile_len = width * pitch + ALIGNMENT_SLACK;
        let fft_len = transform.fft.get_inplace_scratch_len() + ALIGNMENT_SLACK;
        let new_worker = move || {
            let transform = transform.clone();
            Ok(Box::new(Worker { transform, tile: zeros(tile_len)?, fft: zeros(fft_len)? }) as _)
        };
        Ok(Tiling {
            engine: FftEngine::Rustfft,
            widths: [1, width],
            scratch_bytes: (tile_len + fft_len) * size_of::<Complex<T>>(),
            new_worker: Box::new(new_worker),
        })
    }

    fn load(
        &self,
        inputs: &[Input<'_>],
        [_, column, page]: Shape,
        width: usize,
        tile: &mut [Complex<T>],
    ) {
        let Columns { rows, columns, source, .. } = self.columns;
        match source {
            ColumnSource::Matrix { first_column, differences } => {
                // The cache line between a tile's columns has room for these.
                let rows = rows + differences;
                let start = (column + first_column) % columns;
                let before_wrap = width.min(columns - start);
                inputs[0].read_tile([0, start, page], [rows, before_wrap], tile, self.pitch);
                if before_wrap < width {
                    let rest = &mut tile[before_wrap * self.pitch..];
                    inputs[0].read_tile(
                        [0, 0, page],
                        [rows, width - before_wrap],
                        rest,
                        self.pitch,
                    );
                }
                for column in tile.chunks_exact_mut(self.pitch) {
                    for order in 1..=differences {
                        (0..rows - order)
                            .for_each(|row| column[row] = column[row + 1] - column[row]);
                    }
                }
            }
            ColumnSource::LagProducts { first_lag } => {
                let [x, y] = [0, 1].map(|index| {
                    let signal =
                        inputs[index].borrow_run::<T>([0, 0, page], inputs[index].view().shape[0]);
                    signal.expect("the signals were normalised into dense buffers")
                });
                for (lag, products) in
                    (first_lag + column as i64..).zip(tile.chunks_exact_mut(self.pitch))
                {
                    products[..rows].fill(Complex::default());
                    let x_start = usize::try_from(-lag).unwrap_or(0).min(rows);
                    let y_start = usize::try_from(lag).unwrap_or(0).min(y.len());
                    let pairs = x[x_start..].iter().zip(&y[y_start..]);
                    for (product, (x, y)) in products[x_start..].iter_mut().zip(pairs) {
                        *product = y * x.conj();
                    }
                }
            }
        }
    }

    fn transform(&self, column: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let Columns { rows, nfft, .. } = self.columns;
        if let Some(weights) = &self.weights {
            column.iter_mut().zip(weights).for_each(|(cell, &weight)| *cell = cell.scale(weight));
        }
        column[rows..nfft].fill(Complex::default());
        self.fft.process_with_scratch(&mut column[..nfft], scratch);
    }

    fn store(&self, tile: &[Complex<T>], mut cells: AnyOutput<'_>) {
        let Columns { nfft, first_bin, bins, function, .. } = self.columns;
        let width = cells.view().shape[1];
        let before_wrap = bins.min(nfft - first_bin);
        for (rows, bin) in [(0..before_wrap, first_bin), (before_wrap..bins, 0)] {
            let size = [rows.len(), width];
            function.write_tile(&mut cells, [rows.start, 0, 0], size, &tile[bin..], self.pitch);
        }
    }
}
