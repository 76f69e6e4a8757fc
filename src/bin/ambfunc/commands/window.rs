//! `ambfunc window`

use std::ffi::OsString;

use ambfunc::io::output::try_array_name;
use ambfunc::{Precision, Result, Window, internal, io};
use serde_json::json;

use crate::Outcome;
use crate::flags::number;
use crate::output::print;

/// Write one of MATLAB's windows, as an N×1 column
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ambfunc window kaiser,5 1013 -o weights.npy")]
pub struct Arguments {
    /// rectwin, hann, hanning, hamming, blackman, blackmanharris, nuttallwin, flattopwin, bartlett,
    /// kaiser,BETA, chebwin,DB, taylorwin,NBAR,SLL, tukeywin,RATIO or gausswin,ALPHA. Add
    /// ,periodic for the periodic form
    #[arg(value_name = "W")]
    window: Window,
    /// The number of points
    #[arg(value_parser = number::count)]
    n: usize,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: OsString,
    /// Make the periodic window, in place of the symmetric one
    #[arg(long)]
    periodic: bool,
    /// The type of the weights
    #[arg(long, default_value = "double")]
    precision: Precision,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { window, n, output, periodic, precision, json } = arguments;
    try_array_name(&output)?;
    let periodic = periodic || window.is_periodic();
    let window = window.to_symmetric();
    let weights = if periodic { window.periodic(n) } else { window.symmetric(n) }?;
    io::write(&output, &internal::weights_as_column(&weights, precision)?)?;
    if json {
        print::json(&json!({ "shape": [n, 1], "window": window, "periodic": periodic }))?;
    } else {
        let form = if periodic { "periodic" } else { "symmetric" };
        print::result(format_args!("{}: {n}×1, {form} {window}", output.display()))?;
    }
    Ok(Outcome::Done)
}
