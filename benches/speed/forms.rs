//! Times the forms of users' scripts, through the plan that the command and Python use.

use ambfunc::ndarray::{Array1, Array3, Axis, ShapeBuilder};
use ambfunc::num_complex::Complex32;
use ambfunc::pipeline::{Outputs, Plan, Settings, Task};
use ambfunc::{AnyArray, Device, Input, Result, Rows};

use crate::measure::microseconds;
use crate::ours::{Measured, last_frame, rotated, uniform_noise};
use crate::workloads::Form;

const NBLOCK: usize = 1014;
const BLOCK_LEN: usize = 2048;
const PULSES: usize = 1024;
const REPLICA_LEN: usize = 256;
const SAMPLE_RATE: f64 = 2.048e6;

pub fn run(device: &Device, form: Form, frames: usize) -> Result<Measured> {
    let noise = |rows, columns, seed| uniform_noise((rows, columns, frames).f(), seed);
    let signals = || vec![noise(NBLOCK * BLOCK_LEN, 1, 1), noise(NBLOCK * BLOCK_LEN, 1, 2)];
    match form {
        Form::Blocks { correlation, is_across_and_weighted } => {
            let mut settings = Settings::default().nblock(NBLOCK).rows(Rows::All);
            let mut constants = Vec::new();
            if is_across_and_weighted {
                let weights = Array1::linspace(1.0, 2.0, NBLOCK);
                settings = settings.doppler_dim(2).window(weights.to_vec());
                constants.push(AnyArray::from(&weights.mapv(|weight| weight as f32)));
            }
            time(device, Task::Caf, &settings.correlation(correlation), &signals(), constants)
        }
        Form::Pulses => {
            let replica = uniform_noise(REPLICA_LEN, 3);
            let task = Task::RangeDoppler { replica: Some((&replica).into()) };
            let echo = [noise(BLOCK_LEN, PULSES, 1)];
            time(device, task, &Settings::default(), &echo, vec![(&replica).into()])
        }
        Form::Fmcw => {
            let task = Task::RangeDoppler { replica: None };
            time(device, task, &Settings::default(), &[noise(BLOCK_LEN, PULSES, 1)], Vec::new())
        }
        Form::Exact => {
            // Bins of 2^21 points, so that a peer can take one fast transform for each lag.
            let shifts = (-512..512).map(|bin| f64::from(bin) * SAMPLE_RATE / f64::from(1 << 21));
            let settings = Settings::default().sample_rate(SAMPLE_RATE);
            let settings = settings.doppler_hz(shifts.collect::<Vec<_>>());
            time(device, Task::Exact, &settings, &signals(), Vec::new())
        }
    }
}

/// The peers get the last frame of each of the `arrays`, and then the `constants`.
fn time(
    device: &Device,
    task: Task<'_>,
    settings: &Settings,
    arrays: &[Array3<Complex32>],
    constants: Vec<AnyArray>,
) -> Result<Measured> {
    let copies = arrays.iter().map(|array| rotated(device, array)).collect::<Result<Vec<_>>>()?;
    let inputs = |call: usize| -> Vec<Input<'_>> {
        copies.iter().map(|copies| (&copies[call % copies.len()]).into()).collect()
    };
    let mut plan = Plan::on(device, task, settings, Outputs::default(), &inputs(0))?;
    let shape = &plan.report().shape;
    let mut maps = device.zeros::<Complex32, _>((shape[0], shape[1], arrays[0].len_of(Axis(2))))?;
    let microseconds =
        microseconds(device, |call| plan.run_into(&inputs(call), &mut maps).map(drop))?;
    Ok(Measured {
        microseconds,
        inputs: arrays.iter().map(|array| last_frame(array)).chain(constants).collect(),
        result: last_frame(&maps.to_host()?),
    })
}
