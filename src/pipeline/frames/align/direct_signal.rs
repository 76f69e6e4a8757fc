//! Tells the direct signal from a target's echo, which must never set the offset.

use std::cell::LazyCell;

use num_complex::{Complex32, Complex64};

use super::response::clutter_share;
use super::rotation::Rotation;
use super::{Aligner, FAR, correlation};
use crate::array::Float;
use crate::pipeline::frames::Signal;

/// A path that explains this share of the surveillance signal's power is no target's echo.
const OVERWHELMING_SHARE: f64 = 0.8;
/// Nor is one with this share, if its phase holds still within this many radians.
pub(super) const DOMINANT_SHARE: f64 = 0.1;
const STILL_PHASE: f64 = 0.25;
/// Where in a frame the phase is taken. Uneven steps leave no Doppler shift that looks still.
const PLACES: [f64; 8] = [0.0, 0.118, 0.23, 0.382, 0.513, 0.62, 0.847, 1.0];

/// The reference and the surveillance signal at one of the places, in step.
type Piece = [Vec<Complex32>; 2];

impl<S: Signal> Aligner<S> {
    /// Whether the peak that was just found is no echo: it is too strong, or strong and still, or
    /// it comes with clutter that turns as it does.
    pub(super) fn is_direct(&self, start: u64, len: usize, offset: i64) -> bool {
        // Once a rotation is taken off, any one echo would look strong and still.
        let share = if self.rotation.is_none() { self.peak_share } else { 0.0 };
        let pieces = LazyCell::new(|| self.pieces(start, len, offset));
        share >= OVERWHELMING_SHARE
            || (share >= DOMINANT_SHARE && holds_still(&*pieces))
            || (self.follows_phase && turns_with_clutter(&*pieces))
    }

    pub(super) fn pieces(&self, start: u64, len: usize, offset: i64) -> [Piece; PLACES.len()] {
        let piece = (len / PLACES.len()).min(FAR / 4);
        let first = start.max(offset.min(0).unsigned_abs());
        PLACES.map(|place| {
            let at = first + (place * (len - piece) as f64) as u64;
            [(0, at), (1, at.saturating_add_signed(offset))]
                .map(|(channel, at)| self.read_without_mean(channel, at, piece).unwrap_or_default())
        })
    }
}

fn holds_still(pieces: &[Piece]) -> bool {
    let sums: Vec<_> = pieces.iter().map(|[sent, received]| correlation(sent, received)).collect();
    let total: Complex64 = sums.iter().sum();
    // A piece may be silent, or lie past the end.
    let strongest = sums.iter().fold(0.0, |most, sum| sum.norm().max(most));
    let mut heard = sums.iter().filter(|sum| sum.norm() > strongest / 4.0);
    heard.all(|sum| (sum * total.conj()).arg().abs() < STILL_PHASE)
}

/// Once the peak's phase is taken off each piece, clutter is the same in all. Other echoes are not.
pub(super) fn turns_with_clutter(pieces: &[Piece]) -> bool {
    let [mut sent, mut received] = Piece::default();
    for [reference, surveillance] in pieces {
        let (rotation, _) = Rotation::between(reference, surveillance.clone());
        let mut still = surveillance.clone();
        rotation.remove(&mut still);
        let phasor = f32::of_complex(Complex64::cis(-correlation(reference, &still).arg()));
        if phasor.is_finite() {
            let len = reference.len().min(still.len());
            sent.extend(&reference[..len]);
            received.extend(still[..len].iter().map(|sample| sample * phasor));
        }
    }
    clutter_share(&sent, &received).is_some_and(|share| share >= OVERWHELMING_SHARE)
}
