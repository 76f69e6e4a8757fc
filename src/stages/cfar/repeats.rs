//! Lists the echo of a periodic signal once.
//!
//! A silent FM station sends only its carrier and its pilot tone, so an echo becomes a ridge along
//! the whole range. Each ripple of that ridge is a peak for CFAR.

use super::window::power;
use crate::array::Input;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::dsp::HostCopy;

/// In a shorter row, or with fewer peaks, wide echoes could decide the median.
const FEWEST_LAGS: usize = 32;
const FEWEST_PEAKS: usize = 3;
/// A row is a ridge if its median is this many dB over the noise. That of noise is 1.6 dB under it.
const RIDGE_DB: f64 = 3.0;
/// A ripple is no higher over that median.
const RIPPLE_DB: f64 = 9.0;

/// Drops each ripple of a ridge that has a stronger detection. `found` is of the pages of `maps`.
pub(super) fn merge(
    found: &mut Vec<Detection>,
    maps: Input<'_>,
    unit: Unit,
    copy: &mut HostCopy,
) -> Result<()> {
    if maps.view().shape[1] < FEWEST_LAGS {
        return Ok(());
    }
    let mut order: Vec<_> = (0..found.len()).collect();
    order.sort_by_key(|&index| (found[index].frame, found[index].row));
    let mut is_kept = vec![true; found.len()];
    // A ridge between two bins has its peaks in both rows.
    let are_neighbours = |&a: &usize, &b: &usize| {
        found[a].frame == found[b].frame && found[b].row - found[a].row <= 1
    };
    for line in order.chunk_by(are_neighbours).filter(|line| line.len() >= FEWEST_PEAKS) {
        let by_power = |&a: &usize, &b: &usize| found[a].power_db.total_cmp(&found[b].power_db);
        let main = line.iter().copied().max_by(by_power).expect("a chunk is not empty");
        let Detection { frame, row, .. } = found[main];
        let cells = copy.of(maps.slice(2, frame..frame + 1).slice(0, row..row + 1))?;
        let mut powers: Vec<_> = cells.iter().map(|&cell| power(cell, maps, unit)).collect();
        let middle = powers.len() / 2;
        let ridge_db = 10.0 * powers.select_nth_unstable_by(middle, f64::total_cmp).1.log10();
        for &index in line.iter().filter(|&&index| index != main) {
            let Detection { power_db, snr_db, row: own_row, .. } = found[index];
            let is_ripple =
                power_db < ridge_db + RIPPLE_DB && power_db - snr_db < ridge_db - RIDGE_DB;
            is_kept[index] = !(is_ripple && own_row.abs_diff(row) <= 1);
        }
    }
    let mut is_kept = is_kept.into_iter();
    found.retain(|_| is_kept.next() == Some(true));
    Ok(())
}
