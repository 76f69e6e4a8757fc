//! `ambfunc radar`

use std::ffi::OsString;

use ambfunc::Result;
use ambfunc::pipeline::{Settings, Task, TaskKind};

use crate::Outcome;
use crate::flags::channels::ChannelFlags;
use crate::flags::products::ProductFlags;
use crate::flags::raw::RawFlags;
use crate::flags::settings::{Scope, SettingFlags};
use crate::output::interruption::{Interruption, Stopping};
use crate::output::products::Names;
use crate::output::streaming::stream;

/// Find the targets in a passive radar's recording or live stream
///
/// Give the largest Doppler shift and range to search. The other settings are chosen for you, and
/// are printed as flags of caf. Give any of those flags to override a choice. If no output is
/// named, the targets go to standard output. Ctrl-C ends the run and keeps every finished frame.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    mut_arg("max_doppler", |flag| flag.required(true)),
    mut_arg("max_range", |flag| flag.required(true)),
    mut_arg("plot", |flag| flag.help(
        "Draw the newest frame in dB over its noise, or every frame for a .gif"
    )),
    mut_args(super::short_help(
        "detections plot history max_doppler max_range sample_rate carrier tune bandwidth \
         format num_channels"
    )),
    after_help = "\
Examples:
  ambfunc radar scene.sigmf-meta --max-doppler 300 --max-range 60k --history history.png
  ambfunc radar fm.sigmf-meta --max-doppler 200 --max-range 150k --tune 300k --bandwidth 200k
  radio | ambfunc radar - --format ci16 --num-channels 2 --sample-rate 2.048M --carrier 222M \\
      --max-doppler 300 --max-range 60k --json-lines - --plot latest.png"
)]
pub struct Arguments {
    #[command(flatten)]
    signals: ChannelFlags,
    #[command(flatten)]
    products: ProductFlags,
    /// Draw all detections, coloured by time
    #[arg(long, value_name = "PNG")]
    history: Option<OsString>,
    /// Write a line of JSON for each frame, with its targets, noise and time
    #[arg(long, value_name = "FILE|-")]
    json_lines: Option<OsString>,
    #[command(flatten)]
    settings: SettingFlags<Self>,
    #[command(flatten)]
    raw: RawFlags,
}

impl Scope for Arguments {
    const TASK: TaskKind = TaskKind::Caf;

    fn defaults() -> Settings {
        Settings::radar_preset()
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { signals, products: flags, history, json_lines, settings, raw } = arguments;
    let mut names = Names { history, json_lines, is_live: true, ..flags.names() };
    if names.all().next().is_none() {
        names.detections = Some("-".into());
    }
    names.refuse_replacing(&settings.with_files(&signals.inputs))?;
    let interruption = Interruption::listen(Stopping::Keeps)?;
    let settings = settings.settings();
    let channels = signals.open_for_radar(&raw, &settings)?;
    stream(Task::Caf, &settings, &channels, &names, &flags, &interruption)
}
