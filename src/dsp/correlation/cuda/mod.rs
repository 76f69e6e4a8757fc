//! Correlation on a GPU: chooses the transform, and the kernels that carry it out.

mod by_load;
mod fused;
mod replica;
mod split;

use std::sync::Arc;

use num_complex::Complex64;

use super::segments::powers_of_two;
use super::{Correlation, CorrelationKind, Segments};
use crate::base::error::Result;
use crate::device::Device;
use crate::device::cuda::{Gpu, GpuProperties, TeamFft};
use crate::device::stage::Stage;
use crate::dsp::MAX_FFT_LEN;

/// Teams for shorter transforms would read too little of a cache line at a time.
const MIN_FFT_LEN: usize = 128;
/// What a split adds for each transformed point, in the units of [`Layout::cost`]. It is the time
/// of the point's trips through memory.
const SPLIT_COST: usize = 130;
/// With fewer threads than this, a multiprocessor stands partly idle.
const BUSY_THREADS: usize = 192;
/// A partition keeps three arrays alive during each transform, and spills with fewer registers.
const PARTITION_REGISTERS: usize = 168;

/// How a correlation is laid out on a GPU.
#[derive(Clone, Copy, Debug)]
struct Layout {
    correlation: Correlation,
    segments: Segments,
    /// If it is shorter than the segments' transform, that is split into parts of this length.
    fft: TeamFft,
    /// Whether each two pieces share their spectra: kernels/correlation_partitioned.cu.
    is_partitioned: bool,
}

pub(super) fn stage(
    correlation: Correlation,
    replica: Option<&[Complex64]>,
    device: &Device,
    gpu: &Arc<Gpu>,
) -> Result<Box<dyn Stage>> {
    let layout = Layout::choose(&gpu.properties, correlation, true);
    if layout.is_partitioned {
        let threads = correlation.rows * layout.tasks_in_row() * layout.fft.threads();
        let other = Layout::choose(&gpu.properties, correlation, false);
        return Ok(Box::new(by_load::ByLoad {
            partitioned: layout.stage(None, device, gpu)?,
            least_pages: (gpu.properties.multiprocessors * BUSY_THREADS).div_ceil(threads.max(1)),
            other: other.stage(None, device, gpu)?,
        }));
    }
    let response = replica.map(|replica| replica::response(replica, &layout)).transpose()?;
    layout.stage(response, device, gpu)
}

impl Layout {
    /// The cheapest that fits the GPU.
    fn choose(properties: &GpuProperties, correlation: Correlation, may_partition: bool) -> Self {
        let precision = correlation.precision;
        let ffts =
            powers_of_two(MIN_FFT_LEN, TeamFft::MAX_LEN).map(|len| TeamFft::new(len, precision));
        let layouts = ffts.flat_map(|fft| {
            let parts =
                split::part_counts().take_while(move |parts| parts * fft.len <= 2 * MAX_FFT_LEN);
            let cuts = parts.flat_map(move |parts| correlation.cuts(parts * fft.len));
            let partitioned = correlation.partitioned(fft.len).filter(|_| may_partition);
            let partitioned = partitioned.map(|segments| (segments, true));
            let cuts = cuts.map(|segments| (segments, false)).chain(partitioned);
            cuts.map(move |(segments, is_partitioned)| Self {
                correlation,
                segments,
                fft,
                is_partitioned,
            })
        });
        let usable = layouts.filter(|layout| {
            // Only whole transforms are summed over segments.
            (layout.splits() == 0 || layout.segments.count == 1)
                && layout.fits(properties, layout.fft.teams_in_block())
        });
        usable
            .min_by_key(Self::cost)
            .expect("every GPU fits a short transform, and any length splits")
    }

    fn splits(&self) -> usize {
        split::radices(self.segments.fft_len / self.fft.len).count()
    }

    /// About the instructions for one row: three for each level of each point, and more for each
    /// pass.
    fn cost(&self) -> usize {
        let of_fft = 3 * self.fft.len.ilog2() as usize + 6 * self.fft.passes();
        // A partition's second sum goes through shared memory, which adds a sixteenth on an H200.
        // A team of 256 threads also spills registers, which makes it a third.
        let of_sums = match self.is_partitioned {
            true => of_fft / if self.fft.threads() < 256 { 16 } else { 3 },
            false => 0,
        };
        self.points().saturating_mul(of_fft + of_sums + SPLIT_COST * self.splits())
    }

    /// The points that are transformed for one row.
    fn points(&self) -> usize {
        let Segments { fft_len, hop, count, pieces, .. } = self.segments;
        if !self.is_partitioned {
            return self.correlation.points(&self.segments);
        }
        let Correlation { block_len, first_lag, kind, .. } = self.correlation;
        // Segments whose lags meet only zeros are left out. Teams that share a block of threads all
        // take as many as the first piece.
        let skips = self.fft.teams_in_block() == 1;
        let in_block = ((block_len as i64 - first_lag).max(0) as usize).div_ceil(hop);
        let forward = |piece: usize| match kind {
            CorrelationKind::Block => {
                (2 * in_block.saturating_sub(if skips { piece } else { 0 })).min(2 * count + 1)
            }
            _ => 2 * count + 1,
        };
        ((0..pieces).step_by(2).map(forward).sum::<usize>() + pieces).saturating_mul(fft_len)
    }

    /// A task is one piece, or two that share their spectra.
    fn tasks_in_row(&self) -> usize {
        self.segments.pieces.div_ceil(1 + usize::from(self.is_partitioned))
    }

    /// For a thread: it holds two segments and their sum, or with a replica only one segment.
    fn registers(&self) -> usize {
        let wanted = self.fft.registers(if self.correlation.replica_len.is_some() { 1 } else { 3 });
        if self.is_partitioned { wanted.max(PARTITION_REGISTERS) } else { wanted }
    }

    fn shared_bytes(&self, teams: usize) -> usize {
        let second_sum = if self.is_partitioned { self.fft.len } else { 0 };
        teams * (self.fft.buffer_len() + second_sum) * self.fft.precision.complex().size()
    }

    fn fits(&self, properties: &GpuProperties, teams: usize) -> bool {
        properties.fits(teams * self.fft.threads(), self.registers(), self.shared_bytes(teams))
    }

    /// The sizes as kernels/segments.cuh takes them.
    fn blocks_type(&self) -> String {
        let Correlation { rows, block_len, first_lag, lags, kind, .. } = self.correlation;
        let Segments { hop, piece_lags, .. } = self.segments;
        let kind = match kind {
            CorrelationKind::Linear => "LINEAR",
            CorrelationKind::Block => "BLOCK",
            CorrelationKind::Circular => "CIRCULAR",
        };
        let [len, step] = [self.correlation.reference_len(), self.correlation.reference_step()];
        let sizes = format!("{rows}, {block_len}, {len}, {step}, {first_lag}, {lags}");
        format!("Blocks<{kind}, {sizes}, {hop}, {piece_lags}>")
    }

    /// A replica has `responses` of the segments' length, which the rows use in turn.
    fn stage(
        self,
        responses: Option<Vec<Complex64>>,
        device: &Device,
        gpu: &Arc<Gpu>,
    ) -> Result<Box<dyn Stage>> {
        Ok(match responses {
            _ if self.splits() > 0 => {
                Box::new(split::SplitCorrelation::new(self, responses, device, gpu)?)
            }
            Some(responses) => Box::new(replica::ReplicaCorrelation::new(self, &responses, gpu)?),
            None => Box::new(fused::FusedCorrelation::new(self, gpu)?),
        })
    }
}

#[cfg(test)]
mod tests;
