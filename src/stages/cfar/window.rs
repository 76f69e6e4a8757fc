//! Fits CFAR's window to the width of an echo.
//!
//! Noise in a map is correlated over as many cells as an echo is wide. So the width is measured on
//! the map itself, and a stored map gives the targets that it gave when it was made.

use ndarray::{ArrayView2, ArrayView3, Axis, Zip, s};
use num_complex::Complex64;

use super::CfarSettings;
use crate::array::Input;
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::device::stage::chunks;
use crate::dsp::HostCopy;

/// The usual window suits echoes up to this wide, which covers a Hann or a Hamming window.
const NARROW: f64 = 2.5;
/// The lines and the cells of each that show whether neighbours are correlated at all.
const FIRST_SAMPLE: [usize; 2] = [16, 64];
/// Those that measure how far the correlation reaches.
const FULL_SAMPLE: [usize; 2] = [32, 1024];
/// A median of fewer pairs of cells says nothing.
const FEWEST_PAIRS: usize = 128;
/// An echo's equivalent width, over the distance at which the correlation of powers has halved.
const WIDTH_OVER_HALF_DISTANCE: f64 = 2.2;

/// What the user has said of the window, and what is known of the map.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WindowFit {
    pub guard: Option<[usize; 2]>,
    pub train: Option<[usize; 2]>,
    /// Along Doppler and along the lags: how many times a transform was padded. Where that is not
    /// known, the map is measured.
    pub padding: [Option<f64>; 2],
}

impl WindowFit {
    pub fn measures(&self) -> bool {
        self.guard.is_none() && self.padding.contains(&None)
    }

    /// How many times the usual window is stretched along each axis, for each page of `maps`.
    /// `meanwhile` is called while the first cells are on their way from a GPU.
    pub fn stretches(
        &self,
        maps: Input<'_>,
        cfar: &CfarSettings,
        copy: &mut HostCopy,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<[f64; 2]>> {
        let mut meanwhile = Some(meanwhile);
        let mut stretches = vec![self.known_stretch(); maps.view().shape[2]];
        for axis in (0..2).filter(|&axis| self.padding[axis].is_none()) {
            let maps = maps.swap_axes(0, axis);
            let once = || meanwhile.take().map_or(Ok(()), |work| work());
            let first = copy.of_during(sample(maps, FIRST_SAMPLE), once)?;
            let widths = widths(maps, first.view(), cfar, copy)?;
            for (stretch, width) in stretches.iter_mut().zip(widths).filter(|(_, w)| *w > NARROW) {
                // Along Doppler a window function makes half of the width, and is no padding.
                let times = if axis == 0 { width / 2.0 } else { width };
                // Few stretches mean few windows, each of which a GPU has to compile.
                stretch[axis] = ((2.0 * times.log2()).round() / 2.0).exp2();
            }
        }
        Ok(stretches)
    }

    pub fn known_stretch(&self) -> [f64; 2] {
        self.padding.map(|times| times.filter(|_| self.guard.is_none()).unwrap_or(1.0).max(1.0))
    }

    /// `cfar` with the window for maps of this `shape`.
    pub fn apply(&self, cfar: &CfarSettings, stretch: [f64; 2], shape: [usize; 2]) -> CfarSettings {
        let stretched = |cells: [usize; 2]| {
            [0, 1].map(|axis| (cells[axis] as f64 * stretch[axis] - 0.1).ceil() as usize)
        };
        let guard = self.guard.unwrap_or(stretched(cfar.guard));
        let train = self.train.unwrap_or(stretched(cfar.train));
        let merge_within_guard =
            cfar.merge_within_guard || (self.guard.is_none() && guard != cfar.guard);
        let fitted =
            CfarSettings { guard, train, merge_within_guard, ..cfar.clone() }.fitted_to(shape);
        let guard = self.guard.unwrap_or(fitted.guard);
        CfarSettings { guard, train: self.train.unwrap_or(fitted.train), ..fitted }
    }
}

/// The width of an echo down the columns of each page, of which these are the `first` cells.
fn widths(
    maps: Input<'_>,
    first: ArrayView3<'_, Complex64>,
    cfar: &CfarSettings,
    copy: &mut HostCopy,
) -> Result<Vec<f64>> {
    let power = |cell| power(cell, maps, cfar.unit);
    let of_page = |(first, page): (ArrayView2<'_, Complex64>, _)| {
        if !are_neighbours_correlated(first.mapv(power).view(), cfar.looks) {
            return Ok(1.0);
        }
        let full = copy.of(sample(maps.slice(2, page), FULL_SAMPLE))?.mapv(power);
        Ok(half_distance(full.index_axis(Axis(2), 0), cfar.looks) * WIDTH_OVER_HALF_DISTANCE)
    };
    first.axis_iter(Axis(2)).zip(chunks(maps.view().shape[2], 1)).map(of_page).collect()
}

/// Columns from all over the maps, and the last rows of each, which clutter reaches least.
fn sample(maps: Input<'_>, [lines, cells]: [usize; 2]) -> Input<'_> {
    let [rows, columns, _] = maps.view().shape;
    let cells = rows.min(cells * lines / columns.min(lines));
    let step = (columns / lines).max(1);
    maps.last_rows(cells).swap_axes(0, 1).every(step, step / 2).swap_axes(0, 1)
}

/// That of a `cell` of these `maps`, which if they are real have this `unit`.
pub(super) fn power(cell: Complex64, maps: Input<'_>, unit: Unit) -> f64 {
    match unit {
        Unit::Power if !maps.view().element.complex => cell.re,
        Unit::Db if !maps.view().element.complex => 10f64.powf(cell.re / 10.0),
        _ => cell.norm_sqr(),
    }
}

/// How far apart cells are whose powers have a correlation of one half. It is 0 if the
/// correlation never falls, as in a map without noise.
fn half_distance(powers: ArrayView2<'_, f64>, looks: usize) -> f64 {
    let distances =
        std::iter::successors(Some(1), |&distance: &usize| Some(distance + distance.div_ceil(4)));
    let mut last = (0.0, 1.0);
    let mut nearest = None;
    for distance in distances.take_while(|&distance| distance <= powers.nrows() / 2) {
        let Some(found) = correlation(powers, distance, looks) else { break };
        if found <= 0.5 {
            return last.0 + (distance as f64 - last.0) * (last.1 - 0.5) / (last.1 - found);
        }
        nearest.get_or_insert(found);
        last = (distance as f64, found);
    }
    // An echo may be wider than the map.
    if nearest.is_some_and(|nearest| nearest - last.1 > 0.1) { last.0 } else { 0.0 }
}

/// The correlation of powers this `distance` apart, from the median of their ratio, which neither
/// echoes nor slopes of the noise move much.
///
/// For two exponential powers with correlation c, `P(ratio < x) = (1 + (x-1)/√((1+x)² - 4cx))/2`.
/// The median of the larger over the smaller is where that is 3/4.
fn correlation(powers: ArrayView2<'_, f64>, distance: usize, looks: usize) -> Option<f64> {
    let mut ratios = Vec::with_capacity(powers.len());
    for_each_ratio(powers, distance, |ratio, is_valid| ratios.extend(is_valid.then_some(ratio)));
    if ratios.len() < FEWEST_PAIRS {
        return None;
    }
    let middle = ratios.len() / 2;
    // Positive numbers have the order of their bits, which are faster to compare.
    let median = *ratios.select_nth_unstable_by_key(middle, |ratio| ratio.to_bits()).1;
    let x = median.powf(as_one_look(looks));
    Some(((1.0 + x).powi(2) - 4.0 * (x - 1.0).powi(2)) / (4.0 * x))
}

/// Whether the [`correlation`] at a distance of 1 exceeds one half. Every frame asks this, and
/// counting is quicker than finding the median.
fn are_neighbours_correlated(powers: ArrayView2<'_, f64>, looks: usize) -> bool {
    // The median ratio at which the formula there gives one half.
    let at_one_half = ((4.0 + 7f64.sqrt()) / 3.0).powf(as_one_look(looks).recip());
    let [mut pairs, mut alike] = [0; 2];
    for_each_ratio(powers, 1, |ratio, is_valid| {
        pairs += usize::from(is_valid);
        alike += usize::from(is_valid & (ratio < at_one_half));
    });
    pairs >= FEWEST_PAIRS && alike > pairs / 2
}

/// The logarithm of a sum of powers scatters less than that of one, by about this factor.
fn as_one_look(looks: usize) -> f64 {
    if looks == 1 { 1.0 } else { (1.4 * (looks as f64 - 0.5)).sqrt() }
}

/// Gives `take` the larger over the smaller of each two powers this `distance` apart, and whether
/// both are above 0. It has no branch, which noise would mispredict half of the time.
fn for_each_ratio(powers: ArrayView2<'_, f64>, distance: usize, mut take: impl FnMut(f64, bool)) {
    for line in powers.columns().into_iter().filter(|line| line.len() > distance) {
        let [near, far] =
            [s![..line.len() - distance], s![distance..]].map(|part| line.slice(part));
        Zip::from(near).and(far).for_each(|&near, &far| {
            let ratio = near.max(far) / near.min(far);
            take(ratio, (near > 0.0) & (far > 0.0) & (ratio < f64::INFINITY));
        });
    }
}
