//! The bearing of each detection, from its cell in every channel.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::scan::Scan;
use super::{Antennas, wrong_count};
use crate::array::{Input, Precision, reserve};
use crate::base::axes::Axes;
use crate::base::detection::Detection;
use crate::base::error::Result;
use crate::chain::{Graph, ListStage, Slot, Step};
use crate::device::Device;
use crate::dsp::{ChannelPasses, channel_passes};

/// A target counts as aliased in Doppler only if that makes it a plane wave this well, and this
/// many times better. Neither noise nor a second echo in the cell is then likely to be the cause.
const LEAST_FIT_OF_AN_ALIAS: f64 = 0.9;
const LEAST_GAIN_OF_AN_ALIAS: f64 = 1.15;
/// Channels are brought to the host in lots of about this many cells.
const GATHERED_CELLS: usize = 1 << 16;

/// The step as plain data.
#[derive(Clone, Debug)]
pub(crate) struct Bearings {
    pub antennas: Antennas,
    /// Of the maps, as they are stored.
    pub axes: Axes,
    /// How many take turns within each pulse's interval. Channel `rx + nrx·tx` is that of `tx`.
    pub transmitters: usize,
}

impl Bearings {
    /// Adds the step that sets the bearing of each listed detection.
    ///
    /// A detection's `frame` is a frame of the complex `maps`. If that has several pages for each
    /// antenna, their beams' powers are summed.
    pub fn add_to(&self, graph: &mut Graph, maps: Slot) -> Result<()> {
        let (channels, antennas) = (graph.layout(maps).channels, self.antennas.count());
        if !channels.is_multiple_of(antennas) {
            return Err(wrong_count(antennas, channels));
        }
        assert!(antennas.is_multiple_of(self.transmitters), "each has as many receivers");
        let (bearings, scan) = (self.clone(), Scan::new(&self.antennas)?);
        let step = Step::on_list(&[maps], move |device| {
            let cells = DetectedCells::new(channels, device)?;
            Ok(Box::new(Estimator { bearings: bearings.clone(), scan: scan.clone(), cells }))
        });
        graph.add(step).map(drop)
    }

    /// The bearing of a detection with these `cells`, which are changed.
    fn estimate(&self, found: &Detection, cells: &mut [Complex64], scan: &mut Scan) -> Option<f64> {
        let factors = self.antennas.calibration.iter().cycle();
        cells.iter_mut().zip(factors).for_each(|(cell, factor)| *cell *= factor);
        let bin = self.axes.bin(found.row) as f64 + found.row_offset;
        self.remove_motion((bin / self.axes.nfft as f64 + 0.5).rem_euclid(1.0) - 0.5, cells);
        let mut best = scan.peak(cells)?;

        // A target past the map's Doppler span gains whole turns more in a pulse's interval. The
        // map cannot show those, but they leave steps between the transmitters.
        let mut least_fit = LEAST_FIT_OF_AN_ALIAS.max(LEAST_GAIN_OF_AN_ALIAS * best.fit);
        for _ in 1..self.transmitters {
            if least_fit > 1.0 {
                break;
            }
            self.remove_motion(1.0, cells);
            if let Some(alias) = scan.peak(cells).filter(|alias| alias.fit > least_fit) {
                (best, least_fit) = (alias, alias.fit);
            }
        }
        Some(best.bearing_deg)
    }

    /// Removes the phase between the transmitters of a target that gains so many `turns` from one
    /// pulse to the next.
    fn remove_motion(&self, turns: f64, cells: &mut [Complex64]) {
        let receivers = self.antennas.count() / self.transmitters;
        let transmitters = (0..self.transmitters).cycle();
        for (cells, transmitter) in cells.chunks_exact_mut(receivers).zip(transmitters) {
            let delay = transmitter as f64 / self.transmitters as f64;
            let factor = Complex64::cis(-TAU * turns * delay);
            cells.iter_mut().for_each(|cell| *cell *= factor);
        }
    }
}

struct Estimator {
    bearings: Bearings,
    scan: Scan,
    cells: DetectedCells,
}

impl ListStage for Estimator {
    fn run(&mut self, maps: &[Input<'_>], detections: &mut Vec<Detection>) -> Result<()> {
        let place = |found: &Detection| [found.row, found.col, found.frame];
        self.cells.for_each(maps[0], detections, place, |detection, cells| {
            detection.bearing_deg = self.bearings.estimate(detection, cells, &mut self.scan);
            Ok(())
        })
    }
}

/// Brings every channel of each detection's cell to the host, and nothing else of the maps.
pub(super) struct DetectedCells {
    channels: usize,
    passes: Box<dyn ChannelPasses>,
    places: Vec<[usize; 3]>,
    cells: Vec<Complex64>,
}

impl DetectedCells {
    pub fn new(channels: usize, device: &Device) -> Result<Self> {
        let passes = channel_passes(device, Precision::Double)?;
        Ok(Self { channels, passes, places: Vec::new(), cells: Vec::new() })
    }

    /// Does `work` on each detection in turn. `place` gives its row, column and frame in `maps`.
    pub fn for_each(
        &mut self,
        maps: Input<'_>,
        detections: &mut [Detection],
        place: impl Fn(&Detection) -> [usize; 3],
        mut work: impl FnMut(&mut Detection, &mut [Complex64]) -> Result<()>,
    ) -> Result<()> {
        let Self { channels, ref mut passes, ref mut places, ref mut cells } = *self;
        for lot in detections.chunks_mut(GATHERED_CELLS.div_ceil(channels)) {
            places.clear();
            places.extend(lot.iter().map(&place));
            cells.clear();
            reserve(cells, channels * lot.len())?;
            cells.resize(channels * lot.len(), Complex64::ZERO);
            passes.gather(maps, channels, places, cells)?;
            for (detection, cells) in lot.iter_mut().zip(cells.chunks_exact_mut(channels)) {
                work(detection, cells)?;
            }
        }
        Ok(())
    }
}
