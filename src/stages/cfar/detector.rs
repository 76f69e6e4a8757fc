//! The test as plain data: the checked window, and the rule for each distance from the map's edges.

use std::ops::Range;

use rayon::prelude::*;

use super::factor::Estimator;
use super::{CfarEdges, CfarMethod, CfarSettings};
use crate::array::{Dimensions, Float, checked_bytes, reserve};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{EDGES, FACTOR, GUARD, LOOKS, METHOD, PFA, RANK, TRAIN};
use crate::base::values::Unit;

/// The most cells in a window. The number of factors to solve for is a quarter of that.
const MAX_WINDOW_CELLS: usize = 1 << 18;
/// The most guard and training cells on each side for which any window is within that limit.
pub(super) const MAX_REACH: usize = 255;
/// The most powers that a cell may sum.
const MAX_LOOKS: usize = 1 << 24;
/// The least false-alarm probability. Every factor for it is far from overflowing.
const MIN_PFA: f64 = 1e-100;

/// How cells with the same training counts are tested. Kernels take this struct as it is.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Rule {
    /// A hit is stronger than this many times the noise estimate. It is infinite for cells that
    /// are skipped.
    pub factor: f64,
    /// The training cells that exist.
    pub cells: f64,
    /// The training cells on the side of the nearer edge column. There are never more than `inner`.
    pub outer: f64,
    /// The training cells on the other side.
    pub inner: f64,
    /// The order statistic's place among them all, from 1 for the weakest.
    pub rank: f64,
}

pub(super) struct Detector {
    pub shape: [usize; 2],
    pub settings: CfarSettings,
    /// Guard and training cells together, on each side.
    pub reach: [usize; 2],
    /// Column-major, by the rows and the columns between a cell and its nearer edges, each up to
    /// `reach`.
    ///
    /// That is all that sets the counts: a window fits in the map, so only one of two opposite
    /// edges can cut it. Along an axis where the window wraps, the rules are all the same.
    pub rules: Vec<Rule>,
    /// A little under the least `factor / cells` of any rule. It lets most cells skip their rule.
    pub least_share: f64,
}

impl Detector {
    pub fn new(shape: [usize; 2], settings: &CfarSettings) -> Result<Self> {
        let CfarSettings { pfa, guard, train, .. } = *settings;
        checked_bytes(&shape, 1)?;
        if let Some(factor) = settings.factor
            && !(factor > 0.0 && factor.is_finite())
        {
            return Err(Error::invalid(format!(
                "{FACTOR} is {factor:?}, but must be a positive, finite ratio of powers"
            )));
        }
        if settings.factor.is_none() && !(MIN_PFA..1.0).contains(&pfa) {
            return Err(Error::invalid(format!(
                "the false-alarm probability is {pfa:?}, but {PFA} must be at least {MIN_PFA:e} \
                 and below 1"
            )));
        }
        if !(1..=MAX_LOOKS).contains(&settings.looks) {
            return Err(Error::invalid(format!(
                "{LOOKS} is {}, but a cell must be the sum of 1 to {MAX_LOOKS} powers",
                settings.looks
            )));
        }
        if settings.edges == CfarEdges::Wrap && settings.circular == [false; 2] {
            return Err(Error::invalid(format!(
                "{} needs a circular axis, such as a whole Doppler spectrum, and this map has none",
                EDGES.set_to("wrap")
            )));
        }
        if shape[0].max(shape[1]) < 3 || shape.contains(&0) {
            return Err(Error::invalid(format!(
                "a CFAR window does not fit in the {} map: it needs 3 cells in a row or a column",
                Dimensions(&shape)
            )));
        }
        if train == [0, 0] {
            return Err(Error::invalid(format!(
                "the CFAR window has no training cells: give {TRAIN} some rows or columns"
            )));
        }
        let reach = [0, 1].map(|axis| guard[axis].saturating_add(train[axis]));
        let window = reach.map(|reach| reach.saturating_mul(2).saturating_add(1));
        if window[0] > shape[0] || window[1] > shape[1] {
            return Err(Error::invalid(format!(
                "the CFAR window is {}, which does not fit in the {} map: use fewer guard or \
                 training cells, with {GUARD} and {TRAIN}",
                Dimensions(&window),
                Dimensions(&shape)
            )));
        }
        if window[0] * window[1] > MAX_WINDOW_CELLS {
            return Err(Error::too_large(format!(
                "a {} CFAR window is past the limit of {MAX_WINDOW_CELLS} cells: use fewer guard \
                 or training cells",
                Dimensions(&window)
            )));
        }
        check_rank(settings)?;
        let pitch = reach[0] + 1;
        let count = pitch * (reach[1] + 1);
        let mut rules = Vec::new();
        reserve(&mut rules, count)?;
        let rule = |index| Rule::new(settings, [index % pitch, index / pitch]);
        rules.par_extend((0..count).into_par_iter().with_min_len(256).map(rule));
        let shares = rules.iter().map(|rule| 0.999 * rule.factor / rule.cells);
        let least_share = shares.fold(f64::INFINITY, f64::min);
        Ok(Self { shape, settings: settings.clone(), reach, rules, least_share })
    }

    /// The index `cells` further along `axis`, unless that is off the map.
    #[inline(always)]
    pub fn moved(&self, axis: usize, index: usize, cells: isize) -> Option<usize> {
        let len = self.shape[axis] as isize;
        match index as isize + cells {
            moved if (0..len).contains(&moved) => Some(moved as usize),
            moved => self.settings.circular[axis].then(|| moved.rem_euclid(len) as usize),
        }
    }

    /// The signed distance along `axis`, the short way round if it is circular.
    pub fn distance(&self, axis: usize, from: usize, to: usize) -> isize {
        let len = self.shape[axis] as isize;
        let cells = to as isize - from as isize;
        if self.settings.circular[axis] {
            (cells + len / 2).rem_euclid(len) - len / 2
        } else {
            cells
        }
    }

    /// The indices within `cells` of `index`, which is at most the axis's length. Across a circular
    /// edge they are a second range.
    pub fn around(
        &self,
        axis: usize,
        index: usize,
        cells: usize,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.shape[axis];
        let inside = index.saturating_sub(cells)..len.min(index + cells + 1);
        let before = len + index - cells..len;
        let after = 0..(index + cells + 1).saturating_sub(len);
        let across = if index < cells { before } else { after };
        let has_across = self.settings.circular[axis] && !across.is_empty();
        std::iter::once(inside).chain(has_across.then_some(across))
    }

    /// How many cells of the window exist before `index`, and how many after it.
    #[inline(always)]
    pub fn extent(&self, axis: usize, index: usize) -> [usize; 2] {
        let reach = self.reach[axis];
        if self.settings.wraps(axis) {
            return [reach; 2];
        }
        [index.min(reach), (self.shape[axis] - 1 - index).min(reach)]
    }

    /// How far the window of the cell at `index` reaches towards the nearer edge of `axis`.
    #[inline(always)]
    fn margin(&self, axis: usize, index: usize) -> usize {
        index.min(self.shape[axis] - 1 - index).min(self.reach[axis])
    }

    #[inline(always)]
    pub fn rule(&self, row: usize, column: usize) -> &Rule {
        &self.rules[self.margin(1, column) * (self.reach[0] + 1) + self.margin(0, row)]
    }

    /// An averaging method's estimate, from the sums of the training cells left of, in and right of
    /// `column`.
    #[inline(always)]
    pub fn average(&self, rule: &Rule, column: usize, [left, own, right]: [f64; 3]) -> f64 {
        let method = self.settings.method;
        if method == CfarMethod::CellAveraging || rule.outer == 0.0 {
            return (left + own + right) / rule.cells;
        }
        let (outer, inner) = if 2 * column < self.shape[1] { (left, right) } else { (right, left) };
        let outer = outer / rule.outer;
        let inner = inner / rule.inner;
        if method == CfarMethod::GreatestOf { outer.max(inner) } else { outer.min(inner) }
    }

    /// A quick test that most cells fail: whether a cell with these sums cannot be a hit under any
    /// rule.
    #[inline(always)]
    pub fn rules_out(&self, power: f64, [left, own, right]: [f64; 3]) -> bool {
        let is_whole = self.settings.method == CfarMethod::CellAveraging;
        let weaker_side = if left < right { left } else { right };
        power < self.least_share * if is_whole { left + own + right } else { weaker_side }
    }

    /// Whether a cell with this power may be a hit at all.
    #[inline(always)]
    pub fn admits(&self, row: usize, column: usize, power: f64) -> bool {
        power.is_finite() && !self.excludes(row, column)
    }

    #[inline(always)]
    pub fn excludes(&self, row: usize, column: usize) -> bool {
        let CfarSettings { excluded_rows, excluded_columns, .. } = &self.settings;
        excluded_rows.contains(&row) || excluded_columns.contains(&column)
    }

    /// Whether a cell is neither excluded nor at a skipped edge.
    pub fn tests(&self, row: usize, column: usize) -> bool {
        !self.excludes(row, column) && self.rule(row, column).factor.is_finite()
    }

    /// The threshold of a cell that holds `value` in the settings' unit, and has this `power` and
    /// `noise` estimate.
    pub fn threshold<T: Float>(
        &self,
        [row, column]: [usize; 2],
        value: T,
        power: f64,
        noise: f64,
    ) -> T {
        let factor = self.rule(row, column).factor;
        if factor.is_infinite() || !self.admits(row, column, power) {
            return T::infinity();
        }
        let level = factor * noise;
        let threshold = T::of(match self.settings.unit {
            Unit::Complex | Unit::Magnitude => level.sqrt(),
            Unit::Power => level,
            Unit::Db => 10.0 * level.log10(),
        });
        let is_hit = match self.settings.method {
            CfarMethod::OrderStatistic => noise < power / factor,
            _ => power > level,
        };
        // Rounding must not put the threshold on the wrong side of its cell.
        if !is_hit {
            threshold.max(value)
        } else if threshold < value {
            threshold
        } else {
            let value = value.min(T::max_value());
            value - (value.abs() * T::epsilon()).max(T::min_positive_value())
        }
    }
}

impl CfarSettings {
    /// Whether the window takes training cells from the other end of `axis`.
    #[inline(always)]
    pub(super) fn wraps(&self, axis: usize) -> bool {
        self.edges == CfarEdges::Wrap && self.circular[axis]
    }
}

/// The training cells of a whole window.
fn whole_count(&CfarSettings { guard, train, .. }: &CfarSettings) -> usize {
    let cells = |reach: [usize; 2]| (2 * reach[0] + 1) * (2 * reach[1] + 1);
    cells([guard[0] + train[0], guard[1] + train[1]]) - cells(guard)
}

fn check_rank(settings: &CfarSettings) -> Result<()> {
    let Some(rank) = settings.rank else { return Ok(()) };
    if settings.method != CfarMethod::OrderStatistic {
        return Err(Error::invalid(format!("{RANK} needs {}", METHOD.set_to("os"))));
    }
    let cells = whole_count(settings);
    if !(1..=cells).contains(&rank) {
        return Err(Error::invalid(format!(
            "{RANK} is {rank}, but must be from 1 to the window's {cells} training cells"
        )));
    }
    Ok(())
}

impl Rule {
    /// For a cell with `margin` rows and columns of its window between it and the nearer edges.
    fn new(settings: &CfarSettings, margin: [usize; 2]) -> Self {
        let CfarSettings { method, pfa, looks, guard, train, .. } = *settings;
        let margin =
            [0, 1].map(
                |axis| if settings.wraps(axis) { guard[axis] + train[axis] } else { margin[axis] },
            );
        let rows = margin[0] + 1 + guard[0] + train[0];
        let guard_rows = margin[0].min(guard[0]) + 1 + guard[0];
        let half = |columns: usize| rows * columns - guard_rows * columns.min(guard[1]);
        let outer = half(margin[1]);
        let inner = half(guard[1] + train[1]);
        let cells = outer + (rows - guard_rows) + inner;
        let whole = whole_count(settings);
        let rank = match settings.rank {
            Some(rank) => (rank as u64 * cells as u64).div_ceil(whole as u64) as usize,
            None => (3 * cells).div_ceil(4),
        };
        let estimator = match method {
            CfarMethod::OrderStatistic => Estimator::OrderStatistic { cells, rank },
            CfarMethod::GreatestOf if outer > 0 => Estimator::GreatestOf([outer, inner]),
            CfarMethod::SmallestOf if outer > 0 => Estimator::SmallestOf([outer, inner]),
            _ => Estimator::Mean(cells),
        };
        let factor_for_pfa = || estimator.factor(pfa, looks);
        let is_skipped = settings.edges == CfarEdges::Skip && cells < whole;
        let factor =
            if is_skipped { f64::INFINITY } else { settings.factor.unwrap_or_else(factor_for_pfa) };
        Self {
            factor,
            cells: cells as f64,
            outer: outer as f64,
            inner: inner as f64,
            rank: rank as f64,
        }
    }
}
