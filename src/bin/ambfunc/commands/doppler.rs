//! `ambfunc doppler`

use std::ffi::OsString;

use ambfunc::Result;
use ambfunc::pipeline::{Task, TaskKind};

use crate::Outcome;
use crate::flags::matching::MatchFlags;
use crate::flags::products::ProductFlags;
use crate::flags::raw::RawFlags;
use crate::flags::settings::{Scope, SettingFlags};

/// Transform a snapshot matrix: fftshift(fft(snap_shot, 2^nextpow2(Nblock), 1), 1)
///
/// By default the matrix has Nblock-1 rows, and may have pages on a third axis.
#[derive(clap::Args)]
#[command(
    mut_arg("nblock", |nblock| nblock.help("Take nfft from this Nblock [default: from the rows]")),
    mut_args(super::short_help("output plot nblock rows doppler_dim nfft window values check")),
    after_help = "\
Examples:
  ambfunc doppler workspace.mat:snap_shot -o amb.mat --check
  ambfunc doppler real.npy+imag.npy --window chebwin,80 --values db -o map.npy"
)]
pub struct Arguments {
    /// FILE, FILE:VARIABLE or REAL+IMAG
    #[arg(value_name = "SNAP")]
    input: OsString,
    #[command(flatten)]
    products: ProductFlags,
    #[command(flatten)]
    pub matching: MatchFlags,
    #[command(flatten)]
    settings: SettingFlags<Self>,
    #[command(flatten)]
    raw: RawFlags,
}

impl Scope for Arguments {
    const TASK: TaskKind = TaskKind::Doppler;
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { input, products, matching, settings, raw } = arguments;
    if !matching.is_asked() {
        products.keep_off(&settings.with_files([&input]))?;
    }
    let snapshots = raw.read(&input)?;
    if matching.is_asked() {
        return matching.search(Task::Doppler, &settings.settings(), &[snapshots], &raw);
    }
    products.run(Task::Doppler, &settings.settings(), &[(&snapshots).into()], &input)
}
