//! What the settings of detection come to in a map's cells.

use std::ops::Range;

use super::{DetectSettings, MapInfo};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{GUARD, MIN_DOPPLER, MIN_RANGE, SAMPLE_RATE, SettingName};
use crate::base::values::Unit;
use crate::stages::cfar::CfarSettings;

/// A fitted window reaches no further than this, which keeps it within CFAR's limit.
const FARTHEST_REACH: usize = 255;

impl DetectSettings {
    /// For a map whose axes ascend, and whose echoes spread over `echo_width` lags.
    pub(super) fn for_map(&self, info: &MapInfo, echo_width: f64) -> Result<CfarSettings> {
        let Self { method, pfa, factor, rank, edges, guard, train, .. } = *self;
        let Axes { rows, nfft, listed_shifts, .. } = info.axes;
        let [guard, train] =
            if self.auto_guard { self.fitted(info, echo_width)? } else { [guard, train] };
        Ok(CfarSettings {
            method,
            pfa,
            factor,
            rank,
            edges,
            guard,
            train,
            unit: if info.values == Unit::Complex { Unit::Power } else { info.values },
            excluded_rows: self.excluded_rows(info)?,
            excluded_columns: self.excluded_columns(info)?,
            circular: [rows == nfft && !listed_shifts && !info.is_assumed, false],
            looks: 1,
            merge_within_guard: self.auto_guard,
        })
    }

    /// The guard and the training cells, stretched to the signal and cut to the map.
    fn fitted(&self, info: &MapInfo, echo_width: f64) -> Result<[[usize; 2]; 2]> {
        let Some(blocks) = info.settings.nblock.filter(|_| info.monostatic.is_none()) else {
            return Err(guard_needs_the_reference());
        };
        let padding = (info.axes.nfft as f64 / blocks as f64).max(1.0);
        // Few widths mean few windows, each of which a GPU has to compile.
        let width = 2f64.powf((2.0 * echo_width.log2()).round() / 2.0);
        let along = |axis: usize, stretch: f64, len: usize| {
            let reach = FARTHEST_REACH.min((len - 1) / 2);
            let stretched = |cells: usize| (cells as f64 * stretch - 0.1).ceil() as usize;
            let guard = stretched(self.guard[axis]).min(reach * 2 / 3);
            (guard, stretched(self.train[axis]).min(reach - guard))
        };
        let [rows, columns] =
            [along(0, padding, info.axes.rows), along(1, width, info.axes.columns)];
        Ok([[rows.0, columns.0], [rows.1, columns.1]])
    }

    fn excluded_rows(&self, info: &MapInfo) -> Result<Range<usize>> {
        let hertz = self.min_doppler.unwrap_or(0.0);
        let shift = |row: usize| info.doppler_hz(info.axes.bin(row) as f64).map(f64::abs);
        require_a_unit(MIN_DOPPLER, self.min_doppler, shift(0))?;
        // Listed shifts have no bins, so their smallest step stands for one.
        let steps = info.shifts_hz.iter().flat_map(|shifts| shifts.windows(2));
        let step = steps.map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).reduce(f64::min);
        let bins_from_zero = |row: usize| match &info.shifts_hz {
            Some(shifts) => (shifts[row].abs() / step.unwrap_or(f64::MIN_POSITIVE)).round(),
            None => info.axes.bin(row).unsigned_abs() as f64,
        };
        Ok(span(info.axes.rows, |row| {
            self.exclude_doppler.is_some_and(|bins| bins_from_zero(row) <= bins as f64)
                || shift(row).is_some_and(|shift| shift < hertz)
        }))
    }

    fn excluded_columns(&self, info: &MapInfo) -> Result<Range<usize>> {
        let lag = |column: usize| info.axes.lag(column);
        let range = |column: usize| info.range_m(lag(column) as f64);
        require_a_unit(MIN_RANGE, self.min_range, range(0))?;
        // An FMCW radar's nearest bins lie on both sides of its zero.
        let is_sweep = info.sweep().is_some();
        Ok(span(info.axes.columns, |column| {
            let place = if is_sweep { lag(column).unsigned_abs() as usize } else { column };
            let distance = range(column).map(|metres| if is_sweep { metres.abs() } else { metres });
            place < self.exclude_lags
                || distance.zip(self.min_range).is_some_and(|(metres, least)| metres < least)
        }))
    }
}

pub(super) fn guard_needs_the_reference() -> Error {
    Error::invalid(format!(
        "{} needs the reference signal, so it serves only where a CAF is made: give its rows and \
         columns",
        GUARD.set_to("auto")
    ))
}

fn require_a_unit(setting: SettingName, wanted: Option<f64>, known: Option<f64>) -> Result<()> {
    if wanted.is_some() && known.is_none() {
        let message = format!("{setting} needs a map whose axes have units: add {SAMPLE_RATE}");
        return Err(Error::invalid(message));
    }
    Ok(())
}

/// The first stretch of indices below `len` that are excluded.
fn span(len: usize, is_excluded: impl Fn(usize) -> bool) -> Range<usize> {
    let first = (0..len).find(|&index| is_excluded(index)).unwrap_or(len);
    first..(first..len).find(|&index| !is_excluded(index)).unwrap_or(len)
}
