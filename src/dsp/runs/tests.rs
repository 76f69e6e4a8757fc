//! Both operations against their definitions.

use num_complex::{Complex32, Complex64};

use super::{Mixer, Runs};
use crate::array::{COLUMN_MAJOR, Precision};
use crate::base::random::Random;
use crate::device::{Device, HostTransfer, Memory};
use crate::dsp::HostCopy;

fn check(device: &Device, runs: Runs, precision: Precision) {
    let mut random = Random::new(3);
    let mut noise = |len| (0..len).map(|_| random.gaussian()).collect::<Vec<Complex32>>();
    let wide = |x: Complex32| Complex64::new(x.re.into(), x.im.into());
    let [x, y, a, b] = [runs.samples, runs.samples, runs.count(), runs.count()].map(&mut noise);
    let mut transfer = HostTransfer::new(device).unwrap();
    let [mut of_x, mut of_y, mut of_sum] = [(); 3].map(|()| Memory::empty(device));
    let signals = [(&x, &mut of_x), (&y, &mut of_y)]
        .map(|(signal, memory)| transfer.upload(signal.into(), memory).unwrap());
    let mut mixer = Mixer::new(precision, device).unwrap();
    let tolerance = 100.0 * if precision == Precision::Single { 1.2e-7 } else { f64::EPSILON };

    for (run, got) in mixer.measure(runs, signals).unwrap().iter().enumerate() {
        let sum = |x: &[Complex32], y: &[Complex32]| -> Complex64 {
            (run * runs.len..(run + 1) * runs.len).map(|n| wide(x[n]) * wide(y[n]).conj()).sum()
        };
        let misses =
            [got.cross - sum(&x, &y), got.energies[0] - sum(&x, &x), got.energies[1] - sum(&y, &y)];
        assert!(misses.iter().all(|miss| miss.norm() < tolerance * runs.len as f64), "run {run}");
    }

    let mut sum = of_sum.output(precision.complex(), [runs.samples, 1, 1], COLUMN_MAJOR).unwrap();
    mixer.scale(runs, signals[0], |_| f64::NAN.into(), sum.reborrow()).unwrap();
    mixer.mix(runs, signals, |run| [wide(a[run]), wide(b[run])], sum.reborrow()).unwrap();
    let got = HostCopy::new(device).unwrap().of(sum.into_input()).unwrap();
    for (n, got) in got.iter().enumerate() {
        let last = runs.count() - 1;
        let place = ((n as f64 + 0.5) / runs.len as f64 - 0.5).clamp(0.0, last as f64);
        let gain = |gains: &[Complex32]| {
            let [before, after] = [place.floor(), place.ceil()].map(|run| gains[run as usize]);
            wide(before) * (1.0 - place.fract()) + wide(after) * place.fract()
        };
        let want = gain(&a) * wide(x[n]) + gain(&b) * wide(y[n]);
        assert!((got - want).norm() < tolerance, "sample {n} of {runs:?}");
    }
}

fn check_each_size(device: &Device) {
    for (samples, len) in
        [(1027, 1), (2051, 2), (8, 8), (1031, 4), (2049, 8), (3000, 16), (5 * 1024 + 63, 32)]
    {
        check(device, Runs { samples, len }, Precision::Single);
        check(device, Runs { samples, len }, Precision::Double);
    }
}

#[test]
fn runs_give_their_defining_sums() {
    check_each_size(&Device::cpu());
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs a GPU"]
fn gpu_runs_give_their_defining_sums() {
    check_each_size(&Device::cuda(0).unwrap());
}
