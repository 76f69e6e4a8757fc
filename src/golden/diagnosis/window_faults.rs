//! Other weights on the snapshots' rows.
//!
//! Each row of GOT's snapshots is then a real multiple of WANT's. Both sides are multiplied and
//! neither is divided, since a window's ends hold only rounding errors.

use std::ops::Range;

use num_complex::Complex64;
use rustfft::FftPlanner;

use super::fit::{Observed, Verdict};
use super::snapshots::{Snapshots, filled_rows};
use super::step::{ArrayStep, Dims};
use super::transform::Transform;
use super::{CauseSearch, Fault, MAX_CELLS};
use crate::array::zeros;
use crate::base::window::Window;

/// Fewer rows cannot show the shape of a window.
const MIN_ROWS: usize = 6;
/// Longer windows are found, but not named.
const MAX_NAMED_ROWS: usize = 1 << 14;

/// One of MATLAB's windows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct NamedWindow {
    pub window: Window,
    pub len: usize,
}

impl NamedWindow {
    /// The windows with default or round parameters, in both forms, each with its weights.
    fn all(len: usize) -> Vec<(Self, Vec<f64>)> {
        use Window::*;
        let mut symmetric = vec![Rectwin, Hann, Hamming, Blackman, Blackmanharris, Nuttallwin];
        symmetric.extend([Flattopwin, Hanning, Bartlett]);
        symmetric.extend((1..=24).map(|halves| Kaiser { beta: f64::from(halves) / 2.0 }));
        symmetric.extend((3..=12).map(|tens| Chebwin { attenuation: f64::from(10 * tens) }));
        for nbar in 3..=6 {
            symmetric.extend([-25.0, -30.0, -35.0, -40.0].map(|sll| Taylorwin { nbar, sll }));
        }
        symmetric.extend([0.1, 0.2, 0.25, 0.5, 0.75].map(|ratio| Tukeywin { ratio }));
        symmetric.extend([2.0, 2.5, 3.0].map(|alpha| Gausswin { alpha }));
        // The periodic forms of these two are `rectwin` and periodic `hann`.
        let periodic = symmetric.iter().filter(|window| ![Rectwin, Hanning].contains(window));
        let windows = symmetric.iter().copied().chain(periodic.map(|window| window.to_periodic()));
        windows
            .filter_map(|window| Some((Self { window, len }, window.weights(len).ok()?.to_vec())))
            .collect()
    }
}

/// One row of both arrays' snapshots.
#[derive(Clone, Copy, Default)]
struct Row {
    /// The norms. GOT's is negative if the rows have opposite signs.
    got: f64,
    want: f64,
    /// The share of WANT's energy that lies outside its strongest cell.
    breadth: f64,
}

impl Row {
    fn of(got: &Snapshots, want: &Snapshots, [nfft, columns, pages]: Dims, row: usize) -> Self {
        let mut energies = [0.0; 2];
        let mut product = 0.0;
        let mut strongest: f64 = 0.0;
        for position in (0..columns * pages).map(|column| row + column * nfft) {
            let got = got.cell(nfft, position);
            let want = want.cell(nfft, position);
            energies[0] += got.norm_sqr();
            energies[1] += want.norm_sqr();
            product += (got * want.conj()).re;
            strongest = strongest.max(want.norm_sqr());
        }
        let breadth = if strongest > 0.0 { 1.0 - strongest / energies[1] } else { 0.0 };
        Self { got: energies[0].sqrt().copysign(product), want: energies[1].sqrt(), breadth }
    }

    /// What to multiply GOT's and WANT's row by to make them equal. The larger is 1.
    fn balance(self) -> [f64; 2] {
        let larger = self.got.abs().max(self.want).max(f64::MIN_POSITIVE);
        [self.want / larger, self.got / larger]
    }
}

pub(super) fn search(search: &mut CauseSearch) {
    let CauseSearch { got, want, tolerance, .. } = *search;
    let dims = want.dims;
    let nfft = dims[0];
    // Free weights emulate many other faults, so they are the last resort.
    let is_open = search.found.is_empty() && got.dims == dims && want.len() <= MAX_CELLS;
    if !is_open || nfft < MIN_ROWS || got.is_real() || want.is_real() {
        return;
    }
    let mut planner = FftPlanner::new();
    let [Some(inverted_got), Some(inverted_want)] = [got, want].map(|map| {
        let mut inverted = zeros(map.len()).ok()?;
        Transform::of_columns(nfft).invert(|cell| map.cell(cell), &mut inverted, &mut planner);
        Some(inverted)
    }) else {
        return;
    };
    let filled = filled_rows(&inverted_want, nfft, tolerance);
    let whole = Observed::new(got.len(), tolerance, |position| inverted_got[position]);
    let wanted = Snapshots::for_each_shift(&inverted_want, dims);
    for got in &Snapshots::for_each_shift(&inverted_got, dims) {
        for want in &wanted {
            // One row in the middle, where no window is small, rejects nearly every pair of arrays.
            let in_row = |column| filled / 2 + column * nfft;
            let middle = whole.part(dims[1] * dims[2], |column| got.cell(nfft, in_row(column)));
            if middle.fit(|column| want.cell(nfft, in_row(column)), &mut search.effort).is_none() {
                continue;
            }
            let shift = got.shift.difference(want.shift, dims);
            for mut faults in explain(search, got, want, filled).unwrap_or_default() {
                faults.extend(shift.map(|shift| Fault::InMap(ArrayStep::Shift(shift))));
                search.keep(faults);
            }
        }
    }
}

/// The sets of faults, if weights turn WANT's snapshots, of which `filled` rows show, into GOT's.
fn explain(
    search: &mut CauseSearch,
    got: &Snapshots,
    want: &Snapshots,
    filled: usize,
) -> Option<Vec<Vec<Fault>>> {
    let dims = search.want.dims;
    let nfft = dims[0];
    let tolerance = search.tolerance;
    let rows: Vec<_> = (0..nfft).map(|row| Row::of(got, want, dims, row)).collect();
    let energy = |part: fn(&Row) -> f64| rows.iter().map(part).sum::<f64>();
    let got_energy = energy(|row| row.got * row.got);
    let want_energy = energy(|row| row.want * row.want);
    let allowed = tolerance * tolerance;
    // Where WANT holds only rounding errors, a row's sign and weight are chance.
    let has_signal = |row: &&Row| row.want.powi(2) > allowed * want_energy / nfft as f64;
    let negative_energy: f64 =
        rows.iter().filter(has_signal).map(|row| row.got.min(0.0).powi(2)).sum();
    // A window is negative at most near its ends, and there it is small.
    if filled < MIN_ROWS || negative_energy > got_energy / 20.0 {
        return None;
    }
    // A window fades about as many rows into the rounding errors at its end as at its start.
    let last = rows[filled - 1].want;
    let faded = rows.iter().take_while(|row| row.want < last / 1000.0).count();
    let len = (filled + faded).min(nfft);
    let balance = |position: usize| match position % nfft {
        row if row <= len => rows[row].balance(),
        _ => [1.0, 0.0],
    };
    let balanced_got = |position| got.cell(nfft, position) * balance(position)[0];
    let balanced_want = |position| want.cell(nfft, position) * balance(position)[1];
    Observed::new(search.got.len(), tolerance, balanced_got)
        .fit(balanced_want, &mut search.effort)?;

    // Weights that are equal, or that only noise sets apart, are no window.
    let profile = Observed::new(filled - 1, 3.0 * tolerance, |row| rows[row].got.into());
    if profile.fit(|row| rows[row].want.into(), &mut search.effort).is_some() {
        return None;
    }
    let named = name_windows(search, &rows, filled..(len + 2).min(nfft + 1));
    if !named.is_empty() {
        return Some(named);
    }
    // Some weight fits any one cell of a row, so the evidence has to come from the others.
    let others = energy(|row| row.want * row.want * row.breadth);
    let has_further_row = rows.get(len).is_some_and(|row| row.got.powi(2) > allowed * got_energy);
    let is_evident = others > 100.0 * allowed * want_energy && !has_further_row;
    let mut weights: Vec<_> =
        rows[..filled].iter().filter(has_signal).map(|row| row.got / row.want).collect();
    weights.sort_by(f64::total_cmp);
    let usual = weights.get(weights.len() / 2)?;
    // No window leaves nearly every row just as it was.
    let is_odd = |weight: &&f64| (*weight / usual - 1.0).abs() > 10.0 * tolerance;
    let is_broad = weights.iter().filter(is_odd).count() > 2;
    (is_evident && is_broad).then(|| vec![vec![Fault::Window(None)]])
}

/// The faults of each pair of MATLAB's windows that fits, the likeliest first. WANT's has one of
/// these `lengths`.
fn name_windows(search: &mut CauseSearch, rows: &[Row], lengths: Range<usize>) -> Vec<Vec<Fault>> {
    if lengths.end > MAX_NAMED_ROWS || lengths.len() > 8 {
        return Vec::new();
    }
    let first = lengths.start - 1;
    let windows: Vec<_> = (first..=lengths.end).map(NamedWindow::all).collect();
    let unit = search.want.peak / search.got.peak;
    let weight = |weights: &[f64], row: usize| weights.get(row).copied().unwrap_or(0.0);
    let mut pairs = Vec::new();
    for len in lengths {
        for (want, want_weights) in &windows[len - first] {
            // Past WANT's end the padding is compared as it is, but for a further row of GOT's.
            let seen = |row| if row > len { 1.0 } else { weight(want_weights, row) };
            let observed = Observed::new(rows.len(), search.tolerance, |row| {
                Complex64::from(rows[row].got * seen(row))
            });
            for (got, got_weights) in windows[len - first - 1..=len - first + 1].iter().flatten() {
                let predicted = |row: usize| (rows[row].want * weight(got_weights, row)).into();
                let Some(fit) = observed.fit(predicted, &mut search.effort) else { continue };
                let mut faults = Vec::new();
                match fit.verdict(unit, false) {
                    Some(Verdict::Reproduces) => {}
                    Some(Verdict::Scaled(factor)) => faults.push(Fault::Scaled(factor)),
                    _ => continue,
                }
                if got.window != want.window {
                    faults.push(Fault::Window(Some([*got, *want])));
                }
                if got.len != len {
                    let step = ArrayStep::RowCount { more: got.len > len };
                    faults.push(Fault::InSnapshots { step, rows: len });
                }
                // If GOT has signal in the row after WANT's last, its window must be longer.
                let further = rows.get(len).map_or(0.0, |row| row.got.abs());
                let has_further = further > 10.0 * search.tolerance * rows[len / 2].got.abs();
                if has_further && got.len <= len {
                    continue;
                }
                // MATLAB's default is symmetric, so that is the likelier name for equal weights.
                let periodic = [got, want].iter().filter(|side| side.window.is_periodic()).count();
                let rank = (faults.len(), periodic);
                pairs.push((rank, faults));
            }
        }
    }
    pairs.sort_by_key(|(rank, _)| *rank);
    pairs.into_iter().map(|(_, faults)| faults).collect()
}
