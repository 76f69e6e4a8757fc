//! Makes a scene's samples, in memory that does not grow with its length.

use num_complex::Complex32;

use super::antennas::random_bearing;
use super::echo::Motion;
use super::passive::Part;
use super::receiver::Receiver;
use super::station::{Layout, Station};
use super::wind::SwayingPath;
use super::{Scene, Wind};
use crate::base::error::Result;

/// Gives a [`Scene`]'s samples a chunk at a time. [`Scene::simulate`] makes it.
pub struct Simulation {
    /// How many samples of each channel are still to come.
    remaining: u64,
    /// The index of the next chunk's first sample of the waves.
    position: u64,
    chunk_len: usize,
    station: Station,
    neighbour: Option<Station>,
    /// Each with its bearing.
    echoes: Vec<(Motion, f64)>,
    wind: Vec<(SwayingPath, f64)>,
    receivers: Vec<Receiver>,
    /// The latest samples of each channel.
    chunks: Vec<Vec<Complex32>>,
}

impl Simulation {
    pub(super) fn new(scene: &Scene) -> Result<Self> {
        let waves = &scene.at_rate_of_waves();
        let layout = Layout::of(waves);
        let paths = |wind: Wind| {
            wind.paths(waves.sample_rate, waves.clutter_lags, waves.random(Part::Wind))
        };
        let mut bearings = waves.random(Part::WindBearings);
        let wind = waves.wind.into_iter().flat_map(paths);
        let echoes = waves.targets.iter().map(|echo| (Motion::new(echo, waves), echo.bearing_deg));
        Ok(Self {
            remaining: scene.samples,
            position: 0,
            chunk_len: layout.chunk,
            station: Station::wanted(waves, layout),
            neighbour: waves
                .neighbour
                .map(|neighbour| Station::neighbour(waves, neighbour, layout)),
            echoes: echoes.collect(),
            wind: wind.map(|path| (path, random_bearing(&mut bearings))).collect(),
            receivers: Receiver::all(scene)?,
            chunks: vec![Vec::new(); scene.channel_count()],
        })
    }

    /// The next samples of each channel, or `None` after the last. The reference comes first, and
    /// all channels have the same length.
    pub fn next_chunk(&mut self) -> Option<&[Vec<Complex32>]> {
        if self.remaining == 0 {
            return None;
        }
        for chunk in &mut self.chunks {
            chunk.clear();
            // Adding to -0 keeps the sign of a first term that is zero.
            chunk.resize(self.chunk_len, -Complex32::ZERO);
        }
        let position = self.position;
        let (reference, surveillance) = self.chunks.split_first_mut()?;
        for station in std::iter::once(&mut self.station).chain(&mut self.neighbour) {
            station.add_next_chunk(reference, surveillance);
        }
        for (echo, bearing) in &self.echoes {
            let lag = |sample| echo.lag(sample);
            self.station.add_path(position, lag, echo.gains_from(position), *bearing, surveillance);
        }
        for (path, bearing) in &self.wind {
            let gains = path.gains_from(position);
            self.station.add_path(position, |_| path.lag, gains, *bearing, surveillance);
        }
        self.position += self.chunk_len as u64;

        for (receiver, chunk) in self.receivers.iter_mut().zip(&mut self.chunks) {
            receiver.record(chunk);
            chunk.truncate(usize::try_from(self.remaining).unwrap_or(usize::MAX));
        }
        self.remaining -= self.chunks[0].len() as u64;
        Some(&self.chunks)
    }
}
