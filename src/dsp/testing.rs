//! The defining sum, for tests of variants that the public plans would not choose on this machine.

use ndarray::{Array1, Array2, ArrayViewD};
use num_complex::Complex;

use super::Correlation;
use crate::array::{AnyArray, Input, Order};
use crate::device::stage::Stage;

pub(super) fn assert_gives_the_defining_sum(correlation: Correlation, mut stage: Box<dyn Stage>) {
    let Correlation { rows, block_len, first_lag, lags, precision, .. } = correlation;
    let mut random = fastrand::Rng::with_seed(7);
    let [reference, surveillance] = [(); 2].map(|()| {
        Array1::from_shape_simple_fn((rows + 1) * block_len, || {
            Complex::new(random.i8(..).into(), random.i8(..).into())
        })
    });
    let want = Array2::from_shape_fn((rows, lags), |(row, column)| {
        let products = (row * block_len..(row + 1) * block_len).filter_map(|n| {
            let later: &Complex<f64> =
                surveillance.get(n.checked_add_signed(first_lag as isize + column as isize)?)?;
            Some(later * reference[n].conj())
        });
        products.sum::<Complex<f64>>()
    });

    let mut got = AnyArray::zeros(precision.complex(), &[rows, lags], Order::ColumnMajor).unwrap();
    got.bytes_mut().fill(0xff);
    stage.run(&[Input::from(&reference), Input::from(&surveillance)], (&mut got).into()).unwrap();
    let energy = |cells: ArrayViewD<'_, Complex<f64>>| cells.mapv(|z| z.norm_sqr()).sum();
    let difference = got.to_complex() - &want;
    let error = (energy(difference.view()) / energy(want.view().into_dyn())).sqrt();
    assert!(error <= precision.tolerance(), "{error:e} for {correlation:?}");
}
