//! Estimates how much of a signal its converter has clipped.

use num_complex::Complex64;

use crate::array::Input;
use crate::base::error::Result;
use crate::dsp::HostCopy;

/// About this many samples are looked at, which shows a share of 0.1%.
const SAMPLES: usize = 1 << 13;
/// A limit is a value that this many times as many parts have as the next value inwards.
const PILE_UP: usize = 4;

/// The share of the real and imaginary parts that lie at a limit.
///
/// The limits are found in the samples, since a file's type does not give them: 12 bits are stored
/// in 16, and bytes are converted to floats.
pub(super) fn clipped_share(signal: Input<'_>, copy: &mut HostCopy) -> Result<f64> {
    // An odd step does not keep to one place in the symbols of a digital signal.
    let step = (signal.view().shape[0] / SAMPLES).saturating_sub(1) | 1;
    let samples = copy.of(signal.every(step, 0))?;
    let at_limit = |part: &dyn Fn(&Complex64) -> f64| {
        let highest_under = |bound: f64| {
            let highest =
                samples.iter().map(part).filter(|&value| value < bound).reduce(f64::max)?;
            Some((highest, samples.iter().filter(|sample| part(sample) == highest).count()))
        };
        let (limit, count) = highest_under(f64::INFINITY)?;
        let (_, next_count) = highest_under(limit)?;
        (count >= PILE_UP * next_count).then_some(count)
    };
    let limits =
        [at_limit(&|x| x.re), at_limit(&|x| -x.re), at_limit(&|x| x.im), at_limit(&|x| -x.im)];
    Ok(limits.into_iter().flatten().sum::<usize>() as f64 / (2 * samples.len()) as f64)
}
