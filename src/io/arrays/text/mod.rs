//! Numbers as text: a table of real or complex doubles, perhaps below some lines of titles.

mod cells;
pub(super) mod number;
mod table;

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use table::Table;

use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::io::name::{self, Source};

/// A longer text with no row of numbers is refused without reading on.
const MAX_TITLE_LINES: usize = 10_000;

/// Reads the table as a matrix, in the rows and columns of the text.
pub(crate) fn read(source: &Source) -> Result<AnyArray> {
    if source.variable.is_some() {
        return Err(source.has_no_variables());
    }
    read_from(name::open(&source.path)?.0)
}

/// The same from the bytes of a pipe.
pub(crate) fn read_from(bytes: impl Read + 'static) -> Result<AnyArray> {
    let mut lines = Lines::of(bytes);
    let mut table = next_table(&mut lines)?;
    while let Some((line_number, line)) = lines.next_with_cells()? {
        let rows = table.rows();
        let Err(fault) = table.add_row(line, line_number) else { continue };
        // An instrument's header may have a line with only numbers, above further titles.
        let is_title = Table::starting_with(line, line_number)?.is_none();
        let could_be_header = is_title && rows == 1;
        match could_be_header.then(|| next_table(&mut lines)) {
            Some(Ok(later)) if later.columns() != table.columns() => table = later,
            _ => return Err(fault),
        }
    }
    table.into_array()
}

/// Skips titles, and reads the first row.
fn next_table(lines: &mut Lines) -> Result<Table> {
    let mut title: Option<(u64, String)> = None;
    for _ in 0..=MAX_TITLE_LINES {
        let Some((line_number, line)) = lines.next_with_cells()? else { break };
        let Some(mut table) = Table::starting_with(line, line_number)? else {
            title = Some((line_number, line.into()));
            continue;
        };
        if let Some((title_number, title)) = title {
            table.check_title(&title, title_number)?;
        }
        return Ok(table);
    }
    Err(match title.filter(|(_, line)| line.contains(|c: char| c.is_ascii_digit())) {
        Some((line_number, line)) => {
            table::explain(&line, line_number).about("it is text with no row of only numbers")
        }
        None => Error::format("it is text with no row of numbers"),
    })
}

/// The lines of a text, which may end in LF, CRLF or CR.
pub(super) struct Lines {
    reader: BufReader<Box<dyn Read>>,
    bytes: Vec<u8>,
    number: u64,
    /// Whether the last line ended in CR, so that an LF after it ends no line.
    follows_cr: bool,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::of(name::open(path)?.0))
    }

    fn of(bytes: impl Read + 'static) -> Self {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
        let reader = BufReader::new(Box::new(text) as Box<dyn Read>);
        Self { reader, bytes: Vec::new(), number: 0, follows_cr: false }
    }

    /// The next line, after its number counted from 1.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>> {
        Ok(self.advance()?.then(|| self.current()))
    }

    /// The same, but comments and lines with only separators are skipped.
    fn next_with_cells(&mut self) -> Result<Option<(u64, &str)>> {
        while self.advance()? {
            let (_, line) = self.current();
            let is_separator = |letter: char| letter.is_whitespace() || ",;\"\x1a".contains(letter);
            // pandas writes NaN in a table of one column like this.
            let is_empty_cell = line.trim() == r#""""#;
            if (is_empty_cell || !line.chars().all(is_separator)) && !is_comment(line.trim_start())
            {
                return Ok(Some(self.current()));
            }
        }
        Ok(None)
    }

    fn current(&self) -> (u64, &str) {
        (self.number, str::from_utf8(&self.bytes).expect("the decoder gives UTF-8"))
    }

    fn advance(&mut self) -> io::Result<bool> {
        self.bytes.clear();
        self.number += 1;
        if std::mem::take(&mut self.follows_cr) && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        loop {
            let buffer = self.reader.fill_buf()?;
            if buffer.is_empty() {
                return Ok(!self.bytes.is_empty());
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let len = end.unwrap_or(buffer.len());
            self.bytes.try_reserve(len)?;
            self.bytes.extend_from_slice(&buffer[..len]);
            self.follows_cr = buffer.get(len) == Some(&b'\r');
            self.reader.consume(len + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// A spreadsheet's errors start with `#` too, and must not hide their row.
fn is_comment(line: &str) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];
    let has_mark = line.starts_with(['#', '%']) || line.starts_with("//");
    has_mark && !ERRORS.iter().any(|error| line.starts_with(error))
}
