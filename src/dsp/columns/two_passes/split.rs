//! The geometry of a transform in two passes: its tiles, its groups and the layout of a slot.

use crate::array::Precision;
use crate::device::cuda::{GpuProperties, TileFft, TileLayout, Walk, cheapest};
use crate::dsp::columns::operands::{Neighbours, Storage};

const CACHE_LINE_BYTES: usize = 128;
/// Small items are grouped up to this size, so that tiles are full.
const LEAST_GROUP_BYTES: usize = 256 << 10;
/// Items that are neighbours in memory are grouped up to this size, for long runs.
const MOST_GROUP_BYTES: usize = 8 << 20;
/// Drawing a ticket and waiting for a slot take about as long as moving this many points.
const POINTS_OF_A_TICKET: f64 = 400.0;

/// An item is a matrix whose columns are the first pass's lines. The second pass writes the columns
/// of another. Items are the pages of both.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    pub(super) ffts: [TileFft; 2],
    /// In an item, for each pass. A line of one pass has a point in the slot for each line of the
    /// other.
    pub lines: [usize; 2],
    /// In a group.
    pub(super) items: usize,
    /// For each pass, whether neighbouring lines are those of neighbouring items.
    items_first: [bool; 2],
    pub(super) precision: Precision,
}

/// Where a group's points lie in its slot, in points.
struct Slot {
    item_stride: usize,
    line_strides: [usize; 2],
    len: usize,
}

impl Split {
    /// For transforms of `lens` points, on about `all_items` items. `None` if either is too long.
    pub fn new(
        properties: &GpuProperties,
        lens: [usize; 2],
        lines: [usize; 2],
        precision: Precision,
        [input, output]: [Storage; 2],
        all_items: usize,
    ) -> Option<Self> {
        let items_first = [input, output].map(|side| side.neighbours == Neighbours::Pages);
        let cell_bytes = precision.complex().size();
        let across = Walk::Across { cell_bytes, is_aligned: true };
        let (into_slot, out_of_slot) = match items_first {
            [true, true] => (across, across),
            [false, true] => (across, Walk::Along),
            [_, false] => (Walk::Along, across),
        };
        let layouts = [
            TileLayout { load: input.walk(), store: into_slot },
            TileLayout { load: out_of_slot, store: output.walk() },
        ];
        let item_bytes = lines[0].saturating_mul(lines[1] * cell_bytes);
        let items = match items_first {
            [false, false] => LEAST_GROUP_BYTES.div_ceil(item_bytes),
            _ => 1 << (MOST_GROUP_BYTES / item_bytes).clamp(4, 32).ilog2(),
        };
        let items = items.min(all_items.next_power_of_two());

        let all = [0, 1].map(|pass| TileFft::all(properties, lens[pass], precision, layouts[pass]));
        let with_threads = |threads: usize| {
            let [first, second] = all.each_ref().map(|all| {
                let cost = |fft: &TileFft| pass_cost(properties, fft, fft.min_blocks(properties));
                cheapest(all.iter().copied().filter(|fft| fft.threads() == threads), cost)
            });
            Some(Self { ffts: [first?, second?], lines, items, items_first, precision })
        };
        let splits = (64..=properties.max_threads_per_block).step_by(32).filter_map(with_threads);
        cheapest(splits, |split| split.cost(properties))
    }

    /// As [`TileFft::cost`] counts.
    pub fn cost(&self, properties: &GpuProperties) -> f64 {
        let blocks = self.min_blocks(properties);
        self.ffts.iter().map(|fft| pass_cost(properties, fft, blocks)).sum()
    }

    pub(super) fn threads(&self) -> usize {
        self.ffts[0].threads()
    }

    pub fn shared_bytes(&self) -> usize {
        self.ffts[0].shared_bytes().max(self.ffts[1].shared_bytes())
    }

    pub(super) fn min_blocks(&self, properties: &GpuProperties) -> usize {
        self.ffts[0].min_blocks(properties).min(self.ffts[1].min_blocks(properties))
    }

    /// Whether the points of a second line are neighbours in a slot. Otherwise the lines are.
    pub fn keeps_rows_together(&self) -> bool {
        self.items_first == [false, true]
    }

    fn points_in_cache_line(&self) -> usize {
        CACHE_LINE_BYTES / self.precision.complex().size()
    }

    /// An item's lines as a pass counts them. Those in a slot start on a cache line.
    fn padded_lines(&self, pass: usize) -> usize {
        let is_padded =
            pass == 1 && !self.items_first[1] && self.lines[1] > 4 * self.points_in_cache_line();
        self.lines[pass].next_multiple_of(if is_padded { self.points_in_cache_line() } else { 1 })
    }

    /// Of a pass over a group.
    pub(super) fn tiles(&self, pass: usize) -> usize {
        (self.items * self.padded_lines(pass)).div_ceil(self.ffts[pass].teams)
    }

    fn slot(&self) -> Slot {
        let [first, second] = self.lines;
        let row =
            (self.tiles(1) * self.ffts[1].teams).next_multiple_of(self.points_in_cache_line());
        let (item_stride, line_strides, len) = match self.items_first {
            [true, true] => (1, [row, self.items], row * first),
            [_, false] => (self.padded_lines(1), [row, 1], row * first),
            [false, true] => {
                let row = first.next_multiple_of(self.points_in_cache_line());
                (row * second, [1, row], row * second * self.items)
            }
        };
        Slot { item_stride, line_strides, len }
    }

    pub(super) fn slot_bytes(&self) -> usize {
        self.slot().len * self.precision.complex().size()
    }

    /// The template arguments of `transform_in_two_passes` from `First` to `DISCARDS`.
    pub(super) fn c_arguments(&self) -> String {
        let Slot { item_stride, line_strides, len } = self.slot();
        let [first, second] = [0, 1].map(|pass| {
            format!(
                "Lines<{}, {}, {}, {}, {}, {}>",
                self.ffts[pass].c_type(),
                self.items,
                self.lines[pass],
                self.padded_lines(pass),
                self.items_first[pass],
                line_strides[pass]
            )
        });
        let discards = !self.keeps_rows_together()
            && self.ffts[1].teams.is_multiple_of(self.points_in_cache_line());
        format!("{first}, {second}, {item_stride}, {len}, {discards}")
    }
}

fn pass_cost(properties: &GpuProperties, fft: &TileFft, blocks: usize) -> f64 {
    fft.cost(properties, blocks) + POINTS_OF_A_TICKET / fft.points() as f64
}
