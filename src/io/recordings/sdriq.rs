//! SDRangel's .sdriq: a header of 32 bytes, and then one complex channel.

use super::bytes::ByteSource;
use super::channel::Tuning;
use super::joined::SecondHeader;
use super::segments::{KnownSegments, Layout, Segment, StreamInfo};
use super::time::time_stamp;
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::Encoding;
use crate::io::encoding::Endian::Little;
use crate::io::name::Kind;
use crate::io::signature::{SDRIQ_HEADER_LEN, is_sdriq};

pub(super) fn describe(store: &dyn ByteSource) -> Result<Layout> {
    let header = store.header(SDRIQ_HEADER_LEN)?;
    let refusal = |cause: &str| {
        Error::format(format!(
            "its SDRangel header {cause}: mend it with SDRangel's rescuesdriq, or save what \
             follows the header as raw samples (`tail -c +33` into a .cs16, if they have 16 bits)"
        ))
    };
    if !is_sdriq(&header) {
        return Err(refusal("fails its checksum, as those before version 4.2.1 do"));
    }
    let bits = Little.number::<u32>(&header, 20);
    let scalar = match bits {
        16 => Scalar::I16,
        24 => Scalar::I32,
        _ => return Err(refusal(&format!("states {bits} bits, not 16 or 24"))),
    };
    let tuning = Tuning {
        sample_rate: Some(Little.number::<u32>(&header, 0).into()),
        carrier: Some(Little.number::<u64>(&header, 4) as f64),
        start_time: time_stamp(Little.number(&header, 12)),
        ..Tuning::default()
    };
    let encoding = Encoding::plain(ElementType::complex(scalar), Little);
    let mut info = StreamInfo::radio(Kind::Sdriq, encoding, 1, tuning);
    // 24 bits lie at the low end of their 32.
    info.scaling.scale = 1.0 / f64::from(1 << (bits - 1));
    info.second_header = Some(SecondHeader {
        kind: Kind::Sdriq,
        len: SDRIQ_HEADER_LEN,
        // The sample size, which is fixed when SDRangel is built, and a filler.
        mark: (20, header[20..28].to_vec()),
        is_header: is_sdriq,
    });
    let samples = Segment::Interleaved { offset: SDRIQ_HEADER_LEN as u64, len: None };
    Ok((info, KnownSegments::reader([samples])))
}
