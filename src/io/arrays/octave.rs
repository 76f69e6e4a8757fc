//! The text that Octave's `save` writes by default.
//!
//! Each value has lines such as `# name: x`, `# type: matrix` and `# rows: 2`, and then its
//! numbers. The values within a cell array or a struct follow it in the same form.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::subscripts::{self, CELL, STRUCT, leads_to};
use super::text::Lines;
use super::text::number::Number;
use super::variables::{Catalog, Content, Variable};
use crate::array::{AnyArray, ElementType, Order, Scalar, with_scalar};
use crate::base::error::{Error, Result};
use crate::io::encoding::{cut_short, damaged, parts};

const MAX_DEPTH: usize = 32;
/// Octave stores a range by its ends, so the file's length does not bound it.
const MAX_RANGE_LEN: f64 = (1_u64 << 33) as f64;
const INTEGERS: [Scalar; 8] = {
    use Scalar::{I8, I16, I32, I64, U8, U16, U32, U64};
    [I8, I16, I32, I64, U8, U16, U32, U64]
};

pub(crate) fn list(path: &Path, wanted: Option<&str>) -> Result<Catalog> {
    let mut lister = Lister {
        lines: Lines::open(path)?,
        path,
        wanted,
        next_name: None,
        catalog: Catalog::new("Octave text"),
    };
    // This skips the comment at the top.
    lister.body()?;
    while let Some(name) = lister.next_name.clone() {
        if let Err(damage) = lister.value(Role::Named(name), 0) {
            lister.catalog.record(Err(damage));
            break;
        }
    }
    Ok(lister.catalog)
}

/// The lines of a value, up to the next name.
#[derive(Default)]
struct Body {
    fields: BTreeMap<String, String>,
    /// The line after `# ndims`.
    dimensions: Option<Vec<usize>>,
    /// The number and the text of the first line of data.
    first_line: Option<(u64, String)>,
    words: usize,
}

impl Body {
    fn count(&self, field: &str) -> Option<usize> {
        self.fields.get(field)?.parse().ok()
    }

    /// Octave marks a global variable in its type.
    fn type_name(&self) -> &str {
        self.fields.get("type").map_or("", |name| name.trim_start_matches("global "))
    }

    fn shape(&self) -> Vec<usize> {
        let matrix = || ["rows", "columns"].map(|field| self.count(field).unwrap_or(1)).to_vec();
        self.dimensions.clone().unwrap_or_else(matrix)
    }
}

/// What a value is listed as.
enum Role {
    Named(String),
    /// A field of a struct array is a cell array, of which one element is listed under this name.
    FieldOf(String, usize),
    Unlisted,
}

struct Lister<'a> {
    lines: Lines,
    path: &'a Path,
    wanted: Option<&'a str>,
    /// The name of the value whose body comes next.
    next_name: Option<String>,
    catalog: Catalog,
}

impl Lister<'_> {
    fn body(&mut self) -> Result<Body> {
        let mut body = Body::default();
        // The letters of a string that are still to come. They may look like anything.
        let mut letters = 0_usize;
        self.next_name = None;
        while let Some((line_number, line)) = self.lines.next()? {
            if letters > 0 {
                letters = letters.saturating_sub(line.len() + 1);
            } else if let Some(comment) = line.strip_prefix(['#', '%']) {
                let Some((field, value)) = comment.split_once(':') else { continue };
                let (field, value) = (field.trim(), value.trim());
                if field == "name" {
                    self.next_name = Some(value.into());
                    break;
                }
                if field == "length" && body.type_name().ends_with("string") {
                    letters = value.parse().unwrap_or(0);
                } else {
                    body.fields.insert(field.into(), value.into());
                }
            } else if body.dimensions.is_none() && body.fields.contains_key("ndims") {
                let lens: Result<_, _> = line.split_whitespace().map(str::parse).collect();
                body.dimensions =
                    Some(lens.map_err(|_| damaged(format!("line {line_number} is no shape")))?);
            } else if !line.trim().is_empty() {
                body.first_line
                    .get_or_insert_with(|| (line_number, line.chars().take(200).collect()));
                body.words += line.split_ascii_whitespace().count();
            }
        }
        Ok(body)
    }

    /// Lists the value whose name has just been read, and reads past all that it holds.
    fn value(&mut self, role: Role, depth: usize) -> Result<()> {
        if self.next_name.is_none() {
            return Err(cut_short("it ends inside a cell array or a struct"));
        }
        if depth > 2 * MAX_DEPTH {
            return Err(Error::too_large(format!("its values nest more than {MAX_DEPTH} deep")));
        }
        let body = self.body()?;
        let shape = body.shape();
        let is_cell = body.type_name() == "cell";
        // The element of a cell array, or the struct, whose contents are listed.
        let mut listed = None;
        match role {
            Role::Named(name) => {
                let variables = &mut self.catalog.variables;
                variables.push(variable(self.path, name.clone(), &body));
                listed = match body.type_name() {
                    "cell" => subscripts::pick(&name, &shape, self.wanted, CELL, variables),
                    "struct" | "scalar struct" => {
                        let picked =
                            subscripts::pick(&name, &shape, self.wanted, STRUCT, variables);
                        variables.extend(picked.iter().map(|one| Variable::one_struct(&one.name)));
                        let is_scalar = shape.iter().all(|&len| len == 1);
                        let only = is_scalar.then_some(subscripts::Element { name, index: 0 });
                        picked.or(only).filter(|one| leads_to(&one.name, self.wanted))
                    }
                    _ => None,
                };
            }
            Role::FieldOf(name, index) => listed = Some(subscripts::Element { name, index }),
            Role::Unlisted => {}
        }
        let cells = shape.iter().fold(1_usize, |count, &len| count.saturating_mul(len));
        for index in 0..if is_cell { cells } else { body.count("length").unwrap_or(0) } {
            let field = self.next_name.as_deref().unwrap_or_default();
            let role = match (&listed, body.type_name()) {
                (Some(one), "cell") if one.index == index => Role::Named(one.name.clone()),
                (Some(one), "scalar struct") => Role::Named(format!("{}.{field}", one.name)),
                (Some(one), "struct") => Role::FieldOf(format!("{}.{field}", one.name), one.index),
                _ => Role::Unlisted,
            };
            self.value(role, depth + 1)?;
        }
        Ok(())
    }
}

fn variable(path: &Path, name: String, body: &Body) -> Variable {
    let type_name = body.type_name();
    let mut shape = body.shape();
    let words: Vec<_> = type_name.split(' ').collect();
    let has = |word| words.contains(&word);
    let scalar = match INTEGERS.into_iter().find(|scalar| has(scalar.class())) {
        Some(integer) => integer,
        None if has("bool") => Scalar::Bool,
        None if has("float") => Scalar::F32,
        None => Scalar::F64,
    };
    let element = ElementType { scalar, complex: has("complex") };
    let first_line = body.first_line.as_ref().map_or(0, |(number, _)| *number);
    let layout = match words[..] {
        [.., "struct"] if shape.iter().all(|&len| len == 1) => return Variable::one_struct(&name),
        ["struct" | "cell"] => return Variable::other(name, Some(shape), type_name),
        ["sparse", ..] => return Variable::other(name, Some(shape), "sparse"),
        _ if type_name.ends_with("string") => return Variable::other(name, None, "char"),
        ["range" | "double_range"] => match Range::of(body) {
            Some(range) => {
                shape = vec![1, range.len];
                Layout::Range(range)
            }
            None => return Variable::other(name, None, "range"),
        },
        [.., "diagonal", "matrix"] => Layout::Diagonal,
        ["permutation", ..] => return Variable::other(name, None, "sparse"),
        [.., "matrix" | "scalar" | "bool" | "null_matrix"] if body.dimensions.is_some() => {
            Layout::Columns
        }
        [.., "matrix" | "scalar" | "bool" | "null_matrix"] => Layout::Rows,
        _ => return Variable::other(name, None, type_name),
    };
    let numbers = Numbers { path: path.into(), first_line, element, shape: shape.clone(), layout };
    let content = match numbers.stored_count() {
        Some(count) if count != body.words => Content::Unreadable(damaged(format!(
            "{name} should have {count} numbers from line {first_line} on, but has {}",
            body.words
        ))),
        _ => Content::Numbers(element, Box::new(move || numbers.load())),
    };
    Variable { name, shape: Some(shape), content }
}

#[derive(Clone, Copy)]
struct Range {
    first: f64,
    limit: f64,
    step: f64,
    len: usize,
}

impl Range {
    fn of(body: &Body) -> Option<Self> {
        let mut words = body.first_line.as_ref()?.1.split_whitespace();
        let mut next = || words.next()?.parse::<f64>().ok();
        let (first, limit, step) = (next()?, next()?, next()?);
        // An end that only rounding puts out of reach is reached.
        let slack = 2.0 * f64::EPSILON * first.abs().max(limit.abs());
        let len = ((limit - first + slack.copysign(step)) / step).floor() + 1.0;
        (len < MAX_RANGE_LEN).then_some(Self { first, limit, step, len: len as usize })
    }

    fn at(self, index: usize) -> f64 {
        let value = self.first + index as f64 * self.step;
        if self.step > 0.0 { value.min(self.limit) } else { value.max(self.limit) }
    }
}

/// The order of the numbers in the text.
enum Layout {
    Rows,
    Columns,
    Diagonal,
    Range(Range),
}

/// A dense array that has not been read yet.
struct Numbers {
    path: PathBuf,
    first_line: u64,
    element: ElementType,
    shape: Vec<usize>,
    layout: Layout,
}

impl Numbers {
    fn stored_count(&self) -> Option<usize> {
        match self.layout {
            Layout::Range(_) => None,
            Layout::Diagonal => self.shape.iter().copied().min(),
            _ => Some(self.shape.iter().fold(1, |count, &len| len.saturating_mul(count))),
        }
    }

    fn load(self) -> Result<AnyArray> {
        let order =
            if matches!(self.layout, Layout::Rows) { Order::RowMajor } else { Order::ColumnMajor };
        let mut array = AnyArray::zeros(self.element, &self.shape, order)?;
        let step = match self.layout {
            Layout::Range(range) => {
                let values = bytemuck::cast_slice_mut::<_, f64>(array.bytes_mut());
                values.iter_mut().enumerate().for_each(|(index, value)| *value = range.at(index));
                return Ok(array);
            }
            Layout::Diagonal => self.shape[0] + 1,
            _ => 1,
        };
        let count = self.stored_count().unwrap_or(0);
        let elements = array.bytes_mut().chunks_exact_mut(self.element.size());
        let mut elements = elements.step_by(step).take(count).peekable();
        let mut lines = Lines::open(&self.path)?;
        while elements.peek().is_some() {
            let (line_number, line) =
                lines.next()?.ok_or_else(|| cut_short("it ends too early"))?;
            if line_number < self.first_line {
                continue;
            }
            for (word, bytes) in line.split_ascii_whitespace().zip(&mut elements) {
                store(word, self.element, bytes).ok_or_else(|| {
                    Error::format(format!("line {line_number}: {word:.40} is no {}", self.element))
                })?;
            }
        }
        Ok(array)
    }
}

/// An integer is parsed as its own type, since a double cannot hold all those of 64 bits.
fn store(word: &str, element: ElementType, bytes: &mut [u8]) -> Option<()> {
    match element.scalar {
        Scalar::Bool => bytes[0] = u8::from(word.parse::<u8>().ok()? != 0),
        Scalar::F32 | Scalar::F64 => {
            let value = Number::parse(word, false)?.value();
            for (part, bytes) in [value.re, value.im]
                .into_iter()
                .zip(bytes.chunks_mut(element.size() / parts(element)))
            {
                match element.scalar {
                    Scalar::F32 => bytes.copy_from_slice(&(part as f32).to_ne_bytes()),
                    _ => bytes.copy_from_slice(&part.to_ne_bytes()),
                }
            }
        }
        integer => with_scalar!(integer, Stored => {
            let value: Stored = word.parse().ok()?;
            bytes[..size_of::<Stored>()].copy_from_slice(&value.to_ne_bytes());
        }),
    }
    Some(())
}
