//! The `ambfunc` command. Each subcommand translates its arguments for the library and prints.

mod commands;
mod flags;
mod output;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::*;
use output::print;

/// A radar's cross-ambiguity function (range-Doppler map) with MATLAB's numbers, on CUDA or the CPU
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Arguments),
    Radar(radar::Arguments),
    Caf(caf::Arguments),
    Doppler(doppler::Arguments),
    RangeDoppler(range_doppler::Arguments),
    Exact(exact::Arguments),
    Cancel(cancel::Arguments),
    Detect(detect::Arguments),
    Plot(plot::Arguments),
    Compare(compare::Arguments),
    Simulate(simulate::Arguments),
    Fft(fft::Arguments),
    Xcorr(xcorr::Arguments),
    Ambgfun(ambgfun::Arguments),
    Window(window::Arguments),
    Convert(convert::Arguments),
    Info(info::Arguments),
    Devices(devices::Arguments),
    Completions(completions::Arguments),
}

impl Command {
    /// The flags of the search for a saved map, if it has them.
    fn matching(&mut self) -> Option<&mut flags::matching::MatchFlags> {
        match self {
            Self::Caf(arguments) => Some(&mut arguments.matching),
            Self::Doppler(arguments) => Some(&mut arguments.matching),
            Self::RangeDoppler(arguments) => Some(&mut arguments.matching),
            Self::Exact(arguments) => Some(&mut arguments.matching),
            _ => None,
        }
    }
}

/// How a subcommand that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done,
    /// A comparison or a check failed.
    Mismatch,
}

/// Names the input in an error about an array, which the library knows only as numbers.
fn about(input: &std::ffi::OsStr) -> impl Fn(ambfunc::Error) -> ambfunc::Error {
    move |error| error.about(input.display())
}

fn run(command: Command) -> ambfunc::Result<Outcome> {
    match command {
        Command::Caf(arguments) => caf::run(arguments),
        Command::Radar(arguments) => radar::run(arguments),
        Command::Completions(arguments) => completions::run(arguments),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Doppler(arguments) => doppler::run(arguments),
        Command::RangeDoppler(arguments) => range_doppler::run(arguments),
        Command::Exact(arguments) => exact::run(arguments),
        Command::Cancel(arguments) => cancel::run(arguments),
        Command::Detect(arguments) => detect::run(arguments),
        Command::Plot(arguments) => plot::run(arguments),
        Command::Devices(arguments) => devices::run(arguments),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Simulate(arguments) => simulate::run(arguments),
        Command::Fft(arguments) => fft::run(arguments),
        Command::Xcorr(arguments) => xcorr::run(arguments),
        Command::Ambgfun(arguments) => ambgfun::run(arguments),
        Command::Window(arguments) => window::run(arguments),
        Command::Convert(arguments) => convert::run(arguments),
        Command::Info(arguments) => info::run(arguments),
    }
}

/// The subcommand that these words ask for. It ends the program if they are wrong.
fn parse(words: impl IntoIterator<Item = OsString>) -> ambfunc::Result<Command> {
    let mut program = Arguments::command();
    let matches = program.try_get_matches_from_mut(words).unwrap_or_else(|error| error.exit());
    let mut arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    flags::raw::refuse_unused(&Arguments::command(), &matches)?;
    if let Some((flags, (name, typed))) = arguments.command.matching().zip(matches.subcommand()) {
        flags.note_call(program.find_subcommand(name).expect("it has been parsed"), typed);
    }
    Ok(arguments.command)
}

fn main() -> ExitCode {
    let outcome = parse(std::env::args_os())
        .and_then(|command| output::interruption::install().and_then(|()| run(command)));
    match outcome {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::Mismatch) => ExitCode::from(1),
        Err(error) => {
            print::error(error.spelled(flags::spell));
            ExitCode::from(2)
        }
    }
}
