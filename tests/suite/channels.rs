//! Any task takes any number of channels, from arrays, recordings and chunks alike.

use std::ops::ControlFlow;

use ambfunc::io::{Channel, Recording};
use ambfunc::ndarray::{
    Array, Array1, Array2, Array3, ArrayD, ArrayRef2, Axis, IxDyn, ShapeBuilder, s, stack,
};
use ambfunc::num_complex::{Complex32, Complex64};
use ambfunc::pipeline::{Dims, Frames, Job, Live, MapInfo, Outputs, Plan, Results, Settings, Task};
use ambfunc::{
    AnyArray, Blocks, Caf, CorrelationKind, Device, Element, Exact, Input, RangeDoppler,
};

use crate::oracle::{self, POISON, assert_matches, noise, single};

once_on_each_device! {
    each_surveillance_channel_gives_its_own_map,
    a_cube_is_read_in_any_order_of_axes,
    pulses_stream_in_frames_on_every_path,
    codes_meet_every_period_of_a_longer_signal,
    the_typed_plans_give_the_defining_sums,
}

const BLOCKS: Blocks = Blocks { count: 9, len: 20 };
const FRAME: usize = 9 * 20;

/// `fftshift(fft2(page), 2)`, by the defining sums.
fn fmcw_map(page: &ArrayRef2<Complex64>) -> Array2<Complex64> {
    let profiles = oracle::dft(page, page.nrows());
    oracle::fftshift(&oracle::dft(&profiles.t(), page.ncols()), 0).reversed_axes()
}

fn channels_of(samples: &Array2<Complex32>) -> Vec<Channel> {
    let recording = Recording::from_array(samples.into(), "recording").unwrap();
    (0..samples.ncols()).map(|index| recording.channel(index).unwrap()).collect()
}

fn stacked(frames: Vec<Results>) -> ArrayD<Complex64> {
    let maps: Vec<_> = frames.into_iter().map(|frame| frame.map.unwrap().to_complex()).collect();
    let views: Vec<_> = maps.iter().map(|map| map.view()).collect();
    stack(Axis(maps[0].ndim()), &views).unwrap()
}

/// The maps of every frame of these channels: by `Plan`, by `Job` and by `Live`.
fn on_every_path(
    device: &Device,
    task: Task<'_>,
    settings: &Settings,
    samples: &Array2<Complex32>,
) -> [ArrayD<Complex32>; 3] {
    let outputs = Outputs::default();
    let columns: Vec<_> = samples.columns().into_iter().map(Input::from).collect();
    let mut plan = Plan::on(device, task, settings, outputs, &columns).unwrap();
    let by_plan = plan.run(&columns).unwrap().map.unwrap().to_complex();

    let mut by_job = Vec::new();
    let job = Job::on(device, task, settings, outputs, &channels_of(samples)).unwrap();
    let sink = |frame| {
        by_job.push(frame);
        Ok(ControlFlow::Continue(()))
    };
    job.run(sink).unwrap();

    let mut live =
        Live::on(device, task, settings, outputs, Complex32::TYPE, columns.len()).unwrap();
    let mut by_live = Vec::new();
    for chunk in samples.axis_chunks_iter(Axis(0), 77) {
        let chunks: Vec<_> = chunk.columns().into_iter().map(Input::from).collect();
        by_live.extend(live.push(&chunks).unwrap());
    }
    [by_plan, stacked(by_job), stacked(by_live)].map(|maps| single(&maps))
}

fn each_surveillance_channel_gives_its_own_map(device: &Device) {
    let samples = noise((2 * FRAME, 4), 1);
    let mut want = Array::zeros((16, 7, 3, 2));
    for (channel, frame) in (0..3).flat_map(|channel| [(channel, 0), (channel, 1)]) {
        let [reference, own] = [0, channel + 1].map(|at| samples.slice(s![frame * FRAME.., at]));
        let map = oracle::map(&oracle::snapshots(&reference, &own, BLOCKS, 0..7));
        want.slice_mut(s![.., .., channel, frame]).assign(&map);
    }
    let samples = single(&samples);
    let settings = Settings::default().nblock(9).block_len(20).ncell(7).frames(Frames::All);
    for maps in on_every_path(device, Task::Caf, &settings, &samples) {
        assert_matches(&maps, &want, "a slice of channels");
    }

    let inputs = [samples.column(0).into(), samples.slice(s![.., 1..]).into()];
    let checked = settings.check(true);
    let mut plan = Plan::on(device, Task::Caf, &checked, Outputs::default(), &inputs).unwrap();
    let mut row_major = Array::from_elem((16, 7, 3, 2), POISON);
    assert!(plan.run_into(&inputs, &mut row_major).unwrap().report.check.unwrap().passed);
    assert_matches(&row_major, &want, "a matrix beside a vector");

    let mut maps = Array3::from_elem((16, 7, 3).f(), POISON);
    let mut typed = Caf::new(BLOCKS, 0..7).channels(3).plan::<f32>(device).unwrap();
    typed.run_into(inputs[0], inputs[1], &mut maps).unwrap();
    assert_matches(&maps, &want.index_axis(Axis(3), 0).to_owned(), "the typed plan");
}

fn a_cube_is_read_in_any_order_of_axes(device: &Device) {
    const NAMES: [&str; 6] = ["samples", "chirps", "rx", "tx", "frames", "parts"];
    let cube = noise(IxDyn(&[12, 10, 3, 2, 4]), 2);
    let mut want = Array::zeros((12, 10, 6, 4));
    for (channel, frame) in (0..6).flat_map(|channel| (0..4).map(move |frame| (channel, frame))) {
        let page = cube.slice(s![.., .., channel % 3, channel / 3, frame]);
        want.slice_mut(s![.., .., channel, frame]).assign(&fmcw_map(&page));
    }
    let [re, im] = [cube.mapv(|z| z.re as f32), cube.mapv(|z| z.im as f32)];
    let parts = stack(Axis(5), &[re.view(), im.view()]).unwrap();

    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..8 {
        let mut order = [0, 1, 2, 3, 4, 5];
        random.shuffle(&mut order);
        let stored = parts.view().permuted_axes(IxDyn(&order)).as_standard_layout().into_owned();
        let dims: Dims = order.map(|axis| NAMES[axis]).join(",").parse().unwrap();
        let (settings, inputs) = (Settings::default().dims(dims.clone()), [(&stored).into()]);
        let task = Task::RangeDoppler { replica: None };
        let mut plan = Plan::on(device, task, &settings, Outputs::default(), &inputs).unwrap();
        assert_matches(&plan.run(&inputs).unwrap().map.unwrap(), &want, dims);
    }
}

fn pulses_stream_in_frames_on_every_path(device: &Device) {
    let samples = noise((3 * 16 * 8 + 5, 2), 4);
    let mut want = Array::zeros((16, 8, 2, 3));
    for (channel, frame) in (0..2).flat_map(|channel| (0..3).map(move |frame| (channel, frame))) {
        let sample = |(n, pulse)| samples[(frame * 128 + pulse * 16 + n, channel)];
        want.slice_mut(s![.., .., channel, frame])
            .assign(&fmcw_map(&Array2::from_shape_fn((16, 8), sample)));
    }
    let settings = Settings::default().pulse_len(16).pulses(8);
    for maps in
        on_every_path(device, Task::RangeDoppler { replica: None }, &settings, &single(&samples))
    {
        assert_matches(&maps, &want, "two antennas");
    }
}

/// `Σ signal[n] · exp(-j2π·turns·n) · conj(code[n - lag])`, with the code repeating.
fn circular_sum(code: &[Complex64], signal: &[Complex64], turns: f64, lag: usize) -> Complex64 {
    let len = code.len();
    let turned = |n: usize| signal[n] * Complex64::cis(-std::f64::consts::TAU * turns * n as f64);
    (0..len).map(|n| turned(n) * code[(n + len - lag) % len].conj()).sum()
}

fn codes_meet_every_period_of_a_longer_signal(device: &Device) {
    let (codes, signal) = (noise((30, 2).f(), 5), noise(3 * 30 + 4, 6));
    let shifts = [-130.0, 0.0, 45.0];
    let want = Array::from_shape_fn((3, 30, 2, 3), |(row, lag, code, period)| {
        let period = signal.slice(s![30 * period..]).to_vec();
        circular_sum(&codes.column(code).to_vec(), &period, shifts[row] / 1e3, lag)
    });
    let settings = Settings::default().sample_rate(1e3).doppler_hz(shifts.to_vec());
    let settings = settings.correlation(CorrelationKind::Circular);
    let inputs = [(&codes).into(), (&signal).into()];
    let mut plan = Plan::on(device, Task::Exact, &settings, Outputs::default(), &inputs).unwrap();
    assert_matches(&plan.run(&inputs).unwrap().map.unwrap(), &want, "two codes");
}

fn the_typed_plans_give_the_defining_sums(device: &Device) {
    let (echo, replica) = (noise((20, 6), 7), noise(5, 8));
    let mut fmcw = RangeDoppler::fmcw(20, 6).plan::<f64>(device).unwrap();
    assert_matches(&fmcw.run(&echo).unwrap(), &fmcw_map(&echo), "FMCW");

    let profile = |(pulse, lag): (usize, usize)| -> Complex64 {
        (0..5.min(20 - lag)).map(|n| echo[(n + lag, pulse)] * replica[n].conj()).sum()
    };
    let profiles = Array2::from_shape_fn((6, 20), profile);
    let differences = &profiles.slice(s![1.., ..]) - &profiles.slice(s![..5, ..]);
    let want = oracle::fftshift(&oracle::dft(&differences, 5), 0).reversed_axes();
    let mut matched = RangeDoppler::matched(20, 6, &replica).mti(2).plan::<f64>(device).unwrap();
    assert_matches(&matched.run(&echo).unwrap(), &want, "a replica");

    let [code, signal] = [9, 10].map(|seed| noise(24, seed));
    let cell = |(row, lag)| circular_sum(&code.to_vec(), &signal.to_vec(), [0.01, -0.2][row], lag);
    let exact = Exact::new([24, 24], 0..24, &[10.0, -200.0], 1e3);
    let mut exact = exact.correlation(CorrelationKind::Circular).plan::<f64>(device).unwrap();
    assert_matches(
        &exact.run(&code, &signal).unwrap(),
        &Array2::from_shape_fn((2, 24), cell),
        "exact",
    );
    assert!(exact.run(&code, &noise(25, 1)).unwrap_err().to_string().contains("25 samples"));
}

#[test]
fn a_stream_of_matrices_is_transformed_and_searched() {
    let device = Device::cpu();
    let samples = noise((2 * 7 * 5, 1), 11);
    let settings = Settings::default().frame_shape(vec![7, 5]);
    let want = Array3::from_shape_fn((8, 5, 2), |(row, column, frame)| {
        let matrix = Array2::from_shape_fn((7, 5), |(r, c)| samples[(35 * frame + 7 * c + r, 0)]);
        oracle::map(&matrix)[(row, column)]
    });
    for maps in on_every_path(&device, Task::Doppler, &settings, &single(&samples)) {
        assert_matches(&maps, &want, "snapshots");
    }

    let info = MapInfo::assumed((&Array2::<Complex32>::zeros((30, 30))).into(), 1).unwrap();
    let mut cells = Array1::from_elem(2 * 900, Complex32::ONE);
    cells[900 + 30 * 7 + 4] *= 50.0;
    let (task, outputs) = (Task::Detect(&info), Outputs::default().targets(true));
    let mut live = Live::new(task, &Settings::default(), outputs, Complex32::TYPE, 1).unwrap();
    let frames = live.push(&[(&cells).into()]).unwrap();
    let found: Vec<_> = frames.iter().flat_map(|frame| &frame.targets).collect();
    assert_eq!(found.iter().map(|t| (t.frame, t.row, t.col)).collect::<Vec<_>>(), [(1, 4, 7)]);
}

#[test]
fn axes_that_do_not_fit_are_refused_by_name() {
    let refusal = |shape: &[usize], dims: Option<&str>| {
        let cube = AnyArray::from(&ArrayD::<f32>::ones(IxDyn(shape)));
        let settings = Settings::default().dims(dims.map(|text| text.parse::<Dims>().unwrap()));
        let task = Task::RangeDoppler { replica: None };
        Plan::new(task, &settings, Outputs::default(), &[(&cube).into()]).unwrap_err().to_string()
    };
    assert!(refusal(&[3, 64, 64], None).contains("`dims = "));
    assert!(refusal(&[16, 16, 4, 2], None).contains("`dims = "));
    assert!(refusal(&[16, 16], Some("samples,chirps,rx")).contains("rank is 2"));
    assert!(refusal(&[16, 16, 3], Some("samples,chirps,parts")).contains("length of 2"));
    assert!(
        "samples,rx".parse::<Dims>().is_err() && "samples,chirps,pulses".parse::<Dims>().is_err()
    );
}
