//! Copies the variables of a version 5 file byte for byte, with some dropped and some added.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use super::write::{SIGNATURE, write_file_header, write_variable};
use super::{HEADER_LEN, MATRIX, v5};
use crate::base::error::{Error, Result};
use crate::io::arrays::variables::NewVariables;
use crate::io::encoding::{Endian, cut_short, read_array};
use crate::io::name;

/// Where the header says at which byte MATLAB keeps the data of its objects.
const SUBSYSTEM_OFFSET: usize = 116;

/// A file that variables can be added to.
struct Workspace {
    file: File,
    header: [u8; HEADER_LEN],
    /// Each variable's name and bytes.
    variables: Vec<(String, Range<u64>)>,
}

impl Workspace {
    fn open(path: &Path) -> Result<Self> {
        let (mut file, len) = name::open(path)?;
        let header: [u8; HEADER_LEN] = read_array(&mut file).unwrap_or([0; HEADER_LEN]);
        let refuse = |what: &str| {
            Err(Error::format(format!(
                "a variable cannot be added to {what}: save it with -v7, or write another file"
            )))
        };
        let endian = match &header[126..] {
            b"IM" if !header[..4].contains(&0) => Endian::Little,
            b"MI" if !header[..4].contains(&0) => Endian::Big,
            _ => return refuse("MAT v4, Octave's own formats or a damaged file"),
        };
        if endian.number::<u16>(&header, 124) != 0x100 {
            return refuse("MAT v7.3");
        }
        if endian != Endian::NATIVE {
            return refuse("a file of the other byte order");
        }
        let variables = v5::spans(file.try_clone()?, len, endian)?;
        Ok(Self { file, header, variables })
    }

    fn copy(&self, bytes: &Range<u64>, to: &mut File) -> Result<()> {
        let len = bytes.end - bytes.start;
        (&self.file).seek(SeekFrom::Start(bytes.start))?;
        if io::copy(&mut (&self.file).take(len), to)? < len {
            return Err(cut_short("it shrank while it was copied"));
        }
        Ok(())
    }
}

/// The variables of a file that can be added to, or the reason why it cannot.
pub(in crate::io) fn names_to_keep(path: &Path) -> Result<Vec<String>> {
    Ok(Workspace::open(path)?.variables.into_iter().map(|(name, _)| name).collect())
}

/// Whether the header and the first variable are as ambfunc writes them.
pub(in crate::io) fn starts_as_ours(path: &Path) -> Result<bool> {
    let start = read_array::<{ HEADER_LEN + 4 }>(&mut File::open(path)?);
    Ok(start.is_ok_and(|start| {
        start.starts_with(SIGNATURE.as_bytes()) && start.ends_with(&MATRIX.to_ne_bytes())
    }))
}

pub(in crate::io) fn merge(
    older: Option<&Path>,
    dropped: &BTreeSet<String>,
    new: &NewVariables,
    merged: &mut File,
) -> Result<()> {
    let Some(older) = older.map(Workspace::open).transpose()? else {
        write_file_header(merged)?;
        return append(new, merged);
    };
    let subsystem_start: u64 = Endian::NATIVE.number(&older.header, SUBSYSTEM_OFFSET);
    let mut subsystem = None;
    merged.write_all(&older.header)?;
    for (name, bytes) in &older.variables {
        if bytes.start == subsystem_start {
            subsystem = Some(bytes);
        } else if !dropped.contains(name) {
            older.copy(bytes, merged)?;
        }
    }
    append(new, merged)?;
    // It stays last, where MATLAB puts it.
    if let Some(bytes) = subsystem {
        let start = merged.stream_position()?;
        older.copy(bytes, merged)?;
        merged.seek(SeekFrom::Start(SUBSYSTEM_OFFSET as u64))?;
        merged.write_all(&start.to_ne_bytes())?;
    }
    Ok(())
}

fn append(new: &NewVariables, merged: &mut File) -> Result<()> {
    for path in &new.first_of {
        let temporary = Workspace::open(path)?;
        temporary.copy(&temporary.variables[0].1, merged)?;
    }
    new.arrays.iter().try_for_each(|(name, array)| write_variable(merged, name, array))
}
