//! Hides memory's latency where the processor cannot guess what comes next.

/// Prefetches these bytes into the CPU's cache. Any address will do: a prefetch never faults.
#[inline(always)]
pub(crate) fn prefetch(first: *const u8, len: usize) {
    for line in (0..len).step_by(64).map(|offset| first.wrapping_add(offset)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, and it accesses nothing.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line.cast());
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = line;
    }
}

impl super::Plane {
    /// Prefetches a later row of a tile, for code that reads a row-major array row by row.
    #[inline(always)]
    pub(super) fn prefetch_row_below(&self, [row, column, page]: super::Shape, columns: usize) {
        const ROWS_AHEAD: usize = 16;
        // One line more, since the part need not start on a line.
        let len = (columns * self.strides[1].unsigned_abs()).min(256) + 63;
        prefetch(self.at([row + ROWS_AHEAD, column, page]), len);
    }
}
