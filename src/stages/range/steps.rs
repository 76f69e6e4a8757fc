//! The steps from a monostatic radar's samples × pulses to its map.

use num_complex::Complex64;

use super::{RangeDoppler, Ranging};
use crate::array::{AnyOutput, Input, Precision, ROW_MAJOR_PAGES};
use crate::base::axes::{Axes, Shift};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{MTI, RANGE_WINDOW};
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::stage::Stage;
use crate::stages::doppler::{DopplerTransform, Spectrum};

/// A [`RangeDoppler`] with every size and weight worked out.
pub(crate) struct RangeDopplerSteps {
    pub ranging: Ranging,
    pub transform: DopplerTransform,
}

impl<V> RangeDoppler<V> {
    pub(crate) fn steps(&self, precision: Precision) -> Result<RangeDopplerSteps> {
        let [samples, pulses] = self.shape;
        let ranging = self.ranging(precision)?;
        let differences = self.mti.saturating_sub(1);
        let Some(rows @ 1..) = pulses.checked_sub(differences) else {
            let needed = differences + 1;
            let message = format!("{MTI} needs {needed} pulses, but there are {pulses}");
            return Err(Error::invalid(message));
        };
        let spectrum =
            Spectrum { nfft: self.spectrum.nfft.or(Some(rows)), ..self.spectrum.clone() };
        let mut axes = Axes { block_len: samples, ..spectrum.axes(rows, ranging.shape()[0])? };
        if let (Ranging::Beat(columns), Shift::All) = (&ranging, axes.shift) {
            // The range transform has rotated its own bins, whose upper half is negative.
            axes.shift = Shift::Doppler;
            axes.first_lag = -((columns.nfft / 2) as i64);
        }
        let transform = DopplerTransform { differences, ..spectrum.transform(rows, axes)? };
        Ok(RangeDopplerSteps { ranging, transform })
    }

    fn ranging(&self, precision: Precision) -> Result<Ranging> {
        let Self { shape: shape @ [samples, _], kind, .. } = *self;
        if shape.contains(&0) {
            return Err(Error::invalid("an echo needs at least 1 pulse of 1 sample"));
        }
        let weights = |points, what| self.range_window.weights(points, RANGE_WINDOW, what);
        let Some(replica) = &self.replica else {
            let nfft = self.range_nfft.unwrap_or(samples);
            let is_shifted = self.spectrum.shift == Shift::All && nfft > 1;
            let first_bin = if is_shifted { nfft.div_ceil(2) } else { 0 };
            let weights = weights(samples, "samples in a pulse")?;
            return Ranging::beat(shape, weights, nfft, first_bin, precision);
        };
        let mut replica: Vec<Complex64> = replica.clone()?;
        let weights = weights(replica.len(), "samples in the replica")?.unwrap_or_default();
        replica.iter_mut().zip(weights).for_each(|(sample, weight)| *sample *= weight);
        Ranging::matched(shape, replica, kind, precision)
    }
}

impl RangeDopplerSteps {
    /// Returns the map.
    pub fn add_to(&self, graph: &mut Graph, echo: Slot) -> Result<Slot> {
        let (ranging, fft) = (self.ranging.clone(), self.transform.fft);
        let [cells, pulses] = ranging.shape();
        // Each pulse gives a row, as a block does of a snapshot matrix.
        let layout = Layout { storage: ROW_MAJOR_PAGES, ..graph.output(&[echo], [pulses, cells]) };
        let step = Step::new(&[echo], layout, move |device| {
            Ok(Box::new(Transposed(ranging.stage(device, fft)?)))
        });
        let profiles = graph.add(step.points(self.ranging.transformed_points()))?;
        self.transform.add_to(graph, profiles)
    }
}

/// A stage that writes range down, in a chain whose Doppler runs down.
struct Transposed(Box<dyn Stage>);

impl Stage for Transposed {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        self.0.run(inputs, output.swap_axes(0, 1))
    }
}
