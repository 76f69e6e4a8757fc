//! The JSON of a .sigmf-meta and of a .sigmf-collection.

use std::ops::Range;
use std::time::SystemTime;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::base::error::{Error, Result};
use crate::base::setting_name::FORMAT;
use crate::io::SampleFormat;
use crate::io::encoding::cut_short;
use crate::io::recordings::anomalies::{Anomalies, Anomaly};
use crate::io::recordings::channel::Tuning;
use crate::io::recordings::segments::{MAX_GAP, Segment};
use crate::io::recordings::time::parse_date_time;

/// A capture's time may be given in whole seconds, and come from the computer's clock.
const CLOCK_TOLERANCE: f64 = 1.5;

/// A recording's metadata. A field is checked only when it is asked for, so an option can override
/// a bad one.
pub(super) struct Metadata {
    global: Object,
    captures: Vec<Object>,
}

impl Metadata {
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "captures is not a list of objects")]
        enum Captures {
            Many(Vec<Object>),
            One(Object),
        }
        #[derive(Deserialize)]
        struct File {
            global: Option<Object>,
            captures: Option<Captures>,
            /// Some data sets hold the whole object that SigMF's Python package had in memory.
            #[serde(rename = "_metadata")]
            wrapped: Option<Box<File>>,
        }
        let mut file: File = parse(text)?;
        if let (None, Some(wrapped)) = (&file.global, file.wrapped.take()) {
            file = *wrapped;
        }
        let captures = match file.captures {
            Some(Captures::Many(captures)) => captures,
            Some(Captures::One(capture)) => vec![capture],
            None => Vec::new(),
        };
        let missing = || Error::format("its SigMF JSON has no object `global`: add it");
        Ok(Self { global: file.global.ok_or_else(missing)?, captures })
    }

    pub fn format(&self) -> Result<SampleFormat> {
        let name = self.global.text("core:datatype")?;
        let name = name.ok_or_else(|| {
            Error::format(format!("it has no core:datatype: add it, or give {FORMAT}"))
        })?;
        name.parse().map_err(|error: Error| Error::format(format!("core:datatype {error}")))
    }

    pub fn channels(&self) -> Result<usize> {
        Ok(self.global.count("core:num_channels")?.unwrap_or(1) as usize)
    }

    /// The data file's name, where it is not the metadata's with another ending.
    pub fn dataset(&self) -> Result<Option<&str>> {
        self.global.text("core:dataset")
    }

    /// Its first sample's index in a longer recording, which it may be a part of.
    pub fn offset(&self) -> Result<u64> {
        Ok(self.global.count("core:offset")?.unwrap_or(0))
    }

    /// Whether it says what lies before the samples, even if that is nothing.
    pub fn states_header(&self) -> bool {
        self.captures.iter().any(|capture| capture.0.contains_key("core:header_bytes"))
    }

    /// The first of each figure, and whether the frequency changes after that.
    pub fn tuning(&self) -> Result<(Tuning, bool)> {
        let carriers = self.captures.iter().map(|capture| capture.number("core:frequency"));
        let carriers: Vec<_> = carriers.filter_map(Result::transpose).collect::<Result<_>>()?;
        let tuning = Tuning {
            sample_rate: self.global.number("core:sample_rate")?,
            carrier: carriers.first().copied(),
            start_time: self.captures.first().and_then(Object::time),
            ..Tuning::default()
        };
        Ok((tuning, carriers.iter().any(|carrier| *carrier != carriers[0])))
    }

    /// Where the records of `record_len` bytes lie among the data's `bytes`, and where some were
    /// dropped. The warnings are of jumps that cannot be filled.
    pub fn segments(
        &self,
        bytes: Range<u64>,
        record_len: u64,
    ) -> Result<(Vec<Segment>, Vec<String>)> {
        let trailing = self.global.count("core:trailing_bytes")?.unwrap_or(0);
        let end = bytes.end.checked_sub(trailing).filter(|&end| end >= bytes.start);
        let end = end.ok_or_else(|| cut_short("its data is shorter than core:trailing_bytes"))?;
        let first_start = self.captures.first().map(Object::sample_start).transpose()?;
        // Not every writer counts its captures from the offset.
        let mut sample = self.offset()?.min(first_start.unwrap_or(0));
        let origin = sample;
        let mut continuity = Continuity::new(self.global.number("core:sample_rate")?);
        let mut anomalies = Anomalies::default();
        let mut segments = Vec::new();
        let mut offset = bytes.start;
        for capture in &self.captures {
            let start = capture.sample_start()?;
            anomalies.position = start.saturating_sub(origin);
            let dropped = continuity.dropped_before(capture, &mut anomalies)?;
            let header_len = capture.count("core:header_bytes")?.unwrap_or(0);
            if header_len == 0 && dropped == 0 {
                continue;
            }
            let records = start.checked_sub(sample).ok_or_else(|| {
                Error::format("its captures are not in the order of core:sample_start: sort them")
            })?;
            let header = offset.saturating_add(records.saturating_mul(record_len));
            if header > end {
                break;
            }
            segments.push(Segment::Interleaved { offset, len: Some(header - offset) });
            segments.extend((dropped > 0).then_some(Segment::Dropped(dropped)));
            sample = start;
            offset = header.saturating_add(header_len).min(end);
        }
        segments.push(Segment::Interleaved { offset, len: Some(end - offset) });
        Ok((segments, anomalies.warnings_before(u64::MAX)))
    }
}

/// The last `core:sample_start` that came with a global index, and the last that came with a time.
struct Continuity {
    sample_rate: Option<f64>,
    has_begun: bool,
    indexed: Option<(u64, u64)>,
    timed: Option<(u64, SystemTime)>,
}

impl Continuity {
    fn new(sample_rate: Option<f64>) -> Self {
        let sample_rate = sample_rate.filter(|&rate| rate > 0.0);
        Self { sample_rate, has_begun: false, indexed: None, timed: None }
    }

    /// The first global index is only an origin. Times are too coarse to count samples by.
    fn dropped_before(&mut self, capture: &Object, anomalies: &mut Anomalies) -> Result<u64> {
        let start = capture.sample_start()?;
        let index = capture.count("core:global_index")?;
        let time = capture.time();
        let has_earlier = std::mem::replace(&mut self.has_begun, true);
        let indexed = index.and_then(|index| self.indexed.replace((start, index)));
        let timed = time.and_then(|time| self.timed.replace((start, time)));
        if let (Some(index), Some((last_start, last_index))) = (index, indexed) {
            let step = |to: u64, from: u64| i128::from(to) - i128::from(from);
            let dropped = step(index, last_index) - step(start, last_start);
            if dropped > MAX_GAP.into() {
                return Err(Error::too_large(format!(
                    "by its core:global_index {dropped} samples were dropped at sample {start}, \
                     past the limit of {MAX_GAP} that zeros fill: to join its captures as they \
                     are, remove that field"
                )));
            }
            anomalies.record(Anomaly::Break, u64::from(dropped < 0));
            return Ok(dropped.max(0) as u64);
        }
        // Earlier captures with no index leave it open whether this one is an origin or a jump.
        if has_earlier && index.is_some_and(|index| index != start) {
            anomalies.record(Anomaly::Break, 1);
            return Ok(0);
        }
        if let (Some(time), Some((last_start, last_time))) = (time, timed)
            && let Some(rate) = self.sample_rate
            && let Ok(passed) = time.duration_since(last_time)
        {
            let recorded = start.saturating_sub(last_start) as f64 / rate;
            let is_late = passed.as_secs_f64() > 1.001 * recorded + CLOCK_TOLERANCE;
            anomalies.record(Anomaly::Break, is_late.into());
        }
        Ok(0)
    }
}

/// The names of a collection's recordings. Each stream is an object, or a pair of a name and a
/// hash.
pub(super) fn stream_names(text: &str) -> Result<Vec<String>> {
    fn names(streams: &Value) -> Option<Vec<String>> {
        let name = |stream: &Value| Some(stream.get("name").or(stream.get(0))?.as_str()?.into());
        streams.as_array()?.iter().map(name).collect()
    }
    let mut collection: Object = parse(text)?;
    // Some data sets leave out the outer object.
    if let Some(Value::Object(inner)) = collection.0.remove("collection") {
        collection = Object(inner);
    }
    Ok(collection.field("core:streams", "a list of recordings", names)?.unwrap_or_default())
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        Error::format(format!("it is not SigMF's JSON in UTF-8 ({error}): correct it"))
    })
}

#[derive(Deserialize)]
struct Object(Map<String, Value>);

impl Object {
    fn field<'a, T>(
        &'a self,
        key: &str,
        kind: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.0.get(key).filter(|value| !value.is_null()) else { return Ok(None) };
        let refusal = || {
            Error::format(format!(
                "{key} is {:.60}, which is not {kind}: correct it",
                value.to_string()
            ))
        };
        read(value).map(Some).ok_or_else(refusal)
    }

    fn text(&self, key: &str) -> Result<Option<&str>> {
        self.field(key, "text", Value::as_str)
    }

    fn number(&self, key: &str) -> Result<Option<f64>> {
        self.field(key, "a number", as_number)
    }

    fn sample_start(&self) -> Result<u64> {
        Ok(self.count("core:sample_start")?.unwrap_or(0))
    }

    /// A time that cannot be read is unknown, since the samples are of use without it.
    fn time(&self) -> Option<SystemTime> {
        parse_date_time(self.0.get("core:datetime")?.as_str()?)
    }

    /// JSON has one type of number, so `2.0` counts as well as `2`.
    fn count(&self, key: &str) -> Result<Option<u64>> {
        let whole = |number: f64| (number >= 0.0 && number.fract() == 0.0).then_some(number as u64);
        self.field(key, "a whole number", |value| {
            value.as_u64().or_else(|| whole(as_number(value)?))
        })
    }
}

/// Some data sets write their numbers as text.
fn as_number(value: &Value) -> Option<f64> {
    let in_text = || value.as_str()?.trim().parse().ok().filter(|number: &f64| number.is_finite());
    value.as_f64().or_else(in_text)
}
