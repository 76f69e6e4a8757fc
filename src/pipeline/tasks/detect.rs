//! The task `Detect`, and the detection steps of every task that makes a map.

use std::ops::Range;

use super::Recipe;
use super::channels::Searched;
use crate::array::{Dimensions, Scalar};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{MIN_DOPPLER, MIN_RANGE, SAMPLE_RATE, SettingName, VALUES};
use crate::base::values::Unit;
use crate::chain::{Layout, Slot};
use crate::pipeline::{MapInfo, OrAuto, Settings};
use crate::stages::cfar::{CfarSettings, CfarSteps, StoredOrder, WindowFit};

/// With `pfa = auto`, noise gives this many false alarms in a map, or fewer.
const FALSE_ALARMS_IN_A_MAP: f64 = 0.02;
/// A tracker gets this many false hits in a frame, or fewer in a small map.
const FALSE_HITS_FOR_A_TRACKER: f64 = 2.0;
const MOST_PFA_FOR_A_TRACKER: f64 = 2e-5;
/// Distant Doppler bins would understate the noise where a clutter filter passes most of it.
const TRAIN_IN_SLOPING_NOISE: [usize; 2] = [2, 16];
/// Within this many cycles a sliding window leaves no echo, so a peak is what is left of clutter.
const BOTTOM_OF_THE_NOTCH: f64 = 0.15;

/// Searches maps that were made earlier.
pub(super) fn stored(recipe: &mut Recipe, input: Layout, info: &MapInfo) -> Result<()> {
    let mut info = info.clone().stated_by(&recipe.settings)?;
    let Axes { rows, columns, doppler_across, .. } = info.axes;
    if !info.is_sound() {
        return Err(Error::invalid("the axes in the map's description are impossible"));
    }
    if input.element.scalar == Scalar::Bool {
        return Err(Error::invalid("the map is a mask, but detection needs its values"));
    }
    if info.values == Unit::Complex && !input.element.complex {
        return Err(Error::invalid(format!(
            "the map is real, and nothing describes it: say by {VALUES} whether its cells are \
             magnitude, power or db"
        )));
    }
    if input.shape != [rows, columns] || input.channels != info.channels.unwrap_or(1) {
        let mut shape = info.axes.oriented(input.shape).to_vec();
        shape.extend(info.channels.map(|_| input.channels));
        return Err(Error::invalid(format!(
            "the map is {}, but its description states {}",
            Dimensions(&shape),
            Dimensions(&info.shape())
        )));
    }
    recipe.is_across = doppler_across;
    recipe.names_channels = info.channels == Some(1);
    recipe.outputs = recipe.outputs.map(false).db(false);
    let [channels] = recipe.start([input]);
    let looks = info.looks.get();
    let has_phases = input.element.complex && looks == 1 && info.angles.is_none();
    recipe.add_detection(Searched { channels, sum: None, has_phases, looks }, &mut info)?;
    recipe.info = Some(info);
    Ok(())
}

impl Recipe {
    /// Adds a step for each of CFAR's outputs that is asked for.
    pub(super) fn add_cfar(&mut self, maps: Slot, info: &MapInfo, looks: usize) -> Result<()> {
        self.order = info.stored_order()?;
        let is_real = !self.graph.layout(maps).element.complex;
        let cfar = self.settings.cfar(info, &self.order, is_real, looks)?;
        let ascending = self.order.add_to(&mut self.graph, maps)?;
        if self.outputs.targets {
            self.add_list(&cfar, [maps, ascending], info)?;
        }
        let layout = self.graph.layout(maps);
        let cells = (layout.shape[0] * layout.shape[1] * layout.channels) as f64;
        let weak_pfa = (FALSE_HITS_FOR_A_TRACKER / cells).min(MOST_PFA_FOR_A_TRACKER);
        if self.outputs.tracks && self.settings.factor.is_none() && weak_pfa > cfar.settings.pfa {
            cfar.add_weak_list(&mut self.graph, ascending, weak_pfa)?;
            self.add_ridge(maps, info, true)?;
        }
        if self.outputs.mask {
            self.mask = Some(cfar.add_mask(&mut self.graph, ascending, info.axes.storage())?);
        }
        if self.outputs.threshold {
            let storage = info.axes.storage();
            self.threshold = Some(cfar.add_thresholds(&mut self.graph, ascending, storage)?);
        }
        Ok(())
    }
}

impl Settings {
    fn cfar(
        &self,
        info: &MapInfo,
        order: &StoredOrder,
        is_real: bool,
        looks: usize,
    ) -> Result<CfarSteps> {
        let Self { method, factor, rank, edges, guard, train, .. } = *self;
        let Axes { rows, columns, nfft, listed_shifts, .. } = info.axes;
        let usual = CfarSettings::default();
        let has_sloping_noise = info.monostatic.is_some_and(|radar| radar.has_sloping_noise);
        let settings = CfarSettings {
            method,
            train: if has_sloping_noise { TRAIN_IN_SLOPING_NOISE } else { usual.train },
            pfa: self.false_alarm_rate(info),
            factor,
            rank,
            edges,
            unit: if info.values == Unit::Complex { Unit::Power } else { info.values },
            excluded_rows: self.excluded_rows(info, &order.rows)?,
            excluded_columns: self.excluded_columns(info, &order.columns)?,
            circular: [rows == nfft && !listed_shifts, info.lags_wrap],
            looks,
            ..usual
        };
        // The nearest bins of a falling sweep are its last.
        let is_too_near = |column| {
            let metres = info.sweep().and(info.range_m(info.axes.lag(column) as f64));
            metres.zip(self.min_range).is_some_and(|(metres, least)| metres.abs() < least)
        };
        let is_unlisted =
            |&column: &usize| info.is_image(column, self.exclude_lags) || is_too_near(column);
        let is_passive = info.monostatic.is_none() && info.padding[0].is_some();
        Ok(CfarSteps {
            settings,
            window: WindowFit { guard: guard.given(), train, padding: info.padding },
            is_real,
            order: order.clone(),
            unlisted_columns: (0..columns).filter(is_unlisted).collect(),
            may_repeat: is_passive && guard.given().is_none(),
        })
    }

    pub(super) fn false_alarm_rate(&self, info: &MapInfo) -> f64 {
        let (usual, cells) = (CfarSettings::default().pfa, info.axes.rows * info.axes.columns);
        // An acquisition lists which codes are there, so one false alarm is a wrong answer.
        let codes = info.channels.filter(|_| info.axes.listed_shifts && info.lags_wrap);
        let rare = usual.min(FALSE_ALARMS_IN_A_MAP / cells as f64 / codes.unwrap_or(1) as f64);
        match self.pfa {
            OrAuto::Auto => rare,
            OrAuto::Unset if codes.is_some_and(|codes| codes > 1) => rare,
            pfa => pfa.given().unwrap_or(usual),
        }
    }

    /// In hertz, if `min_doppler` is to be chosen from it.
    fn bottom_of_the_notch(&self) -> Option<f64> {
        let is_chosen = self.min_doppler.is_auto() && self.exclude_doppler.is_none();
        self.sliding_seconds().filter(|_| is_chosen).map(|seconds| BOTTOM_OF_THE_NOTCH / seconds)
    }

    /// The same, if only the frames whose taps slide have a notch. CFAR then excludes nothing.
    pub(super) fn notch_of_some_frames(&self, info: &MapInfo) -> Option<f64> {
        let is_of_frames = self.slide_as_needed.is_on() && info.looks.get() == 1;
        self.bottom_of_the_notch().filter(|_| is_of_frames)
    }

    fn least_doppler(&self, info: &MapInfo) -> Option<f64> {
        let notch =
            self.bottom_of_the_notch().filter(|_| self.notch_of_some_frames(info).is_none());
        notch.or(self.min_doppler.given())
    }

    /// Among the rows in ascending order, which are `stored` at these places.
    fn excluded_rows(&self, info: &MapInfo, stored: &[usize]) -> Result<Range<usize>> {
        let least = self.least_doppler(info);
        let shift = |row: usize| info.doppler_hz(row, 0.0);
        require_a_unit(MIN_DOPPLER, least, shift(0))?;
        // Listed shifts have no bins, so their smallest step stands for one.
        let steps = stored.windows(2).filter_map(|pair| Some(shift(pair[1])? - shift(pair[0])?));
        let step = steps.filter(|&step| step > 0.0).reduce(f64::min);
        let bins_from_zero = |row: usize| match &info.shifts_hz {
            Some(shifts) => (shifts[row].abs() / step.unwrap_or(f64::MIN_POSITIVE)).round(),
            None => info.axes.bin(row).unsigned_abs() as f64,
        };
        Ok(first_run(stored.len(), |place| {
            let row = stored[place];
            self.exclude_doppler.is_some_and(|bins| bins_from_zero(row) <= bins as f64)
                || shift(row).zip(least).is_some_and(|(shift, least)| shift.abs() < least)
        }))
    }

    /// The same for the columns.
    fn excluded_columns(&self, info: &MapInfo, stored: &[usize]) -> Result<Range<usize>> {
        let lag = |place: usize| info.axes.lag(stored[place]);
        let range = |place: usize| info.range_m(lag(place) as f64);
        require_a_unit(MIN_RANGE, self.min_range, range(0))?;
        // An FMCW radar's nearest bins lie on both sides of its zero.
        let is_fmcw = info.sweep().is_some();
        Ok(first_run(stored.len(), |place| {
            let cells = if is_fmcw { lag(place).unsigned_abs() as usize } else { place };
            let distance = range(place).map(|metres| if is_fmcw { metres.abs() } else { metres });
            cells < self.exclude_lags
                || distance.zip(self.min_range).is_some_and(|(metres, least)| metres < least)
        }))
    }
}

fn require_a_unit(setting: SettingName, wanted: Option<f64>, known: Option<f64>) -> Result<()> {
    if wanted.is_some() && known.is_none() {
        let message = format!("{setting} needs a map whose axes have units: add {SAMPLE_RATE}");
        return Err(Error::invalid(message));
    }
    Ok(())
}

/// The first run of indices below `len` that are excluded.
fn first_run(len: usize, is_excluded: impl Fn(usize) -> bool) -> Range<usize> {
    let first = (0..len).find(|&index| is_excluded(index)).unwrap_or(len);
    first..(first..len).find(|&index| !is_excluded(index)).unwrap_or(len)
}
