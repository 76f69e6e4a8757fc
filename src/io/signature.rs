//! Recognises a format by its first bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::encoding::Endian::Little;
use super::name::Kind;
use crate::base::error::Error;

/// Enough for every signature.
pub(super) const HEAD_LEN: usize = 264;
/// How much of a file is looked at. More than a signature is needed to tell text from samples.
const FILE_HEAD_LEN: u64 = 4096;
/// Enough unless [`needs_more`] says otherwise.
pub(super) const SHORT_HEAD_LEN: usize = SDRIQ_HEADER_LEN;
pub(super) const SDRIQ_HEADER_LEN: usize = 32;
pub(super) const KRAKEN_SYNC_WORD: &[u8] = &0x2bf7_b95a_u32.to_le_bytes();
pub(super) const LINRAD_HEADER_LEN: usize = 41;
pub(super) const LINRAD_START: &[u8] = &(-1_i32).to_le_bytes();
/// Programs of DOS end a text with Ctrl-Z.
const END_OF_TEXT: char = '\x1a';
const HDF5: &[u8] = b"\x89HDF\r\n\x1a\n";
const ZIP: &[u8] = b"PK\x03\x04";

/// A format that is known, so as not to be taken for samples, but is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unread {
    pub name: &'static str,
    remedy: &'static str,
}

impl Unread {
    pub fn refusal(self) -> Error {
        Error::format(format!("it is {}, which is not read: {}", self.name, self.remedy))
    }
}

const UNPACK: &str = "unpack it first";
const TO_WAV: &str =
    "convert it to a WAV, as `ffmpeg -i FILE -c:a pcm_f32le -rf64 auto OUT.wav` does";
const A_PICTURE: &str = "name the array or the recording that it shows";

/// The format that starts with `head`. No signature is so short that noise is likely to have it.
pub(super) fn recognise(head: &[u8]) -> Option<Kind> {
    let at = |offset: usize, mark: &[u8]| head.get(offset..).is_some_and(|at| at.starts_with(mark));
    let starts = |mark: &[u8]| at(0, mark);
    let unread = |name, remedy| Kind::Unread(Unread { name, remedy });
    let is_blue_order = |order: &[u8; 4]| at(4, order);
    Some(match head {
        _ if starts(b"\x93NUMPY") => Kind::Npy,
        _ if starts(b"MATLAB 5.0") || starts(b"MATLAB 7.") => Kind::Mat,
        _ if starts(HDF5) => Kind::Hdf5,
        _ if starts(ZIP) && contains(head, b".npy") => Kind::Npz,
        _ if is_wav(head) => Kind::Wav,
        _ if starts(KRAKEN_SYNC_WORD) => Kind::Iqf,
        _ if is_sdriq(head) => Kind::Sdriq,
        _ if starts(b"BLUE")
            && [b"EEEI", b"IEEE", b"VAX ", b"CRAY"].into_iter().any(is_blue_order) =>
        {
            Kind::Blue
        }
        _ if is_meta_sink(head) => Kind::MetaSink,
        _ if is_linrad(head) => Kind::Linrad,
        _ if starts(b"{TYPE:") && contains(&head[..head.len().min(20)], b"WV") => Kind::Wv,
        _ if at(257, b"ustar\0") || at(257, b"ustar ") => Kind::Sigmf,
        _ if head.trim_ascii_start().starts_with(b"{") && contains(head, b"\"core:") => {
            unread(SIGMF_JSON, "end its name in .sigmf-meta or .sigmf-collection")
        }
        [0x1f, 0x8b, 8, 0 | 8, _, _, _, _, 0 | 2 | 4, ..] => unread("compressed by gzip", UNPACK),
        _ if starts(ZIP) => unread(ZIP_ARCHIVE, UNPACK),
        _ if starts(b"\xfd7zXZ\0") => unread("compressed by xz", UNPACK),
        _ if starts(b"\x28\xb5\x2f\xfd") => unread("compressed by zstd", UNPACK),
        _ if starts(b"BZh") && at(4, b"1AY&SY") => unread("compressed by bzip2", UNPACK),
        _ if starts(b"7z\xbc\xaf\x27\x1c") => unread("a 7z archive", UNPACK),
        _ if starts(b"RIFX") && at(8, b"WAVE") => unread("a big-endian WAV (RIFX)", TO_WAV),
        _ if starts(b"riff\x2e\x91\xcf\x11") => unread("Wave64", TO_WAV),
        _ if starts(b"FORM") && at(8, b"AIF") => unread("AIFF", TO_WAV),
        _ if starts(b"fLaC") && at(5, b"\0\0\x22") => unread("FLAC", TO_WAV),
        _ if starts(b"OggS\0") => unread("Ogg", TO_WAV),
        _ if starts(b"caff\0\x01") => unread("Core Audio", TO_WAV),
        _ if starts(b".snd\0\0") => unread("Sun audio", TO_WAV),
        _ if starts(b"Octave-1-") => {
            unread("Octave's binary format", "save it again with -v7 or -text")
        }
        _ if starts(b"\x89PNG\r\n") => unread("a PNG picture", A_PICTURE),
        _ if starts(b"GIF87a") || starts(b"GIF89a") => unread("a GIF picture", A_PICTURE),
        _ if is_octave_text(head) => Kind::Octave,
        _ if is_text(head) => Kind::Text,
        _ => return None,
    })
}

const SIGMF_JSON: &str = "SigMF's JSON under another name";
const ZIP_ARCHIVE: &str = "a zip archive";

/// Whether a short head may be of a format that shows only later, such as an archive or text.
pub(super) fn needs_more(head: &[u8]) -> bool {
    let mut name = head.iter().take_while(|&&byte| byte != 0).peekable();
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    head.starts_with(ZIP)
        || head.starts_with(LINRAD_START)
        || has_only_text(head)
        || (name.peek().is_some() && name.all(is_text))
}

/// What a file holds: by its first bytes, or else by its ending.
pub(super) fn kind_of_file(path: &Path) -> Kind {
    let named = Kind::of(path);
    let head = head_of(path);
    let has_metadata = || path.with_extension("sigmf-meta").is_file();
    match (recognise(&head), named) {
        (None, Kind::Mat) => named,
        (None, _) if path.is_file() && has_user_block(path).unwrap_or(false) => Kind::Hdf5,
        (None, _) => named,
        // Here the ending is the more exact of the two.
        (Some(Kind::Unread(Unread { name: SIGMF_JSON, .. })), Kind::Sigmf)
        | (Some(Kind::Unread(Unread { name: ZIP_ARCHIVE, .. })), Kind::Npz) => named,
        // MATLAB's `save -ascii` writes text to a .mat. Other formats say why text is not theirs.
        (Some(Kind::Text), _) if !matches!(named, Kind::Raw | Kind::Mat) => named,
        // The metadata may account for the header.
        (Some(_), Kind::Sigmf) if super::name::ending(path) == "sigmf-data" && has_metadata() => {
            named
        }
        (Some(found), _) => found,
    }
}

/// HDF5 may start after 512 bytes of its writer's own, or after twice as many, and so on.
fn has_user_block(path: &Path) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut mark = [0; HDF5.len()];
    for doublings in 0..12 {
        file.seek(SeekFrom::Start(512 << doublings))?;
        file.read_exact(&mut mark)?;
        if mark == HDF5 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `head`, the start of a file, has only letters and white space.
pub(super) fn has_only_text(head: &[u8]) -> bool {
    // This follows a byte order mark, and turns each byte that is not UTF-8 into U+FFFD.
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    let is_binary = |letter: char| {
        letter.is_ascii_control() && !letter.is_ascii_whitespace() && letter != END_OF_TEXT
    };
    !text.contains(is_binary)
        && 2 * text.matches(|c: char| c.is_ascii()).count() >= text.chars().count()
}

/// Strong 8-bit samples may all be letters, but then they have no line's end, and are no numbers.
fn is_text(head: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    let is_one_row = || {
        let is_of_number = |c: char| c.is_ascii_digit() || "+-.,; \t()\"eEijNanIf".contains(c);
        text.contains(['.', ',', ';', ' ', '\t']) && text.chars().all(is_of_number)
    };
    has_only_text(head) && (text.contains(['\n', '\r']) || is_one_row() || is_one_title(&text))
}

/// The names of a wide table's columns may fill the head.
fn is_one_title(text: &str) -> bool {
    let is_of_name = |c: char| c.is_alphanumeric() || "_,; \t\"()[].-/#".contains(c);
    text.len() >= HEAD_LEN && text.contains([',', ';', '\t']) && text.chars().all(is_of_name)
}

fn is_octave_text(head: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    let mut comments = text.lines().take_while(|line| line.starts_with('#'));
    text.starts_with("# Created by Octave")
        || (comments.any(|line| line.starts_with("# name: "))
            && comments.next().is_some_and(|line| line.starts_with("# type: ") && line.len() < 40))
}

/// Whether the file is text that holds no variables.
pub(super) fn is_text_file(path: &Path) -> bool {
    let head = head_of(path);
    has_only_text(&head) && matches!(recognise(&head), None | Some(Kind::Text))
}

fn head_of(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if path.is_file() {
        // Whoever opens the file to read it reports a failure.
        drop(File::open(path).and_then(|file| file.take(FILE_HEAD_LEN).read_to_end(&mut head)));
    }
    head
}

fn contains(head: &[u8], mark: &[u8]) -> bool {
    head.windows(mark.len()).any(|window| window == mark)
}

pub(super) fn is_wav(head: &[u8]) -> bool {
    matches!(head.get(..4), Some(b"RIFF" | b"RF64" | b"BW64")) && head.get(8..12) == Some(b"WAVE")
}

/// Linrad's header has no mark but a first field of -1, so the others have to be possible too.
pub(super) fn is_linrad(head: &[u8]) -> bool {
    let Some(header) = head.get(..LINRAD_HEADER_LEN) else { return false };
    let [direction, mode, channels, converters, rate] =
        [20, 24, 28, 32, 36].map(|at| Little.number::<i32>(header, at));
    // Small integers, read as a double, are NaN or nearly zero.
    let is_ordinary = |at| {
        let number = Little.number::<f64>(header, at);
        number == 0.0 || (1e-6..1e10).contains(&number.abs())
    };
    header.starts_with(LINRAD_START)
        && matches!((direction, mode, channels), (-1..=1, 0..=255, 1 | 2))
        && (converters == channels || converters == 2 * channels)
        && rate >= 1000
        && is_ordinary(4)
        && is_ordinary(12)
}

/// SDRangel's header has no mark, but ends in a CRC-32 of itself.
pub(super) fn is_sdriq(head: &[u8]) -> bool {
    let Some(header) = head.get(..SDRIQ_HEADER_LEN) else { return false };
    let mut checksum = flate2::Crc::new();
    checksum.update(&header[..28]);
    checksum.sum() == Little.number::<u32>(header, 28)
}

/// A serialised dictionary, whose first name is one of the File Meta Sink's.
pub(super) fn is_meta_sink(head: &[u8]) -> bool {
    const NAMES: [&[u8]; 8] =
        [b"strt", b"bytes", b"cplx", b"type", b"size", b"rx_time", b"rx_rate", b"version"];
    let [7 | 9, 7, 2, 0, len, rest @ ..] = head else { return false };
    rest.get(..usize::from(*len)).is_some_and(|name| NAMES.contains(&name))
}
