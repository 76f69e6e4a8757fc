//! Finds the second header in recordings that were joined by `cat`.
//!
//! A header that states no length cannot show this when the file is opened. So the bytes are
//! searched as they are read, and a long file still opens at once.

use std::ops::Range;

use super::bytes::ByteSource;
use crate::base::error::{Error, Result};
use crate::io::name::Kind;

/// What a header among the samples would look like.
#[derive(Clone)]
pub(super) struct SecondHeader {
    pub kind: Kind,
    pub len: usize,
    /// An offset, and the bytes that the header has there. They are quick to search for.
    pub mark: (usize, Vec<u8>),
    pub is_header: fn(&[u8]) -> bool,
}

impl SecondHeader {
    /// Refuses the `bytes` of the store as samples if any of them is part of a header.
    pub fn check(&self, store: &dyn ByteSource, bytes: Range<u64>) -> Result<()> {
        let overlap = self.len as u64 - 1;
        // A pipe is read in order, so a header that starts earlier has been found already.
        let back = if store.len().is_some() { overlap } else { 0 };
        let start = bytes.start.saturating_sub(back).max(self.len as u64);
        let window = store.bytes_at(start, (bytes.end + overlap - start) as usize)?;
        let (offset, mark) = &self.mark;
        let finder = memchr::memmem::Finder::new(mark);
        // The marks may overlap each other.
        let mut from = *offset;
        while let Some(found) = window.get(from..).and_then(|rest| finder.find(rest)) {
            let at = from + found - offset;
            if window.get(at..at + self.len).is_some_and(self.is_header) {
                return Err(Error::format(format!(
                    "a second {} header starts at byte {}, so it is two recordings joined: split \
                     it there",
                    self.kind.name(),
                    start + at as u64
                )));
            }
            from += found + 1;
        }
        Ok(())
    }
}
