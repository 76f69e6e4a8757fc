//! A detection in physical units, and the one table of its columns.

use serde::Serialize;

use super::{MapInfo, Search};
use crate::base::detection::Detection;

/// One detection. The physical figures are of its interpolated position, and need the sample rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Target {
    /// Its frame, from 0.
    pub frame: u64,
    /// The row of its strongest cell.
    pub row: usize,
    /// The column of its strongest cell.
    pub col: usize,
    /// How far that cell is above the noise around it.
    pub snr_db: f64,
    /// When its frame starts, counted from the start of the recording.
    pub time_s: Option<f64>,
    /// Its extra path, or its distance from a monostatic radar.
    pub range_m: Option<f64>,
    /// Its Doppler shift.
    pub doppler_hz: Option<f64>,
    /// How fast its range grows. This needs the carrier too.
    pub range_rate_mps: Option<f64>,
    /// The middle of its frame, which is when it had this range.
    pub mid_time_s: Option<f64>,
    /// The power of its strongest cell, in dB.
    pub power_db: f64,
    /// The noise of its whole map, as in [`Report::noise_db`](super::Report::noise_db).
    pub noise_db: Option<f64>,
    /// How fast the rate of its range grows, if `max_acceleration` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acceleration_mps2: Option<f64>,
    /// Its map's place on the third axis, where each is searched by itself, as for several codes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<usize>,
    /// Its bearing from the array's broadside, positive towards the later antennas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearing_deg: Option<f64>,
    /// Its distance from the receiver along the array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x_m: Option<f64>,
    /// The same towards broadside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y_m: Option<f64>,
}

/// One column of a table of targets.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// The field of [`Target`].
    pub name: &'static str,
    /// The decimals that are worth printing. A column of indices has none.
    pub decimals: usize,
    /// The figure, if it is known.
    pub of: fn(&Target) -> Option<f64>,
    is_listed: fn(&MapInfo) -> bool,
}

/// A line names a field, its decimals, and the maps whose table has it.
macro_rules! columns {
    ($($field:ident, $decimals:literal, $is_listed:expr;)*) => {
        &[$(Column {
            name: stringify!($field),
            decimals: $decimals,
            of: |target| target.$field.figure(),
            is_listed: $is_listed,
        }),*]
    };
}

impl Target {
    /// Every column that a table can have, in order.
    pub const COLUMNS: &[Column] = columns! {
        frame, 0, |_| true;
        row, 0, |_| true;
        col, 0, |_| true;
        snr_db, 2, |_| true;
        time_s, 6, has_units;
        range_m, 3, has_units;
        doppler_hz, 4, has_units;
        range_rate_mps, 3, has_units;
        mid_time_s, 6, |info| info.settings.noise;
        power_db, 2, |info| info.settings.noise;
        noise_db, 2, |info| info.settings.noise;
        channel, 0, |info| info.search == Search::OneByOne && info.channels > Some(1);
        bearing_deg, 2, |info| info.search == Search::WithBearings;
        x_m, 3, has_places;
        y_m, 3, has_places;
        acceleration_mps2, 2, |info| info.settings.max_acceleration.is_some();
    };
}

fn has_units(info: &MapInfo) -> bool {
    info.doppler_hz(0, 0.0).or(info.range_m(0.0)).is_some()
}

fn has_places(info: &MapInfo) -> bool {
    info.search == Search::WithBearings && info.place(0.0, 0.0).is_some()
}

impl MapInfo {
    /// The x and y of an echo at this `lag` from this bearing.
    fn place(&self, lag: f64, bearing_deg: f64) -> Option<[f64; 2]> {
        let range = self.range_m(lag)?;
        let distance = match self.monostatic {
            Some(_) => range,
            None => {
                // The target lies on an ellipse whose foci are the transmitter and the receiver.
                let (baseline, towards) =
                    self.settings.baseline.zip(self.settings.transmitter_bearing)?;
                let (path, cosine) =
                    (range.max(0.0) + baseline, (bearing_deg - towards).to_radians().cos());
                (path * path - baseline * baseline)
                    / (2.0 * (path - baseline * cosine)).max(f64::MIN_POSITIVE)
            }
        };
        let (sine, cosine) = bearing_deg.to_radians().sin_cos();
        Some([distance * sine, distance * cosine])
    }

    /// The columns that a table of this map's targets has.
    pub fn target_columns(&self) -> impl Iterator<Item = &'static Column> {
        Target::COLUMNS.iter().filter(|column| (column.is_listed)(self))
    }

    /// `found` is in maps with Doppler down, which have this many `channels` from `first_frame` on.
    pub(in crate::pipeline) fn target(
        &self,
        found: &Detection,
        first_frame: u64,
        channels: usize,
    ) -> Target {
        let frame = first_frame + (found.frame / channels) as u64;
        let [row, col] = self.axes.oriented([found.row, found.col]);
        // Just below the lowest bin lies the highest shift.
        let (bin, nfft) = (self.axes.bin(found.row) as f64, self.axes.nfft as f64);
        let wraps = !self.axes.listed_shifts && bin + found.row_offset < -nfft / 2.0;
        let offset = found.row_offset + if wraps { nfft } else { 0.0 };
        let doppler_hz = self.doppler_hz(found.row, offset);
        let lag = self.axes.lag(found.col) as f64 + found.col_offset;
        let place = found.bearing_deg.and_then(|bearing| self.place(lag, bearing));
        Target {
            frame,
            row,
            col,
            snr_db: found.snr_db,
            time_s: self.time_s(frame),
            range_m: self.range_m(lag),
            doppler_hz,
            range_rate_mps: doppler_hz.and_then(|hertz| self.range_rate_mps(hertz)),
            mid_time_s: self.mid_time_s(frame),
            power_db: found.power_db,
            noise_db: None,
            acceleration_mps2: found.acceleration_mps2,
            channel: (channels > 1).then_some(found.frame % channels),
            bearing_deg: found.bearing_deg,
            x_m: place.map(|[x, _]| x),
            y_m: place.map(|[_, y]| y),
        }
    }
}

/// A field's value as a cell of the table.
trait Figure: Copy {
    fn figure(self) -> Option<f64>;
}

impl Figure for f64 {
    fn figure(self) -> Option<f64> {
        Some(self)
    }
}

impl Figure for u64 {
    fn figure(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl Figure for usize {
    fn figure(self) -> Option<f64> {
        Some(self as f64)
    }
}

impl<T: Figure> Figure for Option<T> {
    fn figure(self) -> Option<f64> {
        self?.figure()
    }
}
