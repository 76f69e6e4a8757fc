//! What becomes of a map's channels: the angle transform, sums of their powers, and bearings.

use super::Recipe;
use crate::array::Input;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{ANGLES, ANTENNAS, CALIBRATION, TRANSMITTER_BEARING, TRANSMITTERS};
use crate::base::values::{CellFunction, Unit};
use crate::chain::Slot;
use crate::pipeline::results::{AngleAxis, Search};
use crate::pipeline::{MapInfo, OrAuto, Settings, Sum};
use crate::stages::antennas::{
    Antennas, Bearings, PassiveArray, Steering, add_equalised_sum, add_magnitudes, add_power_sum,
};
use crate::stages::exact::add_cross_correlation_filter;

/// The maps that detection can search.
#[derive(Clone, Copy)]
pub(super) struct Searched {
    pub channels: Slot,
    /// The sum of their powers, if it has been made already.
    pub sum: Option<Slot>,
    /// Whether each channel is one antenna's, with its phase.
    pub has_phases: bool,
    /// The powers that are summed in a cell of one channel.
    pub looks: usize,
}

impl Recipe {
    /// Makes the result out of a `map`, and adds the steps that search it.
    pub(super) fn finish_map(&mut self, map: Slot, info: MapInfo) -> Result<()> {
        let searched = Searched { channels: map, sum: None, has_phases: true, looks: 1 };
        self.finish_channels(searched, info)
    }

    /// Whether nothing reads the channels' maps but the sum of their powers.
    pub(super) fn needs_only_the_sum(&self) -> bool {
        let Settings { angles, sum, check, .. } = self.settings;
        sum.is_some_and(Sum::has_channels) && angles.is_none() && !check && !self.outputs.detects()
    }

    /// Makes the result out of the `sum` of the powers of this many `channels`.
    pub(super) fn finish_sum(&mut self, sum: Slot, channels: usize, info: MapInfo) -> Result<()> {
        self.check_array(channels, &info)?;
        self.names_channels = false;
        let searched = Searched { channels: sum, sum: None, has_phases: false, looks: channels };
        self.finish_result(sum, searched, info.with_more_looks(channels))
    }

    fn finish_channels(&mut self, mut searched: Searched, mut info: MapInfo) -> Result<()> {
        let Settings { angles, sum, .. } = self.settings;
        let channels = self.graph.layout(searched.channels).channels;
        let mut result = searched.channels;
        self.check_array(channels, &info)?;
        self.names_channels &= channels == 1;
        if let Some(angles) = angles {
            let antennas = self.antennas(channels, &info)?;
            result = Steering::transform(&antennas, angles)?.add_to(&mut self.graph, result)?;
            let antennas_used = channels.min(angles);
            info.angles =
                Some(AngleAxis { antennas: antennas_used, sines: antennas.sines(angles) });
            self.names_channels = angles == 1;
        }
        if sum.is_some_and(Sum::has_channels) {
            result = add_power_sum(&mut self.graph, result, 1)?;
            searched.sum = angles.is_none().then_some(result);
            let summed = info.angles.take().map_or(channels, |axis| axis.antennas);
            info = info.with_more_looks(summed);
            self.names_channels = false;
        }
        self.finish_result(result, searched, info)
    }

    fn finish_result(&mut self, result: Slot, searched: Searched, mut info: MapInfo) -> Result<()> {
        let Settings { values, above, sum, .. } = self.settings;
        info.channels = self.frame_shape(result).get(2).copied();
        self.map = Some(result);

        if sum.is_some_and(Sum::has_frames) {
            // The caller's values and targets are those of the total.
            self.refuse_unused_antennas(false)?;
            self.graph = self.graph.clone().returning(result, Unit::Complex);
        } else {
            self.graph = self.graph.clone().returning(result, CellFunction { unit: values, above });
            self.add_detection(searched, &mut info)?;
        }
        self.info = Some(info);
        Ok(())
    }

    /// The recipe from the sum of this many `frames` of its maps to the caller's results. Its
    /// input holds the square roots of the summed powers.
    pub fn of_total(&self, frames: usize) -> Result<Self> {
        let (Some(map), Some(info)) = (self.map, &self.info) else {
            unreachable!("only tasks that make maps take the setting")
        };
        let settings = self.settings.clone().sum(None).frames(None).check(false);
        let settings = settings.transmitters(None).angles(None).antennas(None).calibration(None);
        let mut total = Self {
            is_across: self.is_across,
            names_channels: self.names_channels,
            nan_check_ranges: Some(Vec::new()),
            ..Self::new(settings, self.outputs)
        };
        let [channels] = total.start([self.graph.layout(map)]);
        // Frames that overlap share their noise.
        let independent = 1.0 + frames.saturating_sub(1) as f64 * self.new_share_of_frame;
        let info = info.clone().with_more_looks(independent as usize);
        let searched = Searched { channels, sum: None, has_phases: false, looks: info.looks.get() };
        total.finish_channels(searched, info)?;
        Ok(total)
    }

    /// Adds CFAR. Antennas are searched together, so that each target is listed once. Codes are
    /// searched one by one.
    pub(super) fn add_detection(&mut self, searched: Searched, info: &mut MapInfo) -> Result<()> {
        let layout = self.graph.layout(searched.channels);
        let are_antennas = !info.axes.listed_shifts;
        let is_summed = searched.sum.is_some() || (are_antennas && layout.channels > 1);
        let has_array = is_summed && are_antennas && searched.has_phases;
        let finds_bearings = has_array
            && self.outputs.targets
            && (info.monostatic.is_some() || self.settings.transmitter_bearing.is_some());
        if !finds_bearings {
            let Settings { values, sum, .. } = self.settings;
            let is_stored = self.outputs.map && values == Unit::Complex && sum.is_none();
            self.refuse_unused_antennas(has_array && is_stored && info.monostatic.is_some())?;
        }
        if !self.outputs.detects() {
            return Ok(());
        }
        if !is_summed {
            self.add_cfar(searched.channels, info, searched.looks)?;
            (self.searched_channels, info.search) = (layout.channels, Search::OneByOne);
            let has_codes = layout.channels > 1 && info.lags_wrap && self.outputs.targets;
            return match has_codes {
                true => add_cross_correlation_filter(&mut self.graph, searched.channels),
                false => Ok(()),
            };
        }
        info.search = if finds_bearings { Search::WithBearings } else { Search::Summed };
        if finds_bearings && info.monostatic.is_none() {
            return self.add_beam_search(searched.channels, info);
        }
        let is_of_angles = !searched.has_phases && info.angles.is_some();
        let maps = match layout.element.complex {
            true => searched.channels,
            false => add_magnitudes(&mut self.graph, searched.channels, info.values)?,
        };
        let sum = match searched.sum {
            Some(sum) => sum,
            None if is_of_angles => add_power_sum(&mut self.graph, maps, 1)?,
            None => add_equalised_sum(&mut self.graph, maps)?,
        };
        // More angles than antennas add no independent noise.
        let independent = info.angles.as_ref().filter(|_| is_of_angles).map(|axis| axis.antennas);
        self.add_cfar(sum, info, searched.looks * independent.unwrap_or(layout.channels))?;
        if let Some(radar) = info.monostatic.filter(|_| finds_bearings) {
            let transmitters = radar.transmitters.unwrap_or(1);
            let antennas = self.antennas(layout.channels, info)?;
            let bearings = Bearings { antennas, axes: info.axes, transmitters };
            bearings.add_to(&mut self.graph, searched.channels)?;
        }
        Ok(())
    }

    /// Searches the beams of a passive radar's array, which its direct signal calibrates.
    fn add_beam_search(&mut self, maps: Slot, info: &MapInfo) -> Result<()> {
        let (Some(signals), Some(transmitter_bearing_deg)) =
            (self.received, self.settings.transmitter_bearing)
        else {
            unreachable!("only the CAF takes the setting")
        };
        let antennas = self.antennas(self.graph.layout(maps).channels, info)?;
        let array = PassiveArray { antennas, transmitter_bearing_deg, axes: info.axes };
        let calibrated = array.add_calibration(&mut self.graph, signals, maps)?;
        let beams = array.add_beams(&mut self.graph, calibrated)?;
        // Each beam is another try for a false alarm.
        let (given, tries) = (self.settings.pfa, array.beams() as f64);
        self.settings.pfa = OrAuto::Given(self.settings.false_alarm_rate(info) / tries);
        self.add_cfar(beams, info, 1)?;
        self.settings.pfa = given;
        array.add_bearings(&mut self.graph, calibrated)
    }

    /// Refuses an array that does not have this many `channels`.
    fn check_array(&self, channels: usize, info: &MapInfo) -> Result<()> {
        match self.settings.transmitters {
            Some(count) if !channels.is_multiple_of(count) => Err(Error::invalid(format!(
                "{TRANSMITTERS} is {count}, which does not divide the {channels} channel(s)"
            ))),
            _ if self.settings.antennas.is_none() && self.settings.calibration.is_none() => Ok(()),
            _ => self.antennas(channels, info).map(drop),
        }
    }

    /// Those of the settings, or else those that a stored map was made with.
    fn antennas(&self, channels: usize, info: &MapInfo) -> Result<Antennas> {
        let Settings { antennas, calibration, .. } = &self.settings;
        let [positions, calibration] =
            [(antennas, &info.antennas), (calibration, &info.calibration)].map(
                |(given, stored)| given.as_ref().or(stored.as_ref()).map(|matrix| matrix.view()),
            );
        let [positions, calibration] =
            [&positions, &calibration].map(|cells| cells.as_ref().map(Input::from));
        Antennas::resolve(channels, positions, calibration)
    }

    /// For a job that finds no bearings. A map that `keeps_phases` has them found later.
    fn refuse_unused_antennas(&self, keeps_phases: bool) -> Result<()> {
        let Settings { antennas, calibration, angles, transmitter_bearing, .. } = &self.settings;
        let is_idle = angles.is_none() && !keeps_phases;
        let unused = [
            (TRANSMITTER_BEARING, transmitter_bearing.is_some()),
            (ANTENNAS, antennas.is_some() && is_idle),
            (CALIBRATION, calibration.is_some() && is_idle),
        ];
        match unused.into_iter().find(|&(_, is_unused)| is_unused) {
            None => Ok(()),
            Some((setting, _)) => Err(Error::invalid(format!(
                "{setting} is for {ANGLES} or for bearings, which need a list of targets from the \
                 complex maps of several antennas, calibrated by a transmitter if they are passive"
            ))),
        }
    }
}
