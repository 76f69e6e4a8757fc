//! `golden::compare` names the mistakes of a faulty port, and names none where there are none.

use ambfunc::golden::{self, Cause, Comparison};
use ambfunc::ndarray::{Array1, Array3, Axis, array, s};
use ambfunc::num_complex::{Complex32, Complex64};
use ambfunc::{Window, matlab};

use crate::faulty_port::Mistake::{self, *};
use crate::faulty_port::{MISTAKES, Port, causes_of, column_major, export, noise};

const CLASSIC: [Mistake; 4] = [PackedColumns, UnclearedBuffer, Plan2d, OtherShift];

fn single(array: &Array3<Complex64>) -> Array3<Complex32> {
    array.mapv(|cell| Complex32::new(cell.re as f32, cell.im as f32))
}

pub fn windowed(mut port: Port, window: Window) -> Port {
    let weights = window.weights(port.snapshots.dim().0).unwrap();
    port.snapshots *= &weights.mapv(Complex64::from).insert_axis(Axis(1)).insert_axis(Axis(2));
    port
}

/// The report on one line.
pub fn report(comparison: &Comparison) -> String {
    comparison.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_diagnosed(port: &Port, mistakes: &[Mistake]) {
    let got = port.run(mistakes);
    let want = port.run(&[]);
    let shape = port.snapshots.dim();
    let nfft = port.nfft;
    let shifted = port.shifted;
    for comparison in [
        golden::compare(&got, &want),
        golden::compare(&single(&got), &want),
        golden::compare(&got, &single(&want)),
    ] {
        let case = format!("{mistakes:?} on {shape:?}, nfft {nfft}, shifted {shifted}");
        assert_eq!(comparison.causes(), causes_of(mistakes), "{case}\n{comparison}");
    }
}

#[track_caller]
pub fn assert_unexplained(comparison: Comparison) {
    assert!(!comparison.matches() && comparison.causes().is_empty(), "{comparison}");
}

#[test]
fn every_mistake_alone_is_named() {
    for shifted in [false, true] {
        for (shape, nfft) in
            [([13, 6, 1], 16), ([12, 7, 1], 17), ([16, 5, 1], 32), ([11, 4, 3], 16)]
        {
            let port = Port::new(shape, nfft, shifted);
            MISTAKES.iter().for_each(|&mistake| assert_diagnosed(&port, &[mistake]));
        }
    }
}

#[test]
fn a_window_that_zeroes_the_last_rows_hides_no_mistake() {
    for window in [Window::Hann, Window::Blackman, Window::Kaiser { beta: 20.0 }] {
        let port = windowed(Port::new([53, 6, 1], 64, true), window);
        MISTAKES.iter().for_each(|&mistake| assert_diagnosed(&port, &[mistake]));
        assert_diagnosed(&port, &CLASSIC);
    }
    assert_diagnosed(
        &windowed(Port::new([8000, 2, 1], 8192, true), Window::Blackman),
        &[PackedColumns],
    );
}

/// Every pair is named, unless one of its mistakes alone gives the same array.
fn assert_pairs_diagnosed(port: &Port) {
    let want = port.run(&[]);
    for (i, &first) in MISTAKES.iter().enumerate() {
        for &second in &MISTAKES[i + 1..] {
            let pair = [first, second];
            let got = port.run(&pair);
            let alone = pair.into_iter().find(|&mistake| port.run(&[mistake]) == got);
            let expected = alone.map_or(causes_of(&pair), |mistake| causes_of(&[mistake]));
            let comparison = golden::compare(&single(&got), &want);
            if got == want {
                assert!(comparison.matches());
            } else if pair == [RealInput, Backward] {
                // For real input, the other direction is a conjugation.
                assert_eq!(comparison.causes(), [Cause::Conjugated, Cause::RealOnly]);
                assert!(
                    report(&comparison).contains("direction with real-only gives"),
                    "{comparison}"
                );
            } else if pair == [RowMajorInput, PackedColumns] {
                // This is also the padded matrix in row-major order, which is one mistake.
                assert_eq!(comparison.causes(), [Cause::StorageOrder]);
                assert!(report(&comparison).contains("unpadded-stride"), "{comparison}");
            } else {
                assert_eq!(comparison.causes(), expected, "{pair:?}\n{comparison}");
            }
        }
    }
}

#[test]
fn every_pair_of_mistakes_is_named_for_even_sizes() {
    assert_pairs_diagnosed(&Port::new([13, 6, 1], 16, false));
    assert_pairs_diagnosed(&windowed(Port::new([26, 6, 1], 32, true), Window::Hann));
}

#[test]
fn every_pair_of_mistakes_is_named_for_odd_sizes() {
    assert_pairs_diagnosed(&Port::new([12, 5, 1], 17, true));
}

#[test]
fn every_pair_of_mistakes_is_named_for_pages() {
    assert_pairs_diagnosed(&Port::new([13, 4, 2], 16, true));
}

#[test]
fn mistakes_in_the_finished_map_are_named_in_either_order() {
    let apply = |map: Array3<Complex64>, mistake| {
        let rows = map.dim().0;
        let take_rows = |source: &dyn Fn(usize) -> usize| {
            map.select(Axis(0), &Vec::from_iter((0..rows).map(source)))
        };
        match mistake {
            Backward => take_rows(&|row| (rows - row) % rows),
            OtherShift => take_rows(&|row| (row + rows.div_ceil(2)) % rows),
            Conjugate => map.mapv(|cell| cell.conj()),
            RealOutput => map.mapv(|cell| cell.re.into()),
            Transpose => map.permuted_axes([1, 0, 2]),
            _ => export(map, &[mistake]),
        }
    };
    for want in [noise([12, 10, 1], 3), noise([11, 8, 1], 3), noise([8, 11, 1], 3)] {
        for first in [Transpose, RowMajorOutput, ReadAsRowMajor, SplitOutput, ReadAsSplit] {
            for second in [Backward, OtherShift, Conjugate, RealOutput] {
                let comparison = golden::compare(&apply(apply(want.clone(), first), second), &want);
                assert_eq!(comparison.causes(), causes_of(&[first, second]), "{comparison}");
            }
        }
    }
}

#[test]
fn the_classic_port_is_named_with_a_further_mistake_too() {
    for (shape, nfft, shifted) in
        [([13, 6, 1], 16, false), ([14, 5, 1], 19, true), ([13, 4, 2], 16, false)]
    {
        let port = Port::new(shape, nfft, shifted);
        assert_diagnosed(&port, &CLASSIC);
        assert_diagnosed(&port, &[PackedColumns, UnclearedBuffer, Plan2dSwapped, OtherShift]);
    }
    let port = Port::new([29, 6, 1], 32, false);
    for further in [Normalise, Backward, RealInput, SplitOutput] {
        assert_diagnosed(&port, &[&CLASSIC[..], &[further]].concat());
    }
}

#[test]
fn a_strong_direct_signal_hides_no_mistake() {
    let mut port = Port::new([61, 12, 1], 64, true);
    port.snapshots.slice_mut(s![.., 0, ..]).mapv_inplace(|cell| cell + 1e3);
    MISTAKES.iter().for_each(|&mistake| assert_diagnosed(&port, &[mistake]));
    assert_diagnosed(&port, &CLASSIC);
}

#[test]
fn faint_and_overwhelming_garbage_are_both_dirty_padding() {
    for garbage in [1e-4, 1e4, 1e30] {
        let port = Port { garbage, ..Port::new([13, 6, 1], 16, true) };
        assert_diagnosed(&port, &[UnclearedBuffer]);
        assert_diagnosed(&port, &[UnclearedBuffer, PackedColumns]);
        let comparison = golden::compare(&port.run(&[UnclearedBuffer]), &port.run(&[]));
        assert_eq!(report(&comparison).contains("drown"), garbage == 1e30);
    }
}

#[test]
fn a_script_that_shifts_every_axis_is_understood() {
    let port = Port::new([13, 7, 1], 17, true);
    let comparison =
        golden::compare(&port.run(&[PackedColumns, ShiftAllAxes]), &port.run(&[ShiftAllAxes]));
    assert_eq!(comparison.causes(), [Cause::UnpaddedStride]);
}

#[test]
fn ifftshift_in_place_of_fftshift_is_a_shift() {
    let spectrum = noise([7, 3, 1], 4);
    let rotated = |order: [usize; 7]| spectrum.select(Axis(0), &order);
    let comparison =
        golden::compare(&rotated([3, 4, 5, 6, 0, 1, 2]), &rotated([4, 5, 6, 0, 1, 2, 3]));
    assert_eq!(comparison.causes(), [Cause::Shift]);
    assert!(report(&comparison).contains("ifftshift"));
}

#[test]
fn a_flat_dump_is_diagnosed_in_wants_shape() {
    let port = Port::new([13, 6, 1], 16, false);
    let dump = |mistakes: &[Mistake]| Array1::from(column_major(&port.run(mistakes)));
    assert_eq!(golden::compare(&dump(&CLASSIC), &port.run(&[])).causes(), causes_of(&CLASSIC));
    assert_eq!(
        golden::compare(&dump(&[Transpose]), &port.run(&[])).causes(),
        [Cause::StorageOrder]
    );
}

#[test]
fn causes_that_give_the_same_array_are_both_named() {
    let square = noise([8, 8, 1], 5);
    let transposed = square.clone().permuted_axes([1, 0, 2]);
    let comparison = golden::compare(&transposed, &square);
    assert_eq!(comparison.causes(), [Cause::Transposed]);
    assert!(report(&comparison).contains("storage-order gives the same"), "{comparison}");
    let comparison = golden::compare(&Array1::from(column_major(&transposed)), &square);
    assert_eq!(comparison.causes(), [Cause::StorageOrder]);

    // The spectrum of a real signal is its own mirrored conjugate.
    let port = Port::new([13, 6, 1], 16, true);
    let text = report(&golden::compare(&port.run(&[RealInput, Backward]), &port.run(&[RealInput])));
    assert!(
        text.contains("causes: conjugated") && text.contains("direction gives the same"),
        "{text}"
    );
}

#[test]
fn the_factor_is_stated_and_named() {
    let want = noise([16, 6, 1], 6);
    for (factor, words) in [
        (Complex64::from(1.0 / 16.0), "0.0625 times what it should be, which is 1/N for N = 16"),
        (Complex64::from(16.0), "which is N for N = 16"),
        (Complex64::from(1.0 / 96.0), "which is 1/N for N = 96"),
        (Complex64::new(-2.5, 1.0), "-2.5+1i times"),
        (Complex64::from(1e300), "1e300 times"),
        (Complex64::from(1e-300), "1e-300 times"),
    ] {
        let comparison = golden::compare(&(&want * factor), &want);
        assert_eq!(comparison.causes(), [Cause::Scaled], "{comparison}");
        assert!(report(&comparison).contains(words), "{comparison}");
    }
}

#[test]
fn a_row_is_transformed_along_its_length() {
    let port = Port::new([13, 1, 1], 16, false);
    let row = |mistakes: &[Mistake]| port.run(mistakes).permuted_axes([1, 0, 2]);
    assert_eq!(
        golden::compare(&row(&[UnclearedBuffer]), &row(&[])).causes(),
        [Cause::DirtyPadding]
    );
}

#[test]
fn unrelated_arrays_get_no_cause() {
    for (seed, (shape, nfft)) in (10..).zip([
        ([1, 1, 1], 1),
        ([1, 1, 1], 2),
        ([1, 2, 1], 4),
        ([1, 1, 1], 16),
        ([3, 3, 1], 4),
        ([13, 6, 1], 16),
    ]) {
        let want = Port::new(shape, nfft, true).run(&[]);
        let other = Port { snapshots: noise(shape, seed), ..Port::new(shape, nfft, true) }.run(&[]);
        for size in [1e-9, 1.0, 1e9] {
            assert_unexplained(golden::compare(
                &single(&(noise(want.dim().into(), seed) * size)),
                &want,
            ));
        }
        // Two maps of one snapshot cell are multiples of each other.
        if shape != [1, 1, 1] {
            assert_unexplained(golden::compare_within(&other, &want, 0.05));
        }
    }
    assert_unexplained(golden::compare(&array![0.0, 3.0, 0.0, 0.0], &array![0.0, 0.0, 0.0, 2.0]));
}

#[test]
fn noise_above_the_tolerance_gets_no_cause() {
    // Half of this buffer is padding, so leaving it free would excuse half of the noise.
    let port = Port::new([17, 4, 1], 32, true);
    let want = port.run(&[]);
    let hiss = noise([32, 4, 1], 7);
    let norm =
        |array: &Array3<Complex64>| array.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
    let hiss = &hiss * (norm(&want) / norm(&hiss));
    for level in [2.01e-6, 2.5e-6, 1e-4, 0.3] {
        for mistakes in [&[][..], &[Conjugate]] {
            let got = port.run(mistakes) + &hiss * level;
            let comparison = golden::compare_within(&got, &want, 2e-6);
            // A real cause may stay, but the noise must not add one.
            assert!(!comparison.matches());
            assert!(
                comparison.causes().iter().all(|cause| causes_of(mistakes).contains(cause)),
                "{comparison}"
            );
        }
    }
}

#[test]
fn a_few_wrong_cells_get_a_place_and_no_cause() {
    let want = Port::new([13, 6, 1], 16, true).run(&[]);
    let mut got = want.clone();
    got.slice_mut(s![.., 4.., ..]).fill(Complex64::ZERO);
    let comparison = golden::compare(&got, &want);
    assert!(report(&comparison).contains("32 of 96, in MATLAB within (1:16,5:6)"), "{comparison}");
    assert_unexplained(comparison);

    let mut got = want.mapv(|cell| cell.conj());
    got[[9, 3, 0]] += 1e-6;
    assert_unexplained(golden::compare(&got, &want));
}

#[test]
fn damage_to_half_of_an_odd_axis_is_no_shift_and_offset() {
    for shape in [(3, 40), (15, 8), (31, 20), (20, 17), (33, 33)] {
        let want = crate::oracle::noise(shape, 1);
        for cell in [(0, 0), (shape.0 - 1, shape.1 - 1)] {
            let mut got = want.clone();
            got[cell] = Complex64::ZERO;
            assert_unexplained(golden::compare(&got, &want));
        }
    }
}

#[test]
fn a_constant_array_with_a_wrong_cell_gets_no_cause() {
    for (rows, columns) in [(4, 4), (8, 6), (64, 16)] {
        let want = Array3::<f64>::ones((rows, columns, 1));
        let mut got = want.clone();
        got[[rows - 1, columns - 3, 0]] = 1.5;
        assert_unexplained(golden::compare(&got, &want));
    }
}

#[test]
fn a_wrong_column_of_a_test_pattern_gets_no_cause() {
    for (shape, nfft) in [([8, 2, 1], 16), ([4, 4, 1], 8), ([32, 4, 1], 64), ([3, 2, 1], 15)] {
        let want =
            Port { snapshots: Array3::ones(shape), ..Port::new(shape, nfft, false) }.run(&[]);
        for column in 0..shape[1] {
            let mut got = want.clone();
            got.slice_mut(s![.., column..=column, ..]).assign(&noise([nfft, 1, 1], 8));
            assert_unexplained(golden::compare(&got, &want));
        }
    }
}

#[test]
fn garbage_in_the_padding_of_one_column_is_dirty_padding() {
    let port = Port::new([13, 6, 1], 16, true);
    let mut got = port.run(&[]);
    got.slice_mut(s![.., 5, ..]).assign(&port.run(&[UnclearedBuffer]).slice(s![.., 5, ..]));
    assert_eq!(golden::compare(&got, &port.run(&[])).causes(), [Cause::DirtyPadding]);
}

#[test]
fn two_windows_themselves_get_no_cause() {
    assert_unexplained(golden::compare(&matlab::hann(64).unwrap(), &matlab::hamming(64).unwrap()));
}
