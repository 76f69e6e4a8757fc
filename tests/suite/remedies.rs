//! Each remedy for what radios hear, against a defining sum or a closed form.

use std::f64::consts::TAU;

use ambfunc::ndarray::{Array1, Array2, Axis, Ix2, s};
use ambfunc::num_complex::Complex64;
use ambfunc::pipeline::{Outputs, Plan, Results, Settings, Task, WarningKind};
use ambfunc::{AnyArray, Blocks, Device, Precision, Result, Window};

use crate::oracle::{self, assert_matches, noise};

once_on_each_device! {
    dc_is_each_channels_own_mean,
    an_iq_image_goes_and_a_quiet_carrier_stays,
    a_tuned_band_is_kept_and_its_neighbour_is_not,
    early_taps_take_in_a_direct_signal_between_two_samples,
    a_lead_in_gives_the_taps_the_samples_before_the_frame,
    a_sliding_fit_follows_clutter_and_leaves_no_ghosts,
    a_keystone_gathers_an_echo_that_crosses_cells,
    cleaning_keeps_a_strong_echo_and_uncovers_a_weak_one,
}

const BLOCKS: Blocks = Blocks { count: 256, len: 128 };
const SAMPLES: usize = 256 * 128;
/// The last block gives no row.
const SUMMED: f64 = 255.0 * 128.0;
const LAGS: usize = 24;
/// A frame is a second, and a bin a hertz.
const RATE: f64 = SAMPLES as f64;

type Signal = Array1<Complex64>;

fn sizes() -> Settings {
    let sizes = Settings::default().nblock(BLOCKS.count).block_len(BLOCKS.len).ncell(LAGS);
    sizes.sample_rate(RATE).precision(Precision::Single)
}

fn try_run(device: &Device, settings: &Settings, signals: [&Signal; 2]) -> Result<Results> {
    let inputs = signals.map(Into::into);
    let outputs = Outputs::default().snapshots(true).targets(true);
    Plan::on(device, Task::Caf, settings, outputs, &inputs)?.run(&inputs)
}

fn run(device: &Device, settings: &Settings, signals: [&Signal; 2]) -> Results {
    try_run(device, settings, signals).unwrap()
}

fn matrix(array: &Option<AnyArray>) -> Array2<Complex64> {
    array.as_ref().unwrap().to_complex().into_dimensionality::<Ix2>().unwrap()
}

fn db(power: f64) -> f64 {
    10.0 * power.log10()
}

fn mean_power<'a>(
    cells: impl IntoIterator<Item = &'a Complex64, IntoIter: ExactSizeIterator>,
) -> f64 {
    let cells = cells.into_iter();
    let count = cells.len() as f64;
    cells.map(Complex64::norm_sqr).sum::<f64>() / count
}

fn warnings(results: &Results) -> Vec<WarningKind> {
    results.report.warnings.iter().map(|warning| warning.kind).collect()
}

fn tone(samples: usize, hertz: f64) -> Signal {
    Array1::from_shape_fn(samples, |n| Complex64::cis(TAU * hertz * n as f64 / RATE))
}

/// A wave of power 1 over 80% of the band, as a sum of tones, so that it is known at any time.
fn wave(delay: impl Fn(f64) -> f64) -> Signal {
    const TONES: usize = 400;
    let mut random = fastrand::Rng::with_seed(5);
    let tones: Vec<_> = (0..TONES)
        .map(|index| (0.8 * ((index as f64 + random.f64()) / TONES as f64 - 0.5), random.f64()))
        .collect();
    Array1::from_shape_fn(SAMPLES, |n| {
        let time = n as f64 - delay(n as f64);
        let terms = tones.iter().map(|(turns, phase)| Complex64::cis(TAU * (turns * time + phase)));
        terms.sum::<Complex64>() / (TONES as f64).sqrt()
    })
}

/// Of power 1. The seeds are spread, since the noise of neighbouring ones is correlated.
fn white(samples: usize, seed: u64) -> Signal {
    noise(samples, fastrand::Rng::with_seed(seed).u64(..)) * 6f64.sqrt()
}

fn delayed(signal: &Signal, lag: usize) -> Signal {
    Array1::from_shape_fn(signal.len(), |n| n.checked_sub(lag).map_or(0.0.into(), |n| signal[n]))
}

fn dc_is_each_channels_own_mean(device: &Device) {
    let signals = [noise(SAMPLES, 1) + Complex64::new(0.5, 0.25), noise(SAMPLES, 2) - 0.125];
    let got = run(device, &sizes().remove_dc(true), signals.each_ref());
    let [reference, surveillance] = signals.map(|x| &x - x.sum() / SAMPLES as f64);
    let want = oracle::snapshots(&reference, &surveillance, BLOCKS, 0..LAGS as i64);
    assert_matches(got.snapshots.as_ref().unwrap(), &want, "without the means");
}

fn an_iq_image_goes_and_a_quiet_carrier_stays(device: &Device) {
    let reference = white(SAMPLES, 1);
    let image = Complex64::from_polar(0.1, 1.0);
    let surveillance = reference.mapv(|z| z + image * z.conj());
    let removed_db = |settings: Settings| {
        run(device, &settings.cancel(2), [&reference, &surveillance]).report.cancelled_db.unwrap()
    };
    assert!((removed_db(sizes()) - 20.0).abs() < 0.2);
    // The estimate's own scatter, 1/SAMPLES in power, is what is left.
    assert!(removed_db(sizes().balance_iq(true)) > 38.0);

    let carrier = noise(SAMPLES, 3) * 0.01 + 1.0;
    let got = run(device, &sizes().balance_iq(true), [&carrier, &carrier]);
    let want = oracle::snapshots(&carrier, &carrier, BLOCKS, 0..LAGS as i64);
    assert_matches(got.snapshots.as_ref().unwrap(), &want, "a carrier is not circular");
}

fn a_tuned_band_is_kept_and_its_neighbour_is_not(device: &Device) {
    // The band of 6 kHz is decimated by 4, and the tone lies 1 kHz above its middle.
    let both = tone(SAMPLES, 9e3) + tone(SAMPLES, 3e3) * 10.0;
    let settings = sizes().nblock(BLOCKS.count / 4).tune(8e3).bandwidth(6e3).carrier(1e6);
    let inputs = [(&both).into(), (&both).into()];
    let outputs = Outputs::default().snapshots(true);
    let mut plan = Plan::on(device, Task::Caf, &settings, outputs, &inputs).unwrap();
    let info = plan.info().unwrap();
    assert_eq!((info.sample_rate, info.carrier), (Some(RATE / 4.0), Some(1.008e6)));

    // The filter has not settled at the frame's ends.
    let snapshots = matrix(&plan.run(&inputs).unwrap().snapshots);
    for ((_, lag), cell) in snapshots.slice(s![1..snapshots.nrows() - 1, ..]).indexed_iter() {
        let want = Complex64::from_polar(BLOCKS.len as f64, TAU * 1e3 * 4.0 * lag as f64 / RATE);
        assert!((cell / want - 1.0).norm() < 1e-3, "lag {lag}: {cell} for {want}");
    }
}

fn early_taps_take_in_a_direct_signal_between_two_samples(device: &Device) {
    let reference = wave(|_| 0.0);
    let surveillance = wave(|_| 0.3) * 30.0 + white(SAMPLES, 2);
    let late = run(device, &sizes().cancel(16).cancel_first_lag(0), [&reference, &surveillance]);

    let early = run(device, &sizes().cancel(16), [&reference, &surveillance]);
    assert_eq!(warnings(&early), []);
    let perfect_db = db(901.0);
    assert!(perfect_db - early.report.cancelled_db.unwrap() < 0.1, "{:?}", early.report);
    // Wiener's error for the autocorrelation sinc(0.8·lag) and these taps, solved by NumPy.
    let late_loss_db = perfect_db - late.report.cancelled_db.unwrap();
    assert!((late_loss_db - 2.256).abs() < 0.1, "{:?}", late.report);
}

fn a_lead_in_gives_the_taps_the_samples_before_the_frame(device: &Device) {
    let reference = white(SAMPLES + 100, 1);
    let surveillance = delayed(&reference, 16);
    let removed_db = |has_lead_in| {
        let settings = sizes().start(100).cancel(20).cancel_lead_in(has_lead_in);
        run(device, &settings, [&reference, &surveillance]).report.cancelled_db.unwrap()
    };
    let unreached = reference.slice(s![84..100]);
    assert!((removed_db(false) - db(RATE / (16.0 * mean_power(unreached)))).abs() < 0.1);
    assert!(removed_db(true) > 100.0);
}

fn a_sliding_fit_follows_clutter_and_leaves_no_ghosts(device: &Device) {
    let reference = white(SAMPLES, 1);
    let swaying = delayed(&reference, 3) * tone(SAMPLES, 0.4) * 10.0;
    let echo = delayed(&reference, 2) * tone(SAMPLES, 50.0) * 0.1;
    let surveillance = swaying + echo + white(SAMPLES, 2);
    let found = |settings: Settings| {
        let results =
            run(device, &settings.cancel(6).window(Window::Hann), [&reference, &surveillance]);
        let away_from_zero = results.targets.iter().filter(|target| target.row.abs_diff(128) > 8);
        let cells: Vec<_> = away_from_zero.map(|target| (target.row, target.col)).collect();
        (cells, results.report.cancelled_db.unwrap())
    };
    let (cells, removed_db) = found(sizes().cancel_window(0.1));
    assert_eq!(cells, [(128 + 50, 2)]);
    assert!((removed_db - db(101.01 / 1.01)).abs() < 0.3, "{removed_db}");
    assert!(found(sizes().cancel_batches(10)).0.len() > 2, "batches make ghosts");
}

fn a_keystone_gathers_an_echo_that_crosses_cells(device: &Device) {
    // At 20 Hz it comes 5 lags nearer within the frame, and has lag 10 in the middle.
    let carrier = 4.0 * RATE;
    let reference = wave(|_| 0.0);
    let echo = wave(|n| 10.0 - 20.0 / carrier * (n - SUMMED / 2.0)) * tone(SAMPLES, 20.0);
    let settings = sizes().carrier(carrier).check(true);
    let within_a_block = (TAU / 2.0 * 20.0 / 256.0).sin() / (TAU / 2.0 * 20.0 / 256.0);
    let loss_db =
        |results: &Results| 2.0 * db(SUMMED * within_a_block) - results.report.peak.unwrap().db;

    let smeared = run(device, &settings, [&reference, &echo]);
    assert!(loss_db(&smeared) > 6.0);

    let gathered = run(device, &settings.keystone(true), [&reference, &echo]);
    let peak = gathered.report.peak.unwrap();
    assert_eq!((peak.lag, peak.bin, warnings(&gathered)), (10, 20, vec![]));
    assert!(loss_db(&gathered).abs() < 0.1, "{} dB", loss_db(&gathered));
    assert!(gathered.report.check.unwrap().passed, "{:?}", gathered.report.check);
    assert_eq!(matrix(&gathered.snapshots).len_of(Axis(1)), LAGS);
}

fn cleaning_keeps_a_strong_echo_and_uncovers_a_weak_one(device: &Device) {
    let reference = white(SAMPLES, 1);
    let echo = |lag, hertz, gain| delayed(&reference, lag) * tone(SAMPLES, hertz) * gain;
    let surveillance = echo(4, 30.3, 30.0) + echo(20, -60.0, 0.1) + white(SAMPLES, 2);
    let found = |clean| {
        let settings = sizes().window(Window::Hann).clean(clean);
        let targets = run(device, &settings, [&reference, &surveillance]).targets;
        targets.iter().map(|target| (target.row, target.col)).collect::<Vec<_>>()
    };
    assert_eq!(found(0), [(128 + 30, 4)]);
    assert_eq!(found(1), [(128 + 30, 4), (128 - 60, 20)]);
}

#[test]
fn a_remedy_that_cannot_work_names_the_way_out() {
    let signal = white(SAMPLES, 1);
    let refusals = [
        (sizes().tune(15e3).bandwidth(6e3), "`tune`"),
        (sizes().sample_rate(None).bandwidth(6e3), "add `sample_rate`"),
        (sizes().keystone(true), "`carrier`"),
        (sizes().cancel(64).cancel_window(0.001), "`cancel_window`"),
        (sizes().cancel_lead_in(true), "needs `cancel`"),
        (sizes().cancel(8).slide_as_needed(true), "needs `cancel_window`"),
        (sizes().cancel(8).cancel_window(0.0).slide_as_needed(true), "needs `cancel_window`"),
        (sizes().excise(true), "needs `cancel`"),
        (sizes().clean(1000), "limit"),
    ];
    for (settings, way_out) in refusals {
        let error = try_run(&Device::cpu(), &settings, [&signal, &signal]).unwrap_err();
        assert!(error.to_string().contains(way_out), "{error}");
    }
}
