//! Splits a line of a table into cells.

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::number::Number;

/// What separates the cells of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Separator {
    Semicolon,
    Tab,
    Comma,
    Spaces,
}

impl Separator {
    /// Those that `line` may have. A comma comes late, since it may be a decimal mark.
    pub fn candidates(line: &str) -> impl Iterator<Item = Self> {
        let within = line.trim().trim_end_matches(';');
        // A spreadsheet pads each row to the width of the widest.
        let is_padded = line.trim_end().ends_with(";;");
        [
            (Self::Semicolon, within.contains(';') || is_padded),
            (Self::Tab, within.contains('\t')),
            (Self::Comma, within.contains(',')),
            (Self::Spaces, true),
        ]
        .into_iter()
        .filter_map(|(separator, is_possible)| is_possible.then_some(separator))
    }
}

/// Reads the lines of a table whose separator is known.
pub(super) struct Splitter {
    pub separator: Separator,
    csv: csv_core::Reader,
    cell: Vec<u8>,
}

impl Splitter {
    pub fn new(separator: Separator) -> Self {
        let delimiter = match separator {
            Separator::Semicolon => b';',
            Separator::Tab => b'\t',
            Separator::Comma => b',',
            Separator::Spaces => b' ',
        };
        Self { separator, csv: ReaderBuilder::new().delimiter(delimiter).build(), cell: Vec::new() }
    }

    pub fn has_decimal_comma(&self) -> bool {
        matches!(self.separator, Separator::Semicolon | Separator::Tab)
    }

    /// Hands each cell to `take`, with its number if it is one. Trailing empty cells are left out.
    pub fn split(&mut self, line: &str, mut take: impl FnMut(&str, Option<Number>)) {
        // MATLAB's own syntax ends a row with a semicolon.
        let line = line.trim_end().trim_end_matches(';');
        if self.separator == Separator::Spaces {
            return split_at_spaces(line, take);
        }
        let decimal_comma = self.has_decimal_comma();
        self.csv.reset();
        self.cell.resize(self.cell.len().max(line.len() + 1), 0);
        let (mut rest, mut len, mut empty_cells) = (line.as_bytes(), 0, 0);
        loop {
            let (outcome, read, written) = self.csv.read_field(rest, &mut self.cell[len..]);
            rest = &rest[read..];
            len += written;
            match outcome {
                ReadFieldResult::End => return,
                ReadFieldResult::Field { .. } => {}
                _ => continue,
            }
            let cell = String::from_utf8_lossy(&self.cell[..std::mem::take(&mut len)]);
            // A CSV reader keeps quotes that follow a space.
            let cell = cell.trim().trim_matches('"');
            if cell.is_empty() {
                empty_cells += 1;
                continue;
            }
            (0..std::mem::take(&mut empty_cells)).for_each(|_| take("", None));
            take(cell, Number::parse(cell, decimal_comma));
        }
    }
}

/// A sign that stands alone joins its neighbours, as in MATLAB's `1.5 - 2i`.
fn split_at_spaces(line: &str, mut take: impl FnMut(&str, Option<Number>)) {
    let mut words = line.split_whitespace().map(|word| word.trim_matches('"')).peekable();
    let mut follows_real = false;
    while let Some(word) = words.next() {
        let joined;
        let mut cell = word;
        if let Some(sign) = words.next_if(|next| matches!(*next, "+" | "-")) {
            joined = format!("{word} {sign} {}", words.next().unwrap_or_default());
            cell = &joined;
        }
        // `1.5 -2i` could be one number or two.
        let number = Number::parse(cell, false)
            .filter(|number| !(follows_real && matches!(number, Number::Imaginary(_))));
        follows_real = matches!(number, Some(Number::Real(_)));
        take(cell, number);
    }
}
