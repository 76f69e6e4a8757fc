//! KrakenSDR's frames, from the Heimdall firmware: each is a header and then one channel after
//! another.

use std::time::Duration;

use super::anomalies::{Anomalies, Anomaly};
use super::bytes::ByteSource;
use super::channel::Tuning;
use super::checked_channels;
use super::segments::{Layout, Segment, SegmentReader, StreamInfo, jump};
use super::time::time_stamp;
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::Endian::Little;
use crate::io::encoding::{Encoding, cut_short, damaged};
use crate::io::name::Kind;
use crate::io::signature::KRAKEN_SYNC_WORD;

const HEADER_LEN: usize = 1024;
const FRAME_TYPES: [&str; 5] = ["data", "dummy", "ramp", "calibration", "waiting"];

pub(super) fn describe(store: &dyn ByteSource) -> Result<Layout> {
    let mut skipped = Anomalies::default();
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
    let length = Duration::try_from_secs_f64(f64::from(first.samples) / first.sample_rate as f64);
    let tuning = Tuning {
        sample_rate: Some(first.sample_rate as f64),
        carrier: Some(first.carrier as f64),
        start_time: time_stamp(first.time_stamp).and_then(|end| end.checked_sub(length.ok()?)),
        ..Tuning::default()
    };
    let encoding = Encoding::plain(first.element, Little);
    let info = StreamInfo {
        is_planar: true,
        warnings: skipped.warnings_before(u64::MAX),
        ..StreamInfo::radio(Kind::Iqf, encoding, first.channels, tuning)
    };
    Ok((info, Box::new(Frames { last: first, is_pending: true, samples: 0, blocks: 0 })))
}

#[derive(Clone, Copy)]
struct Header {
    offset: u64,
    frame_type: &'static str,
    channels: usize,
    carrier: u64,
    sample_rate: u64,
    samples: u32,
    /// When the frame's last sample arrived.
    time_stamp: u64,
    /// The ADC's block in which the frame ends. A data frame takes several blocks, and a dummy or
    /// a calibration frame may take fewer.
    block: u32,
    /// It counts frames of every type, and those that were dropped.
    index: u32,
    element: ElementType,
    is_in_step: bool,
}

impl Header {
    fn parse(bytes: &[u8], offset: u64) -> Result<Self> {
        let [frame_type, channels, samples, block, index, bits, delay_sync_flag] =
            [4, 28, 64, 80, 84, 100, 236].map(|at| Little.number::<u32>(bytes, at));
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
            block,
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
    store: &dyn ByteSource,
    mut offset: u64,
    anomalies: &mut Anomalies,
) -> Result<Option<Header>> {
    while let Some(header) = next_header(store, offset, anomalies)? {
        if header.frame_type == FRAME_TYPES[0] && header.samples > 0 {
            return Ok(Some(header));
        }
        anomalies.record(Anomaly::NoSignal, 1);
        offset = header.end();
    }
    Ok(None)
}

/// The first header from `start` on. The firmware's recorder pads with zeros, which are no fault.
fn next_header(
    store: &dyn ByteSource,
    start: u64,
    anomalies: &mut Anomalies,
) -> Result<Option<Header>> {
    let mut bytes = [0; HEADER_LEN];
    let mut offset = start;
    let mut is_padding = true;
    let header = loop {
        let present = store.read_at(offset, &mut bytes)?;
        let bytes = &bytes[..present];
        if present < HEADER_LEN && bytes.starts_with(KRAKEN_SYNC_WORD) {
            anomalies.record(Anomaly::PartialFrame, present as u64);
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
        anomalies.record(Anomaly::Stray, offset - start);
    }
    Ok(header)
}

#[derive(Clone)]
struct Frames {
    /// The last data frame that was found.
    last: Header,
    /// Whether its samples are yet to be given.
    is_pending: bool,
    /// The samples and the ADC's blocks of the frames that directly followed another data frame.
    samples: u64,
    blocks: u64,
}

impl SegmentReader for Frames {
    fn next(
        &mut self,
        store: &dyn ByteSource,
        anomalies: &mut Anomalies,
    ) -> Result<Option<Segment>> {
        if !self.is_pending {
            let Some(frame) = next_data_frame(store, self.last.end(), anomalies)? else {
                return Ok(None);
            };
            let last = std::mem::replace(&mut self.last, frame);
            self.is_pending = true;
            if let Some(gap) = self.gap_between(&last, &frame, anomalies)? {
                return Ok(Some(gap));
            }
        }
        self.is_pending = false;
        let samples = self.last.samples.into();
        if !self.last.is_in_step && self.last.channels > 1 {
            anomalies.record(Anomaly::OutOfStep, samples);
        }
        Ok(Some(Segment::Planar { offset: self.last.offset + HEADER_LEN as u64, samples }))
    }
}

impl Frames {
    /// The samples that are missing between two data frames.
    fn gap_between(
        &mut self,
        last: &Header,
        next: &Header,
        anomalies: &mut Anomalies,
    ) -> Result<Option<Segment>> {
        let kind = |frame: &Header| (frame.channels, frame.element, frame.sample_rate);
        if kind(last) != kind(next) {
            return Err(Error::format(format!(
                "its KrakenSDR frames change their channels, sample type or rate at byte {}: split \
             it there",
                next.offset
            )));
        }
        anomalies.record(Anomaly::Retuned, u64::from(last.carrier != next.carrier));
        // Frames that have not been through the firmware's decimator are not counted.
        if last.index == 0 && next.index == 0 {
            return Ok(None);
        }
        let missing_frames = i64::from(next.index.wrapping_sub(last.index) as i32) - 1;
        let blocks = u32::try_from(next.block.wrapping_sub(last.block) as i32).unwrap_or(0);
        if missing_frames == 0 {
            self.samples += u64::from(next.samples);
            self.blocks += u64::from(blocks);
        }
        let missing = match self.block_len(last, next, blocks) {
            Some(len) if missing_frames > 0 && blocks > 0 => {
                ((f64::from(blocks) * len).round() as i64 - i64::from(next.samples)).max(0)
            }
            _ => missing_frames.saturating_mul(last.samples.into()),
        };
        Ok(jump(missing, anomalies))
    }

    /// The samples that one block of the ADC gives, which no header states.
    fn block_len(&self, last: &Header, next: &Header, blocks: u32) -> Option<f64> {
        if self.blocks > 0 {
            return Some(self.samples as f64 / self.blocks as f64);
        }
        // The stamps are coarse, but a frame is usually a whole number of blocks.
        let passed =
            time_stamp(next.time_stamp)?.duration_since(time_stamp(last.time_stamp)?).ok()?;
        let by_stamps = passed.as_secs_f64() * next.sample_rate as f64 / f64::from(blocks);
        let blocks_in_frame = (f64::from(next.samples) / by_stamps).round();
        (1.0..1e6).contains(&blocks_in_frame).then(|| f64::from(next.samples) / blocks_in_frame)
    }
}
