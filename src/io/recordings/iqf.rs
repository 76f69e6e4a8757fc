//! KrakenSDR's frames, from the Heimdall firmware: each is a header and then one channel after
//! another.

use super::channel::Tuning;
use super::checked_channels;
use super::findings::{Findings, Oddity};
use super::segments::{Description, Facts, Segment, Walk, jump};
use super::store::Store;
use super::time::time_stamp;
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::Endian::Little;
use crate::io::encoding::{Encoding, cut_short, damaged};
use crate::io::name::Kind;
use crate::io::signature::KRAKEN_SYNC_WORD;

const HEADER_LEN: usize = 1024;
const FRAME_TYPES: [&str; 5] = ["data", "dummy", "ramp", "calibration", "waiting"];

pub(super) fn describe(store: &dyn Store) -> Result<Description> {
    let mut skipped = Findings::default();
    let leading = if store.bytes_at(0, KRAKEN_SYNC_WORD.len())? == KRAKEN_SYNC_WORD {
        Header::parse(&store.header(HEADER_LEN)?, 0)?
    } else {
        // A capture may start in the middle of a frame.
        next_header(store, 0, &mut skipped)?.ok_or_else(|| {
            Error::format(
                "it has no KrakenSDR frame's sync word: if it is raw samples, end its name in .bin",
            )
        })?
    };
    let Some(first) = next_data_frame(store, leading.offset, &mut skipped)? else {
        let kind = leading.frame_type;
        return Err(Error::format(format!(
            "it starts with a {kind} frame, and none of its frames has the antennas' signal: \
             record until data frames come"
        )));
    };
    if let Some(len) = store.len().filter(|&len| len < first.end()) {
        return Err(cut_short(format!("its first frame ends at byte {}, not {len}", first.end())));
    }
    let tuning = Tuning {
        sample_rate: Some(first.sample_rate as f64),
        carrier: Some(first.carrier as f64),
        start_time: time_stamp(first.time_stamp),
    };
    let encoding = Encoding::plain(first.element, Little);
    let facts = Facts {
        is_planar: true,
        warnings: skipped.warnings_before(u64::MAX),
        ..Facts::radio(Kind::Iqf, encoding, first.channels, tuning)
    };
    Ok((facts, Box::new(Frames { last: first, is_pending: true })))
}

#[derive(Clone, Copy)]
struct Header {
    offset: u64,
    frame_type: &'static str,
    channels: usize,
    carrier: u64,
    sample_rate: u64,
    samples: u32,
    time_stamp: u64,
    /// It counts frames of every type, and those that were dropped.
    index: u32,
    element: ElementType,
    is_in_step: bool,
}

impl Header {
    fn parse(bytes: &[u8], offset: u64) -> Result<Self> {
        let [frame_type, channels, samples, index, bits, delay_sync_flag] =
            [4, 28, 64, 84, 100, 236].map(|at| Little.number::<u32>(bytes, at));
        let [carrier, sample_rate, time_stamp] = [40, 56, 72].map(|at| Little.number(bytes, at));
        let frame_type = FRAME_TYPES.get(frame_type as usize);
        let scalar = match bits {
            32 => Scalar::F32,
            8 => Scalar::U8,
            _ if samples == 0 => Scalar::U8,
            _ => {
                return Err(damaged(format!(
                    "its KrakenSDR samples have {bits} bits, not 8 or 32"
                )));
            }
        };
        Ok(Self {
            offset,
            frame_type: frame_type.ok_or_else(|| damaged("its KrakenSDR frame type is unknown"))?,
            channels: checked_channels(channels as usize)?,
            carrier,
            sample_rate,
            samples,
            time_stamp,
            index,
            element: ElementType::complex(scalar),
            is_in_step: delay_sync_flag != 0,
        })
    }

    fn end(&self) -> u64 {
        let record_size = (self.channels * self.element.size()) as u64;
        self.offset + HEADER_LEN as u64 + u64::from(self.samples) * record_size
    }
}

/// The first frame from `offset` on that has the antennas' signal.
fn next_data_frame(
    store: &dyn Store,
    mut offset: u64,
    findings: &mut Findings,
) -> Result<Option<Header>> {
    while let Some(header) = next_header(store, offset, findings)? {
        if header.frame_type == FRAME_TYPES[0] && header.samples > 0 {
            return Ok(Some(header));
        }
        findings.note(Oddity::NoSignal, 1);
        offset = header.end();
    }
    Ok(None)
}

/// The first header from `start` on. The firmware's recorder pads with zeros, which are no fault.
fn next_header(store: &dyn Store, start: u64, findings: &mut Findings) -> Result<Option<Header>> {
    let mut bytes = [0; HEADER_LEN];
    let mut offset = start;
    let mut is_padding = true;
    let header = loop {
        let present = store.read_at(offset, &mut bytes)?;
        let bytes = &bytes[..present];
        if present < HEADER_LEN && bytes.starts_with(KRAKEN_SYNC_WORD) {
            findings.note(Oddity::PartialFrame, present as u64);
            break None;
        }
        let is_header = bytes.starts_with(KRAKEN_SYNC_WORD);
        if is_header && let Ok(header) = Header::parse(bytes, offset) {
            break Some(header);
        }
        if present == 0 {
            break None;
        }
        let could_start = bytes[1..].iter().position(|&byte| byte == KRAKEN_SYNC_WORD[0]);
        let skipped = could_start.map_or(present, |place| place + 1);
        is_padding &= bytes[..skipped].iter().all(|&byte| byte == 0);
        offset += skipped as u64;
    };
    if !is_padding {
        findings.note(Oddity::Stray, offset - start);
    }
    Ok(header)
}

#[derive(Clone)]
struct Frames {
    /// The last data frame that was found.
    last: Header,
    /// Whether its samples are yet to be given.
    is_pending: bool,
}

impl Walk for Frames {
    fn next(&mut self, store: &dyn Store, findings: &mut Findings) -> Result<Option<Segment>> {
        if !self.is_pending {
            let Some(frame) = next_data_frame(store, self.last.end(), findings)? else {
                return Ok(None);
            };
            let last = std::mem::replace(&mut self.last, frame);
            self.is_pending = true;
            if let Some(gap) = between(&last, &frame, findings)? {
                return Ok(Some(gap));
            }
        }
        self.is_pending = false;
        let samples = self.last.samples.into();
        if !self.last.is_in_step && self.last.channels > 1 {
            findings.note(Oddity::OutOfStep, samples);
        }
        Ok(Some(Segment::Planar { offset: self.last.offset + HEADER_LEN as u64, samples }))
    }
}

/// The samples that are missing between two data frames.
fn between(last: &Header, next: &Header, findings: &mut Findings) -> Result<Option<Segment>> {
    let kind = |frame: &Header| (frame.channels, frame.element, frame.sample_rate);
    if kind(last) != kind(next) {
        return Err(Error::format(format!(
            "its KrakenSDR frames change their channels, sample type or rate at byte {}: split \
             it there",
            next.offset
        )));
    }
    findings.note(Oddity::Retuned, u64::from(last.carrier != next.carrier));
    // Frames that have not been through the firmware's decimator are not counted.
    if last.index == 0 && next.index == 0 {
        return Ok(None);
    }
    let missing = i64::from(next.index.wrapping_sub(last.index) as i32) - 1;
    Ok(jump(missing.saturating_mul(last.samples.into()), findings))
}
