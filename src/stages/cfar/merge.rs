//! From hits to detections: those that touch become one, with an interpolated position.

use serde::Serialize;

use crate::array::{push, reserve, zeros};
use crate::base::error::Result;

/// Hits that touch, by a side or a corner, described by the strongest of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Detection {
    /// The map's page.
    pub frame: usize,
    /// The strongest cell's row.
    pub row: usize,
    /// The strongest cell's column.
    pub col: usize,
    /// That cell's power over the method's estimate of the noise. It is infinite if the estimate is
    /// 0.
    pub snr_db: f64,
    /// That cell's power, in dB.
    pub power_db: f64,
    /// The peak lies at `row + row_offset`, by a parabola through three cells in dB. It is within
    /// ±0.5.
    pub row_offset: f64,
    /// The same along the columns.
    pub col_offset: f64,
    /// How many hits were merged.
    pub cells: usize,
}

/// A cell above its threshold. Kernels write this struct as it is.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Hit {
    pub page: usize,
    pub column: usize,
    pub row: usize,
    pub power: f64,
    pub noise: f64,
    /// The powers before and after it along the rows, then along the columns. They are 0 outside
    /// the map.
    pub neighbours: [[f64; 2]; 2],
}

// SAFETY: it holds only integers and floats.
unsafe impl bytemuck::Zeroable for Hit {}
// SAFETY: those are all of one size, so there is no padding.
unsafe impl bytemuck::Pod for Hit {}

impl Hit {
    fn place(&self) -> [usize; 3] {
        [self.page, self.column, self.row]
    }

    fn offset(&self, axis: usize) -> f64 {
        let [before, after] = self.neighbours[axis].map(|power| (self.power / power).ln());
        let curvature = before + after;
        if curvature.is_finite() && curvature > 0.0 {
            (0.5 * (before - after) / curvature).clamp(-0.5, 0.5)
        } else {
            0.0
        }
    }
}

/// Hits that touch, as indices into the sorted list.
struct Cluster {
    first: usize,
    strongest: usize,
    cells: usize,
    snr_db: f64,
}

/// Appends the detections among `hits`, whose page 0 is `first_frame`. The order of the hits
/// changes nothing. A `wrapping_row` touches row 0.
pub(super) fn merge(
    hits: &mut [Hit],
    wrapping_row: Option<usize>,
    first_frame: usize,
    found: &mut Vec<Detection>,
) -> Result<()> {
    hits.sort_unstable_by_key(Hit::place);
    let mut clusters = clusters(hits, wrapping_row)?;
    // A stable sort would allocate, and abort if it could not.
    clusters.sort_unstable_by(|a, b| {
        let by_page = hits[a.first].page.cmp(&hits[b.first].page);
        by_page.then(b.snr_db.total_cmp(&a.snr_db)).then(a.first.cmp(&b.first))
    });
    reserve(found, clusters.len())?;
    for Cluster { strongest, cells, snr_db, .. } in clusters {
        let peak = &hits[strongest];
        found.push(Detection {
            frame: first_frame + peak.page,
            row: peak.row,
            col: peak.column,
            snr_db,
            power_db: 10.0 * peak.power.log10(),
            row_offset: peak.offset(0),
            col_offset: peak.offset(1),
            cells,
        });
    }
    Ok(())
}

fn clusters(hits: &[Hit], wrapping_row: Option<usize>) -> Result<Vec<Cluster>> {
    let mut is_taken: Vec<bool> = zeros(hits.len())?;
    let mut unvisited = Vec::new();
    let mut clusters = Vec::new();
    for first in 0..hits.len() {
        if is_taken[first] {
            continue;
        }
        is_taken[first] = true;
        push(&mut unvisited, first)?;
        let mut strongest = first;
        let mut cells = 0;
        while let Some(member) = unvisited.pop() {
            cells += 1;
            // Of equals, the first in column-major order stands for the cluster.
            let by_power = hits[member].power.total_cmp(&hits[strongest].power);
            if by_power.then(strongest.cmp(&member)).is_gt() {
                strongest = member;
            }
            for next in touching(hits, &hits[member], wrapping_row) {
                if !is_taken[next] {
                    is_taken[next] = true;
                    push(&mut unvisited, next)?;
                }
            }
        }
        let snr_db = 10.0 * (hits[strongest].power / hits[strongest].noise).log10();
        push(&mut clusters, Cluster { first, strongest, cells, snr_db })?;
    }
    Ok(clusters)
}

/// The indices of the sorted `hits` in the 3×3 cells around one of them.
fn touching(hits: &[Hit], hit: &Hit, wrapping_row: Option<usize>) -> impl Iterator<Item = usize> {
    let opposite = match wrapping_row {
        Some(last) if hit.row == 0 => Some(last),
        Some(last) if hit.row == last => Some(0),
        _ => None,
    };
    let beside = in_rows(hits, hit, [hit.row.saturating_sub(1), hit.row + 1]);
    beside.chain(opposite.into_iter().flat_map(|row| in_rows(hits, hit, [row, row])))
}

/// Those in the rows from `top` to `bottom`, and no more than a column away from `hit`.
fn in_rows(hits: &[Hit], hit: &Hit, [top, bottom]: [usize; 2]) -> impl Iterator<Item = usize> {
    let Hit { page, column, .. } = *hit;
    (column.saturating_sub(1)..=column + 1).flat_map(move |column| {
        let first = hits.partition_point(|hit| hit.place() < [page, column, top]);
        (first..hits.len()).take_while(move |&next| hits[next].place() <= [page, column, bottom])
    })
}
