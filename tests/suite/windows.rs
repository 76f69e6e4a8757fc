//! Windows against MATLAB's output, SciPy's and closed forms.

use std::f64::consts::TAU;
use std::fs;

use ambfunc::ndarray::{Array1, Array2, array};
use ambfunc::num_complex::Complex64;
use ambfunc::{Device, Doppler, ErrorKind, Window, matlab};
use approx::assert_abs_diff_eq;

use crate::support::{assert_close, fixture, outside_data};

const NAMES: &str = "rectwin hann hanning hamming blackman blackmanharris nuttallwin flattopwin \
                     bartlett kaiser chebwin taylorwin tukeywin gausswin";

fn every_window() -> impl Iterator<Item = Window> {
    NAMES.split(' ').map(|name| name.parse().unwrap())
}

fn numbers<'a>(words: impl Iterator<Item = &'a str>) -> Array1<f64> {
    words.map(|word| word.parse().unwrap()).collect()
}

#[test]
fn every_window_equals_scipys() {
    let table = fs::read_to_string(fixture("windows/scipy.txt")).unwrap();
    assert_eq!(table.lines().count(), 81);
    for line in table.lines().skip(1) {
        let mut words = line.split(' ');
        let [name, form] = [words.next().unwrap(), words.next().unwrap()];
        let window: Window = format!("{name},{form}").parse().unwrap();
        let want = numbers(words);
        let got = window.weights(want.len()).unwrap();
        println!("{line}");
        assert_close(&got, &want, 1e-14);
    }
}

#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn windows_equal_matlabs_in_outside_data() {
    for (file, got) in [
        ("dspjl/hanning128", matlab::hann(128)),
        ("dspjl/hamming128", matlab::hamming(128)),
        ("dspjl/blackman128", matlab::blackman(128)),
        ("dspjl/kaiser128,0.4", matlab::kaiser(128, 0.4)),
        ("dspjl/tukey128,0.4", matlab::tukeywin(128, 0.4)),
        ("dspjl/bartlett128", matlab::bartlett(128)),
        ("dspjl/blackmanharris_4term_128", matlab::blackmanharris(128)),
        ("dspjl/nuttall_4term_128", matlab::nuttallwin(128)),
        ("dspjl/flattop", matlab::flattopwin(128)),
        ("fxdsp/chebwin10_100", matlab::chebwin(10, 100.0)),
        ("fxdsp/gausswin10", matlab::gausswin(10, 2.5)),
        ("fxdsp/kaiser10_halfpi", matlab::kaiser(10, TAU / 4.0)),
        ("fxdsp/tukeywin10", matlab::tukeywin(10, 0.5)),
    ] {
        let text = fs::read_to_string(outside_data(&format!("matlab/windows/{file}.txt"))).unwrap();
        println!("{file}");
        assert_close(&got.unwrap(), &numbers(text.split_whitespace()), 1e-14);
    }
}

#[test]
fn known_values_hold() {
    assert_close(&matlab::hanning(4).unwrap(), &array![0.3455, 0.9045, 0.9045, 0.3455], 5e-5);
    let chebyshev = array![1.0, 0.6071, 0.6808, 0.6808, 0.6071, 1.0];
    assert_close(&matlab::chebwin(6, 10.0).unwrap(), &chebyshev, 5e-5);
    assert_eq!(matlab::hann(3).unwrap(), array![0.0, 1.0, 0.0]);
    assert_eq!(matlab::rectwin(2).unwrap(), array![1.0, 1.0]);
    assert_eq!(matlab::blackman(64).unwrap()[0], 0.0);
    assert_abs_diff_eq!(
        matlab::taylorwin(64, 4, -30.0).unwrap().mean().unwrap(),
        1.0,
        epsilon = 1e-14
    );
}

#[test]
fn a_periodic_hann_window_spreads_a_constant_over_three_bins() {
    let doppler = Doppler::for_nblock(9, 1).nfft(8).window(Window::Hann.to_periodic());
    let snapshots = Array2::from_elem((8, 1), Complex64::ONE);
    let map = doppler.plan::<f64>(&Device::cpu()).unwrap().run(&snapshots).unwrap();
    let want = array![0.0, 0.0, 0.0, -2.0, 4.0, -2.0, 0.0, 0.0].mapv(Complex64::from);
    assert_close(&map.column(0), &want, 1e-14);
}

#[test]
fn a_long_chebyshev_window_keeps_its_sidelobe_level() {
    // For an odd length, the spectrum at half the sample rate is the crest of a sidelobe.
    let weights = matlab::chebwin(100_001, 80.0).unwrap();
    let crest: f64 =
        weights.iter().zip([1.0, -1.0].iter().cycle()).map(|(weight, sign)| weight * sign).sum();
    assert_abs_diff_eq!(crest.abs() / weights.sum(), 1e-4, epsilon = 1e-13);
}

#[test]
fn no_points_are_empty_and_one_point_is_one() {
    for window in every_window() {
        for weights in [Window::symmetric, Window::periodic] {
            assert!(weights(&window, 0).unwrap().is_empty());
            assert_eq!(weights(&window, 1).unwrap(), array![1.0]);
        }
    }
}

#[test]
fn the_ends_of_each_range_give_finite_weights() {
    let ends = "kaiser,0 kaiser,700 chebwin,1e-9 chebwin,1000 taylorwin,1,-1e-9 \
                taylorwin,100,-1000 tukeywin,-1e308 tukeywin,1e-320 gausswin,0 gausswin,1e308";
    for text in ends.split(' ') {
        for n in [2, 3, 64] {
            let weights = text.parse::<Window>().unwrap().symmetric(n).unwrap();
            assert!(weights.iter().all(|weight| weight.is_finite()), "{text}: {weights}");
        }
    }
}

#[test]
fn text_takes_matlabs_defaults_and_survives_a_round_trip() {
    let with_parameters: Vec<_> = every_window().skip(9).map(|window| window.to_string()).collect();
    assert_eq!(
        with_parameters,
        ["kaiser,0.5", "chebwin,100", "taylorwin,4,-30", "tukeywin,0.5", "gausswin,2.5"]
    );
    for window in every_window().chain(every_window().map(Window::to_periodic)) {
        let json = serde_json::to_string(&window).unwrap();
        assert_eq!(json, format!("\"{window}\""));
        assert_eq!(serde_json::from_str::<Window>(&json).unwrap(), window);
    }
    assert_eq!(" Kaiser , 5 ".parse(), Ok(Window::Kaiser { beta: 5.0 }));
    assert_eq!("@taylorwin,6".parse(), Ok(Window::Taylorwin { nbar: 6, sll: -30.0 }));
    assert_eq!("hann, 'periodic'".parse(), Ok(Window::Hann.to_periodic()));
    assert_eq!(Window::Kaiser { beta: 5.0 }.to_periodic().to_string(), "kaiser,5,periodic");
}

#[test]
fn bad_text_is_refused_with_the_way_out() {
    for (text, hint) in [
        ("han", "hann, hanning"),
        ("", "choose one of"),
        ("kaiser(5)", "kaiser,5"),
        ("hann,3", "like hann"),
        ("hann,periodc", "hann,periodic"),
        ("kaiser,periodic,5", "kaiser,0.5,periodic"),
        ("kaiser,x", "like kaiser,0.5"),
        ("kaiser,nan", "0 to 700"),
        ("chebwin,-80", "positive"),
        ("taylorwin,4,30", "negative"),
        ("taylorwin,2.5", "like taylorwin,4,-30"),
        ("taylorwin,0", "1 to 100"),
        ("tukeywin,inf", "finite"),
    ] {
        let error = text.parse::<Window>().unwrap_err().to_string();
        assert!(error.contains(hint), "{text}: {error}");
    }
}

#[test]
fn bad_parameters_and_absurd_lengths_are_errors() {
    assert_eq!(matlab::gausswin(8, -1.0).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(Window::Hann.periodic(usize::MAX).unwrap_err().kind(), ErrorKind::TooLarge);
}
