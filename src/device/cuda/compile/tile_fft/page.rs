//! Plans the 2-D FFT of kernels/pages.cu: the parts of a page, their passes, and their threads.

use std::sync::Arc;

use super::cost::{of_butterfly, short_runs};
use super::{Factoring, cheapest};
use crate::array::Precision;
use crate::base::error::Result;
use crate::device::cuda::{Buffer, Gpu, GpuProperties, TeamFft};

/// Each part reads the whole page. With more of them, two passes through L2 are faster.
const MAX_PARTS: usize = 4;
/// Two passes are also faster for a larger page, unless its channels are summed.
const MAX_PAGE_BYTES: usize = 320 << 10;
/// The first pass needs runs of this many samples, or its loads waste most of each sector.
const SHORTEST_RUN: usize = 4;

/// The transform of one part of a page by one thread block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PageFft {
    /// Along the samples, and along the chirps of a part.
    factorings: [Factoring; 2],
    pub parts: usize,
    pub threads: usize,
    /// Whether each thread also holds sums of powers.
    sums: bool,
}

impl PageFft {
    /// The fastest for transforms of these lengths along the samples and the chirps. `None` if no
    /// part fits in shared memory, or if a length has a prime factor that is no radix.
    pub fn new(
        properties: &GpuProperties,
        [samples, chirps]: [usize; 2],
        precision: Precision,
        sums: bool,
    ) -> Option<Self> {
        let bytes = samples.saturating_mul(chirps).saturating_mul(precision.complex().size());
        let most_bytes = MAX_PARTS * properties.max_shared_bytes_per_block;
        if bytes > if sums { most_bytes } else { MAX_PAGE_BYTES } {
            return None;
        }
        let direct = |len| {
            let mut all = Factoring::all(len, precision);
            all.retain(|each| !each.is_bluestein() && each.pairs() == 0 && !each.copies());
            all
        };
        let mut of_samples = direct(samples);
        of_samples.retain(|each| samples / each.first_radix() >= SHORTEST_RUN);
        let mut all = Vec::new();
        for parts in (1..=MAX_PARTS).filter(|&parts| chirps.is_multiple_of(parts)) {
            let of_chirps = direct(chirps / parts);
            for &first in &of_samples {
                for &second in &of_chirps {
                    let ffts = (2..=32).map(|warps| Self {
                        factorings: [first, second],
                        parts,
                        threads: warps * TeamFft::WARP,
                        sums,
                    });
                    all.extend(ffts.filter(|fft| {
                        properties.fits(fft.threads, fft.registers(), fft.shared_bytes())
                    }));
                }
            }
        }
        cheapest(all, |fft| fft.cost(properties))
    }

    fn points(&self) -> usize {
        self.factorings[0].len * self.factorings[1].len
    }

    fn sample_bytes(&self) -> usize {
        self.factorings[0].precision.complex().size()
    }

    /// From one chirp to the next in shared memory.
    fn pitch(&self) -> usize {
        self.factorings[0].padded_points() | 1
    }

    pub fn shared_bytes(&self) -> usize {
        self.pitch() * self.factorings[1].padded_points() * self.sample_bytes()
    }

    fn registers(&self) -> usize {
        let [first, second] = self.factorings;
        let last = second.last_radix();
        let cells = (self.points() / last).div_ceil(self.threads) * last;
        let of_sums = usize::from(self.sums) * cells * self.sample_bytes() / 8;
        (first.registers().max(second.registers()) + of_sums).next_multiple_of(8)
    }

    /// The blocks that a multiprocessor holds, for `__launch_bounds__`.
    pub fn min_blocks(&self, properties: &GpuProperties) -> usize {
        let by_memory = properties.max_shared_bytes_per_block / (self.shared_bytes() + 1024);
        properties.blocks_sharing_registers(self.threads, self.registers()).min(by_memory).max(1)
    }

    /// As [`TileFft::cost`](super::TileFft::cost) counts.
    fn cost(&self, properties: &GpuProperties) -> f64 {
        let of_pass = |radix: usize| {
            let tasks = self.points() / radix;
            of_butterfly(radix) * tasks.next_multiple_of(self.threads) as f64 / tasks as f64
        };
        let passes: f64 = self.factorings.iter().flat_map(Factoring::radices).map(of_pass).sum();
        let blocks = self.min_blocks(properties);
        let stalls = 1.0 + 0.5 / (blocks * blocks) as f64;
        let latency = (512.0 / (blocks * self.threads) as f64).max(1.0).sqrt();
        let run = self.factorings[0].len / self.factorings[0].first_radix();
        let loads = self.parts as f64 * (0.08 + short_runs(run * self.sample_bytes()));
        (0.5 + loads + stalls * passes) * latency
    }

    /// The last arguments of `PageFft` in kernels/pages.cu.
    pub fn c_arguments(&self) -> String {
        let [first, second] = self.factorings.map(|factoring| factoring.c_type());
        format!("{first}, {second}, {}, {}, {}", self.parts, self.pitch(), self.threads)
    }

    /// The twiddle factors along the samples, and along the chirps.
    pub fn tables(&self, gpu: &Arc<Gpu>) -> Result<[Buffer; 2]> {
        Ok([self.factorings[0].tables_on(gpu)?, self.factorings[1].tables_on(gpu)?])
    }
}
