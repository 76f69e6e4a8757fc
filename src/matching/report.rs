//! What a search gives back, and its text for people.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use num_complex::Complex64;
use serde_json::Value;

use super::shifts::roundest;
use crate::golden::Comparison;
use crate::golden::report::list;
use crate::pipeline::{Form, Keyword, Settings};

/// Settings that have reproduced every cell of a saved map.
#[derive(Clone, Debug)]
pub struct Call {
    pub(super) settings: Settings,
    pub(super) given: Vec<&'static str>,
    pub(super) keywords: Vec<Keyword>,
    pub(super) error: f64,
    pub(super) leftovers: Vec<Leftover>,
}

/// One setting of a [`Call`], for a front end to write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Argument {
    /// Which setting it is.
    pub keyword: Keyword,
    /// Its value.
    pub value: Value,
    /// The same as text: `hann`, `-100:12.5:100`, or numbers with commas between.
    pub text: String,
    /// Whether it was given, and not found.
    pub is_given: bool,
}

/// A step that turns a call's result into the saved map, and that no setting makes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Leftover {
    /// Only the first page is kept.
    FirstPage,
    /// The cell at the shift `f` and the lag `k` is multiplied by `exp(-2j·π·f·k/fs)`, as when a
    /// script shifts the surveillance signal and not the reference.
    Turn,
    /// Only these cells are kept, counted from 0.
    Crop {
        /// Along the first dimension.
        rows: Range<usize>,
        /// Along the second.
        columns: Range<usize>,
    },
    /// Rows and columns are exchanged.
    Transpose,
    /// Every cell is multiplied by this.
    Multiply(Complex64),
    /// This many dB are added to every cell.
    Add(f64),
    /// Every cell is conjugated.
    Conjugate,
    /// The second and the third axis are exchanged, so that the pages lie between the map's axes.
    PagesBetween,
    /// The order of all axes is reversed, so that the pages come first.
    ReverseAxes,
}

/// The outcome of [`Search::find`](super::Search::find).
#[derive(Clone, Debug)]
pub struct Finding {
    pub(super) call: Option<Call>,
    pub(super) was_cut_short: bool,
}

/// The outcome of [`Search::compare`](super::Search::compare).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The verdict, with the causes that the inputs have shown.
    pub comparison: Comparison,
    /// The call that gives GOT, if the arrays differ and one does.
    pub got: Option<Call>,
    /// The same for WANT.
    pub want: Option<Call>,
}

impl Call {
    /// The given settings and those that were found.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The fields that were given, and so were not searched.
    pub fn given(&self) -> &[&'static str] {
        &self.given
    }

    /// The settings that differ from their defaults, in the table's order.
    pub fn arguments(&self) -> impl Iterator<Item = Argument> {
        self.keywords.iter().map(|&keyword| {
            let value = keyword.get(&self.settings);
            let is_given = self.given.contains(&keyword.field);
            Argument { keyword, text: as_typed(&keyword, &value), value, is_given }
        })
    }

    /// The relative L2 error of the amplitudes, after the leftovers.
    pub fn error(&self) -> f64 {
        self.error
    }

    /// What is left to do to the call's result, in order.
    pub fn leftovers(&self) -> &[Leftover] {
        &self.leftovers
    }

    fn text(&self, spell: &dyn Fn(&Self) -> String) -> String {
        let steps = list(&self.leftovers, ", then ");
        let then = if steps.is_empty() { steps } else { format!("\n  and then {steps}") };
        format!("  {}{then}", spell(self))
    }
}

impl Finding {
    /// The call, if one matches.
    pub fn call(&self) -> Option<&Call> {
        self.call.as_ref()
    }

    /// Whether the search stopped at its limit with no match, before it had tried everything.
    pub fn was_cut_short(&self) -> bool {
        self.was_cut_short
    }

    /// A report for people, with the call as `spell` writes it.
    pub fn report(&self, spell: impl Fn(&Call) -> String) -> String {
        match &self.call {
            Some(call) => format!("matches, error {:.0e}:\n{}", call.error, call.text(&spell)),
            None => format!(
                "NO MATCH: no call that was tried reproduces the map.\n{}The script may have a \
                 step that no setting makes: try a later variable of the script as the input. \
                 If the map was printed with few digits, raise the tolerance.",
                match self.was_cut_short {
                    true => "The search stopped at its limit. Give the settings that you know.\n",
                    false => "",
                }
            ),
        }
    }
}

impl Explanation {
    /// A report for people, with the calls as `spell` writes them.
    pub fn report(&self, spell: impl Fn(&Call) -> String) -> String {
        let mut text = self.comparison.to_string();
        for (name, call) in [("WANT", &self.want), ("GOT", &self.got)] {
            if let Some(call) = call {
                let call = call.text(&spell);
                text += &format!("\n\n{name} is the result of\n{call}");
            }
        }
        text
    }
}

impl Display for Leftover {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstPage => f.write_str("keep the first page"),
            Self::Turn => {
                f.write_str("multiply the cell at shift f and lag k by exp(-2j*pi*f*k/fs)")
            }
            Self::Crop { rows, columns } => {
                let [in_matlab, in_numpy] = [1, 0].map(|base| {
                    list(
                        [rows, columns].map(|span| format!("{}:{}", span.start + base, span.end)),
                        ", ",
                    )
                });
                write!(f, "crop to ({in_matlab}), which in NumPy is [{in_numpy}]")
            }
            Self::Transpose => f.write_str("transpose"),
            Self::Multiply(z) if z.im == 0.0 => write!(f, "multiply by {:?}", z.re),
            Self::Multiply(z) => write!(f, "multiply by {:?}{:+?}i", z.re, z.im),
            Self::Add(db) => write!(f, "add {db} dB"),
            Self::PagesBetween => f.write_str("exchange the second and the third axis"),
            Self::ReverseAxes => f.write_str("reverse the order of the axes, as NumPy's .T does"),
            Self::Conjugate => f.write_str("conjugate"),
        }
    }
}

pub(super) fn as_typed(keyword: &Keyword, value: &Value) -> String {
    let number = |value: &Value| value.as_f64().unwrap_or_default();
    match value {
        Value::String(name) => name.clone(),
        Value::Array(items) => {
            let numbers: Vec<_> = items.iter().map(number).collect();
            let may_be_range = matches!(keyword.form, Form::Vector(_));
            as_range(&numbers).filter(|_| may_be_range).unwrap_or_else(|| list(numbers, ","))
        }
        Value::Number(_) => number(value).to_string(),
        other => other.to_string(),
    }
}

/// Evenly spaced numbers as `LOW:STEP:HIGH`.
fn as_range(numbers: &[f64]) -> Option<String> {
    let &[low, _, _, .., high] = numbers else { return None };
    let slack = 2.0 * f64::EPSILON * low.abs().max(high.abs());
    let gaps = (numbers.len() - 1) as f64;
    let step = roundest((high - low) / gaps, slack / gaps / 2.0);
    let is_on_grid =
        |(index, value): (usize, &f64)| (low + index as f64 * step - value).abs() <= slack;
    let high = roundest(low + gaps * step, slack / 2.0);
    (step != 0.0 && numbers.iter().enumerate().all(is_on_grid))
        .then(|| format!("{low}:{step}:{high}"))
}
