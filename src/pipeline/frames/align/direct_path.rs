//! Tells the direct path from its reflections: it is the first to arrive, not the strongest.
//!
//! Lags count from the peak of the correlation.

use super::response::Response;

/// A path is at least this share of the strongest one's gain,
const LEAST_SHARE: f64 = 0.1;
/// and more than this many times the noise
const OVER_NOISE: f64 = 5.0;
/// plus this many times what the stronger paths could put there.
const OVER_SIDELOBES: f64 = 2.0;
/// At the present offset this share of all that is enough, so that a faint path is not found and
/// lost by turns.
const LENIENCE: f64 = 0.7;
/// Reflections that are too faint to be taken for the direct path still pull a peak aside.
const LEAST_SHARE_OF_A_REFLECTION: f64 = 0.02;
/// A lag is as good as a path's own while it has this share of its gain.
const NEAR_ENOUGH: f64 = 0.85;

/// The direct path's lag, which is `present` if the response cannot tell them apart. It is `None`
/// if nothing speaks against the peak of the correlation being the only path.
pub(super) fn direct_among_several(response: &Response, present: i64) -> Option<i64> {
    let lags = -response.reach()..=response.reach();
    let gain = |lag| response.gain(lag);
    let strongest = lags.clone().map(gain).fold(0.0, f64::max);
    let is_peak = |&lag: &i64| gain(lag) >= gain(lag - 1) && gain(lag) > gain(lag + 1);
    let is_strong = |&lag: &i64| gain(lag) >= LENIENCE * LEAST_SHARE * strongest;
    let peaks: Vec<_> = lags.clone().filter(is_peak).filter(is_strong).collect();

    // The skirt is 1 up to a lag from the peak, and 0.7 at half its power.
    let share_a_peak = |a: i64, b: i64| response.skirt(a.abs_diff(b)) > 0.7;
    let is_path = |&lag: &i64| {
        let stronger = peaks.iter().filter(|&&other| gain(other) > gain(lag));
        let sidelobes = stronger.map(|&other| gain(other) * response.skirt(other.abs_diff(lag)));
        let sidelobe = sidelobes.fold(0.0, f64::hypot);
        let least = OVER_NOISE * response.noise + OVER_SIDELOBES * sidelobe;
        let lenience = if share_a_peak(lag, present) { LENIENCE } else { 1.0 };
        gain(lag) > lenience * least.max(LEAST_SHARE * strongest)
    };
    let first = peaks.iter().copied().find(is_path)?;

    let doubt = LEAST_SHARE_OF_A_REFLECTION * strongest + OVER_NOISE * response.noise;
    let is_another_path = |lag: i64| {
        gain(lag) > doubt + OVER_SIDELOBES * gain(first) * response.skirt(first.abs_diff(lag))
    };
    let is_at_the_peak = share_a_peak(first, 0) && gain(0) + doubt >= gain(first);
    if is_at_the_peak && !lags.clone().any(is_another_path) {
        return None;
    }
    let is_at_present = share_a_peak(first, present) && gain(present) >= NEAR_ENOUGH * gain(first);
    Some(if is_at_present { present } else { first })
}
