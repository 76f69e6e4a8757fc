//! The steps of a monostatic radar's map, against MATLAB's lines written out as sums.

use std::f64::consts::TAU;

use ambfunc::ndarray::{Array1, Array2, Array3, ArrayD, ArrayRef2, Axis, ShapeBuilder, s};
use ambfunc::num_complex::Complex64;
use ambfunc::pipeline::{Dims, MapInfo, Outputs, Plan, Settings, Sum, Task};
use ambfunc::{CorrelationKind, Device, Input, Matrix, Mti, Shift, Unit};

use crate::oracle::{self, assert_matches, noise};

once_on_each_device! {
    means_and_clutter_filters_come_in_matlabs_order,
    a_short_range_transform_cuts_the_weighted_pulse,
    an_ofdm_radar_divides_by_its_symbols,
    a_map_ends_at_its_farthest_range,
    shifts_count_from_an_intermediate_frequency,
    a_batch_of_cubes_gives_its_summed_powers_in_either_order,
}

const FMCW: Task<'static> = Task::RangeDoppler { replica: None };
const SPEED_OF_LIGHT: f64 = 299_792_458.0;

/// The map and its description. The job's own check must pass too.
fn run(
    device: &Device,
    task: Task<'_>,
    settings: Settings,
    inputs: &[Input<'_>],
) -> (ArrayD<Complex64>, MapInfo) {
    let settings = settings.check(true);
    let mut plan = Plan::on(device, task, &settings, Outputs::default(), inputs).unwrap();
    let results = plan.run(inputs).unwrap();
    assert!(results.report.check.unwrap().passed, "{:?}", results.report.check);
    (results.map.unwrap().to_complex(), plan.info().unwrap().clone())
}

/// `fftshift(fft(profiles, [], 2), 2)`.
fn doppler(profiles: &ArrayRef2<Complex64>) -> Array2<Complex64> {
    oracle::fftshift(&oracle::dft(&profiles.t(), profiles.ncols()), 0).reversed_axes()
}

fn less_its_mean(matrix: &ArrayRef2<Complex64>, axis: usize) -> Array2<Complex64> {
    let means = matrix.sum_axis(Axis(axis)) / matrix.len_of(Axis(axis)) as f64;
    &matrix.view() - &means.insert_axis(Axis(axis))
}

fn ranges(info: &MapInfo) -> Array1<f64> {
    info.vectors().into_iter().find(|(name, _)| *name == "range_m").unwrap().1
}

fn means_and_clutter_filters_come_in_matlabs_order(device: &Device) {
    let taps = [0.5, -1.0, 0.25, 2.0];
    for echo in [noise((70, 37).f(), 1), noise((19, 3), 2)] {
        let echo = echo + Complex64::new(3.0, -2.0);
        let profiles = oracle::dft(&less_its_mean(&echo, 0), echo.nrows());
        let filtered = Array2::from_shape_fn(profiles.dim(), |(cell, pulse)| {
            (0..=pulse).zip(taps).map(|(back, tap)| tap * profiles[(cell, pulse - back)]).sum()
        });
        let cases = [
            (Mti::None, profiles.clone()),
            (Mti::Mean, less_its_mean(&profiles, 1)),
            (Mti::Taps(taps.into()), filtered),
        ];
        for (mti, want) in cases {
            let settings = Settings::default().remove_dc(true).mti(mti.clone());
            assert_matches(&run(device, FMCW, settings, &[(&echo).into()]).0, &doppler(&want), mti);
        }
    }
}

/// The frames are enough for a GPU to sum them in the kernel that transforms them.
fn a_batch_of_cubes_gives_its_summed_powers_in_either_order(device: &Device) {
    let (samples, chirps, channels, frames) = (24, 10, 3, 70);
    let cubes = noise((samples, chirps, channels, frames).f(), 4);
    let mut want = Array3::<Complex64>::zeros((samples, chirps, frames));
    for (channel, frame) in ambfunc::ndarray::indices((channels, frames)) {
        let map = doppler(&oracle::dft(&cubes.slice(s![.., .., channel, frame]), samples));
        want.index_axis_mut(Axis(2), frame).zip_mut_with(&map, |sum, cell| *sum += cell.norm_sqr());
    }
    for (dims, order) in
        [("samples,chirps,rx,frames", [0, 1, 2, 3]), ("samples,rx,chirps,frames", [0, 2, 1, 3])]
    {
        let arranged = cubes.view().permuted_axes(order);
        let stream = device.upload(&Array1::from_iter(arranged.t().iter().copied())).unwrap();
        let settings = Settings::default().dims(dims.parse::<Dims>().unwrap()).sum(Sum::Channels);
        let settings = settings.frame_shape(arranged.shape()[..3].to_vec());
        let (settings, inputs) = (settings.values(Unit::Power), [(&stream).into()]);
        let mut plan = Plan::on(device, FMCW, &settings, Outputs::default(), &inputs).unwrap();
        let poison = Array3::from_elem((samples, chirps, frames).f(), f64::NAN);
        let mut sums = device.upload(&poison).unwrap();
        plan.run_into(&inputs, &mut sums).unwrap();
        assert_matches(&sums.to_host().unwrap().mapv(Complex64::from), &want, dims);
    }
}

fn a_short_range_transform_cuts_the_weighted_pulse(device: &Device) {
    let echo = noise((50, 6).f(), 3);
    let weights = Array1::linspace(1.0, 2.0, 50);
    let weighted = &echo * &weights.view().insert_axis(Axis(1));
    for nfft in [1, 32, 49] {
        let settings = Settings::default().range_window(weights.to_vec()).range_nfft(nfft);
        let want = doppler(&oracle::dft(&weighted.slice(s![..nfft, ..]), nfft));
        assert_matches(&run(device, FMCW, settings, &[(&echo).into()]).0, &want, nfft);
    }
}

fn an_ofdm_radar_divides_by_its_symbols(device: &Device) {
    let echo = noise((24, 10).f(), 4);
    for (columns, nfft) in [(10, 24), (1, 64)] {
        let mut symbols = noise((24, columns), 5) + 4.0;
        symbols.row_mut(7).fill(Complex64::ZERO);
        let mut channel = &echo / &symbols;
        channel.row_mut(7).fill(Complex64::ZERO);
        let conjugate = |cells: &Array2<Complex64>| cells.mapv(|cell| cell.conj());
        let profiles = conjugate(&oracle::dft(&conjugate(&channel), nfft)) / nfft as f64;

        let settings = Settings::default().symbols(Matrix::new(&symbols).unwrap());
        let settings = settings.range_nfft(nfft).sample_rate(24e6);
        let (map, info) = run(device, FMCW, settings, &[(&echo).into()]);
        assert_matches(&map, &doppler(&profiles), columns);
        // Subcarriers 1 MHz apart see 1 µs of delay.
        assert!((ranges(&info)[nfft / 2] - SPEED_OF_LIGHT * 0.25e-6).abs() < 1e-9);
    }
    let settings = Settings::default().symbols(Matrix::new(&noise((24, 9), 5)).unwrap());
    let error = Plan::on(device, FMCW, &settings, Outputs::default(), &[(&echo).into()]);
    assert!(error.unwrap_err().to_string().contains("is 24×9, but must be 24×10"));
}

fn a_map_ends_at_its_farthest_range(device: &Device) {
    let (echo, replica) = (noise((32, 5).f(), 6), noise(4, 7));
    let matched = Task::RangeDoppler { replica: Some((&replica).into()) };
    // Each range cell is 1 m deep.
    let rate = SPEED_OF_LIGHT / 2.0;
    let fmcw = |sign: f64| Settings::default().sweep_slope(sign * rate * rate / 32.0);
    let cases = [
        (FMCW, fmcw(1.0), 0..7),
        (FMCW, fmcw(-1.0), 0..7),
        (FMCW, fmcw(1.0).shift(Shift::All), -6..7),
        (matched, Settings::default(), 0..7),
        (matched, Settings::default().correlation(CorrelationKind::Circular), 0..7),
    ];
    for (task, settings, metres) in cases {
        let settings = settings.sample_rate(rate);
        let (whole, whole_info) = run(device, task, settings.clone(), &[(&echo).into()]);
        let (near, info) = run(device, task, settings.max_range(6.5), &[(&echo).into()]);
        let [all, kept] = [&whole_info, &info].map(|info| ranges(info).mapv(|m| m.round() as i64));
        let mut sorted = kept.to_vec();
        sorted.sort();
        assert_eq!(sorted, Vec::from_iter(metres));
        let rows = kept.mapv(|range| all.iter().position(|&other| other == range).unwrap());
        assert_matches(&near, &whole.select(Axis(0), &rows.to_vec()), &info.settings);
    }
}

fn shifts_count_from_an_intermediate_frequency(device: &Device) {
    let (code, signal) = (noise(40, 8), noise(40, 9));
    let (rate, tune, shifts) = (4e3, 2.7e3, [-150.0, 0.0, 90.0]);
    let want = Array2::from_shape_fn((3, 40), |(row, lag)| {
        let mixed =
            |n: usize| signal[n] * Complex64::cis(-TAU * (tune + shifts[row]) / rate * n as f64);
        (0..40).map(|n| mixed((n + lag) % 40) * code[n].conj()).sum::<Complex64>()
    });
    let settings = Settings::default().sample_rate(rate).tune(tune).doppler_hz(shifts.to_vec());
    let settings = settings.correlation(CorrelationKind::Circular);
    let (map, _) = run(device, Task::Exact, settings, &[(&code).into(), (&signal).into()]);
    assert_matches(&map, &want, "above half the rate");
}
