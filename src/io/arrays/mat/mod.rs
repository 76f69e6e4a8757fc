//! MATLAB's .mat files. Version 7 is version 5 with compression; 4 and 7.3 are formats of their
//! own.

mod merge;
mod v4;
mod v5;
#[cfg(feature = "hdf5")]
mod v73;
mod write;

use std::io::Read;
use std::path::Path;

pub(in crate::io) use merge::{merge, names_to_keep, starts_as_ours};
pub(in crate::io) use write::{
    VariableWriter, check_size, check_variable_name, variable_name_for, write_file_header,
    write_variable,
};

use super::variables::Catalog;
use crate::array::{AnyArray, ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Encoding, Endian, Lane, damaged};
use crate::io::name;

const HEADER_LEN: usize = 128;
/// How deep structs may nest before their fields are left out.
const MAX_DEPTH: usize = 32;
/// How many numbers are converted at a time, on their way into or out of a file.
const CHUNK: usize = 1 << 16;

/// Each number type with its codes in version 5: as an array's class, and as a type of stored data.
const NUMBERS: [(Scalar, u32, u32); 10] = [
    (Scalar::F64, 6, 9),
    (Scalar::F32, 7, 7),
    (Scalar::I8, 8, 1),
    (Scalar::U8, 9, 2),
    (Scalar::I16, 10, 3),
    (Scalar::U16, 11, 4),
    (Scalar::I32, 12, 5),
    (Scalar::U32, 13, 6),
    (Scalar::I64, 14, 12),
    (Scalar::U64, 15, 13),
];
/// The types of stored data that hold other elements.
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
/// The flags beside an array's class.
const LOGICAL: u32 = 0x200;
const COMPLEX: u32 = 0x800;

pub(crate) fn list(path: &Path, wanted: Option<&str>) -> Result<Catalog> {
    let (file, len) = name::open(path)?;
    let mut header = Vec::new();
    (&file).take(HEADER_LEN as u64).read_to_end(&mut header)?;
    // Later versions start with text, and version 4 with a small integer.
    if header.iter().take(4).any(|&byte| byte == 0) {
        return v4::list(file, len);
    }
    let endian = match header.get(126..) {
        Some(b"IM") => Endian::Little,
        Some(b"MI") => Endian::Big,
        None if header.starts_with(b"MATLAB") => {
            return Err(crate::io::encoding::cut_short("it ends in its header"));
        }
        _ => return Err(not_mat()),
    };
    match endian.number::<u16>(&header, 124) {
        0x100 => v5::list(file, len, endian, wanted),
        #[cfg(feature = "hdf5")]
        0x200 => v73::list(path, len, wanted),
        #[cfg(not(feature = "hdf5"))]
        0x200 => Err(Error::format(
            "this build cannot read MAT v7.3: save the file with -v7, or build with the feature \
             hdf5",
        )),
        version => Err(damaged(format!("there is no MAT version {version:#x}"))),
    }
}

fn not_mat() -> Error {
    Error::format("this is not a MAT file: save it again with -v7")
}

/// A name that ends at its first zero byte.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// Reads the real (0) or imaginary (1) part of `array`, which may be stored as a narrower type.
fn read_part(
    reader: &mut impl Read,
    stored: Scalar,
    endian: Endian,
    array: &mut AnyArray,
    part: usize,
) -> Result<()> {
    let element = array.element();
    let encoding = Encoding::plain(ElementType::real(stored), endian);
    let mut buffer = vec![0; CHUNK.min(array.len()) * stored.size()];
    for elements in array.bytes_mut().chunks_mut(CHUNK * element.size()) {
        let numbers = &mut buffer[..elements.len() / element.size() * stored.size()];
        encoding.read(reader, numbers)?;
        Lane::all(stored).copy(numbers, Lane::part(element, part), elements);
        // Already native, but a logical may be any byte.
        Encoding::plain(element, Endian::NATIVE).decode(elements);
    }
    Ok(())
}
