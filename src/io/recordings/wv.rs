//! Rohde & Schwarz's waveforms (.wv): tags such as `{CLOCK:1e6}`, and binary ones such as
//! `{WAVEFORM-9:#...}`, whose number counts the `#` and the bytes after it.

use super::bytes::ByteSource;
use super::channel::Tuning;
use super::segments::{KnownSegments, Layout, Segment, StreamInfo};
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Encoding, Endian, cut_short};
use crate::io::name::Kind;

/// The longest tag of text. Lists of markers can be long.
const MAX_TAG_LEN: usize = 1 << 20;

pub(super) fn describe(store: &dyn ByteSource) -> Result<Layout> {
    let refusal = |variant| {
        Err(Error::format(format!(
            "it is a Rohde & Schwarz .wv {variant}, which is not read: save one plain waveform"
        )))
    };
    let mut tuning = Tuning::default();
    let mut offset = 0;
    loop {
        let name = text_before(b':', store, &mut offset)?;
        let name = name.trim_start_matches(|letter: char| letter == '{' || letter.is_whitespace());
        let binary =
            name.rsplit_once('-').and_then(|(name, len)| Some((name, len.parse::<u64>().ok()?)));
        match (name, binary) {
            (_, Some(("WAVEFORM", len @ 1..=0xffff_ffff_ffff))) => {
                text_before(b'#', store, &mut offset)?;
                let encoding = Encoding::plain(ElementType::complex(Scalar::I16), Endian::Little);
                let samples = Segment::Interleaved { offset, len: Some(len - 1) };
                return Ok((
                    StreamInfo::radio(Kind::Wv, encoding, 1, tuning),
                    KnownSegments::reader([samples]),
                ));
            }
            (_, Some(("WWAVEFORM", _))) => return refusal("that is encrypted"),
            (_, Some((_, len))) => {
                text_before(b'#', store, &mut offset)?;
                // This passes the closing brace too.
                offset = offset.saturating_add(len);
            }
            (name, None) => match (name, text_before(b'}', store, &mut offset)?) {
                ("TYPE", value) if value.contains("MWV") => return refusal("of several segments"),
                ("CLOCK", value) => tuning.sample_rate = value.trim().parse().ok(),
                _ => {}
            },
        }
    }
}

/// The text from `offset` up to the next `end`. It moves `offset` past that.
fn text_before(end: u8, store: &dyn ByteSource, offset: &mut u64) -> Result<String> {
    let mut len = 64;
    loop {
        let bytes = store.bytes_at(*offset, len)?;
        if let Some(at) = bytes.iter().position(|&byte| byte == end) {
            *offset += at as u64 + 1;
            return Ok(String::from_utf8_lossy(&bytes[..at]).into_owned());
        }
        if bytes.len() < len || len >= MAX_TAG_LEN {
            return Err(cut_short("its .wv has no WAVEFORM tag"));
        }
        len *= 4;
    }
}
