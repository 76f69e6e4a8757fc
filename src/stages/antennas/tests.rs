//! Expected values come from the defining sums, and from the truth of simulated scenes.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, Array3, ArrayView3, Axis, ShapeBuilder, s};
use num_complex::{Complex, Complex32, Complex64};

use super::*;
use crate::array::{AnyArray, Order, Precision};
use crate::base::axes::{Axes, Shift};
use crate::base::check::RelativeError;
use crate::base::detection::Detection;
use crate::base::values::{CellFunction, Unit};
use crate::chain::{Chain, Delivery, Graph, Layout, Slot};
use crate::device::{HostTransfer, Memory};
use crate::scene::{Antenna, Echo, FmcwScene, FmcwTarget, Scene};
use crate::stages::cfar::{CfarSettings, CfarSteps};
use crate::{Blocks, Caf, Clutter, Db, RangeDoppler, Window};

const PRECISIONS: [Precision; 2] = [Precision::Single, Precision::Double];

fn random_cells(shape: [usize; 3], is_column_major: bool) -> Array3<Complex64> {
    let mut random = fastrand::Rng::with_seed(shape.iter().sum::<usize>() as u64);
    let cell = || Complex::new(random.i8(..).into(), random.i8(..).into());
    Array3::from_shape_simple_fn(shape.set_f(is_column_major), cell)
}

fn graph_of(precision: Precision, [rows, columns, channels]: [usize; 3]) -> (Graph, Slot) {
    let layout = Layout { channels, ..Layout::new(precision.complex(), [rows, columns]) };
    let (graph, [maps]) = Graph::new(precision, [layout]);
    (graph, maps)
}

/// The result of a graph, which has this `shape`.
fn result_of(graph: Graph, device: &Device, maps: Input<'_>, shape: &[usize]) -> Vec<Complex64> {
    let element = graph.function.element(graph.precision);
    let mut result = AnyArray::zeros(element, shape, Order::ColumnMajor).unwrap();
    result.bytes_mut().fill(if graph.function.above.is_some() { 1 } else { 0xff });
    let mut chain = Chain::new(graph, device, Delivery::Direct).unwrap();
    chain.run_into(&[maps], (&mut result).into()).unwrap();
    result.to_complex().iter().copied().collect()
}

fn detections_of(graph: Graph, device: &Device, inputs: &[Input<'_>]) -> Vec<Detection> {
    let mut found = Vec::new();
    let mut chain = Chain::new(graph, device, Delivery::Held).unwrap();
    let listed = chain.run(inputs, None, Delivery::Held, &mut |frames, flow| {
        let in_run = |own: Detection| Detection { frame: frames.start + own.frame, ..own };
        found.extend(flow.detections.drain(..).map(in_run));
        Ok(())
    });
    listed.map(|()| found).unwrap()
}

#[track_caller]
fn assert_close(
    got: &[Complex64],
    want: impl IntoIterator<Item = Complex64>,
    precision: Precision,
) {
    let want = Vec::from_iter(want);
    let mut error = RelativeError::default();
    got.iter().zip(&want).for_each(|(&got, &want)| error.add(got, want));
    assert_eq!(got.len(), want.len());
    assert!(error.value() <= precision.tolerance(), "{:e} in {precision}", error.value());
}

fn summed_powers(maps: ArrayView3<'_, Complex64>, channels: usize, kept: usize) -> Array3<f64> {
    let (rows, columns, pages) = maps.dim();
    Array3::from_shape_fn((rows, columns, pages / channels * kept), |(row, column, page)| {
        let first = page / kept * channels;
        let pages = (first + page % kept..first + channels).step_by(kept);
        pages.map(|page| maps[(row, column, page)].norm_sqr()).sum()
    })
}

fn powers_are_the_defining_sum(device: &Device) {
    let cases =
        [([37, 45, 12], 1, 2), ([1100, 2, 6], 3, 2), ([1, 9, 4], 4, 1), ([3, 2, 5000], 2, 1)];
    for (index, (shape @ [rows, columns, channels], kept, frames)) in cases.into_iter().enumerate()
    {
        let maps = random_cells([rows, columns, channels * frames], index % 2 == 1);
        let want = summed_powers(maps.view(), channels, kept);
        for precision in PRECISIONS {
            let (mut graph, slot) = graph_of(precision, shape);
            let sums = add_power_sum(&mut graph, slot, kept).unwrap();
            let graph = graph.returning(sums, Unit::Power);
            let got = result_of(graph, device, (&maps).into(), want.shape());
            assert_close(&got, want.iter().map(Complex64::from), precision);
        }
    }
}

fn a_sum_gives_its_mask_in_one_step(device: &Device) {
    let maps = random_cells([20, 7, 3], true);
    let (mut graph, slot) = graph_of(Precision::Double, [20, 7, 3]);
    let sums = add_power_sum(&mut graph, slot, 1).unwrap();
    let graph = graph.returning(sums, CellFunction { unit: Unit::Db, above: Some(45.0) });
    let got = result_of(graph, device, (&maps).into(), &[20, 7]);
    let want = summed_powers(maps.view(), 3, 1).mapv(|sum| f64::from(10.0 * sum.log10() > 45.0));
    assert!(want.sum() > 20.0 && want.sum() < 120.0);
    assert_eq!(got, Vec::from_iter(want.iter().map(Complex64::from)));
}

fn a_sum_has_the_range_of_magnitudes(device: &Device) {
    for (precision, far) in [(Precision::Single, 1e30), (Precision::Double, 1e300)] {
        let scales = [far, 1.0 / far, 1.0, 0.0, f64::INFINITY, f64::NAN];
        let cell = |(row, _, page): (usize, usize, usize)| {
            [Complex::new(3.0, 4.0), Complex::new(12.0, 0.1e-9)][page] * scales[row]
        };
        let maps = Array3::from_shape_fn((6, 1, 2), cell);
        let (mut graph, slot) = graph_of(precision, [6, 1, 2]);
        let sums = add_power_sum(&mut graph, slot, 1).unwrap();
        let got =
            result_of(graph.returning(sums, Unit::Magnitude), device, (&maps).into(), &[6, 1]);
        for (got, scale) in got.iter().zip(scales).take(3) {
            assert_close(&[got / scale], [13.0.into()], precision);
        }
        assert_eq!([got[3].re, got[4].re], [0.0, f64::INFINITY]);
        assert!(got[5].is_nan());
    }
}

fn a_stream_sums_as_its_whole_does(device: &Device) {
    let maps = random_cells([9, 5, 30], true);
    let mut total = PowerTotal::new(device, [9, 5], 3).unwrap();
    assert!(total.total().is_err());
    let (mut transfer, mut memory) = (HostTransfer::new(device).unwrap(), Memory::empty(device));
    for pages in [0..3, 3..21, 21..30] {
        let chunk = transfer.upload(maps.slice(s![.., .., pages]).into(), &mut memory).unwrap();
        total.add(chunk).unwrap();
    }
    assert_eq!(total.pages(), 10);
    let got = HostCopy::new(device).unwrap().of(total.total().unwrap()).unwrap();
    let want = summed_powers(maps.view(), 30, 3).mapv(|sum| Complex64::from(sum.sqrt()));
    assert_close(&Vec::from_iter(got), want, Precision::Double);
}

fn angles_are_the_shifted_transform(device: &Device) {
    for (shape @ [rows, columns, channels], angles, frames) in
        [([150, 3, 12], 64, 2), ([5, 40, 8], 5, 3), ([1, 7, 3], 19, 1), ([4, 4, 1], 1, 2)]
    {
        let maps = random_cells([rows, columns, channels * frames], angles % 2 == 0);
        let factors: Vec<_> = (0..channels).map(|n| Complex::from_polar(1.5, n as f64)).collect();
        let want =
            Array3::from_shape_fn((rows, columns, angles * frames), |(row, column, page)| {
                let bin = (page % angles) as f64 - (angles / 2) as f64;
                let term = |channel: usize| {
                    let cell = maps[(row, column, page / angles * channels + channel)];
                    cell * factors[channel]
                        * Complex::cis(-TAU * bin * channel as f64 / angles as f64)
                };
                (0..channels.min(angles)).map(term).sum::<Complex64>()
            });
        let antennas = Antennas::line(channels).calibrated(factors).unwrap();
        for precision in PRECISIONS {
            let (mut graph, slot) = graph_of(precision, shape);
            let steering = Steering::transform(&antennas, angles).unwrap();
            let result = steering.add_to(&mut graph, slot).unwrap();
            let graph = graph.returning(result, Unit::Complex);
            let got = result_of(graph, device, (&maps).into(), want.shape());
            assert_close(&got, want.iter().copied(), precision);
        }
        let plan = Angle::new([rows, columns], &antennas, angles).values(Db).plan::<f64>(device);
        let got = plan.unwrap().run(&maps).unwrap().mapv(Complex64::from);
        let want = want.iter().map(|cell| (20.0 * cell.norm().log10()).into());
        assert_close(&Vec::from_iter(got), want, Precision::Double);
    }
}

/// The detections of an FMCW radar whose `cubes` are samples × chirps × pages.
fn fmcw_targets(
    device: &Device,
    cubes: Input<'_>,
    bearings: Bearings,
    looks: usize,
) -> Vec<Detection> {
    let [samples, chirps, _] = cubes.view().shape;
    let channels = bearings.antennas.count() * looks;
    let (mut graph, echo) = graph_of(Precision::Single, [samples, chirps, channels]);
    let radar = RangeDoppler::fmcw(samples, chirps).window(Window::Hann).range_window(Window::Hann);
    let steps = radar.steps(Precision::Single).unwrap();
    let maps = steps.add_to(&mut graph, echo).unwrap();
    let sums = add_power_sum(&mut graph, maps, 1).unwrap();
    let cfar = CfarSettings { looks: channels, pfa: 1e-9, ..CfarSettings::default() };
    CfarSteps::fixed(cfar).add_list(&mut graph, sums).unwrap();
    Bearings { axes: steps.transform.axes, ..bearings }.add_to(&mut graph, maps).unwrap();
    detections_of(graph, device, &[cubes])
}

fn bearings_of(antennas: Antennas, transmitters: usize) -> Bearings {
    Bearings { antennas, transmitters, axes: Axes::plain(1, 1, Shift::Doppler) }
}

fn moving_targets_have_their_bearings(device: &Device) {
    let ring = |n: usize| Complex64::from_polar(0.9, TAU * n as f64 / 12.0);
    let ring = Antennas::at((0..12).map(|n| [ring(n).re, ring(n).im]).collect()).unwrap();
    let cases = [(Antennas::line(12), [-55.0, 0.0, 31.0], 1), (ring, [-170.0, 12.0, 100.0], 2)];
    // The map spans ±9.7 m/s, so the last target is aliased.
    let rates = [6.0, -5.5, -16.0];
    for (antennas, truth, looks) in cases {
        // A cell is 25 dB over its noise: 64 × 64 samples gain 36.1 dB, less 3.5 for Hann windows.
        let target =
            |(n, (rate, bearing))| FmcwTarget::new(15.0 + 10.0 * n as f64, rate, -7.6, bearing);
        let scene = FmcwScene {
            samples: 64,
            chirps: 64,
            frames: 2,
            antennas: antennas.positions.iter().map(|&[x, y]| Antenna { x, y }).collect(),
            targets: rates.into_iter().zip(truth).enumerate().map(target).collect(),
            ..FmcwScene::default()
        };
        let cubes = scene.cube().unwrap().into_shape_with_order(((64, 64, 24), ndarray::Order::F));
        let mut cubes = cubes.unwrap();
        let errors: Vec<_> = (0..12).map(|n| Complex32::cis(n as f32 * n as f32)).collect();
        for (page, mut cells) in cubes.axis_iter_mut(Axis(2)).enumerate() {
            cells *= errors[page % 12];
        }
        let factors = errors.iter().map(|error| Complex::new(error.re.into(), (-error.im).into()));
        let bearings = bearings_of(antennas.calibrated(factors.collect()).unwrap(), 3);

        let mut found = fmcw_targets(device, (&cubes).into(), bearings, looks);
        found.sort_by_key(|found| [found.frame, found.col]);
        assert_eq!(found.len(), 6 / looks, "{found:?}");
        for (found, want) in found.iter().zip(truth.iter().cycle()) {
            assert!((found.bearing_deg.unwrap() - want).abs() < 1.0, "{found:?} is at {want}");
        }
    }
}

#[test]
fn a_scan_finds_a_plane_wave_and_prefers_broadside() {
    let found = |positions: &[[f64; 2]], bearing: f64| {
        let (sin, cos) = bearing.to_radians().sin_cos();
        let wave =
            positions.iter().map(|[x, y]| Complex::from_polar(1e200, TAU * (x * sin + y * cos)));
        let mut scan = scan::Scan::new(&Antennas::at(positions.to_vec()).unwrap()).unwrap();
        scan.peak(&mut Vec::from_iter(wave)).map(|peak| peak.bearing_deg)
    };
    let sparse = [0.0, 0.5, 2.0, 3.0, 11.5].map(|x| [x, 0.0]);
    let triangle = [[0.0, 0.0], [0.4, 0.0], [0.2, 0.3]];
    for (positions, reach) in [(&sparse[..], 85), (&triangle, 179)] {
        for bearing in (-reach..=reach).map(f64::from) {
            assert!((found(positions, bearing).unwrap() - bearing).abs() < 0.01, "{bearing}");
        }
    }
    // A whole wavelength apart, sines that differ by 1 look alike.
    let alias = found(&[[0.0, 0.0], [1.0, 0.0], [2.0, 0.0]], 0.8f64.asin().to_degrees());
    assert!((alias.unwrap().to_radians().sin() + 0.2).abs() < 1e-3);
    assert_eq!(found(&[[3.0, 0.0]], 20.0), None);
}

fn the_direct_signal_calibrates_a_passive_array(device: &Device) {
    let (blocks, truth) = (Blocks { count: 64, len: 256 }, [(20, 40.0), (30, -25.0), (44, 3.0)]);
    let samples = blocks.count * blocks.len;
    // The weakest echo is 12 dB over the noise of one antenna's map, and the strongest 32 dB.
    let echo = |((lag, bearing_deg), (hertz, level_db))| Echo {
        bearing_deg,
        ..Echo::new(lag, hertz, level_db)
    };
    let scene = Scene {
        samples: 2 * samples as u64,
        direct_db: Some(40.0),
        clutter_db: Some(15.0),
        clutter_lags: 7,
        antennas: Antenna::line(6),
        transmitter_bearing_deg: -50.0,
        antenna_errors_db: Some(1.0),
        targets: truth
            .into_iter()
            .zip([(1500.0, -10.0), (-1000.0, -20.0), (-2000.0, -30.0)])
            .map(echo)
            .collect(),
        ..Scene::default()
    };
    let channels = scene.channels().unwrap();
    let sample = |n, frame: usize, channel| channels[(frame * samples + n, channel)];
    let reference = Array3::from_shape_fn((samples, 1, 2).f(), |(n, _, frame)| sample(n, frame, 0));
    let surveillance = Array3::from_shape_fn((samples, 1, 12).f(), |(n, _, page)| {
        sample(n, page / 6, 1 + page % 6)
    });

    let signal = Layout::new(Precision::Single.complex(), [samples, 1]);
    let (mut graph, signals) =
        Graph::new(Precision::Single, [signal, Layout { channels: 6, ..signal }]);
    let cleaned = Clutter::new(samples, 0..12).add_to(&mut graph, signals).unwrap();
    let steps = Caf::new(blocks, 0..64).steps().unwrap();
    let [_, maps] = steps.add_to(&mut graph, [signals[0], cleaned]).unwrap();
    let (antennas, axes) = (Antennas::line(6), steps.transform.axes);
    let array = PassiveArray { antennas, transmitter_bearing_deg: -50.0, axes };
    let calibrated = array.add_calibration(&mut graph, signals, maps).unwrap();
    let beams = array.add_beams(&mut graph, calibrated).unwrap();
    let cfar = CfarSettings { pfa: 1e-7 / array.beams() as f64, ..CfarSettings::default() };
    CfarSteps::fixed(cfar).add_list(&mut graph, beams).unwrap();
    array.add_bearings(&mut graph, calibrated).unwrap();

    let found = detections_of(graph, device, &[(&reference).into(), (&surveillance).into()]);
    assert_eq!(found.len(), 6, "{found:?}");
    for (index, found) in found.iter().enumerate() {
        let (lag, bearing) = truth[index % 3];
        assert_eq!([found.frame, found.col], [index / 3, lag as usize]);
        // Three times the Cramér-Rao bound of each echo, rounded up.
        let tolerance = [0.5, 1.0, 2.5][index % 3];
        assert!((found.bearing_deg.unwrap() - bearing).abs() < tolerance, "{found:?}");
    }
}

/// The bearings are those of the highest bin of NumPy's 65,536-point transform across the antennas.
#[test]
#[ignore = "needs AMBFUNC_DATA"]
fn outside_data_of_eight_antennas_gives_its_moving_objects() {
    let folder = std::path::PathBuf::from(std::env::var_os("AMBFUNC_DATA").unwrap());
    let parts = crate::io::read_as::<i16, ndarray::Ix4>(folder.join("recordings/mimo/cube.npy"));
    let parts = parts.unwrap().permuted_axes([2, 0, 1, 3]);
    let [re, im] = [0, 1].map(|part| parts.index_axis(Axis(3), part));
    let cube = Input::split(re, im).unwrap();
    let found = fmcw_targets(&Device::cpu(), cube, bearings_of(Antennas::line(8), 1), 1);
    for (bin, cell, bearing) in [(7, 60, 7.31), (-6, 61, -16.41), (-10, 60, -12.84)] {
        let at = |found: &&Detection| [found.row as i64 - 64, found.col as i64] == [bin, cell];
        let found = found.iter().find(at).unwrap_or_else(|| panic!("{bin}, {cell}: {found:?}"));
        assert!((found.bearing_deg.unwrap() - bearing).abs() < 0.05, "{found:?}");
    }
}

#[test]
fn antennas_come_as_users_save_them() {
    let along = Array1::from(vec![0.0, 0.25, 0.5]);
    let planar = Array2::from_shape_fn((3, 2), |(n, axis)| [along[n], 0.0][axis]);
    let row = along.view().insert_axis(Axis(0));
    for positions in [Input::from(&along), row.into(), (&planar).into()] {
        let antennas = Antennas::resolve(3, Some(positions), None).unwrap();
        assert_eq!(antennas.sines(4).unwrap(), [-2.0, -1.0, 0.0, 1.0]);
    }
    assert_eq!(Antennas::line(4).sines(5).unwrap(), [-0.8, -0.4, 0.0, 0.4, 0.8]);
    assert_eq!(Antennas::at(vec![[0.0; 2], [0.5, 0.0], [2.0, 0.0]]).unwrap().sines(4), None);

    let refusal = |channels, positions, factors| {
        Antennas::resolve(channels, positions, factors).unwrap_err().to_string()
    };
    let not_finite = [0.0, f64::NAN];
    assert!(refusal(4, Some((&along).into()), None).contains("3 position(s), but there are 4"));
    assert!(refusal(3, Some(planar.t().into()), None).contains("3×1 or 3×2"));
    assert!(refusal(2, Some(not_finite[..].into()), None).contains("channel 1"));
    assert!(refusal(4, None, Some((&along).into())).contains("3 factor(s), but there are 4"));
    assert!(refusal(6, None, Some((&planar).into())).contains("must be a vector"));
    assert!(refusal(2, None, Some(not_finite[..].into())).contains("channel 1"));
}

on_both_devices! {
    powers_are_the_defining_sum,
    a_sum_gives_its_mask_in_one_step,
    a_sum_has_the_range_of_magnitudes,
    a_stream_sums_as_its_whole_does,
    angles_are_the_shifted_transform,
    moving_targets_have_their_bearings,
    the_direct_signal_calibrates_a_passive_array,
}
