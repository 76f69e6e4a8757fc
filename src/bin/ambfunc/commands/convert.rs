//! `ambfunc convert`

use std::ffi::OsString;

use ambfunc::{Order, Result, io};
use serde_json::json;

use crate::Outcome;
use crate::flags::raw::RawFlags;
use crate::output::print;

/// Copy an array or a recording into a .npy, .npz, .mat or .h5
///
/// An array keeps its shape, class and values, and a map its axes and unit. A recording becomes a
/// vector, or a matrix with a column for each channel, and its integers become floats within ±1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ambfunc convert workspace.mat:rx.ref -o reference.npy
  ambfunc convert real.npy+imag.npy -o signals.mat:snap_shot
  ambfunc convert dump.bin --format cf32 --shape 1024,256 -o map.mat
  ambfunc convert printed.txt:0+printed.txt:1 -o signal.npy
  ambfunc convert capture.wav:1 -o surveillance.npy")]
pub struct Arguments {
    /// FILE, FILE:VARIABLE, FILE:CHANNEL, REAL+IMAG, or - for standard input
    #[arg(value_name = "IN")]
    input: OsString,
    /// The file to write. Its variable is named after it, or by OUT.mat:NAME
    #[arg(short, long, value_name = "OUT")]
    output: OsString,
    /// The storage order of a .npy or .npz
    #[arg(long, default_value = "f")]
    order: Order,
    /// Exchanges the real and the imaginary parts of a complex input
    #[arg(long)]
    swap_iq: bool,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    raw: RawFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let converted = io::convert(
        &arguments.input,
        &arguments.output,
        &arguments.raw.options(),
        arguments.order,
        arguments.swap_iq,
    )?;
    converted.warnings.iter().for_each(print::warning);
    let path = converted.path.display();
    let element = converted.element;
    if arguments.json {
        print::json(&json!({
            "output": path.to_string(),
            "shape": converted.shape,
            "class": element.scalar.class(),
            "complex": element.complex,
            "sample_rate": converted.sample_rate,
            "warnings": converted.warnings,
        }))?;
    } else {
        let mut shape = converted.shape.clone();
        shape.resize(shape.len().max(2), 1);
        let shape = print::shape(&shape);
        let rate =
            converted.sample_rate.map(|rate| format!(", sampled at {rate} Hz")).unwrap_or_default();
        print::result(format_args!("wrote {path}: {shape} {element}{rate}"))?;
    }
    Ok(Outcome::Done)
}
