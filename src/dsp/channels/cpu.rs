//! Work across channels on the CPU: one task for each tile of cells, with all of its channels.

use fearless_simd::{Level, Simd, dispatch};
use num_complex::{Complex, Complex64};

use super::{ChannelPasses, Sizes, along_memory, assert_places_fit};
use crate::array::{AnyOutput, Float, Input, Precision, Shape, Tile, with_float, zeros};
use crate::base::error::Result;
use crate::base::values::CellFunction;
use crate::device::stage::chunks;
use crate::dsp::workers::{Workers, Workload};

/// The cells whose powers one task sums. Their sums stay in the first-level cache.
const TILE_CELLS: usize = 1024;
/// Powers are added in the plan's precision in runs of this many, and the runs in double.
const RUN: usize = 64;
/// The weighted sums of this many cells stay in vector registers.
const LANES: usize = 32;
/// The cells whose channels one task combines.
const COMBINED_CELLS: usize = 4 * LANES;
/// Reading a cell, or one product, costs about this many times less than transforming a point.
const TERMS_FOR_A_POINT: usize = 4;

pub(super) fn passes(precision: Precision) -> Box<dyn ChannelPasses> {
    with_float!(precision, T => Box::new(CpuPasses::<T> {
        level: Level::new(),
        summers: Workers::new(),
        combiners: Workers::new(),
    }))
}

struct CpuPasses<T> {
    level: Level,
    summers: Workers<Summer<T>>,
    combiners: Workers<Combiner<T>>,
}

impl<T: Float> ChannelPasses for CpuPasses<T> {
    fn sum_powers(
        &mut self,
        maps: Input<'_>,
        kept: usize,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let (maps, output) = along_memory(maps, output);
        let Sizes { rows, columns, frames, read, .. } = Sizes::of(&maps, &output, kept);
        let height = rows.min(TILE_CELLS);
        let load = Workload {
            points: rows * columns * frames * read / TERMS_FOR_A_POINT,
            data_bytes: 0,
            scratch_bytes: 4 * TILE_CELLS * size_of::<f64>(),
        };
        let level = self.level;
        self.summers.fill(output, [height, TILE_CELLS / height], load, Summer::new, |own, tile| {
            let Tile { first: [top, left, page], mut cells } = tile;
            let [height, width, _] = cells.view().shape;
            let first = [top, left, page / kept * read + page % kept];
            let terms =
                Terms { maps, first, size: [height, width], step: kept, count: read / kept };
            dispatch!(level, simd => own.sum(simd, &terms));
            function.write_tile(&mut cells, [0; 3], terms.size, &own.cells, height);
        })
    }

    fn combine(
        &mut self,
        maps: Input<'_>,
        weights: Input<'_>,
        function: CellFunction,
        output: AnyOutput<'_>,
    ) -> Result<()> {
        let (maps, output) = along_memory(maps, output);
        let [used, written, _] = weights.view().shape;
        let Sizes { rows, columns, frames, read, .. } = Sizes::of(&maps, &output, written);
        assert!(used <= read);
        let load = Workload {
            points: (rows * columns * frames * written).saturating_mul(used) / TERMS_FOR_A_POINT,
            data_bytes: 0,
            scratch_bytes: (used + 1) * COMBINED_CELLS * size_of::<Complex<T>>(),
        };
        let (level, size) = (self.level, [COMBINED_CELLS, written]);
        // With the pages across, a tile is one run of cells in every page of a frame.
        self.combiners.fill(output.swap_axes(1, 2), size, load, Combiner::new, |own, tile| {
            let Tile { first: [top, page, column], mut cells } = tile;
            let (first, len) = ([top, column, page / written * read], cells.view().shape[0]);
            dispatch!(level, simd => own.load(simd, &maps, first, len, used));
            for index in 0..written {
                let weights = weights.borrow_run([0, index, 0], used).expect("they are dense");
                dispatch!(level, simd => own.sum(simd, weights, len));
                function.write_tile(&mut cells, [0, index, 0], [len, 1], &own.cells, 0);
            }
        })
    }

    fn gather(
        &mut self,
        maps: Input<'_>,
        channels: usize,
        places: &[[usize; 3]],
        cells: &mut [Complex64],
    ) -> Result<()> {
        assert_places_fit(&maps, channels, places, cells);
        let channels_down = maps.swap_axes(0, 2);
        for (&[row, column, frame], cells) in places.iter().zip(cells.chunks_exact_mut(channels)) {
            channels_down.read_run([frame * channels, column, row], cells);
        }
        Ok(())
    }
}

/// One tile in each of `count` pages that are `step` apart.
struct Terms<'a> {
    maps: Input<'a>,
    first: Shape,
    size: [usize; 2],
    step: usize,
    count: usize,
}

impl Terms<'_> {
    /// The index of one cell of a term in `maps`.
    fn index(&self, row: usize, column: usize, term: usize) -> Shape {
        let [top, left, page] = self.first;
        [top + row, left + column, page + term * self.step]
    }

    /// The root of a sum whose powers are out of range. `hypot` forms no squares.
    #[cold]
    fn root_out_of_range(&self, row: usize, column: usize) -> f64 {
        (0..self.count).fold(0.0, |root: f64, term| {
            let mut cell = [Complex64::ZERO];
            self.maps.read_run(self.index(row, column, term), &mut cell);
            root.hypot(cell[0].norm())
        })
    }
}

/// A worker's memory for the sums of one tile.
struct Summer<T> {
    /// A term that needs converting, and in the end the roots.
    cells: Vec<Complex<T>>,
    run: Vec<T>,
    totals: Vec<f64>,
}

impl<T: Float> Summer<T> {
    fn new() -> Result<Self> {
        Ok(Self { cells: zeros(TILE_CELLS)?, run: zeros(TILE_CELLS)?, totals: zeros(TILE_CELLS)? })
    }

    /// Leaves the roots in `cells`, column after column.
    #[inline(always)]
    fn sum(&mut self, _: impl Simd, terms: &Terms<'_>) {
        let [height, width] = terms.size;
        let len = height * width;
        let (cells, run) = (&mut self.cells[..len], &mut self.run[..len]);
        let totals = &mut self.totals[..len];
        totals.fill(0.0);
        for some_terms in chunks(terms.count, RUN) {
            run.fill(T::zero());
            for term in some_terms {
                let in_place = |column| terms.maps.borrow_run(terms.index(0, column, term), height);
                if in_place(0).is_none() {
                    terms.maps.read_tile(terms.index(0, 0, term), terms.size, cells, height);
                    add_powers(cells, run);
                    continue;
                }
                for (column, sums) in run.chunks_exact_mut(height).enumerate() {
                    add_powers(in_place(column).expect("all columns are stored alike"), sums);
                }
            }
            totals.iter_mut().zip(&*run).for_each(|(total, &sum)| *total += sum.into());
        }

        // Below this, powers that were rounded to subnormal numbers may matter.
        let least = T::min_positive_value() / T::epsilon();
        let is_out_of_range = |sum: T| (sum < least) | (sum > T::max_value());
        let mut any = false;
        for (cell, &total) in cells.iter_mut().zip(&*totals) {
            *cell = Complex::new(T::of(total).sqrt(), T::zero());
            any |= is_out_of_range(T::of(total));
        }
        if any {
            for index in (0..len).filter(|&index| is_out_of_range(T::of(totals[index]))) {
                cells[index].re = T::of(terms.root_out_of_range(index % height, index / height));
            }
        }
    }
}

#[inline(always)]
fn add_powers<T: Float>(cells: &[Complex<T>], sums: &mut [T]) {
    for (sum, cell) in sums.iter_mut().zip(cells) {
        *sum += cell.norm_sqr();
    }
}

/// A worker's memory for the weighted sums of one run of cells.
struct Combiner<T> {
    cells: [Complex<T>; COMBINED_CELLS],
    /// For each channel, the real parts and then the imaginary ones, so that products swap none.
    parts: Vec<[[T; COMBINED_CELLS]; 2]>,
}

impl<T: Float> Combiner<T> {
    fn new() -> Result<Self> {
        Ok(Self { cells: [Complex::default(); _], parts: Vec::new() })
    }

    /// Takes `len` cells from the `first` on, in `channels` pages.
    #[inline(always)]
    fn load(&mut self, _: impl Simd, maps: &Input<'_>, first: Shape, len: usize, channels: usize) {
        self.parts.resize(channels, [[T::zero(); _]; 2]);
        for (channel, [re, im]) in self.parts.iter_mut().enumerate() {
            maps.read_run([first[0], first[1], first[2] + channel], &mut self.cells[..len]);
            for (index, cell) in self.cells.iter().enumerate() {
                [re[index], im[index]] = [cell.re, cell.im];
            }
        }
    }

    /// Leaves the first `len` sums in `cells`.
    #[inline(always)]
    fn sum(&mut self, _: impl Simd, weights: &[Complex<T>], len: usize) {
        let groups = self.cells.as_chunks_mut::<LANES>().0.iter_mut().take(len.div_ceil(LANES));
        for (group, cells) in groups.enumerate() {
            let mut sums = [[T::zero(); LANES]; 2];
            for (parts, weight) in self.parts.iter().zip(weights) {
                let re = &parts[0].as_chunks::<LANES>().0[group];
                let im = &parts[1].as_chunks::<LANES>().0[group];
                for lane in 0..LANES {
                    sums[0][lane] += weight.re * re[lane] - weight.im * im[lane];
                    sums[1][lane] += weight.re * im[lane] + weight.im * re[lane];
                }
            }
            // If the compiler saw the interleaving below, it would shuffle inside the loop.
            let [re, im] = std::hint::black_box(sums);
            *cells = std::array::from_fn(|lane| Complex::new(re[lane], im[lane]));
        }
    }
}
