//! What a map's rows and columns stand for, in cells and in physical units.

use std::num::NonZeroUsize;

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::{Peak, Settings, Target};
use crate::array::{Input, collected};
use crate::base::axes::{Axes, SPEED_OF_LIGHT, Shift};
use crate::base::error::Result;
use crate::base::values::Unit;
use crate::dsp::PeakAndEnergy;
use crate::stages::cfar::Detection;

/// A map's axes and the kind of its values, with the settings that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MapInfo {
    /// The bin of each row and the lag of each column.
    pub axes: Axes,
    /// What the cells hold, or were before they became a mask.
    pub values: Unit,
    /// The threshold, if the map is a mask.
    pub above: Option<f64>,
    /// Samples a second, after any decimation.
    pub sample_rate: Option<f64>,
    /// The transmitter's frequency in hertz, after any tuning.
    pub carrier: Option<f64>,
    /// The reference's sample that the first frame starts at.
    pub start: u64,
    /// The recording's samples from one frame's start to the next.
    pub hop: u64,
    /// The job's settings, with the sizes that it chose filled in. They are a record, and are not
    /// read back.
    #[serde(skip_deserializing)]
    pub settings: Settings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) monostatic: Option<Monostatic>,
    /// The shifts that the user listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shifts_hz: Option<Vec<f64>>,
    /// The recording's samples for each of the map's, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) decimation: Option<NonZeroUsize>,
    /// Whether nothing described the map, so that its rows may be any part of a spectrum.
    #[serde(skip)]
    pub(super) is_assumed: bool,
}

/// A radar that hears its own pulses, so that a wave goes each metre of range twice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Monostatic {
    /// In a frame.
    pub pulses: usize,
    pub prf: Option<f64>,
    /// For an FMCW radar, whose lags are the bins of its beat signal.
    pub sweep: Option<Sweep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sweep {
    /// In hertz a second.
    pub slope: Option<f64>,
    /// Whether its samples were, so that half of its bins mirror the others.
    #[serde(default)]
    pub is_real: bool,
}

impl MapInfo {
    pub(super) fn new(axes: Axes, settings: &Settings) -> Self {
        let Settings { values, above, sample_rate, start, .. } = *settings;
        let decimation = settings.front_end().map_or(1, |front_end| front_end.decimation());
        let nfft = (!axes.listed_shifts).then_some(axes.nfft);
        Self {
            axes,
            values,
            above,
            sample_rate: sample_rate.map(|rate| rate / decimation as f64),
            carrier: settings.tuned_carrier(),
            start,
            hop: settings.hop.unwrap_or(0) as u64,
            settings: settings.clone().nfft(nfft).ncell(axes.columns),
            monostatic: None,
            shifts_hz: None,
            decimation: NonZeroUsize::new(decimation).filter(|factor| factor.get() > 1),
            is_assumed: false,
        }
    }

    /// What is assumed of a map that nothing describes: it is shifted, its lags start at 0, and
    /// real cells are power. Doppler runs along `doppler_dim`: 1 is down, and 2 across.
    pub fn assumed(map: Input<'_>, doppler_dim: usize) -> Result<Self> {
        let values = if map.view().element.complex { Unit::Complex } else { Unit::Power };
        let settings = Settings::default().values(values).doppler_dim(doppler_dim);
        settings.validate()?;
        let doppler_across = settings.is_across();
        let map = if doppler_across { map.swap_axes(0, 1) } else { map };
        let [rows, columns, _] = map.view().matrix_shape("map")?;
        let axes = Axes { doppler_across, ..Axes::plain(rows, columns, Shift::Doppler) };
        Ok(Self { is_assumed: true, ..Self::new(axes, &settings) })
    }

    /// When a frame starts, counted from the start of the recording. A monostatic radar's frames
    /// are taken to follow one another.
    pub fn time_s(&self, frame: u64) -> Option<f64> {
        match self.monostatic {
            Some(Monostatic { pulses, prf, .. }) => Some(frame as f64 * pulses as f64 / prf?),
            None => {
                let decimation = self.decimation.map_or(1, NonZeroUsize::get);
                let start = self.start as f64 + frame as f64 * self.hop as f64;
                Some(start / (self.sample_rate? * decimation as f64))
            }
        }
    }

    /// The middle of the blocks that a frame of a CAF sums, if its settings are at hand.
    pub fn mid_time_s(&self, frame: u64) -> Option<f64> {
        let Settings { nblock, block_len, rows, .. } = self.settings;
        let summed =
            (nblock.filter(|_| self.monostatic.is_none())? - rows.spare_blocks()) * block_len?;
        Some(self.time_s(frame)? + summed as f64 / 2.0 / self.sample_rate?)
    }

    /// The same map with both axes ascending, and where each of its rows and columns is stored.
    pub(super) fn ascending(&self) -> Result<(Self, [Vec<usize>; 2])> {
        let axes = self.axes;
        let mut rows = collected(0..axes.rows)?;
        match &self.shifts_hz {
            Some(shifts) => rows.sort_by(|&a, &b| shifts[a].total_cmp(&shifts[b])),
            None => {
                rows.rotate_left(if axes.shift == Shift::None { axes.rows.div_ceil(2) } else { 0 })
            }
        }
        let mut columns = collected(0..axes.columns)?;
        columns.rotate_right(axes.first_column());
        let sorted = |shifts: &Vec<f64>| rows.iter().map(|&row| shifts[row]).collect();
        let shifts_hz = self.shifts_hz.as_ref().map(sorted);
        let axes = Axes { shift: Shift::Doppler, ..axes };
        Ok((Self { axes, shifts_hz, ..self.clone() }, [rows, columns]))
    }

    /// Whether a `column` of an FMCW radar's map holds no echo of its own: it mirrors one of real
    /// samples, or the `excluded` nearest bins wrap round to it.
    pub(super) fn is_image(&self, column: usize, excluded: usize) -> bool {
        let Some(Sweep { slope, is_real }) = self.sweep() else { return false };
        let bins = self.axes.columns as i64;
        let bin =
            self.axes.lag(column) * if slope.is_some_and(|slope| slope < 0.0) { -1 } else { 1 };
        let [ahead, behind] = [bin, -bin].map(|bin| bin.rem_euclid(bins));
        (is_real && ahead > behind) || (ahead.min(behind) as usize) < excluded
    }

    /// The axes as named vectors: `doppler_bin` and `lag`, and those that the known figures give of
    /// `doppler_hz`, `delay_s` and `range_m`.
    ///
    /// A monostatic radar also has `speed_mps`, which is positive towards it. An FMCW radar has
    /// `range_bin` and `beat_hz` in place of `lag` and `delay_s`. Listed shifts have no bins.
    pub fn vectors(&self) -> Vec<(&'static str, Array1<f64>)> {
        let axes = &self.axes;
        let by_bin = |value: &dyn Fn(f64) -> Option<f64>| -> Option<Array1<f64>> {
            (0..axes.rows).map(|row| value(axes.bin(row) as f64)).collect()
        };
        let by_lag = |value: &dyn Fn(f64) -> Option<f64>| -> Option<Array1<f64>> {
            (0..axes.columns).map(|column| value(axes.lag(column) as f64)).collect()
        };
        let speed = |bin| self.monostatic.and(self.range_rate_mps(bin)).map(|rate| 0.0 - rate);
        let [cells, units] = match self.sweep() {
            None => [("lag", by_lag(&Some)), ("delay_s", by_lag(&|lag| self.delay_s(lag)))],
            Some(_) => {
                [("range_bin", by_lag(&Some)), ("beat_hz", by_lag(&|bin| self.beat_hz(bin)))]
            }
        };
        let vectors = [
            ("doppler_bin", by_bin(&Some).filter(|_| !axes.listed_shifts)),
            cells,
            ("doppler_hz", by_bin(&|bin| self.doppler_hz(bin))),
            units,
            ("range_m", by_lag(&|lag| self.range_m(lag))),
            ("speed_mps", by_bin(&speed)),
        ];
        vectors.into_iter().filter_map(|(name, vector)| Some((name, vector?))).collect()
    }

    /// Whether the first release would misread it.
    pub(super) fn needs_version_2(&self) -> bool {
        let Axes { doppler_across, listed_shifts, .. } = self.axes;
        doppler_across || listed_shifts || self.monostatic.is_some() || self.decimation.is_some()
    }

    pub(super) fn sweep(&self) -> Option<Sweep> {
        self.monostatic?.sweep
    }

    /// Bins and lags may lie between two cells.
    pub(super) fn doppler_hz(&self, bin: f64) -> Option<f64> {
        if let Some(shifts) = &self.shifts_hz {
            let below = (bin as usize).min(shifts.len() - 1);
            let step = shifts.get(below + 1).map_or(0.0, |next| next - shifts[below]);
            return Some(shifts[below] + (bin - below as f64) * step);
        }
        match self.monostatic {
            Some(radar) => Some(bin * radar.prf? / self.axes.nfft as f64),
            None => Some(bin * self.axes.bin_width_hz(self.sample_rate?)),
        }
    }

    fn beat_hz(&self, bin: f64) -> Option<f64> {
        // A falling sweep's beats are negative, so they fill an unshifted transform from its end.
        let falls = self.sweep()?.slope.is_some_and(|slope| slope < 0.0);
        let bins = self.axes.columns as f64;
        let is_wrapped = falls && self.axes.first_lag == 0 && bin > 0.5;
        Some((bin - if is_wrapped { bins } else { 0.0 }) * self.sample_rate? / bins)
    }

    fn delay_s(&self, lag: f64) -> Option<f64> {
        match self.sweep() {
            Some(Sweep { slope, .. }) => Some(self.beat_hz(lag)? / slope?),
            None => Some(lag / self.sample_rate?),
        }
    }

    /// The extra path, or for a monostatic radar the distance.
    pub(super) fn range_m(&self, lag: f64) -> Option<f64> {
        Some(SPEED_OF_LIGHT * self.delay_s(lag)? / self.ways())
    }

    fn range_rate_mps(&self, bin: f64) -> Option<f64> {
        // A beat is transmit · conj(receive), so it turns against the echo.
        let sign = if self.sweep().is_some() { 1.0 } else { -1.0 };
        Some(sign * SPEED_OF_LIGHT / self.carrier? * self.doppler_hz(bin)? / self.ways())
    }

    fn ways(&self) -> f64 {
        if self.monostatic.is_some() { 2.0 } else { 1.0 }
    }

    /// `survey` is of maps as they are stored.
    pub(super) fn peak(&self, survey: PeakAndEnergy, first_frame: u64) -> Peak {
        let [rows, columns] = self.axes.shape();
        let row = survey.peak_index % rows;
        let col = survey.peak_index / rows % columns;
        let page = survey.peak_index / rows / columns;
        let [along_doppler, along_lags] = self.axes.oriented([row, col]);
        let bin = self.axes.bin(along_doppler);
        let lag = self.axes.lag(along_lags);
        Peak {
            row,
            col,
            frame: first_frame + page as u64,
            bin,
            lag,
            db: 10.0 * survey.peak_power.log10(),
            doppler_hz: self.doppler_hz(bin as f64),
            range_m: self.range_m(lag as f64),
        }
    }

    /// `found` is in a map with Doppler down.
    pub(super) fn target(&self, found: &Detection, first_frame: u64) -> Target {
        let frame = first_frame + found.frame as u64;
        let bin = self.axes.bin(found.row) as f64 + found.row_offset;
        let lag = self.axes.lag(found.col) as f64 + found.col_offset;
        let [row, col] = self.axes.oriented([found.row, found.col]);
        Target {
            frame,
            row,
            col,
            snr_db: found.snr_db,
            time_s: self.time_s(frame),
            range_m: self.range_m(lag),
            doppler_hz: self.doppler_hz(bin),
            range_rate_mps: self.range_rate_mps(bin),
            mid_time_s: self.mid_time_s(frame),
            power_db: found.power_db,
            noise_db: None,
        }
    }
}
