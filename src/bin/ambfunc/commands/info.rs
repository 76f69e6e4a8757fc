//! `ambfunc info`

use std::ffi::OsString;

use ambfunc::Result;
use ambfunc::io::{ArrayOutline, Contents, outline};

use crate::Outcome;
use crate::flags::raw::RawFlags;
use crate::output::print;

/// Say what a file holds: an array, variables, or a recording's channels and sample rate
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ambfunc info workspace.mat
  ambfunc info capture.sigmf-meta --json
  ambfunc info capture.bin --format ci16 --num-channels 2")]
pub struct Arguments {
    /// An array file or a recording
    file: OsString,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    raw: RawFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let outline = outline(&arguments.file, &arguments.raw.options())?;
    outline.warnings.iter().for_each(print::warning);
    if arguments.json {
        print::json(&outline)?;
    } else {
        let heading = format!("{}: {}", arguments.file.display(), outline.format);
        print::result([vec![heading], table(&rows(&outline.contents))].concat().join("\n"))?;
    }
    Ok(Outcome::Done)
}

fn rows(contents: &Contents) -> Vec<Vec<String>> {
    let row = |label: &str, value: String| vec![label.into(), value];
    match *contents {
        Contents::Array { ref array, order } => {
            let order =
                order.map(|letter| if letter == 'f' { "column-major" } else { "row-major" });
            let mut rows =
                vec![row("shape", shape(array)), row("type", element(&array.class, array.complex))];
            rows.extend(order.map(|order| row("order", order.into())));
            rows
        }
        Contents::Variables { ref variables } => {
            let name = |variable: &ArrayOutline| variable.name.clone().unwrap_or_default();
            let row = |variable| {
                vec![name(variable), shape(variable), element(&variable.class, variable.complex)]
            };
            variables.iter().map(row).collect()
        }
        Contents::Recording {
            channels,
            samples,
            class,
            complex,
            sample_rate,
            carrier_hz,
            duration_s,
            ref start_time,
        } => {
            let known = |value: Option<String>| value.unwrap_or("unknown".into());
            let mut rows = vec![
                row("channels", channels.to_string()),
                row("samples", known(samples.map(|samples| samples.to_string()))),
                row("type", element(class, complex)),
                row("sample rate", known(sample_rate.map(frequency))),
                row("carrier", known(carrier_hz.map(frequency))),
                row("duration", known(duration_s.map(|seconds| format!("{} s", seconds as f32)))),
            ];
            rows.extend(start_time.clone().map(|time| row("start", time)));
            rows
        }
    }
}

fn shape(array: &ArrayOutline) -> String {
    match array.shape.as_deref() {
        None => String::new(),
        Some([]) => "scalar".into(),
        Some(shape) => print::shape(shape),
    }
}

fn element(class: &str, complex: bool) -> String {
    if complex { format!("complex {class}") } else { class.into() }
}

fn frequency(hertz: f64) -> String {
    let units = [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")];
    let (size, unit) = units.into_iter().find(|&(size, _)| hertz >= size).unwrap_or((1.0, "Hz"));
    format!("{} {unit}", hertz / size)
}

/// Indented lines whose cells line up.
fn table(rows: &[Vec<String>]) -> Vec<String> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        cells.trim_end().into()
    };
    rows.iter().map(line).collect()
}
