//! Runs a job over a recording, and writes each frame as it comes.

use std::ops::ControlFlow;

use ambfunc::Result;
use ambfunc::io::Channel;
use ambfunc::io::output::Pages;
use ambfunc::pipeline::{Job, Settings, Task};

use crate::Outcome;
use crate::flags::products::ProductFlags;
use crate::flags::settings::as_flags;
use crate::flags::spell;
use crate::output::frame_log::Calendar;
use crate::output::interruption::Interruption;
use crate::output::print;
use crate::output::products::{Names, ProductLayout, Products};
use crate::output::progress::Progress;
use crate::output::summary::JobSummary;

pub fn stream(
    task: Task<'_>,
    settings: &Settings,
    channels: &[Channel],
    names: &Names,
    flags: &ProductFlags,
    interruption: &Interruption,
) -> Result<Outcome> {
    let title = channels[channels.len() - 1].name().to_owned();
    let calendar = Calendar::of(&channels[0]);
    let job = Job::new(task, settings, names.outputs(), channels)?;
    let stop = interruption.defer();
    let job = job.stopped_by(stop.clone());

    let info = job.info().expect("the task makes a map").clone();
    let expected = job.expected_frames();
    let layout = ProductLayout {
        info: &info,
        shapes: Some(job.shapes()),
        frames: None,
        map_element: job.element(),
        precision: job.report().precision,
        pages: if job.has_frames() { Pages::Streamed { expected } } else { Pages::Single },
        order: flags.order.order,
        limits: flags.limits,
        title,
        calendar,
        stop,
    };
    let mut products = Products::create(names, layout)?;
    let choices = names.is_live.then(|| as_flags(&info));
    choices.iter().for_each(|flags| print::note("choices", flags));

    let progress =
        Progress::start(expected, info.time_s(1).zip(info.time_s(0)).map(|(b, a)| b - a));
    let mut has_whole_frames = false;
    let outcome = job.run(|frame| {
        frame.report.warnings.iter().for_each(|warning| progress.warn(warning.spelled(spell)));
        has_whole_frames = false;
        products.add(&frame)?;
        has_whole_frames = true;
        progress.count_frame();
        Ok(if products.is_abandoned() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    drop(progress);
    interruption.verdict()?;

    // A night's frames are worth keeping when the radio fails in the morning.
    let is_kept = has_whole_frames && (outcome.is_ok() || interruption.keeps_frames());
    let written = if is_kept { products.commit()? } else { Vec::new() };
    JobSummary::new(outcome?, Some(&info), written).with_choices(choices).print(&flags.json)
}
