//! The same map in another unit. Both arrays are read as amplitudes, in each way that their cells
//! allow, and then searched as finished maps.

use std::f64::consts::LN_10;

use num_complex::Complex64;

use super::view::MapView;
use super::{CauseSearch, Causes, Fault, MIN_CELLS, map_faults};
use crate::golden::amplitude::{Measure, rounding};
use crate::golden::measure::difference;
use crate::golden::operand::Cells;

const DB: Measure = Measure::Db(20.0);
const HALF_DB: Measure = Measure::Db(10.0);
const TWICE_DB: Measure = Measure::Db(40.0);
/// `20*log(abs(z))` and `10*log(abs(z))`, with the natural logarithm.
const NATURAL_DB: Measure = Measure::Db(20.0 * LN_10);
const HALF_NATURAL_DB: Measure = Measure::Db(10.0 * LN_10);
/// No map's peak lies further from 0 dB.
const MAX_DB: f64 = 1000.0;

/// What the cells of GOT and of WANT are taken to hold.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measures {
    pub got: Measure,
    pub want: Measure,
    /// Whether the user said so, which makes it no fault.
    is_stated: bool,
}

impl Measures {
    /// The fault, if GOT's amplitudes are `factor` times WANT's. It may be none.
    pub fn faults(self, factor: Option<Complex64>) -> Option<Vec<Fault>> {
        let Self { got, want, is_stated } = self;
        let gain = factor.map(|factor| factor.re);
        if gain.is_some_and(|gain| gain <= 0.0) {
            return None;
        }
        let unit = |gain| Fault::Unit { got, want, gain };
        let scaled = |gain: f64| {
            Fault::Scaled(if got == Measure::Power { gain * gain } else { gain }.into())
        };
        Some(match (got, want, gain) {
            (.., Some(_)) if got.is_db() || want.is_db() => vec![unit(gain)],
            _ if is_stated => Vec::from_iter(gain.map(scaled)),
            _ if got == want => return None,
            (Measure::Db(got), Measure::Db(want), _) => vec![Fault::Scaled((got / want).into())],
            _ => [unit(None)].into_iter().chain(gain.map(scaled)).collect(),
        })
    }
}

/// The range of an array's real cells, or of the magnitudes of its complex ones.
struct Extent {
    is_complex: bool,
    least: f64,
    most: f64,
    mean: f64,
}

impl Extent {
    fn of(cells: &Cells) -> Self {
        let is_complex = cells.is_complex();
        let measure = if is_complex { Measure::Complex } else { Measure::Magnitude };
        let mut extent =
            Self { is_complex, least: f64::INFINITY, most: f64::NEG_INFINITY, mean: 0.0 };
        for value in (0..cells.len()).map(|position| measure.amplitude(cells.at(position))) {
            extent.least = extent.least.min(value);
            extent.most = extent.most.max(value);
            extent.mean += value / cells.len() as f64;
        }
        extent
    }

    fn may_hold(&self, measure: Measure) -> bool {
        let Self { is_complex, least, most, mean } = *self;
        if mean.is_nan() || !most.is_finite() || is_complex != (measure == Measure::Complex) {
            return false;
        }
        if !measure.is_db() {
            return least >= 0.0 && most > 0.0;
        }
        // A linear map must not be read as dB: only its peaks would then count.
        let is_level = least < 0.0 || most <= 100.0 || mean > most / 4.0;
        is_level && most.abs() < MAX_DB && most - least > 1.0
    }

    /// The largest amplitude, and the share of it by which the smallest is less.
    fn peak_and_spread(&self, measure: Measure) -> (f64, f64) {
        let peak = measure.amplitude(self.most.into());
        (peak, 1.0 - measure.amplitude(self.least.into()) / peak)
    }
}

/// The units to try for GOT and WANT. Pairs that give the same formula are listed once.
fn guesses() -> Vec<[Measure; 2]> {
    use Measure::{Complex, Magnitude, Power};
    let mut pairs = vec![[DB, DB], [HALF_DB, DB], [HALF_DB, Power], [Magnitude, Complex]];
    pairs.extend([[NATURAL_DB, DB], [NATURAL_DB, Power]]);
    for measure in [Power, DB, HALF_DB, TWICE_DB, NATURAL_DB, HALF_NATURAL_DB] {
        pairs.extend([[measure, Complex], [measure, Magnitude]]);
    }
    let reversed: Vec<_> = pairs[1..].iter().map(|&[got, want]| [want, got]).collect();
    [pairs, reversed].concat()
}

/// The tolerance for the amplitudes of GOT and WANT in these units, or for their stored cells.
pub(super) type Tolerance<'a> = &'a dyn Fn(Option<[Measure; 2]>) -> f64;

/// Whether both arrays may be in dB, and match as such.
pub(super) fn match_as_db(got: &Cells, want: &Cells, tolerance: Tolerance) -> bool {
    let are_db = || [got, want].iter().all(|cells| Extent::of(cells).may_hold(DB));
    let error = || difference(&got.measured(Some(DB)), &want.measured(Some(DB))).0;
    let allowed = || tolerance(Some([DB; 2])) + rounding([DB; 2], got, want);
    got.shape == want.shape && are_db() && error() <= allowed()
}

/// `views` are GOT and WANT each way round. `stated` is what the user said that they hold, with the
/// tolerance for that.
pub(super) fn search<'a>(
    search: &mut CauseSearch<'a>,
    views: &[[MapView<'a>; 2]],
    stated: Option<([Measure; 2], f64)>,
    tolerance: Tolerance,
) {
    let Some(arrays) = views.first().map(|views| views.map(|view| view.cells)) else { return };
    let len = arrays[0].len();
    if len.min(arrays[1].len()) < MIN_CELLS {
        return;
    }
    let extents = arrays.map(Extent::of);
    let stated_pair = stated.map(|(pair, _)| pair);
    let is_linear = stated_pair.is_some_and(|pair| !pair[0].is_db() && !pair[1].is_db());
    let guesses = guesses().into_iter().filter(|&pair| {
        Some(pair) != stated_pair && !(is_linear && pair[0].is_db() && pair[1].is_db())
    });
    for pair in stated_pair.into_iter().chain(guesses) {
        let is_possible = (0..2).all(|side| extents[side].may_hold(pair[side]));
        if !is_possible || !search.has_room_for(Causes::ANY_ONE) {
            continue;
        }
        let is_stated = Some(pair) == stated_pair;
        let mut widened = tolerance(Some(pair));
        let mut limit = stated.filter(|_| is_stated).map_or(1e-2, |(_, limit)| limit);
        let mut peaks = [0.0; 2];
        for side in 0..2 {
            let (peak, spread) = extents[side].peak_and_spread(pair[side]);
            peaks[side] = peak;
            // The cells that count lie within about e^7 of the peak.
            widened += pair[side].rounding(peak.ln().abs() + 7.0, arrays[side].precision);
            // Any two arrays that are nearly constant would fit.
            limit = limit.min(spread / (10.0 * (len as f64).sqrt()));
        }
        if limit < 1e-14 {
            continue;
        }
        search.tolerance = widened.clamp(1e-14, limit);
        search.measures = Some(Measures { got: pair[0], want: pair[1], is_stated });
        for [got, want] in views {
            search.got = got.as_amplitudes(pair[0], peaks[0]);
            search.want = want.as_amplitudes(pair[1], peaks[1]);
            if search.has_room_for(Causes::ANY_ONE) {
                search.effort = search.effort.saturating_sub(len / 4);
                map_faults::search(search, if is_stated { map_faults::MAX_STEPS } else { 1 });
            }
        }
    }
    search.measures = None;
}
