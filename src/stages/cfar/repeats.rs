//! Lists the echo of a periodic signal once.
//!
//! A silent FM station sends only its pilot tone, so an echo repeats along the whole range. The
//! repeats fill each other's training cells, which leaves them all just over the threshold.

use crate::base::detection::Detection;

/// This many detections at one Doppler shift, within this many dB of the strongest, are repeats.
const FEWEST: usize = 5;
const WITHIN_DB: f64 = 3.0;
/// A repeat stands no higher over the cells around it.
const MOST_SNR_DB: f64 = 17.0;

/// Keeps the strongest of each echo's repeats. `found` is in the order of its frames.
pub(super) fn merge(found: &mut Vec<Detection>) {
    let mut is_kept = Vec::with_capacity(found.len());
    for page in found.chunk_by(|a, b| a.frame == b.frame) {
        let first = is_kept.len();
        is_kept.resize(first + page.len(), true);
        let mut faint: Vec<_> =
            (0..page.len()).filter(|&at| page[at].snr_db < MOST_SNR_DB).collect();
        faint.sort_by_key(|&at| page[at].row);
        for line in faint.chunk_by(|&a, &b| page[b].row - page[a].row <= 1) {
            let by_power = |&a: &usize, &b: &usize| page[a].power_db.total_cmp(&page[b].power_db);
            let main = line.iter().copied().max_by(by_power).expect("a chunk is not empty");
            let is_repeat = |&&at: &&usize| page[at].power_db > page[main].power_db - WITHIN_DB;
            // False alarms that fill many rows are no ridge.
            let is_one_shift = page[line[line.len() - 1]].row - page[line[0]].row <= 2;
            if is_one_shift && line.iter().filter(is_repeat).count() >= FEWEST {
                line.iter().filter(is_repeat).for_each(|&at| is_kept[first + at] = at == main);
            }
        }
    }
    let mut is_kept = is_kept.into_iter();
    found.retain(|_| is_kept.next() == Some(true));
}

#[test]
fn faint_repeats_at_one_shift_are_one_echo() {
    let hit = |row, col, snr_db, power_db| {
        let (row_offset, col_offset, bearing_deg, acceleration_mps2) = Default::default();
        Detection {
            frame: 0,
            row,
            col,
            snr_db,
            power_db,
            row_offset,
            col_offset,
            cells: 1,
            bearing_deg,
            acceleration_mps2,
        }
    };
    let line = |row, count, snr_db| {
        (0..count)
            .map(move |step| hit(row + step % 2, 13 * step, snr_db, 100.0 + 0.2 * step as f64))
    };
    let mut found: Vec<_> =
        line(10, 8, 13.0).chain(line(20, 4, 13.0)).chain(line(30, 6, 25.0)).collect();
    merge(&mut found);
    let count = |row: usize| found.iter().filter(|each| each.row / 10 == row / 10).count();
    assert_eq!(([10, 20, 30].map(count), found[0].col), ([1, 4, 6], 7 * 13));
}
