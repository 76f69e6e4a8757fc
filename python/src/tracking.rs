//! The tracker by itself.

use ambfunc::tracking::{self, Hit, Track};
use pyo3::prelude::*;

use crate::work::released;

/// The fields of a [`Track`], in order.
pub type TrackRow = (u64, u64, f64, f64, f64, f64, bool);

pub fn track_rows(tracks: &[Track]) -> Vec<TrackRow> {
    let row =
        |&Track { frame, track, time_s, range_m, doppler_hz, range_rate_mps, seen, .. }| {
            (frame, track, time_s, range_m, doppler_hz.unwrap_or(f64::NAN), range_rate_mps, seen)
        };
    tracks.iter().map(row).collect()
}

#[pyclass(module = "ambfunc._native")]
pub struct Tracker(tracking::Tracker);

#[pymethods]
impl Tracker {
    #[new]
    fn new(
        py: Python<'_>,
        errors: (f64, f64),
        agility: (f64, f64),
        frame_s: Option<f64>,
    ) -> PyResult<Self> {
        released(py, || {
            let tracker = tracking::Tracker::new(errors.0, errors.1)?;
            let tracker = tracker.agility(agility.0, agility.1)?;
            frame_s.into_iter().try_fold(tracker, tracking::Tracker::frame_length).map(Self)
        })
    }

    fn update(
        &mut self,
        py: Python<'_>,
        time_s: f64,
        hits: Vec<(f64, f64)>,
    ) -> PyResult<Vec<TrackRow>> {
        let hits: Vec<_> = hits.into_iter().map(|(range, rate)| Hit::new(range, rate)).collect();
        released(py, || Ok(track_rows(&self.0.update(time_s, &hits)?)))
    }
}
