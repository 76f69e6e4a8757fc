//! The bytes that a recording is made of: in a file, in memory or in a pipe.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::array::AnyArray;
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::encoding::{cut_short, damaged, read_error};
use crate::io::name;

/// The size of one read from a pipe. The system usually returns less.
const STEP_BYTES: usize = 256 << 10;

/// Bytes that are read by their offset.
pub(super) trait ByteSource {
    /// `None` for a pipe.
    fn len(&self) -> Option<u64>;

    /// Fills `buffer` from `offset` on, and returns how much. That is less only at the end.
    /// A pipe forgets what lies before `offset`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// `len` bytes, or those before the end.
    fn bytes_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        let present = self.read_at(offset, &mut bytes)?;
        bytes.truncate(present);
        Ok(bytes)
    }

    /// The first `len` bytes, which must be there.
    fn header(&self, len: usize) -> Result<Vec<u8>> {
        let header = self.bytes_at(0, len)?;
        if header.len() == len { Ok(header) } else { Err(cut_short("it ends in its header")) }
    }
}

/// A file that threads may read side by side.
pub(super) struct OpenFile {
    pub file: File,
    pub len: u64,
}

impl OpenFile {
    pub fn open(path: &Path) -> Result<Self> {
        name::open(path).map(|(file, len)| Self { file, len })
    }
}

impl ByteSource for OpenFile {
    fn len(&self) -> Option<u64> {
        Some(self.len)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let present = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        read_file_at(&self.file, offset, &mut buffer[..present]).map_err(read_error)?;
        Ok(present)
    }
}

#[cfg(unix)]
fn read_file_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_file_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < buffer.len() {
        match std::os::windows::fs::FileExt::seek_read(
            file,
            &mut buffer[done..],
            offset + done as u64,
        )? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            len => done += len,
        }
    }
    Ok(())
}

impl ByteSource for AnyArray {
    fn len(&self) -> Option<u64> {
        Some(self.bytes().len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        Ok(self.bytes().get(offset as usize..).unwrap_or_default().read(buffer)?)
    }
}

/// A pipe, of which only the bytes from the last offset on are held.
pub(super) struct PipeBytes(RefCell<Window>);

struct Window {
    reader: Box<dyn Read>,
    /// Its part `first..end` holds the bytes from `offset` on.
    buffer: Vec<u8>,
    first: usize,
    end: usize,
    offset: u64,
    ended: bool,
}

impl PipeBytes {
    pub fn new(reader: Box<dyn Read>) -> Self {
        let buffer = Vec::new();
        Self(RefCell::new(Window { reader, buffer, first: 0, end: 0, offset: 0, ended: false }))
    }

    /// Takes the bytes that are held and all that follow, and leaves an empty pipe.
    pub fn take_rest(&mut self) -> impl Read + 'static {
        let pipe = std::mem::replace(self, Self::new(Box::new(io::empty())));
        let Window { reader, buffer, first, end, .. } = pipe.0.into_inner();
        io::Cursor::new(buffer[first..end].to_vec()).chain(reader)
    }

    /// All that has come from `offset` on, once that is `least` bytes or the pipe has ended.
    pub fn arrived(&mut self, offset: u64, least: usize) -> Result<&[u8]> {
        self.0.get_mut().arrived(offset, least)
    }
}

impl Window {
    fn arrived(&mut self, offset: u64, least: usize) -> Result<&[u8]> {
        if offset < self.offset {
            return Err(damaged("its parts overlap"));
        }
        loop {
            let stale = (offset - self.offset).min((self.end - self.first) as u64);
            self.first += stale as usize;
            self.offset += stale;
            if self.ended || (self.offset == offset && self.end - self.first >= least) {
                return Ok(&self.buffer[self.first..self.end]);
            }
            self.read_more()?;
        }
    }

    fn read_more(&mut self) -> Result<()> {
        if self.first > 0 {
            self.buffer.copy_within(self.first..self.end, 0);
            self.end -= std::mem::take(&mut self.first);
        }
        let missing = (self.end + STEP_BYTES).saturating_sub(self.buffer.len());
        if self.buffer.try_reserve(missing).is_err() {
            return Err(Error::new(ErrorKind::OutOfMemory, "out of memory for one of its frames"));
        }
        self.buffer.resize(self.buffer.len() + missing, 0);
        match self.reader.read(&mut self.buffer[self.end..][..STEP_BYTES]) {
            Ok(0) => self.ended = true,
            Ok(len) => self.end += len,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

impl ByteSource for PipeBytes {
    fn len(&self) -> Option<u64> {
        None
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        Ok(self.0.borrow_mut().arrived(offset, buffer.len())?.read(buffer)?)
    }
}
