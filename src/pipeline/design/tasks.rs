//! The chain of each task: which steps it has, in their order.

use num_complex::Complex64;

use super::Design;
use super::steps::weights;
use crate::array::{ElementType, Input, Scalar};
use crate::base::axes::{Axes, Shift};
use crate::base::error::{Error, Result};
use crate::base::setting_name::*;
use crate::dsp::CorrelationKind;
use crate::pipeline::geometry::Geometry;
use crate::pipeline::map_info::{Monostatic, Sweep};
use crate::pipeline::step::Slot;
use crate::pipeline::{MapInfo, Outputs, Settings, WarningKind};
use crate::reference::{self, radar};
use crate::stages::caf::Frame;
use crate::stages::doppler::{DopplerTransform, Rows, Spectrum};
use crate::stages::exact::Exact;
use crate::stages::keystone::Keystone;
use crate::stages::range::Ranging;

impl Design {
    /// From two signals to their snapshot matrix.
    pub fn snapshots(
        settings: &Settings,
        outputs: Outputs,
        geometry: Geometry,
        elements: [ElementType; 2],
    ) -> Result<Self> {
        let mut design = Self::of_frames(settings, outputs, geometry, elements)?;
        design.add_snapshots(geometry.frame)?;
        Ok(design)
    }

    /// From two signals to their map.
    pub fn caf(
        settings: &Settings,
        outputs: Outputs,
        geometry: Geometry,
        elements: [ElementType; 2],
    ) -> Result<Self> {
        let Geometry { frame, spectrum, axes, .. } = geometry;
        let mut design = Self::of_frames(settings, outputs, geometry, elements)?;
        let transform = design.transform(spectrum, frame.blocks.count, axes)?;
        if design.settings.keystone == Some(true) {
            design.finish_with_keystone(frame, transform)?;
        } else {
            design.finish_plainly(frame, transform)?;
        }
        design.add_strong_echoes(frame)?;
        Ok(design)
    }

    /// The steps on the two signals themselves.
    fn of_frames(
        settings: &Settings,
        outputs: Outputs,
        geometry: Geometry,
        elements: [ElementType; 2],
    ) -> Result<Self> {
        let Geometry { frame, decimation, .. } = geometry;
        let recorded = geometry.recorded_len();
        let chosen = geometry.fill_in(&settings.clone().with_remaining_choices(&geometry)?);
        let mut design = Self::of_signals(&chosen, outputs, [recorded; 2], elements);
        design.warnings.extend(geometry.long_blocks(settings));
        design.lead_in = chosen.lead_in()?;

        let samples = design.add_front_end()?;
        design.add_cancellation(samples)?;

        let reach = (frame.first_lag.unsigned_abs() as usize + frame.ncell) * decimation;
        let tail = recorded.saturating_sub(frame.blocks.len * decimation + reach);
        design.searched_first = match frame.kind {
            // The lags may miss the start or the end of every block.
            CorrelationKind::Block if frame.first_lag != 0 => vec![0..recorded, 0..0],
            _ => vec![0..reach, tail..recorded],
        };
        Ok(design)
    }

    fn finish_plainly(&mut self, frame: Frame, transform: DopplerTransform) -> Result<()> {
        self.add_snapshots(frame)?;
        self.add_doppler(&transform)?;

        let signals = self.signals();
        let correlation = frame.correlation(self.precision)?;
        self.check_by(move |page| {
            let [reference, surveillance] = [page.cells(signals[0])?, page.cells(signals[1])?];
            page.judge(radar::caf([&reference, &surveillance], correlation, &transform))
        });
        Ok(())
    }

    fn finish_with_keystone(&mut self, frame: Frame, transform: DopplerTransform) -> Result<()> {
        let rate = self.settings.map_rate_for(KEYSTONE)?;
        let keystone = Keystone::new(transform, rate, self.settings.tuned_carrier())?;
        let margin = keystone.margin as i64;
        let lags = frame.first_lag - margin..frame.first_lag + frame.ncell as i64 + margin;
        let widened = Frame::new(frame.blocks, &lags, frame.rows, frame.kind)?;
        self.lag_margin = keystone.margin;
        self.add_snapshots(widened)?;
        self.add_keystone(&keystone);

        let signals = self.signals();
        let correlation = widened.correlation(self.precision)?;
        self.check_by(move |page| {
            let [reference, surveillance] = [page.cells(signals[0])?, page.cells(signals[1])?];
            page.judge_some_rows(|rows| {
                radar::keystoned([&reference, &surveillance], correlation, &keystone, rows)
            })
        });
        Ok(())
    }

    /// From two signals of this many `samples` to the cleaned one.
    pub fn cancel(settings: &Settings, samples: usize, elements: [ElementType; 2]) -> Result<Self> {
        if settings.cancel.is_none() {
            return Err(Error::invalid(format!("cancellation needs {CANCEL}, a number of taps")));
        }
        let mut design = Self::of_signals(settings, Outputs::default(), [samples; 2], elements);
        design.add_cancellation(samples)?;
        design.searched_first.push(0..samples);
        Ok(design)
    }

    /// From a snapshot matrix to its map. Its rows tell `Nblock`: the setting only chooses `nfft`.
    pub fn doppler(settings: &Settings, outputs: Outputs, snapshots: Input<'_>) -> Result<Self> {
        let [stored_rows, stored_columns, _] = snapshots.view().matrix_shape("snapshot matrix")?;
        let stored = [stored_rows, stored_columns];
        let [rows, lags] = if settings.is_across() { [stored[1], stored[0]] } else { stored };
        let nblock = rows + settings.rows.spare_blocks();
        let next_power = |nblock: usize| nblock.checked_next_power_of_two().unwrap_or(usize::MAX);
        let nfft = settings.nfft.or(settings.nblock.map(next_power));
        let spectrum = Spectrum { nfft, ..settings.spectrum() };
        let axes = Axes { doppler_across: settings.is_across(), ..spectrum.axes(nblock, lags)? };

        let chosen = settings.clone().nblock(settings.nblock.unwrap_or(nblock)).sample_rate(None);
        let input = (Slot::Snapshots, snapshots.view().element, stored);
        let mut design = Self::new(&chosen, outputs.snapshots(false), &[input]);
        let transform = design.transform(spectrum, nblock, axes)?;
        design.add_doppler(&transform)?;

        if !snapshots.view().element.complex {
            let message = "the snapshots are real. If npy-matlab's writeNPY saved them, it dropped \
                           the imaginary part: save both parts and give REAL+IMAG, or save a .mat";
            design.warn(WarningKind::RealInput, message);
        }
        if nfft.is_none() && rows.is_power_of_two() && settings.rows != Rows::All {
            let message = format!(
                "{rows} rows mean Nblock = {nblock} and nfft = {}. If the matrix is padded \
                 already, add {}, and if every block gave a row, {}",
                axes.nfft,
                NFFT.set_to(rows),
                ROWS.set_to("all")
            );
            design.warn(WarningKind::MaybePadded, message);
        }
        design.check_by(move |page| {
            page.judge(radar::doppler(page.matrix(Slot::Snapshots)?.view(), &transform))
        });
        Ok(design)
    }

    /// From samples × pulses to range × Doppler: by a `replica`, or else as an FMCW radar.
    pub fn range_doppler(
        settings: &Settings,
        outputs: Outputs,
        echo: Input<'_>,
        replica: Option<(Vec<Complex64>, ElementType)>,
    ) -> Result<Self> {
        let [samples, pulses, _] = echo.view().matrix_shape("matrix of samples × pulses")?;
        settings.refuse_for_the_other_radar(replica.is_some())?;
        let mut elements = vec![echo.view().element];
        elements.extend(replica.as_ref().map(|(_, element)| element));
        let chosen = Settings {
            doppler_dim: Some(2),
            rows: Rows::All,
            nblock: Some(pulses),
            block_len: Some(samples),
            precision: Some(settings.precision_for(&elements)),
            // The pulses of a recording follow one another.
            prf: settings
                .prf
                .or(settings.pulse_len.and(settings.sample_rate).map(|rate| rate / samples as f64)),
            ..settings.clone()
        };
        let input = (Slot::Echo, elements[0], [samples, pulses]);
        let mut design = Self::new(&chosen, outputs, &[input]);
        let ranging = design.ranging([samples, pulses], replica.map(|(samples, _)| samples))?;

        let differences = settings.mti.map_or(0, |pulses| pulses - 1);
        let Some(rows @ 1..) = pulses.checked_sub(differences) else {
            let needed = differences + 1;
            return Err(Error::invalid(format!(
                "{MTI} needs {needed} pulses, but there are {pulses}"
            )));
        };
        let spectrum = Spectrum { nfft: settings.nfft.or(Some(rows)), ..chosen.spectrum() };
        let cells = ranging.shape()[0];
        let mut axes =
            Axes { doppler_across: true, block_len: samples, ..spectrum.axes(rows, cells)? };
        let mut sweep = None;
        if let Ranging::Beat(columns) = &ranging {
            sweep = Some(Sweep { slope: settings.sweep_slope, is_real: !elements[0].complex });
            if axes.shift == Shift::All {
                // The range transform has rotated its own bins, whose upper half is negative.
                axes.shift = Shift::Doppler;
                axes.first_lag = -((columns.nfft / 2) as i64);
            }
        }
        let transform = DopplerTransform { differences, ..design.transform(spectrum, rows, axes)? };
        design.add_ranging(&ranging);
        design.add_doppler(&transform)?;
        let info = design.info.as_mut().expect("the last step makes a map");
        info.monostatic = Some(Monostatic { pulses, prf: chosen.prf, sweep });

        design.check_by(move |page| {
            page.judge(radar::range_doppler(&page.cells(Slot::Echo)?, &ranging, &transform))
        });
        Ok(design)
    }

    /// From two signals of these `lens` to their CAF at the user's own Doppler shifts.
    pub fn exact(
        settings: &Settings,
        outputs: Outputs,
        lens: [usize; 2],
        elements: [ElementType; 2],
    ) -> Result<Self> {
        let (Some(rate), Some(shifts)) = (settings.sample_rate, &settings.doppler_hz) else {
            let message = format!("the exact CAF needs {SAMPLE_RATE} and {DOPPLER_HZ}");
            return Err(Error::invalid(message));
        };
        if let Some(shift) = shifts.iter().find(|shift| shift.abs() > rate / 2.0) {
            return Err(Error::invalid(format!(
                "{DOPPLER_HZ} has a shift of {shift} Hz, but half the sample rate is {} Hz",
                rate / 2.0
            )));
        }
        let is_circular = match settings.correlation.unwrap_or_default() {
            CorrelationKind::Linear => false,
            CorrelationKind::Circular => true,
            CorrelationKind::Block => {
                let message =
                    format!("the exact CAF has no blocks: {CORRELATION} is linear or circular");
                return Err(Error::invalid(message));
            }
        };
        let chosen = settings.clone().hop(lens[0]);
        let mut design = Self::of_signals(&chosen, outputs.snapshots(false), lens, elements);
        let lags = settings.lags()?;
        let turns = shifts.iter().map(|shift| shift / rate).collect();
        let exact = Exact::new(lens, &lags, turns, is_circular, design.precision)?;

        let [rows, columns] = exact.shape();
        let axes = Axes {
            first_lag: lags.start,
            doppler_across: settings.is_across(),
            listed_shifts: true,
            ..Axes::plain(rows, columns, Shift::Doppler)
        };
        design.add_exact(&exact, axes);
        design.info.as_mut().expect("the step makes a map").shifts_hz = Some(shifts.clone());
        design.searched_first.push(0..usize::MAX);

        design.check_by(move |page| {
            let signals = [page.copy(Slot::Reference)?, page.copy(Slot::Surveillance)?];
            reference::exact::check(&page.copy(Slot::Map)?, signals.each_ref(), &exact)
        });
        Ok(design)
    }

    /// No stage before detection.
    pub fn detect(
        settings: &Settings,
        outputs: Outputs,
        maps: Input<'_>,
        info: &MapInfo,
    ) -> Result<Self> {
        maps.view().matrix_shape("map")?;
        let element = maps.view().element;
        if element.scalar == Scalar::Bool {
            return Err(Error::invalid("the map is a mask, but detection needs its values"));
        }
        let outputs = outputs.map(false).db(false).snapshots(false);
        let design = Self::new(settings, outputs, &[(Slot::Map, element, info.axes.shape())]);
        Ok(Self { info: Some(info.clone()), ..design })
    }

    /// `spectrum`'s transform, with the user's own weights if there are any.
    fn transform(&self, spectrum: Spectrum, nblock: usize, axes: Axes) -> Result<DopplerTransform> {
        let mut transform = Spectrum { window: None, ..spectrum }.transform(nblock, axes)?;
        let Settings { window, weights: own, .. } = &self.settings;
        transform.weights = weights(WINDOW, *window, own, transform.rows, "rows or pulses")?;
        Ok(transform)
    }

    fn ranging(&self, shape: [usize; 2], replica: Option<Vec<Complex64>>) -> Result<Ranging> {
        let Settings { range_window, ref range_weights, range_nfft, correlation, shift, .. } =
            self.settings;
        let weights = |points, of| weights(RANGE_WINDOW, range_window, range_weights, points, of);
        let Some(mut replica) = replica else {
            let nfft = range_nfft.unwrap_or(shape[0]);
            let first_bin = if shift == Shift::All { nfft.div_ceil(2) % nfft } else { 0 };
            let weights = weights(shape[0], "samples in a pulse")?;
            return Ranging::beat(shape, weights, nfft, first_bin, self.precision);
        };
        let weights = weights(replica.len(), "samples in the replica")?.unwrap_or_default();
        replica.iter_mut().zip(weights).for_each(|(sample, weight)| *sample *= weight);
        let kind = correlation.unwrap_or(CorrelationKind::Block);
        Ranging::matched(shape, replica, kind, self.precision)
    }
}

impl Settings {
    /// A setting that would be passed over hints at a missing replica, or one too many.
    fn refuse_for_the_other_radar(&self, has_replica: bool) -> Result<()> {
        let message = if has_replica && (self.range_nfft.is_some() || self.sweep_slope.is_some()) {
            format!("{RANGE_NFFT} and {SWEEP_SLOPE} are for an FMCW radar, which has no {REPLICA}")
        } else if !has_replica && self.correlation.is_some() {
            format!("{CORRELATION} needs {REPLICA}: without one, the radar is FMCW")
        } else {
            return Ok(());
        };
        Err(Error::invalid(message))
    }
}
