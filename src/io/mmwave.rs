//! The .cfg of Texas Instruments' mmWave SDK: the commands that set up a radar, one on each line.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::SampleFormat;
use super::name::expand_home;
use super::recordings::has_raw_ending;
use crate::base::error::{Error, Result};
use crate::base::setting_name::FORMAT;

/// The chip's memory holds no more chirps.
const MAX_CHIRPS: usize = 512;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The waveform and the layout of a capture, as a .cfg of the mmWave SDK sets them.
///
/// ```
/// let config: ambfunc::io::MmwaveConfig = "
///     channelCfg 15 5 0
///     profileCfg 0 77 7 6 57 0 0 70 1 256 5120 0 0 30
///     chirpCfg 0 0 0 0 0 0 0 1
///     chirpCfg 1 1 0 0 0 0 0 4
///     frameCfg 0 1 16 0 100 1 0"
///     .parse()?;
/// let (_, axes) = config.layout(None)?;
/// assert_eq!(axes, [("samples", 256), ("rx", 4), ("tx", 2), ("chirps", 16)]);
/// assert_eq!((config.sample_rate, config.frame_rate), (5.12e6, 10.0));
/// # Ok::<(), ambfunc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MmwaveConfig {
    /// The samples of one chirp at one receiver.
    pub samples: usize,
    /// The chirps of each transmitter in a frame.
    pub chirps: usize,
    /// The receivers that are on, counted from 0.
    pub rx: Vec<usize>,
    /// For each chirp of a loop, the transmitters that send it: bit n stands for transmitter n.
    pub tx: Vec<u32>,
    /// The number of frames, or `None` if the radar runs until it is stopped.
    pub frames: Option<u64>,
    /// Whether the samples are complex.
    pub is_complex: bool,
    /// Whether Q comes before I, so that the parts of each sample have to be exchanged.
    pub is_q_first: bool,
    /// Whether the receivers take turns sample by sample, rather than chirp by chirp.
    pub is_interleaved: bool,
    /// Samples a second.
    pub sample_rate: f64,
    /// In hertz a second.
    pub sweep_slope: f64,
    /// The frequency in hertz at the middle of the sampled part of the sweep. It turns Doppler
    /// into speed.
    pub carrier: f64,
    /// The chirps a second of each transmitter, which is the PRF.
    pub chirp_rate: f64,
    /// Frames a second.
    pub frame_rate: f64,
}

impl MmwaveConfig {
    /// Reads a .cfg. An error names the file, the line and the cause.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = expand_home(path.as_ref());
        let read = || {
            let mut bytes = Vec::new();
            let file = std::fs::File::open(&path)?;
            file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
            encoding_rs::UTF_8.decode(&bytes).0.parse()
        };
        read().map_err(|error: Error| error.in_file(&path))
    }

    /// The sample format of a capture, and the name and length of each axis of one frame. The axis
    /// that changes fastest comes first.
    ///
    /// `format` is what the user has stated, and the default is `dca1000`, or `dca1000-4` if the
    /// receivers are interleaved, as on the boards with four lanes. The result differs from it for
    /// real samples, which the DCA1000 stores as `ri16`.
    ///
    /// With `dca1000-4` the axis `rx` always has a length of 4. The receivers that are on come
    /// first, and the other lanes hold zeros.
    pub fn layout(
        &self,
        format: Option<SampleFormat>,
    ) -> Result<(SampleFormat, [(&'static str, usize); 4])> {
        let usual = if self.is_interleaved { "dca1000-4" } else { "dca1000" };
        let mut format = format.map_or_else(|| usual.parse(), Ok)?;
        let has_four_lanes = format.lanes() == 4;
        if format.lanes() > 1 && !self.is_complex {
            format = "ri16".parse()?;
        }
        if format.encoding().element.complex != self.is_complex {
            let kind = if self.is_complex { "complex" } else { "real" };
            return Err(Error::invalid(format!(
                "the .cfg sets {kind} samples, which {} is not",
                FORMAT.set_to(format)
            )));
        }
        let samples = ("samples", self.samples);
        let rx = ("rx", if has_four_lanes { 4 } else { self.rx.len() });
        let [first, second] =
            if has_four_lanes || self.is_interleaved { [rx, samples] } else { [samples, rx] };
        Ok((format, [first, second, ("tx", self.tx.len()), ("chirps", self.chirps)]))
    }

    /// The format to read the capture `name` in, unless the name's ending tells it. The user may
    /// have `stated` one.
    pub fn format_of(
        &self,
        name: impl AsRef<Path>,
        stated: Option<SampleFormat>,
    ) -> Result<Option<SampleFormat>> {
        if stated.is_none() && has_raw_ending(name.as_ref()) {
            return Ok(None);
        }
        Ok(Some(self.layout(stated)?.0))
    }

    /// Each channel's position in wavelengths, if a receiver between two others is off, or the
    /// second of two transmitters sends first. Otherwise the default line serves.
    ///
    /// Receivers lie half a wavelength apart, and azimuth transmitters two wavelengths.
    pub(crate) fn positions(&self) -> Option<Vec<f64>> {
        let has_gap = self.rx.windows(2).any(|pair| pair[1] > pair[0] + 1);
        let is_reversed = matches!(self.tx[..], [first, second] if first > second);
        let of_turn = |turn: usize| {
            let transmitter = if is_reversed { 1 - turn } else { turn };
            self.rx.iter().map(move |&receiver| (receiver + 4 * transmitter) as f64 / 2.0)
        };
        (has_gap || is_reversed).then(|| (0..self.tx.len()).flat_map(of_turn).collect())
    }

    /// Whether its transmitters are likely to continue the line of its receivers. They do not if a
    /// receiver is off, and a third one is usually for elevation.
    pub(crate) fn suggests_a_line(&self) -> bool {
        matches!((self.rx.len(), self.tx.len()), (_, 1) | (4, 2))
    }
}

impl std::str::FromStr for MmwaveConfig {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let script = Script::parse(&text);
        script.refuse_other_modes()?;

        let channels = script.required("channelCfg")?;
        let rx_mask = channels.whole(0, "the receivers' mask", 1..=15)?;
        let frame = script.required("frameCfg")?;
        let (tx, chirps_in_loop, profile) = script.chirps(frame)?;
        let loops = frame.whole(2, "the number of loops", 1..=65_535)?;
        // The SDK of the AWR294x puts the number of samples before the period.
        let period_ms = frame.positive(if frame.words.len() > 7 { 5 } else { 4 }, "the period")?;

        let samples = profile.whole(9, "the number of samples", 1..=65_535)?;
        let sample_rate = 1e3 * profile.positive(10, "the sample rate")?;
        let sweep_slope = 1e12 * profile.number(7, "the slope")?;
        let middle_s =
            profile.number(3, "the ADC's start time")? / 1e6 + samples as f64 / 2.0 / sample_rate;
        let chirp_us =
            profile.number(2, "the idle time")? + profile.positive(4, "the ramp's end time")?;
        if sweep_slope == 0.0 {
            return Err(profile.error("the slope is 0"));
        }
        let buffer = script.buffer()?;
        Ok(Self {
            samples,
            chirps: loops * chirps_in_loop / tx.len(),
            rx: (0..4).filter(|antenna| rx_mask >> antenna & 1 == 1).collect(),
            frames: Some(frame.whole(3, "the number of frames", 0..=u32::MAX as usize)? as u64)
                .filter(|&frames| frames > 0),
            is_complex: buffer.is_complex,
            is_q_first: buffer.is_complex && buffer.is_q_first,
            is_interleaved: buffer.is_interleaved,
            sample_rate,
            sweep_slope,
            carrier: 1e9 * profile.positive(1, "the start frequency")? + sweep_slope * middle_s,
            chirp_rate: 1e6 / (chirp_us * tx.len() as f64),
            frame_rate: 1e3 / period_ms,
            tx,
        })
    }
}

/// How the chip stores its samples.
struct Buffer {
    is_complex: bool,
    is_q_first: bool,
    is_interleaved: bool,
}

/// The commands since the last `flushCfg`. A later one overrides an earlier one.
struct Script<'a>(Vec<Command<'a>>);

impl<'a> Script<'a> {
    fn parse(text: &'a str) -> Self {
        let mut commands = Vec::new();
        for (index, line) in text.split(['\n', '\r']).enumerate() {
            let line = line.split(['%', '#']).next().unwrap_or_default();
            // A terminal's log has a prompt such as `mmwDemo:/>` before each command.
            let line = line.rsplit(":/>").next().unwrap_or_default();
            let mut words = line.split("//").next().unwrap_or_default().split_whitespace();
            match words.next().map(|name| name.trim_start_matches('\u{feff}')) {
                Some("flushCfg") => commands.clear(),
                Some(name) => {
                    commands.push(Command { line: index + 1, name, words: words.collect() })
                }
                None => {}
            }
        }
        Self(commands)
    }

    /// The commands of this name, from the last to the first.
    fn all(&self, name: &'static str) -> impl Iterator<Item = &Command<'a>> {
        self.0.iter().rev().filter(move |command| command.name.eq_ignore_ascii_case(name))
    }

    fn required(&self, name: &'static str) -> Result<&Command<'a>> {
        self.all(name).next().ok_or_else(|| {
            Error::format(format!(
                "it has no {name} line: name the mmWave SDK's .cfg of the capture"
            ))
        })
    }

    /// Refuses what would put other data among the samples, or make the frames differ.
    fn refuse_other_modes(&self) -> Result<()> {
        let unsupported: [(_, _, &[f64], _); 6] = [
            ("dfeDataOutputMode", 0, &[1.0], "only plain frames are read, which are mode 1"),
            ("adcCfg", 0, &[2.0], "only 16-bit samples are read, which are setting 2"),
            ("bpmCfg", 1, &[0.0], "phase-coded transmitters are not separated"),
            ("lvdsStreamCfg", 1, &[0.0], "headers lie among the samples: capture without them"),
            ("lvdsStreamCfg", 2, &[0.0, 1.0], "chirp data lies among the samples: use format 1"),
            ("lvdsStreamCfg", 3, &[0.0], "user data lies among the samples: capture without it"),
        ];
        for (name, index, allowed, cause) in unsupported {
            if let Some(command) = self.all(name).next()
                && !allowed.contains(&command.number(index, "a setting")?)
            {
                return Err(command.error(cause));
            }
        }
        Ok(())
    }

    fn buffer(&self) -> Result<Buffer> {
        let output = self.all("adcCfg").next().map(|adc| adc.whole(1, "the format", 0..=3));
        let is_complex = output.transpose()?.map(|format| matches!(format, 1 | 2));
        let Some(buffer) = self.all("adcbufCfg").next() else {
            let is_complex = is_complex.unwrap_or(true);
            return Ok(Buffer { is_complex, is_q_first: false, is_interleaved: false });
        };
        // Since version 1.1 of the SDK, a subframe's index comes first.
        let first = usize::from(buffer.words.len() > 4);
        let is_set = |index, what| Ok::<_, Error>(buffer.whole(first + index, what, 0..=1)? == 1);
        let is_real = is_set(0, "the format")?;
        if is_complex == Some(is_real) {
            return Err(buffer.error("it and adcCfg disagree on whether the samples are complex"));
        }
        Ok(Buffer {
            is_complex: !is_real,
            is_q_first: is_set(1, "the sample swap")?,
            is_interleaved: !is_set(2, "the channel interleave")?,
        })
    }

    /// The transmitters' masks until they repeat, the chirps in a loop, and their one profile.
    fn chirps(&self, frame: &Command) -> Result<(Vec<u32>, usize, &Command<'a>)> {
        let first = frame.whole(0, "the first chirp", 0..=MAX_CHIRPS - 1)?;
        let last = frame.whole(1, "the last chirp", first..=MAX_CHIRPS - 1)?;
        let mut masks = Vec::new();
        let mut profile_id = None;
        for index in first..=last {
            let chirp = self.find("chirpCfg", |chirp| {
                let [start, end] = [0, 1].map(|at| chirp.number(at, "a chirp's index"));
                Ok((start?..=end?).contains(&(index as f64)))
            })?;
            let chirp =
                chirp.ok_or_else(|| frame.error(format!("chirp {index} has no chirpCfg")))?;
            let id = chirp.number(2, "the profile")?;
            if id != *profile_id.get_or_insert(id) {
                return Err(chirp.error("the chirps of a frame must have one profile"));
            }
            for variation in 3..7 {
                if chirp.number(variation, "a variation")? != 0.0 {
                    return Err(
                        chirp.error("the chirps of a frame must not vary from their profile")
                    );
                }
            }
            masks.push(chirp.whole(7, "the transmitters' mask", 0..=15)? as u32);
        }
        let id = profile_id.expect("there is a chirp");
        let profile = self.find("profileCfg", |profile| Ok(profile.number(0, "the id")? == id))?;
        let profile = profile
            .ok_or_else(|| frame.error(format!("its chirps' profile {id} has no profileCfg")))?;
        let count = masks.len();
        let repeats = |period: &usize| masks.chunks(*period).all(|run| run == &masks[..*period]);
        masks.truncate((1..count).find(repeats).unwrap_or(count));
        Ok((masks, count, profile))
    }

    fn find(
        &self,
        name: &'static str,
        is_wanted: impl Fn(&Command) -> Result<bool>,
    ) -> Result<Option<&Command<'a>>> {
        for command in self.all(name) {
            if is_wanted(command)? {
                return Ok(Some(command));
            }
        }
        Ok(None)
    }
}

struct Command<'a> {
    line: usize,
    name: &'a str,
    words: Vec<&'a str>,
}

impl Command<'_> {
    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::format(format!("line {}: {}: {cause}", self.line, self.name))
    }

    fn number(&self, index: usize, what: &str) -> Result<f64> {
        let Some(word) = self.words.get(index) else {
            return Err(self.error(format!("{what} is missing, which is value {}", index + 1)));
        };
        let hexadecimal = || Some(u32::from_str_radix(word.strip_prefix("0x")?, 16).ok()?.into());
        let number =
            word.parse().ok().or_else(hexadecimal).filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| self.error(format!("{what} is {word:?}, which is not a number")))
    }

    fn positive(&self, index: usize, what: &str) -> Result<f64> {
        let number = self.number(index, what)?;
        if number > 0.0 {
            return Ok(number);
        }
        Err(self.error(format!("{what} is {number}, but must be above 0")))
    }

    fn whole(
        &self,
        index: usize,
        what: &str,
        range: std::ops::RangeInclusive<usize>,
    ) -> Result<usize> {
        let number = self.number(index, what)?;
        if number >= 0.0 && number.fract() == 0.0 && range.contains(&(number as usize)) {
            return Ok(number as usize);
        }
        let (least, most) = range.into_inner();
        Err(self.error(format!("{what} is {number}, not a whole number from {least} to {most}")))
    }
}
