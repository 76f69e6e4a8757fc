//! Column and page transforms of random lengths, layouts and types against the defining sum.

use std::f64::consts::TAU;

use fastrand::Rng;
use fearless_simd::Level;
use ndarray::{Array3, Axis, s};
use num_complex::{Complex, Complex64};
use rayon::prelude::*;
use rustfft::{FftDirection, FftPlanner};

use super::columns::cpu;
use super::{ColumnSource, Columns, FftChoice, HostCopy, Pages, passes};
use crate::array::{COLUMN_MAJOR, Input, Precision, ROW_MAJOR_PAGES, Shape};
use crate::base::values::Unit;
use crate::device::stage::Stage;
use crate::device::{Device, HostTransfer, Memory};

/// The axes, from the fastest to the slowest.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 1, 2], [1, 0, 2], [1, 0, 2], [2, 0, 1], [2, 1, 0]];

/// A power of two, a round number, a prime or any number, up to about `most`.
fn length(random: &mut Rng, most: usize) -> usize {
    let any = (most as f64).powf(random.f64().sqrt()) as usize;
    let is_prime = |n: &usize| (2..=n.isqrt()).all(|factor| !n.is_multiple_of(factor));
    match random.u8(..5) {
        0 => 1 << any.ilog2(),
        1 => any.next_multiple_of(10usize.pow(any.ilog10().saturating_sub(1))),
        2 => (any..).find(is_prime).unwrap(),
        _ => any,
    }
}

/// Each feature is there about half the time.
fn draw(random: &mut Rng, nfft: usize, columns: usize, precision: Precision) -> Columns {
    let mut or = |plain: usize, least: usize| {
        if random.bool() { plain } else { random.usize(least..nfft + least) }
    };
    let (rows, bins, first_bin) = (or(nfft, 1), or(nfft, 1), or(nfft / 2, 0));
    Columns {
        source: ColumnSource::Matrix {
            first_column: random.usize(..columns),
            differences: random.usize(..5).saturating_sub(2),
        },
        weights: random.bool().then(|| (0..rows).map(|_| 0.5 + random.f64()).collect()),
        inverse: random.u8(..4) == 0,
        first_bin,
        bins,
        ..Columns::plain(rows, columns, nfft, precision)
    }
}

fn input_rows(columns: &Columns) -> usize {
    let ColumnSource::Matrix { differences, .. } = columns.source else { unreachable!() };
    columns.rows + differences
}

/// Whole columns come from RustFFT in double precision, and a bin of each is checked against the
/// sum.
fn defined(columns: &Columns, matrix: &Array3<Complex64>, random: &mut Rng) -> Array3<Complex64> {
    let Columns { nfft, first_bin, inverse, .. } = *columns;
    let ColumnSource::Matrix { first_column, differences } = columns.source else { unreachable!() };
    let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
    let fft = FftPlanner::new().plan_fft(nfft, direction);
    let turn = if inverse { TAU } else { -TAU } / nfft as f64;
    let roots: Vec<_> = (0..nfft).map(|k| Complex64::cis(turn * k as f64)).collect();
    let mut result = Array3::zeros([columns.bins, columns.columns, matrix.len_of(Axis(2))]);
    for (column, page) in ndarray::indices([columns.columns, matrix.len_of(Axis(2))]) {
        let mut x = matrix.slice(s![.., (column + first_column) % columns.columns, page]).to_vec();
        for _ in 0..differences {
            x = x.windows(2).map(|pair| pair[1] - pair[0]).collect();
        }
        x.iter_mut().zip(columns.weights.iter().flatten()).for_each(|(x, weight)| *x *= weight);
        let k = random.usize(..nfft);
        let sum: Complex64 = x.iter().enumerate().map(|(n, x)| x * roots[n * k % nfft]).sum();
        let energy: f64 = x.iter().map(Complex64::norm_sqr).sum();
        x.resize(nfft, Complex64::default());
        fft.process(&mut x);
        assert!((x[k] - sum).norm_sqr() <= 1e-24 * energy);
        x.rotate_left(first_bin);
        result.slice_mut(s![.., column, page]).assign(&ndarray::aview1(&x[..columns.bins]));
    }
    result
}

/// Runs `stage` twice on random integers of this `shape`, in a random type, and in random layouts
/// unless their `orders` are given.
fn assert_gives(
    device: &Device,
    random: &mut Rng,
    mut stage: Box<dyn Stage>,
    (shape, last, name): (Shape, &Columns, &str),
    orders: Option<[[usize; 3]; 2]>,
    define: impl Fn(&Array3<Complex64>, &mut Rng) -> Array3<Complex64>,
) {
    let Columns { precision, function, .. } = *last;
    let [input_order, output_order] =
        orders.unwrap_or_else(|| [(); 2].map(|()| random.choice(ORDERS).unwrap()));
    let is_integer = random.u8(..3) == 0;
    let slowest_first = [2, 1, 0].map(|place| input_order[place]);
    let axes = [0, 1, 2].map(|axis| slowest_first.iter().position(|&own| own == axis).unwrap());
    let mut transfer = HostTransfer::new(device).unwrap();
    let [mut input_memory, mut poison_memory, mut output_memory] =
        [(); 3].map(|()| Memory::empty(device));

    // The second run has other values, so that it cannot live on what the first left behind.
    for pages in [shape[2], shape[2].div_ceil(2)] {
        let shape = [shape[0], shape[1], pages];
        let stored = Array3::from_shape_simple_fn(slowest_first.map(|axis| shape[axis]), || {
            Complex::new(random.i16(..), random.i16(..))
        });
        let integers = stored.permuted_axes(axes);
        let doubles = integers.mapv(|z| Complex64::new(z.re.into(), z.im.into()));
        let singles = integers.mapv(|z| Complex::<f32>::new(z.re.into(), z.im.into()));
        let input = match precision {
            _ if is_integer => Input::from(&integers),
            Precision::Single => Input::from(&singles),
            Precision::Double => Input::from(&doubles),
        };
        let mut want = define(&doubles, random);
        if function.unit != Unit::Complex {
            want.mapv_inplace(|z| {
                z.norm().powi(if function.unit == Unit::Power { 2 } else { 1 }).into()
            });
        }

        let poison = want.mapv(|_| Complex64::from(f64::NAN));
        let poison = transfer.upload((&poison).into(), &mut poison_memory).unwrap();
        let element = function.element(precision);
        let mut output = output_memory.output(element, poison.view().shape, output_order).unwrap();
        passes(device, precision).map(poison, function, output.reborrow()).unwrap();
        let input = transfer.upload(input, &mut input_memory).unwrap();
        stage.run(&[input], output.reborrow()).unwrap();
        let got = HostCopy::new(device).unwrap().of(output.into_input()).unwrap();

        let energy = |cells: &Array3<Complex64>| cells.iter().map(Complex64::norm_sqr).sum::<f64>();
        let error = (energy(&(got - &want)) / energy(&want)).sqrt();
        assert!(
            error <= precision.tolerance(),
            "{error:e} for {name} in {precision}, from {input_order:?} to {output_order:?}"
        );
    }
}

/// One of those that this processor has.
fn draw_vector_width(random: &mut Rng) -> Level {
    #[cfg(target_arch = "x86_64")]
    if let (0, Some(avx2)) = (random.u8(..3), Level::new().as_avx2()) {
        return Level::Avx2(avx2);
    }
    if random.bool() { Level::new() } else { Level::baseline() }
}

fn draw_precision_and_unit(random: &mut Rng) -> (Precision, Unit) {
    let precision = if random.u8(..3) == 0 { Precision::Double } else { Precision::Single };
    (precision, if random.u8(..4) == 0 { Unit::Magnitude } else { Unit::Complex })
}

/// Each seed is a transform of up to `most` points, on about `cells` cells.
fn try_columns(open: fn() -> Device, seeds: u64, most: usize, cells: usize) {
    (0..seeds).into_par_iter().for_each(|seed| {
        let (device, random) = (&open(), &mut Rng::with_seed(seed));
        let (precision, unit) = draw_precision_and_unit(random);
        let nfft = if seed < 4 { seed as usize + 1 } else { length(random, most) };
        let count = length(random, (cells / nfft).clamp(24, 300));
        let columns = Columns { function: unit.into(), ..draw(random, nfft, count, precision) };
        let shape = [input_rows(&columns), count, (cells / (nfft * count)).clamp(1, 50)];
        let (stage, _) = match device.is_gpu() {
            true => columns.clone().stage(device, FftChoice::Auto).unwrap(),
            false => cpu::stage(draw_vector_width(random), columns.clone()).unwrap(),
        };
        let name = format!("seed {seed}, {nfft} points of {shape:?}");
        assert_gives(device, random, stage, (shape, &columns, &name), None, |matrix, random| {
            defined(&columns, matrix, random)
        });
    });
}

/// Both transforms of a page, with these lengths.
fn draw_page(random: &mut Rng, lens: [usize; 2]) -> [Columns; 2] {
    let (precision, unit) = draw_precision_and_unit(random);
    let mut first = draw(random, lens[0], 1, precision);
    let mut second = draw(random, lens[1], first.bins, precision);
    first.columns = input_rows(&second);
    let differences = first.columns - second.rows;
    first.source = ColumnSource::Matrix { first_column: 0, differences: 0 };
    second.source = ColumnSource::Matrix { first_column: 0, differences };
    second.function = unit.into();
    [first, second]
}

/// Each seed is a page whose sides are drawn by `lens`, on about `cells` cells.
fn try_pages(
    open: fn() -> Device,
    seeds: u64,
    lens: fn(&mut Rng) -> [usize; 2],
    cells: usize,
    orders: Option<[[usize; 3]; 2]>,
) {
    (0..seeds).into_par_iter().for_each(|seed| {
        let (device, random) = (&open(), &mut Rng::with_seed(seed));
        let lens = lens(random);
        let [first, second] = draw_page(random, lens);
        let shape = [first.rows, first.columns, (cells / (lens[0] * lens[1])).clamp(1, 300)];
        let fft =
            if device.is_gpu() && seed % 16 == 15 { FftChoice::Cufft } else { FftChoice::Auto };
        let (stage, _) = Pages::new(first.clone(), second.clone()).stage(device, fft).unwrap();
        let name = format!("seed {seed}, {lens:?} points of {shape:?}");
        assert_gives(device, random, stage, (shape, &second, &name), orders, |matrix, random| {
            let between = defined(&first, matrix, random).permuted_axes([1, 0, 2]);
            defined(&second, &between, random)
        });
    });
}

fn gpu() -> Device {
    Device::cuda(0).unwrap()
}

#[test]
fn columns_of_any_length_give_the_defining_sum() {
    try_columns(Device::cpu, 80, 10_000, 1 << 12);
}

#[test]
fn pages_of_any_size_give_the_defining_sum() {
    try_pages(Device::cpu, 40, |random| [length(random, 300), length(random, 75)], 1 << 12, None);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_columns_of_any_length_give_the_defining_sum() {
    try_columns(gpu, 120, 60_000, 1 << 17);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_pages_of_any_size_give_the_defining_sum() {
    try_pages(gpu, 48, |random| [length(random, 1500), length(random, 375)], 1 << 17, None);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_pages_that_fit_in_shared_memory_give_the_defining_sum() {
    let lens = |random: &mut Rng| {
        let samples = random.choice([8, 20, 32, 64, 90, 121, 255, 256, 500, 1024]).unwrap();
        [samples, random.choice([1, 2, 16, 29, 48, 60, 64, 96, 100, 128]).unwrap()]
    };
    try_pages(gpu, 48, lens, 1 << 17, Some([COLUMN_MAJOR, ROW_MAJOR_PAGES]));
}

/// A GPU sums the powers in the kernel that transforms the pages, if it has this many frames.
fn try_sums(open: fn() -> Device, seeds: u64, frames: usize) {
    (0..seeds).into_par_iter().for_each(|seed| {
        let (device, random) = (&open(), &mut Rng::with_seed(seed));
        let sizes: &[_] =
            if device.is_gpu() { &[[256, 128], [90, 60], [512, 64]] } else { &[[20, 9]] };
        let (lens, channels) = (*random.choice(sizes).unwrap(), random.usize(2..4));
        let [first, second] = draw_page(random, lens);
        let unit = random.choice([Unit::Power, Unit::Magnitude]).unwrap();
        let second = Columns { inverse: false, function: unit.into(), ..second };
        let pages = Pages::new(first.clone(), second.clone());
        let (stage, _) = pages.summing_stage(channels, device, FftChoice::Auto).unwrap();
        // The second run has half as many frames.
        let shape = [first.rows, first.columns, 2 * frames * channels];
        let case = (shape, &second, &*format!("seed {seed}, {lens:?} points of {shape:?}"));
        let orders = Some([COLUMN_MAJOR, ROW_MAJOR_PAGES]);
        assert_gives(device, random, stage, case, orders, |matrix, random| {
            let between = defined(&first, matrix, random).permuted_axes([1, 0, 2]);
            let maps = defined(&second, &between, random);
            let shape = (second.bins, second.columns, maps.len_of(Axis(2)) / channels);
            Array3::from_shape_fn(shape, |(row, column, frame)| {
                let cells = maps.slice(s![row, column, frame * channels..(frame + 1) * channels]);
                cells.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt().into()
            })
        });
    });
}

#[test]
fn the_powers_of_channels_are_summed() {
    try_sums(Device::cpu, 6, 2);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_the_powers_of_channels_are_summed() {
    try_sums(gpu, 16, 40);
}

/// Their values between the passes are several times the ring, so each slot is used again. The
/// largest pages have a ring of one slot.
#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_many_large_pages_give_the_defining_sum() {
    let lens = |random: &mut Rng| random.choice([[1024, 256], [1000, 300], [2048, 1024]]).unwrap();
    try_pages(gpu, 6, lens, 1 << 24, None);
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_the_longest_columns_give_the_defining_sum() {
    let lens = [1 << 20, 1_000_000, 499_979, 100_000];
    lens.into_par_iter().for_each(|nfft| {
        let (device, random) = (&gpu(), &mut Rng::with_seed(nfft as u64));
        let columns = Columns::plain(nfft, (1 << 23) / nfft, nfft, Precision::Single);
        let (stage, _) = columns.clone().stage(device, FftChoice::Auto).unwrap();
        let case = ([nfft, columns.columns, 1], &columns, &*format!("{nfft} points"));
        assert_gives(device, random, stage, case, None, |matrix, random| {
            defined(&columns, matrix, random)
        });
    });
}
