//! SigMF: a recording's metadata and data, a collection of recordings, or a tar archive of either.

mod metadata;
mod output;

use std::path::{Path, PathBuf};
use std::time::Duration;

use metadata::{Metadata, stream_names};
pub use output::SignalOutput;

use super::bytes::{ByteSource, OpenFile};
use super::folder::Folder;
use super::segments::{KnownSegments, Segment, StreamInfo};
use super::{Channel, Recording, checked_channels, iq_tar, raw, stored};
use crate::base::error::{Error, Result};
use crate::base::setting_name::FORMAT;
use crate::io::ReadOptions;
use crate::io::name::{Kind, Source, ending};
use crate::io::signature::{self, HEAD_LEN};

const META: &str = "sigmf-meta";
const DATA: &str = "sigmf-data";
const COLLECTION: &str = "sigmf-collection";

/// Opens SigMF, or the other format that is a tar archive.
pub(super) fn open(source: &Source, options: &ReadOptions) -> Result<Recording> {
    let mut opener = Opener::new(source, options)?;
    if opener.folder.members(META).is_empty()
        && let Some(recording) = iq_tar::open(&source.to_string(), &mut opener.folder)?
    {
        return Ok(recording);
    }
    opener.open()
}

/// The files on disk that the recording is made of, as far as they can be found.
pub(in crate::io) fn files(source: &Source) -> Vec<PathBuf> {
    // The smallest samples, so that wrong metadata, which the user may override, hides no file.
    let options = ReadOptions { format: "ru8".parse().ok(), num_channels: Some(1), shape: None };
    let Ok(mut opener) = Opener::new(source, &options) else { return Vec::new() };
    // Whoever opens the recording to read it reports a failure.
    drop(opener.open());
    opener.folder.into_opened()
}

struct Opener<'a> {
    source: &'a Source,
    options: &'a ReadOptions,
    folder: Folder,
}

impl<'a> Opener<'a> {
    fn new(source: &'a Source, options: &'a ReadOptions) -> Result<Self> {
        let is_on_disk = [META, DATA, COLLECTION].contains(&ending(&source.path).as_str());
        let folder = if is_on_disk { Folder::disk() } else { Folder::archive(&source.path)? };
        Ok(Self { source, options, folder })
    }

    fn open(&mut self) -> Result<Recording> {
        let path = &self.source.path;
        match ending(path).as_str() {
            META => self.recording(path, 0),
            COLLECTION => self.collection(path),
            DATA => match self.folder.with_ending(path, META) {
                Some(meta) => self.recording(&meta, 0).map_err(|error| error.in_file(&meta)),
                None if self.options.format.is_some() => {
                    raw::open(&self.source.to_string(), path, self.options)
                }
                None => Err(missing(
                    &path.with_extension(META),
                    &format!("put it beside the data, or give {FORMAT}"),
                )),
            },
            _ => match &self.folder.members(COLLECTION)[..] {
                [collection] => self.collection(collection),
                [] => self.side_by_side(&self.folder.members(META)),
                _ => Err(Error::format("it holds several collections: unpack it, and name one")),
            },
        }
    }

    fn collection(&mut self, path: &Path) -> Result<Recording> {
        let metas = stream_names(&self.folder.text(path)?)?.into_iter().map(|name| {
            let name = name.strip_suffix(".sigmf-meta").unwrap_or(&name);
            let beside = path.with_file_name(format!("{name}.{META}"));
            // An archive gives each recording a folder of its name.
            let below = path.with_file_name(name).join(format!("{name}.{META}"));
            let found =
                [&beside, &below].into_iter().find_map(|meta| self.folder.with_ending(meta, META));
            found.ok_or_else(|| missing(&beside, "put it beside the collection"))
        });
        let metas = metas.collect::<Result<Vec<_>>>()?;
        self.side_by_side(&metas)
    }

    /// The channels of several recordings, in their order.
    fn side_by_side(&mut self, metas: &[PathBuf]) -> Result<Recording> {
        if metas.is_empty() {
            return Err(Error::format("it holds no SigMF recording, and is no .iq.tar"));
        }
        checked_channels(metas.len())?;
        let mut offsets = Vec::new();
        for meta in metas {
            let offset = self.folder.text(meta).and_then(|text| Metadata::parse(&text)?.offset());
            offsets.push(offset.map_err(|error| error.in_file(meta))?);
        }
        let latest = offsets.iter().copied().max().unwrap_or(0);
        let mut channels = Vec::new();
        let mut warnings = Vec::new();
        for (meta, offset) in metas.iter().zip(offsets) {
            let recording =
                self.recording(meta, latest - offset).map_err(|error| error.in_file(meta))?;
            channels.extend(recording.channels);
            warnings.extend(recording.warnings);
            checked_channels(channels.len())?;
        }
        let differences = [
            difference(&channels, "sample rates", Channel::sample_rate),
            difference(&channels, "frequencies", Channel::carrier),
        ];
        let recording = Recording::new(&self.source.to_string(), Kind::Sigmf, channels)?;
        Ok(Recording { warnings, ..recording }.warn(differences.into_iter().flatten()))
    }

    /// One recording, without its first `skipped` samples.
    fn recording(&mut self, meta: &Path, skipped: u64) -> Result<Recording> {
        let metadata = Metadata::parse(&self.folder.text(meta)?)?;
        let format = self.options.format.map_or_else(|| metadata.format(), Ok)?;
        if format.lanes() > 1 {
            return Err(Error::invalid(format!(
                "SigMF has no samples of the type {format}: name the data as a .bin"
            )));
        }
        let encoding = format.encoding();
        let channels =
            checked_channels(self.options.num_channels.map_or_else(|| metadata.channels(), Ok)?)?;
        let named = metadata.dataset()?.map(|name| meta.with_file_name(name));
        let data = named
            .or_else(|| self.folder.with_ending(meta, DATA))
            .unwrap_or(meta.with_extension(DATA));
        if !self.folder.holds(&data) {
            return Err(missing(&data, "put it beside the metadata"));
        }
        let (file, bytes) = self.folder.open(&data).map_err(|error| error.in_file(&data))?;
        let file = OpenFile { file, len: bytes.end };
        if !metadata.states_header()
            && let Some(kind) = signature::recognise(&file.bytes_at(bytes.start, HEAD_LEN)?)
        {
            return Err(Error::format(format!(
                "its data is {}, not bare samples: name {} itself, under an ending other than \
                 .{DATA}, or state its first capture's core:header_bytes",
                kind.name(),
                data.display()
            )));
        }

        let (tuning, is_retuned) = metadata.tuning()?;
        let mut info = StreamInfo::radio(Kind::Sigmf, encoding, channels, tuning);
        let record_size = info.stored_record_size() as u64;
        let (mut segments, jumps) = metadata.segments(bytes, record_size)?;
        info.warnings.extend(jumps);
        if is_retuned {
            let warning = "its frequency changes between captures, and the first is taken";
            info.warnings.push(warning.into());
        }
        if skipped > 0 {
            skip(&mut info, &mut segments, skipped)?;
            info.warnings.push(format!(
                "its recordings start at different core:offset, so the first {skipped} samples of \
                 {} are skipped to bring them in step",
                meta.display()
            ));
        }
        stored::open(&self.source.to_string(), file, (info, KnownSegments::reader(segments)))
    }
}

/// Takes `samples` off the recording's start.
fn skip(info: &mut StreamInfo, segments: &mut [Segment], samples: u64) -> Result<()> {
    let later = |rate| Duration::try_from_secs_f64(samples as f64 / rate).ok();
    let later = info.tuning.sample_rate.and_then(later);
    info.tuning.start_time =
        info.tuning.start_time.zip(later).and_then(|(time, later)| time.checked_add(later));
    info.tuning = info.tuning.without_placeholders();

    let record_size = info.stored_record_size() as u64;
    let mut left = samples;
    for segment in segments {
        let (taken, remains) = match segment {
            Segment::Interleaved { offset, len: Some(len) } => {
                let taken = left.min(*len / record_size);
                *offset += taken * record_size;
                *len -= taken * record_size;
                (taken, *len >= record_size)
            }
            Segment::Dropped(dropped) => {
                let taken = left.min(*dropped);
                *dropped -= taken;
                (taken, *dropped > 0)
            }
            _ => unreachable!("the metadata gives no others"),
        };
        left -= taken;
        if remains {
            return Ok(());
        }
    }
    Err(Error::format(
        "by core:offset it ends before another of the recordings starts: to pair them anyway, \
         name each as an input of its own",
    ))
}

/// The warning for channels that do not agree on a figure.
fn difference(
    channels: &[Channel],
    what: &str,
    figure: fn(&Channel) -> Option<f64>,
) -> Option<String> {
    let mut figures = channels.iter().filter_map(figure);
    let first = figures.next()?;
    let other = figures.find(|&other| other != first)?;
    Some(format!("its recordings have different {what}, {first} Hz and {other} Hz"))
}

fn missing(path: &Path, remedy: &str) -> Error {
    Error::io(std::io::ErrorKind::NotFound, format!("{} is missing: {remedy}", path.display()))
}
