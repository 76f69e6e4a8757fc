//! Estimates a tile's time, in multiples of the time to read and write its lines once. The
//! constants were fitted to about a thousand kernels on an H100. Only the order of the estimates
//! matters.

use super::factoring::largest_prime_factor;
use super::{TileFft, Walk};
use crate::device::cuda::GpuProperties;

/// The least that L2 moves.
const SECTOR_BYTES: usize = 32;

/// Of moving runs of this many bytes, where whole cache lines cost nothing.
pub(super) fn short_runs(bytes: usize) -> f64 {
    (6.0 / bytes as f64 - 0.045).max(0.0)
}

/// Of writing runs that leave sectors partly filled.
fn partial_sectors(bytes: usize) -> f64 {
    36.0 / bytes as f64
}

/// Of one pass of this radix.
pub(super) fn of_butterfly(radix: usize) -> f64 {
    let prime = largest_prime_factor(radix).saturating_sub(5);
    0.05 + 0.01 * (radix as f64).log2() + 0.008 * prime as f64
}

impl TileFft {
    /// If a multiprocessor holds this many `blocks`.
    pub fn cost(&self, properties: &GpuProperties, blocks: usize) -> f64 {
        // Other blocks compute while one waits for memory or at a barrier.
        let stalls = 1.0 + 0.5 / (blocks * blocks) as f64;
        // Loads that are under way need room in L1, which shares its memory with the tiles.
        let fills_l1 =
            100 * blocks * self.shared_bytes() > 85 * properties.max_shared_bytes_per_block;
        let thread_bytes = (self.factoring.first_radix() * self.sample_bytes()).max(128);
        let tile_bytes = self.teams * self.factoring.points() * self.sample_bytes();
        let under_way = blocks * tile_bytes.min(self.threads * thread_bytes);
        let latency = (65536.0 / under_way as f64).max(1.0).sqrt();
        let memory =
            0.55 + self.load_cost() + self.store_cost() + if fills_l1 { 0.25 } else { 0.0 };
        (memory + stalls * self.arithmetic()) * latency + 20.0 / self.points() as f64
    }

    /// A thread with no butterfly costs as much as one that has one.
    fn arithmetic(&self) -> f64 {
        let factoring = &self.factoring;
        let of_pass = |radix: usize| {
            let tasks = factoring.points() / radix * factoring.shares(radix);
            let slots = tasks.div_ceil(self.team_threads()) * self.threads;
            of_butterfly(radix) * slots as f64 / (tasks * self.teams) as f64
        };
        let transforms = if factoring.is_bluestein() { 2 } else { 1 };
        let padding = (transforms * factoring.points()) as f64 / factoring.len as f64;
        padding * factoring.radices().map(of_pass).sum::<f64>()
    }

    fn load_cost(&self) -> f64 {
        let butterflies = self.factoring.points() / self.factoring.first_radix();
        short_runs(match self.layout.load {
            Walk::Along => butterflies.min(self.team_threads()) * self.sample_bytes(),
            Walk::Across { cell_bytes, .. } => self.teams * cell_bytes,
        })
    }

    fn store_cost(&self) -> f64 {
        let factoring = &self.factoring;
        let radix =
            if factoring.is_bluestein() { factoring.first_radix() } else { factoring.last_radix() };
        let (butterflies, threads) = (factoring.points() / radix, self.team_threads());
        let (bytes, is_whole) = match self.layout.store {
            Walk::Along => {
                let bytes = butterflies.min(threads) * self.sample_bytes();
                // A small team that needs a second turn comes back late to the sectors it began.
                (bytes, threads >= butterflies || bytes >= 256 || bytes.is_multiple_of(128))
            }
            Walk::Across { cell_bytes, is_aligned } => (self.teams * cell_bytes, is_aligned),
        };
        let is_partial = !is_whole || bytes < SECTOR_BYTES;
        short_runs(bytes) + if is_partial { partial_sectors(bytes) } else { 0.0 }
    }
}
