//! `ambfunc fft`

use std::ffi::OsString;

use ambfunc::Result;
use ambfunc::internal::{Call, FftKind};

use crate::Outcome;
use crate::flags::function::FunctionFlags;
use crate::flags::number;

/// MATLAB's fft or ifft, along any dimension of an array
#[derive(clap::Args)]
#[command(
    mut_args(super::short_help("output n dim inverse fftshift values")),
    after_help = "\
Examples:
  ambfunc fft snap_shot.npy -n 1024 --dim 1 --fftshift -o amb.npy
  ambfunc fft workspace.mat:spectrum --inverse --symmetric -o signal.mat"
)]
pub struct Arguments {
    /// FILE, FILE:VARIABLE, FILE:CHANNEL or REAL+IMAG
    #[arg(value_name = "IN")]
    input: OsString,
    /// The .npy, .npz or .mat to write
    #[arg(short, long, value_name = "OUT")]
    output: OsString,
    /// Pad with zeros, or truncate, to this many points
    #[arg(short, value_parser = number::count)]
    n: Option<usize>,
    /// The dimension to transform, counted from 1. The default is the first whose length is not 1
    #[arg(long, value_name = "D", value_parser = number::count)]
    dim: Option<usize>,
    /// Compute ifft, which is scaled by 1/N
    #[arg(long)]
    inverse: bool,
    /// Mirror the first half of the spectrum, so that the inverse is real
    #[arg(long, requires = "inverse")]
    symmetric: bool,
    /// Apply fftshift to the result, along the transformed dimension only
    #[arg(long)]
    fftshift: bool,
    #[command(flatten)]
    flags: FunctionFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { input, output, n, dim, inverse, symmetric, fftshift, flags } = arguments;
    let kind = match (inverse, symmetric) {
        (false, _) => FftKind::Forward,
        (true, false) => FftKind::Inverse,
        (true, true) => FftKind::SymmetricInverse,
    };
    let inputs = flags.read(&input, None, &[&output])?;
    let call = Call::fft((&inputs.x).into(), n, dim, kind, fftshift, flags.precision())
        .map_err(|error| error.about(&inputs.names))?;
    let writer = flags.create(&output, &call)?;
    let (result, mut summary) = flags.run(&call, &inputs)?;
    flags.stage(writer, &call, result, &mut summary)?.commit()?;
    flags.print(&summary)
}
