//! The datasets of an HDF5 file, in NumPy's order of axes, as h5py gives them.

use std::path::Path;

use bytemuck::cast_slice_mut;
use rust_hdf5::{
    DatatypeMessage, H5Attribute, H5Dataset, H5File, H5Group, H5Type, Hdf5Error, LinkClass,
};

use super::variables::{Catalog, Content, Variable};
use crate::array::{AnyArray, ElementType, Order, Scalar, checked_bytes};
use crate::base::error::{Error, Result};
use crate::io::encoding::{Encoding, Endian, MAX_DEFLATE_RATIO, damaged, read_error};
use crate::io::name;

const MAX_DEPTH: usize = 32;
/// Chunks of zeros need not be stored, so a small file may still hold an array of this size.
const UNSTORED_BYTES: u64 = 256 << 20;
/// The least that a link takes in a file. Groups may link to each other, so a listing needs an end.
const LINK_BYTES: u64 = 8;
/// What the two members of a complex number are called, in small letters.
const PART_NAMES: [[&str; 2]; 4] = [["r", "i"], ["real", "imag"], ["re", "im"], ["i", "q"]];
const REMEDY: &str = "copy the dataset with h5py, uncompressed or with gzip";

pub(crate) fn open_file(path: &Path) -> Result<H5File, Hdf5Error> {
    // A lock would fail on network drives, and while the writer has the file open.
    H5File::options().no_locking().open(path)
}

/// Lists the datasets. Given a `wanted` name, it may leave out those of other groups.
pub(crate) fn list(path: &Path, wanted: Option<&str>) -> Result<Catalog> {
    let (_, file_len) = name::open(path)?;
    let file = open_file(path).map_err(hdf5_error)?;
    let catalog = Catalog::new("HDF5");
    let mut lister = Lister { file: &file, file_len, wanted, links: 0, catalog };
    lister.members(&file.root_group(), "", 0)?;
    Ok(lister.catalog)
}

/// Whether a `member` is a soft link to its own group, whose name is `prefix`, or to one above it.
fn leads_back(group: &H5Group, member: &str, prefix: &str) -> bool {
    let Ok(LinkClass::Soft { path }) = group.link_class(member) else { return false };
    path == "." || format!("/{prefix}").starts_with(&format!("{}/", path.trim_end_matches('/')))
}

struct Lister<'a> {
    file: &'a H5File,
    file_len: u64,
    wanted: Option<&'a str>,
    links: u64,
    catalog: Catalog,
}

impl Lister<'_> {
    fn members(&mut self, group: &H5Group, prefix: &str, depth: usize) -> Result<()> {
        if group.attr("OCTAVE_NEW_FORMAT").is_ok() {
            return Err(Error::format("it is Octave's own HDF5 format: save it again with -v7"));
        }
        for member in group.link_names().map_err(hdf5_error)? {
            self.links += 1;
            if self.links > self.file_len / LINK_BYTES {
                return Err(damaged("its HDF5 groups contain each other"));
            }
            let name = format!("{prefix}{member}");
            let inner = format!("{name}/");
            if let Ok(inside) = group.group(&member) {
                let is_wanted = match self.wanted {
                    Some(name) => name.starts_with(&inner),
                    None => !leads_back(group, &member, prefix),
                };
                if depth < MAX_DEPTH && is_wanted {
                    self.members(&inside, &inner, depth + 1)?;
                }
            } else if self.wanted.is_none_or(|wanted| wanted == name) {
                self.catalog.variables.push(self.variable(name));
            }
        }
        Ok(())
    }

    fn variable(&self, name: String) -> Variable {
        match Dataset::within(self.file, self.file_len, &name) {
            Ok(dataset) => {
                let shape = Some(dataset.shape.clone());
                let element = dataset.element;
                let load = move || dataset.read(&vec![0; dataset.shape.len()], &dataset.shape);
                Variable { name, shape, content: Content::Numbers(element, Box::new(load)) }
            }
            Err(error) => Variable { name, shape: None, content: Content::Unreadable(error) },
        }
    }
}

/// A dataset of numbers.
pub(crate) struct Dataset {
    dataset: H5Dataset,
    file_len: u64,
    pub element: ElementType,
    pub shape: Vec<usize>,
}

impl Dataset {
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        Self::within(&open_file(path).map_err(hdf5_error)?, path.metadata()?.len(), name)
    }

    fn within(file: &H5File, file_len: u64, name: &str) -> Result<Self> {
        let dataset = file.dataset(&format!("/{name}")).map_err(hdf5_error)?;
        let element = element(&dataset.datatype().map_err(hdf5_error)?);
        let element = element.filter(|_| !dataset.is_null()).ok_or_else(|| {
            Error::format(
                "this HDF5 dataset is not of integers, singles, doubles or pairs of them: name \
                 another, or copy it with h5py as float32 or complex64",
            )
        })?;
        let shape = dataset.shape().map_err(hdf5_error)?;
        let bytes = |lengths: &[u64]| {
            lengths.iter().fold(element.size() as u64, |bytes, &len| bytes.saturating_mul(len))
        };
        check_size(bytes(&dataset.chunk_dims().unwrap_or_default()), file_len)?;
        let is_elsewhere = dataset.virtual_mappings().is_ok_and(|parts| !parts.is_empty())
            || dataset.external_files().is_ok_and(|parts| !parts.is_empty());
        let file_len = if is_elsewhere { 1 << 48 } else { file_len };
        check_size(bytes(&shape), file_len)?;
        let shape = shape.into_iter().map(|len| len as usize).collect();
        Ok(Self { dataset, file_len, element, shape })
    }

    /// How much of an axis is stored in one piece.
    pub fn chunk_len(&self, axis: usize) -> u64 {
        let len = self.dataset.chunk_dims().and_then(|lengths| lengths.get(axis).copied());
        len.unwrap_or(1).max(1)
    }

    /// The first number under one of `names`: on the dataset, or else on the nearest group above.
    pub fn attribute(&self, names: &[&str]) -> Option<f64> {
        let own = names.iter().find_map(|name| number(&self.dataset.attr(name).ok()?));
        let mut groups = vec![self.dataset.file().root_group()];
        for member in self.dataset.name().split('/').filter(|member| !member.is_empty()) {
            groups.extend(groups.last().and_then(|group| group.group(member).ok()));
        }
        let of_group =
            |group: &H5Group| names.iter().find_map(|name| number(&group.attr(name).ok()?));
        own.or_else(|| groups.iter().rev().find_map(of_group))
    }

    /// The elements from `starts` on, `counts` along each axis.
    pub fn read(&self, starts: &[u64], counts: &[usize]) -> Result<AnyArray> {
        check_size(checked_bytes(counts, self.element.size())? as u64, self.file_len)?;
        let mut array = AnyArray::zeros(self.element, counts, Order::RowMajor)?;
        let lengths: Vec<_> = counts.iter().map(|&len| len as u64).collect();
        let part = (counts != self.shape).then_some([starts, &lengths]);
        read_into(&self.dataset, part, &mut array).map_err(hdf5_error)?;
        Ok(array)
    }
}

fn number(attribute: &H5Attribute) -> Option<f64> {
    let as_integer = || Some(*attribute.read_numeric_as::<i64>().ok()?.first()? as f64);
    let floats = attribute.read_numeric_as::<f64>().ok();
    floats.and_then(|numbers| numbers.first().copied()).or_else(as_integer)
}

fn element(stored: &DatatypeMessage) -> Option<ElementType> {
    match stored {
        DatatypeMessage::Compound { size, members } => {
            let [real, imaginary] = &members[..] else { return None };
            let names = [real, imaginary].map(|member| member.name.to_ascii_lowercase());
            let part = scalar(&real.datatype)?;
            let width = part.size() as u32;
            let is_complex = PART_NAMES.iter().any(|known| names == *known)
                && scalar(&imaginary.datatype) == Some(part)
                && [real.offset, imaginary.offset, *size] == [0, width, 2 * width];
            is_complex.then_some(ElementType::complex(part))
        }
        // h5py's booleans.
        DatatypeMessage::Enum { base, members } => {
            let names = members.iter().map(|member| member.name.as_str());
            let is_bool = names.eq(["FALSE", "TRUE"]) && scalar(base)?.size() == 1;
            is_bool.then_some(ElementType::real(Scalar::Bool))
        }
        _ => scalar(stored).map(ElementType::real),
    }
}

fn scalar(stored: &DatatypeMessage) -> Option<Scalar> {
    use Scalar::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let (size, choices): (_, &[Scalar]) = match *stored {
        DatatypeMessage::FloatingPoint { size, .. } => (size, &[F32, F64]),
        // Fewer bits than the size would have to be shifted and extended.
        DatatypeMessage::FixedPoint { size, signed, bit_precision, .. }
            if u32::from(bit_precision / 8) == size =>
        {
            (size, if signed { &[I8, I16, I32, I64] } else { &[U8, U16, U32, U64] })
        }
        _ => return None,
    };
    choices.iter().copied().find(|scalar| scalar.size() == size as usize)
}

/// Refuses an array of more `bytes` than a file of this length can unpack to.
pub(crate) fn check_size(bytes: u64, file_len: u64) -> Result<()> {
    if bytes > file_len.saturating_mul(MAX_DEFLATE_RATIO).max(UNSTORED_BYTES) {
        return Err(damaged("a variable is larger than the file can hold"));
    }
    Ok(())
}

/// Fills `array` with the whole dataset, or with the `part` of these starts and lengths.
pub(crate) fn read_into(
    dataset: &H5Dataset,
    part: Option<[&[u64]; 2]>,
    array: &mut AnyArray,
) -> Result<(), Hdf5Error> {
    fn read<T: H5Type>(
        dataset: &H5Dataset,
        part: Option<[&[u64]; 2]>,
        elements: &mut [T],
    ) -> Result<(), Hdf5Error> {
        match part {
            Some([starts, lengths]) => dataset.read_slice_into(elements, starts, lengths),
            None => dataset.read_raw_into(elements),
        }
    }
    let element = array.element();
    let bytes = array.bytes_mut();
    // The bytes are copied as they are, so any type of the right size will do.
    match element.size() {
        _ if bytes.is_empty() => {}
        1 => read::<u8>(dataset, part, bytes)?,
        2 => read::<u16>(dataset, part, cast_slice_mut(bytes))?,
        4 => read::<u32>(dataset, part, cast_slice_mut(bytes))?,
        8 => read::<u64>(dataset, part, cast_slice_mut(bytes))?,
        _ => {
            let words = cast_slice_mut::<_, [u64; 2]>(bytes);
            // SAFETY: `Complex64` is two `f64` in C layout, so it has the size and alignment of a
            // pair of words, and any bits are valid for both.
            let pairs =
                unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), words.len()) };
            read::<rust_hdf5::Complex64>(dataset, part, pairs)?;
        }
    }
    // Already native, but a logical may be any byte.
    Encoding::plain(element, Endian::NATIVE).decode(bytes);
    Ok(())
}

fn hdf5_error(error: Hdf5Error) -> Error {
    match error {
        Hdf5Error::Io(error) => read_error(error),
        Hdf5Error::Unsupported(what) => {
            Error::format(format!("its HDF5 uses {what}, which cannot be read: {REMEDY}"))
        }
        other => Error::format(format!(
            "its HDF5 is damaged, or stored in a way that is not read ({other}): {REMEDY}"
        )),
    }
}
