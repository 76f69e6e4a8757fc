//! Lagged sums on the CPU: one task for each part of a batch.
//!
//! A signal's sums with itself need no second transform. The power spectrum of a segment and its
//! overhang, the samples after it that the lags reach, gives them with a surplus: the overhang's
//! own circular products. Those are summed by short transforms, and subtracted.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use num_complex::Complex;

use super::{Factors, LagSums, Parts, Table};
use crate::array::{AnyOutput, Float, Tile, with_float, zeros};
use crate::base::error::Result;
use crate::device::stage::chunks;
use crate::dsp::batches::Overlap;
use crate::dsp::vector_fft::{Pack, VectorFft};
use crate::dsp::workers::{Workers, Workload};
use crate::dsp::{Delayed, MAX_FFT_LEN};

const SEGMENTS_IN_A_PART: usize = 16;

pub(super) fn plan(sums: LagSums) -> Result<Box<dyn Parts>> {
    with_float!(sums.precision, T => {
        dispatch!(Level::new(), simd => CpuParts::<_, T>::boxed(simd, sums))
    })
}

struct CpuParts<S: Simd, T: Float> {
    transforms: Transforms<S, T>,
    workers: Workers<Scratch<S, T>>,
}

struct Transforms<S: Simd, T: Float> {
    sums: LagSums,
    overlap: Overlap,
    fft: VectorFft<S, T>,
    /// A transform at least twice as long as the overhang.
    short_fft: VectorFft<S, T>,
}

struct Scratch<S: Simd, T: Float> {
    /// The spectra of the lagged signal and of one other signal.
    spectra: [Vec<Pack<S, T>>; 2],
    auto: Vec<Pack<S, T>>,
    cross: Vec<Pack<S, T>>,
    /// The spectra of the samples from the overhang's start on, and of the overhang alone.
    short_spectra: [Vec<Pack<S, T>>; 2],
    surplus: Vec<Pack<S, T>>,
    /// Scratch that holds a converted segment, and later a table.
    samples: Vec<Complex<T>>,
    short_samples: Vec<Complex<T>>,
}

impl<S: Simd, T: Float> CpuParts<S, T> {
    fn boxed(simd: S, sums: LagSums) -> Result<Box<dyn Parts>> {
        let overlap = Overlap::new(sums.lags, sums.batches.longest(), MAX_FFT_LEN);
        let short_len = (2 * overlap.overhang).next_power_of_two().max(VectorFft::<S, T>::MIN_LEN);
        let fft = VectorFft::new(simd, overlap.fft_len)?;
        let short_fft = VectorFft::new(simd, short_len)?;
        let transforms = Transforms { sums, overlap, fft, short_fft };
        Ok(Box::new(Self { transforms, workers: Workers::new() }))
    }
}

impl<S: Simd, T: Float> Parts for CpuParts<S, T> {
    fn len(&self) -> usize {
        SEGMENTS_IN_A_PART * self.transforms.overlap.hop()
    }

    fn sum(&mut self, factors: Factors<'_>, records: AnyOutput<'_>) -> Result<()> {
        let part_len = self.len();
        let Self { ref transforms, ref mut workers } = *self;
        let LagSums { batches, lags, .. } = transforms.sums;
        let load = Workload {
            points: 3 * batches.samples * factors.other.view().shape[2],
            data_bytes: 0,
            scratch_bytes: 9 * transforms.fft.len() * size_of::<Complex<T>>(),
        };
        let task = |scratch: &mut Scratch<S, T>, tile: Tile<'_>| {
            let Tile { first: [_, part, record], mut cells } = tile;
            let page = record / batches.count;
            let batch = batches.range(record % batches.count);
            let start = batch.end.min(batch.start + part * part_len);
            let samples = start..batch.end.min(start + part_len);
            let mut write = |table: Table, values: &[Complex<T>]| {
                cells.write_run([table as usize * lags, 0, 0], &values[..lags], |value| value);
            };
            transforms.sum_part(&factors, page, samples, scratch, &mut write);
            for (table, at) in [(Table::Start, batch.start), (Table::End, batch.end)] {
                let edge = &mut scratch.samples[..lags];
                let len = if part == 0 { lags } else { 0 };
                let read = factors.lagged.read(page, at, &mut scratch.short_samples[..len]);
                copy_padded(read, edge);
                write(table, edge);
            }
        };
        workers.fill(records, [Table::COUNT * lags, 1], load, || transforms.scratch(), task)
    }
}

/// Fills `target` from `samples`, and with zeros where those end.
fn copy_padded<T: Float>(samples: &[Complex<T>], target: &mut [Complex<T>]) {
    let (copied, rest) = target.split_at_mut(samples.len().min(target.len()));
    copied.copy_from_slice(&samples[..copied.len()]);
    rest.fill(Complex::default());
}

impl<S: Simd, T: Float> Transforms<S, T> {
    fn scratch(&self) -> Result<Scratch<S, T>> {
        let Self { fft, short_fft, .. } = self;
        Ok(Scratch {
            spectra: [fft.zeros()?, fft.zeros()?],
            auto: fft.zeros()?,
            cross: fft.zeros()?,
            short_spectra: [short_fft.zeros()?, short_fft.zeros()?],
            surplus: short_fft.zeros()?,
            samples: zeros(fft.len())?,
            short_samples: zeros(short_fft.len())?,
        })
    }

    /// Writes both tables of sums over these `samples`.
    fn sum_part(
        &self,
        factors: &Factors<'_>,
        page: usize,
        samples: Range<usize>,
        scratch: &mut Scratch<S, T>,
        write: &mut dyn FnMut(Table, &[Complex<T>]),
    ) {
        let Self { fft, short_fft, overlap, .. } = self;
        let Scratch { spectra, auto, cross, short_spectra, surplus, .. } = scratch;
        let (lagged, other) = (factors.lagged, Delayed::from(factors.other));
        let saves_work = 4 * short_fft.len() <= fft.len();
        let own = factors.own.or((!saves_work).then_some(lagged));

        for segment in chunks(samples.len(), overlap.hop()) {
            let start = samples.start + segment.start;
            let next = start + segment.len();
            let upcoming = fft.apart([lagged.address_of(next, page), other.address_of(next, page)]);
            let [x, y] = spectra;
            let reached = &mut scratch.samples[..segment.len() + overlap.overhang];
            let read = lagged.read(page, start, reached);
            fft.begin(read, x);
            if own.is_none() {
                let room = &mut scratch.short_samples;
                self.add_surplus(read, segment.len(), room, short_spectra, surplus);
            }
            let buffer = &mut scratch.samples[..segment.len()];
            if let Some(own) = own {
                fft.begin(own.read(page, start, buffer), y);
                fft.add_cross_spectrum(x, y, auto, upcoming);
            }
            fft.begin(other.read(page, start, buffer), y);
            match own {
                Some(_) => fft.add_cross_spectrum(x, y, cross, upcoming),
                None => fft.add_cross_and_power_spectra(x, y, cross, auto, upcoming),
            }
        }

        let len = self.sums.lags.next_multiple_of(Pack::<S, T>::LANES);
        for (table, sum) in [(Table::Auto, auto), (Table::Cross, cross)] {
            let sums = &mut scratch.samples[..len];
            fft.inverse(sum, sums);
            if let (Table::Auto, None) = (table, own) {
                let too_much = &mut scratch.short_samples[..len];
                short_fft.inverse(surplus, too_much);
                sums.iter_mut().zip(too_much).for_each(|(sum, too_much)| *sum -= *too_much);
            }
            write(table, sums);
        }
    }

    /// `samples` are a segment of `len` and its overhang, less any zeros at their end.
    fn add_surplus(
        &self,
        samples: &[Complex<T>],
        len: usize,
        room: &mut [Complex<T>],
        spectra: &mut [Vec<Pack<S, T>>; 2],
        surplus: &mut [Pack<S, T>],
    ) {
        let Overlap { fft_len, overhang } = self.overlap;
        let circle = &mut room[..2 * overhang];
        let (to_the_end, from_the_start) = circle.split_at_mut((fft_len - len).min(2 * overhang));
        copy_padded(samples.get(len..).unwrap_or_default(), to_the_end);
        copy_padded(samples, from_the_start);
        for (len, spectrum) in [2 * overhang, overhang].into_iter().zip(&mut *spectra) {
            self.short_fft.begin(&circle[..len], spectrum);
        }
        self.short_fft.add_cross_spectrum(&spectra[0], &spectra[1], surplus, []);
    }
}
