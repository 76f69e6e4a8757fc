//! `ambfunc range-doppler`

use std::ffi::{OsStr, OsString};

use ambfunc::Result;
use ambfunc::io::{ReadOptions, Recording, Sampled};
use ambfunc::pipeline::{Dim, Settings, Task, TaskKind};

use crate::Outcome;
use crate::flags::matching::MatchFlags;
use crate::flags::products::ProductFlags;
use crate::flags::raw::RawFlags;
use crate::flags::settings::{Scope, SettingFlags};
use crate::output::print;

/// Compute the map of a pulse-Doppler or an FMCW radar: range down, and Doppler across
///
/// Each pulse is correlated with the replica, or without one transformed. The map is then
/// fftshift(fft(y .* window.', nfft, 2), 2). Range is the distance from the radar.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    mut_args(super::short_help(
        "replica output detections plot config dims sample_rate carrier prf sweep_slope \
         range_window mti window sum format"
    )),
    after_help = "\
Examples:
  ambfunc range-doppler echo.mat --replica chirp.mat --mti 2 --window hann -o map.mat
  ambfunc range-doppler beat.npy --range-window hann --sample-rate 2.5M --sweep-slope 6e13 \\
      --prf 5435 --carrier 77G --plot map.png --detections targets.csv
  ambfunc range-doppler adc_data.bin --config radar.cfg --window hann --range-window hann \\
      --detections points.csv"
)]
pub struct Arguments {
    /// Samples × pulses × frames, a cube with the axes of --dims, or a recording to cut into frames
    echo: OsString,
    /// The pulse that was sent. Without it the radar is FMCW
    #[arg(long, value_name = "FILE")]
    replica: Option<OsString>,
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
    const TASK: TaskKind = TaskKind::RangeDoppler;
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { echo: name, replica: replica_name, products, matching, settings, raw } =
        arguments;
    if !matching.is_asked() {
        products.keep_off(&settings.with_files([&name].into_iter().chain(&replica_name)))?;
    }
    // A shape and channels are the echo's alone.
    let mut options = raw.options();
    (options.shape, options.num_channels) = (None, None);
    let replica = replica_name.as_ref().map(|name| Sampled::read(name, &options)).transpose()?;
    replica.iter().flat_map(|replica| &replica.warnings).for_each(print::file_warning);
    let task = Task::RangeDoppler { replica: replica.as_ref().map(|pulse| (&pulse.array).into()) };
    let mut named: Vec<_> = replica_name.iter().zip(&replica).collect();

    let mut only_shape = ReadOptions::default();
    only_shape.shape = raw.options().shape;
    match only_shape.check_used(&[&name]) {
        Ok(()) => options.shape = only_shape.shape,
        // Beside an echo with a header, a shape is that of the map to match.
        Err(_) if matching.is_asked() => {}
        Err(unused) => return Err(unused),
    }
    options.num_channels = raw.options().num_channels;
    let (given, options) = with_frames_of_raw_file(&name, settings.settings(), options)?;
    if given.pulses.is_some() || given.frame_shape.is_some() {
        let recording = Recording::open(&name, &options)?;
        let echo_rate = (&*name.to_string_lossy(), recording.sample_rate());
        let rates =
            [echo_rate, ("the replica", replica.as_ref().and_then(|pulse| pulse.sample_rate))];
        let channels = || (0..recording.channels()).map(|index| recording.channel(index)).collect();
        let given = given.with_stated_rate(&rates)?;
        if matching.is_asked() {
            return matching.search_channels(task, &given, channels, &raw);
        }
        return products.stream(task, &given, channels);
    }
    let echo = Sampled::read(&name, &options)?;
    echo.warnings.iter().for_each(print::file_warning);
    named.insert(0, (&name, &echo));
    let settings = settings.or_those_of(&named)?;
    if matching.is_asked() {
        return matching.search(task, &settings, &[echo.array], &raw);
    }
    products.run(task, &settings, &[(&echo.array).into()], &name)
}

/// A .cfg, or a shape without the axis of frames, is that of one frame. The file then streams.
fn with_frames_of_raw_file(
    name: &OsStr,
    mut settings: Settings,
    mut options: ReadOptions,
) -> Result<(Settings, ReadOptions)> {
    if let Some(config) = settings.config.as_ref().filter(|_| options.format.is_some()) {
        // A raw capture streams, even if flags name its axes or their lengths.
        let lens = config.layout(options.format)?.1.map(|(_, len)| len).to_vec();
        let shape = options.shape.take().unwrap_or(lens);
        settings.frame_shape.get_or_insert(shape);
    }
    let frames_axis = settings.dims.clone().unwrap_or_default().position(Dim::Frames);
    let is_one_frame = |shape: &mut Vec<_>| frames_axis.is_none_or(|axis| axis == shape.len());
    if settings.pulse_len.is_none() && settings.frame_shape.is_none() {
        settings.frame_shape = options.shape.take_if(is_one_frame);
    }
    let settings = settings.configured(options.format)?;
    if let Some(config) = settings.config.as_ref().filter(|_| settings.frame_shape.is_some()) {
        options.format = config.format_of(name, options.format)?;
    }
    Ok((settings, options))
}
