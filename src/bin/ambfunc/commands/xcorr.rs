//! `ambfunc xcorr`

use std::ffi::OsString;

use ambfunc::internal::{Call, Dense};
use ambfunc::matlab::Scale;
use ambfunc::{Error, ErrorKind, Result};
use serde_json::json;

use crate::Outcome;
use crate::flags::function::FunctionFlags;
use crate::flags::number;

/// MATLAB's xcorr: R(m) = sum of x(n+m)·conj(y(n)), for m from -maxlag to maxlag
#[derive(clap::Args)]
#[command(
    mut_args(super::short_help("output maxlag scale values")),
    after_help = "\
Examples:
  ambfunc xcorr surveillance.npy reference.npy --maxlag 500 -o r.npy
  ambfunc xcorr code.mat --scale normalized --values db -o sidelobes.npy"
)]
pub struct Arguments {
    /// A vector, or without Y a matrix, whose every pair of columns is correlated
    x: OsString,
    /// A vector. The default is X
    y: Option<OsString>,
    /// The .npy, .npz or .mat to write. The last two also get the variable lag
    #[arg(short, long, value_name = "OUT")]
    output: OsString,
    /// The largest lag. The default is one less than the longer length, N
    #[arg(long, value_name = "N", value_parser = number::count)]
    maxlag: Option<usize>,
    /// How the sums are scaled
    #[arg(long, default_value = "none")]
    scale: Scale,
    #[command(flatten)]
    flags: FunctionFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { x, y, output, maxlag, scale, flags } = arguments;
    let inputs = flags.read(&x, y.as_ref(), &[&output])?;
    if let [Some(first), Some(second)] = inputs.sample_rates
        && first != second
    {
        let message = format!("they are sampled at {first} Hz and at {second} Hz: resample one");
        return Err(Error::new(ErrorKind::InvalidInput, message).about(&inputs.names));
    }
    let x = Dense::from(&inputs.x);
    let y = inputs.y.as_ref().map(Dense::from);
    let call = Call::xcorr(x, y, maxlag, scale, flags.precision())
        .map_err(|error| error.about(&inputs.names))?;
    let writer = flags.create(&output, &call)?;
    let (result, mut summary) = flags.run(&call, &inputs)?;

    let lag_count = call.axes()[0].1.len();
    let maxlag = lag_count as i64 / 2;
    summary.add("maxlag", json!(maxlag), format!("lags from {} to {maxlag}", -maxlag));
    let is_one_pair = call.shape().iter().product::<usize>() == lag_count;
    if is_one_pair && let Some((index, magnitude)) = Call::peak(&result) {
        let lag = index as i64 - maxlag;
        summary.add(
            "peak",
            json!({ "index": index, "lag": lag, "magnitude": magnitude }),
            format!("peak of {magnitude:.4e} at lag {lag}, MATLAB's ({})", index + 1),
        );
    }
    flags.stage(writer, &call, result, &mut summary)?.commit()?;
    flags.print(&summary)
}
