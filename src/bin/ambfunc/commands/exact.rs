//! `ambfunc exact`

use ambfunc::Result;
use ambfunc::pipeline::{Task, TaskKind};

use crate::Outcome;
use crate::flags::channels::ChannelFlags;
use crate::flags::matching::MatchFlags;
use crate::flags::products::ProductFlags;
use crate::flags::raw::RawFlags;
use crate::flags::settings::{Scope, SettingFlags};

/// Compute the cross-ambiguity function at your own Doppler shifts, with no blocks
///
/// map(i,k) is the sum of surv(n+k)·conj(ref(n))·exp(-j2π·f(i)·n/fs) over the whole reference.
/// Two matrices of samples × frames give a page for each frame. For acquisition, give a code in
/// each column of the reference, and --correlation circular.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    mut_arg("doppler_hz", |shifts| shifts.required_unless_present("match")),
    mut_arg("correlation", |kind| {
        kind.help("linear, the default, or circular").hide_possible_values(true)
    }),
    mut_args(super::short_help(
        "output detections plot doppler_hz sample_rate ncell first_lag correlation sum values"
    )),
    after_help = "\
Examples:
  ambfunc exact ref.npy surv.npy --sample-rate 2.048M --doppler-hz -500:0.5:500 -o map.npy
  ambfunc exact code.mat gps.mat --sample-rate 4.092M --doppler-hz shifts.mat --ncell 4092 \\
      --correlation circular --plot search.png"
)]
pub struct Arguments {
    #[command(flatten)]
    signals: ChannelFlags,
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
    const TASK: TaskKind = TaskKind::Exact;
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { signals, products, matching, settings, raw } = arguments;
    if !matching.is_asked() {
        products.keep_off(&settings.with_files(&signals.inputs))?;
    }
    if settings.settings().frame_len.is_some() && !matching.is_asked() {
        return products.stream(Task::Exact, &settings.settings(), || signals.open(&raw));
    }
    let [reference, surveillance] = signals.read_whole(&raw)?;
    let inputs = [(&reference.array).into(), (&surveillance.array).into()];
    let source = signals.inputs.join(" and ".as_ref());
    let named: Vec<_> = signals.inputs.iter().cycle().zip([&reference, &surveillance]).collect();
    let settings = settings.or_those_of(&named)?;
    if matching.is_asked() {
        let inputs = [reference.array, surveillance.array];
        return matching.search(Task::Exact, &settings, &inputs, &raw);
    }
    products.run(Task::Exact, &settings, &inputs, &source)
}
