//! Linrad's .raw: a packed header of 41 bytes, and then interleaved 16-bit samples.

use std::time::Duration;

use super::bytes::ByteSource;
use super::channel::Tuning;
use super::joined::SecondHeader;
use super::segments::{KnownSegments, Layout, Segment, StreamInfo};
use super::time::unix_time;
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::Endian::Little;
use crate::io::encoding::{Conversion, Encoding};
use crate::io::name::Kind;
use crate::io::signature::{LINRAD_HEADER_LEN, LINRAD_START, is_linrad};

/// The bits of the input mode for packed 18-bit samples, bytes, floats and 64-bit integers.
const OTHER_SAMPLE_TYPES: u32 = 1 | 8 | 64 | 128;

pub(super) fn describe(store: &dyn ByteSource) -> Result<Layout> {
    let header = store.header(LINRAD_HEADER_LEN)?;
    let [seconds, megahertz] = [4, 12].map(|at| Little.number::<f64>(&header, at));
    let [mode, channels, converters, rate] =
        [24, 28, 32, 36].map(|at| Little.number::<u32>(&header, at));
    let refusal = |variant| {
        Err(Error::format(format!(
            "it is a Linrad recording {variant}, which is not read: save it as a WAV"
        )))
    };
    if mode & OTHER_SAMPLE_TYPES != 0 {
        return refusal("whose samples do not have 16 bits");
    }
    if header[40] != 0 {
        return refusal("with calibration data");
    }
    let element = ElementType { scalar: Scalar::I16, complex: converters == 2 * channels };
    let is_inverted = element.complex && Little.number::<i32>(&header, 20) < 0;
    let conversion = is_inverted.then_some(Conversion::ConjugateI16);
    let fraction = Duration::try_from_secs_f64(seconds.fract()).ok();
    let tuning = Tuning {
        sample_rate: Some(rate.into()),
        carrier: Some((megahertz * 1e6).round()),
        start_time: fraction.and_then(|fraction| unix_time(seconds as u64, fraction)),
        ..Tuning::default()
    };
    let encoding = Encoding { element, endian: Little, conversion };
    let second_header = SecondHeader {
        kind: Kind::Linrad,
        len: LINRAD_HEADER_LEN,
        mark: (0, LINRAD_START.into()),
        is_header: is_linrad,
    };
    let info = StreamInfo {
        second_header: Some(second_header),
        ..StreamInfo::radio(Kind::Linrad, encoding, channels as usize, tuning)
    };
    let samples = Segment::Interleaved { offset: LINRAD_HEADER_LEN as u64, len: None };
    Ok((info, KnownSegments::reader([samples])))
}
