//! What a map's rows and columns stand for, in cells and in physical units.

use std::num::NonZeroUsize;

use ndarray::Array1;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Peak;
use crate::array::{Input, collected};
use crate::base::axes::{Axes, SPEED_OF_LIGHT, Shift};
use crate::base::error::{Error, Result};
use crate::base::matrix::Matrix;
use crate::base::setting_name::DOPPLER_DIM;
use crate::base::values::Unit;
use crate::dsp::PeakAndEnergy;
use crate::pipeline::{Keyword, Settings, TaskKind};
use crate::stages::cfar::StoredOrder;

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
    /// The job's settings, with the sizes that it chose filled in. They are a record, without any
    /// `symbols`, and are not read back.
    #[serde(skip_deserializing)]
    pub settings: Settings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::pipeline) monostatic: Option<Monostatic>,
    /// The shifts that the user listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::pipeline) shifts_hz: Option<Vec<f64>>,
    /// The recording's samples for each of the map's, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::pipeline) decimation: Option<NonZeroUsize>,
    /// The length of the axis of channels, if the map has one. It comes before the frames.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channels: Option<usize>,
    /// How many powers were summed into each cell.
    #[serde(default = "one_look")]
    pub looks: NonZeroUsize,
    /// How many times the transforms along Doppler and along the lags were padded, where that alone
    /// sets an echo's width.
    #[serde(default)]
    pub(in crate::pipeline) padding: [Option<f64>; 2],
    /// Whether the last lag is a neighbour of the first.
    #[serde(default)]
    pub(in crate::pipeline) lags_wrap: bool,
    /// What the axis of channels stands for, if it is one of angles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::pipeline) angles: Option<AngleAxis>,
    /// The settings of these names, for the bearings in a stored map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::pipeline) antennas: Option<Matrix>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::pipeline) calibration: Option<Matrix>,
    #[serde(skip)]
    pub(in crate::pipeline) search: Search,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::pipeline) struct AngleAxis {
    /// How many were transformed.
    pub antennas: usize,
    /// Of each bearing, if the antennas are evenly spaced along a line.
    pub sines: Option<Vec<f64>>,
}

/// How a job searches its channels for targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::pipeline) enum Search {
    #[default]
    OneByOne,
    Summed,
    WithBearings,
}

fn one_look() -> NonZeroUsize {
    NonZeroUsize::MIN
}

/// A radar that hears its own pulses, so that a wave goes each metre of range twice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::pipeline) struct Monostatic {
    /// In a frame.
    pub pulses: usize,
    pub prf: Option<f64>,
    /// For an FMCW radar, whose lags are the bins of its beat signal.
    pub sweep: Option<Sweep>,
    /// The samples in a frame, if the frames were cut from a recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame_len: Option<usize>,
    /// The length of the range transform, if it has one. The map may keep fewer of its bins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range_nfft: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame_rate: Option<f64>,
    /// How many take turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transmitters: Option<usize>,
    /// Whether a clutter filter has made the noise differ from one Doppler bin to the next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_sloping_noise: bool,
}

impl Monostatic {
    /// The delay from one range cell to the next, for pulses of this many `samples`.
    pub fn cell_delay_s(&self, sample_rate: f64, samples: usize) -> Option<f64> {
        let cells = self.range_nfft.unwrap_or(samples) as f64;
        match self.sweep {
            Some(Sweep { slope, .. }) => Some(sample_rate / cells / slope?),
            None => Some(samples as f64 / cells / sample_rate),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::pipeline) struct Sweep {
    /// In hertz a second.
    pub slope: Option<f64>,
    /// Whether its samples were, so that half of its bins mirror the others.
    #[serde(default)]
    pub is_real: bool,
}

impl MapInfo {
    pub(in crate::pipeline) fn new(axes: Axes, settings: &Settings) -> Self {
        let Settings { values, above, sample_rate, start, offset, .. } = *settings;
        Self {
            axes,
            values,
            above,
            sample_rate,
            carrier: settings.tuned_carrier(),
            // The head of a reference that started first is skipped.
            start: start + offset.unwrap_or(0).min(0).unsigned_abs(),
            hop: settings.hop.unwrap_or(0) as u64,
            settings: settings.clone().ncell(axes.columns).symbols(None),
            monostatic: None,
            shifts_hz: None,
            decimation: None,
            channels: None,
            looks: one_look(),
            padding: [None; 2],
            lags_wrap: false,
            angles: None,
            antennas: settings.antennas.clone(),
            calibration: settings.calibration.clone(),
            search: Search::OneByOne,
        }
    }

    /// Of the sum of this many such maps.
    pub(in crate::pipeline) fn with_more_looks(self, maps: usize) -> Self {
        let looks = self.looks.saturating_mul(NonZeroUsize::new(maps).unwrap_or(one_look()));
        Self { looks, ..self }
    }

    /// What is assumed of a map that nothing describes: it is a whole, shifted spectrum, and its
    /// lags start at 0. Doppler runs along `doppler_dim`: 1 is down, and 2 across.
    ///
    /// The unit of real cells is never guessed: set [`values`](Self::values), or that setting.
    pub fn assumed(map: Input<'_>, doppler_dim: usize) -> Result<Self> {
        let settings = Settings::default().doppler_dim(doppler_dim);
        settings.validate(TaskKind::Detect, Default::default())?;
        // A range profile is a map of one column.
        let map = if map.view().rank == 1 { map.arranged(&[Some(0), None]) } else { map };
        let [rows, columns, _] = map.view().matrix_shape("map")?;
        let doppler_across = settings.is_across();
        let [rows, columns] = if doppler_across { [columns, rows] } else { [rows, columns] };
        Ok(Self::new(
            Axes { doppler_across, ..Axes::plain(rows, columns, Shift::Doppler) },
            &settings,
        ))
    }

    /// With what the `settings` of detection say of the map.
    pub(in crate::pipeline) fn stated_by(mut self, settings: &Settings) -> Result<Self> {
        let own = self.axes.doppler_dim();
        if settings.doppler_dim.is_some_and(|given| given != own) {
            let message = format!("its description has Doppler along {own}: drop {DOPPLER_DIM}");
            return Err(Error::invalid(message));
        }
        if settings.values != Unit::Complex {
            self.values = settings.values;
        }
        self.looks = settings.looks.and_then(NonZeroUsize::new).unwrap_or(self.looks);
        Ok(self)
    }

    /// The shape of one frame's map.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.shape().into_iter().chain(self.channels).collect()
    }

    /// The keywords that give another CAF these maps and targets. They leave out defaults, and
    /// sizes that follow from others.
    pub fn choices(&self) -> Vec<(Keyword, Value)> {
        let mut chosen = self.settings.clone().cpi(None).precision(None).device(Default::default());
        chosen.ncell.take_if(|_| chosen.max_range.is_some());
        chosen.offset.take_if(|_| chosen.align.is_on() || chosen.align.is_auto());
        let decimation = self.decimation.map_or(1, NonZeroUsize::get);
        let sizes = chosen.nblock.zip(chosen.block_len.given());
        chosen
            .hop
            .take_if(|hop| sizes.is_some_and(|(count, len)| *hop == count * len * decimation));
        if chosen.cancel_range.is_some() || !chosen.cancels() {
            chosen = chosen.cancel(None);
        }
        let set = TaskKind::Caf.keywords().filter(|keyword| keyword.is_set(&chosen));
        set.map(|keyword| (keyword, keyword.get(&chosen))).collect()
    }

    /// When a frame starts, counted from the start of the recording. Without a frame rate, a
    /// monostatic radar's frames are taken to follow one another.
    pub fn time_s(&self, frame: u64) -> Option<f64> {
        match self.monostatic {
            Some(Monostatic { pulses, prf, frame_len, frame_rate, .. }) => {
                let start = self.start as f64 + frame as f64 * self.hop as f64;
                let frames = frame_len.map_or(frame as f64, |len| start / len as f64);
                Some(frames / frame_rate.or(prf.map(|prf| prf / pulses as f64))?)
            }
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
        let summed = (nblock.filter(|_| self.monostatic.is_none())? - rows.spare_blocks())
            * block_len.given()?;
        Some(self.time_s(frame)? + summed as f64 / 2.0 / self.sample_rate?)
    }

    /// Where its rows and its columns are stored, from the lowest Doppler shift and lag up.
    pub(in crate::pipeline) fn stored_order(&self) -> Result<StoredOrder> {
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
        Ok(StoredOrder { rows, columns })
    }

    /// Whether a `column` of an FMCW radar's map holds no echo of its own: it mirrors one of real
    /// samples, or the `excluded` nearest bins wrap round to it.
    pub(in crate::pipeline) fn is_image(&self, column: usize, excluded: usize) -> bool {
        let Some(Sweep { slope, is_real }) = self.sweep() else { return false };
        let bins = self.range_bins() as i64;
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
    /// An axis of angles has `angle_bin`, and `angle_deg` if every bin has a bearing.
    pub fn vectors(&self) -> Vec<(&'static str, Array1<f64>)> {
        let axes = &self.axes;
        let by_row = |value: &dyn Fn(usize) -> Option<f64>| -> Option<Array1<f64>> {
            (0..axes.rows).map(value).collect()
        };
        let by_lag = |value: &dyn Fn(f64) -> Option<f64>| -> Option<Array1<f64>> {
            (0..axes.columns).map(|column| value(axes.lag(column) as f64)).collect()
        };
        let speed = |row| {
            self.monostatic
                .and(self.range_rate_mps(self.doppler_hz(row, 0.0)?))
                .map(|rate| 0.0 - rate)
        };
        let [cells, units] = match self.sweep() {
            None => [("lag", by_lag(&Some)), ("delay_s", by_lag(&|lag| self.delay_s(lag)))],
            Some(_) => {
                [("range_bin", by_lag(&Some)), ("beat_hz", by_lag(&|bin| self.beat_hz(bin)))]
            }
        };
        let angles = self.angles.as_ref().and(self.channels);
        let sines = self.angles.as_ref().and_then(|axis| axis.sines.as_ref());
        let degrees = |sine: &f64| (sine.abs() <= 1.0).then(|| sine.asin().to_degrees());
        let vectors = [
            (
                "doppler_bin",
                by_row(&|row| Some(axes.bin(row) as f64)).filter(|_| !axes.listed_shifts),
            ),
            cells,
            ("doppler_hz", by_row(&|row| self.doppler_hz(row, 0.0))),
            units,
            ("range_m", by_lag(&|lag| self.range_m(lag))),
            ("speed_mps", by_row(&speed)),
            (
                "angle_bin",
                angles
                    .map(|count| (0..count).map(|page| page as f64 - (count / 2) as f64).collect()),
            ),
            ("angle_deg", sines.and_then(|sines| sines.iter().map(degrees).collect())),
        ];
        vectors.into_iter().filter_map(|(name, vector)| Some((name, vector?))).collect()
    }

    pub(in crate::pipeline) fn sweep(&self) -> Option<Sweep> {
        self.monostatic?.sweep
    }

    /// The shift at a `row`, or at this `offset` from it towards the next higher or lower one.
    pub(in crate::pipeline) fn doppler_hz(&self, row: usize, offset: f64) -> Option<f64> {
        if let Some(shifts) = &self.shifts_hz {
            let own = shifts[row];
            let that_way = shifts.iter().map(|shift| (shift - own) * offset.signum());
            let step =
                (offset != 0.0).then(|| that_way.filter(|&step| step > 0.0).reduce(f64::min));
            return Some(own + offset * step.flatten().unwrap_or(0.0));
        }
        let (bin, nfft) = (self.axes.bin(row) as f64 + offset, self.axes.nfft as f64);
        match self.monostatic {
            Some(radar) => Some(bin * radar.prf? / nfft),
            None => Some(bin * self.axes.bin_width_hz(self.sample_rate?)),
        }
    }

    fn range_bins(&self) -> usize {
        self.monostatic.and_then(|radar| radar.range_nfft).unwrap_or(self.axes.columns)
    }

    fn beat_hz(&self, bin: f64) -> Option<f64> {
        // A falling sweep's beats are negative, so they fill an unshifted transform from its end.
        let falls = self.sweep()?.slope.is_some_and(|slope| slope < 0.0);
        let bins = self.range_bins() as f64;
        let is_wrapped = falls && self.axes.first_lag == 0 && bin > 0.5;
        Some((bin - if is_wrapped { bins } else { 0.0 }) * self.sample_rate? / bins)
    }

    fn delay_s(&self, lag: f64) -> Option<f64> {
        match (self.sweep(), self.monostatic.filter(|radar| radar.range_nfft.is_some())) {
            (Some(Sweep { slope, .. }), _) => Some(self.beat_hz(lag)? / slope?),
            (_, Some(ofdm)) => {
                Some(lag * ofdm.cell_delay_s(self.sample_rate?, self.axes.block_len)?)
            }
            _ => Some(lag / self.sample_rate?),
        }
    }

    /// The extra path, or for a monostatic radar the distance.
    pub(in crate::pipeline) fn range_m(&self, lag: f64) -> Option<f64> {
        Some(SPEED_OF_LIGHT * self.delay_s(lag)? / self.ways())
    }

    pub(in crate::pipeline) fn range_rate_mps(&self, doppler_hz: f64) -> Option<f64> {
        // A beat is transmit · conj(receive), so it turns against the echo.
        let sign = if self.sweep().is_some() { 1.0 } else { -1.0 };
        Some(sign * SPEED_OF_LIGHT / self.carrier? * doppler_hz / self.ways())
    }

    fn ways(&self) -> f64 {
        if self.monostatic.is_some() { 2.0 } else { 1.0 }
    }

    /// `found` is of maps as they are stored.
    pub(in crate::pipeline) fn peak(&self, found: PeakAndEnergy, first_frame: u64) -> Peak {
        let [rows, columns] = self.axes.shape();
        let row = found.peak_index % rows;
        let col = found.peak_index / rows % columns;
        let page = found.peak_index / rows / columns;
        let [along_doppler, along_lags] = self.axes.oriented([row, col]);
        let bin = self.axes.bin(along_doppler);
        let lag = self.axes.lag(along_lags);
        Peak {
            row,
            col,
            frame: first_frame + (page / self.channels.unwrap_or(1)) as u64,
            channel: self.channels.map(|channels| page % channels),
            bin,
            lag,
            db: 10.0 * found.peak_power.log10(),
            doppler_hz: self.doppler_hz(along_doppler, 0.0),
            range_m: self.range_m(lag as f64),
        }
    }
}
