//! NumPy's .npz: a zip archive of .npy files.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::rc::Rc;

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::variables::{Catalog, Content, NewVariables, Variable};
use crate::array::AnyArray;
use crate::base::error::{Error, Result};
use crate::io::arrays::npy;
use crate::io::encoding::{MAX_DEFLATE_RATIO, damaged, read_error};
use crate::io::name;
use crate::io::output::temporary::drain;

type Archive = ZipArchive<BufReader<File>>;

pub(crate) fn list(path: &Path) -> Result<Catalog> {
    let (file, file_len) = name::open(path)?;
    let archive = ZipArchive::new(BufReader::new(file)).map_err(zip_error)?;
    let names: Vec<_> =
        archive.file_names_raw().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    let archive = Rc::new(RefCell::new(archive));
    let mut catalog = Catalog::new("NumPy .npz");
    for (index, name) in names.iter().enumerate() {
        let Some(name) = name.strip_suffix(".npy") else { continue };
        let header = member(&mut archive.borrow_mut(), index, file_len).map(|(header, _)| header);
        let (shape, content) = match header {
            Ok(header) => {
                let archive = archive.clone();
                let load = move || load(&mut archive.borrow_mut(), index, file_len);
                (Some(header.shape), Content::Numbers(header.encoding.element, Box::new(load)))
            }
            Err(npy::Refusal::NotNumbers(error)) => (None, Content::Unreadable(error)),
            Err(npy::Refusal::Damaged(error)) => {
                catalog.record(Err(error.clone().about(name)));
                (None, Content::Unreadable(error))
            }
        };
        catalog.variables.push(Variable { name: name.into(), shape, content });
    }
    Ok(catalog)
}

/// A member's header, and a reader of the elements after it.
fn member(
    archive: &mut Archive,
    index: usize,
    file_len: u64,
) -> Result<(npy::Header, impl Read), npy::Refusal> {
    let mut reader = archive.by_index(index).map_err(zip_error)?;
    let len = reader.size().min(file_len.saturating_mul(MAX_DEFLATE_RATIO));
    Ok((npy::Header::read(&mut reader, len)?, reader))
}

fn load(archive: &mut Archive, index: usize, file_len: u64) -> Result<AnyArray> {
    let (header, mut reader) = member(archive, index, file_len)?;
    let array = header.load(&mut reader)?;
    // The checksum is compared only when the member's end is read.
    match reader.read(&mut [0]).map_err(read_error)? {
        0 => Ok(array),
        _ => Err(damaged("an array expands past its declared size")),
    }
}

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => read_error(error),
        other => damaged(other),
    }
}

fn open(path: &Path) -> Result<Archive> {
    ZipArchive::new(BufReader::new(name::open(path)?.0)).map_err(zip_error)
}

/// The name of each member, as NumPy gives it.
pub(crate) fn names(path: &Path) -> Result<Vec<String>> {
    Ok(open(path)?.file_names_raw().map(variable_name).collect())
}

fn variable_name(member: &[u8]) -> String {
    String::from_utf8_lossy(member.strip_suffix(b".npy").unwrap_or(member)).into_owned()
}

/// Whether the first member is as ambfunc writes it.
pub(crate) fn starts_as_ours(path: &Path) -> bool {
    let Ok(mut archive) = open(path) else { return false };
    archive.by_index(0).is_ok_and(|mut member| npy::is_ours(&mut member))
}

/// Writes the archive: first `name`, whose elements are the first `len` bytes of `spool`, then
/// the `others`.
pub(crate) fn write(
    file: &mut File,
    name: &str,
    header: &[u8],
    (spool, len): (&File, u64),
    others: &[(String, AnyArray)],
) -> io::Result<()> {
    let mut archive = ZipWriter::new(file);
    start_member(&mut archive, name)?;
    archive.write_all(header)?;
    drain(spool, len, &mut archive)?;
    finish_with(archive, others)
}

/// Copies the `older` archive's members as they are stored, with some dropped and some added.
pub(crate) fn merge(
    older: Option<&Path>,
    dropped: &BTreeSet<String>,
    new: &NewVariables,
    merged: &mut File,
) -> Result<()> {
    let mut archive = ZipWriter::new(merged);
    if let Some(mut older) = older.map(open).transpose()? {
        archive.set_raw_comment(older.comment().into()).map_err(zip_error)?;
        for index in 0..older.len() {
            let member = older.by_index_raw(index).map_err(zip_error)?;
            if !dropped.contains(&variable_name(member.name_raw())) {
                archive.raw_copy_file(member).map_err(zip_error)?;
            }
        }
    }
    for path in &new.first_of {
        let mut temporary = open(path)?;
        archive.raw_copy_file(temporary.by_index_raw(0).map_err(zip_error)?).map_err(zip_error)?;
    }
    Ok(finish_with(archive, &new.arrays)?)
}

fn start_member(archive: &mut ZipWriter<&mut File>, name: &str) -> io::Result<()> {
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    Ok(archive.start_file(format!("{name}.npy"), options)?)
}

fn finish_with(mut archive: ZipWriter<&mut File>, arrays: &[(String, AnyArray)]) -> io::Result<()> {
    for (name, array) in arrays {
        start_member(&mut archive, name)?;
        archive.write_all(&npy::header_bytes(array.element(), array.shape(), array.order()))?;
        archive.write_all(array.bytes())?;
    }
    archive.finish()?;
    Ok(())
}
