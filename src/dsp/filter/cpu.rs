//! The filter on the CPU: one task for several transforms' worth of output.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, Simd, dispatch};
use num_complex::Complex;

use super::{Filter, Filtered, Subtractor};
use crate::array::{AnyOutput, Float, Tile, collected, with_float, zeros};
use crate::base::error::Result;
use crate::dsp::read_padded;
use crate::dsp::vector_fft::{Pack, VectorFft, vectorized};
use crate::dsp::workers::{Workers, Workload};

/// A task transforms a batch's taps once for up to this many segments.
const SEGMENTS_IN_A_TASK: usize = 32;

pub(super) fn plan(filter: Filter) -> Result<Box<dyn Subtractor>> {
    with_float!(filter.precision, T => {
        dispatch!(Level::new(), simd => CpuFilter::<_, T>::boxed(simd, filter))
    })
}

struct CpuFilter<S: Simd, T: Float> {
    simd: S,
    filter: Filter,
    fft: VectorFft<S, T>,
    workers: Workers<Scratch<S, T>>,
    /// Each task's energy before and after the last subtraction.
    energies: Vec<[f64; 2]>,
    tasks_in_page: usize,
}

struct Scratch<S: Simd, T: Float> {
    response: Vec<Pack<S, T>>,
    spectrum: Vec<Pack<S, T>>,
    /// Scratch that holds in turn a converted segment, its fit and its residual.
    samples: Vec<Complex<T>>,
    base: Vec<Complex<T>>,
}

impl<S: Simd, T: Float> CpuFilter<S, T> {
    fn boxed(simd: S, filter: Filter) -> Result<Box<dyn Subtractor>> {
        let fft = VectorFft::new(simd, filter.overlap().fft_len)?;
        let workers = Workers::new();
        Ok(Box::new(Self { simd, filter, fft, workers, energies: Vec::new(), tasks_in_page: 1 }))
    }
}

impl<S: Simd, T: Float> Scratch<S, T> {
    fn new(fft: &VectorFft<S, T>) -> Result<Self> {
        Ok(Self {
            response: fft.zeros()?,
            spectrum: fft.zeros()?,
            samples: zeros(fft.len())?,
            base: zeros(fft.len())?,
        })
    }

    /// Fills one task's tile, and returns its energies.
    #[inline(always)]
    fn fill(
        &mut self,
        filter: &Filter,
        fft: &VectorFft<S, T>,
        Filtered { signal, batches, taps, base }: &Filtered<'_>,
        Tile { first: [first, _, page], mut cells }: Tile<'_>,
    ) -> [f64; 2] {
        let overlap = filter.overlap();
        let end = first + cells.view().shape[0];
        let base = base.map(|base| base.slice(0, first..end).slice(2, page..page + 1));
        let mut energies = [0.0; 2];
        let mut start = first;
        let mut in_batch: Range<usize> = 0..0;
        while start < end {
            if !in_batch.contains(&start) {
                let batch = batches.holding(start);
                in_batch = batches.range(batch);
                let taps = taps.slice(1, batch..batch + 1);
                fft.begin(read_padded(&taps, page, 0, &mut self.samples), &mut self.response);
                fft.finish(&mut self.response);
            }
            let len = overlap.hop().min(end.min(in_batch.end) - start);
            let within = (start - first) as i64;
            let written = cells.as_input();
            let base = base.unwrap_or(written);

            let reached = &mut self.samples[..len + overlap.overhang];
            fft.begin(signal.read(page, start, reached), &mut self.spectrum);
            let [next, given] =
                fft.apart([signal.address_of(start + len, page), base.address_of(within, 0)]);
            let upcoming = [next, given, written.address_of(within, 0)];
            let fitted = &mut self.samples[..len.next_multiple_of(Pack::<S, T>::LANES)];
            fft.correlate(&mut self.spectrum, &self.response, fitted, upcoming);

            let given = read_padded(&base, 0, within, &mut self.base[..len]);
            let [before, after] = subtract_from(given, &mut fitted[..len]);
            energies = [energies[0] + before, energies[1] + after];
            cells.write_run([start - first, 0, 0], &fitted[..len], |sample| sample);
            start += len;
        }
        energies
    }
}

/// Replaces `fitted` by `base - fitted`, and returns the energies of `base` and of that residual.
#[inline(always)]
fn subtract_from<T: Float>(base: &[Complex<T>], fitted: &mut [Complex<T>]) -> [f64; 2] {
    /// Several running sums at once let the loop use vectors.
    const LANES: usize = 32;
    let mut sums = [[T::zero(); LANES]; 2];
    let mut subtract = |base: &[T], fitted: &mut [T]| {
        for (lane, (&base, fitted)) in base.iter().zip(fitted).enumerate() {
            *fitted = base - *fitted;
            sums[0][lane] += base * base;
            sums[1][lane] += *fitted * *fitted;
        }
    };
    let (base, base_rest) = bytemuck::cast_slice::<_, T>(base).as_chunks::<LANES>();
    let (fitted, fitted_rest) = bytemuck::cast_slice_mut::<_, T>(fitted).as_chunks_mut::<LANES>();
    for (base, fitted) in base.iter().zip(fitted) {
        let mut residual = *fitted;
        subtract(base, &mut residual);
        *fitted = residual;
    }
    subtract(base_rest, fitted_rest);
    sums.map(|lanes| lanes.into_iter().map(Into::<f64>::into).sum())
}

impl<S: Simd, T: Float> Subtractor for CpuFilter<S, T> {
    fn subtract(&mut self, filtered: Filtered<'_>, output: AnyOutput<'_>) -> Result<()> {
        let Self { simd, ref filter, ref fft, .. } = *self;
        filter.assert_shapes(&filtered, &output);
        let [len, _, pages] = output.view().shape;
        let load = Workload {
            points: 2 * len * pages,
            data_bytes: 0,
            scratch_bytes: 4 * fft.len() * size_of::<Complex<T>>(),
        };
        // A task takes short batches whole.
        let longest = SEGMENTS_IN_A_TASK * filter.hop();
        let task_len = longest - longest % filtered.batches.len.min(longest);
        let tasks_in_page = len.div_ceil(task_len);
        self.tasks_in_page = tasks_in_page;
        if self.energies.len() != tasks_in_page * pages {
            self.energies = zeros(tasks_in_page * pages)?;
        }
        let energies = Mutex::new(&mut self.energies);

        let task = |scratch: &mut Scratch<S, T>, tile: Tile<'_>| {
            let number = tile.first[2] * tasks_in_page + tile.first[0] / task_len;
            let own = vectorized!(simd, scratch.fill(filter, fft, &filtered, tile));
            energies.lock().unwrap_or_else(PoisonError::into_inner)[number] = own;
        };
        self.workers.fill(output, [task_len, 1], load, || Scratch::new(fft), task)
    }

    fn energies(&mut self) -> Result<Vec<[f64; 2]>> {
        let total = |tasks: &[[f64; 2]]| [0, 1].map(|of| tasks.iter().map(|task| task[of]).sum());
        collected(self.energies.chunks(self.tasks_in_page).map(total))
    }
}
