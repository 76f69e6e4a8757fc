//! Divides an output among threads, as tiles that do not overlap.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{AnyOutput, Shape};

/// A block of rows and columns in one page of an output.
pub(crate) struct Tile<'a> {
    /// The index of its first cell in the whole output.
    pub first: Shape,
    pub cells: AnyOutput<'a>,
}

/// An output that is cut into tiles, each of which is handed out once.
pub(crate) struct Tiles<'a> {
    output: AnyOutput<'a>,
    size: [usize; 2],
    /// The tiles down, across and through the output. They are numbered in that order.
    counts: Shape,
    taken: AtomicUsize,
}

impl<'a> AnyOutput<'a> {
    /// Tiles of `size` rows and columns. Those at the far edges may be smaller.
    pub(crate) fn into_tiles(self, size: [usize; 2]) -> Tiles<'a> {
        let [rows, columns, pages] = self.view().shape;
        let counts = [rows.div_ceil(size[0]), columns.div_ceil(size[1]), pages];
        Tiles { output: self, size, counts, taken: AtomicUsize::new(0) }
    }
}

impl Tiles<'_> {
    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    /// Up to `most` neighbouring tiles that no thread has taken yet, or `None` if all are taken.
    pub fn take(&self, most: usize) -> Option<impl Iterator<Item = Tile<'_>>> {
        let end = |start: usize| self.count().min(start.saturating_add(most));
        let advance = |start| (start < self.count()).then(|| end(start));
        let start = self.taken.fetch_update(Relaxed, Relaxed, advance).ok()?;
        // SAFETY: the counter only grows, so no other call gets any of these numbers.
        Some((start..end(start)).map(|number| unsafe { self.tile(number) }))
    }

    /// # Safety
    /// No other tile with this number is alive.
    #[inline]
    unsafe fn tile(&self, number: usize) -> Tile<'_> {
        let [down, across, _] = self.counts;
        let row = number % down * self.size[0];
        let column = number / down % across * self.size[1];
        let page = number / down / across;
        let whole = self.output.view();
        let view = whole
            .slice(0, row..whole.shape[0].min(row + self.size[0]))
            .slice(1, column..whole.shape[1].min(column + self.size[1]))
            .slice(2, page..page + 1);
        // SAFETY: this holds the output's borrow, and tiles with different numbers share no cell.
        Tile { first: [row, column, page], cells: unsafe { AnyOutput::new(view) } }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;

    #[test]
    fn each_cell_is_in_exactly_one_tile() {
        let mut cells = Array3::<f64>::from_elem((7, 5, 2), f64::NAN);
        let tiles = AnyOutput::from(&mut cells).into_tiles([3, 2]);
        let mut written = 0;
        while let Some(run) = tiles.take(4) {
            for Tile { first: [row, column, page], mut cells } in run {
                let [rows, columns, _] = cells.view().shape;
                let number =
                    |at: usize| (100 * (row + at % 3) + 10 * (column + at / 3) + page) as f64;
                cells.write_tile([0; 3], [rows, columns], &[0, 1, 2, 3, 4, 5], 3, number);
                written += rows * columns;
            }
        }
        assert_eq!(written, cells.len());
        assert_eq!(
            cells,
            Array3::from_shape_fn((7, 5, 2), |(r, c, p)| (100 * r + 10 * c + p) as f64)
        );
    }

    #[test]
    #[should_panic(expected = "element type")]
    fn cells_of_another_type_are_never_written() {
        let mut cells = Array3::<i32>::zeros((1, 1, 1));
        AnyOutput::from(&mut cells).write_run([0; 3], &[1.0f32], |cell| cell);
    }
}
