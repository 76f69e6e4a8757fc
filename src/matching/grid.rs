//! Finds evenly spaced Doppler bins that the rows of a saved map resemble.
//!
//! One row has too few cells to tell its bin from thousands of others, and of a real signal it
//! resembles two. All rows together seldom resemble a wrong grid.

use super::saved::spread;

/// The rows that take part.
const ROWS: usize = 32;
/// Grids are tried through so many of the likest bins of a row.
const PEAKS: usize = 6;
/// The rows are on a grid if it has this share of the correlation of their likest bins.
const LEAST_SHARE: f64 = 0.85;
/// Correlations that differ by less are a tie, which goes to ascending shifts.
const TIE: f64 = 1e-3;

pub(super) struct GridFit {
    rows: usize,
    /// Each one's place from 0 to 1, and its correlation with every bin.
    sampled: Vec<(f64, Vec<f64>)>,
}

impl GridFit {
    pub fn new(rows: usize) -> Self {
        Self { rows, sampled: Vec::new() }
    }

    pub fn add(&mut self, row: usize, correlations: Vec<f64>) {
        if spread(self.rows, ROWS).any(|wanted| wanted == row) {
            self.sampled.push((row as f64 / (self.rows - 1).max(1) as f64, correlations));
        }
    }

    /// The bins of the first and the last row, if there is such a grid.
    pub fn ends(&self) -> Option<[f64; 2]> {
        let half = Some(self.sampled.len() / 2).filter(|&half| half >= 2)?;
        let peaks: Vec<_> = self.sampled.iter().map(|(place, row)| (place, peaks(row))).collect();
        let mut grids = Vec::new();
        for ((from, lows), (to, highs)) in peaks.iter().zip(&peaks[half..]) {
            for (low, high) in lows.iter().flat_map(|low| highs.iter().map(move |high| (low, high)))
            {
                let span = (high - low) / (*to - *from);
                grids.push([low - *from * span, low + (1.0 - *from) * span]);
            }
        }
        let best = self.climb(self.best_of(grids)?);
        let last = self.sampled[0].1.len() as f64;
        let best = self.best_of([best, best.map(|bin| last - bin)])?;
        let alone: f64 = self.sampled.iter().map(|(_, row)| likest(row).1).sum();
        (self.correlation(best) > LEAST_SHARE * alone / self.sampled.len() as f64).then_some(best)
    }

    /// Moves both ends by ever smaller steps while that helps.
    fn climb(&self, mut ends: [f64; 2]) -> [f64; 2] {
        for step in [1.0, 1.0, 1.0, 0.5, 0.5, 0.25] {
            let moves = [-step, 0.0, step];
            let near =
                moves.iter().flat_map(|low| moves.map(|high| [ends[0] + low, ends[1] + high]));
            let better = |a: &_, b: &_| self.correlation(*a).total_cmp(&self.correlation(*b));
            ends = near.max_by(better).unwrap_or(ends);
        }
        ends
    }

    fn best_of(&self, grids: impl IntoIterator<Item = [f64; 2]>) -> Option<[f64; 2]> {
        let scored = grids.into_iter().map(|ends @ [low, high]| {
            (ends, self.correlation(ends) + if high > low { TIE } else { 0.0 })
        });
        scored.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(ends, _)| ends)
    }

    /// The rows' mean correlation with the grid between these bins.
    fn correlation(&self, [low, high]: [f64; 2]) -> f64 {
        let of_row = |(place, row): &(f64, Vec<f64>)| {
            let bin = low + place * (high - low);
            let at = |bin: f64| row[bin.rem_euclid(row.len() as f64) as usize];
            let share = bin - bin.floor();
            at(bin.floor()) * (1.0 - share) + at(bin.floor() + 1.0) * share
        };
        self.sampled.iter().map(of_row).sum::<f64>() / self.sampled.len() as f64
    }
}

/// The bin with the highest of these `correlations`, and that correlation.
pub(super) fn likest(correlations: &[f64]) -> (usize, f64) {
    correlations.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

/// The highest local maxima.
fn peaks(correlations: &[f64]) -> Vec<f64> {
    let at = |bin: usize| correlations.get(bin).copied().unwrap_or(f64::MIN);
    let is_peak = |&bin: &usize| at(bin) >= at(bin.wrapping_sub(1)) && at(bin) > at(bin + 1);
    let mut bins: Vec<_> = (0..correlations.len()).filter(is_peak).collect();
    bins.sort_by(|&a, &b| at(b).total_cmp(&at(a)));
    bins.into_iter().take(PEAKS).map(|bin| bin as f64).collect()
}
