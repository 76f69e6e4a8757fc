//! The trials of range-Doppler maps, in several geometries.

use std::ops::Range;

use ndarray::{Array2, ShapeBuilder};
use num_complex::Complex64;

use super::Trial;
use crate::array::{COLUMN_MAJOR, Float, Precision};
use crate::base::error::Result;
use crate::base::random::Random;
use crate::base::values::Unit;
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::{FftChoice, passes};
use crate::reference::judge::to_host;
use crate::reference::radar;
use crate::stages::caf::{Blocks, Caf};
use crate::stages::doppler::Spectrum;
use crate::stages::map_plan::MapPlan;

struct Geometry {
    blocks: Blocks,
    lags: Range<i64>,
    nfft: Option<usize>,
}

const GEOMETRIES: [Geometry; 7] = [
    // Long segments.
    Geometry { blocks: Blocks { count: 70, len: 1500 }, lags: -5..251, nfft: None },
    // One segment, which runs the kernel `correlate_in_pairs` on every GPU.
    Geometry { blocks: Blocks { count: 40, len: 768 }, lags: 0..256, nfft: None },
    // Short segments, and a transform that is no power of two.
    Geometry { blocks: Blocks { count: 19, len: 90 }, lags: 0..40, nfft: Some(45) },
    // Columns too long for any GPU's shared memory.
    Geometry { blocks: Blocks { count: 19, len: 90 }, lags: 0..5, nfft: Some(30_000) },
    // A correlation that is partitioned, and one that every GPU has to split.
    Geometry { blocks: Blocks { count: 3200, len: 380 }, lags: -2..254, nfft: None },
    Geometry { blocks: Blocks { count: 3, len: 30_000 }, lags: -9..30_000, nfft: None },
    // The standard frame.
    Geometry { blocks: Blocks { count: 1014, len: 2048 }, lags: 0..256, nfft: None },
];

/// In both precisions, and by each of the device's column transforms.
pub(super) fn try_all(device: &Device, random: &mut Random) -> Vec<Trial> {
    let ffts: &[_] =
        if device.is_gpu() { &[FftChoice::Auto, FftChoice::Cufft] } else { &[FftChoice::Auto] };
    let mut trials = Vec::new();
    for Geometry { blocks, lags, nfft } in GEOMETRIES {
        let mut noise = || -> Vec<_> {
            (0..blocks.count * blocks.len).map(|_| f32::widen(random.gaussian())).collect()
        };
        let signals = [noise(), noise()];
        let signals = signals.each_ref().map(Vec::as_slice);
        for &fft in ffts {
            let spectrum = Spectrum { nfft, fft, ..Spectrum::default() };
            let caf = Caf::new(blocks, lags.clone()).spectrum(spectrum);
            for precision in [Precision::Single, Precision::Double] {
                let Blocks { count, len } = blocks;
                let mut path = format!("{count} blocks of {len}, lags {lags:?}, {precision}");
                let plan = caf.plan_in(precision, device);
                let outcome = plan.and_then(|mut plan| {
                    path += &format!(", columns by {}", plan.fft_engine());
                    let steps = caf.steps()?;
                    let mut expected =
                        radar::caf(signals, steps.frame.correlation(precision)?, &steps.transform);
                    // A map of noise is never tiny beside its inputs.
                    expected.least_norm = 0.0;
                    let map = run_into_poison(&mut plan, signals, precision, device)?;
                    Ok(expected.judge(map.into_iter(), precision))
                });
                trials.push(Trial::new(path, precision, outcome));
            }
        }
    }
    trials
}

/// The map, in column-major order. The kernels write over NaN, so that memory that holds an
/// earlier right answer cannot pass.
fn run_into_poison(
    plan: &mut MapPlan,
    [reference, surveillance]: [&[Complex64]; 2],
    precision: Precision,
    device: &Device,
) -> Result<Vec<Complex64>> {
    let poison = Array2::from_elem(plan.axes.shape().f(), Complex64::from(f64::NAN));
    let mut poison_memory = Memory::empty(device);
    let poison = HostTransfer::new(device)?.upload((&poison).into(), &mut poison_memory)?;
    let mut map_memory = Memory::empty(device);
    let mut map = map_memory.output(precision.complex(), poison.view().shape, COLUMN_MAJOR)?;
    passes(device, precision).map(poison, Unit::Complex.into(), map.reborrow())?;
    plan.run_into(&[reference.into(), surveillance.into()], map.reborrow())?;
    Ok(to_host(map.into_input(), device)?.t().iter().copied().collect())
}
