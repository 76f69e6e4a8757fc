//! Writes an array, all at once or page by page.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde_json::{Map, Value};

use super::authorship::{is_ours, refuse_foreign_file};
use super::encoder::{Encoder, stored_type};
use super::lock::Lock;
use super::metadata::{DESCRIPTION, Metadata, Naming, description_paths};
use super::output_set::{Action, OutputSet};
use super::staged::StagedFile;
use super::workspace::{self, Addition};
use crate::array::{AnyArray, Dimensions, ElementType, Order, Scalar};
use crate::base::error::{Error, Result};
use crate::base::setting_name::ORDER;
use crate::io::arrays::mat;
use crate::io::encoding::{converted, long_axes};
use crate::io::name::{Kind, parse_output};

/// NumPy loads no array with more axes.
const MAX_RANK: usize = 64;

/// Writes `array` as a .npy, .npz, .mat or .h5, by the name's ending. It appears whole or not at
/// all.
///
/// `out.mat:NAME` or `out.npz:NAME` adds or replaces that variable, and keeps the file's others.
/// Without `:NAME` the variable is named after the file. A read-only file, or one of another kind,
/// is refused. So is an HDF5 file that has other datasets.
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
    encoder: Encoder,
    element: ElementType,
    page_shape: Vec<usize>,
    pages: Pages,
    written: usize,
    metadata: Metadata,
    placement: Placement,
    /// Where the description of a .npy or an HDF5 file goes.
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

impl ArrayWriter {
    /// Starts the file, or says why it could not be finished. A .mat and HDF5 have their own
    /// storage order.
    pub fn create(
        name: impl AsRef<OsStr>,
        element: ElementType,
        page_shape: &[usize],
        pages: Pages,
        order: Order,
    ) -> Result<Self> {
        let mut writer = Self::create_replacing(name, element, page_shape, pages, order)?;
        let kind = Kind::of(writer.path());
        if kind.has_variables() && writer.placement == Placement::Replace {
            let named = |error: Error| error.in_file(writer.path());
            let (older, variable) = (writer.file.destination(), &writer.encoder.variable);
            let holds_others = workspace::holds_others(older, kind, variable).map_err(named)?;
            writer.placement = match (kind, holds_others) {
                (Kind::Hdf5, true) => {
                    let message = "it holds other datasets, and none can be added to HDF5: \
                                   choose another name";
                    return Err(named(Error::invalid(message)));
                }
                (Kind::Hdf5, false) => Placement::Replace,
                (_, true) => Placement::AddUnnamed,
                (_, false) => Placement::ReplaceIfAlone,
            };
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
        stored_type(kind, element).map_err(named)?;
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

        let encoder = Encoder::start(&mut file, variable, element, page_shape, page_count, order);
        let writer = Self {
            file,
            encoder: encoder.map_err(named)?,
            element,
            page_shape: page_shape.to_vec(),
            pages,
            written: 0,
            metadata: Metadata::default(),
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
            workspace::plan_addition(destination, kind, &self.encoder.variable, &self.metadata)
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
        Kind::of(self.path()).is_workspace()
    }

    /// Stores an axis beside the array, before the first page. Among other variables it is called
    /// `VARIABLE_name`.
    pub fn add_variable(&mut self, name: &str, array: &AnyArray) -> Result<()> {
        let prepare = || {
            mat::check_variable_name(name)?;
            if !self.holds_variables() {
                return Err(Error::invalid(format!(
                    "this format has no room for {name}: write a .mat"
                )));
            }
            if name == self.encoder.variable
                || self.metadata.axes.iter().any(|(other, _)| other == name)
            {
                let path = self.path().display();
                return Err(Error::invalid(format!(
                    "two variables are called {name}: write {path}:NAME"
                )));
            }
            let stored = stored_type(Kind::of(self.path()), array.element())?;
            converted(Cow::Borrowed(array), stored)?.into_owned().into_order(self.encoder.order)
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
        } else if self.encoder.variable == DESCRIPTION {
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
        self.encoder.order
    }

    /// The type of the elements in the file.
    pub(crate) fn stored_type(&self) -> ElementType {
        self.encoder.element
    }

    pub(crate) fn scratch(&self) -> std::io::Result<File> {
        self.file.scratch()
    }

    /// Adds the elements of an array of any shape, in the file's storage order.
    pub(crate) fn extend(&mut self, piece: &AnyArray) -> Result<()> {
        let stored = converted(piece.in_order(self.encoder.order)?, self.stored_type())?;
        let outcome = self.encoder.write(&mut self.file, stored.bytes());
        outcome.map_err(|error| error.in_file(self.path()))?;
        if self.metadata.description.is_some() {
            self.metadata.checksum.update(stored.in_order(Order::ColumnMajor)?.bytes());
        }
        Ok(())
    }

    /// Completes the file under a `shape` that has the rank it was started with.
    pub(crate) fn finish_as(self, shape: &[usize]) -> Result<OutputSet> {
        let Self { mut file, encoder, metadata, placement, description_file, .. } = self;
        let (path, variable) = (file.path().to_owned(), encoder.variable.clone());
        let others = metadata.variables(&variable, Naming::Plain)?;
        encoder.finish(&mut file, shape, &others).map_err(|error| error.in_file(&path))?;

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
