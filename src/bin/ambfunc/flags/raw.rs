//! The flags that describe a file with no header.

use std::ffi::OsStr;
use std::path::Path;

use ambfunc::io::{self, ReadOptions, SampleFormat};
use ambfunc::{AnyArray, Result};

use clap::{ArgMatches, Command, FromArgMatches};

use crate::output::print;

#[derive(clap::Args)]
#[command(next_help_heading = "Files with no header")]
pub struct RawFlags {
    /// The sample type, by its SigMF name: cf32, cf64, ci16, cu8, rf32_be..., or TI's dca1000 or
    /// dca1000-4. It overrides SigMF metadata,
    /// and a real type makes a WAV's audio channels real signals
    #[arg(long, value_name = "T")]
    format: Option<SampleFormat>,
    /// The column-major shape of a raw file, such as 256,128. For range-doppler it may be one
    /// frame's, with a length for each axis of --dims
    #[arg(long, value_name = "R,C", value_delimiter = ',')]
    #[arg(value_parser = crate::flags::number::count, conflicts_with = "num_channels")]
    shape: Option<Vec<usize>>,
    /// How many channels are interleaved sample by sample. It overrides SigMF metadata
    #[arg(long, value_name = "N")]
    num_channels: Option<usize>,
}

/// Refuses these flags where none of the files that the subcommand was given would use them.
pub fn refuse_unused(command: &Command, matches: &ArgMatches) -> Result<()> {
    let Some((name, matches)) = matches.subcommand() else { return Ok(()) };
    let arguments = || command.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
    if !arguments().any(|argument| argument.get_id() == "num_channels") {
        return Ok(());
    }
    let options = RawFlags::from_arg_matches(matches).expect("they have been parsed").options();
    let mut inputs = Vec::new();
    for argument in arguments() {
        let values = matches.get_raw(argument.get_id().as_str()).into_iter().flatten();
        // A flag's value may name a file too, such as one of weights.
        inputs
            .extend(values.filter(|value| argument.is_positional() || Path::new(value).is_file()));
    }
    options.check_used(&inputs)
}

impl RawFlags {
    pub fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.format = self.format;
        options.shape = self.shape.clone();
        options.num_channels = self.num_channels;
        options
    }

    /// Reads an input whole, and prints its warnings.
    pub fn read(&self, name: impl AsRef<OsStr>) -> Result<AnyArray> {
        io::read_and_warn(name, &self.options(), print::file_warning)
    }
}
