//! Lists the weak echoes beside a strong one. CFAR misses them, since the strong one lies among
//! their training cells. They are sought in the map from which it has been subtracted.

use std::f64::consts::LN_2;
use std::ops::Range;

use ndarray::{Array2, Axis};

use super::LEAST_POWER_OVER_NOISE;
use crate::array::{Input, push};
use crate::base::axes::Axes;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::chain::{Graph, ListStage, Slot, Step};
use crate::device::stage::chunks;
use crate::dsp::{HostCopy, noise_power};
use crate::stages::antennas::add_power_sum;
use crate::stages::cfar::{over_known_noise, peak_offset};

/// How far a strong echo masks: in Doppler cells, and in lags, of which a range cell has several.
const MASKED_CELLS: f64 = 12.0;
const MASKED_LAGS: usize = 24;
/// A peak within this many cells of a listed one is the same echo.
const SAME_ECHO_CELLS: f64 = 2.5;
/// Near a strong echo's Doppler, the fit leaves tails of it that are weaker than this.
const TAILS: f64 = 6e-4;
/// A real echo keeps at least this share of its power when the strong one is put back.
const LEAST_SHARE: f64 = 0.1;

/// The step as plain data.
#[derive(Clone, Debug)]
pub(crate) struct MaskedEchoes {
    pub(super) axes: Axes,
    /// The map, and beside it the one without its strong echoes.
    pub(super) both_maps: Slot,
    /// The rows of a Doppler cell, and those on each side of an echo that its fit reaches.
    pub(super) padding: f64,
    pub(super) fitted_rows: usize,
}

/// What CFAR was told to list.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub pfa: f64,
    /// In place of that, how many times a hit is stronger than the noise.
    pub factor: Option<f64>,
    /// The rows and the columns that list nothing.
    pub excluded: [Range<usize>; 2],
    /// The pages of a frame that it has searched: the beams of an array, or else 1.
    pub pages: usize,
    /// The rows that an echo crosses in a frame, for each m/s² that it is listed with.
    pub rows_per_mps2: f64,
}

impl MaskedEchoes {
    /// Adds the step, after the one that has listed the detections of each page of the map. The
    /// map's axes are in ascending order. Several antennas are searched in the sum of their powers.
    pub fn add_to(self, graph: &mut Graph, listing: Listing) -> Result<()> {
        let looks = graph.layout(self.both_maps).channels;
        let factor = listing.factor.unwrap_or_else(|| over_known_noise(listing.pfa, looks));
        let median_of_noise = over_known_noise(0.5, looks);
        let searched = match looks {
            1 => self.both_maps,
            _ => add_power_sum(graph, self.both_maps, 1)?,
        };
        let step = Step::on_list(&[searched], move |device| {
            let (echoes, listing) = (self.clone(), listing.clone());
            let host_copy = HostCopy::new(device)?;
            Ok(Box::new(Search { echoes, listing, factor, median_of_noise, host_copy }))
        });
        graph.add(step).map(drop)
    }
}

struct Search {
    echoes: MaskedEchoes,
    listing: Listing,
    factor: f64,
    /// Over its mean.
    median_of_noise: f64,
    host_copy: HostCopy,
}

impl Search {
    /// Whether a `peak` belongs to a `listed` echo. These maps smear one that accelerates.
    fn is_part_of(&self, peak: &Detection, listed: &Detection) -> bool {
        let smear = listed.acceleration_mps2.unwrap_or(0.0).abs() * self.listing.rows_per_mps2;
        let rows = SAME_ECHO_CELLS * self.echoes.padding + smear / 2.0;
        peak.frame == listed.frame
            && peak.row.abs_diff(listed.row) as f64 <= rows
            && peak.col.abs_diff(listed.col) as f64 <= SAME_ECHO_CELLS
    }

    /// The peaks around a `strong` echo, from the strongest down.
    fn around(
        &mut self,
        strong: &Detection,
        maps: [Input<'_>; 2],
        noise: f64,
    ) -> Result<Vec<Detection>> {
        let MaskedEchoes { axes, padding, fitted_rows, .. } = self.echoes;
        let near =
            |at: usize, reach: usize, len: usize| at.saturating_sub(reach)..len.min(at + reach + 1);
        let rows = near(strong.row, (MASKED_CELLS * padding) as usize, axes.rows);
        let columns = near(strong.col, MASKED_LAGS, axes.columns);
        let mut powers = |map: Input<'_>| -> Result<Array2<f64>> {
            let cells = self.host_copy.of(map.slice(0, rows.clone()).slice(1, columns.clone()))?;
            Ok(cells.index_axis(Axis(2), 0).mapv(|cell| cell.norm_sqr()))
        };
        let [whole, left] = [powers(maps[0])?, powers(maps[1])?];
        let mut sorted: Vec<_> = left.iter().copied().collect();
        let median = *sorted.select_nth_unstable_by(left.len() / 2, f64::total_cmp).1;
        let noise = noise.max(median / self.median_of_noise);

        let mut peaks = Vec::new();
        for ((down, across), &power) in left.indexed_iter() {
            let [row, col] = [rows.start + down, columns.start + across];
            let is_inside =
                (1..rows.len() - 1).contains(&down) && (1..columns.len() - 1).contains(&across);
            let [excluded_rows, excluded_columns] = &self.listing.excluded;
            let is_listed = !excluded_rows.contains(&row) && !excluded_columns.contains(&col);
            if !(is_inside && is_listed && power > self.factor * noise) {
                continue;
            }
            let along_doppler =
                |map: &Array2<f64>| [down - 1, down, down + 1].map(|at| map[[at, across]]);
            let along_lags = [across - 1, across, across + 1].map(|at| left[[down, at]]);
            let is_peak = (down - 1..=down + 1)
                .all(|down| (across - 1..=across + 1).all(|across| left[[down, across]] <= power));
            // What the fit leaves of an echo that drifts is a slope in the whole map, and no peak.
            let [before, at, after] = along_doppler(&whole);
            let is_own = at > LEAST_SHARE * power
                && at * at > before * after
                && before.max(after) < 2.0 * at;
            let power_db = 10.0 * power.log10();
            let is_tail = row.abs_diff(strong.row) <= fitted_rows
                && power_db < strong.power_db + 10.0 * TAILS.log10();
            if is_peak && is_own && !is_tail {
                peaks.push(Detection {
                    row,
                    col,
                    snr_db: 10.0 * (power / noise).log10(),
                    power_db,
                    row_offset: peak_offset(along_doppler(&left)),
                    col_offset: peak_offset(along_lags),
                    cells: 1,
                    acceleration_mps2: strong.acceleration_mps2.and(Some(0.0)),
                    ..strong.clone()
                });
            }
        }
        // Multipath in either antenna copies an echo to several other ranges, at its own Doppler.
        let has_its_doppler = |peak: &Detection| peak.row.abs_diff(strong.row) as f64 <= padding;
        if peaks.iter().filter(|peak| has_its_doppler(peak)).count() > 1 {
            peaks.retain(|peak| !has_its_doppler(peak));
        }
        peaks.sort_by(|a, b| b.power_db.total_cmp(&a.power_db));
        Ok(peaks)
    }
}

impl ListStage for Search {
    fn run(&mut self, both: &[Input<'_>], detections: &mut Vec<Detection>) -> Result<()> {
        let (listed, columns) = (detections.len(), self.echoes.axes.columns);
        for page in chunks(both[0].view().shape[2], 1) {
            let both = both[0].slice(2, page.clone());
            let maps = [both.slice(1, 0..columns), both.slice(1, columns..2 * columns)];
            let noise = noise_power(maps[1], &mut self.host_copy)? * LN_2 / self.median_of_noise;
            let least_db = 10.0 * (LEAST_POWER_OVER_NOISE * noise).log10();
            for index in 0..listed {
                let strong = &detections[index];
                if strong.frame / self.listing.pages != page.start || strong.power_db < least_db {
                    continue;
                }
                for peak in self.around(strong, maps, noise)? {
                    if !detections.iter().any(|other| self.is_part_of(&peak, other)) {
                        push(detections, peak)?;
                    }
                }
            }
        }
        if detections.len() > listed {
            detections.sort_by(|a, b| a.frame.cmp(&b.frame).then(b.snr_db.total_cmp(&a.snr_db)));
        }
        Ok(())
    }
}
