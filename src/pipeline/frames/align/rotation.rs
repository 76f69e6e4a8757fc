//! The difference between two receivers' frequencies, as the turning of the direct signal's phase.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};
use rustfft::FftPlanner;

use crate::array::Float;
use crate::stages::repair::TunerOffset;

#[derive(Clone, Copy)]
pub(super) struct Rotation {
    /// In cycles a sample.
    pub turns: f64,
}

impl Rotation {
    /// That of signals which are in step, and whether they correlate well in spite of it.
    pub fn between(reference: &[Complex32], mut products: Vec<Complex32>) -> (Self, bool) {
        products.iter_mut().zip(reference).for_each(|(sample, other)| *sample *= other.conj());
        let len = products.len().max(1);
        products.resize(len, Complex32::ZERO);
        FftPlanner::new().plan_fft_forward(len).process(&mut products);
        let at = |bin: usize| f32::widen(products[bin % len]);
        let by_power = |&a: &usize, &b: &usize| at(a).norm_sqr().total_cmp(&at(b).norm_sqr());
        let peak = (0..len).max_by(by_power).unwrap_or(0);
        // Jacobsen's estimate of where a tone lies between its bins.
        let [below, own, above] = [len - 1, 0, 1].map(|step| at(peak + step));
        let turns = (peak as f64 + ((below - above) / (2.0 * own - below - above)).re) / len as f64;
        (Self { turns: turns - turns.round() }, 2.0 * at(0).norm() >= own.norm())
    }

    pub fn can_be_followed(self, frame_len: usize) -> bool {
        self.turns.abs() < TunerOffset::most_turns(frame_len)
    }

    pub fn remove(self, samples: &mut [Complex32]) {
        let (step, mut phasor) = (Complex64::cis(-TAU * self.turns), Complex64::ONE);
        for sample in samples {
            *sample *= f32::of_complex(phasor);
            phasor *= step;
        }
    }
}
