//! NumPy's .npy: a Python literal that describes the array, then its elements.

use std::fs::File;
use std::io::Read;

use npyz::{DType, Endianness, NpyHeader, TypeChar};

use crate::array::{AnyArray, Bytes, Dimensions, ElementType, Order, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::{
    Conversion, Encoding, Endian, cut_short, damaged, read_array, read_exact,
};
use crate::io::name::{self, Source};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a longer header.
const MAX_HEADER_BYTES: usize = 10_000;

/// Each scalar's letter in a type string.
const LETTERS: [(Scalar, TypeChar); 11] = [
    (Scalar::Bool, TypeChar::Bool),
    (Scalar::I8, TypeChar::Int),
    (Scalar::I16, TypeChar::Int),
    (Scalar::I32, TypeChar::Int),
    (Scalar::I64, TypeChar::Int),
    (Scalar::U8, TypeChar::Uint),
    (Scalar::U16, TypeChar::Uint),
    (Scalar::U32, TypeChar::Uint),
    (Scalar::U64, TypeChar::Uint),
    (Scalar::F32, TypeChar::Float),
    (Scalar::F64, TypeChar::Float),
];

/// Why a header was refused. In an archive, an array of something else is no fault.
pub(crate) enum Refusal {
    NotNumbers(Error),
    Damaged(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Damaged(error)
    }
}

impl From<Refusal> for Error {
    fn from((Refusal::NotNumbers(error) | Refusal::Damaged(error)): Refusal) -> Self {
        error
    }
}

/// What a header says, checked against the file's length.
pub(crate) struct Header {
    pub encoding: Encoding,
    pub shape: Vec<usize>,
    pub order: Order,
    /// Where the elements start.
    pub offset: u64,
}

impl Header {
    /// Opens the file of `source`, and leaves it at the first element.
    pub fn open(source: &Source) -> Result<(Self, File)> {
        if source.variable.is_some() {
            return Err(source.has_no_variables());
        }
        let (mut file, len) = name::open(&source.path)?;
        Ok((Self::read(&mut file, len)?, file))
    }

    /// Reads the header of a file of `file_len` bytes, and leaves `reader` at the first element.
    pub fn read(reader: &mut impl Read, file_len: u64) -> Result<Self, Refusal> {
        let mut bytes = read_array::<8>(reader)?.to_vec();
        if !bytes.starts_with(MAGIC) {
            return Err(Error::format(
                "this is not a .npy file: give it the ending of its own format, or .bin if it is \
                 a raw dump",
            )
            .into());
        }
        let (text_start, text_len) = match bytes[6] {
            1 => (10, u16::from_le_bytes(read_array(reader)?).into()),
            2 | 3 => (12, u32::from_le_bytes(read_array(reader)?)),
            version => return Err(damaged(format!("there is no .npy version {version}")).into()),
        };
        if text_len as usize > MAX_HEADER_BYTES {
            return Err(
                damaged(format!("its header claims to take {}", Bytes(text_len.into()))).into()
            );
        }
        bytes.extend(&text_len.to_le_bytes()[..text_start - 8]);
        bytes.resize(text_start + text_len as usize, 0);
        read_exact(reader, &mut bytes[text_start..])?;
        check_header_text(&mut bytes[text_start..])?;

        let parsed = NpyHeader::from_reader(bytes.as_slice()).map_err(|_| unreadable())?;
        let header = Self {
            encoding: encoding(&parsed.dtype())?,
            shape: parsed.shape().iter().map(|&len| len as usize).collect(),
            order: if parsed.order() == npyz::Order::C {
                Order::RowMajor
            } else {
                Order::ColumnMajor
            },
            offset: bytes.len() as u64,
        };
        let needed = parsed.len().saturating_mul(header.encoding.stored_size() as u64);
        let present = file_len.saturating_sub(header.offset);
        if present < needed {
            let shape = Dimensions(&header.shape);
            let element = header.encoding.element;
            return Err(cut_short(format!(
                "a {shape} {element} array takes {needed} bytes, not {present}"
            ))
            .into());
        }
        Ok(header)
    }

    /// Reads the elements that follow the header.
    pub fn load(&self, reader: &mut impl Read) -> Result<AnyArray> {
        let mut array = AnyArray::zeros(self.encoding.element, &self.shape, self.order)?;
        self.encoding.read(reader, array.bytes_mut())?;
        Ok(array)
    }
}

/// Refuses what would make the parser hang or panic: nested brackets, and a shape that overflows.
fn check_header_text(text: &mut [u8]) -> Result<(), Refusal> {
    if text.windows(2).any(|pair| pair == b"[(") {
        return Err(not_numbers(
            "a structured array",
            "save one field, or join the parts into complex numbers",
        ));
    }
    let only = |bracket| {
        let mut places = (0..text.len()).filter(|&at| text[at] == bracket);
        places.next().filter(|_| places.next().is_none()).ok_or_else(unreadable)
    };
    only(b'{')?;
    // A date's unit stands in square brackets.
    if text.iter().filter(|&&byte| byte == b'[').count() > 1 {
        return Err(unreadable().into());
    }
    let inside = only(b'(')? + 1..only(b')')?;
    let shape = text.get_mut(inside).ok_or_else(unreadable)?;
    // Python 2 wrote long integers as `3L`.
    shape.iter_mut().filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
    let mut product = 1_usize;
    for len in
        String::from_utf8_lossy(shape).split(',').map(str::trim).filter(|len| !len.is_empty())
    {
        let len: usize = len.parse().map_err(|_| unreadable())?;
        product = product
            .checked_mul(len.max(1))
            .ok_or_else(|| damaged("its shape is absurdly large"))?;
    }
    Ok(())
}

fn encoding(dtype: &DType) -> Result<Encoding, Refusal> {
    let DType::Plain(name) = dtype else { return Err(unreadable().into()) };
    let endian = if name.endianness() == Endianness::Big { Endian::Big } else { Endian::Little };
    let complex = name.type_char() == TypeChar::Complex;
    let (letter, size) = if complex {
        (TypeChar::Float, name.size_field() / 2)
    } else {
        (name.type_char(), name.size_field())
    };
    if let Some(&(scalar, _)) =
        LETTERS.iter().find(|entry| (entry.1, entry.0.size() as u64) == (letter, size))
    {
        return Ok(Encoding::plain(ElementType { scalar, complex }, endian));
    }
    match letter {
        TypeChar::Float if size == 2 => {
            let element = ElementType { scalar: Scalar::F32, complex };
            Ok(Encoding { element, endian, conversion: Some(Conversion::Float16) })
        }
        TypeChar::Float => Err(Refusal::NotNumbers(Error::format(
            "it holds long doubles, whose bits differ between processors: save it as float64 or \
             complex128",
        ))),
        TypeChar::Object => Err(not_numbers("Python objects", "save a plain numeric array")),
        TypeChar::ByteStr | TypeChar::UnicodeStr => {
            Err(not_numbers("text", "save a numeric array"))
        }
        _ => Err(not_numbers(&format!("the type {name}"), "save a numeric array")),
    }
}

fn not_numbers(what: &str, remedy: &str) -> Refusal {
    Refusal::NotNumbers(Error::format(format!(
        "it holds {what}, not an array of numbers: {remedy}"
    )))
}

fn unreadable() -> Error {
    damaged("its header does not describe an array")
}

/// A header whose length depends on the rank alone, so that it can be replaced once the shape is
/// known.
pub(crate) fn header_bytes(element: ElementType, shape: &[usize], order: Order) -> Vec<u8> {
    let (_, letter) =
        LETTERS.iter().find(|entry| entry.0 == element.scalar).expect("each has a letter");
    let letter = if element.complex { TypeChar::Complex } else { *letter };
    let endian =
        if element.size() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    // NumPy spells the shape of a matrix with spaces, but a vector's header would be the same as
    // this one. A second space lets `is_ours` tell them apart.
    let mark = if shape.len() < 2 { " " } else { "" };
    let text = format!(
        "{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({}), {mark}}}",
        endian.to_str(),
        letter.to_str(),
        element.size(),
        if order == Order::ColumnMajor { "True" } else { "False" },
        shape.iter().map(|len| format!("{len},")).collect::<String>(),
    );
    // Under 72 bytes are fixed, and an axis takes up to 21. The format asks for a multiple of 64.
    let len = (72 + 21 * shape.len()).next_multiple_of(64);
    let mut bytes = [MAGIC, &[1, 0], &(len as u16 - 10).to_le_bytes(), text.as_bytes()].concat();
    bytes.resize(len - 1, b' ');
    bytes.push(b'\n');
    bytes
}

/// Whether the header is byte for byte as ambfunc writes it. NumPy's and MATLAB's differ.
pub(crate) fn is_ours(reader: &mut impl Read) -> bool {
    let mut start = Vec::new();
    let read = reader.take(MAX_HEADER_BYTES as u64).read_to_end(&mut start);
    read.is_ok()
        && Header::read(&mut start.as_slice(), u64::MAX).is_ok_and(|header| {
            start.starts_with(&header_bytes(header.encoding.element, &header.shape, header.order))
        })
}
