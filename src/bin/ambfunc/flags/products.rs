//! The outputs that every subcommand which makes a map can write.

use std::ffi::{OsStr, OsString};

use ambfunc::io::Channel;
use ambfunc::io::output::Pages;
use ambfunc::pipeline::{Plan, Settings, Task};
use ambfunc::{Input, Result};

use super::{JsonFlag, OrderFlag};
use crate::Outcome;
use crate::output::frame_log::Calendar;
use crate::output::interruption::{Interruption, Stopping};
use crate::output::picture::Limits;
use crate::output::products::{Names, ProductLayout, Products};
use crate::output::streaming::stream;
use crate::output::summary::JobSummary;
use crate::output::views::View;

#[derive(clap::Args)]
pub struct ProductFlags {
    /// The map: a .mat or .npz, or a .npy or .h5 with a .json beside it
    #[arg(short, long, value_name = "MAP")]
    output: Option<OsString>,
    /// Detect targets, and list them. With - or a named pipe each frame's lines go out at once
    #[arg(long, value_name = "CSV")]
    detections: Option<OsString>,
    /// Follow the targets from frame to frame, and list each track in each frame
    #[arg(long, value_name = "CSV")]
    tracks: Option<OsString>,
    #[command(flatten)]
    cells: CfarCellFlags,
    /// Draw the map in dB. Many frames give numbered PNGs, or an animation for a .gif
    #[arg(long, value_name = "PNG")]
    plot: Option<OsString>,
    /// What the picture shows [default: range-angle with --angles, else range-doppler]
    #[arg(long, value_name = "VIEW", requires = "plot")]
    view: Option<View>,
    /// The dB at the ends of the picture's colour scale
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, requires = "plot")]
    pub limits: Option<Limits>,
    #[command(flatten)]
    pub order: OrderFlag,
    #[command(flatten)]
    pub json: JsonFlag,
}

#[derive(clap::Args)]
pub struct CfarCellFlags {
    /// Write CFAR's 0/1 decision for each cell
    #[arg(long, value_name = "FILE")]
    pub mask: Option<OsString>,
    /// Write the level that CFAR holds each cell to: in the map's unit, or power if it is complex
    #[arg(long, value_name = "FILE")]
    pub threshold: Option<OsString>,
}

impl ProductFlags {
    pub fn names(&self) -> Names {
        Names {
            map: self.output.clone(),
            mask: self.cells.mask.clone(),
            threshold: self.cells.threshold.clone(),
            detections: self.detections.clone(),
            tracks: self.tracks.clone(),
            plot: self.plot.clone(),
            view: self.view,
            ..Names::default()
        }
    }

    /// Refuses outputs that would replace one of these files, before any is read.
    pub fn keep_off(&self, inputs: &[impl AsRef<OsStr>]) -> Result<()> {
        self.names().refuse_replacing(inputs)
    }

    /// Runs a task on the channels that `open` gives, and writes each frame as it comes.
    pub fn stream(
        &self,
        task: Task<'_>,
        settings: &Settings,
        open: impl FnOnce() -> Result<Vec<Channel>>,
    ) -> Result<Outcome> {
        let interruption = Interruption::listen(Stopping::Discards)?;
        stream(task, settings, &open()?, &self.names(), self, &interruption)
    }

    /// Runs a task on arrays that have been read whole from `source`, and writes and prints all.
    pub fn run(
        &self,
        task: Task<'_>,
        settings: &Settings,
        inputs: &[Input<'_>],
        source: &OsStr,
    ) -> Result<Outcome> {
        let names = self.names();
        let mut plan =
            Plan::new(task, settings, names.outputs(), inputs).map_err(crate::about(source))?;
        let info = plan.info().expect("the task makes a map").clone();
        let layout = ProductLayout {
            info: &info,
            shapes: Some(plan.shapes()),
            frames: plan.shape_for(inputs)?.get(info.shape().len()).copied(),
            map_element: plan.element(),
            precision: plan.report().precision,
            pages: Pages::Single,
            order: self.order.order,
            limits: self.limits,
            title: source.display().to_string(),
            calendar: Calendar::Unknown,
            stop: Default::default(),
        };
        let mut products = Products::create(&names, layout)?;
        let results = plan.run(inputs).map_err(crate::about(source))?;
        products.add(&results)?;
        JobSummary::new(results.report, Some(&info), products.commit()?).print(&self.json)
    }
}
