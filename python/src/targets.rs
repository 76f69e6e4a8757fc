//! Targets as the columns of a structured array.

use ambfunc::pipeline::{Column, MapInfo, Target};

/// Each column's name, whether it holds indices, and its figures, with NaN for what is not known.
pub type Table = Vec<(&'static str, bool, Vec<f64>)>;

/// A program can count on the columns up to these, whatever is known of its maps.
pub const OF_ANY_MAP: &str = "range_rate_mps";
pub const OF_A_RADAR: &str = "noise_db";

/// The columns up to the one named `last`, and any later ones that the map's table has.
pub fn table(targets: &[Target], info: &MapInfo, last: &str) -> Table {
    let fixed = Target::COLUMNS.iter().position(|column| column.name == last).unwrap_or(0);
    let is_listed = |&(place, column): &(usize, &Column)| {
        place <= fixed || info.target_columns().any(|listed| listed.name == column.name)
    };
    let filled = |(_, column): (usize, &Column)| {
        let figures = targets.iter().map(|target| (column.of)(target).unwrap_or(f64::NAN));
        (column.name, column.decimals == 0, figures.collect())
    };
    Target::COLUMNS.iter().enumerate().filter(is_listed).map(filled).collect()
}
