//! A job's report, for people or as JSON.

use std::fmt;
use std::path::PathBuf;

use ambfunc::Result;
use ambfunc::pipeline::{Findings, Frames, MapInfo, Peak, Report};
use serde::Serialize;

use crate::Outcome;
use crate::flags::JsonFlag;
use crate::flags::stored_map::UnitChoice;
use crate::output::print;

/// More files than this are counted, and not listed.
const MOST_LISTED: usize = 6;

#[derive(Serialize)]
pub struct JobSummary {
    #[serde(flatten)]
    report: Report,
    #[serde(flatten)]
    sizes: Option<Sizes>,
    #[serde(flatten)]
    unit: Option<UnitChoice>,
    /// A radar's, as flags of `caf`.
    #[serde(skip_serializing_if = "Option::is_none")]
    choices: Option<String>,
    /// What a column of the map is called, and whether its rows have bins.
    #[serde(skip)]
    cell_names: (&'static str, bool),
    #[serde(skip)]
    written: Vec<PathBuf>,
}

/// Of the map that a job made.
#[derive(Serialize)]
struct Sizes {
    nblock: Option<usize>,
    block_len: Option<usize>,
    ncell: Option<usize>,
    nfft: Option<usize>,
    sample_rate: Option<f64>,
    /// In hertz and in metres.
    #[serde(skip)]
    cell: Option<[f64; 2]>,
    #[serde(skip)]
    seconds: Option<f64>,
    #[serde(skip)]
    takes_every_frame: bool,
}

impl JobSummary {
    /// `info` describes the map, if the job made one.
    pub fn new(report: Report, info: Option<&MapInfo>, written: Vec<PathBuf>) -> Self {
        Self::spelled(report, info, written, crate::flags::spell)
    }

    /// For a subcommand that has names of its own for some settings.
    pub fn spelled(
        mut report: Report,
        info: Option<&MapInfo>,
        written: Vec<PathBuf>,
        spell: fn(&str, Option<&str>) -> String,
    ) -> Self {
        for warning in &mut report.warnings {
            warning.message = warning.spelled(spell);
        }
        let has = |name| info.iter().flat_map(|info| info.vectors()).any(|(own, _)| own == name);
        let cell_names = (if has("range_bin") { "range bin" } else { "lag" }, has("doppler_bin"));
        Self { report, sizes: info.map(Sizes::of), unit: None, choices: None, cell_names, written }
    }

    /// For a job that read a stored map.
    pub fn with_unit(self, unit: UnitChoice) -> Self {
        Self { unit: Some(unit), ..self }
    }

    pub fn with_choices(self, choices: Option<String>) -> Self {
        Self { choices, ..self }
    }

    /// Prints the warnings that no frame has shown, and then the summary.
    pub fn print(&self, json: &JsonFlag) -> Result<Outcome> {
        self.report.undelivered_warnings().iter().for_each(print::warning);
        print::summary(self, json)?;
        let has_failed = self.report.check.is_some_and(|check| !check.passed);
        Ok(if has_failed { Outcome::Mismatch } else { Outcome::Done })
    }
}

/// A direct signal and its clutter are usually tens of dB over the noise.
const LITTLE_CANCELLED_DB: f64 = 1.0;

impl fmt::Display for JobSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { report, sizes, unit, cell_names, written, .. } = self;
        let shape = print::shape(&report.shape);
        write!(f, "result     {shape} in {} precision on {}", report.precision, report.device)?;
        if let Some(engine) = report.fft {
            write!(f, ", columns by {engine}")?;
        }
        writeln!(f)?;
        if let Some(unit) = unit {
            writeln!(f, "values     {unit}")?;
        }
        if let Some(sizes) = sizes {
            writeln!(f, "sizes      {sizes}")?;
        }
        if let Some(offset) = report.offset {
            let sign = "positive when the surveillance signal is later";
            writeln!(f, "offset     {offset} samples, {sign}")?;
        }
        write_findings(f, &report.findings)?;
        if let Some(db) = report.cancelled_db {
            let cause =
                ": the antenna hardly hears the transmitter, or the channels are out of step";
            writeln!(
                f,
                "cancelled  {db:.1} dB{}",
                if db < LITTLE_CANCELLED_DB { cause } else { "" }
            )?;
        }
        if let Some(db) = report.noise_db {
            writeln!(f, "noise      {db:.1} dB")?;
        }
        if let Some(peak) = &report.peak {
            writeln!(
                f,
                "peak       {}",
                cell(
                    peak,
                    *cell_names,
                    report.shape.len() > 2 + usize::from(peak.channel.is_some())
                )
            )?;
        }
        if let Some(count) = report.detections {
            writeln!(f, "detections {count}")?;
        }
        if let Some(check) = report.check {
            writeln!(f, "check      {check}")?;
        }
        if let Some(unused @ 1..) = report.unused_samples {
            let way = match sizes.as_ref().and_then(Sizes::frame_len) {
                _ if sizes.as_ref().is_some_and(|sizes| sizes.takes_every_frame) => {
                    "they do not fill a frame"
                }
                Some(len) if unused < len as u64 => "another --nblock or --block-len takes them in",
                _ => "--frames all processes every frame",
            };
            writeln!(f, "unused     {unused} samples at the end: {way}")?;
        }
        let names: Vec<_> = written.iter().map(|path| path.display().to_string()).collect();
        match &names[..] {
            [first, .., last] if names.len() > MOST_LISTED => {
                write!(f, "wrote      {} files, {first} to {last}", names.len())
            }
            [] => write!(f, "wrote      no file"),
            _ => write!(f, "wrote      {}", names.join(", ")),
        }
    }
}

/// The verdict on a recording: a line for each kind of fault that was looked for.
fn write_findings(f: &mut fmt::Formatter<'_>, findings: &Findings) -> fmt::Result {
    /// Beside a strong direct signal, clipping from this share on raises the noise.
    const MUCH_CLIPPING: f64 = 0.001;

    if let Some(share) = findings.clipped {
        let advice = if share > MUCH_CLIPPING { ": lower the receiver's gain" } else { "" };
        writeln!(f, "clipped    {:.2}% of the samples{advice}", 100.0 * share)?;
    }
    // Adding 0 drops the sign of a negative zero.
    let rounded = findings.tuner_offset_hz.map(|hertz| (100.0 * hertz).round() / 100.0 + 0.0);
    let offset = rounded.map(|hertz| format!("{hertz:+.2} Hz apart"));
    let noise = findings.phase_noise_deg.map(|degrees| format!("{degrees:.1}° of phase noise"));
    let tuners: Vec<_> = offset.into_iter().chain(noise).collect();
    if !tuners.is_empty() {
        writeln!(f, "tuners     {}", tuners.join(", "))?;
    }
    if let (Some(blanked), Some(notched)) = (findings.blanked, findings.notched) {
        let [blanked, notched] = [blanked, notched].map(|share| 100.0 * share);
        writeln!(f, "excised    {blanked:.1}% of the time, {notched:.1}% of the band")?;
    }
    Ok(())
}

impl Sizes {
    fn of(info: &MapInfo) -> Self {
        let MapInfo { ref settings, sample_rate, .. } = *info;
        Self {
            nblock: settings.nblock,
            block_len: settings.block_len.given(),
            ncell: settings.ncell,
            nfft: settings.nfft.given(),
            sample_rate,
            cell: cell_size(info),
            seconds: frame_seconds(info),
            takes_every_frame: settings.frames == Some(Frames::All),
        }
    }

    fn frame_len(&self) -> Option<usize> {
        Some(self.nblock? * self.block_len?)
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nblock, block_len, ncell, nfft, .. } = *self;
        let named = [("Nblock", nblock), ("L", block_len), ("Ncell", ncell), ("nfft", nfft)];
        let known = named.into_iter().filter_map(|(name, size)| Some(format!("{name} {}", size?)));
        f.write_str(&known.collect::<Vec<_>>().join(", "))?;
        if let Some([hertz, metres]) = self.cell {
            write!(f, ": cells of {hertz:.3} Hz by {metres:.3} m")?;
        }
        if let Some(seconds) = self.seconds {
            write!(f, ", frames of {seconds:.4} s")?;
        }
        Ok(())
    }
}

fn frame_seconds(info @ MapInfo { settings, sample_rate, .. }: &MapInfo) -> Option<f64> {
    // Pulses with no rate have no times.
    info.time_s(0)?;
    let blocks = settings.nblock? as f64;
    match settings.prf {
        Some(prf) => Some(blocks / prf),
        None => Some(blocks * settings.block_len.given()? as f64 / (*sample_rate)?),
    }
}

/// From one cell to the next, in hertz and in metres.
fn cell_size(info: &MapInfo) -> Option<[f64; 2]> {
    let vectors = info.vectors();
    let step = |name| {
        let (_, values) = vectors.iter().find(|(known, _)| *known == name)?;
        // One pair of neighbours may lie across a shifted axis' seam.
        values.windows(2).into_iter().map(|pair| (pair[1] - pair[0]).abs()).reduce(f64::min)
    };
    Some([step("doppler_hz")?, step("range_m")?])
}

fn cell(peak: &Peak, (lag_name, has_bins): (&str, bool), has_pages: bool) -> String {
    let Peak { row, col, frame, bin, lag, db, .. } = *peak;
    let mut place = format!("row {row}, column {col}");
    let mut in_matlab = format!("{},{}", row + 1, col + 1);
    if let Some(channel) = peak.channel {
        place += &format!(" of channel {channel}");
        in_matlab += &format!(",{}", channel + 1);
    }
    if has_pages {
        place += &format!(" of frame {frame}");
        in_matlab += &format!(",{}", frame + 1);
    }
    let mut text = format!("{place}, MATLAB's ({in_matlab}): {lag_name} {lag}");
    if has_bins {
        text += &format!(", bin {bin:+}");
    }
    if let (Some(range), Some(doppler)) = (peak.range_m, peak.doppler_hz) {
        let is_near = range != 0.0 && range.abs() < 1e3;
        let range =
            if is_near { format!("{range:.2} m") } else { format!("{:.3} km", range / 1e3) };
        text += &format!(", {range}, {doppler:+.1} Hz");
    }
    format!("{text}, {db:.1} dB")
}
