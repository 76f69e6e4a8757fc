//! Recognises an array that was printed with few digits, and bounds the error that this leaves.

use std::cmp::Ordering;
use std::fmt::Write;

use num_complex::Complex64;
use serde::Serialize;

use super::amplitude::Measure;
use super::operand::Cells;
use crate::array::Precision;
use crate::base::check::L2Norm;
use crate::base::setting_name::SettingName;

const TOL: SettingName = SettingName("tol");
/// Fewer numbers than this are too often short by chance.
const MIN_NUMBERS: usize = 4;
/// This many digits hold any single, so a text with no more may come from single precision.
const DIGITS_OF_SINGLE: i32 = 9;

/// The most digits that any number of an array has.
#[derive(Clone, Copy, Debug)]
struct Digits {
    significant: i32,
    decimals: i32,
    /// Whether the format fixed the decimals, as `%.4f` does, and not the significant digits.
    is_fixed_point: bool,
}

/// The largest of some values, and how often it occurred.
#[derive(Clone, Copy)]
struct Maximum {
    value: i32,
    count: usize,
}

impl Maximum {
    fn add(&mut self, value: i32) {
        match value.cmp(&self.value) {
            Ordering::Greater => *self = Self { value, count: 1 },
            Ordering::Equal => self.count += 1,
            Ordering::Less => {}
        }
    }
}

impl Digits {
    /// `None` if the numbers have all the digits of their type, or are whole, or are a pattern.
    fn of(cells: &Cells) -> Option<Self> {
        let is_single = cells.precision == Precision::Single;
        let most = if is_single { f32::DIGITS } else { f64::DIGITS - 1 } as i32;
        let [mut significant, mut decimals] = [Maximum { value: i32::MIN, count: 0 }; 2];
        let mut numbers = 0;
        let mut text = String::new();
        let parts = (0..cells.len()).map(|cell| cells.at(cell)).flat_map(|cell| [cell.re, cell.im]);
        for size in parts.filter(|part| part.is_normal()).map(f64::abs) {
            // Rust prints the fewest digits that give the same number back.
            text.clear();
            if is_single { write!(text, "{:e}", size as f32) } else { write!(text, "{size:e}") }
                .ok()?;
            let (mantissa, exponent) = text.split_once('e')?;
            let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
            if digits > most {
                return None;
            }
            significant.add(digits);
            decimals.add(digits - 1 - exponent.parse::<i32>().ok()?);
            numbers += 1;
        }
        // Of numbers that were rounded, nine in ten use their last digit.
        let is_rounded = 2 * significant.count.max(decimals.count) > numbers;
        let is_whole = decimals.value <= 0 && decimals.count >= significant.count;
        (numbers >= MIN_NUMBERS && significant.value > 1 && is_rounded && !is_whole).then_some(
            Self {
                significant: significant.value,
                decimals: decimals.value,
                is_fixed_point: decimals.count > significant.count,
            },
        )
    }

    /// Half a unit of the last digit of `number`.
    fn half_unit(self, number: f64) -> f64 {
        let last = number.abs().log10().floor() + f64::from(1 - self.significant);
        if number.is_finite() { 10f64.powf(last.max(f64::from(-self.decimals))) / 2.0 } else { 0.0 }
    }

    /// The largest error of the stored cell at `position`, or of its amplitude.
    fn bound(self, cells: &Cells, position: usize, measure: Option<Measure>) -> f64 {
        let cell = cells.at(position);
        let real = self.half_unit(cell.re);
        match measure {
            _ if cells.is_complex() => real.hypot(self.half_unit(cell.im)),
            None => real,
            Some(measure) => {
                let change = |by: f64| measure.amplitude(cell + by) - measure.amplitude(cell);
                change(real).max(-change(-real))
            }
        }
    }

    fn describe(self) -> String {
        match self.is_fixed_point {
            true if self.decimals == 1 => "1 decimal".into(),
            true => format!("{} decimals", self.decimals),
            false => format!("{} significant digits", self.significant),
        }
    }
}

/// GOT and WANT, of which at least one was printed with few digits.
pub(super) struct Printed<'a> {
    arrays: &'a [Cells<'a>; 2],
    digits: [Option<Digits>; 2],
}

/// The details of [`Cause::Rounding`](super::Cause::Rounding).
#[derive(Clone, Debug, Serialize)]
pub(super) struct Rounding {
    /// The significant digits of the coarser array.
    digits: i32,
    /// Its decimals, if the format fixed those.
    decimals: Option<i32>,
    /// A tolerance at which the rounding is no mismatch.
    pub tolerance: f64,
    #[serde(skip)]
    pub advice: String,
}

impl<'a> Printed<'a> {
    pub fn of(arrays: &'a [Cells<'a>; 2]) -> Option<Self> {
        let digits = arrays.each_ref().map(Digits::of);
        digits.iter().any(Option::is_some).then_some(Self { arrays, digits })
    }

    /// The largest relative L2 error of a right result, beyond the usual tolerance.
    pub fn error_bound(&self, measures: Option<[Measure; 2]>) -> f64 {
        let of_side = |side: usize| {
            let digits = self.digits[side]?;
            let measure = measures.map(|measures| measures[side]);
            let measured = self.arrays[side].measured(measure);
            let [mut norm, mut bound] = [L2Norm::default(); 2];
            for position in 0..measured.len() {
                norm.add(measured.at(position));
                bound.add(digits.bound(&self.arrays[side], position, measure).into());
            }
            (norm.peak > 0.0).then(|| bound.value() / norm.value())
        };
        (0..2).filter_map(of_side).sum::<f64>() + self.error_of_computation()
    }

    /// A text does not say in which precision its numbers were computed.
    fn error_of_computation(&self) -> f64 {
        let may_be_single = self.coarser().significant <= DIGITS_OF_SINGLE;
        if may_be_single { Precision::Single.tolerance() } else { 0.0 }
    }

    fn coarser(&self) -> Digits {
        let digits = self.digits.into_iter().flatten().min_by_key(|digits| digits.significant);
        digits.expect("one array was printed")
    }

    /// Whether the digits, and `tolerance` beside them, account for every cell's difference.
    pub fn explains(&self, measures: Option<[Measure; 2]>, tolerance: f64) -> bool {
        let [got, want] = &Cells::both_measured(self.arrays, measures);
        let [mut norm, mut excess] = [L2Norm::default(); 2];
        let [mut differing, mut near_bound] = [0, 0];
        for position in 0..want.len() {
            let wanted = want.at(position);
            norm.add(wanted);
            if got.at(position) == wanted {
                continue;
            }
            let bound_of = |side: usize| {
                let measure = measures.map(|measures| measures[side]);
                Some(self.digits[side]?.bound(&self.arrays[side], position, measure))
            };
            let bound: f64 = (0..2).filter_map(bound_of).sum();
            let gap = (got.at(position) - wanted).norm();
            excess.add(Complex64::from((gap - bound).max(0.0)));
            differing += 1;
            near_bound += usize::from(gap > bound / 10.0);
        }
        // Short numbers that differ by far less than their last digit are exact, not rounded.
        let is_rounded = 4 * near_bound > differing;
        is_rounded && excess.value() <= (tolerance + self.error_of_computation()) * norm.value()
    }

    /// The finding, for a right result whose relative L2 error is up to `error`.
    pub fn rounding(&self, error: f64, is_only_cause: bool) -> Rounding {
        let names = ["GOT", "WANT"].into_iter().zip(self.digits);
        let sides: Vec<_> = names
            .filter_map(|(name, digits)| Some(format!("{name} has only {}", digits?.describe())))
            .collect();
        let tolerance = round_up(error);
        let setting = TOL.set_to(format_args!("{tolerance:e}"));
        let verdict = if is_only_cause {
            format!("The arrays agree as far as those digits can show, and match with {setting}.")
        } else {
            format!("Once the other causes are gone, that needs {setting}.")
        };
        let advice = format!(
            "{}, as after printing. {verdict} For a stricter test save a .mat or .npy, or print \
             every digit: with '%.17g' in MATLAB and C, or by np.savetxt's default.",
            sides.join(", and ")
        );
        let Digits { significant, decimals, is_fixed_point } = self.coarser();
        let decimals = is_fixed_point.then_some(decimals);
        Rounding { digits: significant, decimals, tolerance, advice }
    }
}

/// The next number above `value` that has one significant digit.
fn round_up(value: f64) -> f64 {
    let exponent = value.log10().floor();
    let digit = (value / 10f64.powf(exponent)).floor() + 1.0;
    // Parsing gives the double that prints as that one digit, which a product may not.
    format!("{digit}e{exponent}").parse().unwrap_or(value)
}
