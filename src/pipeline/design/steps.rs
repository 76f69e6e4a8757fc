//! Each stage as a step of the chain.

use super::Design;
use crate::array::{COLUMN_MAJOR, ROW_MAJOR_PAGES, checked_bytes};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CANCEL, CANCEL_FIRST_LAG, CANCEL_WINDOW, FIRST_LAG, SettingName};
use crate::base::window::Window;
use crate::pipeline::step::{Slot, Step};
use crate::pipeline::strong_echoes::StrongEchoes;
use crate::pipeline::{MapInfo, Settings, WarningKind};
use crate::stages::caf::Frame;
use crate::stages::clutter::{Cancellation, Model};
use crate::stages::doppler::{DopplerTransform, weights_of};
use crate::stages::exact::Exact;
use crate::stages::keystone::Keystone;
use crate::stages::range::Ranging;

impl Design {
    /// Returns the samples of a frame after it.
    pub(super) fn add_front_end(&mut self) -> Result<usize> {
        let front_end = self.settings.front_end()?;
        let precision = self.precision;
        let recorded = self.frame_len();
        let samples = recorded / front_end.decimation();
        let lead_in = self.lead_in / front_end.decimation();
        checked_bytes(&[self.lead_in + recorded], precision.complex().size())?;
        for slot in self.signals().into_iter().filter(|_| !front_end.does_nothing()) {
            let step = Step::new(&[slot], slot, [lead_in + samples, 1], move |device, _| {
                Ok((front_end.stage(recorded, precision, device)?, None))
            });
            let points = front_end.transformed_points(recorded);
            self.steps.push(Step { points, reads_lead_in: true, lead_in, ..step });
        }
        Ok(samples)
    }

    pub(super) fn add_cancellation(&mut self, samples: usize) -> Result<()> {
        let Some(model) = self.clutter_model(samples)? else { return Ok(()) };
        let precision = self.precision;
        let step = Step::new(&self.signals(), Slot::Cancelled, [samples, 1], move |device, _| {
            Ok((Box::new(Cancellation::new(model, precision, device)?), None))
        });
        let (points, scratch_bytes) = (model.transformed_points(), model.bytes_of_equations());
        self.steps.push(Step { points, scratch_bytes, reads_lead_in: true, ..step });
        Ok(())
    }

    fn clutter_model(&mut self, samples: usize) -> Result<Option<Model>> {
        let Settings { cancel, cancel_batches, cancel_doppler, cancel_window, .. } = self.settings;
        let Some(lags) = self.settings.clutter_taps()? else { return Ok(None) };
        let taps = cancel.unwrap_or(lags.end.abs_diff(lags.start) as usize);
        let batches = cancel_batches.unwrap_or(1);
        let mut model = Model::new(samples, lags.start, taps, batches, cancel_doppler)?;
        if let Some(seconds) = cancel_window.filter(|&seconds| seconds > 0.0) {
            let window = (seconds * self.settings.map_rate_for(CANCEL_WINDOW)?).round();
            model = model.sliding(window as usize)?;
        }
        if !lags.contains(&0) {
            let first =
                if self.settings.cancel_first_lag.is_some() { CANCEL_FIRST_LAG } else { FIRST_LAG };
            let message = format!(
                "the clutter taps lie at lags {} to {}, so they miss the direct signal at lag 0: \
                 change {first} or {CANCEL}",
                lags.start,
                lags.end - 1
            );
            self.warn(WarningKind::MissedDirectSignal, message);
        }
        Ok(Some(model))
    }

    pub(super) fn add_snapshots(&mut self, frame: Frame) -> Result<()> {
        let correlation = frame.correlation(self.precision)?;
        let shape = frame.snapshot_shape();
        let step = Step::new(&self.signals(), Slot::Snapshots, shape, move |device, _| {
            Ok((correlation.stage(device)?, None))
        });
        // Each block gives a row.
        let step =
            Step { points: correlation.transformed_points(), storage: ROW_MAJOR_PAGES, ..step };
        self.steps.push(step.oriented(self.settings.is_across()));
        Ok(())
    }

    /// Its result is range × pulses, which is a snapshot matrix with Doppler across.
    pub(super) fn add_ranging(&mut self, ranging: &Ranging) {
        let fft = self.settings.fft;
        let owned = ranging.clone();
        let step = Step::new(&[Slot::Echo], Slot::Snapshots, ranging.shape(), move |device, _| {
            Ok((owned.stage(device, fft)?, None))
        });
        self.steps.push(Step { points: ranging.transformed_points(), ..step });
    }

    pub(super) fn add_doppler(&mut self, transform: &DopplerTransform) -> Result<()> {
        let precision = self.precision;
        let axes = transform.axes;
        checked_bytes(&[axes.nfft, axes.columns], precision.complex().size())?;
        let transform = transform.clone();
        let shape = [axes.rows, axes.columns];
        let step = Step::new(&[Slot::Snapshots], Slot::Map, shape, move |device, function| {
            let (stage, engine) = transform.stage(function, precision, device)?;
            Ok((stage, Some(engine)))
        });
        self.add_map(
            Step { points: axes.nfft * axes.columns, applies_function: true, ..step },
            axes,
        );
        Ok(())
    }

    pub(super) fn add_keystone(&mut self, keystone: &Keystone) {
        let precision = self.precision;
        let axes = keystone.transform.axes;
        let owned = keystone.clone();
        let shape = [axes.rows, axes.columns];
        let step = Step::new(&[Slot::Snapshots], Slot::Map, shape, move |device, function| {
            let (stage, engine) = owned.stage(function, precision, device)?;
            Ok((stage, Some(engine)))
        });
        let points = keystone.transformed_points();
        self.add_map(Step { points, applies_function: true, ..step }, axes);
    }

    /// It follows the two steps that make a map of the signals, and repeats them.
    pub(super) fn add_strong_echoes(&mut self, frame: Frame) -> Result<()> {
        let (1.., Some(info)) = (self.settings.clean, &self.info) else { return Ok(()) };
        let axes = info.axes;
        // A sliding fit takes some of a strong echo for clutter, which leaves ghosts near 0 Hz.
        // Fitting what is left once more removes them.
        let slides = self.settings.cancel_window.is_some_and(|seconds| seconds > 0.0);
        let refit = self.step_for(Slot::Cancelled).filter(|_| slides);
        let making = self.steps.last_chunk::<2>().expect("two steps make a map");
        let mapping = refit.into_iter().chain(making).cloned().collect();
        let echoes = StrongEchoes::new(self.settings.clean, info, frame, mapping, self.precision)?;
        let [reference, surveillance] = self.signals();
        let reads = [reference, surveillance, Slot::Map];
        let step = Step::new(&reads, Slot::Map, [axes.rows, axes.columns], move |device, _| {
            Ok((echoes.stage(device)?, None))
        });
        self.add_map(Step { reads_lead_in: true, ..step }, axes);
        Ok(())
    }

    pub(super) fn add_exact(&mut self, exact: &Exact, axes: Axes) {
        let owned = exact.clone();
        let step = Step::new(&self.signals(), Slot::Map, exact.shape(), move |device, _| {
            Ok((owned.stage(device)?, None))
        });
        self.add_map(Step { points: exact.transformed_points(), ..step }, axes);
    }

    fn add_map(&mut self, step: Step, axes: Axes) {
        // A map is surveyed and handed out column by column, whichever way Doppler runs.
        self.steps.push(Step { storage: COLUMN_MAJOR, ..step.oriented(axes.doppler_across) });
        self.info = Some(MapInfo::new(axes, &self.settings));
    }
}

/// The weights that a `setting` gives for this many points, by a window's name or as a vector.
pub(super) fn weights(
    setting: SettingName,
    window: Option<Window>,
    own: &Option<Vec<f64>>,
    points: usize,
    of_what: &str,
) -> Result<Option<Vec<f64>>> {
    match own {
        Some(own) if own.len() != points => Err(Error::invalid(format!(
            "{setting} has {} weights, but there are {points} {of_what} to weight",
            own.len()
        ))),
        Some(own) => Ok(Some(own.clone())),
        None => weights_of(window, points),
    }
}
