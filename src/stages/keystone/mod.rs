//! The Doppler transform of echoes that cross range cells within a frame.
//!
//! An echo's Doppler shift at `g` hertz from the carrier is `1 + g/carrier` times that at the
//! carrier. So the snapshots are transformed along their lags, each bin gets a Doppler transform
//! with its own scale, and the result is transformed back.

mod stage;

use crate::array::{Precision, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CARRIER, KEYSTONE, SHIFT};
use crate::chain::{Graph, Slot, Step};
use crate::stages::doppler::DopplerTransform;
use crate::{Axes, Shift};

/// Lags beyond an echo's range walk, for the tails of a delay that lies between two samples.
const TAIL_LAGS: usize = 16;

/// A Doppler `transform` that puts each echo at its range in the middle of the frame.
#[derive(Clone, Debug)]
pub(crate) struct Keystone {
    pub transform: DopplerTransform,
    /// The sample rate over the carrier.
    band_share: f64,
    /// The snapshots have this many more lags than the map, on each side.
    pub margin: usize,
    /// The length of the transform along the lags.
    pub bins: usize,
}

/// How many lags an echo at the map's edge crosses in these `rows` of snapshots.
pub(crate) fn longest_walk(axes: &Axes, rows: usize, band_share: f64) -> f64 {
    (axes.rows / 2) as f64 / axes.nfft as f64 * rows as f64 * band_share
}

impl Keystone {
    pub fn new(transform: DopplerTransform, sample_rate: f64, carrier: f64) -> Result<Self> {
        let axes = transform.axes;
        if !(sample_rate > 0.0 && (sample_rate.next_up()..).contains(&carrier)) {
            return Err(Error::invalid(format!(
                "{KEYSTONE} needs the centre frequency, which is above the sample rate: \
                 give it as {CARRIER}"
            )));
        }
        if axes.shift == Shift::All {
            let way_out = SHIFT.set_to("doppler");
            return Err(Error::invalid(format!(
                "{KEYSTONE} needs the lags in order: use {way_out}"
            )));
        }
        let band_share = sample_rate / carrier;
        let walk = longest_walk(&axes, transform.rows, band_share);
        let margin = (walk / 2.0).ceil() as usize + TAIL_LAGS;
        let bins = smooth_len(axes.columns + 2 * margin);
        checked_bytes(&[transform.rows + axes.rows, bins], Precision::Double.complex().size())?;
        Ok(Self { transform, band_share, margin, bins })
    }

    /// The row that time is counted from.
    pub fn middle(&self) -> usize {
        self.transform.rows / 2
    }

    /// `g/carrier` for a bin of the transform along the lags.
    pub fn stretch(&self, bin: usize) -> f64 {
        let signed = bin as f64 - if 2 * bin >= self.bins { self.bins as f64 } else { 0.0 };
        signed / self.bins as f64 * self.band_share
    }

    /// Adds the step from `snapshots`, which have the margins, to the map.
    pub fn add_to(&self, graph: &mut Graph, snapshots: Slot) -> Result<Slot> {
        let (keystone, precision) = (self.clone(), graph.precision);
        let layout = self.transform.layout(graph, snapshots);
        let step = Step::with_function(&[snapshots], layout, move |device, function| {
            stage::plan(&keystone, function, precision, device)
        });
        graph.add(step.points(6 * (self.transform.rows + self.transform.axes.rows) * self.bins))
    }
}

/// The least of 4, 5, 6 or 7 times a power of two that is `len` or more.
fn smooth_len(len: usize) -> usize {
    len.next_multiple_of(len.next_power_of_two() / 8)
}
