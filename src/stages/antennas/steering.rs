//! Weighted sums of the channels: the angle transform, and beams towards any bearings.
//!
//! Arrays are small, so a table of weights is as fast as an FFT, and takes in the calibration.

use std::f64::consts::TAU;
use std::sync::Arc;

use ndarray::Array2;
use num_complex::Complex64;

use super::Antennas;
use crate::array::{AnyOutput, Input};
use crate::base::error::{Error, Result};
use crate::base::setting_name::ANGLES;
use crate::base::values::CellFunction;
use crate::chain::{Graph, Layout, Slot, Step};
use crate::device::stage::Stage;
use crate::dsp::{ChannelPasses, Constant, channel_passes};

/// About this many products cost the CPU as much as transforming one point.
const PRODUCTS_FOR_A_POINT: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Steering {
    antennas: Antennas,
    /// A column for each output. Channels past the last row are left out.
    weights: Arc<Array2<Complex64>>,
}

impl Steering {
    /// `fftshift(fft(map .* calibration, angles, 3), 3)`, which cuts a longer array.
    pub fn transform(antennas: &Antennas, angles: usize) -> Result<Self> {
        if angles == 0 || antennas.count() == 0 {
            return Err(Error::invalid(format!("{ANGLES} and the channels must be at least 1")));
        }
        antennas.require_room(angles)?;
        let shape = (antennas.count().min(angles), angles);
        let weights = Array2::from_shape_fn(shape, |(channel, page)| {
            let bin = page + angles.div_ceil(2);
            let turns = (bin * channel % angles) as f64 / angles as f64;
            antennas.calibration[channel] * Complex64::cis(-TAU * turns)
        });
        Ok(Self { antennas: antennas.clone(), weights: weights.into() })
    }

    /// A beam towards each of the `bearings`, in radians, from channels that are calibrated.
    pub(super) fn beams(antennas: &Antennas, bearings: &[f64]) -> Result<Self> {
        antennas.require_room(bearings.len())?;
        let weights = bearings.iter().flat_map(|&bearing| antennas.weights_towards(bearing));
        let shape = (bearings.len(), antennas.count());
        let weights = Array2::from_shape_vec(shape, weights.collect()).expect("each has its row");
        Ok(Self { antennas: antennas.clone(), weights: weights.reversed_axes().into() })
    }

    /// Adds the step from the antennas' `maps` to one map for each direction.
    pub fn add_to(&self, graph: &mut Graph, maps: Slot) -> Result<Slot> {
        let (read, precision) = (graph.layout(maps), graph.precision);
        self.antennas.require_channels(read.channels)?;
        let (weights, (used, directions)) = (self.weights.clone(), self.weights.dim());
        let layout = Layout { element: precision.complex(), channels: directions, ..read };
        let step = Step::with_function(&[maps], layout, move |device, function| {
            let weight = |channel, direction| weights[(channel, direction)];
            let weights = Constant::matrix([used, directions], precision, device, &weight)?;
            let passes = channel_passes(device, precision)?;
            Ok((Box::new(Combination { weights, function, passes }), None))
        });
        let products = (read.shape[0] * read.shape[1]).saturating_mul(directions);
        graph.add(step.points(products / PRODUCTS_FOR_A_POINT))
    }
}

struct Combination {
    weights: Constant,
    function: CellFunction,
    passes: Box<dyn ChannelPasses>,
}

impl Stage for Combination {
    fn run(&mut self, maps: &[Input<'_>], output: AnyOutput<'_>) -> Result<()> {
        self.passes.combine(maps[0], self.weights.cells(), self.function, output)
    }
}
