//! Plans the FFT of any length in kernels/tile_fft.cuh: its passes, and the shape of its tile.

mod cost;
mod factoring;
mod page;

use std::sync::Arc;

use factoring::Factoring;
pub(crate) use page::PageFft;

use crate::array::Precision;
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu, GpuProperties, TeamFft, c_type};

/// Shared memory serves this many bytes at once, if they lie in different banks.
const BANK_BYTES: usize = 128;
/// No GPU has the shared memory for a longer line.
const MAX_LEN: usize = 1 << 15;

/// Which way neighbouring threads go, on one side of a transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Walk {
    /// Along a line.
    Along,
    /// From line to line, in an array with cells of this size. `is_aligned` says that each of its
    /// rows starts on a 32-byte sector.
    Across { cell_bytes: usize, is_aligned: bool },
}

impl Walk {
    fn is_across(self) -> bool {
        self != Self::Along
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TileLayout {
    pub load: Walk,
    pub store: Walk,
}

impl TileLayout {
    pub const ALONG: Self = Self { load: Walk::Along, store: Walk::Along };
}

/// The transforms of `teams` lines by one thread block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TileFft {
    factoring: Factoring,
    layout: TileLayout,
    /// A power of two.
    pub teams: usize,
    threads: usize,
}

impl TileFft {
    /// The fastest for this many `lines`, or `None` if a line does not fit in shared memory. The
    /// number of lines does not change the results.
    pub fn new(
        properties: &GpuProperties,
        len: usize,
        precision: Precision,
        layout: TileLayout,
        lines: usize,
    ) -> Option<Self> {
        let all = Self::all(properties, len, precision, layout);
        let alone = |fft: &Self| fft.cost(properties, fft.min_blocks(properties));
        let factoring = cheapest(all.iter().copied(), alone)?.factoring;
        // A few lines go into small tiles, so that they do not leave most of the GPU idle.
        let time = |fft: &Self| {
            let tiles = lines.div_ceil(fft.teams).max(properties.multiprocessors);
            alone(fft) * tiles as f64 * fft.teams as f64
        };
        cheapest(all.into_iter().filter(|fft| fft.factoring == factoring), time)
    }

    /// Whether a line fits in shared memory in every layout.
    pub fn exists(properties: &GpuProperties, len: usize, precision: Precision) -> bool {
        let store = Walk::Across { cell_bytes: 1, is_aligned: true };
        !Self::all(properties, len, precision, TileLayout { store, ..TileLayout::ALONG }).is_empty()
    }

    /// Every choice of passes and tile that the GPU has room for.
    pub fn all(
        properties: &GpuProperties,
        len: usize,
        precision: Precision,
        layout: TileLayout,
    ) -> Vec<Self> {
        let mut all = Vec::new();
        if len > MAX_LEN {
            return all;
        }
        for factoring in Factoring::all(len, precision) {
            // Only a trip through shared memory can change the layout.
            if factoring.radices().len() == 1 && layout.load.is_across() != layout.store.is_across()
            {
                continue;
            }
            for warps in 2..=32 {
                let threads = warps * TeamFft::WARP;
                let tiles = (0..=threads.ilog2()).map(|bits| Self {
                    factoring,
                    layout,
                    teams: 1 << bits,
                    threads,
                });
                all.extend(tiles.filter(|fft| {
                    fft.team_threads() <= factoring.points().max(TeamFft::WARP * 2)
                        && fft.fits(properties)
                }));
            }
        }
        all
    }

    fn fits(&self, properties: &GpuProperties) -> bool {
        /// Left for the kernel's own variables.
        const SPARE_BYTES: usize = 64;
        properties.fits(self.threads, self.registers(), self.shared_bytes() + SPARE_BYTES)
    }

    /// In a block. They are whole warps, at least two.
    pub fn threads(&self) -> usize {
        self.threads
    }

    fn team_threads(&self) -> usize {
        self.threads / self.teams
    }

    pub fn registers(&self) -> usize {
        self.factoring.registers()
    }

    fn sample_bytes(&self) -> usize {
        self.factoring.precision.complex().size()
    }

    /// The points of the whole tile.
    pub fn points(&self) -> usize {
        self.teams * self.factoring.len
    }

    /// From one team's buffer in shared memory to the next.
    fn pitch(&self) -> usize {
        let (first, len) = (self.factoring.first_radix(), self.factoring.padded_points());
        if !(self.layout.load.is_across() || self.layout.store.is_across() || first == 1) {
            return len;
        }
        // The threads that are served at once belong to several teams. An odd multiple of a team's
        // share of the banks keeps them apart.
        let share = (BANK_BYTES / self.sample_bytes()).div_ceil(self.teams);
        (len.div_ceil(share) | 1) * share
    }

    pub fn shared_bytes(&self) -> usize {
        match self.factoring.radices().len() {
            1 => 0,
            _ => self.teams * self.pitch() * self.sample_bytes(),
        }
    }

    /// The blocks that a multiprocessor holds, for `__launch_bounds__`.
    pub fn min_blocks(&self, properties: &GpuProperties) -> usize {
        let by_memory = properties.max_shared_bytes_per_block / (self.shared_bytes() + 1024);
        properties.blocks_sharing_registers(self.threads, self.registers()).min(by_memory).max(1)
    }

    pub fn c_type(&self) -> String {
        let Self { factoring, layout, teams, .. } = *self;
        format!(
            "TileFft<{}, {}, {}, {}, {teams}, {}, {}, {}, {}>",
            c_type(factoring.precision.scalar()),
            factoring.len,
            factoring.c_type(),
            factoring.pairs(),
            self.team_threads(),
            self.pitch(),
            layout.load.is_across(),
            layout.store.is_across(),
        )
    }

    pub fn tables(&self, gpu: &Arc<Gpu>) -> Result<Buffer> {
        self.factoring.tables_on(gpu)
    }
}

/// The first of the choices with the least `cost`.
pub(crate) fn cheapest<T>(
    choices: impl IntoIterator<Item = T>,
    cost: impl Fn(&T) -> f64,
) -> Option<T> {
    let costed = choices.into_iter().map(|choice| (cost(&choice), choice));
    costed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}
