//! The exact map against its defining sum.

use std::f64::consts::TAU;
use std::ops::Range;

use ndarray::{Array2, Array3, Axis, ShapeBuilder, s};
use num_complex::{Complex, Complex64};

use super::ExactSum;
use super::stage::ExactStage;
use crate::array::{AnyArray, Input, Order, Output, Precision};
use crate::base::error::ErrorKind;
use crate::base::values::Unit;
use crate::device::Device;
use crate::reference;

const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];

/// Samples × 1 × pages of whole numbers, which every precision holds.
pub(super) fn noise(len: usize, pages: usize, seed: u64) -> Array3<Complex64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let sample = || Complex::new(random.i8(..).into(), random.i8(..).into());
    Array3::from_shape_simple_fn((len, 1, pages).f(), sample)
}

pub(super) fn evenly(low: f64, high: f64, count: usize) -> Vec<f64> {
    (0..count).map(|index| low + (high - low) * index as f64 / (count - 1) as f64).collect()
}

pub(super) fn defining_sum(
    exact: &ExactSum,
    signals: &[Array3<Complex64>; 2],
    page: usize,
) -> Array2<Complex64> {
    let [reference, surveillance] =
        signals.each_ref().map(|signal| signal.slice(s![.., 0, page]).to_vec());
    let len = surveillance.len() as i64;
    let mut map = Array2::zeros(exact.shape());
    for (&turns, mut row) in exact.turns.iter().zip(map.rows_mut()) {
        let row = row.as_slice_mut().unwrap();
        let phasor =
            |n: usize| Complex64::cis(-TAU * turns.mul_add(n as f64, -(turns * n as f64).round()));
        let [mut reference, mut surveillance] = [reference.clone(), surveillance.clone()];
        if exact.is_circular {
            surveillance.iter_mut().enumerate().for_each(|(n, sample)| *sample *= phasor(n));
        } else {
            reference.iter_mut().enumerate().for_each(|(n, sample)| *sample *= phasor(n).conj());
        }
        for (n, sample) in reference.iter().enumerate() {
            for (index, cell) in (n as i64 + exact.first_lag..).zip(&mut *row) {
                let index = if exact.is_circular { index.rem_euclid(len) } else { index };
                if (0..len).contains(&index) {
                    *cell += surveillance[index as usize] * sample.conj();
                }
            }
        }
    }
    map
}

fn run(exact: &ExactSum, signals: &[Array3<Complex64>; 2], device: &Device) -> Array3<Complex64> {
    let [shifts, lags] = exact.shape();
    let shape = [shifts, lags, signals[0].dim().2];
    let mut maps = AnyArray::zeros(exact.precision.complex(), &shape, Order::ColumnMajor).unwrap();
    let mut runner = device.runner(exact.stage(Unit::Complex.into(), device).unwrap());
    maps.bytes_mut().fill(0xff);
    runner.run(&signals.each_ref().map(Input::from), (&mut maps).into()).unwrap();
    maps.to_complex().into_shape_clone(shape).unwrap()
}

fn relative_error(got: &Array2<Complex64>, want: &Array2<Complex64>) -> f64 {
    let energy = |cells: &Array2<Complex64>| cells.mapv(|z| z.norm_sqr()).sum();
    if got == want { 0.0 } else { (energy(&(got - want)) / energy(want)).sqrt() }
}

#[track_caller]
fn assert_gives_the_sum(
    signals: &[Array3<Complex64>; 2],
    lags: Range<i64>,
    turns: &[f64],
    is_circular: bool,
    device: &Device,
) {
    let lens = signals.each_ref().map(|signal| signal.dim().0);
    let plans = PRECISIONS.map(|precision| {
        ExactSum::new(lens, &lags, turns.to_vec(), is_circular, precision).unwrap()
    });
    let pages = 0..signals[0].dim().2;
    let wanted: Vec<_> = pages.map(|page| defining_sum(&plans[0], signals, page)).collect();
    for exact in plans {
        for (got, want) in run(&exact, signals, device).axis_iter(Axis(2)).zip(&wanted) {
            let error = relative_error(&got.to_owned(), want);
            let case = format!("{lens:?} by {lags:?} in blocks of {}", exact.block_len);
            assert!(error <= exact.precision.tolerance(), "{error:e} for {case}");
        }
    }
}

fn any_shifts_give_the_defining_sum(device: &Device) {
    let signals = [noise(10_007, 1, 1), noise(10_007, 1, 2)];
    let mut random = fastrand::Rng::with_seed(3);
    let mut scattered: Vec<_> = (0..40).map(|_| random.f64() - 0.5).collect();
    scattered.extend(evenly(0.1, 0.102, 60));
    scattered.extend([0.0, -0.0, 0.5, -0.5, 0.1, 0.1, 1e-300]);
    random.shuffle(&mut scattered);
    let touching = std::iter::successors(Some(0.3f64), |shift| Some(shift.next_up())).take(5);
    for turns in [
        evenly(-2e-3, 2e-3, 101),
        evenly(-0.4371, -0.4312, 90),
        vec![0.123_456_789],
        scattered,
        touching.collect(),
    ] {
        assert_gives_the_sum(&signals, -7..30, &turns, false, device);
    }
    let signals = [noise(509, 1, 4), noise(509, 1, 5)];
    for lags in [0..1, -3..18] {
        assert_gives_the_sum(&signals, lags, &evenly(-0.5, 0.5, 1201), false, device);
    }
}

fn any_lengths_and_lags_give_the_defining_sum(device: &Device) {
    let turns = evenly(-0.03, 0.05, 33);
    for (lens, lags, is_circular) in [
        ([1, 1], 0..1, false),
        ([2, 7], -4..9, false),
        ([97, 500], -100..600, false),
        ([1500, 97], -1400..-1100, false),
        ([50, 50], -900..-890, false),
        ([50, 50], 900..910, false),
        ([1, 1], -2..3, true),
        ([13, 13], -40..45, true),
        ([211, 211], 0..211, true),
        ([1009, 1009], 3_000_000_000..3_000_000_020, true),
    ] {
        let signals = [noise(lens[0], 2, 6), noise(lens[1], 2, 7)];
        assert_gives_the_sum(&signals, lags, &turns, is_circular, device);
    }
}

fn a_long_signal_keeps_its_phase_far_from_zero(device: &Device) {
    let signals = [noise(150_001, 1, 8), noise(150_001, 1, 9)];
    assert_gives_the_sum(&signals, 0..3, &evenly(0.4701, 0.4703, 40), false, device);
}

/// Half of the code wraps around, and the shift is half a bin off the transform's grid. A phase
/// that followed the code's index would make the two halves cancel.
fn a_periodic_code_peaks_in_full_at_its_own_shift(device: &Device) {
    let (len, lag) = (1023, 511);
    let code = noise(len, 1, 20).mapv(|z| Complex64::from(z.re.signum()));
    // The second carrier is above the sample rate.
    for carrier in [0.0, 1.75] {
        let turns: Vec<_> = (0..7).map(|step| carrier + 0.5 * step as f64 / len as f64).collect();
        let received = Array3::from_shape_fn((len, 1, 1), |(n, ..)| {
            code[((n + len - lag) % len, 0, 0)] * Complex64::cis(TAU * turns[3] * n as f64)
        });
        let exact =
            ExactSum::new([len; 2], &(0..len as i64), turns, true, Precision::Double).unwrap();
        let map = run(&exact, &[code.clone(), received], device);
        assert!((map[(3, lag, 0)] - len as f64).norm() < 1e-9, "{}", map[(3, lag, 0)]);
    }
}

/// Both approximations are at their worst in the first sample.
fn a_lone_first_sample_is_within_the_tolerance(device: &Device) {
    let mut signals = [noise(8192, 1, 10), noise(8192, 1, 11)];
    signals[0].slice_mut(s![1.., .., ..]).fill(Complex64::ZERO);
    assert_gives_the_sum(&signals, 0..32, &evenly(-0.004, 0.004, 150), false, device);
}

fn bands_may_be_spread_over_several_passes(device: &Device) {
    let signals = [noise(4001, 1, 18), noise(4001, 1, 19)];
    let turns = [evenly(-0.2, -0.199, 30), vec![0.0], evenly(0.1, 0.104, 40)].concat();
    let exact = ExactSum::new([4001; 2], &(0..40), turns, false, Precision::Double).unwrap();
    let want = defining_sum(&exact, &signals, 0);
    for most_nodes in [1, 5, 7] {
        let stage = ExactStage::new(&exact, most_nodes, device).unwrap();
        let mut runner = device.runner(Box::new(stage));
        // The second run finds the first one's sums.
        for _ in 0..2 {
            let mut got = Array2::from_elem(exact.shape(), Complex64::from(f64::NAN));
            runner.run(&signals.each_ref().map(Input::from), (&mut got).into()).unwrap();
            assert!(relative_error(&got, &want) <= 1e-13);
        }
    }
}

fn integers_and_split_parts_of_any_layout_are_taken(device: &Device) {
    let signals = [noise(3001, 2, 12), noise(3001, 2, 13).mapv(|z| z.re.into())];
    let narrow = signals[0].mapv(|z| Complex::new(z.re as i16, z.im as i16));
    let narrow = narrow.as_standard_layout();
    let real = signals[1].mapv(|z| z.re as i8);
    let turns = evenly(0.01, -0.01, 50);
    let exact = ExactSum::new([3001; 2], &(-5..40), turns, true, Precision::Single).unwrap();
    let mut re = Array3::from_elem((50, 45, 2), f32::NAN);
    let mut im = re.clone();
    let maps = Output::split(&mut re, &mut im).unwrap();
    let mut runner = device.runner(exact.stage(Unit::Complex.into(), device).unwrap());
    runner.run(&[Input::from(&narrow), Input::from(&real)], maps.into()).unwrap();
    for page in 0..2 {
        let got = Array2::from_shape_fn((50, 45), |(row, column)| {
            Complex::new(re[(row, column, page)].into(), im[(row, column, page)].into())
        });
        assert!(relative_error(&got, &defining_sum(&exact, &signals, page)) <= 2e-6);
    }
}

on_both_devices! {
    any_shifts_give_the_defining_sum,
    any_lengths_and_lags_give_the_defining_sum,
    a_long_signal_keeps_its_phase_far_from_zero,
    a_periodic_code_peaks_in_full_at_its_own_shift,
    a_lone_first_sample_is_within_the_tolerance,
    bands_may_be_spread_over_several_passes,
    integers_and_split_parts_of_any_layout_are_taken,
}

#[test]
fn the_map_does_not_depend_on_the_number_of_threads() {
    let signals = [noise(70_001, 1, 14), noise(70_001, 1, 15)];
    let turns = evenly(-1e-3, 1e-3, 200);
    let exact = ExactSum::new([70_001; 2], &(0..50), turns, false, Precision::Single).unwrap();
    let [alone, shared] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| run(&exact, &signals, &Device::cpu()))
    });
    assert!(alone == shared);
}

#[test]
fn a_standard_frame_takes_one_band_of_few_nodes() {
    let turns = evenly(-500.0 / 2.048e6, 500.0 / 2.048e6, 1024);
    let exact =
        ExactSum::new([1014 * 2048; 2], &(0..256), turns, false, Precision::Single).unwrap();
    let bands = super::bands::cut(&exact.distinct, exact.block_len, exact.precision).unwrap();
    assert!(bands.len() == 1 && bands[0].nodes.len() <= 10, "blocks of {}", exact.block_len);
    assert!(exact.transformed_points() < 256 * 1014 * 2048 / 4);
}

#[test]
fn the_check_passes_the_map_and_fails_a_spoilt_one() {
    let signals = [noise(5003, 1, 16), noise(5003, 1, 17)];
    for (precision, is_circular) in PRECISIONS.into_iter().zip([true, false]) {
        let turns = evenly(0.2, 0.21, 30);
        let exact = ExactSum::new([5003; 2], &(-9..9), turns, is_circular, precision).unwrap();
        let passes = |map: &Array3<Complex64>| {
            reference::exact::check(map, signals.each_ref(), &exact).unwrap().passed
        };
        let map = run(&exact, &signals, &Device::cpu());
        assert!(passes(&map));
        assert!(!passes(&map.mapv(|z| z * 1.001)));
        assert!(!passes(&map.mapv(|_| Complex64::ZERO)));
        for value in [f64::NAN, f64::INFINITY, 1e30] {
            let mut spoilt = map.clone();
            spoilt[(7, 7, 0)] = value.into();
            assert!(!passes(&spoilt), "{value}");
        }
    }
}

#[test]
fn sizes_and_shifts_that_do_not_fit_are_refused_with_their_cause() {
    use ErrorKind::{InvalidInput, TooLarge};
    for (lens, lags, turns, kind, cause) in [
        ([0, 0], 0..4, vec![0.0], InvalidInput, "has 0 samples"),
        ([8, 9], 0..4, vec![0.0], InvalidInput, "8 samples and the surveillance signal 9"),
        ([8, 8], 4..4, vec![0.0], InvalidInput, "are empty"),
        ([8, 8], 0..4, vec![], InvalidInput, "no Doppler shifts"),
        ([8, 8], 0..4, vec![0.0, f64::INFINITY], InvalidInput, "is inf times"),
        ([8, 8], 0..4, vec![f64::NAN], InvalidInput, "is NaN times"),
        ([usize::MAX; 2], 0..4, vec![0.0], TooLarge, "limit"),
        ([8, 8], i64::MIN..i64::MAX, vec![0.0], TooLarge, "limit"),
        ([8, 8], 0..1 << 26, vec![0.0; 1000], TooLarge, "limit"),
    ] {
        let error = ExactSum::new(lens, &lags, turns, true, Precision::Single).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
    }
}

/// One period of a GPS satellite's C/A code, from its two taps of the G2 register (IS-GPS-200).
fn gps_code(taps: [usize; 2], samples: usize) -> Array3<Complex64> {
    let [mut g1, mut g2] = [[true; 10]; 2];
    let chips: Vec<_> = std::iter::repeat_with(|| {
        let chip = g1[9] ^ g2[taps[0] - 1] ^ g2[taps[1] - 1];
        g1[9] ^= g1[2];
        g2[9] ^= g2[1] ^ g2[2] ^ g2[5] ^ g2[7] ^ g2[8];
        g1.rotate_right(1);
        g2.rotate_right(1);
        if chip { -1.0 } else { 1.0 }
    })
    .take(1023)
    .collect();
    Array3::from_shape_fn((samples, 1, 1), |(n, ..)| chips[n * 1023 / samples].into())
}

/// The lags and shifts are those of an acquisition in NumPy. The grid is 200 Hz apart.
#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_real_satellites_are_found_at_their_own_doppler() {
    let folder = std::path::PathBuf::from(std::env::var_os("AMBFUNC_DATA").unwrap());
    let bytes = std::fs::read(folder.join("recordings/gps_if/l1_12MHz_20ms.bin")).unwrap();
    let (rate, carrier, period, periods) = (12e6, 3e6, 12_000, 20);
    let received = Array3::from_shape_fn((period, 1, periods), |(n, _, page)| {
        f64::from(bytes[page * period + n].cast_signed()).into()
    });
    for (taps, lag, hz) in [([1, 9], 5611, 225.0), ([6, 7], 6004, -170.0), ([8, 9], 9317, 1815.0)] {
        let codes = gps_code(taps, period).broadcast(received.dim()).unwrap().to_owned();
        let turns = evenly((carrier + hz - 400.0) / rate, (carrier + hz + 400.0) / rate, 5);
        let lags = 0..period as i64;
        let exact = ExactSum::new([period; 2], &lags, turns, true, Precision::Single).unwrap();
        let maps = run(&exact, &[codes, received.clone()], &Device::cpu());
        let powers = maps.mapv(|z| z.norm_sqr()).sum_axis(Axis(2));
        let (peak, _) = powers.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        assert_eq!(peak, (2, lag));
    }
}
