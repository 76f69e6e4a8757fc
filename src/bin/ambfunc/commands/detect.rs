//! `ambfunc detect`

use std::ffi::OsString;

use ambfunc::Result;
use ambfunc::pipeline::{Group, Keyword, Plan, Task, TaskKind};

use crate::flags::products::CfarCellFlags;
use crate::flags::settings::{Scope, SettingFlags};
use crate::flags::stored_map::{BareUnit, StoredMapFlags};
use crate::flags::{JsonFlag, OrderFlag};
use crate::output::products::Names;
use crate::output::summary::JobSummary;
use crate::{Outcome, about};

/// Find targets in a map by two-dimensional CFAR
#[derive(clap::Args)]
#[command(
    mut_args(super::short_help("output plot values method pfa guard train exclude_doppler")),
    after_help = "\
Example:
  ambfunc detect map.npy -o targets.csv --method os --exclude-doppler 2 --plot targets.png"
)]
pub struct Arguments {
    /// The list of targets
    #[arg(short, long, value_name = "CSV")]
    output: Option<OsString>,
    /// Draw the map, with the targets marked
    #[arg(long, value_name = "PNG")]
    plot: Option<OsString>,
    #[command(flatten)]
    cells: CfarCellFlags,
    #[command(flatten)]
    order: OrderFlag,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    map: StoredMapFlags,
    #[command(flatten)]
    settings: SettingFlags<Self>,
}

impl Scope for Arguments {
    const TASK: TaskKind = TaskKind::Detect;

    fn offers(keyword: &Keyword) -> bool {
        // The flags of a stored map have the others.
        keyword.group != Group::Map
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { output: detections, plot, cells, order, json, map: flags, settings } =
        arguments;
    let CfarCellFlags { mask, threshold } = cells;
    let names = Names { detections, plot, mask, threshold, ..Names::default() };

    let stored = flags.open(&names, BareUnit::Refused)?;
    let inputs = [(&stored.map).into()];
    let outputs = names.outputs().targets(true);
    let mut plan = Plan::new(Task::Detect(&stored.info), &settings.settings(), outputs, &inputs)
        .map_err(about(&flags.input))?;
    let mut products = flags.start(&names, &stored, Some(&plan), order.order)?;
    let results = plan.run(&inputs).map_err(about(&flags.input))?;
    products.add(&results)?;
    products.draw(&stored.map, stored.info.values, 0, &results.targets)?;
    JobSummary::new(results.report, None, products.commit()?).with_unit(stored.unit).print(&json)
}
