//! Clutter cancellation against an exact least-squares fit.

use std::f64::consts::TAU;
use std::ops::Range;

use ambfunc::ndarray::{Array1, Array2, ArrayRef1, ShapeBuilder, s};
use ambfunc::num_complex::{Complex, Complex64};
use ambfunc::pipeline::{Outputs, Plan, Results, Settings, Task};
use ambfunc::scene::{Scene, Transmitter};
use ambfunc::{Clutter, Device, ErrorKind, Input};
use rayon::prelude::*;

use crate::oracle::{POISON, assert_matches, noise, single};

once_on_each_device! {
    the_residual_is_that_of_the_exact_fit,
    a_direct_signal_60_db_up_is_removed_to_within_half_a_db,
    an_echo_away_from_the_cancelled_band_survives,
    a_filter_longer_than_one_piece_removes_its_farthest_tap,
    a_tone_or_silence_as_the_reference_gives_finite_output,
    frames_are_cancelled_apart,
    the_size_of_either_signal_does_not_matter,
    a_frame_that_is_not_finite_spoils_only_itself,
    each_length_of_filter_and_batch_leaves_nothing_along_its_copies,
    interleaved_integers_are_cancelled_frame_by_frame,
    a_sliding_fit_follows_each_frames_own_drift,
    the_report_tells_the_energy_that_went,
    the_report_averages_the_frames_decibels,
    any_thread_count_cancels_bit_for_bit,
}

type Signal = Array1<Complex64>;

fn energy(signal: &ArrayRef1<Complex64>) -> f64 {
    signal.iter().map(Complex64::norm_sqr).sum()
}

fn inner(a: &ArrayRef1<Complex64>, b: &ArrayRef1<Complex64>) -> Complex64 {
    a.iter().zip(b).map(|(a, b)| a.conj() * b).sum()
}

fn remove(unit_direction: &Signal, from: &mut ArrayRef1<Complex64>) {
    let share = inner(unit_direction, from);
    from.scaled_add(-share, unit_direction);
}

/// The reference, delayed and shifted by whole cycles a frame.
fn copy(reference: &Signal, lag: i64, bin: i64) -> Signal {
    Array1::from_shape_fn(reference.len(), |n| {
        let sample = usize::try_from(n as i64 - lag)
            .ok()
            .and_then(|early| reference.get(early))
            .copied()
            .unwrap_or_default();
        sample * Complex64::cis(TAU * bin as f64 * n as f64 / reference.len() as f64)
    })
}

/// Projects each batch off the copies by Gram-Schmidt, which forms no covariance matrix.
fn exact_residual(
    reference: &Signal,
    surveillance: &Signal,
    lags: Range<i64>,
    batches: usize,
    bins: i64,
) -> Signal {
    let copies: Vec<_> = lags
        .flat_map(|lag| (-bins..=bins).map(move |bin| (lag, bin)))
        .map(|(lag, bin)| copy(reference, lag, bin))
        .collect();
    let mut residual = surveillance.clone();
    let len = surveillance.len() / batches;
    for batch in 0..batches {
        let range =
            batch * len..if batch + 1 == batches { surveillance.len() } else { (batch + 1) * len };
        let mut basis: Vec<Signal> = Vec::new();
        for copy in &copies {
            let mut direction = copy.slice(s![range.clone()]).to_owned();
            for earlier in basis.iter().chain(&basis) {
                remove(earlier, &mut direction);
            }
            direction /= Complex64::from(energy(&direction).sqrt());
            remove(&direction, &mut residual.slice_mut(s![range.clone()]));
            basis.push(direction);
        }
    }
    residual
}

fn cancel_in_single(
    device: &Device,
    clutter: &Clutter,
    reference: &Signal,
    surveillance: &Signal,
) -> Signal {
    let mut clean = Array1::from_elem(reference.len(), POISON);
    clutter
        .plan::<f32>(device)
        .unwrap()
        .run_into(&single(reference), &single(surveillance), &mut clean)
        .unwrap();
    clean.mapv(|z| Complex64::new(z.re.into(), z.im.into()))
}

fn the_residual_is_that_of_the_exact_fit(device: &Device) {
    let cases = [
        (500, 0..1, 1, 0),
        (5000, 0..9, 1, 0),
        (4003, -3..6, 4, 0),
        (3001, 5..9, 1, 2),
        (2000, -1..3, 3, 1),
    ];
    cases.into_par_iter().for_each(|case| {
        let (samples, lags, batches, bins) = case.clone();
        let [reference, surveillance] = [1, 2].map(|seed| noise(samples, seed));
        let want = exact_residual(&reference, &surveillance, lags.clone(), batches, bins);
        let clutter = Clutter::new(samples, lags).batches(batches).doppler_bins(bins as usize);
        assert_matches(
            &clutter.plan::<f32>(device).unwrap().run(&reference, &surveillance).unwrap(),
            &want,
            &case,
        );
        // The diagonal load of 1e-13 is itself an error of that size, times the matrix's condition.
        let got = clutter.plan::<f64>(device).unwrap().run(&reference, &surveillance).unwrap();
        assert!(energy(&(got - &want)) < 1e-22 * energy(&want), "{case:?}");
    });
}

fn scene(transmitter: Transmitter, samples: u64) -> [Signal; 2] {
    let mut scene = Scene::default();
    scene.transmitter = transmitter;
    scene.samples = samples;
    scene.targets = Vec::new();
    scene.direct_db = Some(60.0);
    scene.clutter_db = Some(45.0);
    scene.clutter_lags = 20;
    let (reference, surveillance) = scene.signals().unwrap();
    [reference, surveillance]
        .map(|signal| signal.mapv(|z| Complex64::new(z.re.into(), z.im.into())))
}

fn a_direct_signal_60_db_up_is_removed_to_within_half_a_db(device: &Device) {
    let cases = [
        (Transmitter::Noise, 1, 0),
        (Transmitter::Noise, 16, 0),
        (Transmitter::Fm, 1, 0),
        (Transmitter::Fm, 16, 0),
        (Transmitter::Fm, 1, 1),
    ];
    cases.into_par_iter().for_each(|(transmitter, batches, bins)| {
        let [reference, surveillance] = scene(transmitter, 1 << 15);
        let exact = exact_residual(&reference, &surveillance, 0..24, batches, bins);
        let clutter = Clutter::new(1 << 15, 0..24).batches(batches).doppler_bins(bins as usize);
        let excess_db = 10.0
            * (energy(&cancel_in_single(device, &clutter, &reference, &surveillance))
                / energy(&exact))
            .log10();
        assert!(
            excess_db.abs() < 0.5,
            "{excess_db} dB with {transmitter:?}, {batches} batches, ±{bins} bins"
        );
    });
}

fn an_echo_away_from_the_cancelled_band_survives(device: &Device) {
    let [reference, clutter_and_noise] = scene(Transmitter::Noise, 1 << 15);
    // The hardest case: at a cancelled lag, and just twice as many bins away as there are batches.
    for (batches, bin) in [(1, 2), (16, 32), (16, 40)] {
        let echo = copy(&reference, 7, bin);
        let clean = cancel_in_single(
            device,
            &Clutter::new(1 << 15, 0..24).batches(batches),
            &reference,
            &(&clutter_and_noise + &echo),
        );
        let gain_db = 20.0 * (inner(&echo, &clean).norm() / energy(&echo)).log10();
        assert!(gain_db.abs() < 0.5, "{gain_db} dB with {batches} batches at bin {bin}");
    }
}

fn a_filter_longer_than_one_piece_removes_its_farthest_tap(device: &Device) {
    let reference = noise(6000, 1);
    let surveillance = copy(&reference, 0, 0) + copy(&reference, 1029, 0);
    let clean = cancel_in_single(device, &Clutter::new(6000, 0..1030), &reference, &surveillance);
    assert!(energy(&clean) < 1e-10 * energy(&surveillance));
}

fn a_tone_or_silence_as_the_reference_gives_finite_output(device: &Device) {
    let clutter = Clutter::new(20_000, 0..32);
    let background = noise(20_000, 1);
    let tone = Array1::from_shape_fn(20_000, |n| Complex64::cis(0.3 * n as f64));
    let clean = cancel_in_single(device, &clutter, &tone, &(&tone * 100.0 + &background));
    assert!(energy(&(clean - &background)) < 0.01 * energy(&background));
    assert_eq!(cancel_in_single(device, &clutter, &Array1::zeros(20_000), &background), background);
}

fn frames_are_cancelled_apart(device: &Device) {
    let [references, surveillances] = [1, 2].map(|seed| noise((700, 3), seed));
    let mut clean = Array2::from_elem((700, 3).f(), POISON);
    Clutter::new(700, 0..5)
        .plan::<f32>(device)
        .unwrap()
        .run_into(&references, &surveillances, &mut clean)
        .unwrap();
    for frame in 0..3 {
        let want = exact_residual(
            &references.column(frame).to_owned(),
            &surveillances.column(frame).to_owned(),
            0..5,
            1,
            0,
        );
        assert_matches(&clean.column(frame), &want, frame);
    }
}

fn the_size_of_either_signal_does_not_matter(device: &Device) {
    let [reference, surveillance] = [1, 2].map(|seed| noise(2001, seed));
    let surveillance = surveillance + copy(&reference, 2, 0);
    let want = exact_residual(&reference, &surveillance, -1..4, 2, 1);
    let clutter = Clutter::new(2001, -1..4).batches(2).doppler_bins(1);

    let mut plan = clutter.plan::<f32>(device).unwrap();
    let sizes = [1e-36, 1e-24, 1e-20, 1e-10, 1.0, 1e12, 1e18, 1e24, 1e38];
    for (reference_size, size) in sizes.iter().flat_map(|&a| sizes.map(|b| (a, b))) {
        let signals = [&reference * reference_size, &surveillance * size];
        let mut clean = Array1::from_elem(2001, POISON);
        plan.run_into(&single(&signals[0]), &single(&signals[1]), &mut clean).unwrap();
        let clean = clean.mapv(|z| Complex64::new(z.re.into(), z.im.into()) / size);
        assert_matches(&single(&clean), &want, (reference_size, size));
    }

    let mut plan = clutter.plan::<f64>(device).unwrap();
    let sizes = [1e-305, 1e-170, 1e-158, 1e-70, 1.0, 1e100, 1e153, 1e170, 1e308];
    for (reference_size, size) in sizes.iter().flat_map(|&a| sizes.map(|b| (a, b))) {
        let clean = plan.run(&(&reference * reference_size), &(&surveillance * size)).unwrap();
        let error = energy(&(clean / size - &want)) / energy(&want);
        assert!(error < 1e-22, "{error:e} at {reference_size:e} and {size:e}");
    }
}

fn a_frame_that_is_not_finite_spoils_only_itself(device: &Device) {
    let [reference, surveillance] = [1, 2].map(|seed| noise(700, seed));
    let want = exact_residual(&reference, &surveillance, 0..5, 1, 0);
    let mut plan = Clutter::new(700, 0..5).plan::<f32>(device).unwrap();
    for value in [f64::NAN, f64::INFINITY] {
        let mut spoilt = reference.clone();
        spoilt[9] = value.into();
        assert!(plan.run(&spoilt, &surveillance).unwrap().iter().all(|z| z.is_nan()));
        assert_matches(&plan.run(&reference, &surveillance).unwrap(), &want, value);
    }
}

/// A residual is the exact fit's if it differs from the signal only by copies, and has no part
/// along any. The first holds by construction.
fn each_length_of_filter_and_batch_leaves_nothing_along_its_copies(device: &Device) {
    // Batches of many parts, of a part and a sample, and of less than a transform. Filters that
    // fill their overhang, that a GPU's block cannot solve, and that a GPU measures in pieces.
    let cases = [
        (40_000, -2..62, 1),
        (3 * 15_360 + 1, 0..65, 3),
        (20_011, 3..133, 2),
        (2039, 0..17, 40),
        (9000, -20..180, 1),
        (3000, 0..520, 1),
    ];
    cases.into_par_iter().for_each(|case| {
        let (samples, lags, batches) = case.clone();
        let [reference, surveillance] = [1, 2].map(|seed| noise(samples, seed));
        let clutter = Clutter::new(samples, lags.clone()).batches(batches);
        let narrow = cancel_in_single(device, &clutter, &reference, &surveillance);
        let clean = clutter.plan::<f64>(device).unwrap().run(&reference, &surveillance).unwrap();
        assert_matches(&single(&narrow), &clean, &case);

        let len = samples / batches;
        for copy in lags.map(|lag| copy(&reference, lag, 0)) {
            for batch in 0..batches {
                let end = if batch + 1 == batches { samples } else { (batch + 1) * len };
                let [copy, clean] = [&copy, &clean].map(|all| all.slice(s![batch * len..end]));
                let share = inner(&copy, &clean).norm_sqr() / energy(&copy) / energy(&clean);
                assert!(share < 1e-22, "{share:e} in batch {batch} of {case:?}");
            }
        }
    });
}

fn interleaved_integers_are_cancelled_frame_by_frame(device: &Device) {
    let recorded = noise((3, 9001, 2), 1).mapv(|z| z * 2000.0);
    let recorded = recorded.mapv(|z| Complex::new(z.re as i16, z.im as i16));
    let channels = [0, 1].map(|channel| recorded.slice(s![.., .., channel]).reversed_axes());
    for (batches, bins) in [(4, 0), (1, 1)] {
        let mut clean = Array2::from_elem((9001, 3).f(), POISON);
        let clutter = Clutter::new(9001, -1..4).batches(batches).doppler_bins(bins as usize);
        let mut plan = clutter.plan::<f32>(device).unwrap();
        plan.run_into(channels[0], channels[1], &mut clean).unwrap();
        for frame in 0..3 {
            let [reference, surveillance] = channels
                .map(|all| all.column(frame).mapv(|z| Complex64::new(z.re.into(), z.im.into())));
            let want = exact_residual(&reference, &surveillance, -1..4, batches, bins);
            assert_matches(&clean.column(frame), &want, (bins, frame));
        }
    }
}

fn cancel_by_plan(device: &Device, settings: &Settings, signals: [Input<'_>; 2]) -> Results {
    let plan = Plan::on(device, Task::Cancel, settings, Outputs::default(), &signals);
    plan.unwrap().run(&signals).unwrap()
}

fn a_sliding_fit_follows_each_frames_own_drift(device: &Device) {
    const SAMPLES: usize = 1 << 16;
    // The direct signal is 60 dB over the noise. Clutter 20 dB over it turns once in a frame.
    // Both come from one seed, since the noise of neighbouring seeds is correlated.
    let both = noise((SAMPLES, 3, 2).f(), 1);
    let [references, background] = [0, 1].map(|which| both.slice(s![.., .., which]).to_owned());
    let mut surveillance = &references * 1000.0 + &background;
    for (frame, bin) in [1, -1, 0].into_iter().enumerate() {
        let drifting = copy(&references.column(frame).to_owned(), 5, bin);
        surveillance.column_mut(frame).scaled_add(10.0.into(), &drifting);
    }
    let signals = [single(&references), single(&surveillance)];
    let settings = Settings::default().sample_rate(SAMPLES as f64).cancel(8).cancel_window(0.03);
    let results = cancel_by_plan(device, &settings, signals.each_ref().map(Input::from));

    let clean = results.cleaned.unwrap().to_complex();
    for frame in 0..3 {
        // The windows at a frame's ends are lopsided.
        let middle = s![SAMPLES / 16..SAMPLES * 15 / 16, frame];
        let error = &clean.slice(middle) - &background.slice(middle);
        let share = energy(&error) / energy(&background.slice(middle));
        assert!(share < 0.02, "{share} of the noise in frame {frame}");
    }

    // Clutter that stands still is in the span of every window, however lopsided.
    let still = &references.column(0).to_owned();
    let signals = [still.clone(), copy(still, 5, 0) * 1000.0 + background.column(0)];
    let results = cancel_by_plan(device, &settings, signals.each_ref().map(Input::from));
    let error = results.cleaned.unwrap().to_complex().into_flat() - background.column(0);
    for end in [s![..SAMPLES / 16], s![SAMPLES * 15 / 16..]] {
        let share = energy(&error.slice(end)) / energy(&background.column(0).slice(end));
        assert!(share < 0.02, "{share} of the noise at a frame's end");
    }
}

fn the_report_tells_the_energy_that_went(device: &Device) {
    let [reference, background] = [1, 2].map(|seed| noise(40_001, seed));
    let surveillance = copy(&reference, 2, 0) * 30.0 + background;
    // The squares of the last two sizes are out of single precision's range.
    for (batches, bins, size) in
        [(1, 0, 1.0), (7, 0, 1.0), (1, 1, 1.0), (1, 0, 1e-24), (1, 0, 1e19)]
    {
        let exact = exact_residual(&reference, &surveillance, 0..4, batches, bins);
        let want = 10.0 * (energy(&surveillance) / energy(&exact)).log10();
        let signals = [single(&reference), single(&(&surveillance * size))];
        let settings = Settings::default().cancel(4).cancel_first_lag(0).cancel_batches(batches);
        let settings = settings.cancel_doppler(bins as usize);
        let results = cancel_by_plan(device, &settings, signals.each_ref().map(Input::from));
        let got = results.report.cancelled_db.unwrap();
        assert!((got - want).abs() < 1e-4, "{got} dB, not {want}, at {batches}, {bins}, {size:e}");
    }
}

fn the_report_averages_the_frames_decibels(device: &Device) {
    let [references, background] = [1, 2].map(|seed| noise((4000, 2).f(), seed));
    let surveillance = &references * &ambfunc::ndarray::arr1(&[3.0, 300.0]) + background;
    let removed_db = |frame| {
        let [reference, raw] = [&references, &surveillance].map(|x| x.column(frame).to_owned());
        10.0 * (energy(&raw) / energy(&exact_residual(&reference, &raw, 0..4, 1, 0))).log10()
    };
    let signals = [(&references).into(), (&surveillance).into()];
    let got = cancel_by_plan(device, &Settings::default().cancel(4).cancel_first_lag(0), signals)
        .report
        .cancelled_db;
    assert!((got.unwrap() - (removed_db(0) + removed_db(1)) / 2.0).abs() < 1e-4, "{got:?}");
}

fn any_thread_count_cancels_bit_for_bit(device: &Device) {
    let signals = scene(Transmitter::Fm, 1 << 18).map(|signal| single(&signal));
    let plain = Settings::default().sample_rate(1e6).cancel(24);
    for settings in [plain.clone(), plain.clone().cancel_batches(5), plain.cancel_window(0.02)] {
        let [one, several] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let results = pool
                .install(|| cancel_by_plan(device, &settings, signals.each_ref().map(Input::from)));
            (results.cleaned.unwrap().to_complex(), results.report.cancelled_db)
        });
        assert!(one == several, "{settings:?}");
    }
}

#[test]
fn fewer_samples_than_taps_are_refused() {
    let refusal = |clutter: Clutter| clutter.plan::<f32>(&Device::cpu()).unwrap_err();
    assert!(
        refusal(Clutter::new(31, 0..32)).to_string().contains("fewer than the 32 clutter taps")
    );
    assert!(refusal(Clutter::new(1000, 0..32).batches(40)).to_string().contains("40 batch"));
    assert_eq!(refusal(Clutter::new(1000, 0..0)).kind(), ErrorKind::InvalidInput);
    assert_eq!(refusal(Clutter::new(1 << 30, 0..1 << 20)).kind(), ErrorKind::TooLarge);
}
