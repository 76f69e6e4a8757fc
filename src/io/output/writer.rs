//! Writes an array, all at once or page by page.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use serde_json::{Map, Value};

use super::authorship::{is_ours, refuse_foreign_file};
use super::lock::Lock;
use super::metadata::{DESCRIPTION, Metadata, Naming, description_paths};
use super::output_set::{Action, OutputSet};
use super::staged::StagedFile;
use super::workspace::{self, Addition};
use crate::array::{AnyArray, Dimensions, ElementType, Order, Scalar};
use crate::base::error::{Error, Result};
use crate::base::setting_name::ORDER;
use crate::io::arrays::{mat, npy, npz};
use crate::io::encoding::{converted, float_for, long_axes};
use crate::io::name::{Kind, parse_output};

/// NumPy loads no array with more axes.
const MAX_RANK: usize = 64;

/// Writes `array` as a .npy, .npz or .mat, by the name's ending. It appears whole or not at all.
///
/// `out.mat:NAME` or `out.npz:NAME` adds or replaces that variable, and keeps the file's others.
/// Without `:NAME` the variable is named after the file. A read-only file, or one of another kind,
/// is refused.
///
/// NumPy has no complex integers, so there they become the floats of the same value.
pub fn write(name: impl AsRef<OsStr>, array: &AnyArray) -> Result<()> {
    stage_array(name, array)?.commit()
}

/// [`write()`] without its last step, for an array that is one of several outputs.
pub fn stage_array(name: impl AsRef<OsStr>, array: &AnyArray) -> Result<OutputSet> {
    let mut writer =
        ArrayWriter::create(name, array.element(), array.shape(), Pages::Single, array.order())?;
    writer.append(array)?;
    writer.finish()
}

/// Refuses, before the work, a name that [`write()`] would refuse after it.
pub fn try_array_name(name: impl AsRef<OsStr>) -> Result<()> {
    let any_type = ElementType::real(Scalar::F64);
    ArrayWriter::create(name, any_type, &[], Pages::Single, Order::ColumnMajor).map(drop)
}

/// How many pages an [`ArrayWriter`] will get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    /// One, which is the whole array.
    Single,
    /// Any number, along an added last axis.
    Streamed {
        /// How many, if that is known, so that a format's limit is met before the work.
        expected: Option<u64>,
    },
}

/// An array file that is being written. It holds no page in memory.
pub struct ArrayWriter {
    file: StagedFile,
    format: Format,
    variable: String,
    element: ElementType,
    page_shape: Vec<usize>,
    pages: Pages,
    order: Order,
    written: usize,
    metadata: Metadata,
    /// The elements that have been written in full. A failed write may leave more in the file.
    elements: u64,
    placement: Placement,
    /// Where the description of a .npy goes.
    description_file: Option<StagedFile>,
}

/// What becomes of an older file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placement {
    Replace,
    /// It has no other variable now, but another run may add one before the commit.
    ReplaceIfAlone,
    /// It holds other variables, and this one is named after the file.
    AddUnnamed,
    /// The output was named as `FILE:NAME`.
    AddNamed,
}

enum Format {
    Npy,
    /// A member's checksum covers its header, so the elements wait here until the shape is known.
    Npz(File),
    Mat(mat::VariableWriter),
}

impl ArrayWriter {
    /// Starts the file, or says why it could not be finished. A .mat is always column-major.
    pub fn create(
        name: impl AsRef<OsStr>,
        element: ElementType,
        page_shape: &[usize],
        pages: Pages,
        order: Order,
    ) -> Result<Self> {
        let mut writer = Self::create_replacing(name, element, page_shape, pages, order)?;
        let kind = Kind::of(writer.path());
        if kind.is_workspace() && writer.placement == Placement::Replace {
            let holds_others =
                workspace::holds_others(writer.file.destination(), kind, &writer.variable)
                    .map_err(|error| error.in_file(writer.path()))?;
            writer.placement =
                if holds_others { Placement::AddUnnamed } else { Placement::ReplaceIfAlone };
            writer.check_addition()?;
        }
        if writer.is_addition() {
            // A disk without locks is refused before the work.
            Lock::take(&Lock::path_for(writer.file.destination()))
                .map_err(|error| error.in_file(writer.path()))?;
        }
        Ok(writer)
    }

    /// As [`create`](Self::create), but a name without `:NAME` replaces the whole file.
    pub(crate) fn create_replacing(
        name: impl AsRef<OsStr>,
        element: ElementType,
        page_shape: &[usize],
        pages: Pages,
        order: Order,
    ) -> Result<Self> {
        let (path, variable) = parse_output(name.as_ref());
        let named = |error: Error| error.in_file(&path);
        let placement = if variable.is_some() { Placement::AddNamed } else { Placement::Replace };
        let variable = variable.unwrap_or_else(|| mat::variable_name_for(&path));
        let kind = Kind::of(&path);
        let mut file = StagedFile::create(&path)?;
        let stored = stored_type(kind, element).map_err(named)?;
        mat::check_variable_name(&variable).map_err(named)?;
        let page_count = match pages {
            Pages::Single => None,
            Pages::Streamed { .. } if order == Order::RowMajor => {
                return Err(named(Error::invalid(format!(
                    "streamed pages can only be column-major: use {}",
                    ORDER.set_to("f")
                ))));
            }
            Pages::Streamed { expected } => Some(expected.unwrap_or(1)),
        };
        let rank = page_shape.len() + usize::from(page_count.is_some());
        if rank > MAX_RANK {
            return Err(named(Error::too_large(format!(
                "{rank} axes are past the limit of {MAX_RANK}"
            ))));
        }

        let mut start = || match kind {
            Kind::Mat => {
                mat::check_size(
                    element,
                    page_shape.iter().map(|&len| len as u64).chain(page_count),
                )?;
                mat::write_file_header(file.file())?;
                let scratch = file.scratch();
                let first =
                    mat::VariableWriter::start(file.file(), &variable, element, rank, || scratch)?;
                Ok(Format::Mat(first))
            }
            Kind::Npz => Ok(Format::Npz(file.scratch()?)),
            _ => Ok(file
                .file()
                .write_all(&npy::header_bytes(stored, &vec![0; rank], order))
                .map(|()| Format::Npy)?),
        };
        let format = start().map_err(named)?;
        let order = if kind == Kind::Mat { Order::ColumnMajor } else { order };
        let page_shape = page_shape.to_vec();
        let writer = Self {
            file,
            format,
            variable,
            element,
            page_shape,
            pages,
            order,
            written: 0,
            metadata: Metadata::default(),
            elements: 0,
            placement,
            description_file: None,
        };
        writer.check_addition()?;
        Ok(writer)
    }

    /// Refuses before the work a variable that could not be added after it.
    fn check_addition(&self) -> Result<()> {
        let destination = self.file.destination();
        if self.is_addition() && workspace::exists(destination) {
            let kind = Kind::of(self.path());
            workspace::plan_addition(destination, kind, &self.variable, &self.metadata)
                .map_err(|error| error.in_file(self.path()))?;
        }
        Ok(())
    }

    /// The name that the file will have.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Whether the format can store more variables beside the array.
    pub fn holds_variables(&self) -> bool {
        !matches!(self.format, Format::Npy)
    }

    /// Stores an axis beside the array, before the first page. Among other variables it is called
    /// `VARIABLE_name`.
    pub fn add_variable(&mut self, name: &str, array: &AnyArray) -> Result<()> {
        let prepare = || {
            mat::check_variable_name(name)?;
            if !self.holds_variables() {
                return Err(Error::invalid(format!("a .npy has no room for {name}: write a .mat")));
            }
            if name == self.variable || self.metadata.axes.iter().any(|(other, _)| other == name) {
                let path = self.path().display();
                return Err(Error::invalid(format!(
                    "two variables are called {name}: write {path}:NAME"
                )));
            }
            let stored = stored_type(Kind::of(self.path()), array.element())?;
            converted(Cow::Borrowed(array), stored)?.into_owned().into_order(self.order)
        };
        let array = prepare().map_err(|error| error.in_file(self.path()))?;
        self.metadata.axes.push((name.into(), array));
        if self.is_addition() {
            // Only a description can tell a later run that it may replace the axis.
            self.metadata.description.get_or_insert_default();
        }
        self.check_addition()
    }

    /// Stores these fields with the array's checksum. It comes before the first page.
    pub(crate) fn add_description(&mut self, fields: Map<String, Value>) -> Result<()> {
        if !self.holds_variables() {
            let path = description_paths(self.path()).pop().expect("one is beside the file itself");
            refuse_foreign_file(&path)?;
            self.description_file = Some(StagedFile::create(path)?);
        } else if self.variable == DESCRIPTION {
            let message = format!("two variables are called {DESCRIPTION}: choose another name");
            return Err(Error::invalid(message).in_file(self.path()));
        }
        self.metadata.description = Some(fields);
        self.check_addition()
    }

    /// Adds a page, in either storage order. After a failure, [`finish`](Self::finish) still keeps
    /// the earlier pages.
    pub fn append(&mut self, page: &AnyArray) -> Result<()> {
        if page.element() != self.element || long_axes(page.shape()) != long_axes(&self.page_shape)
        {
            let shape = Dimensions(&self.page_shape);
            return Err(Error::invalid(format!("{page:?} is not a {shape} {} page", self.element)));
        }
        self.extend(page)?;
        self.written += 1;
        Ok(())
    }

    /// Completes the file, which then only waits to be committed.
    pub fn finish(self) -> Result<OutputSet> {
        let mut shape = self.page_shape.clone();
        match self.pages {
            Pages::Single if self.written != 1 => {
                return Err(Error::invalid(format!("{} pages are not one", self.written))
                    .in_file(self.path()));
            }
            Pages::Single => {}
            Pages::Streamed { .. } => shape.push(self.written),
        }
        self.finish_as(&shape)
    }

    /// Whether the variable is added to whatever the file holds.
    pub(crate) fn is_addition(&self) -> bool {
        matches!(self.placement, Placement::AddNamed | Placement::AddUnnamed)
    }

    pub(crate) fn order(&self) -> Order {
        self.order
    }

    /// The type of the elements in the file.
    pub(crate) fn stored_type(&self) -> ElementType {
        stored_type(Kind::of(self.path()), self.element).expect("it was accepted at the start")
    }

    pub(crate) fn scratch(&self) -> std::io::Result<File> {
        self.file.scratch()
    }

    /// Adds the elements of an array of any shape, in the file's storage order.
    pub(crate) fn extend(&mut self, piece: &AnyArray) -> Result<()> {
        let stored = converted(piece.in_order(self.order)?, self.stored_type())?;
        match &mut self.format {
            Format::Npy => self.file.file().write_all(stored.bytes()).map_err(Error::from),
            Format::Npz(spool) => spool.write_all(stored.bytes()).map_err(Error::from),
            Format::Mat(variable) => variable.write(self.file.file(), stored.bytes()),
        }
        .map_err(|error| error.in_file(self.path()))?;
        if self.metadata.description.is_some() {
            self.metadata.checksum.update(stored.in_order(Order::ColumnMajor)?.bytes());
        }
        self.elements += stored.len() as u64;
        Ok(())
    }

    /// Completes the file under a `shape` that has the rank it was started with.
    pub(crate) fn finish_as(self, shape: &[usize]) -> Result<OutputSet> {
        let header = npy::header_bytes(self.stored_type(), shape, self.order);
        let len = self.elements * self.stored_type().size() as u64;
        let Self { mut file, format, variable, metadata, placement, description_file, .. } = self;
        let path = file.path().to_owned();
        let others = metadata.variables(&variable, Naming::Plain)?;
        let complete = |file: &mut File| -> Result<()> {
            match format {
                Format::Npy => {
                    file.set_len(header.len() as u64 + len)?;
                    file.rewind()?;
                    Ok(file.write_all(&header)?)
                }
                Format::Npz(spool) => {
                    Ok(npz::write(file, &variable, &header, (&spool, len), &others)?)
                }
                Format::Mat(first) => {
                    first.finish(file, shape)?;
                    others
                        .iter()
                        .try_for_each(|(name, array)| mat::write_variable(file, name, array))
                }
            }
        };
        complete(file.file()).map_err(|error| error.in_file(&path))?;

        if placement != Placement::Replace {
            let is_named = placement == Placement::AddNamed;
            let addition = Addition { kind: Kind::of(&path), variable, metadata, is_named };
            return Ok(file.with_action(Action::Add(addition)).finish());
        }
        let mut set = file.finish();
        let mut outdated = description_paths(&path);
        if let Some(mut description_file) = description_file {
            let json = metadata.to_json(&variable, &[])?;
            description_file.write_all(format!("{json:#}\n").as_bytes())?;
            outdated.retain(|older| older != description_file.path() && !older.is_symlink());
            set.join_unlisted(description_file.finish());
        }
        for older in outdated {
            if older.is_file() && is_ours(&older).unwrap_or(false) {
                set.remove_on_commit(older);
            }
        }
        Ok(set)
    }
}

/// Refuses a name whose ending is not of a format that can be written.
pub(crate) fn check_ending(kind: Kind) -> Result<()> {
    match kind {
        Kind::Npy | Kind::Npz | Kind::Mat => Ok(()),
        _ => {
            Err(Error::invalid("the ending does not name an array format: use .npy, .npz or .mat"))
        }
    }
}

fn stored_type(kind: Kind, element: ElementType) -> Result<ElementType> {
    check_ending(kind)?;
    match element.scalar {
        _ if kind == Kind::Mat || !element.complex => Ok(element),
        Scalar::I64 | Scalar::U64 => {
            Err(Error::invalid(format!("NumPy has no type that holds {element}: write a .mat")))
        }
        scalar => Ok(ElementType::complex(float_for(scalar))),
    }
}
