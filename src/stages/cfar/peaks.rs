//! From hits to detections: one for each distinct peak, with an interpolated position.
//!
//! Hits are visited from the strongest down. One with no visited neighbour starts a peak. One that
//! first connects two groups of hits is the saddle between them, and the dip down to it decides
//! whether the weaker group's peak is a target of its own.

use std::collections::BTreeMap;

use super::Detector;
use crate::array::{collected, push, reserve, zeros};
use crate::base::detection::Detection;
use crate::base::error::Result;

/// A distinct peak has this many times its saddle's power above the noise: a dip of 3 dB.
const MIN_DIP: f64 = 2.0;
/// Its amplitude also exceeds the saddle's by this many standard deviations of such a difference.
/// At the default `pfa`, any dip of 6 dB between two hits does.
const MIN_DEVIATIONS: f64 = 3.5;
/// A sidelobe has at most this fraction of its main lobe's power, and its mirror image at least
/// this fraction of its own.
const SIDELOBE_RATIO: f64 = 0.25;
/// Within the guard, a peak with at most this fraction is a sidelobe even without a mirror image.
/// The first sidelobe of an unweighted transform has half as much.
const NEAR_SIDELOBE_RATIO: f64 = 0.1;

/// A cell above its threshold. Kernels write this struct as it is.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Hit {
    pub page: usize,
    pub column: usize,
    pub row: usize,
    pub power: f64,
    pub noise: f64,
    /// The powers before and after it along the rows, then along the columns. They are 0 beyond
    /// the end of an axis that is not circular.
    pub neighbours: [[f64; 2]; 2],
}

impl Hit {
    fn cell(&self) -> [usize; 2] {
        [self.row, self.column]
    }

    fn offset(&self, axis: usize) -> f64 {
        let [before, after] = self.neighbours[axis];
        peak_offset([before, self.power, after])
    }
}

/// Where a parabola through three powers in dB has its peak, in cells from the middle one.
pub(crate) fn peak_offset([before, middle, after]: [f64; 3]) -> f64 {
    let [before, after] = [before, after].map(|power| (middle / power).ln());
    let curvature = before + after;
    if curvature.is_finite() && curvature > 0.0 {
        (0.5 * (before - after) / curvature).clamp(-0.5, 0.5)
    } else {
        0.0
    }
}

/// Appends the detections among `hits`, whose page 0 is `first_frame`: by frame, and then from the
/// highest SNR down. The order of the hits changes nothing.
pub(super) fn list(
    detector: &Detector,
    hits: &mut [Hit],
    first_frame: usize,
    found: &mut Vec<Detection>,
) -> Result<()> {
    hits.sort_unstable_by_key(|hit| [hit.page, hit.column, hit.row]);
    for hits in hits.chunk_by(|a, b| a.page == b.page) {
        let page = Page { detector, hits };
        let sizes = page.target_sizes()?;
        let start = found.len();
        reserve(found, sizes.iter().filter(|&&cells| cells > 0).count())?;
        let targets = hits.iter().zip(sizes).filter(|&(_, cells)| cells > 0);
        for (peak, cells) in targets.filter(|(peak, _)| !page.is_skirt_of_excluded_cell(peak)) {
            found.push(Detection {
                frame: first_frame + peak.page,
                row: peak.row,
                col: peak.column,
                snr_db: 10.0 * (peak.power / peak.noise).log10(),
                power_db: 10.0 * peak.power.log10(),
                row_offset: peak.offset(0),
                col_offset: peak.offset(1),
                cells,
                bearing_deg: None,
                acceleration_mps2: None,
            });
        }
        // A stable sort would allocate, and abort if it could not.
        found[start..].sort_unstable_by(|a, b| {
            b.snr_db.total_cmp(&a.snr_db).then([a.col, a.row].cmp(&[b.col, b.row]))
        });
    }
    Ok(())
}

/// Disjoint sets of hits, by their indices. Each set is named by its strongest hit.
struct Sets(Vec<usize>);

impl Sets {
    fn new(len: usize) -> Result<Self> {
        Ok(Self(collected(0..len)?))
    }

    fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    /// Moves the set named `weaker` into the set that holds `member`.
    fn join(&mut self, weaker: usize, member: usize) {
        self.0[weaker] = member;
    }
}

/// The hits of one page, in column-major order.
struct Page<'a> {
    detector: &'a Detector,
    hits: &'a [Hit],
}

impl Page<'_> {
    /// For each hit that is a target's peak, the number of that target's hits. For the others, 0.
    fn target_sizes(&self) -> Result<Vec<usize>> {
        let count = self.hits.len();
        let mut strongest_first = collected(0..count)?;
        strongest_first.sort_unstable_by(|&a, &b| self.by_strength(a, b));
        // The hits that are connected, and the hits of each target.
        let [mut groups, mut targets] = [Sets::new(count)?, Sets::new(count)?];
        let mut stronger = Vec::new();
        for &index in &strongest_first {
            stronger.clear();
            for other in self.touching(&self.hits[index]) {
                if self.by_strength(other, index).is_lt() {
                    push(&mut stronger, other)?;
                }
            }
            stronger.sort_unstable_by(|&a, &b| self.by_strength(a, b));
            let Some(&uphill) = stronger.first() else { continue };
            targets.join(index, uphill);
            groups.join(index, uphill);
            // Every other group that this hit touches meets the group with the highest peak here.
            stronger.sort_unstable_by(|&a, &b| {
                self.by_strength(groups.find(a), groups.find(b)).then(self.by_strength(a, b))
            });
            let Hit { power, noise, .. } = self.hits[index];
            for &other in &stronger[1..] {
                let peak = groups.find(other);
                if peak != groups.find(stronger[0]) {
                    groups.join(peak, stronger[0]);
                    if !self.stands_out(&self.hits[peak], power, noise) {
                        targets.join(peak, stronger[0]);
                    }
                }
            }
        }
        self.merge_lobes(&strongest_first, &mut groups, &mut targets);
        let mut sizes: Vec<usize> = zeros(count)?;
        (0..count).for_each(|index| sizes[targets.find(index)] += 1);
        Ok(sizes)
    }

    /// Gives sidelobes, and the fragments of a wide echo, to the target that they belong to.
    fn merge_lobes(&self, strongest_first: &[usize], groups: &mut Sets, targets: &mut Sets) {
        // The stronger targets so far, by column and row.
        let mut listed = BTreeMap::new();
        for &index in strongest_first {
            if targets.find(index) != index {
                continue;
            }
            let peak = &self.hits[index];
            let group = groups.find(index);
            let main_lobe = Some(group).filter(|&main| self.is_sidelobe(peak, &self.hits[main]));
            let owner = main_lobe.or_else(|| {
                self.within_guard(&listed, peak).find(|&other| {
                    let is_apart = groups.find(other) != group;
                    let other = &self.hits[other];
                    self.is_sidelobe(peak, other) || (is_apart && self.is_fragment(peak, other))
                })
            });
            if let Some(owner) = owner {
                targets.join(index, owner);
            } else if self.detector.settings.merge_within_guard {
                listed.insert([peak.column, peak.row], index);
            }
        }
    }

    /// The stronger hit comes first. Of equals, that is the first in column-major order.
    fn by_strength(&self, a: usize, b: usize) -> std::cmp::Ordering {
        self.hits[b].power.total_cmp(&self.hits[a].power).then(a.cmp(&b))
    }

    fn cells_between(&self, from: &Hit, to: &Hit) -> [isize; 2] {
        [0, 1].map(|axis| self.detector.distance(axis, from.cell()[axis], to.cell()[axis]))
    }

    fn hit_at(&self, [row, column]: [usize; 2]) -> Option<usize> {
        self.hits.binary_search_by_key(&[column, row], |hit| [hit.column, hit.row]).ok()
    }

    /// The hits in the 3×3 cells around `hit`, with itself.
    fn touching(&self, hit: &Hit) -> impl Iterator<Item = usize> {
        let [row, column] = hit.cell();
        self.detector.around(1, column, 1).flatten().flat_map(move |column| {
            self.detector.around(0, row, 1).flat_map(move |rows| {
                let start = [column, rows.start];
                let first = self.hits.partition_point(|hit| [hit.column, hit.row] < start);
                (first..self.hits.len()).take_while(move |&next| {
                    self.hits[next].column == column && self.hits[next].row < rows.end
                })
            })
        })
    }

    fn within_guard(
        &self,
        listed: &BTreeMap<[usize; 2], usize>,
        peak: &Hit,
    ) -> impl Iterator<Item = usize> {
        let [row, column] = peak.cell();
        let guard = self.detector.settings.guard;
        let columns = (!listed.is_empty()).then(|| self.detector.around(1, column, guard[1]));
        columns.into_iter().flatten().flatten().flat_map(move |column| {
            let rows = self.detector.around(0, row, guard[0]);
            rows.flat_map(move |rows| listed.range([column, rows.start]..[column, rows.end]))
                .map(|(_, &index)| index)
        })
    }

    /// Whether the dip from `peak` down to the power `saddle` is deep, and more than noise makes.
    fn stands_out(&self, peak: &Hit, saddle: f64, noise: f64) -> bool {
        let deviation = (noise / self.detector.settings.looks as f64).sqrt();
        peak.power - noise >= MIN_DIP * (saddle - noise)
            && peak.power.sqrt() - saddle.sqrt() > MIN_DEVIATIONS * deviation
    }

    /// An echo's sidelobes come in pairs about its peak, and a second echo does not. Where the
    /// mirror image cannot be seen, a much weaker peak is taken for a sidelobe.
    fn is_sidelobe(&self, peak: &Hit, main: &Hit) -> bool {
        if peak.power > SIDELOBE_RATIO * main.power {
            return false;
        }
        let cells = self.cells_between(peak, main);
        let guard = self.detector.settings.guard;
        let is_near = [0, 1].into_iter().all(|axis| cells[axis].unsigned_abs() <= guard[axis]);
        if is_near && peak.power <= NEAR_SIDELOBE_RATIO * main.power {
            return true;
        }
        // The cells on both sides of the mirror image, since one of them may lie in a null.
        let [rows, columns] = [0, 1].map(|axis| {
            let image = cells[axis] as f64 + 2.0 * main.offset(axis) - peak.offset(axis);
            [image.floor(), image.ceil()]
                .map(|cells| self.detector.moved(axis, main.cell()[axis], cells as isize))
        });
        let holds_image = |row: Option<usize>, column: Option<usize>| {
            let Some((row, column)) = row.zip(column) else { return true };
            let power = self.hit_at([row, column]).map_or(0.0, |index| self.hits[index].power);
            !self.detector.tests(row, column) || power >= SIDELOBE_RATIO * peak.power
        };
        rows.into_iter().any(|row| columns.into_iter().any(|column| holds_image(row, column)))
    }

    /// Whether `peak` may lie on the skirt of `main`, although their hits do not touch. The cells
    /// between them dip at least to the threshold, and to the neighbour that faces `main`.
    fn is_fragment(&self, peak: &Hit, main: &Hit) -> bool {
        let cells = self.cells_between(peak, main);
        let axis = usize::from(cells[1].abs() >= cells[0].abs());
        let facing = peak.neighbours[axis][usize::from(cells[axis] > 0)];
        let threshold = self.detector.rule(peak.row, peak.column).factor * peak.noise;
        !self.stands_out(peak, facing.min(threshold), peak.noise)
    }

    /// An excluded echo at one end of a circular axis, such as an FMCW radar's DC, leaks into the
    /// other end. Listing that would put it a whole axis away from where it is.
    fn is_skirt_of_excluded_cell(&self, peak: &Hit) -> bool {
        [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().any(|(axis, side)| {
            let last = self.detector.shape[axis] - 1;
            let mut across = peak.cell();
            across[axis] = [last, 0][side];
            peak.cell()[axis] == [0, last][side]
                && peak.neighbours[axis][side] > peak.power
                && self.detector.excludes(across[0], across[1])
        })
    }
}
