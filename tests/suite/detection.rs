//! CFAR: its decisions, its false-alarm rates, and what it reports.

use ambfunc::CfarMethod::{self, CellAveraging, GreatestOf, OrderStatistic, SmallestOf};
use ambfunc::ndarray::{Array2, Array3, ArrayRef2, Axis, ShapeBuilder, Zip, s};
use ambfunc::num_complex::Complex32;
use ambfunc::{Cfar, CfarEdges, Detection, Device, ErrorKind, Input, Unit};

use crate::cfar_oracle::{Choices, Definition, METHODS, assert_describes, exponential, gamma};

once_on_each_device! {
    every_method_follows_its_definition,
    a_window_as_large_as_the_map_follows_it_too,
    false_alarms_come_at_the_rate_asked_for_at_the_edges_too,
    summed_powers_keep_that_rate,
    twenty_cells_at_one_in_a_thousand_have_the_factor_8_25075,
    a_thousand_training_cells_have_their_exact_factor,
    a_strong_cell_leaves_far_sums_alone,
    cells_that_are_no_power_are_never_hits_and_blind_only_their_windows,
    zeros_have_no_hits,
    a_peak_between_cells_is_one_detection_at_its_position,
    units_layouts_and_huge_magnitudes_give_the_same_hits,
    excluded_rows_and_columns_have_no_hits,
    pages_with_very_many_hits_are_frames_and_repeat_exactly,
    factors_ranks_and_edges_give_the_defined_thresholds_and_hits,
    thresholds_are_in_the_unit_and_infinite_where_nothing_is_tested,
    a_cell_is_above_its_threshold_just_when_it_is_a_hit_even_at_a_tie,
}

fn small_window(method: CfarMethod, pfa: f64) -> Definition {
    Definition { method, pfa, guard: [1, 1], train: [2, 3] }
}

fn places(found: &[Detection]) -> Vec<(usize, usize)> {
    found.iter().map(|detection| (detection.row, detection.col)).collect()
}

/// Checks the mask and the detections of `map` against the definition on `power`.
#[track_caller]
fn assert_follows(
    definition: Definition,
    map: &ArrayRef2<f64>,
    power: &ArrayRef2<f64>,
    device: &Device,
) {
    let hits = definition.hits(power);
    let want = hits.map(Option::is_some);
    assert!(want.iter().any(|&is_hit| is_hit));
    let mut plan = definition.settings(map.dim()).plan::<f32>(device).unwrap();
    let mut mask = !&want;
    plan.run_into(map, &mut mask).unwrap();
    assert!(mask == want, "{definition:?}");
    assert_describes(&plan.run(map).unwrap(), &hits, power);
}

fn every_method_follows_its_definition(device: &Device) {
    let power = exponential((139, 37).f(), 1);
    for method in METHODS {
        for (guard, train) in
            [([2, 2], [8, 8]), ([0, 3], [5, 0]), ([1, 0], [0, 4]), ([0, 0], [1, 0])]
        {
            assert_follows(Definition { method, pfa: 0.05, guard, train }, &power, &power, device);
        }
    }
}

/// On a GPU, the averaging methods' tiles of this window do not fit in shared memory.
fn a_window_as_large_as_the_map_follows_it_too(device: &Device) {
    let power = exponential((81, 57), 2);
    for method in METHODS {
        let definition = Definition { method, pfa: 0.05, guard: [36, 25], train: [4, 3] };
        assert_follows(definition, &power, &power, device);
    }
}

fn false_alarms_come_at_the_rate_asked_for_at_the_edges_too(device: &Device) {
    assert_false_alarm_rates(&exponential((20, 20, 12_000).f(), 3), 1, 1e-3, device);
}

fn summed_powers_keep_that_rate(device: &Device) {
    for looks in [2, 4, 30, 4000] {
        let mut random = fastrand::Rng::with_seed(looks as u64);
        let power = Array3::from_shape_simple_fn((20, 20, 1200).f(), || gamma(looks, &mut random));
        assert_false_alarm_rates(&power, looks, 1e-2, device);
    }
}

/// The maps are square.
fn assert_false_alarm_rates(power: &Array3<f64>, looks: usize, pfa: f64, device: &Device) {
    let (side, _, frames) = power.dim();
    // The outermost cells, the others whose window is cut, and those whose window is whole.
    let zones = Array2::from_shape_fn((side, side), |(row, column)| {
        let [rows, columns] = [row, column].map(|index| index.min(side - 1 - index));
        usize::from(rows > 0 && columns > 0) + usize::from(rows >= 3 && columns >= 4)
    });
    for method in METHODS {
        let settings = small_window(method, pfa).settings((side, side)).looks(looks);
        let mut plan = settings.plan::<f32>(device).unwrap();
        let mut mask = Array3::from_elem(power.dim().f(), true);
        plan.run_into(power, &mut mask).unwrap();
        let alarms = mask.fold_axis(Axis(2), 0, |count, &is_hit| count + usize::from(is_hit));
        let rates = [0, 1, 2].map(|zone| {
            let counts: Vec<_> =
                zones.iter().zip(&alarms).filter(|(own, _)| **own == zone).collect();
            counts.iter().map(|(_, count)| **count).sum::<usize>() as f64
                / (counts.len() * frames) as f64
        });
        println!("{method:?}, {looks} looks: {rates:.6?}");
        assert!(rates.iter().all(|rate| (rate / pfa - 1.0).abs() < 0.15), "{method:?}: {rates:?}");
    }
}

/// Checks that among cells of 1, the middle one is a hit from `factor` on, to within `margin`.
#[track_caller]
fn assert_threshold(
    definition: Definition,
    shape: (usize, usize),
    factor: f64,
    margin: f64,
    device: &Device,
) {
    let mut plan = definition.settings(shape).plan::<f64>(device).unwrap();
    let mut power = Array2::<f64>::ones(shape);
    let middle = (shape.0 / 2, shape.1 / 2);
    power[middle] = factor - margin;
    assert_eq!(plan.run(&power).unwrap(), [], "{definition:?}");
    power[middle] = factor + margin;
    assert_eq!(places(&plan.run(&power).unwrap()), [middle], "{definition:?}");
}

fn twenty_cells_at_one_in_a_thousand_have_the_factor_8_25075(device: &Device) {
    let definition = Definition { method: CellAveraging, pfa: 1e-3, guard: [0, 1], train: [0, 10] };
    assert_threshold(definition, (1, 41), 8.25075, 5e-6, device);
}

fn a_thousand_training_cells_have_their_exact_factor(device: &Device) {
    for method in METHODS {
        let definition = Definition { method, pfa: 1e-6, guard: [0, 0], train: [0, 500] };
        assert_threshold(definition, (1, 1001), definition.factor([500, 0, 500]), 1e-7, device);
    }
}

fn a_strong_cell_leaves_far_sums_alone(device: &Device) {
    let mut power = exponential((60, 50).f(), 4);
    power[(3, 4)] = 1e10;
    power[(30, 20)] = 2f64.powi(100);
    for method in [CellAveraging, GreatestOf, SmallestOf] {
        assert_follows(small_window(method, 0.05), &power, &power, device);
    }
}

fn cells_that_are_no_power_are_never_hits_and_blind_only_their_windows(device: &Device) {
    let mut power = exponential((60, 50).f(), 5);
    let mut map = power.clone();
    for (cell, value) in
        [((0, 0), f64::NAN), ((9, 30), f64::NAN), ((31, 8), f64::INFINITY), ((50, 40), -1.0)]
    {
        map[cell] = value;
        power[cell] = f64::INFINITY;
    }
    for method in METHODS {
        assert_follows(small_window(method, 0.05), &map, &power, device);
    }
}

fn zeros_have_no_hits(device: &Device) {
    for method in METHODS {
        let settings = small_window(method, 0.05).settings((40, 40)).unit(Unit::Db);
        let mut plan = settings.plan::<f32>(device).unwrap();
        let mut db = Array2::from_elem((40, 40), f32::NEG_INFINITY);
        assert_eq!(plan.run(&db).unwrap(), []);
        db[(5, 39)] = -20.0;
        let [only] = &plan.run(&db).unwrap()[..] else { panic!("one cell is not zero") };
        assert_eq!((only.row, only.col, only.snr_db), (5, 39, f64::INFINITY));
        assert_eq!((only.row_offset, only.col_offset), (0.0, 0.0));
    }
}

fn a_peak_between_cells_is_one_detection_at_its_position(device: &Device) {
    // A Gaussian peak is a parabola in dB.
    let distance = |(row, column): (usize, usize)| (row as f64 - 127.7).hypot(column as f64 - 32.2);
    let power = Array2::from_shape_fn((160, 64), |cell| {
        (1e6 * (-2.8 * distance(cell).powi(2)).exp()).max(1.0)
    });
    let found = Cfar::new(160, 64).plan::<f64>(device).unwrap().run(&power).unwrap();
    assert_eq!(places(&found), [(128, 32)]);
    assert!(
        (found[0].row_offset + 0.3).abs() < 1e-9 && (found[0].col_offset - 0.2).abs() < 1e-9,
        "{found:?}"
    );
    assert!((found[0].snr_db - 10.0 * power[(128, 32)].log10()).abs() < 1e-9);
    assert!(found[0].cells > 1);
}

fn units_layouts_and_huge_magnitudes_give_the_same_hits(device: &Device) {
    let power = exponential((60, 50), 6);
    let definition = small_window(CellAveraging, 0.05);
    let want = definition.hits(&power).map(Option::is_some);
    let complex =
        power.mapv(|power| Complex32::from_polar(1e25 * power.sqrt() as f32, power as f32));
    let stored = device.upload(&complex).unwrap();
    let re = complex.mapv(|z| z.re);
    let im = complex.mapv(|z| z.im);
    let magnitude = complex.mapv(|z| z.norm());
    let db = power.mapv(|power| 500.0 + 10.0 * power.log10());
    for (map, unit) in [
        (Input::from(&stored), Unit::Power),
        (Input::split(&re, &im).unwrap(), Unit::Db),
        (Input::from(&magnitude), Unit::Magnitude),
        (Input::from(&db), Unit::Db),
    ] {
        let mut plan = definition.settings((60, 50)).unit(unit).plan::<f32>(device).unwrap();
        let mut mask = device.upload(&!&want).unwrap();
        plan.run_into(map, &mut mask).unwrap();
        assert!(mask.to_host().unwrap() == want, "{unit:?}");
    }
}

fn excluded_rows_and_columns_have_no_hits(device: &Device) {
    let power = exponential((60, 50).f(), 7);
    let definition = small_window(CellAveraging, 0.2);
    let mut hits = definition.hits(&power);
    hits.slice_mut(s![28..33, ..]).fill(None);
    hits.slice_mut(s![.., 45..]).fill(None);
    let settings =
        definition.settings((60, 50)).exclude_rows(28..33).exclude_columns(45..usize::MAX);
    let mut plan = settings.plan::<f32>(device).unwrap();
    let mut mask = hits.map(Option::is_none);
    plan.run_into(&power, &mut mask).unwrap();
    assert!(mask == hits.map(Option::is_some));
    assert_describes(&plan.run(&power).unwrap(), &hits, &power);
}

fn pages_with_very_many_hits_are_frames_and_repeat_exactly(device: &Device) {
    let power = exponential((150, 90, 3).f(), 8);
    let definition = small_window(CellAveraging, 0.3);
    let mut plan = definition.settings((150, 90)).plan::<f32>(device).unwrap();
    let found = plan.run(&device.upload(&power).unwrap()).unwrap();
    assert_eq!(found, plan.run(&power).unwrap());
    let frames: Vec<_> = found.chunk_by(|a, b| a.frame == b.frame).collect();
    assert_eq!(frames.iter().map(|found| found[0].frame).collect::<Vec<_>>(), [0, 1, 2]);
    for (found, page) in frames.into_iter().zip(power.axis_iter(Axis(2))) {
        assert_describes(found, &definition.hits(&page), &page);
    }
}

#[track_caller]
fn assert_near(got: &ArrayRef2<f32>, want: &ArrayRef2<f64>) {
    Zip::indexed(got).and(want).for_each(|index, &got, &want| {
        let got = f64::from(got);
        let is_near = want.is_finite() && (got - want).abs() <= 3e-7 * want.abs();
        assert!(got == want || is_near, "{got} for {want} at {index:?}");
    });
}

fn factors_ranks_and_edges_give_the_defined_thresholds_and_hits(device: &Device) {
    let power = exponential((139, 37).f(), 9);
    let usual = Choices::default();
    let scripted = Choices { factor: Some(2.5), edges: CfarEdges::Skip, ..usual };
    let mut cases = vec![(OrderStatistic, Choices { rank: Some(27), ..scripted })];
    cases.extend([1, 20, 54].map(|rank| (OrderStatistic, Choices { rank: Some(rank), ..usual })));
    let wrapped = [[true, false], [false, true], [true, true]].map(|circular| Choices {
        edges: CfarEdges::Wrap,
        circular,
        ..usual
    });
    let straight = [usual, scripted, Choices { factor: Some(2.5), circular: [true; 2], ..usual }];
    for choices in straight.into_iter().chain(wrapped) {
        cases.extend(METHODS.map(|method| (method, choices)));
    }
    for (method, choices) in cases {
        let definition = small_window(method, 0.05);
        let want = definition.thresholds(&power, choices);
        let settings = choices.apply(definition.settings(power.dim()));
        let mut plan = settings.plan::<f32>(device).unwrap();
        let mut thresholds = Array2::from_elem(power.dim(), f32::NAN);
        plan.thresholds_into(&power, &mut thresholds).unwrap();
        assert_near(&thresholds, &want);

        let hits = Zip::from(&power).and(&want).map_collect(|cell, threshold| cell > threshold);
        let mut mask = !&hits;
        plan.run_into(&power, &mut mask).unwrap();
        assert!(mask == hits, "{method:?} {choices:?}");
        let listed: usize = plan.run(&power).unwrap().iter().map(|found| found.cells).sum();
        assert!(listed > 0 && listed == hits.iter().filter(|&&is_hit| is_hit).count());
    }
}

fn thresholds_are_in_the_unit_and_infinite_where_nothing_is_tested(device: &Device) {
    let mut complex =
        exponential((40, 30), 10).mapv(|power| Complex32::from_polar(9.0 * power as f32, 1.0));
    complex[(20, 20)].re = f32::NAN;
    let mut power = complex.mapv(|z| f64::from(z.re).hypot(z.im.into()).powi(2));
    power[(20, 20)] = f64::INFINITY;
    let definition = small_window(CellAveraging, 0.05);
    let mut levels = definition.thresholds(&power, Choices::default());
    levels[(20, 20)] = f64::INFINITY;
    levels.slice_mut(s![5..8, ..]).fill(f64::INFINITY);
    levels.slice_mut(s![.., ..2]).fill(f64::INFINITY);
    for (unit, want) in [
        (Unit::Power, levels.clone()),
        (Unit::Magnitude, levels.mapv(f64::sqrt)),
        (Unit::Db, levels.mapv(|level| 10.0 * level.log10())),
    ] {
        let settings = definition.settings((40, 30)).exclude_rows(5..8).exclude_columns(0..2);
        let mut plan = settings.unit(unit).plan::<f32>(device).unwrap();
        let mut thresholds = Array2::from_elem((40, 30).f(), f32::NAN);
        plan.thresholds_into(&complex, &mut thresholds).unwrap();
        assert_near(&thresholds, &want);
    }
}

fn a_cell_is_above_its_threshold_just_when_it_is_a_hit_even_at_a_tie(device: &Device) {
    // Many of these whole numbers of dB are just 10 dB above their estimate.
    let db = exponential((60, 50, 2).f(), 11).mapv(|power| (20.0 * power.log10()).round() as f32);
    let settings = small_window(OrderStatistic, 0.05).settings((60, 50)).factor(10.0).rank(20);
    let mut plan = settings.unit(Unit::Db).plan::<f32>(device).unwrap();
    let mut thresholds = db.mapv(|_| f32::NAN);
    plan.thresholds_into(&db, &mut thresholds).unwrap();
    let above = Zip::from(&db).and(&thresholds).map_collect(|cell, threshold| cell > threshold);
    let mut mask = !&above;
    plan.run_into(&db, &mut mask).unwrap();
    assert!(mask == above);
    assert!((&db - &thresholds).iter().any(|gap| gap.abs() < 1e-4));
}

#[test]
fn frames_are_counted_through_a_long_run_of_pages() {
    let mut power = Array3::<u8>::ones((64, 64, 600).f());
    power[(1, 2, 3)] = 200;
    power[(40, 50, 599)] = 250;
    let found = Cfar::new(64, 64).plan::<f32>(&Device::cpu()).unwrap().run(&power).unwrap();
    assert_eq!(
        found.iter().map(|hit| (hit.row, hit.col, hit.frame)).collect::<Vec<_>>(),
        [(1, 2, 3), (40, 50, 599)]
    );
}

#[test]
fn bad_settings_and_shapes_are_refused_with_their_cause() {
    let usual = || Cfar::new(64, 48);
    let ordered = || usual().method(OrderStatistic);
    for (settings, kind, cause) in [
        (
            Cfar::new(64, 20).train([8, 8]),
            ErrorKind::InvalidInput,
            "21×21, which does not fit in the 64×20 map",
        ),
        (Cfar::new(2, 2), ErrorKind::InvalidInput, "it needs 3 cells"),
        (usual().looks(0), ErrorKind::InvalidInput, "`looks` is 0"),
        (usual().edges(CfarEdges::Wrap), ErrorKind::InvalidInput, "needs a circular axis"),
        (Cfar::new(0, 0), ErrorKind::InvalidInput, "does not fit"),
        (usual().guard([usize::MAX, 0]), ErrorKind::InvalidInput, "does not fit"),
        (usual().train([0, 0]), ErrorKind::InvalidInput, "no training cells"),
        (usual().pfa(0.0), ErrorKind::InvalidInput, "probability is 0.0"),
        (usual().pfa(1.0), ErrorKind::InvalidInput, "probability is 1.0"),
        (usual().pfa(f64::NAN), ErrorKind::InvalidInput, "probability is NaN"),
        (usual().factor(0.0), ErrorKind::InvalidInput, "`factor` is 0.0"),
        (usual().factor(f64::INFINITY), ErrorKind::InvalidInput, "`factor` is inf"),
        (usual().factor(f64::NAN), ErrorKind::InvalidInput, "`factor` is NaN"),
        (usual().rank(3), ErrorKind::InvalidInput, "`rank` needs `method = os`"),
        (ordered().rank(0), ErrorKind::InvalidInput, "is 0, but must be from 1"),
        (
            ordered().rank(417),
            ErrorKind::InvalidInput,
            "417, but must be from 1 to the window's 416",
        ),
        (Cfar::new(999, 999).train([300, 300]), ErrorKind::TooLarge, "262144 cells"),
        (Cfar::new(usize::MAX, 99), ErrorKind::TooLarge, "limit"),
    ] {
        let error = settings.plan::<f32>(&Device::cpu()).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
    }
    let mut plan = usual().plan::<f32>(&Device::cpu()).unwrap();
    let map = Array2::<f32>::ones((64, 48));
    assert!(plan.run(map.t()).unwrap_err().to_string().contains("the map is 48×64"));
    let error = plan.run_into(&map, &mut Array2::from_elem((64, 47), false)).unwrap_err();
    assert!(error.to_string().contains("the mask is 64×47"));
}
