//! The lists of detections and of tracks, as CSV.

use ambfunc::Result;
use ambfunc::io::output::LineWriter;
use ambfunc::pipeline::{Column, MapInfo, Target};
use ambfunc::tracking::Track;

pub struct Table {
    pub lines: LineWriter,
    columns: Vec<&'static Column>,
    has_header: bool,
}

impl Table {
    pub fn new(lines: LineWriter, info: &MapInfo) -> Self {
        Self { lines, columns: info.target_columns().collect(), has_header: false }
    }

    /// The header goes out with the first frame, even an empty one.
    pub fn add(&mut self, targets: &[Target]) -> Result<()> {
        let mut text = String::new();
        if !std::mem::replace(&mut self.has_header, true) {
            text = self.line(|column| column.name.into());
        }
        for target in targets {
            text += &self.line(|&Column { decimals, of, .. }| {
                of(target).map_or(String::new(), |figure| format!("{figure:.decimals$}"))
            });
        }
        self.lines.write(&text)
    }

    fn line(&self, cell: impl Fn(&Column) -> String) -> String {
        self.columns.iter().copied().map(cell).collect::<Vec<_>>().join(",") + "\n"
    }
}

pub struct TrackTable {
    pub lines: LineWriter,
    /// It goes out with the first frame.
    header: &'static str,
}

impl TrackTable {
    pub fn new(lines: LineWriter) -> Self {
        Self { lines, header: "frame,track,time_s,range_m,doppler_hz,range_rate_mps,seen\n" }
    }

    pub fn add(&mut self, tracks: &[Track]) -> Result<()> {
        let line = |&Track {
                        frame,
                        track,
                        time_s,
                        range_m,
                        doppler_hz,
                        range_rate_mps,
                        seen,
                        ..
                    }| {
            let (hertz, seen) = (doppler_hz.unwrap_or(f64::NAN), u8::from(seen));
            format!(
                "{frame},{track},{time_s:.6},{range_m:.3},{hertz:.4},{range_rate_mps:.3},{seen}\n"
            )
        };
        let header = std::mem::take(&mut self.header).to_owned();
        self.lines.write(&tracks.iter().map(line).fold(header, |text, line| text + &line))
    }
}
