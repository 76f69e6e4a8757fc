//! CFAR's list of targets: one for each echo, on straight and on circular axes.

use ambfunc::CfarMethod::OrderStatistic;
use ambfunc::ndarray::{Array2, ShapeBuilder};
use ambfunc::num_complex::Complex64;
use ambfunc::{Cfar, Detection, Device};

use crate::cfar_oracle::exponential;

once_on_each_device! {
    two_echoes_with_a_dip_between_them_are_two_targets,
    a_wide_echo_in_noise_is_one_target,
    sidelobes_belong_to_their_echo_but_a_weak_neighbour_does_not,
    an_echo_across_a_circular_edge_is_one_target_at_its_position,
    an_excluded_echo_does_not_appear_at_the_other_end,
    the_default_window_shrinks_to_a_small_map_or_a_vector,
}

const SHAPE: (usize, usize) = (64, 96);

fn usual() -> Cfar {
    Cfar::new(SHAPE.0, SHAPE.1)
}

fn detect(settings: Cfar, power: &Array2<f64>, device: &Device) -> Vec<Detection> {
    settings.plan::<f64>(device).unwrap().run(power).unwrap()
}

fn places(found: &[Detection]) -> Vec<(usize, usize)> {
    let mut places: Vec<_> = found.iter().map(|found| (found.row, found.col)).collect();
    places.sort_unstable();
    places
}

/// The power of echoes with this amplitude at each row and column, in noise of power 1.
fn in_noise(seed: u64, amplitude: impl Fn(f64, f64) -> f64) -> Array2<f64> {
    let noise = exponential(SHAPE.f(), seed);
    let mut random = fastrand::Rng::with_seed(!seed);
    Array2::from_shape_fn(SHAPE, |(row, column)| {
        let phase = std::f64::consts::TAU * random.f64();
        let noise = Complex64::from_polar(noise[(row, column)].sqrt(), phase);
        (noise + amplitude(row as f64, column as f64)).norm_sqr()
    })
}

fn sinc(bins: f64) -> f64 {
    let angle = std::f64::consts::PI * bins;
    if angle == 0.0 { 1.0 } else { angle.sin() / angle }
}

/// The spectrum of a tone under a Hann window.
fn hann(bins: f64) -> f64 {
    sinc(bins) + 0.5 * (sinc(bins - 1.0) + sinc(bins + 1.0))
}

fn two_echoes_with_a_dip_between_them_are_two_targets(device: &Device) {
    for (seed, amplitude) in [(1, 15.0), (2, 30.0), (3, 1e4)] {
        for (row, column) in [(30, 43), (33, 40), (27, 43)] {
            let power = in_noise(seed, |r, c| {
                let echo =
                    |row: usize, column: usize| hann(r - row as f64) * hann(c - column as f64);
                amplitude * (echo(30, 40) + 0.8 * echo(row, column))
            });
            let mut want = [(30, 40), (row, column)];
            want.sort_unstable();
            for settings in [usual(), usual().guard([4, 4]).merge_within_guard(true)] {
                assert_eq!(places(&detect(settings, &power, device)), want, "{amplitude}");
            }
        }
    }
}

fn a_wide_echo_in_noise_is_one_target(device: &Device) {
    let fitted = usual().guard([3, 20]).pfa(1e-9);
    let [mut plain, mut merging] = [false, true]
        .map(|merge| fitted.clone().merge_within_guard(merge).plan::<f64>(device).unwrap());
    let mut fragments = 0;
    for (seed, amplitude) in (0..12).zip([7.0, 12.0, 40.0].into_iter().cycle()) {
        let power =
            in_noise(seed, |r, c| amplitude * hann(r - 30.3) * (-((c - 48.0) / 9.0).powi(2)).exp());
        let found = merging.run(&power).unwrap();
        assert!(found.len() == 1 && found[0].col.abs_diff(48) < 6, "{seed}: {found:?}");
        let pieces = plain.run(&power).unwrap();
        assert_eq!(pieces.iter().map(|piece| piece.cells).sum::<usize>(), found[0].cells);
        fragments += pieces.len() - 1;
    }
    assert!(fragments > 0, "no skirt broke up");
}

fn sidelobes_belong_to_their_echo_but_a_weak_neighbour_does_not(device: &Device) {
    let line = |amplitude: &dyn Fn(f64) -> f64| {
        let power = in_noise(4, |r, c| if r == 30.0 { 1e4 * amplitude(c) } else { 0.0 });
        places(&detect(usual().method(OrderStatistic), &power, device))
    };
    for centre in [48.0, 48.2, 48.4] {
        // No window, and padded fourfold.
        assert_eq!(line(&|c| sinc((c - centre) / 4.0).abs() + 0.002), [(30, 48)]);
    }
    // A band that fills three quarters of the sample rate has unevenly sampled sidelobes.
    for centre in [47.6, 47.8, 48.0, 48.1, 48.3] {
        let lobes = |lags: f64| if lags.abs() < 8.0 { sinc(0.75 * lags) } else { 0.0 };
        let power = in_noise(4, |r, c| 1e3 * hann(r - 30.0) * lobes(c - centre));
        let found = detect(usual().merge_within_guard(true), &power, device);
        assert_eq!(places(&found), [(30, 48)], "{centre}");
    }
    let pair = |c: f64| hann(c - 48.0) + 0.05 * hann(c - 52.0) + 0.002 * f64::from(c == 50.0);
    assert_eq!(line(&pair), [(30, 48), (30, 52)]);
}

fn an_echo_across_a_circular_edge_is_one_target_at_its_position(device: &Device) {
    let from = |centre: f64, index: usize, len: usize| {
        let len = len as f64;
        (index as f64 - centre + len / 2.0).rem_euclid(len) - len / 2.0
    };
    // A Gaussian peak is a parabola in dB.
    let power = Array2::from_shape_fn(SHAPE, |(row, column)| {
        let distance = from(-0.3, row, SHAPE.0).hypot(from(95.2, column, SHAPE.1));
        (1e6 * (-2.8 * distance.powi(2)).exp()).max(1.0)
    });
    let found = |circular| detect(usual().circular(circular), &power, device);
    assert_eq!(places(&found([false, false])), [(0, 0), (0, 95), (63, 0), (63, 95)]);
    assert_eq!(places(&found([true, false])), [(0, 0), (0, 95)]);
    assert_eq!(places(&found([false, true])), [(0, 95), (63, 95)]);
    let [only] = &found([true, true])[..] else { panic!("there is one echo") };
    assert_eq!((only.row, only.col), (0, 95));
    assert!((only.row_offset + 0.3).abs() < 1e-9 && (only.col_offset - 0.2).abs() < 1e-9);
}

fn an_excluded_echo_does_not_appear_at_the_other_end(device: &Device) {
    let power = in_noise(5, |r, c| {
        1e4 * hann(r - 32.0) * (hann(c) + hann(c - 96.0)) + 30.0 * hann(r - 10.0) * hann(c - 95.0)
    });
    let settings = usual().exclude_columns(0..4);
    assert_eq!(places(&detect(settings.clone(), &power, device)), [(10, 95), (32, 95)]);
    assert_eq!(places(&detect(settings.circular([true; 2]), &power, device)), [(10, 95)]);
}

fn the_default_window_shrinks_to_a_small_map_or_a_vector(device: &Device) {
    for shape in [(16, 128), (256, 1), (1, 21), (2, 40), (7, 7)] {
        let mut power = exponential(shape, 6);
        let cell = (shape.0 / 2, shape.1 / 3);
        power[cell] = 300.0;
        assert_eq!(places(&detect(Cfar::new(shape.0, shape.1), &power, device)), [cell]);
    }
}
