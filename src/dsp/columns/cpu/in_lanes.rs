//! Transforms the columns of a tile together, one in each lane of the processor's vectors.

use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};
use num_complex::Complex;

use super::runs::Runs;
use super::{TileWorker, Tiling};
use crate::array::{AnyOutput, Float, Input, Scaling, Shape, Tile, collected, with_float};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::dsp::lane_fft::{self, LaneFft};
use crate::dsp::vector_fft::{MAX_LANES, Pack, vectorized};
use crate::dsp::{ColumnSource, Columns, FftEngine};

/// Fewer columns leave most lanes of the widest vectors empty.
const MIN_COLUMNS: usize = MAX_LANES / 2;
/// Larger tiles leave the caches, and a column by itself does not.
const MAX_PACKS: usize = 1 << 17;
/// Arrays that need converting pass through a buffer of this many rows.
const STAGED_ROWS: usize = 64;

/// `None` if the columns are too few or too long for this, or are not a matrix's.
pub(super) fn tiling(level: Level, columns: &Columns) -> Result<Option<Tiling>> {
    with_float!(columns.precision, T => {
        dispatch!(level, simd => Plan::<_, T>::tiling(simd, columns))
    })
}

struct Plan<S: Simd, T: Float> {
    simd: S,
    /// Without its weights.
    columns: Columns,
    first_column: usize,
    differences: usize,
    weights: Vec<T>,
    fft: LaneFft<S, T>,
    /// Where the transform leaves each row of the output. Spare ones follow, for the last step of a
    /// transposition.
    places: Vec<u32>,
}

struct Worker<S: Simd, T: Float> {
    plan: Arc<Plan<S, T>>,
    packs: Vec<Pack<S, T>>,
    scratch: Vec<Pack<S, T>>,
    staged: Vec<Complex<T>>,
}

impl<S: Simd, T: Float> Plan<S, T> {
    const LANES: usize = Pack::<S, T>::LANES;

    #[inline(never)]
    fn tiling(simd: S, columns: &Columns) -> Result<Option<Tiling>> {
        let Columns { nfft, first_bin, bins, inverse, .. } = *columns;
        let ColumnSource::Matrix { first_column, differences } = columns.source else {
            return Ok(None);
        };
        if columns.columns < MIN_COLUMNS || nfft > MAX_PACKS {
            return Ok(None);
        }
        let lens = [nfft + differences + MAX_LANES, lane_fft::scratch_len(nfft)];
        if lens[0] + lens[1] > MAX_PACKS {
            return Ok(None);
        }
        let fft = LaneFft::new(simd, nfft)?;
        // The inverse transform has the forward one's bins in reverse.
        let place = |row: usize| {
            let bin = (first_bin + row) % nfft;
            fft.places()[if inverse { (nfft - bin) % nfft } else { bin }]
        };
        let weights = columns.weights.as_deref().unwrap_or_default();
        let plan = Arc::new(Self {
            simd,
            columns: columns.without_weights(),
            first_column,
            differences,
            weights: collected(weights.iter().map(|&weight| T::of(weight)))?,
            places: collected((0..bins + MAX_LANES).map(place))?,
            fft,
        });
        let new_worker = move || {
            let zeros =
                |len| collected(std::iter::repeat_n(Pack::splat(simd, Complex::default()), len));
            let (packs, scratch) = (zeros(lens[0])?, zeros(lens[1])?);
            let staged = vec![Complex::default(); STAGED_ROWS * Self::LANES];
            Ok(Box::new(Worker { plan: plan.clone(), packs, scratch, staged }) as _)
        };
        Ok(Some(Tiling {
            engine: FftEngine::Fused,
            widths: [Self::LANES; 2],
            scratch_bytes: (lens[0] + lens[1]) * size_of::<Pack<S, T>>(),
            new_worker: Box::new(new_worker),
        }))
    }

    /// The differences, the weights and the padding.
    fn prepare(&self, packs: &mut [Pack<S, T>]) {
        let Columns { rows, nfft, .. } = self.columns;
        vectorized!(self.simd, {
            for spare in (0..self.differences).rev() {
                for row in 0..rows + spare {
                    packs[row] = packs[row + 1] - packs[row];
                }
            }
            for (pack, &weight) in packs.iter_mut().zip(&self.weights) {
                *pack = pack.scaled(weight);
            }
            packs[rows..nfft].fill(Pack::splat(self.simd, Complex::default()));
        });
    }
}

impl<S: Simd, T: Float> TileWorker for Worker<S, T> {
    fn fill(&mut self, inputs: &[Input<'_>], Tile { first, cells }: Tile<'_>) {
        self.load(&inputs[0], first, cells.view().shape[1]);
        self.plan.prepare(&mut self.packs);
        self.plan.fft.transform(&mut self.packs[..self.plan.columns.nfft], &mut self.scratch);
        self.store(cells);
    }
}

impl<S: Simd, T: Float> Worker<S, T> {
    const LANES: usize = Pack::<S, T>::LANES;

    /// Lanes past `width` get values that mean nothing.
    fn load(&mut self, input: &Input<'_>, [_, column, page]: Shape, width: usize) {
        let Self { plan, packs, staged, .. } = self;
        let Columns { rows, columns, .. } = plan.columns;
        let rows = rows + plan.differences;
        let start = (column + plan.first_column) % columns;
        let before_wrap = width.min(columns - start);
        let runs = Runs::in_place(input.view(), [0, start, page], rows, Self::LANES)
            .filter(|_| input.scaling == Scaling::NONE && before_wrap == width);
        let in_place = runs.map_or(0, |runs| runs.rows);
        if let Some(runs) = runs {
            runs.load(plan.simd, &mut packs[..in_place]);
        }

        let are_rows = input.view().is_row_major();
        for top in (in_place..rows).step_by(STAGED_ROWS) {
            let len = STAGED_ROWS.min(rows - top);
            for (lanes, column) in [(0..before_wrap, start), (before_wrap..width, 0)] {
                if lanes.is_empty() {
                    continue;
                }
                if are_rows {
                    let (size, tile) = ([lanes.len(), len], &mut staged[lanes.start..]);
                    input.swap_axes(0, 1).read_tile([column, top, page], size, tile, Self::LANES);
                } else {
                    let tile = &mut staged[lanes.start * STAGED_ROWS..];
                    input.read_tile([top, column, page], [len, lanes.len()], tile, STAGED_ROWS);
                }
            }
            let packs = &mut packs[top..][..len.next_multiple_of(Self::LANES / 2)];
            Runs::of_buffer(staged, are_rows, Self::LANES).load(plan.simd, packs);
        }
    }

    fn store(&mut self, mut cells: AnyOutput<'_>) {
        let Self { plan, packs, staged, .. } = self;
        let function = plan.columns.function;
        let [rows, width, _] = cells.view().shape;
        let runs = Runs::in_place(cells.view(), [0; 3], rows, Self::LANES)
            .filter(|_| function == Unit::Complex.into());
        let in_place = runs.map_or(0, |runs| runs.rows);
        if let Some(runs) = runs {
            // SAFETY: `cells` is borrowed mutably.
            unsafe { runs.store(plan.simd, packs, &plan.places[..in_place]) };
        }

        let are_rows = cells.view().is_row_major();
        for top in (in_place..rows).step_by(STAGED_ROWS) {
            let len = STAGED_ROWS.min(rows - top);
            let places = &plan.places[top..][..len.next_multiple_of(Self::LANES / 2)];
            // SAFETY: the runs are a buffer's.
            unsafe {
                Runs::of_buffer(staged, are_rows, Self::LANES).store(plan.simd, packs, places)
            };
            if are_rows {
                let mut turned = cells.reborrow().swap_axes(0, 1);
                function.write_tile(&mut turned, [0, top, 0], [width, len], staged, Self::LANES);
            } else {
                function.write_tile(&mut cells, [top, 0, 0], [len, width], staged, STAGED_ROWS);
            }
        }
    }
}
