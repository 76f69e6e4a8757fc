//! Records from a pipe, which can be read only once. They are kept until they are released.
//!
//! Each pipe has a thread that opens and reads it. So a writer of two pipes never blocks on one
//! while this program waits for the other.

mod buffer;
mod decoder;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use buffer::PipeBuffer;
pub(super) use buffer::check_held;

use super::bytes::{ByteSource, PipeBytes};
use super::channel::Records;
use super::segments::{KnownSegments, Layout, Segment, StreamInfo};
use super::{Channel, Recording, checked_channels, describe, matrix, raw};
use crate::array::ElementType;
use crate::base::error::{Error, Result};
use crate::base::setting_name::{CHANNELS, FORMAT};
use crate::io::ReadOptions;
use crate::io::arrays::text;
use crate::io::encoding::{Encoding, Endian};
use crate::io::name::{Kind, Source};
use crate::io::signature::{self, HEAD_LEN, SHORT_HEAD_LEN};

/// A pipe that is being read. Dropping it ends that.
pub(super) struct Pipe(Arc<PipeBuffer>);

impl Drop for Pipe {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Pipe {
    /// Starts to read whatever the first bytes turn out to be.
    pub fn start(source: &Source, options: &ReadOptions) -> Result<Self> {
        if source.is_standard_input() && io::stdin().is_terminal() {
            // A terminal sends no header, so a missing format is reported without waiting.
            raw::describe(&source.path, options)?;
        }
        let path = source.path.clone();
        let options = options.clone();
        Self::of_source(source, move |store| match header_kind(store)?.unwrap_or(Kind::of(&path)) {
            Kind::Text => parse_text(store),
            kind => describe(kind, store, &path, &options),
        })
    }

    /// Opens raw samples without waiting for them. If a header comes after all, reading fails.
    pub fn open_raw(source: &Source, (info, segment_reader): Layout) -> Result<Recording> {
        let promised = info.clone();
        let pipe = Self::of_source(source, move |store| match header_kind(store)? {
            None => Ok((promised, segment_reader)),
            Some(kind) => Err(Error::format(format!(
                "it is {}, not raw samples: open it without {FORMAT}, under a name with no ending",
                kind.name()
            ))),
        })?;
        pipe.into_recording_of(info)
    }

    fn of_source(
        source: &Source,
        describe: impl FnOnce(&mut PipeBytes) -> Result<Layout> + Send + 'static,
    ) -> Result<Self> {
        if source.variable.is_some() {
            return Err(source.has_no_variables());
        }
        if source.channel.is_some() {
            return Err(Error::invalid(format!(
                "a pipe can be read only once: name it alone, and pick with {CHANNELS}"
            )));
        }
        let path = (!source.is_standard_input()).then(|| source.path.clone());
        let open = move || -> io::Result<Box<dyn Read>> {
            match path {
                Some(path) => Ok(Box::new(File::open(path)?)),
                None => Ok(Box::new(io::stdin())),
            }
        };
        Self::of_reader(&source.to_string(), open, describe)
    }

    pub fn of_reader(
        name: &str,
        open: impl FnOnce() -> io::Result<Box<dyn Read>> + Send + 'static,
        describe: impl FnOnce(&mut PipeBytes) -> Result<Layout> + Send + 'static,
    ) -> Result<Self> {
        let pipe = Self(PipeBuffer::new(name));
        let buffer = pipe.0.clone();
        // It is not joined: it may be waiting on the pipe, and ends when that returns.
        std::thread::Builder::new().spawn(move || {
            buffer.fill_by(|| {
                let mut store = PipeBytes::new(open()?);
                let description = describe(&mut store)?;
                decoder::run(store, description, &buffer)
            });
        })?;
        Ok(pipe)
    }

    /// Waits for the header, or for the first samples if there is none.
    pub fn into_recording(self) -> Result<Recording> {
        let info = self.0.info()?;
        self.into_recording_of(info)
    }

    fn into_recording_of(self, info: StreamInfo) -> Result<Recording> {
        let name = self.0.name().to_owned();
        let StreamInfo { encoding, channels, .. } = info;
        let stream = Stream { pipe: self, element: encoding.element, channels };
        Recording::described(&name, Channel::each_of(stream), &info)
    }
}

/// Reads a table of numbers to its end, and puts its doubles in the place of the pipe's bytes.
/// Each column is a channel.
fn parse_text(store: &mut PipeBytes) -> Result<Layout> {
    let table = text::read_from(store.take_rest())?;
    let elements = matrix::unscaled(Kind::Text, Encoding::plain(table.element(), Endian::NATIVE));
    let info = StreamInfo { channels: checked_channels(table.shape()[1])?, ..elements };
    *store = PipeBytes::new(Box::new(io::Cursor::new(table.bytes().to_vec())));
    Ok((info, KnownSegments::reader([Segment::Interleaved { offset: 0, len: None }])))
}

/// The format that the first bytes show. It waits for no more of them than it needs.
fn header_kind(store: &dyn ByteSource) -> Result<Option<Kind>> {
    let mut head = store.bytes_at(0, SHORT_HEAD_LEN)?;
    if signature::needs_more(&head) {
        head = store.bytes_at(0, HEAD_LEN)?;
    }
    Ok(signature::recognise(&head))
}

struct Stream {
    pipe: Pipe,
    element: ElementType,
    channels: usize,
}

impl Records for Stream {
    fn element(&self) -> ElementType {
        self.element
    }

    fn channels(&self) -> usize {
        self.channels
    }

    fn count(&self) -> Option<u64> {
        None
    }

    fn read(&self, start: u64, buffer: &mut [u8]) -> Result<usize> {
        self.pipe.0.read(start, self.record_size(), buffer)
    }

    fn release_before(&self, record: u64) {
        self.pipe.0.release_before(record);
    }

    fn late_warning(&self) -> Option<String> {
        let buffer = &self.pipe.0;
        let warnings = buffer.warnings();
        (!warnings.is_empty()).then(|| format!("{}: {}", buffer.name(), warnings.join("; ")))
    }
}
