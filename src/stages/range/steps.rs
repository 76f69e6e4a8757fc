//! The steps from a monostatic radar's samples × pulses to its map.

use std::ops::Range;

use ndarray::Array2;
use num_complex::Complex64;

use super::plan::Waveform;
use super::{RangeDoppler, Ranging};
use crate::array::{AnyOutput, Input, Precision, ROW_MAJOR_PAGES, checked_bytes};
use crate::base::axes::{Axes, Shift};
use crate::base::error::{Error, Result};
use crate::base::matrix::Matrix;
use crate::base::setting_name::{MTI, RANGE_WINDOW, SYMBOLS};
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::stage::Stage;
use crate::dsp::{ColumnFilter, Columns, Pages};
use crate::stages::antennas::add_power_sum;
use crate::stages::doppler::{DopplerTransform, Spectrum};

/// A [`RangeDoppler`] with every size and weight worked out.
pub(crate) struct RangeDopplerSteps {
    /// Along each pulse, before the range stage.
    pub correction: ColumnFilter,
    pub ranging: Ranging,
    /// Along the pulses, after it.
    pub clutter_filter: ColumnFilter,
    pub transform: DopplerTransform,
}

impl<V> RangeDoppler<V> {
    pub(crate) fn steps(&self, precision: Precision) -> Result<RangeDopplerSteps> {
        let [samples, pulses] = self.shape;
        if self.shape.contains(&0) {
            return Err(Error::invalid("an echo needs at least 1 pulse of 1 sample"));
        }
        checked_bytes(&self.shape, precision.complex().size())?;
        let cells = self.range_cells()?;
        let ranging = self.ranging(cells.clone(), precision)?;
        let (differences, clutter_filter) = self.mti.resolve()?;
        let Some(rows @ 1..) = pulses.checked_sub(differences) else {
            let needed = differences + 1;
            let message = format!("{MTI} needs {needed} pulses, but there are {pulses}");
            return Err(Error::invalid(message));
        };
        let spectrum =
            Spectrum { nfft: self.spectrum.nfft.or(Some(rows)), ..self.spectrum.clone() };
        let axes = spectrum.axes(rows, ranging.shape()[0])?;
        let mut axes = Axes { block_len: samples, first_lag: cells.start, ..axes };
        if matches!((&ranging, axes.shift), (Ranging::Beat(_), Shift::All)) {
            // The range transform has rotated its own bins.
            axes.shift = Shift::Doppler;
        }
        let transform = DopplerTransform { differences, ..spectrum.transform(rows, axes)? };
        Ok(RangeDopplerSteps { correction: self.correction()?, ranging, clutter_filter, transform })
    }

    /// How many range cells there are before any are dropped.
    pub(crate) fn range_len(&self) -> usize {
        self.range_nfft.unwrap_or(self.shape[0])
    }

    /// The lags or the bins that the map has. The upper half of a shifted transform is negative.
    fn range_cells(&self) -> Result<Range<i64>> {
        let len = i64::try_from(self.range_len()).unwrap_or(i64::MAX);
        let is_matched = matches!(self.waveform, Waveform::Pulse(_));
        let is_shifted = self.spectrum.shift == Shift::All && !is_matched;
        let all = if is_shifted { -(len / 2)..len - len / 2 } else { 0..len };
        let cells = match self.last_range_cell {
            Some(last) if is_shifted => {
                let reach = last.saturating_abs().min(len);
                all.start.max(-reach)..all.end.min(reach + 1)
            }
            Some(last) if (0..len).contains(&last) => 0..last + 1,
            Some(last) if (1 - len..0).contains(&last) && !is_matched => last..1,
            _ => all,
        };
        if cells.is_empty() {
            return Err(Error::invalid("the range transform needs at least 1 bin"));
        }
        Ok(cells)
    }

    fn correction(&self) -> Result<ColumnFilter> {
        let factors = match &self.waveform {
            Waveform::Ofdm(symbols) => Some(self.reciprocals(symbols)?),
            _ => None,
        };
        Ok(ColumnFilter { removes_mean: self.remove_dc, factors, ..ColumnFilter::identity() })
    }

    /// They include the scale of the inverse transform.
    fn reciprocals(&self, symbols: &Matrix) -> Result<Array2<Complex64>> {
        let (symbols, [samples, pulses]) = (symbols.view(), self.shape);
        let (rows, columns) = symbols.dim();
        let Some(symbols) = symbols.broadcast((samples, pulses)) else {
            return Err(Error::invalid(format!(
                "{SYMBOLS} is {rows}×{columns}, but must be {samples}×{pulses} as a frame is, or \
                 one column of that"
            )));
        };
        let len = self.range_len() as f64;
        let reciprocal = |symbol: Complex64| symbol.finv() / len;
        Ok(symbols
            .mapv(|symbol| if symbol == Complex64::ZERO { symbol } else { reciprocal(symbol) }))
    }

    fn ranging(&self, cells: Range<i64>, precision: Precision) -> Result<Ranging> {
        let Self { shape: shape @ [samples, _], kind, .. } = *self;
        let weights = |points, what| self.range_window.weights(points, RANGE_WINDOW, what);
        let Waveform::Pulse(replica) = &self.waveform else {
            let weights = weights(samples, "samples in a pulse")?;
            let columns =
                super::range_transform(shape, weights, self.range_len(), cells, precision)?;
            let inverse = matches!(self.waveform, Waveform::Ofdm(_));
            return Ok(Ranging::Beat(Columns { inverse, ..columns }));
        };
        let mut replica: Vec<Complex64> = replica.clone()?;
        let weights = weights(replica.len(), "samples in the replica")?.unwrap_or_default();
        replica.iter_mut().zip(weights).for_each(|(sample, weight)| *sample *= weight);
        Ranging::matched(shape, cells.end as usize, replica, kind, precision)
    }
}

impl RangeDopplerSteps {
    /// The range transform, if nothing lies between it and the Doppler transform.
    fn fused_range(&self) -> Option<&Columns> {
        match &self.ranging {
            Ranging::Beat(range) if self.clutter_filter.is_identity() => Some(range),
            _ => None,
        }
    }

    fn add_correction(&self, graph: &mut Graph, echo: Slot) -> Result<Slot> {
        let layout = graph.output(&[echo], graph.layout(echo).shape);
        add_filter(&self.correction, graph, echo, layout)
    }

    /// Returns the sum of the powers of the channels' maps, held as its root.
    pub fn add_summed_to(&self, graph: &mut Graph, echo: Slot) -> Result<Slot> {
        let Some(range) = self.fused_range() else {
            let maps = self.add_to(graph, echo)?;
            return add_power_sum(graph, maps, 1);
        };
        let echo = self.add_correction(graph, echo)?;
        self.add_both_transforms(graph, echo, range.clone(), true)
    }

    /// Returns the map.
    pub fn add_to(&self, graph: &mut Graph, echo: Slot) -> Result<Slot> {
        let echo = self.add_correction(graph, echo)?;
        if let Some(range) = self.fused_range() {
            return self.add_both_transforms(graph, echo, range.clone(), false);
        }

        let (ranging, fft) = (self.ranging.clone(), self.transform.fft);
        let [cells, pulses] = ranging.shape();
        // Each pulse gives a row, as a block does of a snapshot matrix.
        let layout = Layout { storage: ROW_MAJOR_PAGES, ..graph.output(&[echo], [pulses, cells]) };
        let step = Step::new(&[echo], layout, move |device| {
            Ok(Box::new(Transposed(ranging.stage(device, fft)?)))
        });
        let profiles = graph.add(step.points(self.ranging.transformed_points()))?;
        let profiles = add_filter(&self.clutter_filter, graph, profiles, layout)?;
        self.transform.add_to(graph, profiles)
    }

    /// They are one step, so that the range profiles never leave the cache. Where it `sums` the
    /// channels, a GPU may not have to write their maps.
    fn add_both_transforms(
        &self,
        graph: &mut Graph,
        echo: Slot,
        range: Columns,
        sums: bool,
    ) -> Result<Slot> {
        let doppler = self.transform.clone();
        let Axes { nfft, columns, .. } = doppler.axes;
        checked_bytes(&[nfft, columns], range.precision.complex().size())?;
        let layout = doppler.layout(graph, echo);
        let channels = layout.channels;
        let layout = Layout { channels: if sums { 1 } else { channels }, ..layout };
        let step = Step::with_function(&[echo], layout, move |device, function| {
            let pages = Pages::new(range.clone(), doppler.columns(function, range.precision)?);
            match sums {
                true => pages.summing_stage(channels, device, doppler.fft),
                false => pages.stage(device, doppler.fft),
            }
        });
        graph.add(step.points(self.ranging.transformed_points() + nfft * columns))
    }
}

fn add_filter(
    filter: &ColumnFilter,
    graph: &mut Graph,
    cells: Slot,
    layout: Layout,
) -> Result<Slot> {
    if filter.is_identity() {
        return Ok(cells);
    }
    let (filter, precision) = (filter.clone(), graph.precision);
    graph.add(Step::new(&[cells], layout, move |device| filter.stage(device, precision)))
}

/// A stage that writes range down, in a chain whose Doppler runs down.
struct Transposed(Box<dyn Stage>);

impl Stage for Transposed {
    fn run(&mut self, inputs: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        self.0.run(inputs, output.swap_axes(0, 1))
    }
}
