//! `ambfunc simulate`

mod fmcw;
mod passive;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use ambfunc::io::output::StagedFile;
use ambfunc::ndarray::IxDyn;
use ambfunc::scene::Antenna;
use ambfunc::{Error, ErrorKind, Result, io};
use serde_json::Value;

use crate::Outcome;

const TRUTH: &str = "truth.json";

/// Write a simulated recording, and the truth about it
///
/// It is a passive radar's SigMF recording: channel 0 is the reference, and the others are the
/// surveillance antennas. Levels are powers in dB over the surveillance noise, in one sample.
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    mut_args(super::short_help(
        "output targets seconds transmitter sample_rate carrier moving seed"
    )),
    after_help = "\
Examples:
  ambfunc simulate -o scene --transmitter fm --target 40,-62.5,-20 --seconds 5
  ambfunc simulate -o real --transmitter dab --skew 0.3 --scatterers 60 --moving --dc 25
  ambfunc simulate -o array --antennas 4 --transmitter-bearing -50 --target 40,62.5,-20,0,30
  ambfunc simulate fmcw -o cube --target 12.5,-3,-15,20"
)]
pub struct Arguments {
    #[command(subcommand)]
    radar: Option<OtherRadar>,
    /// The folder for scene.sigmf-meta, scene.sigmf-data and truth.json
    #[arg(short, long, value_name = "DIR", required = true)]
    output: Option<PathBuf>,
    #[command(flatten)]
    passive: Box<passive::PassiveFlags>,
}

#[derive(clap::Subcommand)]
enum OtherRadar {
    Fmcw(fmcw::FmcwFlags),
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    match (arguments.radar, arguments.output) {
        (Some(OtherRadar::Fmcw(flags)), _) => fmcw::run(&flags),
        (None, Some(folder)) => passive::run(&arguments.passive, &folder),
        (None, None) => unreachable!("clap requires the folder"),
    }?;
    Ok(Outcome::Done)
}

/// The positions in a file, as N×1 or N×2.
fn read_antennas(name: &OsStr) -> Result<Vec<Antenna>> {
    let positions = io::read_as::<f64, IxDyn>(name)?;
    match *positions.shape() {
        [count, 2] if count > 0 => Ok((0..count)
            .map(|row| Antenna { x: positions[[row, 0]], y: positions[[row, 1]] })
            .collect()),
        [count] | [count, 1] | [1, count] if count > 0 => {
            Ok(positions.iter().map(|&x| Antenna { x, y: 0.0 }).collect())
        }
        _ => {
            let message = "the antennas' positions must be N×1 or N×2, in wavelengths";
            Err(Error::new(ErrorKind::InvalidInput, message).about(name.display()))
        }
    }
}

/// A JSON file's contents, or null if there is no such file.
fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default()
}

/// Whether the folder holds the truth of a simulation whose settings include `key`.
fn has_truth_with(folder: &Path, key: &str) -> bool {
    let truth = read_json(&folder.join(TRUTH));
    truth["seed"].is_u64() && truth["targets"].is_array() && truth.get(key).is_some()
}

/// Makes the folder, and refuses to replace any of `files` but those that are marked as written by
/// an earlier simulation.
fn prepare_folder(folder: &Path, files: &[(&str, bool)]) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| {
        Error::from(error).about("cannot make this folder").about(folder.display())
    })?;
    for path in files.iter().filter(|(_, is_ours)| !is_ours).map(|(name, _)| folder.join(name)) {
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            let message = "this file is not of an earlier simulation of this kind: choose another \
                           folder";
            return Err(Error::new(ErrorKind::InvalidInput, message).about(path.display()));
        }
    }
    Ok(())
}

fn stage_json(path: &Path, value: &Value) -> Result<StagedFile> {
    let mut file = StagedFile::create(path)?;
    file.write_all(format!("{value:#}\n").as_bytes())?;
    Ok(file)
}
