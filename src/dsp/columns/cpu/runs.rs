//! Moves a tile between runs of complex numbers in memory and packs with one column in each lane.

use std::marker::PhantomData;

use fearless_simd::{Simd, SimdBase};
use num_complex::Complex;

use crate::array::{Float, Place, Shape, View, prefetch};
use crate::dsp::vector_fft::{MAX_LANES, Pack, Vector, transposed, vectorized};

/// The processor does not guess addresses in so many runs at once, so later rows are prefetched.
const ROWS_AHEAD: isize = 16;
/// With fewer rows than this, the next tile is prefetched.
const SHORT_COLUMN: usize = 128;

/// Some rows of as many columns as a pack has lanes. Either each row is a run or each column is.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a, T> {
    first: *mut T,
    /// From one run to the next, in real numbers.
    pitch: isize,
    pub are_rows: bool,
    pub rows: usize,
    lanes: usize,
    /// From a cell to the one that is fetched with it, in bytes. It is 0 for none.
    ahead: isize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: Float> Runs<'a, T> {
    /// The first rows of a tile of `view`, as many of `rows` as are whole steps of a transposition.
    /// `None` if they are not stored as runs of `Complex<T>`.
    pub fn in_place(view: &'a View, first: Shape, rows: usize, lanes: usize) -> Option<Self> {
        let size = size_of::<Complex<T>>() as isize;
        let [down, across, _] = view.re.strides;
        let are_rows = across == size;
        let is_native = view.place == Place::Host
            && view.element == T::PRECISION.complex()
            && view.is_interleaved()
            && (are_rows || down == size)
            && first[1] + lanes <= view.shape[1];
        is_native.then(|| {
            view.assert_holds_on_host(first, [rows, lanes]);
            Self {
                first: view.re.at(first).cast(),
                pitch: if are_rows { down } else { across } / size_of::<T>() as isize,
                are_rows,
                rows: if are_rows { rows } else { rows - rows % (lanes / 2) },
                lanes,
                ahead: match rows {
                    _ if are_rows => ROWS_AHEAD * down,
                    ..SHORT_COLUMN => lanes as isize * across,
                    _ => 2 * ROWS_AHEAD * down,
                },
                borrow: PhantomData,
            }
        })
    }

    /// All of `buffer`, which holds a multiple of `lanes` rows.
    pub fn of_buffer(buffer: &'a mut [Complex<T>], are_rows: bool, lanes: usize) -> Self {
        let rows = buffer.len() / lanes;
        assert!(rows.is_multiple_of(lanes));
        let pitch = 2 * if are_rows { lanes } else { rows } as isize;
        let first = buffer.as_mut_ptr().cast();
        Self { first, pitch, are_rows, rows, lanes, ahead: 0, borrow: PhantomData }
    }

    /// Where a vector's worth of real numbers starts.
    #[inline(always)]
    fn at(&self, run: usize, offset: usize) -> *mut T {
        let at = self.first.wrapping_offset(run as isize * self.pitch).wrapping_add(offset);
        if self.ahead != 0 {
            prefetch(at.cast::<u8>().wrapping_offset(self.ahead), 1);
        }
        at
    }

    /// The rows that are moved at once. Panics unless `rows` are whole steps that it holds.
    #[inline(always)]
    fn step<S: Simd>(&self, rows: usize) -> usize {
        let step = if self.are_rows { 1 } else { Pack::<S, T>::LANES / 2 };
        assert!(
            self.lanes == Pack::<S, T>::LANES && rows <= self.rows && rows.is_multiple_of(step)
        );
        step
    }

    /// Fills `packs` from the first rows.
    #[inline(never)]
    pub fn load<S: Simd>(self, simd: S, packs: &mut [Pack<S, T>]) {
        vectorized!(simd, {
            let lanes = Pack::<S, T>::LANES;
            self.step::<S>(packs.len());
            macro_rules! vector {
                ($run:expr, $offset:expr) => {{
                    let at = self.at($run, $offset);
                    // SAFETY: `step` has checked that the rows and the lanes lie in the runs.
                    Vector::<S, T>::from_slice(simd, unsafe {
                        std::slice::from_raw_parts(at, lanes)
                    })
                }};
            }
            if self.are_rows {
                for (row, pack) in packs.iter_mut().enumerate() {
                    let (re, im) = vector!(row, 0).deinterleave(vector!(row, lanes));
                    *pack = Pack { re, im };
                }
                return;
            }
            for (step, packs) in packs.chunks_exact_mut(lanes / 2).enumerate() {
                let mut square = [packs[0].re; MAX_LANES];
                for (column, vector) in square[..lanes].iter_mut().enumerate() {
                    *vector = vector!(column, step * lanes);
                }
                let square = transposed::<S, T>(square);
                for row in 0..lanes / 2 {
                    packs[row] = Pack { re: square[2 * row], im: square[2 * row + 1] };
                }
            }
        });
    }

    /// Sets the first rows to the packs at `places`.
    ///
    /// # Safety
    /// The runs are those of a buffer, or of an output that the caller has borrowed mutably.
    #[inline(never)]
    pub unsafe fn store<S: Simd>(self, simd: S, packs: &[Pack<S, T>], places: &[u32]) {
        vectorized!(simd, {
            let lanes = Pack::<S, T>::LANES;
            self.step::<S>(places.len());
            macro_rules! cells {
                ($run:expr, $offset:expr) => {
                    // SAFETY: `step` has checked that the rows and the lanes lie in the runs,
                    // and the caller may write them.
                    unsafe { std::slice::from_raw_parts_mut(self.at($run, $offset), lanes) }
                };
            }
            if self.are_rows {
                for (row, &place) in places.iter().enumerate() {
                    let Pack { re, im } = packs[place as usize];
                    let (low, high) = re.interleave(im);
                    low.store_slice(cells!(row, 0));
                    high.store_slice(cells!(row, lanes));
                }
                return;
            }
            for (step, places) in places.chunks_exact(lanes / 2).enumerate() {
                let mut square = [packs[0].re; MAX_LANES];
                for row in 0..lanes / 2 {
                    let Pack { re, im } = packs[places[row] as usize];
                    [square[2 * row], square[2 * row + 1]] = [re, im];
                }
                let square = transposed::<S, T>(square);
                for (column, vector) in square[..lanes].iter().enumerate() {
                    vector.store_slice(cells!(column, step * lanes));
                }
            }
        });
    }
}
