//! Finds differences in the weak cells of two real maps, which the strongest cells hide from the
//! relative L2 error. A map of powers spans twice as many dB as its amplitudes do, so it can lose
//! an echo and stay within the tolerance.
//!
//! The empty cells of a right map hold only rounding errors, and those differ wholly too. So each
//! rule here looks for a difference that rounding cannot make.

use super::operand::Cells;
use crate::array::Precision;

/// A cell differs if its error is more than this share of its own value.
const AGREEMENT: f64 = 0.01;
/// An echo is at least this many times the cells around it.
const OVER_FLOOR: f64 = 10.0;

/// How many cells differ, if two real maps without negative cells differ by more than rounding.
pub(super) fn hidden_differences([got, want]: &[Cells; 2], tolerance: f64) -> Option<usize> {
    if got.is_complex() || want.is_complex() {
        return None;
    }
    let maps = Maps { got, want, agreement: tolerance.max(AGREEMENT) };
    let mut peak: f64 = 0.0;
    for wanted in maps.wanted() {
        if wanted < 0.0 {
            return None;
        }
        peak = if wanted.is_finite() { peak.max(wanted) } else { peak };
    }
    let differences = maps.differences(peak);
    let (worst, largest_gap) = differences.worst?;
    let len = want.len();
    let is_beyond_rounding = if differences.cells >= (len / 100).max(8) {
        differences.emptied_cells > len / 4 || largest_gap > tolerance * peak
    } else {
        // The weak cells agree, so a lost cell that stood above them was no rounding error.
        let is_floor = |wanted: &f64| *wanted > 0.0 && OVER_FLOOR * wanted < differences.most_lost;
        maps.wanted().filter(is_floor).count() > len / 2
    };
    (is_beyond_rounding || maps.stands_alone(worst, largest_gap)).then_some(differences.cells)
}

struct Maps<'a> {
    got: &'a Cells<'a>,
    want: &'a Cells<'a>,
    agreement: f64,
}

/// The cells that differ.
#[derive(Default)]
struct Differences {
    cells: usize,
    /// How many of them GOT has left empty.
    emptied_cells: usize,
    /// The largest of WANT's cells of which GOT has almost nothing.
    most_lost: f64,
    /// The position and the size of the largest difference.
    worst: Option<(usize, f64)>,
}

impl Maps<'_> {
    fn wanted(&self) -> impl Iterator<Item = f64> {
        (0..self.want.len()).map(|position| self.want.at(position).re)
    }

    fn differences(&self, peak: f64) -> Differences {
        let mut differences = Differences::default();
        for (position, wanted) in self.wanted().enumerate() {
            let got = self.got.at(position).re;
            let gap = (got - wanted).abs();
            if gap.is_nan() || gap <= wanted * self.agreement {
                continue;
            }
            differences.cells += 1;
            if differences.worst.is_none_or(|(_, largest)| gap > largest) {
                differences.worst = Some((position, gap));
            }
            let is_resolved = wanted > peak * Precision::Double.tolerance();
            if is_resolved && got.abs() < wanted / 30.0 {
                differences.most_lost = differences.most_lost.max(wanted);
                // A single-precision WANT may hold only its own rounding errors here.
                let is_certain = got == 0.0 || self.want.precision == Precision::Double;
                differences.emptied_cells += usize::from(is_certain && got.abs() < wanted / 1000.0);
            }
        }
        differences
    }

    /// Whether the `gap` at `position` is far above a floor that agrees, along both its column and
    /// its row. A transform would have spread its rounding errors along one of those.
    fn stands_alone(&self, position: usize, gap: f64) -> bool {
        let [rows, columns] = [self.want.shape[0], self.want.shape[1]];
        let is_floor = |&cell: &usize| {
            let wanted = self.want.at(cell).re;
            let error = (self.got.at(cell).re - wanted).abs();
            error < wanted * self.agreement && OVER_FLOOR * wanted < gap
        };
        [(rows, 1), (columns, rows)].into_iter().filter(|&(len, _)| len > 1).all(|(len, stride)| {
            let first = position - position / stride % len * stride;
            2 * (0..len).map(|index| first + index * stride).filter(is_floor).count() > len
        })
    }
}
