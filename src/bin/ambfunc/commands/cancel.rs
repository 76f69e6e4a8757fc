//! `ambfunc cancel`

use std::ffi::OsString;
use std::ops::ControlFlow;

use ambfunc::io::output::SignalOutput;
use ambfunc::pipeline::{Group, Job, Keyword, Outputs, Task, TaskKind};
use ambfunc::{Error, Result};

use crate::Outcome;
use crate::flags::channels::ChannelFlags;
use crate::flags::raw::RawFlags;
use crate::flags::settings::{Scope, SettingFlags};
use crate::flags::{self, JsonFlag};
use crate::output::print;
use crate::output::summary::JobSummary;

/// Remove the direct signal and clutter from a surveillance signal
///
/// It subtracts the least-squares fit by delayed copies of the reference. The whole recording is
/// one frame.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    mut_arg("cancel", |taps| taps.required(true)),
    mut_args(super::short_help("output cancel cancel_batches format num_channels")),
    after_help = "Example:\n  ambfunc cancel ref.npy surv.npy --taps 64 --batches 8 -o clean.npy"
)]
pub struct Arguments {
    #[command(flatten)]
    signals: ChannelFlags,
    /// The cleaned signal: a .npy, .mat or .npz, or a .sigmf-meta, which keeps the sample rate,
    /// the carrier and the time
    #[arg(short, long, value_name = "CLEAN")]
    output: OsString,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    settings: SettingFlags<Self>,
    #[command(flatten)]
    raw: RawFlags,
}

impl Scope for Arguments {
    const TASK: TaskKind = TaskKind::Cancel;

    fn offers(keyword: &Keyword) -> bool {
        keyword.group != Group::Framing
    }
}

/// This subcommand has shorter names for the settings of cancellation.
fn spell(field: &str, value: Option<&str>) -> String {
    flags::spell(TaskKind::Cancel.name_of(field), value)
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { signals, output, json, settings, raw } = arguments;
    let output = SignalOutput::create(&output, &signals.inputs)?;
    let (settings, channels) = (settings.settings(), signals.open(&raw)?);
    let (mut cleaned, mut warnings) = (None, Vec::new());
    let job = Job::new(Task::Cancel, &settings, Outputs::default(), &channels);
    let report = job.and_then(|job| {
        job.run(|whole| {
            (cleaned, warnings) = (whole.cleaned, whole.report.warnings);
            Ok(ControlFlow::Continue(()))
        })
    });
    let report = report.map_err(|error| Error::new(error.kind(), error.spelled(spell)))?;
    warnings.iter().for_each(|warning| print::warning(warning.spelled(spell)));
    let cleaned = cleaned.expect("the recording is one frame");
    let written = output.write(&cleaned, &channels, [settings.sample_rate, settings.carrier])?;
    JobSummary::spelled(report, None, written, spell).print(&json)
}
