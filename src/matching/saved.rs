//! The map to be matched, and a measure of likeness to it that holds for any unit and scale.
//!
//! Magnitudes, powers and dB of any kind all have the same logarithm, up to a factor and an offset.
//! So maps are compared by their levels, once those have a mean of 0 and a variance of 1.

use ndarray::{Array2, Array3, ArrayD, ArrayView2, Axis};
use num_complex::Complex64;

use super::Search;
use crate::array::{AnyArray, Order, Precision, Scalar};
use crate::base::error::{Error, Result};
use crate::base::values::Unit;
use crate::golden::error_of_printing;

/// Another program's windows and phases differ from ours by more than a transform's rounding.
const TOLERANCE_OF_DOUBLE: f64 = 1e-11;
/// At a larger tolerance, wrong calls would match.
pub(super) const LOOSEST: f64 = 0.01;
/// The misfit of maps that have nothing in common.
pub(super) const UNRELATED: f64 = 2.0;
/// A longer axis is more likely one of Doppler bins.
const MOST_ANTENNAS: usize = 16;

pub(super) struct SavedMap {
    /// Rows × columns × pages.
    pub cells: Array3<Complex64>,
    /// How the array has those axes.
    pub order: AxisOrder,
    pub is_complex: bool,
    pub precision: Precision,
    /// That of the unit in which printing has cost most.
    pub tolerance: f64,
    /// For cells that are not in dB, and for those that are.
    pub tolerances: [f64; 2],
    /// The first page's levels. Positive numbers may be in dB or not, so they are read both ways.
    readings: Vec<Array2<f64>>,
    /// Below this a cell of the first reading holds only rounding errors.
    empty_level: f64,
}

/// An array's cells as rows × columns × pages. Any further axes count as pages.
pub(super) fn as_pages(array: &AnyArray) -> Array3<Complex64> {
    pages_of(array.to_complex())
}

fn pages_of(cells: ArrayD<Complex64>) -> Array3<Complex64> {
    let len = |axis| cells.shape().get(axis).copied().unwrap_or(1);
    let shape = (len(0), len(1), cells.shape().iter().skip(2).product());
    let reshaped = cells.into_shape_clone((shape, ndarray::Order::ColumnMajor));
    reshaped.expect("the shapes have as many cells")
}

/// Where an array has the rows, the columns and the pages of its maps.
#[derive(Clone, Copy)]
pub(super) struct AxisOrder {
    /// MATLAB's pages come last, and NumPy's first.
    pub is_reversed: bool,
    /// As when a cube of chirps × antennas × samples is transformed in place.
    pub has_pages_between: bool,
}

/// The orders to try for `map`, the likeliest first, each with the share of the work at which it
/// is given up.
pub(super) fn axis_orders(map: &AnyArray) -> Vec<(AxisOrder, f64)> {
    let usual: &[_] = match (map.shape(), map.order()) {
        ([first, _, .., last], Order::RowMajor) if first <= last => &[(true, 0.5), (false, 1.0)],
        ([_, _, _, ..], Order::RowMajor) => &[(false, 0.7), (true, 1.0)],
        ([_, _, _, ..], Order::ColumnMajor) => &[(false, 1.0), (true, 1.0)],
        _ => &[(false, 1.0)],
    };
    let order = |is_reversed, has_pages_between| AxisOrder { is_reversed, has_pages_between };
    let mut orders: Vec<_> =
        usual.iter().map(|&(is_reversed, up_to)| (order(is_reversed, false), up_to)).collect();
    let is_reversed = map.order() == Order::RowMajor;
    let between = match *map.shape() {
        [.., before, antennas, after] if is_reversed => Some([before, antennas, after]),
        [before, antennas, after, ..] => Some([before, antennas, after]),
        _ => None,
    };
    match between {
        Some([before, antennas @ ..=MOST_ANTENNAS, after]) if antennas < before.min(after) => {
            orders.insert(0, (order(is_reversed, true), 0.4));
        }
        Some(_) => orders.push((order(is_reversed, true), 1.0)),
        None => {}
    }
    orders
}

impl SavedMap {
    pub fn new(map: &AnyArray, order: AxisOrder, search: &Search<'_>) -> Result<Self> {
        let Search { inputs, tolerance, .. } = *search;
        if map.len() == 0 || map.shape().is_empty() {
            return Err(Error::invalid("the map to match is empty, or a single number"));
        }
        let mut cells = map.to_complex();
        if order.is_reversed {
            cells = cells.reversed_axes();
        }
        if order.has_pages_between && cells.ndim() > 2 {
            cells.swap_axes(1, 2);
        }
        let cells = pages_of(cells);
        // An empty cell is -Inf in dB.
        if cells.iter().any(|cell| cell.is_nan() || cell.re == f64::INFINITY) {
            return Err(Error::invalid("the map to match holds NaN or Inf, which nothing matches"));
        }
        let is_complex = map.element().complex;
        let is_single = map.element().scalar == Scalar::F32;
        let precision = if is_single { Precision::Single } else { Precision::Double };
        let is_coarse = is_single || inputs.iter().any(|x| x.element().scalar != Scalar::F64);
        let usual = if is_coarse { Precision::Single.tolerance() } else { TOLERANCE_OF_DOUBLE };

        let page = cells.index_axis(Axis(2), 0);
        let may_be_linear = is_complex || page.iter().all(|cell| cell.re >= 0.0);
        let logarithms = may_be_linear.then(|| page.mapv(|cell| cell.norm().ln()));
        let as_stored = (!is_complex).then(|| page.mapv(|cell| cell.re));
        let readings: Vec<_> = logarithms.into_iter().chain(as_stored).collect();
        let depth_db = if is_single { 130.0 } else { 260.0 };
        let depth = match (is_complex, may_be_linear) {
            (true, _) => depth_db / 20.0 * std::f64::consts::LN_10,
            (false, true) => 260.0 / 20.0 * std::f64::consts::LN_10,
            (false, false) => depth_db,
        };
        let empty_level = readings[0].fold(f64::MIN, |peak, &level| peak.max(level)) - depth;
        let tolerance = tolerance.unwrap_or(usual);
        let tolerances = [tolerance; 2];
        Ok(Self {
            cells,
            order,
            is_complex,
            precision,
            tolerance,
            tolerances,
            readings,
            empty_level,
        })
    }

    /// The same, but a map that was printed with few digits is allowed their error too. Calls that
    /// nearly agree cannot be told apart then.
    pub fn as_printed(map: &AnyArray, order: AxisOrder, search: &Search<'_>) -> Result<Self> {
        let saved = Self::new(map, order, search)?;
        let tolerances = [Unit::Magnitude, Unit::Db].map(|unit| {
            let printed = Some(error_of_printing(map, unit)).filter(|&error| error < LOOSEST);
            search.tolerance.unwrap_or(saved.tolerance + printed.unwrap_or(0.0))
        });
        Ok(Self { tolerance: tolerances[0].max(tolerances[1]), tolerances, ..saved })
    }

    /// The first page, with Doppler down.
    pub fn page(&self, is_across: bool) -> ArrayView2<'_, Complex64> {
        doppler_down(self.cells.index_axis(Axis(2), 0), is_across)
    }

    /// The likelier reading of its levels, with Doppler down.
    pub fn levels(&self, is_across: bool) -> ArrayView2<'_, f64> {
        doppler_down(self.readings[0].view(), is_across)
    }

    /// Doppler bins and range cells.
    pub fn shape(&self, is_across: bool) -> [usize; 2] {
        self.page(is_across).dim().into()
    }

    pub fn pages(&self) -> usize {
        self.cells.len_of(Axis(2))
    }

    /// Whether its peak is 1, or 0 dB, as after a division by that peak.
    pub fn is_normalised(&self) -> bool {
        let size = |cell: &Complex64| if self.is_complex { cell.norm() } else { cell.re };
        let peak = self.cells.iter().map(size).fold(f64::MIN, f64::max);
        peak == 0.0 || (peak - 1.0).abs() <= self.tolerance
    }

    /// A misfit this small is that of rounding.
    pub fn least_misfit(&self) -> f64 {
        (5.0 * self.tolerance).powi(2)
    }

    /// Up to `count` cells from all over the first page.
    pub fn sample(&self, is_across: bool, count: usize) -> Sample {
        let [bins, ranges] = self.shape(is_across);
        let cells = spread(bins * ranges, count).map(|cell| [cell % bins, cell / bins]);
        self.sample_of(is_across, cells.collect())
    }

    pub fn sample_of(&self, is_across: bool, cells: Vec<[usize; 2]>) -> Sample {
        let read = |levels: &Array2<f64>| -> Vec<f64> {
            let levels = doppler_down(levels.view(), is_across);
            cells.iter().map(|&cell| levels[cell]).collect()
        };
        let mut readings: Vec<_> = self.readings.iter().map(read).collect();
        let empty = readings[0].iter().filter(|&&level| level < self.empty_level).count();
        let weakest = empty + (cells.len() - empty) / 8;
        readings.retain_mut(|levels| {
            raise_weakest(levels, weakest);
            standardise(levels)
        });
        Sample { cells, readings, weakest }
    }
}

pub(super) fn doppler_down<T>(page: ArrayView2<'_, T>, is_across: bool) -> ArrayView2<'_, T> {
    if is_across { page.reversed_axes() } else { page }
}

/// Up to `count` of the indices below `len`, evenly but with no period.
pub(super) fn spread(len: usize, count: usize) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let count = count.min(len);
    (0..count).map(move |index| {
        let [first, end] = [index, index + 1].map(|index| index * len / count);
        first + ((index as f64 * GOLDEN_RATIO).fract() * (end - first) as f64) as usize
    })
}

/// Some cells of the saved map, as a Doppler bin and a range cell each, and their levels.
pub(super) struct Sample {
    pub cells: Vec<[usize; 2]>,
    readings: Vec<Vec<f64>>,
    weakest: usize,
}

impl Sample {
    /// How unlike the saved cells these are: 0 if they are the same in some unit and scale.
    pub fn misfit(&self, cells: impl Iterator<Item = Complex64>) -> f64 {
        let mut levels: Vec<_> = cells.map(level).collect();
        raise_weakest(&mut levels, self.weakest);
        if !standardise(&mut levels) {
            return UNRELATED;
        }
        let distance = |saved: &Vec<f64>| {
            let squares = saved.iter().zip(&levels).map(|(a, b)| (a - b).powi(2));
            squares.sum::<f64>() / levels.len() as f64
        };
        self.readings.iter().map(distance).fold(UNRELATED, f64::min)
    }
}

pub(super) fn level(cell: Complex64) -> f64 {
    cell.norm_sqr().max(f64::MIN_POSITIVE).ln()
}

/// Raises this `count` of the lowest levels to the next. Near a null a level is mostly chance.
pub(super) fn raise_weakest(levels: &mut [f64], count: usize) {
    let mut finite: Vec<_> = levels.iter().copied().filter(|level| level.is_finite()).collect();
    let rank = count.saturating_sub(levels.len() - finite.len());
    let floor = match finite.len() {
        0 => 0.0,
        len => *finite.select_nth_unstable_by(rank.min(len - 1), f64::total_cmp).1,
    };
    levels.iter_mut().for_each(|level| *level = level.max(floor));
}

/// Gives the levels a mean of 0 and a variance of 1. If they are all alike, it makes them 0 and
/// returns false.
pub(super) fn standardise(levels: &mut [f64]) -> bool {
    let count = levels.len() as f64;
    let mean = levels.iter().sum::<f64>() / count;
    let deviation = (levels.iter().map(|level| (level - mean).powi(2)).sum::<f64>() / count).sqrt();
    let varies = deviation > 1e-12 * mean.abs() && deviation.is_normal();
    let gain = deviation.recip();
    levels.iter_mut().for_each(|level| *level = if varies { (*level - mean) * gain } else { 0.0 });
    varies
}
