//! GNU Radio's File Meta Sink: before each segment stand two serialised dictionaries, the header
//! and the stream's tags. Their numbers are big-endian.

use std::io::Read;
use std::time::Duration;

use super::anomalies::{Anomalies, Anomaly};
use super::bytes::ByteSource;
use super::channel::Tuning;
use super::checked_channels;
use super::segments::{Layout, Segment, SegmentReader, StreamInfo, jump};
use super::time::unix_time;
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{FORMAT, NUM_CHANNELS};
use crate::io::ReadOptions;
use crate::io::encoding::{Encoding, Endian, damaged};
use crate::io::name::Kind;
use crate::io::signature::is_meta_sink;

/// The first dictionary takes 149 bytes.
const MAX_HEADER_LEN: usize = 256;
/// How far the tags are searched for the frequency.
const MAX_TAGS_LEN: u64 = 16 << 10;
/// The most of a pipe that is held to find its rate.
const MAX_HELD_LEN: u64 = 64 << 20;
/// A name of 7 letters, and the mark of a double.
const FREQUENCY_TAG: &[u8] = b"\x02\x00\x07rx_freq\x04";

pub(super) fn describe(store: &dyn ByteSource, options: &ReadOptions) -> Result<Layout> {
    let first = Header::read(store, 0)?;
    let first = first.ok_or_else(|| damaged("its GNU Radio File Meta Sink header is not whole"))?;
    let mut element = first.element()?;
    // UHD's sc16 is recorded as vectors of two shorts.
    let pairs = ElementType::complex(element.scalar);
    if options.format.is_some_and(|format| format.encoding().element == pairs)
        && first.item_size.is_multiple_of(pairs.size() as u64)
    {
        element = pairs;
    }
    let channels = match (first.item_size / element.size() as u64, options.num_channels) {
        (1, _) => 1,
        (vector, Some(channels)) if vector.is_multiple_of(channels as u64) => channels,
        (vector, _) => {
            let or_pairs = match (vector, element) == (2, ElementType::real(Scalar::I16)) {
                true => format!(", or {} if they are I and Q", FORMAT.set_to("ci16")),
                false => String::new(),
            };
            return Err(Error::invalid(format!(
                "its GNU Radio File Meta Sink items are vectors of {vector} samples: give {} if \
                 those are channels, or {} if they follow each other in time{or_pairs}",
                NUM_CHANNELS.set_to(vector),
                NUM_CHANNELS.set_to(1)
            )));
        }
    };
    let encoding = Encoding::plain(element, Endian::Little);
    let record_size = (checked_channels(channels)? * element.size()) as u64;
    let records_in_item = first.item_size / record_size;
    check_inline(store, &first)?;
    let relative_rate = relative_rate(store, first)?;

    let (seconds, fraction) = first.time;
    let fraction = Duration::try_from_secs_f64(fraction).ok();
    let tuning = Tuning {
        sample_rate: Some(first.rate * relative_rate * records_in_item as f64),
        carrier: first.carrier,
        start_time: fraction.and_then(|fraction| unix_time(seconds, fraction)),
        ..Tuning::default()
    };
    let segment_reader = Segments {
        last: first,
        is_pending: true,
        is_over: false,
        untimed: 0,
        records_in_item,
        relative_rate,
    };
    Ok((StreamInfo::radio(Kind::MetaSink, encoding, channels, tuning), Box::new(segment_reader)))
}

/// The true rate over the stated one. Without a rate tag the sink states `samp_rate`, but advances
/// its time at `samp_rate × relative_rate`. Every segment then seems to lack the same share of its
/// samples.
fn relative_rate(store: &dyn ByteSource, first: Header) -> Result<f64> {
    // A pipe cannot come back, so only what can be held of it is looked at.
    let held = match store.len() {
        None if first.len > 0 => Some(Held::of(store, first.data, first.len)?),
        _ => None,
    };
    let store = held.as_ref().map_or(store, |held| held);
    let (mut last, mut ratio, mut intervals) = (first, None, 0);
    while let Some(next) = Header::read(store, last.data + last.len)? {
        let items = (last.len / last.item_size) as f64;
        let expected = next.seconds_after(&last) * last.rate;
        if items > 0.0 && expected != 0.0 {
            let ratio = *ratio.get_or_insert(items / expected);
            if (expected * ratio - items).abs() >= 0.5 || (expected - items).abs() < 0.5 {
                return Ok(1.0);
            }
            intervals += 1;
        }
        last = next;
    }
    let Some(ratio) = ratio.filter(|ratio: &f64| ratio.is_normal() && *ratio > 0.0) else {
        return Ok(1.0);
    };
    // One late segment is a drop, unless it is late by a whole factor, as behind a decimator.
    let factor = ratio.max(ratio.recip());
    let is_whole = (factor - factor.round()).abs() < 1e-6 * factor;
    Ok(match (is_whole, intervals) {
        (true, _) if ratio < 1.0 => factor.round().recip(),
        (true, _) => factor.round(),
        (false, 1) => 1.0,
        (false, _) => ratio,
    })
}

/// A copy of the start of a pipe, from `offset` on.
struct Held {
    offset: u64,
    bytes: Vec<u8>,
}

impl Held {
    /// Enough for the headers after two segments of `segment_len` bytes.
    fn of(pipe: &dyn ByteSource, offset: u64, segment_len: u64) -> Result<Self> {
        let len = (2 * (segment_len + MAX_TAGS_LEN)).min(MAX_HELD_LEN);
        Ok(Self { offset, bytes: pipe.bytes_at(offset, len as usize)? })
    }
}

impl ByteSource for Held {
    fn len(&self) -> Option<u64> {
        Some(self.offset + self.bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut rest = self.bytes.get((offset - self.offset) as usize..).unwrap_or_default();
        Ok(rest.read(buffer)?)
    }
}

/// Refuses the variants whose headers do not tell the samples apart from other headers.
fn check_inline(store: &dyn ByteSource, first: &Header) -> Result<()> {
    let next = store.bytes_at(first.data, MAX_HEADER_LEN)?;
    let samples_follow = !next.is_empty() && !is_meta_sink(&next);
    if first.len > 0 && !samples_follow {
        return Err(Error::format(format!(
            "it holds the detached headers of GNU Radio's File Meta Sink: name the file without \
             .hdr, which has the samples, and give {FORMAT}"
        )));
    }
    if first.len == 0 && samples_follow && store.len().is_none() {
        return Err(Error::format(
            "GNU Radio's File Meta Sink cannot state its segments' lengths in a pipe: record to a \
             file, or use the plain File Sink",
        ));
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct Header {
    /// Where the samples start.
    data: u64,
    /// Their bytes. It is written when the segment is complete.
    len: u64,
    item_size: u64,
    type_code: u64,
    is_complex: bool,
    /// Items a second.
    rate: f64,
    time: (u64, f64),
    carrier: Option<f64>,
}

impl Header {
    fn read(store: &dyn ByteSource, offset: u64) -> Result<Option<Self>> {
        let Some(header) = Self::parse(&store.bytes_at(offset, MAX_HEADER_LEN)?) else {
            return Ok(None);
        };
        let tags = store.bytes_at(offset, header.data.min(MAX_TAGS_LEN) as usize)?;
        let mut entries = tags.windows(FREQUENCY_TAG.len() + 8);
        let carrier = entries.find_map(|entry| entry.strip_prefix(FREQUENCY_TAG));
        let carrier = carrier.map(|number| Endian::Big.number(number, 0));
        Ok(Some(Self { data: offset + header.data, carrier, ..header }))
    }

    /// Each entry is two marks, a name and a value. A 6 ends the dictionary.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut header = Self { type_code: u64::MAX, ..Self::default() };
        let mut rest = Serialised(bytes);
        while rest.0.first()? != &6 {
            let [7 | 9, 7, 2, 0, name_len] = rest.take()? else { return None };
            let name = rest.0.split_off(..name_len.into())?;
            match name {
                b"strt" => header.data = rest.count()?,
                b"bytes" => header.len = rest.count()?,
                b"size" => header.item_size = rest.count()?,
                b"type" => header.type_code = rest.count()?,
                b"cplx" => header.is_complex = rest.take()? == [0],
                b"rx_rate" => header.rate = rest.number()?,
                b"rx_time" => header.time = rest.time()?,
                _ => _ = rest.number()?,
            }
        }
        let own_len = (bytes.len() - rest.0.len()) as u64;
        let is_sound = (own_len..1 << 32).contains(&header.data) && header.len < 1 << 56;
        (is_sound && header.item_size > 0).then_some(header)
    }

    fn seconds_after(&self, earlier: &Self) -> f64 {
        (self.time.0 as f64 - earlier.time.0 as f64) + (self.time.1 - earlier.time.1)
    }

    fn element(&self) -> Result<ElementType> {
        let scalar = match self.type_code {
            0 => Scalar::I8,
            1 => Scalar::I16,
            2 | 3 => Scalar::I32,
            4 => Scalar::I64,
            5 => Scalar::F32,
            6 => Scalar::F64,
            _ => return Err(damaged("its GNU Radio File Meta Sink header has no sample type")),
        };
        let element = ElementType { scalar, complex: self.is_complex };
        if !self.item_size.is_multiple_of(element.size() as u64) {
            return Err(Error::format(format!(
                "its GNU Radio File Meta Sink items of {} bytes cannot be {element}: copy it \
                 through a File Meta Source into a plain File Sink, and give {FORMAT}",
                self.item_size
            )));
        }
        Ok(element)
    }
}

/// Values, each after a byte that marks its type.
struct Serialised<'a>(&'a [u8]);

impl Serialised<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn count(&mut self) -> Option<u64> {
        match self.take()? {
            [3] => i32::from_be_bytes(self.take()?).try_into().ok(),
            [11 | 13] => Some(u64::from_be_bytes(self.take()?)),
            _ => None,
        }
    }

    fn number(&mut self) -> Option<f64> {
        let Some(rest) = self.0.strip_prefix(&[4]) else { return Some(self.count()? as f64) };
        self.0 = rest;
        Some(f64::from_be_bytes(self.take()?))
    }

    /// A tuple of two: whole seconds, and their fraction.
    fn time(&mut self) -> Option<(u64, f64)> {
        let [12, 0, 0, 0, 2] = self.take()? else { return None };
        Some((self.count()?, self.number()?))
    }
}

#[derive(Clone)]
struct Segments {
    last: Header,
    /// Whether the samples of `last` are yet to be given.
    is_pending: bool,
    is_over: bool,
    /// The items that the headers' time has not counted. The sink does not advance its time after a
    /// segment that a tag has ended.
    untimed: u64,
    records_in_item: u64,
    relative_rate: f64,
}

impl Segments {
    /// The samples that are missing before the segment of `next`.
    fn gap_before(&mut self, next: &Header, anomalies: &mut Anomalies) -> Result<Option<Segment>> {
        let last = &self.last;
        let kind = |header: &Header| (header.item_size, header.type_code, header.is_complex);
        // Until the first samples, headers only hold what the flow graph's author typed.
        if kind(last) != kind(next) || (last.rate != next.rate && last.len > 0) {
            return Err(Error::format(format!(
                "its GNU Radio File Meta Sink segments change their sample type or rate at byte \
                 {}: split it there",
                last.data + last.len
            )));
        }
        let is_retuned = last.carrier.is_some() && last.carrier != next.carrier;
        anomalies.record(Anomaly::Retuned, is_retuned.into());
        let items = last.len / last.item_size;
        if next.time == last.time {
            self.untimed += items;
            return Ok(None);
        }
        let seconds = next.seconds_after(last);
        let surplus = (seconds * last.rate * self.relative_rate - items as f64).round();
        if surplus == 0.0 {
            return Ok(None);
        }
        let missing = surplus - std::mem::take(&mut self.untimed) as f64;
        Ok(jump((missing * self.records_in_item as f64) as i64, anomalies))
    }
}

impl SegmentReader for Segments {
    fn next(
        &mut self,
        store: &dyn ByteSource,
        anomalies: &mut Anomalies,
    ) -> Result<Option<Segment>> {
        if self.is_over {
            return Ok(None);
        }
        if !self.is_pending {
            let offset = self.last.data + self.last.len;
            let Some(next) = Header::read(store, offset)? else {
                self.is_over = true;
                let rest = store.bytes_at(offset, MAX_HEADER_LEN)?;
                if self.last.len == 0 && !rest.is_empty() && !is_meta_sink(&rest) {
                    anomalies.record(Anomaly::Unfinished, 1);
                    return Ok(Some(Segment::Interleaved { offset, len: None }));
                }
                anomalies.record(Anomaly::Surplus, u64::from(!rest.is_empty()));
                return Ok(None);
            };
            let gap = self.gap_before(&next, anomalies)?;
            self.last = next;
            self.is_pending = true;
            if gap.is_some() {
                return Ok(gap);
            }
        }
        self.is_pending = false;
        Ok(Some(Segment::Interleaved { offset: self.last.data, len: Some(self.last.len) }))
    }
}
