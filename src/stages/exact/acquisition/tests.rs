use ndarray::{Array3, s};
use num_complex::Complex64;

use super::{Acquisition, ROUND_BYTES};
use crate::array::{AnyArray, Input, Order, Precision};
use crate::base::values::Unit;
use crate::device::Device;
use crate::stages::exact::ExactSum;
use crate::stages::exact::tests::{defining_sum, evenly, noise};

const PAGES: usize = 3;

/// Three rows of the sum are judged in each page, at the first lags and at the last.
fn assert_gives_the_sum(
    exact: &ExactSum,
    round_bytes: usize,
    unit: Unit,
    order: Order,
    repeated: Option<usize>,
    device: &Device,
) {
    let len = exact.lens[0];
    let mut signals = [noise(len, PAGES, 1), noise(len, PAGES, 2)];
    if let Some(index) = repeated {
        signals[index] = noise(len, 1, 3).broadcast((len, 1, PAGES)).unwrap().to_owned();
    }
    let mut inputs = signals.each_ref().map(Input::from);
    if let Some(index) = repeated {
        inputs[index] = inputs[index].repeat_page(PAGES);
    }
    let function = unit.into();
    let stage = Acquisition::new(exact, round_bytes).unwrap().stage(function, device).unwrap();
    let [rows, lags] = exact.shape();
    // With `Order::RowMajor` the lags are neighbours in memory.
    let is_across = order == Order::RowMajor;
    let shape = if is_across { [lags, rows, PAGES] } else { [rows, lags, PAGES] };
    let mut maps =
        AnyArray::zeros(function.element(exact.precision), &shape, Order::ColumnMajor).unwrap();
    maps.bytes_mut().fill(0xff);
    let output = crate::array::AnyOutput::from(&mut maps);
    device
        .runner(stage)
        .run(&inputs, if is_across { output.swap_axes(0, 1) } else { output })
        .unwrap();
    let mut maps: Array3<Complex64> = maps.to_complex().into_shape_clone(shape).unwrap();
    if is_across {
        maps.swap_axes(0, 1);
    }
    assert!(maps.iter().all(|cell| cell.is_finite()));

    let [mut error, mut energy] = [0.0; 2];
    let some = lags.min(4);
    for row in 0..rows {
        let (page, first) = (row % PAGES, [0, lags - some, (lags - some) / 2][row % 3]);
        let first_lag = exact.first_lag + first as i64;
        let part =
            ExactSum { turns: vec![exact.turns[row]], first_lag, lags: some, ..exact.clone() };
        for (&got, &want) in
            maps.slice(s![row, first.., page]).iter().zip(&defining_sum(&part, &signals, page))
        {
            let want = if unit == Unit::Complex { want } else { want.norm().into() };
            error += (got - want).norm_sqr();
            energy += want.norm_sqr();
        }
    }
    let error = (error / energy).sqrt();
    assert!(
        error <= exact.precision.tolerance(),
        "{error:e} for {len} samples, {:?}",
        exact.shape()
    );
}

fn random_lengths_and_shifts_give_the_defining_sum(device: &Device) {
    let mut random = fastrand::Rng::with_seed(5);
    let mut lens = vec![1, 2, 1009, 2046, 4096, 10_007, 38_192];
    lens.extend((0..7).map(|_| 20_000f64.powf(random.f64()) as usize));
    for (case, len) in lens.into_iter().enumerate() {
        let precision = [Precision::Single, Precision::Double][case % 2];
        let bin = 1.0 / len as f64;
        let turns = match case % 3 {
            0 => evenly(-1.5 * bin, 1.5 * bin, 13),
            1 => evenly(0.75 - 2.0 * bin, 0.75 + 2.0 * bin, 9),
            _ => (0..7).map(|_| random.f64() - 0.5).collect(),
        };
        let first_lag = if random.bool() { 0 } else { random.i64(-100_000..100_000) };
        let lags = if random.bool() { len } else { random.usize(1..=len) };
        let exact =
            ExactSum::new([len; 2], &(first_lag..first_lag + lags as i64), turns, true, precision)
                .unwrap();
        let round_bytes =
            if random.bool() { ROUND_BYTES } else { 5 * len * precision.complex().size() };
        let unit = if random.bool() { Unit::Complex } else { Unit::Magnitude };
        let order = if random.bool() { Order::RowMajor } else { Order::ColumnMajor };
        assert_gives_the_sum(
            &exact,
            round_bytes,
            unit,
            order,
            [None, Some(0), Some(1)][random.usize(..3)],
            device,
        );
    }
}

on_both_devices! {
    random_lengths_and_shifts_give_the_defining_sum,
}

#[test]
fn a_grid_takes_one_spectrum_for_each_fraction_of_a_bin() {
    for (carrier, precision) in
        [(0.0, Precision::Double), (3e6, Precision::Single), (9.548e6, Precision::Single)]
    {
        for (step, fractions) in [(500.0, 2), (250.0, 4), (100.0, 10)] {
            let shifts = evenly(carrier - 5000.0, carrier + 5000.0, (1e4 / step) as usize + 1);
            let turns = shifts.iter().map(|hz| hz / 12e6).collect();
            let exact = ExactSum::new([12_000; 2], &(0..12_000), turns, true, precision).unwrap();
            assert_eq!(exact.acquisition.unwrap().most_spectra(), fractions);
        }
    }
}

#[test]
fn a_long_signal_with_few_lags_is_left_to_the_blocks() {
    let turns = evenly(-2.5e-4, 2.5e-4, 1024);
    let exact = ExactSum::new([1 << 21; 2], &(0..256), turns, true, Precision::Single).unwrap();
    assert!(exact.acquisition.is_none());
}
