//! Times the chain of a passive radar: cancellation, a windowed CAF and the list of detections.

use ambfunc::ndarray::{Array1, Array2, ShapeBuilder};
use ambfunc::num_complex::Complex32;
use ambfunc::pipeline::{Outputs, Plan, Settings, Task};
use ambfunc::scene::Scene;
use ambfunc::{Device, Input, Result, Window};

use crate::measure::microseconds;
use crate::ours::{Measured, last_frame, rotated};
use crate::workloads::Fit;

const TAPS: usize = 64;

/// Every frame is the simulator's default scene, whose direct signal buries two echoes.
pub fn run(device: &Device, fit: Fit, frames: usize) -> Result<Measured> {
    let scene = Scene::default();
    let (reference, surveillance) = scene.signals()?;
    let repeated = |signal: &Array1<Complex32>| {
        Array2::from_shape_fn((signal.len(), frames).f(), |(sample, _)| signal[sample])
    };
    let references = rotated(device, &repeated(&reference))?;
    let surveillances = rotated(device, &repeated(&surveillance))?;
    let signals = |call: usize| -> [Input<'_>; 2] {
        [&references, &surveillances].map(|copies| (&copies[call % copies.len()]).into())
    };

    let settings = Settings::default().sample_rate(scene.sample_rate).window(Window::Hann);
    let settings = match fit {
        Fit::Batches(batches) => settings.cancel(TAPS).cancel_batches(batches),
        Fit::SlidingSeconds(seconds) => settings.cancel(TAPS).cancel_window(seconds),
    };
    let outputs = Outputs::default().targets(true);
    let mut plan = Plan::on(device, Task::Caf, &settings, outputs, &signals(0))?;
    let shape = &plan.report().shape;
    let mut maps = device.zeros::<Complex32, _>((shape[0], shape[1], frames))?;

    let microseconds =
        microseconds(device, |call| plan.run_into(&signals(call), &mut maps).map(drop))?;
    let targets = plan.run_into(&signals(0), &mut maps)?.targets;
    for echo in &scene.targets {
        let found = targets.iter().filter(|target| target.col as f64 == echo.lag);
        assert!(found.count() >= frames, "the chain missed the echo at lag {}", echo.lag);
    }
    Ok(Measured {
        microseconds,
        inputs: vec![(&reference).into(), (&surveillance).into()],
        result: last_frame(&maps.to_host()?),
    })
}
