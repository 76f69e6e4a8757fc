//! `golden::compare` explains the rounding of printed numbers, and finds faults through it.

use ambfunc::golden::{self, Cause};
use ambfunc::ndarray::Array3;
use ambfunc::num_complex::Complex64;
use ambfunc::{Unit, Window};

use crate::diagnosis::{assert_unexplained, report, windowed};
use crate::faulty_port::Mistake::*;
use crate::faulty_port::{MISTAKES, Port, causes_of, noise};
use crate::oracle::single;

type Map = Array3<Complex64>;

fn port() -> Port {
    Port::new([27, 6, 1], 32, true)
}

fn significant(digits: usize) -> impl Fn(f64) -> f64 {
    move |number| format!("{number:.*e}", digits - 1).parse().unwrap()
}

fn decimals(decimals: usize) -> impl Fn(f64) -> f64 {
    move |number| format!("{number:.decimals$}").parse().unwrap()
}

fn printed(map: &Map, print: impl Fn(f64) -> f64) -> Map {
    map.mapv(|cell| Complex64::new(print(cell.re), print(cell.im)))
}

#[test]
fn a_right_result_gets_its_digits_and_a_tolerance_that_fits() {
    let exact = port().run(&[]);
    let in_single = printed(&exact, |part| f64::from(part as f32));
    let five = printed(&exact, significant(5));
    // Half a unit of the last of D digits is at most 5·10^-D of a number.
    for (got, want, words, loosest) in [
        (&printed(&exact, significant(3)), &exact, "GOT has only 3 significant digits", 5e-3),
        (&five, &exact, "GOT has only 5 significant digits", 5e-5),
        (&printed(&exact, significant(10)), &exact, "GOT has only 10 significant digits", 5e-10),
        (&printed(&exact, decimals(4)), &exact, "GOT has only 4 decimals", 1e-4),
        (&printed(&in_single, significant(8)), &exact, "GOT has only 8 significant digits", 2e-6),
        (&exact, &five, "WANT has only 5 significant digits", 5e-5),
        (&printed(&exact, significant(6)), &five, "digits, and WANT has only 5", 6e-5),
    ] {
        let comparison = golden::compare(got, want);
        assert!(!comparison.matches());
        assert_eq!(comparison.causes(), [Cause::Rounding], "{words}\n{comparison}");
        let tolerance = comparison.tolerance_for_rounding().unwrap();
        let text = report(&comparison);
        assert!(text.contains(words) && text.contains(&format!("tol = {tolerance:e}")), "{text}");
        assert!(tolerance <= loosest && golden::compare_within(got, want, tolerance).matches());
    }
    assert_eq!(golden::compare(&single(&five), &exact).causes(), [Cause::Rounding]);
}

#[test]
fn every_mistake_is_found_through_five_digits() {
    let want = port().run(&[]);
    let causes = |got: Map| {
        let comparison = golden::compare(&printed(&got, significant(5)), &want);
        comparison.causes().strip_suffix(&[Cause::Rounding]).map(<[_]>::to_vec)
    };
    for mistake in MISTAKES {
        assert_eq!(causes(port().run(&[mistake])), Some(causes_of(&[mistake])), "{mistake:?}");
    }
    assert_eq!(causes(windowed(port(), Window::Hamming).run(&[])), Some(vec![Cause::Window]));
}

#[test]
fn levels_with_two_decimals_hide_neither_a_shift_nor_a_unit() {
    let level = |z: Complex64| 20.0 * z.norm().log10();
    let map = port().run(&[]);
    let want = map.mapv(level);
    let got = want.mapv(decimals(2));
    for unit in [Unit::Complex, Unit::Db] {
        let comparison = golden::compare_as(&got, &want, unit, None);
        assert_eq!(comparison.causes(), [Cause::Rounding], "{comparison}");
        assert!(
            golden::compare_as(&got, &want, unit, comparison.tolerance_for_rounding()).matches()
        );
    }
    assert_eq!(golden::compare(&got, &map).causes(), [Cause::Unit, Cause::Rounding]);
    let shifted = port().run(&[OtherShift]).mapv(level).mapv(decimals(2));
    assert_eq!(golden::compare(&shifted, &want).causes(), [Cause::Shift, Cause::Rounding]);
}

#[test]
fn few_digits_excuse_no_other_difference() {
    let want = port().run(&[]);
    let five = |map: Map| printed(&map, significant(5));
    let mut one_wrong_cell = want.clone();
    one_wrong_cell[[3, 2, 0]] += 0.01;
    for got in [one_wrong_cell, &want + noise([32, 6, 1], 2) * 0.01, noise([32, 6, 1], 3)] {
        assert_unexplained(golden::compare(&five(got), &want));
    }
    // These short numbers are exact, and GOT differs by far less than their last digit.
    let short = printed(&want, decimals(2));
    assert_unexplained(golden::compare(&(&short + noise([32, 6, 1], 4) * 1e-5), &short));
}

#[test]
fn a_printed_power_map_that_lost_an_echo_is_not_merely_rounded() {
    let mut want = noise([64, 16, 1], 1).mapv(|z| z.norm_sqr());
    want[[32, 0, 0]] = 1.234_567_8e12;
    let without_echo = want.mapv(significant(6));
    want[[10, 10, 0]] = 1e5;
    let comparison = golden::compare(&without_echo, &want);
    assert_eq!(comparison.worst_cell(), Some(&[10, 10][..]));
    assert_unexplained(comparison);
    assert_eq!(golden::compare(&want.mapv(significant(6)), &want).causes(), [Cause::Rounding]);
}
