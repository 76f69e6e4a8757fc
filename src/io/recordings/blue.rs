//! MIDAS BLUE files of type 1000: a header of 512 bytes, one channel, and a list of keywords.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use super::anomalies::{Anomalies, Anomaly};
use super::bytes::ByteSource;
use super::channel::Tuning;
use super::segments::{Layout, Segment, SegmentReader, StreamInfo};
use super::time::unix_time;
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::setting_name::FORMAT;
use crate::io::encoding::{Encoding, Endian, damaged};
use crate::io::name::Kind;

/// The header takes one block, and the keywords start at one.
const BLOCK_LEN: u64 = 512;
const MAX_KEYWORD_BYTES: u64 = 1 << 20;
const SECONDS_FROM_1950_TO_1970: f64 = 631_152_000.0;
const CARRIER: &[u8] = b"RF_FREQ";
/// The second letter of a format.
const SCALARS: [(u8, Scalar); 8] = [
    (b'B', Scalar::I8),
    (b'O', Scalar::U8),
    (b'I', Scalar::I16),
    (b'U', Scalar::U16),
    (b'L', Scalar::I32),
    (b'X', Scalar::I64),
    (b'F', Scalar::F32),
    (b'D', Scalar::F64),
];

pub(super) fn describe(store: &dyn ByteSource) -> Result<Layout> {
    let bytes = store.header(BLOCK_LEN as usize)?;
    let endian = byte_order(&bytes[4..8]).ok_or_else(|| {
        Error::format("its MIDAS BLUE header is in VAX's or Cray's numbers: convert it to EEEI")
    })?;
    let header = Header { bytes: &bytes, endian };
    if header.integer(12) != 0 {
        return Err(Error::format(format!(
            "it is a detached MIDAS BLUE header: name the .det file that has its samples, and \
             give {FORMAT}"
        )));
    }
    let [offset, len] = [header.size(32)?, header.size(40)?];
    if offset < BLOCK_LEN {
        return Err(damaged("its MIDAS BLUE samples start within its header"));
    }
    let encoding = header.encoding().map_err(|variant| {
        Error::format(format!(
            "it is MIDAS BLUE {variant}, which is not read: copy its {len} bytes from byte \
             {offset} on to a file of their own, and give {FORMAT}"
        ))
    })?;
    let keywords = header.keywords();
    // A pipe cannot come back from keywords that follow the samples.
    let can_reach = store.len().is_some() || keywords.end <= offset;
    let mut carrier = header.text_keyword(CARRIER);
    if can_reach && !keywords.is_empty() {
        let len = (keywords.end - keywords.start).min(MAX_KEYWORD_BYTES);
        let list = store.bytes_at(keywords.start, len as usize)?;
        carrier = keyword(&list, endian, CARRIER).or(carrier);
    }
    let tuning = Tuning {
        sample_rate: header.sample_rate(),
        carrier,
        start_time: header.start_time(),
        ..Tuning::default()
    };
    let segment_reader = Samples { offset, len, keywords, step: Step::Samples };
    Ok((StreamInfo::radio(Kind::Blue, encoding, 1, tuning), Box::new(segment_reader)))
}

fn byte_order(name: &[u8]) -> Option<Endian> {
    match name {
        b"EEEI" => Some(Endian::Little),
        b"IEEE" => Some(Endian::Big),
        _ => None,
    }
}

struct Header<'a> {
    bytes: &'a [u8],
    endian: Endian,
}

impl Header<'_> {
    fn integer(&self, at: usize) -> i32 {
        self.endian.number(self.bytes, at)
    }

    fn float(&self, at: usize) -> f64 {
        self.endian.number(self.bytes, at)
    }

    fn size(&self, at: usize) -> Result<u64> {
        let size = self.float(at);
        let is_whole = (0.0..2_f64.powi(53)).contains(&size) && size.fract() == 0.0;
        is_whole.then_some(size as u64).ok_or_else(|| damaged("a MIDAS BLUE size is no count"))
    }

    /// The error names the variant.
    fn encoding(&self) -> Result<Encoding, String> {
        let file_type = self.integer(48);
        if !matches!(file_type, 1000 | 1001) {
            return Err(format!("of type {file_type}"));
        }
        let format = &self.bytes[52..54];
        let scalar = SCALARS.iter().find(|(letter, _)| *letter == format[1]);
        let (b'C' | b'S', Some(&(_, scalar))) = (format[0], scalar) else {
            return Err(format!("in the format {}", format.escape_ascii()));
        };
        let order = &self.bytes[8..12];
        let endian = byte_order(order).ok_or(format!("in {} numbers", order.escape_ascii()))?;
        Ok(Encoding::plain(ElementType { scalar, complex: format[0] == b'C' }, endian))
    }

    /// Where the list of keywords lies.
    fn keywords(&self) -> Range<u64> {
        let [block, len] = [24, 28].map(|at| u64::try_from(self.integer(at)).unwrap_or(0));
        if block == 0 { 0..0 } else { block * BLOCK_LEN..block * BLOCK_LEN + len }
    }

    /// The header itself has room for a few, as `NAME=VALUE`.
    fn text_keyword(&self, name: &[u8]) -> Option<f64> {
        let mut entries = self.bytes[164..256].split(|&byte| byte == 0);
        entries.find_map(|entry| parse(entry.strip_prefix(name)?.strip_prefix(b"=")?))
    }

    fn sample_rate(&self) -> Option<f64> {
        let step = self.float(264);
        // The unit 1 is seconds. With none, a step of 1 only counts the samples.
        let is_time = self.integer(272) == 1 || (self.integer(272) == 0 && step != 1.0);
        let whole = step.recip().round();
        is_time.then(|| if whole.recip() == step { whole } else { step.recip() })
    }

    fn start_time(&self) -> Option<SystemTime> {
        let time_code = self.float(56) - SECONDS_FROM_1950_TO_1970;
        let later = self.float(256) + self.text_keyword(b"TC_PREC").unwrap_or(0.0);
        let rest = time_code.fract() + later;
        let seconds = time_code.trunc() + rest.floor();
        unix_time(seconds as u64, Duration::try_from_secs_f64(rest - rest.floor()).ok()?)
    }
}

fn parse(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.trim_matches([' ', '\0']).parse().ok()
}

/// Each entry has its length, that length without the value, its name's length, a letter for its
/// type, the value and the name.
fn keyword(mut list: &[u8], endian: Endian, name: &[u8]) -> Option<f64> {
    loop {
        let fields = list.get(..8)?;
        let len = endian.number::<u32>(fields, 0) as usize;
        let value_len = len.checked_sub(endian.number::<u16>(fields, 4).into())?;
        let (value, rest) = list.get(8..len)?.split_at_checked(value_len)?;
        if rest.get(..fields[6].into()) == Some(name) {
            return match (fields[7], value.len()) {
                (b'D', 8) => Some(endian.number(value, 0)),
                (b'F', 4) => Some(endian.number::<f32>(value, 0).into()),
                (b'L', 4) => Some(endian.number::<i32>(value, 0).into()),
                (b'X', 8) => Some(endian.number::<i64>(value, 0) as f64),
                (b'A', _) => parse(value),
                _ => None,
            };
        }
        list = &list[len..];
    }
}

#[derive(Clone, Copy)]
enum Step {
    Samples,
    Rest,
    End,
}

#[derive(Clone)]
struct Samples {
    offset: u64,
    len: u64,
    keywords: Range<u64>,
    step: Step,
}

impl SegmentReader for Samples {
    fn next(
        &mut self,
        store: &dyn ByteSource,
        anomalies: &mut Anomalies,
    ) -> Result<Option<Segment>> {
        let Self { offset, len, .. } = *self;
        match std::mem::replace(&mut self.step, Step::End) {
            Step::Samples if len == 0 && self.keywords.start < offset => {
                anomalies.record(Anomaly::Unfinished, 1);
                Ok(Some(Segment::Interleaved { offset, len: None }))
            }
            Step::Samples => {
                self.step = Step::Rest;
                Ok(Some(Segment::Interleaved { offset, len: Some(len) }))
            }
            Step::Rest => {
                let end = (offset + len).max(self.keywords.end).next_multiple_of(BLOCK_LEN);
                let rest = store.bytes_at(end, BLOCK_LEN as usize)?;
                anomalies.record(Anomaly::Surplus, rest.iter().any(|&byte| byte != 0).into());
                Ok(None)
            }
            Step::End => Ok(None),
        }
    }
}
