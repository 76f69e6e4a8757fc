//! A comparison as text for people.

use std::fmt::{self, Display, Formatter};

use textwrap::{Options, WordSplitter};

use super::measure::CellSummary;
use super::{Cause, Comparison};
use crate::array::{Dimensions, Precision};
use crate::base::setting_name::{self, VALUES};

const LINE_WIDTH: usize = 100;

impl Comparison {
    /// The same comparison, whose report names settings as `spell` does. It gets a setting's field
    /// and maybe a value, such as `values` and `db`.
    pub fn spelled(mut self, mut spell: impl FnMut(&str, Option<&str>) -> String) -> Self {
        let advice = self.advice.iter_mut().map(|(_, advice)| advice);
        for text in advice.chain(&mut self.remarks) {
            *text = setting_name::spell(text, &mut spell);
        }
        self
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { error, tolerance, .. } = self;
        let got_shape = Dimensions(&self.got_shape);
        let want_shape = Dimensions(&self.want_shape);
        if self.got_shape == self.want_shape {
            let verdict = if self.matches { "match" } else { "MISMATCH" };
            write!(f, "{verdict}: {want_shape}, relative L2 error {error:.2e} ")?;
            if self.measures.is_some() {
                write!(f, "of the amplitudes (tolerance {tolerance:.2e})")?;
            } else {
                write!(f, "(tolerance {tolerance:e})")?;
            }
        } else {
            write!(f, "MISMATCH: GOT is {got_shape} and WANT is {want_shape}")?;
        }
        if self.matches {
            return Ok(());
        }
        self.write_places(f)?;
        self.write_causes(f)?;
        self.remarks.iter().try_for_each(|remark| paragraph(f, "", remark))
    }
}

impl Comparison {
    fn write_places(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(worst) = &self.worst {
            let got = MatlabNumber(worst.got);
            let want = MatlabNumber(worst.want);
            let subscripts = list(worst.index.iter().map(|index| index + 1), ",");
            write!(
                f,
                "\nworst cell: {:?}, in MATLAB ({subscripts}): got {got}, want {want}",
                worst.index
            )?;
        }
        if let Some(region) = &self.region {
            let ranges =
                region.bounds.iter().map(|bound| match (bound.start() + 1, bound.end() + 1) {
                    (first, last) if first == last => first.to_string(),
                    (first, last) => format!("{first}:{last}"),
                });
            let total: usize = self.want_shape.iter().product();
            write!(
                f,
                "\ncells that differ: {} of {total}, in MATLAB within ({})",
                region.cells,
                list(ranges, ",")
            )?;
        }
        Ok(())
    }

    fn write_causes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.causes.is_empty() {
            return Ok(());
        }
        write!(f, "\n\ncauses: {}", list(&self.causes, ", "))?;
        for (cause, advice) in &self.advice {
            paragraph(f, "  ", &format!("{cause}: {advice}"))?;
        }
        let name = |causes: &Vec<Cause>| list(causes, " with ");
        if !self.alternatives.is_empty() {
            let alternatives = list(self.alternatives.iter().map(name), ", or ");
            paragraph(f, "", &format!("For these arrays, {alternatives} gives the same result."))?;
        }
        Ok(())
    }

    /// What to say of a mismatch between finite arrays that no cause explains.
    pub(super) fn unexplained(&self, cut_short: bool) -> String {
        let mut remark = String::from("No known fault reproduces GOT.");
        if cut_short {
            remark += " The search stopped at its limit, before it had tried them all: compare one \
                 page.";
        }
        let single = Precision::Single.tolerance();
        if self.tolerance < single && self.error <= single {
            remark += " An error of this size is the rounding of single precision. If either \
                       side was computed in it, use a tolerance of 2e-6.";
        }
        remark
    }
}

/// Why two real maps were judged as powers, though nobody said that they are.
pub(super) fn weak_cells_remark(differing: usize, len: usize) -> String {
    format!(
        "{differing} of {len} cells differ far beyond their own rounding, though the strongest \
         cells outweigh them. The error above is that of the amplitudes, if the cells are powers. \
         To judge by the L2 error alone, give {} or {}.",
        VALUES.set_to("power"),
        VALUES.set_to("magnitude")
    )
}

/// Remarks on NaN, Inf and arrays of zeros, for which no causes are searched.
pub(super) fn contents_remarks(got: &CellSummary, want: &CellSummary) -> Vec<String> {
    let not_finite = |name, contents: &CellSummary| {
        let counts = [("NaN", contents.nan_cells), ("Inf", contents.infinite_cells)];
        let held = counts
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(kind, count)| format!("{kind} in {count}"));
        format!("{name} holds {} of its cells.", list(held, " and "))
    };
    let mut remarks = Vec::new();
    if !got.is_finite() {
        let hint = " Memory that was never written, such as padding, often holds them, and a \
                    transform spreads one through its column. So does a dump that is read with \
                    the wrong sample type.";
        remarks.push(not_finite("GOT", got) + if want.is_finite() { hint } else { "" });
    }
    if !want.is_finite() {
        remarks.push(not_finite("WANT", want) + " NaN never matches, and Inf matches only itself.");
    }
    if got.is_zero() && !want.is_zero() {
        remarks.push(
            "GOT is all zeros, as an output that was never written is. In CUDA, a refused launch \
             leaves it so: check cudaGetLastError after each."
                .into(),
        );
    }
    if want.is_zero() {
        remarks.push("WANT is all zeros, so only zeros match it.".into());
    }
    remarks
}

/// A hint for a dump that has twice or half the cells that it should.
pub(super) fn count_remark(got: usize, want: usize, got_is_flat: bool) -> Option<String> {
    let share = [(got == 2 * want, "twice"), (2 * got == want, "half")]
        .into_iter()
        .find(|share| share.0)?
        .1;
    got_is_flat.then(|| {
        format!("GOT has {share} as many cells. If it is a raw dump, check its sample type.")
    })
}

pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Writes an empty line and then `text`, with `indent` before each line after its first.
pub(super) fn paragraph(f: &mut Formatter<'_>, indent: &str, text: &str) -> fmt::Result {
    let text = setting_name::spell(text, setting_name::as_field);
    // A break at a hyphen would split a flag or the name of a cause.
    let options = Options::new(LINE_WIDTH)
        .subsequent_indent(indent)
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    write!(f, "\n\n{}", textwrap::fill(&text, options))
}

/// Displays real and imaginary parts to seven digits, as MATLAB reads them: `1.5-2e-9i`.
pub(crate) struct MatlabNumber(pub [f64; 2]);

impl Display for MatlabNumber {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let part = |value: f64| {
            let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
            let is_plain = rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs());
            if is_plain { format!("{rounded}") } else { format!("{rounded:e}") }
        };
        match self.0 {
            [re, 0.0] => f.write_str(&part(re)),
            [re, im] => {
                write!(f, "{}{}{}i", part(re), if im < 0.0 { '-' } else { '+' }, part(im.abs()))
            }
        }
    }
}
