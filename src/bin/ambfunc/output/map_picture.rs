//! Lays a map out for drawing: range across and Doppler up, ascending, in the best units known.

use ambfunc::Result;
use ambfunc::ndarray::{Array1, Array2, ArrayView3, Axis};
use ambfunc::pipeline::MapInfo;

use crate::output::picture::{AxisUnit, Figure, LevelScale, PictureAxis, Pictures};

/// A map's vector, and what it is drawn as.
type Choice = (&'static str, &'static str, AxisUnit);

/// The best first.
const UP: [Choice; 3] = [
    ("speed_mps", "Closing speed", AxisUnit::MetresASecond),
    ("doppler_hz", "Doppler", AxisUnit::Hertz),
    ("doppler_bin", "Doppler", AxisUnit::Bins),
];
const ACROSS: [Choice; 4] = [
    ("range_m", "Range", AxisUnit::Metres),
    ("beat_hz", "Beat", AxisUnit::Hertz),
    ("range_bin", "Range", AxisUnit::Bins),
    ("lag", "Delay", AxisUnit::Lags),
];

/// Draws `db`, which is as the map is stored, with a box around the row and column of each mark.
/// With a `noise_db`, the picture is in dB over that.
pub fn draw(
    pictures: &mut Pictures,
    info: &MapInfo,
    title: &str,
    mut db: Array2<f64>,
    noise_db: Option<f64>,
    marks: impl Iterator<Item = (usize, usize)>,
) -> Result<()> {
    let vectors = info.vectors();
    let (up, doppler_order) = ascending(&vectors, &UP);
    let (across, lag_order) = ascending(&vectors, &ACROSS);
    let is_across = info.axes.doppler_dim() == 2;
    if is_across {
        db.swap_axes(0, 1);
    }
    let rows = reorder(&mut db, Axis(0), &doppler_order);
    let columns = reorder(&mut db, Axis(1), &lag_order);
    let moved = |(row, column): (usize, usize)| match is_across {
        true => (rows[column], columns[row]),
        false => (rows[row], columns[column]),
    };
    let marks: Vec<_> = marks.map(moved).collect();
    let levels = count_from(noise_db, &mut db);
    pictures.draw(&Figure { title, across, up, levels, marks: &marks }, db.view())
}

/// Draws range across and bearing up, with the strongest Doppler bin of each. `db` is as the map is
/// stored, with a page for each angle, whose `sines` are known for an evenly spaced line.
///
/// A mark is a target's stored row and column, and its bearing.
pub fn draw_range_angle(
    pictures: &mut Pictures,
    info: &MapInfo,
    title: &str,
    db: ArrayView3<'_, f64>,
    sines: Option<&[f64]>,
    noise_db: Option<f64>,
    marks: impl Iterator<Item = ((usize, usize), f64)>,
) -> Result<()> {
    let (across, lag_order) = ascending(&info.vectors(), &ACROSS);
    let doppler = Axis(info.axes.doppler_dim() - 1);
    let mut db = db.fold_axis(doppler, f64::NAN, |a, b| a.max(*b)).reversed_axes();
    let columns = reorder(&mut db, Axis(1), &lag_order);
    let column_of = |(row, column)| columns[if doppler == Axis(0) { column } else { row }];
    let (up, marks) = match sines {
        Some(sines @ [_, _, ..]) => {
            let degrees = || (-90..=90).map(f64::from);
            let pages: Vec<_> = degrees().map(|bearing| page_towards(bearing, sines)).collect();
            db = db.select(Axis(0), &pages);
            let unit = AxisUnit::Plain;
            let up = PictureAxis { quantity: "Bearing (degrees)", unit, first: -90.0, step: 1.0 };
            let moved = |(cell, bearing): (_, f64)| ((bearing + 90.5) as usize, column_of(cell));
            (up, marks.map(moved).collect())
        }
        _ => {
            let first = -((db.nrows() / 2) as f64);
            (PictureAxis { quantity: "Angle", unit: AxisUnit::Bins, first, step: 1.0 }, Vec::new())
        }
    };
    let levels = count_from(noise_db, &mut db);
    pictures.draw(&Figure { title, across, up, levels, marks: &marks }, db.view())
}

/// The page that shows an echo from this bearing. The transform's two ends meet.
fn page_towards(bearing_deg: f64, sines: &[f64]) -> usize {
    let place = (bearing_deg.to_radians().sin() - sines[0]) / (sines[1] - sines[0]);
    place.round().rem_euclid(sines.len() as f64) as usize
}

/// Makes `db` count from the noise, if that is known.
fn count_from(noise_db: Option<f64>, db: &mut Array2<f64>) -> LevelScale {
    match noise_db {
        // A silent frame has no noise to count from, and stays dark.
        Some(f64::NEG_INFINITY) => LevelScale::OverNoise,
        Some(noise_db) => {
            *db -= noise_db;
            LevelScale::OverNoise
        }
        None => LevelScale::Absolute,
    }
}

/// The best axis that the map has, and its cells' indices from the lowest value up.
fn ascending(vectors: &[(&str, Array1<f64>)], choices: &[Choice]) -> (PictureAxis, Vec<usize>) {
    let find = |&(name, quantity, unit): &Choice| {
        Some((&vectors.iter().find(|(known, _)| *known == name)?.1, quantity, unit))
    };
    let (values, quantity, unit) = choices.iter().find_map(find).expect("a map has both axes");
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));

    let first = values[order[0]];
    let span = values[order[order.len() - 1]] - first;
    let step = if span > 0.0 { span / (order.len() - 1) as f64 } else { 1.0 };
    let is_in_its_cell = |(place, &index): (usize, &usize)| {
        (values[index] - first - place as f64 * step).abs() < step / 2.0
    };
    let axis = match order.iter().enumerate().all(is_in_its_cell) {
        true => PictureAxis { quantity, unit, first, step },
        false => {
            let quantity = "Doppler shifts, counted from the lowest";
            PictureAxis { quantity, unit: AxisUnit::Index, first: 0.0, step: 1.0 }
        }
    };
    (axis, order)
}

/// Puts each lane's cells into this `order`, and returns where each has gone. It works in place,
/// since a second copy of a large map might not fit.
fn reorder(cells: &mut Array2<f64>, axis: Axis, order: &[usize]) -> Vec<usize> {
    if !order.is_sorted() {
        for mut lane in cells.lanes_mut(axis) {
            let sorted: Array1<f64> = order.iter().map(|&index| lane[index]).collect();
            lane.assign(&sorted);
        }
    }
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &index)| places[index] = place);
    places
}
