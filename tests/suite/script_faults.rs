//! `golden::compare` names the ways in which two scripts differ, with Doppler down or across.

use ambfunc::golden::{self, Cause};
use ambfunc::ndarray::{Array1, Array3, Axis, ShapeBuilder, s};
use ambfunc::num_complex::Complex64;
use ambfunc::{Unit, Window};

use crate::diagnosis::{assert_unexplained, report, windowed};
use crate::faulty_port::Mistake::*;
use crate::faulty_port::{MISTAKES, Port, causes_of, column_major, noise};
use crate::oracle::single;

type Map = Array3<Complex64>;

const SHAPE: [usize; 3] = [27, 10, 1];
const NFFT: usize = 32;

fn port() -> Port {
    Port::new(SHAPE, NFFT, true)
}

fn with_rows(rows: usize) -> Port {
    let snapshots = noise([40, SHAPE[1], 1], 1).slice_move(s![..rows, .., ..]);
    Port { snapshots, ..port() }
}

fn across<T: Clone>(map: &Array3<T>) -> Array3<T> {
    map.clone().permuted_axes([1, 0, 2])
}

fn rolled(map: &Map, axis: usize, by: isize) -> Map {
    let len = map.len_of(Axis(axis)) as isize;
    map.select(Axis(axis), &Vec::from_iter((0..len).map(|i| (i - by).rem_euclid(len) as usize)))
}

/// Asserts the causes with Doppler down and across, and that each report has its own of `words`.
#[track_caller]
fn assert_named(got: &Map, want: &Map, causes: &[Cause], words: [&str; 2]) {
    let comparisons =
        [golden::compare(got, want), golden::compare(&single(&across(got)), &across(want))];
    for (comparison, words) in comparisons.iter().zip(words) {
        assert_eq!(comparison.causes(), causes, "{comparison}");
        assert!(report(comparison).contains(words), "no {words:?} in\n{comparison}");
    }
}

#[test]
fn every_mistake_of_a_port_is_named_with_doppler_across() {
    for port in [port(), Port::new([12, 7, 1], 17, false), Port::new([11, 4, 3], 16, true)] {
        let want = across(&port.run(&[]));
        for mistake in MISTAKES {
            let comparison = golden::compare(&single(&across(&port.run(&[mistake]))), &want);
            assert_eq!(comparison.causes(), causes_of(&[mistake]), "{mistake:?}\n{comparison}");
        }
    }
    let mistakes = [PackedColumns, UnclearedBuffer, Plan2d, OtherShift];
    let [got, want] = [&mistakes[..], &[]].map(|mistakes| port().run(mistakes));
    for words in [
        ["along dimension 1", "along dimension 2"],
        ["The columns were written 27", "The rows were written 27"],
        ["pads 27 rows", "pads 27 columns"],
        ["fft(x, 32, 1) transforms each column", "fft(x, 32, 2) transforms each row"],
    ] {
        assert_named(&got, &want, &causes_of(&mistakes), words);
    }
}

#[test]
fn an_offset_is_counted() {
    let want = port().run(&[]);
    let offset = [Cause::Offset];
    assert_named(&rolled(&want, 0, 1), &want, &offset, ["WANT, [1 0]", "WANT, [0 1]"]);
    assert_named(&rolled(&rolled(&want, 0, -2), 1, 3), &want, &offset, ["[-2 3]", "[3 -2]"]);
    let mut got = rolled(&want, 1, -2);
    got.slice_mut(s![.., 8.., ..]).fill(Complex64::ZERO);
    assert_named(&got, &want, &offset, ["2 columns towards lower indices, with zeros", "2 rows"]);
    got.slice_mut(s![.., 8.., ..]).assign(&noise([NFFT, 2, 1], 9));
    assert_named(&got, &want, &offset, ["new cells"; 2]);
    let conjugated = got.mapv(|cell| cell.conj());
    assert_named(&conjugated, &want, &[Cause::Conjugated, Cause::Offset], ["new cells"; 2]);
}

#[test]
fn a_flip_is_named_with_its_dimension() {
    let want = port().run(&[]);
    for (axis, words) in [(0, ["dimension 1", "dimension 2"]), (1, ["dimension 2", "dimension 1"])]
    {
        let mut got = want.clone();
        got.invert_axis(Axis(axis));
        assert_named(&got, &want, &[Cause::Reversed], words);
    }
}

#[test]
fn one_row_more_or_fewer_is_not_dirty_padding() {
    for (got, want) in [(28, 27), (27, 28), (31, 32), (32, 31)] {
        let words = ["rows", "columns"].map(|row| format!("from {got} {row} of snapshots"));
        let is_last_row = got == NFFT;
        let [got, want] = [got, want].map(|rows| with_rows(rows).run(&[]));
        assert_named(&got, &want, &[Cause::RowCount], [&words[0], &words[1]]);
        // Garbage in a padding of one row is the same array.
        assert_eq!(report(&golden::compare(&got, &want)).contains("dirty-padding"), is_last_row);
    }
    for window in [Window::Hamming, Window::Kaiser { beta: 3.0 }] {
        let [got, want] = [28, 27].map(|rows| windowed(with_rows(rows), window).run(&[]));
        assert_named(&got, &want, &[Cause::RowCount], ["from 28 rows", "from 28 columns"]);
    }
}

#[test]
fn matlabs_windows_are_named() {
    let windows = [
        (Window::Rectwin, "rectwin(27)"),
        (Window::Hann, "hann(27)"),
        (Window::Hamming, "hamming(27)"),
        (Window::Blackman, "blackman(27)"),
        (Window::Chebwin { attenuation: 60.0 }, "chebwin(27, 60)"),
    ];
    for (got, got_name) in windows {
        for (want, want_name) in windows.into_iter().filter(|(want, _)| *want != got) {
            let [got, want] = [got, want].map(|window| windowed(port(), window).run(&[]));
            let words = [format!("1 by {got_name}"), format!("WANT's by {want_name}")];
            assert_named(&got, &want, &[Cause::Window], [&words[0], &words[1]]);
        }
    }
    let got = windowed(port(), Window::Hann).run(&[OtherShift, Normalise]);
    let causes = [Cause::Scaled, Cause::Shift, Cause::Window];
    assert_named(&got, &port().run(&[]), &causes, ["hann(27)"; 2]);
}

#[test]
fn a_periodic_window_is_a_window_though_a_further_row_gives_the_same_map() {
    for rows in [27, NFFT] {
        let [periodic, symmetric] = [Window::Hann.to_periodic(), Window::Hann]
            .map(|window| windowed(with_rows(rows), window).run(&[]));
        let words = format!("hann({rows}, 'periodic')");
        assert_named(&periodic, &symmetric, &[Cause::Window], [&words, "sym=True"]);
        assert_named(&symmetric, &periodic, &[Cause::Window], [&words, "sym=False"]);
    }
    let [got, want] = [28, 27].map(|rows| windowed(with_rows(rows), Window::Hann).run(&[]));
    assert_named(&got, &want, &[Cause::Window], ["row-count gives the same"; 2]);
    let kaiser = Window::Kaiser { beta: 5.0 };
    let [got, want] =
        [kaiser.to_periodic(), kaiser].map(|window| windowed(port(), window).run(&[]));
    assert_named(&got, &want, &[Cause::Window], ["periodic form of kaiser(27, 5)"; 2]);
}

#[test]
fn the_natural_logarithm_is_a_unit() {
    let map = port().run(&[]) * 30.0;
    let db = map.mapv(|z| 20.0 * z.norm().log10());
    let natural = map.mapv(|z| 20.0 * z.norm().ln());
    for comparison in [
        golden::compare(&natural, &db),
        golden::compare(&db, &natural),
        golden::compare(&(&natural / 2.0), &db),
        golden::compare(&(&natural - 17.0), &db),
        golden::compare(&natural, &map),
        golden::compare_as(&natural, &db, Unit::Db, None),
    ] {
        assert_eq!(comparison.causes(), [Cause::Unit], "{comparison}");
        assert!(report(&comparison).contains("natural logarithms"), "{comparison}");
    }
}

#[test]
fn advice_names_cufft_only_for_its_own_faults_and_else_numpy() {
    let of_cufft = [Cause::TwoDimensional, Cause::UnpaddedStride, Cause::DirtyPadding];
    let want = port().run(&[]);
    for mistake in MISTAKES {
        let comparison = golden::compare(&port().run(&[mistake]), &want);
        let text = report(&comparison).to_lowercase();
        if !comparison.causes().iter().any(|cause| of_cufft.contains(cause)) {
            assert!(!text.contains("cufft") && !text.contains("cuda"), "{comparison}");
            assert!(text.contains("numpy") || text.contains("np."), "{comparison}");
        }
    }
}

#[test]
fn the_rounding_errors_at_a_windows_ends_hide_nothing() {
    for seed in 0..12 {
        let port = || Port { snapshots: noise(SHAPE, seed), ..port() };
        let want = windowed(port(), Window::Blackman).run(&[]);
        assert_named(&port().run(&[]), &want, &[Cause::Window], ["WANT's by blackman(27)"; 2]);
    }
}

#[test]
fn garbage_in_blanked_rows_is_no_window() {
    let map = |blanked: Map| {
        let mut port = port();
        port.snapshots.slice_mut(s![4..8, .., ..]).assign(&blanked);
        port.run(&[])
    };
    let shape = [4, SHAPE[1], 1];
    let want = map(Map::zeros(shape));
    for seed in 2..8 {
        assert_unexplained(golden::compare(&map(noise(shape, seed)), &want));
    }
}

#[test]
fn a_blanked_middle_row_makes_no_window_of_garbage_elsewhere() {
    let mut port = port();
    for row in [4, SHAPE[0] / 2] {
        port.snapshots.slice_mut(s![row, .., ..]).fill(Complex64::ZERO);
    }
    let want = port.run(&[]);
    port.snapshots.slice_mut(s![4..5, .., ..]).assign(&noise([1, SHAPE[1], 1], 2));
    assert_unexplained(golden::compare(&port.run(&[]), &want));
}

#[test]
fn the_ends_of_a_long_window_in_single_precision_hide_nothing() {
    let map = |window| windowed(Port::new([1013, 4, 1], 1024, true), window).run(&[]);
    let comparison = golden::compare(&map(Window::Hamming), &single(&map(Window::Blackman)));
    assert_eq!(comparison.causes(), [Cause::Window], "{comparison}");
    assert!(report(&comparison).contains("hamming(1013), and WANT's by blackman(1013)"));
}

#[test]
fn other_weights_are_a_window_without_a_name() {
    let got = windowed(port(), Window::Kaiser { beta: 3.21 }).run(&[]);
    for window in [Window::Rectwin, Window::Hann] {
        let want = windowed(port(), window).run(&[]);
        assert_named(&got, &want, &[Cause::Window], ["on each row", "on each column"]);
    }
}

#[test]
fn another_nfft_is_named_with_both_lengths() {
    let want = port().run(&[]);
    for nfft in [64, 27, 45, 16] {
        let rows = SHAPE[0].min(nfft);
        let snapshots = port().snapshots.slice_move(s![..rows, .., ..]);
        let got = Port { snapshots, nfft, ..port() }.run(&[]);
        let words = format!("a length of {nfft}, and WANT at 32");
        assert_named(&got, &want, &[Cause::Nfft], [&words; 2]);
    }
    let got = Port { nfft: 64, ..port() }.run(&[]);
    assert_eq!(golden::compare(&Array1::from(column_major(&got)), &want).causes(), [Cause::Nfft]);
    let [got, want] = [got, want].map(|map| map.mapv(|cell| cell.norm_sqr()));
    assert_eq!(golden::compare(&got, &want).causes(), [Cause::Nfft]);
    assert_eq!(golden::compare(&across(&want), &across(&got)).causes(), [Cause::Nfft]);
}

#[test]
fn one_long_transform_is_named() {
    let port = Port { shifted: false, ..port() };
    let mut buffer = Array3::zeros((NFFT, SHAPE[1], 1));
    buffer.slice_mut(s![..SHAPE[0], .., ..]).assign(&port.snapshots);
    let snapshots = Array3::from_shape_vec((buffer.len(), 1, 1), column_major(&buffer)).unwrap();
    let long = Port { snapshots, nfft: buffer.len(), ..port }.run(&[]);
    let got = Array3::from_shape_vec(buffer.dim().f(), column_major(&long)).unwrap();
    assert_named(&got, &port.run(&[]), &[Cause::OneLongTransform], ["of 320 points"; 2]);
}

#[test]
fn half_a_spectrum_is_named_alone_and_before_zeros() {
    let plain = Port { shifted: false, ..port() };
    let want = plain.run(&[RealInput]);
    let alone = want.slice(s![..17, .., ..]).to_owned();
    let mut in_columns = want.clone();
    in_columns.slice_mut(s![17.., .., ..]).fill(Complex64::ZERO);
    let mut packed = column_major(&alone);
    packed.resize(want.len(), Complex64::ZERO);
    let packed = Array3::from_shape_vec(want.dim().f(), packed).unwrap();
    let words = ["17 of the 32 bins of each column", "17 of the 32 bins of each row"];
    for got in [&alone, &in_columns, &packed] {
        assert_named(got, &want, &[Cause::HalfSpectrum], words);
        assert_named(got, &port().run(&[RealInput]), &[Cause::Shift, Cause::HalfSpectrum], words);
        assert_named(got, &plain.run(&[]), &[Cause::RealOnly, Cause::HalfSpectrum], words);
    }
}

#[test]
fn every_pair_of_units_is_named() {
    let map = port().run(&[]) * 30.0;
    let units: [fn(Complex64) -> f64; 5] = [
        |z| z.norm(),
        |z| z.norm_sqr(),
        |z| 20.0 * z.norm().log10(),
        |z| 10.0 * z.norm().log10(),
        |z| 20.0 * z.norm().log10() - 12.5,
    ];
    let maps = units.map(|unit| map.mapv(unit));
    for (i, got) in maps.iter().enumerate() {
        let got = got.mapv(|cell| cell as f32);
        let others = maps.iter().enumerate().filter(|(j, _)| i != *j);
        let mut comparisons = vec![golden::compare(&got, &map), golden::compare(&map, &got)];
        comparisons.extend(others.map(|(_, want)| golden::compare(&across(&got), &across(want))));
        for comparison in comparisons {
            assert_eq!(comparison.causes(), [Cause::Unit], "{i}\n{comparison}");
        }
    }
    for (got, want, words) in [
        (1, 0, "as the power abs(z).^2, where WANT is the magnitude"),
        (4, 2, "12.5 dB lower"),
        (3, 2, "10*log10 where WANT has 20*log10"),
        (2, 3, "scaled gives the same"),
    ] {
        let comparison = golden::compare(&maps[got], &maps[want]);
        assert!(report(&comparison).contains(words), "{comparison}");
    }
    let unshifted = (port().run(&[OtherShift]) * 30.0).mapv(units[2]);
    assert_eq!(golden::compare(&unshifted, &map).causes(), [Cause::Shift, Cause::Unit]);
    assert_eq!(golden::compare(&(&map * 2.0), &map).causes(), [Cause::Scaled]);
    assert_eq!(golden::compare(&(&maps[0] * 3.0), &maps[0]).causes(), [Cause::Scaled]);
}

#[test]
fn empty_cells_in_db_hide_no_unit() {
    let mut map = port().run(&[]);
    map.slice_mut(s![.., 3, ..]).fill(Complex64::ZERO);
    let db = map.mapv(|z| 20.0 * z.norm().log10());
    for got in [&db / 2.0, &db + 3.0, map.mapv(|z| z.norm())] {
        assert_eq!(golden::compare(&got, &db).causes(), [Cause::Unit]);
    }
}

#[test]
fn unrelated_and_noisy_maps_get_no_cause_in_any_unit_or_shape() {
    let units: [fn(Complex64) -> f64; 4] = [
        |z| z.norm(),
        |z| z.norm_sqr() * 1e-9,
        |z| z.norm_sqr() * 50.0,
        |z| 20.0 * z.norm().log10(),
    ];
    for (seed, columns) in (20..).zip([1, 2, 6]) {
        let map = |rows, nfft, seed| {
            let snapshots = noise([rows, columns, 1], seed);
            Port { snapshots, nfft, ..port() }.run(&[])
        };
        let want = map(13, 16, 1);
        let hiss = |map: Map| noise(map.dim().into(), seed) * 1e-3 + map;
        let tapered = windowed(Port::new([13, columns, 1], 16, true), Window::Hamming).run(&[]);
        let unrelated = [16, 32, 9].map(|nfft| map(9, nfft, seed));
        let noisy = [want.clone(), rolled(&want, 0, 2), map(13, 32, 1), tapered].map(hiss);
        for got in unrelated.into_iter().chain(noisy) {
            assert_unexplained(golden::compare(&single(&got), &want));
            assert_unexplained(golden::compare(&across(&got), &across(&want)));
            for (unit, other) in units.into_iter().zip([1, 2, 3, 0]) {
                let got = got.mapv(|z| unit(z) as f32);
                assert_unexplained(golden::compare(&got, &want.mapv(unit)));
                assert_unexplained(golden::compare(&got, &want.mapv(units[other])));
            }
        }
    }
}

#[test]
fn plain_patterns_get_no_cause() {
    let ones = |rows| Array3::<f64>::ones((rows, 4, 1));
    assert_unexplained(golden::compare(&ones(9), &ones(16)));
    assert_unexplained(golden::compare(&ones(32), &ones(16)));
    // A noise-free map that lost the target in its second half.
    let mut got = noise([16, 4, 1], 3) * 1e-17;
    got[[2, 1, 0]] = Complex64::ONE;
    let mut want = got.clone();
    want[[12, 2, 0]] = Complex64::new(0.6, 0.8);
    assert_unexplained(golden::compare(&got, &want));
    // Two real signals are real multiples of each other in every row.
    let spectrum = |seed| Port { snapshots: noise([13, 1, 1], seed), ..port() }.run(&[RealInput]);
    for seed in 2..12 {
        assert_unexplained(golden::compare(&spectrum(seed), &spectrum(1)));
    }
}
