//! Takes off a list what the codes of a family leave in each other's maps.
//!
//! Summing periods thins out the noise, but not that: it is the same in every period.

use crate::array::Input;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::chain::{Graph, ListStage, Slot, Step};

/// The share of all signals' power that their cross-correlations can reach in one cell. One Gold
/// code of 1023 chips leaves up to -21 dB in another's map, and several add in amplitude.
const CROSS_CORRELATION: f64 = 1.0 / 64.0;
/// A peak within this many lags of one with this many times its power is its Doppler sidelobe.
const SIDELOBE: (usize, f64) = (3, 4.0);

/// For `maps` with a channel for each code.
pub(crate) fn add_cross_correlation_filter(graph: &mut Graph, maps: Slot) -> Result<()> {
    let codes = graph.layout(maps).channels;
    graph.add(Step::on_list(&[maps], move |_| Ok(Box::new(Filter { codes })))).map(drop)
}

struct Filter {
    codes: usize,
}

/// Without the noise.
fn signal_power(found: &Detection) -> f64 {
    10_f64.powf(found.power_db / 10.0) * (1.0 - 10_f64.powf(-found.snr_db / 10.0))
}

impl ListStage for Filter {
    fn run(&mut self, _: &[Input<'_>], found: &mut Vec<Detection>) -> Result<()> {
        let all = std::mem::take(found);
        for frame in all.chunk_by(|a, b| a.frame / self.codes == b.frame / self.codes) {
            let codes = || frame.chunk_by(|a, b| a.frame == b.frame);
            let strongest = |code: &[Detection]| code.iter().map(signal_power).fold(0.0, f64::max);
            let floor = CROSS_CORRELATION * codes().map(strongest).sum::<f64>();
            for code in codes() {
                let first = found.len();
                for peak in code.iter().filter(|peak| signal_power(peak) >= floor) {
                    let is_its_main_lobe = |other: &Detection| {
                        other.col.abs_diff(peak.col) <= SIDELOBE.0
                            && signal_power(other) > SIDELOBE.1 * signal_power(peak)
                    };
                    if !found[first..].iter().any(is_its_main_lobe) {
                        found.push(peak.clone());
                    }
                }
            }
        }
        Ok(())
    }
}
