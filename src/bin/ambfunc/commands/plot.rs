//! `ambfunc plot`

use std::ffi::OsString;

use ambfunc::{Order, Result};
use serde_json::json;

use crate::Outcome;
use crate::flags::stored_map::{BareUnit, StoredMap, StoredMapFlags};
use crate::output::print;
use crate::output::products::Names;

/// Draw a map in dB, with range across and Doppler up
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ambfunc plot map.npy -o map.png --limits 60,110
  ambfunc plot frames.npy -o frames.gif")]
pub struct Arguments {
    /// The picture. Pages give numbered PNGs, or an animation for a .gif
    #[arg(short, long, value_name = "PNG")]
    output: OsString,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    map: StoredMapFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let names = Names { plot: Some(arguments.output), ..Names::default() };
    let stored = arguments.map.open(&names, BareUnit::Guessed)?;
    let mut products = arguments.map.start(&names, &stored, None, Order::default())?;
    let StoredMap { map, info, unit } = stored;
    products.draw(&map, info.values, 0, &[])?;
    let written: Vec<_> =
        products.commit()?.iter().map(|path| path.display().to_string()).collect();
    if arguments.json {
        let mut summary = json!(unit);
        summary["shape"] = json!(map.shape());
        summary["pictures"] = json!(written);
        print::json(&summary)?;
    } else {
        print::result(format_args!("values: {unit}"))?;
        written.iter().try_for_each(|path| print::result(format_args!("wrote {path}")))?;
    }
    Ok(Outcome::Done)
}
