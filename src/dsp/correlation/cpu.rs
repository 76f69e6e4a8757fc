//! Summed overlap-save on the CPU: one task for each block, in the widest vectors that the
//! processor has.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use num_complex::{Complex, Complex64};

use super::segments::powers_of_two;
use super::{Correlation, CorrelationKind, Segments};
use crate::array::{AnyOutput, Float, Input, Tile, collected, with_float, zeros};
use crate::base::error::Result;
use crate::device::stage::{Stage, chunks};
use crate::dsp::vector_fft::{Pack, VectorFft};
use crate::dsp::workers::{Workers, Workload};
use crate::dsp::{MAX_FFT_LEN, read_padded};

pub(super) fn stage(
    correlation: Correlation,
    replica: Option<&[Complex64]>,
) -> Result<Box<dyn Stage>> {
    stage_at(Level::new(), correlation, replica)
}

fn stage_at(
    level: Level,
    correlation: Correlation,
    replica: Option<&[Complex64]>,
) -> Result<Box<dyn Stage>> {
    with_float!(correlation.precision, T => {
        dispatch!(level, simd => CpuCorrelation::<_, T>::boxed(simd, correlation, replica))
    })
}

/// The cheapest way to cut a block.
pub(super) fn segments(correlation: &Correlation, min_len: usize) -> Segments {
    let cost = |segments: &Segments| {
        // A transform's three buffers leave the first-level cache past 8 KiB each, and the second
        // past 128 KiB.
        let bytes = segments.fft_len * correlation.precision.complex().size();
        let cache_misses = [8 << 10, 128 << 10].iter().filter(|&&cached| bytes > cached).count();
        let work = correlation.points(segments) + 64 * segments.count * segments.pieces;
        work.saturating_mul(segments.fft_len.ilog2() as usize + 4 + 2 * cache_misses)
    };
    let cuts = powers_of_two(min_len, MAX_FFT_LEN).flat_map(|len| correlation.cuts(len));
    let cheapest = cuts.min_by_key(cost);
    cheapest.expect("the limits on blocks and lags leave a transform that fits")
}

struct CpuCorrelation<S: Simd, T: Float> {
    blocks: BlockCorrelator<S, T>,
    workers: Workers<Scratch<S, T>>,
}

struct BlockCorrelator<S: Simd, T: Float> {
    correlation: Correlation,
    segments: Segments,
    fft: VectorFft<S, T>,
    /// The spectrum of the replica, if there is one.
    replica: Option<Vec<Pack<S, T>>>,
}

struct Scratch<S: Simd, T: Float> {
    surveillance: Vec<Pack<S, T>>,
    /// Empty if there is a replica, as is `sum`.
    reference: Vec<Pack<S, T>>,
    sum: Vec<Pack<S, T>>,
    /// A segment that had to be converted, and at last the block's lags.
    samples: Vec<Complex<T>>,
}

impl<S: Simd, T: Float> CpuCorrelation<S, T> {
    fn boxed(
        simd: S,
        correlation: Correlation,
        replica: Option<&[Complex64]>,
    ) -> Result<Box<dyn Stage>> {
        let segments = segments(&correlation, VectorFft::<S, T>::MIN_LEN);
        let fft = VectorFft::new(simd, segments.fft_len)?;
        let spectrum_of = |replica: &[Complex64]| -> Result<_> {
            let samples = collected(replica.iter().copied().map(T::of_complex))?;
            let mut spectrum = fft.zeros()?;
            fft.begin(&samples, &mut spectrum);
            fft.finish(&mut spectrum);
            Ok(spectrum)
        };
        let replica = replica.map(spectrum_of).transpose()?;
        let blocks = BlockCorrelator { correlation, segments, fft, replica };
        Ok(Box::new(Self { blocks, workers: Workers::new() }))
    }
}

impl<S: Simd, T: Float> Stage for CpuCorrelation<S, T> {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        let Self { blocks, workers } = self;
        let Correlation { rows, lags, block_len, .. } = blocks.correlation;
        blocks.correlation.assert_shapes(inputs, &output);
        let tasks = rows * output.view().shape[2];
        let load = Workload {
            points: tasks.saturating_mul(blocks.correlation.points(&blocks.segments)),
            data_bytes: tasks.saturating_mul(block_len + lags) * size_of::<Complex<T>>(),
            scratch_bytes: 2 * inputs.len() * blocks.fft.len() * size_of::<Complex<T>>(),
        };
        // A block's lags are one run of the transposed output.
        let output = output.swap_axes(0, 1);
        workers.fill(
            output,
            [lags, 1],
            load,
            || blocks.scratch(),
            |scratch, tile| {
                let Tile { first: [_, row, page], mut cells } = tile;
                for piece in chunks(lags, blocks.segments.piece_lags) {
                    match &blocks.replica {
                        Some(replica) => {
                            blocks.filter(&inputs[0], replica, [row, page], piece.clone(), scratch)
                        }
                        None => blocks.correlate(inputs, [row, page], piece.clone(), scratch),
                    }
                    let sums = &scratch.samples[..piece.len()];
                    cells.write_run([piece.start, 0, 0], sums, |lag| lag);
                }
            },
        )
    }
}

impl<S: Simd, T: Float> BlockCorrelator<S, T> {
    fn scratch(&self) -> Result<Scratch<S, T>> {
        let of_reference =
            || if self.replica.is_some() { Ok(Vec::new()) } else { self.fft.zeros() };
        Ok(Scratch {
            surveillance: self.fft.zeros()?,
            reference: of_reference()?,
            sum: of_reference()?,
            samples: zeros(self.fft.len())?,
        })
    }

    /// As [`Self::correlate`], with the spectrum of a `replica`.
    fn filter(
        &self,
        signal: &Input<'_>,
        replica: &[Pack<S, T>],
        [row, page]: [usize; 2],
        piece: Range<usize>,
        Scratch { surveillance, samples, .. }: &mut Scratch<S, T>,
    ) {
        let Self { correlation, segments, fft, .. } = self;
        let start = correlation.first_lag + piece.start as i64;
        let reached = (segments.hop + piece.len() - 1).min(segments.fft_len);
        fft.begin(
            correlation.read_reach(signal, row, page, start, &mut samples[..reached]),
            surveillance,
        );
        let next = (row * correlation.block_len + piece.len()) as i64 + start;
        let lags = &mut samples[..piece.len().next_multiple_of(Pack::<S, T>::LANES)];
        fft.correlate(surveillance, replica, lags, [signal.address_of(next, page)]);
    }

    /// Leaves a `piece` of one block's lags at the start of `scratch.samples`.
    fn correlate(
        &self,
        signals: &[Input<'_>],
        [row, page]: [usize; 2],
        piece: Range<usize>,
        scratch: &mut Scratch<S, T>,
    ) {
        let Self { correlation, segments, .. } = self;
        let [reference, surveillance] = [&signals[0], &signals[1]];
        let first_lag = correlation.first_lag + piece.start as i64;
        for segment in chunks(correlation.reference_len(), segments.hop) {
            let start = (row * correlation.reference_step() + segment.start) as i64;
            let within_block = segment.start as i64 + first_lag;
            let reached = (segment.len() + piece.len() - 1).min(segments.fft_len);
            // Later pieces keep the first's reference.
            if piece.start == 0 {
                let buffer = &mut scratch.samples[..segment.len()];
                self.fft.begin(read_padded(reference, page, start, buffer), &mut scratch.reference);
            }
            let buffer = &mut scratch.samples[..reached];
            let samples = correlation.read_reach(surveillance, row, page, within_block, buffer);
            self.fft.begin(samples, &mut scratch.surveillance);
            // The next block follows this one, so its first segment does too.
            let next = (row * correlation.block_len + segment.len()) as i64 + within_block;
            let upcoming = self.fft.apart([
                reference.address_of(start + segment.len() as i64, page),
                surveillance.address_of(next, page),
            ]);
            self.fft.add_cross_spectrum(
                &scratch.surveillance,
                &scratch.reference,
                &mut scratch.sum,
                upcoming,
            );
        }
        self.fft.inverse(
            &mut scratch.sum,
            &mut scratch.samples[..piece.len().next_multiple_of(Pack::<S, T>::LANES)],
        );
    }
}

impl Correlation {
    /// The surveillance samples that block `row` meets from its own sample `start` on. Zeros at the
    /// end may be left out.
    #[inline]
    fn read_reach<'a, T: Float>(
        &self,
        surveillance: &Input<'a>,
        row: usize,
        page: usize,
        start: i64,
        buffer: &'a mut [Complex<T>],
    ) -> &'a [Complex<T>] {
        let block = row * self.block_len..(row + 1) * self.block_len;
        match self.kind {
            CorrelationKind::Linear => {
                read_padded(surveillance, page, block.start as i64 + start, buffer)
            }
            CorrelationKind::Block => {
                read_padded(&surveillance.slice(0, block), page, start, buffer)
            }
            CorrelationKind::Circular => {
                let mut from = start.rem_euclid(self.block_len as i64) as usize;
                if from + buffer.len() <= self.block_len {
                    return read_padded(surveillance, page, (block.start + from) as i64, buffer);
                }
                let mut done = 0;
                while done < buffer.len() {
                    let len = (self.block_len - from).min(buffer.len() - done);
                    surveillance
                        .read_run([block.start + from, 0, page], &mut buffer[done..][..len]);
                    done += len;
                    from = 0;
                }
                buffer
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::array::Precision;
    use crate::device::Device;
    use crate::dsp::correlation::tests::assert_gives_the_defining_sum;

    #[test]
    fn every_vector_width_that_this_processor_has_gives_the_defining_sum() {
        let levels = [Level::new(), Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        let levels = levels.into_iter().chain(Level::new().as_avx2().map(Level::Avx2));
        for level in levels {
            for (block_len, lags) in [(1, 1), (5, 3), (40, 17), (100, 29), (300, 200), (2048, 256)]
            {
                for precision in [Precision::Single, Precision::Double] {
                    let plain = Correlation::linear(3, block_len, -2, lags, precision);
                    let replica_len = Some(block_len.div_ceil(3));
                    for correlation in [plain, Correlation { replica_len, ..plain }] {
                        assert_gives_the_defining_sum(correlation, &Device::cpu(), |replica| {
                            stage_at(level, correlation, replica).unwrap()
                        });
                    }
                }
            }
        }
    }
}
