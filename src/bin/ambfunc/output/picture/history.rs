//! Every detection of a run in one picture, coloured by time, so that tracks show.

use std::ops::Range;
use std::path::Path;

use ambfunc::io::output::{OutputSet, StagedFile};
use ambfunc::ndarray::Array2;
use ambfunc::pipeline::{MapInfo, Target};
use ambfunc::tracking::Track;
use ambfunc::{Error, ErrorKind, Result};

use super::axis::{AxisUnit, Scale};
use super::canvas::{Canvas, Colour};
use super::figure::{XS, YS, axes, colour_bar, title, x_of, y_of};
use super::write_png;

/// The pixels from a dot's middle to its edge.
const RADIUS: i32 = 2;

/// The picture in the making. Its memory does not grow with the detections.
pub struct History {
    file: StagedFile,
    /// The ranges and the Doppler shifts at the picture's edges.
    metres: [f64; 2],
    hertz: [f64; 2],
    /// The time of the last detection at each pixel within the axes, by x and y, or NaN.
    latest: Array2<f64>,
    /// Whether a track has passed each of those pixels.
    is_tracked: Array2<bool>,
    /// The times of the first detection and of the last.
    seconds: Option<[f64; 2]>,
}

impl History {
    /// Finds out at once whether `path` can be written.
    pub fn create(path: impl AsRef<Path>, info: &MapInfo) -> Result<Self> {
        let path = path.as_ref();
        let refusal = |message| Error::new(ErrorKind::InvalidInput, message).about(path.display());
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("png")) {
            return Err(refusal("the name of a history must end in .png"));
        }
        let (Some(metres), Some(hertz)) = (edges(info, "range_m"), edges(info, "doppler_hz"))
        else {
            return Err(refusal("a history needs the sample rate: give --sample-rate"));
        };
        let latest = Array2::from_elem((XS.len(), YS.len()), f64::NAN);
        let is_tracked = latest.mapv(|_| false);
        Ok(Self {
            file: StagedFile::create(path)?,
            metres,
            hertz,
            latest,
            is_tracked,
            seconds: None,
        })
    }

    pub fn add(&mut self, targets: &[Target]) {
        for target in targets {
            if let Target { range_m: Some(m), doppler_hz: Some(hz), time_s: Some(s), .. } = *target
            {
                self.add_dot(m, hz, s);
            }
        }
    }

    pub fn add_tracks(&mut self, tracks: &[Track]) {
        for &Track { range_m, doppler_hz, .. } in tracks {
            let Some(pixel) = doppler_hz.map(|hertz| self.pixel(range_m, hertz)) else { continue };
            self.is_tracked[pixel] = true;
        }
    }

    fn pixel(&self, range_m: f64, doppler_hz: f64) -> [usize; 2] {
        let along = |value: f64, [low, high]: [f64; 2]| (value - low) / (high - low);
        let x = x_of(along(range_m, self.metres)) - XS.start;
        let y = y_of(along(doppler_hz, self.hertz)) - YS.start;
        [x as usize, y as usize]
    }

    fn add_dot(&mut self, range_m: f64, doppler_hz: f64, time_s: f64) {
        let pixel = self.pixel(range_m, doppler_hz);
        let latest = &mut self.latest[pixel];
        *latest = latest.max(time_s);
        let [first, last] = self.seconds.unwrap_or([time_s; 2]);
        self.seconds = Some([first.min(time_s), last.max(time_s)]);
    }

    /// Draws the picture, which then only waits to be committed. Later dots cover earlier ones.
    pub fn finish(mut self, heading: &str) -> Result<OutputSet> {
        let [first, last] = self.seconds.unwrap_or_default();
        let span = if last > first { last - first } else { 1.0 };
        let mut dots: Vec<_> = self.latest.indexed_iter().filter(|dot| !dot.1.is_nan()).collect();
        dots.sort_by(|a, b| a.1.total_cmp(b.1));

        let mut canvas = Canvas::new();
        // Both ends of the scale show on grey.
        canvas.fill(XS, YS, Colour::FAINT);
        for ((x, y), time_s) in dots {
            let around = |pixel: usize, within: Range<i32>| {
                let middle = within.start + pixel as i32;
                (middle - RADIUS).max(within.start)..(middle + RADIUS + 1).min(within.end)
            };
            canvas.fill(around(x, XS), around(y, YS), Colour::shade((time_s - first) / span));
        }
        for ((x, y), _) in self.is_tracked.indexed_iter().filter(|(_, is_tracked)| **is_tracked) {
            let [x, y] = [XS.start + x as i32, YS.start + y as i32];
            canvas.fill(x..x + 2, y..y + 2, Colour::MARK);
        }
        let across = Scale::new("Range", AxisUnit::Metres, self.metres);
        axes(&mut canvas, &across, &Scale::new("Doppler", AxisUnit::Hertz, self.hertz));
        colour_bar(&mut canvas, &Scale::new("Time (s)", AxisUnit::Plain, [first, first + span]));
        title(&mut canvas, heading);
        write_png(&mut self.file, &canvas)?;
        Ok(self.file.finish())
    }
}

/// The outer edges of the cells of one of the map's vectors.
fn edges(info: &MapInfo, name: &str) -> Option<[f64; 2]> {
    let (_, values) = info.vectors().into_iter().find(|(known, _)| *known == name)?;
    let low = values.iter().copied().reduce(f64::min)?;
    let high = values.iter().copied().reduce(f64::max)?;
    let step = if high > low { (high - low) / (values.len() - 1) as f64 } else { 1.0 };
    Some([low - step / 2.0, high + step / 2.0])
}
