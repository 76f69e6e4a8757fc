//! Settings by name: the library's keywords, and a few of each task's own.

use ambfunc::internal::Borrowed;
use ambfunc::pipeline::{Form, Group, Keyword, Settings, TaskKind};
use ambfunc::{Error, Matrix, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::status::invalid;
use crate::value::{Given, Named};

/// A call's settings, each under the name that its task has for it.
pub struct Arguments<'a> {
    keywords: Vec<(Keyword, Given<'a>)>,
    own: Vec<(&'static str, Given<'a>)>,
}

/// The keywords of a `task` that fills an array, and so detects nothing.
pub fn keywords(task: TaskKind) -> impl Iterator<Item = Keyword> {
    task.keywords().filter(|keyword| keyword.group != Group::Detect)
}

/// A few keywords by their fields.
pub fn picked(fields: &[&str]) -> impl Iterator<Item = Keyword> {
    Keyword::all().filter(|keyword| fields.contains(&keyword.field))
}

impl<'a> Arguments<'a> {
    /// An empty array leaves its setting out, as MATLAB's `[]` does.
    pub fn sort(
        given: Named<'a>,
        keywords: impl IntoIterator<Item = Keyword>,
        own: &[&'static str],
    ) -> Result<Self> {
        let keywords: Vec<_> = keywords.into_iter().collect();
        let mut sorted = Self { keywords: Vec::new(), own: Vec::new() };
        for (typed, content) in given {
            let keyword = keywords.iter().find(|keyword| is_same_name(keyword.name, typed));
            match (keyword, own.iter().find(|name| is_same_name(name, typed))) {
                (None, None) => {
                    let names = keywords.iter().map(|keyword| &keyword.name).chain(own);
                    let mut names: Vec<_> = names.map(|name| capitalised(name)).collect();
                    names.sort();
                    let names = names.join(", ");
                    return Err(invalid(format!("'{typed}' is not one of the settings: {names}")));
                }
                _ if matches!(&content, Given::Array(array) if array.shape.contains(&0)) => {}
                (Some(&keyword), _) => sorted.keywords.push((keyword, content)),
                (None, Some(name)) => sorted.own.push((name, content)),
            }
        }
        Ok(sorted)
    }

    pub fn overlay(&self, mut settings: Settings) -> Result<Settings> {
        for (keyword, content) in &self.keywords {
            let value = match (keyword.form, content) {
                (Form::Switch, Given::Text(text)) if text.eq_ignore_ascii_case("auto") => {
                    "auto".into()
                }
                (Form::Switch, _) => as_switch(keyword.name, content)?.into(),
                (Form::Array, Given::Array(array)) => {
                    let matrix = array.to_owned().and_then(|copy| Matrix::try_from(&copy));
                    matrix.map_err(|error| error.about(quoted(keyword.name)))?.into()
                }
                (Form::Config, Given::Text(name)) => (*name).into(),
                (_, Given::Text(text)) => text.to_lowercase().into(),
                _ => as_numbers(keyword.name, content)?.into(),
            };
            keyword.set(&mut settings, value)?;
        }
        Ok(settings)
    }

    /// The fields of the settings that were given.
    pub fn fields(&self) -> Vec<&'static str> {
        self.keywords.iter().map(|(keyword, _)| keyword.field).collect()
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &Given<'a>> {
        self.own.iter().filter(move |(own, _)| *own == name).map(|(_, content)| content)
    }

    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    /// Each text that is given under this name.
    pub fn texts(&self, name: &str) -> Result<Vec<&'a str>> {
        let text = |content: &Given<'a>| match content {
            Given::Text(text) => Ok(*text),
            _ => Err(wanted(name, "text")),
        };
        self.all(name).map(text).collect()
    }

    pub fn text(&self, name: &str) -> Result<Option<&'a str>> {
        Ok(self.texts(name)?.pop())
    }

    /// One of a type's names, in any letter case.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| serde_json::from_value(Value::String(text.to_lowercase()));
        let parsed = self.text(name)?.map(parse).transpose();
        parsed.map_err(|error| invalid(error.to_string()).about(quoted(name)))
    }

    pub fn array(&self, name: &str) -> Result<Option<&Borrowed<'a>>> {
        match self.all(name).last() {
            None => Ok(None),
            Some(Given::Array(array)) => Ok(Some(array)),
            Some(_) => Err(wanted(name, "an array")),
        }
    }

    pub fn switch(&self, name: &str) -> Result<bool> {
        self.all(name).last().map_or(Ok(false), |content| as_switch(name, content))
    }

    pub fn numbers(&self, name: &str) -> Result<Option<Vec<f64>>> {
        self.all(name).last().map(|content| as_numbers(name, content)).transpose()
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        self.numbers(name)?.map(|numbers| only(name, &numbers)).transpose()
    }

    pub fn counts(&self, name: &str) -> Result<Option<Vec<usize>>> {
        let count = |number: f64| match number as usize {
            count if count as f64 == number => Ok(count),
            _ => Err(wanted(name, "whole numbers that are not negative")),
        };
        self.numbers(name)?.map(|numbers| numbers.into_iter().map(count).collect()).transpose()
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        self.counts(name)?.map(|counts| only(name, &counts)).transpose()
    }
}

fn only<T: Copy>(name: &str, numbers: &[T]) -> Result<T> {
    match numbers {
        &[number] => Ok(number),
        _ => Err(wanted(name, "one number")),
    }
}

fn as_numbers(name: &str, content: &Given<'_>) -> Result<Vec<f64>> {
    let is_real_vector = |array: &Borrowed<'_>| {
        !array.element.complex && array.shape.iter().filter(|&&len| len > 1).count() <= 1
    };
    let numbers = match content {
        Given::Number(number) => vec![*number],
        Given::Array(array) if is_real_vector(array) => {
            let copy = array.to_owned().map_err(|error| error.about(quoted(name)))?;
            copy.to_complex().iter().map(|number| number.re).collect()
        }
        _ => return Err(wanted(name, "a real number, or a vector of them")),
    };
    let are_finite = numbers.iter().all(|number| number.is_finite());
    are_finite.then_some(numbers).ok_or_else(|| wanted(name, "finite numbers"))
}

fn as_switch(name: &str, content: &Given<'_>) -> Result<bool> {
    match as_numbers(name, content).as_deref() {
        Ok([0.0]) => Ok(false),
        Ok([1.0]) => Ok(true),
        _ => Err(wanted(name, "true or false, or 1 or 0")),
    }
}

pub fn wanted(name: &str, what: &str) -> Error {
    invalid(format!("invalid value: give {what}")).about(quoted(name))
}

/// Letter case, hyphens and underscores do not count.
pub fn is_same_name(known: &str, typed: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(known).eq(letters(typed))
}

/// `block_len` is `BlockLen`.
fn capitalised(name: &str) -> String {
    let word = |word: &str| {
        let (first, rest) = word.split_at_checked(1).unwrap_or(("", word));
        first.to_uppercase() + rest
    };
    name.split('_').map(word).collect()
}

pub fn quoted(name: &str) -> String {
    format!("'{}'", capitalised(name))
}

/// A setting as MATLAB's users type it, which C takes too.
pub fn spell(task: TaskKind) -> impl Fn(&str, Option<&str>) -> String {
    move |field, value| {
        let name = quoted(task.name_of(field));
        match value {
            None => name,
            Some(number) if number.parse::<f64>().is_ok() => format!("{name}, {number}"),
            Some(text) => format!("{name}, '{text}'"),
        }
    }
}
