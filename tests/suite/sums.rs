//! Sums of powers, angles and bearings, from a job's settings.

use std::f64::consts::{PI, TAU};
use std::ops::ControlFlow;

use ambfunc::io::{MmwaveConfig, Recording};
use ambfunc::ndarray::{Array, Array1, Array4, ArrayD, Axis, Ix4, ShapeBuilder, array, s};
use ambfunc::num_complex::Complex64;
use ambfunc::pipeline::{Job, MapInfo, Outputs, Plan, Results, Settings, Sum, Task};
use ambfunc::{AnyArray, CorrelationKind, Device, Input, Matrix, Mti, Unit, Window};

use crate::oracle::{self, assert_matches, noise};

once_on_each_device! {
    sums_add_the_powers_of_their_axes,
    angles_are_the_shifted_transform_of_the_channels,
    summed_noise_keeps_the_false_alarm_rate,
    channels_of_unequal_gain_keep_the_false_alarm_rate,
    a_clutter_filter_adds_no_false_alarms,
    a_stored_cube_of_real_cells_is_searched_as_their_sum,
    each_target_of_an_array_is_listed_once_at_its_place,
    periods_of_a_code_add_up_to_a_detection,
}

const FMCW: Task<'static> = Task::RangeDoppler { replica: None };

fn with_axes(dims: &str) -> Settings {
    Settings::default().dims(dims.parse::<ambfunc::pipeline::Dims>().unwrap())
}

fn run(
    device: &Device,
    task: Task<'_>,
    settings: &Settings,
    outputs: Outputs,
    inputs: &[Input<'_>],
) -> (Results, MapInfo) {
    let mut plan = Plan::on(device, task, settings, outputs, inputs).unwrap();
    (plan.run(inputs).unwrap(), plan.info().unwrap().clone())
}

/// `fftshift(fft2(cube), 2)`, by the defining sums.
fn maps_of(cube: &Array4<Complex64>) -> Array4<Complex64> {
    let (samples, pulses, channels, frames) = cube.dim();
    let mut maps = cube.clone();
    for (channel, frame) in (0..channels).flat_map(|c| (0..frames).map(move |f| (c, f))) {
        let profiles = oracle::dft(&cube.slice(s![.., .., channel, frame]), samples);
        let map = oracle::fftshift(&oracle::dft(&profiles.t(), pulses), 0);
        maps.slice_mut(s![.., .., channel, frame]).assign(&map.t());
    }
    maps
}

fn real(array: Option<AnyArray>) -> ArrayD<f64> {
    let array = array.unwrap();
    assert!(!array.element().complex);
    array.to_complex().mapv(|cell| cell.re)
}

fn sums_add_the_powers_of_their_axes(device: &Device) {
    let cube = noise((12, 10, 3, 4).f(), 1);
    let powers = maps_of(&cube).mapv(|cell| cell.norm_sqr()).into_dyn();
    let cases = [
        (Sum::Channels, powers.sum_axis(Axis(2)), 3),
        (Sum::Frames, powers.sum_axis(Axis(3)), 4),
        (Sum::Both, powers.sum_axis(Axis(3)).sum_axis(Axis(2)), 12),
    ];
    for (sum, want, looks) in cases {
        let settings = with_axes("samples,chirps,rx,frames").sum(sum);
        let (results, info) = run(device, FMCW, &settings, Outputs::default(), &[(&cube).into()]);
        assert_matches(&real(results.map), &want, sum);
        assert_eq!((info.looks.get(), info.values), (looks, Unit::Power));

        // The same from a recording, in dB.
        let samples = Array1::from_iter(cube.t().iter().copied());
        let recording = Recording::from_array((&samples).into(), "a capture").unwrap();
        let settings = settings.frame_shape(vec![12, 10, 3]).values(Unit::Db);
        let channels = [recording.channel(0).unwrap()];
        let job = Job::on(device, FMCW, &settings, Outputs::default(), &channels).unwrap();
        assert_eq!(job.has_frames(), sum == Sum::Channels);
        let mut cells = Vec::new();
        let sink = |frame: Results| {
            cells.extend(real(frame.map).t());
            Ok(ControlFlow::Continue(()))
        };
        assert_eq!(job.run(sink).unwrap().shape, want.shape());
        let got = ArrayD::<f64>::from_shape_vec(want.raw_dim().f(), cells).unwrap();
        assert_matches(&got, &want.mapv(|power| 10.0 * power.log10()), sum);
    }
}

fn angles_are_the_shifted_transform_of_the_channels(device: &Device) {
    let cube = noise((6, 5, 4, 2), 2);
    let factors = noise(4, 3);
    let maps = maps_of(&cube);
    let want = Array::from_shape_fn((6, 5, 8, 2), |(row, column, angle, frame)| {
        let phasor = |channel| Complex64::cis(-TAU * (angle as f64 - 4.0) * channel as f64 / 8.0);
        let term =
            |channel| maps[(row, column, channel, frame)] * factors[channel] * phasor(channel);
        (0..4).map(term).sum::<Complex64>()
    });
    let settings = with_axes("samples,chirps,rx,frames").angles(8);
    let settings = settings.calibration(Matrix::new(&factors).unwrap());
    let (results, info) = run(device, FMCW, &settings, Outputs::default(), &[(&cube).into()]);
    assert_matches(&results.map.unwrap(), &want, "angles");
    let (_, degrees) = info.vectors().into_iter().find(|(name, _)| *name == "angle_deg").unwrap();
    assert_matches(&degrees.slice(s![..;2]), &array![-90.0, -30.0, 0.0, 30.0], "their bearings");

    let too_few = settings.antennas(Matrix::new(&array![0.0, 0.5, 1.0]).unwrap());
    let error = Plan::on(device, FMCW, &too_few, Outputs::default(), &[(&cube).into()]);
    assert!(error.unwrap_err().settings().contains(&"antennas"));
}

fn summed_noise_keeps_the_false_alarm_rate(device: &Device) {
    let cube = oracle::single(&noise((128, 128, 3, 2).f(), 4));
    for sum in [None, Some(Sum::Channels), Some(Sum::Frames), Some(Sum::Both)] {
        let settings = with_axes("samples,chirps,rx,frames").sum(sum).pfa(0.03);
        let outputs = Outputs::default().map(false).mask(true);
        let mask = real(run(device, FMCW, &settings, outputs, &[(&cube).into()]).0.mask);
        let rate = mask.mean().unwrap();
        assert!((rate / 0.03 - 1.0).abs() < 0.15, "{sum:?}: {rate}");
        assert_eq!(mask.ndim(), 2 + usize::from(matches!(sum, None | Some(Sum::Channels))));
    }
}

/// The share of the cells that are hits, over the `pfa` of 0.003.
fn false_alarm_ratio(device: &Device, cube: &Array4<Complex64>, settings: Settings) -> f64 {
    let (settings, outputs) = (settings.pfa(0.003), Outputs::default().map(false).mask(true));
    let cube = oracle::single(cube);
    let mask = real(run(device, FMCW, &settings, outputs, &[(&cube).into()]).0.mask);
    mask.mean().unwrap() / 0.003
}

fn channels_of_unequal_gain_keep_the_false_alarm_rate(device: &Device) {
    for gains in [[1.0, 1.0, 1.0, 10.0], [1.4, 0.7, 1.0, 0.9], [1.0, 0.1, 1.0, 1.0]] {
        let mut cube = noise((128, 128, 4, 12).f(), 4);
        // The other frames stay equal, since each is judged by itself.
        for (mut channel, gain) in
            cube.slice_mut(s![.., .., .., 2..]).axis_iter_mut(Axis(2)).zip(gains)
        {
            channel *= Complex64::from(gain);
        }
        let ratio = false_alarm_ratio(device, &cube, with_axes("samples,chirps,rx,frames"));
        assert!((ratio - 1.0).abs() < 0.15, "{gains:?}: {ratio}");
    }
}

fn a_clutter_filter_adds_no_false_alarms(device: &Device) {
    let cube = noise((128, 64, 8, 12).f(), 5);
    for mti in [Mti::from(2), Mti::from(3), Mti::from(vec![1.0, -1.0])] {
        let ratio =
            false_alarm_ratio(device, &cube, with_axes("samples,chirps,rx,frames").mti(mti));
        assert!((0.5..1.15).contains(&ratio), "{ratio}");
    }
}

fn a_stored_cube_of_real_cells_is_searched_as_their_sum(device: &Device) {
    // In each channel the echo is 5 dB over the noise, so only the sum shows it.
    let mut cube = noise((64, 64, 12).f(), 8);
    let level = (3.0 * cube.mapv(|sample| sample.norm_sqr()).mean().unwrap()).sqrt() / 64.0;
    for ((n, chirp, _), sample) in cube.indexed_iter_mut() {
        *sample += Complex64::from_polar(level, TAU * (9 * n + 5 * chirp) as f64 / 64.0);
    }
    for unit in [Unit::Magnitude, Unit::Power, Unit::Db] {
        let settings = with_axes("samples,chirps,rx").values(unit);
        let (made, info) = run(device, FMCW, &settings, Outputs::default(), &[(&cube).into()]);
        let (maps, outputs) = (made.map.unwrap(), Outputs::default().targets(true));
        let (found, _) =
            run(device, Task::Detect(&info), &Settings::default(), outputs, &[(&maps).into()]);
        let cells: Vec<_> = found.targets.iter().map(|target| [target.row, target.col]).collect();
        assert_eq!(cells, [[9, 32 + 5]], "{unit:?}");
    }
}

#[test]
fn a_shift_just_below_the_highest_keeps_its_sign() {
    for hertz in [15.7, -15.7] {
        let tone =
            |(n, chirp)| Complex64::cis(TAU * (9.0 * n as f64 + hertz * chirp as f64) / 32.0);
        let beat = noise((32, 32), 3) * 0.1 + Array::from_shape_fn((32, 32), tone);
        let settings = Settings::default().prf(32.0).window(Window::Hann);
        let outputs = Outputs::default().targets(true);
        let found = run(&Device::cpu(), FMCW, &settings, outputs, &[(&beat).into()]).0.targets;
        assert!(
            found.len() == 1 && (found[0].doppler_hz.unwrap() - hertz).abs() < 0.1,
            "{found:?}"
        );
    }
}

#[test]
fn a_stored_sum_of_frames_keeps_the_false_alarm_rate_at_unequal_gains() {
    let mut cube = noise((128, 128, 4, 8).f(), 5);
    cube.slice_mut(s![.., .., 0, ..]).mapv_inplace(|sample| 3.0 * sample);
    let (cpu, settings) = (Device::cpu(), with_axes("samples,chirps,rx,frames").sum(Sum::Frames));
    let settings = settings.values(Unit::Db);
    let (made, info) = run(&cpu, FMCW, &settings, Outputs::default(), &[(&cube).into()]);
    let (maps, outputs) = (made.map.unwrap(), Outputs::default().targets(true));
    let settings = Settings::default().pfa(1e-3);
    let (found, _) = run(&cpu, Task::Detect(&info), &settings, outputs, &[(&maps).into()]);
    // 16 are due, with a standard deviation of 4.
    assert!((4..=28).contains(&found.targets.len()), "{}", found.targets.len());
}

#[test]
fn an_exact_caf_takes_a_signal_with_a_frame_in_each_row() {
    let (code, rows) = (noise(200, 1), noise((3, 200), 2));
    let settings = Settings::default().sample_rate(1e3).doppler_hz(vec![0.0]).ncell(1);
    let inputs = [(&code).into(), (&rows).into()];
    let (results, _) = run(&Device::cpu(), Task::Exact, &settings, Outputs::default(), &inputs);
    let map = results.map.unwrap().to_complex();
    let sums = rows.dot(&code.mapv(|chip| chip.conj()));
    assert!(map.len() == 3 && map.iter().zip(&sums).all(|(got, sum)| (got - sum).norm() < 1e-9));
}

#[test]
fn a_dead_channel_adds_no_false_alarms() {
    for gain in [0.0, 0.01] {
        let mut cube = noise((128, 128, 2, 8).f(), 4);
        cube.index_axis_mut(Axis(2), 1).mapv_inplace(|sample| sample * gain);
        let ratio = false_alarm_ratio(&Device::cpu(), &cube, with_axes("samples,chirps,rx,frames"));
        assert!((0.2..1.15).contains(&ratio), "{gain}: {ratio}");
    }
}

#[test]
fn the_spur_of_a_dead_channel_is_no_target() {
    let spur = |n: usize, chirp: usize| Complex64::cis(TAU * (9 * n + 5 * chirp) as f64 / 64.0);
    let mut cube: Array4<_> = noise((64, 64, 4, 1).f(), 4);
    for ((n, chirp), sample) in cube.slice_mut(s![.., .., 3, 0]).indexed_iter_mut() {
        *sample = 1e-4 * (*sample + spur(n, chirp));
    }
    let (settings, outputs) =
        (with_axes("samples,chirps,rx,frames"), Outputs::default().targets(true));
    assert_eq!(run(&Device::cpu(), FMCW, &settings, outputs, &[(&cube).into()]).0.targets, []);
}

#[test]
fn an_acquisition_in_noise_lists_no_code() {
    // These are 5 million cells, so a rate of 1e-6 would list five.
    let codes = noise((4096, 32).f(), 6).mapv(|chip| chip.re.signum() as f32);
    let signal = oracle::single(&noise(4096, 7));
    let shifts: Vec<_> = (-20..=20).map(|step| f64::from(step) * 1e3).collect();
    let settings = Settings::default().sample_rate(4096e3).doppler_hz(shifts);
    let settings = settings.correlation(CorrelationKind::Circular);
    let outputs = Outputs::default().map(false).targets(true);
    let inputs = [(&codes).into(), (&signal).into()];
    let count =
        |settings| run(&Device::cpu(), Task::Exact, &settings, outputs, &inputs).0.targets.len();
    assert_eq!(count(settings.clone()), 0);
    assert!(count(settings.pfa(1e-6)) > 0);
}

fn each_target_of_an_array_is_listed_once_at_its_place(device: &Device) {
    const CONFIG: &str = "channelCfg 15 3 0\nprofileCfg 0 77 40 0 60 0 0 30 1 64 2000 0 0 30
        chirpCfg 0 0 0 0 0 0 0 1\nchirpCfg 1 1 0 0 0 0 0 2\nframeCfg 0 1 32 2 50 1 0";
    let metres_in_a_bin = 299_792_458.0 / 2.0 * 2e6 / 64.0 / 30e12;
    // The range bin, the Doppler bin and the bearing.
    let targets = [(10.0, 11.0, 30.0), (40.0, -7.0, -52.0f64)];
    let mut capture = noise((64, 4, 2, 32, 2).f(), 5);
    for ((n, rx, tx, chirp, _), sample) in capture.indexed_iter_mut() {
        for (bin, doppler, bearing) in targets {
            let turns = bin * n as f64 / 64.0 + doppler * (chirp as f64 + tx as f64 / 2.0) / 32.0;
            let along_the_array = PI * (rx + 4 * tx) as f64 * bearing.to_radians().sin();
            *sample += Complex64::from_polar(0.8, TAU * turns + along_the_array);
        }
    }
    let samples = Array1::from_iter(capture.t().iter().copied());
    let settings = Settings::default().config(CONFIG.parse::<MmwaveConfig>().unwrap());
    let settings = settings.window(Window::Hann).range_window(Window::Hann).pfa(1e-9);
    let outputs = Outputs::default().targets(true);
    let (results, info) = run(device, FMCW, &settings, outputs, &[(&samples).into()]);

    let maps = results.map.unwrap();
    let stored = Settings::default().pfa(1e-9);
    let (again, _) = run(device, Task::Detect(&info), &stored, outputs, &[(&maps).into()]);
    assert_eq!(maps.to_complex().into_dimensionality::<Ix4>().unwrap().dim(), (64, 32, 8, 2));
    for mut found in [results.targets, again.targets] {
        found.sort_by_key(|target| (target.frame, target.row));
        assert_eq!(found.len(), 4, "{found:?}");
        for (target, (bin, _, bearing)) in found.iter().zip(targets.iter().cycle()) {
            assert!((target.bearing_deg.unwrap() - bearing).abs() < 1.0, "{target:?}");
            let (sine, cosine) = bearing.to_radians().sin_cos();
            let errors = [target.x_m.unwrap() / sine, target.y_m.unwrap() / cosine];
            assert!(
                errors.iter().all(|range| (range / (bin * metres_in_a_bin) - 1.0).abs() < 0.04)
            );
            assert_eq!(target.time_s, Some(target.frame as f64 / 20.0));
        }
    }

    let longer = Array1::from_iter(samples.iter().chain(samples.slice(s![..100])).copied());
    let error = Plan::on(device, FMCW, &settings, outputs, &[(&longer).into()]).unwrap_err();
    assert!(error.to_string().contains("2 frame(s) of 16384 samples"), "{error}");
}

fn periods_of_a_code_add_up_to_a_detection(device: &Device) {
    let codes = noise((500, 3).f(), 6).mapv(|chip| chip.re.signum());
    let satellite =
        |n: usize| codes[((n + 500 - 123) % 500, 1)] * Complex64::cis(TAU * 0.254 * n as f64);
    // In one period it stands 4 dB over the noise.
    let signal = noise(30 * 500, 7);
    let level = (2.5 * signal.mapv(|sample| sample.norm_sqr()).mean().unwrap() / 500.0).sqrt();
    let signal = signal + Array1::from_shape_fn(30 * 500, satellite) * level;
    let shifts: Vec<_> = (-4..=4).map(|step| f64::from(step) * 1e3).collect();
    let settings = Settings::default().sample_rate(500e3).tune(125e3).doppler_hz(shifts);
    let settings = settings.correlation(CorrelationKind::Circular).sum(Sum::Frames);
    for codes in [codes.view(), codes.t()] {
        let (outputs, inputs) =
            (Outputs::default().targets(true), [codes.into(), (&signal).into()]);
        let (results, _) = run(device, Task::Exact, &settings, outputs, &inputs);
        assert_eq!((results.report.frames, results.map.unwrap().shape()), (30, &[9, 500, 3][..]));
        let found: Vec<_> = results.targets.iter().map(|t| (t.channel, t.row, t.col)).collect();
        assert_eq!(found, [(Some(1), 6, 123)]);
    }
}

#[test]
fn overlapping_frames_count_once_and_an_axis_of_one_stays() {
    let (cpu, samples) = (Device::cpu(), noise(5 * 64, 8));
    let settings = Settings::default().pulse_len(8).pulses(8).hop(16).sum(Sum::Frames);
    let (results, info) = run(&cpu, FMCW, &settings, Outputs::default(), &[(&samples).into()]);
    assert_eq!((results.report.frames, info.looks.get()), (17, 5));

    let cube = noise((8, 8, 4, 1), 9);
    for (last, shape) in [("tx", &[8, 8, 4][..]), ("frames", &[8, 8, 4, 1])] {
        let settings = with_axes(&format!("samples,chirps,rx,{last}"));
        let (results, _) = run(&cpu, FMCW, &settings, Outputs::default(), &[(&cube).into()]);
        assert_eq!(results.map.unwrap().shape(), shape);
    }
}
