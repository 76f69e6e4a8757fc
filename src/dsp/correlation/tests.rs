//! Correlations of any size against their defining sum.

use ndarray::{Array3, ShapeBuilder};
use num_complex::{Complex, Complex64};

use super::{Correlation, CorrelationKind};
use crate::array::{AnyArray, Input, Order, Precision};
use crate::device::Device;
use crate::device::stage::Stage;

const PAGES: usize = 2;
/// The terms that are summed for one correlation. A large one has only some of its cells judged.
const TERMS: usize = 1 << 18;
const KINDS: [CorrelationKind; 3] =
    [CorrelationKind::Linear, CorrelationKind::Block, CorrelationKind::Circular];

/// `plan` is given the replica, if the correlation has one.
pub(super) fn assert_gives_the_defining_sum(
    correlation: Correlation,
    device: &Device,
    plan: impl FnOnce(Option<&[Complex64]>) -> Box<dyn Stage>,
) {
    let Correlation { rows, block_len, first_lag, lags, precision, kind, replica_len } =
        correlation;
    let mut random = fastrand::Rng::with_seed(7);
    let [reference, surveillance] = [(); 2].map(|()| {
        let sample = || Complex::new(random.i16(..), random.i16(..));
        Array3::from_shape_simple_fn((rows * block_len, 1, PAGES).f(), sample)
    });
    let at = |signal: &Array3<Complex<i16>>, n: i64, page| {
        let sample = usize::try_from(n).ok().and_then(|n| signal.get((n, 0, page)));
        sample.map_or(Complex64::ZERO, |z| Complex::new(z.re.into(), z.im.into()))
    };
    // Whole numbers, so the sum is exact.
    let sum = |[row, column, page]: [usize; 3]| -> Complex64 {
        let (start, len) = ((row * block_len) as i64, block_len as i64);
        let term = |n: i64| {
            let later = match n + first_lag + column as i64 {
                index if kind == CorrelationKind::Circular => index.rem_euclid(len),
                index if kind == CorrelationKind::Block && !(0..len).contains(&index) => {
                    return Complex64::ZERO;
                }
                index => index,
            };
            let sent = if replica_len.is_some() {
                at(&reference, n, 0)
            } else {
                at(&reference, start + n, page)
            };
            at(&surveillance, start + later, page) * sent.conj()
        };
        (0..correlation.reference_len() as i64).map(term).sum()
    };

    let replica: Option<Vec<_>> =
        replica_len.map(|len| (0..len as i64).map(|n| at(&reference, n, 0)).collect());
    let inputs = [Input::from(&reference), Input::from(&surveillance)];
    let shape = [rows, lags, PAGES];
    let mut got = AnyArray::zeros(precision.complex(), &shape, Order::ColumnMajor).unwrap();
    got.bytes_mut().fill(0xff);
    let mut runner = device.runner(plan(replica.as_deref()));
    runner.run(&inputs[2 - correlation.signals()..], (&mut got).into()).unwrap();
    let got = got.to_complex();
    assert!(got.iter().all(|cell| cell.is_finite()), "{correlation:?}");

    let terms = correlation.reference_len();
    let mut cells = vec![[0; 3], shape.map(|len| len - 1)];
    cells.extend((0..(TERMS / terms).clamp(8, 2000)).map(|_| shape.map(|len| random.usize(..len))));
    let error: f64 = cells.iter().map(|&cell| (got[&cell[..]] - sum(cell)).norm_sqr()).sum();
    // That of cells whose terms all lie inside the signals. Each part is uniform within ±2^15.
    let energy = (cells.len() * terms) as f64 * (2f64.powi(31) / 3.0).powi(2);
    let error = (error / energy).sqrt();
    assert!(error <= precision.tolerance(), "{error:e} for {correlation:?}");
}

fn assert_plan_gives_the_sum(correlation: Correlation, device: &Device) {
    assert_gives_the_defining_sum(correlation, device, |replica| {
        replica
            .map_or_else(
                || correlation.stage(device),
                |replica| correlation.matched_stage(replica, device),
            )
            .unwrap()
    });
}

fn next_prime(least: usize) -> usize {
    (least.max(2)..).find(|n| (2..=n.isqrt()).all(|factor| n % factor != 0)).unwrap()
}

fn random_sizes_give_the_defining_sum(device: &Device) {
    let mut random = fastrand::Rng::with_seed(11);
    for case in 0..24 {
        let [block_len, other] = [(); 2].map(|()| {
            let size = 40_000f64.powf(random.f64().sqrt()) as usize;
            [size, next_prime(size), size.next_power_of_two() / 2 + 1][random.usize(..3)]
        });
        let precision = [Precision::Single, Precision::Double][case % 2];
        let plain = Correlation {
            kind: KINDS[case % 3],
            ..Correlation::linear(random.usize(1..4), block_len, 0, block_len, precision)
        };
        let correlation = match case / 6 % 2 {
            0 => Correlation { first_lag: random.i64(-40..40), lags: other, ..plain },
            _ => Correlation { replica_len: Some(other.min(block_len.div_ceil(2))), ..plain },
        };
        assert_plan_gives_the_sum(correlation, device);
    }
}

/// On a GPU the first two are split once, as one circle and in pieces, and the others twice.
fn long_blocks_give_the_defining_sum(device: &Device) {
    use CorrelationKind::{Block, Circular, Linear};
    for (block_len, lags, replica_len, kind, precision) in [
        (24_576, 24_576, None, Circular, Precision::Single),
        (200_003, 200_003, Some(16_384), Block, Precision::Single),
        (100_003, 70_001, None, Linear, Precision::Double),
        (140_000, 140_000, Some(131_071), Circular, Precision::Double),
    ] {
        let plain = Correlation::linear(2, block_len, 0, lags, precision);
        assert_plan_gives_the_sum(Correlation { kind, replica_len, ..plain }, device);
    }
}

crate::stages::on_both_devices! {
    random_sizes_give_the_defining_sum,
    long_blocks_give_the_defining_sum,
}
