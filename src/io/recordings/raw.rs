//! Samples with no header.

use std::path::Path;

use super::bytes::OpenFile;
use super::channel::Tuning;
use super::segments::{KnownSegments, Layout, Segment, StreamInfo};
use super::{Recording, checked_channels, matrix, stored};
use crate::array::{Order, checked_bytes};
use crate::base::error::{Error, Result};
use crate::base::setting_name::{FORMAT, SHAPE};
use crate::io::name::{Kind, ending};
use crate::io::{ReadOptions, SampleFormat};

pub(super) fn describe(path: &Path, options: &ReadOptions) -> Result<Layout> {
    let format = sample_format(path, options)?;
    let channels = checked_channels(options.num_channels.unwrap_or(implied_by_name(path).1))?;
    let mut info = StreamInfo::radio(Kind::Raw, format.encoding(), channels, Tuning::default());
    if format.lanes() > 1 {
        info.channels_in_lanes = Some(channels);
        info.channels = format.lanes();
    }
    Ok((info, KnownSegments::reader([Segment::Interleaved { offset: 0, len: None }])))
}

/// A file of samples, or the dump of a matrix.
pub(super) fn open(name: &str, path: &Path, options: &ReadOptions) -> Result<Recording> {
    let file = OpenFile::open(path)?;
    let (info, segment_reader) = describe(path, options)?;
    let Some(shape) = &options.shape else {
        return stored::open(name, file, (info, segment_reader));
    };
    let count = checked_bytes(shape, 1)? as u64;
    let needed = count * info.encoding.stored_size() as u64;
    if needed != file.len {
        return Err(Error::invalid(format!(
            "{count} elements of {} take {needed} bytes, but it has {}: check {SHAPE} and {FORMAT}",
            sample_format(path, options)?,
            file.len
        )));
    }
    if info.channels_in_lanes.is_some() {
        // The lanes run across the matrix's columns, so they are paired first.
        let info = StreamInfo { channels_in_lanes: Some(1), ..info };
        let stream = stored::open(name, file, (info, segment_reader))?;
        return Recording::in_memory(name, Kind::Raw, stream.to_array()?.reshape(shape)?);
    }
    stored::open(name, file, matrix::describe(info, 0, shape, Order::ColumnMajor)?)
}

fn sample_format(path: &Path, options: &ReadOptions) -> Result<SampleFormat> {
    if ["gz", "xz", "zip", "zst", "bz2", "7z"].contains(&ending(path).as_str()) {
        return Err(Error::format("it is compressed: unpack it first"));
    }
    if blah2_device(path) == "usrp" {
        return Err(Error::format(
            "blah2's USRP recording holds a buffer of cf32 from each channel in turn, and does \
             not state their length N: split it into a .cf32 for each channel c, as NumPy's \
             fromfile(FILE, 'c8').reshape(-1, 2, N)[:, c].tofile(NAME) does",
        ));
    }
    options.format.or(implied_by_name(path).0).ok_or_else(|| {
        Error::invalid(format!(
            "it has no header, and its name does not tell the type of its samples: give {FORMAT}, \
             such as cf32 (GNU Radio), cu8 (rtl_sdr), ci8 (HackRF) or ci16 (UHD), \
             or give the file its format's ending"
        ))
    })
}

/// Whether the name alone says that this is raw samples.
pub(in crate::io) fn has_raw_ending(path: &Path) -> bool {
    implied_by_name(path).0.is_some()
}

/// blah2 ends a name with its radio's, and may add `.iq`.
fn blah2_device(path: &Path) -> String {
    if ending(path) == "iq" { ending(&path.with_extension("")) } else { ending(path) }
}

/// The sample type and the number of channels that a file's name stands for.
fn implied_by_name(path: &Path) -> (Option<SampleFormat>, usize) {
    let last = ending(path);
    let (format, channels) = match last.as_str() {
        "cfile" | "fc32" | "c64" => ("cf32", 1),
        "fc64" => ("cf64", 1),
        "cs16" | "sc16" => ("ci16", 1),
        "cs8" | "sc8" => ("ci8", 1),
        // Its two tuners are interleaved.
        _ if blah2_device(path) == "rspduo" => ("ci16", 2),
        sigmf_name => (sigmf_name, 1),
    };
    (format.parse().ok(), channels)
}
