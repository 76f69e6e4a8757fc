//! What detection finds in a map.

use serde::Serialize;

/// A distinct peak among the hits.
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
    /// How many hits belong to this peak.
    pub cells: usize,
    /// Where the echo comes from, if several antennas saw it: 0 is broadside, and positive bearings
    /// lie towards the array's positive x.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearing_deg: Option<f64>,
    /// How fast the rate of its range grows, if accelerations were searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acceleration_mps2: Option<f64>,
}
