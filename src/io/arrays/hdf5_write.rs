//! Writes an HDF5 file of one dataset, with the order of axes and the types that h5py uses.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use bytemuck::pod_read_unaligned;
use rust_hdf5::{Complex32, Complex64, H5File, H5Type, HBool, Hdf5Error};

use crate::array::{ElementType, Scalar, with_scalar, zeros};
use crate::base::error::{Error, ErrorKind, Result};

/// About how much of an array is copied at a time.
const PIECE_BYTES: usize = 4 << 20;

/// An array whose elements wait in a scratch file.
pub(crate) struct NewDataset<'a> {
    pub name: &'a str,
    /// Complex ones are floats.
    pub element: ElementType,
    pub shape: &'a [usize],
    /// Whether the scratch file holds a row-major page for each index of the last axis. If not, it
    /// holds the whole array in row-major order.
    pub has_pages: bool,
    pub scratch: File,
}

impl NewDataset<'_> {
    /// Makes the file at `path` anew.
    pub fn write(self, path: &Path) -> Result<()> {
        match self.element {
            ElementType { scalar: Scalar::Bool, .. } => {
                self.write_as(path, |bytes| HBool::from(bytes[0] != 0))
            }
            ElementType { scalar: Scalar::F32, complex: true } => self.write_as(path, |bytes| {
                let [re, im] = pod_read_unaligned(bytes);
                Complex32 { re, im }
            }),
            ElementType { complex: true, .. } => self.write_as(path, |bytes| {
                let [re, im] = pod_read_unaligned(bytes);
                Complex64 { re, im }
            }),
            ElementType { scalar, .. } => with_scalar!(scalar, Stored => {
                self.write_as(path, pod_read_unaligned::<Stored>)
            }),
        }
    }

    fn write_as<T: H5Type>(mut self, path: &Path, decode: fn(&[u8]) -> T) -> Result<()> {
        let failed = |error| match error {
            Hdf5Error::Io(error) => Error::from(error),
            other => Error::new(ErrorKind::Io, format!("its HDF5 cannot be written ({other})")),
        };
        let mut shape: Vec<_> = self.shape.iter().map(|&len| len as u64).collect();
        shape.resize(shape.len().max(1), 1);
        let axis = if self.has_pages { shape.len() - 1 } else { 0 };
        let mut counts = shape.clone();
        counts[axis] = 1;
        let slice_bytes = counts.iter().product::<u64>() as usize * self.element.size();

        let file = H5File::options().no_locking().create(path).map_err(failed)?;
        let mut builder = file.new_dataset::<T>().shape(&shape);
        if self.has_pages && !shape.contains(&0) {
            // Without chunks, a page's elements would be scattered over the whole file.
            builder = builder.chunk(&counts);
        }
        let dataset = builder.create(self.name).map_err(failed)?;
        self.scratch.rewind()?;
        let step = if self.has_pages { 1 } else { PIECE_BYTES.div_ceil(slice_bytes.max(1)) };
        let mut starts = vec![0; shape.len()];
        for start in (0..shape[axis]).step_by(step).filter(|_| slice_bytes > 0) {
            starts[axis] = start;
            counts[axis] = (shape[axis] - start).min(step as u64);
            let mut bytes: Vec<u8> = zeros(counts[axis] as usize * slice_bytes)?;
            self.scratch.read_exact(&mut bytes)?;
            let values: Vec<_> = bytes.chunks_exact(self.element.size()).map(decode).collect();
            dataset.write_slice(&starts, &counts, &values).map_err(failed)?;
        }
        drop(dataset);
        file.close_no_sync().map_err(failed)
    }
}
