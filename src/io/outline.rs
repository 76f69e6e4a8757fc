//! Says what a file holds, from its headers.

use std::ffi::OsStr;

use serde::Serialize;

use super::arrays::variables::{Catalog, Content, Variable};
use super::name::{InputName, Kind, Source};
use super::recordings::utc_text;
use super::{ReadOptions, Recording, read_and_warn, read_with};
use crate::array::{ElementType, Order};
use crate::base::error::Result;
use crate::io::arrays::{choice, npy};

/// What an input name refers to. It serialises as the JSON of `ambfunc info`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the documented keys of the JSON")]
pub struct FileOutline {
    pub format: &'static str,
    #[serde(flatten)]
    pub contents: Contents,
    pub warnings: Vec<String>,
}

/// The three kinds of file.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "the fields are the documented keys of the JSON")]
pub enum Contents {
    Array {
        #[serde(flatten)]
        array: ArrayOutline,
        /// `f` or `c`, where the file has a choice.
        order: Option<char>,
    },
    Variables {
        variables: Vec<ArrayOutline>,
    },
    Recording {
        channels: usize,
        samples: Option<u64>,
        class: &'static str,
        complex: bool,
        sample_rate: Option<f64>,
        carrier_hz: Option<f64>,
        duration_s: Option<f64>,
        /// In UTC, as RFC 3339 writes it.
        #[serde(skip_serializing_if = "Option::is_none")]
        start_time: Option<String>,
    },
}

/// An array or a variable, without its values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the documented keys of the JSON")]
pub struct ArrayOutline {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub shape: Option<Vec<usize>>,
    /// MATLAB's name for the type.
    pub class: String,
    pub complex: bool,
    /// Whether it is a dense array of numbers or logicals, and so can be an input.
    pub numeric: bool,
}

impl ArrayOutline {
    fn numbers(element: ElementType, shape: Option<Vec<usize>>) -> Self {
        Self {
            name: None,
            shape,
            class: element.scalar.class().into(),
            complex: element.complex,
            numeric: true,
        }
    }

    fn of(Variable { name, shape, content }: Variable) -> Self {
        let class = match content {
            Content::Numbers(element, _) => {
                return Self { name: Some(name), ..Self::numbers(element, shape) };
            }
            Content::Struct => "struct".into(),
            Content::Other(class) => class,
            Content::Unreadable(_) => "other".into(),
        };
        Self { name: Some(name), shape, class, complex: false, numeric: false }
    }
}

/// Describes an input. Only text, `REAL+IMAG` and a channel of a variable are read for that.
pub fn outline(name: impl AsRef<OsStr>, options: &ReadOptions) -> Result<FileOutline> {
    let name = name.as_ref();
    let source = match InputName::parse(name)? {
        InputName::One(source) => source,
        InputName::Parts { .. } => {
            let mut warnings = Vec::new();
            let array = read_and_warn(name, options, |warning| warnings.push(warning))?;
            let format = "real and imaginary parts";
            let outline = outline_array(format, array.element(), array.shape(), None);
            return Ok(FileOutline { warnings, ..outline });
        }
    };
    match (source.kind(), source.channel) {
        (Kind::Npy, None) => outline_npy(&source).map_err(|error| error.about(&source)),
        (Kind::Text, None) => {
            let table = read_with(name, options)?;
            Ok(outline_array(Kind::Text.name(), table.element(), table.shape(), None))
        }
        (kind, None) if kind.has_variables() => {
            outline_variables(&source).map_err(|error| error.about(&source))
        }
        _ => outline_recording(&Recording::open_source(&source, options)?),
    }
}

fn outline_array(
    format: &'static str,
    element: ElementType,
    shape: &[usize],
    order: Option<char>,
) -> FileOutline {
    let contents =
        Contents::Array { array: ArrayOutline::numbers(element, Some(shape.to_vec())), order };
    FileOutline { format, contents, warnings: Vec::new() }
}

fn outline_npy(source: &Source) -> Result<FileOutline> {
    let (header, _) = npy::Header::open(source)?;
    let order = if header.order == Order::ColumnMajor { 'f' } else { 'c' };
    Ok(outline_array(Kind::Npy.name(), header.encoding.element, &header.shape, Some(order)))
}

fn outline_recording(recording: &Recording) -> Result<FileOutline> {
    let element = recording.channel(0)?.layout().element;
    let samples = recording.samples();
    let sample_rate = recording.sample_rate();
    let contents = Contents::Recording {
        channels: recording.channels(),
        samples,
        class: element.scalar.class(),
        complex: element.complex,
        sample_rate,
        carrier_hz: recording.carrier(),
        duration_s: samples.zip(sample_rate).map(|(samples, rate)| samples as f64 / rate),
        start_time: recording.start_time().map(utc_text),
    };
    Ok(FileOutline {
        format: recording.kind().name(),
        contents,
        warnings: recording.warnings().to_vec(),
    })
}

fn outline_variables(source: &Source) -> Result<FileOutline> {
    let wanted = source.variable.as_ref().map(|_| choice::choose(source)).transpose()?;
    let wanted = wanted.map(|variable| variable.name);
    // Elements are listed only when they are asked for. The dot asks for a struct's fields too.
    let element =
        wanted.as_ref().filter(|name| name.contains(['(', '{']) && source.kind() != Kind::Hdf5);
    let fields = element.map(|name| format!("{name}."));
    let Catalog { format, mut variables, damage } = choice::list(&source.path, fields.as_deref())?;
    if let Some(wanted) = wanted {
        let prefix = format!("{wanted}.");
        variables.retain(|variable| variable.name == wanted || variable.name.starts_with(&prefix));
    }
    let warnings = match damage {
        Some(damage) if variables.is_empty() => return Err(damage),
        damage => damage.map(|damage| damage.about(source).to_string()).into_iter().collect(),
    };
    let contents =
        Contents::Variables { variables: variables.into_iter().map(ArrayOutline::of).collect() };
    Ok(FileOutline { format, contents, warnings })
}
