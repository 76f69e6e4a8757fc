use std::f64::consts::TAU;

use ndarray::{Array, Array1, ArrayD};
use num_complex::Complex64;

use super::{Expected, matlab, radar};
use crate::array::{AnyArray, Float, Precision};
use crate::base::axes::Shift;
use crate::base::check::Check;
use crate::base::random::Random;
use crate::base::window::Window;
use crate::device::Device;
use crate::dsp::CorrelationKind;
use crate::matlab::{AmbgfunCall, Cut, FftCall, FftKind, Scale, XcorrCall};
use crate::stages::caf::{Blocks, Frame};
use crate::stages::doppler::{Rows, Spectrum};

const DOUBLE: Precision = Precision::Double;

/// Doubles that single precision cannot hold.
fn noise(shape: &[usize], seed: u64) -> ArrayD<Complex64> {
    let mut random = Random::new(seed);
    Array::from_shape_simple_fn(shape, || f32::widen(random.gaussian()) / 3.0)
}

/// The verdict where the result and the reference both went through the same `fault`.
fn judge_shared(mut expected: Expected<'_>, fault: impl Fn(&mut [Complex64])) -> Check {
    let mut cells: Vec<_> = expected.cells.collect();
    assert_eq!(cells.len(), expected.len);
    fault(&mut cells);
    expected.cells = Box::new(cells.clone().into_iter());
    expected.judge(cells.into_iter(), DOUBLE)
}

fn assert_sums_catch_shared_faults<'a>(expected: impl Fn() -> Expected<'a>) {
    let right = judge_shared(expected(), |_| ());
    assert!(right.error < 2e-15, "{right}");
    assert!(!judge_shared(expected(), |cells| cells.rotate_left(1)).passed);
    // As from twiddle factors that were rounded to single precision.
    let imprecise = |cells: &mut [Complex64]| {
        cells.iter_mut().for_each(|cell| *cell = f32::widen(f32::of_complex(*cell)));
    };
    let check = judge_shared(expected(), imprecise);
    assert!((1e-9..1e-7).contains(&check.error), "{check}");
}

fn fft_of(x: &AnyArray, n: Option<usize>, dim: usize, kind: FftKind) -> Expected<'static> {
    let mut call = FftCall::new(x.into(), n, Some(dim), kind, DOUBLE).unwrap();
    call.is_shifted = n.is_some();
    matlab::fft(&call)
}

#[test]
fn a_wrong_transform_in_both_map_and_reference_is_caught() {
    let signals = [1, 2].map(|seed| noise(&[12 * 50], seed));
    let signals = signals.each_ref().map(|signal| signal.as_slice().unwrap());
    let frame = Frame::new(
        Blocks { count: 12, len: 50 },
        &(-60..71),
        Rows::default(),
        CorrelationKind::Linear,
    )
    .unwrap();
    let snapshots = noise(&[11, 7], 3).into_dimensionality().unwrap();
    let plain = Spectrum { shift: Shift::None, ..Spectrum::default() };
    let window = Window::Hann.into();
    let fancy =
        Spectrum { nfft: Some(21), shift: Shift::All, window, max_bin: Some(6), ..plain.clone() };
    for spectrum in [plain, fancy] {
        let correlation = frame.correlation(DOUBLE).unwrap();
        let transform = spectrum.transform(12, spectrum.axes(12, frame.ncell).unwrap()).unwrap();
        assert_sums_catch_shared_faults(|| radar::caf(signals, correlation, &transform));
        let transform = spectrum.transform(12, spectrum.axes(12, 7).unwrap()).unwrap();
        assert_sums_catch_shared_faults(|| radar::doppler(snapshots.view(), &transform));
    }
}

#[test]
fn a_wrong_transform_in_both_function_and_reference_is_caught() {
    let row_major = noise(&[9, 14, 3], 1);
    for x in [AnyArray::from(&row_major), AnyArray::from(&row_major.t())] {
        for kind in [FftKind::Forward, FftKind::Inverse, FftKind::SymmetricInverse] {
            for (n, dim) in [(None, 1), (Some(11), 2), (Some(16), 3), (Some(3), 5)] {
                assert_sums_catch_shared_faults(|| fft_of(&x, n, dim, kind));
            }
        }
        for scale in [Scale::None, Scale::Biased, Scale::Unbiased, Scale::Normalized] {
            let call = XcorrCall::new((&x).into(), None, Some(10), scale, DOUBLE).unwrap();
            assert_sums_catch_shared_faults(|| matlab::xcorr(&call));
        }
    }
    let x = noise(&[40, 2], 2);
    let y = noise(&[23, 2], 3);
    let delays = [-3.0, 30.0].map(Cut::Delay);
    let shifts = [0.123, -0.4].map(Cut::Doppler);
    for cuts in [None, Some(&delays[..]), Some(&shifts[..])] {
        let call = AmbgfunCall::new((&x).into(), (&y).into(), 1.0, cuts, DOUBLE).unwrap();
        assert_sums_catch_shared_faults(|| matlab::ambgfun(&call, &Device::cpu()).unwrap());
    }
}

#[test]
fn a_tone_passes_in_its_own_bin_and_in_no_other() {
    const LEN: usize = 1 << 16;
    for bin in [0.0, 1.0, 4096.0, 12345.0, 777.5] {
        let phase = |n: usize| TAU * (bin * n as f64 / LEN as f64).fract();
        let tone = AnyArray::from(&Array1::from_shape_fn(LEN, |n| Complex64::cis(phase(n))));
        let expected = || fft_of(&tone, None, 1, FftKind::Forward);
        let right = judge_shared(expected(), |_| ());
        assert!(right.error < 1e-14, "{bin}: {right}");
        assert!(!judge_shared(expected(), |cells| cells.rotate_left(1)).passed, "{bin}");
    }
}

#[test]
fn maps_of_tiny_and_huge_doubles_are_judged_as_any_other() {
    let spectrum = Spectrum { nfft: Some(2), shift: Shift::None, ..Spectrum::default() };
    let transform = spectrum.transform(3, spectrum.axes(3, 1).unwrap()).unwrap();
    for scale in [1e-170, 1.0, 1e170] {
        let column = |cells: [f64; 2]| cells.map(|cell| Complex64::from(cell * scale));
        let snapshots = ndarray::arr1(&column([3.5, 0.5])).insert_axis(ndarray::Axis(1));
        let expected = || radar::doppler(snapshots.view(), &transform);
        let check = |map| expected().judge(column(map).into_iter(), DOUBLE);
        assert!(check([4.0, 3.0]).passed, "{scale}");
        assert!((check([4.0, 2.0]).error - 0.2).abs() < 1e-15, "{scale}");
    }
}

#[test]
fn a_reference_that_overflows_passes_nothing() {
    let x = AnyArray::from(&ndarray::array![1e308, 1e308]);
    assert!(!judge_shared(fft_of(&x, None, 1, FftKind::Forward), |_| ()).passed);
}
