//! MAT versions 5 to 7: tagged elements that nest, each variable perhaps in a zlib stream.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::rc::Rc;

use flate2::bufread::ZlibDecoder;

use super::{
    COMPLEX, COMPRESSED, HEADER_LEN, LOGICAL, MATRIX, MAX_DEPTH, NUMBERS, read_part, text,
};
use crate::array::{AnyArray, ElementType, Order, Scalar, checked_bytes};
use crate::base::error::Result;
use crate::io::arrays::subscripts::{self, leads_to};
use crate::io::arrays::variables::{Catalog, Content, Variable};
use crate::io::encoding::{
    Endian, MAX_DEFLATE_RATIO, cut_short, damaged, parts, read_array, read_error, read_exact,
};

/// The classes of arrays that are not numbers.
const CELL: u32 = 1;
const STRUCT: u32 = 2;
const CHAR: u32 = 4;
const SPARSE: u32 = 5;
const FUNCTION: u32 = 16;
/// An object such as a table or a string. It has no dimensions before its name.
const OPAQUE: u32 = 17;

/// The most that an array's dimensions, name or list of field names may take.
const MAX_DESCRIPTION_BYTES: u64 = 16 << 20;

pub(super) fn list(file: File, len: u64, endian: Endian, wanted: Option<&str>) -> Result<Catalog> {
    let file = Rc::new(file);
    let mut catalog = Catalog::new("MAT v6");
    let mut offset = HEADER_LEN as u64;
    while offset < len {
        let place = match Location::at(&file, offset, len, endian) {
            Ok(place) => place,
            Err(damage) => {
                catalog.record(Err(damage));
                break;
            }
        };
        if place.compressed {
            catalog.format = "MAT v7";
        }
        let outcome = place.open().and_then(|mut reader| {
            let end = reader.end;
            Lister { place: &place, wanted, variables: &mut catalog.variables }.array(
                &mut reader,
                end,
                None,
                0,
            )
        });
        catalog.record(outcome);
        offset = place.start + place.len;
    }
    Ok(catalog)
}

/// The name of each variable, and its bytes with their tag.
pub(super) fn spans(file: File, len: u64, endian: Endian) -> Result<Vec<(String, Range<u64>)>> {
    let file = Rc::new(file);
    let mut spans = Vec::new();
    let mut offset = HEADER_LEN as u64;
    while offset < len {
        let place = Location::at(&file, offset, len, endian)?;
        let mut reader = place.open()?;
        let name = if reader.end == 0 { String::new() } else { reader.array_header()?.name };
        let end = place.start + place.len;
        spans.push((name, offset..end));
        offset = end;
    }
    Ok(spans)
}

/// Where a variable's bytes lie in the file, after its tag.
#[derive(Clone)]
struct Location {
    file: Rc<File>,
    start: u64,
    len: u64,
    compressed: bool,
    endian: Endian,
}

impl Location {
    fn at(file: &Rc<File>, offset: u64, file_len: u64, endian: Endian) -> Result<Self> {
        let mut reader: &File = file;
        reader.seek(SeekFrom::Start(offset))?;
        let tag = read_array::<8>(&mut reader)?;
        let kind = endian.number::<u32>(&tag, 0);
        let len = endian.number::<u32>(&tag, 4).into();
        if kind != MATRIX && kind != COMPRESSED {
            return Err(damaged(format!("there is no variable at byte {offset}")));
        }
        if offset + 8 + len > file_len {
            return Err(cut_short("it ends inside a variable"));
        }
        Ok(Self {
            file: file.clone(),
            start: offset + 8,
            len,
            compressed: kind == COMPRESSED,
            endian,
        })
    }

    fn open(&self) -> Result<Reader<'_>> {
        let mut file: &File = &self.file;
        file.seek(SeekFrom::Start(self.start))?;
        let bytes = BufReader::new(file.take(self.len));
        if !self.compressed {
            return Ok(Reader {
                bytes: Box::new(bytes),
                endian: self.endian,
                position: 0,
                end: self.len,
            });
        }
        let mut bytes = ZlibDecoder::new(bytes);
        let tag = read_array::<8>(&mut bytes)?;
        let end = u64::from(self.endian.number::<u32>(&tag, 4));
        if self.endian.number::<u32>(&tag, 0) != MATRIX || end > self.len * MAX_DEFLATE_RATIO {
            return Err(damaged("a compressed variable has no valid header"));
        }
        Ok(Reader { bytes: Box::new(bytes), endian: self.endian, position: 0, end })
    }

    /// Reads the numbers whose first tag is at `position` within the variable.
    fn load(&self, position: u64, element: ElementType, shape: &[usize]) -> Result<AnyArray> {
        let count = checked_bytes(shape, 1)? as u64;
        let mut reader = self.open()?;
        reader.skip_to(position)?;
        let mut array = None;
        for part in 0..parts(element) {
            let tag = reader.tag()?;
            let stored = NUMBERS
                .iter()
                .map(|&(scalar, _, code)| (scalar, code))
                .find(|entry| entry.1 == tag.kind);
            let Some((stored, _)) =
                stored.filter(|(scalar, _)| count * scalar.size() as u64 == tag.len)
            else {
                return Err(damaged("a variable's numbers do not match its shape"));
            };
            let array = match &mut array {
                Some(array) => array,
                None => array.insert(AnyArray::zeros(element, shape, Order::ColumnMajor)?),
            };
            read_part(&mut reader, stored, self.endian, array, part)?;
        }
        reader.finish()?;
        Ok(array.expect("there is a real part"))
    }
}

struct ArrayHeader {
    flags: u32,
    shape: Vec<usize>,
    name: String,
}

struct Tag {
    kind: u32,
    len: u64,
}

/// The contents of one variable, decompressed, from start to end.
struct Reader<'a> {
    bytes: Box<dyn Read + 'a>,
    endian: Endian,
    position: u64,
    /// The size that the variable declares.
    end: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Reader<'_> {
    fn skip_to(&mut self, position: u64) -> Result<()> {
        let ahead = position
            .checked_sub(self.position)
            .ok_or_else(|| damaged("two of its arrays overlap"))?;
        io::copy(&mut self.take(ahead), &mut io::sink()).map_err(read_error)?;
        Ok(())
    }

    fn word(&mut self) -> Result<u32> {
        Ok(self.endian.number(&read_array::<4>(self)?, 0))
    }

    /// Reads the next element's tag. Elements start at multiples of 8 bytes.
    fn tag(&mut self) -> Result<Tag> {
        self.skip_to(self.position.next_multiple_of(8))?;
        let word = self.word()?;
        // An element of up to 4 bytes keeps its length in the upper half of its type.
        let tag = match word >> 16 {
            0 => Tag { kind: word, len: self.word()?.into() },
            len => Tag { kind: word & 0xffff, len: len.into() },
        };
        if self.position + tag.len > self.end {
            return Err(damaged("a variable runs past its declared size"));
        }
        Ok(tag)
    }

    /// The bytes of an element that describes an array.
    fn description(&mut self) -> Result<Vec<u8>> {
        let len = self.tag()?.len;
        if len > MAX_DESCRIPTION_BYTES {
            return Err(damaged("a variable's header is absurdly long"));
        }
        let mut bytes = vec![0; len as usize];
        read_exact(self, &mut bytes).map(|()| bytes)
    }

    fn words(&mut self) -> Result<Vec<u32>> {
        Ok(self.description()?.chunks_exact(4).map(|word| self.endian.number(word, 0)).collect())
    }

    fn first_word(&mut self) -> Result<u32> {
        self.words()?.first().copied().ok_or_else(|| damaged("a variable's header is incomplete"))
    }

    fn array_header(&mut self) -> Result<ArrayHeader> {
        let flags = self.first_word()?;
        let shape = if flags & 0xff == OPAQUE { Vec::new() } else { self.words()? };
        let shape = shape.into_iter().map(|len| len as usize).collect();
        Ok(ArrayHeader { flags, shape, name: text(&self.description()?) })
    }

    /// Reads the tag of the cell or field at `position`, and returns where that array ends.
    fn array_at(&mut self, position: u64) -> Result<u64> {
        self.skip_to(position)?;
        let tag = self.tag()?;
        if tag.kind != MATRIX {
            return Err(damaged("a cell or a field is not an array"));
        }
        Ok(self.position + tag.len)
    }

    /// Returns the position after the next `count` cells or fields.
    fn skip_arrays(&mut self, count: usize) -> Result<u64> {
        (0..count).try_fold(self.position, |position, _| self.array_at(position))
    }

    /// Reads to the declared end and a byte further, which is when zlib compares its checksum.
    fn finish(mut self) -> Result<()> {
        let rest = self.end.next_multiple_of(8) - self.position;
        match io::copy(&mut self.by_ref().take(rest + 1), &mut io::sink()) {
            Ok(len) if len > rest => {
                Err(damaged("a compressed variable expands past its declared size"))
            }
            // Some MATLAB versions leave out the end of the zlib stream.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(read_error(error)),
            _ => Ok(()),
        }
    }
}

/// Collects a variable, its fields, and any element that is wanted.
struct Lister<'a> {
    place: &'a Location,
    wanted: Option<&'a str>,
    variables: &'a mut Vec<Variable>,
}

impl Lister<'_> {
    /// Lists the array that ends at `end`. A field's name is given, and a variable's is in its
    /// header.
    fn array(
        &mut self,
        reader: &mut Reader,
        end: u64,
        field: Option<String>,
        depth: usize,
    ) -> Result<()> {
        if reader.position == end {
            // A field that was never assigned has no header.
            let element = ElementType::real(Scalar::F64);
            let load = Box::new(move || AnyArray::zeros(element, &[0, 0], Order::ColumnMajor));
            let content = Content::Numbers(element, load);
            self.variables.extend(field.map(|name| Variable {
                name,
                shape: Some(vec![0, 0]),
                content,
            }));
            return Ok(());
        }
        let ArrayHeader { flags, shape, name: own_name } = reader.array_header()?;
        let class = flags & 0xff;
        let name = field.unwrap_or(own_name);
        // MATLAB keeps the data of its objects in a last variable with no name.
        if name.is_empty() {
            return Ok(());
        }

        let number = NUMBERS.iter().find(|entry| entry.1 == class).map(|entry| entry.0);
        let content = match (class, number) {
            (_, Some(scalar)) => {
                let element = match flags & LOGICAL {
                    0 => ElementType { scalar, complex: flags & COMPLEX != 0 },
                    _ => ElementType::real(Scalar::Bool),
                };
                let place = self.place.clone();
                let position = reader.position;
                let shape = shape.clone();
                Content::Numbers(element, Box::new(move || place.load(position, element, &shape)))
            }
            (STRUCT, _) if shape.iter().all(|&len| len == 1) => Content::Struct,
            (STRUCT, _) => Content::Other("struct".into()),
            (CELL, _) => Content::Other("cell".into()),
            (CHAR, _) => Content::Other("char".into()),
            (SPARSE, _) => Content::Other("sparse".into()),
            (FUNCTION, _) => Content::Other("function_handle".into()),
            (OPAQUE, _) => {
                let _type_system = reader.description()?;
                Content::Other(text(&reader.description()?))
            }
            _ => Content::Other("object".into()),
        };
        let is_one_struct = matches!(content, Content::Struct);
        let listed_shape = (class != OPAQUE).then(|| shape.clone());
        self.variables.push(Variable { name: name.clone(), shape: listed_shape, content });
        if depth >= MAX_DEPTH || !matches!(class, CELL | STRUCT) {
            return Ok(());
        }
        let brackets = if class == CELL { subscripts::CELL } else { subscripts::STRUCT };
        match subscripts::pick(&name, &shape, self.wanted, brackets, self.variables) {
            Some(cell) if class == CELL => {
                let start = reader.skip_arrays(cell.index)?;
                let end = reader.array_at(start)?;
                self.array(reader, end, Some(cell.name), depth + 1)
            }
            Some(one) => {
                self.variables.push(Variable::one_struct(&one.name));
                self.fields(reader, &one.name, one.index, depth)
            }
            None if is_one_struct && leads_to(&name, self.wanted) => {
                self.fields(reader, &name, 0, depth)
            }
            None => Ok(()),
        }
    }

    /// Lists the fields of one struct of an array. Those of each struct follow each other.
    fn fields(
        &mut self,
        reader: &mut Reader,
        parent: &str,
        index: usize,
        depth: usize,
    ) -> Result<()> {
        let name_len = reader.first_word()?.max(1) as usize;
        let names = reader.description()?;
        let mut next = reader.skip_arrays(index.saturating_mul(names.len() / name_len))?;
        for name in names.chunks_exact(name_len) {
            next = reader.array_at(next)?;
            self.array(reader, next, Some(format!("{parent}.{}", text(name))), depth + 1)?;
        }
        Ok(())
    }
}
