//! The test of one band of rows on the CPU.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use num_complex::Complex;

use super::{CfarMethod, CfarSettings, Detector};
use crate::array::{Float, Input, zeros};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::chunks;

/// This many rows are summed across the columns together, in vector registers.
pub(super) const LANES: usize = 8;
/// Columns are converted this many at a time, so that a row-major map's cache lines are used whole.
pub(super) const TILE_COLUMNS: usize = 16;

/// Sets `powers` to those of `cells` from `maps`. What cannot be a power, NaN included, becomes
/// infinite.
#[inline(always)]
pub(super) fn convert<T: Float>(
    maps: &Input<'_>,
    unit: Unit,
    cells: &[Complex<T>],
    powers: &mut [f64],
) {
    #[inline(always)]
    fn apply<T: Float>(
        cells: &[Complex<T>],
        powers: &mut [f64],
        function: impl Fn(Complex<f64>) -> f64,
    ) {
        for (power, &cell) in powers.iter_mut().zip(cells) {
            let value = function(T::widen(cell));
            *power = if value >= 0.0 { value } else { f64::INFINITY };
        }
    }
    match if maps.view().element.complex { Unit::Complex } else { unit } {
        Unit::Complex | Unit::Magnitude => apply(cells, powers, |z| z.norm_sqr()),
        Unit::Power => apply(cells, powers, |z| z.re),
        Unit::Db => apply(cells, powers, |z| (z.re * (std::f64::consts::LN_10 / 10.0)).exp()),
    }
}

/// Takes a cell's row, column, power and noise estimate.
type Report<'a> = dyn FnMut(usize, usize, f64, f64) + 'a;

/// Some rows of one page, and room to test them.
pub(super) struct Band {
    detector: Arc<Detector>,
    level: Level,
    rows: Range<usize>,
    /// Each column from a window's reach above the band to as far below it. Rows outside the map
    /// are zero, unless the window wraps.
    powers: Vec<f64>,
    pub pitch: usize,
    /// Sums down one column, as long as the training rows on one side and as all the guard rows.
    down: [Vec<f64>; 2],
    /// A column's part of each window, with and without the guard rows. Each `LANES` rows have a
    /// line of all columns, padded at both ends by a window's reach, as `powers` is.
    strips: [Vec<[f64; LANES]>; 2],
    /// Sums along one line of each, as long as the training and the guard columns on one side.
    across: [Vec<[f64; LANES]>; 2],
    /// One cell's training cells, to select from.
    training: Vec<f64>,
}

impl Band {
    pub fn new(detector: &Arc<Detector>, height: usize) -> Result<Self> {
        let Detector { shape: [_, columns], reach, .. } = **detector;
        let pitch = height + 2 * reach[0];
        let line = columns + 2 * reach[1];
        Ok(Self {
            detector: detector.clone(),
            level: Level::new(),
            rows: 0..0,
            powers: zeros(pitch * columns)?,
            pitch,
            down: [zeros(pitch + 1)?, zeros(pitch + 1)?],
            strips: [zeros(height / LANES * line)?, zeros(height / LANES * line)?],
            across: [zeros(line + 1)?, zeros(line + 1)?],
            training: zeros((2 * reach[0] + 1) * (2 * reach[1] + 1))?,
        })
    }

    pub fn load<T: Float>(
        &mut self,
        maps: &Input<'_>,
        rows: Range<usize>,
        page: usize,
        tile: &mut [Complex<T>],
    ) {
        let Detector { shape, reach, ref settings, .. } = *self.detector;
        let inside = rows.start.saturating_sub(reach[0])..shape[0].min(rows.end + reach[0]);
        let leading = inside.start + reach[0] - rows.start;
        let trailing = rows.end + reach[0] - inside.end;
        let end = leading + inside.len();
        // Each run of the map's rows, and where it starts in a column of `powers`.
        let runs = [(inside, leading), (shape[0] - leading..shape[0], 0), (0..trailing, end)];
        let runs = if settings.wraps(0) { &runs[..] } else { &runs[..1] };
        for columns in chunks(shape[1], TILE_COLUMNS) {
            let powers = &mut self.powers[columns.start * self.pitch..columns.end * self.pitch];
            for powers in powers.chunks_exact_mut(self.pitch) {
                powers[..leading].fill(0.0);
                powers[end..].fill(0.0);
            }
            for (run, start) in runs.iter().filter(|(run, _)| !run.is_empty()) {
                let len = run.len();
                maps.read_tile([run.start, columns.start, page], [len, columns.len()], tile, len);
                for (powers, cells) in powers.chunks_exact_mut(self.pitch).zip(tile.chunks(len)) {
                    let converted = &mut powers[*start..];
                    dispatch!(self.level, _ => convert(maps, settings.unit, cells, converted));
                }
            }
        }
        self.rows = rows;
    }

    /// Reports the hits, or with `EVERY_CELL` the other cells too.
    pub fn test<const EVERY_CELL: bool>(&mut self, report: &mut Report<'_>) {
        if self.detector.settings.method == CfarMethod::OrderStatistic {
            self.test_by_rank::<EVERY_CELL>(report);
        } else {
            dispatch!(self.level, _ => {
                self.sum_strips();
                self.test_by_average::<EVERY_CELL>(report);
            });
        }
    }

    #[inline(always)]
    fn sum_strips(&mut self) {
        let Detector { shape, reach, settings: CfarSettings { guard, train, .. }, .. } =
            *self.detector;
        let line = shape[1] + 2 * reach[1];
        let [whole, unguarded] = &mut self.strips;
        for (column, powers) in self.powers.chunks_exact(self.pitch).enumerate() {
            let [training, guarded] = &mut self.down;
            sums_down(powers, train[0], training);
            sums_down(&powers[train[0]..], 2 * guard[0] + 1, guarded);
            let [above, below, guarded] =
                [&training[..], &training[reach[0] + guard[0] + 1..], guarded]
                    .map(|sums| sums.as_chunks::<LANES>().0);
            for group in 0..self.rows.len().div_ceil(LANES) {
                let index = group * line + reach[1] + column;
                unguarded[index] = add(above[group], &below[group]);
                whole[index] = add(unguarded[index], &guarded[group]);
            }
        }
        if self.detector.settings.wraps(1) {
            for line in whole.chunks_exact_mut(line).chain(unguarded.chunks_exact_mut(line)) {
                line.copy_within(shape[1]..shape[1] + reach[1], 0);
                line.copy_within(reach[1]..2 * reach[1], shape[1] + reach[1]);
            }
        }
    }

    #[inline(always)]
    fn test_by_average<const EVERY_CELL: bool>(&mut self, report: &mut Report<'_>) {
        let detector = &*self.detector;
        let Detector { shape, reach, settings: CfarSettings { guard, train, .. }, .. } = *detector;
        let line = shape[1] + 2 * reach[1];
        let [far, near] = &mut self.across;
        for (group, rows) in chunks(self.rows.len(), LANES).enumerate() {
            let [whole, unguarded] =
                self.strips.each_ref().map(|strips| &strips[group * line..][..line]);
            window_sums(whole, train[1], far);
            window_sums(unguarded, guard[1], near);
            for column in 0..shape[1] {
                let centre = column + reach[1];
                let left = add(far[column], &near[centre - guard[1]]);
                let right = add(far[centre + guard[1] + 1], &near[centre + 1]);
                let own = unguarded[centre];
                let powers = &self.powers[column * self.pitch + reach[0] + rows.start..][..LANES];
                let sums = |lane: usize| [left[lane], own[lane], right[lane]];
                let is_out = |all, lane: usize| all & detector.rules_out(powers[lane], sums(lane));
                if !EVERY_CELL && (0..LANES).fold(true, is_out) {
                    continue;
                }
                for (lane, &power) in powers[..rows.len()].iter().enumerate() {
                    let row = self.rows.start + rows.start + lane;
                    let rule = detector.rule(row, column);
                    let noise = detector.average(rule, column, sums(lane));
                    if EVERY_CELL
                        || (power > rule.factor * noise && detector.admits(row, column, power))
                    {
                        report(row, column, power, noise);
                    }
                }
            }
        }
    }

    /// A cell is a hit if `rank` training cells are below its power over the factor. Counting those
    /// needs no selection, and for most cells it is settled after a few columns.
    fn test_by_rank<const EVERY_CELL: bool>(&mut self, report: &mut Report<'_>) {
        let detector = &*self.detector;
        let Detector { shape, reach, settings: CfarSettings { guard, .. }, .. } = *detector;
        for column in 0..shape[1] {
            for row in self.rows.clone() {
                let centre = row - self.rows.start + reach[0];
                let power = self.powers[column * self.pitch + centre];
                let rule = detector.rule(row, column);
                let [up, down] = detector.extent(0, row);
                let [left, right] = detector.extent(1, column);
                let [top, end] = [centre - up, centre + 1 + down];
                let runs = (-(left as isize)..right as isize + 1).map(|offset| {
                    let other = detector.moved(1, column, offset).expect("it is in the extent");
                    let powers = &self.powers[other * self.pitch..];
                    if offset.unsigned_abs() > guard[1] {
                        return [&powers[top..end], &[]];
                    }
                    let above = &powers[top..top.max(centre - guard[0])];
                    let below = &powers[end.min(centre + guard[0] + 1)..end];
                    [above, below]
                });
                let limit = power / rule.factor;
                let strong =
                    |run: &[f64]| run.iter().map(|&cell| usize::from(cell >= limit)).sum::<usize>();
                let allowed = (rule.cells - rule.rank) as usize;
                let spare = runs.clone().try_fold(allowed, |spare, [above, below]| {
                    spare.checked_sub(strong(above) + strong(below))
                });
                if EVERY_CELL || (spare.is_some() && detector.admits(row, column, power)) {
                    self.training.clear();
                    runs.flatten().for_each(|run| self.training.extend_from_slice(run));
                    let (_, noise, _) = self
                        .training
                        .select_nth_unstable_by(rule.rank as usize - 1, f64::total_cmp);
                    report(row, column, power, noise.abs());
                }
            }
        }
    }
}

#[inline(always)]
fn add<const N: usize>(a: [f64; N], b: &[f64; N]) -> [f64; N] {
    std::array::from_fn(|lane| a[lane] + b[lane])
}

/// As [`window_sums`], for single values. A short window is summed plainly, which takes vectors.
#[inline(always)]
fn sums_down(values: &[f64], width: usize, sums: &mut [f64]) {
    const LONGEST_PLAIN_SUM: usize = 24;
    const RUN: usize = 2 * LANES;

    let count = values.len() + 1 - width;
    if width > LONGEST_PLAIN_SUM || count < RUN {
        return window_sums::<1>(values.as_chunks().0, width, sums.as_chunks_mut().0);
    }
    for start in (0..count).step_by(RUN) {
        // The last run overlaps the one before it.
        let start = start.min(count - RUN);
        let mut run = [0.0; RUN];
        for shifted in values[start..][..width + RUN - 1].windows(RUN) {
            run = add(run, shifted.try_into().expect("a window has this length"));
        }
        sums[start..][..RUN].copy_from_slice(&run);
    }
}

/// Sets `sums[i]` to the sum of `values[i..i + width]`, wherever that range exists.
///
/// Each is a suffix of one block of `width` values and a prefix of the next. So any width costs the
/// same, and a value touches only the sums that hold it, where a running sum would carry its
/// rounding error along.
#[inline(always)]
fn window_sums<const N: usize>(values: &[[f64; N]], width: usize, sums: &mut [[f64; N]]) {
    if width == 0 {
        return sums.fill([0.0; N]);
    }
    for (block, sums) in sums[..values.len() + 1 - width].chunks_mut(width).enumerate() {
        let (own, next) = values[block * width..].split_at(width);
        let mut suffix = own[sums.len()..].iter().fold([0.0; N], add);
        let mut prefix = [0.0; N];
        for (sum, value) in sums.iter_mut().zip(own).rev() {
            suffix = add(suffix, value);
            *sum = suffix;
        }
        for (sum, value) in sums[1..].iter_mut().zip(next) {
            prefix = add(prefix, value);
            *sum = add(*sum, &prefix);
        }
    }
}
