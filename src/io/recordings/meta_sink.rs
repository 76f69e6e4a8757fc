//! GNU Radio's File Meta Sink: before each segment stand two serialised dictionaries, the header
//! and the stream's tags. Their numbers are big-endian.

use std::time::Duration;

use super::channel::Tuning;
use super::checked_channels;
use super::findings::{Findings, Oddity};
use super::segments::{Description, Facts, Segment, Walk, jump};
use super::store::Store;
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
/// A name of 7 letters, and the mark of a double.
const FREQUENCY_TAG: &[u8] = b"\x02\x00\x07rx_freq\x04";

pub(super) fn describe(store: &dyn Store, options: &ReadOptions) -> Result<Description> {
    let first = Header::read(store, 0)?;
    let first = first.ok_or_else(|| damaged("its GNU Radio File Meta Sink header is not whole"))?;
    let element = first.element()?;
    let channels = match (first.item_size / element.size() as u64, options.num_channels) {
        (1, _) => 1,
        (vector, Some(channels)) if vector.is_multiple_of(channels as u64) => channels,
        (vector, _) => {
            return Err(Error::invalid(format!(
                "its GNU Radio File Meta Sink items are vectors of {vector} samples: give {} if \
                 those are channels, or {} if they follow each other in time",
                NUM_CHANNELS.set_to(vector),
                NUM_CHANNELS.set_to(1)
            )));
        }
    };
    let encoding = Encoding::plain(element, Endian::Little);
    let record_size = (checked_channels(channels)? * element.size()) as u64;
    let records_in_item = first.item_size / record_size;
    check_inline(store, &first)?;

    let (seconds, fraction) = first.time;
    let fraction = Duration::try_from_secs_f64(fraction).ok();
    let tuning = Tuning {
        sample_rate: Some(first.rate * records_in_item as f64),
        carrier: first.carrier,
        start_time: fraction.and_then(|fraction| unix_time(seconds, fraction)),
    };
    let walk =
        Segments { last: first, is_pending: true, is_over: false, untimed: 0, records_in_item };
    Ok((Facts::radio(Kind::MetaSink, encoding, channels, tuning), Box::new(walk)))
}

/// Refuses the variants whose headers do not tell the samples apart from other headers.
fn check_inline(store: &dyn Store, first: &Header) -> Result<()> {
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
    fn read(store: &dyn Store, offset: u64) -> Result<Option<Self>> {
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
    /// The items that the headers' time leaves out. A segment that a tag ends does not advance it.
    untimed: u64,
    records_in_item: u64,
}

impl Segments {
    /// The samples that are missing before the segment of `next`.
    fn gap_before(&mut self, next: &Header, findings: &mut Findings) -> Result<Option<Segment>> {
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
        findings.note(Oddity::Retuned, is_retuned.into());
        let items = last.len / last.item_size;
        if next.time == last.time {
            self.untimed += items;
            return Ok(None);
        }
        let seconds = (next.time.0 as f64 - last.time.0 as f64) + (next.time.1 - last.time.1);
        let surplus = (seconds * last.rate - items as f64).round();
        if surplus == 0.0 {
            return Ok(None);
        }
        let missing = surplus - std::mem::take(&mut self.untimed) as f64;
        Ok(jump((missing * self.records_in_item as f64) as i64, findings))
    }
}

impl Walk for Segments {
    fn next(&mut self, store: &dyn Store, findings: &mut Findings) -> Result<Option<Segment>> {
        if self.is_over {
            return Ok(None);
        }
        if !self.is_pending {
            let offset = self.last.data + self.last.len;
            let Some(next) = Header::read(store, offset)? else {
                self.is_over = true;
                let rest = store.bytes_at(offset, MAX_HEADER_LEN)?;
                if self.last.len == 0 && !rest.is_empty() && !is_meta_sink(&rest) {
                    findings.note(Oddity::Unfinished, 1);
                    return Ok(Some(Segment::Interleaved { offset, len: None }));
                }
                findings.note(Oddity::Surplus, u64::from(!rest.is_empty()));
                return Ok(None);
            };
            let gap = self.gap_before(&next, findings)?;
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
