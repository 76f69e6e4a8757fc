//! The forms that users' scripts have: block conventions, pulse-Doppler, FMCW and the exact CAF.

use std::f64::consts::TAU;

use ambfunc::ndarray::{Array1, Array2, Array3, ArrayRef1, Axis, Ix2, ShapeBuilder, s};
use ambfunc::num_complex::Complex64;
use ambfunc::pipeline::{MapInfo, MapWriter, Outputs, Plan, Results, Settings, Task};
use ambfunc::{
    AnyArray, Blocks, Caf, CorrelationKind, Device, Input, Precision, Rows, Shift, Snapshots,
    Window, io,
};

use crate::devices::Setup;
use crate::matlab_outputs::{cases, settings};
use crate::oracle::{self, assert_matches, noise};
use crate::support::outside_data;

use CorrelationKind::{Block, Circular, Linear};

on_every_device! {
    every_fixture_of_a_form_is_reproduced,
    range_doppler_is_its_defining_sum,
    fmcw_is_its_defining_sum,
    doppler_across_transposes_every_output,
}

once_on_each_device! {
    each_kind_of_correlation_is_its_defining_sum,
    exact_is_its_defining_sum,
}

const LIGHT: f64 = 299_792_458.0;
const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];

fn run(
    device: &Device,
    task: Task<'_>,
    settings: &Settings,
    inputs: &[Input<'_>],
) -> (Results, MapInfo) {
    let mut plan = Plan::on(device, task, settings, Outputs::default(), inputs).unwrap();
    let results = plan.run(inputs).unwrap();
    assert!(results.report.check.is_none_or(|check| check.passed), "{:?}", results.report);
    (results, plan.info().unwrap().clone())
}

/// `Σ x[n + lag] · conj(r[n])` within block `block` of `x`.
fn correlate(
    x: &ArrayRef1<Complex64>,
    r: &ArrayRef1<Complex64>,
    (block, len): (usize, usize),
    lag: i64,
    kind: CorrelationKind,
) -> Complex64 {
    let term = |(n, r): (usize, &Complex64)| {
        let within = match n as i64 + lag {
            index if kind == Circular => index.rem_euclid(len as i64),
            index if kind == Block && !(0..len as i64).contains(&index) => return None,
            index => index,
        };
        Some(x.get(usize::try_from((block * len) as i64 + within).ok()?)? * r.conj())
    };
    r.indexed_iter().filter_map(term).sum()
}

/// `fftshift(fft(diff(y, differences, 2) .* weights, nfft, 2), 2)`
fn doppler_across(
    mut y: Array2<Complex64>,
    differences: usize,
    weights: &[f64],
    nfft: usize,
) -> Array2<Complex64> {
    for _ in 0..differences {
        y = &y.slice(s![.., 1..]) - &y.slice(s![.., ..-1]);
    }
    y.indexed_iter_mut().for_each(|((_, pulse), cell)| *cell *= weights[pulse]);
    oracle::fftshift(&oracle::dft(&y.t(), nfft), 0).reversed_axes()
}

fn ramp(len: usize) -> Vec<f64> {
    (0..len).map(|index| 0.5 + index as f64 / len as f64).collect()
}

fn each_kind_of_correlation_is_its_defining_sum(device: &Device) {
    // Whole circles, several segments, lags that go round more than once, and no fused kernel.
    let shapes = [
        (3, 256, -5..251),
        (2, 2048, 0..256),
        (4, 1000, -30..100),
        (1, 7, -20..31),
        (2, 300, -9..17000),
    ];
    for (count, len, lags) in shapes {
        let [reference, surveillance] = [1, 2].map(|seed| noise(count * len, seed));
        for kind in [Linear, Block, Circular] {
            let want = Array2::from_shape_fn((count, lags.clone().count()), |(block, column)| {
                let r = reference.slice(s![block * len..(block + 1) * len]);
                correlate(&surveillance, &r, (block, len), lags.start + column as i64, kind)
            });
            let blocks = Blocks { count, len };
            let snapshots = Snapshots::new(blocks, lags.clone()).rows(Rows::All).correlation(kind);
            let mut got = Array2::from_elem(want.raw_dim(), Complex64::from(f64::NAN));
            snapshots
                .plan::<f64>(device)
                .unwrap()
                .run_into(&reference, &surveillance, &mut got)
                .unwrap();
            assert_matches(&got, &want, (len, kind));

            let caf = Caf::new(blocks, lags.clone()).rows(Rows::All).correlation(kind);
            let map = caf.plan::<f32>(device).unwrap().run(&reference, &surveillance).unwrap();
            assert_matches(
                &map,
                &oracle::fftshift(&oracle::dft(&want, count.next_power_of_two()), 0),
                (len, kind),
            );
        }
    }
}

fn range_doppler_is_its_defining_sum(setup: &Setup) {
    // Lags in pieces, a replica as long as a pulse, one of a single sample, and one in segments.
    let shapes = [(2048, 256, 4, 0), (128, 128, 5, 1), (50, 1, 7, 2), (3000, 2900, 2, 0)];
    for (index, (len, replica_len, pulses, differences)) in shapes.into_iter().enumerate() {
        let echo = noise((len, pulses, 2).set_f(index != 2), 1);
        let replica = noise(replica_len, 2);
        let weighted = &replica * &Array1::from(ramp(replica_len));
        let weights = ramp(pulses - differences);
        for (kind, precision) in
            [Block, Linear, Circular].into_iter().zip(PRECISIONS.iter().cycle().skip(index))
        {
            let settings = Settings::default()
                .correlation((kind != Block).then_some(kind))
                .mti((differences > 0).then_some(differences + 1))
                .window(weights.clone())
                .range_window(ramp(replica_len))
                .precision(*precision)
                .fft(setup.fft)
                .check(true);
            let task = Task::RangeDoppler { replica: Some((&replica).into()) };
            let (results, _) = run(&setup.device, task, &settings, &[(&echo).into()]);

            let mut want = Array3::zeros((len, pulses - differences, 2));
            for (page, mut want) in echo.axis_iter(Axis(2)).zip(want.axis_iter_mut(Axis(2))) {
                let signal: Array1<_> = page.t().iter().copied().collect();
                let profiles = Array2::from_shape_fn((len, pulses), |(lag, pulse)| {
                    correlate(&signal, &weighted, (pulse, len), lag as i64, kind)
                });
                want.assign(&doppler_across(profiles, differences, &weights, pulses - differences));
            }
            assert_matches(results.map.as_ref().unwrap(), &want, (len, kind));
        }
    }
}

fn fmcw_is_its_defining_sum(setup: &Setup) {
    for (len, range_nfft, pulses, nfft, shift) in
        [(64, 64, 17, 16, Shift::Doppler), (30, 45, 6, 9, Shift::All)]
    {
        let recording = noise(len * pulses + 3, 1).mapv(|z| z.re);
        let beat = Array2::from_shape_fn((len, pulses), |(n, pulse)| {
            Complex64::from(recording[pulse * len + n] * ramp(len)[n])
        });
        let mut profiles = oracle::dft(&beat, range_nfft);
        if shift == Shift::All {
            profiles = oracle::fftshift(&profiles, 0);
        }
        let want = doppler_across(profiles, 1, &ramp(pulses - 1), nfft);
        let settings =
            Settings::default().pulse_len(len).range_nfft(range_nfft).range_window(ramp(len));
        let settings =
            settings.mti(2).window(ramp(pulses - 1)).nfft(nfft).shift(shift).fft(setup.fft);
        for precision in PRECISIONS {
            let settings = settings.clone().precision(precision).check(true);
            let task = Task::RangeDoppler { replica: None };
            let (results, info) = run(&setup.device, task, &settings, &[(&recording).into()]);
            assert_matches(results.map.as_ref().unwrap(), &want, (len, precision));
            assert!(results.report.warnings[0].message.contains("the last 3 samples"));
            assert_eq!(
                vector(&info, "range_bin")[0],
                if shift == Shift::All { -22.0 } else { 0.0 }
            );
        }
    }
}

fn exact_is_its_defining_sum(device: &Device) {
    let dense: Vec<_> = (0..70).map(|index| 100.0 + 0.13 * f64::from(index)).collect();
    let spread = vec![499.0, -500.0, 0.0, 0.0, 31.7, -120.0];
    for (lens, shifts, kind) in [([5000, 5100], dense, Linear), ([1021, 1021], spread, Circular)] {
        let [reference, surveillance] = [0, 1].map(|index| noise((lens[index], 2), index as u64));
        let want = Array3::from_shape_fn((shifts.len(), 9, 2), |(row, column, page)| {
            let turned = |signal: &Array2<Complex64>, hz: f64| -> Array1<_> {
                let phasor = |n: usize| Complex64::cis(TAU * (hz * n as f64 % 1e3) / 1e3);
                signal.column(page).indexed_iter().map(|(n, z)| z * phasor(n)).collect()
            };
            let [r, x] = match kind {
                Circular => [turned(&reference, 0.0), turned(&surveillance, -shifts[row])],
                _ => [turned(&reference, shifts[row]), turned(&surveillance, 0.0)],
            };
            correlate(&x, &r, (0, lens[1]), column as i64 - 4, kind)
        });
        let settings =
            Settings::default().sample_rate(1e3).doppler_hz(shifts.clone()).correlation(kind);
        let settings = settings.first_lag(-4).ncell(9).precision(Precision::Single).check(true);
        let inputs = [(&reference).into(), (&surveillance).into()];
        let (results, info) = run(device, Task::Exact, &settings, &inputs);
        assert_matches(results.map.as_ref().unwrap(), &want, kind);
        assert_eq!(vector(&info, "doppler_hz").to_vec(), shifts);

        let (results, _) = run(device, Task::Exact, &settings.doppler_dim(2), &inputs);
        assert_matches(results.map.as_ref().unwrap(), &want.permuted_axes([1, 0, 2]), "across");
    }
}

fn every_fixture_of_a_form_is_reproduced(setup: &Setup) {
    for family in ["caf_forms", "doppler_forms", "range_doppler", "exact"] {
        for case in cases(family) {
            let read = |name: &str| io::read(case.join(name).with_extension("npy"));
            let replica = read("replica").ok();
            let (task, names) = match family {
                "caf_forms" => (Task::Caf, &["reference", "surveillance"][..]),
                "exact" => (Task::Exact, &["reference", "surveillance"][..]),
                "doppler_forms" => (Task::Doppler, &["snapshots"][..]),
                _ => (
                    Task::RangeDoppler { replica: replica.as_ref().map(Input::from) },
                    &["echo"][..],
                ),
            };
            let arrays: Vec<_> = names.iter().map(|name| read(name).unwrap()).collect();
            let inputs: Vec<_> = arrays.iter().map(Input::from).collect();
            for precision in PRECISIONS {
                let fft = if family == "exact" { Default::default() } else { setup.fft };
                let settings = settings::<Settings>(&case).precision(precision).fft(fft);
                let (results, _) = run(&setup.device, task, &settings.check(true), &inputs);
                assert_matches(results.map.as_ref().unwrap(), &read("map").unwrap(), &case);
            }
        }
    }
}

fn doppler_across_transposes_every_output(setup: &Setup) {
    let reference = noise(40 * 32, 1);
    let mut surveillance = noise(40 * 32, 2) * 0.3;
    for n in 7..surveillance.len() {
        surveillance[n] += reference[n - 7] * Complex64::cis(TAU * 5.0 * n as f64 / (64.0 * 32.0));
    }
    let inputs = [(&reference).into(), (&surveillance).into()];
    let settings = Settings::default().nblock(40).ncell(15).sample_rate(1e4);
    let settings = settings.guard([3, 1]).train([6, 2]).exclude_doppler(1).exclude_lags(2);
    let outputs =
        Outputs::default().db(true).snapshots(true).targets(true).mask(true).threshold(true);
    for shift in [Shift::Doppler, Shift::All, Shift::None] {
        let [down, across] = [1, 2].map(|dim| {
            let settings =
                settings.clone().shift(shift).doppler_dim(dim).fft(setup.fft).check(true);
            Plan::on(&setup.device, Task::Caf, &settings, outputs, &inputs)
                .unwrap()
                .run(&inputs)
                .unwrap()
        });
        assert!(across.report.check.unwrap().passed);
        let arrays = |results: &Results| {
            let Results { map, db, snapshots, mask, threshold, .. } = results;
            // Cells that are not tested have an infinite threshold.
            let finite = |z: Complex64| if z.is_finite() { z } else { Complex64::ZERO };
            [map, db, snapshots, mask, threshold]
                .map(|array| array.as_ref().unwrap().to_complex().mapv(finite))
        };
        for (index, (down, across)) in arrays(&down).into_iter().zip(arrays(&across)).enumerate() {
            assert_matches(&across, &down.reversed_axes(), (shift, index));
        }
        let [map, .., mask, threshold] = [0, 3, 4].map(|index| arrays(&across)[index].clone());
        let is_hit = |index: usize| mask.as_slice_memory_order().unwrap()[index].re == 1.0;
        let levels = map
            .t()
            .iter()
            .zip(threshold.t().iter())
            .map(|(cell, level)| level.re > 0.0 && cell.norm_sqr() > level.re)
            .collect::<Vec<_>>();
        assert!(levels.iter().enumerate().all(|(index, &is_above)| is_above == is_hit(index)));

        let [first, second] = [down.targets[0], across.targets[0]];
        assert_eq!([second.row, second.col], [first.col, first.row]);
        assert!((second.range_m.unwrap() * 1e4 / LIGHT - 7.0).abs() < 0.2);
        let peak = across.report.peak.unwrap();
        assert_eq!((peak.lag, peak.bin, peak.row, peak.col), (7, 5, second.row, second.col));
    }
}

fn vector(info: &MapInfo, name: &str) -> Array1<f64> {
    info.vectors().into_iter().find(|(known, _)| *known == name).unwrap().1
}

#[test]
fn a_pulse_radars_target_has_its_distance_and_its_closing_speed() {
    let [rate, prf, carrier] = [1e6, 2e3, 1e9];
    let [metres, closing] = [40.0 * LIGHT / rate / 2.0, 75.0];
    let chirp = Array1::from_shape_fn(32, |n| Complex64::cis(TAU * (n * n) as f64 / 64.0));
    let mut echo = noise((128, 64), 1) * 0.1;
    for ((n, pulse), sample) in echo.slice_mut(s![40..72, ..]).indexed_iter_mut() {
        let path = 2.0 * (metres - closing * pulse as f64 / prf);
        *sample += chirp[n] * Complex64::cis(-TAU * carrier * path / LIGHT);
    }
    let settings =
        Settings::default().sample_rate(rate).prf(prf).carrier(carrier).window(Window::Hann);
    let task = Task::RangeDoppler { replica: Some((&chirp).into()) };
    let inputs = [(&echo).into()];
    let mut plan = Plan::new(task, &settings, Outputs::default().targets(true), &inputs).unwrap();
    let results = plan.run(&inputs).unwrap();
    let peak = results.report.peak.unwrap();
    let target = results.targets.iter().find(|target| target.row == peak.row).unwrap();
    assert!((target.range_m.unwrap() - metres).abs() < 15.0, "{target:?}");
    assert!((target.range_rate_mps.unwrap() + closing).abs() < 0.5, "{target:?}");
    assert!((vector(plan.info().unwrap(), "speed_mps")[peak.col] - closing).abs() < 2.4);
}

#[test]
fn a_target_of_real_fmcw_samples_is_listed_once_on_a_rising_or_a_falling_sweep() {
    let [rate, prf, carrier, metres, closing] = [1e6, 2e3, 24e9, 30.0, 2.0];
    for slope in [1e12, -1e12] {
        let beat = Array2::from_shape_fn((128, 64), |(n, pulse)| {
            let delay = 2.0 * (metres - closing * pulse as f64 / prf) / LIGHT;
            (TAU * delay * (carrier + slope * n as f64 / rate)).cos()
        });
        let beat = beat + noise((128, 64), 1).mapv(|z| z.re);
        let radar = Settings::default().sample_rate(rate).prf(prf).carrier(carrier);
        let settings = radar.sweep_slope(slope).window(Window::Hann).range_window(Window::Hann);
        let inputs = [(&beat).into()];
        let task = Task::RangeDoppler { replica: None };
        let plan = Plan::new(task, &settings, Outputs::default().targets(true), &inputs);
        let targets = plan.unwrap().run(&inputs).unwrap().targets;
        let [target] = targets[..] else { panic!("{targets:?}") };
        assert!((target.range_m.unwrap() - metres).abs() < 0.3, "{target:?}");
        assert!((target.range_rate_mps.unwrap() + closing).abs() < 0.1, "{target:?}");
    }
}

#[test]
fn the_order_of_listed_shifts_changes_no_target() {
    let reference = noise(2000, 1);
    let turned = |(n, z): (usize, &Complex64)| z * Complex64::cis(TAU * 7.0 * n as f64 / 2e3);
    let echo: Array1<_> = reference.indexed_iter().map(turned).collect();
    let found = |shifts: Vec<f64>| {
        let settings = Settings::default().sample_rate(2e3).first_lag(-15).ncell(30);
        let inputs = [(&reference).into(), (&echo).into()];
        let outputs = Outputs::default().targets(true);
        let plan = Plan::new(Task::Exact, &settings.doppler_hz(shifts.clone()), outputs, &inputs);
        let targets = plan.unwrap().run(&inputs).unwrap().targets;
        targets.iter().map(|target| (shifts[target.row], target.col)).collect::<Vec<_>>()
    };
    assert_eq!(found((-15..=15).map(f64::from).collect()), [(7.0, 15)]);
    assert_eq!(found((0..31).map(|index| f64::from(index * 12 % 31 - 15)).collect()), [(7.0, 15)]);
}

#[test]
fn every_form_of_map_is_stored_with_its_axes() {
    let folder = tempfile::tempdir().unwrap();
    let [x, y] = [1, 2].map(|seed| noise(240, seed));
    let signals = [(&x).into(), (&y).into()];
    let plain = Settings::default().nblock(8).ncell(5).sample_rate(1e3).carrier(1e8);
    let forms = [
        (Task::Caf, plain.clone().rows(Rows::All).correlation(Circular).window(ramp(8))),
        (Task::Caf, plain.clone().doppler_dim(2)),
        (Task::Exact, Settings::default().ncell(5).sample_rate(1e3).doppler_hz(vec![3.0, -1.5])),
        (
            Task::RangeDoppler { replica: None },
            plain.nblock(None).ncell(None).pulse_len(30).sweep_slope(1e9),
        ),
    ];
    for (task, settings) in forms {
        let inputs = if settings.pulse_len.is_some() { &signals[..1] } else { &signals[..] };
        let (results, info) = run(&Device::cpu(), task, &settings, inputs);
        let map: AnyArray = results.map.unwrap();
        for name in ["map.npy", "map.mat", "map.npz"].map(|name| folder.path().join(name)) {
            let mut writer = MapWriter::create(&name, &info, map.element()).unwrap();
            writer.append(&map).unwrap();
            writer.commit().unwrap();
            let loaded = MapInfo::load(&name, &io::read(&name).unwrap()).unwrap().unwrap();
            assert_eq!(loaded.vectors(), info.vectors());
            assert_eq!((loaded.axes, loaded.time_s(3)), (info.axes, info.time_s(3)));
        }
        let json = std::fs::read(folder.path().join("map.npy.json")).unwrap();
        let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(json["format_version"], 3);
    }
}

#[test]
fn shapes_that_do_not_fit_are_refused_with_both_sizes() {
    let echo = noise((20, 4), 1);
    let [long, short] = [noise(21, 2), noise(5, 3)];
    let pulses = |replica| (Task::RangeDoppler { replica }, vec![Input::from(&echo)]);
    let signals = |task| (task, vec![Input::from(&long), Input::from(&short)]);
    let none = Settings::default;
    let exact = none().sample_rate(100.0).doppler_hz(vec![50.0]);
    let cases = [
        (pulses(Some((&long).into())), none(), ["21", "20"]),
        (pulses(Some((&short).into())), none().range_window(ramp(20)), ["20", "5"]),
        (pulses(None), none().range_window(ramp(5)), ["5", "20"]),
        (pulses(None), none().mti(2).window(ramp(4)), ["4", "3"]),
        (pulses(None), none().pulse_len(30), ["30", "20"]),
        (signals(Task::Caf), none().nblock(5).window(ramp(5)), ["5", "4"]),
        (signals(Task::Exact), exact.clone().doppler_hz(vec![0.0, -50.5]), ["50.5", "50 Hz"]),
        (signals(Task::Exact), exact.correlation(Circular), ["21", "5"]),
    ];
    for ((task, inputs), settings, sizes) in cases {
        let error =
            Plan::new(task, &settings, Outputs::default(), &inputs).unwrap_err().to_string();
        assert!(sizes.iter().all(|size| error.contains(size)), "{error}");
    }
}

#[test]
#[ignore = "needs outside data"]
fn a_real_fmcw_radar_sees_its_moving_object_in_outside_data() {
    let beat = io::read(outside_data("recordings/fmcw/frame.npy")).unwrap();
    let settings = Settings::default().window(Window::Hann).check(true);
    let task = Task::RangeDoppler { replica: None };
    let (results, info) = run(&Device::cpu(), task, &settings, &[(&beat).into()]);
    let map = results.map.unwrap().to_complex().into_dimensionality::<Ix2>().unwrap();
    let moving = map.indexed_iter().filter(|((_, column), _)| info.axes.bin(*column).abs() > 1);
    let ((row, column), _) = moving.max_by(|a, b| a.1.norm().total_cmp(&b.1.norm())).unwrap();
    assert_eq!((info.axes.lag(row), info.axes.bin(column)), (41, -8));
}
