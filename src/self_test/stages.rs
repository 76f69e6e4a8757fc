//! The trials of the stages around a plain map.
//!
//! Each run has signals of its own, so no memory can hold its right answer beforehand.

use std::ops::Range;

use num_complex::Complex32;

use super::Trial;
use crate::array::{Input, Precision};
use crate::base::check::{Check, RelativeError};
use crate::base::error::Result;
use crate::base::random::Random;
use crate::call::Call;
use crate::device::Device;
use crate::dsp::CorrelationKind;
use crate::pipeline::{Frames, Outputs, Plan, Results, Settings, Task};
use crate::stages::range::Mti;

const NBLOCK: usize = 64;
const BLOCK_LEN: usize = 512;
const TAPS: usize = 16;
/// The lag and the amplitude of clutter within the taps, and of a target beyond them.
const ECHOES: [(usize, f32); 2] = [(3, 0.5), (20, 0.2)];
const CODE_LEN: usize = 1000;
const IMPULSE: Range<usize> = 9000..9040;
const WAVEFORM_LEN: usize = 200;

/// The reference and the surveillance signal.
type Signals<'a> = [Input<'a>; 2];
type Runner = fn(&Device, Precision, Signals<'_>) -> Result<Check>;

/// The stages that have a reference implementation.
const BY_REFERENCE: [(&str, Runner); 7] = [
    ("keystone", keystone),
    ("exact CAF", exact),
    ("acquisition", acquisition),
    ("pulse compression", pulse_compression),
    ("FMCW with a clutter filter", fmcw),
    ("FMCW", small_fmcw),
    ("ambgfun", ambgfun),
];
/// The stages that are judged by the CPU's result in double precision.
const BY_CPU: [(&str, Runner); 5] = [
    ("front end", front_end),
    ("cancellation", cancellation),
    ("repairs", repairs),
    ("detection", detection),
    ("antennas", super::antennas::try_stages),
];

pub(super) fn try_all(device: &Device, random: &mut Random) -> Vec<Trial> {
    let mut trials = Vec::new();
    for precision in [Precision::Single, Precision::Double] {
        let would_judge_itself = !device.is_gpu() && precision == Precision::Double;
        let by_cpu = BY_CPU.into_iter().filter(|_| !would_judge_itself);
        for (name, trial) in BY_REFERENCE.into_iter().chain(by_cpu) {
            let [reference, surveillance] = scene(random);
            let outcome = trial(device, precision, [(&reference).into(), (&surveillance).into()]);
            trials.push(Trial::new(format!("{name}, {precision}"), precision, outcome));
        }
    }
    trials
}

/// Noise, and its echoes in other noise. Both have an offset, and the second an impulse.
fn scene(random: &mut Random) -> [Vec<Complex32>; 2] {
    let mut noise = || (0..NBLOCK * BLOCK_LEN).map(|_| random.gaussian() + 0.02).collect();
    let [reference, mut surveillance]: [Vec<_>; 2] = [noise(), noise()];
    for (lag, amplitude) in ECHOES {
        for (sample, sent) in surveillance[lag..].iter_mut().zip(&reference) {
            *sample += sent * amplitude;
        }
    }
    surveillance[IMPULSE].iter_mut().for_each(|sample| *sample *= 20.0);
    [reference, surveillance]
}

fn settings(precision: Precision) -> Settings {
    Settings::default().nblock(NBLOCK).ncell(48).sample_rate(1e6).precision(precision)
}

fn run(
    device: &Device,
    task: Task<'_>,
    settings: &Settings,
    outputs: Outputs,
    signals: Signals<'_>,
) -> Result<Results> {
    Plan::on(device, task, settings, outputs, &signals)?.run(&signals)
}

fn keystone(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    by_reference(device, Task::Caf, settings(precision).carrier(1e8).keystone(true), signals)
}

fn exact(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let shifts = (-20..=20).map(|step| 7.3 * f64::from(step)).collect::<Vec<_>>();
    by_reference(device, Task::Exact, settings(precision).nblock(None).doppler_hz(shifts), signals)
}

fn acquisition(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let shifts = (-4..=4).map(|step| 500.0 * f64::from(step)).collect::<Vec<_>>();
    let settings = settings(precision).nblock(None).ncell(CODE_LEN).doppler_hz(shifts);
    let period = signals.map(|signal| signal.slice(0, 0..CODE_LEN));
    by_reference(device, Task::Exact, settings.correlation(CorrelationKind::Circular), period)
}

fn pulse_compression(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let task = Task::RangeDoppler { replica: Some(signals[0].slice(0, 0..WAVEFORM_LEN)) };
    let settings = Settings::default().pulse_len(BLOCK_LEN).precision(precision);
    by_reference(device, task, settings, signals)
}

fn fmcw(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let settings = Settings::default().pulse_len(BLOCK_LEN).remove_dc(true).mti(Mti::Mean);
    by_reference(
        device,
        Task::RangeDoppler { replica: None },
        settings.precision(precision),
        signals,
    )
}

/// A page that fits in any GPU's shared memory, with both transforms in one kernel.
fn small_fmcw(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let settings = Settings::default().pulse_len(60).pulses(32).frames(Frames::Count(1));
    let task = Task::RangeDoppler { replica: None };
    by_reference(device, task, settings.precision(precision), signals)
}

fn ambgfun(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let [x, y] = signals.map(|signal| signal.slice(0, 0..WAVEFORM_LEN));
    let call = Call::ambgfun(x, Some(y), 1.0, None, Some(precision))?;
    call.check(device, &call.run(device)?)
}

fn front_end(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let settings = settings(precision).remove_dc(true).tune(1e5).bandwidth(4e5);
    by_cpu(device, Task::Caf, &settings, Outputs::default(), signals)
}

fn cancellation(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    by_cpu(device, Task::Caf, &settings(precision).cancel(TAPS), Outputs::default(), signals)
}

fn repairs(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let settings = settings(precision).cancel(TAPS).excise(true);
    by_cpu(device, Task::Caf, &settings, Outputs::default(), signals)
}

fn detection(device: &Device, precision: Precision, signals: Signals<'_>) -> Result<Check> {
    let outputs = Outputs::default().map(false).threshold(true).targets(true);
    by_cpu(device, Task::Caf, &settings(precision), outputs, signals)
}

/// The CPU is judged by the reference implementation, and a GPU by the CPU. So nothing that the
/// expected result is made from has passed through the GPU.
fn by_reference(
    device: &Device,
    task: Task<'_>,
    settings: Settings,
    signals: Signals<'_>,
) -> Result<Check> {
    if device.is_gpu() {
        return by_cpu(device, task, &settings, Outputs::default(), signals);
    }
    let results = run(device, task, &settings.check(true), Outputs::default(), signals)?;
    Ok(results.report.check.expect("a check was asked for"))
}

/// Judges the map or the thresholds, and each figure of the report, by the worst of their errors.
fn by_cpu(
    device: &Device,
    task: Task<'_>,
    settings: &Settings,
    outputs: Outputs,
    signals: Signals<'_>,
) -> Result<Check> {
    let in_double = settings.clone().precision(Precision::Double);
    let want = run(&Device::cpu(), task, &in_double, outputs, signals)?;
    let got = run(device, task, settings, outputs, signals)?;

    let [got_cells, want_cells] = [&got, &want].map(|results| {
        let array = results.map.as_ref().or(results.threshold.as_ref());
        array.expect("one of them was asked for").to_complex()
    });
    let mut of_cells = RelativeError::default();
    got_cells.iter().zip(&want_cells).for_each(|(&got, &want)| of_cells.add(got, want));

    let of_figures = figures_db(&got).into_iter().zip(figures_db(&want)).map(|pair| match pair {
        (Some(got), Some(want)) => 10f64.powf((got - want) / 20.0) - 1.0,
        (None, None) => 0.0,
        _ => f64::NAN,
    });
    // Without its sign, NaN sorts above every number.
    let worst = of_figures.chain([of_cells.value()]).map(f64::abs).max_by(f64::total_cmp);
    Ok(Check::new(worst.expect("the cells have an error"), got.report.precision))
}

fn figures_db(Results { report, targets, .. }: &Results) -> [Option<f64>; 3] {
    let strongest = targets.first().map(|target| target.snr_db);
    [report.peak.map(|peak| peak.db), report.cancelled_db, strongest]
}
