//! The rows of numbers in a text, and the rules that tell a title from a broken row.

use std::cmp::Reverse;

use num_complex::Complex64;

use super::cells::{Separator, Splitter};
use super::number::Number;
use crate::array::{AnyArray, ElementType, Order, Scalar};
use crate::base::error::{Error, ErrorKind, Result};

/// A table that is being read. Its first row fixes its separator and its columns.
pub(super) struct Table {
    splitter: Splitter,
    first_line: u64,
    /// The empty cells before each row's numbers, as of a spreadsheet that starts in column B.
    indent: usize,
    columns: usize,
    /// Row by row.
    real: Vec<f64>,
    /// It is empty while every number is real.
    imaginary: Vec<f64>,
    /// The first lines with a decimal point and with a decimal comma.
    decimal_marks: [Option<u64>; 2],
}

impl Table {
    /// The table whose first row is `line`, if that has only numbers.
    pub fn starting_with(line: &str, line_number: u64) -> Result<Option<Self>> {
        for separator in Separator::candidates(line) {
            let mut splitter = Splitter::new(separator);
            let Counts { indent, cells, numbers, .. } = Counts::of(line, &mut splitter, 0);
            if numbers > 0 && indent + numbers == cells {
                let mut table = Self {
                    splitter,
                    first_line: line_number,
                    indent,
                    columns: numbers,
                    real: Vec::new(),
                    imaginary: Vec::new(),
                    decimal_marks: [None; 2],
                };
                return table.add_row(line, line_number).map(|()| Some(table));
            }
        }
        Ok(None)
    }

    pub fn rows(&self) -> usize {
        self.real.len() / self.columns
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Refuses the `line` just above the table if it is a broken row, rather than a title.
    pub fn check_title(&mut self, line: &str, line_number: u64) -> Result<()> {
        let counts = Counts::of(line, &mut self.splitter, self.indent);
        // "1024 samples" is a title, but a CSV's title does not start with a number.
        let starts_as_row =
            counts.starts_with_number && self.splitter.separator != Separator::Spaces;
        let fits = counts.cells == self.indent + self.columns;
        let is_misprint = fits && counts.numbers + counts.misprints == self.columns;
        let is_mostly_numbers =
            2 * counts.numbers > self.columns.max(counts.cells - self.indent.min(counts.cells));
        if !(is_mostly_numbers || is_misprint || (fits && starts_as_row)) {
            return Ok(());
        }
        let hint = ". If the line is a title, start it with #";
        self.add_row(line, line_number).map_err(|error| error.followed_by(hint))
    }

    pub fn add_row(&mut self, line: &str, line_number: u64) -> Result<()> {
        let Self { splitter, indent, columns, real, imaginary, decimal_marks, .. } = self;
        let out_of_memory = |_| Error::new(ErrorKind::OutOfMemory, "out of memory for its numbers");
        real.try_reserve(*columns).map_err(out_of_memory)?;
        if !imaginary.is_empty() {
            imaginary.try_reserve(*columns).map_err(out_of_memory)?;
        }
        let has_decimal_comma = splitter.has_decimal_comma();
        let may_be_one_column = splitter.separator == Separator::Comma && *columns == 2;
        let mut cells = 0;
        let mut fault = None;
        splitter.split(line, |cell, number| {
            cells += 1;
            match number {
                _ if fault.is_some() || (cells <= *indent && cell.is_empty()) => {}
                None => fault = Some(not_a_number(cell, cells)),
                Some(_) if cells <= *indent => {
                    fault = Some(format!("column {cells} is empty in the first row, but not here"));
                }
                Some(_) if may_be_one_column && cells == 2 && is_decimal_comma(line, cell) => {
                    fault = Some(format!(
                        "{:?} could be two numbers, or one with a decimal comma: save it with \
                         decimal points",
                        line.trim()
                    ));
                }
                Some(number) => push(real, imaginary, number),
            }
        });
        if has_decimal_comma {
            for (first, mark) in decimal_marks.iter_mut().zip(['.', ',']) {
                *first = first.or_else(|| line.contains(mark).then_some(line_number));
            }
        }
        let fault = match (fault, *decimal_marks) {
            (Some(fault), _) => fault,
            (None, [Some(point), Some(comma)]) => format!(
                "line {point} has a point and line {comma} a comma in a number, so one of them may \
                 separate thousands: save it with one decimal mark, and no other"
            ),
            _ if cells != *indent + *columns => format!(
                "it has {} number(s), but the table that starts at line {} has {columns} in a row",
                cells.saturating_sub(*indent),
                self.first_line
            ),
            _ => return Ok(()),
        };
        Err(on_line(line_number, &fault))
    }

    pub fn into_array(self) -> Result<AnyArray> {
        let element = ElementType { scalar: Scalar::F64, complex: !self.imaginary.is_empty() };
        let mut array = AnyArray::zeros(element, &[self.rows(), self.columns], Order::RowMajor)?;
        if element.complex {
            let values = bytemuck::cast_slice_mut::<_, Complex64>(array.bytes_mut());
            values.iter_mut().zip(self.real).for_each(|(value, re)| value.re = re);
            values.iter_mut().zip(self.imaginary).for_each(|(value, im)| value.im = im);
        } else {
            array.bytes_mut().copy_from_slice(bytemuck::cast_slice(&self.real));
        }
        Ok(array)
    }
}

fn push(real: &mut Vec<f64>, imaginary: &mut Vec<f64>, number: Number) {
    if !matches!(number, Number::Real(_)) {
        imaginary.resize(real.len(), 0.0);
        imaginary.push(number.value().im);
    }
    real.push(number.value().re);
}

/// Whether a line of two cells is such as `1,05`. No program prints an integer as `05` beside `1`.
fn is_decimal_comma(line: &str, second: &str) -> bool {
    matches!(second.as_bytes(), [b'0', b'0'..=b'9', ..]) && !line.contains(['.', ' ', '"'])
}

/// Why a `line` that has digits starts no table.
pub(super) fn explain(line: &str, line_number: u64) -> Error {
    let numbers =
        |&separator: &Separator| Counts::of(line, &mut Splitter::new(separator), 0).numbers;
    let separator = Separator::candidates(line)
        .min_by_key(|separator| Reverse(numbers(separator)))
        .unwrap_or(Separator::Spaces);
    let (mut cells, mut fault) = (0, None);
    Splitter::new(separator).split(line, |cell, number| {
        cells += 1;
        if number.is_none() {
            fault.get_or_insert_with(|| not_a_number(cell, cells));
        }
    });
    on_line(line_number, &fault.unwrap_or_default())
}

fn not_a_number(cell: &str, column: usize) -> String {
    let shown: String = cell.chars().take(40).collect();
    match Number::parse(cell, true) {
        _ if cell.is_empty() => format!("column {column} is empty: write NaN for a missing number"),
        Some(Number::Imaginary(_)) if !cell.contains(',') => format!(
            "{shown:?} in column {column} could belong to the number before it: write a complex \
             number as 1.5-2i"
        ),
        Some(_) => format!(
            "{shown:?} in column {column} is not a number: a comma is a decimal mark only where \
             semicolons or tabs separate the columns"
        ),
        None => format!("{shown:?} in column {column} is not a number"),
    }
}

fn on_line(line_number: u64, fault: &str) -> Error {
    Error::format(format!("line {line_number}: {fault}"))
}

/// What the cells of a line are.
#[derive(Default)]
struct Counts {
    cells: usize,
    /// The empty cells at the start.
    indent: usize,
    numbers: usize,
    /// Cells that start as a number does but are none, such as `1.2.3`, or a spreadsheet's errors.
    misprints: usize,
    starts_with_number: bool,
}

impl Counts {
    /// The first `skipped` cells count only as cells.
    fn of(line: &str, splitter: &mut Splitter, skipped: usize) -> Self {
        let mut counts = Self::default();
        splitter.split(line, |cell, number| {
            counts.indent += usize::from(cell.is_empty() && counts.indent == counts.cells);
            counts.starts_with_number |= counts.cells == skipped && number.is_some();
            counts.cells += 1;
            if counts.cells > skipped {
                let digits = cell.trim_start_matches(['+', '-', '(', '.']);
                let is_misprint = digits.starts_with(|c: char| c.is_ascii_digit() || c == '#');
                counts.numbers += usize::from(number.is_some());
                counts.misprints += usize::from(number.is_none() && is_misprint);
            }
        });
        counts
    }
}
