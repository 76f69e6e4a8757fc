//! Finds what removing DC has done to a channel whose tuner is off.
//!
//! The front end takes the same frequency out of both channels, with the transmitter's share of
//! it. Once the surveillance signal is turned back, its gap lies beside the reference's. Each gap
//! then leaves a line that no tap cancels, and that a pause in FM spreads over the whole map.

use num_complex::Complex64;

/// Phase noise grows with a part's mean. So a part counts for less if its mean has over this share
/// of the reference's power, as a bare carrier's has.
const USUAL_SHARE: f64 = 0.02;

/// The means of one short part of a frame.
#[derive(Clone, Copy)]
pub(super) struct Means {
    pub reference: Complex64,
    /// After it has been turned back.
    pub surveillance: Complex64,
    /// Of the gain that has turned it.
    pub turn: Complex64,
}

/// The amplitudes of the constant and of the turn in the surveillance signal.
///
/// The means hold only a narrow band, in which all clutter is one multiple of the reference. So
/// this is a least-squares fit of three terms. `power` is the reference's.
pub(super) fn lines(parts: &[Means], power: f64) -> Option<[Complex64; 2]> {
    let column = |of: fn(&Means) -> Complex64| -> Vec<Complex64> {
        let weighted =
            |part: &Means| of(part) / (USUAL_SHARE * power + part.reference.norm_sqr()).sqrt();
        parts.iter().map(weighted).collect()
    };
    let constant = column(|_| Complex64::ONE);
    let mut turn = column(|part| part.turn);
    let mean_turn = project_out(&constant, &mut turn);
    let without_lines = |mut signal: Vec<Complex64>| {
        let [of_constant, of_turn] = [&constant, &turn].map(|line| project_out(line, &mut signal));
        (signal, [of_constant - of_turn * mean_turn, of_turn])
    };
    let (reference, of_reference) = without_lines(column(|part| part.reference));
    let (mut surveillance, of_surveillance) = without_lines(column(|part| part.surveillance));
    let clutter = project_out(&reference, &mut surveillance);
    let lines = [0, 1].map(|line| of_surveillance[line] - clutter * of_reference[line]);
    lines.iter().all(|line| line.is_finite()).then_some(lines)
}

/// Subtracts the nearest multiple of `basis` from a `signal`, and returns its factor.
fn project_out(basis: &[Complex64], signal: &mut [Complex64]) -> Complex64 {
    let cross: Complex64 = signal.iter().zip(basis).map(|(own, basis)| own * basis.conj()).sum();
    let factor = cross / basis.iter().map(Complex64::norm_sqr).sum::<f64>();
    signal.iter_mut().zip(basis).for_each(|(own, basis)| *own -= factor * basis);
    factor
}
