//! The stages against their defining sums.

use std::f64::consts::TAU;
use std::ops::Range;

use ambfunc::ndarray::{Array1, Array2, Array3, Axis, ShapeBuilder, s};
use ambfunc::num_complex::{Complex32, Complex64};
use ambfunc::{
    Blocks, Caf, Db, Doppler, FftChoice, FftEngine, Magnitude, Power, Shift, Snapshots, Window,
};
use approx::{assert_abs_diff_eq, assert_relative_eq};
use rayon::prelude::*;

use crate::devices::Setup;
use crate::oracle::{self, POISON, assert_matches, noise, single};

on_every_device! {
    awkward_sizes_give_the_defining_sum,
    random_sizes_give_the_defining_sum,
    frames_that_fill_a_gpu_give_the_defining_sum,
    every_transform_length_gives_the_dft,
    pages_equal_their_frames_run_alone,
    an_echo_peaks_at_its_lag_and_doppler,
    shifts_windows_and_cropping_follow_matlab,
    real_values_and_masks_are_functions_of_the_map,
    magnitudes_survive_where_their_squares_would_not,
    nan_spreads_through_its_column_only,
    a_run_repeats_bit_for_bit_with_any_thread_count,
    a_plan_names_its_transform,
}

fn check_both_precisions(setup: &Setup, blocks: Blocks, lags: Range<i64>) {
    // The samples past the frame must count as zero.
    let [reference, surveillance] = [1, 2].map(|seed| noise(blocks.count * blocks.len + 3, seed));
    let want_snapshots = oracle::snapshots(&reference, &surveillance, blocks, lags.clone());
    let want = oracle::map(&want_snapshots);
    let case = (blocks, &lags);
    let caf = Caf::new(blocks, lags.clone()).fft(setup.fft);

    let mut got = Array2::from_elem(want.raw_dim().f(), POISON);
    caf.plan::<f32>(&setup.device)
        .unwrap()
        .run_into(&single(&reference), &single(&surveillance), &mut got)
        .unwrap();
    assert_matches(&got, &want, case);

    let mut got = Array2::from_elem(want.raw_dim().f(), Complex64::from(f64::NAN));
    caf.plan::<f64>(&setup.device).unwrap().run_into(&reference, &surveillance, &mut got).unwrap();
    assert_matches(&got, &want, case);
}

fn awkward_sizes_give_the_defining_sum(setup: &Setup) {
    let cases = [
        (2, 1, 0..1),
        (13, 17, 0..7),
        (9, 8, 0..50),
        (33, 100, -10..23),
        (5, 16, -70..-20),
        (4, 2048, 0..256),
        (3, 4983, -10..401),
        (3, 30_000, 5..9),
        (4, 700, -3..1500),
        (3, 5000, -20..9000),
    ];
    cases
        .into_par_iter()
        .for_each(|(count, len, lags)| check_both_precisions(setup, Blocks { count, len }, lags));
}

fn random_sizes_give_the_defining_sum(setup: &Setup) {
    (0..if setup.device.is_gpu() { 10 } else { 60 }).into_par_iter().for_each(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let blocks = Blocks { count: random.usize(2..70), len: random.usize(1..=8 << (seed % 7)) };
        let first_lag = random.i64(-40..=0);
        check_both_precisions(setup, blocks, first_lag..random.i64(1..=4 << (seed % 8)));
    });
}

/// With this many rows a GPU takes other kernels than with few, and its blocks loop.
fn frames_that_fill_a_gpu_give_the_defining_sum(setup: &Setup) {
    let cases =
        [(1014, 2048, 0..256), (2502, 1500, -7..249), (1500, 900, 3..120), (4500, 380, -1..127)];
    cases.into_par_iter().for_each(|(count, len, lags)| {
        let [reference, surveillance] = [1, 2].map(|seed| noise(count * len, seed));
        let mut got = Array2::from_elem((count - 1, lags.clone().count()), POISON);
        let mut plan =
            Snapshots::new(Blocks { count, len }, lags.clone()).plan::<f32>(&setup.device).unwrap();
        plan.run_into(&single(&reference), &single(&surveillance), &mut got).unwrap();

        assert!(got.iter().all(|cell| cell.is_finite()));
        for row in (0..count - 1).step_by(97).chain([count - 2]) {
            let want = Array1::from_iter(lags.clone().map(|lag| {
                oracle::snapshot(&reference, &surveillance, Blocks { count, len }, row, lag)
            }));
            assert_matches(&got.row(row), &want, (count, len, row));
        }
    });
}

fn every_transform_length_gives_the_dft(setup: &Setup) {
    let lengths: Vec<usize> = (0..16).map(|bits| 1 << bits).chain([3, 97, 1000, 1013]).collect();
    lengths.into_par_iter().for_each(|nfft| {
        // Long transforms get few rows, spread over the whole length, to keep the defining sum
        // quick.
        let rows = nfft - nfft / 9;
        let mut snapshots = noise((rows, 5).f(), nfft as u64);
        let kept: Vec<usize> = (0..rows).step_by((rows / 300) | 1).collect();
        let roots: Vec<_> =
            (0..nfft).map(|k| Complex64::cis(-TAU * k as f64 / nfft as f64)).collect();
        snapshots
            .indexed_iter_mut()
            .filter(|((row, _), _)| kept.binary_search(row).is_err())
            .for_each(|(_, z)| *z *= 0.0);
        let want = Array2::from_shape_fn((nfft, 5), |(row, column)| {
            let bin = (row + nfft.div_ceil(2)) % nfft;
            kept.iter()
                .map(|&row| snapshots[(row, column)] * roots[bin * row % nfft])
                .sum::<Complex64>()
        });

        let doppler = Doppler::for_nblock(rows + 1, 5).nfft(nfft).fft(setup.fft);
        assert_matches(
            &doppler.plan::<f32>(&setup.device).unwrap().run(&single(&snapshots)).unwrap(),
            &want,
            nfft,
        );
        let row_major = snapshots.as_standard_layout();
        assert_matches(
            &doppler.plan::<f64>(&setup.device).unwrap().run(&row_major).unwrap(),
            &want,
            nfft,
        );
    });
}

fn pages_equal_their_frames_run_alone(setup: &Setup) {
    let blocks = Blocks { count: 21, len: 50 };
    let frames = 7;
    let [references, surveillances] = [1, 2].map(|seed| noise((21 * 50, frames).f(), seed));
    let mut snapshots = Array3::from_elem((20, 70, frames).f(), POISON);
    let mut maps = Array3::from_elem((32, 70, frames).f(), POISON);
    let mut correlate = Snapshots::new(blocks, -6..64).plan::<f32>(&setup.device).unwrap();
    correlate.run_into(&references, &surveillances, &mut snapshots).unwrap();
    let mut caf = Caf::new(blocks, -6..64).fft(setup.fft).plan::<f32>(&setup.device).unwrap();
    caf.run_into(&references, &surveillances, &mut maps).unwrap();

    for frame in 0..frames {
        let reference = references.column(frame);
        let surveillance = surveillances.column(frame);
        let snapshots = snapshots.index_axis(Axis(2), frame);
        let map = maps.index_axis(Axis(2), frame);
        // A GPU may share a lone frame out in another way, so the last bits may differ there.
        let snapshots_alone = correlate.run(reference, surveillance).unwrap();
        let map_alone = caf.run(reference, surveillance).unwrap();
        assert_matches(&snapshots, &snapshots_alone, frame);
        assert_matches(&map, &map_alone, frame);
        assert!(setup.device.is_gpu() || (snapshots == snapshots_alone && map == map_alone));

        let want = oracle::snapshots(&reference, &surveillance, blocks, -6..64);
        assert_matches(&snapshots, &want, frame);
        assert_matches(&map, &oracle::map(&want), frame);
    }
}

fn an_echo_peaks_at_its_lag_and_doppler(setup: &Setup) {
    let blocks = Blocks { count: 32, len: 64 };
    let sample_rate = 1e6;
    let reference = noise(32 * 64, 1);
    for nfft in [32, 33] {
        let doppler_hz = 3.0 * sample_rate / (64.0 * nfft as f64);
        let echo = Array1::from_shape_fn(32 * 64, |n| {
            n.checked_sub(7).map_or(0.0.into(), |early| reference[early])
                * Complex64::cis(TAU * doppler_hz * n as f64 / sample_rate)
        });
        let mut plan =
            Caf::new(blocks, -2..20).nfft(nfft).fft(setup.fft).plan::<f32>(&setup.device).unwrap();
        let (row, column) = oracle::peak(&plan.run(&reference, &echo).unwrap());
        assert_eq!((row, column), (16 + 3, 2 + 7));
        assert_relative_eq!(
            plan.axes().doppler_hz(row, sample_rate),
            doppler_hz,
            max_relative = 1e-12
        );
        assert_abs_diff_eq!(plan.axes().range_m(column, sample_rate), 2098.5, epsilon = 0.05);

        let (row, column) = oracle::peak(&plan.run(&reference, &reference).unwrap());
        assert_eq!((plan.axes().bin(row), plan.axes().lag(column)), (0, 0));
    }
}

fn shifts_windows_and_cropping_follow_matlab(setup: &Setup) {
    let snapshots = noise((50, 7), 1);
    let hann =
        Array2::from_shape_fn((50, 1), |(row, _)| 0.5 - 0.5 * (TAU * row as f64 / 49.0).cos());
    [64, 75].into_par_iter().for_each(|nfft| {
        let doppler = || Doppler::for_nblock(51, 7).nfft(nfft).fft(setup.fft);
        let unshifted = oracle::dft(&snapshots, nfft);
        let shifted = oracle::fftshift(&unshifted, 0);
        let cases = [
            (doppler().shift(Shift::None), unshifted.clone()),
            (doppler().shift(Shift::All), oracle::fftshift(&shifted, 1)),
            (
                doppler().window(Window::Hann),
                oracle::fftshift(&oracle::dft(&(&snapshots * &hann), nfft), 0),
            ),
            (doppler().max_bin(5), shifted.slice(s![nfft / 2 - 5..=nfft / 2 + 5, ..]).to_owned()),
            (doppler().max_bin(1000), shifted),
        ];
        for (settings, want) in cases {
            let mut plan = settings.plan::<f64>(&setup.device).unwrap();
            let got = plan.run(&snapshots).unwrap();
            let axes = plan.axes();
            assert_matches(&got, &want, &settings);
            if settings != doppler().window(Window::Hann) {
                let by_axes = |(row, column)| {
                    unshifted[(
                        axes.bin(row).rem_euclid(nfft as i64) as usize,
                        axes.lag(column) as usize,
                    )]
                };
                assert_matches(&got, &Array2::from_shape_fn(got.dim(), by_axes), &settings);
            }
        }
    });
}

fn real_values_and_masks_are_functions_of_the_map(setup: &Setup) {
    let snapshots = noise((40, 9).f(), 1);
    let device = &setup.device;
    let magnitude = oracle::map(&snapshots).mapv(|z| z.norm());
    let db = magnitude.mapv(|value| 20.0 * value.log10());
    let doppler = || Doppler::for_nblock(41, 9).fft(setup.fft);

    assert_matches(
        &doppler().values(Magnitude).plan::<f32>(device).unwrap().run(&snapshots).unwrap(),
        &magnitude,
        "magnitude",
    );
    assert_matches(
        &doppler().values(Power).plan::<f64>(device).unwrap().run(&snapshots).unwrap(),
        &magnitude.pow2(),
        "power",
    );
    let mut plan = doppler().values(Db).plan::<f64>(device).unwrap();
    assert_matches(&plan.run(&snapshots).unwrap(), &db, "dB");
    assert!(plan.run(&(&snapshots * 0.0)).unwrap().iter().all(|&cell| cell == f64::NEG_INFINITY));

    let want = db.mapv(|value| value > 6.0);
    let mut mask = !&want;
    doppler()
        .values(Db.above(6.0))
        .plan::<f64>(device)
        .unwrap()
        .run_into(&snapshots, &mut mask)
        .unwrap();
    assert_eq!(mask, want);
    assert!(want.iter().any(|&hit| hit) && want.iter().any(|&hit| !hit));
}

fn magnitudes_survive_where_their_squares_would_not(setup: &Setup) {
    let mut plan = Doppler::for_nblock(41, 9)
        .fft(setup.fft)
        .values(Magnitude)
        .plan::<f32>(&setup.device)
        .unwrap();
    for scale in [2f64.powi(-90), 2f64.powi(90)] {
        let snapshots = noise((40, 9).f(), 1) * scale;
        assert_matches(
            &plan.run(&snapshots).unwrap(),
            &oracle::map(&snapshots).mapv(|z| z.norm()),
            scale,
        );
    }
}

fn nan_spreads_through_its_column_only(setup: &Setup) {
    let mut snapshots = noise((40, 9), 1);
    snapshots[(17, 4)] = Complex64::new(f64::NAN, f64::NAN);
    let map = Doppler::for_nblock(41, 9)
        .fft(setup.fft)
        .plan::<f32>(&setup.device)
        .unwrap()
        .run(&snapshots)
        .unwrap();
    assert!(map.indexed_iter().all(|((_, column), cell)| cell.is_nan() == (column == 4)));
}

fn a_run_repeats_bit_for_bit_with_any_thread_count(setup: &Setup) {
    let caf = Caf::new(Blocks { count: 200, len: 1500 }, -5..300).fft(setup.fft);
    let [reference, surveillance] = [1, 2].map(|seed| single(&noise(200 * 1500, seed)));
    let maps: [Array2<Complex32>; 3] = [1, 2, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            caf.plan::<f32>(&setup.device).unwrap().run(&reference, &surveillance).unwrap()
        })
    });
    assert!(maps[0] == maps[1] && maps[0] == maps[2]);
}

fn a_plan_names_its_transform(setup: &Setup) {
    let engine = |nfft| {
        Doppler::for_nblock(100, 4)
            .nfft(nfft)
            .fft(setup.fft)
            .plan::<f32>(&setup.device)
            .unwrap()
            .fft_engine()
    };
    let want = match (setup.device.is_gpu(), setup.fft) {
        (false, _) => [FftEngine::Rustfft; 2],
        (true, FftChoice::Cufft) => [FftEngine::Cufft; 2],
        (true, _) => [FftEngine::Fused, FftEngine::Cufft],
    };
    assert_eq!([engine(129), engine((1 << 20) + 1024)], want);
}
