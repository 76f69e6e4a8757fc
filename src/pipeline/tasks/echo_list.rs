//! The steps that list a map's targets: CFAR, and what a CAF adds to it.

use super::Recipe;
use crate::base::axes::{SPEED_OF_LIGHT, Shift};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CARRIER, MAX_ACCELERATION, SAMPLE_RATE};
use crate::chain::{Graph, Slot};
use crate::pipeline::MapInfo;
use crate::stages::acceleration::Accelerations;
use crate::stages::antennas::add_power_sum;
use crate::stages::cfar::CfarSteps;
use crate::stages::clutter::Ridge;
use crate::stages::strong_echoes::Listing;

impl Recipe {
    /// The searched `maps` come as they are stored, and in ascending order.
    pub(super) fn add_list(
        &mut self,
        cfar: &CfarSteps,
        [maps, ascending]: [Slot; 2],
        info: &MapInfo,
    ) -> Result<()> {
        let mut rows_per_mps2 = 0.0;
        match self.settings.max_acceleration {
            Some(most) => {
                let searched = self.add_accelerations(most, cfar.clone(), maps, info)?;
                rows_per_mps2 = searched.rows_per_mps2();
            }
            None => cfar.add_list(&mut self.graph, ascending)?,
        }
        let settings = &cfar.settings;
        let is_ascending = info.axes.shift == Shift::Doppler;
        if let Some(masked) = self.masked_echoes.take().filter(|_| is_ascending) {
            let excluded = [settings.excluded_rows.clone(), settings.excluded_columns.clone()];
            let (pfa, factor) = (settings.pfa, settings.factor);
            let pages = self.graph.layout(maps).channels;
            let listing = Listing { pfa, factor, excluded, pages, rows_per_mps2 };
            masked.add_to(&mut self.graph, listing)?;
        }
        self.add_ridge(maps, info, false)
    }

    /// Takes the clutter's ridge off a list, unless CFAR has excluded it.
    pub(super) fn add_ridge(&mut self, maps: Slot, info: &MapInfo, is_weak: bool) -> Result<()> {
        let (Some(hertz), Some(rate), Some(padding)) =
            (self.settings.notch_of_some_frames(info), info.sample_rate, info.padding[0])
        else {
            return Ok(());
        };
        let notch_bins = hertz / info.axes.bin_width_hz(rate);
        Ridge { axes: info.axes, padding, notch_bins }.add_to(&mut self.graph, maps, is_weak)
    }

    /// Lists the detections at each acceleration up to `most`.
    fn add_accelerations(
        &mut self,
        most: f64,
        mut cfar: CfarSteps,
        maps: Slot,
        info: &MapInfo,
    ) -> Result<Accelerations> {
        let (Some(channels), Some(carrier), Some(rate), Some(padding)) =
            (self.caf_map, info.carrier, info.sample_rate, info.padding[0])
        else {
            return Err(Error::invalid(format!(
                "{MAX_ACCELERATION} needs {SAMPLE_RATE} and {CARRIER}, and unsummed frames"
            )));
        };
        let seconds = 1.0 / (padding * info.axes.bin_width_hz(rate));
        let accelerations =
            Accelerations::new(most, SPEED_OF_LIGHT / carrier, seconds, info.axes, padding)?;
        cfar.settings.pfa /= accelerations.tries() as f64;

        // A sum of powers has lost its phases, so each try sums the channels again.
        let is_summed = cfar.settings.looks > 1;
        let focused = if is_summed { channels } else { maps };
        let (mut search, [mut tried]) =
            Graph::new(self.graph.precision, [self.graph.layout(focused)]);
        if is_summed {
            tried = add_power_sum(&mut search, tried, 1)?;
        }
        let pages = search.layout(tried).channels;
        let ascending = self.order.add_to(&mut search, tried)?;
        cfar.add_list(&mut search, ascending)?;
        accelerations.add_to(&mut self.graph, focused, search, pages)?;
        Ok(accelerations)
    }
}
