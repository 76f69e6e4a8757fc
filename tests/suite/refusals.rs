//! Bad settings and shapes are errors that name the cause.

use ambfunc::ndarray::{Array1, Array2, Array3, Array4};
use ambfunc::num_complex::Complex32;
use ambfunc::{
    Blocks, Caf, Db, Device, Doppler, ErrorKind, FftChoice, Input, Result, Shift, Snapshots,
};

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn empty_and_absurd_sizes_are_refused_without_allocating_them() {
    use ErrorKind::{InvalidInput, TooLarge};
    let caf = |count, len, lags| Caf::new(Blocks { count, len }, lags).plan::<f32>(&Device::cpu());
    assert_refused(caf(1, 8, 0..4), InvalidInput, "at least 2 blocks");
    assert_refused(caf(4, 0, 0..4), InvalidInput, "0 samples");
    assert_refused(caf(4, 8, 3..3), InvalidInput, "Ncell");
    assert_refused(caf(usize::MAX, usize::MAX, 0..4), TooLarge, "limit");
    assert_refused(caf(4, 8, i64::MIN..i64::MAX), TooLarge, "limit");
    assert_refused(caf(4, 8, i64::MAX - 1..i64::MAX), TooLarge, "limit");
    assert_refused(caf(1 << 20, 8, 0..1 << 20), TooLarge, "64.0 GiB");

    let doppler = || Doppler::for_nblock(100, 4);
    assert_refused(doppler().nfft(98).plan::<f32>(&Device::cpu()), InvalidInput, "99 rows");
    assert_refused(doppler().nfft(1 << 40).plan::<f32>(&Device::cpu()), TooLarge, "limit");
    assert_refused(
        Doppler::for_nblock(usize::MAX, 4).plan::<f32>(&Device::cpu()),
        TooLarge,
        "limit",
    );
    assert_refused(
        doppler().shift(Shift::None).max_bin(3).plan::<f32>(&Device::cpu()),
        InvalidInput,
        "shifted",
    );
    assert_refused(
        doppler().values(Db.above(f64::NAN)).plan::<f32>(&Device::cpu()),
        InvalidInput,
        "NaN",
    );
}

#[test]
fn arrays_of_the_wrong_shape_are_refused() {
    let kind = ErrorKind::InvalidInput;
    let mut plan = Doppler::for_nblock(9, 4).plan::<f32>(&Device::cpu()).unwrap();
    assert_refused(plan.run(&Array2::<f32>::zeros((4, 8))), kind, "is 4×8, but the plan needs 8×4");
    assert_refused(plan.run(&Array3::<f32>::zeros((8, 4, 2))), kind, "run_into");
    assert_refused(plan.run(&Array4::<f32>::zeros((8, 4, 1, 2))), kind, "4 axes");
    assert_refused(
        plan.run_into(&Array2::<f32>::zeros((8, 4)), &mut Array2::<Complex32>::zeros((8, 4))),
        kind,
        "16×4",
    );

    let mut plan =
        Snapshots::new(Blocks { count: 4, len: 8 }, 0..3).plan::<f32>(&Device::cpu()).unwrap();
    let whole = Array1::<f32>::zeros(32);
    let short = Array1::<f32>::zeros(31);
    assert_refused(plan.run(&whole, &short), kind, "surveillance signal has 31 samples");
    assert_refused(plan.run(&Array3::<f32>::zeros((32, 2, 2)), &whole), kind, "32×2×2");
    assert_refused(Input::split(&whole, &short), kind, "one shape");
    assert_refused(Input::split(&whole, &Array1::<f64>::zeros(32)), kind, "one type");
}

#[test]
fn a_gpu_that_was_asked_for_is_never_replaced_by_the_cpu() {
    assert_eq!(Device::cuda(9999).unwrap_err().kind(), ErrorKind::Unavailable);
    assert_refused(
        Doppler::for_nblock(9, 4).fft(FftChoice::Cufft).plan::<f32>(&Device::cpu()),
        ErrorKind::Unavailable,
        "GPU",
    );
}
