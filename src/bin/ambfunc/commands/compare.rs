//! `ambfunc compare`

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;

use ambfunc::io::output::refuse_overwriting;
use ambfunc::{AnyArray, Error, ErrorKind, Result, Unit, golden};
use serde::Serialize;

use crate::Outcome;
use crate::flags::matching::Port;
use crate::flags::raw::RawFlags;
use crate::output::picture::{AxisUnit, Figure, LevelScale, PictureAxis, PictureCount, Pictures};
use crate::output::print;

/// Compare two arrays, and say why they differ
///
/// Two files of several variables are compared by name, with a line for each.
/// Exits with 0 if they match and with 1 if they do not.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ambfunc compare dump.bin workspace.mat:amb --format cf32
  ambfunc compare port.npy all.mat:rdm -- range-doppler all.mat:beat")]
pub struct Arguments {
    /// The result to judge. A flat one takes WANT's shape, column-major
    got: OsString,
    /// The expected result
    want: OsString,
    /// caf, doppler, range-doppler or exact, with its inputs and any flags that WANT is known to
    /// have. The calls of both arrays are then found, and their differences named
    #[arg(last = true, value_name = "COMMAND INPUTS [FLAGS]", conflicts_with = "plot")]
    command: Vec<OsString>,
    /// The largest relative L2 error that matches [default: 2e-6 if either is single, else 1e-13]
    #[arg(long, value_name = "X", value_parser = tolerance, allow_negative_numbers = true)]
    tol: Option<f64>,
    /// What real cells hold. Their amplitudes are then judged [default: the cells as they are]
    #[arg(long, value_name = "UNIT")]
    values: Option<Unit>,
    /// Draw where they differ
    #[arg(long, value_name = "PNG")]
    plot: Option<PathBuf>,
    /// Print the comparison as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    raw: RawFlags,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let valid = text.parse().ok().filter(|tolerance| (0.0..f64::INFINITY).contains(tolerance));
    valid.ok_or("give a finite number that is not negative, such as 1e-5")
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    refuse_overwriting(&[&arguments.got, &arguments.want], arguments.plot.as_slice())?;
    let values = arguments.values.unwrap_or_default();
    if !arguments.command.is_empty() {
        return with_inputs(arguments, values);
    }
    let by_name =
        golden::compare_workspaces(&arguments.got, &arguments.want, values, arguments.tol)?;
    if let Some(comparison) = by_name {
        if arguments.plot.is_some() {
            let message = "--plot draws one pair of arrays: add :NAME to both files";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        return report(&comparison, comparison.matches(), arguments.json);
    }
    let pictures =
        arguments.plot.map(|path| Pictures::create(path, PictureCount::One, None)).transpose()?;
    let got = arguments.raw.read(&arguments.got)?;
    let want = arguments.raw.read(&arguments.want)?;
    let comparison = golden::compare_as(&got, &want, values, arguments.tol);
    let comparison = comparison.spelled(crate::flags::spell);
    if let Some(pictures) = pictures {
        plot(pictures, &got, &want, &comparison)?;
    }
    report(&comparison, comparison.matches(), arguments.json)
}

/// Hands both arrays to the search of the subcommand that follows `--`.
fn with_inputs(arguments: Arguments, values: Unit) -> Result<Outcome> {
    let Arguments { got, want, command, tol: tolerance, json, raw, .. } = arguments;
    if !["caf", "doppler", "range-doppler", "exact"].iter().any(|name| command[0] == *name) {
        let message = "after -- give caf, doppler, range-doppler or exact, and then its inputs";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let port = Port { got: raw.read(&got)?, want: raw.read(&want)?, values, tolerance, json };
    let words = ["ambfunc".into()].into_iter().chain(command).chain(["--match".into(), want]);
    let mut command = crate::parse(words)?;
    command.matching().expect("those four can search").port = Some(Box::new(port));
    crate::run(command)
}

fn report(comparison: &(impl Display + Serialize), matches: bool, json: bool) -> Result<Outcome> {
    if json { print::json(comparison) } else { print::result(comparison) }?;
    Ok(if matches { Outcome::Done } else { Outcome::Mismatch })
}

/// Draws the difference on the page of the worst cell, and marks that cell.
fn plot(
    mut pictures: Pictures,
    got: &AnyArray,
    want: &AnyArray,
    comparison: &golden::Comparison,
) -> Result<()> {
    let Some(difference) = comparison.difference_db(got, want).filter(|page| !page.is_empty())
    else {
        print::warning("there is no picture, since the arrays have no cells to pair");
        return Ok(());
    };
    let (marks, page) = match comparison.worst_cell() {
        Some([row, column, page @ ..]) => (vec![(*row, *column)], page),
        _ => (Vec::new(), &[][..]),
    };
    let page = if page.is_empty() { String::new() } else { format!(", page {page:?}") };
    let title = &format!(
        "|GOT − WANT| over the peak of WANT{page}; relative L2 error {:.2e}",
        comparison.error()
    );
    let axis = |quantity| PictureAxis { quantity, unit: AxisUnit::Index, first: 0.0, step: 1.0 };
    let [across, up] = ["Column", "Row"].map(axis);
    let figure = Figure { title, across, up, levels: LevelScale::Absolute, marks: &marks };
    pictures.draw(&figure, difference.view())?;
    pictures.commit().map(drop)
}
