//! Writes MAT version 5 without compression, which MATLAB calls `-v6`, in this machine's byte
//! order.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use super::{CHUNK, COMPLEX, LOGICAL, MATRIX, NUMBERS};
use crate::array::{AnyArray, Bytes, ElementType, Scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Lane, parts};
use crate::io::output::temporary::drain;

/// MATLAB loads no variable of 2 GiB from this format. A little is left for the variable's header.
const MAX_BYTES: u64 = (1 << 31) - 1024;
pub(super) const SIGNATURE: &str = "MATLAB 5.0 MAT-file, written by ambfunc";
const MAX_NAME_LEN: usize = 63;
const KEYWORDS: &str = "break case catch classdef continue else elseif end for function global \
                        if otherwise parfor persistent return spmd switch try while";

/// Refuses an array that the format cannot hold.
pub(in crate::io) fn check_size(
    element: ElementType,
    shape: impl IntoIterator<Item = u64>,
) -> Result<()> {
    let bytes = shape
        .into_iter()
        .fold(element.size() as u64, |bytes, len| bytes.saturating_mul(len.max(1)));
    if bytes > MAX_BYTES {
        let bytes = Bytes(bytes);
        return Err(Error::too_large(format!(
            "{bytes} is past a .mat variable's limit of 2 GiB: write a .npy"
        )));
    }
    Ok(())
}

pub(in crate::io) fn check_variable_name(name: &str) -> Result<()> {
    if is_variable_name(name) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{name:?} cannot name a variable: use a letter, then up to 62 letters, digits or \
         underscores, and no keyword"
    )))
}

fn is_variable_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LEN
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == name)
}

/// A file's name, made into one that MATLAB accepts for a variable.
pub(in crate::io) fn variable_name_for(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let letters =
        stem.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
    let name: String = letters.take(MAX_NAME_LEN).collect();
    if is_variable_name(&name) { name } else { format!("x{name:.*}", MAX_NAME_LEN - 1) }
}

pub(in crate::io) fn write_file_header(file: &mut File) -> io::Result<()> {
    let text = format!("{SIGNATURE:116}");
    let version = 0x100_u16.to_ne_bytes();
    let byte_order = u16::from_be_bytes(*b"MI").to_ne_bytes();
    file.write_all(&[text.as_bytes(), &[0; 8], &version, &byte_order].concat())
}

/// Writes a small column-major array, such as an axis.
pub(in crate::io) fn write_variable(file: &mut File, name: &str, array: &AnyArray) -> Result<()> {
    let rank = array.shape().len();
    let mut writer = VariableWriter::start(file, name, array.element(), rank, tempfile::tempfile)?;
    writer.write(file, array.bytes())?;
    Ok(writer.finish(file, array.shape())?)
}

/// One variable, whose column-major elements arrive in pieces and whose shape is known at the end.
pub(in crate::io) struct VariableWriter {
    name: String,
    element: ElementType,
    start: u64,
    count: u64,
    /// The imaginary part follows the whole real part, so it waits here.
    imaginary: Option<File>,
}

impl VariableWriter {
    pub fn start(
        file: &mut File,
        name: &str,
        element: ElementType,
        rank: usize,
        scratch: impl FnOnce() -> io::Result<File>,
    ) -> io::Result<Self> {
        let imaginary = element.complex.then(scratch).transpose()?;
        let writer = Self {
            name: name.into(),
            element,
            start: file.stream_position()?,
            count: 0,
            imaginary,
        };
        file.write_all(&writer.header(&vec![0; rank]))?;
        Ok(writer)
    }

    /// After a failure, [`finish`](Self::finish) keeps the elements of the earlier calls.
    pub fn write(&mut self, file: &mut File, elements: &[u8]) -> Result<()> {
        let count = self.count + (elements.len() / self.element.size()) as u64;
        check_size(self.element, [count])?;
        self.write_parts(file, elements)?;
        self.count = count;
        Ok(())
    }

    fn write_parts(&mut self, file: &mut File, elements: &[u8]) -> io::Result<()> {
        let Some(imaginary) = &mut self.imaginary else { return file.write_all(elements) };
        let mut numbers = Vec::new();
        for chunk in elements.chunks(CHUNK * self.element.size()) {
            numbers.resize(chunk.len() / 2, 0);
            for (part, file) in [&mut *file, &mut *imaginary].into_iter().enumerate() {
                Lane::part(self.element, part).copy(
                    chunk,
                    Lane::all(self.element.scalar),
                    &mut numbers,
                );
                file.write_all(&numbers)?;
            }
        }
        Ok(())
    }

    /// Completes the variable, and leaves the file at its end.
    pub fn finish(self, file: &mut File, shape: &[usize]) -> io::Result<()> {
        let padding = &[0; 8][..self.part_len().next_multiple_of(8) - self.part_len()];
        let header = self.header(shape);
        let end = self.start + (header.len() + self.part_len()) as u64;
        file.set_len(end)?;
        file.seek(SeekFrom::Start(end))?;
        file.write_all(padding)?;
        if let Some(imaginary) = &self.imaginary {
            file.write_all(&tag(codes(self.element.scalar).1, self.part_len()))?;
            drain(imaginary, self.part_len() as u64, file)?;
            file.write_all(padding)?;
        }
        file.seek(SeekFrom::Start(self.start))?;
        file.write_all(&header)?;
        file.seek(SeekFrom::End(0)).map(drop)
    }

    fn part_len(&self) -> usize {
        self.count as usize * self.element.scalar.size()
    }

    /// Everything before the real part's numbers. Its length depends on the rank, not on the sizes.
    fn header(&self, shape: &[usize]) -> Vec<u8> {
        let ElementType { scalar, complex } = self.element;
        let (class, stored) = codes(scalar);
        let flags = class
            | if complex { COMPLEX } else { 0 }
            | if scalar == Scalar::Bool { LOGICAL } else { 0 };
        let mut dimensions: Vec<_> = shape.iter().map(|&len| len as u32).collect();
        dimensions.resize(shape.len().max(2), 1);

        let mut description = Vec::new();
        for (scalar, bytes) in [
            (Scalar::U32, bytemuck::cast_slice(&[flags, 0])),
            (Scalar::I32, bytemuck::cast_slice(&dimensions)),
            (Scalar::I8, self.name.as_bytes()),
        ] {
            description.extend(tag(codes(scalar).1, bytes.len()));
            description.extend(bytes);
            description.resize(description.len().next_multiple_of(8), 0);
        }
        let len =
            description.len() + parts(self.element) * (8 + self.part_len().next_multiple_of(8));
        [&tag(MATRIX, len)[..], &description, &tag(stored, self.part_len())].concat()
    }
}

/// A number type's class and type of stored data. A logical is a flagged `uint8`.
fn codes(scalar: Scalar) -> (u32, u32) {
    let scalar = if scalar == Scalar::Bool { Scalar::U8 } else { scalar };
    let (_, class, stored) =
        NUMBERS.into_iter().find(|entry| entry.0 == scalar).expect("each has its codes");
    (class, stored)
}

fn tag(kind: u32, len: usize) -> [u8; 8] {
    bytemuck::cast([kind, len as u32])
}

#[test]
fn a_variable_at_the_size_limit_keeps_its_earlier_elements() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write_file_header(file.as_file_mut()).unwrap();
    let element = ElementType::complex(Scalar::U8);
    let mut writer =
        VariableWriter::start(file.as_file_mut(), "x", element, 1, tempfile::tempfile).unwrap();
    writer.write(file.as_file_mut(), &[1, 2, 3, 4]).unwrap();
    // The zeros are never touched, so they take no memory.
    let error = writer.write(file.as_file_mut(), &vec![0; MAX_BYTES as usize]).unwrap_err();
    assert_eq!(error.kind(), crate::ErrorKind::TooLarge);
    writer.finish(file.as_file_mut(), &[2]).unwrap();
    assert_eq!(crate::io::read(file.path()).unwrap().bytes(), [1, 2, 3, 4]);
}
