//! MAT version 7.3: HDF5, with each array's dimensions reversed and its class in an attribute.

use std::path::Path;

use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Group, Hdf5Error};

use super::{MAX_DEPTH, NUMBERS};
use crate::array::{AnyArray, ElementType, Order, Scalar, checked_bytes};
use crate::base::error::{Error, Result};
use crate::io::arrays::hdf5::{check_size, open_file, read_into};
use crate::io::arrays::subscripts::{self, CELL, STRUCT, leads_to};
use crate::io::arrays::variables::{Catalog, Content, Variable};
use crate::io::encoding::{damaged, read_error};

/// Groups may link to each other, so depth alone does not bound a listing.
const MAX_VARIABLES: usize = 1 << 20;

pub(super) fn list(path: &Path, file_len: u64, wanted: Option<&str>) -> Result<Catalog> {
    let file = open_file(path).map_err(hdf5_error)?;
    let mut lister = Lister { file: &file, file_len, wanted, catalog: Catalog::new("MAT v7.3") };
    lister.members(&file.root_group(), "", 0)?;
    Ok(lister.catalog)
}

struct Lister<'a> {
    file: &'a H5File,
    file_len: u64,
    wanted: Option<&'a str>,
    catalog: Catalog,
}

impl Lister<'_> {
    /// Lists what a group holds, with `prefix` before each name.
    fn members(&mut self, group: &H5Group, prefix: &str, depth: usize) -> Result<()> {
        // `#refs#` and `#subsystem#` hold the contents of cells and objects.
        for member in
            group.link_names().map_err(hdf5_error)?.iter().filter(|name| !name.starts_with('#'))
        {
            if self.catalog.variables.len() >= MAX_VARIABLES {
                return Err(damaged("its structs contain each other"));
            }
            let name = format!("{prefix}{member}");
            let outcome = match group.group(member) {
                Ok(group) => self.group(&group, name, depth),
                Err(_) => {
                    self.dataset(group, member).and_then(|dataset| self.array(dataset, name, depth))
                }
            };
            self.catalog.record(outcome);
        }
        Ok(())
    }

    fn dataset(&self, group: &H5Group, member: &str) -> Result<H5Dataset> {
        self.file
            .dataset(&format!("{}/{member}", group.name().trim_end_matches('/')))
            .map_err(hdf5_error)
    }

    fn group(&mut self, group: &H5Group, name: String, depth: usize) -> Result<()> {
        let class = match group.attr("MATLAB_sparse") {
            Ok(_) => "sparse".into(),
            Err(_) => group.attr_string("MATLAB_class").unwrap_or("object".into()),
        };
        if class != "struct" {
            self.catalog.variables.push(Variable::other(name, None, &class));
            return Ok(());
        }
        // Each field of a struct array is a list of references, with no class of its own.
        let fields = group.dataset_names().unwrap_or_default();
        let first_field = fields.first().and_then(|field| self.dataset(group, field).ok());
        let references = first_field.filter(|field| field.attr("MATLAB_class").is_err());
        let shape = references.as_ref().map_or(Ok(vec![1, 1]), matlab_shape)?;
        let variables = &mut self.catalog.variables;
        variables.push(match references {
            Some(_) => Variable::other(name.clone(), Some(shape.clone()), &class),
            None => Variable::one_struct(&name),
        });
        let picked = subscripts::pick(&name, &shape, self.wanted, STRUCT, variables);
        variables.extend(picked.iter().map(|one| Variable::one_struct(&one.name)));
        let parent = picked.as_ref().map_or(&name, |one| &one.name);
        if depth >= MAX_DEPTH || !leads_to(parent, self.wanted) {
            return Ok(());
        }
        match (references, &picked) {
            (None, _) => self.members(group, &format!("{parent}."), depth + 1),
            (Some(_), Some(one)) => fields.iter().try_for_each(|field| {
                let references = self.dataset(group, field)?;
                self.referenced(&references, one.index, format!("{parent}.{field}"), depth + 1)
            }),
            (Some(_), None) => Ok(()),
        }
    }

    /// Lists as `name` what one of the `references` points to.
    fn referenced(
        &mut self,
        references: &H5Dataset,
        index: usize,
        name: String,
        depth: usize,
    ) -> Result<()> {
        let count = checked_bytes(&matlab_shape(references)?, size_of::<u64>())?;
        check_size(count as u64, self.file_len)?;
        let targets = references.read_references().map_err(hdf5_error)?;
        let path = targets.get(index).and_then(|target| target.path());
        let path = path.ok_or_else(|| damaged(format!("{name} points to nothing")))?;
        let mut members = path.split('/').filter(|member| !member.is_empty());
        match members.try_fold(self.file.root_group(), |group, member| group.group(member)) {
            Ok(group) => self.group(&group, name, depth),
            Err(_) => self.array(self.file.dataset(path).map_err(hdf5_error)?, name, depth),
        }
    }

    fn array(&mut self, dataset: H5Dataset, name: String, depth: usize) -> Result<()> {
        let class = dataset
            .attr("MATLAB_class")
            .and_then(|class| class.read_string())
            .map_err(hdf5_error)?;
        let mut shape = matlab_shape(&dataset)?;
        // An empty array stores its dimensions in place of its elements.
        let is_empty = dataset.attr("MATLAB_empty").is_ok();
        if is_empty && matches!(shape[..], [0..=64]) {
            let lens = dataset.read_numeric_as::<u64>().map_err(hdf5_error)?;
            shape = lens.into_iter().map(|len| len as usize).collect();
        }
        if class == "cell" && depth < MAX_DEPTH {
            let variables = &mut self.catalog.variables;
            if let Some(cell) = subscripts::pick(&name, &shape, self.wanted, CELL, variables) {
                self.referenced(&dataset, cell.index, cell.name, depth + 1)?;
            }
        }
        // An element that was never assigned points to this.
        let class = if class == "canonical empty" { "double".into() } else { class };

        let mut scalars = NUMBERS.iter().map(|entry| entry.0).chain([Scalar::Bool]);
        let Some(scalar) = scalars.find(|scalar| scalar.class() == class) else {
            let is_object = dataset.attr("MATLAB_object_decode").is_ok();
            self.catalog.variables.push(Variable::other(
                name,
                (!is_object).then_some(shape),
                &class,
            ));
            return Ok(());
        };
        let element = match is_empty {
            true if shape.contains(&0) => Some(ElementType::real(scalar)),
            true => None,
            false => stored_element(&dataset.datatype().map_err(hdf5_error)?, scalar),
        };
        let element =
            element.ok_or_else(|| damaged(format!("{name} is not stored as a {class} array")))?;
        let file_len = self.file_len;
        let dimensions = shape.clone();
        let load = Box::new(move || load(&dataset, element, &dimensions, file_len));
        self.catalog.variables.push(Variable {
            name,
            shape: Some(shape),
            content: Content::Numbers(element, load),
        });
        Ok(())
    }
}

fn matlab_shape(dataset: &H5Dataset) -> Result<Vec<usize>> {
    Ok(dataset.shape().map_err(hdf5_error)?.into_iter().rev().map(|len| len as usize).collect())
}

/// Real or complex `scalar`s, if that is what `stored` describes.
fn stored_element(stored: &DatatypeMessage, scalar: Scalar) -> Option<ElementType> {
    let width = scalar.size() as u32;
    let is_scalar = |stored: &DatatypeMessage| match *stored {
        DatatypeMessage::FixedPoint { size, .. } => size == width && !scalar.is_float(),
        DatatypeMessage::FloatingPoint { size, .. } => size == width && scalar.is_float(),
        _ => false,
    };
    let DatatypeMessage::Compound { members, .. } = stored else {
        return is_scalar(stored).then_some(ElementType::real(scalar));
    };
    let places = members
        .iter()
        .map(|member| (member.name.as_str(), member.offset, is_scalar(&member.datatype)));
    (scalar != Scalar::Bool && places.eq([("real", 0, true), ("imag", width, true)]))
        .then_some(ElementType::complex(scalar))
}

fn load(
    dataset: &H5Dataset,
    element: ElementType,
    shape: &[usize],
    file_len: u64,
) -> Result<AnyArray> {
    check_size(checked_bytes(shape, element.size())? as u64, file_len)?;
    let mut array = AnyArray::zeros(element, shape, Order::ColumnMajor)?;
    read_into(dataset, None, &mut array).map_err(hdf5_error)?;
    Ok(array)
}

fn hdf5_error(error: Hdf5Error) -> Error {
    match error {
        Hdf5Error::Io(error) => read_error(error),
        Hdf5Error::Unsupported(what) => {
            Error::format(format!("it uses {what}, which cannot be read: save it with -v7"))
        }
        other => damaged(other),
    }
}
