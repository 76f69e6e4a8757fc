//! MAT version 4: for each matrix five integers, a name, the real part and the imaginary part.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::rc::Rc;

use super::{not_mat, read_part, text};
use crate::array::{AnyArray, ElementType, Order, Scalar};
use crate::base::error::Result;
use crate::io::arrays::variables::{Catalog, Content, Variable};
use crate::io::encoding::{Endian, cut_short, damaged, parts, read_array, read_exact};

/// By the tens digit of a matrix's type. Whichever is stored, MATLAB loads doubles.
const STORED: [Scalar; 6] =
    [Scalar::F64, Scalar::F32, Scalar::I32, Scalar::I16, Scalar::U16, Scalar::U8];
const MAX_NAME_BYTES: usize = 4096;

pub(super) fn list(file: File, len: u64) -> Result<Catalog> {
    let file = Rc::new(file);
    let mut catalog = Catalog::new("MAT v4");
    let mut offset = 0;
    while offset < len && catalog.damage.is_none() {
        let outcome =
            matrix(&file, &mut offset, len).map(|variable| catalog.variables.push(variable));
        catalog.record(outcome);
    }
    Ok(catalog)
}

/// Describes the matrix at `offset`, and moves that past it.
fn matrix(file: &Rc<File>, offset: &mut u64, file_len: u64) -> Result<Variable> {
    let mut reader: &File = file;
    reader.seek(SeekFrom::Start(*offset))?;
    let header = read_array::<20>(&mut reader)?;
    // The type's decimal digits are: byte order, zero, number type, kind of matrix.
    let (endian, thousands) = if Endian::Little.number::<u32>(&header, 0) < 1000 {
        (Endian::Little, 0)
    } else {
        (Endian::Big, 1000)
    };
    let [code, rows, columns, imaginary, name_len] =
        std::array::from_fn(|index| endian.number::<u32>(&header, 4 * index) as usize);
    let code = code.wrapping_sub(thousands);
    let is_sane = code % 10 <= 2 && imaginary <= 1 && (1..=MAX_NAME_BYTES).contains(&name_len);
    let Some(&stored) = STORED.get(code / 10).filter(|_| is_sane) else {
        return Err(if *offset == 0 { not_mat() } else { damaged("a matrix has no valid header") });
    };
    let mut name = vec![0; name_len];
    read_exact(&mut reader, &mut name)?;
    let name = text(&name);

    let element = ElementType { scalar: Scalar::F64, complex: imaginary == 1 };
    let start = *offset + (header.len() + name_len) as u64;
    let bytes =
        (rows as u64 * columns as u64).saturating_mul((stored.size() * parts(element)) as u64);
    *offset = start.saturating_add(bytes);
    if *offset > file_len {
        return Err(cut_short(format!("it ends inside {name}")));
    }
    let file = file.clone();
    let load = move || {
        let mut array = AnyArray::zeros(element, &[rows, columns], Order::ColumnMajor)?;
        let mut reader: &File = &file;
        reader.seek(SeekFrom::Start(start))?;
        (0..parts(element))
            .try_for_each(|part| read_part(&mut reader, stored, endian, &mut array, part))?;
        Ok(array)
    };
    let shape = Some(vec![rows, columns]);
    Ok(match code % 10 {
        0 => Variable { name, shape, content: Content::Numbers(element, Box::new(load)) },
        1 => Variable::other(name, shape, "char"),
        _ => Variable::other(name, None, "sparse"),
    })
}
