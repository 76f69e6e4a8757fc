//! The transform over a snapshot matrix's rows, with every size and weight worked out.

use crate::array::{Precision, checked_bytes, collected};
use crate::base::axes::Axes;
use crate::base::error::{Error, Result};
use crate::base::values::CellFunction;
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::Device;
use crate::device::stage::Stage;
use crate::dsp::{ColumnSource, Columns, FftChoice, FftEngine};

/// `fft(weights .* diff(snapshots, differences), nfft)`, with each cell where `axes` says it is.
#[derive(Clone, Debug)]
pub(crate) struct DopplerTransform {
    pub axes: Axes,
    /// The rows that are transformed. The matrix has `differences` more.
    pub rows: usize,
    pub differences: usize,
    pub weights: Option<Vec<f64>>,
    pub fft: FftChoice,
}

impl DopplerTransform {
    /// Adds the step from `snapshots` to the map.
    pub fn add_to(&self, graph: &mut Graph, snapshots: Slot) -> Result<Slot> {
        let (transform, precision, axes) = (self.clone(), graph.precision, self.axes);
        checked_bytes(&[axes.nfft, axes.columns], precision.complex().size())?;
        let step = Step::with_function(
            &[snapshots],
            self.layout(graph, snapshots),
            move |device, function| transform.stage(function, precision, device),
        );
        graph.add(step.points(axes.nfft * axes.columns))
    }

    /// Of the map that it makes of `snapshots`.
    pub fn layout(&self, graph: &Graph, snapshots: Slot) -> Layout {
        let Axes { rows, columns, .. } = self.axes;
        Layout { storage: self.axes.storage(), ..graph.output(&[snapshots], [rows, columns]) }
    }

    pub fn stage(
        &self,
        function: CellFunction,
        precision: Precision,
        device: &Device,
    ) -> Result<(Box<dyn Stage>, FftEngine)> {
        self.columns(function, precision)?.stage(device, self.fft)
    }

    pub fn columns(&self, function: CellFunction, precision: Precision) -> Result<Columns> {
        let Self { axes, rows, differences, .. } = *self;
        if function.above.is_some_and(f64::is_nan) {
            return Err(Error::invalid("the threshold of a mask is NaN"));
        }
        let weights = self.weights.as_ref().map(|weights| collected(weights.iter().copied()));
        Ok(Columns {
            source: ColumnSource::Matrix { first_column: axes.first_column(), differences },
            weights: weights.transpose()?,
            first_bin: axes.first_row(),
            bins: axes.rows,
            function,
            ..Columns::plain(rows, axes.columns, axes.nfft, precision)
        })
    }
}
