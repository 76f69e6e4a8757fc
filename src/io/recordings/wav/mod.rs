//! WAV and RF64, as radio programs write them: each pair of audio channels is I and Q.

mod chunks;
mod kiwi;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use chunks::{Chunk, DataChunks};
use kiwi::Clock;

use super::bytes::ByteSource;
use super::channel::Tuning;
use super::checked_channels;
use super::segments::{KnownSegments, Layout, Segment, StreamInfo};
use crate::array::{ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::ReadOptions;
use crate::io::encoding::Endian::Little;
use crate::io::encoding::{Conversion, Encoding, cut_short, damaged};
use crate::io::name::Kind;
use crate::io::signature::is_wav;

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const EXTENSIBLE: u16 = 0xfffe;
const START_LEN: usize = 12;
/// Beside the samples, real files have a handful.
const MAX_CHUNKS: usize = 4096;

/// The RIFF size is often wrong, and is not used.
pub(super) fn describe(
    store: &dyn ByteSource,
    path: &Path,
    options: &ReadOptions,
) -> Result<Layout> {
    let start = store.bytes_at(0, START_LEN)?;
    if !is_wav(&start) {
        return Err(Error::format(
            "this is not a WAV file: if it is raw samples, end its name in .bin",
        ));
    }
    let mut fields = Fields::default();
    let mut data = fields.read_up_to_data(store)?;
    if let Some(sizes) = fields.of(b"ds64", 16)
        && (data.len == u64::from(u32::MAX) || !start.starts_with(b"RIFF"))
    {
        data.len = Little.number::<u64>(sizes, 8).min(1 << 62);
    }

    let is_kiwi = fields.of(b"kiwi", 0).is_some();
    let mut warning = None;
    let only_segment = match store.len() {
        _ if is_kiwi => None,
        None => is_placeholder(data.len)
            .then_some(Segment::Interleaved { offset: data.start, len: None }),
        Some(file_len) => {
            let has_more = chunks_from(store, data.end())?.iter().any(|next| &next.id == b"data");
            if !has_more {
                (data.len, warning) = true_data_len(store, file_len, data.start, data.len)?;
            }
            for chunk in chunks_from(store, data.end())? {
                fields.add(store, chunk)?;
            }
            (!has_more).then_some(Segment::Interleaved { offset: data.start, len: Some(data.len) })
        }
    };

    let format = fields.of(b"fmt ", 16).ok_or_else(|| damaged("its WAV has no format chunk"))?;
    let (encoding, channels) = sample_layout(format, options)?;
    let record_size = (encoding.stored_size() * channels) as u64;
    let sample_rate = f64::from(Little.number::<u32>(format, 4));
    let clock = Clock::new(sample_rate);
    let tuning = match is_kiwi {
        true => kiwi::tuning(store, path, clock.clone(), data, record_size)?,
        false => fields.of(b"auxi", 36).map(auxiliary).unwrap_or_default(),
    };
    let start_time = sdrangel_time(path).or(tuning.start_time);
    let tuning = Tuning { sample_rate: Some(sample_rate), start_time, ..tuning };
    let mut info = StreamInfo::radio(Kind::Wav, encoding, channels, tuning);
    info.warnings.extend(warning);
    let every_chunk = DataChunks { first: Some(data), offset: data.end(), record_size, clock };
    Ok((
        info,
        only_segment.map_or(Box::new(every_chunk), |segment| KnownSegments::reader([segment])),
    ))
}

/// Whether this is what programs state when they cannot know the length: 0, 2 GiB or the most.
fn is_placeholder(len: u64) -> bool {
    matches!(len, 0 | 0x7fff_0000..=0x8000_0000 | 0xffff_0000..=0xffff_ffff | 0x4000_0000_0000_0000)
}

/// An `auxi` starts with the time, and has the carrier. SDR Console's is XML instead,
/// which shows as an impossible month.
fn auxiliary(fields: &[u8]) -> Tuning {
    let [year, month, _weekday, day, hour, minute, second, milli] =
        std::array::from_fn(|index| Little.number::<u16>(fields, 2 * index));
    if month > 12 {
        return Tuning::default();
    }
    let time = format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z");
    Tuning {
        carrier: Some(Little.number::<u32>(fields, 32).into()),
        start_time: humantime::parse_rfc3339(&time).ok(),
        ..Tuning::default()
    }
}

/// SDRangel puts local time in `auxi`, but UTC in a name such as `rec.2024-07-01T12_00_00_000.wav`.
fn sdrangel_time(path: &Path) -> Option<SystemTime> {
    const LEN: usize = "2024-07-01T12_00_00_000".len();
    let name = path.file_stem()?.to_str()?;
    (0..name.len()).rev().find_map(|start| {
        let (seconds, milliseconds) = name.get(start..start + LEN)?.rsplit_once('_')?;
        humantime::parse_rfc3339(&format!("{}.{milliseconds}Z", seconds.replace('_', ":"))).ok()
    })
}

/// The type of a sample and the number of channels. Audio channels are real ones if their number
/// is odd, or if the options describe them so.
fn sample_layout(format: &[u8], options: &ReadOptions) -> Result<(Encoding, usize)> {
    let [mut code, audio_channels, block_len, bits] =
        [0, 2, 12, 14].map(|offset| Little.number::<u16>(format, offset));
    if code == EXTENSIBLE && format.len() >= 26 {
        code = Little.number(format, 24);
    }
    // The block length is often wrong too. It only tells whether 24 bits are padded to 32.
    let is_padded = u32::from(block_len) == 4 * u32::from(audio_channels);
    let (scalar, conversion) = match (code, bits.div_ceil(8)) {
        (PCM, 1) => (Scalar::U8, None),
        (PCM, 2) => (Scalar::I16, None),
        (PCM, 3) if !is_padded => (Scalar::I32, Some(Conversion::Int24)),
        (PCM, 3 | 4) => (Scalar::I32, None),
        (FLOAT, 4) => (Scalar::F32, None),
        (FLOAT, 8) => (Scalar::F64, None),
        _ => {
            return Err(Error::format(format!(
                "its WAV audio format ({code:#x}, {bits} bits) is not plain integers or floats: \
                 save it as PCM"
            )));
        }
    };
    let given = options.format.map(|format| format.encoding().element);
    let are_real = given.is_some_and(|given| !given.complex)
        && match options.num_channels {
            Some(channels) => channels == usize::from(audio_channels),
            None => given == Some(ElementType::real(scalar)),
        };
    let complex = audio_channels % 2 == 0 && !are_real;
    let channels = checked_channels(usize::from(audio_channels) / if complex { 2 } else { 1 })?;
    Ok((
        Encoding { element: ElementType { scalar, complex }, endian: Little, conversion },
        channels,
    ))
}

/// The start of the first chunk of each name.
#[derive(Default)]
struct Fields(BTreeMap<[u8; 4], Vec<u8>>);

impl Fields {
    fn add(&mut self, store: &dyn ByteSource, chunk: Chunk) -> Result<()> {
        if matches!(&chunk.id, b"fmt " | b"ds64" | b"auxi" | b"kiwi") {
            self.0.entry(chunk.id).or_insert(chunk.fields(store)?);
        }
        Ok(())
    }

    fn read_up_to_data(&mut self, store: &dyn ByteSource) -> Result<Chunk> {
        let mut offset = START_LEN as u64;
        while let Some(chunk) = Chunk::at(store, offset)? {
            if &chunk.id == b"data" {
                return Ok(chunk);
            }
            self.add(store, chunk)?;
            offset = chunk.end();
        }
        Err(cut_short("its WAV has no data chunk"))
    }

    /// The fields of the chunk `id`, if there is one with at least `needed` bytes.
    fn of(&self, id: &[u8; 4], needed: usize) -> Option<&[u8]> {
        self.0.get(id).map(Vec::as_slice).filter(|fields| fields.len() >= needed)
    }
}

/// The chunks of a file from `offset` on.
fn chunks_from(store: &dyn ByteSource, mut offset: u64) -> Result<Vec<Chunk>> {
    let mut chunks = Vec::new();
    while chunks.len() < MAX_CHUNKS
        && let Some(chunk) = Chunk::at(store, offset)?
    {
        chunks.push(chunk);
        offset = chunk.end();
    }
    Ok(chunks)
}

/// How many bytes of samples lie at `start`, with a warning if the header misleads.
fn true_data_len(
    store: &dyn ByteSource,
    file_len: u64,
    start: u64,
    stated: u64,
) -> Result<(u64, Option<String>)> {
    let present = file_len - start;
    let only_chunks_follow = |len: u64| -> Result<bool> {
        let offset = start + len.next_multiple_of(2);
        let end = chunks_from(store, offset)?.last().map_or(offset, Chunk::end);
        // The pad byte after a last chunk of odd size may be missing.
        Ok(end == file_len || end == file_len + 1)
    };
    let corrected = |len, cause: &str| {
        (
            len,
            Some(format!(
                "its header states {stated} bytes of samples, but it holds {len} ({cause})"
            )),
        )
    };
    let Some(rest) = present.checked_sub(stated) else {
        return Ok(corrected(present, "it was cut short, or its recorder did not finish"));
    };
    let unwrapped = stated + (rest >> 32 << 32);
    Ok(if only_chunks_follow(stated)? {
        (stated, None)
    } else if stated == 0 {
        corrected(present, "its recorder did not finish")
    } else if unwrapped > stated || stated == u64::from(u32::MAX) {
        corrected(
            if only_chunks_follow(unwrapped)? { unwrapped } else { present },
            "a WAV size ends at 4 GiB",
        )
    } else {
        (
            stated,
            Some(format!(
                "{rest} bytes follow the samples that its header states, and are left out"
            )),
        )
    })
}
