//! The named arrays of a .mat or .npz.

use std::path::Path;

use crate::array::{AnyArray, ElementType};
use crate::base::error::{Error, Result};

/// A variable, or a field such as `rx.ref`, whose data has not been read yet.
pub(crate) struct Variable {
    pub name: String,
    /// `None` where only a full reading would tell.
    pub shape: Option<Vec<usize>>,
    pub content: Content,
}

pub(crate) enum Content {
    Numbers(ElementType, Box<dyn FnOnce() -> Result<AnyArray>>),
    /// A scalar struct. Its fields are variables of their own.
    Struct,
    /// Anything else, under its class's name.
    Other(String),
    /// An array that cannot be read, and why.
    Unreadable(Error),
}

impl Variable {
    pub fn other(name: String, shape: Option<Vec<usize>>, class: &str) -> Self {
        Self { name, shape, content: Content::Other(class.into()) }
    }

    pub fn one_struct(name: &str) -> Self {
        Self { name: name.into(), shape: Some(vec![1, 1]), content: Content::Struct }
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.content, Content::Numbers(..))
    }

    pub fn load(self) -> Result<AnyArray> {
        let name = self.name;
        let (what, remedy) = match self.content {
            Content::Numbers(_, load) => return load(),
            Content::Unreadable(error) => return Err(error),
            Content::Struct => {
                ("a struct".into(), format!("name one of its fields, as in {name}.FIELD"))
            }
            Content::Other(class) => match class.as_str() {
                "char" | "string" => ("text".into(), "name a numeric variable".into()),
                "sparse" => ("a sparse matrix".into(), format!("save full({name})")),
                "cell" => {
                    ("a cell array".into(), format!("name one of its elements, as in {name}{{1}}"))
                }
                "struct" => (
                    "a struct array".into(),
                    format!("name a field of one element, as in {name}(1).FIELD"),
                ),
                _ => (format!("of class {class}"), "save its numbers as a plain array".into()),
            },
        };
        Err(Error::format(format!("{name} is {what}, not a dense array of numbers: {remedy}")))
    }
}

/// What a file holds.
pub(crate) struct Catalog {
    pub format: &'static str,
    pub variables: Vec<Variable>,
    /// The first damage that was met. It may hide variables, but those that were found are whole.
    pub damage: Option<Error>,
}

impl Catalog {
    pub fn new(format: &'static str) -> Self {
        Self { format, variables: Vec::new(), damage: None }
    }

    /// Records a failure, so that the listing can go on.
    pub fn record(&mut self, outcome: Result<()>) {
        self.damage = self.damage.take().or(outcome.err());
    }

    pub fn names(&self) -> Vec<&str> {
        self.variables.iter().map(|variable| variable.name.as_str()).collect()
    }
}

/// What is to be added to a file.
#[derive(Default)]
pub(crate) struct NewVariables<'a> {
    /// Files of the same format, whose first variables are copied.
    pub first_of: Vec<&'a Path>,
    pub arrays: Vec<(String, AnyArray)>,
}
