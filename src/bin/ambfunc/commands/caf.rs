//! `ambfunc caf`

use std::ffi::OsString;

use ambfunc::Result;
use ambfunc::pipeline::{Task, TaskKind};

use crate::Outcome;
use crate::flags::channels::ChannelFlags;
use crate::flags::matching::MatchFlags;
use crate::flags::products::ProductFlags;
use crate::flags::raw::RawFlags;
use crate::flags::settings::{Scope, SettingFlags};
use crate::output::interruption::{Interruption, Stopping};
use crate::output::products::Names;
use crate::output::streaming::stream;

/// Compute the range-Doppler map of a reference and a surveillance signal
///
/// Each of the first Nblock-1 blocks of L samples is correlated at Ncell lags, and the map is
/// fftshift(fft(snap_shot, 2^nextpow2(Nblock), 1), 1). Numbers may be typed as 2048000, 2.048e6 or
/// 2.048M.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    mut_args(super::short_help(
        "output detections plot nblock block_len ncell sample_rate max_doppler max_range frames \
         cancel window values device format"
    )),
    after_help = "\
Examples:
  ambfunc caf ref.npy surv.npy --nblock 1014 --ncell 256 -o map.npy --check
  ambfunc caf scene.sigmf-meta --max-doppler 200 --max-range 30k --plot map.png
  ambfunc caf ref.cu8 surv.cu8 --sample-rate 2.048M --align --frames all \\
      --cancel 64 --window hann --detections targets.csv"
)]
pub struct Arguments {
    #[command(flatten)]
    signals: ChannelFlags,
    #[command(flatten)]
    products: ProductFlags,
    #[command(flatten)]
    pub matching: MatchFlags,
    /// Write the snapshot matrix
    #[arg(long, value_name = "FILE", conflicts_with = "match")]
    snapshots: Option<OsString>,
    #[command(flatten)]
    settings: SettingFlags<Self>,
    #[command(flatten)]
    raw: RawFlags,
}

impl Scope for Arguments {
    const TASK: TaskKind = TaskKind::Caf;
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { signals, products: flags, matching, snapshots, settings, raw } = arguments;
    if matching.is_asked() {
        return matching.search_channels(
            Task::Caf,
            &settings.settings(),
            || signals.open(&raw),
            &raw,
        );
    }
    let names = Names { snapshots, ..flags.names() };
    names.refuse_replacing(&settings.with_files(&signals.inputs))?;
    let interruption = Interruption::listen(Stopping::Discards)?;
    stream(Task::Caf, &settings.settings(), &signals.open(&raw)?, &names, &flags, &interruption)
}
