//! A small passive radar: it lists the targets in each frame of a two-channel recording.
//!
//! ```sh
//! ambfunc simulate -o scene --seconds 3
//! cargo run --release --example radar -- scene/scene.sigmf-meta
//! ```

use std::ops::ControlFlow;

use ambfunc::io::{ReadOptions, Recording};
use ambfunc::pipeline::{Frames, Job, Outputs, Settings, Task};
use ambfunc::{Error, ErrorKind, Window};

fn main() -> ambfunc::Result<()> {
    let name = std::env::args_os()
        .nth(1)
        .ok_or(Error::new(ErrorKind::InvalidInput, "name a two-channel recording"))?;
    let recording = Recording::open(name, &ReadOptions::default())?;

    let settings = Settings::default()
        .frames(Frames::All)
        .max_doppler(200.0)
        .max_range(40e3)
        .cancel(64)
        .window(Window::Hann)
        .exclude_doppler(3);
    let outputs = Outputs::default().map(false).targets(true);

    let channels = [recording.channel(0)?, recording.channel(1)?];
    let job = Job::new(Task::Caf, &settings, outputs, &channels)?;
    let report = job.run(|frame| {
        for target in frame.targets {
            let [seconds, metres, hertz] =
                [target.time_s, target.range_m, target.doppler_hz].map(Option::unwrap_or_default);
            println!(
                "{seconds:6.2} s  {:7.2} km  {hertz:+7.1} Hz  {:5.1} dB",
                metres / 1e3,
                target.snr_db
            );
        }
        Ok(ControlFlow::Continue(()))
    })?;
    report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}
