//! Runs a workload through the public library.

use ambfunc::matlab::{Ambgfun, fft, on};
use ambfunc::ndarray::{Array, Array1, Array2, Array3, ArrayRef, Axis, Dimension, ShapeBuilder, s};
use ambfunc::num_complex::{Complex, Complex32, Complex64};
use ambfunc::{
    AnyArray, Blocks, Caf, CafPlan, Cfar, Clutter, Device, DeviceArray, Doppler, Element,
    Precision, Real, Result,
};

use crate::measure::microseconds;
use crate::workloads::{Feed, Job, Workload};

/// On a GPU, calls rotate among copies of the input that together exceed the L2 cache.
const ROTATED_BYTES: usize = 200 << 20;

/// Our time for a frame, and one frame's arrays for the peers to start from and to agree with.
pub struct Measured {
    pub microseconds: f64,
    pub inputs: Vec<AnyArray>,
    pub result: AnyArray,
}

pub fn run(device: &Device, workload: &Workload) -> Result<Measured> {
    let mut measured = match (workload.precision, workload.feed) {
        (_, Feed::PinnedInt16) => run_in::<f32, _>(device, workload, Complex::<i16>::new),
        (Precision::Double, _) => {
            run_in::<f64, _>(device, workload, |re, im| Complex64::new(re.into(), im.into()))
        }
        _ => run_in::<f32, _>(device, workload, |re, im| Complex32::new(re.into(), im.into())),
    }?;
    measured.microseconds /= workload.frames as f64;
    Ok(measured)
}

fn run_in<T: Real, E: Element>(
    device: &Device,
    workload: &Workload,
    sample: fn(i16, i16) -> E,
) -> Result<Measured> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || sample(random.i16(..), random.i16(..));
    let frames = workload.frames;
    match workload.job {
        Job::Caf { nblock, block_len, first_lag, ncell } => {
            let caf = Caf::new(
                Blocks { count: nblock, len: block_len },
                first_lag..first_lag + ncell as i64,
            );
            let signals = [(); 2].map(|()| {
                Array2::from_shape_simple_fn((nblock * block_len, frames).f(), &mut noise)
            });
            let (microseconds, maps) =
                time_caf(device, workload, caf.fft(workload.fft).plan::<T>(device)?, &signals)?;
            Ok(Measured {
                microseconds,
                inputs: signals.iter().map(|signal| last_frame(signal)).collect(),
                result: last_frame(&maps),
            })
        }
        Job::Doppler { nblock, ncell, row_major } => {
            let snapshots = match row_major {
                true => Array3::from_shape_simple_fn((frames, nblock - 1, ncell), noise)
                    .permuted_axes([1, 2, 0]),
                false => Array3::from_shape_simple_fn((nblock - 1, ncell, frames).f(), noise),
            };
            let mut plan =
                Doppler::for_nblock(nblock, ncell).fft(workload.fft).plan::<T>(device)?;
            let copies = rotated(device, &snapshots)?;
            let mut maps = device.zeros((plan.axes().nfft(), ncell, frames))?;
            let microseconds = microseconds(device, |call| {
                plan.run_into(&copies[call % copies.len()], &mut maps)
            })?;
            Ok(Measured {
                microseconds,
                inputs: vec![last_frame(&snapshots)],
                result: last_frame(&maps.to_host()?),
            })
        }
        Job::Chain { fit } => crate::chain::run(device, fit, frames),
        Job::Form(form) => crate::forms::run(device, form, frames),
        Job::Cancel { samples, taps } => time_cancel(device, samples, taps),
        Job::Cfar { rows, columns } => time_cfar(device, rows, columns),
        Job::Fft { len, dim } => time_fft(device, len, dim),
        Job::Ambgfun { samples } => {
            let waveform = Array1::from_shape_simple_fn(samples, noise);
            let mut plan = Ambgfun::new(samples, samples, 1.0).plan::<T>(device)?;
            let x = device.upload(&waveform)?;
            let mut afmag = device.zeros(plan.shape())?;
            let microseconds = microseconds(device, |_| plan.run_into(&x, &x, &mut afmag))?;
            Ok(Measured {
                microseconds,
                inputs: vec![(&waveform).into()],
                result: (&afmag.to_host()?).into(),
            })
        }
    }
}

pub fn uniform_noise<Shape: ShapeBuilder>(shape: Shape, seed: u64) -> Array<Complex32, Shape::Dim> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn(shape, || Complex32::new(random.f32() - 0.5, random.f32() - 0.5))
}

fn time_cancel(device: &Device, samples: usize, taps: usize) -> Result<Measured> {
    let reference = uniform_noise(samples, 1);
    let surveillance = &reference * 3.0 + uniform_noise(samples, 2);
    let mut plan = Clutter::new(samples, 0..taps as i64).plan::<f32>(device)?;
    let references = rotated(device, &reference)?;
    let surveillances = rotated(device, &surveillance)?;
    let mut clean = device.zeros(samples)?;
    let copies = references.len();
    let microseconds = microseconds(device, |call| {
        plan.run_into(&references[call % copies], &surveillances[call % copies], &mut clean)
    })?;
    Ok(Measured {
        microseconds,
        inputs: vec![(&reference).into(), (&surveillance).into()],
        result: (&clean.to_host()?).into(),
    })
}

/// From a complex map to the mask of hits, with the default window.
fn time_cfar(device: &Device, rows: usize, columns: usize) -> Result<Measured> {
    let mut map = uniform_noise((rows, columns).f(), 1);
    map.slice_mut(s![30..;100, 30..;50]).fill(Complex32::new(4.0, 0.0));
    let mut plan = Cfar::new(rows, columns).plan::<f32>(device)?;
    let copies = rotated(device, &map)?;
    let mut mask = device.zeros((rows, columns))?;
    let microseconds =
        microseconds(device, |call| plan.run_into(&copies[call % copies.len()], &mut mask))?;
    Ok(Measured { microseconds, inputs: vec![(&map).into()], result: (&mask.to_host()?).into() })
}

/// The whole call on a column-major matrix, with its planning and its new array.
fn time_fft(device: &Device, len: usize, dim: usize) -> Result<Measured> {
    let x = uniform_noise((len, len).f(), 1);
    let call = || fft(on(device, &x), None, dim);
    let microseconds = microseconds(device, |_| call().map(drop))?;
    Ok(Measured { microseconds, inputs: vec![(&x).into()], result: (&call()?).into() })
}

fn time_caf<T: Real, E: Element>(
    device: &Device,
    workload: &Workload,
    mut plan: CafPlan<T>,
    signals: &[Array2<E>; 2],
) -> Result<(f64, Array3<T::Complex>)> {
    let [rows, columns] = plan.axes().shape();
    let shape = (rows, columns, workload.frames);
    match workload.feed {
        Feed::Device => {
            let references = rotated(device, &signals[0])?;
            let surveillances = rotated(device, &signals[1])?;
            let mut maps = device.zeros(shape)?;
            let copies = references.len();
            let time = microseconds(device, |call| {
                plan.run_into(&references[call % copies], &surveillances[call % copies], &mut maps)
            })?;
            Ok((time, maps.to_host()?))
        }
        Feed::Pinned | Feed::PinnedInt16 => {
            let pin = |signal: &Array2<E>| {
                let mut pinned = device.pinned_zeros(signal.raw_dim())?;
                pinned.view_mut().assign(signal);
                Result::<_>::Ok(pinned)
            };
            let reference = pin(&signals[0])?;
            let surveillance = pin(&signals[1])?;
            let mut maps = device.pinned_zeros(shape)?;
            let time = microseconds(device, |_| {
                plan.run_into(reference.view(), surveillance.view(), maps.view_mut())
            })?;
            Ok((time, maps.view().to_owned()))
        }
        Feed::Pageable => {
            let mut maps = Array3::default(shape.f());
            Ok((
                microseconds(device, |_| plan.run_into(&signals[0], &signals[1], &mut maps))?,
                maps,
            ))
        }
    }
}

pub fn rotated<E: Element, D: Dimension>(
    device: &Device,
    array: &ArrayRef<E, D>,
) -> Result<Vec<DeviceArray<E, D>>> {
    let copies = if device.is_gpu() {
        ROTATED_BYTES.div_ceil(array.len() * size_of::<E>()).min(128)
    } else {
        1
    };
    (0..copies).map(|_| device.upload(array)).collect()
}

pub fn last_frame<E: Element, D: ambfunc::ndarray::RemoveAxis>(array: &ArrayRef<E, D>) -> AnyArray {
    let frames = Axis(array.ndim() - 1);
    AnyArray::from(&array.index_axis(frames, array.len_of(frames) - 1))
}
