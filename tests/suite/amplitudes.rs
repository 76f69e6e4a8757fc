//! Real maps are judged by their amplitudes, and strong cells hide no lost echo.

use std::f64::consts::TAU;

use ambfunc::golden::{self, Cause};
use ambfunc::ndarray::{Array2, Axis, array};
use ambfunc::num_complex::{Complex, Complex64};
use ambfunc::{AnyArray, Unit, Window};
use rustfft::{FftNum, FftPlanner};

use crate::oracle::{noise, single};
use crate::support::assert_close;

const SHAPE: (usize, usize) = (128, 32);

fn spectra<T: FftNum>(mut snapshots: Array2<Complex<T>>) -> Array2<Complex<T>> {
    let fft = FftPlanner::new().plan_fft_forward(SHAPE.0);
    for mut column in snapshots.columns_mut() {
        let mut cells = column.to_vec();
        fft.process(&mut cells);
        column.iter_mut().zip(cells).for_each(|(cell, bin)| *cell = bin);
    }
    snapshots
}

/// Snapshots of clutter and noise, of tones on their bins, and of weighted tones between them.
fn scenes() -> [Array2<Complex64>; 3] {
    let tones = |bin: f64| {
        Array2::from_shape_fn(SHAPE, |(row, column)| {
            let size = if column % 8 == 7 { 0.0 } else { 1e4 / (column + 1) as f64 };
            Complex64::from_polar(size, TAU * bin * row as f64 / SHAPE.0 as f64)
        })
    };
    let weights = Window::Blackman.symmetric(SHAPE.0).unwrap().mapv(Complex64::from);
    [tones(0.0) + noise(SHAPE, 1), tones(5.0), tones(5.3) * weights.insert_axis(Axis(1))]
}

#[test]
fn right_maps_match_in_every_unit() {
    for scene in scenes() {
        let coarse = spectra(single(&scene));
        let fine = spectra(scene);
        for (unit, got, want) in [
            (Unit::Magnitude, coarse.mapv(|z| z.norm()), fine.mapv(|z| z.norm())),
            (Unit::Power, coarse.mapv(|z| z.norm_sqr()), fine.mapv(|z| z.norm_sqr())),
            (
                Unit::Db,
                coarse.mapv(|z| 20.0 * z.norm().log10()),
                fine.mapv(|z| 20.0 * z.norm().log10()),
            ),
        ] {
            for comparison in [
                golden::compare_as(&got, &want, unit, None),
                golden::compare_as(&want, &got, unit, None),
                golden::compare_as(&got, &fine, unit, None),
            ] {
                assert!(comparison.matches(), "{unit:?}: {comparison}");
                assert_eq!(comparison.tolerance() > 2e-6, unit == Unit::Db);
                assert!(comparison.tolerance() < 1e-5);
            }
            let rounded = want.mapv(|cell| cell as f32);
            for comparison in [
                golden::compare(&got, &want),
                golden::compare(&want, &got),
                golden::compare(&got, &rounded),
                golden::compare(&rounded, &got),
            ] {
                // Levels in dB are the only cells that need their unit stated.
                assert!(comparison.matches() || unit == Unit::Db, "{unit:?}: {comparison}");
            }
        }
    }
}

#[test]
fn a_power_map_that_lost_its_target_does_not_match() {
    let mut want = noise(SHAPE, 2).mapv(|z| 6.0 * z.norm_sqr());
    let is_clutter = |row| (60..68).contains(&row);
    want.indexed_iter_mut().filter(|((row, _), _)| is_clutter(*row)).for_each(|(_, p)| *p *= 1e7);
    want[[20, 9]] = 316.0;
    let got =
        Array2::from_shape_fn(SHAPE, |at| if is_clutter(at.0) { want[at] as f32 } else { 0.0 });
    for plain in [golden::compare(&got, &want), golden::compare(&got, &want.mapv(|p| p as f32))] {
        assert!(!plain.matches() && plain.error() > plain.tolerance());
        assert!(plain.to_string().contains("3840 of 4096 cells"), "{plain}");
    }

    let judged = golden::compare_as(&got, &want, Unit::Power, None);
    let lost: f64 = want.indexed_iter().filter(|(at, _)| !is_clutter(at.0)).map(|(_, p)| p).sum();
    approx::assert_relative_eq!(judged.error(), (lost / want.sum()).sqrt(), max_relative = 1e-6);
    assert!(!judged.matches() && judged.causes().is_empty(), "{judged}");
    assert!(judged.to_string().contains("(21,10): got 0, want 316"), "{judged}");
    let got = got.mapv(|power| 10.0 * power.log10());
    let want = want.mapv(|power| 10.0 * power.log10());
    assert!(!golden::compare_as(&got, &want, Unit::Db, None).matches());
}

#[test]
fn a_lost_target_is_a_mismatch_in_single_precision_under_any_clutter() {
    for (clutter_db, target_db) in [(70.0, 25.0), (70.0, 22.0), (80.0, 25.0)] {
        let mut want = noise(SHAPE, 4).mapv(|z| z.norm_sqr() as f32);
        let level = want.mean().unwrap();
        want.row_mut(64).fill(level * 10f32.powf(clutter_db / 10.0));
        want[(90, 9)] = level * 10f32.powf(target_db / 10.0);
        let mut without_target = want.clone();
        without_target[(90, 9)] = level;
        let clutter_alone = want.mapv(|cell| if cell > 1e5 * level { cell } else { 0.0 });
        for got in [without_target, clutter_alone] {
            let comparison = golden::compare(&got, &want);
            assert!(!comparison.matches(), "{comparison}");
        }
    }
}

#[test]
fn a_fault_of_a_noise_free_map_in_db_is_named() {
    let [_, scene, _] = scenes();
    let got = spectra(single(&scene)).mapv(|z| 20.0 * z.norm().log10());
    let want = spectra(scene).mapv(|z| 20.0 * z.norm().log10());
    let plain = golden::compare(&got, &want);
    assert!(plain.causes().is_empty() && plain.to_string().contains("values = db"), "{plain}");
    let shifted = got.select(Axis(0), &Vec::from_iter((64..128).chain(0..64)));
    assert_eq!(golden::compare_as(&shifted, &want, Unit::Db, None).causes(), [Cause::Shift]);
    assert_eq!(golden::compare_as(&(got - 6.0), &want, Unit::Db, None).causes(), [Cause::Unit]);
}

#[test]
fn cells_that_the_unit_cannot_hold_excuse_nothing() {
    let matches = |got: f64, want: f64, unit| {
        golden::compare_as(&array![got, 1.0], &array![want, 1.0], unit, None).matches()
    };
    assert!(!matches(-4.0, 4.0, Unit::Power) && !matches(-4.0, 4.0, Unit::Magnitude));
    assert!(!matches(1e5, 2e5, Unit::Db) && !matches(f64::NAN, f64::NAN, Unit::Db));
    assert!(matches(f64::NEG_INFINITY, -400.0, Unit::Db));
    // Two complex arrays keep their phases.
    let i = array![Complex64::I];
    assert!(!golden::compare_as(&i, &-&i, Unit::Power, None).matches());
}

#[test]
fn one_wrong_cell_under_a_strong_peak_is_a_mismatch() {
    // An echo that is lost, one that is invented, and one that is 1 dB weak.
    for (got_cell, wanted_cell) in [(0.2, 1e5), (1e5, 0.2), (0.8e5, 1e5)] {
        let mut want = noise((64, 32), 1).mapv(|z| z.norm_sqr() as f32);
        want[[32, 0]] = 1e12;
        let mut got = want.clone();
        [got[[40, 9]], want[[40, 9]]] = [got_cell, wanted_cell];
        let comparison = golden::compare(&got, &want);
        assert!(!comparison.matches() && comparison.causes().is_empty(), "{comparison}");
        assert_eq!(comparison.worst_cell(), Some(&[40, 9][..]));
        let lost = f64::from(got_cell.sqrt() - wanted_cell.sqrt()).abs();
        approx::assert_relative_eq!(comparison.error(), lost / 1e6, max_relative = 1e-5);
    }
}

#[test]
fn the_rounding_of_a_strong_peak_is_no_cause_of_a_lost_echo() {
    let mut want = noise((64, 16), 1).mapv(|z| z.norm_sqr());
    want[[32, 0]] = 1.234_567_89e12;
    let got = want.mapv(|power| power as f32);
    want[[40, 9]] = 1e3;
    crate::diagnosis::assert_unexplained(golden::compare(&got, &want));
}

#[test]
fn a_right_port_in_single_precision_matches_under_any_clutter() {
    for clutter_db in (40..=160).step_by(10) {
        for bin in [0.0, 32.0, 5.3] {
            let mut scene = noise(SHAPE, 3);
            let size = 10f64.powf(f64::from(clutter_db) / 20.0);
            for (row, cell) in scene.column_mut(2).indexed_iter_mut() {
                *cell += Complex64::from_polar(size, TAU * bin * row as f64 / SHAPE.0 as f64);
            }
            let coarse = spectra(single(&scene));
            let fine = spectra(scene);
            for comparison in [
                golden::compare(&coarse.mapv(|z| z.norm_sqr()), &fine.mapv(|z| z.norm_sqr())),
                golden::compare(&coarse.mapv(|z| z.norm()), &fine.mapv(|z| z.norm())),
            ] {
                assert!(comparison.matches(), "{clutter_db} dB in bin {bin}: {comparison}");
            }
        }
    }
}

#[test]
fn levels_in_db_are_only_given_for_what_is_there() {
    let powers = AnyArray::from(&array![[[1.0, 100.0]], [[10.0, 1000.0]]]);
    assert_close(&powers.page_in_db(1, Unit::Power).unwrap(), &array![[20.0], [30.0]], 1e-12);
    assert!(powers.page_in_db(2, Unit::Power).is_err());

    let [got, want] = [array![[11.0, 1.1]], array![[10.0, 1.0]]].each_ref().map(AnyArray::from);
    let comparison = golden::compare(&got, &want);
    assert_close(&comparison.difference_db(&got, &want).unwrap(), &array![[-20.0, -40.0]], 1e-4);
    assert!(comparison.difference_db(&powers, &want).is_none());
}
