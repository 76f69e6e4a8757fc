//! Puts the elements of one array into a file of one of the formats that can be written.

use std::fs::File;
use std::io::{Seek, Write};

use super::staged::StagedFile;
use crate::array::{AnyArray, ElementType, Order, Scalar};
use crate::base::error::{Error, Result};
use crate::io::arrays::{mat, npy, npz};
use crate::io::encoding::float_for;
use crate::io::name::Kind;

/// The array as it is stored. The length of its last axis may be known only at the end.
pub(super) struct Encoder {
    pub variable: String,
    pub element: ElementType,
    pub order: Order,
    format: Format,
    /// The bytes that have been written in full. A failed write may leave more in the file.
    len: u64,
}

enum Format {
    Npy,
    /// A member's checksum covers its header, so the elements wait here until the shape is known.
    Npz(File),
    Mat(mat::VariableWriter),
    /// The elements wait here too. The flag says whether they come page by page.
    #[cfg(feature = "hdf5")]
    Hdf5(File, bool),
}

impl Encoder {
    /// Starts an array of `page_shape`. With a `page_count`, which may be an estimate, the array
    /// has a further axis.
    pub fn start(
        file: &mut StagedFile,
        variable: String,
        element: ElementType,
        page_shape: &[usize],
        page_count: Option<u64>,
        order: Order,
    ) -> Result<Self> {
        let kind = Kind::of(file.path());
        let element = stored_type(kind, element)?;
        let rank = page_shape.len() + usize::from(page_count.is_some());
        let (format, order) = match kind {
            Kind::Mat => {
                mat::check_size(
                    element,
                    page_shape.iter().map(|&len| len as u64).chain(page_count),
                )?;
                mat::write_file_header(file.file())?;
                let scratch = file.scratch();
                let first =
                    mat::VariableWriter::start(file.file(), &variable, element, rank, || scratch)?;
                (Format::Mat(first), Order::ColumnMajor)
            }
            Kind::Npz => (Format::Npz(file.scratch()?), order),
            #[cfg(feature = "hdf5")]
            Kind::Hdf5 => (Format::Hdf5(file.scratch()?, page_count.is_some()), Order::RowMajor),
            _ => {
                file.file().write_all(&npy::header_bytes(element, &vec![0; rank], order))?;
                (Format::Npy, order)
            }
        };
        Ok(Self { variable, element, order, format, len: 0 })
    }

    /// Adds elements of its type, in its order. After a failure the earlier ones can be finished.
    pub fn write(&mut self, file: &mut StagedFile, bytes: &[u8]) -> Result<()> {
        match &mut self.format {
            Format::Npy => file.file().write_all(bytes)?,
            Format::Npz(scratch) => scratch.write_all(bytes)?,
            Format::Mat(variable) => variable.write(file.file(), bytes)?,
            #[cfg(feature = "hdf5")]
            Format::Hdf5(scratch, _) => scratch.write_all(bytes)?,
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// Completes the file. A .mat or .npz gets the `others` as further variables.
    pub fn finish(
        self,
        file: &mut StagedFile,
        shape: &[usize],
        others: &[(String, AnyArray)],
    ) -> Result<()> {
        let Self { variable, element, order, format, len } = self;
        let npy_header = || npy::header_bytes(element, shape, order);
        match format {
            Format::Npy => {
                let (file, header) = (file.file(), npy_header());
                file.set_len(header.len() as u64 + len)?;
                file.rewind()?;
                Ok(file.write_all(&header)?)
            }
            Format::Npz(scratch) => {
                Ok(npz::write(file.file(), &variable, &npy_header(), (&scratch, len), others)?)
            }
            Format::Mat(first) => {
                let file = file.file();
                first.finish(file, shape)?;
                others.iter().try_for_each(|(name, array)| mat::write_variable(file, name, array))
            }
            #[cfg(feature = "hdf5")]
            Format::Hdf5(scratch, has_pages) => {
                use crate::io::arrays::hdf5_write::NewDataset;

                let dataset = NewDataset { name: &variable, element, shape, has_pages, scratch };
                dataset.write(file.temporary_path())
            }
        }
    }
}

/// Refuses a name whose ending is not of a format that can be written.
pub(crate) fn check_ending(kind: Kind) -> Result<()> {
    match kind {
        Kind::Npy | Kind::Npz | Kind::Mat => Ok(()),
        Kind::Hdf5 if cfg!(feature = "hdf5") => Ok(()),
        Kind::Hdf5 => {
            Err(Error::invalid("this build cannot write HDF5: build with the feature hdf5"))
        }
        _ => Err(Error::invalid(
            "the ending does not name an array format: use .npy, .npz, .mat or .h5",
        )),
    }
}

/// The type that a file of this `kind` stores `element` as.
pub(super) fn stored_type(kind: Kind, element: ElementType) -> Result<ElementType> {
    check_ending(kind)?;
    match element.scalar {
        _ if kind == Kind::Mat || !element.complex => Ok(element),
        Scalar::I64 | Scalar::U64 => {
            Err(Error::invalid(format!("NumPy has no type that holds {element}: write a .mat")))
        }
        scalar => Ok(ElementType::complex(float_for(scalar))),
    }
}
